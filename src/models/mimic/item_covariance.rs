//! The sampling covariances of one item's estimates in each of several fits, with one fit per SIMD lane.
//!
//! An estimate's influence is linear in the influences on the sample statistics. With u the estimate's row of
//! (Δ'WΔ)^-1, the correlation jk has the coefficient `u_j lambda_k + u_k lambda_j`. The fits differ only in u and lambda,
//! so they share the influence tables, and a person with d non-modal responses costs O(d²) operations per fit.

use std::ops::Range;

use itertools::{Itertools, iproduct, izip};
use nalgebra::DMatrix;

use super::influence_covariance::BaseEstimate;
use super::polychoric_influence::PolychoricInfluence;
use super::{MimicFit, SampleStatistics};
use crate::models::EstimationStatus;
use crate::numeric::linalg::LinearSolver;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::LANES;
use crate::numeric::vector::{InstructionSet, Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

/// The estimates of `item` whose covariance matrix is computed, in the order of its rows.
pub(super) fn list_item_estimates(item: usize, covariate_count: usize) -> Vec<BaseEstimate> {
    let gammas = (0..covariate_count).map(BaseEstimate::Structural);
    let slopes = (0..covariate_count).map(|covariate| BaseEstimate::Slope(item, covariate));
    [BaseEstimate::Loading(item)].into_iter().chain(gammas).chain(slopes).collect()
}

/// For each fit and item of `studied`, the covariance matrix of [`list_item_estimates`] in a simple random sample.
/// There must be from 1 to [`LANES`] fits, all of the same statistics. No result depends on the other fits.
pub(super) fn compute_item_covariances(studied: &[(&MimicFit, usize)]) -> Vec<Result<DMatrix<f64>, EstimationStatus>> {
    let statistics = studied[0].0.statistics;
    let mut coefficients = LaneCoefficients::zeros(statistics);
    let statuses: Vec<_> =
        studied.iter().enumerate().map(|(lane, &(fit, item))| coefficients.set_lane(lane, fit, item)).collect();
    let estimate_count = coefficients.estimate_count;
    let mut products = AlignedMatrix::zeros(estimate_count * (estimate_count + 1) / 2, LANES);
    for pattern in 0..statistics.sample.patterns.len() {
        let (terms, polychoric) = (&coefficients.compute_pattern_terms(pattern), &statistics.polychoric_influence);
        let records = statistics.sample.patterns.person_range(pattern);
        dispatch!(accumulate_products(polychoric, pattern, records, terms, studied.len(), &mut products));
    }
    let extract_matrix = |lane: usize| {
        DMatrix::from_fn(estimate_count, estimate_count, |row, column| {
            let (row, column) = (row.max(column), row.min(column));
            products.row(row * (row + 1) / 2 + column)[lane]
        })
    };
    statuses.into_iter().enumerate().map(|(lane, status)| status.map(|()| extract_matrix(lane))).collect()
}

/// The coefficients of the statistics' influences. A row consists of blocks of [`LANES`] entries, one for each fit.
struct LaneCoefficients<'a> {
    statistics: &'a SampleStatistics,
    estimate_count: usize,
    /// A row for each item: its loading, then its entry of u for the studied item's loading and for each gamma.
    correlations: AlignedMatrix,
    /// A row for each item and covariate: the slope's coefficient in each estimate.
    slopes: AlignedMatrix,
}

/// One pattern's terms of the influences. Each row has an entry for each fit.
struct PatternInfluenceTerms {
    /// For each estimate, the influence of a person who has only modal responses.
    intercepts: AlignedMatrix,
    /// For each non-modal index, its item's loading.
    loadings: AlignedMatrix,
    /// For each non-modal index: its main effect on each estimate, then its item's entry of u for each estimate. A slope
    /// has no interaction terms, so its entry is zero.
    effects: AlignedMatrix,
}

impl<'a> LaneCoefficients<'a> {
    fn zeros(statistics: &'a SampleStatistics) -> Self {
        let (item_count, covariate_count) = (statistics.item_count(), statistics.covariate_count());
        let estimate_count = 1 + 2 * covariate_count;
        Self {
            statistics,
            estimate_count,
            correlations: AlignedMatrix::zeros(item_count, (2 + covariate_count) * LANES),
            slopes: AlignedMatrix::zeros(item_count * covariate_count, estimate_count * LANES),
        }
    }

