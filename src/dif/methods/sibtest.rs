//! SIBTEST (Shealy & Stout 1993), with its extensions to polytomous items (Chang, Mazzeo & Roussos 1996) and to
//! crossing DIF (Li & Stout 1996; Chalmers 2018).

use std::ops::Range;

use itertools::Itertools;
use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DifMethod;
use crate::data::{Note, NoteKind};
use crate::dif::matching::{StudiedItemScoring, SumScoreMatching, format_count_range};
use crate::dif::moments::SampleMoments;
use crate::dif::score_tables::{ScoreLevelTable, Tabulation};
use crate::dif::{
    Comparison, EffectMeasure, Findings, Hypothesis, InvalidOption, ItemIndex, MeasureKind, ModelRequirement,
    TestStatistic,
};
use crate::models::classical::compute_cronbach_alpha;
use crate::models::{EstimationStatus, Model, SamplingCovariance};

/// Options of SIBTEST.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sibtest {
    /// Also test for `any` DIF, separately on each side of the score at which the groups' curves cross.
    pub crossing: bool,
    /// The minimum number of persons in each group at a score level that is used.
    pub min_persons: usize,
}

impl Default for Sibtest {
    fn default() -> Self {
        Self { crossing: false, min_persons: 6 }
    }
}

impl DifMethod for Sibtest {
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::None
    }

    fn hypotheses(&self, _: Option<&Model>) -> Vec<Hypothesis> {
        self.crossing.then_some(Hypothesis::Any).into_iter().chain([Hypothesis::Uniform]).collect()
    }

    fn validate(&self, _: Option<&Model>) -> Result<(), InvalidOption> {
        let message = "must be at least 2, since a variance needs two persons";
        InvalidOption::require(self.min_persons >= 2, "min_persons", message)
    }

    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        anchor: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let (matching, hypotheses) = (SumScoreMatching::new(comparison, anchor), self.hypotheses(model));
        let (item_variances, critical_value) =
            (compute_item_variances(comparison, &matching), comparison.compute_critical_value());
        let mut findings = matching.test_items(studied, &hypotheses, &|item| {
            let tabulation = matching.tabulate_responses(item, StudiedItemScoring::Excluded);
            let booklets = list_booklet_scores(&matching, item, tabulation.table(), &item_variances);
            self.test_item(item, &tabulation, &booklets, critical_value)
                .unwrap_or_else(|status| Findings::from_failure(&[item], &hypotheses, status))
        });
        let used_counts =
            findings.of(Hypothesis::Uniform).filter_map(|(_, statistic)| Some(statistic.ok()?.person_count));
        if let Some(used_range) = format_count_range(used_counts) {
            let text = format!(
                "SIBTEST uses only the scores at which each group has {} or more persons with varying responses: \
                 {used_range} of {} persons.",
                self.min_persons,
                comparison.person_count()
            );
            findings.notes.push(Note::new(NoteKind::PersonsDropped, text));
        }
        findings
    }
}

/// The variance of each item of the matching score, indexed by booklet, group and position in that booklet's items.
fn compute_item_variances(comparison: &Comparison, matching: &SumScoreMatching) -> Vec<Vec<Vec<f64>>> {
    let is_weighted = comparison.is_weighted();
    let compute_for_group = |booklet: usize, persons: &[u32]| {
        let is_in_booklet = |&person: &u32| usize::from(matching.booklets.person_booklets[person as usize]) == booklet;
        let persons = persons.iter().copied().filter(is_in_booklet).collect_vec();
        let compute_moments = |item| comparison.compute_moments(comparison.item_responses(item), &persons);
        matching.iter_items(booklet).map(|item| compute_moments(item).compute_variance(is_weighted)).collect()
    };
    let compute_for_booklet =
        |booklet| matching.complete_cases.iter().map(|persons| compute_for_group(booklet, persons)).collect();
    (0..matching.booklets.len()).map(compute_for_booklet).collect()
}

/// The matching score of one booklet.
struct BookletScore {
    /// Its levels in the studied item's table.
    levels: Range<usize>,
    /// Its Cronbach's alpha in each group.
    reliabilities: Vec<Result<f64, EstimationStatus>>,
}

