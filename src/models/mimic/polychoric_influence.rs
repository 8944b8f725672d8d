//! The weighted influence functions of the polychoric correlations: each is divided by its correlation's variance.
//!
//! Within a covariate pattern, a person's influence on a correlation depends only on their responses to its two items.
//! One symmetric table per pattern, indexed by (item, category), therefore covers all persons. Its entries are coded as
//! contrasts with each item's modal category, so a sum over items needs only a person's non-modal responses.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use super::marginals::count_slots;
use super::probit::UnivariateProbit;
use super::sample::SortedSample;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{LANES, add_scaled, run_vectorized};

/// The influence table of each pattern, and a sparse encoding of each person's responses.
///
/// The *table index* of a category is `rank * item_stride + item`, where the item's modal category has rank 0. The
/// *non-modal index* of any other category is its table index minus `item_stride`.
pub(super) struct PolychoricInfluence {
    item_count: usize,
    /// `item_count`, rounded up to a multiple of [`LANES`].
    pub item_stride: usize,
    /// One table per pattern, with table indices as both rows and columns.
    pub tables: Vec<AlignedMatrix>,
    /// The position of the modal category, at `pattern * item_count + item`.
    modal_positions: Vec<u8>,
    /// The non-modal indices of each person's responses, in compressed sparse row format, with one *record* per person.
    /// Within a pattern, records are sorted by length, so that the branch that ends a loop over one is predictable.
    non_modal_responses: Vec<u32>,
    record_offsets: Vec<usize>,
    /// For each record, the person's index in the [`SortedSample`].
    record_persons: Vec<u32>,
}

impl PolychoricInfluence {
    /// Encodes the responses and allocates zero tables.
    pub fn new(sample: &SortedSample, probits: &[UnivariateProbit]) -> Self {
        let (item_count, item_stride) = (probits.len(), probits.len().next_multiple_of(LANES));
        let (pattern_count, person_count) = (sample.patterns.len(), sample.person_count());
        let (mut tables, mut modal_positions) = (Vec::new(), Vec::with_capacity(pattern_count * item_count));
        let mut non_modal_responses = Vec::with_capacity(person_count * item_count / 2);
        let mut record_offsets = Vec::with_capacity(person_count + 1);
        let mut record_persons = Vec::with_capacity(person_count);
        for pattern in 0..pattern_count {
            let (slot_count, persons) = (count_slots(probits, pattern), sample.patterns.person_range(pattern));
            tables.push(AlignedMatrix::zeros((slot_count - 1) * item_stride + item_count, slot_count * item_stride));
            let mut record_lengths = vec![0u16; persons.len()];
            for (item, probit) in probits.iter().enumerate() {
                let categories = probit.pattern_categories(pattern);
                let modal_position =
                    categories.iter().position_max_by_key(|category| category.person_count).unwrap_or(0);
                modal_positions.push(modal_position as u8);
                let (modal_code, codes) = (categories[modal_position].code, sample.pattern_responses(pattern, item));
                let lengths = record_lengths.iter_mut().zip(codes);
                run_vectorized(
                    #[inline(always)]
                    || lengths.for_each(|(length, &code)| *length += u16::from(code != modal_code)),
                );
            }

            let (order, mut write_offsets) = (sort_by_length(&record_lengths), vec![0; persons.len()]);
            record_persons.extend(order.iter().map(|&person| persons.start as u32 + person));
            let mut end = non_modal_responses.len();
            for person in order.into_iter().map(|person| person as usize) {
                record_offsets.push(end);
                (write_offsets[person], end) = (end, end + usize::from(record_lengths[person]));
            }
            non_modal_responses.resize(end, 0);

            for (item, (probit, &modal_position)) in
                probits.iter().zip(&modal_positions[pattern * item_count..]).enumerate()
            {
                let modal_position = usize::from(modal_position);
                let categories = probit.category_range(pattern).enumerate();
                for (position, category_index) in categories.filter(|&(position, _)| position != modal_position) {
                    let non_modal_index = ((compute_rank(position, modal_position) - 1) * item_stride + item) as u32;
                    let bit_set = probit.bit_set(category_index, sample.word_count(pattern));
                    for (offsets, &word) in write_offsets.chunks_mut(64).zip(bit_set) {
                        let mut remaining_bits = word;
                        while remaining_bits != 0 {
                            let offset = &mut offsets[remaining_bits.trailing_zeros() as usize];
                            non_modal_responses[*offset] = non_modal_index;
                            (*offset, remaining_bits) = (*offset + 1, remaining_bits & (remaining_bits - 1));
                        }
                    }
                }
            }
        }
        record_offsets.push(non_modal_responses.len());
        Self { item_count, item_stride, tables, modal_positions, non_modal_responses, record_offsets, record_persons }
    }

    /// The position of the modal category of `item` in `pattern`.
    #[inline(always)]
    pub fn modal_position(&self, pattern: usize, item: usize) -> usize {
        self.modal_positions[pattern * self.item_count + item].into()
    }

