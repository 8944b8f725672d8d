//! Ordinal regression with a cumulative link (McCullagh 1980): P(X >= k) = F(x' slopes - threshold_k).

use nalgebra::DMatrix;

use super::EstimationStatus;
use crate::numeric::distributions::{normal_interval_probability, normal_pdf, normal_quantile};
use crate::numeric::linalg::{Cholesky, LinearSolver};
use crate::numeric::newton::{NewtonOptions, Objective, maximize};

/// A slope's variance times its predictor's squared range above which the data are considered separated.
const MAX_SCALED_VARIANCE: f64 = 1e8;

/// The distribution of the latent residual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkFunction {
    /// Standard normal.
    Probit,
    /// Standard logistic.
    Logit,
}

/// The persons who have the same predictors and the same response.
#[derive(Clone, Copy, Debug)]
pub struct OrdinalObservation<'a> {
    /// Their predictors. Only as many are used as the regression has slopes.
    pub predictors: &'a [f64],
    /// Their response category.
    pub category: usize,
    /// Their number or total weight, which need not be an integer.
    pub count: f64,
}

/// The interval of the latent residual that produces an observation's category.
#[derive(Clone, Copy, Debug, Default)]
pub struct CategoryInterval {
    /// Its lower and upper bound; infinite for the first and the last category.
    pub bounds: [f64; 2],
    /// Its probability.
    pub probability: f64,
    /// The density at each bound.
    pub density: [f64; 2],
    /// The derivative of the density at each bound.
    density_derivative: [f64; 2],
}

impl CategoryInterval {
    #[inline]
    fn new(link: LinkFunction, bounds: [f64; 2]) -> Self {
        // `lower` and `upper` are each the density and its derivative.
        let (probability, [lower, upper]) = match link {
            LinkFunction::Probit => {
                let evaluate_density = |z: f64| {
                    if !z.is_finite() {
                        return (0.0, 0.0);
                    }
                    let density = normal_pdf(z);
                    (density, -z * density)
                };
                (normal_interval_probability(bounds[0], bounds[1]), bounds.map(evaluate_density))
            }
            LinkFunction::Logit => {
                // Both tail probabilities are computed, so that the difference of the smaller two can be used.
                let tails = bounds.map(|z| {
                    let odds = if z.is_finite() { libm::exp(-z.abs()) } else { 0.0 };
                    let larger_tail = 1.0 / (1.0 + odds);
                    if z < 0.0 { (odds * larger_tail, larger_tail) } else { (larger_tail, odds * larger_tail) }
                });
                let probability =
                    if bounds[0] + bounds[1] > 0.0 { tails[0].1 - tails[1].1 } else { tails[1].0 - tails[0].0 };
                (probability, tails.map(|(cdf, survival)| (cdf * survival, cdf * survival * (survival - cdf))))
            }
        };
        Self { bounds, probability, density: [lower.0, upper.0], density_derivative: [lower.1, upper.1] }
    }

    /// The derivatives of the log-probability with respect to the lower and the upper bound.
    #[inline]
    pub fn compute_bound_scores(&self) -> [f64; 2] {
        [-self.density[0] / self.probability, self.density[1] / self.probability]
    }
}

/// Applies the chain rule to the derivatives with respect to an observation's two bounds, and adds the result to `sums`:
/// the derivatives with respect to the thresholds and then the slopes.
#[inline]
pub fn accumulate_parameter_derivatives(
    sums: &mut [f64],
    threshold_count: usize,
    category: usize,
    predictors: &[f64],
    [d_lower, d_upper]: [f64; 2],
) {
    let (threshold_sums, slope_sums) = sums.split_at_mut(threshold_count);
    if category > 0 {
        threshold_sums[category - 1] += d_lower;
    }
    if let Some(sum) = threshold_sums.get_mut(category) {
        *sum += d_upper;
    }
    slope_sums.iter_mut().zip(predictors).for_each(|(sum, predictor)| *sum -= predictor * (d_lower + d_upper));
}

/// The maximum likelihood estimates of a regression.
#[derive(Clone, Debug)]
pub struct OrdinalRegression {
    /// The thresholds, in ascending order.
    pub thresholds: Vec<f64>,
    /// One slope for each predictor.
    pub slopes: Vec<f64>,
    /// The log-likelihood.
    pub loglik: f64,
    /// Each slope's sampling variance, from the observed information.
    pub variances: Vec<f64>,
    /// Each observation's interval at the estimates.
    pub intervals: Vec<CategoryInterval>,
    information: Cholesky,
}

