//! Anchors that do not depend on the responses.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnchorMode, AnchorRule, AnchorSelection, AnchorStrategy};
use crate::data::{Note, NoteKind};
use crate::dif::{Comparison, InvalidOption, ItemIndex, ItemVec, Method, Procedure};
use crate::models::EstimationStatus;

/// Options of the strategy `fixed`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FixedAnchor {
    /// The names of the anchor items.
    pub items: Vec<String>,
}

impl AnchorStrategy for FixedAnchor {
    fn select(&self, comparison: &Comparison, _: &AnchorRule) -> Result<AnchorSelection, EstimationStatus> {
        let is_listed = |item: &ItemIndex| self.items.iter().any(|name| name == comparison.name(*item));
        let items: Vec<ItemIndex> = comparison.list_items().into_iter().filter(is_listed).collect();
        let unusable_names = self.items.iter().filter(|&name| items.iter().all(|&item| comparison.name(item) != name));
        let create_note = |name: &String| {
            let text = format!("{name} cannot be analysed here, so it is not in the anchor.");
            Note::for_item(name, NoteKind::AnchorItemLost, text)
        };
        let notes = unusable_names.map(create_note).collect();
        Ok(AnchorSelection { notes, ..AnchorSelection::new(items, AnchorMode::Designated, ItemVec::default()) })
    }

    fn requires_method(&self) -> bool {
        false
    }

    fn anchor_mode(&self) -> AnchorMode {
        AnchorMode::Designated
    }

    fn validate(&self, item_names: &[String]) -> Result<(), InvalidOption> {
        InvalidOption::require(!self.items.is_empty(), "items", "an anchor needs at least one item")?;
        if let Some(unknown) = self.items.iter().find(|name| !item_names.contains(name)) {
            return Err(InvalidOption { key: "items", message: format!("{unknown} is not one of the data's items") });
        }
        InvalidOption::require(
            item_names.iter().any(|name| !self.items.contains(name)),
            "items",
            "every item is in the anchor, so none is left to test; use `strategy: all_other`",
        )
    }
}

/// The strategy `all_other` has no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllOtherAnchor {}

impl AnchorStrategy for AllOtherAnchor {
    fn select(&self, comparison: &Comparison, _: &AnchorRule) -> Result<AnchorSelection, EstimationStatus> {
        Ok(AnchorSelection::new(comparison.list_items(), AnchorMode::LeaveOneOut, ItemVec::default()))
    }

    fn requires_method(&self) -> bool {
        false
    }

    fn anchor_mode(&self) -> AnchorMode {
        AnchorMode::LeaveOneOut
    }
}

/// The strategy `equal_means` has no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EqualMeansConstraint {}

impl AnchorStrategy for EqualMeansConstraint {
    fn select(&self, comparison: &Comparison, _: &AnchorRule) -> Result<AnchorSelection, EstimationStatus> {
        Ok(AnchorSelection::new(comparison.list_items(), AnchorMode::EqualMeans, ItemVec::default()))
    }

    fn requires_method(&self) -> bool {
        false
    }

    fn anchor_mode(&self) -> AnchorMode {
        AnchorMode::EqualMeans
    }

    fn validate_method(&self, procedure: &Procedure) -> Result<(), InvalidOption> {
        let message =
            "`equal_means` constrains estimates, so it needs `method: wald`; with other methods, use `all_other`";
        InvalidOption::require(matches!(procedure.method, Method::Wald(_)), "strategy", message)
    }
}
