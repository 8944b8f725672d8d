//! The sampling covariance of a fit's estimates, and the standard errors that follow from it.

use std::sync::OnceLock;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::divergence::diagnose_failure;
use super::fit::IrtFit;
use super::free_information::assemble_information;
use super::group_updates::GroupUpdate;
use super::item_model::{ItemValues, ParameterRole};
use super::observed_information::ObservedInformation;
use super::parameters::{FreeParameter, IrtParameters};
use crate::data::Item;
use crate::memo::get_or_compute;
use crate::models::{EstimationStatus, FitFailure, SamplingCovariance};
use crate::numeric::linalg::{Cholesky, compute_symmetric_root, select_entries};
use crate::numeric::random::RandomStream;

/// A smaller guessing probability is on the boundary of the parameter space.
const MIN_INTERIOR_GUESSING: f64 = 1e-3;

/// A fit with the covariance of its estimates, from the observed information or from the survey design.
pub struct IrtEstimates {
    /// The fit.
    pub fit: IrtFit,
    /// Its observed information.
    pub information: ObservedInformation,
    design_covariance: OnceLock<DMatrix<f64>>,
    group_updates: OnceLock<Option<Vec<GroupUpdate>>>,
}

/// The non-zero derivatives of a function, each with the index of its free parameter.
type SparseGradient = Vec<(usize, f64)>;

/// A derivative with respect to an item parameter: (group, item, parameter, derivative). Parameter 0 is the slope, and
/// parameter 1 the first intercept.
pub type ItemDerivative = (usize, usize, usize, f64);

/// The covariance of the functions with `gradients`, from the `covariance` of the free parameters.
fn apply_delta_method(gradients: &[SparseGradient], covariance: &DMatrix<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(gradients.len(), gradients.len(), |row, column| {
        let terms = gradients[row].iter().cartesian_product(&gradients[column]);
        terms.map(|(left, right)| left.1 * right.1 * covariance[(left.0, right.0)]).sum()
    })
}

impl IrtEstimates {
    /// Computes and inverts the fit's information.
    pub fn new(fit: IrtFit) -> Result<Self, FitFailure> {
        let information = fit.compute_information().map_err(|status| diagnose_failure(&fit.parameters, status))?;
        Ok(Self { fit, information, design_covariance: OnceLock::new(), group_updates: OnceLock::new() })
    }

    /// The covariance of the free parameters: the sandwich under a survey design, and otherwise the inverse information.
    fn get_covariance(&self) -> &DMatrix<f64> {
        let Some(design) = self.fit.design() else { return self.information.inverse() };
        get_or_compute(&self.design_covariance, || {
            design.compute_covariance(&self.fit.project_scores(self.information.inverse()))
        })
    }

    /// The mean of the generalised design effects of all parameters (Rao & Scott 1981), if there is a survey design.
    pub fn compute_design_effect(&self) -> Option<f64> {
        self.fit.design()?;
        let free_parameters = &self.fit.free_parameters;
        let information = self.assemble_information(free_parameters);
        Some(information.dot(self.get_covariance()) / free_parameters.len() as f64)
    }

    fn assemble_information(&self, free_parameters: &[FreeParameter]) -> DMatrix<f64> {
        let (layout, prior_terms) = (&self.fit.parameters.layout, self.fit.list_prior_terms(free_parameters));
        assemble_information(layout, self.information.by_group(), &prior_terms, free_parameters, 0)
    }

    /// The indices of the free parameters that are added to the value at `index` in `group`.
    fn find_free_parameters(&self, group: usize, index: usize, is_slope: bool) -> impl Iterator<Item = usize> {
        [FreeParameter::Shared(index), FreeParameter::GroupSpecific { group, index }]
            .into_iter()
            .chain(is_slope.then_some(FreeParameter::CommonSlope))
            .filter_map(|parameter| self.information.find_parameter(parameter))
    }

    /// The covariance of `functions` of the item parameters, by the delta method. Each function is a list of
    /// (group, item, parameter, derivative), where parameter 0 is the slope and 1 the first intercept.
    pub fn compute_delta_covariance(&self, functions: &[Vec<ItemDerivative>]) -> SamplingCovariance {
        self.transform_covariance(&self.list_gradients(functions))
    }

