//! The two-stage Mantel-Haenszel procedure of testing programmes (Dorans & Holland 1993).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effect_size::select_fallback;
use super::{AnchorMode, AnchorRound, AnchorRule, AnchorSelection, AnchorStrategy};
use crate::dif::methods::{EtsClass, MantelHaenszel};
use crate::dif::{Comparison, ItemVec, MeasureKind, Method, Procedure};
use crate::models::EstimationStatus;

/// The strategy `two_stage` has no options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TwoStageAnchor {}

/// The first stage matches on all items, and removes those of class C or CC in any focal group. The test that uses the
/// anchor is the second stage. An item's criterion is its highest class, from 1 to 3.
impl AnchorStrategy for TwoStageAnchor {
    fn select(&self, comparison: &Comparison, rule: &AnchorRule) -> Result<AnchorSelection, EstimationStatus> {
        let categorical = comparison.split_if_continuous();
        let procedure = Procedure { method: Method::MantelHaenszel(MantelHaenszel::default()), model: None };
        let mut items = categorical.list_items();
        let findings = procedure.test_items(&categorical, &items, &items);
        let mut criterion = ItemVec::filled(f64::NAN, items.len());
        for measure in &findings.measures {
            if let (Some(item), MeasureKind::EtsClass | MeasureKind::PolytomousClass) = (measure.item, measure.kind) {
                criterion[item] = measure.value.abs().max(criterion[item]);
            }
        }
        if criterion.iter().all(|class: &f64| class.is_nan()) {
            return Err(findings.find_most_frequent_failure());
        }
        items.retain(|&item| criterion[item] != EtsClass::C.to_value());
        let rounds = vec![AnchorRound { items: items.clone(), criterion: criterion.clone() }];
        let selection = AnchorSelection { rounds, ..AnchorSelection::new(items, AnchorMode::LeaveOneOut, criterion) };
        let mut selection = selection.translate(&categorical, comparison);
        if selection.items.is_empty() {
            selection.items = select_fallback(comparison, rule, &mut selection.notes)?;
        }
        Ok(selection)
    }

    fn requires_method(&self) -> bool {
        false
    }

    fn anchor_mode(&self) -> AnchorMode {
        AnchorMode::LeaveOneOut
    }
}
