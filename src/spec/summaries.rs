//! The `summaries` section.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::errors::{SpecErrors, SpecResult};
use super::files::{format_portable_path, parse_path};
use super::loader::SpecLoader;
use super::node::SpecNode;
use super::resolved::serialize_options;
use super::{
    DataSource, FactorLevel, MinimumVerdict, PowerTarget, PublishedValues, Study, SummaryEntry, SummaryTable,
    find_verdict_test,
};
use crate::data::names::{self, quote_text};
use crate::dif::Hypothesis;
use crate::dif::results::{SampleSizeRow, TableRow};

/// A table of simulation results, grouped by the `by` columns and pooled over all others.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SummaryKeys {
    /// The heading in the report. The default is the summary's name.
    title: Option<String>,
    /// The name of the simulation. Required if there are several.
    data: Option<String>,
    /// The result table to summarise.
    #[serde(default)]
    table: SummaryTable,
    /// Counts the items with at least this verdict from the primary test, instead of each test's flags.
    verdict: Option<MinimumVerdict>,
    /// Keeps the rows that have one of the listed values in each named column.
    #[serde(default, rename = "where")]
    filter: IndexMap<String, Vec<String>>,
    /// The columns to group by: design factors, test, anchor, item, hypothesis, has_dif, item_a or item_b.
    #[serde(default)]
    by: Vec<String>,
    /// The `by` column whose values become the columns of the printed table.
    across: Option<String>,
    /// The multiplier for rates.
    #[serde(default = "default_scale")]
    scale: f64,
    /// Additional columns, each a map from test or anchor names to values.
    #[serde(default)]
    labels: IndexMap<String, IndexMap<String, String>>,
    /// Published values to compare with the cells.
    published: Option<PublishedValuesKeys>,
    /// Finds the sample size at which the rate reaches a stated power.
    sample_size: Option<PowerTarget>,
}

impl SummaryKeys {
    /// Whether `where` or `by` lists the column `name`.
    fn uses_column(&self, name: &str) -> bool {
        self.filter.contains_key(name) || self.by.iter().any(|column| column == name)
    }
}

/// Published values in a CSV file.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PublishedValuesKeys {
    /// The path of the file, relative to this spec.
    file: String,
    /// Keeps the rows that have one of the listed values in each named column.
    #[serde(default, rename = "where")]
    filter: IndexMap<String, Vec<String>>,
    /// A map from `by` columns to the file's column names, where they differ.
    #[serde(default)]
    columns: IndexMap<String, String>,
    /// The column that contains the published values.
    #[serde(default = "default_value_column")]
    value: String,
    /// The number of replications per condition in the published study.
    replications: usize,
    /// The number of decimal places to which the published values were rounded.
    digits: u8,
}

fn default_scale() -> f64 {
    1.0
}

fn default_value_column() -> String {
    "value".to_owned()
}

/// A column of a simulation's result tables that a summary can filter or group by, other than a design factor.
#[derive(Clone, Copy)]
enum SummaryColumn {
    Test,
    Anchor,
    Item,
    HasDif,
    ItemSlope,
    ItemLocation,
    Hypothesis,
}

