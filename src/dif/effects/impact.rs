//! Impact (Teresi et al. 2009): the change in scores when the model is adjusted for DIF.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DifEffect, EffectContext, EffectResults, ScoreChangeBin};
use crate::dif::{EffectMeasure, InvalidOption, MeasureKind};
use crate::models::EstimationStatus;
use crate::models::irt::IrtEstimates;

/// The largest absolute `cutoff`. Nearly all EAP scores are within this many standard deviations of 0.
const MAX_CUTOFF: f64 = 4.0;

/// Options of the impact analysis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Impact {
    /// The lowest score that classifies a person as a case, in standard deviations of the reference group.
    pub cutoff: f64,
}

impl Default for Impact {
    fn default() -> Self {
        Self { cutoff: 1.0 }
    }
}

/// One person's scores before and after adjustment, and their sampling weight.
#[derive(Clone, Copy)]
struct ScorePair {
    before: f64,
    after: f64,
    weight: f64,
}

impl DifEffect for Impact {
    /// Both sets of EAP scores are on the scale on which the reference group has mean 0 and SD 1.
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus> {
        let comparison = context.comparison;
        let (unadjusted, adjusted) = (comparison.fit_baseline(context.model_spec)?, context.fit_final_model()?);
        let compute_scores = |model: &IrtEstimates| {
            let reference_sd = model.fit.parameters.latent_sd(0);
            model
                .fit
                .compute_eap_scores(comparison.person_count())
                .into_iter()
                .map(move |score| score.mean / reference_sd)
        };
        let pairs = compute_scores(&unadjusted).zip(compute_scores(&adjusted)).enumerate();
        let score_pairs = pairs
            .map(|(person, (before, after))| ScorePair { before, after, weight: comparison.weight(person) })
            .collect_vec();
        let largest_change = find_largest_change(&score_pairs);
        let bin_width =
            [0.005, 0.01, 0.02, 0.05, 0.1, 0.2].into_iter().find(|width| largest_change < 15.0 * width).unwrap_or(0.5);

        let mut results = EffectResults::default();
        results.measures.extend(self.summarize_changes(&score_pairs, None));
        for (group, persons) in comparison.group_members.iter().enumerate() {
            let group_pairs = persons.iter().map(|&person| score_pairs[person as usize]).collect_vec();
            results.measures.extend(self.summarize_changes(&group_pairs, Some(group)));
            for (kind, model) in [(MeasureKind::MeanUnadjusted, &unadjusted), (MeasureKind::MeanAdjusted, &adjusted)] {
                let (mean, reference_sd) = (model.fit.parameters.latent_mean(group), model.fit.parameters.latent_sd(0));
                let measure = EffectMeasure::new(None, kind, mean / reference_sd, group);
                results.measures.push(match group {
                    0 => measure,
                    _ => measure.with_wald_interval(
                        model.compute_latent_standard_errors(group)[0] / reference_sd,
                        comparison.compute_critical_value(),
                    ),
                });
            }
            let bins = group_pairs.iter().map(|pair| ((pair.after - pair.before) / bin_width).round() as i32);
            results.score_changes.extend(bins.sorted().dedup_with_count().map(|(person_count, bin)| {
                let range = [-0.5, 0.5].map(|offset| (f64::from(bin) + offset) * bin_width);
                ScoreChangeBin { group, range, person_count }
            }));
        }
        Ok(results)
    }

    fn requires_test(&self) -> bool {
        true
    }

    fn supports_pooled_test(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<(), InvalidOption> {
        let message = format!(
            "must be from -{MAX_CUTOFF} to {MAX_CUTOFF}, because it is a trait score in standard deviations of the \
             reference group. For a cutoff on the sum score, use `kind: sum_cutoff`"
        );
        InvalidOption::require(self.cutoff.abs() <= MAX_CUTOFF, "cutoff", message)
    }
}

impl Impact {
    /// `score_pairs` are those of the persons in `group`, or of all persons.
    fn summarize_changes(&self, score_pairs: &[ScorePair], group: Option<usize>) -> [EffectMeasure; 5] {
        let total_weight: f64 = score_pairs.iter().map(|pair| pair.weight).sum();
        let measure_proportion = |kind, predicate: &dyn Fn(f64, f64) -> bool| {
            let selected = score_pairs.iter().filter(|pair| predicate(pair.before, pair.after));
            EffectMeasure::new(None, kind, selected.fold(0.0, |sum, pair| sum + pair.weight) / total_weight, group)
        };
        let cutoff = self.cutoff;
        [
            measure_proportion(MeasureKind::MovedHalf, &|before, after| (after - before).abs() >= 0.5),
            measure_proportion(MeasureKind::MovedOne, &|before, after| (after - before).abs() >= 1.0),
            EffectMeasure::new(None, MeasureKind::LargestChange, find_largest_change(score_pairs), group),
            measure_proportion(MeasureKind::CrossedUp, &|before, after| before < cutoff && after >= cutoff)
                .with_cutoff(cutoff),
            measure_proportion(MeasureKind::CrossedDown, &|before, after| before >= cutoff && after < cutoff)
                .with_cutoff(cutoff),
        ]
    }
}

fn find_largest_change(score_pairs: &[ScorePair]) -> f64 {
    score_pairs.iter().map(|pair| (pair.after - pair.before).abs()).fold(0.0, f64::max)
}
