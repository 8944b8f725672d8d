//! Effect sizes of DIF, its impact on scores, and the cutoffs and power of a test.

mod curves;
mod cutoffs;
mod dfit;
mod dfit_variance;
pub mod expected_scores;
mod impact;
mod power;
mod resampling;
mod scores;
mod sum_cutoff;
mod sum_scores;

use std::borrow::Cow;
use std::sync::Arc;

pub use curves::{CurveKind, GroupParameters, ThetaAveraging, ThetaCurve, compute_curves};
pub(super) use curves::{ThetaQuadrature, compute_score_differences};
pub use cutoffs::MonteCarloCutoffs;
pub(super) use dfit::{CalibrationPair, validate_cutoff};
pub use dfit::{DfitEffect, LinkItems};
pub use expected_scores::ExpectedScores;
pub use impact::Impact;
pub(super) use power::interpolate_on_probit_scale;
pub use power::{PowerAnalysis, TARGET_POWER};
pub use scores::{PersonScores, ScoreEstimator};
pub use sum_cutoff::{CutoffCurvePoint, SumCutoff};

use super::anchors::AnchorMode;
use super::results::{AdjustedScoreRow, ConversionRow, ScoringRow};
use super::{
    AnchorSelection, Comparison, EffectMeasure, InvalidOption, ItemIndex, ItemTestResult, ModelRequirement,
    PValueAdjustment, Procedure,
};
use crate::data::{Item, Note};
use crate::models::EstimationStatus;
use crate::models::irt::{IrtEstimates, IrtModelSpec};
use crate::numeric::distributions::Z_95;

define_registry! {
    /// A kind of effect, with its options.
    Effect: DifEffect {
        /// NCDIF, CDIF, DTF and the areas between the groups' curves, from linked calibrations (Raju et al. 1995).
        Dfit(DfitEffect),
        /// Differences in expected item and scale scores, with intervals (Meade 2010; Chalmers 2018).
        ExpectedScores(ExpectedScores),
        /// Group means and person scores, with and without adjustment for the DIF that a test detected.
        Impact(Impact),
        /// A test's measures, with cutoffs from samples without DIF that are simulated from the fitted model.
        Cutoffs(MonteCarloCutoffs),
        /// Each item's probability of being flagged by a test, and the smallest DIF that is detected with 80% power.
        Power(PowerAnalysis),
        /// Each group's probability of reaching a screening cutoff on the sum score, and its equivalent cutoff.
        SumCutoff(SumCutoff),
        /// Each person's scores with and without adjustment for DIF, and the conversion of sum scores.
        Scores(PersonScores),
    }
}

/// The interface of an effect.
pub trait DifEffect: Sync {
    /// Computes the effect. The grouping variable must be categorical.
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus>;

    /// The comparison without the items and groups that would make the effect's fits fail.
    fn screen<'a>(&self, comparison: &'a Comparison, model_spec: &IrtModelSpec) -> Cow<'a, Comparison> {
        comparison.screen_for_irt(model_spec)
    }

    /// Computes the effect from item parameters, if [`Self::supports_parameters`]. The reference group comes first.
    fn compute_from_parameters(
        &self,
        _groups: &[GroupParameters],
        _group_labels: &[String],
    ) -> Result<EffectResults, EstimationStatus> {
        Err(EstimationStatus::NotTested)
    }

    /// Whether the effect can be computed from item parameters without responses, a test, a model or a seed.
    fn supports_parameters(&self) -> bool {
        false
    }

    /// Whether [`Self::compute`] requires a test.
    fn requires_test(&self) -> bool;

    /// The class of model that the effect requires.
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::Irt
    }

    /// Whether the test may be one against pooled parameters, which has no reference group.
    fn supports_pooled_test(&self) -> bool {
        false
    }

    /// Whether the result depends on the test's p-value adjustment.
    fn uses_adjustment(&self) -> bool {
        false
    }

    /// Whether the effect draws random numbers, and so requires the spec's seed.
    fn requires_seed(&self) -> bool {
        false
    }

    /// Whether the results describe individual persons.
    fn has_person_data(&self) -> bool {
        false
    }

    /// Checks the options against the items of a sample.
    fn validate_items(&self, _items: &[Item]) -> Result<(), InvalidOption> {
        Ok(())
    }

    /// Checks the options.
    fn validate(&self) -> Result<(), InvalidOption> {
        Ok(())
    }
}

