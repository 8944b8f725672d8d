//! One item's ordinal probit regression on the covariates, and the influence functions of its estimates.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::sample::SortedSample;
use crate::models::EstimationStatus;
use crate::models::covariate_patterns::CovariatePatterns;
use crate::models::ordinal::{
    CategoryInterval, LinkFunction, OrdinalObservation, accumulate_parameter_derivatives, fit_ordinal_regression,
};
use crate::numeric::distributions::normal_quantile;
use crate::numeric::linalg::{Cholesky, LinearSolver};
use crate::numeric::simd::run_vectorized;

/// A response code that occurs in one covariate pattern.
pub(super) struct ObservedCategory {
    /// The category, or the item's category count for a missing response.
    pub code: u8,
    pub person_count: u32,
    /// These persons' total weight.
    pub weight: f64,
    /// The start of these persons' bit set in [`UnivariateProbit::bit_sets`].
    bit_set_offset: usize,
    /// The category's interval of the latent residual. It is `None` for a missing response.
    pub interval: Option<CategoryInterval>,
}

pub(super) struct UnivariateProbit {
    pub threshold_count: usize,
    /// The thresholds, followed by the slopes.
    pub estimates: Vec<f64>,
    /// The variances of `estimates` in a simple random sample.
    pub variances: Vec<f64>,
    /// The observed categories, sorted by pattern and then by code.
    pub categories: Vec<ObservedCategory>,
    /// The start of each pattern in `categories`, followed by `categories.len()`.
    pattern_offsets: Vec<usize>,
    /// For each of `categories`, the bit set of its persons within the pattern.
    bit_sets: Vec<u64>,
    /// A row-major matrix with a row for each of `categories`: one person's influence on each of `estimates`.
    influences: Vec<f64>,
}

impl UnivariateProbit {
    pub fn new(sample: &SortedSample, item: usize, category_count: usize) -> Result<Self, EstimationStatus> {
        let patterns = &sample.patterns;
        let (mut categories, mut observations) = (Vec::with_capacity(8), Vec::with_capacity(8));
        let (mut pattern_offsets, mut bit_sets) = (Vec::with_capacity(patterns.len() + 1), Vec::with_capacity(64));
        pattern_offsets.push(0);
        for pattern in 0..patterns.len() {
            let responses = sample.pattern_responses(pattern, item);
            let mut remaining_count = responses.len() as u32;
            for code in 0..=category_count as u8 {
                let bit_set_offset = bit_sets.len();
                let person_count = append_bit_set(&mut bit_sets, responses, code);
                if person_count == 0 {
                    bit_sets.truncate(bit_set_offset);
                    continue;
                }
                let words = bit_sets[bit_set_offset..].iter().copied();
                let weight =
                    if sample.is_weighted() { sample.sum_weights(pattern, words) } else { person_count.into() };
                categories.push(ObservedCategory { code, person_count, weight, bit_set_offset, interval: None });
                if usize::from(code) < category_count {
                    let (predictors, count) = (patterns.values(pattern), weight);
                    observations.push(OrdinalObservation { predictors, category: code.into(), count });
                }
                remaining_count -= person_count;
                if remaining_count == 0 {
                    break;
                }
            }
            pattern_offsets.push(categories.len());
        }
        let (threshold_count, covariate_count) = (category_count - 1, patterns.covariate_count());
        let initial_values = compute_initial_values(patterns, &observations, category_count);
        let initial_values = initial_values.as_ref().map(|values| values.split_at(threshold_count));
        let fit = fit_ordinal_regression(
            LinkFunction::Probit,
            &observations,
            category_count,
            covariate_count,
            initial_values,
        )?;

        // As in Muthén (1984), the information is the sum of the scores' outer products.
        // `influences` contains the scores until they are multiplied by the inverse information.
        let parameter_count = threshold_count + covariate_count;
        let mut influences = vec![0.0; categories.len() * parameter_count];
        let mut information = DMatrix::zeros(parameter_count, parameter_count);
        // Under a survey design the influences have the observed information, as linearisation requires (Binder 1983).
        let observed_inverse = sample.design.as_ref().map(|_| fit.invert_last_columns(parameter_count));
        let non_missing = categories
            .iter_mut()
            .zip(influences.chunks_mut(parameter_count))
            .filter(|(category, _)| usize::from(category.code) < category_count);
        for (((category, scores), observation), interval) in non_missing.zip(&observations).zip(fit.intervals) {
            category.interval = Some(interval);
            let OrdinalObservation { predictors, category, count } = *observation;
            let bound_scores = interval.compute_bound_scores();
            accumulate_parameter_derivatives(scores, threshold_count, category, predictors, bound_scores);
            for (column, column_score) in information.as_mut_slice().chunks_mut(parameter_count).zip(&*scores) {
                column.iter_mut().zip(&*scores).for_each(|(entry, score)| *entry += count * column_score * score);
            }
        }
        let information = Cholesky::new(&information).ok_or(EstimationStatus::NotIdentified)?;
        let mut variances = vec![0.0; parameter_count];
        for (category, influence) in categories.iter().zip(influences.chunks_mut(parameter_count)) {
            let linearized = observed_inverse.as_ref().map(|inverse| inverse * DVector::from_column_slice(influence));
            information.solve(influence);
            for (variance, value) in variances.iter_mut().zip(&*influence) {
                *variance += category.weight * value * value;
            }
            if let Some(linearized) = linearized {
                influence.copy_from_slice(linearized.as_slice());
            }
        }
        let estimates = [fit.thresholds, fit.slopes].concat();
        Ok(Self { threshold_count, estimates, variances, categories, pattern_offsets, bit_sets, influences })
    }

