//! Infers the response formats of related columns jointly.

use itertools::Itertools;

use super::format::{CandidateItem, FormatKind, ResponseFormat};
use super::profile::{ColumnProfile, pool_values, sum_counts};
use super::vocabulary::is_sentinel;
use crate::data::CellValue;

/// Infers the formats of related columns from their pooled values. Pooling restores categories that are unobserved in
/// one item, so that a gap in its codes does not truncate its scale. Columns without a format are omitted.
pub(super) fn infer_formats_jointly<'a>(profiles: &[&'a ColumnProfile<'a>]) -> Vec<CandidateItem<'a>> {
    let kinds = profiles.iter().filter_map(|profile| Some(profile.format.as_ref()?.kind)).collect_vec();
    let counts = kinds.iter().counts();
    let modal_kind =
        kinds.iter().copied().max_by_key(|kind| counts[kind]).filter(|&kind| kind != FormatKind::TwoDigitScores);
    let has_modal_kind = |profile: &&ColumnProfile| profile.format.as_ref().map(|format| format.kind) == modal_kind;
    let pooled_profiles = profiles.iter().copied().filter(has_modal_kind).collect_vec();
    let pooled = modal_kind.and_then(|_| ResponseFormat::infer(&pool_values(&pooled_profiles)));
    // The indices of the first and the last category that are observed in a majority of the items.
    let modal_range = pooled.as_ref().and_then(|pooled| {
        let is_common = |(code, _): &(CellValue, String)| {
            2 * pooled_profiles.iter().filter(|profile| profile.values.contains_key(code)).count()
                > pooled_profiles.len()
        };
        pooled.categories.iter().positions(is_common).minmax().into_option()
    });
    let candidates = profiles.iter().filter_map(|&profile| {
        let column_format = &profile.format;
        let restricted = pooled
            .as_ref()
            .zip(modal_range)
            .and_then(|(pooled, modal_range)| restrict_format(pooled, modal_range, profile));
        let is_preferable = |restricted: &ResponseFormat| {
            let mut column_categories = column_format.iter().flat_map(|column_format| &column_format.categories);
            let has_other_labels = column_format.as_ref().is_some_and(|column_format| {
                let is_relabeled = |(code, name): &(CellValue, String)| {
                    restricted.find_category(code).is_some_and(|index| restricted.categories[index].1 != *name)
                };
                profile.values.values().any(|value| value.label.is_some())
                    && column_format.categories.iter().any(is_relabeled)
            });
            // In isolation, any two codes such as 0 and 9 are inferred to be a grid.
            let is_two_point_grid = column_format.as_ref().is_some_and(|column_format| {
                column_format.kind == FormatKind::Grid && column_format.categories.len() == 2
            });
            !has_other_labels
                && (is_two_point_grid || column_categories.all(|(code, _)| restricted.find_category(code).is_some()))
        };
        Some(CandidateItem { profile, format: restricted.filter(is_preferable).or_else(|| column_format.clone())? })
    });
    candidates.collect()
}

/// Restricts a `pooled` format to one column. `modal_range` is the inclusive range of the majority's categories.
fn restrict_format(
    pooled: &ResponseFormat,
    modal_range: (usize, usize),
    profile: &ColumnProfile,
) -> Option<ResponseFormat> {
    const MAX_GAP: usize = 3;
    let observed_categories =
        pooled.categories.iter().positions(|(code, _)| profile.values.contains_key(code)).collect_vec();
    // A 9 in a dichotomous item is a missing-value code even if another item is scored from 0 to 10.
    let observed_categories =
        observed_categories.chunk_by(|low, high| high - low <= MAX_GAP || *high <= modal_range.1).next()?;
    let observed_count =
        sum_counts(observed_categories.iter().map(|&category| &profile.values[&pooled.categories[category].0]));
    let responses = profile.values.iter().filter(|(code, value)| {
        !value.is_nonresponse()
            && !code
                .as_number()
                .is_some_and(|number| is_sentinel(number) || number < 0.0 || (6.0..=9.0).contains(&number))
    });
    if 5 * observed_count < 4 * sum_counts(responses.map(|(_, value)| value)) {
        return None;
    }
    let (first, last) = (observed_categories[0], observed_categories[observed_categories.len() - 1]);
    let (observed_width, modal_width) = (last - first + 1, modal_range.1 - modal_range.0 + 1);
    // An item may also have fewer categories than the others, as in a test of mixed formats.
    let lacks_one_end =
        observed_width >= 3 && observed_width + 1 == modal_width && first >= modal_range.0 && last <= modal_range.1;
    let uses_modal_range = pooled.kind != FormatKind::Integers || observed_width == 1 || lacks_one_end;
    let range = if uses_modal_range { first.min(modal_range.0)..=last.max(modal_range.1) } else { first..=last };
    Some(ResponseFormat { kind: pooled.kind, categories: pooled.categories[range].to_vec() })
}
