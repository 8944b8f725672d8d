//! The standard bivariate normal distribution.
//!
//! Its CDF is the product of the marginal CDFs plus the integral of the density over the correlation r from 0 to rho
//! (Plackett 1954). With r = 2t / (1 + t^2) the integrand is smooth and needs no trigonometric functions, so a few
//! Gauss-Legendre nodes in t give full precision.
//!
//! A rectangle is `[[x_lower, x_upper], [y_lower, y_upper]]`.

use std::f64::consts::{FRAC_1_PI, PI};
use std::sync::LazyLock;

use super::distributions::{normal_interval_probability, normal_pdf};
use super::legendre;
use super::vector::{InstructionSet, Vector};

/// The largest `|rho|` for which this module's functions are accurate.
pub const MAX_CORRELATION: f64 = 0.999;

/// Gauss-Legendre `(node, weight)` pairs.
type QuadratureRule = Vec<(f64, f64)>;

/// Quadrature rules in ascending order of size, each with the largest `|rho|` for which it is accurate.
static QUADRATURE_RULES: LazyLock<[(f64, QuadratureRule); 11]> = LazyLock::new(|| {
    [
        (0.0, 0),
        (0.1, 4),
        (0.2, 5),
        (0.3, 6),
        (0.42, 7),
        (0.55, 8),
        (0.68, 10),
        (0.75, 12),
        (0.85, 16),
        (0.925, 20),
        (1.0, 64),
    ]
    .map(|(max_correlation, node_count)| (max_correlation, legendre::compute_rule(node_count)))
});

/// The CDF and its derivatives at one point (h, k) per lane.
#[derive(Clone, Copy)]
pub struct BivariateCdfTerms<S: InstructionSet> {
    /// `P(X < h, Y < k) - P(X < h) P(Y < k)`.
    pub cdf_minus_independence: Vector<S>,
    /// The derivatives of `cdf_minus_independence` with respect to h and k.
    pub d_bounds: [Vector<S>; 2],
    /// Its first derivative with respect to rho, which equals the density.
    pub d_rho: Vector<S>,
    /// Its second derivative with respect to rho.
    pub d2_rho: Vector<S>,
}

impl<S: InstructionSet> BivariateCdfTerms<S> {
    /// Returns the terms for an infinite h or k, which are all zero.
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = Vector::zero(simd);
        Self { cdf_minus_independence: zero, d_bounds: [zero; 2], d_rho: zero, d2_rho: zero }
    }
}

/// One distribution per lane, with the quantities that depend only on rho precomputed.
pub struct BivariateNormal<S: InstructionSet> {
    rho: Vector<S>,
    /// `1 / (1 - rho^2)`.
    precision: Vector<S>,
    /// The density's normalising constant, `1 / (2 pi sqrt(1 - rho^2))`.
    normalizer: Vector<S>,
    /// `[r, 1 / (1 - r^2), weight]` for each quadrature node. Only the first `node_count` are current.
    nodes: Vec<[Vector<S>; 3]>,
    node_count: usize,
}

