//! How a data source inherits keys through `from`, `extends` and `--set`.

use std::sync::Arc;

use itertools::Itertools;

use super::source_names::find_source_entry;
use crate::data::limits::MAX_SPEC_DEPTH;
use crate::data::names;
use crate::spec::errors::SpecResult;
use crate::spec::node::{NodeValue, SpecNode};

/// The two mutually exclusive keys that select the items.
const ITEM_SELECTION_KEYS: [&str; 2] = ["items", "scales"];

/// The number of `from` references between `entry` and a source that is not derived.
pub(super) fn compute_derivation_depth(section: &SpecNode, entry: &SpecNode) -> SpecResult<usize> {
    let mut current_entry = entry;
    for depth in 0..MAX_SPEC_DEPTH {
        let Some(from) = current_entry.get("from") else { return Ok(depth) };
        let name: String = from.deserialize()?;
        current_entry = find_source_entry(section, &name)
            .ok_or_else(|| from.to_error(names::describe_unknown_name("data source", &name, section.keys())))?;
    }
    let message = format!("The `from` keys form a cycle, or a chain of more than {MAX_SPEC_DEPTH} sources.");
    Err(entry.child_or_self("from").to_error(message))
}

/// Replaces keys of `base` with those in `overrides`. Either of `items` and `scales` replaces both.
fn override_keys(base: &SpecNode, overrides: &SpecNode) -> SpecNode {
    let overrides_items = ITEM_SELECTION_KEYS.iter().any(|key| overrides.get(key).is_some());
    base.filter_keys(&|key| !(overrides_items && ITEM_SELECTION_KEYS.contains(&key))).merge(overrides, 1)
}

/// If `keys` has both `items` and `scales` because `extends` or `--set` added one, applies that one as an override.
pub(super) fn resolve_item_selection(keys: SpecNode) -> SpecNode {
    let selections =
        keys.entries().filter(|(key, node)| ITEM_SELECTION_KEYS.contains(&key.as_str()) && !node.is_null());
    match selections.collect_tuple() {
        Some(((_, earlier), (later_key, later))) if !Arc::ptr_eq(&earlier.location.source, &later.location.source) => {
            override_keys(&keys, &keys.filter_keys(&|key| key == later_key))
        }
        _ => keys,
    }
}

/// The keys of a derived source: those of its `base`, with `overrides` applied.
///
/// If `overrides` has `groups`, only the groupings that it lists remain, and each inherits its options from `base`.
pub(super) fn inherit_keys(base: &SpecNode, overrides: &SpecNode) -> SpecNode {
    let merged = override_keys(base, overrides);
    let (Some(base_groupings), Some(groupings)) = (base.get("groups"), overrides.get("groups")) else { return merged };
    let inherit_options = |(name, options): (&String, &SpecNode)| {
        let options = match base_groupings.get(name) {
            Some(base_options) if options.is_null() => base_options.clone(),
            // Inherited labels describe the inherited cutpoints, so a new `cut` discards them.
            Some(base_options) => {
                base_options.filter_keys(&|key| key != "labels" || options.get("cut").is_none()).merge(options, 1)
            }
            None => options.clone(),
        };
        (name.clone(), options)
    };
    merged
        .with_entry("groups", groupings.with_value(NodeValue::Map(groupings.entries().map(inherit_options).collect())))
}
