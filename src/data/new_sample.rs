//! Codes a new file as a finished study coded its own. The file may have a single row, so the checks on a sample that
//! is analysed do not apply.

use std::borrow::Cow;

use indexmap::IndexMap;
use itertools::Itertools;

use super::coding::{check_person_count, select_items, stack_wide_table};
use super::item_rules::ItemRuleTable;
use super::items::code_responses;
use super::person_ids::list_person_ids;
use super::pivot::add_absent_items;
use super::stored_categories::restore_item_rules;
use super::stored_groups::GroupAssigner;
use super::{CodingOptions, DataError, RawTable, Responses, StoredCategories, pivot_to_wide};

/// What a finished study inferred from its rows.
pub(crate) struct StoredCoding {
    /// The categories of each item to score, by item name.
    pub items: IndexMap<String, StoredCategories>,
    /// The name of the grouping.
    pub grouping: String,
    pub group_labels: Vec<String>,
}

/// The coded rows of a new file.
pub(crate) struct NewSample {
    pub responses: Responses,
    /// Each person's id, if the file has the study's id column.
    pub person_ids: Option<Vec<String>>,
    /// Each person's group label, which need not be one of the study's.
    pub person_groups: Vec<Option<String>>,
    /// The name of the grouping and the value, for each value that counts as valid but may be a missing-value code.
    pub sentinels: Vec<(String, f64)>,
}

/// Codes `file` with the study's `options`, except for `filter` and `survey`.
pub(crate) fn code_new_sample(
    file: &RawTable,
    options: &CodingOptions,
    stored: &StoredCoding,
) -> Result<NewSample, Vec<DataError>> {
    let table = build_person_table(file, options, stored).map_err(|error| vec![error])?;
    let id_column = options.id.as_ref().filter(|name| file.find_column(name).is_ok());
    let id_column = id_column.or(options.long.as_ref().map(|long| &long.person));
    let person_ids = id_column.map(|name| list_person_ids(&table, name, true)).transpose();
    let person_ids = person_ids.map_err(|message| vec![DataError::new(&["id"], message)])?;

    let items = select_items(&table, options, id_column, &stored.items.keys().cloned().collect_vec(), &["items"])?;
    // The patterns of `reverse` may match other items in a file with other columns.
    let mut rule_table = ItemRuleTable::new(&table, &CodingOptions { reverse: Vec::new(), ..options.clone() }, &items)?;
    for (index, name) in &items {
        if let Some(categories) = stored.items.get(name) {
            restore_item_rules(&table.columns[*index], &mut rule_table[*index], categories)
                .map_err(|message| vec![DataError::new(&["categories"], message)])?;
        }
    }
    let responses = code_responses(&table, &[items], &rule_table, "items")?.0.swap_remove(0).responses;

    let (item_missing_codes, mut sentinels) = (&rule_table.list_shared_missing_codes(), Vec::new());
    let person_groups = GroupAssigner { table: &table, groupings: &options.groups, item_missing_codes }
        .label_rows(&stored.grouping, &stored.group_labels, &mut sentinels)
        .map_err(|error| vec![error])?;
    Ok(NewSample { responses, person_ids, person_groups, sentinels })
}

/// Applies `wide` or `long`, which gives a table with one row per person and a column for each stored item.
fn build_person_table<'a>(
    file: &'a RawTable,
    options: &CodingOptions,
    stored: &StoredCoding,
) -> Result<Cow<'a, RawTable>, DataError> {
    let mut table = stack_wide_table(file, options)?;
    if let Some(long_format) = &options.long {
        let mut wide_table = pivot_to_wide(&table, long_format)?;
        let response_column = table.find_column(&long_format.answer);
        let response_column = response_column.map_err(|message| DataError::new(&["long", "answer"], message))?;
        add_absent_items(&mut wide_table, response_column, stored.items.keys());
        table = Cow::Owned(wide_table);
    }
    check_person_count(&table)?;
    Ok(table)
}