    /// Computes the sampling covariance of the slopes on two covariates.
    #[inline]
    pub fn compute_slope_covariance(&self, first_covariate: usize, second_covariate: usize) -> f64 {
        let (first, second) = (self.threshold_count + first_covariate, self.threshold_count + second_covariate);
        if first == second {
            return self.variances[first];
        }
        let rows = self.categories.iter().zip(self.influences.chunks(self.estimates.len()));
        rows.map(|(category, influence)| category.weight * influence[first] * influence[second]).sum()
    }

    /// The indices in `categories` that belong to `pattern`. An offset into this range is called a *position*.
    #[inline(always)]
    pub fn category_range(&self, pattern: usize) -> Range<usize> {
        self.pattern_offsets[pattern]..self.pattern_offsets[pattern + 1]
    }

    /// The categories that are observed in `pattern`.
    #[inline(always)]
    pub fn pattern_categories(&self, pattern: usize) -> &[ObservedCategory] {
        &self.categories[self.category_range(pattern)]
    }

    /// The bit set of the persons in `categories[index]`. `word_count` is that of its pattern.
    #[inline(always)]
    pub fn bit_set(&self, index: usize, word_count: usize) -> &[u64] {
        &self.bit_sets[self.categories[index].bit_set_offset..][..word_count]
    }

    /// The influence on `estimates` of one person in `categories[index]`.
    #[inline(always)]
    pub fn influence(&self, index: usize) -> &[f64] {
        &self.influences[index * self.estimates.len()..][..self.estimates.len()]
    }
}

/// Computes starting values from each group's cumulative proportions. For a dichotomous item they are the estimates.
///
/// Returns `None` unless the covariates are group indicators and every category occurs in every group.
fn compute_initial_values(
    patterns: &CovariatePatterns,
    observations: &[OrdinalObservation],
    category_count: usize,
) -> Option<Vec<f64>> {
    if patterns.len() != patterns.covariate_count() + 1 || observations.len() != patterns.len() * category_count {
        return None;
    }
    let threshold_count = category_count - 1;
    let mut values = vec![0.0; threshold_count + patterns.covariate_count()];
    for (pattern, group_observations) in observations.chunks(category_count).enumerate() {
        // Pattern 0 must be the reference group, and every other pattern must have exactly one non-zero covariate.
        let indicator = patterns.values(pattern).iter().positions(|&value| value != 0.0).at_most_one().ok()?;
        if indicator.is_some() != (pattern > 0) {
            return None;
        }
        let total_count = group_observations.iter().map(|observation| observation.count).sum::<f64>();
        let mut cumulative_count = 0.0;
        for (threshold, observation) in group_observations[..threshold_count].iter().enumerate() {
            cumulative_count += observation.count;
            let probit = normal_quantile(cumulative_count / total_count);
            match indicator {
                None => values[threshold] = probit,
                Some(covariate) => {
                    let divisor = threshold_count as f64 * observation.predictors[covariate];
                    values[threshold_count + covariate] += (values[threshold] - probit) / divisor;
                }
            }
        }
    }
    Some(values)
}

/// Appends to `words` the bit set of the `responses` that equal `code`, and returns their number.
#[inline(always)]
fn append_bit_set(words: &mut Vec<u64>, responses: &[u8], code: u8) -> u32 {
    run_vectorized(
        #[inline(always)]
        || {
            let mut count = 0;
            for chunk in responses.chunks(64) {
                let word = compute_match_mask(chunk, code);
                count += word.count_ones();
                words.push(word);
            }
            count
        },
    )
}

/// Returns a word whose bit `i` is set if `responses[i] == code`. `responses.len()` must not exceed 64.
#[inline(always)]
fn compute_match_mask(responses: &[u8], code: u8) -> u64 {
    // A chunk of constant length 16 compiles to one byte comparison and one mask extraction.
    let (chunks, remainder) = responses.as_chunks::<16>();
    let mut word = remainder.iter().rev().fold(0, |word, &response| word << 1 | u64::from(response == code));
    for chunk in chunks.iter().rev() {
        word = word << 16 | u64::from((0..16).fold(0, |bits, bit| bits | u16::from(chunk[bit] == code) << bit));
    }
    word
}
