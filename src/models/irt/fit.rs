//! Fits a model in which some items have group-specific parameters.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::booklet::NodeWindow;
use super::divergence::diagnose_failure;
use super::grid::QuadratureGrid;
use super::item_model::ItemModel;
use super::item_model::ParameterRole;
use super::layout::ParameterLayout;
use super::likelihood::{GroupEvaluation, GroupLikelihood};
use super::node_tables::compute_prior_weights;
use super::objective::MultigroupLikelihood;
use super::observed_information::ObservedInformation;
use super::parameters::{FreeParameter, IrtParameters};
use super::patterns::build_booklet_patterns;
use super::priors::{FitPriors, PriorTerm, compute_log_prior};
use super::spec::{IrtModelSpec, Priors, SlopeConstraint};
use super::step_correction::{StepCorrection, is_correction_cheap};
use crate::data::{Responses, SurveyDesign};
use crate::models::{Divergence, EstimationStatus, FitFailure};
use crate::numeric::newton::{NewtonOptions, maximize};
use crate::progress::ConvergenceProgress;

/// The largest Newton decrement of a step that [`FitPrecision::Statistic`] does not evaluate. That step is 0.01 standard
/// errors long.
const MAX_EXTRAPOLATED_DECREMENT: f64 = 1e-4;

/// The parameters of one item that are group-specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FreedParameters {
    /// The intercepts. The slope is equal across groups.
    Intercepts,
    /// The intercepts and, if slopes are item-specific, the slope.
    SlopeAndIntercepts,
    /// Those, and the guessing parameter if the item has one.
    All,
    /// The parameters of [`Self::SlopeAndIntercepts`], in only this group. It may be group 0.
    InGroup(usize),
}

/// The convergence criterion of a fit.
#[derive(Clone, Copy, Debug)]
pub enum FitPrecision {
    /// As [`Self::Likelihood`], except that the last step is not evaluated if the convergence is fast. The
    /// log-likelihood is then extrapolated by less than 5e-5.
    Statistic,
    /// The log-likelihood is within 1e-7 of its maximum.
    Likelihood,
    /// The estimates are within 1e-6 standard errors of the maximum.
    Estimates,
}

/// The data of a fit.
#[derive(Clone, Copy)]
pub struct IrtSample<'a> {
    /// Responses in which every category of the `items` is observed.
    pub responses: &'a Responses,
    /// The model's items, as indices in `responses`. A fit's item indices refer to this list.
    pub items: &'a [usize],
    /// Each group's persons. No group is empty.
    pub group_members: &'a [Vec<u32>],
    /// The survey design, with normalised weights.
    pub design: Option<&'a Arc<SurveyDesign>>,
}

impl IrtSample<'_> {
    /// Each group's patterns, on the grid that `get_grid` returns for its index.
    fn encode_groups(
        self,
        layout: &ParameterLayout,
        get_grid: impl Fn(usize) -> QuadratureGrid + Sync,
    ) -> Vec<GroupLikelihood> {
        let encode_group = |(group, persons): (usize, &Vec<u32>)| {
            let patterns =
                build_booklet_patterns(layout, self.responses, self.items, persons, self.design.map(Arc::as_ref));
            GroupLikelihood::new(patterns, get_grid(group))
        };
        self.group_members.par_iter().enumerate().map(encode_group).collect()
    }
}

/// A model with its data.
#[derive(Clone, Debug)]
pub struct IrtFit {
    /// The estimates.
    pub parameters: IrtParameters,
    /// The marginal log-likelihood, without any prior.
    pub loglik: f64,
    /// The maximised objective: `loglik` plus the log-density of the priors, up to a constant that nested models share.
    pub penalized_loglik: f64,
    /// The items with group-specific parameters.
    pub free_items: Vec<(usize, FreedParameters)>,
    /// Each item whose slope [`IrtFit::refit_preventing_divergence`] constrained, with the group where it diverged.
    pub diverged_slopes: Vec<(usize, usize)>,
    pub(super) design: Option<Arc<SurveyDesign>>,
    pub(super) slope_constraint: SlopeConstraint,
    pub(super) priors: FitPriors,
    pub(super) free_parameters: Vec<FreeParameter>,
    pub(super) groups: Vec<GroupLikelihood>,
    /// The E-step at the estimates, which a refit reuses. [`FitPrecision::Statistic`] may leave it empty.
    pub(super) evaluations: Arc<[GroupEvaluation]>,
}

