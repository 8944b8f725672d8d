//! The scores of candidate items in a subset of the rows, and statistics that test their coding.

use itertools::Itertools;

use super::format::CandidateItem;
use crate::data::{Item, MISSING, Responses, limits};
use crate::models::classical::{ItemCorrelations, count_categories};
use crate::models::exploratory::ItemCluster;

/// The maximum sample size, at which correlations have standard errors near .014.
const MAX_ROWS: usize = 5000;
/// The minimum difference in mean rest score, in standard errors, for two categories to count as disordered.
const MIN_Z: f64 = 4.0;

/// The interval between sampled rows. It is odd, so that both kinds of row are sampled if two kinds alternate.
pub(super) fn compute_stride(row_count: usize) -> usize {
    row_count.div_ceil(MAX_ROWS) | 1
}

/// The mean of `count` standardised rest scores.
#[derive(Clone, Copy)]
struct RestMean {
    mean: f64,
    count: f64,
}

impl RestMean {
    /// The z statistic for the difference `self - other`.
    fn compute_z(self, other: Self) -> f64 {
        (self.mean - other.mean) / (self.count.recip() + other.count.recip()).sqrt()
    }
}

pub(super) struct ScoreSample {
    /// For each sampled item, its index among the candidates. Constant items are omitted.
    pub candidate_indices: Vec<usize>,
    pub responses: Responses,
    pub correlations: ItemCorrelations,
}

impl ScoreSample {
    /// Samples every `stride`-th row. Returns `None` if fewer than three `candidates` vary, if any is unordered, or if
    /// there are more than the item limit.
    pub fn new(candidates: &[CandidateItem], stride: usize) -> Option<Self> {
        if candidates.len() > limits::MAX_ITEMS || candidates.iter().any(|candidate| !candidate.format.is_ordered()) {
            return None;
        }
        Self::from_columns(candidates.iter().map(|candidate| candidate.sample_scores(stride)))
    }

    fn from_columns(columns: impl Iterator<Item = Vec<u8>>) -> Option<Self> {
        let (candidate_indices, responses) = Self::build_responses(columns)?;
        Some(Self { candidate_indices, correlations: ItemCorrelations::new(&responses), responses })
    }

    /// The sample that [`Self::new`] returns for the candidates with these `indices`, without recomputing correlations.
    pub fn select_candidates(&self, indices: &[usize]) -> Option<Self> {
        let items = indices.iter().map(|index| self.candidate_indices.binary_search(index).ok()).collect_vec();
        let get_scores =
            |item: &Option<usize>| item.map_or(Vec::new(), |item| self.responses.item_responses(item).to_vec());
        let (candidate_indices, responses) = Self::build_responses(items.iter().map(get_scores))?;
        let correlations = self.correlations.select_items(&items.into_iter().flatten().collect_vec());
        Some(Self { candidate_indices, responses, correlations })
    }

    /// The indices and the responses of the `columns` that vary, or `None` if there are fewer than three.
    fn build_responses(columns: impl Iterator<Item = Vec<u8>>) -> Option<(Vec<usize>, Responses)> {
        let find_range =
            |scores: &[u8]| scores.iter().copied().filter(|&score| score != MISSING).minmax().into_option();
        let (mut indices, mut items, mut all_scores) = (Vec::new(), Vec::new(), Vec::new());
        for (index, scores) in columns.enumerate() {
            if let Some((_, max)) = find_range(&scores).filter(|(min, max)| min < max) {
                indices.push(index);
                items.push(Item { name: String::new(), categories: vec![String::new(); usize::from(max) + 1] });
                all_scores.extend(scores);
            }
        }
        let row_count = all_scores.len().checked_div(indices.len()).filter(|_| indices.len() >= 3)?;

        Some((indices, Responses::new(items, row_count, all_scores)))
    }

