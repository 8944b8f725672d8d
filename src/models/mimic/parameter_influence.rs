//! Each person's influence on selected loadings and on the structural estimates.
//!
//! The structural estimates are gamma for each covariate, followed by the mean over items of `slope / loading` for each
//! covariate. The influence on the estimates is (Δ'WΔ)^-1 times the person's term in the estimating equations.
//!
//! The term in the equation of loading j is the sum over k of `lambda_k` times the weighted influence on the
//! correlation jk. In contrast coding, that is an intercept, a main effect for each non-modal response, and an
//! interaction term if the response to j is itself non-modal. A person's influence is therefore a sum over their
//! non-modal responses, and needs no dense matrix-vector product.

use std::ops::Range;

use super::MimicFit;
use super::polychoric_influence::PolychoricInfluence;
use crate::models::EstimationStatus;
use crate::numeric::gemm::MatrixView;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{LANES, add_scaled, add_weighted_rows, dot, run_vectorized};
use crate::numeric::vector::{InstructionSet, Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

/// The maximum number of persons whose influences are in memory at the same time.
const BATCH_SIZE: usize = 48;

/// Computes influence vectors whose columns are the selected items' loadings, followed by the structural estimates.
pub(super) struct ParameterInfluence<'a> {
    fit: &'a MimicFit<'a>,
    column_count: usize,
    /// The derivative of each column with respect to each estimating equation: a row per loading, then per gamma.
    sensitivity: AlignedMatrix,
    /// For each non-modal index, the row of `sensitivity` for its item's loading.
    non_modal_sensitivity: AlignedMatrix,
}

/// Scratch matrices with one row per person of a batch.
pub(super) struct InfluenceBuffers {
    interaction_terms: AlignedMatrix,
    influences: AlignedMatrix,
}

/// One pattern's additive terms: their values for a person who has only modal responses, and a row of effects for each
/// non-modal index.
struct AdditiveTerms {
    intercepts: Vec<f64>,
    effects: AlignedMatrix,
}

impl<'a> ParameterInfluence<'a> {
    pub fn new(fit: &'a MimicFit, selected_items: &[usize]) -> Result<Self, EstimationStatus> {
        let (item_count, covariate_count) = (fit.loadings.len(), fit.gamma.len());
        let inverse = fit.factorize_gauss_newton_matrix()?.inverse();
        let (equation_count, column_count) = (item_count + covariate_count, selected_items.len() + 2 * covariate_count);
        let mut sensitivity = AlignedMatrix::zeros(equation_count, column_count);
        let mut mean_derivatives = Vec::with_capacity(covariate_count * item_count);
        for covariate in 0..covariate_count {
            let differentiate_mean = |(item, loading): (usize, &f64)| {
                -fit.statistics.slope(item, covariate).0 / (loading * loading * item_count as f64)
            };
            mean_derivatives.extend(fit.loadings.iter().enumerate().map(differentiate_mean));
        }
        for (equation, inverse_column) in inverse.as_slice().chunks(equation_count).enumerate() {
            let (row, (d_loadings, d_gammas)) = (sensitivity.row_mut(equation), inverse_column.split_at(item_count));
            row.iter_mut().zip(selected_items).for_each(|(entry, &item)| *entry = d_loadings[item]);
            let d_means = mean_derivatives.chunks(item_count).map(|derivatives| dot(derivatives, d_loadings));
            let d_structural = d_gammas.iter().copied().chain(d_means);
            row[selected_items.len()..].iter_mut().zip(d_structural).for_each(|(entry, value)| *entry = value);
        }

        let polychoric = &fit.statistics.polychoric_influence;
        let index_counts = (0..polychoric.tables.len()).map(|pattern| polychoric.non_modal_index_count(pattern));
        let mut non_modal_sensitivity = AlignedMatrix::zeros(index_counts.max().unwrap_or(0), column_count);
        let loading_rows = &sensitivity[..item_count * sensitivity.row_stride()];
        for rank_rows in non_modal_sensitivity.chunks_mut(polychoric.item_stride * sensitivity.row_stride()) {
            rank_rows[..loading_rows.len()].copy_from_slice(loading_rows);
        }
        Ok(Self { fit, column_count, sensitivity, non_modal_sensitivity })
    }

