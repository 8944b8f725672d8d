//! The three kinds of item index, and the mappings between them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::models::EstimationStatus;

/// An index type of an [`ItemVec`].
pub trait TypedIndex: Copy {
    /// Wraps a zero-based index.
    fn from_usize(index: usize) -> Self;

    /// The zero-based index.
    fn to_usize(self) -> usize;
}

macro_rules! define_index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(usize);

        impl $name {
            /// Wraps a zero-based index.
            pub const fn new(index: usize) -> Self {
                Self(index)
            }

            /// The zero-based index, for the untyped columns of `Responses` and of the models.
            pub const fn index(self) -> usize {
                self.0
            }
        }

        impl TypedIndex for $name {
            fn from_usize(index: usize) -> Self {
                Self(index)
            }

            fn to_usize(self) -> usize {
                self.0
            }
        }
    };
}

define_index! {
    /// An item's index among all items of a sample, before screening. Stored results use this index.
    SampleItemIndex
}

define_index! {
    /// An item's index among the usable items of one [`Comparison`](super::Comparison), or in a table of item
    /// parameters. It is also the item's column in a model of all those items.
    ItemIndex
}

/// An item's column in a model that is fitted to a [`FitItems`] list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FitItemIndex(usize);

impl FitItemIndex {
    /// The column of `item` in a model of all of a comparison's items.
    pub fn in_full_model(item: ItemIndex) -> Self {
        Self(item.0)
    }

    pub fn index(self) -> usize {
        self.0
    }
}

/// The items of a model that is fitted to a subset of a comparison's items, in column order.
pub(super) struct FitItems(Vec<ItemIndex>);

impl FitItems {
    pub fn new(items: Vec<ItemIndex>) -> Self {
        Self(items)
    }

    pub fn items(&self) -> &[ItemIndex] {
        &self.0
    }

    /// The column of `item`, if the model includes it.
    pub fn locate_item(&self, item: ItemIndex) -> Option<FitItemIndex> {
        self.0.iter().position(|&other| other == item).map(FitItemIndex)
    }
}

/// The untyped column indices of `items`.
pub(super) fn to_columns(items: &[ItemIndex]) -> Vec<usize> {
    items.iter().map(|item| item.0).collect()
}

/// [`to_columns`] for items with their group-specific parameters.
pub(super) fn to_freed_columns<T: Copy>(freed_items: &[(ItemIndex, T)]) -> Vec<(usize, T)> {
    freed_items.iter().map(|&(item, parameters)| (item.index(), parameters)).collect()
}

/// A vector with one element per item, indexed by `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemVec<I, T> {
    values: Vec<T>,
    index_type: PhantomData<I>,
}

impl<I: TypedIndex, T> ItemVec<I, T> {
    /// A vector of `item_count` copies of `value`.
    pub fn filled(value: T, item_count: usize) -> Self
    where
        T: Clone,
    {
        vec![value; item_count].into()
    }

    /// Appends `value` and returns its index.
    pub fn push(&mut self, value: T) -> I {
        self.values.push(value);
        I::from_usize(self.values.len() - 1)
    }

    /// The indices, in increasing order.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = I> + Clone + use<I, T> {
        (0..self.values.len()).map(I::from_usize)
    }

    /// Each index with its element.
    pub fn iter_enumerated(&self) -> impl ExactSizeIterator<Item = (I, &T)> + Clone {
        self.indices().zip(&self.values)
    }
}

impl<I, T> Default for ItemVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for ItemVec<I, T> {
    fn from(values: Vec<T>) -> Self {
        Self { values, index_type: PhantomData }
    }
}

impl<I, T> FromIterator<T> for ItemVec<I, T> {
    fn from_iter<Values: IntoIterator<Item = T>>(values: Values) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<I, T> IntoIterator for ItemVec<I, T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.values.into_iter()
    }
}

impl<I, T> Deref for ItemVec<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<I, T> DerefMut for ItemVec<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<I: TypedIndex, T> Index<I> for ItemVec<I, T> {
    type Output = T;

    fn index(&self, index: I) -> &T {
        &self.values[index.to_usize()]
    }
}

impl<I: TypedIndex, T> IndexMut<I> for ItemVec<I, T> {
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.values[index.to_usize()]
    }
}

/// The mapping between a sample's items and the usable items of one comparison. It preserves the order of the items.
#[derive(Clone, Default)]
pub struct ItemMap {
    screened_indices: ItemVec<SampleItemIndex, Result<ItemIndex, EstimationStatus>>,
    sample_indices: ItemVec<ItemIndex, SampleItemIndex>,
}

impl ItemMap {
    /// Builds the map from each sample item's status: `Ok` if it is usable, or else the cause of its exclusion.
    pub(super) fn new(statuses: impl IntoIterator<Item = Result<(), EstimationStatus>>) -> Self {
        let mut map = Self::default();
        for (index, status) in statuses.into_iter().enumerate() {
            let screened_index = status.map(|()| map.sample_indices.push(SampleItemIndex(index)));
            map.screened_indices.push(screened_index);
        }
        map
    }

    /// The number of items in the sample, usable or not.
    pub fn sample_item_count(&self) -> usize {
        self.screened_indices.len()
    }

    /// The index of a sample item in the comparison, or the cause of its exclusion.
    pub fn to_screened(&self, item: SampleItemIndex) -> Result<ItemIndex, EstimationStatus> {
        self.screened_indices[item]
    }

    /// The index of a usable item in the sample.
    pub fn to_sample(&self, item: ItemIndex) -> SampleItemIndex {
        self.sample_indices[item]
    }

    /// Each sample item with the result of [`Self::to_screened`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (SampleItemIndex, Result<ItemIndex, EstimationStatus>)> {
        self.screened_indices.iter_enumerated().map(|(sample_item, &item)| (sample_item, item))
    }

    /// Converts an `item` of `source`, a map of the same sample, to its index in this map.
    pub fn translate_item(&self, source: &Self, item: ItemIndex) -> Result<ItemIndex, EstimationStatus> {
        self.to_screened(source.to_sample(item))
    }

    /// Applies [`Self::translate_item`] to `items`, and omits those that this map excludes.
    pub fn translate_items(&self, source: &Self, items: &[ItemIndex]) -> Vec<ItemIndex> {
        items.iter().filter_map(|&item| self.translate_item(source, item).ok()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn translation_skips_items_excluded_from_the_target() {
        let source = ItemMap::new([Err(EstimationStatus::Constant), Ok(()), Ok(()), Ok(())]);
        let target = ItemMap::new([Ok(()), Ok(()), Err(EstimationStatus::Duplicate), Ok(())]);
        assert_eq!(source.to_sample(ItemIndex(0)), SampleItemIndex(1));
        assert_eq!(target.translate_item(&source, ItemIndex(1)), Err(EstimationStatus::Duplicate));
        assert_eq!(target.translate_items(&source, &[0, 1, 2].map(ItemIndex)), [1, 2].map(ItemIndex));
    }
}
