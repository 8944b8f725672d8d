//! Builds the data-generating model of one condition: its groups, its items and their DIF.

use std::collections::HashMap;
use std::path::PathBuf;

use itertools::Itertools;

use super::design_keys::{
    DifKeys, GeneratingFamily, GeneratingKeys, GroupKeys, ItemKeys, ParameterShiftKeys, to_values,
};
use super::grid::expand_grid;
use super::parameter_table::ParameterTable;
use super::populations::{MAX_PARAMETER_MAGNITUDE, PopulationKeys, build_groups, validate_design};
use super::structure::build_structure;
use crate::data::limits::{MAX_GENERATING_VALUES, MAX_ITEMS, MAX_PERSONS};
use crate::data::{ListOrMap, names};
use crate::simulate::{
    Design, DifRule, GeneratingModel, GeneratingValue, GroupTemplate, ItemTemplate, ParameterTemplate,
    ResponseStructure, TraitShape,
};
use crate::spec::errors::SpecResult;
use crate::spec::files::{SpecFiles, parse_path};
use crate::spec::node::SpecNode;

/// The largest absolute skewness, and the largest separation of two modes.
const MAX_SHAPE_PARAMETER: f64 = 20.0;

/// Builds the models of one simulation.
pub(super) struct DesignBuilder<'a> {
    files: &'a mut SpecFiles,
    /// The parameter files that earlier conditions have parsed.
    table_cache: HashMap<PathBuf, ParameterTable>,
    /// The maximum number of item parameters in one design, over all groups.
    max_parameter_count: usize,
}

/// Fails with `message` at `key` of `node` unless `is_valid`.
pub(super) fn require_valid_key(is_valid: bool, node: &SpecNode, key: &str, message: &str) -> SpecResult<()> {
    if is_valid { Ok(()) } else { Err(node.child_or_self(key).to_error(message)) }
}

/// Fails if any of `values` can be too large. A constant is validated with the design that contains it.
fn validate_magnitudes<'a>(mut values: impl Iterator<Item = &'a GeneratingValue>, node: &SpecNode) -> SpecResult<()> {
    if values.any(|value| value.is_random() && value.bounds().iter().any(|bound| bound.abs() > MAX_PARAMETER_MAGNITUDE))
    {
        return Err(
            node.to_error(format!("A distribution can exceed ±{MAX_PARAMETER_MAGNITUDE}. Add `min` or `max` to it."))
        );
    }
    Ok(())
}

impl<'a> DesignBuilder<'a> {
    pub fn new(files: &'a mut SpecFiles, max_parameter_count: usize) -> Self {
        Self { files, table_cache: HashMap::new(), max_parameter_count }
    }

    /// Builds the model from the [`GeneratingKeys`] in `node`, whose placeholders have been replaced. Also returns its
    /// design at the median of each random value.
    pub fn build_model(&mut self, node: &SpecNode) -> SpecResult<(Design, GeneratingModel)> {
        let keys: GeneratingKeys = node.deserialize()?;
        let missing = keys.missing.clone().unwrap_or_default();
        require_valid_key(
            missing.is_within(0.0..1.0),
            node,
            "missing",
            "The probability `missing` must be at least 0 and below 1.",
        )?;
        let mut model = GeneratingModel {
            grouping: keys.grouping.clone(),
            groups: build_group_templates(&keys, node)?,
            items: Vec::new(),
            dif: Vec::new(),
            missing,
            structure: ResponseStructure::default(),
        };
        let item_entries = match &keys.items {
            ListOrMap::List(entries) => &entries[..],
            ListOrMap::Map(entry) => std::slice::from_ref(entry),
        };
        let mut remaining_budget = self.max_parameter_count;
        for (keys, node) in item_entries.iter().zip(node.child_or_self("items").elements()) {
            let first_index = model.items.len();
            self.append_items(&mut model, keys, node, &mut remaining_budget)?;
            for (label, shift) in &keys.dif {
                let node = node.child_or_self("dif").child_or_self(label);
                let (items, groups) =
                    ((first_index..model.items.len()).collect(), vec![find_group(&model, label, node)?]);
                model.dif.push(build_rule(&model, shift, items, groups, node)?);
            }
        }
        for (keys, node) in keys.dif.iter().zip(node.child_or_self("dif").elements()) {
            model.dif.push(build_listed_rule(&model, keys, node)?);
        }
        model.structure = build_structure(&keys, &model, node)?;

        // Random thresholds need no order: a graded response is the number of thresholds that a latent response exceeds.
        let is_ordered = |index: usize| {
            let item = &model.items[index];
            !item.is_partial_credit && !item.parameters[0].iter_values().skip(1).any(GeneratingValue::is_random)
        };
        let design = model.realize(&mut || 0.5).design;
        let mut largest_design = design.clone();
        for (group, template) in largest_design.groups.iter_mut().zip(&model.groups) {
            group.n = template.person_count.bounds()[1].round() as usize;
        }
        validate_design(&largest_design, &is_ordered)
            .map_err(|message| node.child_or_self("items").to_error(message))?;
        Ok((design, model))
    }

