//! The agreement of a study's tests with each other and with expert hypotheses.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{AgreementRow, TestRow, group_rows_by_item};
use crate::dif::direction::has_direction;

/// For each grouping and item, the group that experts expect to score higher, or `None` if they expect no DIF.
type ExpectedDirections = IndexMap<String, IndexMap<String, Option<String>>>;

/// The rows of one test on one data source and grouping, in any order.
pub struct LabeledTestRows<'a> {
    pub data: &'a str,
    pub grouping: &'a str,
    pub test: &'a str,
    /// Whether the data source has responses. Only such sources are pooled.
    pub is_sample: bool,
    pub rows: Vec<TestRow>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ItemKey<'a> {
    /// `None` for all samples pooled.
    data: Option<&'a str>,
    grouping: &'a str,
    item: &'a str,
}

#[derive(Default)]
struct ItemAgreement<'a> {
    tested_by: Vec<&'a LabeledTestRows<'a>>,
    flagged_by: Vec<&'a LabeledTestRows<'a>>,
    higher_groups: IndexSet<&'a str>,
}

/// Returns the rows of each data source, followed by pooled rows for the groupings that were tested in several samples.
/// There are no rows if `expected_directions` is empty and no item has results from two tests.
pub fn compute_agreement(tests: &[LabeledTestRows], expected_directions: &ExpectedDirections) -> Vec<AgreementRow> {
    let items = collect_by_item(tests);
    if expected_directions.is_empty() && items.values().all(|agreement| agreement.tested_by.len() < 2) {
        return Vec::new();
    }
    let pooled_groupings: IndexSet<&str> = items
        .iter()
        .filter(|(_, agreement)| !agreement.tested_by.iter().map(|test| test.data).all_equal())
        .map(|(key, _)| key.grouping)
        .collect();
    let source_items = items.iter().filter(|(key, _)| key.data.is_some());
    let pooled_items = items.iter().filter(|(key, _)| key.data.is_none() && pooled_groupings.contains(key.grouping));
    source_items.chain(pooled_items).map(|(&key, agreement)| create_row(key, agreement, expected_directions)).collect()
}

fn collect_by_item<'a>(tests: &'a [LabeledTestRows]) -> IndexMap<ItemKey<'a>, ItemAgreement<'a>> {
    let mut items: IndexMap<ItemKey, ItemAgreement> = IndexMap::new();
    for test in tests {
        for (item, rows) in group_rows_by_item(&test.rows) {
            let flagged_rows = rows.iter().filter(|row| row.flagged).collect_vec();
            let is_directional = has_direction(flagged_rows.iter().map(|row| row.hypothesis));
            for data in [Some(test.data)].into_iter().chain(test.is_sample.then_some(None)) {
                let agreement = items.entry(ItemKey { data, grouping: test.grouping, item }).or_default();
                agreement.tested_by.extend(rows.iter().any(|row| row.status.is_ok()).then_some(test));
                agreement.flagged_by.extend((!flagged_rows.is_empty()).then_some(test));
                if is_directional {
                    agreement.higher_groups.extend(flagged_rows.iter().filter_map(|row| row.higher.as_deref()));
                }
            }
        }
    }
    items
}

fn create_row(key: ItemKey, agreement: &ItemAgreement, expected_directions: &ExpectedDirections) -> AgreementRow {
    let ItemAgreement { tested_by, flagged_by, higher_groups } = agreement;
    let format_test = |test: &&LabeledTestRows| match key.data {
        Some(_) => test.test.to_owned(),
        None => format!("{}: {}", test.data, test.test),
    };
    let expected_group = expected_directions.get(key.grouping).and_then(|items| items.get(key.item));
    AgreementRow {
        data: key.data.map(str::to_owned),
        grouping: key.grouping.to_owned(),
        item: key.item.to_owned(),
        tested: tested_by.len(),
        flagged: flagged_by.len(),
        flagged_by: (!flagged_by.is_empty()).then(|| flagged_by.iter().map(format_test).join(", ")),
        higher: (!higher_groups.is_empty()).then(|| higher_groups.iter().join(", ")),
        expected: expected_group.map(|group| group.as_deref().unwrap_or("none").to_owned()),
        confirmed: expected_group.map(|group| match group {
            Some(group) => higher_groups.iter().eq([&group.as_str()]),
            None => flagged_by.is_empty(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dif::Hypothesis;

    #[test]
    fn direction_does_not_depend_on_row_adjacency() {
        let item_names = ["crossing", "shifted", "y3", "y4"];
        let create_test_row = |(hypothesis, item): (Hypothesis, &str)| TestRow {
            item: item.into(),
            hypothesis,
            statistic: 1.0,
            df: Some(1),
            p: 0.5,
            p_adjusted: 0.5,
            flagged: item == "shifted" || item == "crossing" && hypothesis != Hypothesis::Uniform,
            estimate: 1.0,
            se: 1.0,
            status: Ok(()),
            higher: Some("focal".into()),
            shift: 1.0,
            shift_se: 1.0,
            n: Some(100),
            design_effect: f64::NAN,
            design_df: None,
        };
        let rows = Hypothesis::ALL.into_iter().cartesian_product(item_names).map(create_test_row).collect_vec();
        let tests = ["first", "second"].map(|test| LabeledTestRows {
            data: "sample",
            grouping: "sex",
            test,
            is_sample: true,
            rows: rows.clone(),
        });
        let agreement = compute_agreement(&tests, &ExpectedDirections::new());
        let actual = agreement.iter().map(|row| (row.flagged, row.higher.as_deref())).collect_vec();
        assert_eq!(actual, [(2, None), (2, Some("focal")), (0, None), (0, None)]);
    }
}
