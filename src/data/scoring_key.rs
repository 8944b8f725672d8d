//! Scores multiple-choice items by their key.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::categories::find_category;
use super::item_rules::{ItemRuleTable, ItemRules};
use super::items::CategoryMap;
use super::names::{self, quote_text};
use super::{CellValue, DataError, MISSING, RawColumn, RawTable};

/// Returns the correct option of each of `items` that has one, by item name.
pub(super) fn list_scoring_keys(items: &[(usize, String)], rules: &ItemRuleTable) -> IndexMap<String, String> {
    items.iter().filter_map(|(index, name)| Some((name.clone(), rules[*index].correct_option.clone()?))).collect()
}

/// Maps the correct option, `key`, to 1 and the other options to 0.
pub(super) fn score_options(column: &RawColumn, rules: &ItemRules, key: &str) -> Result<CategoryMap, DataError> {
    let name = quote_text(&column.name);
    if rules.is_reversed {
        return Err(DataError::new(&["reverse"], format!("{name} is scored by `key`. Remove it from `reverse`.")));
    }
    let (correct_code, declared_options) =
        (CellValue::new(key), rules.declared_categories.as_ref().map(|(_, options)| options));
    let (mut category_indices, mut is_key_chosen) = (Vec::new(), false);
    for code in column.distinct_values().map(CellValue::new) {
        let is_correct = column.matches_code_or_label(&code, &correct_code);
        let is_declared = declared_options.map(|options| find_category(column, options, &code).is_some());
        // A rule for all items, such as {2: 1} for partial credit, must not make an incorrect option correct.
        let rule = rules
            .find_recode(column, &code)
            .filter(|rule| rule.is_by_item || (!is_correct && CellValue::new(&rule.target) == CellValue::Number(0.0)));
        let is_missing =
            column.is_missing(&code, &rules.missing_codes) && !(code.is_blank() && is_declared == Some(true));
        is_key_chosen |= is_correct && !is_missing;
        category_indices.push(match rule {
            Some(rule) => {
                rules.check_not_missing(column, &code, rule)?;
                let score = CellValue::new(&rule.target).as_number().filter(|score| [0.0, 1.0].contains(score));
                let format_message =
                    || format!("{name} is scored by `key`, so `recode` must give it the score 0 or 1.");
                Some(score.ok_or_else(|| rule.create_error(format_message()))? as u8)
            }
            None if is_missing => Some(MISSING),
            None if is_declared == Some(false) => None,
            None => Some(u8::from(is_correct)),
        });
    }
    // An unchosen key is still an error if it is text and an unknown code is a number, or the reverse.
    let has_key_type = |code: &CellValue| code.as_number().is_some() == correct_code.as_number().is_some();
    let is_known = |code: &CellValue| {
        declared_options.is_some()
            || column.value_labels.contains_key(code)
            || rules.find_recode(column, code).is_some()
    };
    is_key_chosen |= rules.allows_unchosen_key
        && list_valid_codes(column, rules).iter().all(|code| has_key_type(code) || is_known(code));
    // An item without any response is reported by the screening, as it is without a key.
    if !is_key_chosen && category_indices.iter().any(|&index| index != Some(MISSING)) {
        let options = names::format_names(list_valid_codes(column, rules).iter().map(CellValue::to_string));
        let message = format!("No person chose {}, the key of {name}. Its responses are {options}.", quote_text(key));
        return Err(DataError::new(&["key", &column.name], message));
    }
    let valid_values = declared_options.into_iter().flatten().map(|(_, option)| option).join(", ");
    Ok(CategoryMap {
        category_names: vec!["0".to_owned(), "1".to_owned()],
        category_indices,
        valid_values,
        reversal_range: None,
    })
}

fn list_valid_codes(column: &RawColumn, rules: &ItemRules) -> BTreeSet<CellValue> {
    let is_valid = |code: &CellValue| !column.is_missing(code, &rules.missing_codes);
    column.distinct_values().map(CellValue::new).filter(is_valid).collect()
}

/// Fails if some items have a key and an item without one may contain options. Options coded 1 to 4 would otherwise
/// be treated as scores.
pub(super) fn check_items_without_key(table: &RawTable, rule_table: &ItemRuleTable) -> Result<(), DataError> {
    let (keyed, unkeyed): (Vec<_>, Vec<_>) = rule_table.iter().partition(|(_, rules)| rules.correct_option.is_some());
    if keyed.is_empty() {
        return Ok(());
    }
    let option_lists: BTreeSet<usize> =
        keyed.iter().filter_map(|(_, rules)| Some(rules.declared_categories.as_ref()?.0)).collect();
    let option_sets: BTreeSet<_> =
        keyed.iter().map(|(index, rules)| list_valid_codes(&table.columns[*index], rules)).collect();
    let contains_scores = |(index, rules): &(usize, &ItemRules)| match &rules.declared_categories {
        Some((list_index, _)) => !option_lists.contains(list_index),
        None => {
            let codes = list_valid_codes(&table.columns[*index], rules);
            codes.first().is_none_or(|lowest| *lowest == CellValue::Number(0.0)) && !option_sets.contains(&codes)
        }
    };
    let ambiguous_items =
        unkeyed.iter().filter(|item| !contains_scores(item)).map(|(index, _)| &table.columns[*index].name);
    match &ambiguous_items.collect_vec()[..] {
        [] => Ok(()),
        ambiguous_items => Err(DataError::new(
            &["key"],
            format!(
                "There is no key for {}, whose values may be options. Add a key. If the values are scores, list them \
                 separately from the options, as in `categories: {{{}: [0, 1, 2]}}`.",
                names::format_names(ambiguous_items),
                ambiguous_items[0]
            ),
        )),
    }
}
