//! One Newton step from a fit towards group-specific item parameters.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::fit::IrtFit;
use super::item_model::ParameterRole;
use super::likelihood::GroupLikelihood;
use super::observed_information::ObservedInformation;
use super::spec::SlopeConstraint;
use crate::numeric::linalg::Cholesky;

/// The one-step estimate of one group's item parameters, with its latent distribution and any guessing parameters
/// fixed at the fit's values. Unlike a refit, it cannot diverge.
pub struct GroupUpdate {
    /// Each item's indices in `step`: its slope, if slopes are item-specific, and then its intercepts.
    pub item_ranges: Vec<Range<usize>>,
    /// The change in the parameters.
    pub step: DVector<f64>,
    /// The covariance of `step` in a simple random sample.
    pub covariance: DMatrix<f64>,
    /// The inverse of `covariance`.
    pub information: DMatrix<f64>,
    /// The index of each entry of `step` among the group's values.
    pub(super) indices: Vec<usize>,
}

impl IrtFit {
    /// Each group's update; `None` if the data do not identify the item parameters. `observed` is this fit's information.
    pub(super) fn compute_group_updates(&self, observed: &ObservedInformation) -> Option<Vec<GroupUpdate>> {
        let (fit, layout) = (&*self.ensure_evaluated(), &self.parameters.layout);
        let (mut indices, mut item_ranges) = (Vec::new(), Vec::new());
        for item in &*layout.items {
            let start = indices.len();
            indices.extend((fit.slope_constraint == SlopeConstraint::ItemSpecific).then_some(item.slope_index()));
            indices.extend(item.select_parameters(ParameterRole::Intercept));
            item_ranges.push(start..indices.len());
        }
        let select_block = |matrix: &DMatrix<f64>| {
            DMatrix::from_fn(indices.len(), indices.len(), |row, column| matrix[(indices[row], indices[column])])
        };
        let group_weights = fit.groups.iter().map(GroupLikelihood::sum_weights).collect_vec();
        let compute_update = |group: usize| {
            let mut information = select_block(&observed.by_group()[group]);
            let cholesky = Cholesky::new(&information).or_else(|| {
                // A small group's observed information can be indefinite at the pooled estimates.
                let pooled: DMatrix<f64> = observed.by_group().iter().map(select_block).sum();
                information = pooled * (group_weights[group] / group_weights.iter().sum::<f64>());
                Cholesky::new(&information)
            })?;
            let gradient = &fit.evaluations[group].gradient;
            let covariance = cholesky.inverse();
            let step =
                &covariance * DVector::from_iterator(indices.len(), indices.iter().map(|&index| gradient[index]));
            Some(GroupUpdate {
                item_ranges: item_ranges.clone(),
                step,
                covariance,
                information,
                indices: indices.clone(),
            })
        };
        (0..fit.groups.len()).into_par_iter().map(compute_update).collect()
    }
}
