//! Sandwich standard errors, computed without forming the covariance matrix of the sample statistics.
//!
//! A person's influence on the estimates is (Δ'WΔ)^-1 Δ'W times their influence on the sample statistics. A sampling
//! variance is the sum of the squared influences, which corresponds to the divisor N, as in Mplus.

use itertools::{Itertools, iproduct};
use nalgebra::DMatrix;

use super::MimicFit;
use super::influence_covariance::{BaseEstimate, InfluenceCovariance};
use super::item_covariance::{compute_item_covariances, list_item_estimates};
use crate::models::{EstimationStatus, SamplingCovariance};
use crate::numeric::simd::LANES;

/// A parameter of a MIMIC model, or a function of its parameters. Variants with two indices take `(item, covariate)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MimicParameter {
    /// The loading of an item.
    Loading(usize),
    /// The coefficient of a covariate in the factor's regression.
    Gamma(usize),
    /// The probit slope minus `lambda * gamma`. For a non-anchor item this is the direct effect beta.
    DirectEffect(usize, usize),
    /// MIMIC-ES, `-beta / lambda` (Jin, Myers, Ahn & Penfield 2012): the shift of the item's thresholds.
    EffectSize(usize, usize),
    /// MIMIC-ES minus its mean over all items.
    CentredEffectSize(usize, usize),
}

/// The sampling covariances of a fit's estimates.
///
/// Its methods panic for an item that was not passed to [`MimicFit::compute_sandwich`].
pub struct SandwichCovariance<'a> {
    fit: &'a MimicFit<'a>,
    base: BaseCovariance<'a>,
}

/// The covariances of the base estimates.
enum BaseCovariance<'a> {
    /// In a simple random sample, only the entries that a parameter needs.
    Independent(InfluenceCovariance<'a>),
    /// The full matrix of these estimates, which are sorted.
    Joint(Vec<BaseEstimate>, SamplingCovariance),
}

