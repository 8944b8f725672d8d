//! Infers an item's response format: its categories in order, and the codes that are not responses.

use itertools::Itertools;

use super::profile::{ColumnProfile, ObservedValue, ObservedValues, sum_counts};
use super::vocabulary::{is_sentinel, parse_leading_number, rank_options};
use crate::data::names::quote_text;
use crate::data::{CellValue, MISSING, find_main_run};

/// The widest supported response scale, 0 to 10.
pub(super) const MAX_CATEGORIES: usize = 11;
/// The maximum number of codes outside an item's categories, not counting conventional missing-value codes.
const MAX_OUTLYING_CODES: usize = 4;
/// The minimum frequency of an unrecognised text option. Rarer text may be a respondent's free text.
const MIN_OPTION_COUNT: usize = 5;

/// How the categories are coded. Only columns of the same kind are pooled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum FormatKind {
    /// Consecutive integers.
    Integers,
    /// Equally spaced numbers with a step other than 1, such as 0, 25, ..., 100.
    Grid,
    /// The two-digit codes of TIMSS: the first digit is the score, and 7x is incorrect.
    TwoDigitScores,
    /// Text options from the list with this index in [`vocabulary`](super::vocabulary).
    KnownOptions(usize),
    /// Text options that start with their number.
    NumberedOptions,
    /// Text options whose order is unknown.
    UnorderedOptions,
    /// The options of multiple-choice items.
    Unscored,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ResponseFormat {
    pub kind: FormatKind,
    /// The categories in ascending order, each with its name in a spec.
    pub categories: Vec<(CellValue, String)>,
}

/// A column that may be an item, with its inferred response format.
#[derive(Clone)]
pub(super) struct CandidateItem<'a> {
    pub profile: &'a ColumnProfile<'a>,
    pub format: ResponseFormat,
}

impl ResponseFormat {
    /// The format of `values`, if they could be responses to an item.
    pub fn infer(values: &ObservedValues) -> Option<Self> {
        let responses = values.iter().filter(|(_, value)| !value.is_nonresponse()).collect_vec();
        let numbers = responses.iter().filter_map(|&(code, value)| Some((code.as_number()?, value))).collect_vec();
        let response_count = sum_counts(responses.iter().map(|(_, value)| *value));
        let format = if 10 * sum_counts(numbers.iter().map(|(_, value)| *value)) >= 9 * response_count {
            infer_from_labels(&numbers).or_else(|| infer_from_numbers(&numbers))
        } else {
            infer_from_text(responses, response_count)
        };
        format.filter(|format| (2..=MAX_CATEGORIES).contains(&format.categories.len()))
    }

    /// Names the categories by their labels if all have one.
    fn from_numbers(kind: FormatKind, numbers: &[(f64, &ObservedValue)]) -> Self {
        let is_labeled = numbers.iter().all(|(_, value)| value.label.is_some())
            && numbers.iter().map(|(_, value)| value.format_name().to_lowercase()).all_unique();
        let format_name =
            |number: f64, value: &ObservedValue| if is_labeled { value.format_name() } else { number.to_string() };
        let categories = numbers.iter().map(|&(number, value)| (CellValue::Number(number), format_name(number, value)));
        Self { kind, categories: categories.collect() }
    }

    pub fn is_ordered(&self) -> bool {
        !matches!(self.kind, FormatKind::UnorderedOptions | FormatKind::Unscored)
    }

    pub fn find_category(&self, code: &CellValue) -> Option<usize> {
        self.categories.iter().position(|(category, _)| category == code)
    }

    /// The item score for the index `category`.
    pub fn get_score(&self, category: usize) -> u8 {
        match (self.kind, self.categories[category].0.as_number()) {
            (FormatKind::TwoDigitScores, Some(code)) => code as u8 / 10 % 7,
            _ => category as u8,
        }
    }

