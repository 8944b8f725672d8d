//! Data sources that are one sample: a data file, a recoding of another sample, or one replication of a simulation.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::data_files::{FileKeys, JoinKeys, SourceTable, StackKeys, read_source_table};
use super::inheritance::{inherit_keys, resolve_item_selection};
use super::key_file::read_scoring_key;
use super::replication::{draw_replication, select_condition};
use super::source_names::resolve_source_name;
use super::wordings::{WordingsSchema, apply_wordings};
use super::{LoadedSource, set_portable_paths};
use crate::data::{self, CodedSample, CodingOptions, Dataset, ListOrMap, NoteKind, ReadOptions, names};
use crate::dif::{Comparison, SparseCategoryPolicy};
use crate::spec::DataSource;
use crate::spec::errors::{SpecErrors, SpecResult};
use crate::spec::files::locate_data_error;
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::resolved::{ResolvedEntry, serialize_options};
use crate::spec::schema::list_keys;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct DerivationKeys {
    /// The base data source. This entry's keys override the base's; a grouping inherits the options that it omits.
    from: String,
    /// If the base is a simulation: the number of the replication, starting at 1.
    replication: Option<usize>,
    /// If the base is a simulation with several conditions: the level of each factor.
    #[serde(default)]
    condition: IndexMap<String, String>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(super) struct SampleOptions {
    /// The item wordings: a CSV file with the columns item and wording, or a map from items to text.
    #[schemars(with = "Option<WordingsSchema>")]
    wordings: Option<Value>,
    /// Marks the responses as simulated in reports.
    simulated: bool,
    /// Marks the items as scored for achievement, so that reports say which group an item favours. A `key` implies it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    achievement: bool,
    /// How to handle a category that is unobserved in a group.
    sparse: SparseCategoryPolicy,
}

/// An uncoded table and the keys that code it, which a derived source inherits.
#[derive(Clone)]
pub(super) struct SampleBase {
    pub table: SourceTable,
    /// The keys of [`CodingOptions`] and [`SampleOptions`].
    pub keys: SpecNode,
}

/// The keys of [`SampleBase::keys`].
fn list_inheritable_keys() -> Vec<String> {
    [list_keys::<CodingOptions>(), list_keys::<SampleOptions>()].concat()
}

/// All valid keys of an entry that reads data files.
pub(super) fn list_file_entry_keys() -> Vec<String> {
    let file_keys = [list_keys::<FileKeys>(), list_keys::<StackKeys>(), list_keys::<JoinKeys>()].concat();
    [file_keys, list_keys::<ReadOptions>(), list_inheritable_keys()].concat()
}

/// Loads one data source for each scale of `entry`, and adds the bases for its derived sources to `bases`.
pub(super) fn load_samples(
    loader: &mut SpecLoader,
    name: &str,
    entry: &SpecNode,
    sources: &IndexMap<String, DataSource>,
    bases: &mut HashMap<String, SampleBase>,
) -> SpecResult<Vec<LoadedSource>> {
    let (mut base, resolved_origin) = load_base(loader, entry, sources, bases)?;
    let mut coding: CodingOptions = base.keys.deserialize_subset()?;
    let options: SampleOptions = base.keys.deserialize_subset()?;
    coding.is_recode_inherited = entry.get("recode").is_none();
    // With the item names, anchors can be validated even if coding fails.
    if let Some(item_names) = expand_item_names(&base.table, &coding) {
        loader.item_names_by_entry.insert(name.to_owned(), item_names);
    }
    let samples = code_samples(loader, entry, &base, &coding, options.sparse)?;

    if let Some(key_node) = base.keys.get("key") {
        // A derived source may select other items, so it inherits a positional key as a map.
        let scoring_key: IndexMap<_, _> = samples.iter().flat_map(|sample| &sample.scoring_key).collect();
        base.keys = base.keys.with_entry("key", key_node.synthesize_node(&json!(scoring_key)));
    }
    let mut loaded_sources = Vec::new();
    for (index, sample) in samples.into_iter().enumerate() {
        let CodedSample {
            dataset,
            item_labels: wordings,
            person_ids: ids,
            notes,
            scoring_key,
            reversal_ranges,
            scores,
        } = sample;
        let pairing_notes = notes.iter().filter(|note| note.kind() == NoteKind::Paired && index == 0);
        loader.notices.extend(pairing_notes.map(|note| format!("{name}: {}", note.text)));
        let scale = coding.scales.get_index(index).map(|(scale, _)| scale.clone());
        let mut scale_coding = coding.clone();
        scale_coding.scales.retain(|scale_name, _| Some(scale_name) == scale.as_ref());
        scale_coding.key = (!scoring_key.is_empty()).then_some(ListOrMap::Map(scoring_key));
        let mut resolved = resolved_origin.clone();
        resolved.extend(serialize_options(&scale_coding));
        resolved.extend(serialize_options(&options));
        set_portable_paths(&base.keys, &["wordings"], &mut resolved);
        if let Some(scale) = &scale {
            resolved.shift_remove("items");
            let scales_node = base.keys.child_or_self("scales").filter_keys(&|scale_name| scale_name == scale);
            let keys = base.keys.with_entry("scales", scales_node);
            bases.entry(format!("{name}.{scale}")).or_insert_with(|| SampleBase { keys, table: base.table.clone() });
        }
        let source = DataSource::Sample {
            dataset: Arc::new(dataset),
            wordings,
            scores,
            ids,
            reversal_ranges,
            notes: [base.table.notes.clone(), notes].concat(),
            is_simulated: options.simulated,
            sparse: options.sparse,
        };
        loaded_sources.push(LoadedSource { scale, source, resolved });
    }
    bases.insert(name.to_owned(), base);
    Ok(loaded_sources)
}

/// The table and the coding keys of `entry`, and the resolved keys that state where the table comes from.
fn load_base(
    loader: &mut SpecLoader,
    entry: &SpecNode,
    sources: &IndexMap<String, DataSource>,
    bases: &HashMap<String, SampleBase>,
) -> SpecResult<(SampleBase, ResolvedEntry)> {
    let inheritable_keys = list_inheritable_keys();
    let mut keys = resolve_item_selection(entry.select_keys(&inheritable_keys));
    let mut errors = SpecErrors::default();
    errors.record_result(keys.deserialize_subset::<CodingOptions>());
    errors.record_result(keys.deserialize_subset::<SampleOptions>());
    if let Some(path_node) = entry.get("key").filter(|key| key.as_text().is_some())
        && let Some(scoring_key) = errors.record_result(read_scoring_key(&mut loader.files, path_node))
    {
        keys = keys.with_entry("key", scoring_key);
    }
    let Some(from) = entry.get("from") else {
        let read_options =
            errors.record_result(entry.deserialize_ignoring::<ReadOptions>(&list_file_entry_keys(), None));
        errors.into_result()?;
        let (table, resolved) = read_source_table(loader, entry, &read_options.unwrap_or_default())?;
        return Ok((SampleBase { table, keys }, resolved));
    };
    let derivation = errors.record_result(entry.deserialize_ignoring::<DerivationKeys>(&inheritable_keys, None));
    errors.into_result()?;
    let mut derivation = derivation.ok_or_else(SpecErrors::already_reported)?;
    let parent_name = resolve_source_name(loader, from)?.swap_remove(0);
    let base = find_parent_base(entry, &derivation, &sources[&parent_name], loader.seed, bases)?;
    // The resolved entry lists every key explicitly, so any scale of the parent is a valid `from`.
    derivation.from = parent_name;
    Ok((SampleBase { keys: inherit_keys(&base.keys, &keys), ..base }, serialize_options(&derivation)))
}

/// The base that `entry` inherits from `parent`.
fn find_parent_base(
    entry: &SpecNode,
    derivation: &DerivationKeys,
    parent: &DataSource,
    seed: Option<u64>,
    bases: &HashMap<String, SampleBase>,
) -> SpecResult<SampleBase> {
    let from = entry.child_or_self("from");
    match parent {
        DataSource::Simulation { replication_count, factor_names, conditions, wordings, .. } => {
            let seed = seed.ok_or_else(SpecErrors::already_reported)?;
            let condition =
                select_condition(entry.child_or_self("condition"), &derivation.condition, factor_names, conditions)?;
            let Some(number) = derivation.replication.filter(|number| (1..=*replication_count).contains(number)) else {
                let message = format!("Give a `replication` from 1 to {replication_count}.");
                return Err(entry.child_or_self("replication").to_error(message));
            };
            let wording_by_item = parent.item_names().into_iter().zip(wordings).collect();
            Ok(draw_replication(entry, condition, seed, number, &wording_by_item))
        }
        _ if derivation.replication.is_some() || !derivation.condition.is_empty() => {
            Err(from.to_error("`replication` and `condition` require `from` to name a simulation."))
        }
        _ => bases
            .get(&derivation.from)
            .cloned()
            .ok_or_else(|| from.to_error("That source has item parameters, but no responses to code.")),
    }
}

/// The names of the items that `coding` selects, or `None` if a pattern is invalid or the data are in long format.
fn expand_item_names(table: &SourceTable, coding: &CodingOptions) -> Option<Vec<String>> {
    let column_names = table.contents.column_names();
    let mut item_names = Vec::new();
    for patterns in [&coding.items].into_iter().chain(coding.scales.values()) {
        item_names
            .extend(names::expand_patterns("column", patterns, &column_names).ok()?.into_iter().map(|(_, name)| name));
    }
    (coding.long.is_none() && coding.wide.is_empty()).then_some(item_names)
}

/// Codes each scale of `base`, and applies the wordings and the `sparse` policy.
fn code_samples(
    loader: &mut SpecLoader,
    entry: &SpecNode,
    base: &SampleBase,
    coding: &CodingOptions,
    sparse: SparseCategoryPolicy,
) -> SpecResult<Vec<CodedSample>> {
    let mut samples = data::code_scales(&base.table.contents, coding).map_err(|errors| {
        errors.iter().map(|error| locate_data_error(&base.keys, &base.table.description, error)).collect::<SpecErrors>()
    })?;
    let mut wording_errors = Vec::new();
    for sample in &mut samples {
        let item_names = sample.dataset.responses.items().iter().map(|item| item.name.as_str()).collect_vec();
        wording_errors.extend(apply_wordings(&mut loader.files, &base.keys, &item_names, &mut sample.item_labels)?);
        if sparse == SparseCategoryPolicy::Error {
            reject_collapsed_categories(&sample.dataset, base.keys.child_or_self("sparse"))?;
        }
    }
    // Wordings must match an item of at least one scale, unless they are inherited.
    if wording_errors.len() == samples.len() && entry.get("wordings").is_some() {
        return Err(wording_errors.swap_remove(0));
    }
    Ok(samples)
}

/// Reports an error at `policy_node` for each pair of sparse categories that an analysis of `dataset` would collapse.
fn reject_collapsed_categories(dataset: &Dataset, policy_node: &SpecNode) -> SpecResult<()> {
    let comparisons = (0..dataset.covariates.len()).map(|index| Comparison::new(dataset, index, &[]));
    let merge_notes =
        comparisons.flat_map(|comparison| comparison.notes).filter(|note| note.kind() == NoteKind::Merged);
    let errors = merge_notes.map(|note| {
        policy_node
            .to_error(format!("`sparse: error` forbids this merge: {} Use `recode`, or `sparse: merge`.", note.text))
    });
    errors.collect::<SpecErrors>().into_result()
}
