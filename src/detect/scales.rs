//! Determines from the correlations which clusters of columns are scales.

use itertools::Itertools;

use super::families::{ColumnFamily, FamilyEvidence, MIN_ITEMS};
use super::format::{CandidateItem, FormatKind, describe_items};
use super::partition::partition_family;
use super::sample::ScoreSample;
use crate::data::names::quote_text;
use crate::data::{CellValue, limits};

/// With fewer rows, nonsignificant correlations are not sufficient to reject a scale.
const MIN_ROWS_TO_REJECT: usize = 100;

/// The items of one scale.
pub(super) struct DetectedScale<'a> {
    pub stem: String,
    pub has_instrument_stem: bool,
    pub items: Vec<CandidateItem<'a>>,
    /// `None` if the categories are unordered, or if fewer than three items vary.
    pub sample: Option<ScoreSample>,
    /// The keyed sum score of each row of `sample`, or `None` for a row with a missing response.
    pub sum_scores: Vec<Option<i32>>,
}

impl<'a> DetectedScale<'a> {
    /// Creates a scale from `items`, and corrects their formats using `sample`, their scores in every `stride`-th row.
    pub fn new(
        stem: String,
        mut items: Vec<CandidateItem<'a>>,
        mut sample: Option<ScoreSample>,
        stride: usize,
        notes: &mut Vec<String>,
    ) -> Self {
        let is_integer_coded = items.iter().all(|item| item.format.kind == FormatKind::Integers);
        let common_categories = items.iter().map(|item| &item.format.categories).all_equal_value().ok().cloned();
        let unscored_indices = sample.as_ref().map(|sample| find_unscored_items(&items, sample)).unwrap_or_default();
        if !unscored_indices.is_empty() {
            unscored_indices.into_iter().for_each(|index| items[index].format.kind = FormatKind::Unscored);
            sample = None;
        } else if is_integer_coded
            && let Some(categories) = common_categories
            && let Some(category) =
                sample.as_ref().and_then(|sample| sample.find_disordered_end_category(categories.len()))
        {
            notes.push(format!(
                "Persons who chose {} in {} do not have extreme scores on the other items, so that code is listed under \
                 `missing`. If it is a valid response, move it to `categories`.",
                quote_text(&categories[category].1),
                describe_items(&items)
            ));
            items.iter_mut().for_each(|item| drop(item.format.categories.remove(category)));
            // Removing a category changes the scores, and therefore the correlations.
            sample = ScoreSample::new(&items, stride);
        }
        let sum_scores = sample.as_ref().map(ScoreSample::compute_sum_scores).unwrap_or_default();
        Self { stem, has_instrument_stem: false, items, sample, sum_scores }
    }
}

/// The indices of the `items` whose integer codes are unscored multiple-choice options.
fn find_unscored_items(items: &[CandidateItem], sample: &ScoreSample) -> Vec<usize> {
    let may_be_unscored =
        |item: &CandidateItem| item.format.kind == FormatKind::Integers && item.format.categories.len() >= 3;
    if items.iter().all(may_be_unscored) {
        return if sample.is_unscored() { (0..items.len()).collect() } else { Vec::new() };
    }
    // In a test that also has scored items, one nominal item implies that all items coded from 1 are unscored.
    let is_coded_from_one =
        |item: &CandidateItem| may_be_unscored(item) && item.format.categories[0].0 == CellValue::Number(1.0);
    let indices = items.iter().positions(is_coded_from_one).collect_vec();
    let has_scored_items = items.len() - indices.len() >= MIN_ITEMS;
    if has_scored_items && indices.iter().any(|&index| sample.has_interior_peak(index)) { indices } else { Vec::new() }
}

/// Finds the scales in `families`, and appends to `notes` which columns were excluded and why.
pub(super) fn find_scales<'a>(
    families: Vec<ColumnFamily<'a>>,
    stride: usize,
    notes: &mut Vec<String>,
) -> Vec<DetectedScale<'a>> {
    let mut scales = Vec::new();
    for family in families {
        let (clusters, mut partition_notes) = partition_family(&family, stride);
        for cluster in clusters {
            let mut scale_notes = Vec::new();
            let mut scale =
                DetectedScale::new(family.stem.clone(), cluster.items, cluster.sample, stride, &mut scale_notes);
            scale.has_instrument_stem = family.evidence == FamilyEvidence::InstrumentStem;
            if is_plausible_scale(&scale, family.evidence) {
                notes.extend(partition_notes.drain(..).chain(scale_notes));
                scales.push(scale);
            } else if family.evidence != FamilyEvidence::Format {
                let items = describe_items(&scale.items);
                notes.push(format!("{items} are named like items, but do not correlate enough to form a scale."));
            }
        }
    }
    scales
}

fn is_plausible_scale(scale: &DetectedScale, evidence: FamilyEvidence) -> bool {
    let Some(sample) = &scale.sample else {
        return scale.items.iter().any(|item| !item.format.is_ordered()) || scale.items.len() > limits::MAX_ITEMS;
    };
    let is_reliable = |min_alpha| sample.correlations.has_common_factor() && sample.compute_alpha() >= min_alpha;
    if evidence != FamilyEvidence::Format {
        return !sample.is_one_hot() && (is_reliable(0.3) || sample.responses.person_count() < MIN_ROWS_TO_REJECT);
    }
    // Adjacent indicator and count variables often correlate too, so the criteria are stricter without numbered names.
    let is_dichotomous = scale.items.iter().all(|item| item.format.categories.len() == 2);
    let has_positive_loadings = sample.correlations.loadings.iter().all(|&loading| loading > 0.0);
    let has_one_format = scale.items.iter().map(|item| &item.format).all_equal();
    let has_item_format = match is_dichotomous {
        true => has_positive_loadings && scale.items.len() >= 5,
        false => has_one_format || scale.items.len() >= 6,
    };
    has_item_format && is_reliable(0.55) && sample.compute_positive_proportion() >= 0.9
}