/// The inputs of an effect.
pub struct EffectContext<'a> {
    /// The screened sample.
    pub comparison: &'a Comparison,
    /// The item response model.
    pub model_spec: &'a IrtModelSpec,
    /// The test, if the spec names one.
    pub test: Option<CompletedTest<'a>>,
    /// The spec's seed, or 0 if the effect requires none.
    pub seed: u64,
}

impl<'a> EffectContext<'a> {
    fn require_test(&self) -> Result<&CompletedTest<'a>, EstimationStatus> {
        self.test.as_ref().ok_or(EstimationStatus::NotTested)
    }

    /// The model with group-specific parameters where the test found DIF.
    fn fit_final_model(&self) -> Result<Arc<IrtEstimates>, EstimationStatus> {
        let freed_items = self.require_test()?.list_freed_items(self.comparison, Some(self.model_spec))?;
        Ok(self.comparison.get_or_fit_partial_invariance(self.model_spec, &freed_items)?)
    }
}

/// A test with its results.
pub struct CompletedTest<'a> {
    /// The method and the model.
    pub procedure: &'a Procedure,
    /// The anchor.
    pub selection: &'a AnchorSelection,
    /// The results, sorted by item.
    pub results: &'a [ItemTestResult],
    /// The p-value adjustment.
    pub adjustment: PValueAdjustment,
    /// The significance level.
    pub alpha: f64,
    /// The names of the items that are group-specific in the final model, if the results do not select them.
    pub split_items: Option<&'a [String]>,
}

impl CompletedTest<'_> {
    fn list_studied_items(&self, comparison: &Comparison) -> Vec<ItemIndex> {
        let is_designated = self.selection.mode == AnchorMode::Designated;
        comparison.list_items_except(if is_designated { &self.selection.items } else { &[] })
    }
}

/// The output of an effect.
#[derive(Debug, Default)]
pub struct EffectResults {
    /// The scalar measures.
    pub measures: Vec<EffectMeasure>,
    /// The histogram of the changes in person scores.
    pub score_changes: Vec<ScoreChangeBin>,
    /// Curves over the trait.
    pub curves: Vec<ThetaCurve>,
    /// The power estimates.
    pub power: Vec<PowerEstimate>,
    /// The curves of a screening cutoff.
    pub cutoff_curves: Vec<CutoffCurvePoint>,
    /// The persons' scores, without their ids.
    pub person_scores: Vec<AdjustedScoreRow>,
    /// The score for each sum score.
    pub conversions: Vec<ConversionRow>,
    /// The parameters with which new responses are scored, without the ranges of reversed items.
    pub scoring: Vec<ScoringRow>,
    /// Notes for the report.
    pub notes: Vec<Note>,
}

/// One bin of a group's histogram of score changes.
#[derive(Debug)]
pub struct ScoreChangeBin {
    /// The group.
    pub group: usize,
    /// The lower and the upper edge of the bin.
    pub range: [f64; 2],
    /// The number of persons in the bin.
    pub person_count: usize,
}

/// The estimated probability that an item with a given threshold shift is flagged.
#[derive(Debug)]
pub struct PowerEstimate {
    /// The item.
    pub item: ItemIndex,
    /// The total sample size.
    pub sample_size: usize,
    /// The absolute shift of the item's thresholds in the focal groups, in trait units.
    pub shift: f64,
    /// The proportion of replications in which the item was flagged.
    pub power: f64,
}

/// The factor on standard errors that gives a normal 95% interval the width of the t interval under a survey design.
pub(super) fn compute_se_inflation(comparison: &Comparison) -> f64 {
    comparison.compute_critical_value() / Z_95
}

/// Checks a number of draws or replications.
fn validate_replication_count(count: usize, key: &'static str, min_count: usize) -> Result<(), InvalidOption> {
    InvalidOption::require((min_count..=100_000).contains(&count), key, format!("must be from {min_count} to 100000"))
}

/// Reorders the non-empty `draws` and returns their quantile at `probability`, by definition 6 of Hyndman & Fan (1996).
fn compute_quantile(draws: &mut [f64], probability: f64) -> f64 {
    let rank = (probability * (draws.len() + 1) as f64 - 1.0).clamp(0.0, (draws.len() - 1) as f64);
    let (_, &mut below, larger) = draws.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = larger.iter().copied().min_by(f64::total_cmp).filter(|_| rank.fract() > 0.0).unwrap_or(below);
    below + rank.fract() * (above - below)
}
