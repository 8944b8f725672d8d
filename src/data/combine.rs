//! The steps that `join` and `stack` have in common: recording file names, checking sizes and unifying decimal marks.

use std::sync::Arc;

use itertools::Itertools;

use super::file_rows::FileRows;
use super::raw_table::has_valid_digit_groups;
use super::{CellValue, RawColumn, RawTable, limits};

/// Returns a copy of `table` whose columns record `file_name` as their origin, as `join_tables` and
/// [`super::stack_tables`] require. `ignore_labels` discards the value labels and user-missing values.
pub fn prepare_for_combining(table: &RawTable, file_name: &str, ignore_labels: bool) -> RawTable {
    let (mut table, file_name) = (table.clone(), Arc::<str>::from(file_name));
    // R and pandas leave the column of row names unnamed.
    table.columns.retain(|column| !column.name.is_empty());
    for column in &mut table.columns {
        let worksheet_index = column.worksheet_index;
        column.files =
            vec![FileRows { file_name: file_name.clone(), row_offset: 0, worksheet_index, has_column: true }];
        if ignore_labels {
            (column.value_labels, column.missing_ranges, column.missing_texts) = Default::default();
        }
    }
    table
}

/// Returns the comma-separated names of the files that contain `column`.
pub(super) fn list_file_names(column: &RawColumn) -> String {
    column.files.iter().filter(|file| file.has_column).map(|file| &file.file_name).join(", ")
}

pub(super) fn check_combined_size(row_count: usize, column_count: usize) -> Result<(), String> {
    let (max_rows, max_columns, max_cells) = (limits::MAX_ROWS, limits::MAX_COLUMNS, limits::MAX_CELLS);
    if row_count > max_rows || column_count > max_columns || row_count.saturating_mul(column_count) > max_cells {
        return Err(format!(
            "The combined files exceed the limit of {max_rows} rows, {max_columns} columns or {max_cells} cells."
        ));
    }
    Ok(())
}

/// Returns the decimal mark that all `tables` share, if there is one. If their marks differ, declared decimal commas
/// are first replaced with points.
pub(super) fn unify_decimal_marks(tables: &mut [RawTable]) -> Option<char> {
    if !tables.iter().map(|table| table.decimal_mark).all_equal() {
        for table in tables.iter_mut().filter(|table| table.decimal_mark == Some(',')) {
            table.columns.iter_mut().for_each(replace_decimal_commas);
            table.decimal_mark = Some('.');
        }
    }
    tables.iter().map(|table| table.decimal_mark).all_equal_value().ok().flatten()
}

fn replace_decimal_commas(column: &mut RawColumn) {
    let convert_value = |text: &str| {
        let converted = text.replace('.', "").replace(',', ".");
        if has_valid_digit_groups(text, '.', ',') && CellValue::new(&converted).as_number().is_some() {
            converted
        } else {
            text.to_owned()
        }
    };
    let values = column.distinct_values().map(convert_value).collect_vec();
    if !column.distinct_values().eq(&values) {
        *column = column.replace_values(&values);
    }
}
