//! The distribution of the sum score at each trait level (Lord & Wingersky 1984).
//!
//! Unlike the banded convolution of the item fit, this recursion keeps the tails, and can stop at a cutoff.

use itertools::{Itertools, izip};

use crate::data::Item;
use crate::dif::Comparison;
use crate::models::irt::ItemParameters;
use crate::numeric::simd::add_scaled;

/// An item's codes are used as its points only if their range is at most this.
const MAX_ITEM_RANGE: i32 = 100;

/// The points of each category of `item`: consecutive from `lowest_score`, or else its codes if they are integers.
pub(super) fn list_item_points(item: &Item, lowest_score: Option<i16>) -> Option<Vec<i32>> {
    if let Some(lowest) = lowest_score {
        return Some((lowest.into()..).take(item.categories.len()).collect());
    }
    let codes: Option<Vec<_>> = item.categories.iter().map(|code| code.parse::<i16>().ok().map(i32::from)).collect();
    // A reversed item's codes may be in decreasing order.
    let points = codes?.into_iter().sorted().collect_vec();
    (points.last()? - points[0] <= MAX_ITEM_RANGE).then_some(points)
}

/// A declared category of an item.
struct CategoryPoints {
    /// The category in the model, which may merge several.
    model_category: usize,
    /// Its proportion of the responses in `model_category`.
    proportion: f64,
    /// Its points above the item's lowest.
    points: usize,
}

/// The points that the items of a comparison contribute to the sum score.
pub(super) struct SumScoring {
    items: Vec<Vec<CategoryPoints>>,
    pub min_sum: i32,
    pub max_sum: i32,
}

impl SumScoring {
    /// An item without integer codes counts from 0, unless there is a `lowest_score`.
    pub fn new(comparison: &Comparison, lowest_score: Option<i16>) -> Self {
        let mut scoring = Self { items: Vec::new(), min_sum: 0, max_sum: 0 };
        for (item, declared) in izip!(comparison.list_items(), comparison.responses.items()) {
            let points = list_item_points(declared, lowest_score).or(list_item_points(declared, Some(0)));
            let (points, mut counts) = (points.unwrap_or_default(), [0.0; 256]);
            comparison.responses.item_responses(item.index()).iter().for_each(|&code| counts[code as usize] += 1.0);
            let mut categories = Vec::new();
            for (model_category, range) in comparison.category_ranges[item].iter().enumerate() {
                let total_count: f64 = counts[range.clone()].iter().sum();
                categories.extend(range.clone().map(|category| CategoryPoints {
                    model_category,
                    proportion: counts[category] / total_count,
                    points: (points[category] - points[0]) as usize,
                }));
            }
            scoring.min_sum += points[0];
            scoring.max_sum += points[points.len() - 1];
            scoring.items.push(categories);
        }
        scoring
    }

    /// The expected sum score at each of `theta`.
    pub fn compute_expected_sums(&self, items: &[ItemParameters], theta: &[f64]) -> Vec<f64> {
        let mut sums = vec![self.min_sum.into(); theta.len()];
        for (item, categories) in items.iter().zip(&self.items) {
            let probabilities = item.compute_probabilities(theta);
            for category in categories {
                let curve = &probabilities[category.model_category * theta.len()..][..theta.len()];
                add_scaled(&mut sums, category.proportion * category.points as f64, curve);
            }
        }
        sums
    }

    /// The probabilities, with a row for each sum from the lowest to `last_sum`, and a column for each of `theta`.
    pub fn compute_probabilities(&self, items: &[ItemParameters], theta: &[f64], last_sum: i32) -> Vec<f64> {
        let (node_count, max_length) = (theta.len(), (last_sum - self.min_sum + 1) as usize * theta.len());
        let mut distribution = vec![1.0; node_count];
        for (item, categories) in items.iter().zip(&self.items) {
            let probabilities = item.compute_probabilities(theta);
            let max_points = categories.last().map_or(0, |category| category.points);
            let mut next = vec![0.0; max_length.min(distribution.len() + max_points * node_count)];
            for category in categories {
                let curve = &probabilities[category.model_category * node_count..][..node_count];
                let rows = next.chunks_mut(node_count).skip(category.points).zip(distribution.chunks(node_count));
                for (next_row, row) in rows {
                    izip!(next_row, row, curve)
                        .for_each(|(sum, previous, probability)| *sum += category.proportion * previous * probability);
                }
            }
            distribution = next;
        }
        distribution
    }
}
