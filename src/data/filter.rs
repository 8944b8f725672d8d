//! Applies the `filter` option.

use indexmap::IndexMap;
use itertools::Itertools;

use super::names::{self, quote_text};
use super::row_selector::RowSelector;
use super::sentinels::check_sentinels;
use super::spreadsheet_errors::check_spreadsheet_errors;
use super::{CellValue, DataError, FilterBounds, IdentifierParser, ListOrMap, RawTable};

/// The condition on one column: a list of values to include, or bounds and exclusions.
type FilterRule = ListOrMap<Vec<String>, FilterBounds>;

/// Returns the rows that satisfy all `rules`. `error_codes` are the spreadsheet errors that the spec declares missing.
pub(crate) fn filter_rows(
    table: &RawTable,
    rules: &IndexMap<String, FilterRule>,
    error_codes: &[String],
) -> Result<RawTable, DataError> {
    let mut row_indices = (0..table.row_numbers.len()).collect_vec();
    for (name, rule) in rules {
        let mask = evaluate_rule(table, name, rule, error_codes)
            .map_err(|message| DataError::new(&["filter", name], message))?;
        row_indices.retain(|&row_index| mask[row_index]);
    }
    if row_indices.is_empty() {
        return Err(DataError::new(&["filter"], "No row satisfies the filter. Relax its conditions."));
    }
    let row_numbers = row_indices.iter().map(|&row_index| table.row_numbers[row_index]).collect();
    let mut selector = RowSelector::new(row_indices.into_iter().map(Some).collect());
    let columns = table.columns.iter().map(|column| selector.select_rows(column, &column.name));
    Ok(RawTable { decimal_mark: table.decimal_mark, ..RawTable::new(columns.collect(), row_numbers) })
}

/// Returns for each row whether its value in the column named `name` satisfies `rule`.
fn evaluate_rule(table: &RawTable, name: &str, rule: &FilterRule, error_codes: &[String]) -> Result<Vec<bool>, String> {
    let column = table.find_column(name)?;
    let (listed_texts, includes_listed, declared_missing) = match rule {
        ListOrMap::List(values) => (values, true, None),
        ListOrMap::Map(bounds) => (&bounds.not, false, bounds.missing.as_deref()),
    };
    let missing_texts = declared_missing.into_iter().flatten().chain(error_codes);
    let spec_texts = listed_texts.iter().chain(missing_texts.clone());
    let spec_codes = spec_texts.clone().map(|text| CellValue::new(text)).collect_vec();
    check_spreadsheet_errors(column, &spec_codes)?;
    let parser = IdentifierParser::new(column, spec_texts);
    let values = column.distinct_values().map(|text| parser.parse(text)).collect_vec();
    let (listed_ids, missing_ids) = (parser.parse_all(listed_texts), parser.parse_all(missing_texts));
    if let Some(index) = listed_ids.iter().position(|id| !values.iter().any(|value| parser.matches(value, id))) {
        let valid_values = column.distinct_values().chain(column.value_labels.values().map(String::as_str));
        let kind = format!("row whose {} is", quote_text(name));
        return Err(names::describe_unknown_name(&kind, &listed_texts[index], valid_values));
    }
    let is_included =
        |value| parser.matches_any(value, &listed_ids) == includes_listed && !parser.matches_any(value, &missing_ids);
    let mut mask = Vec::new();
    column.map_cells(&values.iter().map(is_included).collect_vec(), &mut mask);
    if let ListOrMap::Map(FilterBounds { min, max, .. }) = rule
        && min.or(*max).is_some()
    {
        let range = min.unwrap_or(f64::NEG_INFINITY)..=max.unwrap_or(f64::INFINITY);
        let numbers = table.parse_numbers(column, &spec_codes)?;
        check_sentinels(column, &numbers, declared_missing, &range, "filter")?;
        mask.iter_mut().zip(numbers).for_each(|(is_included, number)| *is_included &= range.contains(&number));
    }
    Ok(mask)
}
