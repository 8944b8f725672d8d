//! Whether a screening cutoff on the sum score has the same meaning in every group (Millsap & Kwok 2004; Gonzalez &
//! Pelham 2021).

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::expected_scores::compute_interval;
use super::sum_scores::{SumScoring, list_item_points};
use super::{DifEffect, EffectContext, EffectResults, compute_se_inflation, validate_replication_count};
use crate::data::Item;
use crate::dif::{EffectMeasure, InvalidOption, MeasureKind};
use crate::models::EstimationStatus;
use crate::models::irt::{IrtParameters, ItemParameters};
use crate::numeric::random::RandomStream;
use crate::numeric::simd::{add_scaled, dot};

/// The measures of each group, in the order of [`CutoffAnalysis::evaluate_group`].
const MEASURES: [MeasureKind; 5] = [
    MeasureKind::CutoffProbability,
    MeasureKind::EquivalentCutoff,
    MeasureKind::PositiveWithDif,
    MeasureKind::PositiveWithoutDif,
    MeasureKind::PositiveDifference,
];

/// A narrower interval belongs to a value that the equality constraints fix, and is not reported.
const MIN_INTERVAL_WIDTH: f64 = 1e-4;

/// Options of the analysis of a screening cutoff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SumCutoff {
    /// The lowest sum score that screens positive.
    pub cutoff: i32,
    /// The points of each item's lowest category. By default, the points are the response codes.
    pub lowest_score: Option<i16>,
    /// The number of parameter draws for the intervals.
    #[serde(default = "get_default_draw_count")]
    pub draws: usize,
}

fn get_default_draw_count() -> usize {
    1000
}

/// A group's sum score at one trait level.
#[derive(Debug)]
pub struct CutoffCurvePoint {
    /// The group.
    pub group: usize,
    /// The trait level.
    pub theta: f64,
    /// The reference group's expected sum score.
    pub reference_sum: f64,
    /// The probability of reaching the cutoff.
    pub probability: f64,
    /// The expected sum score minus `reference_sum`.
    pub difference: f64,
    /// The 95% interval of `difference`.
    pub interval: Option<[f64; 2]>,
}

struct CutoffAnalysis {
    scoring: SumScoring,
    cutoff: i32,
    /// The trait levels of the curves.
    theta: Vec<f64>,
}

impl CutoffAnalysis {
    /// The probability of reaching the cutoff at each of `theta`.
    fn compute_positive_probabilities(&self, items: &[ItemParameters], theta: &[f64]) -> Vec<f64> {
        let mut probabilities = vec![1.0; theta.len()];
        for row in self.scoring.compute_probabilities(items, theta, self.cutoff - 1).chunks(theta.len()) {
            add_scaled(&mut probabilities, -1.0, row);
        }
        probabilities.into_iter().map(|probability| probability.max(0.0)).collect()
    }

    /// The trait level at which the expected sum score is the cutoff, if there is one within 10 SD of 0.
    fn find_cutoff_theta(&self, items: &[ItemParameters], sd: f64) -> Option<f64> {
        let (mut lower_bound, mut width) = (-10.0 * sd, 20.0 * sd);
        for _ in 0..6 {
            width /= 15.0;
            let theta = (0..16).map(|node| lower_bound + width * f64::from(node)).collect_vec();
            let sums = self.scoring.compute_expected_sums(items, &theta);
            lower_bound = theta[sums.iter().position(|&sum| sum >= self.cutoff.into())?.checked_sub(1)?];
        }
        Some(lower_bound + 0.5 * width)
    }

    /// For each group, the values of [`MEASURES`] and then the curve of the differences in expected sum score.
    fn evaluate(&self, parameters: &IrtParameters) -> Vec<Vec<f64>> {
        let reference_items = parameters.group_items(0);
        let cutoff_theta = self.find_cutoff_theta(&reference_items, parameters.latent_sd(0));
        let reference_sums = self.scoring.compute_expected_sums(&reference_items, &self.theta);
        let evaluate_group =
            |group| self.evaluate_group(parameters, group, &reference_items, &reference_sums, cutoff_theta);
        (0..parameters.group_count()).map(evaluate_group).collect()
    }

