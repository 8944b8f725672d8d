//! The covariance of a few parameters of a fit, which needs no inverse of that fit's information.

use std::collections::HashSet;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::fit::IrtFit;
use super::observed_information::ObservedInformation;
use super::parameters::FreeParameter;
use crate::models::{EstimationStatus, SamplingCovariance};
use crate::numeric::conjugate_gradient::solve_information;
use crate::numeric::newton::Objective;

/// For more parameters than this, computing the information is faster than conjugate gradients.
const MAX_ITERATIVE_COUNT: usize = 4;

/// The use of a related fit's information in a covariance.
#[derive(Clone, Copy)]
pub enum RelatedInformation<'a> {
    /// There is none.
    Absent,
    /// It replaces this fit's information, which is nearly identical.
    Substitute(&'a ObservedInformation),
    /// It only accelerates the solution with this fit's information.
    Preconditioner(&'a ObservedInformation),
}

impl IrtFit {
    /// The covariance of the parameters of `item`, ordered by group.
    pub fn compute_item_covariance(
        &self,
        item: usize,
        related: RelatedInformation,
    ) -> Result<SamplingCovariance, EstimationStatus> {
        let (layout, group_count) = (&self.parameters.layout, self.groups.len());
        let indices = layout.items[item].parameter_range();
        let mut supports = vec![Vec::new(); group_count * indices.len()];
        for (position, parameter) in self.free_parameters.iter().enumerate() {
            for index in parameter.iter_indices(layout).filter(|index| indices.contains(index)) {
                for group in parameter.group_range(group_count) {
                    supports[group * indices.len() + index - indices.start].push(position);
                }
            }
        }
        self.compute_sum_covariance(&supports, related)
    }

    /// The standard error of each focal group's latent mean.
    pub fn compute_mean_standard_errors(&self, related: RelatedInformation) -> Result<Vec<f64>, EstimationStatus> {
        let index = self.parameters.layout.mean_index();
        let find_support = |group| {
            self.free_parameters
                .iter()
                .positions(|&parameter| parameter == FreeParameter::GroupSpecific { group, index })
                .collect_vec()
        };
        let covariance =
            self.compute_sum_covariance(&(1..self.groups.len()).map(find_support).collect_vec(), related)?;
        Ok(covariance.actual().diagonal().iter().map(|variance| variance.sqrt()).collect())
    }

    /// The covariance of the parameters that this fit has in addition to those of the nested fit `restricted`.
    pub fn compute_added_covariance(&self, restricted: &Self) -> Result<SamplingCovariance, EstimationStatus> {
        let shared: HashSet<_> = restricted.free_parameters.iter().collect();
        let added = self.free_parameters.iter().positions(|parameter| !shared.contains(parameter));
        self.compute_sum_covariance(&added.map(|index| vec![index]).collect_vec(), RelatedInformation::Absent)
    }

    /// The covariance of the sums of the free parameters in each of `supports`. It computes this fit's information
    /// unless `related` suffices.
    fn compute_sum_covariance(
        &self,
        supports: &[Vec<usize>],
        related: RelatedInformation,
    ) -> Result<SamplingCovariance, EstimationStatus> {
        let Some(solutions) = self.solve_supports(supports, related) else {
            return self.compute_sum_covariance(supports, RelatedInformation::Substitute(&self.compute_information()?));
        };
        let working = DMatrix::from_fn(supports.len(), supports.len(), |row, column| {
            supports[row].iter().map(|&index| solutions[(index, column)]).sum()
        });
        Ok(SamplingCovariance::new(working, self.design(), |design| {
            design.compute_covariance(&self.project_scores(&solutions))
        }))
    }

    /// The inverse information times the indicator vector of each of `supports`; `None` if `related` does not suffice.
    fn solve_supports(&self, supports: &[Vec<usize>], related: RelatedInformation) -> Option<DMatrix<f64>> {
        let mut solutions = DMatrix::zeros(self.free_parameters.len(), supports.len());
        for (column, support) in supports.iter().enumerate() {
            support.iter().for_each(|&index| solutions[(index, column)] = 1.0);
        }
        let mut columns = solutions.as_mut_slice().chunks_mut(self.free_parameters.len());
        match related {
            RelatedInformation::Substitute(information) => {
                let solver =
                    information.build_solver(&self.list_prior_terms(&self.free_parameters), &self.free_parameters)?;
                columns.for_each(|column| solver.solve(column));
            }
            RelatedInformation::Preconditioner(information) if supports.len() <= MAX_ITERATIVE_COUNT => {
                let mut likelihood = self.build_likelihood(&self.free_items);
                let (solver, mut gradient) =
                    (information.build_deflated_solver(&mut likelihood)?, vec![0.0; self.free_parameters.len()]);
                likelihood.evaluate(&gradient.clone(), &mut gradient)?;
                columns.try_for_each(|column| solve_information(&mut likelihood, &*solver, &gradient, column))?;
            }
            RelatedInformation::Preconditioner(_) | RelatedInformation::Absent => return None,
        }
        Some(solutions)
    }
}
