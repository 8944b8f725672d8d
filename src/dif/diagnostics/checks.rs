//! The `diagnostics` table. Each function compares one statistic with its threshold, and returns `None` if its input
//! has no such statistic.

use super::StatisticSign;
use crate::dif::effects::TARGET_POWER;
use crate::dif::methods::ETS_CLASS_C_LIMIT;
use crate::dif::model_selection::MIN_AIC_IMPROVEMENT;
use crate::dif::results::{
    CandidateRow, EffectRow, FitMeasure, FitRow, GroupSizeRow, IntervalRow, RemedyAction, RemedyRow, SurveyRow,
    TestRow, VerdictRow, define_row, define_text_enum,
};
use crate::dif::{Hypothesis, MeasureKind, PValueAdjustment, SizeLimits};

/// A common rule of thumb for the minimum group size in DIF analyses.
const MIN_ADEQUATE_GROUP_SIZE: usize = 200;
/// A variance with fewer degrees of freedom is unreliable by the standards of NCHS (Parker et al. 2017).
const MIN_ADEQUATE_DESIGN_DF: usize = 8;
/// The largest RMSEA that indicates a reasonable fit (Browne & Cudeck 1992).
const MAX_ACCEPTABLE_RMSEA: f64 = 0.08;
/// The conventional threshold for a small standardised mean difference (Cohen 1988).
const SMALL_EFFECT_SIZE: f64 = 0.2;
/// A bias of half a small effect can create or conceal one.
const MAX_NEGLIGIBLE_MEAN_CHANGE: f64 = SMALL_EFFECT_SIZE / 2.0;
/// A smaller difference in expected sum score is 0.00 when rounded to the two decimals that reports show.
const MIN_REPORTED_SCORE_DIFFERENCE: f64 = 0.005;
/// The significance level of the descriptive tests of item means within sum-score intervals.
const INTERVAL_TEST_ALPHA: f64 = 0.05;
/// The largest acceptable proportion of unflagged items whose interval includes large DIF.
const MAX_WIDE_INTERVAL_PROPORTION: f64 = 0.5;

define_text_enum! {
    /// The statistic that a diagnostic compares, and the condition under which it is flagged.
    pub enum DiagnosticKind {
        /// A group's size is below the threshold.
        SmallGroup = "small_group",
        /// The degrees of freedom of the survey design in some group are below the threshold.
        FewClusters = "few_clusters",
        /// The RMSEA of a model exceeds the threshold.
        PoorFit = "poor_fit",
        /// The AIC of a named model exceeds that of the model that `kind: auto` selects by more than the threshold.
        BetterModel = "better_model",
        /// The primary test has no adjustment for multiple testing, and its number of flagged items exceeds 0.
        UnadjustedPValues = "unadjusted_p_values",
        /// The smallest number of persons in a test of an item is below the total sample size.
        ReducedSample = "reduced_sample",
        /// A test's unadjusted p-value is below its significance level.
        SignificantUnadjusted = "significant_unadjusted",
        /// The p-value of a group's item mean in a sum-score interval is below the threshold.
        IntervalDifference = "interval_difference",
        /// An item's absolute effect size exceeds its cutoff.
        OverCutoff = "over_cutoff",
        /// The absolute STDS is at least the threshold.
        SumScoreDifference = "sum_score_difference",
        /// The absolute ETSSD is at least the threshold.
        StandardizedScoreDifference = "standardized_score_difference",
        /// The proportion of the unflagged items whose interval includes large DIF exceeds the threshold.
        WideIntervals = "wide_intervals",
        /// Splitting all items with moderate or large DIF changes a group's mean by more than the threshold.
        MeanChange = "mean_change",
        /// The interval of the effect of DIF on the proportion that reaches a cutoff excludes 0.
        CutoffBias = "cutoff_bias",
        /// No simulated shift of an item reaches the target power. The row has no value.
        LowPower = "low_power",
    }
}

