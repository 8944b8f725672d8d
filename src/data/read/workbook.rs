//! Excel and OpenDocument workbooks.

use std::borrow::Cow;
use std::io::Cursor;

use calamine::{Data, Dimensions, Range, Reader, SheetType, SheetVisible};
use itertools::Itertools;

use super::table_builder::{NumberedRow, RawTableBuilder, TOP_ROW_COUNT, is_non_blank};
use super::worksheet::{CellPosition, Worksheet, load_worksheet};
use super::{check_size, create_corrupt_file_error, create_file_error};
use crate::data::raw_column::format_cell_address;
use crate::data::{DataError, RawTable, ReadOptions, names};

pub(super) fn read_workbook(bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    let mut workbook =
        calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(create_corrupt_file_error)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let candidate_names: Vec<&str> = match &options.sheet {
        Some(name) => {
            let names: Vec<&str> = sheets.iter().map(|sheet| sheet.name.as_str()).collect();
            vec![
                names[names::resolve_name("sheet", name, &names)
                    .map_err(|message| DataError::new(&["sheet"], message))?],
            ]
        }
        None => {
            let visible = sheets
                .iter()
                .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
            visible.map(|sheet| sheet.name.as_str()).collect()
        }
    };
    let mut candidates = Vec::new();
    for name in candidate_names {
        candidates.push((name, load_worksheet(&mut workbook, name, &bytes).map_err(create_corrupt_file_error)?));
    }
    // Two items and a grouping require three columns, so a narrower sheet is assumed to contain notes.
    let is_table = |worksheet: &Worksheet| worksheet.cells.width() >= 3 && worksheet.cells.height() >= 3;
    let has_table = candidates.iter().any(|(_, worksheet)| is_table(worksheet));
    candidates.retain(|(_, worksheet)| if has_table { is_table(worksheet) } else { !worksheet.cells.is_empty() });
    if candidates.len() > 1 {
        let names = names::format_names(candidates.iter().map(|(name, _)| name));
        let message = format!("Several sheets contain a table: {names}. Name one with `sheet:`.");
        return Err(create_file_error(message).with_read_option_remedy());
    }
    let (name, worksheet) = candidates.pop().ok_or_else(|| create_file_error("The workbook has no rows of data."))?;
    let mut table = convert_worksheet(worksheet, options)?;
    if options.sheet.is_none() && sheets.len() > 1 {
        table.detected_options.push(format!("the sheet {}", names::quote_text(name)));
    }
    Ok(table)
}

fn convert_worksheet(worksheet: Worksheet, options: &ReadOptions) -> Result<RawTable, DataError> {
    let Worksheet { mut cells, merged_ranges, unevaluated_formulas } = worksheet;
    check_size(cells.height(), cells.width())?;
    let (_, first_column) = cells.start().unwrap_or_default();

    // For the header, a merged value extends downwards only: `id` beside a two-row header names its column, and a
    // title across the table still fills one cell.
    let mut header_cells = Cow::Borrowed(&cells);
    let first_columns = merged_ranges.iter().map(|range| Dimensions { end: (range.end.0, range.start.1), ..*range });
    if !merged_ranges.is_empty() {
        fill_merged_ranges(header_cells.to_mut(), first_columns)?;
    }
    let is_candidate = |(row_number, cells): &NumberedRow| {
        cells.iter().any(|cell| is_non_blank(cell))
            && options.header_row.is_none_or(|header_row| *row_number >= header_row)
    };
    let top_rows = format_rows(&header_cells, options).filter(is_candidate).take(TOP_ROW_COUNT).collect_vec();
    drop(header_cells);
    let create_formula_error =
        || unevaluated_formulas.first().map(|&position| create_file_error(describe_formula(position)));
    let mut builder = RawTableBuilder::new(&top_rows, options, false)
        .map_err(|error| create_formula_error().filter(|_| top_rows.is_empty()).unwrap_or(error))?;

    let header_row = builder.header_row();
    fill_merged_ranges(&mut cells, merged_ranges.into_iter().filter(|range| range.start.0 as usize >= header_row))?;
    for (row_number, row) in format_rows(&cells, options) {
        builder.push_row(row_number, row.iter().map(String::as_str))?;
    }
    let columns = builder.columns_mut();
    columns.iter_mut().zip(first_column..).for_each(|(column, index)| column.worksheet_index = Some(index));
    let mut header_formula = None;
    for &(row, column) in &unevaluated_formulas {
        let row_number = row as usize + 1;
        if row_number == header_row {
            header_formula.get_or_insert_with(|| format_cell_address(column, row + 1));
        } else if row_number > header_row
            && !options.skip_rows.contains(&row_number)
            && let Some(target) = column.checked_sub(first_column).and_then(|index| columns.get_mut(index as usize))
        {
            target.error.get_or_insert_with(|| describe_formula((row, column)));
        }
    }
    let mut table = builder.build();
    table
        .detected_options
        .extend(header_formula.map(|cell| format!("no name in cell {cell} (its formula has no stored value)")));
    create_formula_error().filter(|_| table.row_numbers.is_empty()).map_or(Ok(table), Err)
}

fn describe_formula((row, column): CellPosition) -> String {
    format!(
        "Cell {} contains a formula without a stored value. Open the workbook in Excel or LibreOffice, recalculate \
         it, and save it.",
        format_cell_address(column, row + 1)
    )
}

/// Copies the first cell of each range to the others, except in blank rows, which are not persons.
fn fill_merged_ranges(cells: &mut Range<Data>, ranges: impl Iterator<Item = Dimensions>) -> Result<(), DataError> {
    let Some(((first_row, _), (last_row, last_column))) = cells.start().zip(cells.end()) else { return Ok(()) };
    let is_blank_row = cells.rows().map(|row| row.iter().all(|cell| *cell == Data::Empty)).collect_vec();
    // Valid ranges are disjoint, which bounds the work by the sheet's size.
    let mut remaining_cell_count = cells.width() * cells.height();
    for Dimensions { start, end } in ranges {
        let Some(value) = cells.get_value(start).filter(|value| **value != Data::Empty).cloned() else { continue };
        for position in (start.0..=end.0.min(last_row)).cartesian_product(start.1..=end.1.min(last_column)) {
            remaining_cell_count = remaining_cell_count
                .checked_sub(1)
                .ok_or_else(|| create_corrupt_file_error("merged ranges overlap"))?;
            if !is_blank_row[(position.0 - first_row) as usize] {
                cells.set_value(position, value.clone());
            }
        }
    }
    Ok(())
}

/// Formats each row as text, with its number in the worksheet.
fn format_rows(cells: &Range<Data>, options: &ReadOptions) -> impl Iterator<Item = NumberedRow> {
    let first_row_number = cells.start().map_or(0, |(row, _)| row as usize) + 1;
    let decimal_mark = options.decimal;
    (first_row_number..)
        .zip(cells.rows().map(move |row| row.iter().map(|cell| format_cell(cell, decimal_mark)).collect()))
}

fn format_cell(cell: &Data, decimal_mark: Option<char>) -> String {
    match cell {
        // Excel stores a date as a count of days, which must not be read as a response or an age.
        Data::DateTime(date) if date.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = date.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
        // With `decimal: ","`, the text 1.125 would mean 1125.
        Data::Float(number) if decimal_mark == Some(',') => number.to_string().replace('.', ","),
        _ => cell.to_string(),
    }
}
