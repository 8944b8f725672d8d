//! Finds the columns that divide the persons into groups.

use std::cmp::Reverse;

use itertools::Itertools;

use super::format::{FormatKind, ResponseFormat};
use super::profile::{ColumnProfile, ObservedValue, sum_counts};
use super::scales::DetectedScale;
use super::vocabulary::is_sentinel;
use crate::data::column_roles::{Background, ColumnRole, split_words};
use crate::data::{self, CellValue, GroupOptions, MANY_GROUPS, MIN_GROUP_SIZE, RawTable, limits};

/// A column with more groups is proposed only if there is no other candidate.
const PREFERRED_MAX_GROUPS: usize = 8;
/// With more candidates than this, only those with the name of a standard grouping are proposed.
const MAX_UNFILTERED_CANDIDATES: usize = 4;

/// A grouping that a column could provide.
#[derive(Clone, Debug)]
pub struct GroupingProposal {
    /// The column's name.
    pub column: String,
    /// The grouping's options in a spec.
    pub options: GroupOptions,
    /// The number of persons whose value is in none of the groups.
    pub excluded_count: usize,
    group_count: usize,
    background: Option<Background>,
}

impl GroupingProposal {
    /// Whether the groups are too many for one of them to be the reference.
    pub fn has_many_groups(&self) -> bool {
        self.group_count >= MANY_GROUPS
    }
}

/// Divides the persons by the codes of one column, or else at its median. `item_missing_codes` are the codes that
/// are missing in any item.
pub(super) fn propose_grouping(
    profile: &ColumnProfile,
    table: &RawTable,
    item_missing_codes: &[CellValue],
) -> Option<GroupingProposal> {
    let background = if let Some(ColumnRole::Background(background)) = profile.role { Some(background) } else { None };
    let is_nominal = background
        .is_some_and(|variable| ![Background::Age, Background::Income, Background::Education].contains(&variable))
        || profile
            .values
            .iter()
            .any(|(code, value)| !value.is_nonresponse() && (code.as_number().is_none() || value.label.is_some()));
    let max_groups = if is_nominal { limits::MAX_GROUPS } else { PREFERRED_MAX_GROUPS };
    let GroupSplit { options, group_count, excluded_count } = split_by_code(profile, max_groups, item_missing_codes)
        .or_else(|| split_at_median(profile, table, item_missing_codes))?;
    Some(GroupingProposal { column: profile.name().to_owned(), options, excluded_count, group_count, background })
}

/// The fields of a [`GroupingProposal`] that depend on how the column is split.
struct GroupSplit {
    options: GroupOptions,
    group_count: usize,
    excluded_count: usize,
}

fn split_by_code(profile: &ColumnProfile, max_groups: usize, item_missing_codes: &[CellValue]) -> Option<GroupSplit> {
    let values = profile.count_identifiers();
    let has_code = |number: f64| profile.values.contains_key(&CellValue::Number(number));
    // An outlying code, such as 7 or 9 when the others are 1 and 2, indicates nonresponse.
    let is_missing_code =
        |code: &CellValue, value: &ObservedValue| match code.as_number().filter(|_| value.label.is_none()) {
            Some(number @ (7.0 | 8.0 | 9.0)) => {
                !has_code(6.0)
                    && (0..=5).any(|low| has_code(low.into()))
                    && (has_code(9.0) || number > 7.0 || !has_code(5.0))
            }
            Some(number) => {
                (number < 0.0 && values.len() > 2) || (is_sentinel(number) && values.len() <= PREFERRED_MAX_GROUPS + 2)
            }
            None => value.is_nonresponse(),
        };
    let valid_values = values
        .iter()
        .map(|(identifier, value)| (&identifier.code, value))
        .filter(|(code, value)| !is_missing_code(code, value))
        .collect_vec();
    let (large_groups, small_groups): (Vec<_>, Vec<_>) =
        valid_values.iter().copied().partition(|(_, value)| value.count >= MIN_GROUP_SIZE);
    let count_persons = |groups: &[(&CellValue, &ObservedValue)]| sum_counts(groups.iter().map(|(_, value)| *value));
    let is_numeric = valid_values.iter().all(|(code, _)| code.as_number().is_some());
    let is_continuous =
        is_numeric && (small_groups.len() > large_groups.len().max(3) || valid_values.len() > max_groups + 3);
    if !(2..=max_groups).contains(&large_groups.len())
        || is_continuous
        || 3 * count_persons(&small_groups) > count_persons(&large_groups)
    {
        return None;
    }
    let reference =
        large_groups.iter().min_by_key(|(_, value)| Reverse(value.count)).map(|(_, value)| value.format_group_name());
    let mut options = GroupOptions { reference, ..GroupOptions::default() };
    // A small group is retained unless its value may be free text, so that the report can state that it was dropped.
    let is_reportable = |(_, value): &(&CellValue, &ObservedValue)| {
        value.count > 1 && (value.label.is_some() || !data::may_be_free_text(value.text, value.count))
    };
    let has_item_missing_code = profile.values.keys().any(|code| item_missing_codes.contains(code));
    let mut excluded_count = 0;
    if valid_values.len() < values.len() || !small_groups.iter().all(is_reportable) || has_item_missing_code {
        options.only = large_groups.iter().map(|(_, value)| value.format_group_name()).collect();
        excluded_count = sum_counts(values.values()) - count_persons(&large_groups);
    }
    Some(GroupSplit { options, group_count: large_groups.len(), excluded_count })
}