impl<S: InstructionSet> BivariateNormal<S> {
    /// Creates distributions with rho = 0.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Vector::zero(simd);
        let (precision, normalizer) = (zero + 1.0, zero + 0.5 * FRAC_1_PI);
        Self { rho: zero, precision, normalizer, nodes: Vec::with_capacity(20), node_count: 0 }
    }

    /// Sets the correlations, and selects the quadrature rule for the largest `|rho|` of any lane.
    #[inline(always)]
    pub fn set_correlation(&mut self, rho: Vector<S>) {
        let conditional_variance = 1.0 - rho * rho;
        let conditional_sd = conditional_variance.sqrt();
        (self.rho, self.precision) = (rho, 1.0 / conditional_variance);
        self.normalizer = conditional_sd * self.precision * (0.5 * FRAC_1_PI);
        let (rules, max_correlation, mut rule_index) = (&*QUADRATURE_RULES, rho.abs().reduce_max(), 0);
        let upper_limit = rho / (conditional_sd + 1.0);
        while max_correlation > rules[rule_index].0 {
            rule_index += 1;
        }
        // A `push` in the loop could call the allocator, which would force the vectors to be spilled to the stack.
        let rule = &rules[rule_index].1;
        self.node_count = rule.len();
        if self.nodes.len() < rule.len() {
            self.nodes.resize(rule.len(), [rho; 3]);
        }
        for (entry, &(node, weight)) in self.nodes.iter_mut().zip(rule) {
            let t = upper_limit * node;
            let (one_plus_t2, one_minus_t2) = (1.0 + t * t, 1.0 - t * t);
            // One division gives both 1 / (1 + t^2) and 1 / sqrt(1 - r^2) = (1 + t^2) / (1 - t^2).
            let reciprocal = 1.0 / (one_plus_t2 * one_minus_t2);
            let (jacobian, inverse_sd) = (reciprocal * one_minus_t2, reciprocal * one_plus_t2 * one_plus_t2);
            let weight = jacobian * upper_limit * (weight * FRAC_1_PI);
            *entry = [t * jacobian * 2.0, inverse_sd * inverse_sd, weight];
        }
    }

    /// Evaluates the CDF terms at `(h, k)`. `d_bounds` is zero unless `WITH_D_BOUNDS` is true.
    #[inline(always)]
    pub fn evaluate<const WITH_D_BOUNDS: bool>(&self, h: Vector<S>, k: Vector<S>) -> BivariateCdfTerms<S> {
        let (product, square_term) = (h * k, (h * h + k * k) * -0.5);
        // The integrals of the density, of density / (1 - r^2), and of density * r / (1 - r^2).
        let [mut integral, mut precision_integral, mut r_precision_integral] = [h.splat(0.0); 3];
        for &[r, precision, weight] in &self.nodes[..self.node_count] {
            let term = (r.mul_add(product, square_term) * precision).exp::<false>() * weight;
            integral = integral + term;
            if WITH_D_BOUNDS {
                precision_integral = term.mul_add(precision, precision_integral);
                r_precision_integral = (term * precision).mul_add(r, r_precision_integral);
            }
        }
        let (rho, precision) = (self.rho, self.precision);
        let density = (rho.mul_add(product, square_term) * precision).exp::<false>() * self.normalizer;
        let d_log_density = (rho + (product * (rho * rho + 1.0) + rho * square_term * 2.0) * precision) * precision;
        BivariateCdfTerms {
            cdf_minus_independence: integral,
            d_bounds: [
                k * r_precision_integral - h * precision_integral,
                h * r_precision_integral - k * precision_integral,
            ],
            d_rho: density,
            d2_rho: density * d_log_density,
        }
    }
}

/// The probability of a rectangle, and its derivatives.
pub struct RectangleProbability {
    pub probability: f64,
    /// The first derivative with respect to rho.
    pub d_rho: f64,
    /// The second derivative with respect to rho.
    pub d2_rho: f64,
    /// The derivatives with respect to the rectangle's bounds, in the same layout.
    pub d_bounds: [[f64; 2]; 2],
}

/// Computes the probability of a rectangle at rho = -1 if `sign` is negative, and at rho = 1 otherwise.
pub fn compute_degenerate_probability([x, y]: [[f64; 2]; 2], sign: f64) -> f64 {
    let y = if sign < 0.0 { [-y[1], -y[0]] } else { y };
    let (lower, upper) = (x[0].max(y[0]), x[1].min(y[1]));
    if lower < upper { normal_interval_probability(lower, upper) } else { 0.0 }
}

