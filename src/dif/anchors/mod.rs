//! Strategies for selecting the anchor: the items that are assumed to be free of DIF and that link the groups' scales.

mod approximation;
mod effect_size;
mod fixed;
mod iterative_mimic;
mod linear_linking;
mod mode_purification;
mod purification;
mod quadratic_wald;
mod ranked;
mod selection;
mod single_anchor_tests;
mod single_anchors;
mod two_stage;

use std::sync::Arc;

pub use effect_size::EffectSizeAnchor;
pub use fixed::{AllOtherAnchor, EqualMeansConstraint, FixedAnchor};
pub use iterative_mimic::{IterativeMimic, MimicRanking};
pub use mode_purification::ModePurification;
pub use purification::Purification;
pub use ranked::{MaxSlopeAnchor, RankBasedAnchor};
pub use selection::{AnchorMode, AnchorRound, AnchorSelection, SelectionOutput};
use serde::Serialize;
pub(super) use single_anchor_tests::SingleAnchorTests;
pub use single_anchors::{ForwardSelection, GiniAlignment};
pub use two_stage::TwoStageAnchor;

use super::fit_cache::OptionsKey;
use super::{Comparison, InvalidOption, ItemIndex, ItemVec, Method, Procedure};
use crate::models::mimic::MimicSpec;
use crate::models::{EstimationStatus, Model};

define_registry! {
    /// An anchor selection strategy, with its options.
    Strategy: AnchorStrategy {
        /// The items whose DIF is small or not significant, and at least half of all items.
        EffectSize(EffectSizeAnchor),
        /// The items listed in `items`.
        Fixed(FixedAnchor),
        /// Each item is tested against all other items.
        AllOther(AllOtherAnchor),
        /// Starts from all items, and retests until the set of unflagged items converges.
        Purify(Purification),
        /// Purification that starts from the items nearest the mode of the DIF estimates.
        Cluster(ModePurification),
        /// All items except those of ETS class C in a first Mantel-Haenszel analysis, as in NAEP.
        TwoStage(TwoStageAnchor),
        /// M-IT: the items with the smallest mean direct effect over all one-item anchors (Shih & Wang 2009).
        IterativeMimic(IterativeMimic),
        /// The most discriminating of the items that show no DIF against all others (Meade & Wright 2012).
        MaxA(MaxSlopeAnchor),
        /// The items with the smallest statistics against all others (Woods 2009).
        Rank(RankBasedAnchor),
        /// Iterative forward selection (Kopf, Zeileis & Strobl 2015).
        Forward(ForwardSelection),
        /// The alignment that maximises the Gini index of the items' DIF (Strobl et al. 2021).
        Gini(GiniAlignment),
        /// No anchor items: the mean threshold is constrained to be equal in all groups.
        EqualMeans(EqualMeansConstraint),
    }
}

impl Default for Strategy {
    fn default() -> Self {
        Self::EffectSize(EffectSizeAnchor::default())
    }
}

/// The interface of an anchor strategy.
pub trait AnchorStrategy: Sync {
    /// Selects the anchor. `rule` has a method if [`Self::requires_method`].
    fn select(&self, comparison: &Comparison, rule: &AnchorRule) -> Result<AnchorSelection, EstimationStatus>;

    /// [`Self::select`] for [`SelectionOutput::ItemsOnly`].
    fn select_items(&self, comparison: &Comparison, rule: &AnchorRule) -> Result<AnchorSelection, EstimationStatus> {
        self.select(comparison, rule)
    }

    /// Whether a strategy without a method can use `model`.
    fn accepts_model(&self, _model: &Model) -> bool {
        false
    }

    /// The model for which the comparison is screened before [`Self::select`], given the rule's `model`.
    fn resolve_model(&self, model: Option<&Model>) -> Option<Model> {
        model.cloned()
    }

    /// Whether the selection runs a DIF method.
    fn requires_method(&self) -> bool;

    /// How a test uses the selected anchor.
    fn anchor_mode(&self) -> AnchorMode;

    /// Checks the options against the sample's `item_names`.
    fn validate(&self, _item_names: &[String]) -> Result<(), InvalidOption> {
        Ok(())
    }

    /// Checks compatibility with `procedure`, which is the strategy's if it has one, and otherwise the test's.
    fn validate_method(&self, _procedure: &Procedure) -> Result<(), InvalidOption> {
        Ok(())
    }
}

/// A strategy, with an optional method and model that override those of the test.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AnchorRule {
    /// The strategy.
    pub strategy: Strategy,
    /// The method with which the strategy tests items; by default the test's.
    pub method: Option<Method>,
    /// The model of `method`, or of a strategy that requires no method.
    pub model: Option<Model>,
}

impl AnchorRule {
    /// Whether the rule inherits its method from the test that uses it.
    pub fn depends_on_test(&self) -> bool {
        self.strategy.requires_method() && self.method.is_none()
    }

    /// If the rule [depends on the test](Self::depends_on_test), sets its method and its default model from `test`.
    /// A test against pooled parameters links the groups itself, so its rule includes all items.
    pub fn for_test(&self, test: &Procedure) -> Self {
        if test.as_rmsd().is_some() {
            return Self { strategy: Strategy::AllOther(AllOtherAnchor {}), ..Self::default() };
        }
        match self.depends_on_test() {
            true => Self {
                strategy: self.strategy.clone(),
                method: Some(test.method.clone()),
                model: self.model.clone().or(test.model.clone()),
            },
            false => self.clone(),
        }
    }

