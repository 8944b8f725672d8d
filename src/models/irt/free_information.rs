//! Assembles and factorises the information about the free parameters.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::layout::ParameterLayout;
use super::metric::MetricInformation;
use super::parameters::FreeParameter;
use super::priors::{PriorTerm, add_prior_information};
use crate::numeric::arrow::ArrowInverse;
use crate::numeric::linalg::{Cholesky, LinearSolver, get_column, select_entries};
use crate::numeric::simd::add_scaled;

/// With fewer focal groups, or if most parameters are shared, a dense factorisation is faster than block elimination.
const MIN_ELIMINATED_GROUP_COUNT: usize = 4;

/// The columns from `first_column` on of the information about `free_parameters`, from each group's information and
/// the priors.
pub(super) fn assemble_information(
    layout: &ParameterLayout,
    group_information: &[DMatrix<f64>],
    prior_terms: &[PriorTerm],
    free_parameters: &[FreeParameter],
    first_column: usize,
) -> DMatrix<f64> {
    let (rows, columns) = (free_parameters, &free_parameters[first_column..]);
    let (parameter_count, group_count) = (layout.parameter_count(), group_information.len());
    let mut matrix = DMatrix::zeros(rows.len(), columns.len());
    let mut pooled_column = vec![0.0; parameter_count];
    let get_source = |group: usize, index: usize| get_column(&group_information[group], index);
    for (entries, column) in matrix.as_mut_slice().chunks_mut(rows.len()).zip(columns) {
        let (groups, indices) = (column.group_range(group_count), column.iter_indices(layout).collect_vec());
        pooled_column.fill(0.0);
        for group in groups.clone() {
            indices.iter().for_each(|&index| add_scaled(&mut pooled_column, 1.0, get_source(group, index)));
        }
        for (entry, &row) in entries.iter_mut().zip(rows) {
            *entry = match row {
                FreeParameter::Shared(index) => pooled_column[index],
                FreeParameter::GroupSpecific { group, index: row_index } if groups.contains(&group) => {
                    indices.iter().map(|&index| get_source(group, index)[row_index]).sum()
                }
                FreeParameter::GroupSpecific { .. } => 0.0,
                FreeParameter::CommonSlope => row.sum_derivatives(layout, &pooled_column),
            };
        }
    }
    add_prior_information(prior_terms, &mut matrix, |position| position);
    matrix
}

/// Factorises the `information` about `free_parameters`; `None` if it is not positive definite. With a `metric`, the
/// solutions keep the metric.
pub(super) fn build_information_solver(
    layout: &ParameterLayout,
    free_parameters: &[FreeParameter],
    information: &DMatrix<f64>,
    metric: Option<&MetricInformation>,
) -> Option<Box<dyn LinearSolver>> {
    // The metric involves the reference group's parameters, so they count as shared.
    let mut blocks = vec![Vec::new()];
    for (index, parameter) in free_parameters.iter().enumerate() {
        let group = if let FreeParameter::GroupSpecific { group, .. } = *parameter { group } else { 0 };
        blocks.resize(blocks.len().max(group + 1), Vec::new());
        blocks[group].push(index);
    }
    let shared = blocks.remove(0);
    let select_penalized = |indices: &[usize]| {
        let mut matrix = select_entries(information, indices, indices);
        let parameters = indices.iter().map(|&index| free_parameters[index]).collect_vec();
        metric.inspect(|metric| metric.add_penalty(layout, &parameters, &mut matrix));
        matrix
    };
    if blocks.len() < MIN_ELIMINATED_GROUP_COUNT || free_parameters.len() < 2 * shared.len() {
        let penalized = metric.map(|_| select_penalized(&(0..free_parameters.len()).collect_vec()));
        return Some(Box::new(Cholesky::new(penalized.as_ref().unwrap_or(information))?));
    }
    let select_block = |local: Vec<usize>| {
        let parts = [&local, &shared].map(|columns| select_entries(information, &local, columns));
        (local, parts)
    };
    Some(Box::new(ArrowInverse::new(shared.clone(), select_penalized(&shared), blocks.into_iter().map(select_block))?))
}
