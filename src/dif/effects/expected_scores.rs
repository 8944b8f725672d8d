//! Differences in expected scores: Meade's (2010) effect sizes and Chalmers's (2018) DRF, with intervals.

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curves::sum_curves;
use super::{
    DifEffect, EffectContext, EffectResults, GroupParameters, ThetaAveraging, ThetaQuadrature, compute_curves,
    compute_quantile, compute_se_inflation, validate_replication_count,
};
use crate::dif::anchors::AnchorMode;
use crate::dif::{EffectMeasure, InvalidOption, ItemIndex, MeasureKind};
use crate::models::EstimationStatus;
use crate::models::irt::{IrtParameters, ItemParameters};
use crate::numeric::random::RandomStream;
use crate::numeric::simd::add_scaled;

/// Options of the expected-score effect sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedScores {
    /// The focal group's trait distribution over which Meade's measures are averaged.
    pub average: ThetaAveraging,
    /// The number of parameter draws for the intervals.
    pub draws: usize,
}

impl Default for ExpectedScores {
    fn default() -> Self {
        Self { average: ThetaAveraging::Eap, draws: 1000 }
    }
}

/// Meade's measures and the curves of `items` and of the scale, over each focal group's trait distribution. All
/// other items must be equal across `groups`.
pub fn compute_point_estimates(groups: &[GroupParameters], items: &[ItemIndex]) -> EffectResults {
    let compute_for_group = |focal: usize| {
        let distribution = ThetaQuadrature::from_latent(&groups[focal].latent);
        ScoreContrast { groups: [&groups[0], &groups[focal]], focal, items }.compute_meade_measures(&distribution, None)
    };
    let find_largest_difference = |focal: usize| {
        let latent = &groups[focal].latent;
        let theta = (-20..=20).map(|node| latent.mean() + 0.1 * f64::from(node) * latent.sd()).collect_vec();
        let [reference_scores, focal_scores] =
            [0, focal].map(|group| groups[group].sum_item_curves(&theta, ItemParameters::compute_expected_scores));
        let differences = focal_scores.iter().zip(reference_scores).map(|(focal, reference)| focal - reference);
        let largest = differences.max_by(|left, right| left.abs().total_cmp(&right.abs())).unwrap_or(0.0);
        EffectMeasure::new(None, MeasureKind::LargestSumDifference, largest, focal)
    };
    let measures = (1..groups.len())
        .flat_map(compute_for_group)
        .map(|draw| draw.measure)
        .chain((1..groups.len()).map(find_largest_difference))
        .collect();
    EffectResults { measures, curves: compute_curves(groups, items), ..EffectResults::default() }
}

/// A measure evaluated at the estimates or at one parameter draw.
struct MeasureDraw {
    measure: EffectMeasure,
    /// For an unsigned measure of a draw: the same measure of the draw's difference curve minus the estimated one.
    absolute_error: Option<f64>,
}

/// The means of one difference curve.
#[derive(Clone, Copy)]
struct MeanDifference {
    signed: f64,
    unsigned: f64,
    /// The mean absolute deviation from the estimated curve, if this curve is from a parameter draw.
    absolute_error: Option<f64>,
}

/// The expected scores of the reference and the focal group at each node.
type ScoreCurves = [Vec<f64>; 2];

/// The parameters of the reference group and one focal group, which differ only in `items`.
struct ScoreContrast<'a> {
    groups: [&'a GroupParameters; 2],
    focal: usize,
    items: &'a [ItemIndex],
}

