//! A flexible latent density: a Ramsay curve (Woods & Thissen 2006) with Hermite functions instead of B-splines.
//!
//! A base variable u has the log-density h(u) - log C, where h(u) = -u² / 2 + sum of beta_k B_k(u). With its mean m and
//! SD s, theta = mean + sd (u - m) / s, so the first two parameters remain the mean and the SD of theta.
//! `docs/irt-algorithms.md` gives the derivatives.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use itertools::Itertools;

use super::latent_density::{GridRequirement, LatentDensity, count_triangle_entries};
use crate::numeric::simd::exp;

const SHAPE_COUNT: usize = 4;
/// The mean, the SD, the shape parameters and theta.
const VARIABLE_COUNT: usize = SHAPE_COUNT + 3;

/// The SD of the zero-mean prior of each shape parameter.
const SHAPE_PRIOR_SD: f64 = 0.5;
/// The degree of the first basis function. Lower degrees would duplicate the mean and the SD.
const MIN_DEGREE: usize = 3;
/// Each basis function has the factor exp(-DAMPING u² / 2), so it is bounded and the tails of u remain normal.
const DAMPING: f64 = 0.25;

/// The spacing of the fixed nodes of u, which cover -10 to 10.
const BASE_SPACING: f64 = 0.05;
/// A fixed node with less probability need not be covered or resolved by a grid.
const NEGLIGIBLE_WEIGHT: f64 = 1e-10;

type ShapeVector = [f64; SHAPE_COUNT];

pub(super) struct FlexibleDensity;

/// The basis functions at `u`, their first derivatives and their second derivatives.
///
/// B_k is proportional to He(c u) exp(-DAMPING u² / 2), for a Hermite polynomial He and c² = 1 + DAMPING. Under a
/// normal u it is then uncorrelated with u and u².
fn compute_basis(u: f64) -> [ShapeVector; 3] {
    let (scale, envelope) = ((1.0 + DAMPING).sqrt(), libm::exp(-0.5 * DAMPING * u * u));
    // The polynomials are divided by the square root of the factorial of their degree.
    let mut hermite = [1.0; MIN_DEGREE + SHAPE_COUNT];
    hermite[1] = scale * u;
    for degree in 2..hermite.len() {
        let (root, previous_root) = ((degree as f64).sqrt(), (degree as f64 - 1.0).sqrt());
        hermite[degree] = (scale * u * hermite[degree - 1] - previous_root * hermite[degree - 2]) / root;
    }
    let envelope_slope = -DAMPING * u;
    let derivatives: [[f64; 3]; SHAPE_COUNT] = from_fn(|index| {
        let (degree, value) = (MIN_DEGREE + index, hermite[MIN_DEGREE + index]);
        let first = scale * (degree as f64).sqrt() * hermite[degree - 1];
        let second = scale * scale * ((degree * (degree - 1)) as f64).sqrt() * hermite[degree - 2];
        let envelope_curvature = envelope_slope * envelope_slope - DAMPING;
        [value, first + envelope_slope * value, second + 2.0 * envelope_slope * first + envelope_curvature * value]
    });
    from_fn(|order| derivatives.map(|function| envelope * function[order]))
}

/// The fixed nodes of u, each with [`compute_basis`].
static BASE_NODES: LazyLock<Vec<(f64, [ShapeVector; 3])>> =
    LazyLock::new(|| (-200..=200).map(|node| BASE_SPACING * f64::from(node)).map(|u| (u, compute_basis(u))).collect());

/// h(u) and its first two derivatives.
fn compute_log_kernel(shape: &[f64], u: f64, basis: &[ShapeVector; 3]) -> [f64; 3] {
    let [value, first, second] =
        basis.map(|functions| shape.iter().zip(functions).map(|(beta, b)| beta * b).sum::<f64>());
    [value - 0.5 * u * u, first - u, second - 1.0]
}

/// The distribution of u on its fixed nodes.
struct BaseDistribution {
    weights: Vec<f64>,
    log_normalizer: f64,
    mean: f64,
    sd: f64,
}

/// The derivatives of the moments of u with respect to the shape parameters.
struct MomentDerivatives {
    basis_means: ShapeVector,
    basis_covariance: [ShapeVector; SHAPE_COUNT],
    mean_gradient: ShapeVector,
    mean_hessian: [ShapeVector; SHAPE_COUNT],
    sd_gradient: ShapeVector,
    sd_hessian: [ShapeVector; SHAPE_COUNT],
}

