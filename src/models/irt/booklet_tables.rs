//! The factors of a pattern's joint probability at each node, from which its posterior is computed.

use std::ops::Range;

use itertools::izip;

use super::patterns::ResponsePatterns;
use crate::numeric::extended_range::{ExtendedVector, compute_power_of_two};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{Rescaling, run_vectorized};
use crate::numeric::vector::{InstructionSet, Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

/// A product of probabilities starts at 2 to this power, and stays above its reciprocal, to use the range of `f64`.
const SCALE_EXPONENT: i64 = 960;

/// The lower bound of a tabulated probability, which keeps the ratio of any two finite.
const MIN_PROBABILITY: f64 = 1e-100;

#[derive(Debug)]
pub(super) struct BookletTables {
    /// The probability of each response row divided by that of its item's modal row, and any tuples' products.
    ratios: AlignedMatrix,
    segments: Vec<ItemSegment>,
}

/// Consecutive items whose joint probability cannot underflow.
#[derive(Debug)]
struct ItemSegment {
    /// The end of their response rows.
    end_row: u32,
    /// The scaled probability of their modal responses. In the first segment it includes the prior weight.
    modal_joint: Vec<f64>,
}

/// The summary of a pattern's scaled joint probabilities at the nodes. Its marginal probability is `2^exponent * sum`.
pub(super) struct JointSummary {
    pub exponent: i64,
    pub sum: f64,
    pub max: f64,
}

impl BookletTables {
    /// `write_probabilities` receives the model's index of each of the booklet's items in turn, and its response rows.
    /// They are then converted while they are in the cache.
    pub fn new(
        patterns: &ResponsePatterns,
        prior: &[f64],
        mut write_probabilities: impl FnMut(usize, &mut [f64]),
    ) -> Self {
        let (ResponsePatterns { layout, modal_rows, .. }, node_count) = (patterns, prior.len());
        let (scale, mut segments) = (compute_power_of_two(SCALE_EXPONENT), Vec::new());
        let mut ratios = AlignedMatrix::with_row_capacity(patterns.table_row_count(), node_count);
        let mut modal_joint: Vec<f64> = prior.iter().map(|weight| scale * weight).collect();
        // Every partial product is the joint probability of some pattern, so the least likely pattern bounds them all.
        let mut min_joint = modal_joint.clone();
        let [mut modal_probabilities, mut min_probabilities] = [(); 2].map(|()| vec![0.0; node_count]);
        for (item, &model_item, &modal_row) in izip!(&*layout.items, &patterns.items, modal_rows) {
            let (first_row, rows) = (item.response_rows().start, ratios.append_zero_rows(item.response_rows().len()));
            write_probabilities(model_item, rows);
            let extremes = [&mut modal_probabilities[..], &mut min_probabilities[..]];
            if dispatch!(convert_to_ratios(rows, modal_row - first_row, &min_joint, extremes)) < scale.recip() {
                min_joint.fill(scale);
                let modal_joint = std::mem::replace(&mut modal_joint, min_joint.clone());
                segments.push(ItemSegment { end_row: first_row as u32, modal_joint });
            }
            run_vectorized(
                #[inline(always)]
                || {
                    let factors = min_probabilities.iter().zip(&modal_probabilities);
                    for (min_joint, modal_joint, (min, modal)) in izip!(&mut min_joint, &mut modal_joint, factors) {
                        (*min_joint, *modal_joint) = (*min_joint * min, *modal_joint * modal);
                    }
                },
            );
        }
        segments.push(ItemSegment { end_row: layout.response_row_count as u32, modal_joint });
        // A tuple may span two segments.
        if let (Some(tuples), [_]) = (&patterns.tuples, &segments[..]) {
            tuples.append_products(&mut ratios);
        }
        Self { ratios, segments }
    }

    #[cfg(test)]
    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    pub fn node_count(&self) -> usize {
        self.ratios.row_stride()
    }

    /// Writes `weight` times a pattern's posterior to the `window` of `output`. `product` is scratch space.
    #[inline(always)]
    pub fn write_posterior(
        &self,
        simd: impl InstructionSet,
        pattern: (&ResponsePatterns, usize),
        weight: f64,
        window: Range<usize>,
        product: &mut ExtendedVector,
        output: &mut [f64],
    ) {
        let sum = self.write_joint(simd, pattern, window.clone(), product, output).sum;
        Rescaling::new(sum, weight).apply_to_slice(simd, &mut output[window]);
    }

    /// [`Self::write_posterior`] without the normalisation.
    #[inline(always)]
    pub fn write_joint(
        &self,
        simd: impl InstructionSet,
        (patterns, pattern): (&ResponsePatterns, usize),
        window: Range<usize>,
        product: &mut ExtendedVector,
        output: &mut [f64],
    ) -> JointSummary {
        let (joint, exponent) = (&mut output[window.clone()], -SCALE_EXPONENT * self.segments.len() as i64);
        patterns.prefetch_after(pattern);
        if let [ItemSegment { modal_joint, .. }] = &self.segments[..] {
            let rows = patterns.merged_rows(pattern);
            let (max, sum) = self.ratios.multiply_rows(simd, rows, window.start, &modal_joint[window], joint);
            return JointSummary { exponent, sum, max };
        }
        let mut non_modal_rows = patterns.non_modal_rows(pattern);
        product.reset_to_ones(window.len());
        for ItemSegment { end_row, modal_joint } in &self.segments {
            // A binary search would wait for each cache line in turn.
            let row_count: u32 = non_modal_rows.iter().map(|row| u32::from(row < end_row)).sum();
            let rows;
            (rows, non_modal_rows) = non_modal_rows.split_at(row_count as usize);
            self.ratios.multiply_rows(simd, rows, window.start, &modal_joint[window.clone()], joint);
            product.multiply(joint);
        }
        let exponent = exponent + product.write_scaled(joint);
        let (max, sum) = joint.iter().fold((0.0, 0.0), |(max, sum), value| (value.max(max), sum + value));
        JointSummary { exponent, sum, max }
    }
}

/// Divides an item's `rows` of probabilities by the one at `modal_index`, and writes that row and the smallest probability
/// at each node to `extremes`. Returns the minimum over the nodes of the latter times `min_joint`.
#[inline(always)]
fn convert_to_ratios<S: InstructionSet>(
    simd: S,
    rows: &mut [f64],
    modal_index: usize,
    min_joint: &[f64],
    extremes: [&mut [f64]; 2],
) -> f64 {
    let (min_joint, mut rows) = (VectorSlice::new(simd, min_joint), VectorSliceMut::new(simd, rows));
    let [mut modal_output, mut min_output] = extremes.map(|values| VectorSliceMut::new(simd, values));
    let (stride, length, zero) = (min_joint.len(), rows.as_slice().len(), Vector::zero(simd));
    let (bound, mut min_product) = (zero.splat(MIN_PROBABILITY), zero.splat(f64::INFINITY));
    for_each_register_block!(stride, |start, N| {
        let mut modal = rows.as_slice().load_block::<N>(modal_index * stride + start);
        let (mut reciprocals, mut min) = (modal, [zero.splat(1.0); N]);
        for register in 0..N {
            modal[register] = bound.max(modal[register]);
            reciprocals[register] = 1.0 / modal[register];
        }
        let mut offset = start;
        while offset < length {
            let mut values = rows.as_slice().load_block::<N>(offset);
            for register in 0..N {
                let value = bound.max(values[register]);
                (values[register], min[register]) = (value * reciprocals[register], min[register].min(value));
            }
            rows.store_block(offset, values);
            offset += stride;
        }
        modal_output.store_block(start, modal);
        min_output.store_block(start, min);
        for (min, joint) in min.into_iter().zip(min_joint.load_block::<N>(start)) {
            min_product = min_product.min(min * joint);
        }
    }, 4 2 1);
    -(0.0 - min_product).reduce_max()
}
