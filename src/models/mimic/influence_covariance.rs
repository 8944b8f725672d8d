//! The sampling covariances of the base estimates, as sums over persons of products of their influences.
//!
//! Each reported parameter depends on one item and on the structural estimates, so covariances between two items are
//! not computed.

use std::ops::Range;

use super::parameter_influence::ParameterInfluence;
use super::{MimicFit, SampleStatistics};
use crate::models::EstimationStatus;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::LANES;
use crate::numeric::vector::{InstructionSet, Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

/// One of the estimates of which every [`super::MimicParameter`] is a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BaseEstimate {
    /// The loading of an item.
    Loading(usize),
    /// A structural estimate, indexed as in [`ParameterInfluence`].
    Structural(usize),
    /// The probit slope for `(item, covariate)`.
    Slope(usize, usize),
}

impl BaseEstimate {
    /// The gradient of the estimate itself, in the form of [`MimicFit::compute_gradient`].
    #[inline(always)]
    pub fn to_gradient(self) -> [(Self, f64); 3] {
        [(self, 1.0), (self, 0.0), (self, 0.0)]
    }
}

pub(super) struct InfluenceCovariance<'a> {
    statistics: &'a SampleStatistics,
    selected_count: usize,
    /// For each item, its index among the selected items, which is its column in an influence vector.
    item_columns: Vec<Option<usize>>,
    /// A single row with the variance of each column.
    variances: AlignedMatrix,
    /// A row for each structural estimate, with its covariance with each column.
    structural_covariances: AlignedMatrix,
    /// A row for each slope of a selected item: its covariances with the structural estimates, then with the loading.
    slope_covariances: AlignedMatrix,
}

/// Sums of the influence vectors of the persons in one pattern.
struct PatternSums {
    /// A single row with the sum over all persons.
    total: AlignedMatrix,
    /// A row for each non-modal index, with the summed influence of the persons with that response on the structural
    /// estimates and then on its item's loading. Each matrix has [`LANES`] of those columns.
    by_response: Vec<AlignedMatrix>,
    /// For each non-modal index, the column of its item's loading. The sums of unselected items are never read.
    loading_columns: Vec<usize>,
}

impl<'a> InfluenceCovariance<'a> {
    /// Computes the covariances for the structural estimates and `selected_items`.
    pub fn new(fit: &MimicFit<'a>, selected_items: &[usize]) -> Result<Self, EstimationStatus> {
        let (statistics, influence) = (fit.statistics, ParameterInfluence::new(fit, selected_items)?);
        let (covariate_count, selected_count) = (statistics.covariate_count(), selected_items.len());
        let mut item_columns = vec![None; statistics.polychoric_influence.item_stride];
        selected_items.iter().enumerate().for_each(|(column, &item)| item_columns[item] = Some(column));
        let structural_count = 2 * covariate_count;
        let column_count = selected_count + structural_count;
        let mut covariance = Self {
            statistics,
            selected_count,
            item_columns,
            variances: AlignedMatrix::zeros(1, column_count),
            structural_covariances: AlignedMatrix::zeros(structural_count, column_count),
            slope_covariances: AlignedMatrix::zeros(selected_count * covariate_count, structural_count + 1),
        };
        let mut buffers = influence.allocate_buffers();
        for pattern in 0..statistics.sample.patterns.len() {
            let index_count = statistics.polychoric_influence.non_modal_index_count(pattern);
            let loading_columns = covariance.item_columns.iter().cycle().take(index_count);
            let mut sums = PatternSums {
                total: AlignedMatrix::zeros(1, column_count),
                by_response: (0..=structural_count / LANES).map(|_| AlignedMatrix::zeros(index_count, LANES)).collect(),
                loading_columns: loading_columns.map(|column| column.unwrap_or(0)).collect(),
            };
            influence.for_each_batch(pattern, &mut buffers, &mut |records, influences| {
                dispatch!(accumulate_batch(&mut covariance, &mut sums, records, influences))
            });
            covariance.accumulate_slope_covariances(pattern, selected_items, &sums);
        }
        Ok(covariance)
    }

    /// Within `pattern`, the influence on an item's slopes depends only on the response to that item, so its products
    /// with the other influences can be computed from `sums`.
    fn accumulate_slope_covariances(&mut self, pattern: usize, selected_items: &[usize], sums: &PatternSums) {
        let covariate_count = self.statistics.covariate_count();
        let (structural_count, item_stride) = (2 * covariate_count, self.statistics.polychoric_influence.item_stride);
        for (column, &item) in selected_items.iter().enumerate() {
            for (table_index, slope_influences) in self.statistics.slope_influence_contrasts(pattern, item) {
                let get_sum = |estimate: usize| match table_index.checked_sub(item_stride) {
                    Some(index) => sums.by_response[estimate / LANES].row(index)[estimate % LANES],
                    None if estimate == structural_count => sums.total[column],
                    None => sums.total[selected_items.len() + estimate],
                };
                for (covariate, influence) in slope_influences.enumerate() {
                    let row =
                        &mut self.slope_covariances.row_mut(column * covariate_count + covariate)[..=structural_count];
                    row.iter_mut()
                        .enumerate()
                        .for_each(|(estimate, covariance)| *covariance += influence * get_sum(estimate));
                }
            }
        }
    }

