//! Minimises a factor model's discrepancy from the observed moments, by Gauss-Newton steps.

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

use super::continuous::NormalDiscrepancy;
use super::information::InverseInformation;
use super::moments::{MomentWeights, ObservedMoments};
use super::partition::ParameterPartition;
use super::sparse::SparseMatrix;
use super::{FactorParameter, MomentData, ScaleParameter};
use crate::models::EstimationStatus;
use crate::numeric::linalg::{LinearSolver, select_entries};
use crate::numeric::newton::{NewtonOptions, Objective, maximize};

const NEWTON_OPTIONS: NewtonOptions = NewtonOptions::new(1e-10, 0.6);

/// For each parameter of each sample in turn, the index of its free parameter. Parameters with the same index are equal.
/// One without an index is fixed: at 1 if it is a variance, and otherwise at 0.
pub type ParameterMap = Vec<Option<usize>>;

/// The constraints of a model.
#[derive(Clone, PartialEq)]
pub struct FactorModel {
    pub scale: ScaleParameter,
    /// The indices must be consecutive from 0.
    pub map: ParameterMap,
}

impl FactorModel {
    pub fn count_free_parameters(&self) -> usize {
        self.map.iter().flatten().max().map_or(0, |last| last + 1)
    }

    /// Copies `free_values` to the entries of `values` that are not fixed.
    fn write_values(&self, free_values: &[f64], values: &mut [f64]) {
        izip!(values, &self.map).for_each(|(value, index)| *value = index.map_or(*value, |index| free_values[index]));
    }
}

/// One sample's model at some values.
pub(super) struct SampleEvaluation {
    /// The sample's term of the unscaled chi-square.
    discrepancy: f64,
    pub implied_moments: Vec<f64>,
    jacobian: SparseMatrix,
    pub whitened_residuals: Vec<f64>,
    /// The gradient of minus half the discrepancy, with respect to the sample's values.
    gradient: DVector<f64>,
    /// The root of the weight matrix, unless that is diagonal.
    pub root: Option<DMatrix<f64>>,
}

/// A fitted model.
pub struct FactorFit {
    pub model: FactorModel,
    /// The parameters of each sample in turn.
    pub values: Vec<f64>,
    pub(super) samples: Vec<SampleEvaluation>,
}

impl FactorFit {
    /// The unscaled chi-square.
    pub(super) fn sum_discrepancies(&self) -> f64 {
        self.samples.iter().map(|sample| sample.discrepancy).sum()
    }

    /// The Jacobian whose rows are the moments of each sample in turn, and whose columns are [`Self::values`].
    pub(super) fn build_jacobian(&self) -> SparseMatrix {
        self.stack_samples(|index, offset, output| {
            for row in self.samples[index].jacobian.rows() {
                output.push_row(row.iter().map(|&(column, value)| (offset + column, value)));
            }
        })
    }

    /// [`Self::build_jacobian`], whitened.
    pub(super) fn build_whitened_jacobian(&self, data: &MomentData) -> SparseMatrix {
        self.stack_samples(|index, offset, output| {
            let SampleEvaluation { jacobian, root, .. } = &self.samples[index];
            if let MomentWeights::Diagonal(weights) = &data.samples[index].weights {
                for (row, weight) in jacobian.rows().zip(weights) {
                    output.push_row(row.iter().map(|&(column, value)| (offset + column, weight * value)));
                }
            } else if let Some(root) = root {
                for row in jacobian.premultiply(root).row_iter() {
                    output.push_row((offset..).zip(row.iter().copied()).filter(|(_, value)| *value != 0.0));
                }
            }
        })
    }

    /// `push_rows` receives the index of each sample and of its first value.
    fn stack_samples(&self, push_rows: impl Fn(usize, usize, &mut SparseMatrix)) -> SparseMatrix {
        let count = self.samples.len();
        let mut matrix = SparseMatrix::with_capacity(count * self.samples[0].implied_moments.len(), self.values.len());
        (0..count).for_each(|index| push_rows(index, index * self.values.len() / count, &mut matrix));
        matrix
    }
}