impl BaseDistribution {
    fn new(shape: &[f64]) -> Self {
        let mut weights = BASE_NODES.iter().map(|(u, basis)| compute_log_kernel(shape, *u, basis)[0]).collect_vec();
        exp(&mut weights);
        let sum: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= sum);
        let mut base = Self { weights, log_normalizer: libm::log(sum * BASE_SPACING), mean: 0.0, sd: 1.0 };
        base.mean = base.compute_expectation(|u, _| u);
        base.sd = base.compute_expectation(|u, _| (u - base.mean).powi(2)).sqrt();
        base
    }

    /// The expectation of a function of u and of the basis at u.
    fn compute_expectation(&self, function: impl Fn(f64, &ShapeVector) -> f64) -> f64 {
        BASE_NODES.iter().zip(&self.weights).map(|((u, basis), weight)| weight * function(*u, &basis[0])).sum()
    }

    /// In an exponential family, differentiating a moment gives a cumulant with the basis function.
    fn differentiate_moments(&self) -> MomentDerivatives {
        let basis_means: ShapeVector = from_fn(|index| self.compute_expectation(|_, basis| basis[index]));
        // Each sum has one entry for each power of the standardised u, from 0 to 2.
        let (mut singles, mut pairs) = ([[0.0; 3]; SHAPE_COUNT], [[[0.0; 3]; SHAPE_COUNT]; SHAPE_COUNT]);
        for ((u, basis), weight) in BASE_NODES.iter().zip(&self.weights) {
            let (z, centered): (f64, ShapeVector) =
                ((u - self.mean) / self.sd, from_fn(|index| basis[0][index] - basis_means[index]));
            let add_powers = |sums: &mut [f64; 3], factor: f64| {
                *sums = [sums[0] + factor, sums[1] + factor * z, sums[2] + factor * z * z];
            };
            for ((single, pair_row), left) in singles.iter_mut().zip(&mut pairs).zip(centered) {
                add_powers(single, weight * left);
                pair_row.iter_mut().zip(centered).for_each(|(pair, right)| add_powers(pair, weight * left * right));
            }
        }
        let compute_sd_curvature = |row: usize, column: usize| {
            let ([covariance, _, square_term], left, right) = (pairs[row][column], singles[row], singles[column]);
            self.sd * (0.5 * (square_term - covariance) - left[1] * right[1] - 0.25 * left[2] * right[2])
        };
        MomentDerivatives {
            basis_means,
            basis_covariance: pairs.map(|row| row.map(|pair| pair[0])),
            mean_gradient: singles.map(|single| self.sd * single[1]),
            mean_hessian: pairs.map(|row| row.map(|pair| self.sd * pair[1])),
            sd_gradient: singles.map(|single| 0.5 * self.sd * single[2]),
            sd_hessian: from_fn(|row| from_fn(|column| compute_sd_curvature(row, column))),
        }
    }

    fn to_theta(&self, values: &[f64], u: f64) -> f64 {
        values[0] + values[1] * (u - self.mean) / self.sd
    }

    fn evaluate_node(&self, values: &[f64], theta: f64) -> NodeValues {
        let z = (theta - values[0]) / values[1];
        let u = self.mean + self.sd * z;
        let basis = compute_basis(u);
        NodeValues { z, basis, log_kernel: compute_log_kernel(&values[2..], u, &basis) }
    }

    /// The derivative of u with respect to each variable, at the standardised theta `z`.
    fn differentiate_u(&self, moments: &MomentDerivatives, sd: f64, z: f64) -> [f64; VARIABLE_COUNT] {
        from_fn(|variable| match Variable::from_index(variable) {
            Variable::Mean => -self.sd / sd,
            Variable::Sd => -self.sd * z / sd,
            Variable::Shape(index) => moments.mean_gradient[index] + moments.sd_gradient[index] * z,
            Variable::Theta => self.sd / sd,
        })
    }
}

struct NodeValues {
    /// The standardised theta.
    z: f64,
    /// [`compute_basis`] at the node's u.
    basis: [ShapeVector; 3],
    /// [`compute_log_kernel`] at the node's u.
    log_kernel: [f64; 3],
}

#[derive(Clone, Copy)]
enum Variable {
    Mean,
    Sd,
    Shape(usize),
    Theta,
}

impl Variable {
    fn from_index(index: usize) -> Self {
        match index {
            0 => Self::Mean,
            1 => Self::Sd,
            _ if index < 2 + SHAPE_COUNT => Self::Shape(index - 2),
            _ => Self::Theta,
        }
    }
}

impl LatentDensity for FlexibleDensity {
    fn shape_count(&self) -> usize {
        SHAPE_COUNT
    }

    fn get_shape_prior(&self, _: usize) -> (f64, f64) {
        (0.0, SHAPE_PRIOR_SD)
    }

    fn is_log_concave(&self) -> bool {
        false
    }

