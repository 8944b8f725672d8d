//! The family of a latent distribution: a continuous density, and optionally a point mass at the floor for the persons
//! who do not have the trait (Wall, Park & Moustaki 2015).

use std::iter::{once, repeat_n};

use serde::{Deserialize, Serialize};

use super::family::DensityShape;
use super::grid::FLOOR_THETA;
use super::latent_density::{GridRequirement, LatentDensity, count_triangle_entries};
use crate::numeric::distributions::logistic_cdf;

/// The prior of the logit of the floor's probability, as (mean, SD). It keeps the logit finite if there is no floor.
const FLOOR_PRIOR: (f64, f64) = (-2.0, 2.0);

/// The family of a latent distribution. With a floor, the mean and the SD are those of the continuous part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LatentFamily {
    /// The shape of the continuous part.
    pub shape: DensityShape,
    /// Whether there is a point mass below the range of every item. The logit of its probability is the last parameter.
    pub has_floor: bool,
}

impl LatentFamily {
    /// The parameters of the continuous part, and the probability of the floor if there is one.
    pub(super) fn split_values(self, values: &[f64]) -> (&[f64], Option<f64>) {
        let (continuous, floor) = values.split_at(self.shape.parameter_count());
        (continuous, floor.first().copied().map(logistic_cdf))
    }
}

/// With a floor, the first node of every `theta` must be [`FLOOR_THETA`].
impl LatentDensity for LatentFamily {
    #[inline(always)]
    fn shape_count(&self) -> usize {
        self.shape.shape_count() + usize::from(self.has_floor)
    }

    fn get_shape_prior(&self, index: usize) -> (f64, f64) {
        if index < self.shape.shape_count() { self.shape.get_shape_prior(index) } else { FLOOR_PRIOR }
    }

    fn is_log_concave(&self) -> bool {
        self.shape.is_log_concave() && !self.has_floor
    }

    fn compute_grid_requirement(&self, values: &[f64]) -> Option<GridRequirement> {
        self.shape.compute_grid_requirement(self.split_values(values).0)
    }

    #[inline(always)]
    fn write_log_weights(&self, values: &[f64], theta: &[f64], spacing: f64, output: &mut [f64]) {
        let (values, floor) = self.split_values(values);
        self.shape.write_log_weights(values, theta, spacing * (1.0 - floor.unwrap_or(0.0)), output);
        if let Some(floor) = floor {
            output[0] = libm::log(floor);
        }
    }

    fn compute_scores(&self, values: &[f64], theta: &[f64]) -> Vec<f64> {
        let (values, Some(floor)) = self.split_values(values) else { return self.shape.compute_scores(values, theta) };
        let mut scores: Vec<f64> = repeat_n(0.0, values.len()).chain([1.0 - floor]).collect();
        for node_scores in self.shape.compute_scores(values, &theta[1..]).chunks(values.len()) {
            scores.extend(node_scores.iter().chain(&[-floor]));
        }
        scores
    }

    fn compute_curvatures(&self, values: &[f64], theta: &[f64], counts: &[f64]) -> Vec<f64> {
        let (values, Some(floor)) = self.split_values(values) else {
            return self.shape.compute_curvatures(values, theta, counts);
        };
        let continuous = self.shape.compute_curvatures(values, &theta[1..], &counts[1..]);
        let floor_triangle = vec![0.0; count_triangle_entries(values.len() + 1)];
        let mut curvatures = Vec::new();
        for (triangle, count) in once(&floor_triangle[..]).chain(continuous.chunks(floor_triangle.len())).zip(counts) {
            // The logit's row and column are inserted before those of theta.
            let (parameter_rows, theta_row) = triangle.split_at(count_triangle_entries(values.len()));
            curvatures.extend(parameter_rows);
            curvatures.extend(repeat_n(0.0, values.len()).chain([count * floor * (1.0 - floor)]));
            curvatures.extend(theta_row[..values.len()].iter().chain(&[0.0, theta_row[values.len()]]));
        }
        curvatures
    }

    fn build_quadrature(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (values, floor) = self.split_values(values);
        let (theta, weights) = self.shape.build_quadrature(values);
        let Some(floor) = floor else { return (theta, weights) };
        let continuous = theta.into_iter().zip(weights).map(|(theta, weight)| (theta, weight * (1.0 - floor)));
        once((FLOOR_THETA, floor)).chain(continuous).unzip()
    }
}
