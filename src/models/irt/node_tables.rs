//! One group's latent density and item response functions, tabulated at the nodes.

use super::grid::QuadratureGrid;
use super::item_model::ItemModel;
use super::latent_density::LatentDensity;
use super::layout::{ItemLayout, ParameterLayout};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{exp, run_vectorized};

/// The lower bound of a probability at a floor, where nearly all categories are impossible. It delays the underflow of
/// their product.
const MIN_FLOOR_PROBABILITY: f64 = 1e-20;

/// The prior weight of each node.
pub(super) fn compute_prior_weights(layout: &ParameterLayout, values: &[f64], grid: &QuadratureGrid) -> Vec<f64> {
    let mut weights = vec![0.0; grid.theta.len()];
    layout.latent_family.write_log_weights(&values[layout.latent_range()], &grid.theta, 1.0, &mut weights);
    exp(&mut weights);
    weights.iter_mut().zip(&*grid.spacings).for_each(|(weight, spacing)| *weight *= spacing);
    weights
}

/// Writes the probability of each of the response rows of `item`, which is 1 for a missing response, and appends the
/// basis functions of its scores to `basis`.
pub(super) fn tabulate_item(
    item: &ItemLayout,
    values: &[f64],
    grid: &QuadratureGrid,
    probabilities: &mut [f64],
    basis: &mut AlignedMatrix,
) {
    let (node_count, basis) = (grid.theta.len(), basis.append_zero_rows(item.basis_rows().len()));
    let (rows, missing_row) = probabilities.split_at_mut(item.category_count * node_count);
    run_vectorized(
        #[inline(always)]
        || {
            missing_row.fill(1.0);
            item.family.write_node_values(item.get_values(values), &grid.theta, rows, basis);
        },
    );
    if grid.has_floor {
        rows.iter_mut().step_by(node_count).for_each(|value| *value = value.max(MIN_FLOOR_PROBABILITY));
    }
}
