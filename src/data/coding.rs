//! Converts a raw table into item responses and covariates.

use std::borrow::Cow;

use indexmap::IndexMap;
use itertools::Itertools;

use super::continuous_scores::code_scores;
use super::covariates::code_covariates;
use super::item_checks::{check_recodes_used, check_responses_exist};
use super::item_rules::{ItemRuleTable, list_entries};
use super::items::code_responses;
use super::names::{self, quote_text};
use super::pairing::find_repeated_persons;
use super::person_ids::list_person_ids;
use super::scoring_key::{check_items_without_key, list_scoring_keys};
use super::survey_coding::{SurveyTables, code_survey};
use super::wide::{PERSON_COLUMN, stack_times};
use super::{
    CellValue, CodingOptions, ContinuousScores, DataError, Dataset, Note, NoteKind, RawTable, Responses, filter_rows,
    limits, pivot_to_wide,
};

/// The coded data of one scale, with the metadata from its file.
#[derive(Clone, Debug, PartialEq)]
pub struct CodedSample {
    /// The responses and covariates.
    pub dataset: Dataset,
    /// Each item's variable label.
    pub item_labels: Vec<Option<String>>,
    /// Each person's id, if the options name an id column.
    pub person_ids: Option<Vec<String>>,
    /// Notes on excluded rows and values, absent columns and reversed items.
    pub notes: Vec<Note>,
    /// The correct option of each item that was scored by a key, by item name.
    pub scoring_key: IndexMap<String, String>,
    /// The range of each reversed item with categories, by item name.
    pub reversal_ranges: IndexMap<String, ReversalRange>,
    /// The items' values if they are continuous. The responses then show only which are missing.
    pub scores: Option<ContinuousScores>,
}

/// The names of the lowest and the highest category of a reversed item, before `recode`.
pub type ReversalRange = [String; 2];

/// The column index and name of each item of one scale.
pub(super) type ItemColumns = Vec<(usize, String)>;

/// Codes `table` according to `options`. Returns one sample for each scale, in their order, or all errors.
pub fn code_scales(table: &RawTable, options: &CodingOptions) -> Result<Vec<CodedSample>, Vec<DataError>> {
    let mut notes = Vec::new();
    let file = &*stack_wide_table(table, options).map_err(|error| vec![error])?;
    let table = build_person_table(file, options, &mut notes).map_err(|error| vec![error])?;

    let mut errors = Vec::new();
    let id_column = options.id.as_ref().or(options.long.as_ref().map(|long| &long.person));
    let selection = select_scales(&table, options, id_column).and_then(|scales| {
        let items = scales.iter().flatten().unique_by(|(index, _)| *index).cloned().collect_vec();
        Ok((scales, ItemRuleTable::new(&table, options, &items)?))
    });
    let selection = selection.map_err(|selection_errors| errors.extend(selection_errors));
    let item_missing_codes = selection.as_ref().map(|(_, rules)| rules.list_shared_missing_codes()).unwrap_or_default();
    let (unique_ids, covariates) = rayon::join(
        || id_column.map(|name| list_person_ids(&table, name, false)).transpose(),
        || code_covariates(&table, &options.groups, &item_missing_codes, &mut notes),
    );
    let row_column = (!options.wide.is_empty()).then(|| PERSON_COLUMN.to_owned());
    let pairing_column = id_column.or(row_column.as_ref());
    let repeated = match (&unique_ids, &covariates) {
        (Err(_) | Ok(None), Ok(covariates)) => find_repeated_persons(&table, options, pairing_column, covariates),
        _ => None,
    };
    notes.extend(repeated.iter().map(|repeated| repeated.note.clone()));
    let person_ids = match pairing_column.filter(|_| repeated.is_none()) {
        Some(name) if id_column.is_none() => list_person_ids(&table, name, false).map(|_| None),
        Some(_) => unique_ids,
        None => id_column.map(|name| list_person_ids(&table, name, true)).transpose(),
    };
    let person_ids = person_ids.map_err(|message| errors.push(DataError::new(&["id"], message)));
    let coded_items = selection.and_then(|(scales, rules)| {
        let responses =
            code_items(&table, &scales, &rules, options).map_err(|item_errors| errors.extend(item_errors))?;
        Ok((scales, rules, responses))
    });
    let covariates = covariates.map_err(|covariate_errors| errors.extend(covariate_errors));
    let (repeated_column, paired_persons) = repeated.map(|repeated| (repeated.id_column, repeated.persons)).unzip();
    let person_column =
        repeated_column.as_ref().or(options.long.as_ref().map(|long| &long.person)).or(row_column.as_ref());
    let tables = SurveyTables { file, persons: &table, person_column };
    let survey = code_survey(tables, &options.survey.clone().unwrap_or_default(), paired_persons, &mut notes);
    let survey = survey.map_err(|error| errors.push(error));
    let (Ok((scales, rules, responses)), Ok(covariates), Ok(person_ids), Ok(survey)) =
        (coded_items, covariates, person_ids, survey)
    else {
        return Err(errors);
    };
    let person_data = std::iter::repeat_n((covariates, person_ids, survey), scales.len());
    let samples =
        itertools::izip!(&scales, responses, person_data).map(|(items, coded, (covariates, person_ids, survey))| {
            CodedSample {
                dataset: Dataset { responses: coded.responses, covariates, survey },
                item_labels: items.iter().map(|(index, _)| table.columns[*index].label.clone()).collect(),
                person_ids,
                notes: notes.iter().unique_by(|note| &note.text).cloned().chain(coded.notes).collect(),
                scoring_key: list_scoring_keys(items, &rules),
                reversal_ranges: coded.reversal_ranges,
                scores: coded.scores,
            }
        });
    Ok(samples.collect())
}

