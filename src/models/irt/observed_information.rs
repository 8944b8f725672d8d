//! A fit's observed information, and its reuse as the initial Hessian of related models.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::complete_data::compute_item_information;
use super::free_information::{assemble_information, build_information_solver};
use super::information::InformationKind;
use super::layout::ItemLayout;
use super::likelihood::GroupEvaluation;
use super::metric::MetricInformation;
use super::objective::MultigroupLikelihood;
use super::parameters::{FreeParameter, IrtParameters};
use super::priors::{PriorTerm, add_prior_information};
use super::step_correction::CorrectedItem;
use crate::memo::Memo;
use crate::numeric::gemm::MatrixView;
use crate::numeric::linalg::LinearSolver;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::updated_inverse::{SolvedConstraints, UpdatedInverse};

/// The corrected items change at a fixed metric, which the other items must determine.
const MIN_ITEMS_PER_CORRECTED_ITEM: usize = 3;

/// The number of a group's adjacent values whose columns are solved in one pass over the inverse.
const SOLVED_BLOCK_SIZE: usize = 48;

/// If more than one in this many free parameters are added or removed, a new factorisation is faster than an update.
const MAX_UPDATE_RATIO: usize = 6;

/// A fit's observed information. It stores each group's matrix, so it can be the initial Hessian of a refit.
#[derive(Clone)]
pub struct ObservedInformation {
    matrices: Arc<InformationMatrices>,
    /// After [`Self::select_items`], the index in the matrices' layout of each of the smaller model's values.
    selected_values: Option<Vec<usize>>,
}

struct InformationMatrices {
    /// The point at which the information was computed, and each group's E-step there.
    parameters: IrtParameters,
    evaluations: Arc<[GroupEvaluation]>,
    by_group: Vec<DMatrix<f64>>,
    free_parameters: Vec<FreeParameter>,
    indices: HashMap<FreeParameter, usize>,
    inverse: DMatrix<f64>,
    /// The information about the metric, and the constraints that fix the metric.
    metric: Option<(MetricInformation, SolvedConstraints)>,
    /// `inverse` times the information between the free parameters and a block of values, by group and first value.
    solved_blocks: Memo<(usize, usize), Arc<AlignedMatrix>>,
}

impl ObservedInformation {
    /// The information at the last evaluated point of `likelihood`; `None` if it is not positive definite.
    pub(super) fn new(likelihood: MultigroupLikelihood) -> Option<Self> {
        let by_group = likelihood.compute_group_information(InformationKind::Observed);
        let information = likelihood.assemble_free_information(&by_group);
        let MultigroupLikelihood { current: parameters, evaluations, free_parameters, .. } = likelihood;
        let solver = build_information_solver(&parameters.layout, &free_parameters, &information, None)?;
        drop(information);
        let inverse = solver.compute_inverse_columns(free_parameters.len(), &(0..free_parameters.len()).collect_vec());
        let (indices, solved_blocks) = (free_parameters.iter().copied().zip(0..).collect(), Memo::default());
        let metric = MetricInformation::new(&parameters.layout, &free_parameters, &by_group[0]).map(|metric| {
            let constraints = metric.build_constraints(&parameters.layout, &free_parameters);
            (metric, SolvedConstraints::new(&inverse, &constraints))
        });
        let matrices = InformationMatrices {
            parameters,
            evaluations,
            by_group,
            free_parameters,
            indices,
            inverse,
            metric,
            solved_blocks,
        };
        Some(Self { matrices: Arc::new(matrices), selected_values: None })
    }

    /// Each group's information about all of its own values.
    pub(super) fn by_group(&self) -> &[DMatrix<f64>] {
        &self.matrices.by_group
    }

    /// The inverse of the information about the free parameters.
    pub(super) fn inverse(&self) -> &DMatrix<f64> {
        &self.matrices.inverse
    }

    /// The index of `parameter` in [`Self::inverse`].
    pub(super) fn find_parameter(&self, parameter: FreeParameter) -> Option<usize> {
        self.matrices.indices.get(&parameter).copied()
    }

    /// An initial Hessian for a model that has only `items`, in that order. It treats the other items' parameters as
    /// nuisance parameters, and so overstates only the precision of the trait.
    pub fn select_items(&self, items: &[usize]) -> Self {
        assert!(self.selected_values.is_none(), "the items are already selected");
        let selected_values = Some(self.matrices.parameters.layout.list_selected_parameters(items));
        Self { matrices: self.matrices.clone(), selected_values }
    }

    /// The items of the model with `parameters` whose `free_parameters` differ from those of this information.
    pub(super) fn list_changed_items(
        &self,
        parameters: &IrtParameters,
        free_parameters: &[FreeParameter],
    ) -> Vec<CorrectedItem> {
        let InformationMatrices { parameters: own, evaluations, .. } = &*self.matrices;
        let is_offset = |parameter: &&FreeParameter| matches!(parameter, FreeParameter::GroupSpecific { .. });
        let mut changed: HashSet<_> = self.matrices.free_parameters.iter().filter(is_offset).copied().collect();
        for &parameter in free_parameters.iter().filter(is_offset) {
            if !changed.remove(&self.to_own_parameter(parameter)) {
                changed.insert(self.to_own_parameter(parameter));
            }
        }
        let changed_items: HashSet<_> =
            changed.iter().filter_map(|parameter| own.layout.find_item(parameter.get_index()?)).collect();
        let create_item = |(index, item): (usize, &ItemLayout)| {
            let own_slope =
                self.selected_values.as_ref().map_or(item.slope_index(), |values| values[item.slope_index()]);
            let own_item =
                &own.layout.items[own.layout.find_item(own_slope).filter(|item| changed_items.contains(item))?];
            let compute_information = |(values, evaluation): (&Vec<f64>, &GroupEvaluation)| {
                let mut scratch = vec![0.0; own_item.parameter_range().len() * evaluation.theta.len()];
                compute_item_information(own_item, values, evaluation.get_basis(own_item), evaluation, &mut scratch)
            };
            let initial_information = own.values.iter().zip(&**evaluations).map(compute_information).collect();
            Some(CorrectedItem { index, initial_information })
        };
        let is_few = MIN_ITEMS_PER_CORRECTED_ITEM * changed_items.len() <= own.item_count();
        parameters.layout.items.iter().enumerate().filter(|_| is_few).filter_map(create_item).collect()
    }

