//! The `simulate` key: a factorial design with one data-generating model for each condition.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::design::DesignBuilder;
use super::design_keys::GeneratingKeys;
use super::factors::{DesignFactor, find_factor_index};
use super::wordings::{WordingsSchema, load_wordings};
use super::{LoadedSource, SourceKind};
use crate::data::limits::{MAX_CONDITIONS, MAX_GENERATING_VALUES, MAX_REPLICATIONS};
use crate::spec::analyses::VARIABLE_SECTIONS;
use crate::spec::errors::{SpecErrors, SpecResult};
use crate::spec::files::{SpecFiles, format_portable_path};
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::placeholders::{FactorValues, refers_to_factor, substitute_placeholders};
use crate::spec::resolved::{serialize_options, to_non_null_entries};
use crate::spec::schema::{allow_placeholders, list_keys, merge_struct_schemas};
use crate::spec::{Condition, DataSource, FactorLevel};

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its JSON Schema is used")]
pub(super) struct SimulationSourceKeys {
    /// The design of a simulation. The placeholder `$name` is replaced by the value of that factor in `conditions`.
    #[schemars(schema_with = "build_simulation_schema")]
    simulate: Value,
}

/// The keys under `simulate` that do not vary between conditions.
#[derive(Deserialize, Serialize, JsonSchema)]
struct SimulationKeys {
    /// The number of samples per condition. With `mc_se`, their maximum.
    replications: usize,
    /// Stops each condition when the Monte Carlo standard error of every rate is at most this.
    mc_se: Option<f64>,
    /// The design factors, which are fully crossed. Each is a list of values, or a map from labels to values of any type.
    #[serde(default)]
    conditions: IndexMap<String, Value>,
    /// Cells of the design to omit. Each maps some factors to a level or a list of levels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<IndexMap<String, Vec<String>>>,
    /// Reports the bias, RMSE and coverage of the parameter estimates.
    #[serde(default = "default_recovery")]
    recovery: bool,
    /// The item wordings: a CSV file with the columns item and wording, or a map from items to text.
    #[schemars(with = "Option<WordingsSchema>")]
    wordings: Option<Value>,
}

fn default_recovery() -> bool {
    true
}

fn build_simulation_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut generating_schema = GeneratingKeys::json_schema(generator);
    allow_placeholders(&mut generating_schema);
    merge_struct_schemas(&[&generating_schema, &SimulationKeys::json_schema(generator)])
}

pub(super) fn load_simulation(loader: &mut SpecLoader, entry: &SpecNode) -> SpecResult<LoadedSource> {
    let entry_key = SourceKind::Simulation.key().to_owned();
    entry.validate_keys(std::slice::from_ref(&entry_key))?;
    let node = entry.child_or_self(&entry_key);
    let keys: SimulationKeys = node.deserialize_ignoring(&list_keys::<GeneratingKeys>(), None)?;
    let mut errors = SpecErrors::default();
    if !(1..=MAX_REPLICATIONS).contains(&keys.replications) {
        let message = format!("`replications` must be between 1 and {MAX_REPLICATIONS}.");
        errors.append(node.child_or_self("replications").to_error(message));
    }
    if keys.mc_se.is_some_and(|standard_error| !(standard_error > 0.0 && standard_error < 0.5)) {
        errors.append(node.child_or_self("mc_se").to_error("`mc_se` must be above 0 and below 0.5, such as 0.01."));
    }
    let factors_node = node.child_or_null("conditions");
    let factors =
        factors_node.entries().filter_map(|(name, node)| errors.record_result(DesignFactor::parse(name, node)));
    let factors = factors.collect_vec();
    let condition_count: f64 = factors.iter().map(|factor| factor.levels.len() as f64).product();
    if condition_count > MAX_CONDITIONS as f64 {
        let message =
            format!("Crossing these factors gives {condition_count:.0} conditions, and the limit is {MAX_CONDITIONS}.");
        errors.append(factors_node.to_error(message));
    }
    errors.into_result()?;

    let constant_keys = list_keys::<SimulationKeys>();
    let template = node.filter_keys(&|key| !constant_keys.iter().any(|constant_key| constant_key == key));
    let max_value_count = MAX_GENERATING_VALUES / condition_count as usize;
    let cells = list_cells(&factors, &keys.exclude, node.child_or_self("exclude"))?;
    let conditions = build_conditions(&mut loader.files, &template, &factors, &cells, max_value_count)?;
    let analyses = VARIABLE_SECTIONS.map(|section| loader.get_section(section));
    let is_in_analyses = |name: &str| analyses.iter().any(|section| refers_to_factor(section, name));
    let is_used =
        |name: &str| is_in_analyses(name) || [&template, &factors_node].iter().any(|node| refers_to_factor(node, name));
    let errors = factors.iter().filter(|factor| !is_used(factor.name)).map(|factor| {
        factor.location.to_error(format!("This factor is unused. Write `${}` where its value applies.", factor.name))
    });
    errors.collect::<SpecErrors>().into_result()?;
    let analysis_names = factors.iter().map(|factor| factor.name).filter(|name| is_in_analyses(name)).collect_vec();
    if !analysis_names.is_empty() {
        let select_values = |cell: &DesignCell| {
            list_factor_values(&factors, cell)
                .into_iter()
                .filter(|(name, _)| analysis_names.contains(&name.as_str()))
                .collect()
        };
        loader.analysis_values = cells.iter().map(select_values).collect();
    }
    let mut source = DataSource::Simulation {
        replication_count: keys.replications,
        max_standard_error: keys.mc_se,
        recovery: keys.recovery,
        factor_names: factors_node.keys().cloned().collect(),
        conditions,
        wordings: Vec::new(),
    };
    let item_wordings = load_wordings(&mut loader.files, node, &source.item_names())?;
    if let DataSource::Simulation { wordings, .. } = &mut source {
        *wordings = item_wordings;
    }

    let mut resolved = serialize_options(&keys);
    resolved.extend(to_non_null_entries(template.to_json()));
    let mut resolved = Value::Object(resolved);
    replace_absolute_paths(&mut resolved);
    Ok(LoadedSource { scale: None, source, resolved: [(entry_key, resolved)].into_iter().collect() })
}

