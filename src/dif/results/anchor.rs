//! Anchor selection on a sample, and the tables `anchors` and `rounds`.

use super::{AnchorIterationRow, AnchorRow, ResultRows};
use crate::data::{Item, Note, NoteKind};
use crate::dif::anchors::AnchorRound;
use crate::dif::{AnchorRule, AnchorSelection, Comparison, ItemIndex, SampleItemIndex};
use crate::models::EstimationStatus;

/// An anchor that is valid for every comparison of one sample, or the reason why none could be selected.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct SampleAnchor(Result<AnchorSelection<SampleItemIndex>, EstimationStatus>);

impl SampleAnchor {
    /// The anchor items that are usable in `comparison`, with their indices there.
    pub fn to_screened(&self, comparison: &Comparison) -> Result<AnchorSelection, EstimationStatus> {
        self.0.as_ref().map(|selection| selection.to_screened(comparison)).map_err(|&status| status)
    }
}

/// Selects the anchor. The rows cover every item of the sample, including those that the screening excluded.
pub fn select_anchor(comparison: &Comparison, rule: &AnchorRule) -> (SampleAnchor, ResultRows) {
    let (selection, mut rows) = (rule.select(comparison), ResultRows::default());
    match &selection {
        Ok(selection) => {
            rows.anchors = list_anchor_rows(comparison, &selection.items, &selection.criterion);
            for (round, AnchorRound { items, criterion }) in (1..).zip(&selection.rounds) {
                let to_iteration =
                    |AnchorRow { item, in_anchor, index }| AnchorIterationRow { round, item, in_anchor, index };
                rows.anchor_iterations
                    .extend(list_anchor_rows(comparison, items, criterion).into_iter().map(to_iteration));
            }
            rows.add_notes(&selection.notes);
        }
        Err(status) => {
            rows.anchors = list_anchor_rows(comparison, &[], &[]);
            rows.add_notes([&Note::new(NoteKind::AnchorFailed, format!("Anchor selection failed, because {status}."))]);
        }
    }
    (SampleAnchor(selection.map(|selection| selection.to_sample(comparison))), rows)
}

fn list_anchor_rows(comparison: &Comparison, anchor: &[ItemIndex], criterion: &[f64]) -> Vec<AnchorRow> {
    let create_row = |(screened_item, item): (Option<ItemIndex>, &Item)| AnchorRow {
        item: item.name.clone(),
        in_anchor: screened_item.is_some_and(|item| anchor.contains(&item)),
        index: screened_item.and_then(|item| criterion.get(item.index()).copied()).unwrap_or(f64::NAN),
    };
    comparison
        .item_map
        .iter()
        .map(|(_, item)| item.ok())
        .zip(comparison.source.sample.items())
        .map(create_row)
        .collect()
}