    /// Returns the sampling covariance of `first` and `second`, which must not belong to different items.
    #[inline(always)]
    pub fn get(&self, first: BaseEstimate, second: BaseEstimate) -> f64 {
        use BaseEstimate::{Loading, Slope, Structural};
        let covariate_count = self.statistics.covariate_count();
        let get_column = |item: usize| self.item_columns[item].expect("the item was passed to `compute_sandwich`");
        let get_slope_row =
            |item: usize, covariate: usize| self.slope_covariances.row(get_column(item) * covariate_count + covariate);
        match (first, second) {
            (Loading(item), Loading(_)) => self.variances[get_column(item)],
            (Loading(item), Structural(index)) | (Structural(index), Loading(item)) => {
                self.structural_covariances.row(index)[get_column(item)]
            }
            (Structural(row), Structural(index)) => self.structural_covariances.row(row)[self.selected_count + index],
            (Slope(item, covariate), Structural(index)) | (Structural(index), Slope(item, covariate)) => {
                get_slope_row(item, covariate)[index]
            }
            (Slope(item, covariate), Loading(_)) | (Loading(_), Slope(item, covariate)) => {
                get_slope_row(item, covariate)[2 * covariate_count]
            }
            (Slope(item, first_covariate), Slope(_, second_covariate)) => {
                self.statistics.probits[item].compute_slope_covariance(first_covariate, second_covariate)
            }
        }
    }
}

/// Adds the persons of `records`, whose influence vectors are the rows of `influences`, to `covariance` and `sums`.
#[inline(always)]
fn accumulate_batch<S: InstructionSet>(
    simd: S,
    covariance: &mut InfluenceCovariance,
    sums: &mut PatternSums,
    records: Range<usize>,
    influences: &AlignedMatrix,
) {
    let (statistics, rows) =
        (covariance.statistics, influences.chunks_exact(influences.row_stride()).take(records.len()));
    let column_count = covariance.selected_count + 2 * statistics.covariate_count();
    let (structural_columns, one) = (covariance.selected_count..column_count, Vector::zero(simd).splat(1.0));
    accumulate_weighted_rows(
        simd,
        [&mut covariance.variances, &mut sums.total],
        column_count,
        rows.clone(),
        #[inline(always)]
        |_, values| [values, one],
    );
    let row_stride = covariance.structural_covariances.row_stride();
    let row_pairs = covariance.structural_covariances.chunks_mut(2 * row_stride);
    for (row_pair, column) in row_pairs.zip(structural_columns.clone().step_by(2)) {
        accumulate_weighted_rows(
            simd,
            row_pair.split_at_mut(row_stride).into(),
            column_count,
            rows.clone(),
            #[inline(always)]
            |row, values| [values.splat(row[column]), values.splat(row[column + 1])],
        );
    }

    // One update of a register adds the influence on the loading too, in the padding after the structural estimates.
    let loading_columns = &sums.loading_columns[..];
    for first_estimate in (0..=structural_columns.len()).step_by(S::LANE_COUNT) {
        // Slices of equal length need only one bounds check.
        let response_sums =
            &mut sums.by_response[first_estimate / LANES].as_chunks_mut::<LANES>().0[..loading_columns.len()];
        let (first_column, lane) =
            (structural_columns.start + first_estimate, first_estimate % LANES / S::LANE_COUNT * S::LANE_COUNT);
        let is_loading: [f64; LANES] = std::array::from_fn(|lane| f64::from(first_column + lane == column_count));
        let is_loading = Vector::load(simd, &is_loading, 0);
        for (indices, row) in statistics.polychoric_influence.non_modal_responses(records.clone()).zip(rows.clone()) {
            let structural_influences = Vector::load(simd, row, first_column);
            for &index in indices {
                let (sums, loading_influence) =
                    (&mut response_sums[index as usize], row[loading_columns[index as usize]]);
                let influences = is_loading.mul_add(one.splat(loading_influence), structural_influences);
                (Vector::load(simd, sums, lane) + influences).store(sums, lane);
            }
        }
    }
}

/// Adds the first `column_count` entries of each of `rows` to two outputs. `get_weights(row, values)` returns the two
/// multipliers for the register `values` of `row`.
#[inline(always)]
fn accumulate_weighted_rows<'r, S: InstructionSet>(
    simd: S,
    [first_output, second_output]: [&mut [f64]; 2],
    column_count: usize,
    rows: impl Iterator<Item = &'r [f64]> + Clone,
    get_weights: impl Fn(&[f64], Vector<S>) -> [Vector<S>; 2],
) {
    let mut first_output = VectorSliceMut::new(simd, first_output);
    let mut second_output = VectorSliceMut::new(simd, second_output);
    for_each_register_block!(column_count.div_ceil(S::LANE_COUNT), |start, N| {
        let mut first_sums = first_output.as_slice().load_block::<N>(start);
        let mut second_sums = second_output.as_slice().load_block::<N>(start);
        for row in rows.clone() {
            let block = VectorSlice::new(simd, row).subslice(start, N);
            for register in 0..N {
                let values = block.load(register);
                let [first_weight, second_weight] = get_weights(row, values);
                first_sums[register] = values.mul_add(first_weight, first_sums[register]);
                second_sums[register] = values.mul_add(second_weight, second_sums[register]);
            }
        }
        first_output.store_block(start, first_sums);
        second_output.store_block(start, second_sums);
    }, 5 4 3 2 1);
}
