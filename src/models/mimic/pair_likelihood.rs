//! The derivatives of an item pair's log-likelihood with respect to rho, and the influence function of its estimate.

use super::marginals::{INFINITE_BOUND, LaneValues};
use super::pair_tables::PairTables;
use super::pair_tables::TableAxis::{self, Column, Row};
use crate::numeric::bivariate::{BivariateCdfTerms, BivariateNormal, compute_tail_probability};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::vector::{InstructionSet, Vector};

/// A cell probability below this is dominated by the rounding error of its four corners' CDF values.
pub(super) const TAIL_PROBABILITY: f64 = 1e-8;

/// Sums over the non-empty cells of each lane's tables.
pub(super) struct LoglikDerivatives<S: InstructionSet> {
    /// The first derivative of the log-likelihood.
    pub score: Vector<S>,
    /// Minus the second derivative.
    pub information: Vector<S>,
    /// Minus the third derivative, omitting a term whose expectation is zero.
    pub d_information: Vector<S>,
    /// The sum of the persons' squared scores, which is the outer-product estimate of the information.
    pub score_square_sum: Vector<S>,
    /// The smallest probability of a non-empty cell.
    pub min_probability: Vector<S>,
}

/// The workspace for evaluating the likelihood of [`PairTables`].
pub(super) struct PairLikelihood<S: InstructionSet> {
    distribution: BivariateNormal<S>,
    /// The CDF terms at each pair of one pattern's bounds, row-major. The last row and column are for infinite bounds.
    corners: Vec<BivariateCdfTerms<S>>,
    /// For each cell, one person's score for rho.
    cell_scores: Vec<Vector<S>>,
    /// Two sums per column slot, which are zero between calls.
    column_sums: Vec<[Vector<S>; 2]>,
    /// Scratch space for each column slot's [`Self::compute_probit_correction`].
    column_corrections: Vec<Vector<S>>,
    /// The sums of the products of the score for rho with the scores for the probit parameters: those of the row item,
    /// then those of the column items.
    cross_information: Vec<Vector<S>>,
}

impl<S: InstructionSet> PairLikelihood<S> {
    #[inline(always)]
    pub fn new(tables: &PairTables<S>) -> Self {
        let (simd, marginals, zero) = (tables.simd, tables.marginals, Vector::zero(tables.simd));
        let max_slot_count = marginals.patterns.iter().map(|ranges| ranges.slots.len()).max().unwrap_or(0);
        Self {
            distribution: BivariateNormal::new(simd),
            corners: vec![BivariateCdfTerms::zero(simd); (marginals.max_bound_count + 1).pow(2)],
            cell_scores: vec![zero; tables.counts.len()],
            column_sums: vec![[zero; 2]; max_slot_count],
            column_corrections: vec![zero; max_slot_count],
            cross_information: vec![zero; 2 * marginals.parameter_count],
        }
    }

    #[inline(always)]
    pub fn set_correlation(&mut self, rho: Vector<S>) {
        self.distribution.set_correlation(rho);
    }