    fn compute_grid_requirement(&self, values: &[f64]) -> Option<GridRequirement> {
        let base = BaseDistribution::new(&values[2..]);
        let nodes = BASE_NODES.iter().zip(&base.weights).filter(|&(_, &weight)| weight > NEGLIGIBLE_WEIGHT);
        let (low, high) = nodes.clone().map(|((u, _), _)| base.to_theta(values, *u)).minmax().into_option()?;
        // Near a node where h'' = -c, the integration error is of order weight * exp(-2 pi² / (c spacing²)).
        let squared_slopes = nodes.map(|((u, basis), weight)| {
            -compute_log_kernel(&values[2..], *u, basis)[2] * libm::log(weight / NEGLIGIBLE_WEIGHT) / (2.0 * PI * PI)
        });
        let effective_slope = squared_slopes.fold(0.0, f64::max).sqrt() * base.sd / values[1];
        Some(GridRequirement { support: [low, high], effective_slope })
    }

    fn write_log_weights(&self, values: &[f64], theta: &[f64], spacing: f64, output: &mut [f64]) {
        let base = BaseDistribution::new(&values[2..]);
        let constant = libm::log(spacing * base.sd / values[1]) - base.log_normalizer;
        for (log_weight, &theta) in output.iter_mut().zip(theta) {
            *log_weight = constant + base.evaluate_node(values, theta).log_kernel[0];
        }
    }

    fn compute_scores(&self, values: &[f64], theta: &[f64]) -> Vec<f64> {
        let (base, sd) = (BaseDistribution::new(&values[2..]), values[1]);
        let moments = base.differentiate_moments();
        let compute_node_scores = |&theta: &f64| -> [f64; 2 + SHAPE_COUNT] {
            let NodeValues { z, basis, log_kernel } = base.evaluate_node(values, theta);
            let u_gradient = base.differentiate_u(&moments, sd, z);
            from_fn(|variable| {
                let direct_term = match Variable::from_index(variable) {
                    Variable::Mean | Variable::Theta => 0.0,
                    Variable::Sd => -1.0 / sd,
                    Variable::Shape(k) => basis[0][k] - moments.basis_means[k] + moments.sd_gradient[k] / base.sd,
                };
                log_kernel[1] * u_gradient[variable] + direct_term
            })
        };
        theta.iter().flat_map(compute_node_scores).collect()
    }

    fn compute_curvatures(&self, values: &[f64], theta: &[f64], counts: &[f64]) -> Vec<f64> {
        let (base, sd) = (BaseDistribution::new(&values[2..]), values[1]);
        let moments = base.differentiate_moments();
        let MomentDerivatives { basis_covariance, mean_hessian, sd_gradient, sd_hessian, .. } = &moments;
        let mut curvatures = Vec::with_capacity(theta.len() * count_triangle_entries(VARIABLE_COUNT));
        for (&theta, count) in theta.iter().zip(counts) {
            let NodeValues { z, basis, log_kernel } = base.evaluate_node(values, theta);
            let u_gradient = base.differentiate_u(&moments, sd, z);
            for (row, column) in (0..VARIABLE_COUNT).flat_map(|row| (0..=row).map(move |column| (row, column))) {
                let variables = (Variable::from_index(row), Variable::from_index(column));
                // The second derivatives of u, and of the terms of the log-density that do not depend on u.
                let (u_curvature, constant_curvature) = match variables {
                    (Variable::Sd, Variable::Mean) => (base.sd / (sd * sd), 0.0),
                    (Variable::Sd, Variable::Sd) => (2.0 * base.sd * z / (sd * sd), 1.0 / (sd * sd)),
                    (Variable::Shape(k), Variable::Mean) => (-sd_gradient[k] / sd, 0.0),
                    (Variable::Shape(k), Variable::Sd) => (-sd_gradient[k] * z / sd, 0.0),
                    (Variable::Shape(k), Variable::Shape(l)) => (
                        mean_hessian[k][l] + sd_hessian[k][l] * z,
                        (sd_hessian[k][l] - sd_gradient[k] * sd_gradient[l] / base.sd) / base.sd
                            - basis_covariance[k][l],
                    ),
                    _ => (0.0, 0.0),
                };
                let compute_basis_term = |variable: Variable, other: usize| match variable {
                    Variable::Shape(k) => basis[1][k] * u_gradient[other],
                    _ => 0.0,
                };
                let second_derivative = log_kernel[2] * u_gradient[row] * u_gradient[column]
                    + log_kernel[1] * u_curvature
                    + compute_basis_term(variables.0, column)
                    + compute_basis_term(variables.1, row)
                    + constant_curvature;
                curvatures.push(-count * second_derivative);
            }
        }
        curvatures
    }

    fn build_quadrature(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let base = BaseDistribution::new(&values[2..]);
        (BASE_NODES.iter().map(|(u, _)| base.to_theta(values, *u)).collect(), base.weights)
    }
}
