//! Assigns the rows of a new file to the groups of a finished study. A row's group depends only on its own values.

use indexmap::IndexMap;
use itertools::Itertools;

use super::covariates::{
    GroupingError, SINGLE_GROUP_NAME, assign_intervals, create_error_at, parse_codes, resolve_group_column,
};
use super::group_codes::GroupColumn;
use super::{
    CellValue, DataError, GroupOptions, IdentifierParser, RawColumn, RawTable, find_sentinels, format_identifier,
    may_be_free_text,
};

/// Each row's group label, or `None` if its group is unknown.
type GroupLabelsByRow = Vec<Option<String>>;

/// A new file with the study's groupings.
pub(super) struct GroupAssigner<'a> {
    pub table: &'a RawTable,
    pub groupings: &'a IndexMap<String, GroupOptions>,
    /// The missing-value codes that all items share.
    pub item_missing_codes: &'a [CellValue],
}

impl GroupAssigner<'_> {
    /// Labels each row by the grouping named `name`, whose labels in the study are `stored_labels`. Appends the name
    /// and the value to `sentinels` for each value of a grouping with `cut` that may be a missing-value code.
    pub fn label_rows(
        &self,
        name: &str,
        stored_labels: &[String],
        sentinels: &mut Vec<(String, f64)>,
    ) -> Result<GroupLabelsByRow, DataError> {
        let Some(options) = self.groupings.get(name) else {
            return Ok(vec![Some(SINGLE_GROUP_NAME.to_owned()); self.table.row_numbers.len()]);
        };
        if options.columns.is_empty() {
            let labels = self.label_column(name, options, stored_labels, sentinels);
            return labels.map_err(|error| error.into_data_error(name));
        }
        let label_component = |(index, component): (usize, &String)| {
            let list_candidates = |label: &String| list_component_labels(label, index, options.columns.len());
            self.label_rows(component, &stored_labels.iter().flat_map(list_candidates).collect_vec(), sentinels)
        };
        let components: Vec<GroupLabelsByRow> =
            options.columns.iter().enumerate().map(label_component).try_collect()?;
        let join_labels = |row: usize| {
            let labels: Option<Vec<&str>> = components.iter().map(|labels| labels[row].as_deref()).collect();
            Some(labels?.join(", "))
        };
        Ok((0..self.table.row_numbers.len()).map(join_labels).collect())
    }

    fn label_column(
        &self,
        name: &str,
        options: &GroupOptions,
        stored_labels: &[String],
        sentinels: &mut Vec<(String, f64)>,
    ) -> Result<GroupLabelsByRow, GroupingError> {
        let (column, missing_codes) = resolve_group_column(self.table, name, options, self.item_missing_codes)?;
        if options.cut.is_empty() {
            return label_values(column, options, &missing_codes, stored_labels);
        }
        let numbers = self.table.parse_numbers(column, &parse_codes(&missing_codes)).map_err(create_error_at("cut"))?;
        // `missing: []` declares every value valid.
        if !options.missing.as_ref().is_some_and(Vec::is_empty) {
            sentinels.extend(find_sentinels(&numbers).into_iter().map(|value| (name.to_owned(), value)));
        }
        let intervals = assign_intervals(column, &numbers, options).map_err(create_error_at("cut"))?;
        label_values(&intervals, options, &[], stored_labels)
    }
}

fn label_values(
    column: &RawColumn,
    options: &GroupOptions,
    missing_codes: &[String],
    stored_labels: &[String],
) -> Result<GroupLabelsByRow, GroupingError> {
    let source = GroupColumn::new(column, options, missing_codes, IdentifierParser::new_exact(column));
    let stored_ids = source.parser.parse_all(stored_labels);
    let label_value = |(value_index, text): (usize, &str)| {
        let id = source.parser.parse(text);
        let stored_label = stored_ids.iter().position(|other| *other == id).map(|index| stored_labels[index].clone());
        Ok(match source.find_label(&id) {
            _ if source.is_missing(&id) => None,
            // The study's group `1.50` may be written as 1.5 under `only`.
            None if options.labels.is_empty() && stored_label.is_some() => stored_label,
            _ if source.is_excluded(&id) => None,
            Some(label) => Some(label.clone()),
            None if source.requires_labels() => return Err(source.create_label_error(value_index)),
            None => stored_label.or_else(|| {
                (source.is_named_in_spec(&id) || !may_be_free_text(text, 1)).then(|| format_identifier(text))
            }),
        })
    };
    let labels: Vec<Option<String>> = column.distinct_values().enumerate().map(label_value).try_collect()?;
    Ok(column.value_indices().map(|index| labels[index].clone()).collect())
}

/// The possible labels of the component at `index` in the `label` of a crossed group. There are several if a
/// component's label contains the separator.
fn list_component_labels(label: &str, index: usize, component_count: usize) -> Vec<String> {
    let parts = label.split(", ").collect_vec();
    let boundaries = index..=(parts.len() + index + 1).saturating_sub(component_count);
    boundaries.array_combinations().map(|[start, end]| parts[start..end].join(", ")).collect()
}
