//! Uses the category counts of each group to select the usable items and to merge sparse categories.

use std::ops::RangeInclusive;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::{Item, MISSING, Note, NoteKind, Responses};
use crate::dif::{Comparison, ItemIndex};
use crate::models::EstimationStatus;
use crate::models::classical::count_categories;

/// An empty category with at least this expected count is treated as structural. A count of zero is improbable even if
/// a difference in the trait reduces the expectation by a factor of five.
const MIN_EXPECTED_ABSENT_COUNT: f64 = 25.0;

/// The handling of a category that is used in one group and empty in another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SparseCategoryPolicy {
    /// Merge it with an adjacent category in all groups, and report the merge.
    #[default]
    Merge,
    /// Reject the data.
    Error,
}

/// For each of an item's merged categories, the lowest to the highest of the declared categories that occur in it.
pub(in crate::dif) type CategoryRanges = Vec<RangeInclusive<usize>>;

/// The counts of the responses in `column`, indexed by group and category.
pub(super) fn count_categories_by_group(
    responses: &Responses,
    column: usize,
    group_members: &[Vec<u32>],
) -> Vec<Vec<usize>> {
    let (values, category_count) = (responses.item_responses(column), responses.category_count(column));
    let count_group = |persons: &Vec<u32>| match persons[..] {
        // Contiguous rows need no copy.
        [first, .., last] if (last - first) as usize + 1 == persons.len() => {
            count_categories(&values[first as usize..=last as usize], category_count)
        }
        _ => count_categories(&persons.iter().map(|&person| values[person as usize]).collect_vec(), category_count),
    };
    group_members.iter().map(count_group).collect()
}

fn count_used_categories(counts: &[usize]) -> usize {
    counts.iter().filter(|&&count| count > 0).count()
}

/// Checks that an item is usable in a group with these category `counts`.
fn check_group(counts: &[usize], min_response_count: usize) -> Result<(), EstimationStatus> {
    match count_used_categories(counts) {
        0 => Err(EstimationStatus::NotGiven),
        _ if counts.iter().sum::<usize>() < min_response_count => Err(EstimationStatus::TooFewPersons),
        1 => Err(EstimationStatus::Constant),
        _ => Ok(()),
    }
}

/// The minimum number of responses to an item in each of `group_count` groups. It is half of `min_group_size`, so that
/// a few missing responses do not exclude a group of that size.
fn compute_min_response_count(group_count: usize, min_group_size: usize) -> usize {
    if group_count > 1 { min_group_size / 2 } else { 0 }
}

/// The groups in which an item is usable. `counts` is indexed by group and category.
pub(super) fn find_usable_groups(counts: &[Vec<usize>], min_group_size: usize) -> Vec<usize> {
    let min_response_count = compute_min_response_count(counts.len(), min_group_size);
    counts.iter().positions(|group_counts| check_group(group_counts, min_response_count).is_ok()).collect()
}

/// Merges the categories of `item` until every group uses each of them. Appends a note on each merge, or on the item's
/// exclusion, to `notes`. `counts` is indexed by group and category.
pub(super) fn screen_item(
    item: &Item,
    counts: &[Vec<usize>],
    labels: &[String],
    min_group_size: usize,
    notes: &mut Vec<Note>,
) -> Result<CategoryRanges, EstimationStatus> {
    let (name, min_response_count) = (&item.name, compute_min_response_count(counts.len(), min_group_size));
    // A phrase such as " in female" for the groups whose counts satisfy `predicate`, if any do.
    let format_matching_groups = |predicate: &dyn Fn(&[usize]) -> bool| {
        let groups = counts.iter().positions(|counts| predicate(counts)).collect_vec();
        (!groups.is_empty()).then(|| match counts.len() {
            1 => String::new(),
            group_count if group_count == groups.len() => " in each group".into(),
            _ => format!(" in {}", groups.iter().map(|&group| &labels[group]).join(" and ")),
        })
    };
    for status in [EstimationStatus::NotGiven, EstimationStatus::TooFewPersons, EstimationStatus::Constant] {
        let has_status = |counts: &[usize]| check_group(counts, min_response_count) == Err(status);
        let Some(groups) = format_matching_groups(&has_status) else { continue };
        let cause = match status {
            EstimationStatus::NotGiven => format!("No person{groups} responded to {name}"),
            EstimationStatus::Constant => format!("All persons{groups} gave the same response to {name}"),
            _ => format!("Fewer than {min_response_count} persons{groups} responded to {name}"),
        };
        let text = if find_usable_groups(counts, min_group_size).len() > 1 {
            format!("{cause}, so it is tested among the other groups only, and is in no anchor.")
        } else {
            format!("{cause}, so it is excluded from this comparison. Check its coding, or remove it from `items`.")
        };
        notes.push(Note::for_item(name, status, text));
        return Err(status);
    }

    // A category that is empty in some group is merged downwards, or upwards if it is the lowest.
    let (mut ranges, mut unused_categories): (CategoryRanges, Vec<usize>) = (Vec::new(), Vec::new());
    let is_used_by_all =
        |range: &RangeInclusive<usize>| counts.iter().all(|counts| count_used_categories(&counts[range.clone()]) > 0);
    for category in 0..item.categories.len() {
        match ranges.last_mut() {
            _ if counts.iter().all(|counts| counts[category] == 0) => unused_categories.push(category),
            Some(last) if !is_used_by_all(last) || !is_used_by_all(&(category..=category)) => {
                *last = *last.start()..=category;
            }
            _ => ranges.push(category..=category),
        }
    }
    if ranges.len() < 2 {
        let text = format!(
            "The groups have too few categories of {name} in common, so it is excluded from this comparison. Check \
             that it is coded identically in all groups."
        );
        notes.push(Note::for_item(name, EstimationStatus::TooSparse, text));
        return Err(EstimationStatus::TooSparse);
    }
    if !unused_categories.is_empty() {
        let codes = unused_categories.iter().map(|&category| &item.categories[category]).join(" or ");
        let text = format!("No person responded {codes} to {name}, so the models omit the unused categories.");
        notes.push(Note::for_item(name, NoteKind::UnusedCategory, text));
    }
    for range in ranges.iter().filter(|range| range.start() != range.end()) {
        let causes = range.clone().filter(|category| !unused_categories.contains(category)).filter_map(|category| {
            let groups = format_matching_groups(&|counts| counts[category] == 0)?;
            Some(format!("no person{groups} responded {}", item.categories[category]))
        });
        let (causes, codes) = (causes.format(" and ").to_string(), item.categories[range.clone()].join(", "));
        let text = format!("The models merge categories {codes} of {name} in all groups, because {causes}.");
        notes.push(Note::for_item(name, NoteKind::Merged, text));
        notes.extend(describe_hidden_difference(item, range, counts, labels));
    }
    Ok(ranges)
}