    /// Computes the derivatives at the current correlation. If `tail_rho` is given, it must be that correlation, and
    /// probabilities below [`TAIL_PROBABILITY`] are recomputed by tail integration. A constant `None` removes that call
    /// from the loop, which then keeps its sums in registers.
    ///
    /// `WITH_INFLUENCE` also computes `cell_scores` and `cross_information`, which is more expensive.
    #[inline(always)]
    pub fn compute_derivatives<const WITH_INFLUENCE: bool>(
        &mut self,
        tables: &PairTables<S>,
        tail_rho: Option<&LaneValues>,
    ) -> LoglikDerivatives<S> {
        let (zero, marginals, mut cell) = (Vector::zero(tables.simd), tables.marginals, 0);
        let [mut score, mut d2_ratio_sum, mut d_information, mut score_square_sum] = [zero; 4];
        let (mut min_probability, corner_stride) = (zero + 1.0, marginals.max_bound_count + 1);
        if WITH_INFLUENCE {
            self.cross_information.fill(zero);
        }
        for (pattern, ranges) in marginals.patterns.iter().enumerate() {
            for (row, x_index) in ranges.bounds.clone().enumerate() {
                let h = marginals.bounds.row(x_index)[tables.row_item];
                for (corner, y_index) in self.corners[row * corner_stride..].iter_mut().zip(ranges.bounds.clone()) {
                    let k = Vector::load(tables.simd, marginals.bounds.row(y_index), tables.first_column_item);
                    *corner = if h.abs() < INFINITE_BOUND {
                        self.distribution.evaluate::<WITH_INFLUENCE>(zero + h, k)
                    } else {
                        BivariateCdfTerms::zero(tables.simd)
                    };
                }
            }
            let columns = &tables.block(Column).slots[ranges.slots.clone()];
            let column_bound_indices = &marginals.bound_indices[ranges.slots.clone()];
            let column_sums = &mut self.column_sums[..columns.len()];
            let column_bound_indices = &column_bound_indices[..columns.len()];
            for (row, slot) in tables.row_slots(pattern).enumerate() {
                // Slices of equal length need only one bounds check.
                let (counts, cell_scores) =
                    (&tables.counts[cell..][..columns.len()], &mut self.cell_scores[cell..][..columns.len()]);
                let (x, [x_lower, x_upper]) = (&tables.block(Row).slots[slot], marginals.bound_indices[slot]);
                let (x_probability, x_is_response) =
                    (tables.load(Row, &x.probability), tables.load(Row, &x.is_response));
                let lower_corners = &self.corners[x_lower * corner_stride..][..corner_stride];
                let upper_corners = &self.corners[x_upper * corner_stride..][..corner_stride];
                let mut row_sums = [zero; 2];
                for (column, (y, &[y_lower, y_upper])) in columns.iter().zip(column_bound_indices).enumerate() {
                    let count = counts[column] * x_is_response * tables.load(Column, &y.is_response);
                    // `cIJ` is the corner at bound I of x and bound J of y, where 0 is lower and 1 is upper.
                    let (c00, c01) = (&lower_corners[y_lower], &lower_corners[y_upper]);
                    let (c10, c11) = (&upper_corners[y_lower], &upper_corners[y_upper]);
                    let y_probability = tables.load(Column, &y.probability);
                    let dependence = (c11.cdf_minus_independence - c10.cdf_minus_independence)
                        - (c01.cdf_minus_independence - c00.cdf_minus_independence);
                    let mut terms = CellProbability {
                        probability: (x_probability * y_probability + dependence).mask_or(count, 1.0),
                        d_rho: (c11.d_rho - c10.d_rho) - (c01.d_rho - c00.d_rho),
                        d2_rho: (c11.d2_rho - c10.d2_rho) - (c01.d2_rho - c00.d2_rho),
                        d_bounds: [zero; 4],
                    };
                    if WITH_INFLUENCE {
                        terms.d_bounds = [
                            tables.load(Row, &x.d_bounds[0]) * y_probability - (c01.d_bounds[0] - c00.d_bounds[0]),
                            tables.load(Row, &x.d_bounds[1]) * y_probability + (c11.d_bounds[0] - c10.d_bounds[0]),
                            tables.load(Column, &y.d_bounds[0]) * x_probability - (c10.d_bounds[1] - c00.d_bounds[1]),
                            tables.load(Column, &y.d_bounds[1]) * x_probability + (c11.d_bounds[1] - c01.d_bounds[1]),
                        ];
                    }
                    min_probability = min_probability.min(terms.probability);
                    if let Some(rho) = tail_rho
                        && (TAIL_PROBABILITY - terms.probability).reduce_max() > 0.0
                    {
                        terms = recompute_tail_lanes(tables, terms, pattern, [row, column], rho);
                    }
                    let reciprocal = (1.0 / terms.probability).mask_or(count, 0.0);
                    let cell_score = terms.d_rho * reciprocal;
                    let weighted_score = count * cell_score;
                    score = score + weighted_score;
                    score_square_sum = weighted_score.mul_add(cell_score, score_square_sum);
                    let d2_ratio = terms.d2_rho * reciprocal;
                    d2_ratio_sum = count.mul_add(d2_ratio, d2_ratio_sum);
                    d_information =
                        weighted_score.mul_add(d2_ratio * 3.0 - cell_score * cell_score * 2.0, d_information);
                    if WITH_INFLUENCE {
                        let (weight, column_sums) = (weighted_score * reciprocal, &mut column_sums[column]);
                        cell_scores[column] = cell_score;
                        for side in 0..2 {
                            row_sums[side] = terms.d_bounds[side].mul_add(weight, row_sums[side]);
                            column_sums[side] = terms.d_bounds[2 + side].mul_add(weight, column_sums[side]);
                        }
                    }
                }
                cell += columns.len();
                if WITH_INFLUENCE {
                    accumulate_cross_information(&mut self.cross_information, tables, Row, pattern, &x.code, row_sums);
                }
            }
            if WITH_INFLUENCE {
                // A separate `fill` would call `memset`, which spills every register.
                for (y, sums) in columns.iter().zip(column_sums) {
                    let sums = std::mem::replace(sums, [zero; 2]);
                    accumulate_cross_information(&mut self.cross_information, tables, Column, pattern, &y.code, sums);
                }
            }
        }
        let information = score_square_sum - d2_ratio_sum;
        LoglikDerivatives { score, information, d_information, score_square_sum, min_probability }
    }

    /// Computes the term by which a person in `slot` changes the score for rho through the probit estimates of `axis`.
    #[inline(always)]
    fn compute_probit_correction(&self, tables: &PairTables<S>, axis: TableAxis, slot: usize) -> Vector<S> {
        let (parameter_count, mut sum) = (tables.marginals.parameter_count, Vector::zero(tables.simd));
        let influences = &tables.block(axis).influences[slot * parameter_count..][..parameter_count];
        for (cross, influence) in self.cross_information[axis as usize * parameter_count..].iter().zip(influences) {
            sum = cross.mul_add(tables.load(axis, influence), sum);
        }
        sum
    }

