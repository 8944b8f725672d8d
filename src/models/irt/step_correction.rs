//! Corrects the steps of a refit for the items whose constraints have changed.
//!
//! Such an item moves much further than the other parameters. Nearly all of the error of a Newton step with the initial
//! Hessian is then in that item's expected complete-data log-likelihood, which needs only the expected counts and no pass
//! over the persons. The corrected step maximises a model in which that term is exact, and only the missing information
//! is quadratic (Lange 1995).

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

use super::complete_data::compute_item_information;
use super::item_model::ItemModel;
use super::layout::{ItemLayout, ParameterLayout};
use super::likelihood::{GroupEvaluation, GroupLikelihood, add_item_gradient};
use super::parameters::{FreeParameter, IrtParameters};
use crate::numeric::linalg::{Cholesky, LinearSolver, get_column};
use crate::numeric::simd::{add_scaled, dot};

const MAX_ITERATIONS: usize = 10;

/// The iteration converges quadratically, and stops after a step with a smaller Newton decrement than this.
const TOLERANCE: f64 = 1e-2;

/// Smaller entries of a gradient, relative to its largest, are treated as zero, which makes the first solution sparse.
const MIN_RELATIVE_DERIVATIVE: f64 = 1e-5;

/// The limit on the cube of the number of corrected parameters, per response. Beyond it, their factorisations take longer
/// than the E-steps that they save.
const MAX_OPERATIONS_PER_RESPONSE: usize = 200;

/// Whether correcting `items` is expected to shorten a maximisation over `free_parameters`. With many groups it may not.
pub(super) fn is_correction_cheap(
    layout: &ParameterLayout,
    free_parameters: &[FreeParameter],
    groups: &[GroupLikelihood],
    items: &[CorrectedItem],
) -> bool {
    let is_corrected =
        |index: &usize| items.iter().any(|item| layout.items[item.index].parameter_range().contains(index));
    let parameter_count =
        free_parameters.iter().filter_map(|parameter| parameter.get_index()).filter(is_corrected).count();
    let pattern_count: usize = groups.iter().map(GroupLikelihood::pattern_count).sum();
    parameter_count.pow(3) <= MAX_OPERATIONS_PER_RESPONSE * pattern_count * layout.items.len()
}

/// Each group's values, and its E-step.
#[derive(Clone, Copy)]
pub(super) struct EvaluatedPoint<'a> {
    pub parameters: &'a IrtParameters,
    pub evaluations: &'a [GroupEvaluation],
}

/// One corrected item.
pub(super) struct CorrectedItem {
    /// Its index in the refitted model.
    pub index: usize,
    /// Its complete-data information in each group, as the initial Hessian contains it.
    pub initial_information: Vec<DMatrix<f64>>,
}

pub(super) struct StepCorrection<'a> {
    hessian: &'a dyn LinearSolver,
    items: Vec<ItemParameterBlock>,
    /// The free parameters of the corrected items, in the order of `items`, and their positions among all.
    parameters: Vec<FreeParameter>,
    positions: Vec<usize>,
    /// Their columns of the inverse Hessian.
    inverse_columns: DMatrix<f64>,
    /// Their information, with the other parameters profiled out.
    profile_information: DMatrix<f64>,
    /// `profile_information` without the items' complete-data information.
    constant_information: DMatrix<f64>,
}

/// The free parameters of one item.
struct ItemParameterBlock {
    layout: ItemLayout,
    /// For each group, each free parameter that changes its values: the index in [`StepCorrection::parameters`], and that
    /// of the value in the item.
    by_group: Vec<Vec<(usize, usize)>>,
}

impl ItemParameterBlock {
    fn add_information(&self, group: usize, factor: f64, item_information: &DMatrix<f64>, sum: &mut DMatrix<f64>) {
        for (&(column, second), &(row, first)) in self.by_group[group].iter().cartesian_product(&self.by_group[group]) {
            sum[(row, column)] += factor * item_information[(first, second)];
        }
    }
}

