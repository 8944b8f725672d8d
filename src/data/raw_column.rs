//! One column of a data file, as dictionary-encoded text.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Either;

use super::CellValue;
use super::cell_value::normalize_whitespace;
use super::file_rows::FileRows;
use super::names::quote_text;

/// Each row's index into the [`Dictionary`]. One byte per cell is sufficient for nearly every column.
#[derive(Clone, Debug)]
enum ValueIndices {
    U8(Vec<u8>),
    U32(Vec<u32>),
}

/// A column's distinct values, in order of first occurrence.
#[derive(Clone, Debug)]
enum Dictionary {
    /// The values have arrived in strictly increasing order of (length, text), as ids usually do, so each was new and
    /// no hash table is required.
    Sorted(Vec<Box<str>>),
    Hashed(IndexSet<Box<str>>),
}

impl Dictionary {
    /// Returns the index of `text`, and inserts it if it is new.
    fn get_or_insert(&mut self, text: &str) -> usize {
        match self {
            Self::Sorted(values) if values.last().is_none_or(|last| (last.len(), &**last) < (text.len(), text)) => {
                values.push(text.into());
                values.len() - 1
            }
            Self::Sorted(values) => {
                *self = Self::Hashed(values.drain(..).collect());
                self.get_or_insert(text)
            }
            Self::Hashed(values) => values.get_index_of(text).unwrap_or_else(|| values.insert_full(text.into()).0),
        }
    }

    fn get(&self, index: usize) -> &str {
        match self {
            Self::Sorted(values) => &values[index],
            Self::Hashed(values) => &values[index],
        }
    }
}

/// The number of strings of at most one byte: 128 ASCII characters and the empty string.
const SHORT_VALUE_COUNT: usize = 129;

/// Maps a string of at most one byte to a unique number below [`SHORT_VALUE_COUNT`].
#[inline]
fn get_short_value_key(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [] => Some(128),
        [byte] => Some(usize::from(byte & 127)),
        _ => None,
    }
}

/// Formats the A1 address of a worksheet cell, such as `C17`.
pub(super) fn format_cell_address(column_index: u32, row_number: u32) -> String {
    format!("{}{row_number}", rust_xlsxwriter::utility::column_number_to_name(column_index as u16))
}

/// A dictionary-encoded column of text, with the metadata that its file declares.
#[derive(Clone, Debug)]
pub struct RawColumn {
    /// The column name.
    pub name: String,
    /// The variable label, which is usually an item's wording.
    pub label: Option<String>,
    /// The value labels.
    pub value_labels: BTreeMap<CellValue, String>,
    /// The numeric ranges that the file declares as user-missing.
    pub missing_ranges: Vec<RangeInclusive<f64>>,
    /// The text values that the file declares as user-missing.
    pub missing_texts: Vec<CellValue>,
    /// A deferred error message, which is reported only if the spec uses this column.
    pub(super) error: Option<String>,
    /// Each cell's row number in its file.
    pub(super) row_numbers: Arc<Vec<u32>>,
    /// The zero-based column index in the worksheet, if the file is a workbook.
    pub(super) worksheet_index: Option<u32>,
    /// The files that the rows come from, if the data source has several.
    pub(super) files: Vec<FileRows>,
    dictionary: Dictionary,
    /// The dictionary index of each value of at most one byte, so that most responses need no hashing.
    short_value_indices: [Option<u8>; SHORT_VALUE_COUNT],
    value_counts: Vec<usize>,
    value_indices: ValueIndices,
}

impl RawColumn {
    /// Creates an empty column.
    pub fn new(name: &str) -> Self {
        Self {
            name: normalize_whitespace(name),
            label: None,
            value_labels: BTreeMap::new(),
            missing_ranges: Vec::new(),
            missing_texts: Vec::new(),
            error: None,
            row_numbers: Arc::default(),
            worksheet_index: None,
            files: Vec::new(),
            dictionary: Dictionary::Sorted(Vec::new()),
            short_value_indices: [None; SHORT_VALUE_COUNT],
            value_counts: Vec::new(),
            value_indices: ValueIndices::U8(Vec::new()),
        }
    }

    /// Reserves capacity for `row_count` additional rows.
    pub(super) fn reserve(&mut self, row_count: usize) {
        if let ValueIndices::U8(indices) = &mut self.value_indices {
            indices.reserve_exact(row_count);
        }
    }

    /// Appends a cell, without leading and trailing whitespace.
    #[inline]
    pub fn push(&mut self, text: &str) {
        if let ValueIndices::U8(indices) = &mut self.value_indices
            && let Some(index) = get_short_value_key(text).and_then(|key| self.short_value_indices[key])
        {
            indices.push(index);
            self.value_counts[usize::from(index)] += 1;
        } else {
            self.push_with_lookup(text.trim());
        }
    }

    fn push_with_lookup(&mut self, text: &str) {
        let index = self.dictionary.get_or_insert(text);
        self.value_counts.resize(self.value_counts.len().max(index + 1), 0);
        self.value_counts[index] += 1;
        match &mut self.value_indices {
            ValueIndices::U8(indices) if let Ok(index) = u8::try_from(index) => {
                indices.push(index);
                if let Some(key) = get_short_value_key(text) {
                    self.short_value_indices[key] = Some(index);
                }
            }
            ValueIndices::U8(_) => {
                let indices = self.value_indices().chain([index]).map(|index| index as u32).collect();
                self.value_indices = ValueIndices::U32(indices);
            }
            ValueIndices::U32(indices) => indices.push(index as u32),
        }
    }

