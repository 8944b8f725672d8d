//! Separates the changes in the metric of theta from the rest of a Newton step.
//!
//! Only the reference group's latent distribution fixes the origin and the unit of theta, so the information about them
//! is a small difference of large terms. A Hessian from another point gets it wrong, which slows the convergence. The
//! Hessian therefore takes the step at a fixed metric, and the metric changes along its tangents at the current point.
//! This is deflation (Nicolaides 1987), and the analogue of parameter expansion (Liu, Rubin & Wu 1998).

use nalgebra::{DMatrix, DVectorView, DVectorViewMut};

use super::item_model::ParameterRole;
use super::layout::ParameterLayout;
use super::parameters::{FreeParameter, IrtParameters, list_base_groups};
use crate::numeric::linalg::Cholesky;

/// The factor by which [`MetricInformation::add_penalty`] increases the information about the metric.
const PENALTY_FACTOR: f64 = 1e4;

/// The information about the reference group's latent parameters that are fixed: its mean, and usually its SD.
#[derive(Clone)]
pub(super) struct MetricInformation {
    /// Their information with each of the reference group's values.
    cross_information: DMatrix<f64>,
    /// The inverse of their own information.
    inverse: DMatrix<f64>,
}

impl MetricInformation {
    /// `information` is the reference group's. `None` if its block for the fixed parameters is not positive definite.
    pub fn new(
        layout: &ParameterLayout,
        free_parameters: &[FreeParameter],
        information: &DMatrix<f64>,
    ) -> Option<Self> {
        let has_free_sd =
            free_parameters.contains(&FreeParameter::GroupSpecific { group: 0, index: layout.sd_index() });
        let fixed = layout.mean_index()..layout.sd_index() + usize::from(!has_free_sd);
        let inverse = Cholesky::new(&information.view_range(fixed.clone(), fixed.clone()).into_owned())?.inverse();
        Some(Self { cross_information: information.columns_range(fixed).into_owned(), inverse })
    }

    /// The columns to which a step in `free_parameters` is orthogonal if it keeps the metric.
    pub fn build_constraints(&self, layout: &ParameterLayout, free_parameters: &[FreeParameter]) -> DMatrix<f64> {
        DMatrix::from_fn(free_parameters.len(), self.inverse.nrows(), |row, column| match free_parameters[row] {
            FreeParameter::GroupSpecific { group: 1.., .. } => 0.0,
            parameter => parameter.sum_derivatives(layout, self.cross_information.column(column).as_slice()),
        })
    }

    /// Adds a penalty to `information`, so that its Newton steps keep the metric.
    pub fn add_penalty(
        &self,
        layout: &ParameterLayout,
        free_parameters: &[FreeParameter],
        information: &mut DMatrix<f64>,
    ) {
        let constraints = self.build_constraints(layout, free_parameters);
        information.gemm(PENALTY_FACTOR, &constraints, &(&self.inverse * constraints.transpose()), 1.0);
    }

    /// Adds the Newton step in the metric, for the `gradient` at `point`, to `step`.
    pub fn add_step(
        &self,
        point: &IrtParameters,
        free_parameters: &[FreeParameter],
        gradient: &[f64],
        step: &mut [f64],
    ) {
        let tangents = compute_tangents(point, free_parameters).resize_horizontally(self.inverse.nrows(), 0.0);
        let change = &self.inverse * tangents.tr_mul(&DVectorView::from(gradient));
        DVectorViewMut::from(step).gemv(1.0, &tangents, &change, 1.0);
    }
}

/// The changes in `free_parameters` that are equivalent to a unit increase in the reference group's latent mean, and in
/// the logarithm of its SD.
pub(super) fn compute_tangents(point: &IrtParameters, free_parameters: &[FreeParameter]) -> DMatrix<f64> {
    let IrtParameters { layout, values } = point;
    let compute_value_tangents = |group: usize, index: usize| match layout.find_item(index) {
        Some(item) => {
            let (item, values) = (&layout.items[item], &values[group]);
            match item.parameter_role(index - item.slope_index()) {
                ParameterRole::Slope => [0.0, values[index]],
                ParameterRole::Intercept => [values[item.slope_index()], 0.0],
                ParameterRole::Auxiliary => [0.0; 2],
            }
        }
        None if group == 0 || index > layout.sd_index() => [0.0; 2],
        None => [-f64::from(index == layout.mean_index()), -values[group][index]],
    };
    let base_groups = list_base_groups(layout, free_parameters);
    let compute_row = |parameter: &FreeParameter| match *parameter {
        FreeParameter::Shared(index) => compute_value_tangents(base_groups[index], index),
        FreeParameter::GroupSpecific { group, index } if index >= layout.item_parameter_count => {
            compute_value_tangents(group, index)
        }
        FreeParameter::GroupSpecific { group, index } => {
            let [own, base] = [group, base_groups[index]].map(|group| compute_value_tangents(group, index));
            [own[0] - base[0], own[1] - base[1]]
        }
        FreeParameter::CommonSlope => compute_value_tangents(0, 0),
    };
    DMatrix::from_row_iterator(free_parameters.len(), 2, free_parameters.iter().flat_map(compute_row))
}
