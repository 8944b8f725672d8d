//! One group's observed information, by the identity of Louis (1982):
//!
//! ```text
//! information = sum over persons of E[-H] - E[s s'] + E[s] E[s]'
//! ```
//!
//! H and s are the complete-data Hessian and score, and E is the expectation over the person's posterior. At a node, s
//! is the score of the modal responses plus one difference for each non-modal response. `E[s s']` therefore needs only
//! the expected counts of the non-modal responses and of their pairs.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::booklet::{Booklet, EStepResult};
use super::booklet_tables::BookletTables;
use super::complete_data::CompleteDataInformation;
use super::layout::ParameterLayout;
use super::likelihood::{GroupEvaluation, GroupLikelihood};
use super::pairs::PairProducts;
use super::pattern_scores::PatternScores;
use super::patterns::ResponsePatterns;
use super::score_table::ScoreTable;
use crate::memo::get_or_compute;
use crate::models::case_scores::CASES_PER_PRODUCT;
use crate::numeric::linalg::{get_column_mut, mirror_lower_triangle};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{add_elementwise_products, add_scaled, subtract_dot_products};

/// The maximum number of posteriors in memory for one booklet.
const PATTERNS_PER_BATCH: usize = 4096;

/// The maximum number of booklets whose matrices are in memory.
const BOOKLETS_PER_BATCH: usize = 8;

/// An estimator of the Fisher information.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InformationKind {
    /// The negative Hessian of the log-likelihood.
    Observed,
    /// The sum of `E[s] E[s]'` alone (Berndt et al. 1974). It is positive semidefinite at every point.
    CrossProduct,
}

/// The information about all of a group's `values`, which are those of `evaluation`.
pub(super) fn compute_information(
    kind: InformationKind,
    group: &GroupLikelihood,
    layout: &ParameterLayout,
    values: &[f64],
    evaluation: &GroupEvaluation,
) -> DMatrix<f64> {
    match kind {
        InformationKind::Observed => {
            let mut information = sum_booklets(kind, group, layout, values, evaluation);
            CompleteDataInformation::new(layout, values, evaluation).add_to(&mut information);
            information
        }
        InformationKind::CrossProduct => {
            get_or_compute(&evaluation.cross_product, || sum_booklets(kind, group, layout, values, evaluation)).clone()
        }
    }
}

/// The sum of [`sum_score_products`] over the booklets of `group`.
fn sum_booklets(
    kind: InformationKind,
    group: &GroupLikelihood,
    layout: &ParameterLayout,
    values: &[f64],
    evaluation: &GroupEvaluation,
) -> DMatrix<f64> {
    let theta = &group.grid.theta[..];
    let process_booklet = |(booklet, (tables, e_step)): (&Booklet, &(BookletTables, EStepResult))| {
        let score_table = ScoreTable::new(&booklet.patterns, layout, values, theta, &evaluation.basis);
        let block = sum_score_products(kind, booklet, tables, &score_table, theta, &e_step.counts);
        (block, layout.list_selected_parameters(&booklet.patterns.items))
    };
    let (size, mut sum) = (layout.parameter_count(), None);
    let batches = group.booklets.chunks(BOOKLETS_PER_BATCH).zip(evaluation.booklets.chunks(BOOKLETS_PER_BATCH));
    for (booklets, results) in batches {
        for (block, indices) in booklets.par_iter().zip(results).map(process_booklet).collect::<Vec<_>>() {
            if sum.is_none() && indices.len() == size {
                sum = Some(block);
                continue;
            }
            let sum = sum.get_or_insert_with(|| DMatrix::zeros(size, size));
            for (&column, entries) in indices.iter().zip(block.as_slice().chunks(indices.len())) {
                let column = get_column_mut(sum, column);
                indices.iter().zip(entries).for_each(|(&row, entry)| column[row] += entry);
            }
        }
    }
    sum.expect("a group has at least one booklet")
}

/// The sum of `E[s] E[s]' - E[s s']` over one booklet, or only of its first term for the cross-product information.
fn sum_score_products(
    kind: InformationKind,
    booklet: &Booklet,
    tables: &BookletTables,
    score_table: &ScoreTable,
    theta: &[f64],
    counts: &AlignedMatrix,
) -> DMatrix<f64> {
    let (parameter_count, pattern_count) = (booklet.patterns.layout.parameter_count(), booklet.patterns.len());
    let pair_products = (kind == InformationKind::Observed).then(|| PairProducts::new(booklet, theta, score_table));
    let mut lower = AlignedMatrix::zeros(parameter_count, parameter_count);
    let batch_size = if pair_products.is_some() { PATTERNS_PER_BATCH } else { CASES_PER_PRODUCT };
    let mut posteriors = AlignedMatrix::zeros(pattern_count.min(batch_size), theta.len());
    for batch_start in (0..pattern_count).step_by(batch_size) {
        let batch = batch_start..pattern_count.min(batch_start + batch_size);
        let starts = batch.clone().step_by(CASES_PER_PRODUCT);
        for (start, posteriors) in starts.zip(posteriors.chunks_mut(CASES_PER_PRODUCT * theta.len())) {
            let range = start..batch.end.min(start + CASES_PER_PRODUCT);
            PatternScores::new(booklet, tables, score_table, range, posteriors).add_cross_products_to(&mut lower);
        }
        if let Some(pair_products) = &pair_products {
            pair_products.subtract_from(&mut lower, batch, &posteriors);
        }
    }
    if kind == InformationKind::Observed {
        subtract_marginal_products(&mut lower, &booklet.patterns, score_table, counts);
    }
    mirror_lower_triangle(&lower)
}

/// Subtracts the terms of `E[s s']` that need no pair counts: the modal scores times themselves and times each
/// difference, and each difference times itself.
fn subtract_marginal_products(
    lower: &mut AlignedMatrix,
    patterns: &ResponsePatterns,
    score_table: &ScoreTable,
    counts: &AlignedMatrix,
) {
    let (layout, node_count) = (&patterns.layout, counts.row_stride());
    // The terms with the modal scores B are B F' + F B', for this factor F.
    let mut factor = AlignedMatrix::zeros(layout.parameter_count(), node_count);
    let half_totals: Vec<f64> = counts.row(layout.response_row_count).iter().map(|count| 0.5 * count).collect();
    add_elementwise_products(&mut factor, &half_totals, &score_table.modal_scores);
    let mut weighted = vec![0.0; node_count];
    for (item, &modal_row) in layout.items.iter().zip(&patterns.modal_rows) {
        for row in item.response_rows().filter(|&row| row != modal_row) {
            let differences = score_table.get_differences(row, &score_table.differences);
            for (parameter, difference) in item.parameter_range().zip(differences.chunks(node_count)) {
                weighted.fill(0.0);
                add_elementwise_products(&mut weighted, counts.row(row), difference);
                add_scaled(factor.row_mut(parameter), 1.0, &weighted);
                subtract_dot_products(&mut lower.row_mut(parameter)[item.parameter_range()], &weighted, differences);
            }
        }
    }
    for (left, right) in [(&score_table.modal_scores, &factor), (&factor, &score_table.modal_scores)] {
        lower.add_lower_product(-1.0, left.view(), right.transposed().view(), node_count);
    }
}
