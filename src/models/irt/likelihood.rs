//! One group's marginal log-likelihood and its gradient.

use std::sync::{Arc, OnceLock};

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::booklet::{Booklet, EStepResult, compute_min_task_size};
use super::booklet_tables::BookletTables;
use super::grid::{QuadratureDiagnostics, QuadratureGrid};
use super::item_model::{ItemModel, ItemValues, ParameterRole, ScoreTerm};
use super::latent_density::LatentDensity;
use super::layout::{ItemLayout, ParameterLayout, to_entry_range};
use super::node_tables::{compute_prior_weights, tabulate_item};
use super::patterns::ResponsePatterns;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::add_scaled;
use crate::numeric::vector::{InstructionSet, Vector, VectorSlice, dispatch, for_each_register_block};

/// A group's responses, and the grid on which they are integrated.
#[derive(Clone, Debug)]
pub(super) struct GroupLikelihood {
    pub booklets: Vec<Booklet>,
    pub grid: QuadratureGrid,
}

/// A group's log-likelihood at one point, with the intermediate results that its derivatives need.
#[derive(Debug)]
pub(super) struct GroupEvaluation {
    pub loglik: f64,
    /// Its gradient with respect to the group's values.
    pub gradient: Vec<f64>,
    pub diagnostics: QuadratureDiagnostics,
    /// The nodes.
    pub theta: Arc<[f64]>,
    /// The basis functions of the items' scores at each node.
    pub basis: AlignedMatrix,
    /// The expected count of each category at each node, followed by a row of totals.
    pub counts: Arc<AlignedMatrix>,
    pub booklets: Vec<(BookletTables, EStepResult)>,
    /// The cross-product information, which all refits that start at this point share.
    pub cross_product: OnceLock<DMatrix<f64>>,
}

impl GroupEvaluation {
    /// The rows of [`Self::basis`] that belong to `item`.
    pub fn get_basis(&self, item: &ItemLayout) -> &[f64] {
        &self.basis[to_entry_range(item.basis_rows(), self.theta.len())]
    }

    /// The gradient is the expected complete-data score (Fisher's identity).
    fn sum_expected_scores(&self, layout: &ParameterLayout, values: &[f64]) -> Vec<f64> {
        let Self { counts, theta, .. } = self;
        let mut gradient = vec![0.0; layout.parameter_count()];
        for item in &*layout.items {
            let basis = self.get_basis(item);
            add_item_gradient(item, values, theta, basis, counts, &mut gradient[item.parameter_range()]);
        }
        let (latent_values, latent_gradient) = (&values[layout.latent_range()], &mut gradient[layout.latent_range()]);
        let node_scores = layout.latent_family.compute_scores(latent_values, theta);
        for (count, scores) in counts.row(layout.response_row_count).iter().zip(node_scores.chunks(latent_values.len()))
        {
            latent_gradient.iter_mut().zip(scores).for_each(|(sum, score)| *sum += count * score);
        }
        gradient
    }
}

impl GroupLikelihood {
    pub fn new(booklet_patterns: Vec<ResponsePatterns>, grid: QuadratureGrid) -> Self {
        Self { booklets: booklet_patterns.into_iter().map(|patterns| Booklet::new(patterns, &grid)).collect(), grid }
    }

    pub fn sum_weights(&self) -> f64 {
        self.booklets.iter().flat_map(|booklet| &booklet.patterns.weights).sum()
    }

    pub fn pattern_count(&self) -> usize {
        self.booklets.iter().map(|booklet| booklet.patterns.len()).sum()
    }

    pub fn set_grid(&mut self, grid: QuadratureGrid) {
        self.booklets.iter_mut().for_each(|booklet| booklet.remap_windows(&self.grid, &grid));
        self.grid = grid;
    }

    pub fn evaluate(&mut self, layout: &ParameterLayout, values: &[f64]) -> GroupEvaluation {
        let mut basis = AlignedMatrix::with_row_capacity(layout.basis_count, self.grid.theta.len());
        let booklets = self.evaluate_booklets(layout, values, &mut basis);
        let results = || booklets.iter().map(|(_, result)| result);
        let mut evaluation = GroupEvaluation {
            loglik: results().map(|result| result.loglik).sum(),
            gradient: Vec::new(),
            diagnostics: results().fold(QuadratureDiagnostics::default(), |sum, result| sum.merge(result.diagnostics)),
            theta: self.grid.theta.clone(),
            basis,
            counts: self.sum_counts(layout, &booklets),
            booklets,
            cross_product: OnceLock::new(),
        };
        evaluation.gradient = evaluation.sum_expected_scores(layout, values);
        evaluation
    }

    /// Whether there is only one booklet, which has all items. Its tables then need no copy.
    fn has_complete_booklet(&self, layout: &ParameterLayout) -> bool {
        matches!(&self.booklets[..], [booklet] if booklet.patterns.items.len() == layout.items.len())
    }

