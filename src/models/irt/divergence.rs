//! Attributes a failed fit to a parameter.

use std::ops::Range;

use itertools::Itertools;

use super::parameters::IrtParameters;
use crate::models::{Divergence, EstimationStatus, FitFailure};

/// The slope times the latent SD from which a failed fit is attributed to an item. The likelihood is nearly flat there,
/// so the optimiser may fail before the slope reaches its limit.
const MIN_DIVERGING_SLOPE: f64 = 10.0;

/// The ratios of a focal group's latent SD to the reference group's that do not count as diverging.
const REGULAR_SD_RATIOS: Range<f64> = 0.1..6.0;

/// The failure of a fit that stopped at `parameters` with `status`.
pub(super) fn diagnose_failure(parameters: &IrtParameters, status: EstimationStatus) -> FitFailure {
    let divergence = find_divergence(parameters);
    FitFailure { reason: if divergence.is_some() { EstimationStatus::SlopeDiverged } else { status }, divergence }
}

fn find_divergence(parameters: &IrtParameters) -> Option<Divergence> {
    let groups = 0..parameters.group_count();
    let has_regular_sd =
        |group: usize| REGULAR_SD_RATIOS.contains(&(parameters.latent_sd(group) / parameters.latent_sd(0)));
    if let Some(group) = groups.clone().skip(1).find(|&group| !has_regular_sd(group)) {
        return Some(Divergence::LatentSd(group));
    }
    let get_slope = |item: usize, group: usize| parameters.values[group][parameters.layout.items[item].slope_index()];
    let (standardized_slope, item, group) = (0..parameters.item_count())
        .cartesian_product(groups.clone())
        .map(|(item, group)| (get_slope(item, group).abs() * parameters.latent_sd(group), item, group))
        .max_by(|left, right| left.0.total_cmp(&right.0))?;
    let is_shared = groups.map(|group| get_slope(item, group)).all_equal();
    (standardized_slope >= MIN_DIVERGING_SLOPE)
        .then_some(Divergence::Item { item, group: (!is_shared).then_some(group) })
}
