//! One group's responses, partitioned into booklets and collapsed to distinct patterns.
//!
//! A pattern stores only the response rows in which it differs from the item's modal response, so skewed items and
//! mostly missing items are cheap. Persons with the same missing items form a booklet that excludes those items.

use std::cmp::Ordering;

use itertools::Itertools;

use super::layout::ParameterLayout;
use super::response_tuples::ResponseTuples;
use crate::data::{MISSING, Responses, SurveyDesign, count_byte};
use crate::numeric::simd::prefetch;

/// With fewer persons, or fewer frequently missing items, a separate booklet costs more time than it saves.
const MIN_BOOKLET_SIZE: usize = 64;
const MIN_SPARSE_ITEM_COUNT: usize = 16;
const MAX_BOOKLET_COUNT: usize = 255;

/// The number of responses that fit in a sort key, one byte each, beside the sum score.
const SORT_KEY_ITEM_COUNT: usize = 12;

const PREFETCH_DISTANCE: usize = 8;

/// The distinct response patterns of one booklet.
#[derive(Clone, Debug)]
pub(super) struct ResponsePatterns {
    /// The model's index of each item in the booklet.
    pub items: Vec<usize>,
    /// The layout of those items. Response rows refer to it.
    pub layout: ParameterLayout,
    /// The row of each item's modal response.
    pub modal_rows: Vec<usize>,
    /// Each pattern's weight: the number or total weight of its persons. The estimator requires only that it is positive.
    pub weights: Vec<f64>,
    /// Whether no response is missing.
    pub is_complete: bool,
    /// The encoding that the E-step uses, if there are enough patterns.
    pub tuples: Option<ResponseTuples>,
    persons: Vec<u32>,
    person_offsets: Vec<usize>,
    non_modal_rows: Vec<u32>,
    row_offsets: Vec<usize>,
}

/// Partitions `persons` into booklets. `items` has the index in `responses` of each item of `layout`.
pub(super) fn build_booklet_patterns(
    layout: &ParameterLayout,
    responses: &Responses,
    items: &[usize],
    persons: &[u32],
    design: Option<&SurveyDesign>,
) -> Vec<ResponsePatterns> {
    let columns = items.iter().map(|&item| responses.item_responses(item)).collect_vec();
    let sparse_columns = columns.iter().filter(|column| 4 * count_byte(column, MISSING) > column.len()).collect_vec();
    if sparse_columns.len() < MIN_SPARSE_ITEM_COUNT {
        return vec![ResponsePatterns::new(layout, (0..items.len()).collect(), &columns, persons, design)];
    }
    // Up to 64 items identify the booklets. A misclassified person affects only the running time, because a booklet
    // includes every item to which any of its persons responded.
    let mut missing_masks = vec![0u64; persons.len()];
    for column in sparse_columns.iter().step_by(sparse_columns.len().div_ceil(64)) {
        for (mask, &person) in missing_masks.iter_mut().zip(persons) {
            *mask = *mask << 1 | u64::from(column[person as usize] == MISSING);
        }
    }
    let find_booklet =
        |booklet_masks: &[u64], mask: u64| booklet_masks.iter().position(|excluded| excluded & !mask == 0);
    let mut booklet_masks = Vec::new();
    for (count, mask) in missing_masks.iter().copied().sorted_unstable().dedup_with_count().sorted_unstable().rev() {
        let is_candidate = count >= MIN_BOOKLET_SIZE && mask != 0 && booklet_masks.len() < MAX_BOOKLET_COUNT;
        if is_candidate && find_booklet(&booklet_masks, mask).is_none() {
            booklet_masks.push(mask);
        }
    }
    let mut booklet_members = vec![Vec::new(); booklet_masks.len() + 1];
    for (&person, mask) in persons.iter().zip(missing_masks) {
        booklet_members[find_booklet(&booklet_masks, mask).unwrap_or(booklet_masks.len())].push(person);
    }
    let build_patterns = |persons: &Vec<u32>| {
        let has_responses = |column: &&[u8]| persons.iter().any(|&person| column[person as usize] != MISSING);
        let items = columns.iter().positions(has_responses).pad_using(1, |_| 0).collect();
        ResponsePatterns::new(layout, items, &columns, persons, design)
    };
    booklet_members.iter().filter(|persons| !persons.is_empty()).map(build_patterns).collect()
}

