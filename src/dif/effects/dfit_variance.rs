//! The sampling error of the DFIT indices under a survey design.
//!
//! Each replicate of the two groups' item parameters is linked anew, so the variances include the linking error. The
//! replicates are the principal axes of the parameters' design-based covariance, and give the same variance as the
//! linearised replicates of the design.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::curves::compute_score_differences;
use super::dfit::CalibrationPair;
use crate::data::DesignDf;
use crate::dif::linking::LinkingConstants;
use crate::dif::{ItemIndex, TestStatistic};
use crate::models::EstimationStatus;
use crate::models::irt::{IrtEstimates, ItemDerivative, ItemParameters};
use crate::numeric::distributions::compute_t_critical_value;

/// The length of a replicate's deviation, in standard errors. A short one keeps the intercepts in order.
const REPLICATE_STEP: f64 = 1e-3;

/// Links a pair of calibrations.
pub(in crate::dif) type LinkEstimator<'a> = &'a dyn Fn(&CalibrationPair) -> Result<LinkingConstants, EstimationStatus>;

/// The parameters of every item in `group` of `model`, as functions for the delta method.
pub(super) fn list_parameter_functions(model: &IrtEstimates, group: usize) -> Vec<Vec<ItemDerivative>> {
    let items = model.fit.parameters.group_items(group).into_iter().enumerate();
    items
        .flat_map(|(item, parameters)| {
            (0..parameters.parameter_count()).map(move |index| vec![(group, item, index, 1.0)])
        })
        .collect()
}

/// The items' differences in expected score, and their replicates. A curve has one value per node, multiplied by the
/// square root of the node's weight, so that its squared norm is an NCDIF.
pub(in crate::dif) struct ReplicatedCurves {
    /// A column for each item.
    curves: DMatrix<f64>,
    /// For each replicate, the deviations of `curves`.
    deviations: Vec<DMatrix<f64>>,
    df: DesignDf,
}

impl CalibrationPair {
    /// `None` without a survey design.
    pub fn replicate_curves(&self, estimate_link: LinkEstimator) -> Result<Option<ReplicatedCurves>, EstimationStatus> {
        let Some((covariance, df)) = &self.design_covariance else { return Ok(None) };
        let distribution = self.focal_distribution.coarsen(self.focal.latent.sd());
        let compute_curves = |pair: &Self| -> Result<DMatrix<f64>, EstimationStatus> {
            let constants = estimate_link(pair)?;
            let theta = distribution.rescaled(constants.scale, constants.shift).theta;
            let items = pair.reference.items.iter().zip(constants.transform_items(&pair.focal.items));
            let values = items.flat_map(|(reference, focal)| compute_score_differences(reference, &focal, &theta));
            let weighted = values.zip(distribution.weights.iter().cycle()).map(|(value, weight)| value * weight.sqrt());
            Ok(DMatrix::from_iterator(theta.len(), pair.focal.items.len(), weighted))
        };
        let (curves, eigen) = (compute_curves(self)?, covariance.clone().symmetric_eigen());
        let min_variance = 1e-12 * eigen.eigenvalues.max();
        let axes = eigen
            .eigenvalues
            .iter()
            .zip(eigen.eigenvectors.column_iter())
            .filter(|(variance, _)| **variance > min_variance);
        let deviations = axes.map(|(variance, axis)| {
            let replicate = self.shift_parameters((axis * variance.sqrt() * REPLICATE_STEP).as_slice());
            Ok::<_, EstimationStatus>((compute_curves(&replicate)? - &curves) / REPLICATE_STEP)
        });
        let deviations = deviations.try_collect()?;
        Ok(Some(ReplicatedCurves { curves, deviations, df: *df }))
    }

    /// Adds `changes` to the item parameters of the reference group and then of the focal group.
    fn shift_parameters(&self, changes: &[f64]) -> Self {
        let (mut reference, mut focal, mut changes) = (self.reference.clone(), self.focal.clone(), changes.iter());
        for item in reference.items.iter_mut().chain(&mut focal.items) {
            let values = item.list_values().into_iter().zip(&mut changes).map(|(value, change)| value + change);
            *item = ItemParameters::with_values(item, &values.collect_vec());
        }
        Self { reference, focal, focal_distribution: self.focal_distribution.clone(), design_covariance: None }
    }
}

impl ReplicatedCurves {
    /// The curve of `item`, or of the scale, and a column for each of its deviations.
    fn select_curve(&self, item: Option<ItemIndex>) -> (DMatrix<f64>, DMatrix<f64>) {
        let select =
            |curves: &DMatrix<f64>| item.map_or_else(|| curves.column_sum(), |item| curves.column(item.index()).into());
        let node_count = self.curves.nrows();
        let deviations = self.deviations.iter().flat_map(|deviation| select(deviation).as_slice().to_vec());
        let curve = DMatrix::from_column_slice(node_count, 1, select(&self.curves).as_slice());
        (curve, DMatrix::from_iterator(node_count, self.deviations.len(), deviations))
    }

    /// The standard error of the NCDIF of `item`, or of DTF if that is `None`.
    pub fn compute_standard_error(&self, item: Option<ItemIndex>) -> f64 {
        let (curve, deviations) = self.select_curve(item);
        2.0 * deviations.tr_mul(&curve).norm()
    }

    /// The 95% interval of that index, whose estimate is `value`. It is symmetric about the square root.
    pub fn compute_interval(&self, item: Option<ItemIndex>, value: f64) -> [f64; 2] {
        let root_se = if value > 0.0 { 0.5 * self.compute_standard_error(item) / value.sqrt() } else { 0.0 };
        let half_width = compute_t_critical_value(self.df.min_group) * root_se;
        [(value.sqrt() - half_width).max(0.0).powi(2), (value.sqrt() + half_width).powi(2)]
    }

    /// Tests that `item` has no DIF. Its NCDIF is then a weighted sum of `df` chi-squares.
    pub fn test_item(
        &self,
        item: ItemIndex,
        df: usize,
        person_count: usize,
    ) -> Result<TestStatistic, EstimationStatus> {
        let (curve, deviations) = self.select_curve(Some(item));
        let covariance = &deviations * deviations.transpose();
        let statistic = TestStatistic { value: curve.norm_squared(), person_count, ..TestStatistic::empty() };
        // The weights are not relative to a simple random sample, so their mean is no design effect.
        Ok(TestStatistic { design_effect: f64::NAN, ..statistic.refer_to_weighted_sum(df, covariance, self.df)? })
    }
}
