//! Robust tests, fit indices and standard errors of a fitted factor model.
//!
//! With the whitened Jacobian D and the whitened Γ, a chi-square is asymptotically a weighted sum of chi-squares whose
//! weights are the eigenvalues of UΓ, where U = I − D (D'D)⁻¹ D' (Satorra & Bentler 1994).

use std::borrow::Cow;

use itertools::{Itertools, izip};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::continuous::unpack_moments;
use super::fit::SampleEvaluation;
use super::information::InverseInformation;
use super::moments::MomentWeights;
use super::partition::ParameterPartition;
use super::{FactorFit, MomentData};
use crate::models::EstimationStatus;
use crate::models::fit_statistics::ScaledChiSquare;
use crate::numeric::linalg::{get_column, mirror_lower_triangle};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::dot;

/// The scaled fit indices. A saturated model has those of a perfect fit.
#[derive(Clone, Copy, Debug)]
pub struct FitIndices {
    pub cfi: f64,
    pub tli: f64,
    pub rmsea: f64,
    /// The 90% interval.
    pub rmsea_interval: [f64; 2],
    pub srmr: f64,
}

/// A fit with the matrices that its tests need.
pub struct FitInference {
    pub fit: FactorFit,
    /// The test of fit.
    pub test: ScaledChiSquare,
    /// (D'D)⁻¹.
    pub(super) inverse_information: InverseInformation,
    /// Each block's term of D'ΓD.
    pub(super) gradient_covariances: Vec<DMatrix<f64>>,
}

/// `matrix * matrix'`, of which only one triangle is computed.
fn compute_gram_matrix(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    let mut operand = AlignedMatrix::zeros(matrix.ncols(), matrix.nrows());
    (0..matrix.ncols())
        .for_each(|index| operand.row_mut(index)[..matrix.nrows()].copy_from_slice(get_column(matrix, index)));
    let mut lower = AlignedMatrix::zeros(matrix.nrows(), matrix.nrows());
    lower.add_cross_products(1.0, &operand);
    mirror_lower_triangle(&lower)
}

impl MomentData {
    /// Computes the test of fit.
    pub fn analyze_fit(&self, fit: FactorFit) -> Result<FitInference, EstimationStatus> {
        let moment_count = self.sample_count() * self.structure.count_moments() - self.count_unweighted_moments();
        let df = moment_count.checked_sub(fit.model.count_free_parameters()).ok_or(EstimationStatus::NotIdentified)?;
        let partition = ParameterPartition::new(self, &fit.model);
        let jacobians = partition.split_jacobian(&fit.build_whitened_jacobian(self));
        let inverse_information =
            InverseInformation::new(partition, &jacobians).ok_or(EstimationStatus::NotIdentified)?;

        let terms = self.covariances.par_iter().zip(&jacobians).map(|((samples, covariance), jacobian)| {
            let covariance = whiten_covariance(covariance, &fit.samples[samples.clone()]);
            let product = jacobian.premultiply(&covariance).transpose();
            let traces = [covariance.trace(), dot(covariance.as_slice(), covariance.as_slice())];
            (traces, (jacobian.premultiply(&product), compute_gram_matrix(&product)))
        });
        let (block_traces, (gradient_covariances, squared_products)): (Vec<_>, (Vec<_>, Vec<_>)) = terms.unzip();
        let [trace, squared_trace] = [0, 1].map(|index| block_traces.iter().map(|traces| traces[index]).sum::<f64>());
        let [fitted_trace, fitted_squared_trace] = inverse_information.compute_power_traces(&gradient_covariances);
        let cross_trace = inverse_information.compute_trace(&squared_products);
        let traces = [trace - fitted_trace, squared_trace - 2.0 * cross_trace + fitted_squared_trace];
        let test = self.scale_chi_square(fit.sum_discrepancies(), df, traces);
        Ok(FitInference { fit, test, inverse_information, gradient_covariances })
    }

    /// A Γ with few degrees of freedom overstates the trace of (UΓ)², which would make the test conservative. The
    /// correction is unbiased if Γ has a Wishart distribution (Srivastava 2005).
    pub(super) fn scale_chi_square(
        &self,
        chi_square: f64,
        df: usize,
        [trace, mut squared_trace]: [f64; 2],
    ) -> ScaledChiSquare {
        if let Some(design_df) = self.design_df.filter(|&df| df > 1).map(|df| df as f64) {
            let corrected = (squared_trace - trace * trace / design_df) * design_df * design_df
                / ((design_df - 1.0) * (design_df + 2.0));
            squared_trace = corrected.max(trace * trace / df as f64);
        }
        ScaledChiSquare::new(chi_square, df, [trace, squared_trace])
    }

