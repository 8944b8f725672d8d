//! Column names: from the header row of a text file or worksheet, or from `columns`.

use itertools::Itertools;

use super::create_file_error;
use super::table_builder::{NumberedRow, is_non_blank};
use crate::data::names::{quote_text, split_numeric_suffix};
use crate::data::{CellValue, DataError, ReadOptions, limits};

pub(super) struct TableHeader {
    pub names: Vec<String>,
    /// The number of the header row. Without one, that of the last title row, or 0.
    pub row_number: usize,
    /// The entries for [`crate::data::RawTable::detected_options`].
    pub detected_options: Vec<String>,
}

/// Finds the header among `top_rows`, the first non-blank rows: the first in which nearly every used column has a name.
/// With `allows_row_names`, it may have one cell fewer than the data rows, as in the output of R's `write.table`.
pub(super) fn find_header(
    top_rows: &[NumberedRow],
    options: &ReadOptions,
    allows_row_names: bool,
) -> Result<TableHeader, DataError> {
    if !options.columns.is_empty() {
        let names = expand_column_names(options).map_err(|message| DataError::new(&["columns"], message))?;
        let title_row = options.header_row.is_none().then(|| find_last_title_row(top_rows)).flatten();
        let detected_options = Vec::from_iter(title_row.map(|row_number| format!("the data below row {row_number}")));
        return Ok(TableHeader { names, row_number: options.header_row.or(title_row).unwrap_or(0), detected_options });
    }
    let count_non_blank = |(_, cells): &NumberedRow| cells.iter().filter(|cell| is_non_blank(cell)).count();
    let max_cell_count =
        top_rows.iter().map(count_non_blank).max().ok_or_else(|| create_file_error("The file is empty."))?;
    // R and pandas leave the column of row names unnamed.
    let tolerance = (max_cell_count / 5).max(usize::from(max_cell_count > 3));
    let index = match options.header_row {
        Some(expected) => top_rows.iter().position(|(row_number, _)| *row_number == expected),
        None => top_rows.iter().position(|row| count_non_blank(row) + tolerance >= max_cell_count),
    };
    let index =
        index.ok_or_else(|| DataError::new(&["header_row"], "That row is empty or past the end of the file."))?;
    let (row_number, mut names) = top_rows[index].clone();
    super::check_size(0, names.len())?;
    let is_data = |(number, cells): &&NumberedRow| !options.skip_rows.contains(number) && *cells != names;
    let data_rows = top_rows[index + 1..].iter().filter(is_data).map(|(_, cells)| &cells[..]).collect_vec();

    let mut detected_options = Vec::from_iter((index > 0).then(|| format!("the header in row {row_number}")));
    if allows_row_names && has_row_names(names.len(), &data_rows) {
        names.insert(0, String::new());
        detected_options.push("row names in the first column".to_owned());
    }
    if options.header_row.is_none() && is_data_row(&names, &data_rows) {
        return Err(create_file_error(format!(
            "Row {row_number} contains data, not column names. If the file has no header, name its columns, as in \
             `columns: [id, sex, q1..q8]`, and for fixed-width text give their `widths:`. If it has one, set \
             `header_row:` to its row number."
        ))
        .with_read_option_remedy());
    }
    Ok(TableHeader { names, row_number, detected_options })
}

/// Returns the number of the last leading title row of a headerless table. A title row has a single non-blank cell,
/// which contains text above a numeric column.
fn find_last_title_row(top_rows: &[NumberedRow]) -> Option<usize> {
    let (_, data_cells) = top_rows.last()?;
    let is_number = |cell: &String| CellValue::new(cell).as_number().is_some();
    let is_title = |(_, cells): &&NumberedRow| {
        let index = cells.iter().positions(|cell| is_non_blank(cell)).exactly_one();
        index.is_ok_and(|index| !is_number(&cells[index]) && data_cells.get(index).is_some_and(is_number))
    };
    top_rows.iter().take_while(is_title).last().map(|(row_number, _)| *row_number)
}

/// Whether most rows have one cell more than the header, the first of which is unique.
fn has_row_names(name_count: usize, data_rows: &[&[String]]) -> bool {
    let longer_rows = data_rows.iter().filter(|cells| cells.len() == name_count + 1).collect_vec();
    longer_rows.len() * 2 > data_rows.len()
        && longer_rows.iter().map(|cells| &cells[0]).all_unique()
        // An empty last cell in every row is a trailing separator.
        && longer_rows.iter().any(|cells| is_non_blank(&cells[name_count]))
}

