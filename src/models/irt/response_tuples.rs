//! A shorter encoding of many patterns, in which one row stands for the non-modal responses to adjacent items.

use itertools::Itertools;

use super::layout::ParameterLayout;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{add_elementwise_products, add_scaled};

/// With more items in a tuple, the product of their probability ratios could overflow.
const MAX_TUPLE_LENGTH: usize = 3;

/// Adjacent items form a block if there are this many patterns for each combination of their categories.
const MIN_PATTERNS_PER_COMBINATION: usize = 32;

/// With fewer patterns, the encoding takes longer than it saves.
const MIN_PATTERN_COUNT: usize = 512;

/// In a table with tuples, their rows follow the response rows and the row of totals.
#[derive(Clone, Debug)]
pub(super) struct ResponseTuples {
    first_row: usize,
    /// Each tuple as the row of all but its last response, which precedes the tuple's row, and the row of that response.
    parts: Vec<[u32; 2]>,
    rows: Vec<u32>,
    row_offsets: Vec<usize>,
}

impl ResponseTuples {
    /// `patterns` yields the non-modal response rows of each pattern. `None` if tuples would not save time.
    pub fn new<'a>(layout: &ParameterLayout, patterns: impl ExactSizeIterator<Item = &'a [u32]>) -> Option<Self> {
        (patterns.len() >= MIN_PATTERN_COUNT).then_some(())?;
        // A block is identified by its first response row.
        let (mut blocks, mut start, mut length, mut combination_count) = (Vec::new(), 0, 0, 1);
        for item in &*layout.items {
            (length, combination_count) = (length + 1, combination_count * item.category_count);
            if length > MAX_TUPLE_LENGTH || combination_count * MIN_PATTERNS_PER_COMBINATION > patterns.len() {
                (start, length, combination_count) = (item.response_rows().start, 1, item.category_count);
            }
            blocks.extend(item.response_rows().map(|_| start));
        }
        let block_size = blocks.iter().dedup_with_count().map(|(count, _)| count).max()?;
        let first_row = layout.response_row_count + 1;
        let mut tuples = Self { first_row, parts: Vec::new(), rows: Vec::new(), row_offsets: vec![0] };
        // A trie: for each row and each response of its block, the tuple that appends that response, or 0.
        let mut children = vec![0u32; first_row * block_size];
        for rows in patterns {
            for block_rows in rows.chunk_by(|&left, &right| blocks[left as usize] == blocks[right as usize]) {
                let row = block_rows[1..].iter().fold(block_rows[0], |parent, &row| {
                    let index = parent as usize * block_size + row as usize - blocks[row as usize];
                    if children[index] == 0 {
                        children[index] = (first_row + tuples.parts.len()) as u32;
                        tuples.parts.push([parent, row]);
                        children.resize(children.len() + block_size, 0);
                    }
                    children[index]
                });
                tuples.rows.push(row);
            }
            tuples.row_offsets.push(tuples.rows.len());
        }
        (!tuples.parts.is_empty()).then_some(tuples)
    }

    /// The number of rows in a table with tuples.
    pub fn table_row_count(&self) -> usize {
        self.first_row + self.parts.len()
    }

    /// The rows that together contain the non-modal responses of `pattern`.
    #[inline(always)]
    pub fn rows(&self, pattern: usize) -> &[u32] {
        &self.rows[self.row_offsets[pattern]..self.row_offsets[pattern + 1]]
    }

    /// Extends the response rows `ratios` by the product of its responses' rows for each tuple.
    pub fn append_products(&self, ratios: &mut AlignedMatrix) {
        let node_count = ratios.row_stride();
        ratios.append_zero_rows(self.table_row_count() - ratios.row_count());
        for (row, parts) in (self.first_row..).zip(&self.parts) {
            let (earlier, later) = ratios.split_at_mut(row * node_count);
            let [prefix, last] = parts.map(|part| &earlier[part as usize * node_count..][..node_count]);
            add_elementwise_products(&mut later[..node_count], prefix, last);
        }
    }

    /// Adds each tuple's row of `counts` to the rows of its responses, and removes it.
    pub fn distribute_counts(&self, counts: &mut AlignedMatrix) {
        let node_count = counts.row_stride();
        for (index, parts) in self.parts.iter().enumerate().rev() {
            let (earlier, later) = counts.split_at_mut((self.first_row + index) * node_count);
            for &part in parts {
                add_scaled(&mut earlier[part as usize * node_count..][..node_count], 1.0, &later[..node_count]);
            }
        }
        counts.truncate_rows(self.first_row);
    }
}