impl ResponsePatterns {
    fn new(
        model_layout: &ParameterLayout,
        items: Vec<usize>,
        columns: &[&[u8]],
        persons: &[u32],
        design: Option<&SurveyDesign>,
    ) -> Self {
        let (layout, item_count) = (model_layout.select_items(&items), items.len());
        // One row per person. A missing response is coded as the number of categories.
        let (mut codes, mut sum_scores) = (vec![0u8; persons.len() * item_count], vec![0u32; persons.len()]);
        let (mut modal_codes, mut is_complete, mut non_modal_count) = (Vec::with_capacity(item_count), true, 0);
        for (index, &item) in items.iter().enumerate() {
            let (missing_code, mut counts) = (layout.items[index].category_count as u8, [0u32; 256]);
            for ((row, sum_score), &person) in codes.chunks_exact_mut(item_count).zip(&mut sum_scores).zip(persons) {
                let code = columns[item][person as usize].min(missing_code);
                (row[index], *sum_score) = (code, *sum_score + u32::from(code * u8::from(code != missing_code)));
                counts[usize::from(code)] += 1;
            }
            let modal_code = (0..=missing_code).max_by_key(|&code| counts[usize::from(code)]).unwrap_or(0);
            modal_codes.push(modal_code);
            non_modal_count += persons.len() - counts[usize::from(modal_code)] as usize;
            is_complete &= counts[usize::from(missing_code)] == 0;
        }

        // Sorting makes sums independent of the order of the persons, and patterns with adjacent sum scores use
        // the same nodes.
        let get_codes = |member: u32| &codes[member as usize * item_count..][..item_count];
        let build_sort_key = |member: u32, sum_score: u32| {
            let leading_codes = get_codes(member).iter().take(SORT_KEY_ITEM_COUNT);
            leading_codes.fold(u128::from(sum_score), |key, &code| key << 8 | u128::from(code))
        };
        let mut sorted_members =
            (0..).zip(sum_scores).map(|(member, sum_score)| (build_sort_key(member, sum_score), member)).collect_vec();
        let compare_members = |left: &(u128, u32), right: &(u128, u32)| {
            left.0.cmp(&right.0).then_with(|| {
                if item_count > SORT_KEY_ITEM_COUNT {
                    get_codes(left.1).cmp(get_codes(right.1))
                } else {
                    Ordering::Equal
                }
            })
        };
        sorted_members.sort_unstable_by(compare_members);

        let first_rows = layout.items.iter().map(|item| item.response_rows().start as u32).collect_vec();
        let (mut weights, mut person_offsets, mut row_offsets) = (Vec::new(), vec![0], vec![0]);
        let (mut non_modal_rows, mut end) = (vec![0; non_modal_count + 1], 0);
        for members in sorted_members.chunk_by(|left, right| compare_members(left, right).is_eq()) {
            weights.push(design.map_or(members.len() as f64, |design| {
                members.iter().map(|&(_, member)| design.weights()[persons[member as usize] as usize]).sum()
            }));
            person_offsets.push(person_offsets[person_offsets.len() - 1] + members.len());
            // Branch-free: the row of a modal response is overwritten by the next one.
            for ((&code, &modal_code), first_row) in get_codes(members[0].1).iter().zip(&modal_codes).zip(&first_rows) {
                non_modal_rows[end] = first_row + u32::from(code);
                end += usize::from(code != modal_code);
            }
            row_offsets.push(end);
        }
        let persons = sorted_members.iter().map(|&(_, member)| persons[member as usize]).collect();
        let modal_rows = modal_codes
            .iter()
            .zip(first_rows)
            .map(|(&code, first_row)| first_row as usize + usize::from(code))
            .collect();
        let tuples =
            ResponseTuples::new(&layout, row_offsets.array_windows().map(|&[start, end]| &non_modal_rows[start..end]));
        Self {
            items,
            layout,
            modal_rows,
            weights,
            is_complete,
            tuples,
            persons,
            person_offsets,
            non_modal_rows,
            row_offsets,
        }
    }

    /// The same patterns in a model with other item families or another latent family.
    pub fn with_layout(&self, model_layout: &ParameterLayout) -> Self {
        Self { layout: model_layout.select_items(&self.items), ..self.clone() }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// The indices of the persons who have `pattern`.
    #[inline(always)]
    pub fn persons(&self, pattern: usize) -> &[u32] {
        &self.persons[self.person_offsets[pattern]..self.person_offsets[pattern + 1]]
    }

    /// [`Self::non_modal_rows`], with a single row for each tuple.
    #[inline(always)]
    pub fn merged_rows(&self, pattern: usize) -> &[u32] {
        match &self.tuples {
            Some(tuples) => tuples.rows(pattern),
            None => self.non_modal_rows(pattern),
        }
    }

    /// The number of rows in a table of the responses, their totals and any tuples.
    pub fn table_row_count(&self) -> usize {
        self.tuples.as_ref().map_or(self.layout.response_row_count + 1, ResponseTuples::table_row_count)
    }

    /// Loads the patterns that a loop at `pattern` reads next. Between the table lookups, the processor does not.
    #[inline(always)]
    pub fn prefetch_after(&self, pattern: usize) {
        if pattern + PREFETCH_DISTANCE < self.len() {
            prefetch(self.merged_rows(pattern + PREFETCH_DISTANCE));
            prefetch(&self.weights[pattern + PREFETCH_DISTANCE..][..1]);
        }
    }

    /// The response rows of the non-modal responses of `pattern`, in ascending order.
    #[inline(always)]
    pub fn non_modal_rows(&self, pattern: usize) -> &[u32] {
        &self.non_modal_rows[self.row_offsets[pattern]..self.row_offsets[pattern + 1]]
    }
}