    /// Appends the items of one entry to `model`, and subtracts their parameter count from `remaining_budget`.
    fn append_items(
        &mut self,
        model: &mut GeneratingModel,
        keys: &ItemKeys,
        node: &SpecNode,
        remaining_budget: &mut usize,
    ) -> SpecResult<()> {
        let mut append_item = |model: &mut GeneratingModel, name: String, mut parameters: Vec<ParameterTemplate>| {
            parameters.iter_mut().try_for_each(|parameters| complete_parameters(parameters, keys, node))?;
            let budget = remaining_budget.checked_sub(model.groups.len() * (1 + parameters[0].threshold_count()));
            *remaining_budget = budget.filter(|_| model.items.len() < MAX_ITEMS).ok_or_else(|| {
                node.to_error(format!(
                    "The design exceeds the limit of {MAX_ITEMS} items, or of {MAX_GENERATING_VALUES} generating \
                     values in total."
                ))
            })?;
            model.items.push(ItemTemplate {
                name,
                is_partial_credit: keys.family == GeneratingFamily::Gpcm,
                parameters,
            });
            Ok(())
        };
        let items = match keys {
            ItemKeys { a: Some(a), b: Some(b), grid: None, file: None, .. } => {
                vec![ParameterTemplate { slope: a.clone(), thresholds: to_values(b), ..ParameterTemplate::default() }]
            }
            ItemKeys { a: None, b: None, grid: Some(axes), file: None, .. } => {
                expand_grid(axes, node.child_or_self("grid"))?
                    .iter()
                    .map(|item| ParameterTemplate::from_item(item, 0.0))
                    .collect()
            }
            ItemKeys { a: None, b: None, grid: None, file: Some(_), name: None, count: None, .. } => {
                let labels = model.groups.iter().map(|group| group.label.clone()).collect_vec();
                for (name, rows) in self.load_parameter_table(node.child_or_self("file"))?.select_groups(&labels)? {
                    let mut parameters =
                        rows.iter().map(|(item, guessing)| ParameterTemplate::from_item(item, *guessing)).collect_vec();
                    // Groups with equal rows share the draws of a random `c` or `steps`.
                    parameters.truncate(if rows.iter().all_equal() { 1 } else { rows.len() });
                    append_item(model, name.clone(), parameters)?;
                }
                return Ok(());
            }
            _ => {
                return Err(node
                    .to_error("Define items by `a` and `b`, by a `grid`, or by a `file` without `name` and `count`."));
            }
        };
        let copy_count = keys.count.unwrap_or(1);
        for (index, item) in items.iter().flat_map(|item| std::iter::repeat_n(item, copy_count)).enumerate() {
            let name = match &keys.name {
                Some(name) if keys.count.is_none() && keys.grid.is_none() => name.clone(),
                Some(prefix) => format!("{prefix}{}", index + 1),
                None => format!("y{}", model.items.len() + 1),
            };
            append_item(model, name, vec![item.clone()])?;
        }
        Ok(())
    }

