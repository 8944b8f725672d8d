//! The omnibus test and the contrasts on a sample, their adjustment, and the tables `tests` and `contrasts`.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::{ContrastRow, ResultRows, SampleAnchor, TestRow, TrendRow, to_nonzero};
use crate::dif::anchors::AnchorMode;
use crate::dif::verdicts::{UntestedItem, explain_failure};
use crate::dif::{
    Comparison, EffectMeasure, Findings, Hypothesis, ItemTestResult, PValueAdjustment, Procedure, SampleItemIndex,
    TestDecision, TestStatistic, TrendPoint,
};

/// A test result whose item index refers to the sample, before screening.
pub type SampleTestResult = ItemTestResult<SampleItemIndex>;

/// The rule by which p-values become flags.
#[derive(Clone, Copy, serde::Serialize)]
pub struct DecisionRule {
    #[serde(rename = "adjust")]
    pub adjustment: PValueAdjustment,
    pub alpha: f64,
}

/// A procedure and its decision rule.
#[derive(Clone)]
pub struct TestOptions {
    pub procedure: Procedure,
    pub decision_rule: DecisionRule,
    /// The names of the items that are group-specific in the final model, if the results do not select them.
    pub split_items: Option<Vec<String>>,
}

impl DecisionRule {
    /// Returns one decision for each of `results`. A family is the items that have a result for one hypothesis. If
    /// `counts_untested` is true, the other items count towards the family size as non-significant tests.
    pub(super) fn decide_tests(self, results: &[SampleTestResult], counts_untested: bool) -> Vec<TestDecision> {
        let mut decisions = vec![TestDecision { p_adjusted: f64::NAN, flagged: false }; results.len()];
        for hypothesis in Hypothesis::ALL {
            let family = results.iter().positions(|result| result.hypothesis == hypothesis).collect_vec();
            let statistics = family.iter().map(|&index| &results[index].statistic);
            let untested_count = statistics.clone().filter(|statistic| counts_untested && statistic.is_err()).count();
            let tests = statistics
                .map(|statistic| {
                    statistic.map_or((f64::NAN, None), |statistic| (statistic.p, statistic.exceeds_cutoff))
                })
                .collect_vec();
            for (&index, decision) in
                family.iter().zip(self.adjustment.decide_family(&tests, untested_count, self.alpha))
            {
                decisions[index] = decision;
            }
        }
        decisions
    }

    /// Adjusts `results` as in [`Self::decide_tests`], and returns their rows.
    pub fn tabulate_tests(
        self,
        results: &[SampleTestResult],
        counts_untested: bool,
        item_names: &[String],
        group_labels: &[String],
    ) -> Vec<TestRow> {
        let empty_statistic = TestStatistic::empty();
        let create_row = |(result, decision): (&SampleTestResult, TestDecision)| {
            let statistic = result.statistic.as_ref().unwrap_or(&empty_statistic);
            TestRow {
                item: item_names[result.item.index()].clone(),
                hypothesis: result.hypothesis,
                statistic: statistic.value,
                df: statistic.df().and_then(to_nonzero),
                p: statistic.p,
                p_adjusted: decision.p_adjusted,
                flagged: decision.flagged,
                estimate: statistic.estimate,
                se: statistic.se,
                status: result.statistic.map(drop),
                higher: statistic.higher_group.map(|group| group_labels[group].clone()),
                shift: statistic.shift,
                shift_se: statistic.shift_se,
                n: to_nonzero(statistic.person_count),
                design_effect: statistic.design_effect,
                design_df: statistic.design_df(),
            }
        };
        results.iter().zip(self.decide_tests(results, counts_untested)).map(create_row).collect()
    }
}

/// Groups `rows` by the item's name, in order of first appearance.
pub fn group_rows_by_item(rows: &[TestRow]) -> IndexMap<&str, Vec<&TestRow>> {
    let mut rows_by_item: IndexMap<&str, Vec<&TestRow>> = IndexMap::new();
    for row in rows {
        rows_by_item.entry(&row.item).or_default().push(row);
    }
    rows_by_item
}

