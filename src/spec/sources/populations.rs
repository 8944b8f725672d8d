//! The groups of a simulation or of published parameters, and the validation of their design.

use indexmap::IndexMap;
use itertools::{Itertools, izip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::CellValue;
use crate::data::limits::{MAX_CATEGORIES, MAX_GROUPS, MAX_ITEMS, MAX_PERSONS, MAX_SIMULATED_RESPONSES};
use crate::data::names::{self, quote_text};
use crate::simulate::{Design, GroupDesign, ItemDesign};
use crate::spec::errors::SpecResult;
use crate::spec::node::SpecNode;

/// The maximum absolute value of a parameter, far above any plausible value on a latent scale with an SD near 1.
pub(super) const MAX_PARAMETER_MAGNITUDE: f64 = 1000.0;

pub(super) fn default_grouping_name() -> String {
    "group".to_owned()
}

/// A group's sample size and latent distribution.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PopulationKeys {
    /// The number of persons.
    pub n: usize,
    /// The mean of the latent trait.
    pub mean: f64,
    /// The standard deviation of the latent trait.
    pub sd: f64,
}

impl Default for PopulationKeys {
    fn default() -> Self {
        Self { n: 0, mean: 0.0, sd: 1.0 }
    }
}

/// Builds the groups of `entry` without items: the reference group, then the others sorted as in a data file.
pub(super) fn build_groups(
    entry: &SpecNode,
    populations: IndexMap<String, PopulationKeys>,
    reference: Option<String>,
) -> SpecResult<Vec<GroupDesign>> {
    let node = entry.child_or_self("groups");
    if !(2..=MAX_GROUPS).contains(&populations.len()) {
        return Err(node.to_error(format!("There must be between 2 and {MAX_GROUPS} groups.")));
    }
    let reference = match reference {
        Some(label) if populations.contains_key(&label) => label,
        Some(label) => {
            let message = names::describe_unknown_name("group", &label, populations.keys());
            return Err(entry.child_or_self("reference").to_error(message));
        }
        None => populations.keys().find_or_first(|label| *label == "reference").cloned().unwrap_or_default(),
    };
    let build_group = |(label, PopulationKeys { n, mean, sd }): (String, _)| {
        if sd > 0.0 && sd.max(mean.abs()) <= MAX_PARAMETER_MAGNITUDE {
            return Ok(GroupDesign { label, n, mean, sd, items: Vec::new() });
        }
        let message = format!("`sd` must be above 0, and `mean` and `sd` within ±{MAX_PARAMETER_MAGNITUDE}.");
        Err(node.child_or_self(&label).to_error(message))
    };
    let sorted =
        populations.into_iter().sorted_by_cached_key(|(label, _)| (*label != reference, CellValue::new(label)));
    sorted.map(build_group).collect()
}

/// Validates that `design` is within the size limits and defines valid category probabilities. The thresholds of
/// the items for which `is_ordered` is false may have any order.
pub(super) fn validate_design(design: &Design, is_ordered: &dyn Fn(usize) -> bool) -> Result<(), String> {
    if !(2..=MAX_ITEMS).contains(&design.items.len()) {
        return Err(format!("There must be between 2 and {MAX_ITEMS} items."));
    }
    if let Some(name) = design.items.iter().chain([&design.grouping]).duplicates().next() {
        return Err(format!("The name {} is used twice.", quote_text(name)));
    }
    let person_count: usize = design.groups.iter().fold(0, |sum, group| sum.saturating_add(group.n));
    if person_count > MAX_PERSONS || person_count * design.items.len() > MAX_SIMULATED_RESPONSES {
        return Err(format!(
            "A replication exceeds the limit of {MAX_PERSONS} persons or {MAX_SIMULATED_RESPONSES} responses."
        ));
    }
    for group in &design.groups {
        for (index, name, item, reference_item) in izip!(0.., &design.items, &group.items, &design.groups[0].items) {
            let ItemDesign { a: slope, b: thresholds } = item;
            let violation = if !(1..MAX_CATEGORIES).contains(&thresholds.len())
                || thresholds.len() != reference_item.b.len()
            {
                format!("needs 1 to {} thresholds, and the same number in every group", MAX_CATEGORIES - 1)
            } else if *slope == 0.0
                || thresholds.iter().chain([slope]).any(|value| value.abs() > MAX_PARAMETER_MAGNITUDE)
            {
                format!("needs a slope other than 0, and parameters within ±{MAX_PARAMETER_MAGNITUDE}")
            } else if is_ordered(index) && !thresholds.is_sorted_by(|lower, upper| slope * lower < slope * upper) {
                format!("has the thresholds {thresholds:?}. They must increase, or decrease if the slope is negative")
            } else {
                continue;
            };
            return Err(format!("Item {} in group {} {violation}.", quote_text(name), quote_text(&group.label)));
        }
    }
    Ok(())
}