    fn set_lane(&mut self, lane: usize, fit: &MimicFit, studied_item: usize) -> Result<(), EstimationStatus> {
        let (item_count, covariate_count) = (fit.loadings.len(), fit.gamma.len());
        let cholesky = fit.factorize_gauss_newton_matrix()?;
        for (item, &loading) in fit.loadings.iter().enumerate() {
            self.correlations.row_mut(item)[lane] = loading;
        }
        let mut sensitivity = vec![0.0; item_count + covariate_count];
        for (estimate, parameter) in [studied_item].into_iter().chain(item_count..sensitivity.len()).enumerate() {
            sensitivity.fill(0.0);
            sensitivity[parameter] = 1.0;
            cholesky.solve(&mut sensitivity);
            for (item, &entry) in sensitivity[..item_count].iter().enumerate() {
                self.correlations.row_mut(item)[(1 + estimate) * LANES + lane] = entry;
            }
            for (&item, covariate) in iproduct!(&fit.anchor, 0..covariate_count) {
                let derivative =
                    sensitivity[item] * fit.gamma[covariate] + sensitivity[item_count + covariate] * fit.loadings[item];
                self.slopes.row_mut(item * covariate_count + covariate)[estimate * LANES + lane] =
                    derivative / self.statistics.slope(item, covariate).1;
            }
        }
        for covariate in 0..covariate_count {
            let estimate = 1 + covariate_count + covariate;
            self.slopes.row_mut(studied_item * covariate_count + covariate)[estimate * LANES + lane] = 1.0;
        }
        Ok(())
    }

    fn compute_pattern_terms(&self, pattern: usize) -> PatternInfluenceTerms {
        let Self { statistics, estimate_count, correlations, slopes } = self;
        let (polychoric, covariate_count) = (&statistics.polychoric_influence, statistics.covariate_count());
        let (table, index_count) = (&polychoric.tables[pattern], polychoric.non_modal_index_count(pattern));
        // Each table row's entries for the modal categories, times lambda and times each u.
        let mut modal_sums = AlignedMatrix::zeros(table.row_count(), correlations.row_stride());
        modal_sums.add_product(table.view(), correlations.view(), statistics.item_count());
        let mut terms = PatternInfluenceTerms {
            intercepts: AlignedMatrix::zeros(*estimate_count, LANES),
            loadings: AlignedMatrix::zeros(index_count, LANES),
            effects: AlignedMatrix::zeros(index_count * 2 * estimate_count, LANES),
        };
        let block_length = estimate_count * LANES;
        for item in 0..statistics.item_count() {
            let (loadings, sensitivities) = correlations.row(item).split_at(LANES);
            for (table_index, slope_influences) in statistics.slope_influence_contrasts(pattern, item) {
                let (loading_sums, sensitivity_sums) = modal_sums.row(table_index).split_at(LANES);
                let sums = match table_index.checked_sub(polychoric.item_stride) {
                    None => &mut terms.intercepts[..],
                    Some(index) => {
                        terms.loadings.row_mut(index).copy_from_slice(loadings);
                        let (sums, tail) = terms.effects[2 * index * block_length..].split_at_mut(block_length);
                        tail[..sensitivities.len()].copy_from_slice(sensitivities);
                        add_lane_products(sums, loading_sums, sensitivities);
                        sums
                    }
                };
                add_lane_products(sums, loadings, sensitivity_sums);
                for (covariate, influence) in slope_influences.enumerate() {
                    add_lane_products(sums, &[influence; LANES], slopes.row(item * covariate_count + covariate));
                }
            }
        }
        terms
    }
}

/// Adds each block of `blocks`, multiplied lane by lane by `factors`, to the same block of `sums`.
#[inline(always)]
fn add_lane_products(sums: &mut [f64], factors: &[f64], blocks: &[f64]) {
    let factors = &factors[..LANES];
    for (sums, block) in sums.as_chunks_mut::<LANES>().0.iter_mut().zip(blocks.as_chunks::<LANES>().0) {
        izip!(sums, factors, block).for_each(|(sum, factor, value)| *sum += factor * value);
    }
}

