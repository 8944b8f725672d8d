//! The three-parameter logistic model (Birnbaum 1968): P(X = 1) = c + (1 - c) F, with F = logistic(a theta + d).
//!
//! The auxiliary parameter is the logit of the guessing probability c. W = F / P(X = 1) is the probability
//! that a correct response is not a guess.

use itertools::izip;

use super::item_model::{CurvatureInput, ItemModel, ItemStatistics, ItemValues, ScoreTerm, estimate_normal_ogive};
use crate::numeric::distributions::{compute_logit, logistic_cdf};
use crate::numeric::simd::logistic;

const INITIAL_GUESSING: f64 = 0.2;

/// The basis is F, W and W - F.
pub(super) struct ThreeParameterModel;

impl ItemModel for ThreeParameterModel {
    #[inline(always)]
    fn auxiliary_count(&self) -> usize {
        1
    }

    fn basis_count(&self, _: usize) -> usize {
        3
    }

    #[inline(always)]
    fn is_admissible(&self, _: ItemValues) -> bool {
        true
    }

    fn is_log_concave(&self) -> bool {
        false
    }

    fn has_linear_score_differences(&self, _: usize) -> bool {
        false
    }

    /// The normal-ogive estimates, with the proportion correct and the covariance corrected for guessing.
    fn compute_initial_values(&self, statistics: &ItemStatistics) -> Vec<f64> {
        let proportion = statistics.category_counts[1] as f64 / statistics.category_counts.iter().sum::<usize>() as f64;
        let guessing = INITIAL_GUESSING.min(0.6 * proportion).max(1e-3);
        let covariance = statistics.loading * statistics.sd / (1.0 - guessing);
        let mut values = estimate_normal_ogive(&[(proportion - guessing) / (1.0 - guessing)], covariance);
        values.push(compute_logit(guessing));
        values
    }

    /// Uses P(X = 0) = (1 - c) F exp(-a theta - d) and W - F = W P(X = 0), which have no cancellation in the tails.
    #[inline(always)]
    fn write_node_values(&self, item: ItemValues, theta: &[f64], probabilities: &mut [f64], basis: &mut [f64]) {
        let [guessing, complement] = [item.auxiliary[0], -item.auxiliary[0]].map(logistic_cdf);
        let (incorrect, correct) = probabilities.split_at_mut(theta.len());
        let (curves, later_rows) = basis.split_at_mut(theta.len());
        let (weights, differences) = later_rows.split_at_mut(theta.len());
        item.write_inverse_odds(theta, incorrect);
        for (incorrect, correct, f, w, difference) in izip!(incorrect, correct, curves, weights, differences) {
            *f = 1.0 / (1.0 + *incorrect);
            *incorrect *= complement * *f;
            *correct = guessing + complement * *f;
            *w = *f / *correct;
            *difference = *w * *incorrect;
        }
    }

    #[inline(always)]
    fn write_cumulative_probabilities(&self, item: ItemValues, theta: &[f64], output: &mut [f64]) {
        item.write_linear_predictors(theta, output);
        logistic(output);
        let guessing = logistic_cdf(item.auxiliary[0]);
        output.iter_mut().for_each(|probability| *probability = guessing + (1.0 - guessing) * *probability);
    }

    #[inline(always)]
    fn compute_score_term(&self, item: ItemValues, category: usize, parameter: usize) -> ScoreTerm {
        if parameter == 1 {
            let (weight, basis_index) = if category == 0 { (1.0, 0) } else { (-1.0, 2) };
            return ScoreTerm { constant: 0.0, weight, basis_index };
        }
        let guessing = logistic_cdf(item.auxiliary[0]);
        match category {
            0 => ScoreTerm { constant: -guessing, weight: 0.0, basis_index: 0 },
            _ => ScoreTerm { constant: 1.0 - guessing, weight: 1.0 - guessing, basis_index: 1 },
        }
    }

    fn write_curvature(&self, item: ItemValues, input: CurvatureInput, _: &mut [f64], output: &mut [f64]) {
        let (c, node_count) = (logistic_cdf(item.auxiliary[0]), output.len());
        let curves = input.basis.iter().zip(&input.basis[node_count..]);
        let counts = input.counts.iter().zip(&input.counts[node_count..]);
        for (curvature, ((f, w), (incorrect, correct))) in output.iter_mut().zip(curves.zip(counts)) {
            let mixture_term = correct * w * (1.0 - w);
            *curvature = match input.parameters {
                [1, 1] => (incorrect + correct) * f * (1.0 - f) - mixture_term,
                [1, _] => (1.0 - c) * mixture_term,
                _ => (1.0 - c) * (c * (incorrect + correct * (1.0 - w)) - (1.0 - c) * mixture_term),
            };
        }
    }
}