    /// Allocates the scratch space for [`Self::for_each_batch`].
    pub fn allocate_buffers(&self) -> InfluenceBuffers {
        let structural_count = 2 * self.fit.gamma.len();
        let padded_column_count = self.column_count - structural_count + (structural_count + 1).next_multiple_of(LANES);
        InfluenceBuffers {
            interaction_terms: AlignedMatrix::zeros(BATCH_SIZE, self.non_modal_sensitivity.row_count()),
            influences: AlignedMatrix::zeros(BATCH_SIZE, padded_column_count),
        }
    }

    /// Calls `visit(records, influences)` for each batch of the persons with `pattern`. `records` are those of
    /// [`PolychoricInfluence`], and `influences` has a row for each. Rows are padded with zeros, so that full registers
    /// that start at the first structural column cover one more column than the last.
    pub fn for_each_batch(
        &self,
        pattern: usize,
        InfluenceBuffers { interaction_terms, influences }: &mut InfluenceBuffers,
        visit: &mut dyn FnMut(Range<usize>, &AlignedMatrix),
    ) {
        let (statistics, (interactions, modal_equations)) = (self.fit.statistics, self.compute_interactions(pattern));
        let (polychoric, all_records) =
            (&statistics.polychoric_influence, statistics.sample.patterns.person_range(pattern));
        let main_effects = &self.compute_main_effects(pattern, &modal_equations);
        for start in all_records.clone().step_by(BATCH_SIZE) {
            let records = start..all_records.end.min(start + BATCH_SIZE);
            dispatch!(sum_interaction_terms(polychoric, &interactions, records.clone(), interaction_terms));
            dispatch!(sum_influences(self, main_effects, records.clone(), interaction_terms, influences));
            visit(records, influences);
        }
    }

    /// The terms of each non-modal index's interaction term, and the correlations' terms in the loadings' estimating
    /// equations for a person who has only modal responses.
    fn compute_interactions(&self, pattern: usize) -> (AdditiveTerms, Vec<f64>) {
        let (polychoric, loadings) = (&self.fit.statistics.polychoric_influence, &self.fit.loadings);
        let (table, item_stride) = (&polychoric.tables[pattern], polychoric.item_stride);
        let mut modal_sums = vec![0.0; table.row_stride()];
        add_weighted_rows(&mut modal_sums, loadings, table, table.row_stride());
        let index_count = polychoric.non_modal_index_count(pattern);
        let mut effects = AlignedMatrix::zeros(index_count, index_count);
        for first_index in (0..index_count).step_by(item_stride) {
            for (index, &loading) in (first_index..).zip(loadings) {
                add_scaled(effects.row_mut(index), loading, &table.row(item_stride + index)[item_stride..]);
            }
        }
        (AdditiveTerms { intercepts: modal_sums.split_off(item_stride), effects }, modal_sums)
    }

    /// The terms of the influence vector, apart from the interaction terms.
    fn compute_main_effects(&self, pattern: usize, modal_equations: &[f64]) -> AdditiveTerms {
        let (MimicFit { statistics, anchor, loadings, gamma }, sensitivity) = (self.fit, &self.sensitivity);
        let (polychoric, item_count) = (&statistics.polychoric_influence, loadings.len());
        let (table, item_stride) = (&polychoric.tables[pattern], polychoric.item_stride);
        let mut intercepts = vec![0.0; sensitivity.row_stride()];
        add_weighted_rows(&mut intercepts, &modal_equations[..item_count], sensitivity, sensitivity.row_stride());

        // The table is symmetric, and its transpose has the layout that a product reads fastest.
        let non_modal_rows = MatrixView::new(&table[item_stride..], table.row_stride()).transposed();
        let mut main_effects = AlignedMatrix::zeros(polychoric.non_modal_index_count(pattern), self.column_count);
        main_effects.add_product(non_modal_rows, sensitivity.view(), item_count);
        run_vectorized(
            #[inline(always)]
            || {
                for rank_rows in main_effects.chunks_mut(item_stride * sensitivity.row_stride()) {
                    for (row, loading) in rank_rows.chunks_exact_mut(sensitivity.row_stride()).zip(loadings) {
                        row.as_chunks_mut::<LANES>()
                            .0
                            .iter_mut()
                            .for_each(|effects| *effects = effects.map(|effect| effect * loading));
                    }
                }
            },
        );
        let first_mean_column = self.column_count - gamma.len();
        for (item, &loading) in loadings.iter().enumerate() {
            let (is_anchor, d_mean) = (anchor.contains(&item), (loading * item_count as f64).recip());
            for (table_index, slope_influences) in statistics.slope_influence_contrasts(pattern, item) {
                let effects = table_index
                    .checked_sub(item_stride)
                    .map_or(&mut intercepts[..], |index| main_effects.row_mut(index));
                for (covariate, influence) in slope_influences.enumerate() {
                    effects[first_mean_column + covariate] += influence * d_mean;
                    if is_anchor {
                        let weighted_influence = influence / statistics.slope(item, covariate).1;
                        add_scaled(effects, weighted_influence * gamma[covariate], sensitivity.row(item));
                        add_scaled(effects, weighted_influence * loading, sensitivity.row(item_count + covariate));
                    }
                }
            }
        }
        AdditiveTerms { intercepts, effects: main_effects }
    }
}

