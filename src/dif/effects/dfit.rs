//! Differential functioning of items and tests (Raju, van der Linden & Fleer 1995; Flowers, Oshima & Raju 1999), and
//! the areas between the groups' curves (Raju 1988; Cohen, Kim & Baker 1993).

use std::borrow::Cow;

use itertools::Itertools;
use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curves::{compute_score_differences, sum_curves};
use super::dfit_variance::{ReplicatedCurves, list_parameter_functions};
use super::{
    DifEffect, EffectContext, EffectResults, GroupParameters, ThetaAveraging, ThetaQuadrature, compute_curves,
};
use crate::data::{DesignDf, Note, NoteKind};
use crate::dif::fixed_point::{FixedPoint, Termination, iterate_to_fixed_point};
use crate::dif::linking::{LinkingConstants, LinkingMethod};
use crate::dif::{Comparison, EffectMeasure, InvalidOption, ItemIndex, ItemVec, MeasureKind};
use crate::models::EstimationStatus;
use crate::models::irt::{IrtEstimates, IrtModelSpec, ItemParameters};

const MAX_LINKING_ITERATIONS: usize = 20;

/// Options of the DFIT measures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DfitEffect {
    /// The method that links the groups' calibrations.
    pub linking: LinkingMethod,
    /// The linking items.
    pub link: LinkItems,
    /// The focal group's trait distribution over which the indices are averaged.
    pub average: ThetaAveraging,
    /// The NCDIF cutoff; by default .006 times the square of an item's number of thresholds.
    pub cutoff: Option<f64>,
}

/// The items on which two calibrations are linked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkItems {
    /// Initially all items, then those whose NCDIF does not exceed the cutoff, until the set converges.
    #[default]
    Purified,
    /// All items.
    All,
    /// The anchor of the `test`.
    Anchor,
    /// No linking: the parameters are on a common scale. With responses they are those of the `test`'s final model.
    None,
}

pub(in crate::dif) fn validate_cutoff(cutoff: Option<f64>) -> Result<(), InvalidOption> {
    let is_valid = cutoff.is_none_or(|cutoff| cutoff > 0.0 && cutoff.is_finite());
    InvalidOption::require(is_valid, "cutoff", "must be above 0, such as 0.024")
}

/// The calibrations of the reference group and one focal group, before linking.
pub(in crate::dif) struct CalibrationPair {
    pub(super) reference: GroupParameters,
    pub(super) focal: GroupParameters,
    pub(super) focal_distribution: ThetaQuadrature,
    /// Under a survey design, the covariance of the reference and then the focal group's item parameters.
    pub(super) design_covariance: Option<(DMatrix<f64>, DesignDf)>,
}

/// A focal group's parameters on the reference scale, and the resulting DFIT indices.
pub(in crate::dif) struct LinkedCalibrations {
    focal: GroupParameters,
    pub items: ItemVec<ItemIndex, ItemDfitIndices>,
}

/// Functions of one item's difference in expected score, averaged over the focal group.
#[derive(Clone, Copy)]
pub(in crate::dif) struct ItemDfitIndices {
    pub mean_difference: f64,
    pub ncdif: f64,
    cutoff: f64,
    cdif: f64,
}

impl ItemDfitIndices {
    pub fn exceeds_cutoff(&self) -> bool {
        self.ncdif > self.cutoff
    }

    pub fn to_ncdif_measure(
        self,
        item: ItemIndex,
        focal: usize,
        replicates: Option<&ReplicatedCurves>,
    ) -> EffectMeasure {
        let interval = replicates.map(|replicates| replicates.compute_interval(Some(item), self.ncdif));
        EffectMeasure {
            interval,
            ..EffectMeasure::new(item, MeasureKind::Ncdif, self.ncdif, focal).with_cutoff(self.cutoff)
        }
    }
}

impl CalibrationPair {
    pub fn fit_separately(
        comparison: &Comparison,
        model_spec: &IrtModelSpec,
        focal_group: usize,
        averaging: ThetaAveraging,
    ) -> Result<Self, EstimationStatus> {
        let fit_group = |group| comparison.fit_single_group(model_spec, group);
        let (reference, focal) = rayon::join(|| fit_group(0), || fit_group(focal_group));
        let (reference, focal) = (reference?, focal?);
        let list_functions = || [&*reference, &*focal].map(|model| (model, list_parameter_functions(model, 0)));
        Ok(Self {
            design_covariance: comparison
                .design()
                .and_then(|_| IrtEstimates::compute_joint_covariance(&list_functions()).design),
            reference: GroupParameters::new(&reference.fit.parameters, 0),
            focal: GroupParameters::new(&focal.fit.parameters, 0),
            focal_distribution: ThetaQuadrature::from_fit(&focal.fit, 0, averaging),
        })
    }

    fn list_items(&self) -> Vec<ItemIndex> {
        (0..self.focal.items.len()).map(ItemIndex::new).collect()
    }