    fn to_procedure(&self) -> Option<Procedure> {
        Some(Procedure { method: self.method.clone()?, model: self.model.clone() })
    }

    fn require_procedure(&self) -> Result<Procedure, EstimationStatus> {
        self.to_procedure().ok_or(EstimationStatus::NoAnchor)
    }

    /// The names of the covariates for which the selection adjusts.
    pub fn covariates(&self) -> Vec<String> {
        match self.to_procedure() {
            Some(procedure) => procedure.covariates(),
            None => self.model.iter().flat_map(Model::covariates).cloned().collect(),
        }
    }

    /// The MIMIC model of a strategy that fits one: that of the rule, if any, with all of [`Self::covariates`].
    pub fn to_mimic_spec(&self) -> MimicSpec {
        let empty_cells =
            if let Some(Model::Mimic(spec)) = &self.model { spec.empty_cells } else { Default::default() };
        MimicSpec { covariates: self.covariates(), empty_cells }
    }

    /// Whether the grouping variable may be continuous, provided that the test supports that.
    pub fn supports_continuous(&self) -> bool {
        self.to_procedure().is_none_or(|procedure| procedure.supports_continuous())
    }

    /// Checks the rule against the sample's `item_names` and the `test` that uses it, if any.
    pub fn validate(&self, item_names: &[String], test: Option<&Procedure>) -> Result<(), InvalidOption> {
        let requires_method = self.strategy.requires_method();
        let accepts_model =
            requires_method || self.model.as_ref().is_none_or(|model| self.strategy.accepts_model(model));
        let accepts_method = requires_method || self.method.is_none();
        InvalidOption::require(accepts_method, "method", "this strategy runs no tests; remove `method`")?;
        InvalidOption::require(accepts_model, "model", "this strategy does not use that model; remove `model`")?;
        self.strategy.validate(item_names)?;
        let procedure = test.map_or_else(|| self.to_procedure(), |test| self.for_test(test).to_procedure());
        procedure.as_ref().map_or(Ok(()), Procedure::validate)?;
        procedure.as_ref().or(test).map_or(Ok(()), |procedure| self.strategy.validate_method(procedure))
    }

    /// Selects the anchor; the result is cached. If the rule [depends on the test](Self::depends_on_test), call
    /// [`Self::for_test`] first.
    pub fn select(&self, comparison: &Comparison) -> Result<AnchorSelection, EstimationStatus> {
        self.select_for_output(comparison, SelectionOutput::Complete)
    }

    /// [`Self::select`] for a caller that uses only `output`.
    pub fn select_for_output(
        &self,
        comparison: &Comparison,
        output: SelectionOutput,
    ) -> Result<AnchorSelection, EstimationStatus> {
        comparison.require_items()?;
        if self.depends_on_test() || comparison.item_count() < 2 {
            return Err(EstimationStatus::NoAnchor);
        }
        let select_anchor = || {
            let screened = comparison.screen_for_model(self.strategy.resolve_model(self.model.as_ref()).as_ref());
            screened.require_items()?;
            let selection = match output {
                SelectionOutput::Complete => self.strategy.select(&screened, self),
                SelectionOutput::ItemsOnly => self.strategy.select_items(&screened, self),
            };
            Ok(selection?.translate(&screened, comparison))
        };
        let cache = &comparison.cache.anchor_selections;
        Arc::unwrap_or_clone(cache.get_or_compute((OptionsKey(self.clone()), output), || Arc::new(select_anchor())))
    }
}

fn validate_anchor_size(size: usize, item_names: &[String]) -> Result<(), InvalidOption> {
    let item_count = item_names.len();
    let max_size = item_count.saturating_sub(1);
    let message = format!("must be from 1 to {max_size}, so that one of the {item_count} items is left to test");
    InvalidOption::require((1..item_count).contains(&size), "size", message)
}

/// The `size` items with the smallest `criterion`, sorted by index. Items whose criterion is NaN are skipped, and at
/// least one item is always left to test.
fn select_smallest(criterion: &ItemVec<ItemIndex, f64>, size: usize) -> Vec<ItemIndex> {
    let mut items = rank_items(criterion);
    items.truncate(size.min(criterion.len() - 1));
    items.sort_unstable();
    items
}

/// The items whose `criterion` is not NaN, in increasing order of it. Ties retain the order of the items.
fn rank_items(criterion: &ItemVec<ItemIndex, f64>) -> Vec<ItemIndex> {
    /// Values that are equal in theory, such as those of M-IT's two median items, differ by processor-dependent rounding.
    const RELATIVE_TOLERANCE: f64 = 1e-12;
    let mut items: Vec<ItemIndex> = criterion.indices().filter(|&item| !criterion[item].is_nan()).collect();
    items.sort_by(|&left, &right| criterion[left].total_cmp(&criterion[right]));
    let is_tied = |&left: &ItemIndex, &right: &ItemIndex| {
        criterion[right] - criterion[left] <= RELATIVE_TOLERANCE * criterion[left].abs().min(criterion[right].abs())
    };
    items.chunk_by_mut(is_tied).for_each(<[ItemIndex]>::sort_unstable);
    items
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dif::indices::to_columns;

    #[test]
    fn rounding_error_does_not_break_a_tie() {
        let criterion = vec![f64::INFINITY, 0.1 + 0.2, f64::NAN, 0.3, 0.3 - 1e-9, -2.0, 0.3f64.next_down()];
        assert_eq!(to_columns(&rank_items(&criterion.into())), [5, 4, 1, 3, 6, 0]);
    }
}
