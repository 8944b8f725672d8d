//! A data source that consists of published item parameters, without responses.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parameter_table::ParameterTable;
use super::populations::{PopulationKeys, build_groups, default_grouping_name, validate_design};
use super::wordings::{WordingsSchema, load_wordings};
use super::{LoadedSource, set_portable_paths};
use crate::data::names;
use crate::dif::Hypothesis;
use crate::simulate::Design;
use crate::spec::errors::SpecResult;
use crate::spec::files::SpecFiles;
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::resolved::serialize_options;
use crate::spec::{DataSource, ReportedStatistic};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ParameterSourceKeys {
    /// A CSV file with the columns item, group, a and b (or b1, b2, ...), in the logistic metric.
    parameters: String,
    /// The name of the grouping in the result tables.
    #[serde(default = "default_grouping_name")]
    grouping: String,
    /// The reference group.
    reference: String,
    /// Each group's latent distribution. The default is the standard normal.
    #[serde(default)]
    groups: IndexMap<String, PopulationKeys>,
    /// The item wordings: a CSV file with the columns item and wording, or a map from items to text.
    #[schemars(with = "Option<WordingsSchema>")]
    wordings: Option<Value>,
    /// A CSV file of published test statistics, with the columns item, hypothesis, statistic and df.
    statistics: Option<String>,
}

pub(super) fn load_parameters(loader: &mut SpecLoader, entry: &SpecNode) -> SpecResult<LoadedSource> {
    let mut keys: ParameterSourceKeys = entry.deserialize()?;
    let table = ParameterTable::parse(loader.files.read_auxiliary_table(entry.child_or_self("parameters"))?)?;
    if !table.has_default_rows
        && let Some(label) = keys.groups.keys().find(|label| !table.group_labels.contains(*label))
    {
        let location = &entry.child_or_self("groups").child_or_self(label).location;
        return Err(location.to_error(names::describe_unknown_name("group", label, &table.group_labels)));
    }
    for label in table.group_labels.iter().chain(table.has_default_rows.then_some(&keys.reference)) {
        keys.groups.entry(label.clone()).or_default();
    }
    let mut groups = build_groups(entry, keys.groups.clone(), Some(keys.reference.clone()))?;
    let rows = table.select_groups(&groups.iter().map(|group| group.label.clone()).collect_vec())?;
    if rows.iter().flat_map(|(_, parameters)| parameters).any(|(_, guessing)| *guessing != 0.0) {
        let message = "Published parameters must be those of the graded model or the 2PL, so `c` must be 0. Use the file \
                       under `simulate` instead.";
        return Err(table.file.to_error(message));
    }
    for (index, group) in groups.iter_mut().enumerate() {
        group.items = rows.iter().map(|(_, parameters)| parameters[index].0.clone()).collect();
    }
    let item_names = rows.iter().map(|(name, _)| name.as_str()).collect_vec();
    let items = item_names.iter().map(|&name| name.to_owned()).collect();
    let design = Design { grouping: keys.grouping.clone(), items, groups, missing: 0.0 };
    validate_design(&design, &|_| true).map_err(|message| table.file.to_error(&message))?;

    let wordings = load_wordings(&mut loader.files, entry, &item_names)?;
    let reported = match entry.get("statistics") {
        Some(path_node) => read_reported_statistics(&mut loader.files, path_node, &item_names)?,
        None => Vec::new(),
    };
    let mut resolved = serialize_options(&keys);
    set_portable_paths(entry, &["parameters", "wordings", "statistics"], &mut resolved);
    let source = DataSource::Parameters { design: Arc::new(design), wordings, reported };
    Ok(LoadedSource { scale: None, source, resolved })
}

/// Reads the file at `path_node`, skipping the rows whose `statistic` is blank.
fn read_reported_statistics(
    files: &mut SpecFiles,
    path_node: &SpecNode,
    item_names: &[&str],
) -> SpecResult<Vec<ReportedStatistic>> {
    let table = files.read_auxiliary_table(path_node)?;
    let (items, hypotheses) = (table.get_texts(&["item", "id"])?, table.get_texts(&["hypothesis"])?);
    let (statistics, dfs) = (table.parse_numbers("statistic")?, table.parse_numbers("df")?);
    let mut reported = Vec::<ReportedStatistic>::new();
    for row in (0..items.len()).filter(|&row| !statistics[row].is_nan()) {
        let item =
            names::resolve_name("item", items[row], item_names).map_err(|message| table.to_row_error(row, &message))?;
        let hypothesis = Hypothesis::from_name(&hypotheses[row].to_lowercase())
            .ok_or_else(|| table.to_row_error(row, "`hypothesis` must be any, uniform or nonuniform."))?;
        if statistics[row] < 0.0 || !(1.0..=1e6).contains(&dfs[row]) || dfs[row].fract() != 0.0 {
            return Err(table.to_row_error(row, "`statistic` must be at least 0, and `df` a positive integer."));
        }
        if reported.iter().any(|earlier| earlier.item == item && earlier.hypothesis == hypothesis) {
            return Err(table.to_row_error(row, "This item and hypothesis have two rows."));
        }
        reported.push(ReportedStatistic { item, hypothesis, statistic: statistics[row], df: dfs[row] as usize });
    }
    Ok(reported)
}