    /// The joint covariance of the functions of several `models` that were fitted to different persons of one sample.
    /// Under a survey design they covary, because the persons can share clusters.
    pub fn compute_joint_covariance(models: &[(&Self, Vec<Vec<ItemDerivative>>)]) -> SamplingCovariance {
        let function_count = models.iter().map(|(_, functions)| functions.len()).sum();
        let (mut working, mut influences, mut start) = (DMatrix::zeros(function_count, function_count), Vec::new(), 0);
        for (model, functions) in models {
            let (gradients, count) = (model.list_gradients(functions), functions.len());
            working
                .view_mut((start, start), (count, count))
                .copy_from(&apply_delta_method(&gradients, model.information.inverse()));
            if model.fit.design().is_some() {
                let mut coefficients = DMatrix::zeros(model.fit.free_parameter_count(), function_count);
                for (mut column, gradient) in coefficients.column_iter_mut().skip(start).zip(gradients) {
                    for (index, derivative) in gradient {
                        column.axpy(derivative, &model.information.inverse().column(index), 1.0);
                    }
                }
                influences.push(model.fit.project_scores(&coefficients));
            }
            start += count;
        }
        SamplingCovariance::new(working, models[0].0.fit.design(), |design| design.compute_covariance(&influences))
    }

    /// The covariance of the groups' latent means.
    pub fn compute_mean_covariance(&self) -> DMatrix<f64> {
        let mean_index = self.fit.parameters.layout.mean_index();
        let gradients =
            (0..self.fit.groups.len()).map(|group| self.differentiate_value(group, mean_index)).collect_vec();
        self.transform_covariance(&gradients).actual().clone()
    }

    fn differentiate_value(&self, group: usize, index: usize) -> SparseGradient {
        self.find_free_parameters(group, index, false).map(|index| (index, 1.0)).collect()
    }

    fn list_gradients(&self, functions: &[Vec<ItemDerivative>]) -> Vec<SparseGradient> {
        let items = &self.fit.parameters.layout.items;
        let map_to_free_parameters = |&(group, item, parameter, derivative): &ItemDerivative| {
            let indices = self.find_free_parameters(group, items[item].slope_index() + parameter, parameter == 0);
            indices.map(move |index| (index, derivative))
        };
        functions.iter().map(|derivatives| derivatives.iter().flat_map(map_to_free_parameters).collect()).collect()
    }

    fn transform_covariance(&self, gradients: &[SparseGradient]) -> SamplingCovariance {
        let working = apply_delta_method(gradients, self.information.inverse());
        SamplingCovariance::new(working, self.fit.design(), |_| apply_delta_method(gradients, self.get_covariance()))
    }

    /// The derivatives of `factor` times the threshold b = -d / a of `step`, for [`Self::compute_delta_covariance`].
    pub fn differentiate_threshold(&self, group: usize, item: usize, step: usize, factor: f64) -> [ItemDerivative; 2] {
        let IrtParameters { layout, values } = &self.fit.parameters;
        let ItemValues { slope, intercepts, .. } = layout.items[item].get_values(&values[group]);
        [(group, item, 0, factor * intercepts[step] / (slope * slope)), (group, item, step + 1, -factor / slope)]
    }

    /// The standard errors of an item's slope and thresholds; 0 for a fixed parameter.
    pub fn compute_item_standard_errors(&self, group: usize, item: usize) -> Vec<f64> {
        let step_count = self.fit.parameters.layout.items[item].category_count - 1;
        let mut functions = vec![vec![(group, item, 0, 1.0)]];
        functions.extend((0..step_count).map(|step| self.differentiate_threshold(group, item, step, 1.0).to_vec()));
        self.compute_delta_covariance(&functions).actual().diagonal().iter().map(|variance| variance.sqrt()).collect()
    }

    /// The standard error of an item's guessing probability. `None` if it has none, or if the estimate is 0.
    pub fn compute_guessing_standard_error(&self, group: usize, item: usize) -> Option<f64> {
        let parameters = self.fit.parameters.item(group, item);
        let guessing = parameters.guessing().filter(|&guessing| guessing >= MIN_INTERIOR_GUESSING)?;
        let derivative = (group, item, parameters.category_count(), guessing * (1.0 - guessing));
        Some(self.compute_delta_covariance(&[vec![derivative]]).actual()[(0, 0)].sqrt())
    }

    /// The indices of the guessing parameters that are estimated at 0, where they are not asymptotically normal.
    fn list_boundary_guessing(&self) -> impl Iterator<Item = usize> {
        let parameters = &self.fit.parameters;
        let is_at_boundary = |&item: &usize| {
            parameters.item(0, item).guessing().is_some_and(|guessing| guessing < MIN_INTERIOR_GUESSING)
        };
        let items = (0..parameters.item_count()).filter(is_at_boundary);
        items.flat_map(|item| parameters.layout.items[item].select_parameters(ParameterRole::Auxiliary))
    }

