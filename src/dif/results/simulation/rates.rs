//! The rows of the simulation tables, computed from tallies.

use itertools::Itertools;

use super::rows::{
    AnchorAccuracyRow, AnchorRateRow, BlockRow, FailureRow, PooledRateRow, RecoveryRow, RejectionRateRow,
};
use super::{ItemTally, count_replications};
use crate::dif::Hypothesis;
use crate::dif::results::define_text_enum;
use crate::simulate::{
    Design, DifIndicators, Generator, ItemTruth, OutcomeSequence, PooledRate, RateEstimate, RecoveryEstimates,
    ReplicationOutcome,
};

define_text_enum! {
    /// An estimand in the `recovery` table, on the scale where the reference group's SD is 1.
    pub enum RecoveredQuantity {
        /// The focal minus the reference thresholds, for uniform DIF with equal slopes.
        Shift = "shift",
        /// The focal minus the reference slope, for nonuniform DIF.
        SlopeDifference = "slope_difference",
    }
}

impl RecoveredQuantity {
    /// The estimand of the item and hypothesis of `tally`, and its true value, if the item's truth defines one.
    pub(super) fn find_true_value(truths: &[ItemTruth], tally: &ItemTally) -> Option<(Self, f64)> {
        match tally.hypothesis {
            Hypothesis::Uniform => Some((Self::Shift, truths[tally.item].shift?)),
            Hypothesis::Nonuniform => Some((Self::SlopeDifference, truths[tally.item].slope_difference?)),
            Hypothesis::Any => None,
        }
    }
}

/// The rate of each tally, separately for the replications in which its item has DIF and for the others.
fn estimate_rates<'a>(
    tallies: &'a [ItemTally],
    dif: &'a DifIndicators,
) -> impl Iterator<Item = (&'a ItemTally, bool, RateEstimate)> {
    tallies.iter().flat_map(move |tally| {
        dif.list_states(tally.item).map(move |has_dif| {
            let outcomes = tally.outcomes.iter().zip(dif.iter_item(tally.item));
            let outcomes = outcomes.filter_map(|(outcome, state)| (state == has_dif).then_some(outcome));
            (tally, has_dif, RateEstimate::from_outcomes(&outcomes.collect()))
        })
    })
}

/// The rows for one anchor selection or test in one condition.
#[derive(Default)]
pub struct SimulationRows {
    pub rejection_rates: Vec<RejectionRateRow>,
    pub recovery: Vec<RecoveryRow>,
    pub failures: Vec<FailureRow>,
    pub anchor_rates: Vec<AnchorRateRow>,
    pub anchor_accuracy: Vec<AnchorAccuracyRow>,
}

impl SimulationRows {
    /// Summarises the tallies of a test.
    pub fn for_test(
        tallies: &[ItemTally],
        generator: &Generator,
        dif: &DifIndicators,
        includes_recovery: bool,
    ) -> Self {
        let design = generator.design();
        let create_rate_row = |(tally, has_dif, estimate): (&ItemTally, bool, RateEstimate)| RejectionRateRow {
            item: design.items[tally.item].clone(),
            hypothesis: tally.hypothesis,
            has_dif,
            attempted: estimate.attempted_count,
            failed: estimate.failed_count,
            rate: estimate.rate,
            mc_se: estimate.standard_error,
            anchored: estimate.anchored_count,
        };
        let failures = tallies.iter().flat_map(|tally| tally.outcomes.iter()).filter_map(ReplicationOutcome::failure);
        let recovered = tallies.iter().filter(|tally| includes_recovery && tally.errors.estimate_count > 0);
        let mut recovered = recovered.peekable();
        let truths = recovered.peek().map(|_| generator.iter_truths(1, count_replications(tallies)).collect_vec());
        let truths = truths.unwrap_or_default();
        Self {
            rejection_rates: estimate_rates(tallies, dif).map(create_rate_row).collect(),
            recovery: recovered.filter_map(|tally| create_recovery_row(tally, design, &truths)).collect(),
            failures: failures
                .sorted()
                .dedup_with_count()
                .map(|(count, status)| FailureRow { status, count })
                .collect(),
            ..Self::default()
        }
    }

    /// Summarises the tallies of an anchor selection.
    pub fn for_anchor(tallies: &[ItemTally], design: &Design, dif: &DifIndicators) -> Self {
        let create_rate_row = |(tally, has_dif, estimate): (&ItemTally, bool, RateEstimate)| AnchorRateRow {
            item: design.items[tally.item].clone(),
            has_dif,
            attempted: estimate.attempted_count,
            failed: estimate.failed_count,
            rate: estimate.rate,
            mc_se: estimate.standard_error,
        };
        let accuracy = RateEstimate::from_outcomes(&find_uncontaminated_anchors(tallies, dif));
        let outcomes = tallies.iter().flat_map(|tally| tally.outcomes.iter());
        let selected_count = outcomes.filter(|&outcome| outcome == ReplicationOutcome::Positive).count();
        Self {
            anchor_rates: estimate_rates(tallies, dif).map(create_rate_row).collect(),
            anchor_accuracy: vec![AnchorAccuracyRow {
                attempted: accuracy.attempted_count,
                failed: accuracy.failed_count,
                rate: accuracy.rate,
                mc_se: accuracy.standard_error,
                mean_size: selected_count as f64 / (accuracy.attempted_count - accuracy.failed_count) as f64,
            }],
            ..Self::default()
        }
    }
}

