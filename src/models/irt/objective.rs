//! The log-likelihood of all groups as a function of the free parameters.

use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::booklet::compute_min_task_size;
use super::complete_data::CompleteDataInformation;
use super::free_information::{assemble_information, build_information_solver};
use super::information::{InformationKind, compute_information};
use super::item_model::ItemModel;
use super::latent_density::LatentDensity;
use super::layout::ItemLayout;
use super::likelihood::{GroupEvaluation, GroupLikelihood};
use super::metric::MetricInformation;
use super::parameters::{FreeParameter, IrtParameters};
use super::priors::{FitPriors, PriorTerm, add_prior_gradient, compute_log_prior};
use super::step_correction::EvaluatedPoint;
use crate::numeric::linalg::LinearSolver;
use crate::numeric::newton::{Objective, StepAction};
use crate::numeric::simd::add_scaled;
use crate::progress::ConvergenceProgress;

/// Estimation has diverged if a slope times the latent SD exceeds this, or if a latent SD leaves its range.
const MAX_STANDARDIZED_SLOPE: f64 = 25.0;
const LATENT_SD_RANGE: Range<f64> = 0.02..50.0;

/// Windows that include every mode omit less than this of each person's log-likelihood.
const MAX_TRUNCATION_PER_PERSON: f64 = 1e-8;

/// With fewer items the approximate information is inaccurate, and the observed information is cheap.
const MIN_ITEMS_FOR_APPROXIMATION: usize = 12;

/// The log-likelihood plus the log-density of any priors. Its argument is the change in each free parameter from the
/// initial values.
pub(super) struct MultigroupLikelihood {
    initial: IrtParameters,
    pub current: IrtParameters,
    pub free_parameters: Vec<FreeParameter>,
    pub prior_terms: Vec<PriorTerm>,
    pub groups: Vec<GroupLikelihood>,
    /// Each group's evaluation at `current`; empty until they are computed.
    pub evaluations: Arc<[GroupEvaluation]>,
    /// The part of the optimiser's current Hessian that [`Objective::factorize`] excludes.
    pub metric: Option<MetricInformation>,
    pub progress: Option<ConvergenceProgress>,
}

impl MultigroupLikelihood {
    pub fn new(
        initial: IrtParameters,
        free_parameters: Vec<FreeParameter>,
        priors: &FitPriors,
        groups: Vec<GroupLikelihood>,
    ) -> Self {
        let prior_terms = priors.list_terms(&initial, &free_parameters);
        Self {
            current: initial.clone(),
            initial,
            free_parameters,
            prior_terms,
            groups,
            evaluations: Arc::default(),
            metric: None,
            progress: None,
        }
    }

    /// Moves to the initial values plus `change`, without evaluating them.
    pub fn set_change(&mut self, change: &[f64]) {
        let parameters = self.initial.apply_step(&self.free_parameters, change);
        if parameters != self.current {
            (self.current, self.evaluations) = (parameters, Arc::default());
        }
    }

    /// Refines the grids until they are adequate for the current values, and returns the log-likelihood.
    pub fn refine_quadrature(&mut self) -> Option<f64> {
        loop {
            let loglik = self.compute_loglik()?;
            if !matches!(self.on_step_accepted(), StepAction::Reevaluate) {
                return Some(loglik);
            }
        }
    }

    /// Unless the posteriors are log-concave, a second mode can arise outside a pattern's window. This evaluates the
    /// current values on the whole grids, and returns the change in the log-likelihood if that is negligible.
    pub fn verify_windows(&mut self) -> Option<f64> {
        if self.current.layout.is_log_concave() {
            return Some(0.0);
        }
        let windowed_loglik = self.compute_loglik()?;
        for GroupLikelihood { booklets, grid } in &mut self.groups {
            booklets.iter_mut().for_each(|booklet| booklet.reset_windows(grid));
        }
        self.evaluations = Arc::default();
        let change = self.compute_loglik()? - windowed_loglik;
        let total_weight: f64 = self.groups.iter().map(GroupLikelihood::sum_weights).sum();
        (change < MAX_TRUNCATION_PER_PERSON * total_weight).then_some(change)
    }

