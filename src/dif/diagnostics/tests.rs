//! The expected thresholds are those that docs/reports.md states. Each is tested from both sides.

use super::rate_summaries::RateMeasure;
use super::*;
use crate::dif::results::{
    AnchorAccuracyRow, EffectRow, FitMeasure, FitRow, GroupSizeRow, IntervalRow, ItemVerdict, PooledRateRow,
    RejectionRateRow, TestRow, VerdictRow,
};
use crate::dif::verdicts::VerdictClass;
use crate::dif::{Hypothesis, MeasureKind, PValueAdjustment};
use crate::models::EstimationStatus;

const NAN: f64 = f64::NAN;

fn get_flag(diagnostic: Option<DiagnosticRow>) -> Option<bool> {
    diagnostic.map(|row| row.flagged)
}

fn build_group(label: Option<&str>, n: Option<usize>) -> GroupSizeRow {
    GroupSizeRow { group: label.map(str::to_owned), reference: false, n }
}

fn build_test_row(hypothesis: Hypothesis, flagged: bool, higher: Option<&str>) -> TestRow {
    TestRow {
        item: "q1".into(),
        hypothesis,
        statistic: NAN,
        df: None,
        p: NAN,
        p_adjusted: NAN,
        flagged,
        estimate: NAN,
        se: NAN,
        status: Ok(()),
        higher: higher.map(str::to_owned),
        shift: NAN,
        shift_se: NAN,
        n: None,
        design_effect: NAN,
        design_df: None,
    }
}

fn check_effect(item: Option<&str>, measure: MeasureKind, value: f64, cutoff: f64) -> Option<DiagnosticRow> {
    let item = item.map(str::to_owned);
    check_effect_size(&EffectRow { item, measure, value, group: None, lower: NAN, upper: NAN, cutoff })
}

#[test]
fn groups_below_200_persons_are_flagged() {
    let flags = [Some(199), Some(200), None].map(|n| get_flag(check_group_size(&build_group(Some("focal"), n))));
    assert_eq!(flags, [Some(true), Some(false), None]);
    assert_eq!(get_flag(check_group_size(&build_group(None, Some(50)))), None, "a continuous covariate");
}

#[test]
fn rmsea_above_point_08_is_flagged() {
    let check = |measure, value| get_flag(check_model_fit(&FitRow { measure, value }));
    assert_eq!([0.08, 0.0801, NAN].map(|value| check(FitMeasure::Rmsea, value)), [Some(false), Some(true), None]);
    assert_eq!(check(FitMeasure::Srmr, 0.5), None);
}

#[test]
fn unadjusted_verdicts_are_flagged_if_any_reports_dif() {
    let build_verdict = |verdict| VerdictRow {
        item: "q1".into(),
        p: NAN,
        p_adjusted: NAN,
        size: NAN,
        lower: NAN,
        upper: NAN,
        verdict,
        group: None,
        higher: None,
        reason: None,
        reference: None,
        signed_size: NAN,
        null_distribution: None,
    };
    let verdicts = [
        ItemVerdict::Tested(VerdictClass::NoDif),
        ItemVerdict::NotTested,
        ItemVerdict::Tested(VerdictClass::Negligible),
    ]
    .map(build_verdict);
    assert_eq!(get_flag(check_adjustment(&verdicts, PValueAdjustment::None)), Some(true));
    assert_eq!(get_flag(check_adjustment(&verdicts[..2], PValueAdjustment::None)), Some(false));
    assert_eq!(get_flag(check_adjustment(&verdicts, PValueAdjustment::Holm)), None);
}

#[test]
fn tests_on_fewer_persons_than_the_sample_are_flagged() {
    let groups = [250, 150].map(|n| build_group(Some("g"), Some(n)));
    let check = |counts: [Option<usize>; 2]| {
        let results = counts.map(|n| TestRow { n, ..build_test_row(Hypothesis::Any, false, None) });
        get_flag(check_test_sample_size(&results, &groups))
    };
    assert_eq!([[Some(400), Some(399)], [Some(400), None], [None, None]].map(check), [Some(true), Some(false), None]);
}

#[test]
fn unadjusted_p_values_below_alpha_are_flagged() {
    let check = |p| {
        let row = TestRow { p, ..build_test_row(Hypothesis::Any, false, None) };
        get_flag(check_unadjusted_significance(&row, 0.01))
    };
    assert_eq!([0.0099, 0.01, NAN].map(check), [Some(true), Some(false), None]);
}

#[test]
fn interval_means_with_p_below_point_05_are_flagged() {
    let check = |p| {
        let (item, group) = ("q1".into(), Some("focal".into()));
        let row = IntervalRow { item, interval: 3, from: 0.0, to: 2.0, group, n: 20, mean: 0.5, statistic: NAN, p };
        get_flag(check_interval_mean(&row))
    };
    assert_eq!([0.0499, 0.05, NAN].map(check), [Some(true), Some(false), None]);
}

