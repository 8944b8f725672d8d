//! Concatenates the rows of several tables, and adds a column with their origin.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::combine::{check_combined_size, list_file_names, unify_decimal_marks};
use super::file_rows::FileRows;
use super::names::{self, quote_text};
use super::{CellValue, RawColumn, RawTable};

/// Concatenates the rows of `parts`, which must come from [`super::prepare_for_combining`], matching columns by name.
/// A new column named `origin_name` contains the key of each row's table in `parts`.
pub fn stack_tables(parts: IndexMap<String, RawTable>, origin_name: &str) -> Result<RawTable, String> {
    let (origins, mut tables): (Vec<String>, Vec<RawTable>) = parts.into_iter().unzip();
    let decimal_mark = unify_decimal_marks(&mut tables);
    let mut columns_by_name: IndexMap<String, Vec<Vec<&RawColumn>>> = IndexMap::new();
    let (mut files, mut row_numbers, mut origin) = (Vec::new(), Vec::<u32>::new(), RawColumn::new(origin_name));
    for (table_index, table) in tables.iter().enumerate() {
        for column in &table.columns {
            columns_by_name
                .entry(names::normalize_name(&column.name))
                .or_insert_with(|| vec![Vec::new(); tables.len()])[table_index]
                .push(column);
        }
        check_combined_size(row_numbers.len() + table.row_numbers.len(), columns_by_name.len())?;
        let file = table.columns.iter().flat_map(|column| &column.files).next().ok_or("A file has no named column.")?;
        let row_offset = row_numbers.last().copied().unwrap_or(0);
        files.push(FileRows { row_offset, worksheet_index: None, ..file.clone() });
        row_numbers.extend(table.row_numbers.iter().map(|number| row_offset.saturating_add(*number)));
        table.row_numbers.iter().for_each(|_| origin.push(&origins[table_index]));
    }
    if let Some(column) =
        columns_by_name.get(&names::normalize_name(origin_name)).and_then(|columns| columns.iter().flatten().next())
    {
        let (file_name, name) = (list_file_names(column), quote_text(&column.name));
        return Err(format!(
            "{file_name} has a column {name}. Give the new column another name with `origin_column:`."
        ));
    }
    if let Some(name) = origins.iter().find(|name| CellValue::new(name).is_blank()) {
        return Err(format!("The name {} would be read as a missing value. Choose another.", quote_text(name)));
    }
    let mut columns = columns_by_name.values().map(|parts| stack_column(parts, &tables, &files)).collect_vec();
    origin.files = files;
    columns.insert(0, origin);
    Ok(RawTable { decimal_mark, ..RawTable::new(columns, row_numbers) })
}

/// Concatenates one column. For each of `tables`, `parts` has its columns with that name: normally zero or one.
fn stack_column(parts: &[Vec<&RawColumn>], tables: &[RawTable], files: &[FileRows]) -> RawColumn {
    let present_columns = parts.iter().flatten().copied().collect_vec();
    let mut stacked = RawColumn::new(&present_columns[0].name);
    for (part, table, file) in itertools::izip!(parts, tables, files) {
        let column = part.first();
        (0..table.row_numbers.len()).for_each(|row| stacked.push(column.map_or("", |column| column.cell_text(row))));
        let worksheet_index = column.and_then(|column| column.worksheet_index);
        stacked.files.push(FileRows { worksheet_index, has_column: column.is_some(), ..file.clone() });
    }
    for column in present_columns.iter().rev() {
        stacked.label = column.label.clone().or(stacked.label);
        stacked.value_labels.extend(column.value_labels.clone());
        stacked.missing_ranges.extend_from_slice(&column.missing_ranges);
        stacked.missing_texts.extend_from_slice(&column.missing_texts);
    }
    let name = quote_text(&stacked.name);
    let duplicate_error = parts.iter().find(|part| part.len() > 1).map(|part| {
        format!("More than one column of {} is named {name}. Give each a unique name.", list_file_names(part[0]))
    });
    let find_read_error = || {
        present_columns
            .iter()
            .find_map(|column| Some(format!("{}: {}", list_file_names(column), column.error.as_ref()?)))
    };
    let find_conflict_error = || {
        let cause =
            find_label_conflict(&present_columns).or_else(|| find_missing_conflict(&present_columns, &stacked))?;
        Some(format!(
            "Column {name} is coded differently in the files: {cause}. Recode it in one file or, if the codes are \
             equivalent, give that file `ignore_labels: true`."
        ))
    };
    stacked.error = duplicate_error.or_else(find_read_error).or_else(find_conflict_error);
    stacked
}

/// Describes a code with two labels, or a label with two codes, in different files.
fn find_label_conflict(columns: &[&RawColumn]) -> Option<String> {
    let (mut by_code, mut by_label) = (BTreeMap::new(), BTreeMap::new());
    for &column in columns {
        for (code, label) in column.value_labels.iter().filter(|(code, _)| !column.is_missing(code, &[])) {
            let entry = (column, code, label);
            let same_code = *by_code.entry(code).or_insert(entry);
            let same_label = *by_label.entry(CellValue::new(label)).or_insert(entry);
            // One file may give two codes the same label.
            let other = if CellValue::new(same_code.2) != CellValue::new(label) {
                same_code
            } else if !same_label.0.value_labels.contains_key(code) {
                same_label
            } else {
                continue;
            };
            let describe_entry = |(column, code, label): (&RawColumn, &CellValue, &String)| {
                format!("{} is {} in {}", quote_text(&code.to_string()), quote_text(label), list_file_names(column))
            };
            return Some(format!("{}, but {}", describe_entry(other), describe_entry(entry)));
        }
    }
    None
}

/// Describes a value that is valid in one file and declared missing by another.
fn find_missing_conflict(columns: &[&RawColumn], stacked: &RawColumn) -> Option<String> {
    if stacked.missing_ranges.is_empty() && stacked.missing_texts.is_empty() {
        return None;
    }
    columns.iter().find_map(|column| {
        let mut codes = column.distinct_values().map(CellValue::new);
        let code = codes.find(|code| stacked.is_missing(code, &[]) && !column.is_missing(code, &[]))?;
        let declaring_column = columns.iter().find(|other| other.is_missing(&code, &[]))?;
        let (code, declaring_files, other_files) =
            (quote_text(&code.to_string()), list_file_names(declaring_column), list_file_names(column));
        Some(format!("{code} is declared missing in {declaring_files}, but not in {other_files}"))
    })
}
