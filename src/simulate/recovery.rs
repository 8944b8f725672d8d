//! Bias, RMSE and coverage of an estimator, with the Monte Carlo standard errors of Morris, White & Crowther (2019).

use crate::numeric::distributions::Z_95;

/// Sufficient statistics of the estimation errors (estimate minus true value) over replications.
#[derive(Clone, Copy, Debug, Default)]
pub struct ErrorSums {
    /// The number of finite estimates.
    pub estimate_count: usize,
    /// The sum of the errors.
    pub sum: f64,
    /// The sum of their squares.
    pub sum_of_squares: f64,
    /// The sum of their fourth powers.
    pub sum_of_fourth_powers: f64,
    /// The number of estimates with a finite standard error.
    pub interval_count: usize,
    /// The number of 95% Wald intervals that contain the true value.
    pub covered_count: usize,
}

/// Performance measures of an estimator, each as its value and its Monte Carlo standard error.
pub struct RecoveryEstimates {
    /// The mean error.
    pub bias: (f64, f64),
    /// The root mean squared error.
    pub rmse: (f64, f64),
    /// The coverage probability of the 95% interval.
    pub coverage: (f64, f64),
}

impl ErrorSums {
    /// Adds one replication. An `estimate` that is not finite is skipped.
    pub fn add_estimate(&mut self, estimate: f64, standard_error: f64, true_value: f64) {
        let error = estimate - true_value;
        if error.is_finite() {
            self.estimate_count += 1;
            self.sum += error;
            self.sum_of_squares += error.powi(2);
            self.sum_of_fourth_powers += error.powi(4);
            self.interval_count += usize::from(standard_error.is_finite());
            self.covered_count += usize::from(standard_error.is_finite() && error.abs() <= Z_95 * standard_error);
        }
    }

    /// Computes the performance measures.
    pub fn estimate_recovery(&self) -> RecoveryEstimates {
        let (count, interval_count) = (self.estimate_count as f64, self.interval_count as f64);
        let (bias, mse) = (self.sum / count, self.sum_of_squares / count);
        let coverage = self.covered_count as f64 / interval_count;
        let compute_mean_se =
            |second_moment: f64, mean: f64| ((second_moment - mean * mean).max(0.0) / (count - 1.0)).sqrt();
        RecoveryEstimates {
            bias: (bias, compute_mean_se(mse, bias)),
            rmse: (mse.sqrt(), compute_mean_se(self.sum_of_fourth_powers / count, mse) / (2.0 * mse.sqrt())),
            coverage: (coverage, (coverage * (1.0 - coverage) / interval_count).sqrt()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovery_matches_closed_form() {
        // The errors are -1, 1 and 3: mean 1 and variance 4. Their squares have mean 11/3 and variance 64/3.
        let mut sums = ErrorSums::default();
        for (estimate, standard_error) in [(1.0, 1.0), (3.0, f64::NAN), (5.0, 1.0), (f64::NAN, 1.0)] {
            sums.add_estimate(estimate, standard_error, 2.0);
        }
        let RecoveryEstimates { bias, rmse, coverage } = sums.estimate_recovery();
        let expected_rmse = (11.0_f64 / 3.0).sqrt();
        for (actual, expected) in [
            (bias, (1.0, (4.0_f64 / 3.0).sqrt())),
            (rmse, (expected_rmse, 8.0 / 3.0 / (2.0 * expected_rmse))),
            (coverage, (0.5, 0.125_f64.sqrt())),
        ] {
            assert!((actual.0 - expected.0).abs() < 1e-12 && (actual.1 - expected.1).abs() < 1e-12, "{actual:?}");
        }
    }
}