impl IrtFit {
    /// The constrained model at `parameters`, without estimation. Use it to score persons or to start a refit.
    pub fn evaluate_at(spec: &IrtModelSpec, sample: IrtSample, parameters: IrtParameters) -> Self {
        let has_floor = parameters.layout.latent_family.has_floor;
        let create_grid =
            |group| QuadratureGrid::new(parameters.latent_mean(group), parameters.latent_sd(group), has_floor);
        let groups = sample.encode_groups(&parameters.layout, create_grid);
        Self::from_groups(groups, parameters, spec.slope_constraint, spec.priors, sample.design.cloned())
    }

    /// [`Self::evaluate_at`] the estimates of `sample.items`, starting from this fit's quadrature. This fit must be the
    /// constrained model of all items of `sample.responses`.
    pub fn select_items(&self, sample: IrtSample) -> Self {
        let parameters = self.parameters.select_items(sample.items);
        let mut groups = sample.encode_groups(&parameters.layout, |group| self.groups[group].grid.clone());
        if parameters.layout.is_log_concave() {
            let mut windows = vec![NodeWindow::default(); sample.responses.person_count()];
            self.groups
                .iter()
                .flat_map(|group| &group.booklets)
                .for_each(|booklet| booklet.write_windows(&mut windows));
            groups.iter_mut().flat_map(|group| &mut group.booklets).for_each(|booklet| booklet.copy_windows(&windows));
        }
        Self::from_groups(groups, parameters, self.slope_constraint, self.priors.kind, self.design.clone())
    }

    /// [`Self::evaluate_at`] for this fit's data, starting from its quadrature. The item families and the latent family of
    /// `parameters` may differ from this fit's.
    pub fn restart_at(&self, parameters: IrtParameters) -> Self {
        let layout = &parameters.layout;
        let restart_group = |group: &GroupLikelihood| {
            let grid = group.grid.with_floor(layout.latent_family.has_floor);
            // Guessing or a floor gives a posterior a second mode outside its window.
            let keeps_windows = grid.theta == group.grid.theta
                && !grid.has_floor
                && layout.items.iter().all(|item| item.family.is_log_concave());
            let mut booklets = group.booklets.iter().map(|booklet| booklet.with_layout(layout)).collect_vec();
            booklets.iter_mut().filter(|_| !keeps_windows).for_each(|booklet| booklet.reset_windows(&grid));
            GroupLikelihood { booklets, grid }
        };
        let groups = self.groups.iter().map(restart_group).collect();
        Self::from_groups(groups, parameters, self.slope_constraint, self.priors.kind, self.design.clone())
    }

    fn from_groups(
        groups: Vec<GroupLikelihood>,
        parameters: IrtParameters,
        slope_constraint: SlopeConstraint,
        priors: Priors,
        design: Option<Arc<SurveyDesign>>,
    ) -> Self {
        let free_parameters = list_free_parameters(slope_constraint, &parameters, &[]);
        let priors = FitPriors { kind: priors, regularized_slopes: Vec::new() };
        let mut likelihood = MultigroupLikelihood::new(parameters, free_parameters, &priors, groups);
        let loglik = likelihood.refine_quadrature().unwrap_or(f64::NAN);
        let penalized_loglik = loglik + compute_log_prior(&likelihood.prior_terms, &likelihood.current);
        Self::from_likelihood(likelihood, penalized_loglik, slope_constraint, priors, design, &[])
    }

