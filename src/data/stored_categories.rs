//! Restores the categories that a finished study inferred, so that they do not depend on the rows of a new file.

use itertools::Itertools;

use super::categories::{CategoryList, to_integer};
use super::item_rules::ItemRules;
use super::names::quote_text;
use super::{CellValue, RawColumn, ReversalRange, limits};

/// What a finished study records about one item's categories.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StoredCategories {
    /// The category names after `recode`, from lowest to highest.
    pub names: Vec<String>,
    /// `None` unless the item is reversed.
    pub reversal_range: Option<ReversalRange>,
}

/// Completes the `rules` of `column` with its `stored` reversal and, unless it has `categories` or `key`, categories.
pub(super) fn restore_item_rules(
    column: &RawColumn,
    rules: &mut ItemRules,
    stored: &StoredCategories,
) -> Result<(), String> {
    (rules.is_reversed, rules.allows_unchosen_key) = (stored.reversal_range.is_some(), true);
    if rules.declared_categories.is_none() && rules.correct_option.is_none() {
        rules.declared_categories = Some((0, restore_categories(column, rules, stored)?));
    }
    Ok(())
}

/// Returns the categories before `recode` with which `column` is coded as it was in the study.
fn restore_categories(
    column: &RawColumn,
    rules: &mut ItemRules,
    stored: &StoredCategories,
) -> Result<CategoryList, String> {
    let item_name = quote_text(&column.name);
    if !stored.names.iter().all_unique() {
        return Err(format!("Two categories of {item_name} have the same label. Run the study with `categories`."));
    }
    let resolve_label = |value: &CellValue| {
        column.value_labels.keys().find(|code| column.matches_code_or_label(code, value)).unwrap_or(value).clone()
    };
    let mut categories: CategoryList =
        stored.names.iter().map(|name| (resolve_label(&CellValue::new(name)), name.clone())).collect();
    let Some(range) = stored.reversal_range.as_ref().filter(|_| !rules.recodes.is_empty()) else {
        // Without a reversal the range has no effect, so it is sufficient to add the codes that `recode` replaced.
        for code in rules.recodes.iter().map(|rule| resolve_label(&rule.source)) {
            let is_category = to_integer(&code).is_some() && !column.is_missing(&code, &rules.missing_codes);
            if is_category && categories.iter().all(|(other, _)| *other != code) {
                categories.push((code.clone(), code.to_string()));
            }
        }
        return Ok(categories);
    };
    let [Some(min), Some(max)] = range.each_ref().map(|name| to_integer(&resolve_label(&CellValue::new(name)))) else {
        let [lowest, highest] = range.each_ref().map(|name| quote_text(name));
        return Err(format!("Column {item_name} lacks the study's value labels {lowest} and {highest}. Add them."));
    };
    // A code adjacent to the range did not occur in the study. Its rule would score it without the reversal.
    let adjacent_codes = [f64::from(min) - 1.0, f64::from(max) + 1.0].into_iter().filter(|&number| number >= 0.0);
    for code in adjacent_codes.map(CellValue::Number).filter(|code| !column.is_missing(code, &[])) {
        rules.recodes.retain(|rule| !column.matches_code_or_label(&code, &rule.source));
    }
    let create_category = |code: CellValue| {
        let existing = categories.iter().find(|(other, _)| *other == code);
        existing.cloned().unwrap_or_else(|| (code.clone(), code.to_string()))
    };
    Ok((min..=max).take(limits::MAX_CATEGORIES).map(|code| create_category(CellValue::Number(code.into()))).collect())
}