impl SummaryColumn {
    fn list_for_table(table: SummaryTable) -> &'static [Self] {
        use SummaryColumn::*;
        match table {
            SummaryTable::Familywise | SummaryTable::FalseDiscovery => &[Test, Anchor, Hypothesis],
            SummaryTable::Rates | SummaryTable::Estimates => {
                &[Test, Anchor, Item, HasDif, ItemSlope, ItemLocation, Hypothesis]
            }
            SummaryTable::AnchorRates => &[Test, Anchor, Item, HasDif, ItemSlope, ItemLocation],
            SummaryTable::AnchorAccuracy => &[Test, Anchor],
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Anchor => "anchor",
            Self::Item => "item",
            Self::HasDif => "has_dif",
            Self::ItemSlope => "item_a",
            Self::ItemLocation => "item_b",
            Self::Hypothesis => "hypothesis",
        }
    }

    /// The values that the column can have for `simulation`, or `None` if it is numeric.
    fn list_valid_values<'a>(self, study: &'a Study, simulation: &'a DataSource) -> Option<Vec<&'a str>> {
        match self {
            Self::Test => Some(study.tests.keys().map(String::as_str).collect()),
            Self::Anchor => Some(study.anchors.keys().map(String::as_str).collect()),
            Self::Item => Some(simulation.item_names()),
            Self::HasDif => Some(vec!["true", "false"]),
            Self::Hypothesis => Some(Hypothesis::ALL.map(Hypothesis::as_str).into()),
            Self::ItemSlope | Self::ItemLocation => None,
        }
    }
}

fn parse_levels(texts: &[String]) -> Vec<FactorLevel> {
    texts.iter().map(|text| FactorLevel::parse(text)).collect()
}

/// Loads one summary. The data sources, anchors and tests of `study` must already be loaded.
pub(super) fn load_summary(
    loader: &mut SpecLoader,
    study: &Study,
    name: &str,
    node: &SpecNode,
) -> SpecResult<(SummaryEntry, Value)> {
    let mut keys: SummaryKeys = node.deserialize()?;
    let (simulation_name, factor_names) = find_simulation(study, keys.data.as_deref(), node)?;
    keys.data = Some(simulation_name.to_owned());
    validate_summary(&keys, study, &study.data[simulation_name], factor_names, node)?;
    if let Some(target) = &keys.sample_size {
        validate_power_target(target, &keys, &study.data[simulation_name], node.child_or_self("sample_size"))?;
    }
    let published = keys
        .published
        .as_mut()
        .map(|published| load_published_values(loader, published, &keys.by, node.child_or_self("published")));
    let parse_labels = |labels: &IndexMap<String, String>| {
        labels.iter().map(|(name, text)| (name.clone(), FactorLevel::parse(text))).collect()
    };
    let summary = SummaryEntry {
        title: keys.title.get_or_insert_with(|| name.to_owned()).clone(),
        data: simulation_name.to_owned(),
        table: keys.table,
        verdict: keys.verdict,
        filter: keys.filter.iter().map(|(column, values)| (column.clone(), parse_levels(values))).collect(),
        by: keys.by.clone(),
        across: keys.across.clone(),
        scale: keys.scale,
        labels: keys.labels.iter().map(|(column, labels)| (column.clone(), parse_labels(labels))).collect(),
        published: published.transpose()?,
        sample_size: keys.sample_size.clone(),
    };
    Ok((summary, serialize_options(&keys).into()))
}

/// The name and the factor names of the simulation `requested_name`, or of the only simulation if that is `None`.
fn find_simulation<'a>(
    study: &'a Study,
    requested_name: Option<&str>,
    node: &SpecNode,
) -> SpecResult<(&'a str, &'a [String])> {
    let simulations = study.data.iter().filter_map(|(name, source)| match source {
        DataSource::Simulation { factor_names, .. } => Some((name.as_str(), factor_names.as_slice())),
        _ => None,
    });
    let Some(requested_name) = requested_name else {
        return simulations.exactly_one().map_err(|_| node.to_error("Name one simulation under `data:`."));
    };
    simulations.clone().find(|(name, _)| *name == requested_name).ok_or_else(|| {
        let message = names::describe_unknown_name("simulation", requested_name, simulations.map(|(name, _)| name));
        node.child_or_self("data").to_error(message)
    })
}