/// The level of each factor, with its value.
type DesignCell<'a> = Vec<&'a (FactorLevel, &'a SpecNode)>;

fn list_factor_values(factors: &[DesignFactor], cell: &DesignCell) -> FactorValues {
    factors.iter().zip(cell).map(|(factor, (_, value))| (factor.name.to_owned(), (*value).clone())).collect()
}

/// The combinations of the levels of `factors` that match none of `exclusions`, which are written in `node`.
fn list_cells<'a>(
    factors: &'a [DesignFactor],
    exclusions: &[IndexMap<String, Vec<String>>],
    node: &SpecNode,
) -> SpecResult<Vec<DesignCell<'a>>> {
    let mut cells = factors.iter().map(|factor| &factor.levels).multi_cartesian_product().collect_vec();
    let factor_names = factors.iter().map(|factor| factor.name).collect_vec();
    for (exclusion, node) in exclusions.iter().zip(node.elements()) {
        let mut criteria = Vec::new();
        for (name, levels) in exclusion {
            let index = find_factor_index(name, &factor_names, node)?;
            // Levels are not validated, so that `--set` can restrict a design to some of its conditions.
            criteria.push((index, levels.iter().map(|level| FactorLevel::parse(level)).collect_vec()));
        }
        cells.retain(|cell| !criteria.iter().all(|(index, levels)| levels.contains(&cell[*index].0)));
    }
    if cells.is_empty() {
        Err(node.to_error("`exclude` leaves no condition. Remove one of its entries."))
    } else {
        Ok(cells)
    }
}

/// Instantiates `template` for each of `cells`. `max_value_count` applies per condition.
fn build_conditions(
    files: &mut SpecFiles,
    template: &SpecNode,
    factors: &[DesignFactor],
    cells: &[DesignCell],
    max_value_count: usize,
) -> SpecResult<Vec<Condition>> {
    let (mut conditions, mut builder) = (Vec::<Condition>::new(), DesignBuilder::new(files, max_value_count));
    for levels in cells {
        let values = list_factor_values(factors, levels);
        let mut build_design = || {
            let mut node = template.clone();
            // The second pass replaces the placeholders that occur in a level's value.
            for _ in 0..2 {
                node = substitute_placeholders(&node, &values)?.unwrap_or(node);
                if node.value_count > max_value_count {
                    let message = format!("The design exceeds the limit of {MAX_GENERATING_VALUES} generating values.");
                    return Err(template.to_error(message));
                }
            }
            let (design, model) = builder.build_model(&node)?;
            if conditions.first().is_some_and(|first| first.design.grouping != design.grouping) {
                return Err(template
                    .child_or_self("grouping")
                    .to_error("`grouping` must be the same in every condition."));
            }
            Ok((design, model))
        };
        // An error in the first condition is usually common to all, so only later errors name their condition.
        let (design, model) = build_design().map_err(|errors| {
            let assignments =
                factors.iter().zip(levels).map(|(factor, (level, _))| format!("{} = {level}", factor.name));
            if conditions.is_empty() { errors } else { errors.with_context(&format!("({})", assignments.format(", "))) }
        })?;
        let levels = levels.iter().map(|(level, _)| level.clone()).collect();
        let model = (!model.is_plain()).then(|| Arc::new(model));
        conditions.push(Condition { levels, design: Arc::new(design), model, variant: 0 });
    }
    Ok(conditions)
}

/// Replaces each absolute path in `value` with its file name. Any string in a factor's levels may be a path.
fn replace_absolute_paths(value: &mut Value) {
    match value {
        Value::String(text) if Path::new(text).has_root() => *text = format_portable_path(text.as_ref()),
        Value::Array(values) => values.iter_mut().for_each(replace_absolute_paths),
        Value::Object(entries) => entries.values_mut().for_each(replace_absolute_paths),
        _ => {}
    }
}
