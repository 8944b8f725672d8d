//! Selects the groups that are large enough and responded to enough items.

use std::cmp::Reverse;

use itertools::Itertools;

use super::items::find_usable_groups;
use crate::data::names::format_names;
use crate::data::{Note, NoteKind};
use crate::dif::ScreenedData;
use crate::models::EstimationStatus;

/// The indices of the groups to compare, the reference first. Appends a note on each excluded group to `notes`.
/// `category_counts` is indexed by item, group and category. Also returns the cause if fewer than two groups remain.
pub(super) fn screen_groups(
    data: &ScreenedData,
    category_counts: &[Vec<Vec<usize>>],
    min_group_size: usize,
    notes: &mut Vec<Note>,
) -> (Vec<usize>, Result<(), EstimationStatus>) {
    let (labels, members) = (&data.group_labels, &data.group_members);
    let (mut retained, small_groups): (Vec<usize>, Vec<usize>) =
        (0..labels.len()).partition(|&group| members[group].len() >= min_group_size.max(1));
    let describe_size = |&group: &usize| format!("{} (n = {})", labels[group], members[group].len());
    let remedy = "Merge groups with `labels:` or `cut:`, or collect more data.";
    if retained.len() < 2 {
        let sizes = small_groups.iter().map(describe_size).join(" and ");
        let text = format!(
            "Nothing can be compared, because a group needs {min_group_size} persons: too few in {sizes}. {remedy}"
        );
        notes.push(Note::new(EstimationStatus::TooFewPersons, text));
        return (retained, Err(EstimationStatus::TooFewPersons));
    }
    for group in small_groups.iter().map(describe_size) {
        let text = format!("The group {group} is excluded, because a group needs {min_group_size} persons. {remedy}");
        notes.push(Note::new(NoteKind::GroupDropped, text));
    }

    // The sampling error of a group that lies within one cluster cannot be estimated.
    let has_no_df = |&mut group: &mut usize| data.design().is_some_and(|design| design.count_df(&members[group]) == 0);
    let single_cluster_groups = retained.extract_if(.., has_no_df).map(|group| &labels[group]).collect_vec();
    if !single_cluster_groups.is_empty() {
        let text = format!(
            "A group needs persons from two clusters of the survey design, which excludes {}. Merge groups with \
             `labels:`, or remove `clusters` if the groups themselves are the clusters.",
            format_names(single_cluster_groups)
        );
        if retained.len() < 2 {
            notes.push(Note::new(EstimationStatus::TooFewClusters, text));
            return (retained, Err(EstimationStatus::TooFewClusters));
        }
        notes.push(Note::new(NoteKind::GroupDropped, text));
    }

    // A group in which most items are unusable would remove those items from the anchor of all other groups.
    let usable_groups_by_item = category_counts
        .iter()
        .map(|counts| find_usable_groups(counts, min_group_size))
        .filter(|groups| groups.len() > 1)
        .collect_vec();
    let item_count = usable_groups_by_item.len();
    let count_usable_items =
        |group: usize| usable_groups_by_item.iter().filter(|groups| groups.contains(&group)).count();
    let (complete, incomplete): (Vec<usize>, Vec<usize>) =
        retained.iter().partition(|&&group| 2 * count_usable_items(group) >= item_count);
    if complete.len() > 1 {
        retained = complete;
        notes.extend(incomplete.into_iter().map(|group| {
            let text = format!(
                "The group {} is excluded, because it has enough varying responses to only {} of {item_count} items. \
                 To compare it, add a data source with those items alone.",
                labels[group],
                count_usable_items(group)
            );
            Note::new(NoteKind::GroupDropped, text)
        }));
    }
    if retained[0] != 0 {
        let largest = retained.iter().position_min_by_key(|&group| Reverse(members[group].len())).unwrap_or(0);
        retained[..=largest].rotate_right(1);
        let text = format!("The largest group, {}, replaces {} as the reference.", labels[retained[0]], labels[0]);
        notes.push(Note::new(NoteKind::ReferenceReplaced, text));
    }
    (retained, Ok(()))
}
