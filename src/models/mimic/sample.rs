//! The responses, sorted by covariate pattern. Within a pattern, the likelihood depends only on counts.

use std::sync::Arc;

use crate::data::{Responses, SurveyDesign};
use crate::models::covariate_patterns::CovariatePatterns;

pub(super) struct SortedSample {
    pub patterns: CovariatePatterns,
    /// The responses in item-major order, with persons in the order of [`CovariatePatterns::sorted_persons`].
    responses: Vec<u8>,
    pub design: Option<Arc<SurveyDesign>>,
    /// The weights in the same order; empty if the sample is unweighted.
    weights: Vec<f64>,
}

impl SortedSample {
    pub fn new(responses: &Responses, covariates: &[Vec<f64>], design: Option<&Arc<SurveyDesign>>) -> Self {
        let patterns = CovariatePatterns::new(responses.person_count(), covariates);
        let mut sorted = Vec::with_capacity(responses.person_count() * responses.items().len());
        for item in 0..responses.items().len() {
            let (unsorted, missing_code) = (responses.item_responses(item), responses.category_count(item) as u8);
            if patterns.is_presorted() {
                sorted.extend(unsorted.iter().map(|&response| response.min(missing_code)));
            } else {
                let persons = patterns.sorted_persons().iter();
                sorted.extend(persons.map(|&person| unsorted[person as usize].min(missing_code)));
            }
        }
        let sort_weights = |design: &Arc<SurveyDesign>| {
            patterns.sorted_persons().iter().map(|&person| design.weights()[person as usize]).collect()
        };
        let weights = design.filter(|design| design.is_weighted()).map(sort_weights).unwrap_or_default();
        Self { patterns, responses: sorted, design: design.cloned(), weights }
    }

    #[inline(always)]
    pub fn is_weighted(&self) -> bool {
        !self.weights.is_empty()
    }

    /// The total weight of the persons in a bit set over `pattern`. The sample must be weighted.
    #[inline(always)]
    pub fn sum_weights(&self, pattern: usize, words: impl Iterator<Item = u64>) -> f64 {
        let mut sum = 0.0;
        for (weights, mut word) in self.weights[self.patterns.person_range(pattern)].chunks(64).zip(words) {
            while word != 0 {
                (sum, word) = (sum + weights[word.trailing_zeros() as usize], word & (word - 1));
            }
        }
        sum
    }

    #[inline(always)]
    pub fn person_count(&self) -> usize {
        self.patterns.sorted_persons().len()
    }

    /// The number of 64-bit words in a bit set of the persons with `pattern`.
    #[inline(always)]
    pub fn word_count(&self, pattern: usize) -> usize {
        self.patterns.person_range(pattern).len().div_ceil(64)
    }

    /// The sorted responses to `item`. A missing response is coded as the item's category count.
    #[inline(always)]
    pub fn item_responses(&self, item: usize) -> &[u8] {
        &self.responses[item * self.person_count()..][..self.person_count()]
    }

    /// The responses to `item` of the persons with `pattern`.
    #[inline(always)]
    pub fn pattern_responses(&self, pattern: usize, item: usize) -> &[u8] {
        &self.item_responses(item)[self.patterns.person_range(pattern)]
    }
}
