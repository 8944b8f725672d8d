//! The `data` section: data files, simulations, published parameters, and sources derived from other sources.

mod data_files;
mod design;
mod design_keys;
mod factors;
mod grid;
mod inheritance;
mod key_file;
mod parameter_table;
mod parameters;
mod populations;
mod replication;
mod sample;
mod simulation;
mod source_names;
mod structure;
mod wordings;

use std::collections::HashMap;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use self::data_files::{FileKeys, JoinKeys, StackKeys};
use self::parameters::ParameterSourceKeys;
use self::sample::{DerivationKeys, SampleOptions};
use self::simulation::SimulationSourceKeys;
pub(super) use self::source_names::{SourceNames, find_source_entry, resolve_source_name};
use super::DataSource;
use super::errors::SpecResult;
use super::files::{format_portable_path, parse_path};
use super::loader::SpecLoader;
use super::node::SpecNode;
use super::resolved::ResolvedEntry;
use super::schema::{build_section_schema, merge_struct_schemas};
use super::sections::SpecSection;
use crate::data::{CodingOptions, ReadOptions, names};

/// The type of an entry, which is determined by the one of these keys that it has.
#[derive(Clone, Copy)]
enum SourceKind {
    File,
    Stack,
    Simulation,
    Derived,
    Parameters,
}

impl SourceKind {
    const ALL: [Self; 5] = [Self::File, Self::Stack, Self::Simulation, Self::Derived, Self::Parameters];

    fn key(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Stack => "stack",
            Self::Simulation => "simulate",
            Self::Derived => "from",
            Self::Parameters => "parameters",
        }
    }

    fn from_entry(entry: &SpecNode) -> SpecResult<Self> {
        let mut kinds = Self::ALL.into_iter().filter(|kind| entry.get(kind.key()).is_some());
        match (kinds.next(), kinds.next().map(Self::key)) {
            (Some(kind), None) => Ok(kind),
            (Some(kind), Some(second_key)) => {
                let message = format!("Keep either `{}` or `{second_key}`.", kind.key());
                Err(entry.child_or_self(second_key).location.to_error(message))
            }
            (None, _) => {
                // If the key is misspelt, an unknown-key error with a suggestion is more useful.
                let kind_keys = Self::ALL.map(|kind| kind.key().to_owned());
                let parameter_keys = ["statistics", "grouping"].map(String::from);
                entry.validate_keys(&[&kind_keys[..], &sample::list_file_entry_keys(), &parameter_keys].concat())?;
                Err(entry.to_error(format!("A data source needs one of the keys {}.", names::format_names(kind_keys))))
            }
        }
    }
}

pub(super) fn build_data_schema(generator: &mut SchemaGenerator) -> Schema {
    let (join, read_options) = (JoinKeys::json_schema(generator), ReadOptions::json_schema(generator));
    let (coding, sample_options) = (CodingOptions::json_schema(generator), SampleOptions::json_schema(generator));
    build_section_schema(&[
        merge_struct_schemas(&[&FileKeys::json_schema(generator), &join, &read_options, &coding, &sample_options]),
        merge_struct_schemas(&[&StackKeys::json_schema(generator), &join, &read_options, &coding, &sample_options]),
        merge_struct_schemas(&[&DerivationKeys::json_schema(generator), &coding, &sample_options]),
        merge_struct_schemas(&[&SimulationSourceKeys::json_schema(generator)]),
        merge_struct_schemas(&[&ParameterSourceKeys::json_schema(generator)]),
    ])
}

/// One of the data sources that an entry defines.
struct LoadedSource {
    /// The name of the scale, if the entry has `scales`.
    scale: Option<String>,
    source: DataSource,
    resolved: ResolvedEntry,
}

/// Returns the data sources of the valid entries, and records the errors of the others.
pub(super) fn load_sources(loader: &mut SpecLoader) -> IndexMap<String, DataSource> {
    let section = loader.get_section(SpecSection::Data);
    if section.keys().next().is_none() {
        loader.errors.append(section.to_error("Add a `data:` section with at least one source."));
    }
    if let Some(simulation) = section.entries().find_map(|(_, entry)| entry.get(SourceKind::Simulation.key())) {
        loader.errors.record_result(loader.require_seed(&simulation.location, "A simulation"));
    }

    // Sorting by derivation depth loads each base before the entries that derive from it.
    let mut entries: Vec<_> = section
        .entries()
        .map(|(name, node)| (inheritance::compute_derivation_depth(&section, node), name, node))
        .collect();
    entries.sort_by_key(|(depth, ..)| depth.as_ref().ok().copied());
    let (mut sources, mut bases, mut resolved_entries) = (IndexMap::new(), HashMap::new(), HashMap::new());
    for (depth, name, node) in entries {
        let result = depth.and_then(|_| {
            let loaded_sources = match SourceKind::from_entry(node)? {
                SourceKind::Simulation => vec![simulation::load_simulation(loader, node)?],
                SourceKind::Parameters => vec![parameters::load_parameters(loader, node)?],
                SourceKind::File | SourceKind::Stack | SourceKind::Derived => {
                    sample::load_samples(loader, name, node, &sources, &mut bases)?
                }
            };
            let scales = loaded_sources.iter().map(|loaded| loaded.scale.clone()).collect();
            Ok((loader.source_names.register_entry(&section, name, scales)?, loaded_sources))
        });
        let Some((source_names, loaded_sources)) = loader.errors.record_result(result) else { continue };
        let item_names = loaded_sources.iter().flat_map(|loaded| loaded.source.item_names()).map(str::to_owned);
        loader.item_names_by_entry.insert(name.clone(), item_names.collect());
        for (source_name, loaded) in source_names.into_iter().zip(loaded_sources) {
            sources.insert(source_name.clone(), loaded.source);
            resolved_entries.insert(source_name, loaded.resolved);
        }
    }

    let ordered_names: Vec<String> = section.keys().flat_map(|name| loader.source_names.list_sources(name)).collect();
    for name in &ordered_names {
        loader.set_resolved_entry(SpecSection::Data, name, resolved_entries.remove(name).unwrap_or_default().into());
    }
    ordered_names.iter().filter_map(|name| sources.swap_remove_entry(name)).collect()
}

/// Writes the portable form of the path at each of the `path_keys` of `entry` to `resolved`.
fn set_portable_paths(entry: &SpecNode, path_keys: &[&str], resolved: &mut ResolvedEntry) {
    for &key in path_keys {
        if let Some(Ok(path)) = entry.get(key).map(parse_path) {
            resolved.insert(key.to_owned(), format_portable_path(&path).into());
        }
    }
}
