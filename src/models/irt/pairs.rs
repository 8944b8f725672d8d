//! The terms of `E[s s']` that come from two non-modal responses of one pattern.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::booklet::{Booklet, compute_min_task_size};
use super::item_model::ItemModel;
use super::layout::ItemLayout;
use super::score_table::ScoreTable;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{LANES, dot};
use crate::numeric::vector::{InstructionSet, Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

pub(super) struct PairProducts<'a> {
    booklet: &'a Booklet,
    score_table: &'a ScoreTable,
    three_node_rule: Option<ThreeNodeRule>,
}

/// If every score difference is linear in theta, the product of two is quadratic, and three nodes integrate it
/// exactly. The difference between a response and a missing response is never linear.
struct ThreeNodeRule {
    /// [`ScoreTable::differences`] at the three nodes.
    differences: AlignedMatrix,
    /// The Lagrange polynomial of each of the three nodes, on the whole grid.
    polynomials: [Vec<f64>; 3],
}

impl ThreeNodeRule {
    fn new(theta: &[f64], score_table: &ScoreTable) -> Self {
        let nodes = [1, 2, 3].map(|quartile| theta.len() * quartile / 4);
        let mut differences = AlignedMatrix::zeros(score_table.differences.row_count(), 3);
        for (row, full_row) in differences.chunks_mut(LANES).zip(score_table.differences.chunks(theta.len())) {
            row[..3].copy_from_slice(&nodes.map(|node| full_row[node]));
        }
        let tabulate_polynomial = |index: usize| {
            let [node, first_root, second_root] = [0, 1, 2].map(|offset| theta[nodes[(index + offset) % 3]]);
            let denominator = (node - first_root) * (node - second_root);
            theta.iter().map(|theta| (theta - first_root) * (theta - second_root) / denominator).collect()
        };
        Self { differences, polynomials: [0, 1, 2].map(tabulate_polynomial) }
    }
}

impl<'a> PairProducts<'a> {
    pub fn new(booklet: &'a Booklet, theta: &[f64], score_table: &'a ScoreTable) -> Self {
        let is_linear = |item: &ItemLayout| item.family.has_linear_score_differences(item.category_count);
        let is_quadratic = booklet.patterns.is_complete && booklet.patterns.layout.items.iter().all(is_linear);
        Self { booklet, score_table, three_node_rule: is_quadratic.then(|| ThreeNodeRule::new(theta, score_table)) }
    }

    /// Subtracts the terms of `patterns` from `lower`. `posteriors` has one weighted row for each of them.
    pub fn subtract_from(&self, lower: &mut AlignedMatrix, patterns: Range<usize>, posteriors: &AlignedMatrix) {
        let windows = patterns.clone().map(|pattern| self.booklet.window(pattern)).enumerate();
        let posteriors = windows.map(|(index, window)| (window.start, &posteriors.row(index)[window]));
        let Some(ThreeNodeRule { differences, polynomials }) = &self.three_node_rule else {
            return self.subtract_weighted(lower, patterns, &posteriors.collect_vec(), &self.score_table.differences);
        };
        let mut weights = AlignedMatrix::zeros(patterns.len(), 3);
        for (weights, (first_node, posterior)) in weights.chunks_mut(LANES).zip(posteriors) {
            let integrate_polynomial =
                |polynomial: &Vec<f64>| dot(posterior, &polynomial[first_node..][..posterior.len()]);
            weights[..3].copy_from_slice(&polynomials.each_ref().map(integrate_polynomial));
        }
        self.subtract_weighted(lower, patterns, &weights.chunks(LANES).map(|row| (0, row)).collect_vec(), differences);
    }

    /// `node_weights` has, for each pattern, a first column of `differences` and the weights from that column on.
    fn subtract_weighted(
        &self,
        lower: &mut AlignedMatrix,
        patterns: Range<usize>,
        node_weights: &[(usize, &[f64])],
        differences: &AlignedMatrix,
    ) {
        let (layout, score_table) = (&self.booklet.patterns.layout, self.score_table);
        let (node_count, row_stride) = (differences.row_stride(), lower.row_stride());
        let pattern_rows = patterns.map(|pattern| self.booklet.patterns.non_modal_rows(pattern)).collect_vec();
        let index = InvertedIndex::new(&pattern_rows, layout.response_row_count);
        let max_parameter_count = layout.items.iter().map(|item| item.parameter_range().len()).max().unwrap_or(0);
        let allocate_buffers = || {
            [layout.response_row_count, max_parameter_count]
                .map(|row_count| AlignedMatrix::zeros(row_count, node_count))
        };
        let has_occurrences = |&row: &usize| !index.get_occurrences(row).is_empty();
        let observed_rows =
            layout.items.iter().map(|item| item.response_rows().filter(has_occurrences).collect_vec()).collect_vec();
        // Pairs each response to an item with the responses to all earlier items.
        let process_item = |[pair_counts, sums]: &mut [AlignedMatrix; 2], (item, lower): (usize, &mut [f64])| {
            for &row in &observed_rows[item] {
                let nodes =
                    dispatch!(add_pair_counts(index.get_occurrences(row), &pattern_rows, node_weights, pair_counts));
                let earlier_rows = &observed_rows[..item];
                let contraction = PairContraction { score_table, differences, row, earlier_rows, nodes };
                dispatch!(subtract_contraction(&contraction, pair_counts, sums, lower));
            }
        };
        let mut remaining_rows = &mut lower[..];
        let item_blocks = layout.items.iter().enumerate().map(|(index, item)| {
            let block = remaining_rows.split_off_mut(..item.parameter_range().len() * row_stride);
            (index, block.expect("`lower` has one row per parameter"))
        });
        let min_task_size = compute_min_task_size(layout.items.len(), [self.booklet]);
        item_blocks
            .collect_vec()
            .into_par_iter()
            .with_min_len(min_task_size)
            .for_each_init(allocate_buffers, process_item);
    }
}

