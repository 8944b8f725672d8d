//! Codes a categorical covariate from the values of one column.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::covariates::{GroupingError, create_reference_error};
use super::names::quote_text;
use super::{
    CovariateValues, GroupOptions, Identifier, IdentifierParser, MANY_GROUPS, MISSING, Note, NoteKind, RawColumn,
    format_identifier, limits, may_be_free_text,
};

/// For each identifier, the indices of the column's distinct values that parse to it, such as `3` and `3.0`.
type IdentifierValues = BTreeMap<Identifier, Vec<usize>>;

/// A grouping's column, with the values in its options parsed as identifiers of that column.
pub(super) struct GroupColumn<'a> {
    column: &'a RawColumn,
    options: &'a GroupOptions,
    pub parser: IdentifierParser<'a>,
    distinct_values: Vec<&'a str>,
    labels: Vec<(Identifier, &'a String)>,
    only: Vec<Identifier>,
    reference: Option<Identifier>,
    missing_ids: Vec<Identifier>,
}

/// Assigns each row of `column` to a group. Rows with one of `missing_codes` become [`MISSING`].
pub(super) fn group_by_code(
    column: &RawColumn,
    options: &GroupOptions,
    missing_codes: &[String],
    notes: &mut Vec<Note>,
) -> Result<CovariateValues, GroupingError> {
    let spec_values = options.labels.keys().chain(&options.only).chain(&options.reference).chain(missing_codes);
    let source = GroupColumn::new(column, options, missing_codes, IdentifierParser::new(column, spec_values));
    let values_by_id = source.select_values(notes)?;
    let mut groups = source.label_groups(&values_by_id)?;
    let reference_index = source.reference.as_ref().and_then(|reference| {
        let index_by_code = groups.values().position(|ids| ids.iter().any(|id| source.parser.matches(id, reference)));
        index_by_code.or_else(|| groups.keys().position(|label| source.parser.parse(label) == *reference))
    });
    let count_members =
        |ids: &Vec<&Identifier>| ids.iter().map(|&id| source.count_persons(&values_by_id[id])).sum::<usize>();
    let has_default_reference = source.reference.is_none() && groups.len() >= MANY_GROUPS;
    let largest_index = groups.values().map(count_members).map(Reverse).position_min();
    let reference_index = reference_index.or(largest_index.filter(|_| has_default_reference));
    groups.move_index(reference_index.ok_or_else(|| create_reference_error(options, groups.keys()))?, 0);
    let mut group_by_value = vec![MISSING; source.distinct_values.len()];
    for (group_index, ids) in groups.values().enumerate() {
        for &value_index in ids.iter().flat_map(|&id| &values_by_id[id]) {
            group_by_value[value_index] = group_index as u8;
        }
    }
    let mut level_indices = Vec::new();
    column.map_cells(&group_by_value, &mut level_indices);
    Ok(CovariateValues::Categorical { labels: groups.into_keys().collect(), level_indices })
}

impl<'a> GroupColumn<'a> {
    pub fn new(
        column: &'a RawColumn,
        options: &'a GroupOptions,
        missing_codes: &[String],
        parser: IdentifierParser<'a>,
    ) -> Self {
        Self {
            distinct_values: column.distinct_values().collect(),
            labels: options.labels.iter().map(|(code, label)| (parser.parse(code), label)).collect(),
            only: parser.parse_all(&options.only),
            reference: options.reference.as_deref().map(|text| parser.parse(text)),
            missing_ids: parser.parse_all(missing_codes),
            column,
            options,
            parser,
        }
    }

    fn count_persons(&self, value_indices: &[usize]) -> usize {
        value_indices.iter().map(|&index| self.column.value_counts()[index]).sum()
    }

    fn find_spec_label(&self, id: &Identifier) -> Option<&String> {
        self.labels.iter().find(|(code, _)| self.parser.matches(id, code)).map(|(_, label)| *label)
    }

    /// Whether `entry`, an element of `only`, matches the code of `id` or one of its labels.
    fn is_selected_by(&self, id: &Identifier, entry: &Identifier) -> bool {
        self.parser.matches(id, entry)
            || self.find_spec_label(id).is_some_and(|label| self.parser.parse(label) == *entry)
    }

    /// The label of `id` in the spec, or else in the file.
    pub fn find_label(&self, id: &Identifier) -> Option<&String> {
        self.find_spec_label(id).or(self.column.value_labels.get(&id.code))
    }

    /// Whether a value without a label is an error.
    pub fn requires_labels(&self) -> bool {
        !self.labels.is_empty() && self.only.is_empty()
    }

    pub fn is_named_in_spec(&self, id: &Identifier) -> bool {
        self.labels.iter().map(|(code, _)| code).chain(&self.only).chain(&self.reference).contains(id)
    }

    pub fn is_missing(&self, id: &Identifier) -> bool {
        // A blank marker is a group if the spec names it: `NA` may be North America.
        match id.code.is_blank() {
            true => !self.is_named_in_spec(id),
            false => self.column.is_missing(&id.code, &[]) || self.parser.matches_any(id, &self.missing_ids),
        }
    }