impl OrdinalRegression {
    /// The columns of the inverse information for the last `slope_count` slopes. A column times a person's scores is
    /// their influence on that slope.
    pub fn invert_last_columns(&self, slope_count: usize) -> DMatrix<f64> {
        let parameter_count = self.thresholds.len() + self.slopes.len();
        self.information.inverse().columns(parameter_count - slope_count, slope_count).into_owned()
    }

    /// The scores of one person in `observation`, which has this `index` among those of the fit.
    pub fn compute_scores(&self, index: usize, observation: &OrdinalObservation) -> Vec<f64> {
        let (threshold_count, bound_scores) = (self.thresholds.len(), self.intervals[index].compute_bound_scores());
        let mut scores = vec![0.0; threshold_count + self.slopes.len()];
        accumulate_parameter_derivatives(
            &mut scores,
            threshold_count,
            observation.category,
            observation.predictors,
            bound_scores,
        );
        scores
    }
}

/// Fits the first `predictor_count` predictors to `observations`, in which every category must occur.
/// `initial_values` is the thresholds and the slopes, for example of a nested model; further slopes start at zero.
pub fn fit_ordinal_regression(
    link: LinkFunction,
    observations: &[OrdinalObservation],
    category_count: usize,
    predictor_count: usize,
    initial_values: Option<(&[f64], &[f64])>,
) -> Result<OrdinalRegression, EstimationStatus> {
    let threshold_count = category_count - 1;
    let mut parameters = vec![0.0; threshold_count + predictor_count];
    match initial_values {
        Some((thresholds, slopes)) => {
            parameters
                .iter_mut()
                .zip(thresholds.iter().chain(slopes))
                .for_each(|(parameter, value)| *parameter = *value);
        }
        None => write_marginal_thresholds(link, observations, &mut parameters[..threshold_count]),
    }
    let intervals = Vec::with_capacity(observations.len());
    let mut likelihood = OrdinalLikelihood { link, observations, threshold_count, intervals };
    let options = NewtonOptions::new(1e-15, 0.0);
    let loglik = maximize(&mut likelihood, &mut parameters, None, options);

    // Under separation the likelihood is asymptotically flat, so the information is singular or a variance is huge.
    let Some(information) = Cholesky::new(&likelihood.information(&parameters)) else {
        let has_perfect_prediction = likelihood.intervals.iter().any(|interval| interval.probability > 1.0 - 1e-9);
        return Err(if has_perfect_prediction {
            EstimationStatus::Separation
        } else {
            EstimationStatus::NotIdentified
        });
    };
    let compute_variance = |predictor: usize| {
        let mut column = vec![0.0; parameters.len()];
        column[threshold_count + predictor] = 1.0;
        information.solve(&mut column);
        column[threshold_count + predictor]
    };
    let variances: Vec<f64> = (0..predictor_count).map(compute_variance).collect();
    let is_separating = |predictor: usize| {
        let values = observations.iter().map(|observation| observation.predictors[predictor]);
        let range = values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min);
        variances[predictor] * range.powi(2) > MAX_SCALED_VARIANCE
    };
    if (0..predictor_count).any(is_separating) {
        return Err(EstimationStatus::Separation);
    }
    let slopes = parameters.split_off(threshold_count);
    Ok(OrdinalRegression {
        thresholds: parameters,
        slopes,
        loglik: loglik?,
        variances,
        intervals: likelihood.intervals,
        information,
    })
}

/// Writes the thresholds of the model without predictors. `thresholds` must be zero on entry.
fn write_marginal_thresholds(link: LinkFunction, observations: &[OrdinalObservation], thresholds: &mut [f64]) {
    let total: f64 = observations.iter().map(|observation| observation.count).sum();
    for observation in observations {
        if let Some(proportion) = thresholds.get_mut(observation.category) {
            *proportion += observation.count / total;
        }
    }
    let mut cumulative = 0.0;
    for entry in thresholds {
        cumulative = (cumulative + *entry).min(1.0);
        *entry = match link {
            LinkFunction::Probit => normal_quantile(cumulative),
            LinkFunction::Logit => libm::log(cumulative / (1.0 - cumulative)),
        };
    }
}

struct OrdinalLikelihood<'a> {
    link: LinkFunction,
    observations: &'a [OrdinalObservation<'a>],
    threshold_count: usize,
    /// Each observation's interval at the last evaluated point.
    intervals: Vec<CategoryInterval>,
}

