//! The graded response model (Samejima 1969): logit P(X >= k) = a theta + d_k.

use itertools::izip;

use super::item_model::{
    CurvatureInput, ItemModel, ItemStatistics, ItemValues, ScoreTerm, estimate_normal_ogive, write_cumulative_curvature,
};
use crate::numeric::simd::logistic;

/// The basis is the cumulative probabilities.
pub(super) struct GradedModel;

impl ItemModel for GradedModel {
    fn basis_count(&self, category_count: usize) -> usize {
        category_count - 1
    }

    #[inline(always)]
    fn is_admissible(&self, item: ItemValues) -> bool {
        item.intercepts.array_windows().all(|[first, second]| first > second)
    }

    fn is_log_concave(&self) -> bool {
        true
    }

    fn has_linear_score_differences(&self, category_count: usize) -> bool {
        category_count == 2
    }

    fn compute_initial_values(&self, statistics: &ItemStatistics) -> Vec<f64> {
        let counts = statistics.category_counts;
        let total = counts.iter().sum::<usize>() as f64;
        let proportions: Vec<f64> =
            (1..counts.len()).map(|category| counts[category..].iter().sum::<usize>() as f64 / total).collect();
        estimate_normal_ogive(&proportions, statistics.loading * statistics.sd)
    }

    /// Uses P(X = k) = P(X >= k) P(X < k + 1) (1 - exp(d_{k+1} - d_k)), which has no cancellation in the tails.
    #[inline(always)]
    fn write_node_values(&self, item: ItemValues, theta: &[f64], probabilities: &mut [f64], basis: &mut [f64]) {
        let (intercepts, node_count) = (item.intercepts, theta.len());
        item.write_inverse_odds(theta, basis);
        probabilities[..node_count].fill(1.0);
        for (step, basis_row) in basis.chunks_exact_mut(node_count).enumerate() {
            let factor = if step == 0 { 1.0 } else { -libm::expm1(intercepts[step] - intercepts[step - 1]) };
            let (row, next_row) = probabilities[step * node_count..].split_at_mut(node_count);
            for (probability, next_probability, value) in izip!(row, next_row, basis_row) {
                let cumulative = 1.0 / (1.0 + *value);
                *probability *= *value * cumulative * factor;
                (*next_probability, *value) = (cumulative, cumulative);
            }
        }
    }

    #[inline(always)]
    fn write_cumulative_probabilities(&self, item: ItemValues, theta: &[f64], output: &mut [f64]) {
        item.write_linear_predictors(theta, output);
        logistic(output);
    }

    #[inline(always)]
    fn compute_score_term(&self, item: ItemValues, category: usize, parameter: usize) -> ScoreTerm {
        let step = parameter - 1;
        let constant = if category == step + 1 {
            1.0 + differentiate_log_factor(item.intercepts, category)
        } else if category == step {
            -differentiate_log_factor(item.intercepts, category)
        } else {
            return ScoreTerm::default();
        };
        ScoreTerm { constant, weight: 1.0, basis_index: step }
    }

    fn has_curvature(&self, [low, high]: [usize; 2]) -> bool {
        high <= low + 1
    }

    fn write_curvature(&self, item: ItemValues, input: CurvatureInput, buffer: &mut [f64], output: &mut [f64]) {
        write_cumulative_curvature(input, buffer, output, |category, [low, high]| {
            if category < high || category > low + 1 {
                return (0.0, 0.0);
            }
            let derivative = differentiate_log_factor(item.intercepts, category);
            let curvature = derivative * (1.0 + derivative);
            if low == high { (curvature, 1.0) } else { (-curvature, 0.0) }
        });
    }
}

/// The derivative of log(1 - exp(-x)) at the difference x between the two intercepts of `category`. It is 0 for the
/// first and the last category, which have only one intercept.
#[inline(always)]
fn differentiate_log_factor(intercepts: &[f64], category: usize) -> f64 {
    let is_interior = category > 0 && category < intercepts.len();
    if is_interior { 1.0 / libm::expm1(intercepts[category - 1] - intercepts[category]) } else { 0.0 }
}