define_row! {
    /// A comparison of a statistic with its threshold. `source` names the test or effect that computed the statistic.
    "diagnostics" [data, grouping, source] pub struct DiagnosticRow {
        /// The type of comparison.
        pub kind: DiagnosticKind,
        /// The item that the statistic describes.
        pub item: Option<String>,
        /// The group that the statistic describes.
        pub group: Option<String>,
        /// The hypothesis of a test.
        pub hypothesis: Option<Hypothesis>,
        /// The measure of an effect size.
        pub measure: Option<MeasureKind>,
        /// The number of a sum-score interval.
        pub interval: Option<usize>,
        /// The statistic.
        pub value: f64,
        /// The threshold.
        pub threshold: f64,
        /// Whether the condition of `kind` is met.
        pub flagged: bool,
        /// The sign of an effect size.
        pub sign: Option<StatisticSign>,
    }
}

impl DiagnosticRow {
    fn new(kind: DiagnosticKind, value: f64, threshold: f64, flagged: bool) -> Self {
        Self {
            kind,
            item: None,
            group: None,
            hypothesis: None,
            measure: None,
            interval: None,
            value,
            threshold,
            flagged,
            sign: None,
        }
    }

    fn flag_if_below(kind: DiagnosticKind, value: f64, threshold: f64) -> Option<Self> {
        (!value.is_nan()).then(|| Self::new(kind, value, threshold, value < threshold))
    }

    fn flag_if_above(kind: DiagnosticKind, value: f64, threshold: f64) -> Option<Self> {
        (!value.is_nan()).then(|| Self::new(kind, value, threshold, value > threshold))
    }
}

/// Flags a small group. A continuous covariate and a group of unknown size have no diagnostic.
pub fn check_group_size(row: &GroupSizeRow) -> Option<DiagnosticRow> {
    let (group, person_count) = (row.group.clone()?, row.n.filter(|&count| count > 0)?);
    let diagnostic =
        DiagnosticRow::flag_if_below(DiagnosticKind::SmallGroup, person_count as f64, MIN_ADEQUATE_GROUP_SIZE as f64)?;
    Some(DiagnosticRow { group: Some(group), ..diagnostic })
}

/// Flags a survey design with few degrees of freedom.
pub fn check_design_df(row: &SurveyRow) -> Option<DiagnosticRow> {
    DiagnosticRow::flag_if_below(DiagnosticKind::FewClusters, row.group_df as f64, MIN_ADEQUATE_DESIGN_DF as f64)
}

/// Flags a high RMSEA.
pub fn check_model_fit(row: &FitRow) -> Option<DiagnosticRow> {
    DiagnosticRow::flag_if_above(DiagnosticKind::PoorFit, row.value, MAX_ACCEPTABLE_RMSEA)
        .filter(|_| row.measure == FitMeasure::Rmsea)
}

/// Flags a named model that fits clearly worse than the selected one of `candidates`.
pub fn check_named_model(candidates: &[CandidateRow]) -> Option<DiagnosticRow> {
    let (named, selected) = (candidates.iter().find(|row| row.specified)?, candidates.iter().find(|row| row.selected)?);
    DiagnosticRow::flag_if_above(DiagnosticKind::BetterModel, named.aic - selected.aic, MIN_AIC_IMPROVEMENT)
}

/// Flags `verdicts` that report DIF without an adjustment for multiple testing.
pub fn check_adjustment(verdicts: &[VerdictRow], adjustment: PValueAdjustment) -> Option<DiagnosticRow> {
    let flagged_count = verdicts.iter().filter(|row| row.verdict.is_flagged()).count();
    DiagnosticRow::flag_if_above(DiagnosticKind::UnadjustedPValues, flagged_count as f64, 0.0)
        .filter(|_| adjustment == PValueAdjustment::None)
}

/// Flags `verdicts` in which the intervals of most unflagged items include large DIF.
pub fn check_interval_widths(verdicts: &[VerdictRow], limits: SizeLimits) -> Option<DiagnosticRow> {
    let unflagged = verdicts.iter().filter(|row| !row.verdict.is_flagged() && !row.upper.is_nan());
    let wide_count = unflagged.clone().filter(|row| row.upper >= limits.large).count();
    let proportion = wide_count as f64 / unflagged.count() as f64;
    DiagnosticRow::flag_if_above(DiagnosticKind::WideIntervals, proportion, MAX_WIDE_INTERVAL_PROPORTION)
}

