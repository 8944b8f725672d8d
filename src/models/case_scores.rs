//! Per-person contributions to an estimator. Sandwich covariances, design-based variances and score tests are sums of
//! these vectors.

use nalgebra::DMatrix;

use crate::numeric::linalg::mirror_lower_triangle;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::add_scaled;

/// The maximum number of cases in one matrix product.
pub(super) const CASES_PER_PRODUCT: usize = 512;

/// One or more persons who have the same score vector.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The persons' indices in the responses.
    pub persons: &'a [u32],
    /// Their total weight, which is positive. Without sampling weights it is the number of persons.
    pub weight: f64,
    /// The unweighted score or influence vector of each of them.
    pub scores: &'a [f64],
}

/// Each person's score vector (the gradient of their log-likelihood) or influence vector (their first-order effect on
/// the estimates). An implementation documents which of the two it gives, and the order of the parameters.
pub trait CaseScores {
    /// The length of a vector.
    fn parameter_count(&self) -> usize;

    /// The number of cases that [`Self::visit_cases`] visits.
    fn case_count(&self) -> usize;

    /// Calls `visit` for each case, in an order that depends only on the data. Each person is in one case.
    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>));

    /// The weighted sum of the vectors. For scores, this is the gradient of the log-likelihood.
    fn sum_scores(&self) -> Vec<f64> {
        let mut sum = vec![0.0; self.parameter_count()];
        self.visit_cases(&mut |case| add_scaled(&mut sum, case.weight, case.scores));
        sum
    }

    /// The weighted sum of each vector's outer product with itself.
    fn sum_cross_products(&self) -> DMatrix<f64> {
        let mut lower = AlignedMatrix::zeros(self.parameter_count(), self.parameter_count());
        accumulate_weighted_products(self, &mut lower, |case| case.weight);
        mirror_lower_triangle(&lower)
    }
}

/// The cases of several sources, which have disjoint persons and vectors of the same length.
impl<T: CaseScores> CaseScores for Vec<T> {
    fn parameter_count(&self) -> usize {
        self.first().map_or(0, T::parameter_count)
    }

    fn case_count(&self) -> usize {
        self.iter().map(T::case_count).sum()
    }

    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        self.iter().for_each(|source| source.visit_cases(visit));
    }
}

/// Adds the outer product of each vector with itself, times `compute_weight`, to the lower triangle of `lower`.
pub(super) fn accumulate_weighted_products(
    source: &(impl CaseScores + ?Sized),
    lower: &mut AlignedMatrix,
    mut compute_weight: impl FnMut(&Case<'_>) -> f64,
) {
    let (parameter_count, mut remaining_count) = (source.parameter_count(), source.case_count());
    let mut buffer = AlignedMatrix::zeros(remaining_count.min(CASES_PER_PRODUCT), parameter_count);
    let (mut row_count, mut row) = (buffer.row_count(), 0);
    source.visit_cases(&mut |case| {
        let scale = compute_weight(&case).sqrt();
        buffer.row_mut(row).iter_mut().zip(case.scores).for_each(|(entry, score)| *entry = scale * score);
        (row, remaining_count) = (row + 1, remaining_count - 1);
        if row == row_count {
            lower.add_cross_products(1.0, &buffer);
            row = 0;
            if (1..row_count).contains(&remaining_count) {
                (buffer, row_count) = (AlignedMatrix::zeros(remaining_count, parameter_count), remaining_count);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Case `i`, from 1, has the weight 0.5 and the scores (1, i).
    struct ArithmeticSeries(u32);

    impl CaseScores for ArithmeticSeries {
        fn parameter_count(&self) -> usize {
            2
        }

        fn case_count(&self) -> usize {
            self.0 as usize
        }

        fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
            (1..=self.0).for_each(|index| visit(Case { persons: &[index], weight: 0.5, scores: &[1.0, index.into()] }));
        }
    }

    #[test]
    fn sums_match_closed_forms_for_full_and_partial_buffers() {
        for case_count in [3, 512, 1024, 1100] {
            let (series, n) = (ArithmeticSeries(case_count), f64::from(case_count));
            let (sum, square_sum) = (n * (n + 1.0) / 2.0, n * (n + 1.0) * (2.0 * n + 1.0) / 6.0);
            assert_eq!(series.sum_scores(), [0.5 * n, 0.5 * sum]);
            let expected = 0.5 * DMatrix::from_row_slice(2, 2, &[n, sum, sum, square_sum]);
            assert!((series.sum_cross_products().component_div(&expected)).add_scalar(-1.0).amax() < 1e-12);
        }
    }
}
