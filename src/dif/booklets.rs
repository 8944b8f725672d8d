//! Infers the booklets of a rotated design from the patterns of missing responses.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use super::{Comparison, ItemIndex};
use crate::data::{MIN_GROUP_SIZE, MISSING};

/// A pattern with less than this fraction of the persons of a booklet that contains it results from omitted responses.
const MIN_RELATIVE_FREQUENCY: f64 = 0.2;

const MAX_BOOKLET_COUNT: usize = 255;

/// A set of items, as the bits of words.
type ItemBits = Vec<u64>;

/// The booklets of a comparison. Without a rotated design there is one, which contains all items.
pub(super) struct BookletAssignment {
    item_sets: Vec<ItemBits>,
    /// Each person's booklet: the shortest that contains all items to which they responded.
    pub person_booklets: Vec<u8>,
}

impl Comparison {
    /// The result is cached.
    pub(super) fn find_booklets(&self) -> Arc<BookletAssignment> {
        self.cache.booklets.get_or_compute((), || Arc::new(BookletAssignment::infer(self)))
    }
}

fn count_items(items: &[u64]) -> u32 {
    items.iter().map(|word| word.count_ones()).sum()
}

fn is_subset(items: &[u64], superset: &[u64]) -> bool {
    items.iter().zip(superset).all(|(word, superset_word)| word & !superset_word == 0)
}

impl BookletAssignment {
    /// One booklet of all items.
    pub fn single(comparison: &Comparison) -> Self {
        let mut all_items = vec![0; comparison.item_count().div_ceil(64)];
        (0..comparison.item_count()).for_each(|item| all_items[item / 64] |= 1 << (item % 64));
        Self { item_sets: vec![all_items], person_booklets: vec![0; comparison.person_count()] }
    }

    /// A booklet is a pattern that at least [`MIN_GROUP_SIZE`] persons share, unless it is a more frequent booklet with
    /// one item omitted or is rare relative to that booklet.
    fn infer(comparison: &Comparison) -> Self {
        let (items, single) = (comparison.list_items(), Self::single(comparison));
        if items.iter().all(|&item| comparison.count_responses(item) == comparison.person_count()) {
            return single;
        }
        let word_count = items.len().div_ceil(64);
        let mut patterns = vec![0u64; comparison.person_count() * word_count];
        for item in items {
            for (pattern, &response) in patterns.chunks_mut(word_count).zip(comparison.item_responses(item)) {
                pattern[item.index() / 64] |= u64::from(response != MISSING) << (item.index() % 64);
            }
        }
        let frequent = patterns.chunks(word_count).counts().into_iter().filter(|&(_, count)| count >= MIN_GROUP_SIZE);
        let mut booklets: Vec<(&[u64], usize)> = Vec::new();
        for (pattern, count) in frequent.sorted_by_key(|&(pattern, count)| Reverse((count, pattern))) {
            let has_omissions_from = |&(booklet, booklet_count): &(&[u64], usize)| {
                let is_rare = (count as f64) < MIN_RELATIVE_FREQUENCY * booklet_count as f64;
                is_subset(pattern, booklet) && (is_rare || count_items(booklet) == count_items(pattern) + 1)
            };
            if count_items(pattern) > 1
                && booklets.len() < MAX_BOOKLET_COUNT
                && !booklets.iter().any(has_omissions_from)
            {
                booklets.push((pattern, count));
            }
        }
        let item_sets = booklets.into_iter().map(|(pattern, _)| pattern.to_vec()).chain(single.item_sets).unique();
        let item_sets = item_sets.sorted_by_key(|items| count_items(items)).collect_vec();
        let find_booklet = |pattern| item_sets.iter().take_while(|items| !is_subset(pattern, items)).count() as u8;
        Self { person_booklets: patterns.chunks(word_count).map(find_booklet).collect(), item_sets }
    }

    /// The number of booklets. The last contains all items, and may have no person.
    pub fn len(&self) -> usize {
        self.item_sets.len()
    }

    pub fn contains(&self, booklet: usize, item: ItemIndex) -> bool {
        self.item_sets[booklet][item.index() / 64] >> (item.index() % 64) & 1 == 1
    }
}
