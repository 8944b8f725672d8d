//! Infers an item's categories from its responses, matches cell values to categories, and applies `recode`.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::item_rules::{ItemRules, RecodeRule};
use super::{CellValue, RawColumn, limits};

/// Without `categories`, the maximum difference between consecutive codes of one item. The codes in between must
/// occur in other items.
const MAX_CODE_GAP: u32 = 3;

/// The code and display name of each of an item's categories, from lowest to highest.
pub(super) type CategoryList = Vec<(CellValue, String)>;

/// Counts each non-missing integer response in `columns`, which are paired with their missing-value codes.
fn count_integers(columns: &[(&RawColumn, &[CellValue])]) -> BTreeMap<i32, usize> {
    let mut frequencies = BTreeMap::new();
    for (column, missing_codes) in columns {
        for (code, &count) in column.distinct_values().map(CellValue::new).zip(column.value_counts()) {
            if let Some(integer) = to_integer(&code).filter(|_| !column.is_missing(&code, missing_codes)) {
                *frequencies.entry(integer).or_default() += count;
            }
        }
    }
    frequencies
}

pub(super) fn to_integer(code: &CellValue) -> Option<i32> {
    code.as_number().filter(|&number| f64::from(number as i32) == number).map(|number| number as i32)
}

/// Splits the sorted `codes` into runs of adjacent codes, and returns the run with the largest total `frequency`.
/// Any run of two or more codes takes precedence over a single code, because a missing-value code such as 99 is the
/// modal value when most persons skipped the items.
pub(crate) fn find_main_run<T>(
    codes: &[T],
    is_adjacent: impl Fn(&T, &T) -> bool,
    frequency: impl Fn(&T) -> usize,
) -> Option<&[T]> {
    codes.chunk_by(is_adjacent).max_by_key(|run| (run.len() > 1, run.iter().map(&frequency).sum::<usize>()))
}

/// Returns the minimum and maximum of the main run, in which consecutive codes differ by at most `max_gap`.
fn find_main_range(frequencies: &BTreeMap<i32, usize>, max_gap: u32) -> Option<(i32, i32)> {
    let codes = frequencies.iter().map(|(&code, &count)| (code, count)).collect_vec();
    let run = find_main_run(&codes, |(lower, _), (upper, _)| lower.abs_diff(*upper) <= max_gap, |(_, count)| *count)?;
    Some((run[0].0, run[run.len() - 1].0))
}

/// Returns the contiguous range of codes in the pooled `columns`, which are paired with their missing-value codes.
pub(super) fn find_common_range(columns: &[(&RawColumn, &[CellValue])]) -> Option<(i32, i32)> {
    let (min, max) = find_main_range(&count_integers(columns), 1)?;
    // Unless the response scale is centred on zero, negative codes are usually missing-value codes.
    Some(if min < 0 && max > 0 && min != -max { (0, max) } else { (min, max) })
}

/// Infers the categories of an item without `categories`: the part of `common_range` that its responses span.
pub(super) fn infer_categories(
    column: &RawColumn,
    rules: &ItemRules,
    common_range: Option<(i32, i32)>,
) -> CategoryList {
    let Some(common_range) = common_range else { return CategoryList::new() };
    let is_in_range = |code: &i32| (common_range.0..=common_range.1).contains(code);
    let mut frequencies = count_integers(&[(column, &rules.missing_codes)]);
    frequencies.retain(|code, _| is_in_range(code));
    // A category may be observed only through `recode`, as when omitted responses are scored 0.
    let codes = column.distinct_values().map(CellValue::new);
    for code in codes.filter(|code| !to_integer(code).is_some_and(|code| is_in_range(&code))) {
        let target = rules.find_recode(column, &code).and_then(|rule| to_integer(&CellValue::new(&rule.target)));
        if let Some(target) = target.filter(is_in_range) {
            frequencies.entry(target).or_insert(1);
        }
    }
    let (min, max) = match find_main_range(&frequencies, MAX_CODE_GAP) {
        Some(range) if frequencies.len() > 1 => range,
        _ => common_range,
    };
    let codes = (min..=max).take(limits::MAX_CATEGORIES + 1).map(|code| CellValue::Number(code.into())).collect_vec();
    let has_text_labels = codes
        .iter()
        .all(|code| column.value_labels.get(code).is_some_and(|label| CellValue::new(label).as_number().is_none()));
    let get_name =
        |code: &CellValue| if has_text_labels { column.value_labels[code].clone() } else { code.to_string() };
    codes.iter().map(|code| (code.clone(), get_name(code))).collect()
}

/// Returns the index of the category that `code`, a value of `column`, matches: exactly, by label, or by rounding.
pub(super) fn find_category(column: &RawColumn, categories: &CategoryList, code: &CellValue) -> Option<usize> {
    let iter_codes = || categories.iter().map(|(category, _)| category);
    let exact_index = iter_codes().position(|category| category == code);
    exact_index
        .or_else(|| iter_codes().position(|category| column.matches_code_or_label(code, category)))
        .or_else(|| iter_codes().positions(|category| is_same_fraction(code, category)).exactly_one().ok())
}

/// Whether one number equals the other rounded to two or more decimals, such as 0.3333 and 0.333333.
fn is_same_fraction(left: &CellValue, right: &CellValue) -> bool {
    let (Some(left), Some(right)) = (left.as_number(), right.as_number()) else { return false };
    let count_decimals = |number: f64| number.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let decimal_count = count_decimals(left).min(count_decimals(right));
    decimal_count >= 2 && format!("{left:.decimal_count$}") == format!("{right:.decimal_count$}")
}

/// Returns the target category of `rule`: the matching entry of `categories`, or else a new category.
pub(super) fn resolve_target(column: &RawColumn, categories: &CategoryList, rule: &RecodeRule) -> (CellValue, String) {
    let target = CellValue::new(&rule.target);
    let existing = categories.iter().find(|(code, _)| column.matches_code_or_label(code, &target));
    existing.cloned().unwrap_or_else(|| (target, CellValue::format_value(&rule.target)))
}

/// Applies `recode`. Returns the new categories, and the new index of each entry of `categories`.
pub(super) fn recode_categories(
    column: &RawColumn,
    categories: &CategoryList,
    rules: &ItemRules,
) -> (CategoryList, Vec<u8>) {
    let get_target = |category: &(CellValue, String)| match rules.find_recode(column, &category.0) {
        Some(rule) => resolve_target(column, categories, rule),
        None => category.clone(),
    };
    let targets: CategoryList = categories.iter().map(get_target).collect();
    let mut recoded = CategoryList::new();
    for target in &targets {
        if !recoded.iter().any(|(code, _)| *code == target.0) {
            recoded.push(target.clone());
        }
    }
    let is_numeric = |categories: &CategoryList| categories.iter().all(|(code, _)| code.as_number().is_some());
    if recoded.iter().all(|category| categories.contains(category)) {
        recoded.sort_by_key(|category| categories.iter().position(|other| other == category));
    } else if is_numeric(&recoded) && (!is_numeric(categories) || categories.is_sorted()) {
        recoded.sort();
    }
    let get_index =
        |(code, _): &(CellValue, String)| recoded.iter().take_while(|(other, _)| other != code).count() as u8;
    let new_indices = targets.iter().map(get_index).collect();
    (recoded, new_indices)
}
