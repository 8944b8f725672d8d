//! The left join of two tables on a person id.

use std::collections::HashMap;

use itertools::Itertools;

use super::cell_value::fold_case;
use super::combine::{check_combined_size, list_file_names, unify_decimal_marks};
use super::names::{self, quote_text};
use super::person_ids::{list_unique_ids, strip_zero_fraction};
use super::row_selector::RowSelector;
use super::{Note, NoteKind, RawColumn, RawTable};

/// Left-joins `right` to `left` on the columns `left_id` and `right_id`. Also returns a note on any unmatched rows.
/// Both tables must come from [`super::prepare_for_combining`]. Ids may repeat in `left`, as they do in long format.
pub fn join_tables(
    left: RawTable,
    left_id: &str,
    right: RawTable,
    right_id: &str,
) -> Result<(RawTable, Option<Note>), String> {
    let get_file_names = |table: &RawTable| {
        let files = table.columns.iter().flat_map(|column| &column.files);
        files.map(|file| &file.file_name).unique().join(", ")
    };
    let (left_name, right_name) = (get_file_names(&left), get_file_names(&right));
    let left_ids = left.find_column(left_id).map_err(|message| format!("{left_name}: {message}"))?;
    let right_ids = right.find_column(right_id).map_err(|message| format!("{right_name}: {message}"))?;
    list_unique_ids(&right, right_id, "A file under `join` must have one row per id.")?;
    let (left_name, matches) = (list_file_names(left_ids), match_rows(left_ids, right_ids));
    let left_unmatched_count = matches.iter().filter(|row| row.is_none()).count();
    let right_unmatched_count = right.row_numbers.len() - matches.iter().flatten().unique().count();
    if left_unmatched_count == matches.len() {
        return Err(format!("No id of {right_name} occurs in {left_name}. Check `id`."));
    }
    let note = (left_unmatched_count + right_unmatched_count > 0).then(|| {
        let (left_count, right_count) = (left.row_numbers.len(), right.row_numbers.len());
        let text = format!(
            "{left_unmatched_count} of {left_count} rows of {left_name} have no match in {right_name}, and lack its \
             columns. {right_unmatched_count} of {right_count} rows of {right_name} have no match, and are excluded."
        );
        Note::new(NoteKind::RowsUnmatched, text)
    });

    let (right_id, left_names) = (right_ids.name.clone(), left.column_names());
    let added_names = right.column_names().into_iter().filter(|&name| name != right_id).collect_vec();
    let left_keys: HashMap<String, usize> =
        left_names.iter().map(|name| names::normalize_name(name)).zip(0..).collect();
    let duplicate_indices =
        added_names.iter().filter_map(|name| left_keys.get(&names::normalize_name(name))).collect_vec();
    if let Some(&&index) = duplicate_indices.first() {
        let (other_name, id) = (list_file_names(&left.columns[index]), quote_text(left_id));
        return Err(format!(
            "{other_name} and {right_name} share columns other than the id {id}: {}. Rename or remove them in one file.",
            names::format_names(duplicate_indices.iter().map(|&&index| left_names[index]))
        ));
    }
    check_combined_size(left.row_numbers.len(), left_names.len() + added_names.len())?;
    let mut tables = [left, right];
    let decimal_mark = unify_decimal_marks(&mut tables);
    let [mut left, right] = tables;
    let mut selector = RowSelector::new(matches);
    let added_columns = right.columns.iter().filter(|column| column.name != right_id);
    left.columns.extend(added_columns.map(|column| selector.select_rows(column, &column.name)));
    Ok((RawTable { decimal_mark, detected_options: Vec::new(), ..left }, note))
}

/// For each row of `left`, returns the index of the row of `right` with the same id.
fn match_rows(left: &RawColumn, right: &RawColumn) -> Vec<Option<usize>> {
    // A numeric file format drops the leading zeros of `007`, so they are ignored unless they distinguish two ids
    // within one file.
    let has_unique_normalized_ids = |column: &RawColumn| {
        column.distinct_values().map(strip_zero_fraction).unique().map(|id| normalize_id(&id)).all_unique()
    };
    let can_normalize = has_unique_normalized_ids(left) && has_unique_normalized_ids(right);
    let get_key = |text: &str| {
        if can_normalize { normalize_id(&strip_zero_fraction(text)) } else { strip_zero_fraction(text).into_owned() }
    };
    let row_by_key: HashMap<String, usize> =
        (0..right.row_count()).map(|row| (get_key(right.cell_text(row)), row)).collect();
    let mut matches = Vec::new();
    left.map_cells(
        &left.distinct_values().map(|text| row_by_key.get(&get_key(text)).copied()).collect_vec(),
        &mut matches,
    );
    matches
}

/// Folds the case of a text id. Formats an integer id without leading zeros or the exponent that R writes in `1e+05`.
fn normalize_id(id: &str) -> String {
    match id.parse::<f64>() {
        Ok(number) if id.contains("e+") && number.abs() < 1e15 => number.to_string(),
        Ok(_) if id.bytes().all(|byte| byte.is_ascii_digit()) => format!("{:0>1}", id.trim_start_matches('0')),
        _ => fold_case(id),
    }
}
