//! The values of a model's parameters in every group, and the free parameters that change them.

use std::ops::Range;

use itertools::Itertools;

use super::item_model::ItemValues;
use super::item_parameters::ItemParameters;
use super::latent_density::LatentDensity;
use super::latent_distribution::LatentDistribution;
use super::latent_family::LatentFamily;
use super::layout::{ItemLayout, ParameterLayout};

/// Every item's parameters and the latent distribution, in every group.
#[derive(Clone, Debug, PartialEq)]
pub struct IrtParameters {
    pub(super) layout: ParameterLayout,
    /// One vector for each group.
    pub(super) values: Vec<Vec<f64>>,
}

impl IrtParameters {
    /// The number of groups. Group 0 is the reference group.
    pub fn group_count(&self) -> usize {
        self.values.len()
    }

    /// The number of items.
    pub fn item_count(&self) -> usize {
        self.layout.items.len()
    }

    /// The parameters of `item` in `group`.
    pub fn item(&self, group: usize, item: usize) -> ItemParameters {
        let item = &self.layout.items[item];
        let ItemValues { slope, intercepts, auxiliary } = item.get_values(&self.values[group]);
        ItemParameters { family: item.family, slope, intercepts: intercepts.to_vec(), auxiliary: auxiliary.to_vec() }
    }

    /// The number of values of one group: those of each item, and then those of the latent distribution.
    pub fn value_count(&self) -> usize {
        self.layout.parameter_count()
    }

    /// The indices of the slope and then of the intercepts of `item` among a group's values.
    pub fn locate_item(&self, item: usize) -> Range<usize> {
        let item = &self.layout.items[item];
        item.slope_index()..item.slope_index() + item.category_count
    }

    /// The indices of the latent distribution's parameters among a group's values.
    pub fn locate_latent_parameters(&self) -> Range<usize> {
        self.layout.latent_range()
    }

    /// The parameters of all items in `group`.
    pub fn group_items(&self, group: usize) -> Vec<ItemParameters> {
        (0..self.item_count()).map(|item| self.item(group, item)).collect()
    }

    /// [`Self::group_items`] on the scale on which the reference group's SD is 1. A Rasch model estimates that SD.
    pub fn standardize_items(&self, group: usize) -> Vec<ItemParameters> {
        self.group_items(group).iter().map(|item| item.rescaled(self.latent_sd(0).recip(), 0.0)).collect()
    }

    /// The latent mean of `group`.
    pub fn latent_mean(&self, group: usize) -> f64 {
        self.values[group][self.layout.mean_index()]
    }

    /// The latent standard deviation of `group`.
    pub fn latent_sd(&self, group: usize) -> f64 {
        self.values[group][self.layout.sd_index()]
    }

    /// The latent distribution of `group`.
    pub fn latent_distribution(&self, group: usize) -> LatentDistribution {
        let values = self.values[group][self.layout.latent_range()].to_vec();
        LatentDistribution { family: self.layout.latent_family, values }
    }

    /// The same item parameters, means and SDs, with the initial shape parameters of `latent_family`.
    pub fn with_latent_family(mut self, latent_family: LatentFamily) -> Self {
        for values in &mut self.values {
            values.truncate(self.layout.shape_range().start);
            values.extend((0..latent_family.shape_count()).map(|index| latent_family.get_shape_prior(index).0));
        }
        self.layout.latent_family = latent_family;
        self
    }

    /// Sets the proportion of `group` at the floor. The latent family must have one.
    pub fn set_floor_proportion(&mut self, group: usize, proportion: f64) {
        assert!(self.layout.latent_family.has_floor, "the latent family has no floor");
        self.values[group][self.layout.parameter_count() - 1] = libm::log(proportion / (1.0 - proportion));
    }

    /// The mean over `group` of the expected score of `item` under that group's parameters minus the reference group's.
    pub fn compute_mean_score_difference(&self, group: usize, item: usize) -> f64 {
        self.item(group, item).compute_mean_difference(&self.item(0, item), &self.latent_distribution(group))
    }

