//! The interface between the estimator and one item's response model.
//!
//! An item with K categories has a slope a, an intercept d for each of its K - 1 steps, and then any auxiliary
//! parameters. Its probabilities depend on theta only through the linear predictors a theta + d. A derivative with
//! respect to the slope is therefore theta times the sum of those with respect to the intercepts, and the estimator
//! applies that rule itself.
//!
//! Every table is a row-major slice with one column per node.

use crate::numeric::distributions::{normal_pdf, normal_quantile};
use crate::numeric::simd::{add_elementwise_products, add_scaled, exp};

/// The ratio of a logistic slope to the equivalent normal-ogive slope.
const LOGISTIC_SCALE: f64 = 1.75;

/// The bound of the argument of [`exp`]. With it, [`ItemValues::write_inverse_odds`] cannot overflow.
const MAX_INTERCEPT: f64 = 230.0;

/// The function of one of an item's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ParameterRole {
    Slope,
    Intercept,
    /// A parameter outside the linear predictors, such as a guessing logit. By default it is equal across groups.
    Auxiliary,
}

/// One item's parameter values in one group.
#[derive(Clone, Copy)]
pub(super) struct ItemValues<'a> {
    pub slope: f64,
    pub intercepts: &'a [f64],
    pub auxiliary: &'a [f64],
}

impl ItemValues<'_> {
    /// Writes a theta + d for each step.
    #[inline(always)]
    pub fn write_linear_predictors(self, theta: &[f64], output: &mut [f64]) {
        for (row, intercept) in output.chunks_exact_mut(theta.len()).zip(self.intercepts) {
            row.iter_mut().zip(theta).for_each(|(predictor, theta)| *predictor = self.slope * theta + intercept);
        }
    }

    /// Writes exp(-a theta - d) for each step, with one exponential per node.
    #[inline(always)]
    pub fn write_inverse_odds(self, theta: &[f64], output: &mut [f64]) {
        let compute_factor = |intercept: f64| libm::exp(-intercept.clamp(-MAX_INTERCEPT, MAX_INTERCEPT));
        let Some((&first_intercept, later_intercepts)) = self.intercepts.split_first() else { return };
        let (first_row, later_rows) = output.split_at_mut(theta.len());
        first_row.iter_mut().zip(theta).for_each(|(exponent, theta)| *exponent = -self.slope * theta);
        exp(first_row);
        for (row, &intercept) in later_rows.chunks_exact_mut(theta.len()).zip(later_intercepts) {
            let factor = compute_factor(intercept);
            row.iter_mut().zip(&*first_row).for_each(|(odds, exponential)| *odds = factor * exponential);
        }
        let factor = compute_factor(first_intercept);
        first_row.iter_mut().for_each(|odds| *odds *= factor);
    }
}

/// The classical statistics from which an item's initial values are computed.
pub(super) struct ItemStatistics<'a> {
    pub category_counts: &'a [usize],
    pub mean: f64,
    pub sd: f64,
    /// The Pearson correlation with the first principal axis.
    pub loading: f64,
}

/// A derivative of a log-probability as a function of theta: `constant - weight * basis[basis_index]`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ScoreTerm {
    pub constant: f64,
    pub weight: f64,
    pub basis_index: usize,
}

/// The input of [`ItemModel::write_curvature`].
#[derive(Clone, Copy)]
pub(super) struct CurvatureInput<'a> {
    /// Two of the item's parameter indices, in non-decreasing order. Neither is the slope's index, 0.
    pub parameters: [usize; 2],
    /// The basis of [`ItemModel::write_node_values`].
    pub basis: &'a [f64],
    /// The expected count of each category.
    pub counts: &'a [f64],
}

/// One item's category probabilities and their derivatives. Parameter indices start at the item's slope.
pub(super) trait ItemModel {
    fn auxiliary_count(&self) -> usize {
        0
    }

    #[inline(always)]
    fn parameter_count(&self, category_count: usize) -> usize {
        category_count + self.auxiliary_count()
    }

    #[inline(always)]
    fn parameter_role(&self, category_count: usize, parameter: usize) -> ParameterRole {
        match parameter {
            0 => ParameterRole::Slope,
            _ if parameter < category_count => ParameterRole::Intercept,
            _ => ParameterRole::Auxiliary,
        }
    }

