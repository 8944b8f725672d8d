//! The scores of a booklet's patterns: the posterior expectations of their complete-data scores (Fisher's identity).

use std::ops::Range;

use rayon::prelude::*;

use super::booklet::Booklet;
use super::booklet_tables::BookletTables;
use super::patterns::ResponsePatterns;
use super::score_table::ScoreTable;
use crate::models::case_scores::{Case, CaseScores};
use crate::numeric::extended_range::ExtendedVector;
use crate::numeric::gemm::MatrixView;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::vector::{InstructionSet, dispatch};

/// The number of patterns whose expectations come from one matrix product.
const BLOCK_SIZE: usize = 24;

/// The scores of a range of patterns, with respect to the parameters of the booklet's layout.
pub(super) struct PatternScores<'a> {
    patterns: &'a ResponsePatterns,
    range: Range<usize>,
    parameter_count: usize,
    scores: AlignedMatrix,
}

impl<'a> PatternScores<'a> {
    /// Also writes each pattern's weighted posterior to its window in one row of `posteriors`.
    pub fn new(
        booklet: &'a Booklet,
        tables: &BookletTables,
        score_table: &ScoreTable,
        range: Range<usize>,
        posteriors: &mut [f64],
    ) -> Self {
        let (patterns, parameter_count) = (&*booklet.patterns, booklet.patterns.layout.parameter_count());
        let mut scores = AlignedMatrix::zeros(range.len(), parameter_count);
        let (node_count, score_stride) = (score_table.modal_scores.row_stride(), scores.row_stride());
        let function_stride = score_table.node_functions.row_stride();
        let process_block = |(index, (posteriors, scores)): (usize, (&mut [f64], &mut [f64]))| {
            let block = range.start + index * BLOCK_SIZE..range.end.min(range.start + (index + 1) * BLOCK_SIZE);
            let Range { start, end } = dispatch!(write_posteriors(booklet, tables, block.clone(), posteriors));
            let mut expectations = AlignedMatrix::zeros(block.len(), function_stride);
            expectations.add_product(
                MatrixView::new(posteriors, node_count).submatrix(0, start),
                score_table.node_functions.view().submatrix(start, 0),
                end - start,
            );
            let mut response_rows = patterns.modal_rows.clone();
            let rows = expectations.chunks_mut(function_stride).zip(scores.chunks_mut(score_stride));
            for (pattern, (expectations, scores)) in block.zip(rows) {
                let weight = patterns.weights[pattern];
                if weight != 1.0 {
                    expectations.iter_mut().for_each(|weighted_sum| *weighted_sum /= weight);
                }
                response_rows.copy_from_slice(&patterns.modal_rows);
                for &row in patterns.non_modal_rows(pattern) {
                    response_rows[score_table.responses[row as usize].item] = row as usize;
                }
                score_table.write_expected_scores(&response_rows, expectations, scores);
            }
        };
        let blocks =
            posteriors.par_chunks_mut(BLOCK_SIZE * node_count).zip(scores.par_chunks_mut(BLOCK_SIZE * score_stride));
        blocks.enumerate().with_min_len(10).for_each(process_block);
        Self { patterns, range, parameter_count, scores }
    }

    /// Adds [`CaseScores::sum_cross_products`] to the lower triangle of `lower`, without copying the scores.
    pub fn add_cross_products_to(mut self, lower: &mut AlignedMatrix) {
        for (row, &weight) in self.patterns.weights[self.range].iter().enumerate().filter(|&(_, &weight)| weight != 1.0)
        {
            let scale = weight.sqrt();
            self.scores.row_mut(row).iter_mut().for_each(|score| *score *= scale);
        }
        lower.add_cross_products(1.0, &self.scores);
    }

    /// Multiplies each score vector by `coefficients`, which has a row for each parameter, and adds `offsets`.
    pub fn project(self, coefficients: &AlignedMatrix, offsets: &[f64]) -> Self {
        let mut scores = AlignedMatrix::zeros(self.range.len(), offsets.len());
        (0..self.range.len()).for_each(|row| scores.row_mut(row)[..offsets.len()].copy_from_slice(offsets));
        scores.add_product(self.scores.view(), coefficients.view(), self.parameter_count);
        Self { scores, parameter_count: offsets.len(), ..self }
    }
}

/// Writes the weighted posterior of each of `patterns` to one row of `output`, and returns the union of their windows.
#[inline(always)]
fn write_posteriors<S: InstructionSet>(
    simd: S,
    booklet: &Booklet,
    tables: &BookletTables,
    patterns: Range<usize>,
    output: &mut [f64],
) -> Range<usize> {
    let windows = patterns.clone().map(|pattern| booklet.window(pattern));
    let (start, end) =
        windows.fold((usize::MAX, 0), |(start, end), window| (start.min(window.start), end.max(window.end)));
    let mut scratch = ExtendedVector::default();
    for (pattern, posterior) in patterns.zip(output.chunks_mut(tables.node_count())) {
        let (weight, window) = (booklet.patterns.weights[pattern], booklet.window(pattern));
        posterior[start..end].fill(0.0);
        tables.write_posterior(simd, (&booklet.patterns, pattern), weight, window, &mut scratch, posterior);
    }
    start..end
}

impl CaseScores for PatternScores<'_> {
    fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    fn case_count(&self) -> usize {
        self.range.len()
    }

    #[inline]
    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        for (row, pattern) in self.range.clone().enumerate() {
            let scores = &self.scores.row(row)[..self.parameter_count];
            visit(Case { persons: self.patterns.persons(pattern), weight: self.patterns.weights[pattern], scores });
        }
    }
}