#[test]
fn item_effects_above_their_cutoff_are_flagged() {
    let check = |measure, value, cutoff| get_flag(check_effect(Some("q1"), measure, value, cutoff));
    assert_eq!(
        [0.024, 0.0241, NAN].map(|value| check(MeasureKind::Ncdif, value, 0.024)),
        [Some(false), Some(true), None]
    );
    assert_eq!([-1.49, -1.51].map(|value| check(MeasureKind::EtsDelta, value, NAN)), [Some(false), Some(true)]);
    assert_eq!(check(MeasureKind::EtsDelta, 1.2, 1.1), Some(true), "a simulated cutoff replaces the ETS limit");
    assert_eq!(check(MeasureKind::Sids, 9.0, NAN), None);
    assert_eq!(get_flag(check_effect(None, MeasureKind::CrossedUp, 0.9, 0.5)), None);
}

#[test]
fn scale_effects_are_flagged_from_their_threshold_in_either_direction() {
    for (measure, below, threshold) in [(MeasureKind::Stds, 0.0049, 0.005), (MeasureKind::Etssd, 0.199, 0.2)] {
        let rows =
            [0.0, below, -below, threshold, -threshold].map(|value| check_effect(None, measure, value, NAN).unwrap());
        assert_eq!(rows.each_ref().map(|row| row.flagged), [false, false, false, true, true]);
        let (positive, negative) = (Some(StatisticSign::Positive), Some(StatisticSign::Negative));
        assert_eq!(rows.map(|row| row.sign), [None, positive, negative, positive, negative]);
    }
}

#[test]
fn items_without_a_detectable_shift_have_low_power() {
    let rows = [0.4, NAN].map(|shift| check_effect(Some("q1"), MeasureKind::DetectableShift, shift, NAN).unwrap());
    assert_eq!(rows.map(|row| (row.flagged, row.threshold)), [(false, 0.8), (true, 0.8)]);
}

#[test]
fn item_flags_have_no_direction_for_purely_nonuniform_dif() {
    let summarize = |flags: [bool; 3]| {
        let results = [
            build_test_row(Hypothesis::Any, flags[0], Some("focal")),
            build_test_row(Hypothesis::Uniform, flags[1], Some("reference")),
            build_test_row(Hypothesis::Nonuniform, flags[2], None),
        ];
        let [row] = summarize_item_flags(&results).try_into().unwrap();
        let ItemFlagRow { flagged, nonuniform, higher, .. } = row;
        (flagged, nonuniform, higher)
    };
    assert_eq!(summarize([false, false, false]), (false, false, None));
    assert_eq!(summarize([true, false, false]), (true, false, Some("focal".into())));
    assert_eq!(summarize([true, false, true]), (true, true, None));
    assert_eq!(summarize([true, true, true]), (true, true, Some("reference".into())));
}

#[test]
fn item_status_is_ok_if_any_hypothesis_has_a_result() {
    let tested = build_test_row(Hypothesis::Uniform, false, None);
    let failed = TestRow { status: Err(EstimationStatus::NotConverged), ..tested.clone() };
    assert_eq!(summarize_item_flags(&[failed.clone(), tested])[0].status, Ok(()));
    assert_eq!(summarize_item_flags(&[failed])[0].status, Err(EstimationStatus::NotConverged));
}

#[test]
fn rate_summaries_use_the_lower_median_and_skip_untested_items() {
    let build_rate = |(has_dif, rate)| RejectionRateRow {
        item: "q1".into(),
        hypothesis: Hypothesis::Any,
        has_dif,
        attempted: 8,
        failed: 0,
        rate,
        mc_se: NAN,
        anchored: 0,
    };
    let rates = [(true, 1.0), (true, 0.25), (true, 0.75), (true, 0.5), (false, NAN), (false, 0.125)].map(build_rate);
    let get_statistics =
        |row: RateSummaryRow| (row.measure, row.count, [row.median, row.mean, row.lowest, row.highest]);
    assert_eq!(
        summarize_rejection_rates(&rates).into_iter().map(get_statistics).collect::<Vec<_>>(),
        [(RateMeasure::Power, 4, [0.5, 0.625, 0.25, 1.0]), (RateMeasure::TypeIError, 1, [0.125; 4])]
    );

    let accuracy = [NAN, 1.0, 0.0, 0.125].map(|rate| AnchorAccuracyRow {
        attempted: 8,
        failed: 0,
        rate,
        mc_se: NAN,
        mean_size: 4.0,
    });
    assert_eq!(
        summarize_anchor_accuracy(&accuracy).map(get_statistics),
        Some((RateMeasure::AnchorAccuracy, 3, [0.125, 0.375, 0.0, 1.0]))
    );
    assert!(summarize_anchor_accuracy(&accuracy[..1]).is_none());
}

#[test]
fn rates_differ_from_published_values_beyond_three_standard_errors() {
    let rates = [(NAN, NAN), (0.5, 3.0), (0.5, 3.01), (0.5, -3.0), (0.5, -3.01), (0.5, NAN)]
        .map(|(published, z)| PooledRateRow { value: 0.5, mc_se: 0.01, attempted: 100, failed: 0, published, z });
    assert_eq!(
        compare_with_published(&rates).iter().map(|row| (row.row, row.differs)).collect::<Vec<_>>(),
        [(2, Some(false)), (3, Some(true)), (4, Some(false)), (5, Some(true)), (6, None)]
    );
}