    pub fn estimate_link(
        &self,
        method: LinkingMethod,
        items: &[ItemIndex],
    ) -> Result<LinkingConstants, EstimationStatus> {
        let select_items = |group: &GroupParameters| items.iter().map(|&item| group.item(item).clone()).collect_vec();
        method.estimate_constants(&select_items(&self.reference), &select_items(&self.focal))
    }

    /// Transforms the focal group by `constants` and computes the indices. `cutoff` overrides the default NCDIF
    /// cutoffs.
    pub fn apply_link(&self, constants: LinkingConstants, cutoff: Option<f64>) -> LinkedCalibrations {
        let GroupParameters { items, latent } = &self.focal;
        let focal = GroupParameters {
            items: constants.transform_items(items),
            latent: latent.rescaled(constants.scale, constants.shift),
        };
        let distribution = self.focal_distribution.rescaled(constants.scale, constants.shift);
        let item_differences = (self.reference.items.iter().zip(&focal.items))
            .map(|(reference, focal)| compute_score_differences(reference, focal, &distribution.theta))
            .collect_vec();
        let scale_differences = sum_curves(&item_differences, distribution.theta.len());
        let compute_indices = |(differences, item): (&Vec<f64>, &ItemParameters)| ItemDfitIndices {
            mean_difference: distribution.compute_mean(differences),
            ncdif: distribution.compute_mean_of(differences, differences, |difference, _| difference * difference),
            cdif: distribution.compute_mean_of(differences, &scale_differences, |difference, total| difference * total),
            cutoff: cutoff.unwrap_or((6 * item.intercepts.len().pow(2)) as f64 / 1000.0),
        };
        LinkedCalibrations { items: item_differences.iter().zip(items).map(compute_indices).collect(), focal }
    }
}

impl LinkedCalibrations {
    /// The items for which [`ItemDfitIndices::exceeds_cutoff`] equals `exceeds_cutoff`.
    fn filter_items(&self, exceeds_cutoff: bool) -> Vec<ItemIndex> {
        self.items.indices().filter(|&item| self.items[item].exceeds_cutoff() == exceeds_cutoff).collect()
    }
}

impl DifEffect for DfitEffect {
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus> {
        let comparison = context.comparison;
        let calibrate_pair = |focal: usize| {
            if self.link != LinkItems::None {
                return CalibrationPair::fit_separately(comparison, context.model_spec, focal, self.average);
            }
            let model = context.fit_final_model()?;
            let (fit, list_functions) =
                (&model.fit, || [0, focal].map(|group| list_parameter_functions(&model, group)).concat());
            Ok(CalibrationPair {
                design_covariance: comparison
                    .design()
                    .and_then(|_| model.compute_delta_covariance(&list_functions()).design),
                reference: GroupParameters::new(&fit.parameters, 0),
                focal: GroupParameters::new(&fit.parameters, focal),
                focal_distribution: ThetaQuadrature::from_fit(fit, focal, self.average),
            })
        };
        let pairs: Vec<_> = (1..comparison.group_members.len()).map(calibrate_pair).try_collect()?;
        let anchor = context.test.as_ref().map_or(&[][..], |test| &test.selection.items);
        self.compute_results(&pairs, &comparison.group_labels, anchor)
    }

    fn screen<'a>(&self, comparison: &'a Comparison, model_spec: &IrtModelSpec) -> Cow<'a, Comparison> {
        match self.link {
            LinkItems::None => comparison.screen_for_irt(model_spec),
            LinkItems::Purified | LinkItems::All | LinkItems::Anchor => {
                comparison.screen_for_separate_calibrations(model_spec)
            }
        }
    }

    fn compute_from_parameters(
        &self,
        groups: &[GroupParameters],
        group_labels: &[String],
    ) -> Result<EffectResults, EstimationStatus> {
        let create_pair = |focal: &GroupParameters| CalibrationPair {
            reference: groups[0].clone(),
            focal: focal.clone(),
            focal_distribution: ThetaQuadrature::from_latent(&focal.latent),
            design_covariance: None,
        };
        self.compute_results(&groups[1..].iter().map(create_pair).collect_vec(), group_labels, &[])
    }

    fn supports_parameters(&self) -> bool {
        self.link != LinkItems::Anchor
    }

    fn requires_test(&self) -> bool {
        matches!(self.link, LinkItems::Anchor | LinkItems::None)
    }

    fn validate(&self) -> Result<(), InvalidOption> {
        validate_cutoff(self.cutoff)
    }
}

