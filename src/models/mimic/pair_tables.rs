//! The contingency tables of one item with several later items, one pair per SIMD lane.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use super::boundary::{BoundaryCheck, ContingencyCell};
use super::marginals::{LaneValues, MarginalBlock, PackedMarginals};
use super::probit::UnivariateProbit;
use super::sample::SortedSample;
use crate::numeric::simd::LANES;
use crate::numeric::vector::{InstructionSet, Vector};

/// A weighted count below this is the rounding error of an empty cell.
const MIN_COUNT: f64 = 1e-9;

/// One dimension of the contingency tables.
#[derive(Clone, Copy)]
pub(super) enum TableAxis {
    /// The row item, which is the same in every lane.
    Row,
    /// The column items, one per lane.
    Column,
}

/// The tables of `row_item` with the items `first_column_item + lane`, for every covariate pattern.
pub(super) struct PairTables<'a, S: InstructionSet> {
    pub simd: S,
    pub sample: &'a SortedSample,
    pub probits: &'a [UnivariateProbit],
    pub marginals: &'a PackedMarginals,
    pub row_item: usize,
    /// A multiple of `S::LANE_COUNT`.
    pub first_column_item: usize,
    /// The cell counts, ordered by pattern, then by the row item's observed category, then by column slot.
    pub counts: Vec<Vector<S>>,
}

/// Totals over the tables of each lane.
pub(super) struct TableTotals {
    /// The number of persons who responded to both items.
    pub complete_count: LaneValues,
    /// The number of those whose responses are impossible at rho = 1 or at rho = -1, whichever is smaller.
    pub incompatible_count: LaneValues,
}