impl ScoreContrast<'_> {
    fn compute_item_scores(&self, distribution: &ThetaQuadrature) -> Vec<ScoreCurves> {
        let compute_scores =
            |&item: &ItemIndex| self.groups.map(|group| group.item(item).compute_expected_scores(&distribution.theta));
        self.items.iter().map(compute_scores).collect()
    }

    fn create_draw(
        &self,
        item: Option<ItemIndex>,
        kind: MeasureKind,
        value: f64,
        absolute_error: Option<f64>,
    ) -> MeasureDraw {
        MeasureDraw { measure: EffectMeasure::new(item, kind, value, self.focal), absolute_error }
    }

    /// For a parameter draw, `estimated_curves` are the difference curves at the estimates.
    fn compute_meade_measures(
        &self,
        distribution: &ThetaQuadrature,
        estimated_curves: Option<&[Vec<f64>]>,
    ) -> Vec<MeasureDraw> {
        let item_scores = self.compute_item_scores(distribution);
        let curves = compute_difference_curves(&item_scores, distribution);
        let mut item_means = compute_mean_differences(&curves, estimated_curves, distribution);
        let scale_mean = item_means.pop().expect("the last curve is that of the scale");
        let mut draws = Vec::new();
        for ((&item, scores), mean) in self.items.iter().zip(&item_scores).zip(&item_means) {
            draws.push(self.create_draw(Some(item), MeasureKind::Sids, mean.signed, None));
            draws.push(self.create_draw(Some(item), MeasureKind::Uids, mean.unsigned, mean.absolute_error));
            draws.push(self.create_draw(Some(item), MeasureKind::Essd, compute_cohens_d(scores, distribution), None));
        }
        let reference_scores =
            self.groups[0].sum_item_curves(&distribution.theta, ItemParameters::compute_expected_scores);
        let mut focal_scores = reference_scores.clone();
        add_scaled(&mut focal_scores, 1.0, &curves[self.items.len()]);
        let sum_over_items =
            |get_term: fn(&MeanDifference) -> f64| item_means.iter().map(get_term).fold(0.0, |sum, term| sum + term);
        let utds_error = estimated_curves.map(|_| sum_over_items(|mean| mean.absolute_error.unwrap_or(0.0)));
        draws.extend([
            self.create_draw(None, MeasureKind::Stds, scale_mean.signed, None),
            self.create_draw(None, MeasureKind::Utds, sum_over_items(|mean| mean.unsigned), utds_error),
            self.create_draw(None, MeasureKind::Uetsds, scale_mean.unsigned, scale_mean.absolute_error),
            self.create_draw(
                None,
                MeasureKind::Etssd,
                compute_cohens_d(&[reference_scores, focal_scores], distribution),
                None,
            ),
        ]);
        draws
    }

    /// For a parameter draw, `estimated_curves` are the difference curves at the estimates.
    fn compute_drf_measures(
        &self,
        distribution: &ThetaQuadrature,
        estimated_curves: Option<&[Vec<f64>]>,
    ) -> Vec<MeasureDraw> {
        let curves = compute_difference_curves(&self.compute_item_scores(distribution), distribution);
        let means = compute_mean_differences(&curves, estimated_curves, distribution);
        let create_draws = |(item, mean): (Option<ItemIndex>, MeanDifference)| {
            [
                self.create_draw(item, MeasureKind::SignedDrf, mean.signed, None),
                self.create_draw(item, MeasureKind::UnsignedDrf, mean.unsigned, mean.absolute_error),
            ]
        };
        self.items.iter().copied().map(Some).chain([None]).zip(means).flat_map(create_draws).collect()
    }
}

/// Each item's focal minus reference expected score, followed by the sum of those curves.
fn compute_difference_curves(item_scores: &[ScoreCurves], distribution: &ThetaQuadrature) -> Vec<Vec<f64>> {
    let subtract_scores = |[reference, focal]: &ScoreCurves| {
        focal.iter().zip(reference).map(|(focal, reference)| focal - reference).collect_vec()
    };
    let mut curves = item_scores.iter().map(subtract_scores).collect_vec();
    curves.push(sum_curves(&curves, distribution.theta.len()));
    curves
}

fn compute_mean_differences(
    curves: &[Vec<f64>],
    estimated_curves: Option<&[Vec<f64>]>,
    distribution: &ThetaQuadrature,
) -> Vec<MeanDifference> {
    let summarize_curve = |(index, curve): (usize, &Vec<f64>)| MeanDifference {
        signed: distribution.compute_mean(curve),
        unsigned: distribution.compute_mean_of(curve, curve, |difference, _| difference.abs()),
        absolute_error: estimated_curves.map(|estimated_curves| {
            distribution.compute_mean_of(curve, &estimated_curves[index], |drawn, estimated| (drawn - estimated).abs())
        }),
    };
    curves.iter().enumerate().map(summarize_curve).collect()
}

/// Cohen's d between the two groups' expected scores.
fn compute_cohens_d(scores: &ScoreCurves, distribution: &ThetaQuadrature) -> f64 {
    let means = scores.each_ref().map(|scores| distribution.compute_mean(scores));
    let variance_sum = distribution.compute_mean_of(&scores[0], &scores[1], |reference, focal| {
        (reference - means[0]).powi(2) + (focal - means[1]).powi(2)
    });
    (means[1] - means[0]) / (0.5 * variance_sum / (1.0 - 1.0 / distribution.person_count)).sqrt()
}

/// The mixture of the reference and the focal distribution, in which the latter has `focal_proportion`.
fn mix_distributions([reference, focal]: [ThetaQuadrature; 2], focal_proportion: f64) -> ThetaQuadrature {
    let components = [(&reference, 1.0 - focal_proportion), (&focal, focal_proportion)];
    let weights = components
        .into_iter()
        .flat_map(|(component, proportion)| component.weights.iter().map(move |weight| weight * proportion))
        .collect();
    ThetaQuadrature { weights, theta: [&reference.theta[..], &focal.theta].concat(), person_count: f64::INFINITY }
}

