//! Reduces the results of a condition's replications to outcomes and sums of estimation errors.

use itertools::izip;

use super::RecoveredQuantity;
use crate::dif::anchors::SelectionOutput;
use crate::dif::results::{
    Analysis, Cell, ColumnType, FromCell, ItemVerdict, SampleTestResult, TestOptions, ToCell, VerdictRow,
};
use crate::dif::verdicts::VerdictClass;
use crate::dif::{AnchorRule, Comparison, Hypothesis, ItemIndex, Procedure};
use crate::models::EstimationStatus;
use crate::simulate::{ErrorSums, Generator, ItemTruth, OutcomeSequence, ReplicationOutcome};

/// The result of an anchor selection or of a test in one replication.
pub enum ReplicationResult {
    /// For each item of the sample, whether it was selected for the anchor, or whether it had a verdict of DIF.
    Outcomes(OutcomeSequence),
    /// The unadjusted omnibus result for each item of the sample and each hypothesis.
    Test(Vec<SampleTestResult>),
}

impl ReplicationResult {
    /// Whether each item's verdict in `analysis` is at least `min_class`.
    pub fn from_verdicts(comparison: &Comparison, analysis: &Analysis, min_class: VerdictClass) -> Self {
        let get_outcome = |row: &VerdictRow| match row.verdict {
            ItemVerdict::Tested(class) if class >= min_class => ReplicationOutcome::Positive,
            ItemVerdict::Tested(_) => ReplicationOutcome::Negative,
            ItemVerdict::NotTested => ReplicationOutcome::Failed(EstimationStatus::NotTested),
        };
        Self::Outcomes(analysis.run_on_comparisons(comparison, comparison).verdicts.iter().map(get_outcome).collect())
    }

    /// Selects the anchor and, if there is a `procedure`, tests the items against it.
    pub fn compute(comparison: &Comparison, rule: &AnchorRule, procedure: Option<&Procedure>) -> Self {
        let selection = rule.select_for_output(comparison, SelectionOutput::ItemsOnly);
        if let Some(procedure) = procedure {
            return Self::Test(procedure.run_on_sample(comparison, &selection, None).results);
        }
        let get_outcome = |(_, screened_item): (_, Result<ItemIndex, _>)| match (&selection, screened_item) {
            (Err(status), _) => ReplicationOutcome::Failed(*status),
            (Ok(selection), _) if selection.items.is_empty() => ReplicationOutcome::Failed(EstimationStatus::NoAnchor),
            (Ok(selection), Ok(item)) if selection.items.contains(&item) => ReplicationOutcome::Positive,
            (Ok(_), _) => ReplicationOutcome::Negative,
        };
        Self::Outcomes(comparison.item_map.iter().map(get_outcome).collect())
    }
}

/// The results for one item and hypothesis over the replications of a condition.
pub struct ItemTally {
    /// The index of the item in the design.
    pub item: usize,
    /// The tested hypothesis; `Any` for an anchor selection.
    pub hypothesis: Hypothesis,
    /// One outcome for each replication.
    pub outcomes: OutcomeSequence,
    /// The estimation errors, if the true value is known.
    pub errors: ErrorSums,
}

impl ItemTally {
    fn new(item: usize, hypothesis: Hypothesis) -> Self {
        Self { item, hypothesis, outcomes: OutcomeSequence::default(), errors: ErrorSums::default() }
    }
}

/// The number of replications in `tallies`.
pub fn count_replications(tallies: &[ItemTally]) -> usize {
    tallies.first().map_or(0, |tally| tally.outcomes.iter().len())
}

/// Appends `replications`, which start at the number `first_replication`, to `tallies`. An empty `tallies` first gets
/// one element for each item and hypothesis.
///
/// # Panics
/// If `replications` are test results and `test` is `None`.
pub fn tally_replications(
    tallies: &mut Vec<ItemTally>,
    (first_replication, replications): (usize, &[ReplicationResult]),
    test: Option<&TestOptions>,
    generator: &Generator,
) {
    match replications.first().filter(|_| tallies.is_empty()) {
        Some(ReplicationResult::Outcomes(_)) => {
            tallies.extend((0..generator.design().items.len()).map(|item| ItemTally::new(item, Hypothesis::Any)));
        }
        Some(ReplicationResult::Test(results)) => {
            tallies.extend(results.iter().map(|result| ItemTally::new(result.item.index(), result.hypothesis)));
        }
        None => {}
    }
    let mut truths = Vec::new();
    for (number, replication) in (first_replication..).zip(replications) {
        match replication {
            ReplicationResult::Outcomes(outcomes) => {
                tallies.iter_mut().zip(outcomes.iter()).for_each(|(tally, outcome)| tally.outcomes.push(outcome));
            }
            ReplicationResult::Test(results) => {
                let test = test.expect("test results require test options");
                if truths.is_empty() || generator.has_random_values() {
                    truths = generator.list_truths(number);
                }
                tally_test(tallies, results, test, &truths);
            }
        }
    }
}

fn tally_test(tallies: &mut [ItemTally], results: &[SampleTestResult], test: &TestOptions, truths: &[ItemTruth]) {
    let decisions = test.decision_rule.decide_tests(results, false);
    for (tally, result, decision) in izip!(tallies, results, decisions) {
        tally.outcomes.push(match result.statistic {
            Err(EstimationStatus::Anchor) => ReplicationOutcome::Anchored,
            Err(status) => ReplicationOutcome::Failed(status),
            Ok(_) if decision.flagged => ReplicationOutcome::Positive,
            Ok(_) => ReplicationOutcome::Negative,
        });
        if let (Ok(statistic), Some((quantity, true_value))) =
            (&result.statistic, RecoveredQuantity::find_true_value(truths, tally))
        {
            // The estimate of nonuniform DIF is a slope difference only for methods that estimate IRT slopes.
            let (estimate, se) = match quantity {
                RecoveredQuantity::SlopeDifference if test.procedure.estimates_slopes() => {
                    (statistic.estimate, statistic.se)
                }
                RecoveredQuantity::SlopeDifference | RecoveredQuantity::Shift => (statistic.shift, statistic.shift_se),
            };
            tally.errors.add_estimate(estimate, se, true_value);
        }
    }
}

impl ToCell for OutcomeSequence {
    const COLUMN_TYPE: ColumnType = ColumnType::Text;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Text(self.as_str())
    }
}

impl FromCell for OutcomeSequence {
    fn from_cell(cell: Cell) -> Option<Self> {
        cell.as_text().and_then(Self::parse)
    }
}