    /// `baseline` is the test of the model in which the variables are uncorrelated.
    pub fn compute_indices(
        &self,
        FitInference { fit, test, .. }: &FitInference,
        baseline: ScaledChiSquare,
    ) -> FitIndices {
        let implied_moments = fit.samples.iter().map(|sample| &sample.implied_moments);
        let srmr_terms = implied_moments
            .enumerate()
            .map(|(sample, implied)| self.samples[sample].person_count as f64 * self.compute_srmr(sample, implied));
        let srmr = srmr_terms.sum::<f64>() / self.count_persons() as f64;
        // Least squares uses n − 1 in each sample, and maximum likelihood n.
        let group_size =
            self.count_persons() as f64 / self.sample_count() as f64 - f64::from(self.structure.is_ordinal());
        match test.df {
            0 => FitIndices { cfi: 1.0, tli: 1.0, rmsea: 0.0, rmsea_interval: [0.0; 2], srmr },
            _ => FitIndices {
                cfi: test.compute_cfi(baseline),
                tli: test.compute_tli(baseline),
                rmsea: test.compute_rmsea(group_size),
                rmsea_interval: test.compute_rmsea_interval(group_size),
                srmr,
            },
        }
    }

    /// The root mean square of the standardised residuals of the covariances and, if they are moments, of the means.
    fn compute_srmr(&self, sample: usize, implied: &[f64]) -> f64 {
        let (observed, count) = (&self.samples[sample].values, self.structure.factors.len());
        let residuals = observed.iter().zip(implied).map(|(observed, implied)| observed - implied).collect_vec();
        let entry_count = count * (count + 1) / 2;
        if let MomentWeights::Diagonal(weights) = &self.samples[sample].weights {
            let pairs = izip!(residuals, weights)
                .skip(self.structure.count_univariate_moments())
                .filter(|(_, weight)| **weight > 0.0);
            let (square_sum, pair_count) =
                pairs.fold((0.0, 0), |(sum, count), (residual, _)| (sum + residual * residual, count + 1));
            return (square_sum / (pair_count + count) as f64).sqrt();
        }
        let scaling = DMatrix::from_diagonal(
            &self.build_covariance_matrix(sample).diagonal().map(|variance| variance.sqrt().recip()),
        );
        let (means, covariance) = unpack_moments(&residuals, count);
        let square_sum =
            (&scaling * means).norm_squared() + (&scaling * covariance * &scaling).lower_triangle().norm_squared();
        (square_sum / (entry_count + count) as f64).sqrt()
    }
}

/// `covariance` is the block of Γ of `samples`. It is already whitened if their weights are diagonal.
pub(super) fn whiten_covariance<'a>(
    covariance: &'a DMatrix<f64>,
    samples: &[SampleEvaluation],
) -> Cow<'a, DMatrix<f64>> {
    let roots: Option<Vec<_>> = samples.iter().map(|sample| sample.root.as_ref()).collect();
    let Some(roots) = roots else { return Cow::Borrowed(covariance) };
    let (mut whitened, count) = (covariance.clone(), roots[0].nrows());
    for _ in 0..2 {
        for (index, &root) in roots.iter().enumerate() {
            let product = root * whitened.rows(index * count, count);
            whitened.rows_mut(index * count, count).copy_from(&product);
        }
        whitened.transpose_mut();
    }
    Cow::Owned(whitened)
}

impl FitInference {
    /// The sandwich standard errors of the fit's values at `indices`. A fixed parameter has 0.
    pub fn compute_standard_errors(&self, indices: &[usize]) -> Vec<f64> {
        let partition = &self.inverse_information.partition;
        let unit_vectors = partition.blocks.iter().map(|block| {
            DMatrix::from_fn(partition.count_columns(block), indices.len(), |column, position| {
                let index = indices[position];
                f64::from(block.values.contains(&index) && partition.columns[index] == Some(column))
            })
        });
        let solutions = self.inverse_information.solve_blocks(&unit_vectors.collect_vec());
        let mut variances = vec![0.0; indices.len()];
        for (solution, covariance) in solutions.iter().zip(&self.gradient_covariances) {
            let terms = (covariance * solution).component_mul(solution).row_sum();
            variances.iter_mut().zip(&terms).for_each(|(variance, term)| *variance += term);
        }
        variances.into_iter().map(f64::sqrt).collect()
    }
}
