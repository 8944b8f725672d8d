//! Parses cell values as identifiers: `1.1` and `1.10` may identify different sites, but `3` and `3.0` are equal.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{CellValue, RawColumn};

/// An `f64` represents every integer of up to this many digits exactly.
const MAX_EXACT_DIGITS: usize = 15;

/// A value of a grouping or a filter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identifier {
    pub code: CellValue,
    /// The digits of a number, if its `f64` value does not distinguish it from another identifier.
    digits: Option<String>,
}

/// Parses the identifiers of one column, in the file and in the spec.
pub(crate) struct IdentifierParser<'a> {
    column: &'a RawColumn,
    /// The numbers that occur with different digits, either within the column or within the spec. `None` stands for
    /// all numbers.
    ambiguous_numbers: Option<BTreeSet<CellValue>>,
}

impl<'a> IdentifierParser<'a> {
    /// `spec_values` are the values of `column` that the spec names.
    pub fn new<'s>(column: &'a RawColumn, spec_values: impl IntoIterator<Item = &'s String>) -> Self {
        let ambiguous_in_spec = find_ambiguous_numbers(spec_values.into_iter().map(String::as_str));
        Self { column, ambiguous_numbers: Some(&find_ambiguous_numbers(column.distinct_values()) | &ambiguous_in_spec) }
    }

    /// A parser that always distinguishes `1.1` from `1.10`, so that no result depends on the column's other values.
    pub fn new_exact(column: &'a RawColumn) -> Self {
        Self { column, ambiguous_numbers: None }
    }

    pub fn parse(&self, text: &str) -> Identifier {
        let code = CellValue::new(text);
        let requires_digits = code.as_number().is_some_and(|number| {
            number.abs() >= 10_f64.powi(MAX_EXACT_DIGITS as i32)
                || self.ambiguous_numbers.as_ref().is_none_or(|numbers| numbers.contains(&code))
        });
        Identifier { digits: requires_digits.then(|| format_identifier(text)), code }
    }

    pub fn parse_all<'s>(&self, texts: impl IntoIterator<Item = &'s String>) -> Vec<Identifier> {
        texts.into_iter().map(|text| self.parse(text)).collect()
    }

    /// Whether `value` from the file, or its value label, equals `entry` from the spec.
    pub fn matches(&self, value: &Identifier, entry: &Identifier) -> bool {
        value == entry || (value.code != entry.code && self.column.matches_code_or_label(&value.code, &entry.code))
    }

    pub fn matches_any(&self, value: &Identifier, entries: &[Identifier]) -> bool {
        entries.iter().any(|entry| self.matches(value, entry))
    }
}

fn find_ambiguous_numbers<'a>(texts: impl Iterator<Item = &'a str>) -> BTreeSet<CellValue> {
    let numbers =
        texts.map(|text| (CellValue::new(text), text)).filter(|(code, _)| code.as_number().is_some()).sorted_unstable();
    let pairs = numbers.tuple_windows().filter(|((left, left_text), (right, right_text))| {
        left == right && format_identifier(left_text) != format_identifier(right_text)
    });
    pairs.map(|((code, _), _)| code).collect()
}

/// Formats an identifier for display. A number keeps its digits, except for leading zeros and an all-zero fraction.
pub(crate) fn format_identifier(text: &str) -> String {
    let text = text.trim();
    let (integer_part, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if integer_part.is_empty() || !integer_part.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return CellValue::format_value(text);
    }
    let integer_part =
        Some(integer_part.trim_start_matches('0')).filter(|integer_part| !integer_part.is_empty()).unwrap_or("0");
    if fraction.bytes().all(|digit| digit == b'0') {
        integer_part.to_owned()
    } else {
        format!("{integer_part}.{fraction}")
    }
}
