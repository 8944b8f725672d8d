//! Estimation of the model by diagonally weighted least squares.
//!
//! The thresholds, and the slopes of items with direct effects, are fitted exactly. The remaining discrepancy is
//!
//! ```text
//! sum over pairs of w (r_jk - lambda_j lambda_k)^2 + sum over the anchor of w (slope_jx - lambda_j gamma_x)^2
//! ```
//!
//! which is minimised over the parameter vector: the loadings lambda, followed by gamma.

use nalgebra::DMatrix;

use super::SampleStatistics;
use crate::memo::get_or_compute;
use crate::models::EstimationStatus;
use crate::models::classical::estimate_principal_axis;
use crate::numeric::linalg::Cholesky;
use crate::numeric::newton::{NewtonOptions, Objective, maximize};
use crate::numeric::simd::run_vectorized;

/// The largest change of any loading in one Newton step.
const MAX_LOADING_STEP: f64 = 0.5;

/// A fitted MIMIC model in which every non-anchor item has direct effects of all covariates.
#[derive(Clone)]
pub struct MimicFit<'a> {
    /// The sample statistics to which the model was fitted.
    pub statistics: &'a SampleStatistics,
    /// The items without direct effects.
    pub anchor: Vec<usize>,
    /// Each item's loading, in the delta parameterisation.
    pub loadings: Vec<f64>,
    /// The coefficient of each covariate in the factor's regression.
    pub gamma: Vec<f64>,
}

impl SampleStatistics {
    /// The loadings fitted to the correlations only. Every model with a single anchor item has these loadings.
    pub fn loadings(&self) -> Result<&[f64], EstimationStatus> {
        let fit_loadings = || minimize_discrepancy(self, &[], self.compute_initial_loadings());
        get_or_compute(&self.loadings, fit_loadings).as_deref().map_err(|status| *status)
    }

    /// Returns [`Self::loadings`] or, if their estimation fails, the principal-axis starting values, which are below 1.
    pub fn loadings_or_initial(&self) -> Vec<f64> {
        self.loadings().map_or_else(|_| self.compute_initial_loadings(), <[f64]>::to_vec)
    }

    fn compute_initial_loadings(&self) -> Vec<f64> {
        estimate_principal_axis(&self.correlations, &self.weights)
    }
}

impl<'a> MimicFit<'a> {
    /// Fits the model in which the items in `anchor` have no direct effects.
    pub fn new(statistics: &'a SampleStatistics, anchor: &[usize]) -> Result<Self, EstimationStatus> {
        if anchor.is_empty() {
            return Err(EstimationStatus::NoAnchor);
        }
        // Each gamma starts at the weighted regression of the anchor's slopes on its loadings.
        let mut initial_values = statistics.loadings_or_initial();
        for covariate in 0..statistics.covariate_count() {
            let (mut numerator, mut denominator) = (0.0, 0.0);
            for &item in anchor {
                let ((slope, variance), loading) = (statistics.slope(item, covariate), initial_values[item]);
                numerator += loading * slope / variance;
                denominator += loading * loading / variance;
            }
            initial_values.push(numerator / denominator);
        }
        let mut loadings = minimize_discrepancy(statistics, anchor, initial_values)?;
        let gamma = loadings.split_off(statistics.item_count());
        Ok(Self { statistics, anchor: anchor.to_vec(), loadings, gamma })
    }

    /// Computes Δ'WΔ, where Δ is the Jacobian of the model-implied statistics and W is the diagonal weight matrix.
    pub(super) fn compute_gauss_newton_matrix(&self) -> DMatrix<f64> {
        Discrepancy { statistics: self.statistics, anchor: &self.anchor }
            .compute_information(&[&self.loadings[..], &self.gamma].concat(), 0.0)
    }

    pub(super) fn factorize_gauss_newton_matrix(&self) -> Result<Cholesky, EstimationStatus> {
        Cholesky::new(&self.compute_gauss_newton_matrix()).ok_or(EstimationStatus::NotIdentified)
    }
}

/// Minimises from the starting values in `parameters`. The factor's sign is chosen to make the loadings' sum positive.
fn minimize_discrepancy(
    statistics: &SampleStatistics,
    anchor: &[usize],
    mut parameters: Vec<f64>,
) -> Result<Vec<f64>, EstimationStatus> {
    let options = NewtonOptions::new(1e-13, 0.1);
    let result = maximize(&mut Discrepancy { statistics, anchor }, &mut parameters, None, options);
    let loadings = &parameters[..statistics.item_count()];
    if loadings.iter().any(|loading| loading.abs() >= 1.0) {
        return Err(EstimationStatus::Heywood);
    }
    result?;
    let sign = loadings.iter().sum::<f64>().signum();
    Ok(parameters.into_iter().map(|value| sign * value).collect())
}

