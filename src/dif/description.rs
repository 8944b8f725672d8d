//! Item means in ten intervals of the sum score: the "fat matching" of Teresi et al. (2009).

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::booklets::BookletAssignment;
use super::matching::{MatchedResponse, StudiedItemScoring, SumScoreMatching};
use super::score_tables::{ScoreLevelTable, TableEntry, Tabulation};
use super::{Comparison, ItemIndex, TestStatistic};
use crate::models::SamplingCovariance;

const MAX_INTERVAL_COUNT: usize = 10;

/// One group's mean response to one item in one interval of the sum score.
#[derive(Clone, Debug)]
pub struct IntervalMean {
    /// The item.
    pub item: ItemIndex,
    /// The one-based number of the interval.
    pub interval: usize,
    /// The interval's lowest and highest sum score, with categories scored from 0.
    pub score_range: [usize; 2],
    /// The group.
    pub group: usize,
    /// The number of the group's persons in the interval.
    pub person_count: usize,
    /// Their weighted mean response, with categories scored from 0.
    pub mean: f64,
    /// Mantel's chi-square on 1 df against the reference group; NaN for that group or if the responses are constant.
    pub chi_square: f64,
    /// The p-value of `chi_square`.
    pub p: f64,
}

/// The interval means of the persons with complete responses. The intervals divide the focal groups' range of sum
/// scores equally, and the outer two are extended to the range of all groups. Negatively keyed items are excluded.
pub fn compute_interval_means(comparison: &Comparison) -> Vec<IntervalMean> {
    let single_booklet = Arc::new(BookletAssignment::single(comparison));
    let matching = SumScoreMatching::with_booklets(comparison, &comparison.list_items(), single_booklet);
    let groups = &matching.complete_cases;
    let find_score_range = |groups: &[Vec<u32>]| {
        groups.iter().flatten().map(|&person| matching.sum_scores[person as usize] as usize).minmax().into_option()
    };
    let (Some((focal_min, focal_max)), Some((overall_min, overall_max))) =
        (find_score_range(groups.get(1..).unwrap_or_default()), find_score_range(groups))
    else {
        return Vec::new();
    };
    let score_count = focal_max - focal_min + 1;
    let interval_count = MAX_INTERVAL_COUNT.min(score_count);
    let mut lower_bounds = (0..=interval_count)
        .map(|interval| focal_min + (interval * score_count).div_ceil(interval_count))
        .collect_vec();
    (lower_bounds[0], lower_bounds[interval_count]) = (overall_min, overall_max + 1);

    let mut means = Vec::new();
    for &item in &matching.items {
        let to_entry = |MatchedResponse { person, group, score, category, .. }| TableEntry {
            person,
            level: lower_bounds.partition_point(|&bound| bound <= score) - 1,
            group,
            category,
        };
        let entries = matching.iter_responses(item, StudiedItemScoring::Included).map(to_entry);
        let tabulation =
            Tabulation::new(comparison, interval_count, comparison.responses.category_count(item.index()), entries);
        let cells = (0..interval_count).cartesian_product(0..groups.len());
        let list_residuals = |table: &ScoreLevelTable| {
            cells.clone().map(|(interval, group)| table.compute_observed_minus_expected(interval, group).0).collect()
        };
        let (table, design_covariance) = (tabulation.table(), tabulation.estimate_covariance(&list_residuals));
        for (index, (interval, group)) in cells.clone().enumerate() {
            let (residual, variance) = table.compute_observed_minus_expected(interval, group);
            let covariance = SamplingCovariance {
                working: DMatrix::from_element(1, 1, variance),
                design: design_covariance
                    .as_ref()
                    .map(|(matrix, df)| (matrix.view((index, index), (1, 1)).into(), *df)),
            };
            let statistic = TestStatistic::from_wald_test(&[residual], &covariance, 0).ok().filter(|_| group > 0);
            let TestStatistic { value: chi_square, p, .. } = statistic.unwrap_or_else(TestStatistic::empty);
            let person_count = tabulation.unweighted.compute_moments(interval, group).count as usize;
            means.extend((person_count > 0).then(|| IntervalMean {
                item,
                interval: interval + 1,
                score_range: [lower_bounds[interval], lower_bounds[interval + 1] - 1],
                group,
                person_count,
                mean: table.compute_moments(interval, group).mean(),
                chi_square,
                p,
            }));
        }
    }
    means
}