impl<'a> StepCorrection<'a> {
    /// `None` if `hessian` is numerically singular in the parameters of `corrected_items`.
    pub fn new(
        hessian: &'a dyn LinearSolver,
        start: &IrtParameters,
        free_parameters: &[FreeParameter],
        corrected_items: &[CorrectedItem],
    ) -> Option<Self> {
        let (mut items, mut positions) = (Vec::new(), Vec::new());
        for item in corrected_items {
            let (layout, mut by_group) =
                (start.layout.items[item.index].clone(), vec![Vec::new(); start.group_count()]);
            for (position, parameter) in free_parameters.iter().enumerate() {
                if let Some(index) = parameter.get_index().filter(|index| layout.parameter_range().contains(index)) {
                    for entries in &mut by_group[parameter.group_range(start.group_count())] {
                        entries.push((positions.len(), index - layout.slope_index()));
                    }
                    positions.push(position);
                }
            }
            items.push(ItemParameterBlock { layout, by_group });
        }
        let inverse_columns = hessian.compute_inverse_columns(free_parameters.len(), &positions);
        let profile_information = Cholesky::new(&inverse_columns.select_rows(&positions))?.inverse();
        let mut constant_information = profile_information.clone();
        for (block, item) in items.iter().zip(corrected_items) {
            for (group, information) in item.initial_information.iter().enumerate() {
                block.add_information(group, -1.0, information, &mut constant_information);
            }
        }
        let parameters = positions.iter().map(|&position| free_parameters[position]).collect();
        Some(Self { hessian, items, parameters, positions, inverse_columns, profile_information, constant_information })
    }

    /// Replaces the `gradient` at `point` by the corrected step, or by the Newton step if the correction fails.
    pub fn solve(&self, point: EvaluatedPoint, gradient: &mut [f64]) {
        let threshold = MIN_RELATIVE_DERIVATIVE * gradient.iter().fold(0.0, |max, entry| entry.abs().max(max));
        gradient.iter_mut().filter(|entry| entry.abs() < threshold).for_each(|entry| *entry = 0.0);
        self.hessian.solve(gradient);
        let step = gradient;
        let newton_change = DVector::from(self.positions.iter().map(|&position| step[position]).collect_vec());
        if let Some(change) = self.maximize_profile(point, &self.profile_information * &newton_change) {
            // The other parameters follow by their regression on the corrected ones.
            for (column, &factor) in (&self.profile_information * (change - newton_change)).iter().enumerate() {
                add_scaled(step, factor, get_column(&self.inverse_columns, column));
            }
        }
    }

    /// The change in [`Self::parameters`] that maximises the model, whose gradient at `point` is `profile_gradient`.
    fn maximize_profile(&self, point: EvaluatedPoint, profile_gradient: DVector<f64>) -> Option<DVector<f64>> {
        let mut change = DVector::zeros(self.parameters.len());
        let (initial_gradient, mut information) = self.differentiate_items(point, &change)?;
        let (offset, mut gradient) = (&profile_gradient - initial_gradient, profile_gradient);
        for _ in 0..MAX_ITERATIONS {
            let mut step = gradient.clone();
            Cholesky::new(&information)?.solve(step.as_mut_slice());
            if dot(step.as_slice(), gradient.as_slice()) < TOLERANCE {
                return Some(change + step);
            }
            let try_step = |length: f64| {
                let trial = &change + length * &step;
                Some((self.differentiate_items(point, &trial)?, trial))
            };
            ((gradient, information), change) = [1.0, 0.5, 0.25].into_iter().find_map(try_step)?;
            gradient += &offset - &self.constant_information * &change;
        }
        None
    }

    /// The gradient of the items' expected complete-data log-likelihood, and the model's information, after `change`.
    /// `None` if those values are inadmissible.
    fn differentiate_items(
        &self,
        point: EvaluatedPoint,
        change: &DVector<f64>,
    ) -> Option<(DVector<f64>, DMatrix<f64>)> {
        let changed = point.parameters.apply_step(&self.parameters, change.as_slice());
        let (mut gradient, mut information) = (DVector::zeros(change.len()), self.constant_information.clone());
        let [mut probabilities, mut basis, mut scratch] = [(); 3].map(|()| Vec::new());
        for block in &self.items {
            let (item, size) = (&block.layout, block.layout.parameter_range().len());
            for (group, evaluation, values) in izip!(0.., point.evaluations, &changed.values) {
                let (theta, mut item_gradient) = (&*evaluation.theta, vec![0.0; size]);
                item.family.is_admissible(item.get_values(values)).then_some(())?;
                probabilities.resize(item.category_count * theta.len(), 0.0);
                basis.resize(item.basis_rows().len() * theta.len(), 0.0);
                scratch.resize(size * theta.len(), 0.0);
                item.family.write_node_values(item.get_values(values), theta, &mut probabilities, &mut basis);
                add_item_gradient(item, values, theta, &basis, &evaluation.counts, &mut item_gradient);
                block.by_group[group].iter().for_each(|&(row, value)| gradient[row] += item_gradient[value]);
                let item_information = compute_item_information(item, values, &basis, evaluation, &mut scratch);
                block.add_information(group, 1.0, &item_information, &mut information);
            }
        }
        Some((gradient, information))
    }
}