/// The objective to maximise: minus half the weighted sum of squared residuals.
struct Discrepancy<'a> {
    statistics: &'a SampleStatistics,
    anchor: &'a [usize],
}

impl Discrepancy<'_> {
    /// Calls `visit(item, gamma_index, weight, residual)` for each slope of each anchor item. `gamma_index` is an index
    /// into the parameter vector `x`.
    fn for_each_anchor_slope(&self, x: &[f64], mut visit: impl FnMut(usize, usize, f64, f64)) {
        for &item in self.anchor {
            for (covariate, gamma_index) in (self.statistics.item_count()..x.len()).enumerate() {
                let (slope, variance) = self.statistics.slope(item, covariate);
                visit(item, gamma_index, variance.recip(), slope - x[item] * x[gamma_index]);
            }
        }
    }

    /// The columns of the weight matrix and the correlation matrix for `item`.
    #[inline(always)]
    fn item_columns(&self, item: usize) -> (&[f64], &[f64]) {
        let column = item * self.statistics.item_count()..(item + 1) * self.statistics.item_count();
        (&self.statistics.weights.as_slice()[column.clone()], &self.statistics.correlations.as_slice()[column])
    }

    /// Computes the negative Hessian if `residual_factor` is 1, and its Gauss-Newton approximation if it is 0.
    fn compute_information(&self, x: &[f64], residual_factor: f64) -> DMatrix<f64> {
        let (mut matrix, item_count) = (DMatrix::zeros(x.len(), x.len()), self.statistics.item_count());
        for (item, column) in matrix.as_mut_slice().chunks_mut(x.len()).take(item_count).enumerate() {
            let ((weights, correlations), mut diagonal) = (self.item_columns(item), 0.0f64);
            for (((entry, weight), correlation), loading) in column.iter_mut().zip(weights).zip(correlations).zip(x) {
                *entry = weight * (x[item] * loading - residual_factor * (correlation - x[item] * loading));
                diagonal = diagonal.algebraic_add(weight * loading * loading);
            }
            column[item] = diagonal;
        }
        self.for_each_anchor_slope(x, |item, gamma_index, weight, residual| {
            matrix[(item, item)] += weight * x[gamma_index] * x[gamma_index];
            matrix[(gamma_index, gamma_index)] += weight * x[item] * x[item];
            matrix[(item, gamma_index)] = weight * (x[item] * x[gamma_index] - residual_factor * residual);
            matrix[(gamma_index, item)] = matrix[(item, gamma_index)];
        });
        matrix
    }
}

impl Objective for Discrepancy<'_> {
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient.fill(0.0);
        let mut square_sum = 0.0f64;
        run_vectorized(
            #[inline(always)]
            || {
                for (item, gradient) in gradient.iter_mut().enumerate().take(self.statistics.item_count()) {
                    let (weights, correlations) = self.item_columns(item);
                    let (mut derivative, mut item_square_sum) = (0.0f64, 0.0f64);
                    for ((weight, correlation), loading) in weights.iter().zip(correlations).zip(x) {
                        let residual = correlation - x[item] * loading;
                        derivative = derivative.algebraic_add(weight * residual * loading);
                        item_square_sum = item_square_sum.algebraic_add(weight * residual * residual);
                    }
                    // Each pair is visited twice.
                    (*gradient, square_sum) = (derivative, square_sum + 0.5 * item_square_sum);
                }
            },
        );
        self.for_each_anchor_slope(x, |item, gamma_index, weight, residual| {
            gradient[item] += weight * residual * x[gamma_index];
            gradient[gamma_index] += weight * residual * x[item];
            square_sum += weight * residual * residual;
        });
        square_sum.is_finite().then_some(-0.5 * square_sum)
    }

    fn information(&mut self, x: &[f64]) -> DMatrix<f64> {
        self.compute_information(x, 1.0)
    }

    fn max_step_length(&self, _: &[f64], step: &[f64]) -> f64 {
        MAX_LOADING_STEP / step[..self.statistics.item_count()].iter().fold(0.0, |max, step| step.abs().max(max))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::newton::assert_derivatives_match_finite_differences;
    use crate::simulate::{Design, draw};

    #[test]
    fn discrepancy_derivatives_match_finite_differences() {
        let data = draw(&Design::example(5, 200), 1, 1);
        let covariates = [
            (0..400).map(|person| f64::from(person >= 200)).collect(),
            (0..400).map(|person| f64::from(person % 7)).collect(),
        ];
        let statistics = SampleStatistics::new(&data.responses, &covariates).unwrap();
        assert_derivatives_match_finite_differences(
            &mut Discrepancy { statistics: &statistics, anchor: &[1, 3] },
            &[0.5, 0.6, 0.4, 0.7, 0.3, 0.2, -0.1],
        );
    }
}