/// Applies `wide`, which gives a table with one row per person and time.
pub(super) fn stack_wide_table<'a>(
    table: &'a RawTable,
    options: &CodingOptions,
) -> Result<Cow<'a, RawTable>, DataError> {
    match options.wide.iter().at_most_one() {
        Ok(None) => Ok(Cow::Borrowed(table)),
        Ok(Some((name, patterns))) if options.long.is_none() => stack_times(table, name, patterns)
            .map(Cow::Owned)
            .map_err(|message| DataError::new(&["wide", name], message)),
        _ => Err(DataError::new(&["wide"], "`wide` takes one column of times, and cannot be combined with `long`.")),
    }
}

/// The part of a [`CodedSample`] that comes from the item columns.
pub(super) struct CodedItems {
    pub responses: Responses,
    pub notes: Vec<Note>,
    pub reversal_ranges: IndexMap<String, ReversalRange>,
    pub scores: Option<ContinuousScores>,
}

/// Codes the items of each of `scales`, and checks that they can be analysed.
fn code_items(
    table: &RawTable,
    scales: &[ItemColumns],
    rules: &ItemRuleTable,
    options: &CodingOptions,
) -> Result<Vec<CodedItems>, Vec<DataError>> {
    if !options.continuous {
        let items_key = if options.scales.is_empty() { "items" } else { "scales" };
        check_items_without_key(table, rules).map_err(|error| vec![error])?;
        let (coded_scales, used_recodes) = code_responses(table, scales, rules, items_key)?;
        check_responses_exist(&coded_scales, items_key)?;
        if !options.is_recode_inherited {
            check_recodes_used(rules, &used_recodes)?;
        }
        return Ok(coded_scales);
    }
    let code_scale = |items| {
        let (responses, scores) = code_scores(table, items, rules, options)?;
        Ok(CodedItems { responses, notes: Vec::new(), reversal_ranges: IndexMap::new(), scores: Some(scores) })
    };
    scales.iter().map(code_scale).try_collect().map_err(|error| vec![error])
}

/// Applies `filter` and then `long`, which gives a table with one row per person.
fn build_person_table<'a>(
    table: &'a RawTable,
    options: &CodingOptions,
    notes: &mut Vec<Note>,
) -> Result<Cow<'a, RawTable>, DataError> {
    let mut table = Cow::Borrowed(table);
    if !options.filter.is_empty() {
        let missing_codes = list_entries(&options.missing).into_iter().flat_map(|(_, codes)| codes);
        let error_codes =
            missing_codes.filter(|code| CellValue::new(code).is_spreadsheet_error()).cloned().collect_vec();
        let total_count = table.row_numbers.len();
        table = Cow::Owned(filter_rows(&table, &options.filter, &error_codes)?);
        let (column_names, selected_count) = (options.filter.keys().join(", "), table.row_numbers.len());
        let text = format!("The filter on {column_names} keeps {selected_count} of {total_count} rows.");
        notes.push(Note::new(NoteKind::Filtered, text));
    }
    if let Some(long_format) = &options.long {
        table = Cow::Owned(pivot_to_wide(&table, long_format)?);
    }
    check_person_count(&table)?;
    Ok(table)
}

