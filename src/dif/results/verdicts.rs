//! The steps from the primary test to the tables `verdicts` and `linking`.

use std::fmt;

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::{
    DecisionRule, LinkingRow, ResultRows, SampleAnchor, TestResults, VerdictRow, define_text_enum, format_group,
    impl_text_column,
};
use crate::data::Item;
use crate::dif::methods::Rmsd;
use crate::dif::verdicts::{
    ItemSizes, LinkingRange, POOLED_GROUP, PrimaryTestEvidence, SizeLimits, UntestedItem, Verdict, VerdictClass,
    compute_linking_ranges, decide_verdicts, estimate_sizes, explain_failure, simulate_p_values,
};
use crate::dif::{Comparison, Hypothesis, Procedure, SampleItemIndex};
use crate::models::EstimationStatus;
use crate::models::irt::IrtModelSpec;

define_text_enum! {
    /// The distribution from which a verdict's p-value is computed.
    pub enum NullDistribution {
        /// The method's asymptotic reference distribution.
        Asymptotic = "textbook",
        /// The distribution of the statistic in simulated samples without DIF.
        Simulated = "simulated",
    }
}

/// The conclusion on an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemVerdict {
    /// The item was tested.
    Tested(VerdictClass),
    /// The item has no test result or no effect size.
    NotTested,
}

impl ItemVerdict {
    /// The value in the `verdict` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tested(class) => class.as_str(),
            Self::NotTested => "not_tested",
        }
    }

    /// Whether the item has significant DIF of any size.
    pub fn is_flagged(self) -> bool {
        matches!(self, Self::Tested(class) if class != VerdictClass::NoDif)
    }

    fn from_name(name: &str) -> Option<Self> {
        if name == Self::NotTested.as_str() {
            Some(Self::NotTested)
        } else {
            VerdictClass::from_name(name).map(Self::Tested)
        }
    }
}

impl fmt::Display for ItemVerdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl_text_column!(ItemVerdict, ItemVerdict::from_name);

/// For each item of the sample, the p-value under the simulated null distribution.
pub type SimulatedPValues = Vec<Result<f64, EstimationStatus>>;

/// Estimates the size of the DIF in each item of the sample.
pub fn estimate_item_sizes(
    comparison: &Comparison,
    model: &IrtModelSpec,
    anchor: &SampleAnchor,
    pooled: Option<&Rmsd>,
) -> Vec<ItemSizes> {
    match anchor.to_screened(comparison) {
        Ok(selection) => estimate_sizes(comparison, model, &selection, pooled),
        Err(status) => {
            comparison.source.sample.items().iter().map(|item| Err(explain_failure(&item.name, status, []))).collect()
        }
    }
}

/// Computes the p-values of the omnibus test from samples that are simulated from `model` without DIF.
pub fn simulate_null_distribution(
    comparison: &Comparison,
    procedure: &Procedure,
    anchor: &SampleAnchor,
    results: &TestResults,
    model: &IrtModelSpec,
    seed: u64,
) -> SimulatedPValues {
    match anchor.to_screened(comparison) {
        Ok(selection) => {
            let statistics = simulate_p_values(procedure, comparison, &selection, &results.omnibus, model, seed);
            statistics.into_iter().map(|statistic| statistic.map(|statistic| statistic.p)).collect()
        }
        Err(status) => vec![Err(status); comparison.source.sample.items().len()],
    }
}

/// The inputs of the verdicts on a sample. None of them depends on the adjustment.
pub struct VerdictInputs<'a> {
    /// The primary test's results.
    pub results: &'a TestResults,
    /// The primary test's explanations for items without a result.
    pub explanations: &'a [Option<UntestedItem>],
    /// The primary test's broadest hypothesis.
    pub hypothesis: Hypothesis,
    /// If present, these replace the p-values of the omnibus test.
    pub simulated_p_values: Option<SimulatedPValues>,
    pub sizes: &'a [ItemSizes],
}

impl VerdictInputs<'_> {
    /// Decides the verdicts, and returns them with their rows.
    pub fn decide(self, comparison: &Comparison, rule: DecisionRule, limits: SizeLimits) -> (ItemVerdicts, ResultRows) {
        let Self { results, explanations, hypothesis, simulated_p_values, sizes } = self;
        let (p_values, null_distribution) = match simulated_p_values {
            Some(p_values) => (p_values, NullDistribution::Simulated),
            None => {
                let broadest_results = results.omnibus.iter().filter(|result| result.hypothesis == hypothesis);
                let p_values = broadest_results.map(|result| result.statistic.map(|statistic| statistic.p));
                (p_values.collect(), NullDistribution::Asymptotic)
            }
        };
        let items = comparison.source.sample.items();
        let p_values = izip!(p_values, explanations, sizes, items).map(|(p, explanation, sizes, item)| {
            // The simulation uses the model of the sizes, so their explanation also covers a failed simulation.
            let explanation = explanation.as_ref().or(sizes.as_ref().err());
            p.map_err(|status| explanation.cloned().unwrap_or_else(|| explain_failure(&item.name, status, [])))
        });
        let evidence = PrimaryTestEvidence::new(p_values.collect(), &results.contrasts, hypothesis);
        let verdicts = ItemVerdicts::decide(&evidence, sizes, rule, limits);
        let rows = verdicts.tabulate(items, &comparison.group_labels, null_distribution);
        (verdicts, rows)
    }
}