/// The matching scores of the booklets in which `item` can be matched.
fn list_booklet_scores(
    matching: &SumScoreMatching,
    item: ItemIndex,
    table: &ScoreLevelTable,
    item_variances: &[Vec<Vec<f64>>],
) -> Vec<BookletScore> {
    let describe_booklet = |(booklet, levels): (usize, Range<usize>)| {
        let compute_reliability = |(group, variances): (usize, &Vec<f64>)| {
            let scores = compute_score_moments(&list_response_moments(table, &levels, group));
            let rest_items = matching.iter_items(booklet).zip(variances).filter(|(other, _)| *other != item);
            let rest_variances = SampleMoments::from_values(rest_items.map(|(_, &variance)| variance));
            let score_variance = scores.compute_variance(table.is_weighted);
            match compute_cronbach_alpha(rest_variances.count, rest_variances.sum, score_variance) {
                _ if score_variance.is_nan() || scores.count == 0.0 => Err(EstimationStatus::TooFewPersons),
                reliability if rest_variances.count >= 2.0 && reliability > 0.0 => Ok(reliability),
                _ => Err(EstimationStatus::NotIdentified),
            }
        };
        let reliabilities = item_variances[booklet].iter().enumerate().map(compute_reliability).collect();
        BookletScore { levels, reliabilities }
    };
    let booklet_levels = matching.list_booklet_levels(item).into_iter().enumerate();
    booklet_levels.filter(|(_, levels)| !levels.is_empty()).map(describe_booklet).collect()
}

fn list_response_moments(table: &ScoreLevelTable, levels: &Range<usize>, group: usize) -> Vec<SampleMoments> {
    levels.clone().map(|level| table.compute_moments(level, group)).collect()
}

fn compute_score_moments(responses: &[SampleMoments]) -> SampleMoments {
    SampleMoments::from_frequencies(responses.iter().map(|level| level.count))
}

/// One group's regression of the studied item on the matching score of one booklet.
struct ItemScoreRegression {
    /// The moments of the responses at each matching score.
    responses: Vec<SampleMoments>,
    mean_score: f64,
    reliability: f64,
}

impl ItemScoreRegression {
    /// Kelley's estimate of the true score at an observed `score`.
    fn estimate_true_score(&self, score: usize) -> f64 {
        self.mean_score + self.reliability * (score as f64 - self.mean_score)
    }

    /// The mean response at `score`, extrapolated to `true_score` with the slope between the nearest observed scores on
    /// each side. If one side has none, `score` itself is used for that side.
    fn compute_corrected_mean(&self, score: usize, true_score: f64) -> f64 {
        let is_observed = |other: &usize| self.responses[*other].count > 0.0;
        let below = (0..score).rev().find(is_observed).unwrap_or(score);
        let above = (score + 1..self.responses.len()).find(is_observed).unwrap_or(score);
        let mean_difference = self.responses[above].mean() - self.responses[below].mean();
        let true_score_difference = self.estimate_true_score(above) - self.estimate_true_score(below);
        let slope = if above > below { mean_difference / true_score_difference } else { 0.0 };
        self.responses[score].mean() + slope * (true_score - self.estimate_true_score(score))
    }
}

/// The scores of one booklet at which a focal group is compared with the reference group.
struct UsedScores {
    /// The booklet's levels in the table.
    levels: Range<usize>,
    /// The reliability in the reference and in the focal group. Replicates keep those of the full sample.
    reliabilities: [f64; 2],
    scores: Vec<usize>,
}

/// One focal group's comparison with the reference group.
struct MatchedContrast {
    focal: usize,
    booklets: Vec<UsedScores>,
}

/// The comparison of a focal group with the reference group at one level of the table.
#[derive(Clone, Copy)]
struct LevelDifference {
    level: usize,
    weight: f64,
    /// The focal minus the reference group's corrected mean response.
    difference: f64,
}

impl MatchedContrast {
    /// The differences at all used levels, in ascending order. In a replicate, a level may lose a group and its weight.
    fn compute_differences(&self, table: &ScoreLevelTable) -> Vec<LevelDifference> {
        let mut differences = Vec::new();
        for UsedScores { levels, reliabilities, scores } in &self.booklets {
            let pair = [(0, reliabilities[0]), (self.focal, reliabilities[1])].map(|(group, reliability)| {
                let responses = list_response_moments(table, levels, group);
                ItemScoreRegression { mean_score: compute_score_moments(&responses).mean(), responses, reliability }
            });
            differences.extend(scores.iter().map(|&score| {
                let (level, counts) = (levels.start + score, pair.each_ref().map(|group| group.responses[score].count));
                if counts.iter().any(|&count| count <= 0.0) {
                    return LevelDifference { level, weight: 0.0, difference: 0.0 };
                }
                let true_score = 0.5 * (pair[0].estimate_true_score(score) + pair[1].estimate_true_score(score));
                let [reference_mean, focal_mean] =
                    pair.each_ref().map(|group| group.compute_corrected_mean(score, true_score));
                LevelDifference { level, weight: counts[0] + counts[1], difference: focal_mean - reference_mean }
            }));
        }
        let total_weight: f64 = differences.iter().map(|level| level.weight).sum();
        differences.iter_mut().for_each(|level| level.weight /= total_weight);
        differences
    }