    fn evaluate_group(
        &self,
        parameters: &IrtParameters,
        group: usize,
        reference_items: &[ItemParameters],
        reference_sums: &[f64],
        cutoff_theta: Option<f64>,
    ) -> Vec<f64> {
        let (items, (nodes, weights)) =
            (parameters.group_items(group), parameters.latent_distribution(group).build_quadrature());
        let [with_dif, without_dif] = [&items[..], reference_items]
            .map(|items| dot(&self.compute_positive_probabilities(items, &nodes), &weights));
        let [probability, equivalent_cutoff] = cutoff_theta.map_or([f64::NAN; 2], |theta| {
            [
                self.compute_positive_probabilities(&items, &[theta])[0],
                self.scoring.compute_expected_sums(&items, &[theta])[0],
            ]
        });
        let mut differences = self.scoring.compute_expected_sums(&items, &self.theta);
        add_scaled(&mut differences, -1.0, reference_sums);
        [&[probability, equivalent_cutoff, with_dif, without_dif, with_dif - without_dif], &differences[..]].concat()
    }
}

impl DifEffect for SumCutoff {
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus> {
        let comparison = context.comparison;
        // The cutoff does not apply to the sum of fewer items.
        comparison.item_map.iter().try_for_each(|(_, item)| item.map(drop))?;
        let model = context.fit_final_model()?;
        let parameters = &model.fit.parameters;
        let analysis = CutoffAnalysis {
            scoring: SumScoring::new(comparison, self.lowest_score),
            cutoff: self.cutoff,
            theta: (-14..=14).map(|node| 0.25 * f64::from(node) * parameters.latent_sd(0)).collect(),
        };
        let draw_parameters =
            model.create_sampler(comparison.collapsed_responses.items(), compute_se_inflation(comparison))?;
        let evaluate_draw = |draw: usize| {
            analysis.evaluate(&draw_parameters(&mut RandomStream::new(0, "difstudy sum cutoff", [], draw as u64)))
        };
        let draws: Vec<_> = (0..self.draws).into_par_iter().map(evaluate_draw).collect();
        let reference_sums = analysis.scoring.compute_expected_sums(&parameters.group_items(0), &analysis.theta);
        let mut results = EffectResults::default();
        for (group, values) in analysis.evaluate(parameters).into_iter().enumerate() {
            let find_interval = |index: usize| {
                let interval = compute_interval(values[index], draws.iter().map(|draw| (draw[group][index], None)));
                Some(interval).filter(|[lower, upper]| upper - lower > MIN_INTERVAL_WIDTH)
            };
            for (index, kind) in MEASURES.into_iter().enumerate() {
                let measure = EffectMeasure::new(None, kind, values[index], group).with_cutoff(self.cutoff.into());
                results.measures.push(EffectMeasure { interval: find_interval(index), ..measure });
            }
            let probabilities =
                analysis.compute_positive_probabilities(&parameters.group_items(group), &analysis.theta);
            results.cutoff_curves.extend(analysis.theta.iter().enumerate().map(|(node, &theta)| CutoffCurvePoint {
                group,
                theta,
                reference_sum: reference_sums[node],
                probability: probabilities[node],
                difference: values[MEASURES.len() + node],
                interval: find_interval(MEASURES.len() + node),
            }));
        }
        Ok(results)
    }

    fn requires_test(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<(), InvalidOption> {
        validate_replication_count(self.draws, "draws", 100)
    }

    fn validate_items(&self, items: &[Item]) -> Result<(), InvalidOption> {
        let points: Option<Vec<_>> = items.iter().map(|item| list_item_points(item, self.lowest_score)).collect();
        let message = "is required, because the response categories are not small integers. Give the points of the lowest \
                       category, such as 0 or 1";
        InvalidOption::require(points.is_some(), "lowest_score", message)?;
        let add_range = |(min, max), points: &Vec<i32>| (min + points[0], max + points[points.len() - 1]);
        let (min_sum, max_sum) = points.iter().flatten().fold((0, 0), add_range);
        let message = format!("must be above {min_sum} and at most {max_sum}, which is the range of the sum score");
        InvalidOption::require(min_sum < self.cutoff && self.cutoff <= max_sum, "cutoff", message)
    }
}
