//! Score-based tests of an item's parameters along a variable, from one fit (Merkle & Zeileis 2013).

mod fluctuation;
mod item_scores;
mod partition;

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::fluctuation::ScoreProcess;
use self::item_scores::ItemScores;
use self::partition::{Partition, merge_segments};
use super::{DifMethod, expect_irt_model, list_model_hypotheses};
use crate::data::{CovariateValues, MIN_GROUP_SIZE, MISSING};
use crate::dif::findings::TrendPoint;
use crate::dif::{
    Comparison, EffectMeasure, Findings, Hypothesis, ItemIndex, MeasureKind, ModelRequirement, TestStatistic,
};
use crate::models::irt::IrtFit;
use crate::models::{EstimationStatus, Model};

/// The maximum number of intervals in which an item's difference is estimated.
const MAX_TREND_POINTS: usize = 10;

/// The score-based test has no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScoreTest {}

impl DifMethod for ScoreTest {
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::Irt
    }

    fn hypotheses(&self, model: Option<&Model>) -> Vec<Hypothesis> {
        list_model_hypotheses(model)
    }

    fn controls_type_i_error(&self, _: Option<&Model>) -> bool {
        true
    }

    fn supports_continuous(&self, _: Option<&Model>) -> bool {
        true
    }

    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        anchor: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let (partition, hypotheses) = (Partition::new(comparison), self.hypotheses(model));
        let test_all = || {
            let fit = &comparison.fit_strata(expect_irt_model(model), &partition.strata)?.fit;
            let scores = ItemScores::new(comparison, fit, &partition, [anchor, studied], hypotheses.len() > 1)?;
            let test_item = |(index, &item)| {
                ItemAnalysis::new(comparison, fit, &partition, &scores, index, item).test_hypotheses(&hypotheses)
            };
            Ok(studied.par_iter().enumerate().map(test_item).collect())
        };
        test_all().unwrap_or_else(|status| Findings::from_failure(studied, &hypotheses, status))
    }
}

/// The scores of one studied item.
struct ItemAnalysis<'a> {
    comparison: &'a Comparison,
    partition: &'a Partition,
    scores: &'a ItemScores,
    item: ItemIndex,
    /// The rows of the item's standardised scores.
    rows: Range<usize>,
    cross_products: DMatrix<f64>,
    /// Each segment's total weight of respondents.
    weights: Vec<f64>,
    /// Each segment's information about a shift of the item's intercepts.
    shift_information: Vec<f64>,
    /// The derivative of the mean expected item score with respect to that shift.
    score_derivative: f64,
}

impl<'a> ItemAnalysis<'a> {
    /// `index` is the position of `item` among the studied items.
    fn new(
        comparison: &'a Comparison,
        fit: &IrtFit,
        partition: &'a Partition,
        scores: &'a ItemScores,
        index: usize,
        item: ItemIndex,
    ) -> Self {
        let (responses, rows) = (comparison.item_responses(item), scores.ranges[index].clone());
        let sum_weights = |persons: &Vec<u32>| {
            persons
                .iter()
                .filter(|&&person| responses[person as usize] != MISSING)
                .map(|&person| comparison.weight(person as usize))
                .sum::<f64>()
        };
        let weights = partition.segments.iter().map(sum_weights).collect_vec();
        let (mut shift_information, mut score_derivative) = (vec![0.0; weights.len()], 0.0);
        for (stratum, (persons, products)) in partition.strata.iter().zip(&scores.cross_products[index]).enumerate() {
            let stratum_weight = sum_weights(persons);
            for segment in persons.iter().map(|&person| partition.person_segments[person as usize]) {
                shift_information[segment] =
                    products[(rows.len(), rows.len())] * weights[segment] / stratum_weight.max(f64::MIN_POSITIVE);
            }
            let (parameters, (theta, densities)) = (
                fit.parameters.item(stratum, item.index()),
                fit.parameters.latent_distribution(stratum).build_coarse_quadrature(),
            );
            let derivatives =
                parameters.differentiate_expected_scores(&theta).columns(1, parameters.intercepts.len()).column_sum();
            score_derivative += stratum_weight * derivatives.dot(&DVector::from(densities));
        }
        score_derivative /= weights.iter().sum::<f64>();
        let cross_products = scores.cross_products[index].iter().sum();
        Self { comparison, partition, scores, item, rows, cross_products, weights, shift_information, score_derivative }
    }

