//! Corrects chi-square statistics for a survey design (Rao & Scott 1984; Thomas & Rao 1987).
//!
//! A likelihood-ratio or Wald statistic that ignores the design is distributed as a sum of 1-df chi-squares, weighted
//! by the eigenvalues of the working covariance's inverse times the design-based covariance. Unlike a Wald test on the
//! design-based covariance, the correction exists even if there are more parameters than clusters.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::{ReferenceDistribution, TestStatistic};
use crate::data::DesignDf;
use crate::models::{EstimationStatus, SamplingCovariance};
use crate::numeric::distributions::f_sf;
use crate::numeric::linalg::{Cholesky, compute_inverse_quadratic_form, compute_symmetric_root};
use crate::numeric::weighted_chi_square::weighted_chi_square_sf;

impl TestStatistic {
    /// The Wald test that `estimates` are zero, corrected for the survey design if `covariance` has one.
    pub(super) fn from_wald_test(
        estimates: &[f64],
        covariance: &SamplingCovariance,
        person_count: usize,
    ) -> Result<Self, EstimationStatus> {
        let chi_square = match estimates {
            [estimate] => (covariance.working[0] > 0.0).then(|| estimate * estimate / covariance.working[0]),
            _ => compute_inverse_quadratic_form(estimates, covariance.working.clone()),
        };
        let chi_square = chi_square.filter(|chi_square| chi_square.is_finite());
        Self::from_chi_square(chi_square.ok_or(EstimationStatus::NotIdentified)?, estimates.len(), person_count)
            .correct_for_design(covariance)
    }

    /// Corrects a chi-square test of the parameters that have `covariance`. Without a design it is unchanged.
    pub(super) fn correct_for_design(self, covariance: &SamplingCovariance) -> Result<Self, EstimationStatus> {
        let Some((actual, design_df)) = &covariance.design else { return Ok(self) };
        let inverse = Cholesky::new(&covariance.working).ok_or(EstimationStatus::NotIdentified)?.inverse();
        let root = compute_symmetric_root(inverse);
        self.refer_to_weighted_sum(actual.nrows(), &root * actual * &root, *design_df)
    }

    /// Refers the statistic to a sum of `df` chi-squares, weighted by the largest eigenvalues of the symmetric matrix
    /// `design_effects`, which was estimated from the design.
    pub(super) fn refer_to_weighted_sum(
        self,
        df: usize,
        design_effects: DMatrix<f64>,
        DesignDf { total, min_group }: DesignDf,
    ) -> Result<Self, EstimationStatus> {
        let sum = design_effects.trace();
        if min_group == 0 || sum <= 0.0 || design_effects.iter().any(|entry| !entry.is_finite()) {
            return Err(EstimationStatus::TooFewClusters);
        }
        let p = if df == 1 {
            f_sf(self.value / sum, 1.0, min_group as f64)
        } else {
            let eigenvalues =
                design_effects.symmetric_eigenvalues().iter().copied().sorted_by(|left, right| right.total_cmp(left));
            let proportions = shrink_proportions(&eigenvalues.take(df).collect_vec(), total as f64);
            // The tail depends on the largest weight, whose proportion determines the precision of the sum.
            weighted_chi_square_sf(self.value / sum, &proportions, min_group as f64 / proportions[0])
        };
        let (distribution, design_effect) =
            (ReferenceDistribution::RaoScott { df, design_df: min_group }, sum / df as f64);
        Ok(Self { value: self.value / design_effect, distribution, p, design_effect, ..self })
    }
}

/// Each eigenvalue's proportion of their sum. Sampling error inflates their variance, which would make the test
/// conservative, so they are shrunk towards equality until their Satterthwaite degrees of freedom have the bias
/// correction of Huynh & Feldt (1976).
fn shrink_proportions(eigenvalues: &[f64], design_df: f64) -> Vec<f64> {
    let (sum, mean) = (eigenvalues.iter().map(|value| value.max(0.0)).sum::<f64>(), 1.0 / eigenvalues.len() as f64);
    let proportions = eigenvalues.iter().map(|value| value.max(0.0) / sum);
    let raw_df = 1.0 / proportions.clone().map(|proportion| proportion * proportion).sum::<f64>();
    let corrected_df = match design_df > 1.0 {
        true => (((design_df + 1.0) * raw_df - 2.0) / (design_df - raw_df).max(f64::EPSILON)).max(raw_df),
        false => raw_df,
    };
    let factor = ((1.0 / corrected_df - mean).max(0.0) / (1.0 / raw_df - mean).max(f64::EPSILON)).sqrt();
    proportions.map(|proportion| mean + factor * (proportion - mean)).collect()
}

#[cfg(test)]
mod tests {
    use nalgebra::DVector;

    use super::*;
    use crate::numeric::random::RandomStream;

    /// With one parameter the test is a t test. The 0.975 quantile of t on 15 df is 2.131450 (R's `qt`).
    #[test]
    fn one_parameter_gives_the_t_test() {
        let [working, actual] = [1.0, 4.0].map(|variance| DMatrix::from_element(1, 1, variance));
        let covariance = SamplingCovariance { working, design: Some((actual, DesignDf { total: 15, min_group: 15 })) };
        let statistic = TestStatistic::from_wald_test(&[2.0 * 2.131450], &covariance, 100).unwrap();
        assert!((statistic.p - 0.05).abs() < 1e-6, "{}", statistic.p);
        assert_eq!((statistic.design_effect, statistic.design_df()), (4.0, Some(15)));
    }

    /// The estimates are normal and their covariance is Wishart, also with more parameters than degrees of freedom. An
    /// adjustment for a dozen items uses the tail at .004.
    #[test]
    fn type_i_error_rate_is_near_nominal_for_equal_and_unequal_design_effects() {
        const REPLICATION_COUNT: usize = 20_000;
        for (effects, df) in
            [(vec![2.0; 4], 15), (vec![3.0, 1.0, 1.0, 1.0], 15), (vec![6.0, 1.0, 1.0], 99), (vec![1.5; 9], 8)]
        {
            let (mut stream, sds) =
                (RandomStream::new(1, "test", [], 0), DVector::from(effects.clone()).map(f64::sqrt));
            let simulate_p = |_| {
                let mut draws = DMatrix::zeros(sds.len(), df + 1);
                stream.fill_standard_normal(draws.as_mut_slice());
                let draws = DMatrix::from_diagonal(&sds) * draws;
                let actual = draws.columns(1, df) * draws.columns(1, df).transpose() / df as f64;
                let design = Some((actual, DesignDf { total: df, min_group: df }));
                let covariance = SamplingCovariance { working: DMatrix::identity(sds.len(), sds.len()), design };
                TestStatistic::from_wald_test(&draws.as_slice()[..sds.len()], &covariance, 100).unwrap().p
            };
            let p_values = (0..REPLICATION_COUNT).map(simulate_p).collect_vec();
            let [rate, tail_rate] = [0.05, 0.004]
                .map(|alpha| p_values.iter().filter(|&&p| p < alpha).count() as f64 / REPLICATION_COUNT as f64);
            assert!((0.025..0.06).contains(&rate) && tail_rate < 0.0065, "{effects:?}: {rate}, {tail_rate}");
        }
    }
}
