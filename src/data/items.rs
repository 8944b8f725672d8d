//! Codes item columns as responses. An item is either scored by a key, or matched to its categories, then reversed and
//! recoded.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::categories::{
    CategoryList, find_category, find_common_range, infer_categories, recode_categories, resolve_target,
};
use super::coding::{CodedItems, ItemColumns};
use super::item_rules::{ItemRuleTable, ItemRules};
use super::names::{self, quote_text};
use super::scoring_key::score_options;
use super::spreadsheet_errors::check_spreadsheet_errors;
use super::{
    CellValue, DataError, Item, MISSING, Note, NoteKind, RawColumn, RawTable, Responses, ReversalRange, limits,
};

/// The maximum number of invalid values that are recorded for one item.
const MAX_INVALID_VALUES: usize = 20;

/// The maximum number of distinct invalid codes that are reported.
const MAX_REPORTED_CODES: usize = 10;

/// The mapping from one item's distinct values to its categories.
pub(super) struct CategoryMap {
    pub category_names: Vec<String>,
    /// For each distinct value: its category index, [`MISSING`], or `None` if the value is invalid.
    pub category_indices: Vec<Option<u8>>,
    /// A list of the valid values, for error messages.
    pub valid_values: String,
    /// `None` unless the item is reversed.
    pub reversal_range: Option<ReversalRange>,
}

/// A value that is neither a category nor missing.
struct InvalidValue<'a> {
    column: &'a RawColumn,
    value_index: usize,
    valid_values: String,
    rules: &'a ItemRules,
}

/// The key paths of the `recode` rules whose source is a category or a value of at least one item.
pub(super) type UsedRecodes<'a> = BTreeSet<&'a Vec<String>>;

/// Codes the items of each of `scales`. `items_key` is the spec key that lists the items.
pub(super) fn code_responses<'a>(
    table: &RawTable,
    scales: &[ItemColumns],
    rule_table: &'a ItemRuleTable,
    items_key: &str,
) -> Result<(Vec<CodedItems>, UsedRecodes<'a>), Vec<DataError>> {
    let (mut coded_scales, mut errors) = (Vec::new(), Vec::new());
    let mut invalid_values: BTreeMap<CellValue, Vec<InvalidValue>> = BTreeMap::new();
    let mut used_recodes = BTreeSet::new();
    for scale in scales {
        let columns = scale.iter().map(|(index, name)| (name, &table.columns[*index], &rule_table[*index]));
        let undeclared =
            columns.clone().filter(|(.., rules)| rules.declared_categories.is_none() && rules.correct_option.is_none());
        let common_range =
            find_common_range(&undeclared.map(|(_, column, rules)| (column, &rules.missing_codes[..])).collect_vec());
        let (mut items, mut notes, mut reversal_ranges) = (Vec::new(), Vec::new(), IndexMap::new());
        let mut responses = Vec::with_capacity(scale.len() * table.row_numbers.len());
        for (name, column, rules) in columns {
            if let Err(message) = check_spreadsheet_errors(column, &rules.missing_codes) {
                errors.push(DataError::new(&[items_key], message));
                continue;
            }
            notes.extend(column.describe_absence());
            let categories = match &rules.declared_categories {
                Some((_, categories)) => categories.clone(),
                None if rules.correct_option.is_some() => CategoryList::new(),
                None => infer_categories(column, rules, common_range),
            };
            for rule in &rules.recodes {
                let category_codes = categories.iter().map(|(code, _)| code.clone());
                let mut codes = category_codes.chain(column.distinct_values().map(CellValue::new));
                if codes.any(|code| column.matches_code_or_label(&code, &rule.source)) {
                    used_recodes.insert(&rule.key_path);
                }
            }
            let category_map = match &rules.correct_option {
                Some(correct_option) => score_options(column, rules, correct_option),
                None if rules.declared_categories.is_none() && categories.len() > limits::MAX_CATEGORIES => {
                    let (name, limit) = (quote_text(name), limits::MAX_CATEGORIES);
                    Err(DataError::new(&[items_key], format!("{name} has more categories than the limit of {limit}.")))
                }
                None => map_categories(name, column, &categories, rules),
            };
            let Ok(category_map) = category_map.map_err(|error| errors.push(error)) else { continue };
            let CategoryMap { category_names, category_indices, valid_values, reversal_range } = category_map;
            let invalid = column.distinct_values().enumerate().filter(|(index, _)| category_indices[*index].is_none());
            for (value_index, text) in invalid.take(MAX_INVALID_VALUES) {
                let value = InvalidValue { column, value_index, valid_values: valid_values.clone(), rules };
                invalid_values.entry(CellValue::new(text)).or_default().push(value);
            }
            let lookup_table = category_indices.iter().map(|index| index.unwrap_or(MISSING)).collect_vec();
            column.map_cells(&lookup_table, &mut responses);
            if let Some([lowest, highest]) = reversal_range {
                let text = format!("{name} is reversed: {lowest} in the file counts as {highest}.");
                notes.push(Note::for_item(name, NoteKind::Reversed, text));
                reversal_ranges.insert(name.clone(), [lowest, highest]);
            }
            items.push(Item { name: name.clone(), categories: category_names });
        }
        let responses = Responses::new(items, table.row_numbers.len(), responses);
        coded_scales.push(CodedItems { responses, notes, reversal_ranges, scores: None });
    }
    let reported_codes = invalid_values.iter().take(MAX_REPORTED_CODES);
    errors.extend(reported_codes.map(|(code, occurrences)| create_invalid_code_error(code, occurrences, items_key)));
    let errors = errors.into_iter().unique_by(|error| error.message.clone()).collect_vec();
    if errors.is_empty() { Ok((coded_scales, used_recodes)) } else { Err(errors) }
}