fn split_at_median(profile: &ColumnProfile, table: &RawTable, item_missing_codes: &[CellValue]) -> Option<GroupSplit> {
    let labels = profile.values.values().filter(|value| value.is_nonresponse()).map(ObservedValue::format_name);
    let mut missing = labels.collect_vec();
    let mut numbers =
        table.parse_numbers(profile.column, &missing.iter().map(|text| CellValue::new(text)).collect_vec()).ok()?;
    let sentinels = data::find_sentinels(&numbers);
    missing.extend(sentinels.iter().map(f64::to_string));
    let excluded_count = numbers.iter().filter(|number| sentinels.contains(number)).count();
    numbers.retain(|number| !number.is_nan() && !sentinels.contains(number));
    numbers.sort_unstable_by(f64::total_cmp);
    let median = *numbers.get(numbers.len() / 2)?;
    let needs_missing_key = !missing.is_empty()
        || item_missing_codes.iter().filter_map(CellValue::as_number).any(|code| numbers.contains(&code));
    let options = GroupOptions {
        cut: vec![median],
        reference: Some("0".into()),
        missing: needs_missing_key.then_some(missing),
        ..GroupOptions::default()
    };
    (numbers.partition_point(|&number| number < median) >= MIN_GROUP_SIZE).then_some(GroupSplit {
        options,
        group_count: 2,
        excluded_count,
    })
}

/// Whether a column that is in no scale may describe the persons, as opposed to their records or responses.
pub(super) fn is_eligible(profile: &ColumnProfile, scales: &[DetectedScale], stride: usize) -> bool {
    let blank_count = profile.count_rows(|text| matches!(text, "" | "NA"));
    if 2 * blank_count > profile.column.value_counts().iter().sum() {
        return false;
    }
    match profile.role {
        Some(ColumnRole::Background(_)) => true,
        Some(_) => false,
        None => {
            !scales.iter().any(|scale| belongs_to_instrument(profile, scale) || is_derived_from(profile, scale, stride))
        }
    }
}

/// Whether a column has the stem of `scale`, as `phq9_difficulty` does, or is another question with rating options.
fn belongs_to_instrument(profile: &ColumnProfile, scale: &DetectedScale) -> bool {
    let stem = split_words(&scale.stem).into_iter().next().filter(|stem| scale.has_instrument_stem && stem.len() >= 3);
    let is_rating = |format: &ResponseFormat| {
        let has_text_options = matches!(format.kind, FormatKind::KnownOptions(_)) && format.categories.len() > 2;
        has_text_options || (format.categories.len() >= 4 && scale.items.iter().any(|item| item.format == *format))
    };
    (stem.is_some() && split_words(profile.name()).into_iter().next() == stem)
        || profile.format.as_ref().is_some_and(is_rating)
}

/// Whether a column's values are disjoint intervals of the sum score of `scale`, such as severity classes. Comparing
/// those groups would be circular.
fn is_derived_from(profile: &ColumnProfile, scale: &DetectedScale, stride: usize) -> bool {
    let mut ranges = vec![None; profile.column.distinct_values().len()];
    let mut row_count = 0;
    for (value, &sum) in profile.column.value_indices().step_by(stride).zip(&scale.sum_scores) {
        let Some(sum) = sum else { continue };
        let (low, high) = ranges[value].unwrap_or((sum, sum));
        ranges[value] = Some((sum.min(low), sum.max(high)));
        row_count += 1;
    }
    let observed = profile.column.distinct_values().zip(ranges).filter(|(text, _)| !CellValue::new(text).is_blank());
    let ranges = observed.filter_map(|(_, range)| range).sorted().collect_vec();
    row_count >= MIN_GROUP_SIZE && ranges.len() > 1 && ranges.array_windows().all(|[lower, upper]| lower.1 < upper.0)
}

/// Divides `candidates` into the groupings to analyse and the alternatives to list.
pub(super) fn select_groupings(candidates: Vec<GroupingProposal>) -> (Vec<GroupingProposal>, Vec<GroupingProposal>) {
    let is_median_split = |index: &usize| !candidates[*index].options.cut.is_empty();
    let has_few_groups =
        |index: &usize| !is_median_split(index) && candidates[*index].group_count <= PREFERRED_MAX_GROUPS;
    let iter_indices = || 0..candidates.len();
    let mut selected = iter_indices().filter(has_few_groups).collect_vec();
    let is_recognized =
        |index: &usize| candidates[*index].background.is_some_and(|background| background != Background::Other);
    if selected.len() > MAX_UNFILTERED_CANDIDATES {
        selected =
            selected.into_iter().filter(is_recognized).unique_by(|&index| candidates[index].background).collect();
    }
    if selected.is_empty() {
        // An unrecognised numeric column may be a serial number or a score, so it is never split by default.
        let many_groups = iter_indices().filter(|index| !is_median_split(index) && !has_few_groups(index));
        let recognized_splits = iter_indices().filter(|index| is_median_split(index) && is_recognized(index));
        selected.extend(many_groups.clone().filter(is_recognized).chain(recognized_splits).chain(many_groups).next());
    }
    candidates.into_iter().enumerate().partition_map(|(index, candidate)| match selected.contains(&index) {
        true => itertools::Either::Left(candidate),
        false => itertools::Either::Right(candidate),
    })
}