/// For each item of the sample, its verdict or the reason why it has none.
#[derive(Serialize, Deserialize)]
pub struct ItemVerdicts(Vec<Result<Verdict, UntestedItem>>);

impl ItemVerdicts {
    pub(super) fn decide(
        evidence: &PrimaryTestEvidence,
        sizes: &[ItemSizes],
        rule: DecisionRule,
        limits: SizeLimits,
    ) -> Self {
        Self(decide_verdicts(evidence, sizes, rule.adjustment, rule.alpha, limits))
    }

    /// The items with moderate or large DIF against a reference group, the largest first.
    pub(super) fn list_moderate_or_large_items(&self) -> Vec<SampleItemIndex> {
        let verdicts = self.0.iter().enumerate().filter_map(|(item, verdict)| Some((item, verdict.as_ref().ok()?)));
        verdicts
            .filter(|(_, verdict)| {
                verdict.class >= VerdictClass::Moderate && verdict.contrast.reference != POOLED_GROUP
            })
            .sorted_by(|(_, left), (_, right)| right.contrast.size.total_cmp(&left.contrast.size))
            .map(|(item, _)| SampleItemIndex::new(item))
            .collect()
    }

    /// The rows of `verdicts`, and the curves of the flagged items.
    pub(super) fn tabulate(
        &self,
        items: &[Item],
        group_labels: &[String],
        null_distribution: NullDistribution,
    ) -> ResultRows {
        let mut rows = ResultRows::default();
        let get_label = |group: Option<usize>| group.map(|group| format_group(group_labels, group));
        for (result, item) in self.0.iter().zip(items) {
            let verdict = result.as_ref().ok();
            let contrast = verdict.map(|verdict| &verdict.contrast);
            let [lower, upper] = contrast.and_then(|contrast| contrast.interval).unwrap_or([f64::NAN; 2]);
            let row = VerdictRow {
                item: item.name.clone(),
                p: verdict.and_then(|verdict| verdict.p).unwrap_or(f64::NAN),
                p_adjusted: verdict.and_then(|verdict| verdict.p_adjusted).unwrap_or(f64::NAN),
                size: contrast.map_or(f64::NAN, |contrast| contrast.size),
                lower,
                upper,
                verdict: verdict.map_or(ItemVerdict::NotTested, |verdict| ItemVerdict::Tested(verdict.class)),
                group: get_label(contrast.map(|contrast| contrast.focal)),
                higher: get_label(contrast.and_then(|contrast| contrast.find_higher_group())),
                reason: result.as_ref().err().map(|untested| untested.explanation.clone()),
                reference: get_label(contrast.map(|contrast| contrast.reference)),
                signed_size: contrast.map_or(f64::NAN, |contrast| contrast.signed_size),
                null_distribution: verdict.map(|_| null_distribution),
            };
            if let Some(contrast) = contrast.filter(|_| row.verdict.is_flagged()) {
                rows.add_curves(&contrast.list_curves(), std::slice::from_ref(&contrast.item), group_labels);
            }
            rows.verdicts.push(row);
        }
        rows
    }
}

/// The rows of `linking`. There are none unless half of the items or more have DIF.
pub fn describe_linking(
    comparison: &Comparison,
    model: &IrtModelSpec,
    anchor: &SampleAnchor,
    verdicts: &ItemVerdicts,
    sizes: &[ItemSizes],
) -> ResultRows {
    // Against pooled parameters each group has its own anchor, and the test adds a note if that is too short.
    let is_pooled = sizes.iter().flatten().flatten().any(|size| size.reference == POOLED_GROUP);
    let (Ok(selection), false) = (anchor.to_screened(comparison), is_pooled) else { return ResultRows::default() };
    let create_row = |range: LinkingRange| LinkingRow {
        group: comparison.group_labels[range.focal].clone(),
        material: range.non_negligible_count,
        tested: range.tested_count,
        confident: range.is_confident,
        difference: range.difference,
        lowest: range.range[0],
        highest: range.range[1],
    };
    let ranges = compute_linking_ranges(comparison, model, &selection, &verdicts.0, sizes);
    ResultRows { linking: ranges.into_iter().map(create_row).collect_vec(), ..ResultRows::default() }
}
