//! Tests whether the mean of a score vector changes between segments: over all groups, or at the best cutpoint.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DMatrixView, DVector};

use crate::data::SurveyDesign;
use crate::dif::{ReferenceDistribution, TestStatistic};
use crate::models::case_scores::{Case, CaseScores};
use crate::models::{EstimationStatus, SamplingCovariance};
use crate::numeric::bisection::bisect;
use crate::numeric::distributions::chi_square_sf;
use crate::numeric::linalg::Cholesky;
use crate::numeric::max_chi_square::max_chi_square_sf;

/// A cutpoint leaves at least this proportion of the respondents on each side (Andrews 1993).
const MIN_PROPORTION: f64 = 0.1;

/// A survey design, with a column of scores for each person, and each segment's persons.
type DesignScores<'a> = (&'a SurveyDesign, DMatrixView<'a, f64>, &'a [Vec<u32>]);

/// One item's scores for one hypothesis.
pub(super) struct ScoreProcess<'a> {
    /// The weighted sums, with a column for each segment.
    pub sums: DMatrixView<'a, f64>,
    /// Each segment's total weight of respondents.
    pub weights: &'a [f64],
    /// The sum of the scores' outer products.
    pub cross_products: DMatrix<f64>,
    pub respondent_count: usize,
    pub design: Option<DesignScores<'a>>,
}

/// The persons' influence on the differences of each group's mean score from the first group's.
struct ContrastInfluences<'a> {
    design: &'a SurveyDesign,
    scores: DMatrixView<'a, f64>,
    /// Each group's segments and its total weight of respondents.
    groups: Vec<(&'a [Vec<u32>], f64)>,
}

impl CaseScores for ContrastInfluences<'_> {
    fn parameter_count(&self) -> usize {
        self.scores.nrows() * (self.groups.len() - 1)
    }

    fn case_count(&self) -> usize {
        self.scores.ncols()
    }

    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        let mut influences = DMatrix::zeros(self.scores.nrows(), self.groups.len() - 1);
        for (group, (segments, total_weight)) in self.groups.iter().enumerate() {
            let persons = segments
                .iter()
                .flatten()
                .map(|&person| (person, self.design.weights()[person as usize], self.scores.column(person as usize)));
            let mean = persons.clone().map(|(_, weight, scores)| scores * weight).sum::<DVector<f64>>()
                / persons.clone().map(|(_, weight, _)| weight).sum::<f64>();
            let signs = DMatrix::from_fn(1, self.groups.len() - 1, |_, contrast| {
                f64::from(group == contrast + 1) - f64::from(group == 0)
            });
            for (person, weight, scores) in persons {
                influences.gemm(total_weight.recip(), &(scores - &mean), &signs, 0.0);
                visit(Case { persons: &[person], weight, scores: influences.as_slice() });
            }
        }
    }
}

