//! Converts detected scales to the values of a spec's keys.

use std::collections::HashMap;

use itertools::Itertools;

use super::format::{CandidateItem, FormatKind};
use super::scales::DetectedScale;
use crate::data::names;

/// Whether the order of an item's categories is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CategoryOrder {
    /// The categories are listed in ascending order.
    Known,
    /// The user must put the categories in order.
    Unknown,
    /// The categories are multiple-choice options, which need a scoring key.
    Unscored,
}

/// The proposed coding of one item.
#[derive(Clone, Debug)]
pub struct ItemProposal {
    /// The item's index in [`SpecProposal::column_names`](super::SpecProposal::column_names).
    pub column_index: usize,
    /// The valid responses.
    pub categories: Vec<String>,
    /// Whether `categories` is in ascending order.
    pub order: CategoryOrder,
    /// The codes that mean no response.
    pub missing: Vec<String>,
    /// Codes with their scores.
    pub recode: Vec<(String, u8)>,
    /// Whether the item-rest correlation is significantly negative.
    pub is_reverse_keyed: bool,
}

/// A set of items that appear to measure one trait.
#[derive(Clone, Debug)]
pub struct ScaleProposal {
    /// A unique name.
    pub name: String,
    /// The items, in file order.
    pub items: Vec<ItemProposal>,
    /// Standardised alpha with all items keyed in the same direction, if the categories are ordered.
    pub alpha: Option<f64>,
}

pub(super) fn build_scale_proposals(scales: &[DetectedScale], notes: &mut Vec<String>) -> Vec<ScaleProposal> {
    notes.extend(describe_coding_decisions(&scales.iter().flat_map(|scale| &scale.items).collect_vec()));
    let stems = scales.iter().map(|scale| format_stem(&scale.stem, scale.items[0].profile.name())).collect_vec();
    let (stem_counts, mut suffix_by_stem) = (stems.iter().counts(), HashMap::new());
    let proposals = scales.iter().zip(&stems).map(|(scale, stem)| {
        let mut name = stem.clone();
        while stem_counts[stem] > 1 && stems.contains(&name) {
            name = format!("{stem}_{}", suffix_by_stem.entry(stem).and_modify(|number| *number += 1).or_insert(1));
        }
        let mut items = scale.items.iter().map(build_item_proposal).collect_vec();
        if let Some(sample) = &scale.sample {
            for (item, &index) in sample.candidate_indices.iter().enumerate() {
                items[index].is_reverse_keyed = sample.correlations.has_negative_item_rest_correlation(item);
            }
        }
        ScaleProposal { name, items, alpha: scale.sample.as_ref().map(|sample| sample.compute_alpha()) }
    });
    proposals.collect()
}

/// Converts `stem` to a scale name in the letter case of `item_name`, or to `scale` if it is empty or a wording.
fn format_stem(stem: &str, item_name: &str) -> String {
    const MAX_BYTES: usize = 24;
    let stem = stem.trim();
    let stem = item_name.get(..stem.len()).filter(|start| start.to_lowercase() == stem).unwrap_or(stem);
    let name = stem.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    if (1..=MAX_BYTES).contains(&name.len()) && !stem.contains('?') { name } else { "scale".to_owned() }
}

fn build_item_proposal(item: &CandidateItem) -> ItemProposal {
    let categories = item.format.categories.iter().map(|(_, name)| name.clone()).collect_vec();
    let mut proposal = ItemProposal {
        column_index: item.profile.index,
        order: match item.format.kind {
            FormatKind::UnorderedOptions => CategoryOrder::Unknown,
            FormatKind::Unscored => CategoryOrder::Unscored,
            _ => CategoryOrder::Known,
        },
        missing: item.iter_missing_values().map(|(_, value)| value.format_name()).collect(),
        recode: Vec::new(),
        is_reverse_keyed: false,
        categories,
    };
    if item.format.kind == FormatKind::TwoDigitScores {
        let codes = item.format.categories.iter().enumerate();
        proposal.recode = codes.map(|(index, (code, _))| (code.to_string(), item.format.get_score(index))).collect();
        let max_score = proposal.recode.iter().map(|(_, score)| *score).max().unwrap_or(1);
        proposal.categories = (0..=max_score).map(|score| score.to_string()).collect();
    }
    proposal
}

/// Describes the coding decisions for `items` that affect the results and that only a codebook can confirm.
fn describe_coding_decisions(items: &[&CandidateItem]) -> Vec<String> {
    const MAX_LISTED_CELLS: usize = 10;
    let mut notes = Vec::new();
    let iter_missing = || items.iter().flat_map(|item| item.iter_missing_values().map(move |entry| (item, entry)));
    let fractions =
        iter_missing().filter(|(_, (code, _))| code.as_number().is_some_and(|number| number.fract() != 0.0));
    let cells = fractions
        .take(MAX_LISTED_CELLS)
        .map(|(item, (_, value))| item.profile.column.describe_occurrences(value.index))
        .join(". ");
    if !cells.is_empty() {
        notes.push(format!(
            "Values between the categories appear to be imputed, and are listed under `missing`. {cells}."
        ));
    }
    let labels =
        iter_missing().filter(|(_, (_, value))| value.label.is_some()).map(|(_, (_, value))| value.format_name());
    let labels = labels.unique().collect_vec();
    if !labels.is_empty() {
        notes.push(format!(
            "Listed under `missing`: {}. Move any that is a valid response to `categories`.",
            names::format_names(labels)
        ));
    }
    let two_digit_items = items.iter().filter(|item| item.format.kind == FormatKind::TwoDigitScores).collect_vec();
    if !two_digit_items.is_empty() {
        notes.push(format!(
            "Two-digit codes are scored by their first digit, with 70 to 79 as incorrect: {}. To score omitted \
             responses as incorrect, move their code from `missing` to `recode`.",
            names::format_names(two_digit_items.iter().map(|item| item.profile.name()))
        ));
    }
    notes
}
