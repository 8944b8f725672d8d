//! Approximates every item's DIF against any anchor from a single fit.
//!
//! One Newton step from the constrained model gives each group's item parameters. Their differences `d` have the
//! covariance `V`. For items without DIF, `d = J eta + error`, where `eta` corrects the focal group's latent mean and
//! SD and `J` contains the items' slopes. Weighted least squares over the anchor estimates `eta`, and an item's
//! residual is its DIF. This is Lord's (1980) test with the linking error added, and needs no refit.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::dif::{Comparison, ItemIndex, ItemVec, TestStatistic};
use crate::models::irt::{GroupUpdate, IrtEstimates, IrtModelSpec, IrtParameters};
use crate::models::{EstimationStatus, SamplingCovariance};

/// The linear model of every focal group against the reference.
pub(super) struct LinearLinking {
    contrasts: Vec<LinearContrast>,
}

/// One item's DIF in one focal group, against the anchor excluding that item.
#[derive(Clone, Copy)]
pub(super) struct LinkingResidual {
    /// The mean absolute difference in expected item score, in standard deviations of the item.
    pub size: f64,
    /// The smaller of the p-values for any DIF and for the signed difference, which determines the linking bias.
    pub p: f64,
}

/// The correction to a focal group's latent mean that one item implies.
pub(super) struct ImpliedMeanDifference {
    pub value: f64,
    pub variance: f64,
    /// The size of the item's DIF that results from an error of one unit in that mean.
    pub size_per_unit: f64,
}

/// The linear model of one focal group against the reference group.
struct LinearContrast {
    /// The rows of each item's parameters.
    item_ranges: Vec<Range<usize>>,
    /// `d`.
    differences: DVector<f64>,
    /// `V`.
    covariance: SamplingCovariance,
    /// `J`, with the mean's column first.
    jacobian: DMatrix<f64>,
    /// `J`, each item's rows premultiplied by the inverse covariance that its `d` would have given the other items'.
    weighted_jacobian: DMatrix<f64>,
    /// For each item, the derivatives of its standardised expected score at each node, times the node's weight.
    score_derivatives: Vec<DMatrix<f64>>,
}

impl LinearLinking {
    pub fn new(comparison: &Comparison, model_spec: &IrtModelSpec) -> Result<Self, EstimationStatus> {
        let constrained = comparison.fit_baseline(model_spec)?;
        let updates = constrained.get_group_updates().ok_or(EstimationStatus::NotIdentified)?;
        let create_contrast = |focal: usize| LinearContrast::new(comparison, &constrained, updates, focal);
        let contrasts: Option<_> = (1..updates.len()).into_par_iter().map(create_contrast).collect();
        Ok(Self { contrasts: contrasts.filter(|_| updates.len() > 1).ok_or(EstimationStatus::NotIdentified)? })
    }

    pub fn item_count(&self) -> usize {
        self.contrasts[0].item_ranges.len()
    }

    /// For each item, its residual in each focal group.
    pub fn compute_residuals(&self, anchor: &[ItemIndex]) -> ItemVec<ItemIndex, Vec<LinkingResidual>> {
        let by_group: Vec<_> = self.contrasts.par_iter().map(|contrast| contrast.compute_residuals(anchor)).collect();
        (0..self.item_count()).map(|column| by_group.iter().map(|residuals| residuals[column]).collect()).collect()
    }

    /// The implied differences, indexed by focal group and item.
    pub fn list_implied_differences(&self) -> Vec<Vec<ImpliedMeanDifference>> {
        let list_for_group = |contrast: &LinearContrast| {
            let estimate_difference = |(range, derivatives): (&Range<usize>, &DMatrix<f64>)| {
                let [slopes, weights] =
                    [&contrast.jacobian, &contrast.weighted_jacobian].map(|matrix| matrix.view_range(range.clone(), 0));
                let variance = slopes.dot(&weights).recip();
                let value = variance * weights.dot(&contrast.differences.rows_range(range.clone()));
                ImpliedMeanDifference { value, variance, size_per_unit: (derivatives * slopes).abs().sum() }
            };
            contrast.item_ranges.iter().zip(&contrast.score_derivatives).map(estimate_difference).collect()
        };
        self.contrasts.iter().map(list_for_group).collect()
    }
}

/// `J`: the derivatives of the item parameters in `item_ranges` with respect to the latent mean of `group` and, if the slopes
/// are item-specific, its SD.
pub(super) fn build_linking_jacobian(
    parameters: &IrtParameters,
    group: usize,
    item_ranges: &[Range<usize>],
) -> DMatrix<f64> {
    let has_slopes = item_ranges[0].len() == parameters.item(0, 0).category_count();
    let mut jacobian = DMatrix::zeros(item_ranges[item_ranges.len() - 1].end, 1 + usize::from(has_slopes));
    for (column, range) in item_ranges.iter().enumerate() {
        for row in range.clone() {
            jacobian[(row, usize::from(has_slopes && row == range.start))] = parameters.item(group, column).slope;
        }
    }
    jacobian
}