impl ScoreProcess<'_> {
    /// The covariance of one respondent's scores.
    fn compute_covariance(&self) -> DMatrix<f64> {
        let total_weight: f64 = self.weights.iter().sum();
        let mean = self.sums.column_sum() / total_weight;
        &self.cross_products / total_weight - &mean * mean.transpose()
    }

    /// The test that the mean score is equal in `groups` of consecutive segments (LM_uo; Merkle, Fan & Zeileis
    /// 2014).
    pub fn test_groups(&self, groups: &[Range<usize>]) -> Result<TestStatistic, EstimationStatus> {
        let weights = groups.iter().map(|group| self.weights[group.clone()].iter().sum::<f64>()).collect_vec();
        let means = groups
            .iter()
            .zip(&weights)
            .map(|(group, weight)| self.sums.columns_range(group.clone()).column_sum() / *weight)
            .collect_vec();
        let differences = means[1..]
            .iter()
            .flat_map(|mean| mean.iter().zip(&means[0]).map(|(mean, first)| mean - first))
            .collect_vec();
        let variances = DMatrix::from_fn(groups.len() - 1, groups.len() - 1, |row, column| {
            1.0 / weights[0] + f64::from(row == column) / weights[row + 1]
        });
        let mut covariance =
            SamplingCovariance { working: variances.kronecker(&self.compute_covariance()), design: None };
        if let Some((design, scores, segments)) = self.design {
            let groups = groups.iter().map(|group| &segments[group.clone()]).zip(weights).collect();
            covariance.design =
                Some((design.compute_covariance(&ContrastInfluences { design, scores, groups }), design.df()));
        }
        TestStatistic::from_wald_test(&differences, &covariance, self.respondent_count)
    }

    /// The largest statistic over the cutpoints (max LM; Merkle & Zeileis 2013), and the first segment above that
    /// cutpoint.
    pub fn test_cutpoints(&self) -> Result<(TestStatistic, usize), EstimationStatus> {
        let precision = Cholesky::new(&self.compute_covariance()).ok_or(EstimationStatus::NotIdentified)?.inverse();
        let (total, total_weight) = (self.sums.column_sum(), self.weights.iter().sum::<f64>());
        let (mut partial_sum, mut proportion, mut cutpoints) = (DVector::zeros(total.len()), 0.0, Vec::new());
        let mut partial_weight = 0.0;
        for (segment, &weight) in self.weights.iter().enumerate() {
            if weight > 0.0 && partial_weight > 0.0 {
                let deviation = &partial_sum - &total * proportion;
                cutpoints.push((
                    segment,
                    proportion,
                    deviation.dot(&(&precision * &deviation)) / (proportion * (1.0 - proportion)),
                ));
            }
            partial_sum += self.sums.column(segment);
            partial_weight += weight;
            proportion = partial_weight / total_weight;
        }
        // If ties leave no cutpoint within the limits, the most central one is used.
        let distances = cutpoints.iter().map(|(_, proportion, _)| (proportion - 0.5).abs());
        let max_distance = distances.fold(0.5, f64::min).max(0.5 - MIN_PROPORTION + 1e-12);
        cutpoints.retain(|(_, proportion, _)| (proportion - 0.5).abs() <= max_distance);
        let &(segment, ..) =
            cutpoints.iter().max_by(|left, right| left.2.total_cmp(&right.2)).ok_or(EstimationStatus::TooFewPersons)?;

        let (pointwise, df) = (self.test_groups(&[0..segment, segment..self.weights.len()])?, total.len());
        let statistic = if self.design.is_some() { invert_chi_square_sf(pointwise.p, df) } else { pointwise.value };
        let p = max_chi_square_sf(statistic, df, &cutpoints.iter().map(|cutpoint| cutpoint.1).collect_vec());
        Ok((TestStatistic { p, distribution: ReferenceDistribution::MaxChiSquare { df }, ..pointwise }, segment))
    }
}

/// The chi-square whose upper tail probability is `p`, by bisection.
fn invert_chi_square_sf(p: f64, df: usize) -> f64 {
    bisect([0.0, 2000.0], 50, |value| chi_square_sf(value, df) > p)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_rows(text: &str) -> Vec<Vec<f64>> {
        text.lines().skip(1).map(|line| line.split(',').filter_map(|cell| cell.parse().ok()).collect()).collect()
    }

    /// The references are from `compute_strucchange.R`. Its p-values of maxima are approximate: Hansen's (1997) for a
    /// continuous variable assumes infinitely many cutpoints, and the ordinal one is simulated.
    #[test]
    fn statistics_match_strucchange_on_the_same_scores() {
        let rows = parse_rows(include_str!("../../../../tests/reference/invariance/scores.csv"));
        let expected = parse_rows(include_str!("../../../../tests/reference/invariance/strucchange.csv"));
        let scores = DMatrix::from_fn(3, rows.len(), |parameter, person| rows[person][parameter + 1]);
        let level_sizes = rows.chunk_by(|left, right| left[0] == right[0]).map(<[_]>::len).collect_vec();
        for (kind, p_tolerance) in [0.005, 0.003, 1e-6].into_iter().enumerate() {
            let sizes = if kind == 0 { vec![1; rows.len()] } else { level_sizes.clone() };
            let sum_segment =
                |(segment, &size): (usize, &usize)| scores.columns(sizes[..segment].iter().sum(), size).column_sum();
            let sums = DMatrix::from_columns(&sizes.iter().enumerate().map(sum_segment).collect_vec());
            let process = ScoreProcess {
                sums: sums.as_view(),
                weights: &sizes.iter().map(|&size| size as f64).collect_vec(),
                cross_products: &scores * scores.transpose(),
                respondent_count: rows.len(),
                design: None,
            };
            let test = match kind {
                2 => process.test_groups(&(0..sizes.len()).map(|group| group..group + 1).collect_vec()).unwrap(),
                _ => process.test_cutpoints().unwrap().0,
            };
            assert!((test.value / expected[kind][0] - 1.0).abs() < 1e-6, "{kind}: {test:?}");
            assert!((test.p - expected[kind][1]).abs() < p_tolerance, "{kind}: {test:?}");
        }
    }
}