fn validate_summary(
    keys: &SummaryKeys,
    study: &Study,
    simulation: &DataSource,
    factor_names: &[String],
    node: &SpecNode,
) -> SpecResult<()> {
    let table_columns = SummaryColumn::list_for_table(keys.table);
    let mut column_names = factor_names.iter().map(String::as_str).collect_vec();
    column_names.extend(table_columns.iter().map(|column| column.name()));
    column_names.extend(keys.labels.keys().map(String::as_str));

    let mut errors = SpecErrors::default();
    let mut validate_name = |kind: &str, name: &str, valid_names: &[&str], node: &SpecNode| {
        if !valid_names.contains(&name) {
            errors.append(node.to_error(names::describe_unknown_name(kind, name, valid_names)));
        }
    };
    for (column_name, values) in &keys.filter {
        let node = node.child_or_self("where").child_or_self(column_name);
        validate_name("column", column_name, &column_names, node);
        // Factor levels are not validated, so that `--set` can restrict a design to some of its conditions.
        if let Some(column) = table_columns.iter().find(|column| column.name() == column_name)
            && let Some(valid_values) = column.list_valid_values(study, simulation)
        {
            for (value, node) in values.iter().zip(node.elements()) {
                validate_name(column_name, value, &valid_values, node);
            }
        }
    }
    for (column_name, node) in keys.by.iter().zip(node.child_or_self("by").elements()) {
        validate_name("column", column_name, &column_names, node);
    }
    let by_columns = keys.by.iter().map(String::as_str).collect_vec();
    if let Some(column_name) = &keys.across {
        validate_name("column under `by`", column_name, &by_columns, node.child_or_self("across"));
    }
    for column_name in keys.published.iter().flat_map(|published| published.columns.keys()) {
        let node = node.child_or_self("published").child_or_self("columns").child_or_self(column_name);
        validate_name("column under `by`", column_name, &by_columns, node);
    }
    let entry_names = study.tests.keys().chain(study.anchors.keys()).map(String::as_str).collect_vec();
    for (column_name, labels) in &keys.labels {
        let node = node.child_or_self("labels").child_or_self(column_name);
        for name in labels.keys() {
            validate_name("test or anchor", name, &entry_names, node.child_or_self(name));
        }
    }
    if let Some(column_name) = column_names.iter().duplicates().chain(by_columns.iter().duplicates()).next() {
        errors.append(node.to_error(format!("The column {} is named twice.", quote_text(column_name))));
    }
    let counts_flags =
        matches!(keys.table, SummaryTable::Rates | SummaryTable::Familywise | SummaryTable::FalseDiscovery);
    let has_random_items = matches!(simulation, DataSource::Simulation { conditions, .. }
        if conditions.iter().filter_map(|condition| condition.model.as_ref()).any(|model| model.has_random_items()));
    let violations = [
        (
            keys.verdict.is_some() && !counts_flags,
            "verdict",
            "`verdict` requires the table rates, familywise or false_discovery.",
        ),
        (
            keys.verdict.is_some()
                && keys.data.as_ref().and_then(|data| find_verdict_test(&study.tests, data)).is_none(),
            "verdict",
            "`verdict` requires a test that difstudy computes. Add one under `tests`.",
        ),
        (
            keys.verdict.is_some() && keys.uses_column("hypothesis"),
            "verdict",
            "A verdict has no `hypothesis`. Remove that column.",
        ),
        (
            keys.published.is_some() && keys.table == SummaryTable::Estimates,
            "published",
            "Only rates can be compared with published values. Remove `published`.",
        ),
        (
            has_random_items && (keys.uses_column("item_a") || keys.uses_column("item_b")),
            "by",
            "The items' parameters are random, so there are no columns `item_a` and `item_b`. Remove them.",
        ),
    ];
    for (_, key, message) in violations.into_iter().filter(|(is_violated, ..)| *is_violated) {
        errors.append(node.child_or_self(key).to_error(message));
    }
    if keys.scale <= 0.0 {
        errors.append(node.child_or_self("scale").to_error("`scale` must be greater than 0."));
    }
    errors.into_result()
}

