//! The `wordings` key of a data source.

use indexmap::IndexMap;
use schemars::JsonSchema;

use crate::data::limits::MAX_ITEMS;
use crate::data::names;
use crate::spec::errors::{SpecErrors, SpecResult};
use crate::spec::files::SpecFiles;
use crate::spec::node::SpecNode;

/// The item wordings: a CSV file with the columns `item` (or `id`) and `wording`, or a map from items to text.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its JSON Schema is used")]
pub(super) enum WordingsSchema {
    File(String),
    Inline(IndexMap<String, String>),
}

/// The wording of each of `item_names` in `entry`. Fails if `entry` has wordings, but none for these items.
pub(super) fn load_wordings(
    files: &mut SpecFiles,
    entry: &SpecNode,
    item_names: &[&str],
) -> SpecResult<Vec<Option<String>>> {
    let mut wordings = vec![None; item_names.len()];
    apply_wordings(files, entry, item_names, &mut wordings)?.map_or(Ok(wordings), Err)
}

/// Overwrites the `wordings` of `item_names` with those in `entry`.
///
/// If `entry` has wordings, but none for these items, the result is `Ok` with an error that the caller may report.
pub(super) fn apply_wordings(
    files: &mut SpecFiles,
    entry: &SpecNode,
    item_names: &[&str],
    wordings: &mut [Option<String>],
) -> SpecResult<Option<SpecErrors>> {
    let Some(node) = entry.get("wordings") else { return Ok(None) };
    let entries: Vec<(String, String)> = if node.is_map() {
        node.deserialize::<IndexMap<String, String>>()?.into_iter().collect()
    } else {
        let table = files.read_auxiliary_table(node)?;
        let (names, texts) =
            (table.get_texts(&["item", "id", "name"])?, table.get_texts(&["wording", "text", "label"])?);
        names.into_iter().zip(texts).map(|(name, text)| (name.to_owned(), text.to_owned())).collect()
    };
    // Unknown items are allowed, because several sources may use the same wordings.
    let mut has_match = false;
    for (name, text) in entries.iter().take(10 * MAX_ITEMS) {
        if let Some(index) = names::find_index(name, item_names) {
            wordings[index] = Some(text.clone()).filter(|text| !text.is_empty());
            has_match = true;
        }
    }
    let unknown_item = entries.first().filter(|_| !has_match);
    Ok(unknown_item.map(|(name, _)| node.to_error(names::describe_unknown_name("item", name, item_names))))
}
