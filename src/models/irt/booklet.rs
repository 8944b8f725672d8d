//! The E-step of one booklet: its patterns' posteriors, and the expected counts that they sum to.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::booklet_tables::{BookletTables, JointSummary};
use super::grid::{QuadratureDiagnostics, QuadratureGrid};
use super::layout::ParameterLayout;
use super::patterns::ResponsePatterns;
use crate::numeric::extended_range::{ExtendedVector, split_exponent};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{LANES, Rescaling, add_scaled};
use crate::numeric::vector::{InstructionSet, dispatch};

/// The posterior probability of a node below which a window or a grid need not extend further.
const NEGLIGIBLE_MASS: f64 = 1e-9;

/// With narrower registers, a window still changes by this many nodes.
const MIN_BLOCK_LENGTH: usize = 4;

/// The approximate number of responses from which a parallel task is faster than sequential code.
const MIN_RESPONSES_PER_TASK: usize = 20_000;

/// A booklet's patterns, with the nodes over which each is integrated.
#[derive(Clone, Debug)]
pub(super) struct Booklet {
    pub patterns: Arc<ResponsePatterns>,
    windows: Vec<NodeWindow>,
}

/// A range of nodes whose bounds are multiples of the number of lanes in a register.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NodeWindow {
    start: u16,
    end: u16,
}

#[derive(Debug)]
pub(super) struct EStepResult {
    pub loglik: f64,
    pub diagnostics: QuadratureDiagnostics,
    /// The expected count of each response row at each node, followed by a row of totals.
    pub counts: Arc<AlignedMatrix>,
}

impl Booklet {
    pub fn new(patterns: ResponsePatterns, grid: &QuadratureGrid) -> Self {
        Self { windows: vec![NodeWindow::new(0..grid.theta.len()); patterns.len()], patterns: Arc::new(patterns) }
    }

    /// The same patterns and windows in a model with other item families or another latent family.
    pub fn with_layout(&self, model_layout: &ParameterLayout) -> Self {
        Self { patterns: Arc::new(self.patterns.with_layout(model_layout)), windows: self.windows.clone() }
    }

    /// Extends every window to the whole of `grid`.
    pub fn reset_windows(&mut self, grid: &QuadratureGrid) {
        self.windows.fill(NodeWindow::new(0..grid.theta.len()));
    }

    /// Sets each pattern's window to that of its first person in `windows`, which is indexed by person.
    pub fn copy_windows(&mut self, windows: &[NodeWindow]) {
        for (pattern, window) in self.windows.iter_mut().enumerate() {
            *window = windows[self.patterns.persons(pattern)[0] as usize];
        }
    }

    /// Writes the window of each of the booklet's persons to `windows`, which is indexed by person.
    pub fn write_windows(&self, windows: &mut [NodeWindow]) {
        for (pattern, &window) in self.windows.iter().enumerate() {
            self.patterns.persons(pattern).iter().for_each(|&person| windows[person as usize] = window);
        }
    }

    /// Maps each window to the nodes of `new_grid` that cover the same range of theta.
    pub fn remap_windows(&mut self, old_grid: &QuadratureGrid, new_grid: &QuadratureGrid) {
        if !self.patterns.layout.is_log_concave() {
            return self.reset_windows(new_grid);
        }
        let last_block = new_grid.theta.len() / LANES - 1;
        let find_block = |old_node: usize| {
            (new_grid.theta.partition_point(|&theta| theta < old_grid.theta[old_node]) / LANES).min(last_block)
        };
        let blocks: Vec<usize> = (0..old_grid.theta.len()).map(find_block).collect();
        for window in &mut self.windows {
            let Range { start, end } = window.to_range();
            *window = NodeWindow::new(blocks[start] * LANES..(blocks[end - 1] + 1) * LANES);
        }
    }

    #[inline(always)]
    pub fn window(&self, pattern: usize) -> Range<usize> {
        self.windows[pattern].to_range()
    }

    /// Computes the log-likelihood and the expected counts, and adapts each window to its posterior.
    pub fn run_e_step(&mut self, tables: &BookletTables) -> EStepResult {
        let (patterns, total_row) = (&*self.patterns, self.patterns.layout.response_row_count);
        // The chunk size depends only on the data, so the order of summation is the same for every thread count.
        let chunk_size = patterns.len().div_ceil(16).max(1024).max(16 * patterns.table_row_count());
        let process_chunk = |(chunk_index, windows): (usize, &mut [NodeWindow])| {
            let (loglik, diagnostics, mut counts) =
                dispatch!(sum_posteriors(patterns, tables, chunk_index * chunk_size, windows));
            patterns.tuples.iter().for_each(|tuples| tuples.distribute_counts(&mut counts));
            (loglik, diagnostics, counts)
        };
        let chunk_results: Vec<_> = self.windows.par_chunks_mut(chunk_size).enumerate().map(process_chunk).collect();
        let sums = chunk_results.into_iter().reduce(|(loglik, diagnostics, mut counts), chunk| {
            add_scaled(&mut counts, 1.0, &chunk.2);
            (loglik + chunk.0, diagnostics.merge(chunk.1), counts)
        });
        let (loglik, diagnostics, mut counts) = sums.expect("a booklet has at least one pattern");

        // The modal category's expected count is the total minus the other categories' counts. Its row is still zero.
        let negated_totals = counts.row(total_row).iter().map(|total| -total).collect_vec();
        let (rows, mut differences) = ((0..total_row as u32).collect_vec(), negated_totals.clone());
        for (item, &modal_row) in patterns.layout.items.iter().zip(&patterns.modal_rows) {
            counts.sum_rows(&rows[item.response_rows()], 0, &negated_totals, &mut differences);
            add_scaled(counts.row_mut(modal_row), -1.0, &differences);
        }
        EStepResult { loglik, diagnostics, counts: Arc::new(counts) }
    }
}

