//! The checks on coded items that apply to a sample that is analysed, but not to rows that are only scored.

use itertools::Itertools;

use super::coding::CodedItems;
use super::item_rules::ItemRuleTable;
use super::items::UsedRecodes;
use super::names::{format_names, quote_text};
use super::{DataError, MISSING};

/// Fails for each of `scales` that has no response. `items_key` is the spec key that lists the items.
pub(super) fn check_responses_exist(scales: &[CodedItems], items_key: &str) -> Result<(), Vec<DataError>> {
    let check_scale = |scale: &CodedItems| {
        let (items, responses) = scale.responses.as_parts();
        responses.iter().all(|&response| response == MISSING).then(|| {
            let names = format_names(items.iter().map(|item| &item.name));
            DataError::new(&[items_key], format!("These columns contain no responses: {names}."))
        })
    };
    collect_errors(scales.iter().filter_map(check_scale))
}

/// Fails for each `recode` rule in `rule_table` that is not among `used_recodes`.
pub(super) fn check_recodes_used(rule_table: &ItemRuleTable, used_recodes: &UsedRecodes) -> Result<(), Vec<DataError>> {
    let recodes = rule_table.iter().flat_map(|(_, rules)| &rules.recodes);
    collect_errors(recodes.filter(|rule| !used_recodes.contains(&rule.key_path)).map(|rule| {
        let source = quote_text(rule.key_path.last().map_or("", String::as_str));
        rule.create_error(format!("{source} is not a category of any item and occurs in none. Check `categories`."))
    }))
}

fn collect_errors(errors: impl Iterator<Item = DataError>) -> Result<(), Vec<DataError>> {
    let errors = errors.unique_by(|error| error.message.clone()).collect_vec();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
