//! Codes the covariates under `groups`: by code, by cutpoints, as continuous, or by crossing other covariates.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::group_codes::group_by_code;
use super::names::{self, quote_text};
use super::sentinels::check_sentinels;
use super::spreadsheet_errors::check_spreadsheet_errors;
use super::{
    CellValue, Covariate, CovariateValues, DataError, GroupOptions, MIN_REPORTED_COUNT, MISSING, Note, RawColumn,
    RawTable, limits,
};

/// The name of the only covariate of a source without `groups`, and the label of its only group.
pub(super) const SINGLE_GROUP_NAME: &str = "all";

/// An error in the options of one grouping.
pub(super) struct GroupingError {
    /// The key of [`GroupOptions`] at which the error is reported.
    key: &'static str,
    message: String,
}

impl GroupingError {
    pub fn new(key: &'static str, message: String) -> Self {
        Self { key, message }
    }

    /// Locates the error in the grouping named `name`.
    pub fn into_data_error(self, name: &str) -> DataError {
        DataError::new(&["groups", name, self.key], self.message)
    }
}

/// Returns a function that converts a message to an error at `key`.
pub(super) fn create_error_at(key: &'static str) -> impl Fn(String) -> GroupingError {
    move |message| GroupingError::new(key, message)
}

pub(super) fn parse_codes(texts: &[String]) -> Vec<CellValue> {
    texts.iter().map(|text| CellValue::new(text)).collect()
}

/// The covariates that have been coded so far, by name.
type CodedCovariates<'a> = BTreeMap<&'a String, CovariateValues>;