/// Writes one row of `output` per record: the interaction term of each non-modal index, whether or not the person has
/// that response.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the index addresses several register blocks")]
fn sum_interaction_terms<S: InstructionSet>(
    simd: S,
    polychoric: &PolychoricInfluence,
    AdditiveTerms { intercepts, effects: interactions }: &AdditiveTerms,
    records: Range<usize>,
    output: &mut AlignedMatrix,
) {
    let (registers_per_row, output_stride) = (interactions.row_stride() / S::LANE_COUNT, output.row_stride());
    let index_count = interactions.row_count();
    let (interactions, output) = (VectorSlice::new(simd, interactions), &mut output[..]);
    for_each_register_block!(index_count.div_ceil(S::LANE_COUNT), |start, N| {
        let intercept = VectorSlice::new(simd, intercepts).load_block::<N>(start);
        let rows = polychoric.non_modal_responses(records.clone()).zip(output.chunks_exact_mut(output_stride));
        for (indices, output_row) in rows {
            let mut sums = intercept;
            for &index in indices {
                let terms = interactions.subslice(index as usize * registers_per_row + start, N);
                for register in 0..N {
                    sums[register] = sums[register] + terms.load(register);
                }
            }
            VectorSliceMut::new(simd, output_row).store_block(start, sums);
        }
    });
}

/// Writes one row of `output` per record: the person's influence vector.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the index addresses several register blocks")]
fn sum_influences<S: InstructionSet>(
    simd: S,
    ParameterInfluence { fit, column_count, non_modal_sensitivity, .. }: &ParameterInfluence,
    AdditiveTerms { intercepts, effects: main_effects }: &AdditiveTerms,
    records: Range<usize>,
    interaction_terms: &AlignedMatrix,
    output: &mut AlignedMatrix,
) {
    let (registers_per_row, output_stride) = (main_effects.row_stride() / S::LANE_COUNT, output.row_stride());
    // Slices of equal length need only one bounds check.
    let sensitivity = VectorSlice::new(simd, &non_modal_sensitivity[..main_effects.len()]);
    let (main_effects, output) = (VectorSlice::new(simd, main_effects), &mut output[..]);
    let (polychoric, zero) = (&fit.statistics.polychoric_influence, Vector::zero(simd));
    for_each_register_block!(column_count.div_ceil(S::LANE_COUNT), |start, N| {
        let intercept = VectorSlice::new(simd, intercepts).load_block::<N>(start);
        for ((indices, output_row), interaction_terms) in polychoric
            .non_modal_responses(records.clone())
            .zip(output.chunks_exact_mut(output_stride))
            .zip(interaction_terms.chunks_exact(interaction_terms.row_stride()))
        {
            let mut sums = intercept;
            for &index in indices {
                let offset = index as usize * registers_per_row + start;
                let interaction = zero.splat(interaction_terms[index as usize]);
                let (main_effect, sensitivity) = (main_effects.subslice(offset, N), sensitivity.subslice(offset, N));
                for register in 0..N {
                    let sum = sums[register] + main_effect.load(register);
                    sums[register] = sensitivity.load(register).mul_add(interaction, sum);
                }
            }
            VectorSliceMut::new(simd, output_row).store_block(start, sums);
        }
    });
}