    fn load_parameter_table(&mut self, path_node: &SpecNode) -> SpecResult<&ParameterTable> {
        let path = parse_path(path_node)?;
        if !self.table_cache.contains_key(&path) {
            self.table_cache.insert(path.clone(), ParameterTable::parse(self.files.read_auxiliary_table(path_node)?)?);
        }
        Ok(&self.table_cache[&path])
    }
}

/// Adds the entry's `steps` and `c` to `parameters`, and validates them.
fn complete_parameters(parameters: &mut ParameterTemplate, keys: &ItemKeys, node: &SpecNode) -> SpecResult<()> {
    let has_guessing = |parameters: &ParameterTemplate| parameters.guessing != GeneratingValue::default();
    if let Some(steps) = &keys.steps {
        require_valid_key(
            parameters.thresholds.len() == 1,
            node,
            "steps",
            "`steps` requires a single `b`, to which each is added.",
        )?;
        parameters.steps = to_values(steps);
    }
    if let Some(guessing) = &keys.c {
        require_valid_key(!has_guessing(parameters), node, "c", "The file also has a column `c`. Remove one of them.")?;
        parameters.guessing = guessing.clone();
    }
    require_valid_key(
        parameters.guessing.is_within(0.0..1.0),
        node,
        "c",
        "`c` must be at least 0 and below 1, also if it is random.",
    )?;
    let is_valid = !has_guessing(parameters) || parameters.threshold_count() == 1;
    require_valid_key(
        is_valid,
        node,
        "c",
        "Only a dichotomous item can have guessing. Remove `c` from the polytomous items.",
    )?;
    validate_magnitudes(parameters.iter_values(), node)
}

fn build_group_templates(keys: &GeneratingKeys, entry: &SpecNode) -> SpecResult<Vec<GroupTemplate>> {
    let list_moments = |group: &GroupKeys| {
        [group.mean.clone().unwrap_or_default(), group.sd.clone().unwrap_or(GeneratingValue::Fixed(1.0))]
    };
    // A random SD is valid if its lowest value is.
    let to_population = |(label, group): (&String, &GroupKeys)| {
        let [mean, sd] = list_moments(group).map(|value| value.bounds()[0]);
        (label.clone(), PopulationKeys { n: 0, mean, sd })
    };
    let build_template = |label: String| {
        let (group, node) = (&keys.groups[&label], entry.child_or_self("groups").child_or_self(&label));
        let ([mean, sd], person_count) = (list_moments(group), group.n.clone());
        let [skewness, mode_separation, floor] =
            [&group.skewness, &group.mode_separation, &group.floor].map(Clone::clone);
        let message = format!("Give this group a sample size `n` from 2 to {MAX_PERSONS}.");
        require_valid_key(person_count.is_count_within(2..=MAX_PERSONS), node, "n", &message)?;
        require_valid_key(
            floor.is_within(0.0..1.0),
            node,
            "floor",
            "The proportion `floor` must be at least 0 and below 1.",
        )?;
        let is_valid = skewness.is_within(-MAX_SHAPE_PARAMETER..=MAX_SHAPE_PARAMETER)
            && mode_separation.is_within(0.0..=MAX_SHAPE_PARAMETER)
            && [&skewness, &mode_separation].contains(&&GeneratingValue::Fixed(0.0));
        let message =
            format!("Give either `skewness` within ±{MAX_SHAPE_PARAMETER}, or `mode_separation` from 0 to that.");
        require_valid_key(is_valid, node, "skewness", &message)?;
        validate_magnitudes([&mean, &sd].into_iter(), node)?;
        Ok(GroupTemplate { label, person_count, mean, sd, shape: TraitShape { skewness, mode_separation, floor } })
    };
    let groups = build_groups(entry, keys.groups.iter().map(to_population).collect(), keys.reference.clone())?;
    groups.into_iter().map(|group| build_template(group.label)).collect()
}