impl MimicFit<'_> {
    /// Returns the estimate of `parameter`.
    pub fn estimate(&self, parameter: MimicParameter) -> f64 {
        use MimicParameter::{CentredEffectSize, DirectEffect, EffectSize, Gamma, Loading};
        match parameter {
            Loading(item) => self.loadings[item],
            Gamma(covariate) => self.gamma[covariate],
            DirectEffect(item, covariate) => {
                self.statistics.slope(item, covariate).0 - self.loadings[item] * self.gamma[covariate]
            }
            EffectSize(item, covariate) => -self.estimate(DirectEffect(item, covariate)) / self.loadings[item],
            CentredEffectSize(item, covariate) => {
                let (estimate_size, item_count) =
                    (|item| self.estimate(EffectSize(item, covariate)), self.loadings.len());
                estimate_size(item) - (0..item_count).map(estimate_size).sum::<f64>() / item_count as f64
            }
        }
    }

    /// Computes the covariances for gamma and the parameters of `items` in one pass over the persons. The cost grows
    /// with `items.len()`.
    pub fn compute_sandwich(&self, items: &[usize]) -> Result<SandwichCovariance<'_>, EstimationStatus> {
        if self.statistics.design().is_none() {
            let base = BaseCovariance::Independent(InfluenceCovariance::new(self, items)?);
            return Ok(SandwichCovariance { fit: self, base });
        }
        let loadings = items.iter().map(|&item| BaseEstimate::Loading(item));
        let slopes =
            iproduct!(items, 0..self.gamma.len()).map(|(&item, covariate)| BaseEstimate::Slope(item, covariate));
        let estimates = loadings
            .chain(slopes)
            .chain((0..2 * self.gamma.len()).map(BaseEstimate::Structural))
            .sorted()
            .collect_vec();
        let covariance = self.compute_joint_covariance(estimates.iter().map(|estimate| estimate.to_gradient()))?;
        Ok(SandwichCovariance { fit: self, base: BaseCovariance::Joint(estimates, covariance) })
    }

    /// [`Self::compute_sandwich`] for one item of each of several fits to the same statistics, except for
    /// [`MimicParameter::CentredEffectSize`]. [`SandwichCovariance::BATCH_SIZE`] fits share a pass over the persons.
    pub fn compute_item_sandwiches<'a>(
        studied: &[(&'a MimicFit<'a>, usize)],
    ) -> Vec<Result<SandwichCovariance<'a>, EstimationStatus>> {
        if studied.iter().any(|(fit, _)| fit.statistics.design().is_some()) {
            return studied.iter().map(|&(fit, item)| fit.compute_sandwich(&[item])).collect();
        }
        let attach_covariance = |(&(fit, item), working): (&(&'a MimicFit, usize), Result<_, _>)| {
            let covariance = SamplingCovariance { working: working?, design: None };
            Ok(SandwichCovariance {
                fit,
                base: BaseCovariance::Joint(list_item_estimates(item, fit.gamma.len()), covariance),
            })
        };
        studied.iter().zip(studied.chunks(LANES).flat_map(compute_item_covariances)).map(attach_covariance).collect()
    }

    /// Returns the base estimates on which `parameter` depends, each with the partial derivative of `parameter`.
    #[inline(always)]
    pub(super) fn compute_gradient(&self, parameter: MimicParameter) -> [(BaseEstimate, f64); 3] {
        use BaseEstimate::{Loading, Slope, Structural};
        // Both effect sizes are a structural estimate minus slope / loading.
        let differentiate_effect_size = |item: usize, covariate: usize| {
            let reciprocal = self.loadings[item].recip();
            [-reciprocal, self.statistics.slope(item, covariate).0 * reciprocal * reciprocal, 1.0]
        };
        let (item, covariate, structural_index, [d_slope, d_loading, d_structural]) = match parameter {
            MimicParameter::Loading(item) => return Loading(item).to_gradient(),
            MimicParameter::Gamma(covariate) => return Structural(covariate).to_gradient(),
            MimicParameter::DirectEffect(item, covariate) => {
                (item, covariate, covariate, [1.0, -self.gamma[covariate], -self.loadings[item]])
            }
            MimicParameter::EffectSize(item, covariate) => {
                (item, covariate, covariate, differentiate_effect_size(item, covariate))
            }
            MimicParameter::CentredEffectSize(item, covariate) => {
                (item, covariate, self.gamma.len() + covariate, differentiate_effect_size(item, covariate))
            }
        };
        [(Slope(item, covariate), d_slope), (Loading(item), d_loading), (Structural(structural_index), d_structural)]
    }
}

impl SandwichCovariance<'_> {
    /// The number of fits for which [`MimicFit::compute_item_sandwiches`] is most efficient.
    pub const BATCH_SIZE: usize = LANES;

    /// Returns the standard error of `parameter`.
    #[inline(always)]
    pub fn standard_error(&self, parameter: MimicParameter) -> f64 {
        self.compute_covariance(parameter, parameter).sqrt()
    }

    /// Returns the covariance matrix of `variant(item, covariate)` for `covariate` in `0..covariate_count`.
    pub fn covariance_matrix(
        &self,
        variant: impl Fn(usize, usize) -> MimicParameter,
        item: usize,
        covariate_count: usize,
    ) -> SamplingCovariance {
        match &self.base {
            BaseCovariance::Independent(base) => {
                let working = self.build_matrix(
                    covariate_count,
                    |covariate| variant(item, covariate),
                    |left, right| base.get(left, right),
                );
                SamplingCovariance { working, design: None }
            }
            BaseCovariance::Joint(estimates, base) => base.map(|matrix| {
                self.build_matrix(
                    covariate_count,
                    |covariate| variant(item, covariate),
                    |left, right| get_entry(estimates, matrix, [left, right]),
                )
            }),
        }
    }

    fn build_matrix(
        &self,
        dimension: usize,
        get_parameter: impl Fn(usize) -> MimicParameter,
        get_covariance: impl Fn(BaseEstimate, BaseEstimate) -> f64,
    ) -> DMatrix<f64> {
        DMatrix::from_fn(dimension, dimension, |row, column| {
            self.apply_delta_method(get_parameter(row), get_parameter(column), &get_covariance)
        })
    }

    /// `first` and `second` must not belong to different items.
    #[inline(always)]
    pub(super) fn compute_covariance(&self, first: MimicParameter, second: MimicParameter) -> f64 {
        match &self.base {
            BaseCovariance::Independent(base) => {
                self.apply_delta_method(first, second, |left, right| base.get(left, right))
            }
            BaseCovariance::Joint(estimates, base) => {
                self.apply_delta_method(first, second, |left, right| get_entry(estimates, base.actual(), [left, right]))
            }
        }
    }

    #[inline(always)]
    fn apply_delta_method(
        &self,
        first: MimicParameter,
        second: MimicParameter,
        get_covariance: impl Fn(BaseEstimate, BaseEstimate) -> f64,
    ) -> f64 {
        let (first, second, mut sum) = (self.fit.compute_gradient(first), self.fit.compute_gradient(second), 0.0);
        for (left, d_left) in first {
            for (right, d_right) in second {
                sum += d_left * d_right * get_covariance(left, right);
            }
        }
        sum
    }
}

