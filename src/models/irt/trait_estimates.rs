//! Trait estimates from fixed item parameters. They do not depend on a person's group.

use itertools::Itertools;

use super::eap::{EapEstimate, LikelihoodTable, compute_fixed_eap_scores};
use super::item_parameters::ItemParameters;
use crate::data::{MISSING, Responses};
use crate::numeric::simd::add_scaled;

/// The spacing of the grid, in standard deviations of the prior.
const GRID_SPACING: f64 = 0.04;

/// The number of nodes on each side of 0.
const HALF_NODE_COUNT: i32 = 175;

/// The nodes at which a likelihood is evaluated, and the unnormalised standard normal density at each.
pub fn build_scoring_grid() -> (Vec<f64>, Vec<f64>) {
    let theta = (-HALF_NODE_COUNT..=HALF_NODE_COUNT).map(|node| GRID_SPACING * f64::from(node));
    theta.map(|theta| (theta, libm::exp(-0.5 * theta * theta))).unzip()
}

/// The EAP estimate of each of `persons` under a standard normal prior.
pub fn estimate_eap(items: &[ItemParameters], responses: &Responses, persons: &[usize]) -> Vec<EapEstimate> {
    let (theta, prior) = build_scoring_grid();
    compute_fixed_eap_scores(items, responses, persons.iter().copied(), (&theta, &prior))
}

/// The weighted likelihood estimate of each of `persons` (Warm 1989), with the standard error from the test information.
/// As in mirt, the weight is the root of the information. Every person must have a response.
pub fn estimate_wle(items: &[ItemParameters], responses: &Responses, persons: &[usize]) -> Vec<EapEstimate> {
    let theta = build_scoring_grid().0;
    let item_information = items.iter().map(|item| item.compute_information(&theta)).collect_vec();
    let (table, mut estimates) = (LikelihoodTable::new(items, &theta), vec![EapEstimate::default(); persons.len()]);
    let list_observed = |&index: &usize| {
        (0..items.len()).map(|item| responses.item_responses(item)[persons[index]] != MISSING).collect_vec()
    };
    for (is_observed, indices) in (0..persons.len()).into_group_map_by(list_observed) {
        let mut weights = vec![0.0; theta.len()];
        for item in is_observed.iter().positions(|&is_observed| is_observed) {
            add_scaled(&mut weights, 1.0, &item_information[item]);
        }
        weights.iter_mut().for_each(|information| *information = information.sqrt());
        let mut visited_count = 0;
        table.visit_posteriors(responses, indices.iter().map(|&index| persons[index]), &weights, |posterior| {
            estimates[indices[visited_count]] = interpolate_mode(posterior, &theta, &weights);
            visited_count += 1;
        });
    }
    estimates
}

/// The vertex of the parabola through the log-posterior at its three highest nodes.
fn interpolate_mode(posterior: &[f64], theta: &[f64], root_information: &[f64]) -> EapEstimate {
    let node = posterior.iter().position_max_by(|left, right| left.total_cmp(right)).unwrap_or(0);
    let node = node.clamp(1, theta.len() - 2);
    let [left, center, right] = [node - 1, node, node + 1].map(|node| libm::log(posterior[node]));
    let offset = (0.5 * (right - left) / (2.0 * center - left - right).max(f64::MIN_POSITIVE)).clamp(-1.0, 1.0);
    let slope = 0.5 * (root_information[node + 1] - root_information[node - 1]);
    EapEstimate { mean: theta[node] + GRID_SPACING * offset, sd: (root_information[node] + offset * slope).recip() }
}
