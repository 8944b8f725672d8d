//! One group's latent distribution with its parameter values.

use serde::{Deserialize, Serialize};

use super::family::DensityShape;
use super::latent_density::LatentDensity;
use super::latent_family::LatentFamily;
use crate::numeric::random::RandomStream;

/// The spacing of [`LatentDistribution::build_coarse_quadrature`], in standard deviations.
const COARSE_SPACING: f64 = 0.25;

/// One group's latent distribution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatentDistribution {
    pub(super) family: LatentFamily,
    /// The mean, the SD and any shape parameters.
    pub(super) values: Vec<f64>,
}

impl LatentDistribution {
    /// The normal distribution with this `mean` and `sd`.
    pub fn from_normal(mean: f64, sd: f64) -> Self {
        Self { family: LatentFamily::default(), values: vec![mean, sd] }
    }

    /// The shape of the continuous part.
    pub fn shape(&self) -> DensityShape {
        self.family.shape
    }

    /// The mean, without any floor.
    pub fn mean(&self) -> f64 {
        self.values[0]
    }

    /// The standard deviation, without any floor.
    pub fn sd(&self) -> f64 {
        self.values[1]
    }

    /// The proportion of persons who do not have the trait, if the model has a floor.
    pub fn floor_proportion(&self) -> Option<f64> {
        self.family.split_values(&self.values).1
    }

    /// The distribution of `scale * theta + shift`, for a positive `scale`.
    pub fn rescaled(&self, scale: f64, shift: f64) -> Self {
        let values = [&[scale * self.mean() + shift, scale * self.sd()], &self.values[2..]].concat();
        Self { family: self.family, values }
    }

    /// Nodes with weights that sum to one. A floor is the first node, far below the others.
    pub fn build_quadrature(&self) -> (Vec<f64>, Vec<f64>) {
        self.family.build_quadrature(&self.values)
    }

    /// 33 nodes within 4 SD of the mean with their weights, for approximations in hot loops. It omits a floor, at which
    /// slopes and intercepts have no effect.
    pub fn build_coarse_quadrature(&self) -> (Vec<f64>, Vec<f64>) {
        let spacing = COARSE_SPACING * self.sd();
        let theta: Vec<f64> = (-16..=16).map(|node| self.mean() + spacing * f64::from(node)).collect();
        let weights = self.compute_densities(&theta).into_iter().map(|density| spacing * density).collect();
        (theta, weights)
    }

    /// The density at each of `theta`. It integrates to one minus the proportion at the floor.
    pub fn compute_densities(&self, theta: &[f64]) -> Vec<f64> {
        let ((values, floor), mut log_densities) = (self.family.split_values(&self.values), vec![0.0; theta.len()]);
        self.family.shape.write_log_weights(values, theta, 1.0 - floor.unwrap_or(0.0), &mut log_densities);
        log_densities.into_iter().map(libm::exp).collect()
    }

    /// The skewness, without any floor.
    pub fn compute_skewness(&self) -> f64 {
        let (theta, weights) = self.family.shape.build_quadrature(self.family.split_values(&self.values).0);
        theta.iter().zip(weights).map(|(theta, weight)| weight * ((theta - self.mean()) / self.sd()).powi(3)).sum()
    }

    /// Draws `person_count` trait values. Those of a non-normal distribution are nodes of its quadrature.
    pub fn draw_traits(&self, stream: &mut RandomStream, person_count: usize) -> Vec<f64> {
        if self.family != LatentFamily::default() {
            let (theta, weights) = self.build_quadrature();
            return stream.draw_weighted_values(&theta, &weights, person_count);
        }
        let mut theta = stream.draw_standard_normals(person_count);
        theta.iter_mut().for_each(|theta| *theta = self.mean() + self.sd() * *theta);
        theta
    }
}
