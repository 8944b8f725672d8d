//! The contents of a data file as text, before coding.

use std::sync::Arc;

use itertools::Itertools;

use super::names::{self, quote_text};
use super::{CellValue, RawColumn};

/// A table of text, as read from a data file.
#[derive(Clone, Debug)]
pub struct RawTable {
    /// The columns, which have equal lengths.
    pub columns: Vec<RawColumn>,
    /// Each row's one-based row number in the file.
    pub row_numbers: Arc<Vec<u32>>,
    /// A description of each non-default setting that the reader detected, such as "the header in row 3".
    pub detected_options: Vec<String>,
    /// The decimal mark, if the options or the file format determine it.
    pub decimal_mark: Option<char>,
    /// The name of the weight variable that an SPSS file declares.
    pub weight_column: Option<String>,
}

impl RawTable {
    /// Creates a table. `row_numbers` also applies to each of `columns` that has no row numbers yet.
    pub fn new(mut columns: Vec<RawColumn>, row_numbers: Vec<u32>) -> Self {
        let row_numbers = Arc::new(row_numbers);
        for column in columns.iter_mut().filter(|column| column.row_numbers.is_empty()) {
            column.row_numbers = row_numbers.clone();
        }
        Self { columns, row_numbers, detected_options: Vec::new(), decimal_mark: None, weight_column: None }
    }

    /// The column names, in file order.
    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// Returns the column named `name`, or an error message if it is absent, ambiguous or unreadable.
    pub fn find_column(&self, name: &str) -> Result<&RawColumn, String> {
        let column = &self.columns[names::resolve_name("column", name, &self.column_names())?];
        column.error.clone().map_or(Ok(column), Err)
    }

    /// Parses each cell of `column` as a number. Missing values, including `missing_codes`, become NaN.
    pub fn parse_numbers(&self, column: &RawColumn, missing_codes: &[CellValue]) -> Result<Vec<f64>, String> {
        let decimal_mark = self.decimal_mark.map_or_else(|| self.infer_decimal_mark(column), Ok)?;
        let thousands_separator = if decimal_mark == ',' { '.' } else { ',' };
        let parse_value = |(value_index, text): (usize, &str)| {
            let is_well_formed = has_valid_digit_groups(text, thousands_separator, decimal_mark);
            let code = match is_well_formed && text.len() > 1 {
                true => CellValue::new(&text.replace(thousands_separator, "")),
                false => CellValue::new(text),
            };
            match code.as_number() {
                _ if column.is_missing(&code, missing_codes) => Ok(f64::NAN),
                Some(number) if is_well_formed => Ok(number),
                _ => Err(format!(
                    "{}, which is not a number. Correct it in the file.",
                    column.describe_occurrences(value_index)
                )),
            }
        };
        let distinct_numbers: Vec<f64> = column.distinct_values().enumerate().map(parse_value).try_collect()?;
        let mut numbers = Vec::new();
        column.map_cells(&distinct_numbers, &mut numbers);
        Ok(numbers)
    }

    /// Infers the decimal mark of `column`. Fails if the mark in its numbers could be a thousands separator.
    fn infer_decimal_mark(&self, column: &RawColumn) -> Result<char, String> {
        let iter_values_with =
            |mark: char| column.distinct_values().filter(move |text| text.len() > 1 && text.contains(mark));
        let find_number_with = |mark| iter_values_with(mark).find(|text| CellValue::new(text).as_number().is_some());
        let is_ambiguous = |mark| iter_values_with(mark).all(may_have_thousands_separator);
        match (find_number_with(','), find_number_with('.')) {
            (Some(_), None) if !is_ambiguous(',') => Ok(','),
            (None, None) => Ok('.'),
            (None, Some(_)) if !(is_ambiguous('.') && self.has_decimal_commas()) => Ok('.'),
            (Some(text), _) | (_, Some(text)) => Err(format!(
                "Column {} contains {}, whose separator may be a decimal mark or a thousands separator. Set \
                 `decimal: \",\"` or `decimal: \".\"`.",
                quote_text(&column.name),
                quote_text(text)
            )),
        }
    }

    fn has_decimal_commas(&self) -> bool {
        let mut values = self.columns.iter().flat_map(RawColumn::distinct_values);
        values.any(|text| text.contains(',') && CellValue::new(text).as_number().is_some())
    }
}

/// Whether each `thousands_separator` in `text` is followed by a group of exactly three characters.
pub(super) fn has_valid_digit_groups(text: &str, thousands_separator: char, decimal_mark: char) -> bool {
    text.split(thousands_separator).skip(1).all(|group| group.split(decimal_mark).next().map(str::len) == Some(3))
}

/// Whether the only comma or period in `number` could be a thousands separator, as in 1,250.
fn may_have_thousands_separator(number: &str) -> bool {
    number.trim_start_matches('-').split_once([',', '.']).is_some_and(|(leading, trailing)| {
        (1..=3).contains(&leading.len()) && !leading.starts_with('0') && trailing.len() == 3
    })
}