    /// Whether the formats differ only by a few categories that are unobserved in one of them.
    pub fn is_similar(&self, other: &Self) -> bool {
        let shared_count = self.categories.iter().filter(|category| other.categories.contains(category)).count();
        let (min_count, max_count) =
            (self.categories.len().min(other.categories.len()), self.categories.len().max(other.categories.len()));
        shared_count == max_count || (shared_count == min_count && min_count >= 3 && 2 * min_count > max_count)
    }
}

/// Infers the format from value labels that are known options. They determine the order unless the codes are already
/// monotone in it.
fn infer_from_labels(numbers: &[(f64, &ObservedValue)]) -> Option<ResponseFormat> {
    let labels: Vec<&str> = numbers.iter().map(|(_, value)| value.label).collect::<Option<_>>()?;
    let (list_index, ranks) = rank_options(labels.into_iter())?;
    let is_monotone = ranks.is_sorted() || ranks.iter().rev().is_sorted();
    let by_rank = numbers.iter().zip(&ranks).sorted_by_key(|(_, rank)| **rank).map(|(number, _)| *number).collect_vec();
    Some(ResponseFormat::from_numbers(
        FormatKind::KnownOptions(list_index),
        if is_monotone { numbers } else { &by_rank },
    ))
}

fn infer_from_numbers(numbers: &[(f64, &ObservedValue)]) -> Option<ResponseFormat> {
    let sum_frequencies = |numbers: &[(f64, &ObservedValue)]| sum_counts(numbers.iter().map(|(_, value)| *value));
    let is_integer = |number: f64| number.fract() == 0.0;
    let is_two_digit_score = |number: f64| is_integer(number) && matches!(number as i32, 10..=39 | 70..=79);
    let scores = numbers.iter().copied().filter(|&(number, _)| is_two_digit_score(number)).collect_vec();
    if let [(..20.0, _), .., (70.0.., _)] = scores[..]
        && numbers.iter().all(|&(number, _)| is_two_digit_score(number) || (90.0..100.0).contains(&number))
    {
        return Some(ResponseFormat::from_numbers(FormatKind::TwoDigitScores, &scores));
    }

    // Negative codes are responses only on a scale that is centred on zero.
    let has_code = |code: f64| numbers.iter().any(|&(number, _)| number == code);
    let half_width = (1..=5).map(f64::from).take_while(|&code| has_code(-code)).last().unwrap_or(0.0);
    let is_centered = match half_width {
        0.0 => false,
        1.0 => has_code(0.0) && !has_code(2.0),
        2.0 => !has_code(4.0),
        _ => true,
    };
    let min_code = if is_centered { -half_width } else { 0.0 };
    let plausible_codes =
        numbers.iter().copied().filter(|&(number, _)| number >= min_code && !is_sentinel(number)).collect_vec();

    let differences = plausible_codes.array_windows().map(|[(low, _), (high, _)]| high - low).collect_vec();
    let step = differences.iter().copied().reduce(f64::min)?;
    if step != 1.0 && plausible_codes[0].0 <= step && differences.iter().all(|difference| *difference <= 1.05 * step) {
        return Some(ResponseFormat::from_numbers(FormatKind::Grid, &plausible_codes));
    }

    let integers = plausible_codes.iter().copied().filter(|&(number, _)| is_integer(number)).collect_vec();
    // A bipolar scale may omit zero.
    let is_adjacent = |&(low, _): &(f64, &ObservedValue), &(high, _): &(f64, &ObservedValue)| {
        high - low == 1.0 || (low, high) == (-1.0, 1.0)
    };
    // The lowest category of a response scale is at most 5.
    let eligible_count = integers.chunk_by(is_adjacent).take_while(|run| run[0].0 <= 5.0).map(<[_]>::len).sum();
    let run = find_main_run(&integers[..eligible_count], is_adjacent, |(_, value)| value.count)
        .filter(|run| run.len() > 1)?;
    // Single-digit codes above the run, such as 7 and 9 with a scale of 0 to 3, may be frequent missing-value codes.
    let outlying_codes = plausible_codes
        .iter()
        .copied()
        .filter(|&(number, _)| !(run[0].0..=run[run.len() - 1].0.max(9.0)).contains(&number) || !is_integer(number));
    let is_item = integers.len() <= run.len() + MAX_OUTLYING_CODES
        && 5 * sum_frequencies(&outlying_codes.collect_vec()) <= sum_frequencies(run);
    is_item.then(|| ResponseFormat::from_numbers(FormatKind::Integers, run))
}