/// Unadjusted results. Each list has one result for each item of the sample and each hypothesis.
pub struct TestResults {
    /// The test of all groups.
    pub omnibus: Vec<SampleTestResult>,
    /// With more than two groups, the test of each focal group against the reference group.
    pub contrasts: Vec<Vec<SampleTestResult>>,
}

impl TestResults {
    /// Adjusts the omnibus test and each contrast separately, and returns their rows.
    pub fn tabulate(&self, comparison: &Comparison, rule: DecisionRule) -> ResultRows {
        let item_names = comparison.source.sample.items().iter().map(|item| item.name.clone()).collect_vec();
        let tabulate = |results| rule.tabulate_tests(results, false, &item_names, &comparison.group_labels);
        let mut rows = ResultRows { tests: tabulate(&self.omnibus), ..ResultRows::default() };
        for (results, focal) in self.contrasts.iter().zip(comparison.group_labels.iter().skip(1)) {
            rows.contrasts.extend(tabulate(results).into_iter().map(|test| ContrastRow { focal: focal.clone(), test }));
        }
        rows
    }
}

/// The output of [`run_test`].
pub struct TestOutput {
    pub results: TestResults,
    /// For each item of the sample, the explanation if its broadest hypothesis has no result.
    pub explanations: Vec<Option<UntestedItem>>,
    /// The test's effect sizes and notes.
    pub rows: ResultRows,
}

/// Runs the omnibus test and, with a reference and several focal groups, the contrast of each focal group.
pub fn run_test(comparison: &Comparison, procedure: &Procedure, anchor: &SampleAnchor, mode: AnchorMode) -> TestOutput {
    let (selection, items) = (anchor.to_screened(comparison), comparison.source.sample.items());
    let has_contrasts = comparison.contrast_count() > 1 && procedure.as_rmsd().is_none();
    let focal_groups = if has_contrasts { 1..comparison.contrast_count() + 1 } else { 0..0 };
    let test_groups = |focal: Option<usize>| procedure.run_on_sample(comparison, &selection, focal);
    let (omnibus, contrasts) = rayon::join(
        || test_groups(None),
        || focal_groups.into_par_iter().map(Some).map(test_groups).collect::<Vec<_>>(),
    );

    let mut rows = ResultRows::default();
    for measure in merge_measures(&omnibus, &contrasts) {
        rows.add_measure(measure, measure.item.map(|item| &items[item.index()]), &comparison.group_labels);
    }
    rows.trends.extend(omnibus.trends.iter().map(|&TrendPoint { item, value, difference, se }| TrendRow {
        item: items[item.index()].name.clone(),
        value,
        difference,
        se,
    }));
    rows.add_notes(omnibus.notes.iter().unique_by(|note| &note.text));

    let explain = |item: SampleItemIndex, status| {
        explain_failure(&items[item.index()].name, status, omnibus.notes.iter().chain(&comparison.notes))
    };
    let broadest_results = omnibus.of(procedure.find_broadest_hypothesis(mode));
    let explanations = broadest_results.map(|(item, result)| Some(explain(item, result.err()?))).collect();
    let contrasts = contrasts.into_iter().map(|findings| findings.results).collect();
    TestOutput { results: TestResults { omnibus: omnibus.results, contrasts }, explanations, rows }
}

/// The effect sizes of `omnibus`, followed by the group-specific ones that only `contrasts` provide.
fn merge_measures<'a>(
    omnibus: &'a Findings<SampleItemIndex>,
    contrasts: &'a [Findings<SampleItemIndex>],
) -> impl Iterator<Item = &'a EffectMeasure<SampleItemIndex>> {
    let get_key = |measure: &EffectMeasure<SampleItemIndex>| measure.group.map(|_| (measure.item, measure.kind));
    let omnibus_keys: HashSet<_> = omnibus.measures.iter().filter_map(get_key).collect();
    let contrast_measures = contrasts.iter().flat_map(|findings| &findings.measures);
    let is_new = move |measure: &&EffectMeasure<_>| get_key(measure).is_some_and(|key| !omnibus_keys.contains(&key));
    omnibus.measures.iter().chain(contrast_measures.filter(is_new))
}