    /// Whether `only` excludes `id`.
    pub fn is_excluded(&self, id: &Identifier) -> bool {
        !self.only.is_empty() && !self.only.iter().any(|entry| self.is_selected_by(id, entry))
    }

    /// Returns the values that are neither missing nor excluded by `only`.
    fn select_values(&self, notes: &mut Vec<Note>) -> Result<IdentifierValues, GroupingError> {
        let name = quote_text(&self.column.name);
        let mut values_by_id = IdentifierValues::new();
        for (index, text) in self.distinct_values.iter().enumerate() {
            values_by_id.entry(self.parser.parse(text)).or_default().push(index);
        }
        let is_unmatched = |entry| !values_by_id.keys().any(|id| self.is_selected_by(id, entry));
        if let Some(index) = self.only.iter().position(is_unmatched) {
            let entry = quote_text(&self.options.only[index]);
            let message = format!("No row has {entry} in column {name}. Correct it, or remove it from `only`.");
            return Err(GroupingError::new("only", message));
        }
        values_by_id.retain(|id, _| !self.is_missing(id));
        let excluded = values_by_id.extract_if(.., |id, _| self.is_excluded(id));
        let excluded_count: usize = excluded.map(|(_, value_indices)| self.count_persons(&value_indices)).sum();
        if excluded_count > 0 {
            let (name, person_count) = (&self.column.name, self.column.row_numbers.len());
            let text = format!(
                "For {excluded_count} of {person_count} persons, {name} is not among the values under `only`, and \
                 counts as unknown."
            );
            notes.push(Note::new(NoteKind::ValuesExcluded, text));
        }
        if values_by_id.len() > limits::MAX_GROUPS && self.labels.is_empty() {
            let (value_count, limit) = (values_by_id.len(), limits::MAX_GROUPS);
            let message = format!(
                "Column {name} has {value_count} values, and the limit is {limit} groups. For a numeric covariate such \
                 as age, add `cut:` or `continuous: true`. To select some of the values, add `only:`."
            );
            return Err(GroupingError::new("column", message));
        }
        Ok(values_by_id)
    }

    /// Returns each group's label and identifiers, ordered by the lowest identifier of each group.
    fn label_groups<'v>(
        &self,
        values_by_id: &'v IdentifierValues,
    ) -> Result<IndexMap<String, Vec<&'v Identifier>>, GroupingError> {
        let mut groups: IndexMap<String, Vec<&Identifier>> = IndexMap::new();
        let mut placeholders = (1..).map(|number| format!("unnamed value {number}"));
        for (id, value_indices) in values_by_id {
            let label = match self.find_label(id) {
                Some(label) => label.clone(),
                None if self.requires_labels() => return Err(self.create_label_error(value_indices[0])),
                None => {
                    let get_rank =
                        |&index: &usize| (Reverse(self.column.value_counts()[index]), self.distinct_values[index]);
                    let modal_text = value_indices.iter().map(get_rank).min().map_or("", |(_, text)| text);
                    let is_private =
                        !self.is_named_in_spec(id) && may_be_free_text(modal_text, self.count_persons(value_indices));
                    if is_private { placeholders.next().unwrap_or_default() } else { format_identifier(modal_text) }
                }
            };
            groups.entry(label).or_default().push(id);
        }
        if !(2..=limits::MAX_GROUPS).contains(&groups.len()) {
            let (name, group_count, limit) = (quote_text(&self.column.name), groups.len(), limits::MAX_GROUPS);
            let message = format!("A grouping requires 2 to {limit} groups, and column {name} has {group_count}.");
            return Err(GroupingError::new("column", message));
        }
        let list_values = |ids: &Vec<&Identifier>| ids.iter().flat_map(|&id| &values_by_id[id]).copied().collect_vec();
        if let Some(value_indices) = groups.values().map(list_values).find(|indices| self.count_persons(indices) == 1) {
            let message = format!(
                "{}, which would form a group of one person. Correct it, list the groups to include under `only:`, \
                 list it under this grouping's `missing:`, or merge it with `labels:` or `cut:`.",
                self.describe_value(value_indices[0])
            );
            return Err(GroupingError::new("column", message));
        }
        Ok(groups)
    }

    /// Creates the error for the distinct value at `value_index`, which has no label.
    pub fn create_label_error(&self, value_index: usize) -> GroupingError {
        let message = format!(
            "{}, which has no label. Give it a label, list it under this grouping's `missing:`, or list the groups to \
             include under `only:`.",
            self.describe_value(value_index)
        );
        GroupingError::new("labels", message)
    }

    /// Like [`RawColumn::describe_occurrences`], but redacts free text, because messages are copied into logs and bug
    /// reports.
    fn describe_value(&self, value_index: usize) -> String {
        let text = self.distinct_values[value_index];
        // A single word is more likely a data entry error, which the user must see to correct it.
        let is_word = text.chars().all(char::is_alphabetic);
        match !is_word && may_be_free_text(text, self.column.value_counts()[value_index]) {
            true => self.column.describe_occurrences_as(value_index, "a rare value"),
            false => self.column.describe_occurrences(value_index),
        }
    }
}
