//! All items' probit results, transposed so that each SIMD lane is one item.
//!
//! Each pattern has as many *slots* as the largest number of observed categories of any item. An item's category at
//! position `i` is in the pattern's slot `i`, and its remaining slots are empty. Adjacent slots store their common
//! interval bound once if it is equal for all items, so the bivariate CDF is evaluated there only once.

use std::ops::Range;

use super::initial_correlation::{HermiteMoments, compute_hermite_moments};
use super::probit::{ObservedCategory, UnivariateProbit};
use super::sample::SortedSample;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::LANES;

/// The finite substitute for an infinite bound. It is also both bounds of an empty or missing-response slot.
pub(super) const INFINITE_BOUND: f64 = 30.0;

/// One value for each of [`LANES`] consecutive items.
pub(super) type LaneValues = [f64; LANES];

/// The contents of one slot for [`LANES`] consecutive items.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct PackedCategory {
    pub weight: LaneValues,
    /// 1 for a response category, and 0 for a missing response or an empty slot.
    pub is_response: LaneValues,
    pub code: LaneValues,
    /// The category's marginal probability, or 1 where `is_response` is 0.
    pub probability: LaneValues,
    /// The lower and upper bound of the category's interval.
    pub bounds: [LaneValues; 2],
    /// The derivatives of `probability` with respect to `bounds`.
    pub d_bounds: [LaneValues; 2],
    /// The mean of the latent residual, conditional on the interval.
    pub truncated_mean: LaneValues,
}

impl PackedCategory {
    const EMPTY: Self = Self {
        weight: [0.0; LANES],
        is_response: [0.0; LANES],
        code: [0.0; LANES],
        probability: [1.0; LANES],
        bounds: [[INFINITE_BOUND; LANES]; 2],
        d_bounds: [[0.0; LANES]; 2],
        truncated_mean: [0.0; LANES],
    };

    /// Writes `category` to `lane`.
    fn set_lane(&mut self, lane: usize, category: &ObservedCategory) {
        self.weight[lane] = category.weight;
        let Some(interval) = &category.interval else { return };
        self.is_response[lane] = 1.0;
        self.code[lane] = category.code.into();
        self.probability[lane] = interval.probability;
        [self.bounds[0][lane], self.bounds[1][lane]] =
            interval.bounds.map(|bound| bound.clamp(-INFINITE_BOUND, INFINITE_BOUND));
        (self.d_bounds[0][lane], self.d_bounds[1][lane]) = (-interval.density[0], interval.density[1]);
        self.truncated_mean[lane] = (interval.density[0] - interval.density[1]) / interval.probability;
    }
}

/// All slots of [`LANES`] consecutive items.
#[derive(Clone)]
pub(super) struct MarginalBlock {
    pub slots: Vec<PackedCategory>,
    /// For each slot, one person's influence on the `max_threshold_count` thresholds and then on the slopes.
    pub influences: Vec<LaneValues>,
    /// For each slot, the words of its persons' bit set.
    pub bit_sets: Vec<[u64; LANES]>,
    /// The moments of each pattern.
    pub hermite_moments: Vec<HermiteMoments>,
}

/// The indices that belong to one pattern.
pub(super) struct PatternRanges {
    /// Indices in [`MarginalBlock::slots`].
    pub slots: Range<usize>,
    /// Rows of [`PackedMarginals::bounds`].
    pub bounds: Range<usize>,
    /// The first index in [`MarginalBlock::bit_sets`].
    pub first_word: usize,
}

pub(super) struct PackedMarginals {
    pub max_threshold_count: usize,
    /// `max_threshold_count` plus the number of covariates.
    pub parameter_count: usize,
    pub patterns: Vec<PatternRanges>,
    /// For each slot, the indices of its lower and upper bound within its pattern's rows of `bounds`. The index
    /// `max_bound_count` denotes a bound that is infinite for all items.
    pub bound_indices: Vec<[usize; 2]>,
    /// The largest number of rows of `bounds` in any pattern.
    pub max_bound_count: usize,
    /// The interval bounds, with one column per item.
    pub bounds: AlignedMatrix,
    pub blocks: Vec<MarginalBlock>,
}