    /// Fits the constrained model to all items of `responses`. `group_members` lists each group's persons.
    pub fn new(
        spec: &IrtModelSpec,
        responses: &Responses,
        group_members: &[Vec<u32>],
        design: Option<&Arc<SurveyDesign>>,
        initial_values: IrtParameters,
    ) -> Result<Self, FitFailure> {
        let items: Vec<usize> = (0..responses.items().len()).collect();
        let sample = IrtSample { responses, items: &items, group_members, design };
        Self::evaluate_at(spec, sample, initial_values).refit(&[], None, FitPrecision::Estimates)
    }

    fn from_likelihood(
        likelihood: MultigroupLikelihood,
        penalized_loglik: f64,
        slope_constraint: SlopeConstraint,
        priors: FitPriors,
        design: Option<Arc<SurveyDesign>>,
        free_items: &[(usize, FreedParameters)],
    ) -> Self {
        let loglik = penalized_loglik - compute_log_prior(&likelihood.prior_terms, &likelihood.current);
        let MultigroupLikelihood { current: parameters, free_parameters, groups, evaluations, .. } = likelihood;
        let (free_items, diverged_slopes) = (free_items.to_vec(), Vec::new());
        Self {
            parameters,
            loglik,
            penalized_loglik,
            free_items,
            diverged_slopes,
            design,
            slope_constraint,
            priors,
            free_parameters,
            groups,
            evaluations,
        }
    }

    /// Starting from this fit, fits the model in which only `free_items` have group-specific parameters. With a related
    /// fit's information as `initial_hessian`, a few gradients usually suffice. That is fastest if it is this fit's, and
    /// this fit's free items are a prefix of `free_items`.
    pub fn refit(
        &self,
        free_items: &[(usize, FreedParameters)],
        initial_hessian: Option<&ObservedInformation>,
        precision: FitPrecision,
    ) -> Result<Self, FitFailure> {
        let mut likelihood = self.build_likelihood(free_items);
        let solver = initial_hessian.and_then(|information| information.build_deflated_solver(&mut likelihood));
        let correction = initial_hessian.zip(solver.as_deref()).and_then(|(information, solver)| {
            let mut items = information.list_changed_items(&likelihood.current, &likelihood.free_parameters);
            if !is_correction_cheap(&likelihood.current.layout, &likelihood.free_parameters, &likelihood.groups, &items)
            {
                items.clear();
            }
            StepCorrection::new(solver, &likelihood.current, &likelihood.free_parameters, &items)
        });
        let compute_step = correction.map(|correction| {
            move |likelihood: &MultigroupLikelihood, gradient: &mut [f64]| {
                correction.solve(likelihood.get_point(), gradient);
            }
        });
        let (tolerance, max_extrapolated_decrement) = match precision {
            FitPrecision::Statistic => (2e-7, MAX_EXTRAPOLATED_DECREMENT),
            FitPrecision::Likelihood => (2e-7, 0.0),
            FitPrecision::Estimates => (1e-12, 0.0),
        };
        // With guessing or a non-normal density the objective is far from quadratic, so a new Hessian gains less.
        let hessian_refresh_ratio = if self.parameters.layout.is_log_concave() { 0.3 } else { 0.6 };
        let options = NewtonOptions { tolerance, hessian_refresh_ratio, max_extrapolated_decrement };
        likelihood.progress = Some(ConvergenceProgress::new(tolerance));
        let mut change = vec![0.0; likelihood.free_parameters.len()];
        let maximum = loop {
            let maximum =
                maximize(&mut likelihood, &mut change, compute_step.as_ref().map(|function| function as _), options)
                    .map_err(|error| diagnose_failure(&likelihood.current, error.into()))?;
            if let Some(correction) = likelihood.verify_windows() {
                break maximum + correction;
            }
        };
        likelihood.set_change(&change);
        Ok(Self::from_likelihood(
            likelihood,
            maximum,
            self.slope_constraint,
            self.priors.clone(),
            self.design.clone(),
            free_items,
        ))
    }

