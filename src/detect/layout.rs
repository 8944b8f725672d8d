//! Recognises exports that do not have exactly one row per person: label rows, test responses, waves and long data.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::profile::ColumnProfile;
use crate::data::column_roles::{self, ColumnRole};
use crate::data::{CellValue, FilterBounds, ListOrMap, LongFormat, RawColumn, RawTable, limits};

/// The rows under the header that describe the columns, as Qualtrics and SurveyMonkey write them.
pub struct LabelRows {
    /// The one-based row numbers in the file.
    pub row_numbers: Vec<usize>,
    /// The text of the first label row, by column name.
    pub wordings: IndexMap<String, String>,
}

/// Finds leading rows in which nearly every categorical column contains text that no other row has.
pub fn find_label_rows(table: &RawTable) -> LabelRows {
    const MAX_LABEL_ROWS: usize = 3;
    let max_distinct_count = (table.row_numbers.len() / 2).min(30);
    let categorical_columns = table
        .columns
        .iter()
        .filter(|column| (2..=max_distinct_count).contains(&column.distinct_values().len()))
        .collect_vec();
    let is_label = |column: &RawColumn, row: usize| {
        let code = CellValue::new(column.cell_text(row));
        code.as_number().is_none() && !code.is_blank() && column.value_counts()[column.value_index(row)] == 1
    };
    let is_label_row = |&row: &usize| {
        let label_count = categorical_columns.iter().filter(|column| is_label(column, row)).count();
        label_count >= 3 && 5 * label_count >= 4 * categorical_columns.len()
    };
    let rows = (0..MAX_LABEL_ROWS.min(table.row_numbers.len())).take_while(is_label_row).collect_vec();
    let labeled_columns =
        table.columns.iter().filter(|column| !rows.is_empty() && !column.cell_text(0).starts_with("{\"ImportId\""));
    LabelRows {
        wordings: labeled_columns.map(|column| (column.name.clone(), column.cell_text(0).to_owned())).collect(),
        row_numbers: rows.into_iter().map(|row| table.row_numbers[row] as usize).collect(),
    }
}

/// A rule under a spec's `filter`, with the reason for it.
#[derive(Clone)]
pub struct RowFilter {
    /// The column's name.
    pub column: String,
    /// The values to keep or to exclude.
    pub rule: ListOrMap<Vec<String>, FilterBounds>,
    /// The explanation for the user.
    pub reason: String,
}

/// Excludes the previews and generated test responses of a Qualtrics export.
pub(super) fn find_preview_filter(table: &RawTable) -> Option<RowFilter> {
    let column = table.columns.iter().find(|column| column.name == "DistributionChannel")?;
    let excluded_values =
        column.distinct_values().filter(|value| ["preview", "test"].contains(value)).map(str::to_owned).collect_vec();
    (1..column.distinct_values().len()).contains(&excluded_values.len()).then(|| RowFilter {
        column: column.name.clone(),
        rule: ListOrMap::Map(FilterBounds { not: excluded_values, ..FilterBounds::default() }),
        reason: "previews and test responses are excluded".to_owned(),
    })
}

/// The columns that are named like an id and have repeated values.
pub(super) fn find_repeated_ids(table: &RawTable) -> impl Iterator<Item = &RawColumn> {
    const MIN_PERSONS: usize = 20;
    let is_repeated =
        |column: &&RawColumn| (MIN_PERSONS..table.row_numbers.len()).contains(&column.distinct_values().len());
    let id_columns =
        table.columns.iter().filter(|column| column_roles::classify_name(&column.name) == Some(ColumnRole::Id));
    id_columns.filter(is_repeated).filter(|column| !column.distinct_values().contains(""))
}

/// Whether no two rows agree in all of `columns`.
fn is_unique_key(columns: &[&RawColumn]) -> bool {
    let mut indices = columns.iter().map(|column| column.value_indices()).collect_vec();
    let mut seen_keys = HashSet::new();
    let next_key = || indices.iter_mut().try_fold(0_u128, |key, indices| Some(key << 32 | indices.next()? as u128));
    std::iter::from_fn(next_key).all(|key| seen_keys.insert(key))
}