/// Adds the weights of each of `occurrences` to the rows of the earlier responses in its pattern, and returns the range of
/// their nodes.
#[inline(always)]
fn add_pair_counts<S: InstructionSet>(
    simd: S,
    occurrences: &[(u16, u16)],
    pattern_rows: &[&[u32]],
    node_weights: &[(usize, &[f64])],
    pair_counts: &mut AlignedMatrix,
) -> Range<usize> {
    let (mut start, mut end) = (usize::MAX, 0);
    for &(pattern, position) in occurrences {
        let (first_node, weights) = node_weights[usize::from(pattern)];
        pair_counts.add_to_rows(
            simd,
            &pattern_rows[usize::from(pattern)][..usize::from(position)],
            first_node,
            weights,
        );
        (start, end) = (start.min(first_node), end.max(first_node + weights.len()));
    }
    start..end
}

/// The sum, over the nodes and the responses to earlier items, of the pair count times both score differences.
struct PairContraction<'a> {
    score_table: &'a ScoreTable,
    differences: &'a AlignedMatrix,
    /// The response that every pair includes.
    row: usize,
    /// The non-modal responses of each earlier item.
    earlier_rows: &'a [Vec<usize>],
    /// The pair counts are zero outside these nodes.
    nodes: Range<usize>,
}

/// Subtracts `contraction` from `lower`, which has the rows of its item, and resets `pair_counts` to zero. `sums` is
/// scratch space.
#[inline(always)]
fn subtract_contraction<S: InstructionSet>(
    simd: S,
    contraction: &PairContraction,
    pair_counts: &mut AlignedMatrix,
    sums: &mut AlignedMatrix,
    lower: &mut [f64],
) {
    let &PairContraction { score_table, differences, row, earlier_rows, ref nodes } = contraction;
    let [stride, first_register, register_count] =
        [differences.row_stride(), nodes.start, nodes.len()].map(|count| count / S::LANE_COUNT);
    let (differences, zero) = (VectorSlice::new(simd, differences), Vector::zero(simd));
    let (own, mut sums) = (&score_table.responses[row], VectorSliceMut::new(simd, sums));
    let lower_stride = lower.len() / own.parameters.len();
    for rows in earlier_rows {
        let Some(&first_row) = rows.first() else { continue };
        for (offset, column) in score_table.responses[first_row].parameters.clone().enumerate() {
            let counts = VectorSlice::new(simd, pair_counts);
            for_each_register_block!(register_count, |start, N| {
                let mut block = [zero; N];
                for &earlier_row in rows {
                    let difference_row = score_table.responses[earlier_row].first_row + offset;
                    let counts = counts.subslice(earlier_row * stride + first_register + start, N);
                    let differences = differences.subslice(difference_row * stride + first_register + start, N);
                    for (register, sum) in block.iter_mut().enumerate() {
                        *sum = counts.load(register).mul_add(differences.load(register), *sum);
                    }
                }
                sums.store_block(start, block);
            }, 12 8 6 4 2 1);
            let sums = sums.as_slice().subslice(0, register_count);
            for_each_register_block!(own.parameters.len(), |start, N| {
                let (mut block, mut own_rows) = ([zero; N], [sums; N]);
                for (index, own_row) in own_rows.iter_mut().enumerate() {
                    *own_row = differences.subslice((own.first_row + start + index) * stride + first_register, register_count);
                }
                for register in 0..register_count {
                    for index in 0..N {
                        block[index] = sums.load(register).mul_add(own_rows[index].load(register), block[index]);
                    }
                }
                for (index, sum) in block.into_iter().enumerate() {
                    lower[(start + index) * lower_stride + column] -= sum.reduce_sum();
                }
            }, 7 6 5 4 3 2 1);
        }
        for &earlier_row in rows {
            pair_counts.row_mut(earlier_row)[nodes.clone()].fill(0.0);
        }
    }
}

/// For each response row, the patterns that contain it and its position in each.
struct InvertedIndex {
    offsets: Vec<usize>,
    occurrences: Vec<(u16, u16)>,
}

impl InvertedIndex {
    /// Builds the index by a counting sort.
    fn new(pattern_rows: &[&[u32]], row_count: usize) -> Self {
        let mut offsets = vec![0; row_count + 2];
        pattern_rows.iter().for_each(|rows| rows.iter().for_each(|&row| offsets[row as usize + 2] += 1));
        (2..offsets.len()).for_each(|index| offsets[index] += offsets[index - 1]);
        let mut occurrences = vec![(0, 0); offsets[offsets.len() - 1]];
        for (pattern, rows) in (0u16..).zip(pattern_rows) {
            for (position, &row) in (0u16..).zip(*rows) {
                occurrences[offsets[row as usize + 1]] = (pattern, position);
                offsets[row as usize + 1] += 1;
            }
        }
        Self { offsets, occurrences }
    }

    #[inline(always)]
    fn get_occurrences(&self, row: usize) -> &[(u16, u16)] {
        &self.occurrences[self.offsets[row]..self.offsets[row + 1]]
    }
}