    /// The log-likelihood at the current values; `None` if they are inadmissible or it is not finite.
    pub fn compute_loglik(&mut self) -> Option<f64> {
        let IrtParameters { layout, values } = &self.current;
        if !values.iter().all(|values| layout.is_admissible(values)) {
            return None;
        }
        if self.evaluations.is_empty() {
            let min_task_size =
                compute_min_task_size(values.len(), self.groups.iter().flat_map(|group| &group.booklets));
            let groups = self.groups.par_iter_mut().zip(values).with_min_len(min_task_size);
            self.evaluations = groups.map(|(group, values)| group.evaluate(layout, values)).collect::<Vec<_>>().into();
        }
        let loglik: f64 = self.evaluations.iter().map(|evaluation| evaluation.loglik).sum();
        loglik.is_finite().then_some(loglik)
    }

    /// Each group's information about its own values, at the last evaluated point.
    pub fn compute_group_information(&self, kind: InformationKind) -> Vec<DMatrix<f64>> {
        let IrtParameters { layout, values } = &self.current;
        let groups = self.groups.par_iter().zip(values).zip(&*self.evaluations);
        groups
            .map(|((group, values), evaluation)| compute_information(kind, group, layout, values, evaluation))
            .collect()
    }

    /// The last evaluated point.
    pub fn get_point(&self) -> EvaluatedPoint<'_> {
        EvaluatedPoint { parameters: &self.current, evaluations: &self.evaluations }
    }

    fn iter_groups(&self) -> impl Iterator<Item = (&GroupLikelihood, &Vec<f64>, &GroupEvaluation)> {
        itertools::izip!(&self.groups, &self.current.values, &*self.evaluations)
    }

    /// The information about the free parameters.
    pub fn assemble_free_information(&self, group_information: &[DMatrix<f64>]) -> DMatrix<f64> {
        assemble_information(&self.current.layout, group_information, &self.prior_terms, &self.free_parameters, 0)
    }

    /// [`Self::assemble_free_information`] for the optimiser's next Hessian.
    fn update_hessian(&mut self, group_information: &[DMatrix<f64>]) -> DMatrix<f64> {
        self.metric = MetricInformation::new(&self.current.layout, &self.free_parameters, &group_information[0]);
        self.assemble_free_information(group_information)
    }
}

impl Objective for MultigroupLikelihood {
    fn evaluate(&mut self, change: &[f64], gradient: &mut [f64]) -> Option<f64> {
        self.set_change(change);
        let loglik = self.compute_loglik()?;
        let layout = &self.current.layout;
        let group_gradients: Vec<_> = self.evaluations.iter().map(|evaluation| &evaluation.gradient[..]).collect();
        for (derivative, parameter) in gradient.iter_mut().zip(&self.free_parameters) {
            *derivative = parameter.sum_group_derivatives(layout, &group_gradients);
        }
        add_prior_gradient(&self.prior_terms, &self.current, gradient);
        Some(loglik + compute_log_prior(&self.prior_terms, &self.current))
    }

    fn information(&mut self, _: &[f64]) -> DMatrix<f64> {
        self.update_hessian(&self.compute_group_information(InformationKind::Observed))
    }

    /// With guessing or a non-normal density, the observed information is often indefinite until close to the maximum.
    fn positive_information(&mut self) -> Option<DMatrix<f64>> {
        (!self.current.layout.is_log_concave())
            .then(|| self.update_hessian(&self.compute_group_information(InformationKind::CrossProduct)))
    }

    fn approximate_information(&mut self) -> Option<DMatrix<f64>> {
        let layout = &self.current.layout;
        let is_accurate = layout.items.len() >= MIN_ITEMS_FOR_APPROXIMATION
            && layout.items.iter().all(|item| item.family.is_log_concave());
        if !is_accurate {
            return self.positive_information();
        }
        let group_information = self.current.values.par_iter().zip(&*self.evaluations).map(|(values, evaluation)| {
            CompleteDataInformation::new(layout, values, evaluation).profile_out_theta(layout)
        });
        Some(self.update_hessian(&group_information.collect::<Vec<_>>()))
    }