    /// The distinct values, in order of first occurrence.
    pub fn distinct_values(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.value_counts.len()).map(|index| self.dictionary.get(index))
    }

    /// Each row's index into [`Self::distinct_values`].
    pub fn value_indices(&self) -> impl Iterator<Item = usize> {
        match &self.value_indices {
            ValueIndices::U8(indices) => Either::Left(indices.iter().map(|&index| usize::from(index))),
            ValueIndices::U32(indices) => Either::Right(indices.iter().map(|&index| index as usize)),
        }
    }

    /// The frequency of each of [`Self::distinct_values`].
    pub fn value_counts(&self) -> &[usize] {
        &self.value_counts
    }

    pub(super) fn row_count(&self) -> usize {
        match &self.value_indices {
            ValueIndices::U8(indices) => indices.len(),
            ValueIndices::U32(indices) => indices.len(),
        }
    }

    /// The index into [`Self::distinct_values`] of the cell at `row_index`.
    pub(crate) fn value_index(&self, row_index: usize) -> usize {
        match &self.value_indices {
            ValueIndices::U8(indices) => usize::from(indices[row_index]),
            ValueIndices::U32(indices) => indices[row_index] as usize,
        }
    }

    /// The text of the cell at `row_index`.
    pub fn cell_text(&self, row_index: usize) -> &str {
        self.dictionary.get(self.value_index(row_index))
    }

    /// Maps each cell through `lookup_table`, which has one entry for each of [`Self::distinct_values`], and appends
    /// the results to `output`.
    pub(super) fn map_cells<T: Copy>(&self, lookup_table: &[T], output: &mut Vec<T>) {
        match &self.value_indices {
            ValueIndices::U8(indices) => output.extend(indices.iter().map(|&index| lookup_table[usize::from(index)])),
            ValueIndices::U32(indices) => output.extend(indices.iter().map(|&index| lookup_table[index as usize])),
        }
    }

    /// Describes the frequency and first location of the distinct value at `value_index`, for an error message.
    pub fn describe_occurrences(&self, value_index: usize) -> String {
        self.describe_occurrences_as(value_index, &quote_text(self.dictionary.get(value_index)))
    }

    /// Like [`Self::describe_occurrences`], but shows `description` instead of the value.
    pub(super) fn describe_occurrences_as(&self, value_index: usize, description: &str) -> String {
        let first_row_index = self.value_indices().position(|index| index == value_index);
        let location = self.describe_row(first_row_index.unwrap_or(0));
        let frequency = match self.value_counts[value_index] {
            1 => "once, in".to_owned(),
            count => format!("{count} times, first in"),
        };
        let label = self.value_labels.get(&CellValue::new(self.dictionary.get(value_index)));
        let label = label.map(|label| format!(", labelled {}", quote_text(label))).unwrap_or_default();
        format!("Column {} contains {description}{label} ({frequency} {location})", quote_text(&self.name))
    }

    /// Whether `code` or its value label equals `target`. A numeric `target` never matches a label, because exported
    /// files often label the codes 1 to 4 as "0" to "3".
    pub(super) fn matches_code_or_label(&self, code: &CellValue, target: &CellValue) -> bool {
        let matches_label = || self.value_labels.get(code).is_some_and(|label| CellValue::new(label) == *target);
        code == target || (target.as_number().is_none() && matches_label())
    }

    /// Whether `code` is blank, is declared user-missing by the file, or matches one of `missing_codes`.
    pub fn is_missing(&self, code: &CellValue, missing_codes: &[CellValue]) -> bool {
        code.is_blank()
            || self.missing_texts.contains(code)
            || code.as_number().is_some_and(|number| self.missing_ranges.iter().any(|range| range.contains(&number)))
            || missing_codes.iter().any(|missing_code| self.matches_code_or_label(code, missing_code))
    }

    /// Returns a copy in which each of [`Self::distinct_values`] is replaced by its entry in `new_values`.
    pub(super) fn replace_values(&self, new_values: &[String]) -> Self {
        let mut column = Self { row_numbers: self.row_numbers.clone(), ..self.clone_metadata(&self.name) };
        self.value_indices().for_each(|index| column.push(&new_values[index]));
        column
    }

    /// Returns an empty column named `name` with the metadata of this one.
    pub(super) fn clone_metadata(&self, name: &str) -> Self {
        Self {
            label: self.label.clone(),
            value_labels: self.value_labels.clone(),
            missing_ranges: self.missing_ranges.clone(),
            missing_texts: self.missing_texts.clone(),
            error: self.error.clone(),
            worksheet_index: self.worksheet_index,
            files: self.files.clone(),
            ..Self::new(name)
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn dictionary_deduplicates_sorted_and_unsorted_values() {
        let sorted_ids = (0..300).map(|id| id.to_string()).collect_vec();
        let iter_ids = || sorted_ids.iter().map(String::as_str);
        let mut column = RawColumn::new("id");
        iter_ids().chain(["299", "", "7", " ", "300", ""]).for_each(|text| column.push(text));
        assert!(column.distinct_values().eq(iter_ids().chain(["", "300"])));
        assert_eq!([7, 8, 299, 300, 301].map(|index| column.value_counts()[index]), [2, 1, 2, 3, 1]);
        assert!(column.value_indices().eq((0..300).chain([299, 300, 7, 300, 301, 300])));
    }
}