    fn iter_columns(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.candidate_indices.len()).map(|item| self.responses.item_responses(item))
    }

    /// Standardised alpha, with the items keyed by the first principal axis.
    pub fn compute_alpha(&self) -> f64 {
        ItemCluster::from_loadings(&self.correlations.loadings).compute_alpha(&self.correlations.impute_matrix())
    }

    /// The proportion of correlations that are positive after keying. Under a one-factor model it is 1.
    pub fn compute_positive_proportion(&self) -> f64 {
        let (matrix, loadings) = (self.correlations.impute_matrix(), &self.correlations.loadings);
        let pairs = (0..loadings.len()).flat_map(|row| (0..row).map(move |column| (row, column)));
        let is_positive =
            |&(row, column): &(usize, usize)| matrix[(row, column)] * loadings[row] * loadings[column] > 0.0;
        pairs.clone().filter(is_positive).count() as f64 / pairs.count() as f64
    }

    /// The approximate standard error of a correlation with `item`.
    pub fn compute_standard_error(&self, item: usize) -> f64 {
        self.correlations.pair_counts[(item, item)].sqrt().recip()
    }

    /// Whether the items are indicators of one nominal variable: no row sums to more than 1.
    pub fn is_one_hot(&self) -> bool {
        let mut sums = vec![0_usize; self.responses.person_count()];
        for scores in self.iter_columns() {
            let observed = sums.iter_mut().zip(scores).filter(|(_, score)| **score != MISSING);
            observed.for_each(|(sum, &score)| *sum += usize::from(score));
        }
        sums.iter().all(|&sum| sum <= 1)
    }

    /// Whether the codes are multiple-choice options: scoring each item's most frequent code as correct gives a
    /// clearly higher alpha than the codes themselves do. Dichotomising ordered categories lowers alpha.
    pub fn is_unscored(&self) -> bool {
        const MIN_ALPHA_GAIN: f64 = 0.1;
        const MIN_ALPHA: f64 = 0.55;
        let find_mode =
            |(item, scores)| count_categories(scores, self.responses.category_count(item)).into_iter().position_max();
        let modes = self.iter_columns().enumerate().filter_map(find_mode).collect_vec();
        let is_polytomous = (0..modes.len()).all(|item| self.responses.category_count(item) >= 3);
        let alpha = self.compute_alpha();
        if !is_polytomous || modes.iter().unique().count() < 3 || alpha + MIN_ALPHA_GAIN > 0.95 {
            return false;
        }
        let scored = self.iter_columns().zip(modes).map(|(scores, mode)| {
            scores
                .iter()
                .map(|&score| if score == MISSING { score } else { u8::from(usize::from(score) == mode) })
                .collect()
        });
        Self::from_columns(scored).is_some_and(|scored| scored.compute_alpha() >= MIN_ALPHA.max(alpha + MIN_ALPHA_GAIN))
    }

    /// The lowest or highest of `category_count` categories, if its respondents do not have extreme rest scores.
    /// This indicates a code such as "not applicable" that is adjacent to the response scale.
    pub fn find_disordered_end_category(&self, category_count: usize) -> Option<usize> {
        let last = category_count.checked_sub(1).filter(|&last| last >= 3)?;
        let means = self.compute_rest_means(&(0..self.candidate_indices.len()).collect_vec(), category_count);
        [(0, 1, 2, -1.0), (last, last - 1, last - 2, 1.0)].into_iter().find_map(|(end, first, second, direction)| {
            let is_past_midpoint =
                direction * (means[end].mean - f64::midpoint(means[first].mean, means[second].mean)) < 0.0;
            let is_more_extreme = |left: usize, right: usize| direction * means[left].compute_z(means[right]) > MIN_Z;
            (is_more_extreme(first, end) && is_more_extreme(first, second) && is_past_midpoint).then_some(end)
        })
    }

    /// Whether an interior category of the candidate has a significantly higher mean rest score than both end
    /// categories, as the correct option of an unscored item does.
    pub fn has_interior_peak(&self, candidate_index: usize) -> bool {
        let Some(item) = self.candidate_indices.iter().position(|&index| index == candidate_index) else {
            return false;
        };
        let sign = self.correlations.loadings[item].signum();
        let mut means = self.compute_rest_means(&[item], self.responses.category_count(item));
        means.retain(|mean| mean.count > 0.0);
        let [first, interior @ .., last] = &means[..] else { return false };
        interior.iter().any(|mean| [first, last].into_iter().all(|end| sign * mean.compute_z(*end) > MIN_Z))
    }

    /// The mean standardised rest score in each category, pooled over `items` and keyed in each item's direction.
    fn compute_rest_means(&self, items: &[usize], category_count: usize) -> Vec<RestMean> {
        let ItemCorrelations { loadings, means, sds, .. } = &self.correlations;
        let weight_score = |item: usize, score: u8| loadings[item] * (f64::from(score) - means[item]) / sds[item];
        let mut totals = vec![(0.0, 0.0); self.responses.person_count()];
        for (item, scores) in self.iter_columns().enumerate() {
            for (total, &score) in totals.iter_mut().zip(scores).filter(|(_, score)| **score != MISSING) {
                *total = (total.0 + weight_score(item, score), total.1 + 1.0);
            }
        }
        let (mut sums, mut square_sum) = (vec![(0.0, 0.0); category_count], 0.0);
        for &item in items {
            for (&(sum, count), &score) in totals.iter().zip(self.responses.item_responses(item)) {
                if score != MISSING && count >= 2.0 {
                    let rest = loadings[item].signum() * (sum - weight_score(item, score)) / (count - 1.0);
                    let category = &mut sums[usize::from(score)];
                    *category = (category.0 + rest, category.1 + 1.0);
                    square_sum += rest * rest;
                }
            }
        }
        let sd = (square_sum / sums.iter().map(|(_, count)| count).sum::<f64>()).sqrt();
        sums.into_iter().map(|(sum, count)| RestMean { mean: sum / count / sd, count }).collect()
    }

    /// Each row's sum of keyed scores, or `None` for a row with a missing score.
    pub fn compute_sum_scores(&self) -> Vec<Option<i32>> {
        let mut sums = vec![Some(0); self.responses.person_count()];
        for (scores, loading) in self.iter_columns().zip(&self.correlations.loadings) {
            for (sum, &score) in sums.iter_mut().zip(scores) {
                *sum = sum.filter(|_| score != MISSING).map(|sum| sum + loading.signum() as i32 * i32::from(score));
            }
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selecting_candidates_equals_recomputing_their_correlations() {
        let compute_score = |row: usize, column: usize| match column {
            2 => 1,
            _ if (row + column).is_multiple_of(11) => MISSING,
            _ => ((row % 3 + row / (column + 2) % 2) % 4) as u8,
        };
        let create_column = |column: usize| (0..300).map(|row| compute_score(row, column)).collect();
        let sample = ScoreSample::from_columns((0..7).map(create_column)).unwrap();
        let indices = [1, 2, 4, 5, 6];
        let expected = ScoreSample::from_columns(indices.into_iter().map(create_column)).unwrap();
        let actual = sample.select_candidates(&indices).unwrap();
        assert_eq!(actual.candidate_indices, [0, 2, 3, 4]);
        assert_eq!(actual.responses, expected.responses);
        assert_eq!(actual.correlations.matrix, expected.correlations.matrix);
        assert_eq!(actual.correlations.loadings, expected.correlations.loadings);
        assert!(sample.select_candidates(&[0, 1, 2]).is_none(), "only two of these columns vary");
    }
}
