//! Divides the persons along the grouping variable.

use itertools::Itertools;

use crate::data::CovariateValues;
use crate::dif::Comparison;

/// With more distinct values, only this many quantiles are candidates for the change point.
const MAX_SEGMENT_COUNT: usize = 2000;

/// The maximum number of latent distributions along a continuous variable.
const MAX_STRATUM_COUNT: usize = 10;

/// The number of persons from which a stratum's latent distribution is estimated.
const STRATUM_SIZE: usize = 150;

/// The groups of a categorical variable are both its segments and its strata.
pub(super) struct Partition {
    /// The persons with the same value, or between the same two cutpoints, in increasing order of the variable.
    pub segments: Vec<Vec<u32>>,
    /// Sets of consecutive segments, each of which has its own latent distribution.
    pub strata: Vec<Vec<u32>>,
    /// Each person's segment.
    pub person_segments: Vec<usize>,
}

impl Partition {
    pub fn new(comparison: &Comparison) -> Self {
        let (mut segments, mut strata) = (comparison.group_members.clone(), comparison.group_members.clone());
        if let CovariateValues::Continuous(values) = &comparison.grouping.values {
            let get_value = |person: &u32| values[*person as usize];
            segments[0].sort_by(|left, right| get_value(left).total_cmp(&get_value(right)));
            segments =
                segments[0].chunk_by(|left, right| get_value(left) == get_value(right)).map(<[u32]>::to_vec).collect();
            if segments.len() > MAX_SEGMENT_COUNT {
                segments = merge_segments(&segments, MAX_SEGMENT_COUNT).into_iter().map(<[_]>::concat).collect();
            }
            let stratum_count = (values.len() / STRATUM_SIZE).clamp(2, MAX_STRATUM_COUNT);
            strata = merge_segments(&segments, stratum_count)
                .into_iter()
                .map(|run| run.iter().flatten().copied().sorted().collect())
                .collect();
        }
        let mut person_segments = vec![0; comparison.person_count()];
        for (segment, persons) in segments.iter().enumerate() {
            persons.iter().for_each(|&person| person_segments[person as usize] = segment);
        }
        Self { segments, strata, person_segments }
    }
}

/// Divides `segments` into at most `max_count` runs of similar size. None has under a third of the mean size.
pub(super) fn merge_segments(segments: &[Vec<u32>], max_count: usize) -> Vec<&[Vec<u32>]> {
    let person_count: usize = segments.iter().map(Vec::len).sum();
    let (mut runs, mut start, mut count_before, mut count) = (Vec::new(), 0, 0, 0);
    let find_quantile = |count: usize, segment: &Vec<u32>| (2 * count + segment.len()) * max_count / (2 * person_count);
    for (index, [segment, next]) in segments.array_windows().enumerate() {
        let is_boundary = find_quantile(count, segment) < find_quantile(count + segment.len(), next);
        count += segment.len();
        if is_boundary && 3 * max_count * (count - count_before).min(person_count - count) >= person_count {
            runs.push(&segments[start..=index]);
            (start, count_before) = (index + 1, count);
        }
    }
    runs.push(&segments[start..]);
    runs
}
