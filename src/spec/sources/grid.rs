//! A grid of items: the Cartesian product of a list of slopes and a list of thresholds.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::data::limits::{MAX_CATEGORIES, MAX_ITEMS};
use crate::data::{ListOrMap, names};
use crate::simulate::ItemDesign;
use crate::spec::errors::SpecResult;
use crate::spec::node::SpecNode;
use crate::spec::placeholders::round_computed_value;

/// The values of `a` or `b` in a grid. Each value is a list, because a polytomous item has several thresholds.
pub(super) type GridAxis = ListOrMap<Vec<Vec<f64>>, SequenceKeys>;

/// Evenly spaced values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SequenceKeys {
    /// The first value.
    from: f64,
    /// The inclusive bound of the last value.
    to: f64,
    /// The increment.
    by: f64,
}

/// The items of the grid `axes`, which is written in `node`. The last key varies fastest.
pub(super) fn expand_grid(axes: &IndexMap<String, GridAxis>, node: &SpecNode) -> SpecResult<Vec<ItemDesign>> {
    if let Some(key) = axes.keys().find(|key| !["a", "b"].contains(&key.as_str())) {
        return Err(node.child_or_self(key).location.to_error(names::describe_unknown_name("key", key, ["a", "b"])));
    }
    let expand_axis = |key: &str| match axes.get(key) {
        None => Err(node.to_error("A grid needs both `a` and `b`.")),
        Some(ListOrMap::List(values)) => Ok(values.clone()),
        Some(ListOrMap::Map(sequence)) => expand_sequence(sequence, node.child_or_self(key)),
    };
    let (slopes, thresholds) = (expand_axis("a")?, expand_axis("b")?);
    if slopes.iter().any(|slope| slope.len() != 1) {
        return Err(node.child_or_self("a").to_error("Each slope must be a single number."));
    }
    if slopes.len() * thresholds.len() > MAX_ITEMS || thresholds.iter().any(|b| b.len() >= MAX_CATEGORIES) {
        return Err(
            node.to_error(format!("The grid exceeds the limit of {MAX_ITEMS} items or {MAX_CATEGORIES} categories."))
        );
    }
    let create_item = |a: &Vec<f64>, b: &Vec<f64>| ItemDesign { a: a[0], b: b.clone() };
    Ok(match axes.get_index_of("a") {
        Some(0) => slopes.iter().cartesian_product(&thresholds).map(|(a, b)| create_item(a, b)).collect(),
        _ => thresholds.iter().cartesian_product(&slopes).map(|(b, a)| create_item(a, b)).collect(),
    })
}

fn expand_sequence(SequenceKeys { from, to, by }: &SequenceKeys, node: &SpecNode) -> SpecResult<Vec<Vec<f64>>> {
    let step_count = ((to - from) / by + 1e-9).floor();
    if !(0.0..MAX_ITEMS as f64).contains(&step_count) {
        return Err(node.to_error(format!("`by` must lead from `from` to `to` in fewer than {MAX_ITEMS} steps.")));
    }
    Ok((0..=step_count as u32).map(|step| vec![round_computed_value(from + f64::from(step) * by)]).collect())
}