/// Adds the products of the influences of each of `records` to `products`, which has a row for each entry of a lower
/// triangle.
#[inline(always)]
fn accumulate_products<S: InstructionSet>(
    simd: S,
    polychoric: &PolychoricInfluence,
    pattern: usize,
    records: Range<usize>,
    terms: &PatternInfluenceTerms,
    fit_count: usize,
    products: &mut AlignedMatrix,
) {
    let table = &polychoric.tables[pattern];
    let get_row = |index: usize| &table.row(polychoric.item_stride + index)[polychoric.item_stride..];
    let interactions = (0..polychoric.non_modal_index_count(pattern)).map(get_row).collect_vec();
    let (estimate_count, block_length) = (terms.intercepts.row_count(), LANES / S::LANE_COUNT);
    let (zero, mut products) = (Vector::zero(simd), VectorSliceMut::new(simd, products));
    for_each_register_block!(fit_count.div_ceil(S::LANE_COUNT), |start, N| {
        // An array of registers for each row needs only one bounds check per access.
        let [intercepts, loadings, effects] = [&terms.intercepts, &terms.loadings, &terms.effects]
            .map(|matrix| select_registers::<S, N>(simd, matrix, start));
        let (mut influences, mut interaction_terms) = (intercepts.clone(), vec![[zero; N]; polychoric.item_stride]);
        for indices in polychoric.non_modal_responses(records.clone()) {
            for_each_register_block!(indices.len(), |first, COUNT| {
                let sums = sum_interactions::<S, N, COUNT>(simd, &interactions, &loadings, indices, first);
                interaction_terms[first..first + COUNT].copy_from_slice(&sums);
            }, 5 4 3 2 1);
            for_each_register_block!(estimate_count, |first, COUNT| {
                let mut sums: [_; COUNT] = *intercepts[first..].first_chunk().expect("the block is within `intercepts`");
                for (&index, interaction) in indices.iter().zip(&interaction_terms) {
                    let effects = &effects[index as usize * 2 * estimate_count + first..][..estimate_count + COUNT];
                    for estimate in 0..COUNT {
                        let (main_effect, sensitivity) = (&effects[estimate], &effects[estimate_count + estimate]);
                        for register in 0..N {
                            let term = sensitivity[register].mul_add(interaction[register], main_effect[register]);
                            sums[estimate][register] = sums[estimate][register] + term;
                        }
                    }
                }
                influences[first..first + COUNT].copy_from_slice(&sums);
            }, 3 1);
            let mut offset = start;
            for (row, left) in influences.iter().enumerate() {
                for right in &influences[..=row] {
                    for register in 0..N {
                        products.add_at(offset + register, left[register] * right[register]);
                    }
                    offset += block_length;
                }
            }
        }
    }, 2 1);
}

/// The `N` registers from `start` of each row of `matrix`, which has [`LANES`] columns.
#[inline(always)]
fn select_registers<S: InstructionSet, const N: usize>(
    simd: S,
    matrix: &AlignedMatrix,
    start: usize,
) -> Vec<[Vector<S>; N]> {
    matrix.as_chunks::<LANES>().0.iter().map(|row| VectorSlice::new(simd, row).load_block(start)).collect()
}

/// The interaction terms of `COUNT` of a person's non-modal `indices`, starting at the offset `first`.
#[inline(always)]
fn sum_interactions<S: InstructionSet, const N: usize, const COUNT: usize>(
    simd: S,
    interactions: &[&[f64]],
    loadings: &[[Vector<S>; N]],
    indices: &[u32],
    first: usize,
) -> [[Vector<S>; N]; COUNT] {
    let (zero, mut rows) = (Vector::zero(simd), [&[][..]; COUNT]);
    // Slices of equal length need only one bounds check.
    for response in 0..COUNT {
        rows[response] = &interactions[indices[first + response] as usize][..loadings.len()];
    }
    let mut sums = [[zero; N]; COUNT];
    for &other in indices {
        let loading = loadings[other as usize];
        for response in 0..COUNT {
            let interaction = zero.splat(rows[response][other as usize]);
            for register in 0..N {
                sums[response][register] = loading[register].mul_add(interaction, sums[response][register]);
            }
        }
    }
    sums
}
