//! The scaled chi-square and the fit indices of a structural equation model.

use crate::numeric::bisection::bisect;
use crate::numeric::distributions::{chi_square_sf, noncentral_chi_square_cdf};

/// A mean-and-variance adjusted chi-square (Asparouhov & Muthén 2010).
#[derive(Clone, Copy, Debug)]
pub struct ScaledChiSquare {
    /// The statistic; NaN if `df` is 0.
    pub value: f64,
    /// The degrees of freedom.
    pub df: usize,
}

impl ScaledChiSquare {
    /// Scales and shifts `chi_square`, whose mean is `trace` and whose variance is `2 * squared_trace`, to the mean and
    /// variance of the chi-square distribution with `df` degrees of freedom.
    pub fn new(chi_square: f64, df: usize, [trace, squared_trace]: [f64; 2]) -> Self {
        let value = (df as f64 / squared_trace).sqrt() * (chi_square - trace) + df as f64;
        Self { value: if df == 0 { f64::NAN } else { value }, df }
    }

    /// The upper tail probability.
    pub fn compute_p(self) -> f64 {
        chi_square_sf(self.value, self.df)
    }

    fn estimate_noncentrality(self) -> f64 {
        // Unlike `max`, `clamp` propagates NaN.
        (self.value - self.df as f64).clamp(0.0, f64::INFINITY)
    }

    /// The comparative fit index (Bentler 1990).
    pub fn compute_cfi(self, baseline: Self) -> f64 {
        match self.estimate_noncentrality() {
            0.0 => 1.0,
            noncentrality => 1.0 - noncentrality / noncentrality.max(baseline.estimate_noncentrality()),
        }
    }

    /// The Tucker-Lewis index.
    pub fn compute_tli(self, baseline: Self) -> f64 {
        let [ratio, baseline_ratio] = [self, baseline].map(|test| test.value / test.df as f64);
        (baseline_ratio - ratio) / (baseline_ratio - 1.0)
    }

    /// The root mean square error of approximation. `group_size` is the mean size of the groups (Steiger 1998).
    pub fn compute_rmsea(self, group_size: f64) -> f64 {
        (self.estimate_noncentrality() / self.df as f64 / group_size).sqrt()
    }

    /// The 90% interval of the RMSEA, by inverting the noncentral chi-square distribution (Browne & Cudeck 1992).
    pub fn compute_rmsea_interval(self, group_size: f64) -> [f64; 2] {
        if self.value.is_nan() {
            return [f64::NAN; 2];
        }
        [0.95, 0.05].map(|probability| {
            let is_too_small =
                |noncentrality| noncentral_chi_square_cdf(self.value, self.df, noncentrality) > probability;
            let noncentrality = bisect([0.0, 2.0 * self.value.max(0.0) + 50.0], 40, is_too_small);
            (noncentrality / self.df as f64 / group_size).sqrt()
        })
    }
}
