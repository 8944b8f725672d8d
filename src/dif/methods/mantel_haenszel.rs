//! The Mantel-Haenszel test (Holland & Thayer 1988), with its extensions to polytomous items (Mantel 1963) and to
//! several groups (Landis, Heyman & Koch 1978; Penfield 2001).

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DifMethod;
use super::ets_class::{EtsClass, to_ets_delta};
use crate::dif::matching::{StudiedItemScoring, SumScoreMatching};
use crate::dif::moments::SampleMoments;
use crate::dif::score_tables::{ScoreLevelTable, Tabulation};
use crate::dif::{
    Comparison, EffectMeasure, Findings, Hypothesis, ItemIndex, MeasureKind, ModelRequirement, TestStatistic,
};
use crate::models::{EstimationStatus, Model, SamplingCovariance};

/// Options of the Mantel-Haenszel test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MantelHaenszel {
    /// Apply the continuity correction if there are two groups, two categories and no survey design.
    pub continuity: bool,
    /// Compare the proportions of all categories, ignoring their order. This generalised test detects `any` DIF.
    pub nominal: bool,
}

impl Default for MantelHaenszel {
    fn default() -> Self {
        Self { continuity: true, nominal: false }
    }
}

impl DifMethod for MantelHaenszel {
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::None
    }

    fn hypotheses(&self, _: Option<&Model>) -> Vec<Hypothesis> {
        vec![if self.nominal { Hypothesis::Any } else { Hypothesis::Uniform }]
    }

    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        anchor: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let (matching, hypotheses) = (SumScoreMatching::new(comparison, anchor), self.hypotheses(model));
        let critical_value = comparison.compute_critical_value();
        matching.test_items(studied, &hypotheses, &|item| {
            let tabulation = matching.tabulate_responses(item, StudiedItemScoring::Included);
            let contrasts = self.test_contrasts(&tabulation);
            let statistic = match &contrasts[..] {
                _ if contrasts.iter().any(|(contrast, _)| contrast.variance <= 0.0) => {
                    Err(EstimationStatus::TooFewPersons)
                }
                [(contrast, statistic)] => {
                    let statistic = if self.nominal { compute_generalized_test(&tabulation, true) } else { *statistic };
                    statistic.map(|statistic| contrast.attach_estimate(statistic))
                }
                _ => compute_generalized_test(&tabulation, self.nominal),
            };
            let mut findings = Findings::default();
            findings.push(item, hypotheses[0], statistic);
            for (contrast, statistic) in contrasts.iter().filter(|(contrast, _)| contrast.variance > 0.0) {
                let Ok(statistic) = statistic else { continue };
                findings.measures.extend(contrast.list_measures(item, statistic.p, critical_value));
            }
            findings
        })
    }
}

impl MantelHaenszel {
    /// Each focal group's contrast and its test. Under a survey design, their variances come from the replicates.
    fn test_contrasts(
        &self,
        tabulation: &Tabulation,
    ) -> Vec<(StratifiedContrast, Result<TestStatistic, EstimationStatus>)> {
        let list_contrasts = |table: &ScoreLevelTable| {
            (1..table.group_count).map(|focal| StratifiedContrast::new(table, focal)).collect_vec()
        };
        let list_estimates = |contrast: &StratifiedContrast| {
            [contrast.residual, contrast.smd, contrast.log_odds_ratio.map_or(f64::NAN, |(estimate, _)| estimate)]
        };
        let design_covariance =
            tabulation.estimate_covariance(&|table| list_contrasts(table).iter().flat_map(list_estimates).collect());
        let test_contrast = |mut contrast: StratifiedContrast| {
            let Some((covariance, df)) = &design_covariance else {
                let correction = if self.continuity && contrast.is_dichotomous { 0.5 } else { 0.0 };
                let chi_square = (contrast.residual.abs() - correction).powi(2) / contrast.variance;
                let statistic = TestStatistic::from_chi_square(chi_square, 1, contrast.person_count as usize);
                return (contrast, Ok(statistic));
            };
            let [variance, smd_variance, log_odds_variance] =
                [0, 1, 2].map(|offset| 3 * (contrast.focal - 1) + offset).map(|index| covariance[(index, index)]);
            contrast.smd_se = smd_variance.sqrt();
            contrast.log_odds_ratio = contrast.log_odds_ratio.map(|(estimate, _)| (estimate, log_odds_variance.sqrt()));
            let [working, actual] = [contrast.variance, variance].map(|variance| DMatrix::from_element(1, 1, variance));
            let person_count = StratifiedContrast::new(&tabulation.unweighted, contrast.focal).person_count as usize;
            let covariance = SamplingCovariance { working, design: Some((actual, *df)) };
            let statistic = TestStatistic::from_wald_test(&[contrast.residual], &covariance, person_count);
            (contrast, statistic)
        };
        list_contrasts(tabulation.table()).into_iter().map(test_contrast).collect()
    }
}

