//! Reshapes long format, with one row per response, to wide format, with one row per person.

use std::collections::HashMap;

use itertools::Itertools;

use super::cell_value::fold_case;
use super::names::{self, quote_text};
use super::person_ids::{KeyIndex, capitalize_text, strip_zero_fraction};
use super::row_selector::RowSelector;
use super::{CellValue, DataError, LongFormat, RawColumn, RawTable, limits};

/// Returns a table with one row per person and time: the person-level columns, then one column per item in natural sort order.
pub(crate) fn pivot_to_wide(table: &RawTable, format: &LongFormat) -> Result<RawTable, DataError> {
    let create_error_at = |key: &'static str| move |message: String| DataError::new(&["long", key], message);
    let person_column = table.find_column(&format.person).map_err(create_error_at("person"))?;
    let item_column = table.find_column(&format.item).map_err(create_error_at("item"))?;
    let response_column = table.find_column(&format.answer).map_err(create_error_at("answer"))?;
    let mut persons = KeyIndex::from_person_ids(person_column).map_err(create_error_at("person"))?;
    if let Some(name) = &format.time {
        let times = table.find_column(name).and_then(|column| KeyIndex::new(column, "a time", strip_zero_fraction));
        persons = persons.cross(&times.map_err(create_error_at("time"))?);
    }
    let items =
        KeyIndex::new(item_column, "an item's name", |name| fold_case(name).into()).map_err(create_error_at("item"))?;
    let (item_count, person_count) = (items.first_rows.len(), persons.first_rows.len());
    if item_count > limits::MAX_ITEMS || item_count * person_count > limits::MAX_CELLS {
        return Err(create_error_at("item")(format!(
            "The file has {item_count} items and {person_count} persons. The limit is {} items and {} cells.",
            limits::MAX_ITEMS,
            limits::MAX_CELLS
        )));
    }
    // For each item, a map from a person's index to the row with that response.
    let mut response_rows = vec![HashMap::new(); item_count];
    for (row_index, (&person, &item)) in persons.key_indices.iter().zip(&items.key_indices).enumerate() {
        if let Some(previous_row) = response_rows[item].insert(person as u32, row_index as u32) {
            return Err(create_error_at("person")(format!(
                "{} both contain the response of {} to {}. Remove one, for example with `filter:`, or name the column of times as `time`.",
                capitalize_text(&person_column.describe_row_pair(previous_row as usize, row_index)),
                quote_text(person_column.cell_text(row_index)),
                quote_text(item_column.cell_text(row_index))
            )));
        }
    }
    let is_person_level = |column: &&RawColumn| column.name != item_column.name && column.name != response_column.name;
    let mut columns =
        table.columns.iter().filter(is_person_level).map(|column| collapse_by_person(column, &persons)).collect_vec();
    let get_item_name = |item: usize| {
        let text = item_column.cell_text(items.first_rows[item]);
        item_column.value_labels.get(&CellValue::new(text)).map_or(text, String::as_str)
    };
    for item in (0..item_count).sorted_by_cached_key(|&item| names::get_natural_sort_key(get_item_name(item))) {
        let row_indices =
            (0..person_count as u32).map(|person| response_rows[item].get(&person).map(|&row| row as usize));
        let mut column = RowSelector::new(row_indices.collect()).select_rows(response_column, get_item_name(item));
        column.label = None;
        columns.push(column);
    }
    let row_numbers = persons.first_rows.iter().map(|&row_index| table.row_numbers[row_index]).collect();
    Ok(RawTable { decimal_mark: table.decimal_mark, ..RawTable::new(columns, row_numbers) })
}

/// Adds an empty column to `table`, a result of [`pivot_to_wide`], for each of `item_names` that had no row.
pub(super) fn add_absent_items<'a>(
    table: &mut RawTable,
    response_column: &RawColumn,
    item_names: impl Iterator<Item = &'a String>,
) {
    let column_names = table.column_names();
    let absent_names = item_names.filter(|name| names::find_index(name, &column_names).is_none()).collect_vec();
    let mut selector = RowSelector::new(vec![None; table.row_numbers.len()]);
    table.columns.extend(absent_names.into_iter().map(|name| selector.select_rows(response_column, name)));
    // A range of items in the options is expanded in column order.
    table.columns.sort_by_cached_key(|column| names::get_natural_sort_key(&column.name));
}

/// Selects each person's first non-blank value of `column`. If a person has two different values, the result has a
/// deferred error.
fn collapse_by_person(column: &RawColumn, persons: &KeyIndex) -> RawColumn {
    let codes = column.distinct_values().map(CellValue::new).collect_vec();
    let value_indices = column.value_indices().collect_vec();
    let (mut selected_rows, mut error) = (persons.first_rows.clone(), None);
    for (row_index, &person) in persons.key_indices.iter().enumerate() {
        let (selected_code, code) = (&codes[value_indices[selected_rows[person]]], &codes[value_indices[row_index]]);
        if selected_code.is_blank() {
            selected_rows[person] = row_index;
        } else if !code.is_blank() && code != selected_code {
            let (name, rows) = (quote_text(&column.name), column.describe_row_pair(selected_rows[person], row_index));
            error = Some(format!("Column {name} differs between {rows} of the same person."));
            break;
        }
    }
    let mut collapsed =
        RowSelector::new(selected_rows.into_iter().map(Some).collect()).select_rows(column, &column.name);
    collapsed.error = collapsed.error.or(error);
    collapsed
}
