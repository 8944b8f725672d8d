//! The normal latent distribution.

use super::latent_density::{GridRequirement, LatentDensity};
use crate::numeric::distributions::{LN_SQRT_2PI, build_normal_quadrature};

pub(super) struct NormalDensity;

impl LatentDensity for NormalDensity {
    fn shape_count(&self) -> usize {
        0
    }

    fn get_shape_prior(&self, _: usize) -> (f64, f64) {
        unreachable!("the normal density has no shape parameter")
    }

    fn compute_grid_requirement(&self, _: &[f64]) -> Option<GridRequirement> {
        None
    }

    fn is_log_concave(&self) -> bool {
        true
    }

    #[inline(always)]
    fn write_log_weights(&self, values: &[f64], theta: &[f64], spacing: f64, output: &mut [f64]) {
        let (mean, sd) = (values[0], values[1]);
        let constant = libm::log(spacing / sd) - LN_SQRT_2PI;
        for (log_weight, theta) in output.iter_mut().zip(theta) {
            *log_weight = constant - 0.5 * ((theta - mean) / sd).powi(2);
        }
    }

    fn compute_scores(&self, values: &[f64], theta: &[f64]) -> Vec<f64> {
        let (mean, sd) = (values[0], values[1]);
        theta.iter().map(|theta| (theta - mean) / sd).flat_map(|z| [z / sd, (z * z - 1.0) / sd]).collect()
    }

    fn compute_curvatures(&self, values: &[f64], theta: &[f64], counts: &[f64]) -> Vec<f64> {
        let (mean, sd) = (values[0], values[1]);
        let compute_triangle = |(theta, count): (&f64, &f64)| {
            let (z, weight) = ((theta - mean) / sd, count / sd.powi(2));
            [weight, weight * 2.0 * z, weight * (3.0 * z * z - 1.0), -weight, -weight * z, weight]
        };
        theta.iter().zip(counts).flat_map(compute_triangle).collect()
    }

    fn build_quadrature(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        build_normal_quadrature(values[0], values[1])
    }
}