/// If a pass over `booklets` consists of `part_count` parts, the number of parts that justifies a parallel task.
pub(super) fn compute_min_task_size<'a>(part_count: usize, booklets: impl IntoIterator<Item = &'a Booklet>) -> usize {
    let count_responses = |booklet: &Booklet| booklet.patterns.len() * booklet.patterns.items.len();
    MIN_RESPONSES_PER_TASK * part_count / booklets.into_iter().map(count_responses).sum::<usize>() + 1
}

/// The log-likelihood and the counts of the non-modal responses of the patterns from `first_pattern` on, one for each of
/// `windows`.
#[inline(always)]
fn sum_posteriors<S: InstructionSet>(
    simd: S,
    patterns: &ResponsePatterns,
    tables: &BookletTables,
    first_pattern: usize,
    windows: &mut [NodeWindow],
) -> (f64, QuadratureDiagnostics, AlignedMatrix) {
    let (has_floor, total_row) = (patterns.layout.latent_family.has_floor, patterns.layout.response_row_count);
    let mut counts = AlignedMatrix::zeros(patterns.table_row_count(), tables.node_count());
    let (mut joint, mut scratch) = (AlignedMatrix::zeros(1, tables.node_count()), ExtendedVector::default());
    let (mut loglik, mut diagnostics) = (0.0, QuadratureDiagnostics::default());
    // The marginal probabilities of the patterns of weight 1 share one logarithm.
    let (joint, mut product, mut product_exponent) = (&mut joint[..], 1.0, 0);
    for (pattern, window, &weight) in izip!(first_pattern.., windows, &patterns.weights[first_pattern..]) {
        let JointSummary { exponent, sum, max } = loop {
            let summary = tables.write_joint(simd, (patterns, pattern), window.to_range(), &mut scratch, joint);
            if !window.widen::<S>(joint, summary.sum * NEGLIGIBLE_MASS, has_floor, &mut diagnostics) {
                break summary;
            }
        };
        window.narrow::<S>(joint, sum * (0.1 * NEGLIGIBLE_MASS));
        let (first_node, joint) = (window.to_range().start, &joint[window.to_range()]);
        let rows = [patterns.merged_rows(pattern), &[total_row as u32]];
        counts.add_rescaled_to_rows(simd, rows, first_node, joint, Some(Rescaling::new(sum, weight)));
        let (mantissa, sum_exponent) = split_exponent(sum);
        if weight == 1.0 {
            (product, product_exponent) = (product * mantissa, product_exponent + exponent + sum_exponent);
        } else {
            loglik += weight * (libm::log(mantissa) + (exponent + sum_exponent) as f64 * LN_2);
        }
        if product > 1e200 {
            loglik += libm::log(std::mem::replace(&mut product, 1.0));
        }
        // The mass at the floor says nothing about the spacing of the other nodes.
        if max > diagnostics.max_node_mass * sum && (!has_floor || joint[0] < 0.5 * max) {
            diagnostics.max_node_mass = max / sum;
        }
    }
    (loglik + libm::log(product) + product_exponent as f64 * LN_2, diagnostics, counts)
}

impl NodeWindow {
    fn new(nodes: Range<usize>) -> Self {
        Self { start: nodes.start as u16, end: nodes.end as u16 }
    }

    #[inline(always)]
    fn to_range(self) -> Range<usize> {
        usize::from(self.start)..usize::from(self.end)
    }

    /// The number of nodes by which a window changes.
    const fn get_block_length<S: InstructionSet>() -> usize {
        if S::LANE_COUNT > MIN_BLOCK_LENGTH { S::LANE_COUNT } else { MIN_BLOCK_LENGTH }
    }

    /// Adds a block at each end where `joint` exceeds `threshold`, or records that the grid truncates it. Returns
    /// whether the window changed.
    #[inline(always)]
    fn widen<S: InstructionSet>(
        &mut self,
        joint: &[f64],
        threshold: f64,
        has_floor: bool,
        diagnostics: &mut QuadratureDiagnostics,
    ) -> bool {
        let Range { start, end } = self.to_range();
        let (needs_lower, needs_upper) =
            (joint[start + usize::from(has_floor)] > threshold, joint[end - 1] > threshold);
        if !(needs_lower || needs_upper) {
            return false;
        }
        let (has_lower, has_upper, block_length) = (start > 0, end < joint.len(), Self::get_block_length::<S>() as u16);
        diagnostics.is_truncated[0] |= needs_lower && !has_lower;
        diagnostics.is_truncated[1] |= needs_upper && !has_upper;
        self.start -= u16::from(needs_lower && has_lower) * block_length;
        self.end += u16::from(needs_upper && has_upper) * block_length;
        self.to_range() != (start..end)
    }

    /// Removes the end blocks in which `joint` is below `threshold`.
    #[inline(always)]
    fn narrow<S: InstructionSet>(&mut self, joint: &[f64], threshold: f64) {
        let length = Self::get_block_length::<S>();
        // The smallest values are only bounds, so their order is no evidence of a second mode.
        let is_tail =
            |inner: usize, outer: usize| joint[inner] < threshold && joint[outer] <= joint[inner] + 1e-90 * threshold;
        let is_negligible = |first_node: usize| joint[first_node..][..length].iter().all(|&mass| mass < threshold);
        while let Range { start, end } = self.to_range()
            && end - start > length
        {
            if is_tail(start + length, start) && is_negligible(start) {
                self.start += length as u16;
            } else if is_tail(end - length - 1, end - 1) && is_negligible(end - length) {
                self.end -= length as u16;
            } else {
                break;
            }
        }
    }
}