    /// Runs the E-step of each booklet, and appends the basis functions of all items to `basis`.
    fn evaluate_booklets(
        &mut self,
        layout: &ParameterLayout,
        values: &[f64],
        basis: &mut AlignedMatrix,
    ) -> Vec<(BookletTables, EStepResult)> {
        let (grid, node_count) = (&self.grid, self.grid.theta.len());
        let prior = compute_prior_weights(layout, values, grid);
        let mut write_probabilities =
            |item: usize, rows: &mut [f64]| tabulate_item(&layout.items[item], values, grid, rows, basis);
        if self.has_complete_booklet(layout) {
            let tables = BookletTables::new(&self.booklets[0].patterns, &prior, write_probabilities);
            let result = self.booklets[0].run_e_step(&tables);
            return vec![(tables, result)];
        }
        let mut probabilities = AlignedMatrix::with_row_capacity(layout.response_row_count, node_count);
        for (index, item) in layout.items.iter().enumerate() {
            write_probabilities(index, probabilities.append_zero_rows(item.response_rows().len()));
        }
        let evaluate_booklet = |booklet: &mut Booklet| {
            let tables = BookletTables::new(&booklet.patterns, &prior, |item, rows| {
                rows.copy_from_slice(&probabilities[to_entry_range(layout.items[item].response_rows(), node_count)]);
            });
            let result = booklet.run_e_step(&tables);
            (tables, result)
        };
        let min_task_size = compute_min_task_size(self.booklets.len(), &self.booklets);
        self.booklets.par_iter_mut().with_min_len(min_task_size).map(evaluate_booklet).collect()
    }

    /// [`GroupEvaluation::counts`] from the results of [`Self::evaluate_booklets`].
    fn sum_counts(&self, layout: &ParameterLayout, booklets: &[(BookletTables, EStepResult)]) -> Arc<AlignedMatrix> {
        if self.has_complete_booklet(layout) {
            return booklets[0].1.counts.clone();
        }
        let node_count = self.grid.theta.len();
        let mut counts = AlignedMatrix::zeros(layout.response_row_count + 1, node_count);
        for (Booklet { patterns, .. }, (_, result)) in self.booklets.iter().zip(booklets) {
            for (item, &model_item) in patterns.layout.items.iter().zip(&patterns.items) {
                let sum = &mut counts[to_entry_range(layout.items[model_item].category_rows(), node_count)];
                add_scaled(sum, 1.0, &result.counts[to_entry_range(item.category_rows(), node_count)]);
            }
            let totals = result.counts.row(patterns.layout.response_row_count);
            add_scaled(counts.row_mut(layout.response_row_count), 1.0, totals);
        }
        Arc::new(counts)
    }
}

/// Adds the derivatives of an item's expected complete-data log-likelihood to `gradient`, which starts at its slope.
/// `basis` is the item's at the group's `values`, and `counts` is [`GroupEvaluation::counts`].
pub(super) fn add_item_gradient(
    item: &ItemLayout,
    values: &[f64],
    theta: &[f64],
    basis: &[f64],
    counts: &AlignedMatrix,
    gradient: &mut [f64],
) {
    dispatch!(add_item_gradient_kernel(item, item.get_values(values), theta, basis, counts, gradient));
}

#[inline(always)]
fn add_item_gradient_kernel<S: InstructionSet>(
    simd: S,
    item: &ItemLayout,
    values: ItemValues,
    theta: &[f64],
    basis: &[f64],
    counts: &AlignedMatrix,
    gradient: &mut [f64],
) {
    let (theta, basis, zero) = (VectorSlice::new(simd, theta), VectorSlice::new(simd, basis), Vector::zero(simd));
    for parameter in 1..gradient.len() {
        // Two registers at a time hide the latency of the additions.
        let (mut sums, mut slope_sums) = ([zero; 2], [zero; 2]);
        for (category, row) in item.category_rows().enumerate() {
            let ScoreTerm { constant, weight, basis_index } =
                item.family.compute_score_term(values, category, parameter);
            if weight == 0.0 && constant == 0.0 {
                continue;
            }
            let counts = VectorSlice::new(simd, counts.row(row)).subslice(0, theta.len());
            let basis = basis.subslice(basis_index * theta.len(), theta.len());
            for_each_register_block!(theta.len(), |start, N| {
                let (counts, basis) = (counts.subslice(start, N), basis.subslice(start, N));
                for register in 0..N {
                    let score = basis.load(register).mul_add(zero.splat(-weight), zero.splat(constant));
                    let term = counts.load(register) * score;
                    sums[register] = sums[register] + term;
                    slope_sums[register] = term.mul_add(theta.load(start + register), slope_sums[register]);
                }
            }, 2 1);
        }
        gradient[parameter] += (sums[0] + sums[1]).reduce_sum();
        if item.parameter_role(parameter) == ParameterRole::Intercept {
            gradient[0] += (slope_sums[0] + slope_sums[1]).reduce_sum();
        }
    }
}