/// Whether `column` is functionally dependent on `key`.
fn is_determined_by(column: &RawColumn, key: &RawColumn) -> bool {
    let mut values = vec![None; key.distinct_values().len()];
    key.value_indices().zip(column.value_indices()).all(|(key, value)| *values[key].get_or_insert(value) == value)
}

/// The name of the column of persons who were measured repeatedly, and a filter that keeps their first occasion.
pub(super) fn find_first_occasion(table: &RawTable) -> Option<(String, RowFilter)> {
    const MAX_OCCASIONS: usize = 30;
    let is_occasion = |column: &&RawColumn| {
        column_roles::classify_name(&column.name) == Some(ColumnRole::Occasion)
            && (2..=MAX_OCCASIONS).contains(&column.distinct_values().len())
    };
    let occasions = table.columns.iter().filter(is_occasion).collect_vec();
    let (person, occasion) = find_repeated_ids(table).cartesian_product(occasions).find(|&(person, occasion)| {
        let completes_unique_key =
            |item| is_item_column(item) && is_unique_key(&[person, occasion, item]) && !is_unique_key(&[person, item]);
        is_unique_key(&[person, occasion]) || table.columns.iter().any(completes_unique_key)
    })?;
    // The lowest number, or else the first text in the file.
    let values = occasion.distinct_values().filter(|value| !CellValue::new(value).is_blank());
    let first =
        values.min_by_key(|value| CellValue::new(value).as_number().map_or(i64::MAX, |number| number as i64))?;
    let reason = format!(
        "each `{}` has several rows; to compare the occasions instead, run init with --groups {}",
        person.name, occasion.name
    );
    Some((
        person.name.clone(),
        RowFilter { column: occasion.name.clone(), rule: ListOrMap::List(vec![first.to_owned()]), reason },
    ))
}

fn has_any_word(column: &RawColumn, words: &str) -> bool {
    column_roles::split_words(&column.name).iter().any(|word| column_roles::is_listed(word, words))
}

/// Whether `column` may contain the item names of long data.
fn is_item_column(column: &RawColumn) -> bool {
    let is_text = || {
        column_roles::classify_name(&column.name).is_none()
            && column.distinct_values().all(|text| CellValue::new(text).as_number().is_none())
    };
    (3..=limits::MAX_ITEMS).contains(&column.distinct_values().len())
        && (has_any_word(column, "item itemid items question variable") || is_text())
}

/// The columns of a long-format file, which has one row per response.
pub(super) fn find_long_columns(table: &RawTable) -> Option<LongFormat> {
    /// With more ordinal columns that vary within persons, a row is a set of ratings, not one response.
    const MAX_RESPONSE_COLUMNS: usize = 3;
    let has_repeated_values = |column: &&RawColumn| 2 * column.distinct_values().len() <= table.row_numbers.len();
    let person_columns = find_repeated_ids(table).chain(table.columns.first()).filter(has_repeated_values);
    let item_columns = table.columns.iter().filter(|column| is_item_column(column)).collect_vec();
    person_columns.cartesian_product(item_columns).find_map(|(person, item)| {
        if person.distinct_values().len() < item.distinct_values().len().min(20) || !is_unique_key(&[person, item]) {
            return None;
        }
        let response_columns = table.columns.iter().filter(|column| {
            ColumnProfile::new(0, column).format.is_some()
                && !is_determined_by(column, person)
                && !is_determined_by(column, item)
        });
        let response_columns = response_columns.collect_vec();
        let has_response_name =
            |column: &&&RawColumn| has_any_word(column, "resp response answer value score correct rating");
        let response = response_columns
            .iter()
            .find_or_first(has_response_name)
            .filter(|_| response_columns.len() <= MAX_RESPONSE_COLUMNS)?;
        Some(LongFormat {
            person: person.name.clone(),
            item: item.name.clone(),
            answer: response.name.clone(),
            time: None,
        })
    })
}