    /// Splits the `differences` of each booklet at its crossing point, and returns the non-empty sides.
    fn split_at_crossing(&self, table: &ScoreLevelTable, differences: &[LevelDifference]) -> Vec<BetaComponent> {
        let mut sides = [Vec::new(), Vec::new()];
        for UsedScores { levels, .. } in &self.booklets {
            let differences = differences.iter().copied().filter(|level| levels.contains(&level.level)).collect_vec();
            let root = self.find_crossing_score(table, levels, &differences);
            for difference in differences {
                sides[usize::from((difference.level - levels.start) as f64 > root)].push(difference);
            }
        }
        sides
            .into_iter()
            .filter(|levels| !levels.is_empty())
            .map(|levels| BetaComponent { focal: self.focal, levels })
            .collect()
    }

    /// The root of a weighted regression line of the differences on the score. A score's weight is its larger group
    /// size if that exceeds 1% of all persons, and an unused score has a difference of zero.
    fn find_crossing_score(
        &self,
        table: &ScoreLevelTable,
        levels: &Range<usize>,
        differences: &[LevelDifference],
    ) -> f64 {
        let counts = levels.clone().map(|level| [0, self.focal].map(|group| table.compute_moments(level, group).count));
        let person_count: f64 = counts.clone().flatten().sum();
        let weights = counts
            .map(|[reference, focal]| reference.max(focal))
            .map(|count| if count > person_count / 100.0 { count } else { 0.0 })
            .collect_vec();
        let scores = SampleMoments::from_frequencies(weights.iter().copied());
        let sum_weighted_differences = |compute_factor: &dyn Fn(f64) -> f64| -> f64 {
            let terms = differences.iter().map(|level| (level.level - levels.start, level.difference));
            terms.map(|(score, difference)| weights[score] * difference * compute_factor(score as f64)).sum()
        };
        let slope = sum_weighted_differences(&|score| score - scores.mean()) / scores.centered_sum_of_squares();
        scores.mean() - sum_weighted_differences(&|_| 1.0) / scores.count / slope
    }
}

/// One focal group's weighted sum of differences over some levels.
struct BetaComponent {
    focal: usize,
    levels: Vec<LevelDifference>,
}

impl BetaComponent {
    fn compute_beta(&self) -> f64 {
        self.compute_beta_from(&self.levels)
    }

    /// The sum over this component's levels of other `differences` of the same contrast.
    fn compute_beta_from(&self, differences: &[LevelDifference]) -> f64 {
        self.pair_levels(differences).map(|(_, level)| level.weight * level.difference).sum()
    }

    fn pair_levels<'a>(
        &'a self,
        others: &'a [LevelDifference],
    ) -> impl Iterator<Item = (&'a LevelDifference, &'a LevelDifference)> {
        self.levels
            .iter()
            .merge_join_by(others, |left, right| left.level.cmp(&right.level))
            .filter_map(itertools::EitherOrBoth::both)
    }

    /// The covariance of two betas in a simple random sample. Those of different focal groups covary through the
    /// reference group's means.
    fn compute_covariance(&self, other: &Self, table: &ScoreLevelTable) -> f64 {
        let compute_term = |(left, right): (&LevelDifference, &LevelDifference)| {
            let compute_variance_of_mean = |group| {
                let responses = table.compute_moments(left.level, group);
                responses.compute_variance(table.is_weighted) / responses.count
            };
            let focal_variance = if self.focal == other.focal { compute_variance_of_mean(self.focal) } else { 0.0 };
            left.weight * right.weight * (compute_variance_of_mean(0) + focal_variance)
        };
        self.pair_levels(&other.levels).map(compute_term).sum()
    }
}

/// The covariance matrix of the betas of `components`, whose focal groups are those of `contrasts`.
fn estimate_covariance(
    components: &[BetaComponent],
    contrasts: &[MatchedContrast],
    tabulation: &Tabulation,
) -> SamplingCovariance {
    let working = DMatrix::from_fn(components.len(), components.len(), |row, column| {
        components[row].compute_covariance(&components[column], tabulation.table())
    });
    let design = tabulation.estimate_covariance(&|table| {
        let differences = contrasts.iter().map(|contrast| contrast.compute_differences(table)).collect_vec();
        components.iter().map(|component| component.compute_beta_from(&differences[component.focal - 1])).collect()
    });
    SamplingCovariance { working, design }
}