    /// The number of rows in the basis of [`Self::write_node_values`].
    fn basis_count(&self, category_count: usize) -> usize;

    /// Whether every category has a positive probability.
    fn is_admissible(&self, item: ItemValues) -> bool;

    /// Whether every category's probability is log-concave in theta, for all admissible values. Enables node windows.
    fn is_log_concave(&self) -> bool;

    /// Whether the scores of any two categories differ by a linear function of theta. Enables three-node pair counts.
    fn has_linear_score_differences(&self, category_count: usize) -> bool;

    /// Initial values of all parameters, for a standard normal latent trait.
    fn compute_initial_values(&self, statistics: &ItemStatistics) -> Vec<f64>;

    /// Writes P(X = k) for each category k, with a small relative error even in the tails. Also writes `basis`, the
    /// functions of theta to which the [`ScoreTerm`]s refer.
    fn write_node_values(&self, item: ItemValues, theta: &[f64], probabilities: &mut [f64], basis: &mut [f64]);

    /// Writes P(X >= k) for each category k from 1.
    fn write_cumulative_probabilities(&self, item: ItemValues, theta: &[f64], output: &mut [f64]);

    /// The derivative of log P(X = `category`) with respect to `parameter`, which is not the slope.
    fn compute_score_term(&self, item: ItemValues, category: usize, parameter: usize) -> ScoreTerm;

    /// Whether [`Self::write_curvature`] can be non-zero for these [`CurvatureInput::parameters`].
    fn has_curvature(&self, _parameters: [usize; 2]) -> bool {
        true
    }

    /// Writes, at each node, the sum over the categories of the expected count times the negative second derivative of
    /// the log-probability. `buffer` is scratch space of the same length as `output`.
    fn write_curvature(&self, item: ItemValues, input: CurvatureInput, buffer: &mut [f64], output: &mut [f64]);

    /// The slope of the logistic curve that is as steep as the item's curves. It limits the spacing of the nodes.
    fn compute_effective_slope(&self, item: ItemValues, _basis: &[f64], _node_count: usize) -> f64 {
        item.slope.abs()
    }
}

/// The logistic slope and intercepts of the normal-ogive model that reproduces `cumulative_proportions` and the item's
/// `covariance` with a standard normal trait (Olsson, Drasgow & Dorans 1982).
pub(super) fn estimate_normal_ogive(cumulative_proportions: &[f64], covariance: f64) -> Vec<f64> {
    let probits: Vec<f64> =
        cumulative_proportions.iter().map(|proportion| normal_quantile(proportion.clamp(1e-9, 1.0 - 1e-9))).collect();
    let density_sum: f64 = probits.iter().map(|&probit| normal_pdf(probit)).sum();
    let loading = (covariance / density_sum).clamp(-0.9, 0.9);
    let scale = LOGISTIC_SCALE / (1.0 - loading * loading).sqrt();
    [loading].iter().chain(&probits).map(|value| value * scale).collect()
}

/// [`ItemModel::write_curvature`] for a model whose basis is its cumulative probabilities C, and whose negative second
/// derivative for the steps `low <= high` is `constant + weight * (1 - C[low]) * C[high]`. `get_coefficients` maps a
/// category and the two steps to (constant, weight).
#[inline(always)]
pub(super) fn write_cumulative_curvature(
    input: CurvatureInput,
    buffer: &mut [f64],
    output: &mut [f64],
    get_coefficients: impl Fn(usize, [usize; 2]) -> (f64, f64),
) {
    let (steps, node_count) = (input.parameters.map(|parameter| parameter - 1), output.len());
    output.fill(0.0);
    buffer.fill(0.0);
    for (category, counts) in input.counts.chunks_exact(node_count).enumerate() {
        let (constant, weight) = get_coefficients(category, steps);
        for (sum, coefficient) in [(&mut *output, constant), (&mut *buffer, weight)] {
            if coefficient != 0.0 {
                add_scaled(sum, coefficient, counts);
            }
        }
    }
    let [low, high] = steps.map(|step| &input.basis[step * node_count..][..node_count]);
    buffer.iter_mut().zip(low).for_each(|(count, cumulative)| *count *= 1.0 - cumulative);
    add_elementwise_products(output, buffer, high);
}
