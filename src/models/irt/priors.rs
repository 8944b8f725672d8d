//! Normal priors on free parameters. A fit with priors maximises the log-likelihood plus their log-density.

use nalgebra::DMatrix;

use super::family::ItemFamily;
use super::latent_density::LatentDensity;
use super::parameters::{FreeParameter, IrtParameters, list_base_groups};
use super::spec::Priors;

/// The prior of logit c, as (mean, SD). Its median is c = .20, and its central 95% is from .03 to .64.
const GUESSING_PRIOR: (f64, f64) = (-1.4, 1.0);
/// The SD of the zero-mean prior of a 3PL slope. Guessing leaves a difficult item's slope weakly determined.
const THREE_PARAMETER_SLOPE_SD: f64 = 4.0;
/// The SD of the zero-mean prior of a difference between groups, in logit c or in a slope that would diverge.
const GROUP_DIFFERENCE_SD: f64 = 2.0;
/// The SD of logit c in maximum likelihood estimation. If the estimate of c is 0, it stops the logit near -12 at a cost
/// in log-likelihood of about 1e-5.
const FLAT_GUESSING_SD: f64 = 1000.0;

/// The priors of one fit.
#[derive(Clone, Debug)]
pub(super) struct FitPriors {
    pub kind: Priors,
    /// The items whose slope differences between groups have a prior, each with the group in which it diverged.
    pub regularized_slopes: Vec<(usize, usize)>,
}

/// The prior of the free parameter at `position`.
pub(super) struct PriorTerm {
    position: usize,
    parameter: FreeParameter,
    /// A group whose value is the shared parameter, without an offset.
    base_group: usize,
    mean: f64,
    precision: f64,
}

impl FitPriors {
    /// The priors of those of `free_parameters` that have one.
    pub fn list_terms(&self, parameters: &IrtParameters, free_parameters: &[FreeParameter]) -> Vec<PriorTerm> {
        let (layout, items) = (&parameters.layout, &parameters.layout.items);
        let has_guessing = items.iter().any(|item| item.family == ItemFamily::ThreeParameter);
        if !has_guessing && self.regularized_slopes.is_empty() && layout.shape_range().is_empty() {
            return Vec::new();
        }
        let find_prior = |parameter: FreeParameter| {
            let (index, is_difference) = match parameter {
                FreeParameter::Shared(index) => (index, false),
                FreeParameter::GroupSpecific { index, .. } => (index, true),
                FreeParameter::CommonSlope => return None,
            };
            // The priors of the shape parameters are part of the density's definition, so `Priors::None` keeps them.
            if let Some(shape_index) = index.checked_sub(layout.shape_range().start) {
                return Some(layout.latent_family.get_shape_prior(shape_index));
            }
            let item_index = layout.find_item(index)?;
            let item = &items[item_index];
            let (is_slope, has_guessing) = (index == item.slope_index(), item.family == ItemFamily::ThreeParameter);
            let is_guessing = has_guessing && index == item.parameter_range().end - 1;
            let is_regularized = is_slope && self.regularized_slopes.iter().any(|&(other, _)| other == item_index);
            match (self.kind, is_difference) {
                (Priors::None, false) if is_guessing => Some((GUESSING_PRIOR.0, FLAT_GUESSING_SD)),
                (Priors::None, true) if is_guessing => Some((0.0, FLAT_GUESSING_SD)),
                (Priors::Weak, false) if is_guessing => Some(GUESSING_PRIOR),
                (Priors::Weak, false) if is_slope && has_guessing => Some((0.0, THREE_PARAMETER_SLOPE_SD)),
                (Priors::Weak, true) if is_guessing || is_regularized => Some((0.0, GROUP_DIFFERENCE_SD)),
                (Priors::None | Priors::Weak, _) => None,
            }
        };
        let base_groups = list_base_groups(layout, free_parameters);
        let create_term = |(position, &parameter): (usize, &FreeParameter)| {
            let (mean, sd) = find_prior(parameter)?;
            let index = parameter.get_index()?;
            let base_group = base_groups[index];
            Some(PriorTerm { position, parameter, base_group, mean, precision: 1.0 / (sd * sd) })
        };
        free_parameters.iter().enumerate().filter_map(create_term).collect()
    }
}

impl PriorTerm {
    fn compute_deviation(&self, parameters: &IrtParameters) -> f64 {
        let values = &parameters.values;
        match self.parameter {
            FreeParameter::Shared(index) => values[self.base_group][index] - self.mean,
            FreeParameter::GroupSpecific { group, index } if index >= parameters.layout.item_parameter_count => {
                values[group][index] - self.mean
            }
            FreeParameter::GroupSpecific { group, index } => {
                values[group][index] - values[self.base_group][index] - self.mean
            }
            FreeParameter::CommonSlope => unreachable!("a common slope has no prior"),
        }
    }
}

/// The log-density of the priors, without its constant. A difference between groups contributes 0 where it is 0, so a
/// constrained model has the same value as the point of a larger model that equals it.
pub(super) fn compute_log_prior(terms: &[PriorTerm], parameters: &IrtParameters) -> f64 {
    terms.iter().map(|term| -0.5 * term.precision * term.compute_deviation(parameters).powi(2)).sum()
}

pub(super) fn add_prior_gradient(terms: &[PriorTerm], parameters: &IrtParameters, gradient: &mut [f64]) {
    terms.iter().for_each(|term| gradient[term.position] -= term.precision * term.compute_deviation(parameters));
}

/// Adds the priors' precisions to `information`, which has a row for each free parameter and a column for each of the
/// last ones. `get_row` maps a free parameter's position to its row.
pub(super) fn add_prior_information(
    terms: &[PriorTerm],
    information: &mut DMatrix<f64>,
    get_row: impl Fn(usize) -> usize,
) {
    let first_column = information.nrows() - information.ncols();
    for term in terms {
        let row = get_row(term.position);
        if row >= first_column {
            information[(row, row - first_column)] += term.precision;
        }
    }
}