/// Computes the probability of a rectangle by integrating the density over the correlation from ±1 to `rho`.
///
/// This is slow, but keeps a small relative error in the tails, where the four corners' CDF values cancel.
pub fn compute_tail_probability(bounds: [[f64; 2]; 2], rho: f64) -> RectangleProbability {
    let compute_rho_derivatives = |r: f64| {
        let (variance, mut d_rho, mut d2_rho) = (1.0 - r * r, 0.0, 0.0);
        for (i, j, sign) in [(0, 0, 1.0), (0, 1, -1.0), (1, 0, -1.0), (1, 1, 1.0)] {
            let (h, k) = (bounds[0][i], bounds[1][j]);
            if h.is_finite() && k.is_finite() {
                let exponent = (r * h * k - 0.5 * (h * h + k * k)) / variance;
                let signed_density = sign * libm::exp(exponent) / (2.0 * PI * variance.sqrt());
                d_rho += signed_density;
                d2_rho += signed_density * (r + (h * k * (1.0 + r * r) - r * (h * h + k * k)) / variance) / variance;
            }
        }
        (d_rho, d2_rho)
    };
    // The substitution r = sin(angle) removes the singularity at |r| = 1.
    let (sign, start_angle) = (rho.signum(), libm::asin(rho));
    let angle_range = sign * PI / 2.0 - start_angle;
    let largest_rule = &QUADRATURE_RULES[QUADRATURE_RULES.len() - 1].1;
    let integral_terms = largest_rule.iter().map(|&(node, weight)| {
        let (sine, cosine) = libm::sincos(start_angle + node * angle_range);
        weight * angle_range * cosine * compute_rho_derivatives(sine).0
    });
    let probability = compute_degenerate_probability(bounds, sign) - integral_terms.sum::<f64>();
    let conditional_sd = (1.0 - rho * rho).sqrt();
    let integrate_edge = |bound: f64, other_bounds: [f64; 2]| {
        if !bound.is_finite() {
            return 0.0;
        }
        let [lower, upper] = other_bounds.map(|other| (other - rho * bound) / conditional_sd);
        normal_pdf(bound) * normal_interval_probability(lower, upper)
    };
    let d_bounds = [0, 1].map(|axis| {
        [-integrate_edge(bounds[axis][0], bounds[1 - axis]), integrate_edge(bounds[axis][1], bounds[1 - axis])]
    });
    let (d_rho, d2_rho) = compute_rho_derivatives(rho);
    RectangleProbability { probability, d_rho, d2_rho, d_bounds }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::distributions::normal_cdf;
    use crate::numeric::vector::SCALAR;

    /// The reference: Simpson's rule over x, applied to the density of x times the conditional probability of y.
    fn integrate_by_simpson([x, y]: [[f64; 2]; 2], rho: f64) -> f64 {
        let (sd, lower, step_count) = ((1.0 - rho * rho).sqrt(), x[0].max(-12.0), 60_000);
        let step_size = (x[1].min(12.0) - lower) / step_count as f64;
        let compute_term = |step: usize| {
            let x = lower + step as f64 * step_size;
            let weight = if step == 0 || step == step_count { 1.0 } else { 2.0 + 2.0 * (step % 2) as f64 };
            weight * normal_pdf(x) * normal_interval_probability((y[0] - rho * x) / sd, (y[1] - rho * x) / sd)
        };
        (0..=step_count).map(compute_term).sum::<f64>() * step_size / 3.0
    }

    #[test]
    fn cdf_and_derivatives_match_numerical_integration() {
        let splat = |value: f64| Vector::zero(SCALAR) + value;
        let mut distribution = BivariateNormal::new(SCALAR);
        for rho in [-0.999, -0.68, -0.2, 0.0, 0.1, 0.3, 0.42, 0.55, 0.75, 0.85, 0.925, 0.99] {
            distribution.set_correlation(splat(rho));
            for (h, k) in [(0.0, 0.0), (-2.5, 1.0), (1.3, 1.4), (3.0, -3.0), (-2.0, -2.2)] {
                let terms = distribution.evaluate::<true>(splat(h), splat(k));
                let bounds = [[f64::NEG_INFINITY, h], [f64::NEG_INFINITY, k]];
                let cdf = normal_cdf(h) * normal_cdf(k) + terms.cdf_minus_independence.register;
                assert!((cdf - integrate_by_simpson(bounds, rho)).abs() < 1e-13, "h = {h}, k = {k}, rho = {rho}");

                let expected = compute_tail_probability(bounds, rho).d_bounds;
                assert!((normal_pdf(h) * normal_cdf(k) + terms.d_bounds[0].register - expected[0][1]).abs() < 1e-11);
                assert!((normal_pdf(k) * normal_cdf(h) + terms.d_bounds[1].register - expected[1][1]).abs() < 1e-11);

                let [forward, backward] = [1e-7, -1e-7].map(|step| compute_tail_probability(bounds, rho + step).d_rho);
                let d2_rho = terms.d2_rho.register;
                assert!(((forward - backward) / 2e-7 - d2_rho).abs() < 1e-6 * (1.0 + d2_rho.abs()));
            }
        }
    }

    #[test]
    fn tail_probabilities_have_small_relative_error() {
        for rho in [0.8, 0.9, 0.97] {
            let bounds = [[2.5, f64::INFINITY], [-3.0, -2.0]];
            let ratio = compute_tail_probability(bounds, rho).probability / integrate_by_simpson(bounds, rho);
            assert!((ratio - 1.0).abs() < 1e-6, "rho = {rho}");
        }
    }
}