    /// Replaces the values of `item` in `group`. `parameters` must have the same family and number of categories.
    pub fn set_item(&mut self, group: usize, item: usize, parameters: &ItemParameters) {
        let item = &self.layout.items[item];
        let (predictor_values, auxiliary) =
            self.values[group][item.parameter_range()].split_at_mut(item.category_count);
        predictor_values[0] = parameters.slope;
        predictor_values[1..].copy_from_slice(&parameters.intercepts);
        auxiliary.copy_from_slice(&parameters.auxiliary);
    }

    /// The values of a model that has only `items`, in that order.
    pub fn select_items(&self, items: &[usize]) -> Self {
        let indices = self.layout.list_selected_parameters(items);
        Self {
            layout: self.layout.select_items(items),
            values: self.values.iter().map(|values| indices.iter().map(|&index| values[index]).collect()).collect(),
        }
    }

    /// The values after adding each entry of `step` to the corresponding free parameter.
    pub(super) fn apply_step(&self, free_parameters: &[FreeParameter], step: &[f64]) -> Self {
        let mut updated = self.clone();
        for (parameter, change) in free_parameters.iter().zip(step) {
            for values in &mut updated.values[parameter.group_range(self.group_count())] {
                parameter.iter_indices(&self.layout).for_each(|index| values[index] += change);
            }
        }
        updated
    }
}

/// A free parameter, identified by the values to which it is added.
///
/// A group-specific item parameter is the shared parameter plus an offset for each focal group. A model with DIF
/// therefore has the free parameters of the constrained model, followed by the offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum FreeParameter {
    /// The value at this index in all groups.
    Shared(usize),
    /// The value at `index` in one group.
    GroupSpecific { group: usize, index: usize },
    /// Every slope in all groups.
    CommonSlope,
}

impl FreeParameter {
    /// The index of the one value that it changes in a group; `None` for a common slope.
    pub fn get_index(self) -> Option<usize> {
        match self {
            Self::Shared(index) | Self::GroupSpecific { index, .. } => Some(index),
            Self::CommonSlope => None,
        }
    }

    /// The groups whose values it changes.
    #[inline]
    pub fn group_range(self, group_count: usize) -> Range<usize> {
        if let Self::GroupSpecific { group, .. } = self { group..group + 1 } else { 0..group_count }
    }

    /// The indices of the values that it changes in each of those groups.
    #[inline]
    pub fn iter_indices(self, layout: &ParameterLayout) -> impl Iterator<Item = usize> + Clone {
        let items = if self == Self::CommonSlope { &layout.items[..] } else { &[] };
        self.get_index().into_iter().chain(items.iter().map(ItemLayout::slope_index))
    }

    /// The same parameter in a layout in which the value at `index` is at `indices[index]`.
    pub fn map_index(self, indices: &[usize]) -> Self {
        match self {
            Self::Shared(index) => Self::Shared(indices[index]),
            Self::GroupSpecific { group, index } => Self::GroupSpecific { group, index: indices[index] },
            Self::CommonSlope => self,
        }
    }

    /// The derivative with respect to this parameter, from the `gradient` with respect to one of its groups' values.
    #[inline]
    pub fn sum_derivatives(self, layout: &ParameterLayout, gradient: &[f64]) -> f64 {
        self.iter_indices(layout).map(|index| gradient[index]).sum()
    }

    /// The derivative with respect to this parameter, from the gradient with respect to each group's values.
    #[inline]
    pub fn sum_group_derivatives(self, layout: &ParameterLayout, group_gradients: &[&[f64]]) -> f64 {
        let gradients = &group_gradients[self.group_range(group_gradients.len())];
        gradients.iter().map(|gradient| self.sum_derivatives(layout, gradient)).sum()
    }
}

/// For each item parameter, the first group in which it has no offset.
pub(super) fn list_base_groups(layout: &ParameterLayout, free_parameters: &[FreeParameter]) -> Vec<usize> {
    let get_offset = |parameter: &FreeParameter| match *parameter {
        FreeParameter::GroupSpecific { group, index } => Some((group, index)),
        FreeParameter::Shared(_) | FreeParameter::CommonSlope => None,
    };
    let mut base_groups = vec![0; layout.parameter_count()];
    for (group, index) in free_parameters.iter().filter_map(get_offset).sorted_unstable() {
        base_groups[index] += usize::from(group == base_groups[index]);
    }
    base_groups
}