impl Objective for OrdinalLikelihood<'_> {
    fn evaluate(&mut self, parameters: &[f64], gradient: &mut [f64]) -> Option<f64> {
        let (thresholds, slopes) = parameters.split_at(self.threshold_count);
        gradient.fill(0.0);
        self.intervals.clear();
        let mut loglik = 0.0;
        for &OrdinalObservation { predictors, category, count } in self.observations {
            let prediction: f64 = slopes.iter().zip(predictors).map(|(slope, predictor)| slope * predictor).sum();
            let lower = category.checked_sub(1).map_or(f64::NEG_INFINITY, |index| thresholds[index] - prediction);
            let upper = thresholds.get(category).map_or(f64::INFINITY, |threshold| threshold - prediction);
            let interval = CategoryInterval::new(self.link, [lower, upper]);
            loglik += count * libm::log(interval.probability);
            let scores = interval.compute_bound_scores().map(|score| count * score);
            accumulate_parameter_derivatives(gradient, self.threshold_count, category, predictors, scores);
            self.intervals.push(interval);
        }
        loglik.is_finite().then_some(loglik)
    }

    fn information(&mut self, parameters: &[f64]) -> DMatrix<f64> {
        let (parameter_count, threshold_count) = (parameters.len(), self.threshold_count);
        let mut information = DMatrix::zeros(parameter_count, parameter_count);
        for (&OrdinalObservation { predictors, category, count }, interval) in
            self.observations.iter().zip(&self.intervals)
        {
            let [lower, upper] = interval.compute_bound_scores();
            let ratios = interval.density_derivative.map(|derivative| derivative / interval.probability);
            // The two columns of the information about the bounds.
            let lower_column = [lower * lower + ratios[0], lower * upper].map(|term| count * term);
            let upper_column = [lower * upper, upper * upper - ratios[1]].map(|term| count * term);
            let mut add_to_column = |column: usize, terms: [f64; 2]| {
                let sums = &mut information.as_mut_slice()[column * parameter_count..][..parameter_count];
                accumulate_parameter_derivatives(sums, threshold_count, category, predictors, terms);
            };
            if category > 0 {
                add_to_column(category - 1, lower_column);
            }
            if category < threshold_count {
                add_to_column(category, upper_column);
            }
            for (column, predictor) in (threshold_count..parameter_count).zip(predictors) {
                add_to_column(column, [0, 1].map(|bound| -predictor * (lower_column[bound] + upper_column[bound])));
            }
        }
        information
    }
}

#[cfg(test)]
mod tests {
    use super::LinkFunction::{Logit, Probit};
    use super::*;
    use crate::numeric::newton::assert_derivatives_match_finite_differences;

    fn build_observations<'a>(rows: &[(&'a [f64], usize, f64)]) -> Vec<OrdinalObservation<'a>> {
        rows.iter().map(|&(predictors, category, count)| OrdinalObservation { predictors, category, count }).collect()
    }

    #[test]
    fn derivatives_match_finite_differences() {
        let observations = &build_observations(&[
            (&[0.0, 1.0], 0, 4.0),
            (&[1.0, -2.0], 1, 7.0),
            (&[1.0, 0.5], 2, 0.3),
            (&[0.0, 3.0], 1, 2.5),
        ]);
        for link in [Probit, Logit] {
            let mut likelihood = OrdinalLikelihood { link, observations, threshold_count: 2, intervals: Vec::new() };
            assert_derivatives_match_finite_differences(&mut likelihood, &[-0.4, 0.9, 0.3, -0.2]);
        }
    }

    #[test]
    fn two_by_two_table_gives_the_log_odds_ratio_and_woolf_variance() {
        let observations =
            build_observations(&[(&[0.0], 0, 30.0), (&[0.0], 1, 10.0), (&[1.0], 0, 12.0), (&[1.0], 1, 20.0)]);
        let fit = fit_ordinal_regression(Logit, &observations, 2, 1, None).unwrap();
        assert!((fit.slopes[0] - libm::log(5.0)).abs() < 1e-7);
        assert!((fit.variances[0] - (1.0 / 30.0 + 0.1 + 1.0 / 12.0 + 0.05)).abs() < 1e-7);
    }

    #[test]
    fn complete_and_quasi_complete_separation_are_detected() {
        let quasi_complete = build_observations(&[(&[0.0], 0, 30.0), (&[0.0], 1, 10.0), (&[1.0], 1, 20.0)]);
        let complete = build_observations(&[(&[1.0], 0, 3.0), (&[2.0], 0, 3.0), (&[3.0], 1, 3.0), (&[4.0], 1, 3.0)]);
        for (link, observations) in [(Logit, &quasi_complete), (Probit, &quasi_complete), (Logit, &complete)] {
            assert_eq!(
                fit_ordinal_regression(link, observations, 2, 1, None).unwrap_err(),
                EstimationStatus::Separation
            );
        }
    }
}