    /// The table index of the category of `item` at `position` in `pattern`.
    #[inline(always)]
    pub fn table_index(&self, pattern: usize, item: usize, position: usize) -> usize {
        compute_rank(position, self.modal_position(pattern, item)) * self.item_stride + item
    }

    /// The number of non-modal indices in `pattern`, including the padding between ranks.
    pub fn non_modal_index_count(&self, pattern: usize) -> usize {
        self.tables[pattern].row_count().saturating_sub(self.item_stride)
    }

    /// The non-modal indices of each of `records`. A pattern's records have the same range as its persons.
    #[inline(always)]
    pub fn non_modal_responses(&self, records: Range<usize>) -> impl Iterator<Item = &[u32]> {
        let indices = &self.non_modal_responses[..];
        self.record_offsets[records.start..=records.end].array_windows().map(|&[start, end]| &indices[start..end])
    }

    /// The index in the [`SortedSample`] of the person of `record`.
    pub fn record_person(&self, record: usize) -> usize {
        self.record_persons[record] as usize
    }

    /// Sums the contrasts to give one person's weighted influence on a correlation. `first` and `second` are the
    /// `(item, position)` of their two responses.
    #[inline(always)]
    pub fn compute_pair_influence(&self, pattern: usize, first: (usize, usize), second: (usize, usize)) -> f64 {
        let (row, column) =
            (self.table_index(pattern, first.0, first.1), self.table_index(pattern, second.0, second.1));
        let (table, modal_row, modal_column) = (&self.tables[pattern], first.0, second.0);
        let sum_in_row = |row: &[f64]| row[modal_column] + if column == modal_column { 0.0 } else { row[column] };
        sum_in_row(table.row(modal_row)) + if row == modal_row { 0.0 } else { sum_in_row(table.row(row)) }
    }

    /// Stores the weighted influences on the correlations of `item` with all later items, given in the layout of
    /// [`super::polychoric::ItemPairEstimates::weighted_influences`].
    pub fn insert_item(&mut self, probits: &[UnivariateProbit], item: usize, weighted_influences: &AlignedMatrix) {
        let mut cells = weighted_influences.chunks(weighted_influences.row_stride());
        let patterns = self.tables.iter_mut().zip(self.modal_positions.chunks(self.item_count));
        for (pattern, (table, modal_positions)) in patterns.enumerate() {
            let (row_stride, entries) = (table.row_stride(), &mut table[..]);
            for row_position in 0..probits[item].category_range(pattern).len() {
                let row = compute_rank(row_position, modal_positions[item].into()) * self.item_stride + item;
                for (column_position, cell) in (0..row_stride / self.item_stride).zip(&mut cells) {
                    let later_items = (item + 1..).zip(&modal_positions[item + 1..]);
                    for ((later_item, &modal_position), &value) in later_items.zip(&cell[item + 1..]) {
                        let column =
                            compute_rank(column_position, modal_position.into()) * self.item_stride + later_item;
                        (entries[row * row_stride + column], entries[column * row_stride + row]) = (value, value);
                    }
                }
            }
        }
    }

    /// Subtracts the modal category's entries from those of the other categories, along both axes of each table.
    /// It must be called once, after all items are inserted.
    pub fn convert_to_contrasts(&mut self) {
        let subtract_first_block = |values: &mut [f64], block_length: usize| {
            let Some((modal, non_modal)) = values.split_at_mut_checked(block_length) else { return };
            non_modal.chunks_mut(block_length).for_each(|block| add_scaled(block, -1.0, &modal[..block.len()]));
        };
        for table in &mut self.tables {
            let row_stride = table.row_stride();
            table.chunks_mut(row_stride).for_each(|row| subtract_first_block(row, self.item_stride));
            subtract_first_block(table, self.item_stride * row_stride);
        }
    }

    /// Sets every person's influence on the correlation of two items to zero.
    pub fn clear_pair(&mut self, first_item: usize, second_item: usize) {
        for table in &mut self.tables {
            let list_indices = |item: usize| (item..table.row_stride()).step_by(self.item_stride);
            for (row, column) in iproduct!(list_indices(first_item), list_indices(second_item)) {
                (table.row_mut(row)[column], table.row_mut(column)[row]) = (0.0, 0.0);
            }
        }
    }
}

/// The indices of `lengths` in ascending order of their values, by a stable counting sort.
fn sort_by_length(lengths: &[u16]) -> Vec<u32> {
    let mut starts = vec![0; lengths.iter().max().map_or(0, |&max| usize::from(max) + 1)];
    lengths.iter().for_each(|&length| starts[usize::from(length)] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut order = vec![0; lengths.len()];
    for (index, &length) in (0..).zip(lengths) {
        order[starts[usize::from(length)]] = index;
        starts[usize::from(length)] += 1;
    }
    order
}

/// Maps a position to its rank, by swapping `modal_position` with 0.
#[inline(always)]
fn compute_rank(position: usize, modal_position: usize) -> usize {
    usize::from(position != modal_position) * if position == 0 { modal_position } else { position }
}
