//! Purification from a robust initial anchor.
//!
//! Each item implies a difference between the groups' latent means: its probit slope divided by its loading. Items
//! without DIF imply the same value. Purification therefore starts from the items nearest the mode of those values,
//! because a start from all items is biased by their mean DIF.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnchorMode, AnchorRule, AnchorSelection, AnchorStrategy, Purification, select_smallest};
use crate::data::{Note, NoteKind};
use crate::dif::{Comparison, InvalidOption, ItemIndex, ItemVec};
use crate::models::EstimationStatus;
use crate::models::mimic::MimicSpec;

const MEAN_SHIFT_ITERATION_COUNT: usize = 20;

/// Options of the strategy `cluster`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModePurification {
    /// An item is in the anchor if its unadjusted p-value is at least this.
    pub alpha: f64,
    /// The maximum number of purification rounds.
    pub rounds: usize,
}

impl Default for ModePurification {
    fn default() -> Self {
        Self { alpha: 0.05, rounds: 10 }
    }
}

impl ModePurification {
    fn to_purification(&self) -> Purification {
        Purification { alpha: self.alpha, rounds: self.rounds, each_hypothesis: false }
    }
}

impl AnchorStrategy for ModePurification {
    fn select(&self, comparison: &Comparison, rule: &AnchorRule) -> Result<AnchorSelection, EstimationStatus> {
        let distances = compute_distances_from_mode(comparison, &rule.to_mimic_spec());
        let initial_anchor = match &distances {
            Ok(distances) => select_smallest(distances, distances.len().div_ceil(2).max(3)),
            Err(_) => comparison.list_items(),
        };
        let mut selection = self.to_purification().purify_from(initial_anchor, comparison, rule)?;
        if let Err(status) = distances {
            let text =
                format!("No cluster of items could be found, because {status}; the search started from all items.");
            selection.notes.push(Note::new(NoteKind::AnchorStart, text));
        }
        Ok(selection)
    }

    fn requires_method(&self) -> bool {
        true
    }

    fn anchor_mode(&self) -> AnchorMode {
        AnchorMode::LeaveOneOut
    }

    fn validate(&self, item_names: &[String]) -> Result<(), InvalidOption> {
        self.to_purification().validate(item_names)
    }
}

/// Each item's squared distance from the mode, in standard errors, summed over the grouping variable's terms.
fn compute_distances_from_mode(
    comparison: &Comparison,
    model_spec: &MimicSpec,
) -> Result<ItemVec<ItemIndex, f64>, EstimationStatus> {
    let statistics = comparison.compute_mimic_statistics(model_spec)?;
    let loadings = statistics.loadings_or_initial();
    let mut distances = ItemVec::filled(0.0, loadings.len());
    for (term, values) in comparison.list_term_values(&[]).iter().enumerate() {
        // The sampling variance due to the persons' traits is common to all items, so it is subtracted.
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let common_variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().recip();
        let estimate_mean_difference = |(column, loading): (usize, &f64)| {
            let (slope, variance) = statistics.slope(column, term);
            (slope / loading, (variance / (loading * loading) - common_variance).max(0.1 * variance))
        };
        add_distances_from_mode(
            &mut distances,
            &loadings.iter().enumerate().map(estimate_mean_difference).collect_vec(),
        );
    }
    Ok(distances)
}

/// Adds to `distances` each estimate's squared standardised distance from the mode. `estimates` are pairs of a value
/// and its variance.
pub(super) fn add_distances_from_mode(distances: &mut [f64], estimates: &[(f64, f64)]) {
    let mode = find_mode(estimates);
    for (distance, (value, variance)) in distances.iter_mut().zip(estimates) {
        *distance += (value - mode).powi(2) / variance;
    }
}

/// A mode of the Gaussian kernel density of `estimates`, each with its standard error as the bandwidth, by mean shift
/// (Fukunaga & Hostetler 1975). The search starts at the median, since the global mode may belong to a minority of
/// precisely estimated items.
fn find_mode(estimates: &[(f64, f64)]) -> f64 {
    let sorted = estimates.iter().map(|(value, _)| *value).sorted_by(f64::total_cmp).collect_vec();
    let median = 0.5 * (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]);
    (0..MEAN_SHIFT_ITERATION_COUNT).fold(median, |centre, _| {
        let (mut weighted_sum, mut total_weight) = (0.0, 0.0);
        for &(value, variance) in estimates {
            let weight = libm::exp(-0.5 * (value - centre).powi(2) / variance) / variance;
            weighted_sum += weight * value;
            total_weight += weight;
        }
        if total_weight > 0.0 { weighted_sum / total_weight } else { centre }
    })
}
