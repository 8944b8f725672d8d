//! Builds a simulation's testlets, nuisance dimensions, clusters, booklets and trait-dependent missing responses.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::design::{find_group, find_items, require_valid_key};
use super::design_keys::{ClusterKeys, GeneratingKeys, NuisanceKeys, TestletKeys};
use super::populations::MAX_PARAMETER_MAGNITUDE;
use crate::simulate::{
    CLUSTER_COLUMN, ClusterEffects, GeneratingModel, GeneratingValue, ResponseStructure, SpecificFactor,
};
use crate::spec::errors::SpecResult;
use crate::spec::node::SpecNode;

const SD_RANGE: RangeInclusive<f64> = 0.0..=MAX_PARAMETER_MAGNITUDE;
const PARAMETER_RANGE: RangeInclusive<f64> = -MAX_PARAMETER_MAGNITUDE..=MAX_PARAMETER_MAGNITUDE;

/// `keys` are written in `node`, and `model` has their groups and items.
pub(super) fn build_structure(
    keys: &GeneratingKeys,
    model: &GeneratingModel,
    node: &SpecNode,
) -> SpecResult<ResponseStructure<GeneratingValue>> {
    let mut structure = ResponseStructure { missing_slope: keys.missing_slope.clone(), ..ResponseStructure::default() };
    if let Some(TestletKeys { size, sd }) = &keys.testlets {
        let message = format!("`size` must be at least 2, and `sd` from 0 to {MAX_PARAMETER_MAGNITUDE}.");
        require_valid_key(*size > 1 && sd.is_within(SD_RANGE), node, "testlets", &message)?;
        let create_factor = |items: &[usize]| SpecificFactor {
            items: items.to_vec(),
            loading: sd.clone(),
            correlation: GeneratingValue::default(),
            means: vec![GeneratingValue::default(); model.groups.len()],
        };
        structure.factors.extend(
            (0..model.items.len()).collect_vec().chunks(*size).filter(|_| sd.bounds()[1] > 0.0).map(create_factor),
        );
    }
    for (keys, node) in keys.nuisance.iter().zip(node.child_or_self("nuisance").elements()) {
        structure.factors.push(build_nuisance_factor(keys, model, node)?);
    }
    if let Some(&ClusterKeys { size, ref sd, ref item_sd, ignore }) = keys.clusters.as_ref() {
        let is_valid =
            size > 0 && model.groups.iter().all(|group| group.person_count.bounds()[0].round() > size as f64);
        require_valid_key(is_valid, node, "clusters", "`size` must be at least 1, and below the size of every group.")?;
        require_valid_key(
            sd.is_within(SD_RANGE) && item_sd.is_within(SD_RANGE),
            node,
            "clusters",
            &format!("`sd` and `item_sd` must be from 0 to {MAX_PARAMETER_MAGNITUDE}."),
        )?;
        let is_reserved =
            model.items.iter().map(|item| item.name.as_str()).chain([&*model.grouping]).contains(CLUSTER_COLUMN);
        require_valid_key(
            !is_reserved,
            node,
            "clusters",
            "The name `cluster` is reserved. Rename that item or grouping.",
        )?;
        structure.clusters =
            Some(ClusterEffects { size, trait_sd: sd.clone(), item_sd: item_sd.clone(), is_ignored: ignore });
    }
    for (patterns, node) in keys.booklets.iter().zip(node.child_or_self("booklets").elements()) {
        structure.booklets.push(find_items(model, patterns, node)?);
    }
    let covers_items =
        structure.booklets.is_empty() || structure.booklets.iter().flatten().unique().count() == model.items.len();
    require_valid_key(covers_items, node, "booklets", "Every item must be in at least one booklet.")?;
    Ok(structure)
}

fn build_nuisance_factor(
    keys: &NuisanceKeys,
    model: &GeneratingModel,
    node: &SpecNode,
) -> SpecResult<SpecificFactor<GeneratingValue>> {
    let NuisanceKeys { items, loading, correlation, means: means_by_label } = keys;
    require_valid_key(correlation.is_within(-1.0..=1.0), node, "correlation", "`correlation` must be from -1 to 1.")?;
    let is_bounded = means_by_label.values().chain([loading]).all(|value| value.is_within(PARAMETER_RANGE));
    require_valid_key(
        is_bounded,
        node,
        "loading",
        &format!("`loading` and `means` must be within ±{MAX_PARAMETER_MAGNITUDE}."),
    )?;
    let mut means = vec![GeneratingValue::default(); model.groups.len()];
    for (label, mean) in means_by_label {
        means[find_group(model, label, node.child_or_self("means").child_or_self(label))?] = mean.clone();
    }
    let items = find_items(model, items, node.child_or_self("items"))?;
    Ok(SpecificFactor { items, loading: loading.clone(), correlation: correlation.clone(), means })
}