/// Flags a test that used fewer persons than `groups` contain for at least one item.
pub fn check_test_sample_size(results: &[TestRow], groups: &[GroupSizeRow]) -> Option<DiagnosticRow> {
    let min_person_count = results.iter().filter_map(|row| row.n).min()?;
    let total_count: usize = groups.iter().filter_map(|group| group.n).sum();
    DiagnosticRow::flag_if_below(DiagnosticKind::ReducedSample, min_person_count as f64, total_count as f64)
}

/// Flags a p-value that is below `alpha` before adjustment.
pub fn check_unadjusted_significance(row: &TestRow, alpha: f64) -> Option<DiagnosticRow> {
    let diagnostic = DiagnosticRow::flag_if_below(DiagnosticKind::SignificantUnadjusted, row.p, alpha)?;
    Some(DiagnosticRow { item: Some(row.item.clone()), hypothesis: Some(row.hypothesis), ..diagnostic })
}

/// Flags an item mean that differs from the reference group's within a sum-score interval.
pub fn check_interval_mean(row: &IntervalRow) -> Option<DiagnosticRow> {
    let diagnostic = DiagnosticRow::flag_if_below(DiagnosticKind::IntervalDifference, row.p, INTERVAL_TEST_ALPHA)?;
    let (item, group) = (Some(row.item.clone()), row.group.clone());
    Some(DiagnosticRow { item, group, interval: Some(row.interval), ..diagnostic })
}

/// Flags a group difference that depends on the treatment of the items with moderate or large DIF.
pub fn check_remedy(row: &RemedyRow) -> Option<DiagnosticRow> {
    let diagnostic =
        DiagnosticRow::flag_if_above(DiagnosticKind::MeanChange, row.change.abs(), MAX_NEGLIGIBLE_MEAN_CHANGE)?;
    (row.action == RemedyAction::Split && row.item.is_none())
        .then(|| DiagnosticRow { group: Some(row.group.clone()), ..diagnostic })
}

/// Flags an item's effect size above its cutoff, a non-negligible effect on the sum score, or low power.
pub fn check_effect_size(row: &EffectRow) -> Option<DiagnosticRow> {
    let magnitude = row.value.abs();
    let flag_if_at_least = |kind, threshold| DiagnosticRow::new(kind, row.value, threshold, magnitude >= threshold);
    let flag_if_over = |cutoff| DiagnosticRow::new(DiagnosticKind::OverCutoff, row.value, cutoff, magnitude > cutoff);
    let diagnostic = match row.measure {
        MeasureKind::DetectableShift => {
            DiagnosticRow::new(DiagnosticKind::LowPower, f64::NAN, TARGET_POWER, row.value.is_nan())
        }
        _ if row.value.is_nan() => return None,
        MeasureKind::Stds => flag_if_at_least(DiagnosticKind::SumScoreDifference, MIN_REPORTED_SCORE_DIFFERENCE),
        MeasureKind::Etssd => flag_if_at_least(DiagnosticKind::StandardizedScoreDifference, SMALL_EFFECT_SIZE),
        MeasureKind::PositiveDifference => {
            DiagnosticRow::new(DiagnosticKind::CutoffBias, row.value, 0.0, row.lower > 0.0 || row.upper < 0.0)
        }
        // The cutoff of a scale-level impact measure is a trait score, not a threshold for the measure.
        _ if row.item.is_none() => return None,
        _ if !row.cutoff.is_nan() => flag_if_over(row.cutoff),
        MeasureKind::EtsDelta => flag_if_over(ETS_CLASS_C_LIMIT),
        _ => return None,
    };
    let (item, group, sign) = (row.item.clone(), row.group.clone(), StatisticSign::from_value(diagnostic.value));
    Some(DiagnosticRow { item, group, measure: Some(row.measure), sign, ..diagnostic })
}