impl LinearContrast {
    fn new(comparison: &Comparison, constrained: &IrtEstimates, updates: &[GroupUpdate], focal: usize) -> Option<Self> {
        let parameters = &constrained.fit.parameters;
        let (pair, item_ranges) = ([&updates[0], &updates[focal]], updates[0].item_ranges.clone());
        let (theta, weights) = parameters.latent_distribution(focal).build_coarse_quadrature();
        let jacobian = build_linking_jacobian(parameters, 0, &item_ranges);
        let has_slopes = jacobian.ncols() > 1;
        let (mut weighted_jacobian, mut score_derivatives) = (jacobian.clone(), Vec::new());
        for (column, range) in item_ranges.iter().enumerate() {
            let item_parameters = parameters.item(0, column);
            let invert_block = |update: &GroupUpdate| {
                update.information.view_range(range.clone(), range.clone()).into_owned().try_inverse()
            };
            let precision = (invert_block(pair[0])? + invert_block(pair[1])?).try_inverse()?;
            weighted_jacobian
                .rows_range_mut(range.clone())
                .copy_from(&(precision * jacobian.rows_range(range.clone())));

            let item_sd = comparison.compute_pooled_sd(ItemIndex::new(column), &[0, focal]);
            let mut derivatives = item_parameters
                .differentiate_expected_scores(&theta)
                .columns(usize::from(!has_slopes), range.len())
                .into_owned();
            derivatives.row_iter_mut().zip(&weights).for_each(|(mut row, weight)| row *= weight / item_sd);
            score_derivatives.push(derivatives);
        }
        let (differences, covariance) =
            (&pair[1].step - &pair[0].step, constrained.compute_difference_covariance(updates, focal));
        Some(Self { item_ranges, differences, covariance, jacobian, weighted_jacobian, score_derivatives })
    }

    fn compute_residuals(&self, anchor: &[ItemIndex]) -> Vec<LinkingResidual> {
        // With U the weighted Jacobian on the anchor's rows, eta = (J'U)^-1 U'd.
        let mut anchor_weights = self.weighted_jacobian.clone();
        for (_, range) in
            self.item_ranges.iter().enumerate().filter(|&(column, _)| !anchor.contains(&ItemIndex::new(column)))
        {
            anchor_weights.rows_range_mut(range.clone()).fill(0.0);
        }
        let (normal_matrix, weighted_sum) =
            (self.jacobian.tr_mul(&anchor_weights), anchor_weights.tr_mul(&self.differences));
        // The products V U and U'V U. The projections below share them between the items.
        let cross_covariance = self.covariance.map(|covariance| covariance * &anchor_weights);
        let sum_covariance = cross_covariance.map(|cross| anchor_weights.tr_mul(cross));

        let compute_residual = |range: &Range<usize>, derivatives: &DMatrix<f64>| {
            // The studied item's contribution is subtracted from each term. It is zero for a non-anchor item.
            let [jacobian, weights] = [&self.jacobian, &anchor_weights].map(|matrix| matrix.rows_range(range.clone()));
            let difference = self.differences.rows_range(range.clone());
            let projection = jacobian * (&normal_matrix - jacobian.tr_mul(&weights)).try_inverse()?;
            let residual = difference - &projection * (&weighted_sum - weights.tr_mul(&difference));
            let sources = [&self.covariance, &cross_covariance, &sum_covariance];
            let residual_covariance = SamplingCovariance::combine(sources, |[covariance, cross, sum_covariance]| {
                let (covariance, cross) =
                    (covariance.view_range(range.clone(), range.clone()), cross.rows_range(range.clone()));
                let other_cross = cross - covariance * weights;
                let other_sum_covariance = sum_covariance - cross.tr_mul(&weights) - weights.tr_mul(&other_cross);
                let link_cross = &projection * other_cross.transpose();
                covariance - &link_cross - link_cross.transpose()
                    + &projection * other_sum_covariance * projection.transpose()
            });

            let signed_derivatives = DMatrix::from_row_slice(1, range.len(), derivatives.row_sum().as_slice());
            let (signed, signed_variance) =
                (&signed_derivatives * &residual, residual_covariance.transform(&signed_derivatives));
            let p_any = TestStatistic::from_wald_test(residual.as_slice(), &residual_covariance, 0).ok()?.p;
            let p_uniform =
                TestStatistic::from_wald_test(signed.as_slice(), &signed_variance, 0).map_or(1.0, |test| test.p);
            Some(LinkingResidual { size: (derivatives * residual).abs().sum(), p: p_any.min(p_uniform) })
        };
        let items = self.item_ranges.iter().zip(&self.score_derivatives);
        items
            .map(|(range, derivatives)| {
                compute_residual(range, derivatives).unwrap_or(LinkingResidual { size: 0.0, p: 1.0 })
            })
            .collect_vec()
    }
}
