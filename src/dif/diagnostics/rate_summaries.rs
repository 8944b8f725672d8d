//! The `rate_summaries` table: the distribution of a simulation's rates over its items and conditions.

use itertools::Itertools;

use crate::dif::Hypothesis;
use crate::dif::results::{AnchorAccuracyRow, RejectionRateRow, define_row, define_text_enum};

define_text_enum! {
    /// The rates that a [`RateSummaryRow`] summarises.
    pub enum RateMeasure {
        /// The rejection rates of items with DIF.
        Power = "power",
        /// The rejection rates of items without DIF.
        TypeIError = "type_i_error",
        /// The proportions of anchors that contain no item with DIF.
        AnchorAccuracy = "anchor_accuracy",
    }
}

define_row! {
    /// The summary statistics of the rates of one test or anchor.
    "rate_summaries" [data, anchor, test] pub struct RateSummaryRow {
        /// The type of rate.
        pub measure: RateMeasure,
        /// The hypothesis of a rejection rate.
        pub hypothesis: Option<Hypothesis>,
        /// The number of rates.
        pub count: usize,
        /// The median. For an even `count` it is the lower of the two middle rates, so it is always an observed rate.
        pub median: f64,
        /// The mean.
        pub mean: f64,
        /// The minimum.
        pub lowest: f64,
        /// The maximum.
        pub highest: f64,
        /// The rate over all replications, items and conditions that have a result.
        pub pooled: f64,
        /// The number of trials: replications times items and conditions.
        pub attempted: usize,
        /// The number of trials without a result.
        pub failed: usize,
        /// Whether more than half of the trials have no result.
        pub mostly_failed: bool,
    }
}

/// Summarises the power and the type I error rate of each hypothesis in the `rows` of one test.
pub fn summarize_rejection_rates(rows: &[RejectionRateRow]) -> Vec<RateSummaryRow> {
    let summarize_hypothesis = |hypothesis| {
        [(RateMeasure::Power, true), (RateMeasure::TypeIError, false)].map(|(measure, has_dif)| {
            let selected = rows.iter().filter(|row| row.hypothesis == hypothesis && row.has_dif == has_dif);
            summarize_rates(
                measure,
                Some(hypothesis),
                selected.map(|row| (row.rate, row.attempted, row.failed)).collect(),
            )
        })
    };
    rows.iter().map(|row| row.hypothesis).unique().flat_map(summarize_hypothesis).flatten().collect()
}

/// Summarises the `rows` of one anchor. Returns `None` if it was never selected.
pub fn summarize_anchor_accuracy(rows: &[AnchorAccuracyRow]) -> Option<RateSummaryRow> {
    summarize_rates(
        RateMeasure::AnchorAccuracy,
        None,
        rows.iter().map(|row| (row.rate, row.attempted, row.failed)).collect(),
    )
}

/// Each of `rows` is a rate with its numbers of attempted and of failed replications. An item that was never tested has
/// the rate NaN.
fn summarize_rates(
    measure: RateMeasure,
    hypothesis: Option<Hypothesis>,
    rows: Vec<(f64, usize, usize)>,
) -> Option<RateSummaryRow> {
    let valid_rows = || rows.iter().filter(|(rate, ..)| !rate.is_nan());
    let valid_count: usize = valid_rows().map(|(_, attempted, failed)| attempted - failed).sum();
    let positive_count: f64 = valid_rows().map(|(rate, attempted, failed)| rate * (attempted - failed) as f64).sum();
    let failed: usize = rows.iter().map(|(.., failed)| failed).sum();
    let (pooled, attempted, mostly_failed) =
        (positive_count / valid_count as f64, valid_count + failed, failed > valid_count);
    let mut rates = valid_rows().map(|&(rate, ..)| rate).collect_vec();
    let (count, sum) = (rates.len(), rates.iter().sum::<f64>());
    rates.sort_by(f64::total_cmp);
    let (&lowest, &highest) = (rates.first()?, rates.last()?);
    let (median, mean) = (rates[(count - 1) / 2], sum / count as f64);
    Some(RateSummaryRow {
        measure,
        hypothesis,
        count,
        median,
        mean,
        lowest,
        highest,
        pooled,
        attempted,
        failed,
        mostly_failed,
    })
}