/// One focal group against the reference group, over the score levels at which both have persons.
#[derive(Default)]
struct StratifiedContrast {
    focal: usize,
    is_dichotomous: bool,
    person_count: f64,
    /// The focal group's observed minus expected sum of responses.
    residual: f64,
    /// The variance of `residual`.
    variance: f64,
    /// The standardised mean difference (Dorans & Schmitt 1991).
    smd: f64,
    /// The standard error of `smd` (Zwick & Thayer 1996).
    smd_se: f64,
    pooled_sd: f64,
    /// The log of the common odds ratio, reference over focal, and its standard error (Robins, Breslow & Greenland
    /// 1986). `None` unless it is finite.
    log_odds_ratio: Option<(f64, f64)>,
}

impl StratifiedContrast {
    fn new(table: &ScoreLevelTable, focal_group: usize) -> Self {
        let mut contrast = Self { focal: focal_group, is_dichotomous: table.category_count == 2, ..Self::default() };
        let (mut totals, mut focal_count) = ([SampleMoments::default(); 2], 0.0);
        let (mut difference_sum, mut difference_variance) = (0.0, 0.0);
        // R, S and P are the terms of Robins, Breslow & Greenland (1986).
        let (mut r_sum, mut s_sum, mut variance_sums) = (0.0, 0.0, [0.0; 3]);
        for level in 0..table.level_count() {
            let [reference, focal] = [0, focal_group].map(|group| table.compute_moments(level, group));
            totals = [totals[0] + reference, totals[1] + focal];
            if reference.count == 0.0 || focal.count == 0.0 {
                continue;
            }
            let level_size = reference.count + focal.count;
            let (residual, variance) = table.compute_observed_minus_expected(level, focal_group);
            contrast.person_count += level_size;
            contrast.residual += residual;
            contrast.variance += variance;
            focal_count += focal.count;
            difference_sum += focal.count * (focal.mean() - reference.mean());
            difference_variance += (level_size / reference.count).powi(2) * variance;

            let (focal_zeros, reference_zeros) = (focal.count - focal.sum, reference.count - reference.sum);
            let (r, s) = (reference.sum * focal_zeros / level_size, reference_zeros * focal.sum / level_size);
            let p = (reference.sum + focal_zeros) / level_size;
            r_sum += r;
            s_sum += s;
            let variance_terms = [p * r, p * s + (1.0 - p) * r, (1.0 - p) * s];
            variance_sums.iter_mut().zip(variance_terms).for_each(|(sum, term)| *sum += term);
        }
        contrast.smd = difference_sum / focal_count;
        contrast.smd_se = difference_variance.sqrt() / focal_count;
        contrast.pooled_sd = SampleMoments::compute_pooled_sd(&totals, table.is_weighted);
        contrast.log_odds_ratio = (contrast.is_dichotomous && r_sum > 0.0 && s_sum > 0.0).then(|| {
            let [rr_term, rs_term, ss_term] = variance_sums;
            let twice_variance = rr_term / (r_sum * r_sum) + rs_term / (r_sum * s_sum) + ss_term / (s_sum * s_sum);
            (libm::log(r_sum / s_sum), (0.5 * twice_variance).sqrt())
        });
        contrast
    }

    fn attach_estimate(&self, statistic: TestStatistic) -> TestStatistic {
        let (estimate, se) = match self.log_odds_ratio {
            Some((log_odds_ratio, se)) => to_ets_delta(log_odds_ratio, se),
            None if self.is_dichotomous => (f64::NAN, f64::NAN),
            None => (self.smd, self.smd_se),
        };
        // The residual determines the direction, because it is finite even if the odds ratio is not.
        statistic.with_direction(self.residual).with_estimate(estimate, se)
    }

