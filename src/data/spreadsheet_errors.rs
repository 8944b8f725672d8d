//! Rejects a spreadsheet's error values, such as `#REF!`, which indicate lost data.

use itertools::Itertools;

use super::names::quote_text;
use super::{CellValue, RawColumn};

/// The maximum number of cells of one column that an error message lists.
const MAX_CELL_COUNT: usize = 50;

/// [`CellValue::is_spreadsheet_error`] for a cell's text. The prefix test avoids parsing every id in a large file.
pub(super) fn is_spreadsheet_error(text: &str) -> bool {
    (text.starts_with('#') || text.starts_with("Err:")) && CellValue::new(text).is_spreadsheet_error()
}

/// Fails with a list of the cells if `column` contains an error value that is not among `missing_codes`.
pub(super) fn check_spreadsheet_errors(column: &RawColumn, missing_codes: &[CellValue]) -> Result<(), String> {
    let is_error = |text: &str| is_spreadsheet_error(text) && !missing_codes.contains(&CellValue::new(text));
    let has_error = column.distinct_values().map(is_error).collect_vec();
    if !has_error.contains(&true) {
        return Ok(());
    }
    let row_indices = column.value_indices().positions(|value_index| has_error[value_index]).collect_vec();
    let describe_cell = |&row_index: &usize| {
        format!("{} in {}", quote_text(column.cell_text(row_index)), column.describe_row(row_index))
    };
    let mut cells = row_indices.iter().take(MAX_CELL_COUNT).map(describe_cell).join(", ");
    if row_indices.len() > MAX_CELL_COUNT {
        cells += &format!(" and {} more", row_indices.len() - MAX_CELL_COUNT);
    }
    let codes =
        column.distinct_values().filter(|text| is_error(text)).take(MAX_CELL_COUNT).map(|text| format!("{text:?}"));
    Err(format!(
        "Column {} contains spreadsheet errors: {cells}. Correct the formulas or, if the values are unknown, add \
         `missing: [{}]`.",
        quote_text(&column.name),
        codes.format(", ")
    ))
}
