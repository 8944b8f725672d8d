//! The `item_flags` table: one test's results for an item, combined over its hypotheses.

use itertools::Itertools;

use crate::dif::Hypothesis;
use crate::dif::direction::select_flagged_direction;
use crate::dif::results::{TestRow, define_row, group_rows_by_item};
use crate::models::EstimationStatus;

define_row! {
    /// The conclusion of one test on one item.
    "item_flags" [data, grouping, test] pub struct ItemFlagRow {
        /// The item's name.
        pub item: String,
        /// Whether any hypothesis is rejected.
        pub flagged: bool,
        /// Whether the hypothesis of no nonuniform DIF is rejected.
        pub nonuniform: bool,
        /// The group with the higher expected score, if the rejected hypotheses imply a direction.
        pub higher: Option<String>,
        /// `Ok` if any hypothesis has a result, and otherwise the status of the first hypothesis.
        pub status: Result<(), EstimationStatus>,
    }
}

/// Combines the `results` of one test into one row for each item, in order of first appearance.
pub fn summarize_item_flags(results: &[TestRow]) -> Vec<ItemFlagRow> {
    let summarize_item = |(item, rows): (&str, Vec<&TestRow>)| {
        let rejections =
            rows.iter().filter(|row| row.flagged).map(|row| (row.hypothesis, row.higher.as_deref())).collect_vec();
        ItemFlagRow {
            item: item.to_owned(),
            flagged: !rejections.is_empty(),
            nonuniform: rejections.iter().any(|(hypothesis, _)| *hypothesis == Hypothesis::Nonuniform),
            higher: select_flagged_direction(&rejections).map(str::to_owned),
            status: if rows.iter().any(|row| row.status.is_ok()) { Ok(()) } else { rows[0].status },
        }
    };
    group_rows_by_item(results).into_iter().map(summarize_item).collect()
}