/// Maps the values of an item without a key to its `categories`, and applies `reverse` and `recode`.
fn map_categories(
    name: &str,
    column: &RawColumn,
    categories: &CategoryList,
    rules: &ItemRules,
) -> Result<CategoryMap, DataError> {
    let (recoded, mut new_indices) = recode_categories(column, categories, rules);
    let mut reversal_range = None;
    if rules.is_reversed
        && let [(_, lowest), .., (_, highest)] = &categories[..]
    {
        new_indices.reverse();
        reversal_range = Some([lowest.clone(), highest.clone()]);
    }
    let map_value = |text: &str| -> Result<Option<u8>, DataError> {
        let code = CellValue::new(text);
        let is_missing = column.is_missing(&code, &rules.missing_codes);
        match find_category(column, categories, &code) {
            // A blank marker such as `N/A` is a valid response if `categories` lists it.
            Some(index) if code.is_blank() || !is_missing => Ok(Some(new_indices[index])),
            // `reverse` does not apply to a code outside the categories, such as that of an omitted response.
            None if let Some(rule) = rules.find_recode(column, &code) => {
                rules.check_not_missing(column, &code, rule)?;
                let (target, _) = resolve_target(column, categories, rule);
                let index = recoded.iter().position(|(category, _)| *category == target).ok_or_else(|| {
                    rule.create_error(format!(
                        "{} is not a category of {} ({}). Add it to `categories`.",
                        quote_text(&rule.target),
                        quote_text(name),
                        recoded.iter().map(|(_, name)| name).join(", ")
                    ))
                })?;
                Ok(Some(index as u8))
            }
            _ => Ok(is_missing.then_some(MISSING)),
        }
    };
    let category_indices = column.distinct_values().map(map_value).try_collect()?;
    let valid_values = categories.iter().map(|(_, name)| name).join(", ");
    let category_names = recoded.into_iter().map(|(_, name)| name).collect();
    Ok(CategoryMap { category_names, category_indices, valid_values, reversal_range })
}

/// Creates the error for all `occurrences` of one invalid `code`. `items_key` is the spec key that lists the items.
fn create_invalid_code_error(code: &CellValue, occurrences: &[InvalidValue], items_key: &str) -> DataError {
    let InvalidValue { column, value_index, valid_values, rules } = &occurrences[0];
    let has_declared_categories = rules.declared_categories.is_some();
    let cause = match code {
        _ if has_declared_categories => format!("which is not among the categories ({valid_values})"),
        CellValue::Number(number) if number.fract() == 0.0 && !valid_values.is_empty() => {
            format!("which is outside the range of the other responses ({valid_values})")
        }
        _ => "which is not an integer".to_owned(),
    };
    let other_columns = match &occurrences.iter().map(|value| &value.column.name).unique().skip(1).collect_vec()[..] {
        [] => String::new(),
        column_names => format!(" It is also in {}.", names::format_names(column_names)),
    };
    let example_code = code.as_number().map_or_else(|| "...".to_owned(), |number| number.to_string());
    let scoring_remedy = match code {
        CellValue::Text(_) if !has_declared_categories => "If it is a multiple-choice option, add `key:`.".to_owned(),
        _ => format!("To score it as 0, add `recode: {{{example_code}: 0}}`."),
    };
    let message = format!(
        "{}, {cause}.{other_columns} If it is a missing-value code, add it to `missing: [{example_code}]`. If it is a \
         valid response, list all categories in order under `categories:`. {scoring_remedy} If the row is not a \
         person, list it under `skip_rows:`.",
        column.describe_occurrences(*value_index)
    );
    DataError::new(&[if has_declared_categories { "categories" } else { items_key }], message)
}
