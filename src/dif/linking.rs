//! Linking of two separate calibrations to a common scale (Kolen & Brennan 2014, chapter 6).

use itertools::Itertools;
use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::moments::SampleMoments;
use crate::models::EstimationStatus;
use crate::models::irt::ItemParameters;
use crate::numeric::distributions::normal_pdf;
use crate::numeric::newton::{NewtonOptions, Objective, maximize};
use crate::numeric::simd::add_scaled;

/// The method that estimates the linking constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkingMethod {
    /// Matches the test characteristic curves of the linking items (Stocking & Lord 1983).
    #[default]
    StockingLord,
    /// Stocking-Lord, weighted by the standard normal density.
    StockingLordNormal,
    /// Matches the probability of every category (Haebara 1980).
    Haebara,
    /// Haebara, weighted by the standard normal density.
    HaebaraNormal,
    /// Matches the mean slope and the mean threshold (Loyd & Hoover 1980).
    MeanMean,
    /// Matches the mean and the standard deviation of the thresholds (Marco 1977).
    MeanSigma,
}

/// The transformation `theta_reference = scale * theta_focal + shift`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkingConstants {
    /// The slope A.
    pub scale: f64,
    /// The intercept B.
    pub shift: f64,
}

impl LinkingConstants {
    /// The constants for parameters that are already on a common scale.
    pub const IDENTITY: Self = Self { scale: 1.0, shift: 0.0 };

    /// Transforms the focal group's `items` to the reference scale.
    pub fn transform_items(self, items: &[ItemParameters]) -> Vec<ItemParameters> {
        items.iter().map(|item| item.rescaled(self.scale, self.shift)).collect()
    }
}

/// The 81 equally spaced trait values from -4 to 4 at which curves are compared.
pub(super) fn create_standard_grid() -> Vec<f64> {
    (-40..=40).map(|node| f64::from(node) / 10.0).collect()
}

impl LinkingMethod {
    /// Estimates the constants from the two groups' parameters of the same linking items.
    pub fn estimate_constants(
        self,
        reference: &[ItemParameters],
        focal: &[ItemParameters],
    ) -> Result<LinkingConstants, EstimationStatus> {
        if reference.is_empty() {
            return Err(EstimationStatus::NoAnchor);
        }
        let thresholds = [reference, focal]
            .map(|items| SampleMoments::from_values(items.iter().flat_map(ItemParameters::thresholds)));
        let slope_sums = [reference, focal].map(|items| items.iter().map(|item| item.slope.abs()).sum::<f64>());
        let slope_ratio = slope_sums[1] / slope_sums[0];
        let match_means =
            |scale| LinkingConstants { scale, shift: thresholds[0].mean() - scale * thresholds[1].mean() };
        let constants = match self {
            Self::MeanMean => match_means(slope_ratio),
            Self::MeanSigma => match_means((thresholds[0].variance() / thresholds[1].variance()).sqrt()),
            Self::StockingLord | Self::StockingLordNormal | Self::Haebara | Self::HaebaraNormal => {
                self.minimize_curve_distance(reference, focal, slope_ratio)?
            }
        };
        let is_valid = constants.scale > 0.0 && constants.scale.is_finite() && constants.shift.is_finite();
        if is_valid { Ok(constants) } else { Err(EstimationStatus::NotIdentified) }
    }

    fn minimize_curve_distance(
        self,
        reference: &[ItemParameters],
        focal: &[ItemParameters],
        initial_scale: f64,
    ) -> Result<LinkingConstants, EstimationStatus> {
        // Weighting by slope limits the influence of the extreme thresholds of weakly discriminating items.
        let compute_mean_threshold = |items: &[ItemParameters]| {
            let weighted_thresholds = items.iter().flat_map(|item| {
                item.thresholds().into_iter().map(|threshold| SampleMoments::new(threshold, item.slope.abs()))
            });
            weighted_thresholds.sum::<SampleMoments>().mean()
        };
        let theta = create_standard_grid();
        let is_weighted = matches!(self, Self::StockingLordNormal | Self::HaebaraNormal);
        let mut objective = CurveDistance {
            weights: theta.iter().map(|&theta| if is_weighted { normal_pdf(theta) } else { 1.0 }).collect(),
            reference_curves: self.compute_matched_curves(reference, reference, &theta),
            information: DMatrix::zeros(2, 2),
            method: self,
            theta,
            reference,
            focal,
        };
        let initial_shift = compute_mean_threshold(focal) - compute_mean_threshold(reference) / initial_scale;
        let mut inverse_constants = [1.0 / initial_scale, initial_shift];
        let options = NewtonOptions::new(1e-16, 0.0);
        maximize(&mut objective, &mut inverse_constants, None, options)?;
        let [inverse_scale, inverse_shift] = inverse_constants;
        Ok(LinkingConstants { scale: 1.0 / inverse_scale, shift: -inverse_shift / inverse_scale })
    }

    /// The concatenated curves of `items` that the method matches. An item with a negative slope in `reference` is
    /// subtracted from the test characteristic curve, where it would otherwise cancel other items.
    fn compute_matched_curves(self, items: &[ItemParameters], reference: &[ItemParameters], theta: &[f64]) -> Vec<f64> {
        if matches!(self, Self::Haebara | Self::HaebaraNormal) {
            return items.iter().flat_map(|item| item.compute_probabilities(theta)).collect();
        }
        items.iter().zip(reference).fold(vec![0.0; theta.len()], |mut sum, (item, reference_item)| {
            add_scaled(&mut sum, reference_item.slope.signum(), &item.compute_expected_scores(theta));
            sum
        })
    }
}

/// Minus half the squared distance between the groups' curves, as a function of the slope and the intercept that map
/// the reference scale to the focal scale. The information matrix is the Gauss-Newton approximation.
struct CurveDistance<'a> {
    method: LinkingMethod,
    reference: &'a [ItemParameters],
    focal: &'a [ItemParameters],
    theta: Vec<f64>,
    weights: Vec<f64>,
    reference_curves: Vec<f64>,
    information: DMatrix<f64>,
}

impl Objective for CurveDistance<'_> {
    fn evaluate(&mut self, parameters: &[f64], gradient: &mut [f64]) -> Option<f64> {
        const DIFFERENCE_STEP: f64 = 1e-5;
        let (scale, shift) = (parameters[0], parameters[1]);
        let [below, centre, above] = [-DIFFERENCE_STEP, 0.0, DIFFERENCE_STEP].map(|offset| {
            let focal_theta = self.theta.iter().map(|theta| scale * theta + shift + offset).collect_vec();
            self.method.compute_matched_curves(self.focal, self.reference, &focal_theta)
        });
        let (mut value, mut moments) = (0.0, [0.0; 3]);
        gradient.fill(0.0);
        let nodes = self.theta.iter().zip(&self.weights).cycle();
        for (below, centre, above, target, (theta, weight)) in
            itertools::izip!(below, centre, above, &self.reference_curves, nodes)
        {
            let (residual, derivative) = (target - centre, (above - below) / (2.0 * DIFFERENCE_STEP));
            value -= 0.5 * weight * residual * residual;
            gradient[0] += weight * residual * derivative * theta;
            gradient[1] += weight * residual * derivative;
            let square = weight * derivative * derivative;
            moments = [moments[0] + square * theta * theta, moments[1] + square * theta, moments[2] + square];
        }
        self.information = DMatrix::from_fn(2, 2, |row, column| moments[row + column]);
        (scale > 0.0 && value.is_finite()).then_some(value)
    }

    fn information(&mut self, _: &[f64]) -> DMatrix<f64> {
        self.information.clone()
    }
}