    /// `p` is the p-value of this contrast's test.
    fn list_measures(&self, item: ItemIndex, p: f64, critical_value: f64) -> Vec<EffectMeasure> {
        let create_measure = |kind, value| EffectMeasure::new(item, kind, value, self.focal);
        let mut measures = Vec::new();
        if let Some((log_odds_ratio, se)) = self.log_odds_ratio {
            let (delta, delta_se) = to_ets_delta(log_odds_ratio, se);
            let class = EtsClass::from_delta(delta, delta_se, p).to_value();
            let interval = Some([-critical_value, critical_value].map(|z| libm::exp(log_odds_ratio + z * se)));
            measures.extend([
                create_measure(MeasureKind::EtsDelta, delta).with_wald_interval(delta_se, critical_value),
                create_measure(MeasureKind::EtsClass, class),
                create_measure(MeasureKind::SignedEtsClass, class.copysign(delta)),
                EffectMeasure { interval, ..create_measure(MeasureKind::OddsRatio, libm::exp(log_odds_ratio)) },
            ]);
        }
        measures.push(create_measure(MeasureKind::Smd, self.smd).with_wald_interval(self.smd_se, critical_value));
        if self.pooled_sd > 0.0 {
            let effect_size = self.smd / self.pooled_sd;
            let class = EtsClass::from_effect_size(effect_size, p).to_value().copysign(effect_size);
            measures.push(create_measure(MeasureKind::SmdEffect, effect_size));
            measures.extend((!self.is_dichotomous).then(|| create_measure(MeasureKind::PolytomousClass, class)));
        }
        measures
    }
}

fn has_variation(margin: &[f64]) -> bool {
    margin.iter().filter(|&&count| count > 0.0).count() > 1
}

/// The table of groups by categories at each score level that has persons of two groups.
fn list_level_tables(table: &ScoreLevelTable) -> Vec<DMatrix<f64>> {
    let build_level_table = |level| {
        DMatrix::from_fn(table.group_count, table.category_count, |group, category| {
            table.category_counts(level, group)[category]
        })
    };
    (0..table.level_count())
        .map(build_level_table)
        .filter(|counts| has_variation(counts.column_sum().as_slice()))
        .collect()
}

/// The observed minus expected sum of each row of `category_scores` in each focal group. The group varies fastest.
fn sum_residuals(table: &ScoreLevelTable, category_scores: &DMatrix<f64>) -> Vec<f64> {
    let mut residuals = DMatrix::<f64>::zeros(table.group_count - 1, table.category_count);
    for level in 0..table.level_count() {
        let get_counts = |group| table.category_counts(level, group);
        let group_totals = (0..table.group_count).map(|group| get_counts(group).iter().sum::<f64>()).collect_vec();
        let total: f64 = group_totals.iter().sum();
        for category in (0..table.category_count).filter(|_| total > 0.0) {
            let proportion = (0..table.group_count).map(|group| get_counts(group)[category]).sum::<f64>() / total;
            for focal in 1..table.group_count {
                residuals[(focal - 1, category)] += get_counts(focal)[category] - group_totals[focal] * proportion;
            }
        }
    }
    (residuals * category_scores.transpose()).as_slice().to_vec()
}

/// Tests that, at every score level, all groups have the same mean response or, if `is_nominal`, the same category
/// proportions.
fn compute_generalized_test(tabulation: &Tabulation, is_nominal: bool) -> Result<TestStatistic, EstimationStatus> {
    let table = tabulation.table();
    let (level_tables, category_count) = (list_level_tables(table), table.category_count);
    let category_scores = if is_nominal {
        let margins =
            level_tables.iter().map(DMatrix::row_sum).filter(|margin| has_variation(margin.as_slice())).collect_vec();
        let is_used = |&category: &usize| margins.iter().any(|margin| margin[category] > 0.0);
        let coded_categories = (0..category_count).filter(is_used).skip(1).collect_vec();
        DMatrix::from_fn(coded_categories.len(), category_count, |row, category| {
            f64::from(coded_categories[row] == category)
        })
    } else {
        DMatrix::from_fn(1, category_count, |_, category| category as f64)
    };
    let df = (table.group_count - 1) * category_scores.nrows();
    let mut working = DMatrix::zeros(df, df);
    let compute_multinomial_covariance =
        |proportions: &DVector<f64>| DMatrix::from_diagonal(proportions) - proportions * proportions.transpose();
    for counts in &level_tables {
        let total = counts.sum();
        let (group_proportions, category_proportions) = (counts.column_sum() / total, counts.row_sum_tr() / total);
        let score_covariance =
            &category_scores * compute_multinomial_covariance(&category_proportions) * category_scores.transpose();
        let group_covariance = compute_multinomial_covariance(&group_proportions).remove_row(0).remove_column(0);
        let multiplier = if table.is_weighted { total } else { total * total / (total - 1.0) };
        working += score_covariance.kronecker(&group_covariance) * multiplier;
    }
    let design = tabulation.estimate_covariance(&|table| sum_residuals(table, &category_scores));
    let person_count = list_level_tables(&tabulation.unweighted).iter().map(DMatrix::sum).sum::<f64>() as usize;
    TestStatistic::from_wald_test(
        &sum_residuals(table, &category_scores),
        &SamplingCovariance { working, design },
        person_count,
    )
    .map_err(|status| if status == EstimationStatus::NotIdentified { EstimationStatus::TooFewPersons } else { status })
}
