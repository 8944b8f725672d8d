//! Results from published item parameters and test statistics, without responses.

use itertools::Itertools;

use super::{
    DecisionRule, GroupSizeRow, ItemVerdicts, NullDistribution, ParameterRow, ResultRows, SampleTestResult, to_nonzero,
};
use crate::dif::effects::GroupParameters;
use crate::dif::verdicts::{PrimaryTestEvidence, SizeLimits, compute_sizes_from_parameters};
use crate::dif::{Effect, Findings, Hypothesis, SampleItemIndex, TestStatistic};
use crate::models::EstimationStatus;
use crate::models::irt::LatentDistribution;
use crate::simulate::{Design, GroupDesign, ItemDesign};

/// The rows of `sample` and `parameters`.
pub fn describe_published_parameters(design: &Design) -> ResultRows {
    let mut rows = ResultRows::default();
    for (index, group) in design.groups.iter().enumerate() {
        let label = &group.label;
        rows.group_sizes.push(GroupSizeRow {
            group: Some(label.clone()),
            reference: index == 0,
            n: to_nonzero(group.n),
        });
        let mut add_parameter = |item: Option<&str>, name: &str, value: f64| {
            rows.parameters.push(ParameterRow::new(label, item, name, value, f64::NAN));
        };
        for (name, item) in design.items.iter().zip(&group.items) {
            add_parameter(Some(name), "a", item.a);
            for (number, &threshold) in (1..).zip(&item.b) {
                add_parameter(Some(name), &format!("b{number}"), threshold);
            }
        }
        add_parameter(None, "mean", group.mean);
        add_parameter(None, "sd", group.sd);
    }
    rows
}

/// Computes `effect` from the item parameters in `design`.
pub fn compute_published_effect(design: &Design, effect: &Effect) -> ResultRows {
    let (group_labels, mut rows) = (design.group_labels(), ResultRows::default());
    let results = effect.compute_from_parameters(&list_group_parameters(design), &group_labels);
    rows.add_effect_results(results, &design.coded_items(), &group_labels);
    rows
}

/// Published chi-square statistics for the items of a design.
pub struct PublishedTest<'a> {
    design: &'a Design,
    findings: Findings<SampleItemIndex>,
    all_items_tested: bool,
}

impl<'a> PublishedTest<'a> {
    /// `find_statistic(item, hypothesis)` returns the published chi-square and its degrees of freedom. If
    /// `all_items_tested` is true, an item without a statistic counts as tested and not significant.
    pub fn new(
        design: &'a Design,
        find_statistic: &dyn Fn(usize, Hypothesis) -> Option<(f64, usize)>,
        all_items_tested: bool,
    ) -> Self {
        let (items, person_count) = (0..design.items.len(), design.groups.iter().map(|group| group.n).sum());
        let is_published =
            |&hypothesis: &Hypothesis| items.clone().any(|item| find_statistic(item, hypothesis).is_some());
        let hypotheses = Hypothesis::ALL.into_iter().filter(is_published).collect_vec();
        let create_result = |(item, hypothesis): (usize, Hypothesis)| SampleTestResult {
            item: SampleItemIndex::new(item),
            hypothesis,
            statistic: find_statistic(item, hypothesis)
                .map(|(chi_square, df)| TestStatistic::from_chi_square(chi_square, df, person_count))
                .ok_or(EstimationStatus::NotTested),
        };
        let results = items.cartesian_product(hypotheses).map(create_result).collect();
        Self { design, findings: Findings { results, ..Findings::default() }, all_items_tested }
    }

    /// The rows of `tests`.
    pub fn tabulate_tests(&self, rule: DecisionRule) -> ResultRows {
        let tests = rule.tabulate_tests(&self.findings.results, self.all_items_tested, &self.design.items, &[]);
        ResultRows { tests, ..ResultRows::default() }
    }

    /// The rows of `verdicts`, and the curves of the flagged items.
    pub fn tabulate_verdicts(&self, rule: DecisionRule, limits: SizeLimits) -> ResultRows {
        let (items, group_sizes) =
            (self.design.coded_items(), self.design.groups.iter().map(|group| group.n).collect_vec());
        let evidence = PrimaryTestEvidence::from_reported(&self.findings, items.len(), self.all_items_tested);
        let sizes = compute_sizes_from_parameters(&items, &list_group_parameters(self.design), &group_sizes);
        let verdicts = ItemVerdicts::decide(&evidence, &sizes, rule, limits);
        verdicts.tabulate(&items, &self.design.group_labels(), NullDistribution::Asymptotic)
    }
}

fn list_group_parameters(design: &Design) -> Vec<GroupParameters> {
    let convert_group = |group: &GroupDesign| GroupParameters {
        items: group.items.iter().map(ItemDesign::to_parameters).collect(),
        latent: LatentDistribution::from_normal(group.mean, group.sd),
    };
    design.groups.iter().map(convert_group).collect()
}