/// Whether the cells of `candidate` are values like those in `data_rows`, rather than column names.
fn is_data_row(candidate: &[String], data_rows: &[&[String]]) -> bool {
    let has_digit = |cell: &str| cell.contains(|character: char| character.is_ascii_digit());
    if let [line] = candidate {
        // Fixed-width text without spaces.
        return has_digit(line) && data_rows.first().is_some_and(|cells| cells[0].len() == line.len());
    }
    let (mut numbers, mut unique_texts, mut recurring_text_count) = (Vec::new(), Vec::new(), 0);
    let (mut numeric_column_name_count, mut exceeds_column_maximum) = (0, false);
    for (index, cell) in candidate.iter().enumerate() {
        let code = CellValue::new(cell);
        let texts = data_rows.iter().filter_map(|cells| cells.get(index)).map(|text| text.trim());
        let values = texts.clone().map(CellValue::new).filter(|value| !value.is_blank()).collect_vec();
        if let Some(number) = code.as_number() {
            numbers.push(number);
            exceeds_column_maximum = values.iter().filter_map(CellValue::as_number).all(|value| value < number);
        } else if code.is_blank() {
            continue;
        } else if texts.filter(|text| *text == cell.trim()).count() > 1 {
            recurring_text_count += 1;
        } else if values.iter().filter_map(CellValue::as_number).count() * 2 > values.len() {
            numeric_column_name_count += 1;
        } else {
            unique_texts.push(cell);
        }
    }
    // Compared as text, because the item numbers 1.1 and 1.10 differ.
    let has_unique_numbers = candidate.iter().filter(|cell| CellValue::new(cell).as_number().is_some()).all_unique();
    if numeric_column_name_count > 0 {
        // Text above a numeric column is its name, except for one entry such as `refused` among repeated numbers.
        return numeric_column_name_count == 1 && !has_unique_numbers && numbers.len() > 2 * unique_texts.len();
    }
    if recurring_text_count > unique_texts.len() {
        return true;
    }
    if unique_texts.is_empty() {
        // A header may number the columns, as pandas does: 0, 1, 2, ...
        let is_sequence = numbers.array_windows().all(|[previous, next]| next - previous == 1.0);
        return !(is_sequence && exceeds_column_maximum);
    }
    // Item numbers are distinct, and accompany a name such as `id` rather than a value such as `P001`.
    let has_item_numbers = has_unique_numbers && !unique_texts.iter().all(|text| has_digit(text));
    numbers.len() >= unique_texts.len() && !has_item_numbers
}

/// Returns the names under `columns`, with each range such as `q1..q8` or `q01..q12` expanded.
fn expand_column_names(options: &ReadOptions) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for entry in &options.columns {
        let Some((first, last)) = entry.split_once("..").map(|(first, last)| (first.trim(), last.trim())) else {
            names.push(entry.clone());
            continue;
        };
        let range = split_numeric_suffix(first).zip(split_numeric_suffix(last));
        let Some(((prefix, start), (_, end))) = range.filter(|(first, last)| first.0 == last.0 && first.1 <= last.1)
        else {
            return Err(format!(
                "{} is not a valid range. Use one prefix and ascending numbers, as in q1..q8.",
                quote_text(entry)
            ));
        };
        let digit_count = first.len() - prefix.len();
        let remaining_count = (limits::MAX_COLUMNS + 1).saturating_sub(names.len());
        names.extend((start..=end).take(remaining_count).map(|number| format!("{prefix}{number:0digit_count$}")));
    }
    if names.len() > limits::MAX_COLUMNS {
        return Err(format!("`columns` has more names than the limit of {}.", limits::MAX_COLUMNS));
    }
    if let Some(name) = names.iter().filter(|name| !name.is_empty()).duplicates().next() {
        return Err(format!(
            "The name {} occurs twice in `columns`. Give each column a unique name.",
            quote_text(name)
        ));
    }
    if !options.widths.is_empty() && options.widths.len() != names.len() {
        let (name_count, width_count) = (names.len(), options.widths.len());
        return Err(format!(
            "`columns` has {name_count} names, but `widths` has {width_count}. Give one width per name."
        ));
    }
    Ok(names)
}