impl DfitEffect {
    /// `pairs` has one element per focal group.
    fn compute_results(
        &self,
        pairs: &[CalibrationPair],
        group_labels: &[String],
        anchor: &[ItemIndex],
    ) -> Result<EffectResults, EstimationStatus> {
        let (mut results, mut flagged_items) = (EffectResults::default(), Vec::new());
        let mut linked_groups = vec![pairs[0].reference.clone()];
        for (pair, focal) in pairs.iter().zip(1..) {
            let link_items = match self.link {
                LinkItems::None => None,
                LinkItems::All => Some(pair.list_items()),
                LinkItems::Anchor => Some(anchor.to_vec()),
                LinkItems::Purified => Some(self.purify_link_items(pair, &group_labels[focal], &mut results.notes)?),
            };
            let estimate_link = |pair: &CalibrationPair| {
                link_items
                    .as_ref()
                    .map_or(Ok(LinkingConstants::IDENTITY), |items| pair.estimate_link(self.linking, items))
            };
            let (constants, replicates) = (estimate_link(pair)?, pair.replicate_curves(&estimate_link)?);
            let linked = pair.apply_link(constants, self.cutoff);
            for (item, indices) in linked.items.iter_enumerated() {
                let [signed_area, unsigned_area] = compute_areas(pair.reference.item(item), linked.focal.item(item));
                results.measures.extend([
                    indices.to_ncdif_measure(item, focal, replicates.as_ref()),
                    EffectMeasure::new(item, MeasureKind::Cdif, indices.cdif, focal),
                    EffectMeasure::new(item, MeasureKind::SignedArea, signed_area, focal),
                    EffectMeasure::new(item, MeasureKind::UnsignedArea, unsigned_area, focal),
                ]);
            }
            let dtf = linked.items.iter().map(|indices| indices.cdif).sum();
            let interval = replicates.map(|replicates| replicates.compute_interval(None, dtf));
            results.measures.push(EffectMeasure { interval, ..EffectMeasure::new(None, MeasureKind::Dtf, dtf, focal) });
            if self.link != LinkItems::None {
                results.measures.push(EffectMeasure::new(None, MeasureKind::LinkSlope, constants.scale, focal));
                results.measures.push(EffectMeasure::new(None, MeasureKind::LinkIntercept, constants.shift, focal));
            }
            flagged_items.extend(linked.filter_items(true));
            linked_groups.push(linked.focal);
        }
        results.curves = compute_curves(&linked_groups, &flagged_items.into_iter().sorted().dedup().collect_vec());
        Ok(results)
    }

    /// Iterative linking (Candell & Drasgow 1988). Appends a note on its termination to `notes`.
    fn purify_link_items(
        &self,
        pair: &CalibrationPair,
        focal_label: &str,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<ItemIndex>, EstimationStatus> {
        let update_items = |items: &[ItemIndex]| {
            Ok(pair.apply_link(pair.estimate_link(self.linking, items)?, self.cutoff).filter_items(false))
        };
        let FixedPoint { items, termination, iteration_count } =
            iterate_to_fixed_point(pair.list_items(), MAX_LINKING_ITERATIONS, update_items)?;
        let (kind, predicate) = match termination {
            Termination::Empty => return Err(EstimationStatus::NoAnchor),
            Termination::Converged => (NoteKind::LinkStable, format!("was stable in round {iteration_count}")),
            Termination::Cycled { .. } => {
                (NoteKind::LinkCycled, "entered a cycle, and uses the items common to all sets of the cycle".into())
            }
            Termination::IterationLimit => {
                (NoteKind::LinkCapped, format!("had not converged by round {iteration_count}, the limit"))
            }
        };
        let text =
            format!("The link for {focal_label} {predicate}: {} of {} items.", items.len(), pair.focal.items.len());
        notes.push(Note::new(kind, text));
        Ok(items)
    }
}

/// The signed and the unsigned area between two expected score curves, over the real line. Both are NaN if the slopes
/// differ in sign or the guessing probabilities differ (Raju 1988), because the integrals then diverge.
fn compute_areas(reference: &ItemParameters, focal: &ItemParameters) -> [f64; 2] {
    const INTERVAL_COUNT: usize = 2000;
    if reference.slope * focal.slope <= 0.0 || reference.guessing() != focal.guessing() {
        return [f64::NAN; 2];
    }
    // Thresholds and slopes can differ by orders of magnitude, so the integral substitutes theta = centre + sinh(u).
    let (steeper, flatter) =
        if reference.slope.abs() > focal.slope.abs() { (reference, focal) } else { (focal, reference) };
    let centre = steeper.thresholds().iter().sum::<f64>() / steeper.intercepts.len() as f64;
    let thresholds = [steeper, flatter].into_iter().flat_map(|item| item.thresholds());
    let max_distance = thresholds.map(|threshold| (threshold - centre).abs()).fold(0.0, f64::max);
    let u_max = libm::asinh(max_distance + 25.0 / flatter.slope.abs());
    let u_step = 2.0 * u_max / INTERVAL_COUNT as f64;
    let (theta, weights): (Vec<f64>, Vec<f64>) = (0..=INTERVAL_COUNT)
        .map(|node| node as f64 * u_step - u_max)
        .map(|u| (centre + libm::sinh(u), u_step * libm::cosh(u)))
        .unzip();
    let differences = compute_score_differences(reference, focal, &theta);
    let unsigned_area: f64 =
        differences.iter().zip(weights).map(|(difference, weight)| difference.abs() * weight).sum();
    let threshold_difference: f64 =
        reference.thresholds().iter().zip(focal.thresholds()).map(|(reference, focal)| reference - focal).sum();
    let threshold_difference = threshold_difference * (1.0 - focal.guessing().unwrap_or(0.0));
    [threshold_difference * focal.slope.signum(), unsigned_area.max(threshold_difference.abs())]
}
