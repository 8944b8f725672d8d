//! The primary test's p-values, and the explanation for each item that has none.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::data::{Note, NoteKind};
use crate::dif::{Findings, Hypothesis, ItemTestResult, ItemVec, SampleItemIndex};
use crate::models::EstimationStatus;
use crate::numeric::distributions::chi_square_sf;

/// The reason why an item has no verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UntestedItem {
    /// The cause, the responsible item or group, and the remedy, in complete sentences.
    pub explanation: String,
}

/// The primary test's results for each item of a sample.
pub struct PrimaryTestEvidence {
    /// The p-value of the broadest hypothesis; `Ok(None)` if the test is only known not to be significant.
    pub p_values: ItemVec<SampleItemIndex, Result<Option<f64>, UntestedItem>>,
    /// If there are several focal groups, each one's tests against the reference group: a p-value (NaN if missing) and
    /// the decision of a method that uses a cutoff.
    pub contrasts: Vec<ItemVec<SampleItemIndex, (f64, Option<bool>)>>,
}

impl PrimaryTestEvidence {
    /// Combines the omnibus `p_values` with each focal group's results for `hypothesis`.
    pub fn new(
        p_values: Vec<Result<f64, UntestedItem>>,
        contrasts: &[Vec<ItemTestResult<SampleItemIndex>>],
        hypothesis: Hypothesis,
    ) -> Self {
        let list_tests = |results: &Vec<ItemTestResult<SampleItemIndex>>| {
            let statistics =
                results.iter().filter(|result| result.hypothesis == hypothesis).map(|result| result.statistic);
            statistics
                .map(|statistic| statistic.map_or((f64::NAN, None), |test| (test.p, test.exceeds_cutoff)))
                .collect()
        };
        Self {
            p_values: p_values.into_iter().map(|p| p.map(Some)).collect(),
            contrasts: contrasts.iter().map(list_tests).collect(),
        }
    }

    /// Uses the chi-squares that were published for `item_count` items. If an item has no test of any DIF, its uniform
    /// and nonuniform chi-squares are summed, since they partition that test.
    pub fn from_reported(findings: &Findings<SampleItemIndex>, item_count: usize, all_items_tested: bool) -> Self {
        let compute_p = |item: SampleItemIndex| {
            let results = findings.results.iter().filter(|result| result.item == item);
            let mut tests =
                results.filter_map(|result| Some((result.hypothesis, result.statistic.ok()?))).collect_vec();
            if tests.iter().any(|(hypothesis, _)| *hypothesis == Hypothesis::Any) {
                tests.retain(|(hypothesis, _)| *hypothesis == Hypothesis::Any);
            }
            let explanation =
                "No statistic was reported. If the item was tested and not significant, set `all_items_tested: true`.";
            match tests.is_empty() {
                true if all_items_tested => Ok(None),
                true => Err(UntestedItem { explanation: explanation.into() }),
                false => Ok(Some(chi_square_sf(
                    tests.iter().map(|(_, statistic)| statistic.value).sum(),
                    tests.iter().filter_map(|(_, statistic)| statistic.df()).sum(),
                ))),
            }
        };
        Self { p_values: (0..item_count).map(SampleItemIndex::new).map(compute_p).collect(), contrasts: Vec::new() }
    }
}

/// Explains the `status` of the item named `item_name`. A matching note in `notes` takes precedence over the generic
/// text.
pub fn explain_failure<'a>(
    item_name: &str,
    status: EstimationStatus,
    notes: impl IntoIterator<Item = &'a Note>,
) -> UntestedItem {
    let is_applicable =
        |note: &&Note| note.kind() == NoteKind::from(status) && note.item.as_ref().is_none_or(|name| name == item_name);
    let explanation = match notes.into_iter().filter(is_applicable).min_by_key(|note| note.item.is_none()) {
        Some(note) => note.text.clone(),
        None => format!("There is no result, because {status}. {}", suggest_remedy(status)),
    };
    UntestedItem { explanation }
}

fn suggest_remedy(status: EstimationStatus) -> &'static str {
    match status {
        EstimationStatus::Anchor => "To test it, use an anchor whose items are retested, such as the default.",
        EstimationStatus::NegativelyKeyed => "If it is reverse-keyed, list it under `reverse`.",
        EstimationStatus::NoAnchor => {
            "Use a longer anchor, such as the default, of items to which all groups responded."
        }
        EstimationStatus::TooFewPersons => {
            "A sum score needs complete responses and large groups; use `method: likelihood_ratio`."
        }
        EstimationStatus::Heywood | EstimationStatus::Separation => {
            "Merge sparse categories with `recode`, or use `method: likelihood_ratio`."
        }
        EstimationStatus::TooFewClusters => "Merge groups with `labels`, or check `strata` and `clusters`.",
        EstimationStatus::TooLarge => "Give the continuous covariates a `cut`.",
        EstimationStatus::NotIdentified => {
            "Use at least three items that correlate, or `method: likelihood_ratio` with `kind: 1pl`."
        }
        EstimationStatus::NoCommonFactor => "Check that `items` names one scale.",
        _ => "Merge small groups with `labels` or sparse categories with `recode`, or use `kind: 1pl`.",
    }
}