fn infer_from_text(mut options: Vec<(&CellValue, &ObservedValue)>, response_count: usize) -> Option<ResponseFormat> {
    let is_letter = |text: &str| matches!(text.as_bytes(), [b'a'..=b'h' | b'A'..=b'H']);
    let frequent_options = options.iter().map(|(_, value)| value).filter(|value| value.count >= MIN_OPTION_COUNT);
    let frequent_options = frequent_options.map(|value| value.text).collect_vec();
    let is_known = |text: &str| rank_options(frequent_options.iter().copied().chain([text])).is_some();
    let is_numbered = frequent_options.iter().all(|text| parse_leading_number(text).is_some());
    options.retain(|(code, value)| {
        value.count >= MIN_OPTION_COUNT
            || is_letter(value.text)
            || is_known(value.text)
            || (is_numbered && code.as_number().is_some())
    });
    if 20 * sum_counts(options.iter().map(|(_, value)| *value)) < 19 * response_count {
        return None;
    }
    // A single unknown option among known ones does not disqualify the item; the loader reports it as an invalid code.
    let is_known_without = |skipped: usize| {
        let others = options.iter().enumerate().filter(|(index, _)| *index != skipped);
        rank_options(others.map(|(_, (_, value))| value.text)).is_some()
    };
    if (4..=MAX_CATEGORIES).contains(&options.len())
        && let Ok(unknown) = (0..options.len()).filter(|&index| is_known_without(index)).exactly_one()
    {
        options.remove(unknown);
    }
    let iter_texts = || options.iter().map(|(_, value)| value.text);
    let numbers: Option<Vec<i32>> = iter_texts().map(parse_leading_number).collect();
    let (kind, ranks) = match (rank_options(iter_texts()), numbers) {
        (Some((list_index, ranks)), _) => (FormatKind::KnownOptions(list_index), ranks),
        (_, Some(numbers)) if numbers.iter().all_unique() => {
            (FormatKind::NumberedOptions, numbers.into_iter().map(|number| number as usize).collect())
        }
        _ if iter_texts().all(is_letter) => (FormatKind::Unscored, vec![0; options.len()]),
        _ => (FormatKind::UnorderedOptions, vec![0; options.len()]),
    };
    let by_rank = options.into_iter().zip(ranks).sorted_by_key(|(_, rank)| *rank);
    let categories = by_rank.map(|((code, value), _)| (code.clone(), value.format_name())).collect();
    Some(ResponseFormat { kind, categories })
}

impl CandidateItem<'_> {
    /// The scores in every `stride`-th row.
    pub fn sample_scores(&self, stride: usize) -> Vec<u8> {
        let column = self.profile.column;
        let parse_score = |text| {
            self.format.find_category(&CellValue::new(text)).map_or(MISSING, |category| self.format.get_score(category))
        };
        let scores = column.distinct_values().map(parse_score).collect_vec();
        column.value_indices().step_by(stride).map(|index| scores[index]).collect()
    }

    /// The values outside the categories that `init` may list as missing: numbers and nonresponse labels. Any other
    /// text may be a respondent's free text, so it is omitted and the loader reports it.
    pub fn iter_missing_values(&self) -> impl Iterator<Item = (&CellValue, &ObservedValue<'_>)> {
        let non_category_values =
            self.profile.values.iter().filter(|(code, _)| self.format.find_category(code).is_none());
        non_category_values.filter(|(code, value)| code.as_number().is_some() || value.is_nonresponse())
    }
}

/// The names of the first and the last of `items`, for a message.
pub(super) fn describe_items(items: &[CandidateItem]) -> String {
    format!("{} to {}", quote_text(items[0].profile.name()), quote_text(items[items.len() - 1].profile.name()))
}
