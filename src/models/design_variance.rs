//! Design-based covariance matrices by linearisation (Binder 1983). Every estimator supplies its [`CaseScores`].

use nalgebra::DMatrix;

use super::case_scores::{Case, CaseScores, accumulate_weighted_products};
use crate::data::{DesignDf, ReplicateWeights, SamplingUnits, StratifiedClusters, SurveyDesign};
use crate::numeric::linalg::{mirror_lower_triangle, select_entries};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::add_scaled;

/// The covariance matrix of some estimates, with and without the survey design.
#[derive(Clone, Debug)]
pub struct SamplingCovariance {
    /// The covariance in a simple random sample of the same size. Wald statistics are computed with it.
    pub working: DMatrix<f64>,
    /// The design-based covariance, with its degrees of freedom.
    pub design: Option<(DMatrix<f64>, DesignDf)>,
}

impl SamplingCovariance {
    /// Calls `estimate_covariance` if there is a `design`.
    pub fn new(
        working: DMatrix<f64>,
        design: Option<&SurveyDesign>,
        estimate_covariance: impl FnOnce(&SurveyDesign) -> DMatrix<f64>,
    ) -> Self {
        Self { working, design: design.map(|design| (estimate_covariance(design), design.df())) }
    }

    /// The design-based covariance if there is one, and otherwise the working covariance.
    pub fn actual(&self) -> &DMatrix<f64> {
        self.design.as_ref().map_or(&self.working, |(covariance, _)| covariance)
    }

    /// Applies `transform` to both matrices.
    pub fn map(&self, transform: impl Fn(&DMatrix<f64>) -> DMatrix<f64>) -> Self {
        Self::combine([self], |[covariance]| transform(covariance))
    }

    /// Applies `transform` to the working matrices of `sources`, and to their design-based matrices.
    pub fn combine<const N: usize>(
        sources: [&Self; N],
        transform: impl Fn([&DMatrix<f64>; N]) -> DMatrix<f64>,
    ) -> Self {
        let design = sources[0].design.as_ref().map(|(_, df)| (transform(sources.map(Self::actual)), *df));
        Self { working: transform(sources.map(|source| &source.working)), design }
    }

    /// The covariance of `matrix` times the estimates.
    pub fn transform(&self, matrix: &DMatrix<f64>) -> Self {
        self.map(|covariance| matrix * covariance * matrix.transpose())
    }

    /// The covariance of the estimates at `indices`.
    pub fn select(&self, indices: &[usize]) -> Self {
        self.map(|covariance| select_entries(covariance, indices, indices))
    }
}

impl SurveyDesign {
    /// The covariance of the weighted sum of the persons' vectors. If they are influence vectors, that is the
    /// covariance of the estimates. A person who is in no case contributes zero.
    pub fn compute_covariance(&self, cases: &dyn CaseScores) -> DMatrix<f64> {
        let mut lower = AlignedMatrix::zeros(cases.parameter_count(), cases.parameter_count());
        match self.units() {
            SamplingUnits::Clusters(clusters) => self.accumulate_cluster_variance(clusters, cases, &mut lower),
            SamplingUnits::Replicates(replicates) => self.accumulate_replicate_variance(replicates, cases, &mut lower),
        }
        mirror_lower_triangle(&lower)
    }

    /// A stratum of n clusters with totals t and sum T adds n / (n - 1) (sum of t t' - T T' / n), as for sampling with
    /// replacement. A stratum of one cluster adds t t', since the vectors of all persons sum to zero.
    fn accumulate_cluster_variance(
        &self,
        clusters: &StratifiedClusters,
        cases: &dyn CaseScores,
        lower: &mut AlignedMatrix,
    ) {
        let parameter_count = cases.parameter_count();
        let sizes = || clusters.stratum_sizes.iter().map(|&size| size as f64);
        let cluster_factors: Vec<f64> = sizes().map(|size| size / (size - 1.0).max(1.0)).collect();
        let sum_scales: Vec<f64> =
            sizes().map(|size| if size > 1.0 { (size - 1.0).sqrt().recip() } else { 0.0 }).collect();
        let mut stratum_sums = AlignedMatrix::zeros(clusters.stratum_sizes.len(), parameter_count);
        let mut add_to_stratum = |person: u32, scores: &[f64]| {
            let (cluster, weight) = (clusters.row_clusters[self.row(person)] as usize, self.weights()[person as usize]);
            let stratum = clusters.cluster_strata[cluster] as usize;
            add_scaled(&mut stratum_sums.row_mut(stratum)[..parameter_count], weight * sum_scales[stratum], scores);
            (cluster, weight, cluster_factors[stratum])
        };
        if clusters.is_unclustered() {
            // One total per person would need memory in proportion to the sample.
            accumulate_weighted_products(cases, lower, |case: &Case| {
                let terms = case.persons.iter().map(|&person| add_to_stratum(person, case.scores));
                terms.map(|(_, weight, factor)| factor * weight * weight).sum()
            });
        } else {
            let mut totals = AlignedMatrix::zeros(clusters.cluster_strata.len(), parameter_count);
            cases.visit_cases(&mut |case| {
                for &person in case.persons {
                    let (cluster, weight, factor) = add_to_stratum(person, case.scores);
                    add_scaled(&mut totals.row_mut(cluster)[..parameter_count], weight * factor.sqrt(), case.scores);
                }
            });
            lower.add_cross_products(1.0, &totals);
        }
        lower.add_cross_products(-1.0, &stratum_sums);
    }

    /// A replicate's deviation from the estimate is linear in the changes of the weights.
    fn accumulate_replicate_variance(
        &self,
        replicates: &ReplicateWeights,
        cases: &dyn CaseScores,
        lower: &mut AlignedMatrix,
    ) {
        let (replicate_count, parameter_count) = (replicates.replicate_count, cases.parameter_count());
        let mut deviations = AlignedMatrix::zeros(replicate_count, parameter_count);
        let mut weight_changes = vec![0.0; replicate_count];
        cases.visit_cases(&mut |case| {
            weight_changes.fill(0.0);
            for &person in case.persons {
                let (weight, ratios) = (self.weights()[person as usize], replicates.row_ratios(self.row(person)));
                weight_changes.iter_mut().zip(ratios).for_each(|(change, ratio)| *change += weight * (ratio - 1.0));
            }
            for (replicate, &change) in weight_changes.iter().enumerate().filter(|(_, change)| **change != 0.0) {
                add_scaled(&mut deviations.row_mut(replicate)[..parameter_count], change, case.scores);
            }
        });
        lower.add_cross_products(replicates.scale, &deviations);
    }
}
