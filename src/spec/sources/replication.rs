//! A data source that is one replication of a simulation.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, json};

use super::data_files::SourceTable;
use super::factors::find_factor_index;
use super::sample::SampleBase;
use crate::data::RawTable;
use crate::data::names::{self, quote_text};
use crate::simulate::CLUSTER_COLUMN;
use crate::spec::errors::SpecResult;
use crate::spec::node::SpecNode;
use crate::spec::{Condition, FactorLevel};

/// The only one of `conditions` that has the `requested_levels`, which are written in `node`.
pub(super) fn select_condition<'a>(
    node: &SpecNode,
    requested_levels: &IndexMap<String, String>,
    factor_names: &[String],
    conditions: &'a [Condition],
) -> SpecResult<&'a Condition> {
    let mut candidates = conditions.iter().collect_vec();
    for (name, level) in requested_levels {
        let factor_index = find_factor_index(name, factor_names, node)?;
        let valid_levels =
            candidates.iter().map(|condition| condition.levels[factor_index].to_string()).unique().collect_vec();
        candidates.retain(|condition| condition.levels[factor_index] == FactorLevel::parse(level));
        if candidates.is_empty() {
            return Err(node.child_or_self(name).to_error(names::describe_unknown_name("level", level, valid_levels)));
        }
    }
    let is_ambiguous = |&index: &usize| !candidates.iter().map(|condition| &condition.levels[index]).all_equal();
    match (0..factor_names.len()).find(is_ambiguous) {
        Some(index) => {
            Err(node.to_error(format!("Under `condition:`, give the level of {}.", quote_text(&factor_names[index]))))
        }
        None => Ok(candidates[0]),
    }
}

/// Draws replication `replication_number` of `condition` as a raw table, with the coding keys that reproduce it exactly.
pub(super) fn draw_replication(
    entry: &SpecNode,
    condition: &Condition,
    seed: u64,
    replication_number: usize,
    wording_by_item: &HashMap<&str, &Option<String>>,
) -> SampleBase {
    let (design, dataset) = (&condition.design, condition.create_generator(seed).draw(replication_number));
    let categories: Map<_, _> =
        dataset.responses.items().iter().map(|item| (item.name.clone(), json!(item.categories))).collect();
    let mut contents = RawTable::from(&dataset);
    for column in &mut contents.columns {
        column.label = wording_by_item.get(column.name.as_str()).and_then(|&wording| wording.clone());
    }
    let mut keys = json!({
        "items": design.items,
        "categories": categories,
        "groups": {&design.grouping: {"reference": design.groups[0].label}},
        "simulated": true,
    });
    if dataset.survey.is_some() {
        keys["survey"] = json!({"clusters": CLUSTER_COLUMN});
    }
    let description = format!("replication {replication_number}");
    let table = SourceTable { contents: Arc::new(contents), description, notes: Vec::new() };
    SampleBase { table, keys: entry.synthesize_node(&keys) }
}
