//! Finds the rows that are repeated measurements of the same persons.

use itertools::Itertools;

use super::column_roles::{ColumnRole, classify_name};
use super::person_ids::KeyIndex;
use super::{CodingOptions, Covariate, CovariateValues, MIN_GROUP_SIZE, Note, NoteKind, RawColumn, RawTable};

/// The persons of a table in which they have several rows.
pub(super) struct RepeatedPersons {
    /// The name of the column that identifies them.
    pub id_column: String,
    /// Each row's person.
    pub persons: Vec<u32>,
    pub note: Note,
}

/// Pairs the rows if one of `covariates` has distinct values in all rows with the same id. Without `id_column`, the id
/// and the time are inferred from the column names, so that the pairing is also detected if the spec omits `id`.
pub(super) fn find_repeated_persons(
    table: &RawTable,
    options: &CodingOptions,
    id_column: Option<&String>,
    covariates: &[Covariate],
) -> Option<RepeatedPersons> {
    let is_time = |covariate: &Covariate| {
        let grouping = &options.groups[&covariate.name];
        let mut names = [&covariate.name].into_iter().chain(&grouping.column);
        grouping.paired == Some(true) || names.any(|name| classify_name(name) == Some(ColumnRole::Occasion))
    };
    let is_candidate = |covariate: &&Covariate| {
        let Some(grouping) = options.groups.get(&covariate.name) else { return false };
        grouping.paired.unwrap_or_else(|| id_column.is_some() || is_time(covariate))
    };
    let groupings = covariates.iter().filter(is_candidate).collect_vec();
    // Except in a grouping by time, a few repeated ids are more likely to be errors in data entry.
    let min_count = if groupings.iter().any(|covariate| is_time(covariate)) { 1 } else { MIN_GROUP_SIZE };
    let id_columns = match id_column {
        _ if groupings.is_empty() => return None,
        Some(name) => vec![table.find_column(name).ok()?],
        None => table.columns.iter().filter(|column| classify_name(&column.name) == Some(ColumnRole::Id)).collect(),
    };
    id_columns.into_iter().find_map(|column| pair_rows(column, &groupings, min_count))
}

/// Returns `None` if fewer than `min_count` persons have several rows.
fn pair_rows(id_column: &RawColumn, groupings: &[&Covariate], min_count: usize) -> Option<RepeatedPersons> {
    let KeyIndex { key_indices, first_rows } = KeyIndex::from_person_ids(id_column).ok()?;
    let later_rows = key_indices.iter().enumerate().filter(|&(row, &person)| first_rows[person] != row);
    let repeated_count =
        Some(later_rows.map(|(_, person)| person).unique().count()).filter(|&count| count >= min_count)?;
    let grouping = groupings.iter().find(|grouping| {
        let get_key = |row: usize| match &grouping.values {
            CovariateValues::Categorical { level_indices, .. } => (key_indices[row], u64::from(level_indices[row])),
            CovariateValues::Continuous(values) => (key_indices[row], values[row].to_bits()),
        };
        (0..key_indices.len()).filter(|&row| grouping.is_observed(row)).map(get_key).all_unique()
    })?;
    let text = format!(
        "The rows are paired by {}: {repeated_count} of the {} persons have more than one value of {}.",
        id_column.name,
        first_rows.len(),
        grouping.name
    );
    let persons = key_indices.into_iter().map(|person| person as u32).collect();
    Some(RepeatedPersons { id_column: id_column.name.clone(), persons, note: Note::new(NoteKind::Paired, text) })
}
