//! Comparisons that are derived from another by excluding groups or items, or by splitting a continuous variable.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::fit_cache::DerivationKey;
use super::screening::ScreeningInput;
use super::{Comparison, ItemIndex, SampleItemIndex, ScreenedData};
use crate::data::{Covariate, CovariateValues, Note, Responses};
use crate::models::EstimationStatus;

/// The state that a comparison needs to screen subsets of its sample.
#[derive(Clone)]
pub(super) struct SubsetSource {
    /// The unscreened responses, which `ScreenedData::sample_rows` indexes.
    pub sample: Responses,
    pub min_group_size: usize,
    /// The excluded items that are usable in a subset of the groups, each with that subset.
    pub partial_items: Vec<(SampleItemIndex, Vec<usize>)>,
}

/// A comparison of some of the groups, with the items that are tested in it.
pub(super) struct GroupSubset<'a> {
    pub comparison: Cow<'a, Comparison>,
    /// Indices in `comparison`.
    pub items: Vec<ItemIndex>,
}

impl Comparison {
    /// The comparison of `groups` only, with the first as the reference. Item indices and category merges are
    /// unchanged.
    pub fn select_groups(&self, groups: &[usize]) -> Self {
        let source = SubsetSource { partial_items: Vec::new(), ..self.source.clone() };
        Self::from_parts(self.restrict_to_groups(groups), Vec::new(), source).derived_from(self)
    }

    /// The comparison without the `excluded` items, which get `status`, and with `note` appended.
    pub(super) fn without_items(&self, excluded: &[ItemIndex], status: EstimationStatus, note: Note) -> Self {
        let notes = self.notes.iter().cloned().chain([note]).collect();
        Self::from_parts(self.exclude_items(excluded, status), notes, self.source.clone()).derived_from(self)
    }

    /// Dichotomises a continuous grouping variable at the cutpoint nearest its median. A categorical one is unchanged.
    pub fn split_if_continuous(&self) -> Cow<'_, Self> {
        let CovariateValues::Continuous(values) = &self.grouping.values else { return Cow::Borrowed(self) };
        self.get_or_derive(DerivationKey::MedianSplit, &|| {
            let sorted = values.iter().copied().sorted_by(f64::total_cmp).collect_vec();
            let boundaries = (1..sorted.len()).filter(|&index| sorted[index - 1] < sorted[index]);
            let boundary = boundaries.min_by_key(|index| (2 * index).abs_diff(sorted.len()));
            let cutpoint = boundary.map_or(f64::INFINITY, |index| sorted[index]);
            let level_indices = values.iter().map(|&value| u8::from(value >= cutpoint)).collect();
            let values = CovariateValues::Categorical { labels: self.group_labels.clone(), level_indices };
            let grouping = Covariate { name: self.grouping.name.clone(), values };
            Some(self.screen_subset(ScreenedData { grouping, ..self.data.clone() }, Vec::new()))
        })
    }

    /// This comparison with its usable items, then one subset for each set of groups in which other items are usable.
    pub(super) fn list_group_subsets(&self) -> Vec<GroupSubset<'_>> {
        let partial_items = &self.source.partial_items;
        let create_subset = |groups: &Vec<usize>| {
            let comparison = self.get_or_derive(DerivationKey::GroupSubset(groups.clone()), &|| {
                Some(self.screen_subset(self.restrict_to_groups(groups), Vec::new()))
            });
            let sample_items = partial_items.iter().filter(|(_, usable_groups)| usable_groups == groups);
            let items = sample_items.filter_map(|&(item, _)| comparison.item_map.to_screened(item).ok()).collect();
            GroupSubset { comparison, items }
        };
        let subsets = partial_items.iter().map(|(_, groups)| groups).unique().map(create_subset);
        [GroupSubset { comparison: Cow::Borrowed(self), items: self.list_items() }].into_iter().chain(subsets).collect()
    }

    /// The notes of this comparison that `source`, from which it was derived, does not have.
    pub fn list_new_notes(&self, source: &Self) -> Vec<Note> {
        self.notes.iter().filter(|note| !source.notes.contains(note)).cloned().collect()
    }

    /// Screens all of the sample's items again, for the persons and the grouping variable of `subset`.
    pub(super) fn screen_subset(&self, subset: ScreenedData, notes: Vec<Note>) -> Self {
        let ScreenedData { grouping, covariates, sample_rows, design, .. } = subset;
        let design = design.map(Arc::unwrap_or_clone);
        let (sample, min_group_size) = (&self.source.sample, self.source.min_group_size);
        ScreeningInput { sample, grouping, covariates, design, sample_rows, min_group_size }
            .screen(notes)
            .derived_from(self)
    }

    /// The cached result of `derive`, which returns `None` if the derived comparison equals this one.
    pub(super) fn get_or_derive(&self, key: DerivationKey, derive: &dyn Fn() -> Option<Self>) -> Cow<'_, Self> {
        match self.cache.derived_comparisons.get_or_compute(key, || derive().map(Arc::new)) {
            Some(derived) => Cow::Owned(Self::clone(&derived)),
            None => Cow::Borrowed(self),
        }
    }
}
