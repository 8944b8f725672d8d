//! The normal, t, chi-square, F and gamma distributions, with small relative error in the tails.

use std::f64::consts::FRAC_1_SQRT_2;
use std::sync::LazyLock;

use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Gamma, Normal, StudentsT};

/// `ln(sqrt(2 pi))`.
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;

/// The 0.975 quantile of the standard normal distribution, for two-sided 95% intervals.
pub const Z_95: f64 = 1.959_963_984_540_054;

/// The cumulative distribution function of the standard logistic distribution, which is the inverse of the logit.
#[inline(always)]
pub fn logistic_cdf(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

/// The log-odds of `probability`.
pub fn compute_logit(probability: f64) -> f64 {
    libm::log(probability / (1.0 - probability))
}

/// The standard normal density.
pub fn normal_pdf(x: f64) -> f64 {
    libm::exp(-0.5 * x * x - LN_SQRT_2PI)
}

/// The standard normal cumulative distribution function.
pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// `P(lower < Z < upper)` for a standard normal Z. An interval in the upper tail is reflected to avoid cancellation.
pub fn normal_interval_probability(lower: f64, upper: f64) -> f64 {
    if lower + upper > 0.0 { normal_cdf(-lower) - normal_cdf(-upper) } else { normal_cdf(upper) - normal_cdf(lower) }
}

/// The standard normal quantile function. `probability` must be in `0..=1`.
pub fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}

/// Returns `(nodes, weights)` for a normal distribution: 281 nodes, 0.05 `sd` apart, within 7 `sd` of `mean`.
/// The weights sum to 1.
pub fn build_normal_quadrature(mean: f64, sd: f64) -> (Vec<f64>, Vec<f64>) {
    static STANDARD_RULE: LazyLock<Vec<(f64, f64)>> =
        LazyLock::new(|| (-140..=140).map(|node| 0.05 * f64::from(node)).map(|z| (z, 0.05 * normal_pdf(z))).collect());
    STANDARD_RULE.iter().map(|(z, weight)| (mean + sd * z, weight)).unzip()
}

/// The survival function (upper tail probability) of the chi-square distribution. It is NaN if `df` is 0.
pub fn chi_square_sf(statistic: f64, df: usize) -> f64 {
    match df {
        _ if statistic.is_nan() => f64::NAN,
        1 => libm::erfc((0.5 * statistic.max(0.0)).sqrt()),
        _ => ChiSquared::new(df as f64).map_or(f64::NAN, |distribution| distribution.sf(statistic)),
    }
}

/// The distribution function of the noncentral chi-square, as a Poisson mixture of central ones. `df` must be positive.
pub fn noncentral_chi_square_cdf(statistic: f64, df: usize, noncentrality: f64) -> f64 {
    let (mean, half_statistic) = (0.5 * noncentrality.max(1e-300), 0.5 * statistic.max(1e-300));
    let [first, last] = [-1.0, 1.0].map(|sign| (mean + sign * (7.0 * mean.sqrt() + 10.0)).max(0.0) as usize);
    let compute_log_term = |base: f64, power: f64| power * libm::log(base) - base - libm::lgamma(power + 1.0);
    let (mut central_cdf, mut sum) = (1.0 - chi_square_sf(statistic, df + 2 * first), 0.0);
    let (mut log_weight, mut shape) = (compute_log_term(mean, first as f64), 0.5 * df as f64 + first as f64);
    let mut log_decrement = compute_log_term(half_statistic, shape);
    for count in first + 1..=last {
        sum += libm::exp(log_weight) * central_cdf;
        (central_cdf, shape) = (central_cdf - libm::exp(log_decrement), shape + 1.0);
        log_weight += libm::log(mean / count as f64);
        log_decrement += libm::log(half_statistic / shape);
    }
    sum
}

/// The survival function of the F distribution. It is NaN if `numerator_df` or `denominator_df` is 0.
pub fn f_sf(statistic: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    if statistic.is_nan() {
        return f64::NAN;
    }
    FisherSnedecor::new(numerator_df, denominator_df).map_or(f64::NAN, |f| f.sf(statistic))
}

/// The 0.975 quantile of the t distribution. It is NaN if `df` is 0.
pub fn compute_t_critical_value(df: usize) -> f64 {
    StudentsT::new(0.0, 1.0, df as f64).map_or(f64::NAN, |t| t.inverse_cdf(0.975))
}

/// The survival function of the gamma distribution. It is NaN unless `mean` and `variance` are positive.
pub fn gamma_sf(statistic: f64, mean: f64, variance: f64) -> f64 {
    Gamma::new(mean * mean / variance, mean / variance).map_or(f64::NAN, |gamma| gamma.sf(statistic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_probabilities_match_closed_forms() {
        // The chi-square survival function with df = 2 is exp(-x / 2).
        for x in [0.01, 1.0, 30.0, 900.0] {
            assert!((chi_square_sf(x, 2) / libm::exp(-x / 2.0) - 1.0).abs() < 1e-11);
        }
        // That distribution is the gamma distribution with mean 2 and variance 4.
        assert!((gamma_sf(30.0, 2.0, 4.0) / libm::exp(-15.0) - 1.0).abs() < 1e-11);
        // The survival function of F(2, d) is (1 + 2 x / d)^(-d / 2).
        assert!((f_sf(5.0, 2.0, 10.0) - 2f64.powi(-5)).abs() < 1e-13);
        assert!((chi_square_sf(Z_95 * Z_95, 1) - 0.05).abs() < 1e-15);
        assert!((normal_quantile(0.975) - Z_95).abs() < 1e-14);
        // R 4.5: pnorm(-9) - pnorm(-10)
        assert!((normal_interval_probability(9.0, 10.0) / 1.128_512_207_423_599e-19 - 1.0).abs() < 1e-12);
    }
}
