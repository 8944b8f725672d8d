//! The observed values of a column, with their frequencies.

use std::collections::BTreeMap;

use super::format::ResponseFormat;
use super::vocabulary;
use crate::data::column_roles::{self, ColumnRole};
use crate::data::{CellValue, Identifier, IdentifierParser, RawColumn, format_identifier};

/// A column with more distinct cells is neither an item nor a categorical grouping.
const MAX_DISTINCT_CELLS: usize = 300;

/// One distinct value of a column.
#[derive(Clone, Debug)]
pub(super) struct ObservedValue<'a> {
    /// The number of rows with this value.
    pub count: usize,
    /// The text of its first occurrence in the file.
    pub text: &'a str,
    /// The index of `text` in [`RawColumn::distinct_values`].
    pub index: usize,
    /// The value label, unless that label is a number.
    pub label: Option<&'a str>,
}

impl ObservedValue<'_> {
    /// The name of the value as an item's response in a spec: its label if it has one.
    pub fn format_name(&self) -> String {
        self.label.map_or_else(|| CellValue::format_value(self.text), str::to_owned)
    }

    /// The name of the value as a group in a spec. Unlike [`Self::format_name`], it does not shorten `1.10` to `1.1`.
    pub fn format_group_name(&self) -> String {
        self.label.map_or_else(|| format_identifier(self.text), str::to_owned)
    }

    pub fn is_nonresponse(&self) -> bool {
        vocabulary::is_nonresponse_text(self.label.unwrap_or(self.text))
    }
}

/// The observed values of one or more columns, keyed as item responses: `0.5` and `0.50` are the same value.
pub(super) type ObservedValues<'a> = BTreeMap<CellValue, ObservedValue<'a>>;

/// The total frequency of `values`.
pub(super) fn sum_counts<'a>(values: impl IntoIterator<Item = &'a ObservedValue<'a>>) -> usize {
    values.into_iter().map(|value| value.count).sum()
}

/// The union of the values of `profiles`, with their frequencies summed.
pub(super) fn pool_values<'a>(profiles: &[&ColumnProfile<'a>]) -> ObservedValues<'a> {
    let mut pooled = ObservedValues::new();
    for (code, value) in profiles.iter().flat_map(|profile| &profile.values) {
        pooled.entry(code.clone()).or_insert_with(|| ObservedValue { count: 0, ..value.clone() }).count += value.count;
    }
    pooled
}

/// The values of `column` by the key that `parse_key` derives from their text, without missing values and spreadsheet
/// errors. The map is empty if `column` has more than [`MAX_DISTINCT_CELLS`] distinct cells.
fn count_values<'a, K: Ord>(column: &'a RawColumn, parse_key: impl Fn(&str) -> K) -> BTreeMap<K, ObservedValue<'a>> {
    let mut values = BTreeMap::new();
    if column.distinct_values().len() > MAX_DISTINCT_CELLS {
        return values;
    }
    for (index, (text, count)) in column.distinct_values().zip(column.value_counts()).enumerate() {
        let code = CellValue::new(text);
        if !column.is_missing(&code, &[]) && !code.is_spreadsheet_error() {
            let label = column.value_labels.get(&code).filter(|label| CellValue::new(label).as_number().is_none());
            let label = label.map(String::as_str);
            values.entry(parse_key(text)).or_insert(ObservedValue { count: 0, text, index, label }).count += count;
        }
    }
    values
}

pub(super) struct ColumnProfile<'a> {
    /// The column's index in its table.
    pub index: usize,
    pub column: &'a RawColumn,
    /// The role that the column's name indicates, or else its variable label.
    pub role: Option<ColumnRole>,
    /// See [`count_values`].
    pub values: ObservedValues<'a>,
    /// The response format inferred from this column alone, if its values could be item responses.
    pub format: Option<ResponseFormat>,
}

impl<'a> ColumnProfile<'a> {
    pub fn new(index: usize, column: &'a RawColumn) -> Self {
        let values = count_values(column, CellValue::new);
        let role =
            column_roles::classify_name(&column.name).or_else(|| column_roles::classify_name(column.label.as_ref()?));
        Self { index, column, role, format: ResponseFormat::infer(&values), values }
    }

    pub fn name(&self) -> &'a str {
        &self.column.name
    }

    /// The number of rows whose text satisfies `predicate`.
    pub fn count_rows(&self, predicate: impl Fn(&str) -> bool) -> usize {
        let values = self.column.distinct_values().zip(self.column.value_counts());
        values.filter(|(text, _)| predicate(text)).map(|(_, count)| count).sum()
    }

    /// The values keyed as the loader keys a grouping's values: `1.1` and `1.10` differ, but `3` and `3.0` do not.
    pub fn count_identifiers(&self) -> BTreeMap<Identifier, ObservedValue<'a>> {
        if self.values.is_empty() {
            return BTreeMap::new();
        }
        let parser = IdentifierParser::new(self.column, []);
        count_values(self.column, |text| parser.parse(text))
    }
}