impl PackedMarginals {
    pub fn new(sample: &SortedSample, probits: &[UnivariateProbit]) -> Self {
        let patterns = &sample.patterns;
        let max_threshold_count = probits.iter().map(|probit| probit.threshold_count).max().unwrap_or(0);
        let parameter_count = max_threshold_count + patterns.covariate_count();
        let slot_count = (0..patterns.len()).map(|pattern| count_slots(probits, pattern)).sum::<usize>();
        let empty_block = MarginalBlock {
            slots: vec![PackedCategory::EMPTY; slot_count],
            influences: vec![[0.0; LANES]; slot_count * parameter_count],
            bit_sets: Vec::new(),
            hermite_moments: Vec::new(),
        };
        let mut blocks = vec![empty_block; probits.len().div_ceil(LANES)];
        let (mut bounds, mut bound_count) = (AlignedMatrix::zeros(2 * slot_count, probits.len()), 0);
        let (mut ranges, mut bound_indices) = (Vec::new(), Vec::<[usize; 2]>::new());
        for pattern in 0..patterns.len() {
            let (first_slot, first_bound) = (bound_indices.len(), bound_count);
            let (first_word, word_count) = (blocks[0].bit_sets.len(), sample.word_count(pattern));
            let position_count = count_slots(probits, pattern);
            blocks
                .iter_mut()
                .for_each(|block| block.bit_sets.resize(first_word + position_count * word_count, [0; LANES]));
            for position in 0..position_count {
                let slot = bound_indices.len();
                for (item, probit) in probits.iter().enumerate() {
                    let Some(index) = probit.category_range(pattern).nth(position) else { continue };
                    let (block, lane) = (&mut blocks[item / LANES], item % LANES);
                    block.slots[slot].set_lane(lane, &probit.categories[index]);
                    let words = &mut block.bit_sets[first_word + position * word_count..];
                    words
                        .iter_mut()
                        .zip(probit.bit_set(index, word_count))
                        .for_each(|(words, &word)| words[lane] = word);
                    if probit.categories[index].interval.is_some() {
                        let parameters = (0..probit.threshold_count).chain(max_threshold_count..parameter_count);
                        for (parameter, &value) in parameters.zip(probit.influence(index)) {
                            block.influences[slot * parameter_count + parameter][lane] = value;
                        }
                    }
                }
                bound_indices.push([0, 1].map(|side| {
                    let values = || blocks.iter().flat_map(|block| block.slots[slot].bounds[side]);
                    if values().all(|value| value.abs() == INFINITE_BOUND) {
                        return usize::MAX;
                    }
                    if bound_count == first_bound || !values().eq(bounds.row(bound_count - 1).iter().copied()) {
                        bounds.row_mut(bound_count).iter_mut().zip(values()).for_each(|(entry, value)| *entry = value);
                        bound_count += 1;
                    }
                    bound_count - 1 - first_bound
                }));
            }
            let slots = first_slot..bound_indices.len();
            blocks
                .iter_mut()
                .for_each(|block| block.hermite_moments.push(compute_hermite_moments(&block.slots[slots.clone()])));
            ranges.push(PatternRanges { slots, bounds: first_bound..bound_count, first_word });
        }
        let max_bound_count = ranges.iter().map(|ranges| ranges.bounds.len()).max().unwrap_or(0);
        bound_indices.as_flattened_mut().iter_mut().for_each(|index| *index = max_bound_count.min(*index));
        Self { max_threshold_count, parameter_count, patterns: ranges, bound_indices, max_bound_count, bounds, blocks }
    }
}

/// Returns the largest number of categories that any item has in `pattern`.
pub(super) fn count_slots(probits: &[UnivariateProbit], pattern: usize) -> usize {
    probits.iter().map(|probit| probit.category_range(pattern).len()).max().unwrap_or(0)
}
