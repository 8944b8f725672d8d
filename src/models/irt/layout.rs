//! The indices of a group's parameters, and of each item's rows in the tables at the nodes.

use std::ops::Range;
use std::sync::Arc;

use super::family::ItemFamily;
use super::item_model::{ItemModel, ItemValues, ParameterRole};
use super::latent_density::LatentDensity;
use super::latent_family::LatentFamily;

/// One item's family and index ranges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ItemLayout {
    pub family: ItemFamily,
    pub category_count: usize,
    /// Its parameters, starting with the slope.
    parameters: Range<usize>,
    first_response_row: usize,
    basis_rows: Range<usize>,
}

impl ItemLayout {
    #[inline(always)]
    pub fn parameter_range(&self) -> Range<usize> {
        self.parameters.clone()
    }

    #[inline(always)]
    pub fn slope_index(&self) -> usize {
        self.parameters.start
    }

    /// The indices of the parameters that have `role`.
    pub fn select_parameters(&self, role: ParameterRole) -> impl Iterator<Item = usize> {
        self.parameter_range().filter(move |index| self.parameter_role(index - self.parameters.start) == role)
    }

    /// `parameter` counts from the item's slope.
    #[inline(always)]
    pub fn parameter_role(&self, parameter: usize) -> ParameterRole {
        self.family.parameter_role(self.category_count, parameter)
    }

    /// Its rows in a table of responses: one for each category, and then one for a missing response.
    #[inline(always)]
    pub fn response_rows(&self) -> Range<usize> {
        self.first_response_row..self.first_response_row + self.category_count + 1
    }

    /// [`Self::response_rows`] without the row of a missing response.
    #[inline(always)]
    pub fn category_rows(&self) -> Range<usize> {
        self.first_response_row..self.first_response_row + self.category_count
    }

    /// Its rows in the table of basis functions.
    #[inline(always)]
    pub fn basis_rows(&self) -> Range<usize> {
        self.basis_rows.clone()
    }

    /// The item's part of a group's `values`.
    #[inline(always)]
    pub fn get_values<'a>(&self, values: &'a [f64]) -> ItemValues<'a> {
        let (predictor_values, auxiliary) = values[self.parameter_range()].split_at(self.category_count);
        ItemValues { slope: predictor_values[0], intercepts: &predictor_values[1..], auxiliary }
    }
}

/// The range of `rows` in a row-major table with `column_count` columns.
#[inline(always)]
pub(super) fn to_entry_range(rows: Range<usize>, column_count: usize) -> Range<usize> {
    rows.start * column_count..rows.end * column_count
}

/// The layout of one group's values: each item's parameters, and then those of the latent density.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ParameterLayout {
    pub items: Arc<[ItemLayout]>,
    pub latent_family: LatentFamily,
    pub item_parameter_count: usize,
    pub response_row_count: usize,
    pub basis_count: usize,
}

impl ParameterLayout {
    /// `items` yields each item's family and number of categories.
    pub fn new(items: impl Iterator<Item = (ItemFamily, usize)>, latent_family: LatentFamily) -> Self {
        let (mut item_parameter_count, mut response_row_count, mut basis_count) = (0, 0, 0);
        let append_item = |(family, category_count): (ItemFamily, usize)| {
            let item = ItemLayout {
                family,
                category_count,
                parameters: item_parameter_count..item_parameter_count + family.parameter_count(category_count),
                first_response_row: response_row_count,
                basis_rows: basis_count..basis_count + family.basis_count(category_count),
            };
            (item_parameter_count, basis_count) = (item.parameters.end, item.basis_rows.end);
            response_row_count = item.response_rows().end;
            item
        };
        let items = items.map(append_item).collect();
        Self { items, latent_family, item_parameter_count, response_row_count, basis_count }
    }

    /// The layout of a model that has only `items`.
    pub fn select_items(&self, items: &[usize]) -> Self {
        let items = items.iter().map(|&item| (self.items[item].family, self.items[item].category_count));
        Self::new(items, self.latent_family)
    }

    /// The index in this layout of each parameter of [`Self::select_items`].
    pub fn list_selected_parameters(&self, items: &[usize]) -> Vec<usize> {
        items.iter().flat_map(|&item| self.items[item].parameter_range()).chain(self.latent_range()).collect()
    }

    /// The item to which the value at `index` belongs; `None` for a parameter of the latent density.
    pub fn find_item(&self, index: usize) -> Option<usize> {
        (index < self.item_parameter_count).then(|| self.items.partition_point(|item| item.parameters.end <= index))
    }

    pub fn parameter_count(&self) -> usize {
        self.item_parameter_count + self.latent_family.parameter_count()
    }

    /// The indices of the latent density's parameters.
    pub fn latent_range(&self) -> Range<usize> {
        self.item_parameter_count..self.parameter_count()
    }

    pub fn mean_index(&self) -> usize {
        self.item_parameter_count
    }

    pub fn sd_index(&self) -> usize {
        self.item_parameter_count + 1
    }

    pub fn shape_range(&self) -> Range<usize> {
        self.sd_index() + 1..self.parameter_count()
    }

    /// Whether a group's `values` are in the domain of the likelihood.
    pub fn is_admissible(&self, values: &[f64]) -> bool {
        values[self.sd_index()] > 0.0
            && self.items.iter().all(|item| item.family.is_admissible(item.get_values(values)))
    }

    /// Whether every posterior is log-concave, and therefore unimodal.
    pub fn is_log_concave(&self) -> bool {
        self.latent_family.is_log_concave() && self.items.iter().all(|item| item.family.is_log_concave())
    }
}
