//! Finds missing-value codes, such as 999 or -99, among the values of a numeric column.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::names::quote_text;
use super::{CellValue, RawColumn};

/// The minimum distance between a sentinel and the valid values.
const MIN_GAP: f64 = 3.0;

/// The minimum frequency at which a code such as 99 is a sentinel although valid values are close to it.
const MIN_SPIKE_COUNT: usize = 5;

/// Returns the sentinels among `numbers` in ascending order: the conventional missing-value codes that are separated
/// from the other values. NaN is ignored.
pub fn find_sentinels(numbers: &[f64]) -> Vec<f64> {
    let mut sorted = numbers.iter().copied().filter(|number| number.is_finite()).collect_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let (candidates, valid_values): (Vec<f64>, Vec<f64>) =
        sorted.iter().copied().dedup().partition(|&value| is_conventional_missing_code(value));
    let (Some(&(mut min)), Some(&(mut max))) = (valid_values.first(), valid_values.last()) else { return Vec::new() };
    let mut gaps = valid_values.array_windows().map(|[lower, upper]| upper - lower).collect_vec();
    gaps.sort_unstable_by(f64::total_cmp);
    let median_gap = gaps.get(gaps.len() / 2).copied().unwrap_or(0.0);
    let is_isolated = |gap: f64| gap >= MIN_GAP && gap > 2.0 * median_gap;
    let count_below = |bound: f64| sorted.partition_point(|&value| value < bound);

    // Candidates are visited outwards from `min..=max`, and each that is not a sentinel extends that range.
    let mut sentinels = Vec::new();
    for &value in &candidates {
        if value <= max {
            continue;
        }
        let count = count_below(value.next_up()) - count_below(value);
        let neighbor_count = count_below(max.next_up()).saturating_sub(count_below(0.9 * value));
        let is_sentinel = match value {
            ..0.0 => false,
            // A valid age of 77 or 88 is plausible even in a sample of students.
            0.0..90.0 => value > 3.0 * max && is_isolated(value - max),
            _ if max < 0.9 * value => is_isolated(value - max),
            _ => count >= MIN_SPIKE_COUNT && count > 3 * neighbor_count && value - max > 2.0 * median_gap,
        };
        if is_sentinel { sentinels.push(value) } else { max = value }
    }
    for &value in candidates.iter().rev() {
        if value >= min {
            continue;
        }
        let is_sentinel = if value < 0.0 && min >= 0.0 {
            // A negative value is valid on a symmetric scale such as -3 to 3, but not in a variable such as income.
            -value != max && (is_isolated(min - value) || max >= 100.0)
        } else {
            is_isolated(min - value) && min - value > max - min
        };
        if is_sentinel { sentinels.push(value) } else { min = value }
    }
    sentinels.sort_unstable_by(f64::total_cmp);
    sentinels
}

/// Whether `value` is -1 to -9, or of the form 77, 888, 96 to 99, 9997 or 999.9 with either sign.
pub(crate) fn is_conventional_missing_code(value: f64) -> bool {
    let is_integer = value.fract() == 0.0;
    if value.abs() < 10.0 {
        return value < 0.0 && is_integer;
    }
    // This condition avoids formatting nearly every value of a continuous column.
    if !(66.0..1e15).contains(&value.abs()) || (!is_integer && value.abs().fract() < 0.89) {
        return false;
    }
    let digits = value.abs().to_string().replace('.', "").into_bytes();
    let Some((last, leading)) = digits.split_last() else { return false };
    let is_repeated = leading.iter().all(|digit| digit == last);
    *last >= b'6' && (is_repeated || (is_integer && leading.iter().all(|&digit| digit == b'9')))
}

/// Fails if `numbers`, the parsed cells of `column`, contain a sentinel within `used_range`. `missing` lists the
/// declared codes, and an empty list declares every value valid. `option_name` is the option that accepts `missing`.
pub(super) fn check_sentinels(
    column: &RawColumn,
    numbers: &[f64],
    missing: Option<&[String]>,
    used_range: &RangeInclusive<f64>,
    option_name: &str,
) -> Result<(), String> {
    if missing.is_some_and(<[String]>::is_empty) {
        return Ok(());
    }
    // If all declared codes are like 999, a two-digit value such as 99 is valid.
    let has_two_digits = |value: f64| (10.0..100.0).contains(&value);
    let may_have_two_digits = missing
        .is_none_or(|codes| codes.iter().filter_map(|code| CellValue::new(code).as_number()).any(has_two_digits));
    let mut sentinels = find_sentinels(numbers);
    sentinels.retain(|&value| used_range.contains(&value) && (may_have_two_digits || !has_two_digits(value)));
    let Some(row_index) = numbers.iter().position(|number| sentinels.contains(number)) else { return Ok(()) };
    let location = column.describe_occurrences(column.value_index(row_index));
    let other_sentinels =
        sentinels.iter().filter(|&&value| value != numbers[row_index]).map(|value| quote_text(&value.to_string()));
    let other_sentinels = other_sentinels.map(|value| format!(" So is {value}.")).join("");
    let codes = missing.into_iter().flatten().cloned().chain(sentinels.iter().map(f64::to_string)).join(", ");
    Err(format!(
        "{location}, which is separated from its other values and is probably a missing-value code.{other_sentinels} \
         Give this {option_name} `missing: [{codes}]`, or `missing: []` if the values are valid."
    ))
}