impl Comparison {
    /// The note on `item` if merging its categories hides DIF: a category is empty in one group and too frequent in the
    /// others for sampling error or a trait difference to explain. Every model would underestimate that item's DIF.
    pub fn find_hidden_difference(&self, item: ItemIndex) -> Option<&Note> {
        let name = Some(self.name(item));
        self.notes.iter().find(|note| note.kind() == NoteKind::HiddenDifference && note.item.as_deref() == name)
    }
}

/// The note for [`Comparison::find_hidden_difference`], if a category in `range` meets its condition.
fn describe_hidden_difference(
    item: &Item,
    range: &RangeInclusive<usize>,
    counts: &[Vec<usize>],
    labels: &[String],
) -> Option<Note> {
    let range_counts = counts.iter().map(|counts| counts[range.clone()].iter().sum::<usize>() as f64).collect_vec();
    range.clone().cartesian_product(0..counts.len()).find_map(|(category, group)| {
        let other_count = range_counts.iter().sum::<f64>() - range_counts[group];
        let response_count = counts.iter().map(|counts| counts[category]).sum::<usize>() as f64;
        // The smaller of the two counts is used, because a proportion from a small group is too imprecise to
        // extrapolate.
        let expected_count = range_counts[group].min(other_count) * response_count / other_count;
        (counts[group][category] == 0 && expected_count >= MIN_EXPECTED_ABSENT_COUNT).then(|| {
            let (name, label, code) = (&item.name, &labels[group], &item.categories[category]);
            let text = format!(
                "No person in {label} responded {code} to {name}, against {response_count} other persons, so merging \
                 that category hides DIF. Check that {name} was presented and coded identically, or merge the category \
                 yourself with `recode`."
            );
            Note::for_item(name, NoteKind::HiddenDifference, text)
        })
    })
}

/// Recodes `responses` so that each of an item's `category_ranges` is one category.
pub(super) fn collapse_categories(responses: &Responses, category_ranges: &[CategoryRanges]) -> Responses {
    let (mut items, mut values) = (Vec::new(), Vec::with_capacity(category_ranges.len() * responses.person_count()));
    for (column, (item, ranges)) in responses.items().iter().zip(category_ranges).enumerate() {
        let mut lookup_table = [MISSING; 256];
        ranges.iter().enumerate().for_each(|(category, range)| lookup_table[range.clone()].fill(category as u8));
        values.extend(responses.item_responses(column).iter().map(|&response| lookup_table[usize::from(response)]));
        let categories = ranges.iter().map(|range| item.categories[range.clone()].join("+")).collect();
        items.push(Item { name: item.name.clone(), categories });
    }
    Responses::new(items, responses.person_count(), values)
}

/// Recodes `responses` without the categories that no person used, as a single-group model requires.
pub fn drop_unused_categories(responses: &Responses) -> Responses {
    let list_used_categories = |column: usize| {
        let counts = count_categories(responses.item_responses(column), responses.category_count(column));
        counts.iter().positions(|&count| count > 0).map(|category| category..=category).collect()
    };
    collapse_categories(responses, &(0..responses.items().len()).map(list_used_categories).collect_vec())
}
