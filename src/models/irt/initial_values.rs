//! Initial values from the inter-item correlations.

use super::family::ItemFamily;
use super::item_model::{ItemModel, ItemStatistics};
use super::latent_family::LatentFamily;
use super::layout::ParameterLayout;
use super::parameters::IrtParameters;
use super::spec::{IrtModelSpec, SlopeConstraint};
use crate::data::Responses;
use crate::models::classical::{ItemCorrelations, count_categories};

const MIN_COMMON_SLOPE: f64 = 0.3;

impl IrtParameters {
    /// Initial values for the items of `responses`, equal across groups. `item_families` has one entry for each item,
    /// and `group_members` lists each group's persons.
    pub fn compute_initial_values(
        spec: &IrtModelSpec,
        item_families: &[ItemFamily],
        responses: &Responses,
        correlations: &ItemCorrelations,
        group_members: &[Vec<u32>],
    ) -> Self {
        let slope_constraint = spec.slope_constraint;
        let items = item_families.iter().enumerate().map(|(item, &family)| (family, responses.category_count(item)));
        let layout = ParameterLayout::new(items, LatentFamily::default());
        let mut values = Vec::with_capacity(layout.parameter_count());
        for (item, family) in item_families.iter().enumerate() {
            values.extend(family.compute_initial_values(&ItemStatistics {
                category_counts: &count_categories(responses.item_responses(item), responses.category_count(item)),
                mean: correlations.means[item],
                sd: correlations.sds[item],
                loading: correlations.loadings[item],
            }));
        }
        values.extend([0.0, 1.0]);

        let group_means = estimate_group_means(responses, correlations, group_members);
        let slope_sum: f64 = layout.items.iter().map(|item| values[item.slope_index()]).sum();
        let common_slope = (slope_sum / item_families.len() as f64).max(MIN_COMMON_SLOPE);
        let mut pooled = Self { layout, values: vec![values] };
        for item in 0..item_families.len() {
            let mut parameters = pooled.item(0, item).rescaled(1.0, -group_means[0]);
            parameters.slope = match slope_constraint {
                SlopeConstraint::ItemSpecific => parameters.slope,
                SlopeConstraint::Common => common_slope,
                SlopeConstraint::FixedAtOne => 1.0,
            };
            pooled.set_item(0, item, &parameters);
        }

        let latent_sd = if slope_constraint == SlopeConstraint::FixedAtOne { common_slope } else { 1.0 };
        let build_group_values = |mean: &f64| {
            let mut values = pooled.values[0].clone();
            values[pooled.layout.mean_index()] = (mean - group_means[0]) * latent_sd;
            values[pooled.layout.sd_index()] = latent_sd;
            values
        };
        Self { values: group_means.iter().map(build_group_values).collect(), layout: pooled.layout }
            .with_latent_family(spec.latent_family())
    }
}

/// Each group's mean score on the first principal axis, in pooled standard deviations.
fn estimate_group_means(
    responses: &Responses,
    correlations: &ItemCorrelations,
    group_members: &[Vec<u32>],
) -> Vec<f64> {
    let scores = correlations.compute_component_scores(responses);
    let sd = (scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64).sqrt() + 1e-9;
    let compute_mean =
        |persons: &Vec<u32>| persons.iter().map(|&person| scores[person as usize]).sum::<f64>() / persons.len() as f64;
    group_members.iter().map(|persons| compute_mean(persons) / sd).collect()
}