/// The index of the group `label`, which is written in `node`.
pub(super) fn find_group(model: &GeneratingModel, label: &str, node: &SpecNode) -> SpecResult<usize> {
    let labels = model.groups.iter().map(|group| &group.label);
    let index = labels.clone().position(|group_label| group_label == label);
    index.ok_or_else(|| node.to_error(names::describe_unknown_name("group", label, labels)))
}

/// The indices of the items that match `patterns`, which are written in `node`.
pub(super) fn find_items(model: &GeneratingModel, patterns: &[String], node: &SpecNode) -> SpecResult<Vec<usize>> {
    let item_names = model.items.iter().map(|item| item.name.as_str()).collect_vec();
    let items =
        names::expand_patterns("item", patterns, &item_names).map_err(|messages| node.to_error(&messages[0]))?;
    Ok(items.into_iter().map(|(index, _)| index).collect())
}

/// The rule of one entry of the design's `dif` list.
fn build_listed_rule(model: &GeneratingModel, keys: &DifKeys, node: &SpecNode) -> SpecResult<DifRule> {
    let items = match &keys.items {
        Some(patterns) => find_items(model, patterns, node.child_or_self("items"))?,
        None => (0..model.items.len()).collect(),
    };
    let random_count = match (&keys.random_items, &keys.random_proportion) {
        (None, None) if keys.items.is_some() => None,
        (Some(count), None) if count.is_count_within(0..=MAX_ITEMS) => Some((count.clone(), 1.0)),
        (None, Some(proportion)) if proportion.is_within(0.0..=1.0) => Some((proportion.clone(), items.len() as f64)),
        _ => {
            return Err(
                node.to_error("Give `items`, or either a count `random_items` or a `random_proportion` from 0 to 1.")
            );
        }
    };
    let groups = match &keys.group {
        Some(label) => vec![find_group(model, label, node.child_or_self("group"))?],
        None => (1..model.groups.len()).collect(),
    };
    let shift = ParameterShiftKeys { a: keys.a.clone(), a_ratio: keys.a_ratio.clone(), b: keys.b.clone() };
    let rule = DifRule { random_count, is_balanced: keys.balanced, ..build_rule(model, &shift, items, groups, node)? };
    if let Some(count) = rule.compute_max_random_count() {
        let count_used = |earlier: &DifRule| {
            let shared_count = earlier.items.iter().filter(|item| rule.items.contains(item)).count();
            shared_count.min(earlier.compute_max_random_count().unwrap_or(usize::MAX))
        };
        let available_count = rule.items.len().saturating_sub(model.dif.iter().map(count_used).sum());
        let message = format!("This requires {count} items, but {available_count} have no DIF from an earlier entry.");
        require_valid_key(count <= available_count, node, "random_items", &message)?;
    }
    Ok(rule)
}

fn build_rule(
    model: &GeneratingModel,
    shift: &ParameterShiftKeys,
    items: Vec<usize>,
    groups: Vec<usize>,
    node: &SpecNode,
) -> SpecResult<DifRule> {
    let threshold_shifts = shift.b.as_ref().map(to_values).unwrap_or_default();
    let mut counts = items.iter().map(|&item| model.items[item].parameters[0].threshold_count());
    if let Some(count) = counts.find(|&count| threshold_shifts.len() > 1 && threshold_shifts.len() != count) {
        return Err(node
            .child_or_self("b")
            .to_error(format!("Give one number, or one for each of the {count} thresholds.")));
    }
    let (slope_ratio, slope_shift) =
        (shift.a_ratio.clone().unwrap_or(GeneratingValue::Fixed(1.0)), shift.a.clone().unwrap_or_default());
    require_valid_key(
        slope_ratio.bounds()[0] > 0.0,
        node,
        "a_ratio",
        "`a_ratio` must be above 0, also if it is random.",
    )?;
    let rule =
        DifRule { items, random_count: None, groups, slope_ratio, slope_shift, threshold_shifts, is_balanced: false };
    validate_magnitudes(rule.iter_values(), node)?;
    Ok(rule)
}
