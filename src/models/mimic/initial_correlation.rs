//! Starting values for the polychoric correlations, by the method of moments.
//!
//! The score at rho = 0 is the sum over persons of the product of the two truncated means. By the tetrachoric series
//! (Pearson 1900), its expectation is a power series in rho. The starting value equates the series with the score.

use std::array::from_fn;

use itertools::iproduct;

use super::marginals::{LaneValues, PackedCategory};
use super::pair_tables::PairTables;
use super::pair_tables::TableAxis::{Column, Row};
use crate::numeric::simd::LANES;
use crate::numeric::vector::{InstructionSet, Vector};

/// The number of terms at which the series is truncated.
const TERM_COUNT: usize = 8;

/// The truncated series is inaccurate for a larger `|rho|`.
const MAX_INITIAL_CORRELATION: f64 = 0.85;

/// Element `n` is minus the sample mean of `E[z | category] * E[He_(n+1)(z) | category]`, where `z` is the latent
/// residual and `He` is a Hermite polynomial. The signs cancel in the product of two items' moments.
pub(super) type HermiteMoments = [LaneValues; TERM_COUNT];

/// Returns the starting value of each lane. It has the sign of the score at rho = 0, or is zero.
#[inline(always)]
pub(super) fn compute_initial_correlations<S: InstructionSet>(tables: &PairTables<S>) -> Vector<S> {
    let (zero, mut cell) = (Vector::zero(tables.simd), 0);
    // `series[n]` is the coefficient of rho^(n + 1).
    let (mut score, mut series) = (zero, [zero; TERM_COUNT]);
    for (pattern, ranges) in tables.marginals.patterns.iter().enumerate() {
        let rows = &tables.block(Row).slots[tables.row_slots(pattern)];
        let columns = &tables.block(Column).slots[ranges.slots.clone()];
        let mut complete_count = zero;
        for x in rows {
            for y in columns {
                let count =
                    tables.counts[cell] * tables.load(Row, &x.is_response) * tables.load(Column, &y.is_response);
                let weighted_mean = count * tables.load(Row, &x.truncated_mean);
                score = weighted_mean.mul_add(tables.load(Column, &y.truncated_mean), score);
                (complete_count, cell) = (complete_count + count, cell + 1);
            }
        }
        let row_moments = &tables.block(Row).hermite_moments[pattern];
        let column_moments = &tables.block(Column).hermite_moments[pattern];
        for term in 0..TERM_COUNT {
            let product = tables.load(Row, &row_moments[term]) * tables.load(Column, &column_moments[term]);
            series[term] = product.mul_add(complete_count, series[term]);
        }
    }
    let mut factorial = 1.0;
    for (term, coefficient) in series.iter_mut().enumerate() {
        factorial *= (term + 1) as f64;
        *coefficient = *coefficient * factorial.recip();
    }

    // Newton's method on series(rho) - score, with Horner's scheme for the value and the derivative.
    let mut rho = clamp_correlation(score / series[0]);
    for _ in 0..2 {
        let (mut value, mut derivative) = (series[TERM_COUNT - 1], zero);
        for &coefficient in series[..TERM_COUNT - 1].iter().rev().chain([&(zero - score)]) {
            (value, derivative) = (value.mul_add(rho, coefficient), derivative.mul_add(rho, value));
        }
        rho = clamp_correlation(rho - value / derivative);
    }
    rho.mask_or(rho * score, 0.0)
}

/// Clamps `rho` to ±[`MAX_INITIAL_CORRELATION`]. It avoids `min` and `max`, whose result for NaN varies by processor.
#[inline(always)]
fn clamp_correlation<S: InstructionSet>(rho: Vector<S>) -> Vector<S> {
    let limit = rho.select_if_positive(rho.splat(MAX_INITIAL_CORRELATION), rho.splat(-MAX_INITIAL_CORRELATION));
    (MAX_INITIAL_CORRELATION - rho.abs()).select_if_positive(rho, limit)
}

/// Computes the moments of the items that have these `categories` in one pattern.
pub(super) fn compute_hermite_moments(categories: &[PackedCategory]) -> HermiteMoments {
    let mut moments = [[0.0; LANES]; TERM_COUNT];
    let count_responses =
        |lane: usize| categories.iter().map(|category| category.weight[lane] * category.is_response[lane]).sum();
    let response_counts: LaneValues = from_fn(count_responses);
    for (category, side) in iproduct!(categories, 0..2) {
        let mut previous = [0.0; LANES];
        let mut current: LaneValues = from_fn(|lane| {
            let proportion =
                if category.is_response[lane] > 0.0 { category.weight[lane] / response_counts[lane] } else { 0.0 };
            proportion * category.truncated_mean[lane] / category.probability[lane] * category.d_bounds[side][lane]
        });
        for (degree, moment) in moments.iter_mut().enumerate() {
            *moment = from_fn(|lane| moment[lane] + current[lane]);
            let next = from_fn(|lane| category.bounds[side][lane] * current[lane] - degree as f64 * previous[lane]);
            (previous, current) = (current, next);
        }
    }
    moments
}