impl Sibtest {
    /// Selects the usable scores of each booklet, from the numbers of persons in `counts`.
    fn select_scores(
        &self,
        counts: &ScoreLevelTable,
        booklets: &[BookletScore],
        focal: usize,
    ) -> Result<MatchedContrast, EstimationStatus> {
        let select_in_booklet = |BookletScore { levels, reliabilities }: &BookletScore| {
            let reliabilities = [reliabilities[0]?, reliabilities[focal]?];
            let pair = [0, focal].map(|group| list_response_moments(counts, levels, group));
            let observed_scores =
                (0..levels.len()).filter(|&score| pair.iter().any(|group| group[score].count > 0.0)).collect_vec();
            let is_usable = |&score: &usize| {
                pair.iter().all(|group| {
                    group[score].count >= self.min_persons as f64 && group[score].centered_sum_of_squares() > 0.0
                })
            };
            let scores = observed_scores.into_iter().dropping(1).dropping_back(1).filter(is_usable).collect_vec();
            if scores.is_empty() {
                Err(EstimationStatus::TooFewPersons)
            } else {
                Ok(UsedScores { levels: levels.clone(), reliabilities, scores })
            }
        };
        let (booklets, failures): (Vec<_>, Vec<_>) = booklets.iter().map(select_in_booklet).partition_result();
        match booklets.is_empty() {
            true => Err(failures.first().copied().unwrap_or(EstimationStatus::NoAnchor)),
            false => Ok(MatchedContrast { focal, booklets }),
        }
    }

    fn test_item(
        &self,
        item: ItemIndex,
        tabulation: &Tabulation,
        booklets: &[BookletScore],
        critical_value: f64,
    ) -> Result<Findings, EstimationStatus> {
        let (table, counts) = (tabulation.table(), &tabulation.unweighted);
        let contrasts: Vec<MatchedContrast> =
            (1..table.group_count).map(|focal| self.select_scores(counts, booklets, focal)).try_collect()?;
        let compute_component = |contrast: &MatchedContrast| BetaComponent {
            focal: contrast.focal,
            levels: contrast.compute_differences(table),
        };
        let components = contrasts.iter().map(compute_component).collect_vec();
        let used_cells = components.iter().flat_map(|component| {
            component.levels.iter().flat_map(|level| [(level.level, 0), (level.level, component.focal)])
        });
        let person_count =
            used_cells.sorted().dedup().map(|(level, group)| counts.compute_moments(level, group).count).sum::<f64>()
                as usize;
        let test_jointly = |components: &[BetaComponent], covariance: &SamplingCovariance| {
            TestStatistic::from_wald_test(
                &components.iter().map(BetaComponent::compute_beta).collect_vec(),
                covariance,
                person_count,
            )
        };
        let covariance = estimate_covariance(&components, &contrasts, tabulation);
        let standard_errors = covariance.actual().diagonal().map(f64::sqrt);
        let mut findings = Findings::default();
        findings.measures.extend(components.iter().zip(&standard_errors).map(|(component, &se)| {
            EffectMeasure::new(item, MeasureKind::SibtestBeta, component.compute_beta(), component.focal)
                .with_wald_interval(se, critical_value)
        }));
        if self.crossing {
            let splits = contrasts.iter().zip(&components);
            let splits =
                splits.map(|(contrast, component)| contrast.split_at_crossing(table, &component.levels)).collect_vec();
            findings.measures.extend(splits.iter().map(|sides| {
                let beta = sides[0].compute_beta() - sides.get(1).map_or(0.0, BetaComponent::compute_beta);
                EffectMeasure::new(item, MeasureKind::CrossingBeta, beta.abs(), sides[0].focal)
            }));
            let sides = splits.into_iter().flatten().collect_vec();
            findings.push(
                item,
                Hypothesis::Any,
                test_jointly(&sides, &estimate_covariance(&sides, &contrasts, tabulation)),
            );
        }
        let statistic = test_jointly(&components, &covariance).map(|statistic| match &components[..] {
            [component] => statistic.with_signed_estimate(component.compute_beta(), standard_errors[0]),
            _ => statistic,
        });
        findings.push(item, Hypothesis::Uniform, statistic);
        Ok(findings)
    }
}