/// Codes each of `groupings`, and returns the covariates in the same order. Without any, the result is a covariate
/// named `all` with a single group. `item_missing_codes` are the missing-value codes that all items share.
pub(super) fn code_covariates(
    table: &RawTable,
    groupings: &IndexMap<String, GroupOptions>,
    item_missing_codes: &[CellValue],
    notes: &mut Vec<Note>,
) -> Result<Vec<Covariate>, Vec<DataError>> {
    if groupings.is_empty() {
        let level_indices = vec![0; table.row_numbers.len()];
        let values = CovariateValues::Categorical { labels: vec![SINGLE_GROUP_NAME.to_owned()], level_indices };
        return Ok(vec![Covariate { name: SINGLE_GROUP_NAME.to_owned(), values }]);
    }
    let (mut coded, mut errors) = (CodedCovariates::new(), Vec::new());
    let (uncrossed, crossed): (Vec<_>, Vec<_>) = groupings.iter().partition(|(_, options)| options.columns.is_empty());
    for (name, options) in uncrossed.into_iter().chain(crossed) {
        // The error of a failed component has already been recorded.
        let has_failed = |component: &String| {
            groupings.get(component).is_some_and(|options| options.columns.is_empty()) && !coded.contains_key(component)
        };
        if options.columns.iter().any(has_failed) {
            continue;
        }
        let result = match options.columns.is_empty() {
            true => code_column(table, name, options, item_missing_codes, notes),
            false => cross_covariates(options, &coded, table.row_numbers.len()),
        };
        match result {
            Ok(values) => _ = coded.insert(name, values),
            Err(error) => errors.push(error.into_data_error(name)),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    Ok(groupings
        .keys()
        .filter_map(|name| Some(Covariate { name: name.clone(), values: coded.remove(name)? }))
        .collect())
}

/// Fails if one of `excluded_keys`, which are paired with whether they are set, is combined with `key`.
fn reject_keys(key: &str, excluded_keys: &[(&'static str, bool)]) -> Result<(), GroupingError> {
    let Some(&(excluded_key, _)) = excluded_keys.iter().find(|(_, is_set)| *is_set) else { return Ok(()) };
    let message = format!("`{excluded_key}` cannot be combined with `{key}`. Remove one of them.");
    Err(GroupingError::new(excluded_key, message))
}

/// Returns the column of the grouping named `name`, and its missing-value codes.
pub(super) fn resolve_group_column<'a>(
    table: &'a RawTable,
    name: &str,
    options: &GroupOptions,
    item_missing_codes: &[CellValue],
) -> Result<(&'a RawColumn, Vec<String>), GroupingError> {
    let column = table.find_column(options.column.as_deref().unwrap_or(name)).map_err(create_error_at("column"))?;
    // A spreadsheet error is never a valid value, so one that is declared missing for the items is also missing here.
    let (error_codes, item_missing_codes): (Vec<CellValue>, Vec<CellValue>) =
        item_missing_codes.iter().cloned().partition(CellValue::is_spreadsheet_error);
    let missing_texts =
        options.missing.iter().flatten().cloned().chain(error_codes.iter().map(CellValue::to_string)).collect_vec();
    check_spreadsheet_errors(column, &parse_codes(&missing_texts)).map_err(create_error_at("missing"))?;
    if options.missing.is_none() && options.only.is_empty() {
        check_item_missing_codes(column, options, &item_missing_codes).map_err(create_error_at("missing"))?;
    }
    Ok((column, missing_texts))
}

/// Codes the grouping named `name` from a single column.
fn code_column(
    table: &RawTable,
    name: &str,
    options: &GroupOptions,
    item_missing_codes: &[CellValue],
    notes: &mut Vec<Note>,
) -> Result<CovariateValues, GroupingError> {
    let (column, missing_texts) = resolve_group_column(table, name, options, item_missing_codes)?;
    notes.extend(column.describe_absence());
    let parse_numbers = |key| -> Result<Vec<f64>, GroupingError> {
        let numbers = table.parse_numbers(column, &parse_codes(&missing_texts)).map_err(create_error_at(key))?;
        let all_numbers = f64::NEG_INFINITY..=f64::INFINITY;
        check_sentinels(column, &numbers, options.missing.as_deref(), &all_numbers, "grouping")
            .map_err(create_error_at("missing"))?;
        Ok(numbers)
    };
    if options.continuous {
        let excluded_keys = [
            ("reference", options.reference.is_some()),
            ("labels", !options.labels.is_empty()),
            ("only", !options.only.is_empty()),
            ("cut", !options.cut.is_empty()),
        ];
        reject_keys("continuous", &excluded_keys)?;
        let values = parse_numbers("continuous")?;
        check_variation(column, &values).map_err(create_error_at("continuous"))?;
        Ok(CovariateValues::Continuous(values))
    } else if options.cut.is_empty() {
        group_by_code(column, options, &missing_texts, notes)
    } else {
        reject_keys("cut", &[("only", !options.only.is_empty())])?;
        let intervals = assign_intervals(column, &parse_numbers("cut")?, options).map_err(create_error_at("cut"))?;
        check_intervals_observed(&intervals).map_err(create_error_at("cut"))?;
        group_by_code(&intervals, options, &[], notes)
    }
}

/// Fails if `values` are constant, or if fewer than [`MIN_REPORTED_COUNT`] of them differ from the mode. In that case
/// every coefficient would disclose the responses of those few persons.
fn check_variation(column: &RawColumn, values: &[f64]) -> Result<(), String> {
    let observed = values.iter().filter(|value| !value.is_nan());
    let modal_count = observed.clone().map(|value| value.to_bits()).counts().into_values().max().unwrap_or(0);
    let name = quote_text(&column.name);
    match observed.count() - modal_count {
        0 => Err(format!("Column {name} is constant.")),
        count if count < MIN_REPORTED_COUNT && modal_count >= MIN_REPORTED_COUNT => Err(format!(
            "Only {count} persons differ from the modal value of column {name}, and a continuous covariate requires \
             {MIN_REPORTED_COUNT}. Remove this grouping."
        )),
        _ => Ok(()),
    }
}

/// Fails if `column` contains one of `item_missing_codes`. A code such as 99 may be a valid age or region, so the
/// grouping must declare `missing` explicitly.
fn check_item_missing_codes(
    column: &RawColumn,
    options: &GroupOptions,
    item_missing_codes: &[CellValue],
) -> Result<(), String> {
    let group_texts = options.labels.keys().chain(&options.reference).filter(|_| options.cut.is_empty());
    let group_codes = group_texts.map(|text| CellValue::new(text)).collect_vec();
    let ambiguous_codes: BTreeSet<CellValue> =
        item_missing_codes.iter().filter(|code| !group_codes.contains(code)).cloned().collect();
    if ambiguous_codes.is_empty() {
        return Ok(());
    }
    let is_ambiguous = |code: CellValue| ambiguous_codes.contains(&code) && !column.is_missing(&code, &[]);
    match column.distinct_values().find_position(|text| is_ambiguous(CellValue::new(text))) {
        None => Ok(()),
        Some((value_index, text)) => Err(format!(
            "{}, which is a missing-value code of the items. Give this grouping `missing: [{}]` if it is also missing \
             here, or `missing: []` if it is a valid value.",
            column.describe_occurrences(value_index),
            CellValue::format_value(text)
        )),
    }
}

/// Returns a labelled column with the zero-based index of the interval that contains each of `values`.
pub(super) fn assign_intervals(
    source: &RawColumn,
    values: &[f64],
    options: &GroupOptions,
) -> Result<RawColumn, String> {
    let cutpoints = &options.cut;
    if !cutpoints.is_sorted_by(|lower, upper| lower < upper) || cutpoints.len() >= limits::MAX_GROUPS {
        return Err(format!("List fewer than {} cutpoints, in increasing order.", limits::MAX_GROUPS));
    }
    let mut column = RawColumn::new(&source.name);
    column.row_numbers = source.row_numbers.clone();
    column.files.clone_from(&source.files);
    let codes = (0..=cutpoints.len()).map(|interval| interval.to_string()).collect_vec();
    for value in values {
        column.push(if value.is_nan() { "" } else { &codes[cutpoints.partition_point(|cutpoint| cutpoint <= value)] });
    }
    for (interval, code) in codes.iter().enumerate() {
        let label = match (interval.checked_sub(1).map(|previous| cutpoints[previous]), cutpoints.get(interval)) {
            (Some(lower), Some(upper)) => format!("{lower} to under {upper}"),
            (Some(lower), None) => format!("{lower} and over"),
            (None, _) => format!("under {}", cutpoints[0]),
        };
        column.value_labels.insert(CellValue::new(code), label);
    }
    Ok(column)
}

/// Fails if no value is in one of the intervals of `intervals`, a result of [`assign_intervals`].
fn check_intervals_observed(intervals: &RawColumn) -> Result<(), String> {
    let is_observed = |code: &CellValue| intervals.distinct_values().any(|text| CellValue::new(text) == *code);
    match intervals.value_labels.iter().find(|(code, _)| !is_observed(code)) {
        Some((_, label)) => {
            Err(format!("No value of {} is {label}. Change the cutpoint.", quote_text(&intervals.name)))
        }
        None => Ok(()),
    }
}

/// Creates the error for a `reference` that is absent or matches none of `labels`.
pub(super) fn create_reference_error<'a>(
    options: &GroupOptions,
    labels: impl Iterator<Item = &'a String>,
) -> GroupingError {
    let message = match &options.reference {
        Some(reference) => names::describe_unknown_name("group", reference, labels),
        None => format!("Add `reference:` to name the reference group: one of {}.", names::format_names(labels)),
    };
    GroupingError::new("reference", message)
}

/// Crosses the covariates that `options.columns` names. Each non-empty combination of their groups is one group.
fn cross_covariates(
    options: &GroupOptions,
    coded: &CodedCovariates,
    person_count: usize,
) -> Result<CovariateValues, GroupingError> {
    let excluded_keys = [
        ("labels", !options.labels.is_empty()),
        ("only", !options.only.is_empty()),
        ("cut", !options.cut.is_empty()),
        ("continuous", options.continuous),
        ("column", options.column.is_some()),
        ("missing", options.missing.is_some()),
    ];
    reject_keys("columns", &excluded_keys)?;
    let fail = |message: String| Err(GroupingError::new("columns", message));
    if options.columns.len() < 2 || !options.columns.iter().all_unique() {
        return fail("List two or more different groupings to cross. For a single column, use `column:`.".to_owned());
    }
    let (mut labels, mut group_indices) = (vec![String::new()], vec![Some(0); person_count]);
    for name in &options.columns {
        let (level_labels, level_indices) = match coded.get(name) {
            Some(CovariateValues::Categorical { labels, level_indices }) => (labels, level_indices),
            Some(_) => return fail(format!("{} is continuous. Give it a `cut:`.", quote_text(name))),
            None => return fail(names::describe_unknown_name("grouping", name, coded.keys())),
        };
        let pairs = group_indices.iter().zip(level_indices);
        let pairs = pairs.map(|(&group, &level)| (level != MISSING).then_some((group?, level)));
        let observed_pairs = pairs.clone().flatten().unique().sorted_unstable().collect_vec();
        if observed_pairs.len() > limits::MAX_GROUPS {
            return fail(format!("The number of crossed groups exceeds the limit of {}.", limits::MAX_GROUPS));
        }
        let format_label =
            |&(group, level): &(usize, u8)| match (labels[group].as_str(), &level_labels[usize::from(level)]) {
                ("", label) => label.clone(),
                (prefix, label) => format!("{prefix}, {label}"),
            };
        labels = observed_pairs.iter().map(format_label).collect();
        group_indices = pairs.map(|pair| observed_pairs.binary_search(&pair?).ok()).collect();
    }
    if labels.len() < 2 {
        return fail("Fewer than two combinations of these groupings are observed.".to_owned());
    }
    let reference = options.reference.as_deref().map(CellValue::new);
    let reference_index = reference
        .map_or(Some(0), |reference| labels.iter().position(|label| CellValue::new(label) == reference))
        .ok_or_else(|| create_reference_error(options, labels.iter()))?;
    labels[..=reference_index].rotate_right(1);
    let get_new_index =
        |group: usize| if group == reference_index { 0 } else { (group + usize::from(group < reference_index)) as u8 };
    let level_indices = group_indices.into_iter().map(|group| group.map_or(MISSING, get_new_index)).collect();
    Ok(CovariateValues::Categorical { labels, level_indices })
}