impl<'a, S: InstructionSet> PairTables<'a, S> {
    /// The block that contains the items of `axis`.
    #[inline(always)]
    pub fn block(&self, axis: TableAxis) -> &'a MarginalBlock {
        let item = match axis {
            TableAxis::Row => self.row_item,
            TableAxis::Column => self.first_column_item,
        };
        &self.marginals.blocks[item / LANES]
    }

    /// Loads the values of the items of `axis` from a field of its [`Self::block`].
    #[inline(always)]
    pub fn load(&self, axis: TableAxis, values: &LaneValues) -> Vector<S> {
        match axis {
            TableAxis::Row => Vector::zero(self.simd).splat(values[self.row_item % LANES]),
            // The rounding does not change the offset, but lets the compiler remove the bounds check.
            TableAxis::Column => {
                Vector::load(self.simd, values, self.first_column_item % LANES / S::LANE_COUNT * S::LANE_COUNT)
            }
        }
    }

    /// The lanes whose column item exists and is greater than `row_item`.
    #[inline(always)]
    pub fn active_lanes(&self) -> Range<usize> {
        let start = (self.row_item + 1).saturating_sub(self.first_column_item);
        start..S::LANE_COUNT.min(self.probits.len() - self.first_column_item)
    }

    /// The slots of the row item's observed categories in `pattern`.
    #[inline(always)]
    pub fn row_slots(&self, pattern: usize) -> Range<usize> {
        let start = self.marginals.patterns[pattern].slots.start;
        start..start + self.probits[self.row_item].category_range(pattern).len()
    }

    /// Returns the latent rectangle of the cell `[row, column]`, or `None` unless both are response categories.
    pub fn find_rectangle(&self, lane: usize, pattern: usize, [row, column]: [usize; 2]) -> Option<[[f64; 2]; 2]> {
        let find_bounds = |item: usize, position: usize| {
            Some(self.probits[item].pattern_categories(pattern).get(position)?.interval?.bounds)
        };
        Some([find_bounds(self.row_item, row)?, find_bounds(self.first_column_item + lane, column)?])
    }

    /// Computes `counts` for the current `first_column_item`.
    #[inline(always)]
    pub fn compute_counts(&mut self) -> TableTotals {
        use TableAxis::{Column, Row};
        let (zero, mut cell) = (Vector::zero(self.simd), 0);
        let (mut complete_count, mut incompatible_with_plus_one, mut incompatible_with_minus_one) = (zero, zero, zero);
        for (pattern, ranges) in self.marginals.patterns.iter().enumerate() {
            let (rows, first_cell) = (&self.block(Row).slots[self.row_slots(pattern)], cell);
            let (column_count, word_count) = (ranges.slots.len(), self.sample.word_count(pattern));
            for (row, x) in rows.iter().enumerate() {
                let mut row_remainder = self.load(Row, &x.weight);
                let (x_lower, x_upper) = (self.load(Row, &x.bounds[0]), self.load(Row, &x.bounds[1]));
                for (column, y) in self.block(Column).slots[ranges.slots.clone()].iter().enumerate() {
                    // The last row and the last column are computed from the marginal totals.
                    let mut count = row_remainder;
                    if row + 1 == rows.len() {
                        count = self.load(Column, &y.weight);
                        for earlier_row in 0..row {
                            count = count - self.counts[first_cell + earlier_row * column_count + column];
                        }
                    } else if column + 1 < column_count {
                        count = self.count_intersection(pattern, word_count, [row, column]);
                    }
                    (self.counts[cell], row_remainder, cell) = (count, row_remainder - count, cell + 1);

                    // A cell is possible at rho = 1 if its intervals overlap, and at -1 if they do after reflection.
                    let (y_lower, y_upper) = (self.load(Column, &y.bounds[0]), self.load(Column, &y.bounds[1]));
                    let count = count * self.load(Row, &x.is_response) * self.load(Column, &y.is_response);
                    complete_count = complete_count + count;
                    let overlap = x_upper.min(y_upper) - x_lower.max(y_lower);
                    incompatible_with_plus_one = incompatible_with_plus_one + overlap.select_if_positive(zero, count);
                    let overlap = x_upper.min(zero - y_lower) - x_lower.max(zero - y_upper);
                    incompatible_with_minus_one = incompatible_with_minus_one + overlap.select_if_positive(zero, count);
                }
            }
        }
        TableTotals {
            complete_count: complete_count.to_array(),
            incompatible_count: incompatible_with_plus_one.min(incompatible_with_minus_one).to_array(),
        }
    }

    /// The number or total weight of the persons in the cell `[row, column]`, from the intersection of two bit sets.
    #[inline(always)]
    fn count_intersection(&self, pattern: usize, word_count: usize, [row, column]: [usize; 2]) -> Vector<S> {
        let first_word = self.marginals.patterns[pattern].first_word;
        let row_words = &self.block(TableAxis::Row).bit_sets[first_word + row * word_count..][..word_count];
        let column_words = &self.block(TableAxis::Column).bit_sets[first_word + column * word_count..][..word_count];
        let first_lane = self.first_column_item % LANES / S::LANE_COUNT * S::LANE_COUNT;
        let intersect = |(row_words, column_words): (&[u64; LANES], &[u64; LANES]), lane: usize| {
            row_words[self.row_item % LANES] & column_words[first_lane + lane]
        };
        let mut counts = [0.0; LANES];
        if self.sample.is_weighted() {
            for lane in self.active_lanes() {
                let words = row_words.iter().zip(column_words).map(|words| intersect(words, lane));
                counts[lane] = self.sample.sum_weights(pattern, words);
            }
        } else {
            let mut bit_counts = [0; LANES];
            for words in row_words.iter().zip(column_words) {
                for (lane, count) in bit_counts[..S::LANE_COUNT].iter_mut().enumerate() {
                    *count += u64::from(intersect(words, lane).count_ones());
                }
            }
            counts = bit_counts.map(|count| f64::from(count as u32));
        }
        Vector::load(self.simd, &counts, 0)
    }

    /// The pattern, row and column of each element of `counts`.
    fn iter_cells(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.marginals
            .patterns
            .iter()
            .enumerate()
            .flat_map(|(pattern, ranges)| iproduct!([pattern], 0..self.row_slots(pattern).len(), 0..ranges.slots.len()))
    }

    /// Builds the boundary check of the pair in `lane` from its non-empty cells.
    pub fn build_boundary_check(&self, lane: usize) -> BoundaryCheck {
        let build_cell = |((pattern, row, column), counts): (_, &Vector<S>)| {
            let count = Some(counts.to_array()[lane]).filter(|&count| count > 0.0)?;
            Some(ContingencyCell { pattern, count, bounds: self.find_rectangle(lane, pattern, [row, column])? })
        };
        BoundaryCheck::new(self.iter_cells().zip(&self.counts).filter_map(build_cell).collect())
    }

    /// Adds 0.5 to each cell of the pair in `lane` that is empty in all patterns. The patterns that have both of its
    /// categories share the count in proportion to their sizes. Returns whether there was such a cell.
    pub fn fill_empty_cells(&mut self, lane: usize) -> bool {
        let find_code = |item: usize, pattern: usize, position: usize| {
            let category = self.probits[item].pattern_categories(pattern).get(position)?;
            category.interval.map(|_| category.code)
        };
        let describe_cell = |(index, (pattern, row, column))| {
            let codes =
                [find_code(self.row_item, pattern, row)?, find_code(self.first_column_item + lane, pattern, column)?];
            Some((codes, index, self.sample.patterns.person_range(pattern).len()))
        };
        let cells = self.iter_cells().enumerate().filter_map(describe_cell).sorted().collect_vec();
        let mut is_filled = false;
        for cells in cells.chunk_by(|left, right| left.0 == right.0) {
            if cells.iter().all(|&(_, index, _)| self.counts[index].to_array()[lane] < MIN_COUNT) {
                let total_size: usize = cells.iter().map(|&(.., size)| size).sum();
                for &(_, index, size) in cells {
                    let mut counts = self.counts[index].to_array();
                    counts[lane] = 0.5 * size as f64 / total_size as f64;
                    self.counts[index] = Vector::load(self.simd, &counts, 0);
                }
                is_filled = true;
            }
        }
        is_filled
    }
}