    /// Converts a `parameter` of the model of the selected items to the layout of the matrices.
    fn to_own_parameter(&self, parameter: FreeParameter) -> FreeParameter {
        self.selected_values.as_ref().map_or(parameter, |values| parameter.map_index(values))
    }

    /// Factorises the information about `free_parameters`; `None` if it is not positive definite.
    pub(super) fn build_solver(
        &self,
        prior_terms: &[PriorTerm],
        free_parameters: &[FreeParameter],
    ) -> Option<Box<dyn LinearSolver + '_>> {
        self.build_constrained_solver(prior_terms, free_parameters, None)
    }

    /// [`Self::build_solver`] for the steps of `likelihood` that keep the metric. It sets the information with which
    /// `likelihood` takes the remaining step.
    pub(super) fn build_deflated_solver(
        &self,
        likelihood: &mut MultigroupLikelihood,
    ) -> Option<Box<dyn LinearSolver + '_>> {
        let metric = self.matrices.metric.as_ref();
        likelihood.metric = metric.map(|(information, _)| information.clone());
        self.build_constrained_solver(&likelihood.prior_terms, &likelihood.free_parameters, metric)
    }

    fn build_constrained_solver(
        &self,
        prior_terms: &[PriorTerm],
        free_parameters: &[FreeParameter],
        metric: Option<&(MetricInformation, SolvedConstraints)>,
    ) -> Option<Box<dyn LinearSolver + '_>> {
        let InformationMatrices { by_group, free_parameters: own_parameters, inverse, .. } = &*self.matrices;
        let layout = &self.matrices.parameters.layout;
        let mut combined = own_parameters.clone();
        let find_or_append = |(position, &parameter): (usize, &FreeParameter)| {
            let parameter = self.to_own_parameter(parameter);
            // Most models begin with the same parameters, which need no lookup.
            let is_aligned = own_parameters.get(position) == Some(&parameter);
            is_aligned.then_some(position).or_else(|| self.find_parameter(parameter)).unwrap_or_else(|| {
                combined.push(parameter);
                combined.len() - 1
            })
        };
        let indices = free_parameters.iter().enumerate().map(find_or_append).collect_vec();

        let mut is_selected = vec![self.selected_values.is_none(); layout.parameter_count()];
        self.selected_values.iter().flatten().for_each(|&value| is_selected[value] = true);
        let mut is_deleted = combined
            .iter()
            .map(|parameter| parameter.iter_indices(layout).any(|value| is_selected[value]))
            .collect_vec();
        indices.iter().for_each(|&index| is_deleted[index] = false);
        let deleted = is_deleted.into_iter().positions(|is_deleted| is_deleted).collect_vec();

        let changed_count = deleted.len() + combined.len() - own_parameters.len();
        if self.selected_values.is_none() && MAX_UPDATE_RATIO * changed_count > free_parameters.len() {
            let information = assemble_information(layout, by_group, prior_terms, free_parameters, 0);
            return build_information_solver(layout, free_parameters, &information, metric.map(|(metric, _)| metric));
        }
        let mut border = assemble_information(layout, by_group, &[], &combined, own_parameters.len());
        add_prior_information(prior_terms, &mut border, |position| indices[position]);
        let solved_border = self.matrices.solve_border(&combined[own_parameters.len()..]);
        let mut constraints = SolvedConstraints::from_indices(inverse, &deleted);
        metric.iter().for_each(|(_, fixed_metric)| constraints.append(fixed_metric));
        Some(Box::new(UpdatedInverse::new(inverse, &border, solved_border, constraints, indices)?))
    }
}

impl InformationMatrices {
    /// `inverse` times the information between the free parameters and each of the `added` parameters.
    fn solve_border(&self, added: &[FreeParameter]) -> DMatrix<f64> {
        let mut entries = Vec::with_capacity(self.inverse.nrows() * added.len());
        for &parameter in added {
            let FreeParameter::GroupSpecific { group, index } = parameter else {
                unreachable!("related models have the same shared parameters")
            };
            let first_index = index - index % SOLVED_BLOCK_SIZE;
            let solve_block = || Arc::new(self.solve_block(group, first_index));
            let block = self.solved_blocks.get_or_compute((group, first_index), solve_block);
            entries.extend(block.iter().skip(index - first_index).step_by(block.row_stride()));
        }
        DMatrix::from_vec(self.inverse.nrows(), added.len(), entries)
    }

    fn solve_block(&self, group: usize, first_index: usize) -> AlignedMatrix {
        let (layout, count) = (&self.parameters.layout, self.free_parameters.len());
        let indices = (first_index..layout.parameter_count()).take(SOLVED_BLOCK_SIZE);
        let added = indices.map(|index| FreeParameter::GroupSpecific { group, index });
        let combined = self.free_parameters.iter().copied().chain(added).collect_vec();
        let border = assemble_information(layout, &self.by_group, &[], &combined, count);
        let (border, mut block) =
            (AlignedMatrix::from_matrix(&border), AlignedMatrix::zeros(count, combined.len() - count));
        block.add_product(MatrixView::new(self.inverse.as_slice(), count), border.view(), count);
        block
    }
}