    /// The process of the item's standardised scores at `offsets`.
    fn select_process(&self, offsets: Range<usize>) -> ScoreProcess<'_> {
        let (first_row, count) = (self.rows.start + offsets.start, offsets.len());
        ScoreProcess {
            sums: self.scores.sums.rows(first_row, count),
            weights: &self.weights,
            cross_products: self.cross_products.view((offsets.start, offsets.start), (count, count)).into(),
            respondent_count: self.comparison.count_responses(self.item),
            design: self
                .comparison
                .design()
                .map(|design| (design, self.scores.by_person.rows(first_row, count), &self.partition.segments[..])),
        }
    }

    /// The one-step estimate of the expected item score in `segments` minus that of all persons, and its variance in a
    /// simple random sample.
    fn estimate_difference(&self, segments: Range<usize>) -> [f64; 2] {
        let information: f64 = self.shift_information[segments.clone()].iter().sum();
        let score = self.scores.sums.row(self.rows.end).columns_range(segments).sum();
        [self.score_derivative * score / information, self.score_derivative.powi(2) / information]
    }

    /// Adds to `statistic` the difference in expected item score between the segments from `segment` and the earlier
    /// ones.
    fn attach_estimate(&self, statistic: TestStatistic, segment: usize) -> TestStatistic {
        let [lower, upper] =
            [0..segment, segment..self.weights.len()].map(|segments| self.estimate_difference(segments));
        statistic
            .with_signed_estimate(upper[0] - lower[0], ((lower[1] + upper[1]) * get_design_effect(&statistic)).sqrt())
    }

    fn test_hypotheses(&self, hypotheses: &[Hypothesis]) -> Findings {
        let (mut findings, count) = (Findings::default(), self.rows.len());
        let intercept_count = count - usize::from(hypotheses.len() > 1);
        for &hypothesis in hypotheses {
            let process = self.select_process(match hypothesis {
                Hypothesis::Any => 0..count,
                Hypothesis::Uniform => 0..intercept_count,
                Hypothesis::Nonuniform => intercept_count..count,
            });
            let result = match &self.comparison.grouping.values {
                CovariateValues::Categorical { labels, .. } => {
                    let groups = (0..labels.len()).map(|group| group..group + 1).collect_vec();
                    process.test_groups(&groups).map(|statistic| (statistic, (labels.len() == 2).then_some(1)))
                }
                CovariateValues::Continuous(values) => process.test_cutpoints().map(|(statistic, segment)| {
                    if hypothesis == hypotheses[0] {
                        let change_point = values[self.partition.segments[segment][0] as usize];
                        findings.measures.push(EffectMeasure::new(
                            self.item,
                            MeasureKind::ChangePoint,
                            change_point,
                            None,
                        ));
                        findings.trends = self.estimate_trend(values, get_design_effect(&statistic));
                    }
                    (statistic, Some(segment))
                }),
            };
            let statistic: Result<_, EstimationStatus> = result.map(|(statistic, segment)| match segment {
                Some(segment) if hypothesis != Hypothesis::Nonuniform => self.attach_estimate(statistic, segment),
                _ => statistic,
            });
            findings.push(self.item, hypothesis, statistic);
        }
        findings
    }

    /// The item's difference in intervals of the variable that has `values`.
    fn estimate_trend(&self, values: &[f64], design_effect: f64) -> Vec<TrendPoint> {
        let (point_count, mut start) = ((values.len() / (3 * MIN_GROUP_SIZE)).clamp(2, MAX_TREND_POINTS), 0);
        let estimate_point = |run: &[Vec<u32>]| {
            let [difference, variance] = self.estimate_difference(start..start + run.len());
            start += run.len();
            let (persons, responses) =
                (run.iter().flatten().map(|&person| person as usize), self.comparison.item_responses(self.item));
            let respondent_values =
                persons.filter(|&person| responses[person] != MISSING).map(|person| values[person]).collect_vec();
            let value = respondent_values.iter().sum::<f64>() / respondent_values.len() as f64;
            (respondent_values.len() >= MIN_GROUP_SIZE).then(|| TrendPoint {
                item: self.item,
                value,
                difference,
                se: (variance * design_effect).sqrt(),
            })
        };
        merge_segments(&self.partition.segments, point_count).into_iter().filter_map(estimate_point).collect()
    }
}

fn get_design_effect(statistic: &TestStatistic) -> f64 {
    if statistic.design_effect.is_nan() { 1.0 } else { statistic.design_effect }
}