/// Fails if `table`, which has one row per person, exceeds [`limits::MAX_PERSONS`].
pub(super) fn check_person_count(table: &RawTable) -> Result<(), DataError> {
    let person_count = table.row_numbers.len();
    if person_count > limits::MAX_PERSONS {
        let message = format!("The file has {person_count} persons, and the limit is {}.", limits::MAX_PERSONS);
        return Err(DataError::new(&["file"], message));
    }
    Ok(())
}

/// Resolves the item columns of each scale. `items` defines a single scale.
fn select_scales(
    table: &RawTable,
    options: &CodingOptions,
    id_column: Option<&String>,
) -> Result<Vec<ItemColumns>, Vec<DataError>> {
    if options.scales.is_empty() {
        return Ok(vec![select_items(table, options, id_column, &options.items, &["items"])?]);
    }
    if !options.items.is_empty() {
        return Err(vec![DataError::new(&["scales"], "Give either `items` or `scales`, not both.")]);
    }
    let (mut scales, mut errors, mut item_count) = (Vec::new(), Vec::new(), 0);
    for (name, patterns) in &options.scales {
        match select_items(table, options, id_column, patterns, &["scales", name]) {
            Ok(items) => item_count += scales.push_mut(items).len(),
            Err(scale_errors) => errors.extend(scale_errors),
        }
        if item_count > limits::MAX_ITEMS {
            let message = format!("In total, the scales exceed the limit of {} items.", limits::MAX_ITEMS);
            return Err(vec![DataError::new(&["scales"], message)]);
        }
    }
    if errors.is_empty() { Ok(scales) } else { Err(errors) }
}

/// Resolves `patterns`, the value of the option at `key_path`, to item columns.
pub(super) fn select_items(
    table: &RawTable,
    options: &CodingOptions,
    id_column: Option<&String>,
    patterns: &[String],
    key_path: &[&str],
) -> Result<ItemColumns, Vec<DataError>> {
    let create_error = |message: String| DataError::new(key_path, message);
    let column_names = table.column_names();
    let items = names::expand_patterns("column", patterns, &column_names).map_err(|mut messages| {
        let detected = table.detected_options.join(" and ");
        if !detected.is_empty() || column_names.len() == 1 {
            let layout = if detected.is_empty() { "one column" } else { &detected };
            messages[0] += &format!(
                " The file was read with {layout}; if that is incorrect, set `separator:`, `header_row:` or `sheet:`."
            );
        }
        messages.into_iter().map(create_error).collect_vec()
    })?;
    let uncrossed = options.groups.iter().filter(|(_, grouping)| grouping.columns.is_empty());
    let reserved_names = uncrossed.map(|(name, grouping)| grouping.column.as_ref().unwrap_or(name)).chain(id_column);
    let survey_names =
        options.survey.iter().flat_map(|survey| survey.weights.iter().chain(&survey.strata).chain(&survey.clusters));
    let reserved_names = reserved_names.chain(survey_names);
    let reserved_indices = reserved_names.filter_map(|name| names::find_index(name, &column_names)).collect_vec();
    let message = if items.len() < 2 {
        "Name two or more item columns, as in `items: q1..q12`.".to_owned()
    } else if items.len() > limits::MAX_ITEMS {
        format!("This selects {} items, and the limit is {}.", items.len(), limits::MAX_ITEMS)
    } else if let Some((_, name)) = items.iter().find(|(index, _)| reserved_indices.contains(index)) {
        let (name, key) = (quote_text(name), key_path[0]);
        format!(
            "Column {name} is a grouping, the id or part of the survey design, so it cannot also be an item. Exclude it from `{key}`."
        )
    } else if let Some(message) = items.iter().find_map(|(index, _)| table.columns[*index].error.clone()) {
        message
    } else {
        return Ok(items);
    };
    Err(vec![create_error(message)])
}