    /// [`Self::refit`], except that a slope that diverges in one group gets a prior on its differences between groups.
    /// If priors are disabled or insufficient, it is constrained to be equal and listed in [`Self::diverged_slopes`].
    pub fn refit_preventing_divergence(
        &self,
        free_items: &[(usize, FreedParameters)],
        initial_hessian: Option<&ObservedInformation>,
        precision: FitPrecision,
    ) -> Result<Self, FitFailure> {
        let (mut start, mut free_items, mut diverged_slopes) = (Cow::Borrowed(self), free_items.to_vec(), Vec::new());
        loop {
            let failure = match start.refit(&free_items, initial_hessian, precision) {
                Ok(fit) => return Ok(Self { diverged_slopes, ..fit }),
                Err(failure) => failure,
            };
            let Some(Divergence::Item { item, group: Some(group) }) = failure.divergence else { return Err(failure) };
            if let Some(regularized) = start.with_slope_prior(item, group) {
                start = Cow::Owned(regularized);
                continue;
            }
            let entry = free_items.iter_mut().find(|(other, freed)| {
                *other == item && matches!(freed, FreedParameters::SlopeAndIntercepts | FreedParameters::All)
            });
            entry.ok_or(failure)?.1 = FreedParameters::Intercepts;
            diverged_slopes.push((item, group));
        }
    }

    /// A starting point whose refits have a prior on the differences between groups in the slope of `item`, which
    /// diverged in `group`. `None` if they already have one or if priors are disabled.
    pub fn with_slope_prior(&self, item: usize, group: usize) -> Option<Self> {
        let is_new = self.regularized_slopes().iter().all(|&(other, _)| other != item);
        (is_new && self.priors.kind == Priors::Weak).then(|| {
            let mut fit = self.clone();
            fit.priors.regularized_slopes.push((item, group));
            fit
        })
    }

    /// Each item that [`Self::with_slope_prior`] gave a prior, with the group in which its slope diverged.
    pub fn regularized_slopes(&self) -> &[(usize, usize)] {
        &self.priors.regularized_slopes
    }

    /// Akaike's information criterion, without any prior, with the log-likelihood divided by `design_effect`.
    pub fn compute_aic(&self, design_effect: f64) -> f64 {
        2.0 * (self.free_parameter_count() as f64 - self.loglik / design_effect)
    }

    /// The nodes of `group`, which resolve the posterior of each of its persons, and their prior weights.
    pub fn build_quadrature(&self, group: usize) -> (Vec<f64>, Vec<f64>) {
        let grid = &self.groups[group].grid;
        (grid.theta.to_vec(), compute_prior_weights(&self.parameters.layout, &self.parameters.values[group], grid))
    }

    /// The survey design.
    pub fn design(&self) -> Option<&SurveyDesign> {
        self.design.as_deref()
    }

    /// The number of free parameters.
    pub fn free_parameter_count(&self) -> usize {
        self.free_parameters.len()
    }

    /// The observed information at the fit's parameters.
    pub fn compute_information(&self) -> Result<ObservedInformation, EstimationStatus> {
        let mut likelihood = self.build_likelihood_at(self.parameters.clone(), self.free_parameters.clone());
        likelihood.refine_quadrature().ok_or(EstimationStatus::NotConverged)?;
        ObservedInformation::new(likelihood).ok_or(EstimationStatus::NotIdentified)
    }

