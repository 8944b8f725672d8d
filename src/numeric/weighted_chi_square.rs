//! The tail of a weighted sum of chi-squares, by the saddlepoint approximation of Kuonen (1999).

use super::bisection::bisect;
use super::distributions::normal_cdf;

/// The probability that the sum of `weights` times independent 1-df chi-squares exceeds `value` times an independent
/// chi-square divided by its `denominator_df`. The weights must not be negative, and one must be positive.
pub fn weighted_chi_square_sf(value: f64, weights: &[f64], denominator_df: f64) -> f64 {
    if value <= 0.0 {
        return 1.0;
    }
    // The event is that a sum of chi-squares, each given as (weight, df), is positive.
    let terms = || weights.iter().map(|&weight| (weight, 1.0)).chain([(-value / denominator_df, denominator_df)]);
    let sum_powers = |point: f64, power: i32| -> f64 {
        terms().map(|(weight, df)| df * (weight / (1.0 - 2.0 * point * weight)).powi(power)).sum()
    };
    // The saddlepoint is the root of the derivative of the cumulant generating function, which increases between poles.
    let poles = [-0.5 * denominator_df / value, 0.5 / weights.iter().copied().fold(0.0, f64::max)];
    let saddlepoint = bisect(poles, 100, |point| sum_powers(point, 1) < 0.0);
    let deviance: f64 = terms().map(|(weight, df)| df * libm::log1p(-2.0 * saddlepoint * weight)).sum();
    let (root, variance) = (deviance.max(0.0).sqrt().copysign(saddlepoint), 2.0 * sum_powers(saddlepoint, 2));
    // At the mean, the correction tends to a sixth of the skewness.
    let correction = if root.abs() < 1e-3 {
        8.0 * sum_powers(saddlepoint, 3) / (6.0 * variance * variance.sqrt())
    } else {
        libm::log(saddlepoint * variance.sqrt() / root) / root
    };
    normal_cdf(-root - correction)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A chi-square on 2 df is exponential, so the tail has a closed form if each weight occurs twice.
    #[test]
    fn tail_matches_the_closed_form() {
        for (value, denominator_df) in itertools::iproduct!([1e-9, 2.0, 8.0, 8.01, 30.0, 200.0], [15.0, 1e6]) {
            let compute_term =
                |weight: f64| weight * libm::pow(1.0 + value / (weight * denominator_df), -denominator_df / 2.0);
            let expected = (compute_term(3.0) - compute_term(1.0)) / 2.0;
            let actual = weighted_chi_square_sf(value, &[3.0, 3.0, 1.0, 1.0], denominator_df);
            assert!((actual / expected - 1.0).abs() < 0.07, "{value}, {denominator_df}: {actual}, expected {expected}");
        }
    }
}