/// `truths` is indexed by replication and item.
fn create_recovery_row(tally: &ItemTally, design: &Design, truths: &[Vec<ItemTruth>]) -> Option<RecoveryRow> {
    let mut estimands = truths.iter().filter_map(|truths| RecoveredQuantity::find_true_value(truths, tally));
    let (quantity, first_value) = estimands.next()?;
    // A shift is the difference of two random thresholds, so it is constant only up to rounding error.
    let truth = if estimands.all(|(_, value)| (value - first_value).abs() < 1e-12) { first_value } else { f64::NAN };
    let RecoveryEstimates { bias: (bias, bias_mc_se), rmse: (rmse, rmse_mc_se), coverage: (coverage, coverage_mc_se) } =
        tally.errors.estimate_recovery();
    let (item, attempted) = (design.items[tally.item].clone(), tally.outcomes.iter().len());
    let failed = attempted - tally.errors.estimate_count;
    Some(RecoveryRow {
        item,
        quantity,
        truth,
        attempted,
        failed,
        bias,
        bias_mc_se,
        rmse,
        rmse_mc_se,
        coverage,
        coverage_mc_se,
    })
}

/// For each replication in the `tallies` of an anchor selection, a positive outcome if no anchor item has DIF.
pub(super) fn find_uncontaminated_anchors(tallies: &[ItemTally], dif: &DifIndicators) -> OutcomeSequence {
    let assume_uncontaminated = |outcome: ReplicationOutcome| {
        outcome.failure().map_or(ReplicationOutcome::Positive, ReplicationOutcome::Failed)
    };
    let mut anchors = tallies[0].outcomes.iter().map(assume_uncontaminated).collect_vec();
    for tally in tallies {
        for (anchor, outcome, has_dif) in
            itertools::izip!(&mut anchors, tally.outcomes.iter(), dif.iter_item(tally.item))
        {
            if has_dif && outcome == ReplicationOutcome::Positive {
                *anchor = ReplicationOutcome::Negative;
            }
        }
    }
    anchors.into_iter().collect()
}

/// The totals of consecutive blocks of `block_size` replications. All tallies start at `first_replication`.
pub fn compute_block_totals(
    anchor_tallies: &[&ItemTally],
    test_tallies: &[&ItemTally],
    first_replication: usize,
    block_size: usize,
) -> Vec<BlockRow> {
    let replication_count =
        anchor_tallies.iter().chain(test_tallies).next().map_or(0, |tally| tally.outcomes.iter().len());
    let create_block = |offset: usize| {
        let (first, replications) = (first_replication + offset, block_size.min(replication_count - offset));
        BlockRow { first, replications, failed: 0, flagged: 0, in_anchor: 0 }
    };
    let mut blocks = (0..replication_count).step_by(block_size).map(create_block).collect_vec();
    let mut add_tally = |tally: &ItemTally, get_positive_count: fn(&mut BlockRow) -> &mut usize| {
        let mut outcomes = tally.outcomes.iter();
        for block in &mut blocks {
            let mut positive_count = 0;
            for outcome in outcomes.by_ref().take(block_size) {
                block.failed += usize::from(outcome.failure().is_some());
                positive_count += usize::from(outcome == ReplicationOutcome::Positive);
            }
            *get_positive_count(block) += positive_count;
        }
    };
    anchor_tallies.iter().for_each(|tally| add_tally(tally, |block| &mut block.in_anchor));
    test_tallies.iter().for_each(|tally| add_tally(tally, |block| &mut block.flagged));
    blocks
}

impl PooledRateRow {
    /// The row of `rate`, multiplied by `scale`, without a published value.
    pub(crate) fn new(rate: &PooledRate, scale: f64) -> Self {
        Self {
            value: rate.rate() * scale,
            mc_se: rate.variance().sqrt() * scale,
            attempted: rate.attempted_count(),
            failed: rate.failed_count(),
            published: f64::NAN,
            z: f64::NAN,
        }
    }

    /// As [`Self::new`], with a `published` value on the same `scale` that was rounded to `digits` decimals.
    /// `published_replication_count` is per condition.
    pub(crate) fn with_published(
        rate: &PooledRate,
        scale: f64,
        published: f64,
        digits: u8,
        published_replication_count: usize,
    ) -> Self {
        let rounding_unit = 0.1f64.powi(digits.into()) / scale;
        let replication_ratio = published_replication_count as f64 / rate.mean_replication_count();
        Self {
            published,
            z: rate.compute_z(published / scale, replication_ratio, rounding_unit),
            ..Self::new(rate, scale)
        }
    }
}