    /// Writes each cell's influence on rho, divided by the variance of rho, to the lanes' columns of `output`, and
    /// returns the variance. Lanes where `is_estimated` is not positive get zero.
    ///
    /// The last call of [`Self::compute_derivatives`] must have had `WITH_INFLUENCE`, and supplies `score_square_sum`.
    #[inline(always)]
    pub fn write_weighted_influences(
        &mut self,
        tables: &PairTables<S>,
        score_square_sum: Vector<S>,
        is_estimated: Vector<S>,
        output: &mut AlignedMatrix,
    ) -> Vector<S> {
        let (mut adjusted_square_sum, mut cell) = (Vector::zero(tables.simd), 0);
        for (pattern, ranges) in tables.marginals.patterns.iter().enumerate() {
            for (column, slot) in ranges.slots.clone().enumerate() {
                self.column_corrections[column] = self.compute_probit_correction(tables, Column, slot);
            }
            for slot in tables.row_slots(pattern) {
                let row_correction = self.compute_probit_correction(tables, Row, slot);
                for &column_correction in &self.column_corrections[..ranges.slots.len()] {
                    let count = tables.counts[cell];
                    let adjusted = (self.cell_scores[cell] - row_correction - column_correction).mask_or(count, 0.0);
                    self.cell_scores[cell] = adjusted;
                    adjusted_square_sum = (adjusted * adjusted).mul_add(count, adjusted_square_sum);
                    cell += 1;
                }
            }
        }
        let scale = score_square_sum / adjusted_square_sum;
        for (cell, &adjusted) in self.cell_scores.iter().enumerate() {
            (adjusted * scale).mask_or(is_estimated, 0.0).store(output.row_mut(cell), tables.first_column_item);
        }
        adjusted_square_sum / (score_square_sum * score_square_sum)
    }
}

/// Applies the chain rule from the lower and upper bound of category `code` to the thresholds and slopes of `axis`.
#[inline(always)]
fn accumulate_cross_information<S: InstructionSet>(
    cross_information: &mut [Vector<S>],
    tables: &PairTables<S>,
    axis: TableAxis,
    pattern: usize,
    code: &LaneValues,
    [d_lower, d_upper]: [Vector<S>; 2],
) {
    let sums = &mut cross_information[axis as usize * tables.marginals.parameter_count..];
    let (threshold_sums, slope_sums) = sums.split_at_mut(tables.marginals.max_threshold_count);
    // Threshold t is the upper bound where code - t is 0, and the lower bound where it is 1.
    let mut code_minus_threshold = tables.load(axis, code);
    for sum in threshold_sums {
        *sum = *sum
            + d_upper.mask_or(0.5 - code_minus_threshold.abs(), 0.0)
            + d_lower.mask_or(0.5 - (code_minus_threshold - 1.0).abs(), 0.0);
        code_minus_threshold = code_minus_threshold - 1.0;
    }
    for (sum, &covariate) in slope_sums.iter_mut().zip(tables.sample.patterns.values(pattern)) {
        *sum = *sum - (d_lower + d_upper) * covariate;
    }
}

/// A cell's probability and its derivatives.
struct CellProbability<S: InstructionSet> {
    probability: Vector<S>,
    d_rho: Vector<S>,
    d2_rho: Vector<S>,
    /// With respect to the lower and upper bound of the row item, then of the column item.
    d_bounds: [Vector<S>; 4],
}

/// Recomputes the lanes of `terms` whose probability is below [`TAIL_PROBABILITY`]. An underflow gives NaN.
#[cold]
fn recompute_tail_lanes<S: InstructionSet>(
    tables: &PairTables<S>,
    terms: CellProbability<S>,
    pattern: usize,
    positions: [usize; 2],
    rho: &LaneValues,
) -> CellProbability<S> {
    let [mut probability, mut d_rho, mut d2_rho] = [terms.probability, terms.d_rho, terms.d2_rho].map(Vector::to_array);
    let mut d_bounds = terms.d_bounds.map(Vector::to_array);
    for lane in tables.active_lanes().filter(|&lane| rho[lane] != 0.0) {
        if probability[lane] < TAIL_PROBABILITY
            && let Some(rectangle) = tables.find_rectangle(lane, pattern, positions)
        {
            let tail = compute_tail_probability(rectangle, rho[lane]);
            probability[lane] = if tail.probability > 1e-280 { tail.probability } else { f64::NAN };
            (d_rho[lane], d2_rho[lane]) = (tail.d_rho, tail.d2_rho);
            d_bounds.iter_mut().zip(tail.d_bounds.as_flattened()).for_each(|(lanes, &value)| lanes[lane] = value);
        }
    }
    let load = |lanes: LaneValues| Vector::load(tables.simd, &lanes, 0);
    CellProbability {
        probability: load(probability),
        d_rho: load(d_rho),
        d2_rho: load(d2_rho),
        d_bounds: d_bounds.map(load),
    }
}