    /// The standard errors of a group's latent mean and standard deviation; 0 for a fixed parameter.
    pub fn compute_latent_standard_errors(&self, group: usize) -> [f64; 2] {
        let layout = &self.fit.parameters.layout;
        [layout.mean_index(), layout.sd_index()].map(|index| self.compute_latent_standard_error(group, index))
    }

    /// The standard error of the proportion of `group` at the floor, if the model has one.
    pub fn compute_floor_standard_error(&self, group: usize) -> Option<f64> {
        let parameters = &self.fit.parameters;
        let proportion = parameters.latent_distribution(group).floor_proportion()?;
        let logit_se = self.compute_latent_standard_error(group, parameters.layout.parameter_count() - 1);
        Some(proportion * (1.0 - proportion) * logit_se)
    }

    fn compute_latent_standard_error(&self, group: usize, index: usize) -> f64 {
        self.transform_covariance(&[self.differentiate_value(group, index)]).actual()[(0, 0)].sqrt()
    }

    /// The covariance of the step of the group `focal` minus that of the reference group. Under a survey design the two
    /// steps covary, because the groups can share clusters.
    pub fn compute_difference_covariance(&self, updates: &[GroupUpdate], focal: usize) -> SamplingCovariance {
        let build_coefficients = |(group, sign): (usize, f64)| {
            let GroupUpdate { covariance, indices, .. } = &updates[group];
            let mut coefficients = DMatrix::zeros(self.fit.parameters.layout.parameter_count(), indices.len());
            indices
                .iter()
                .zip(covariance.row_iter())
                .for_each(|(&index, row)| coefficients.set_row(index, &(row * sign)));
            (group, coefficients)
        };
        SamplingCovariance::new(&updates[0].covariance + &updates[focal].covariance, self.fit.design(), |design| {
            let coefficients = [(0, -1.0), (focal, 1.0)].map(build_coefficients).into();
            design.compute_covariance(&self.fit.project_group_scores(coefficients))
        })
    }

    /// Each group's update, or `None` if the data do not identify the item parameters. The result is cached.
    pub fn get_group_updates(&self) -> Option<&[GroupUpdate]> {
        get_or_compute(&self.group_updates, || self.fit.compute_group_updates(&self.information)).as_deref()
    }

    /// Whether `item` has group-specific parameters.
    pub fn is_group_specific(&self, item: usize) -> bool {
        self.fit.groups.len() > 1 && self.fit.free_items.iter().any(|&(other, _)| other == item)
    }

    /// A function that draws from the asymptotic normal distribution of the estimates. Random numbers are assigned in
    /// the order of the names of the `items`, so the draws do not depend on the items' order. The deviations from
    /// the estimates are multiplied by `inflation`.
    pub fn create_sampler(
        &self,
        items: &[Item],
        inflation: f64,
    ) -> Result<impl Fn(&mut RandomStream) -> IrtParameters + Sync, EstimationStatus> {
        let layout = &self.fit.parameters.layout;
        let mut sort_keys = vec![None; layout.parameter_count()];
        for (item, item_layout) in items.iter().zip(&*layout.items) {
            sort_keys[item_layout.parameter_range()].fill(Some(&item.name));
        }
        let boundary_parameters = self.list_boundary_guessing().map(FreeParameter::Shared).collect_vec();
        let free_parameters = self.fit.free_parameters.iter().copied();
        let free_parameters = free_parameters.filter(|parameter| !boundary_parameters.contains(parameter));
        // The sort is stable, so one item's parameters keep their order.
        let free_parameters = free_parameters.sorted_by_key(|parameter| match *parameter {
            FreeParameter::Shared(index) | FreeParameter::GroupSpecific { index, .. } => sort_keys[index],
            FreeParameter::CommonSlope => None,
        });
        let free_parameters = free_parameters.collect_vec();
        let cholesky =
            Cholesky::new(&self.assemble_information(&free_parameters)).ok_or(EstimationStatus::NotIdentified)?;
        let design_root = self.fit.design().map(|_| {
            let indices = free_parameters
                .iter()
                .filter_map(|&parameter| self.information.find_parameter(parameter))
                .collect_vec();
            compute_symmetric_root(select_entries(self.get_covariance(), &indices, &indices))
        });
        Ok(move |stream: &mut RandomStream| {
            let mut step = DVector::zeros(free_parameters.len());
            stream.fill_standard_normal(step.as_mut_slice());
            match &design_root {
                Some(root) => step = root * step,
                None => cholesky.solve_upper(step.as_mut_slice()),
            }
            self.fit.parameters.apply_step(&free_parameters, (step * inflation).as_slice())
        })
    }
}