/// The entry for `pair` in `matrix`, whose rows and columns are `estimates`.
fn get_entry(estimates: &[BaseEstimate], matrix: &DMatrix<f64>, pair: [BaseEstimate; 2]) -> f64 {
    let [row, column] =
        pair.map(|estimate| estimates.binary_search(&estimate).expect("the item was passed to `compute_sandwich`"));
    matrix[(row, column)]
}

#[cfg(test)]
mod tests {
    use super::MimicParameter::*;
    use super::*;
    use crate::models::mimic::SampleStatistics;
    use crate::simulate::{Design, draw};

    #[test]
    fn covariances_satisfy_algebraic_identities() {
        const ALL_ITEMS: [usize; 5] = [0, 1, 2, 3, 4];
        let data = draw(&Design { missing: 0.1, ..Design::example(5, 200) }, 1, 1);
        let covariates = [2, 3].map(|level_count| (0..400).map(|person| f64::from(person % level_count)).collect());
        let statistics = SampleStatistics::new(&data.responses, &covariates).unwrap();
        let fit = MimicFit::new(&statistics, &[1, 3]).unwrap();
        let sandwich = fit.compute_sandwich(&ALL_ITEMS).unwrap();

        // The direct effect of a single anchor item is identically zero, so its covariances are zero.
        let single_anchor_fit = MimicFit::new(&statistics, &[2]).unwrap();
        let single_anchor = single_anchor_fit.compute_sandwich(&ALL_ITEMS).unwrap();
        assert!(single_anchor.covariance_matrix(DirectEffect, 2, 2).working.amax() < 1e-13);
        assert!(single_anchor.covariance_matrix(EffectSize, 2, 2).working.amax() < 1e-13);
        assert!(single_anchor.covariance_matrix(DirectEffect, 1, 2).working.determinant() > 1e-6);

        // The centred effect sizes sum to zero, so their covariances with gamma do too.
        for (covariate, gamma_index) in itertools::iproduct!(0..2, 0..2) {
            let covariances = ALL_ITEMS
                .map(|item| sandwich.compute_covariance(CentredEffectSize(item, covariate), Gamma(gamma_index)));
            assert!(covariances.iter().any(|covariance| covariance.abs() > 1e-6));
            assert!(covariances.iter().sum::<f64>().abs() < 1e-13);
        }

        // An item's covariances do not depend on which other items are selected.
        let expected = sandwich.covariance_matrix(DirectEffect, 4, 2).working;
        let actual = fit.compute_sandwich(&[4]).unwrap().covariance_matrix(DirectEffect, 4, 2).working;
        assert!((actual - &expected).amax() < 1e-12 * expected.amax());

        // With a single anchor item, a centred effect size does not depend on which item that is.
        let other_anchor_fit = MimicFit::new(&statistics, &[4]).unwrap();
        for item in ALL_ITEMS {
            let expected = other_anchor_fit
                .compute_sandwich(&[item])
                .unwrap()
                .covariance_matrix(CentredEffectSize, item, 2)
                .working;
            let actual = single_anchor.covariance_matrix(CentredEffectSize, item, 2).working;
            assert!((actual - &expected).amax() < 1e-7 * expected.amax());
        }
    }
}
