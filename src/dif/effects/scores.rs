//! Person scores with and without adjustment for DIF, and the conversion of sum scores to them.

use itertools::{Itertools, izip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sum_scores::SumScoring;
use super::{DifEffect, EffectContext, EffectResults};
use crate::data::Responses;
use crate::dif::Comparison;
use crate::dif::results::{AdjustedScoreRow, ConversionRow, ScoringRow};
use crate::models::EstimationStatus;
use crate::models::irt::{
    EapEstimate, IrtFit, ItemFamily, ItemParameters, build_scoring_grid, estimate_eap, estimate_wle,
};

/// The estimator of a person's trait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScoreEstimator {
    /// The posterior mean under a standard normal prior, which is the same for every group.
    #[default]
    Eap,
    /// Warm's weighted likelihood estimate, which has no prior.
    Wle,
    /// The posterior mean under the distribution of the person's group. It is not fair to individuals.
    GroupEap,
}

impl ScoreEstimator {
    /// The estimates of `persons` from fixed `items`. Returns `None` for an estimator that requires a fit.
    pub fn estimate_traits(
        self,
        items: &[ItemParameters],
        responses: &Responses,
        persons: &[usize],
    ) -> Option<Vec<EapEstimate>> {
        match self {
            Self::Eap => Some(estimate_eap(items, responses, persons)),
            Self::Wle => Some(estimate_wle(items, responses, persons)),
            Self::GroupEap => None,
        }
    }

    /// The estimate of each person of `comparison`, in standard deviations of the reference group.
    pub(in crate::dif) fn score_persons(self, comparison: &Comparison, fit: &IrtFit) -> Vec<EapEstimate> {
        let mut scores = vec![EapEstimate::default(); comparison.person_count()];
        for (group, members) in comparison.group_members.iter().enumerate() {
            let persons = members.iter().map(|&person| person as usize).collect_vec();
            match self.estimate_traits(
                &fit.parameters.standardize_items(group),
                &comparison.collapsed_responses,
                &persons,
            ) {
                Some(estimates) => izip!(persons, estimates).for_each(|(person, estimate)| scores[person] = estimate),
                None => {
                    let reference_sd = fit.parameters.latent_sd(0);
                    for (person, EapEstimate { mean, sd }) in fit.compute_group_eap_scores(group) {
                        scores[person] = EapEstimate { mean: mean / reference_sd, sd: sd / reference_sd };
                    }
                }
            }
        }
        scores
    }
}

/// The score on the scale on which the reference group has mean 50 and SD 10.
pub fn to_t_score(theta: f64) -> f64 {
    50.0 + 10.0 * theta
}

/// Options of the person scores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PersonScores {
    /// The estimator.
    pub estimator: ScoreEstimator,
    /// In the conversion table, the points of each item's lowest category. By default, the points are the response codes.
    pub lowest_score: Option<i16>,
}

impl AdjustedScoreRow {
    /// `row` is zero-based.
    pub fn new(row: usize, group: Option<String>, [unadjusted, adjusted]: [Option<EapEstimate>; 2]) -> Self {
        let [[unadjusted, unadjusted_se], [adjusted, adjusted_se]] =
            [unadjusted, adjusted].map(|score| score.map_or([f64::NAN; 2], |score| [score.mean, score.sd]));
        let [unadjusted_t, adjusted_t] = [unadjusted, adjusted].map(to_t_score);
        Self {
            row: row + 1,
            id: None,
            group,
            unadjusted,
            unadjusted_se,
            adjusted,
            adjusted_se,
            unadjusted_t,
            adjusted_t,
        }
    }
}

impl DifEffect for PersonScores {
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus> {
        let comparison = context.comparison;
        let models = [comparison.fit_baseline(context.model_spec)?, context.fit_final_model()?];
        let scores = models.each_ref().map(|model| self.estimator.score_persons(comparison, &model.fit));
        let mut results = EffectResults::default();
        for (label, members) in izip!(&comparison.group_labels, &comparison.group_members) {
            results.person_scores.extend(members.iter().map(|&person| {
                let estimates = scores.each_ref().map(|scores| Some(scores[person as usize]));
                AdjustedScoreRow::new(comparison.sample_rows[person as usize], Some(label.clone()), estimates)
            }));
        }
        results.person_scores.sort_by_key(|score| score.row);

        let scoring = SumScoring::new(comparison, self.lowest_score);
        let groups = comparison.group_labels.iter().enumerate().map(|(group, label)| (&models[1], group, Some(label)));
        for (model, group, label) in [(&models[0], 0, None)].into_iter().chain(groups) {
            let items = model.fit.parameters.standardize_items(group);
            results.conversions.extend(convert_sums(&scoring, &items, label));
            results.scoring.extend(list_scoring_rows(comparison, &items, label));
        }
        Ok(results)
    }

    fn requires_test(&self) -> bool {
        true
    }

    fn supports_pooled_test(&self) -> bool {
        true
    }

    fn has_person_data(&self) -> bool {
        true
    }
}

/// The EAP estimate for each possible sum score (Thissen et al. 1995).
fn convert_sums(scoring: &SumScoring, items: &[ItemParameters], group: Option<&String>) -> Vec<ConversionRow> {
    let (theta, prior) = build_scoring_grid();
    let convert_sum = |(sum, likelihood): (i32, &[f64])| {
        let posterior = izip!(likelihood, &prior).map(|(likelihood, prior)| likelihood * prior).collect_vec();
        let total = Some(posterior.iter().sum::<f64>()).filter(|&total| total > 0.0)?;
        let EapEstimate { mean, sd } =
            EapEstimate::from_posterior(&posterior.iter().map(|mass| mass / total).collect_vec(), &theta);
        Some(ConversionRow { group: group.cloned(), sum, score: mean, se: sd, t: to_t_score(mean) })
    };
    let probabilities = scoring.compute_probabilities(items, &theta, scoring.max_sum);
    izip!(scoring.min_sum.., probabilities.chunks(theta.len())).filter_map(convert_sum).collect()
}

fn list_scoring_rows(comparison: &Comparison, items: &[ItemParameters], group: Option<&String>) -> Vec<ScoringRow> {
    let mut rows = Vec::new();
    for (index, declared, parameters) in izip!(comparison.list_items(), comparison.responses.items(), items) {
        let ranges = &comparison.category_ranges[index];
        rows.extend(declared.categories.iter().enumerate().map(|(position, response)| {
            // An unobserved category is scored as the next lower one.
            let category = ranges.partition_point(|range| *range.start() <= position).saturating_sub(1);
            ScoringRow {
                group: group.cloned(),
                item: declared.name.clone(),
                response: response.clone(),
                category,
                partial_credit: parameters.family == ItemFamily::PartialCredit,
                a: parameters.slope,
                d: category.checked_sub(1).map_or(f64::NAN, |step| parameters.intercepts[step]),
                c: parameters.guessing().unwrap_or(f64::NAN),
                reversal_min: None,
                reversal_max: None,
            }
        }));
    }
    rows
}