fn validate_power_target(
    target: &PowerTarget,
    keys: &SummaryKeys,
    simulation: &DataSource,
    node: &SpecNode,
) -> SpecResult<()> {
    let DataSource::Simulation { factor_names, conditions, .. } = simulation else { return Ok(()) };
    let is_size = |level: &FactorLevel| matches!(level, FactorLevel::Number(size) if *size > 0.0);
    let index = factor_names.iter().position(|name| *name == target.factor && keys.by.contains(name));
    let reserved_column = SampleSizeRow::SCHEMA
        .columns
        .iter()
        .find(|(name, _)| *name != target.factor && keys.by.iter().contains(&name.to_string()));
    if !index.is_some_and(|index| conditions.iter().all(|condition| is_size(&condition.levels[index]))) {
        Err(node
            .child_or_self("factor")
            .to_error("`factor` must be a design factor under `by` whose levels are positive numbers."))
    } else if !(target.power > 0.0 && target.power < 1.0) {
        Err(node.child_or_self("power").to_error("`power` must be between 0 and 1, such as 0.8."))
    } else if keys.table != SummaryTable::Rates || !(keys.uses_column("has_dif") || keys.uses_column("item")) {
        Err(node
            .to_error("`sample_size` requires the table `rates` and the items with DIF. Add `where: {has_dif: true}`."))
    } else if let Some((name, _)) = reserved_column {
        Err(node.to_error(format!("The table of sample sizes has a column `{name}`. Rename that `by` column.")))
    } else {
        Ok(())
    }
}

/// Reads the published value of each cell, and replaces `keys.file` with its portable form.
fn load_published_values(
    loader: &mut SpecLoader,
    keys: &mut PublishedValuesKeys,
    by_columns: &[String],
    node: &SpecNode,
) -> SpecResult<PublishedValues> {
    if keys.replications == 0 {
        return Err(node.child_or_self("replications").to_error("`replications` must be at least 1."));
    }
    let table = loader.files.read_auxiliary_table(node.child_or_self("file"))?;
    keys.file = format_portable_path(&parse_path(node.child_or_self("file"))?);
    let values = table.parse_numbers(&keys.value)?;
    let mut selected_rows = (0..values.len()).filter(|&row| !values[row].is_nan()).collect_vec();
    for (column_name, allowed_texts) in &keys.filter {
        let (cells, allowed_levels) = (table.get_texts(&[column_name])?, parse_levels(allowed_texts));
        // An empty list of values selects the rows in which the column is empty.
        selected_rows.retain(|&row| {
            allowed_levels.contains(&FactorLevel::parse(cells[row]))
                || (allowed_levels.is_empty() && cells[row].is_empty())
        });
    }
    if selected_rows.is_empty() {
        return Err(node
            .child_or_self("where")
            .to_error("No row of the file matches `where` and has a published value."));
    }
    let file_column_names = by_columns.iter().map(|name| keys.columns.get(name).unwrap_or(name));
    let columns: Vec<_> = file_column_names.map(|name| table.get_texts(&[name])).try_collect()?;
    if let Some(&row) = selected_rows.iter().find(|&&row| columns.iter().any(|column| column[row].is_empty())) {
        return Err(table.to_row_error(row, "A `by` column is empty. Exclude the row with `where`."));
    }
    let get_levels = |row: usize| columns.iter().map(|column| FactorLevel::parse(column[row])).collect_vec();
    let format_levels = |row: usize| get_levels(row).iter().map(FactorLevel::to_string).collect_vec();
    if let Some(&row) = selected_rows.iter().duplicates_by(|&&row| format_levels(row)).next() {
        let message =
            "An earlier row has the same values in the `by` columns. Restrict `where`, or add a column to `by`.";
        return Err(table.to_row_error(row, message));
    }
    let rows = selected_rows.into_iter().map(|row| (get_levels(row), values[row])).collect();
    Ok(PublishedValues { rows, replications: keys.replications, digits: keys.digits })
}