impl DifEffect for ExpectedScores {
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus> {
        let (comparison, selection) = (context.comparison, context.require_test()?.selection);
        let model = match selection.mode {
            AnchorMode::Designated => comparison.get_or_fit_partial_invariance(
                context.model_spec,
                &comparison.list_freed_non_anchor_items(&selection.items),
            )?,
            AnchorMode::LeaveOneOut | AnchorMode::Linking | AnchorMode::EqualMeans => context.fit_final_model()?,
        };
        let items =
            &comparison.list_items().into_iter().filter(|item| model.is_group_specific(item.index())).collect_vec();
        let sample_parameters =
            model.create_sampler(comparison.collapsed_responses.items(), compute_se_inflation(comparison))?;
        let draw_parameters = |draw: usize| {
            sample_parameters(&mut RandomStream::new(context.seed, "difstudy expected scores", [], draw as u64))
        };
        // Without a group-specific item every measure is zero by constraint, and has no interval.
        let draw_count = if items.is_empty() { 0 } else { self.draws };
        let parameter_draws: Vec<_> = (0..draw_count).into_par_iter().map(draw_parameters).collect();
        let mut results = EffectResults::default();
        for focal in 1..model.fit.parameters.group_count() {
            let groups = [0, focal].map(|group| GroupParameters::new(&model.fit.parameters, group));
            let latent_distributions = groups.each_ref().map(|group| ThetaQuadrature::from_latent(&group.latent));
            let focal_distribution = ThetaQuadrature::from_fit(&model.fit, focal, self.average);
            let group_sizes = [0, focal].map(|group| comparison.sum_weights(group));
            let focal_proportion = group_sizes[1] / (group_sizes[0] + group_sizes[1]);
            let contrast = ScoreContrast { groups: groups.each_ref(), focal, items };
            let mut estimates = contrast.compute_meade_measures(&focal_distribution, None);
            estimates.extend(
                contrast.compute_drf_measures(&mix_distributions(latent_distributions.clone(), focal_proportion), None),
            );

            // The distributions for Meade's measures and for DRF, transformed to the drawn latent means and SDs.
            let coarse_distributions =
                [(&focal_distribution, 1), (&latent_distributions[0], 0), (&latent_distributions[1], 1)]
                    .map(|(distribution, group)| (distribution.coarsen(groups[group].latent.sd()), group));
            let transform_distributions = |drawn_groups: &[GroupParameters]| {
                let [meade, reference_latent, focal_latent] =
                    coarse_distributions.each_ref().map(|(distribution, group)| {
                        let scale = drawn_groups[*group].latent.sd() / groups[*group].latent.sd();
                        distribution
                            .rescaled(scale, drawn_groups[*group].latent.mean() - scale * groups[*group].latent.mean())
                    });
                [meade, mix_distributions([reference_latent, focal_latent], focal_proportion)]
            };
            let [meade_curves, drf_curves] = transform_distributions(&groups).map(|distribution| {
                compute_difference_curves(&contrast.compute_item_scores(&distribution), &distribution)
            });
            let evaluate_draw = |parameters: &IrtParameters| {
                let drawn_groups = [0, focal].map(|group| GroupParameters::new(parameters, group));
                let [meade_distribution, drf_distribution] = transform_distributions(&drawn_groups);
                let contrast = ScoreContrast { groups: drawn_groups.each_ref(), focal, items };
                let mut draws = contrast.compute_meade_measures(&meade_distribution, Some(&meade_curves));
                draws.extend(contrast.compute_drf_measures(&drf_distribution, Some(&drf_curves)));
                draws.iter().map(|draw| (draw.measure.value, draw.absolute_error)).collect_vec()
            };
            let draws: Vec<_> = parameter_draws.par_iter().map(evaluate_draw).collect();
            for (index, MeasureDraw { measure, .. }) in estimates.into_iter().enumerate() {
                let interval =
                    (draw_count > 0).then(|| compute_interval(measure.value, draws.iter().map(|draw| draw[index])));
                results.measures.push(EffectMeasure { interval, ..measure });
            }
        }
        Ok(results)
    }

    fn compute_from_parameters(
        &self,
        groups: &[GroupParameters],
        _: &[String],
    ) -> Result<EffectResults, EstimationStatus> {
        let has_dif = |&item: &ItemIndex| groups.iter().any(|group| group.item(item) != groups[0].item(item));
        let items = (0..groups[0].items.len()).map(ItemIndex::new).filter(has_dif).collect_vec();
        Ok(compute_point_estimates(groups, &items))
    }

    fn supports_parameters(&self) -> bool {
        true
    }

    fn requires_test(&self) -> bool {
        true
    }

    fn requires_seed(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<(), InvalidOption> {
        validate_replication_count(self.draws, "draws", 100)
    }
}

/// The 95% interval of a measure, from `draws` of its value and, if it is unsigned, of its absolute error.
///
/// A signed measure has the percentile interval. An unsigned one is biased upwards, so its percentiles never include
/// zero. By the triangle inequality the bias is at most the absolute error, so the lower bound is `estimate` minus the
/// 95th percentile of that error.
pub(in crate::dif) fn compute_interval(estimate: f64, draws: impl Iterator<Item = (f64, Option<f64>)>) -> [f64; 2] {
    let (mut values, absolute_errors): (Vec<f64>, Vec<Option<f64>>) = draws.unzip();
    let lower = match absolute_errors.into_iter().collect::<Option<Vec<f64>>>() {
        Some(mut absolute_errors) => (estimate - compute_quantile(&mut absolute_errors, 0.95)).max(0.0),
        None => compute_quantile(&mut values, 0.025),
    };
    [lower, compute_quantile(&mut values, 0.975)]
}