/// Minus half the discrepancy, as a function of the free parameters.
struct FactorDiscrepancy<'a> {
    data: &'a MomentData,
    fit: FactorFit,
}

impl Objective for FactorDiscrepancy<'_> {
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        let FactorFit { model, values, samples } = &mut self.fit;
        model.write_values(x, values);
        *samples = self.data.evaluate_model(values, model.scale)?;
        gradient.fill(0.0);
        for (index, derivative) in model.map.iter().zip(samples.iter().flat_map(|sample| sample.gradient.as_slice())) {
            index.iter().for_each(|&index| gradient[index] += derivative);
        }
        Some(-0.5 * self.fit.sum_discrepancies())
    }

    fn information(&mut self, x: &[f64]) -> DMatrix<f64> {
        let jacobian = self.fit.build_whitened_jacobian(self.data);
        let jacobian = jacobian.select(0..jacobian.row_count(), x.len(), |index| self.fit.model.map[index]);
        jacobian.compute_cross_product(&jacobian)
    }
}

impl MomentData {
    /// Fits `model`, starting from `previous` if that has the same parameterisation.
    pub fn fit_model(&self, model: FactorModel, previous: Option<&FactorFit>) -> Result<FactorFit, EstimationStatus> {
        let previous = previous.filter(|previous| previous.model.scale == model.scale);
        let initial_values =
            previous.map_or_else(|| self.compute_initial_values(model.scale), |fit| fit.values.clone());
        let (mut sums, mut counts) =
            (vec![0.0; model.count_free_parameters()], vec![0.0; model.count_free_parameters()]);
        for (index, value) in model.map.iter().zip(initial_values).filter_map(|(index, value)| Some(((*index)?, value)))
        {
            (sums[index], counts[index]) = (sums[index] + value, counts[index] + 1.0);
        }
        let mut free_values = sums.iter().zip(counts).map(|(sum, count)| sum / count).collect_vec();
        let get_fixed_value = |parameter: &FactorParameter| match *parameter {
            FactorParameter::Scale(_) => 1.0,
            FactorParameter::FactorCovariance(first, second) => f64::from(first == second),
            _ => 0.0,
        };
        let mut values =
            self.structure.parameters.iter().map(get_fixed_value).collect_vec().repeat(self.sample_count());
        model.write_values(&free_values, &mut values);
        let samples = self.evaluate_model(&values, model.scale).ok_or(EstimationStatus::NotConverged)?;
        let (partition, fit) = (ParameterPartition::new(self, &model), FactorFit { model, values, samples });
        let jacobians = partition.split_jacobian(&fit.build_whitened_jacobian(self));
        let compute_step = InverseInformation::new(partition, &jacobians)
            .map(|inverse| move |_: &FactorDiscrepancy, gradient: &mut [f64]| inverse.arrow.solve(gradient));
        let initial_hessian = compute_step.as_ref().map(|function| function as _);
        let mut objective = FactorDiscrepancy { data: self, fit };
        maximize(&mut objective, &mut free_values, initial_hessian, NEWTON_OPTIONS)?;
        Ok(objective.fit)
    }

    /// Returns `None` if `values` imply invalid moments.
    fn evaluate_model(&self, values: &[f64], scale: ScaleParameter) -> Option<Vec<SampleEvaluation>> {
        let evaluate_sample = |(sample, values): (&ObservedMoments, &[f64])| {
            let (implied_moments, jacobian) = self.structure.compute_moments(values, scale)?;
            let (discrepancy, whitened_residuals, weighted_residuals, root): (f64, Vec<f64>, Vec<f64>, _) =
                match &sample.weights {
                    MomentWeights::Diagonal(weights) => {
                        let terms = izip!(&sample.values, &implied_moments, weights);
                        let whitened =
                            terms.map(|(observed, implied, weight)| weight * (observed - implied)).collect_vec();
                        let weighted = izip!(&whitened, weights).map(|(residual, weight)| residual * weight).collect();
                        (whitened.iter().map(|residual| residual * residual).sum(), whitened, weighted, None)
                    }
                    MomentWeights::Normal(weight) => {
                        let NormalDiscrepancy { value, residuals, root } = NormalDiscrepancy::new(
                            &sample.values,
                            &implied_moments,
                            self.structure.factors.len(),
                            *weight,
                        )?;
                        let whitened = &root * DVector::from(residuals);
                        (value, whitened.as_slice().to_vec(), root.tr_mul(&whitened).as_slice().to_vec(), Some(root))
                    }
                };
            let gradient = jacobian.sum_weighted_rows(&weighted_residuals);
            Some(SampleEvaluation { discrepancy, implied_moments, jacobian, whitened_residuals, gradient, root })
        };
        self.samples.iter().zip(values.chunks(self.structure.parameters.len())).map(evaluate_sample).collect()
    }

