//! The input of every anchor strategy, method and effect.

use std::ops::Deref;
use std::sync::Arc;

use super::fit_cache::FitCache;
use super::model_selection::RootComparison;
use super::screening::ScreeningInput;
use super::subsets::SubsetSource;
use super::{ItemIndex, ScreenedData};
use crate::data::{Dataset, MIN_GROUP_SIZE, Note, Responses};
use crate::models::classical::ItemCorrelations;

/// One sample, screened for one grouping variable. It dereferences to its [`ScreenedData`].
///
/// Fits are cached, so all anchors, tests and effects of a comparison and of its clones share them.
#[derive(Clone)]
pub struct Comparison {
    pub(super) data: ScreenedData,
    /// Notes on the persons, groups and items that screening excluded and the categories that it merged.
    pub notes: Vec<Note>,
    pub(super) source: SubsetSource,
    pub(super) cache: Arc<FitCache>,
    /// `None` only during the first screening.
    pub(super) root: Option<Arc<RootComparison>>,
}

impl Deref for Comparison {
    type Target = ScreenedData;

    fn deref(&self) -> &ScreenedData {
        &self.data
    }
}

impl Comparison {
    /// Screens `dataset` for the grouping variable `dataset.covariates[grouping]`. Persons are excluded if that
    /// variable or one of those named in `covariates` is missing, if they responded to no item, or if their
    /// sampling weight is 0.
    pub fn new(dataset: &Dataset, grouping: usize, covariates: &[String]) -> Self {
        Self::with_min_group_size(dataset, grouping, covariates, MIN_GROUP_SIZE)
    }

    /// [`Self::new`] with `min_group_size` in place of [`MIN_GROUP_SIZE`]. A simulation passes 0, because it may study
    /// small samples.
    pub fn with_min_group_size(
        dataset: &Dataset,
        grouping: usize,
        covariates: &[String],
        min_group_size: usize,
    ) -> Self {
        let (input, notes) = ScreeningInput::from_dataset(dataset, grouping, covariates, min_group_size);
        let comparison = input.screen(notes);
        Self { root: Some(Arc::new(RootComparison::new(&comparison))), ..comparison }
    }

    pub(super) fn from_parts(data: ScreenedData, notes: Vec<Note>, source: SubsetSource) -> Self {
        Self { data, notes, source, cache: Arc::default(), root: None }
    }

    /// Marks this comparison as derived from `parent`, so that both use the same selected model.
    pub(super) fn derived_from(self, parent: &Self) -> Self {
        Self { root: parent.root.clone(), ..self }
    }

    /// Screens other `responses` of the same persons and groups, such as simulated ones.
    pub fn with_responses(&self, responses: &Responses) -> Self {
        let input = ScreeningInput {
            sample: responses,
            grouping: self.grouping.clone(),
            covariates: self.covariates.clone(),
            design: self.design().cloned(),
            sample_rows: (0..self.person_count()).collect(),
            min_group_size: self.source.min_group_size,
        };
        input.screen(Vec::new()).derived_from(self)
    }

    /// The inter-item correlations of the collapsed responses.
    pub fn correlations(&self) -> Arc<ItemCorrelations> {
        self.cache.correlations.get_or_compute((), || Arc::new(ItemCorrelations::new(&self.collapsed_responses)))
    }

    /// The items with a significantly negative item-rest correlation, such as undeclared reverse-keyed items.
    pub fn find_negatively_keyed_items(&self) -> Arc<Vec<ItemIndex>> {
        self.cache.negatively_keyed_items.get_or_compute((), || {
            let correlations = self.correlations();
            let is_negative = |item: &ItemIndex| correlations.has_negative_item_rest_correlation(item.index());
            Arc::new(self.list_items().into_iter().filter(is_negative).collect())
        })
    }
}