    fn factorize(&self, information: &DMatrix<f64>) -> Option<Box<dyn LinearSolver>> {
        build_information_solver(&self.current.layout, &self.free_parameters, information, self.metric.as_ref())
    }

    fn add_deflated_step(&self, gradient: &[f64], step: &mut [f64]) {
        if let Some(metric) = &self.metric {
            metric.add_step(&self.current, &self.free_parameters, gradient, step);
        }
    }

    /// Limits a step to the region in which the grid and the quadratic approximation remain valid.
    fn max_step_length(&self, _: &[f64], step: &[f64]) -> f64 {
        let (trial, layout) = (self.current.apply_step(&self.free_parameters, step), &self.current.layout);
        let mut step_length: f64 = 1.0;
        for (current, trial) in self.current.values.iter().zip(&trial.values) {
            let mut limit_change = |index: usize, max_change: f64| {
                step_length = step_length.min(max_change / (trial[index] - current[index]).abs());
            };
            (0..layout.item_parameter_count).for_each(|index| limit_change(index, 1.5 + 0.5 * current[index].abs()));
            for (shape_index, index) in layout.shape_range().enumerate() {
                limit_change(index, 0.5 * layout.latent_family.get_shape_prior(shape_index).1);
            }
            limit_change(layout.mean_index(), current[layout.sd_index()]);
            limit_change(layout.sd_index(), 0.4 * current[layout.sd_index()]);
        }
        step_length
    }

    fn on_decrement_computed(&mut self, decrement: f64) {
        self.progress.iter_mut().for_each(|progress| progress.update(decrement));
    }

    /// Aborts on divergence, and refines each grid that is no longer adequate.
    fn on_step_accepted(&mut self) -> StepAction {
        let layout = &self.current.layout;
        let mut refined_grids = Vec::new();
        for (index, (GroupLikelihood { grid, .. }, values, evaluation)) in self.iter_groups().enumerate() {
            let (sd, node_count) = (values[layout.sd_index()], grid.theta.len());
            let max_slope = layout.items.iter().map(|item| values[item.slope_index()].abs()).fold(0.0, f64::max);
            if max_slope * sd > MAX_STANDARDIZED_SLOPE || !LATENT_SD_RANGE.contains(&sd) {
                return StepAction::Abort;
            }
            let compute_effective_slope = |item: &ItemLayout| {
                item.family.compute_effective_slope(item.get_values(values), evaluation.get_basis(item), node_count)
            };
            let mut effective_slope = layout.items.iter().map(compute_effective_slope).fold(0.0, f64::max);
            let mut diagnostics = evaluation.diagnostics;
            if let Some(requirement) = layout.latent_family.compute_grid_requirement(&values[layout.latent_range()]) {
                effective_slope = effective_slope.max(requirement.effective_slope);
                diagnostics.is_truncated[0] |= requirement.support[0] < grid.bounds()[0];
                diagnostics.is_truncated[1] |= requirement.support[1] > grid.bounds()[1];
            }
            if !grid.is_adequate(diagnostics, effective_slope) {
                let mut information = vec![0.0; node_count];
                for item in self.current.group_items(index) {
                    add_scaled(&mut information, 1.0, &item.compute_information(&grid.theta));
                }
                let Some(grid) = grid.refine(diagnostics, effective_slope, sd, &information) else {
                    return StepAction::Abort;
                };
                refined_grids.push((index, grid));
            }
        }
        if refined_grids.is_empty() {
            return StepAction::Continue;
        }
        refined_grids.into_iter().for_each(|(index, grid)| self.groups[index].set_grid(grid));
        self.evaluations = Arc::default();
        StepAction::Reevaluate
    }
}