    /// The same loadings in every sample, from the first principal component of each factor's variables.
    fn compute_initial_values(&self, scale: ScaleParameter) -> Vec<f64> {
        let structure = &self.structure;
        let matrices = (0..self.sample_count()).map(|sample| self.build_covariance_matrix(sample));
        let covariance = matrices.sum::<DMatrix<f64>>() / self.sample_count() as f64;
        let mut loadings = DMatrix::zeros(structure.factors.len(), structure.factor_count());
        for factor in 0..structure.factor_count() {
            let variables = structure.factors.iter().positions(|&other| other == factor).collect_vec();
            let eigen = select_entries(&covariance, &variables, &variables).symmetric_eigen();
            let direction = eigen.eigenvectors.column(eigen.eigenvalues.imax()).into_owned();
            // The first variable decides under balanced keying, so that a factor has the same sign at every time.
            let sign = (direction.sum() + direction[0]).signum();
            izip!(&variables, &direction).for_each(|(&variable, entry)| {
                loadings[(variable, factor)] = 0.85 * sign * entry * eigen.eigenvalues.max().sqrt()
            });
        }
        let products = loadings.tr_mul(&covariance) * &loadings;
        let get_loading = |variable: usize| loadings[(variable, structure.factors[variable])];
        let get_residual = |variable: usize| covariance[(variable, variable)] - get_loading(variable).powi(2);
        let is_theta = structure.is_ordinal() && scale == ScaleParameter::Residual;
        let get_sd = |variable: usize| if is_theta { get_residual(variable).max(0.1).sqrt().recip() } else { 1.0 };
        let list_values = |moments: &[f64]| {
            let mut thresholds = moments.iter();
            let compute_value = |parameter: &FactorParameter| match *parameter {
                FactorParameter::Threshold(variable, _) => {
                    thresholds.next().map_or(0.0, |threshold| threshold * get_sd(variable))
                }
                FactorParameter::Intercept(variable) if !structure.is_ordinal() => moments[variable],
                FactorParameter::Loading(variable) => get_loading(variable) * get_sd(variable),
                FactorParameter::Scale(variable) => {
                    if structure.is_ordinal() {
                        1.0
                    } else {
                        get_residual(variable)
                    }
                }
                FactorParameter::FactorCovariance(first, second) if first == second => 1.0,
                FactorParameter::FactorCovariance(first, second) => {
                    products[(first, second)] / (products[(first, first)] * products[(second, second)]).sqrt()
                }
                _ => 0.0,
            };
            structure.parameters.iter().map(compute_value).collect_vec()
        };
        self.samples.iter().flat_map(|sample| list_values(&sample.values)).collect()
    }

    /// Whether every residual variance of `fit` is positive, and every factor covariance matrix positive definite.
    pub fn is_admissible(&self, fit: &FactorFit) -> bool {
        let (structure, count) = (&self.structure, self.structure.factor_count());
        fit.values.chunks(structure.parameters.len()).all(|values| {
            let has_residual = |variable: usize| {
                structure.compute_variance(values, fit.model.scale, variable).0
                    > structure.compute_common_covariance(values, variable, variable).0
            };
            let factor_covariance =
                DMatrix::from_fn(count, count, |row, column| values[structure.locate_covariance(row, column)]);
            (0..structure.factors.len()).all(has_residual) && factor_covariance.cholesky().is_some()
        })
    }
}