    /// This fit with its E-step, which [`FitPrecision::Statistic`] may have omitted.
    pub(super) fn ensure_evaluated(&self) -> Cow<'_, Self> {
        if !self.evaluations.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut likelihood = self.build_likelihood_at(self.parameters.clone(), Vec::new());
        likelihood.compute_loglik();
        Cow::Owned(Self { groups: likelihood.groups, evaluations: likelihood.evaluations, ..self.clone() })
    }

    pub(super) fn list_prior_terms(&self, free_parameters: &[FreeParameter]) -> Vec<PriorTerm> {
        self.priors.list_terms(&self.parameters, free_parameters)
    }

    pub(super) fn build_likelihood(&self, free_items: &[(usize, FreedParameters)]) -> MultigroupLikelihood {
        let mut initial = self.parameters.clone();
        let free_parameters = list_free_parameters(self.slope_constraint, &initial, free_items);
        // Where groups have different values in this fit and share one in the new fit, it starts at their weighted mean.
        let mut lookups = None;
        for index in 0..initial.layout.item_parameter_count {
            if initial.values.iter().map(|values| values[index]).all_equal() {
                continue;
            }
            let (weights, freed): &(Vec<f64>, HashSet<_>) = lookups.get_or_insert_with(|| {
                (
                    self.groups.iter().map(GroupLikelihood::sum_weights).collect(),
                    free_parameters.iter().copied().collect(),
                )
            });
            let groups =
                (0..weights.len()).filter(|&group| !freed.contains(&FreeParameter::GroupSpecific { group, index }));
            if !groups.clone().map(|group| initial.values[group][index]).all_equal() {
                let sum: f64 = groups.clone().map(|group| initial.values[group][index] * weights[group]).sum();
                let mean = sum / groups.clone().map(|group| weights[group]).sum::<f64>();
                groups.for_each(|group| initial.values[group][index] = mean);
            }
        }
        self.build_likelihood_at(initial, free_parameters)
    }

    fn build_likelihood_at(&self, initial: IrtParameters, free_parameters: Vec<FreeParameter>) -> MultigroupLikelihood {
        let mut likelihood = MultigroupLikelihood::new(initial, free_parameters, &self.priors, self.groups.clone());
        if likelihood.current == self.parameters {
            likelihood.evaluations = self.evaluations.clone();
        }
        likelihood
    }
}

/// The shared item parameters, then the latent parameters, and then the focal groups' offsets for `free_items`.
fn list_free_parameters(
    slope_constraint: SlopeConstraint,
    parameters: &IrtParameters,
    free_items: &[(usize, FreedParameters)],
) -> Vec<FreeParameter> {
    let (layout, has_item_slopes) = (&parameters.layout, slope_constraint == SlopeConstraint::ItemSpecific);
    let in_reference_group = |index: usize| FreeParameter::GroupSpecific { group: 0, index };
    let in_focal_groups =
        |index: usize| (1..parameters.group_count()).map(move |group| FreeParameter::GroupSpecific { group, index });
    let shared_indices =
        layout.items.iter().flat_map(|item| item.parameter_range().skip(usize::from(!has_item_slopes)));
    let mut free_parameters: Vec<FreeParameter> = shared_indices.map(FreeParameter::Shared).collect();
    match slope_constraint {
        SlopeConstraint::ItemSpecific => {}
        SlopeConstraint::Common => free_parameters.push(FreeParameter::CommonSlope),
        SlopeConstraint::FixedAtOne => free_parameters.push(in_reference_group(layout.sd_index())),
    }
    free_parameters.extend(layout.shape_range().map(in_reference_group));
    free_parameters.extend(layout.latent_range().flat_map(in_focal_groups));
    for &(item, freed) in free_items {
        let item = &layout.items[item];
        let slope_index = (has_item_slopes && freed != FreedParameters::Intercepts).then_some(item.slope_index());
        let auxiliary_indices =
            item.select_parameters(ParameterRole::Auxiliary).filter(|_| freed == FreedParameters::All);
        let indices = item.select_parameters(ParameterRole::Intercept).chain(slope_index).chain(auxiliary_indices);
        match freed {
            FreedParameters::InGroup(group) => {
                free_parameters.extend(indices.map(|index| FreeParameter::GroupSpecific { group, index }));
            }
            _ => free_parameters.extend(indices.flat_map(in_focal_groups)),
        }
    }
    free_parameters
}
