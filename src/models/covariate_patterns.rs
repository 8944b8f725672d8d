//! Groups persons by their covariate values. Within a pattern, a regression's likelihood depends only on counts.

use std::cmp::Ordering;
use std::ops::Range;

/// The distinct rows of a covariate matrix in lexicographic order, with the persons who have each.
#[derive(Clone, Debug)]
pub struct CovariatePatterns {
    covariate_count: usize,
    /// Row-major, with one row per pattern.
    values: Vec<f64>,
    /// The start of each pattern in `sorted_persons`, followed by the number of persons.
    offsets: Vec<usize>,
    sorted_persons: Vec<u32>,
    is_presorted: bool,
}

impl CovariatePatterns {
    /// Each of `covariates` has one value per person. Patterns are in ascending numeric order.
    pub fn new(person_count: usize, covariates: &[Vec<f64>]) -> Self {
        Self::with_order(person_count, covariates, f64::total_cmp)
    }

    /// [`Self::new`], with the values of each covariate ordered by `compare_values`.
    pub fn with_order(
        person_count: usize,
        covariates: &[Vec<f64>],
        compare_values: impl Fn(&f64, &f64) -> Ordering,
    ) -> Self {
        let compare_persons = |&left: &u32, &right: &u32| {
            let orderings =
                covariates.iter().map(|column| compare_values(&column[left as usize], &column[right as usize]));
            orderings.fold(Ordering::Equal, Ordering::then)
        };
        let mut sorted_persons: Vec<u32> = (0..person_count as u32).collect();
        let is_presorted = sorted_persons.is_sorted_by(|left, right| compare_persons(left, right).is_le());
        if !is_presorted {
            sorted_persons.sort_by(compare_persons);
        }
        let (mut values, mut offsets) = (Vec::new(), vec![0]);
        for persons in sorted_persons.chunk_by(|left, right| compare_persons(left, right).is_eq()) {
            values.extend(covariates.iter().map(|column| column[persons[0] as usize]));
            offsets.push(offsets[offsets.len() - 1] + persons.len());
        }
        Self { covariate_count: covariates.len(), values, offsets, sorted_persons, is_presorted }
    }

    /// The number of patterns.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of covariates.
    #[inline]
    pub fn covariate_count(&self) -> usize {
        self.covariate_count
    }

    /// The covariate values of `pattern`.
    #[inline(always)]
    pub fn values(&self, pattern: usize) -> &[f64] {
        &self.values[pattern * self.covariate_count..][..self.covariate_count]
    }

    /// The range of `pattern` in [`Self::sorted_persons`].
    #[inline(always)]
    pub fn person_range(&self, pattern: usize) -> Range<usize> {
        self.offsets[pattern]..self.offsets[pattern + 1]
    }

    /// The persons' indices, by pattern and then in ascending order.
    #[inline]
    pub fn sorted_persons(&self) -> &[u32] {
        &self.sorted_persons
    }

    /// Whether [`Self::sorted_persons`] is the identity permutation.
    pub fn is_presorted(&self) -> bool {
        self.is_presorted
    }

    /// The pattern of the person at `sorted_index` in [`Self::sorted_persons`].
    pub fn find_pattern(&self, sorted_index: usize) -> usize {
        self.offsets.partition_point(|&offset| offset <= sorted_index) - 1
    }

    /// The pattern of each person, in the persons' original order.
    pub fn list_pattern_indices(&self) -> Vec<u32> {
        let mut indices = vec![0; self.sorted_persons.len()];
        for pattern in 0..self.len() {
            for &person in &self.sorted_persons[self.person_range(pattern)] {
                indices[person as usize] = pattern as u32;
            }
        }
        indices
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_sorted_lexicographically_and_persons_stably() {
        let covariates = [vec![1.0, 0.0, 1.0, 0.0, 1.0], vec![2.0, 5.0, -3.0, 5.0, 2.0]];
        let patterns = CovariatePatterns::new(5, &covariates);
        assert_eq!([0, 1, 2].map(|pattern| patterns.values(pattern)), [[0.0, 5.0], [1.0, -3.0], [1.0, 2.0]]);
        assert_eq!((patterns.sorted_persons(), patterns.is_presorted()), (&[1, 3, 2, 0, 4][..], false));
        assert_eq!([0, 1, 2, 3, 4].map(|index| patterns.find_pattern(index)), [0, 0, 1, 2, 2]);
        assert_eq!(patterns.list_pattern_indices(), [2, 0, 1, 0, 2]);

        let descending = CovariatePatterns::with_order(5, &covariates, |left, right| right.total_cmp(left));
        assert_eq!(descending.list_pattern_indices(), [0, 2, 1, 2, 0]);
        assert_eq!(CovariatePatterns::new(5, &[]).len(), 1);
    }
}
