//! The `hypotheses` section: the direction of DIF that content experts expect for each item.

use indexmap::IndexMap;
use itertools::Itertools;

use super::DataSource;
use super::errors::{SpecErrors, SpecResult};
use super::node::SpecNode;
use crate::data::{CellValue, names};

/// The value that states that no DIF is expected.
const NO_GROUP: &str = "none";

/// Loads the expected higher-scoring group of each item for `grouping`. Names are spelled as in the data.
pub(super) fn load_hypotheses(
    data: &IndexMap<String, DataSource>,
    grouping: &str,
    node: &SpecNode,
) -> SpecResult<IndexMap<String, Option<String>>> {
    let sources = data.values().filter(|source| source.grouping_names().contains(&grouping)).collect_vec();
    if sources.is_empty() {
        let valid_names = data.values().flat_map(DataSource::grouping_names).unique();
        return Err(node.location.to_error(names::describe_unknown_name("grouping", grouping, valid_names)));
    }
    let item_names = sources.iter().flat_map(|source| source.item_names()).unique().collect_vec();
    let labels = sources.iter().flat_map(|source| source.group_labels(grouping)).unique().collect_vec();
    let (mut errors, mut group_by_item) = (SpecErrors::default(), IndexMap::new());
    for (pattern, group) in node.deserialize::<IndexMap<String, Option<String>>>()? {
        let node = node.child_or_self(&pattern);
        // An exact match takes precedence over a label that is equal only after normalisation.
        let label = group.as_ref().and_then(|group| {
            let matches = labels.iter().filter(|label| CellValue::new(label) == CellValue::new(group));
            matches.min_by_key(|label| **label != group)
        });
        if let (None, Some(group)) = (label, group.filter(|group| group != NO_GROUP)) {
            errors.append(node.to_error(names::describe_unknown_name(
                "group",
                &group,
                labels.iter().chain(&[NO_GROUP]),
            )));
        }
        let items =
            names::expand_pattern("item", &pattern, &item_names).map_err(|message| node.location.to_error(message));
        for (index, _) in errors.record_result(items).unwrap_or_default() {
            group_by_item.insert(item_names[index].to_owned(), label.map(|&label| label.to_owned()));
        }
    }
    errors.into_result().map(|()| group_by_item)
}
