//! Explains why a family of stages is stale, by comparing its key components with those of the previous run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{fmt, fs};

use anyhow::Result;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest::FieldHasher;
use super::key::{KeyComponent, list_key_components};
use super::{Cache, Digest, StageGraph, StageId};

/// An option value whose JSON is longer than this many bytes is stored as a hash.
const MAX_STORED_VALUE_LENGTH: usize = 120;
/// Precedes a value that is stored as a hash. No JSON value starts with this character.
const HASH_PREFIX: char = '#';
/// An option's values are not displayed if it has more than this many within one family.
const MAX_DISPLAYED_VALUES: usize = 8;

/// One reason why a family of stages is stale.
pub enum StaleCause {
    /// The previous run had no family of this name.
    NewFamily,
    SourceChanged,
    OptionAdded {
        path: String,
    },
    OptionRemoved {
        path: String,
    },
    /// `values` has the previous and the current values, if both are short enough to display.
    OptionChanged {
        path: String,
        values: Option<(String, String)>,
    },
    ReplicationCountChanged,
    InputsRemoved,
    /// The deep keys of some input families changed. Their results may still be the same.
    InputsChanged {
        first_name: String,
        other_count: usize,
    },
    /// The key is unchanged, but the result is missing or corrupt.
    NotCached,
}

impl fmt::Display for StaleCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NewFamily => f.write_str("new"),
            Self::SourceChanged => f.write_str("difstudy's source code changed"),
            Self::OptionAdded { path } => write!(f, "{path} was added"),
            Self::OptionRemoved { path } => write!(f, "{path} was removed"),
            Self::OptionChanged { path, values: None } => write!(f, "{path} changed"),
            Self::OptionChanged { path, values: Some((previous, current)) } => {
                write!(f, "{path} changed from {previous} to {current}")
            }
            Self::ReplicationCountChanged => f.write_str("the number of replications changed"),
            Self::InputsRemoved => f.write_str("an input was removed"),
            Self::InputsChanged { first_name, other_count: 0 } => write!(f, "the input `{first_name}` changed"),
            Self::InputsChanged { first_name, other_count } => {
                write!(f, "the inputs `{first_name}` and {other_count} more changed")
            }
            Self::NotCached => f.write_str("the result is not in the cache"),
        }
    }
}

/// The values of each key component within one family of stages.
#[derive(Default, Serialize, Deserialize)]
struct FamilySnapshot {
    #[serde(rename = "code")]
    source_fingerprint: String,
    /// The encoded values of each option, by its dotted path.
    options: BTreeMap<String, BTreeSet<String>>,
    /// The exclusive end of the last block's replication range.
    #[serde(rename = "replications")]
    replication_end: usize,
    /// The combined deep keys of the inputs, by the name of their family.
    inputs: BTreeMap<String, Digest>,
}

impl FamilySnapshot {
    fn new(graph: &StageGraph, family: &[StageId]) -> Self {
        let (mut snapshot, mut visited_options, mut first_replication) = (Self::default(), HashSet::new(), 0);
        let mut inputs_by_family = BTreeMap::<_, BTreeSet<StageId>>::new();
        for component in family.iter().flat_map(|&id| list_key_components(&graph[id])) {
            match component {
                KeyComponent::Kind(_) => {} // The kind is part of the family's name.
                KeyComponent::SourceFingerprint(fingerprint) => {
                    fingerprint.clone_into(&mut snapshot.source_fingerprint)
                }
                KeyComponent::Options(options) if !visited_options.insert(options.digest()) => {}
                KeyComponent::Options(options) => {
                    for (path, value) in flatten_json(options.value()) {
                        snapshot.options.entry(path).or_default().insert(encode_option_value(value));
                    }
                }
                KeyComponent::FirstReplication(first) => first_replication = first,
                KeyComponent::ReplicationCount(count) => {
                    snapshot.replication_end = snapshot.replication_end.max(first_replication + count);
                }
                KeyComponent::Input(id) => {
                    inputs_by_family.entry((graph[id].kind, &graph[id].label)).or_default().insert(id);
                }
            }
        }
        for ids in inputs_by_family.into_values().map(Vec::from_iter) {
            snapshot.inputs.insert(graph[ids[0]].to_string(), combine_deep_keys(graph, &ids));
        }
        snapshot
    }

    fn list_changes_since(&self, previous: &Self) -> Vec<StaleCause> {
        let mut causes = Vec::new();
        if self.source_fingerprint != previous.source_fingerprint {
            causes.push(StaleCause::SourceChanged);
        }
        for pair in previous.options.iter().merge_join_by(&self.options, |left, right| left.0.cmp(right.0)) {
            causes.push(match pair {
                EitherOrBoth::Left((path, _)) => StaleCause::OptionRemoved { path: path.clone() },
                EitherOrBoth::Right((path, _)) => StaleCause::OptionAdded { path: path.clone() },
                EitherOrBoth::Both((_, old_values), (_, new_values)) if old_values == new_values => continue,
                EitherOrBoth::Both((path, old_values), (_, new_values)) => StaleCause::OptionChanged {
                    path: path.clone(),
                    values: format_option_values(old_values).zip(format_option_values(new_values)),
                },
            });
        }
        if self.replication_end != previous.replication_end {
            causes.push(StaleCause::ReplicationCountChanged);
        }
        let mut changed_inputs = self.inputs.iter().filter(|&(name, key)| previous.inputs.get(name) != Some(key));
        if let Some((name, _)) = changed_inputs.next() {
            causes.push(StaleCause::InputsChanged { first_name: name.clone(), other_count: changed_inputs.count() });
        } else if self.inputs.len() < previous.inputs.len() {
            causes.push(StaleCause::InputsRemoved);
        }
        causes
    }
}

/// Encodes `value` as JSON, or as a short hash if it is long or is itself a digest.
fn encode_option_value(value: &Value) -> String {
    let json = value.to_string();
    if json.len() > MAX_STORED_VALUE_LENGTH || value.as_str().is_some_and(|text| text.parse::<Digest>().is_ok()) {
        format!("{HASH_PREFIX}{:.12}", Digest::from_content(json.as_bytes()))
    } else {
        json
    }
}

/// Joins the encoded `values`. Returns `None` if there are too many, or if one is a hash.
fn format_option_values(values: &BTreeSet<String>) -> Option<String> {
    let has_hash = values.iter().any(|value| value.starts_with(HASH_PREFIX));
    (values.len() <= MAX_DISPLAYED_VALUES && !has_hash).then(|| values.iter().join(", "))
}

fn combine_deep_keys(graph: &StageGraph, ids: &[StageId]) -> Digest {
    let mut hasher = FieldHasher::default();
    ids.iter().for_each(|&id| _ = hasher.write_digest(b'k', graph.deep_key(id)));
    hasher.finish()
}

/// Returns each leaf of the nested objects in `root` with its dotted path. An array is a leaf.
pub fn flatten_json(root: &Value) -> Vec<(String, &Value)> {
    fn collect_leaves<'a>(path: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) {
        match value {
            Value::Object(map) => {
                map.iter().for_each(|(key, value)| collect_leaves(format!("{path}.{key}"), value, leaves));
            }
            _ => leaves.push((path.strip_prefix('.').unwrap_or("an option").to_owned(), value)),
        }
    }
    let mut leaves = Vec::new();
    collect_leaves(String::new(), root, &mut leaves);
    leaves
}

/// The key components of a study's previous run. They are used only for explanations, and affect no result.
#[derive(Default, Serialize, Deserialize)]
pub struct RunHistory {
    #[serde(rename = "goals")]
    combined_target_key: Option<Digest>,
    families: BTreeMap<String, FamilySnapshot>,
}

impl RunHistory {
    /// Reads the history of `study_name`. A missing or corrupt file gives an empty history.
    pub fn from_cache(cache: &Cache, study_name: &str) -> Self {
        let contents = fs::read(cache.history_path(study_name)).unwrap_or_default();
        serde_json::from_slice(&contents).unwrap_or_default()
    }

    /// Replaces the history of `study_name` with the key components of `targets` and their transitive inputs.
    pub fn record_run(cache: &Cache, study_name: &str, graph: &StageGraph, targets: &[StageId]) -> Result<()> {
        let combined_target_key = Some(combine_deep_keys(graph, targets));
        if Self::from_cache(cache, study_name).combined_target_key == combined_target_key {
            return Ok(());
        }
        let families = graph
            .group_into_families(targets)
            .into_par_iter()
            .map(|family| (graph[family[0]].to_string(), FamilySnapshot::new(graph, &family)))
            .collect();
        cache.write_file(&cache.history_path(study_name), &serde_json::to_vec(&Self { combined_target_key, families })?)
    }

    /// Returns at least one cause for a `family` that has stale stages.
    pub fn find_stale_causes(&self, graph: &StageGraph, family: &[StageId]) -> Vec<StaleCause> {
        let Some(previous) = self.families.get(&graph[family[0]].to_string()) else {
            return vec![StaleCause::NewFamily];
        };
        let causes = FamilySnapshot::new(graph, family).list_changes_since(previous);
        if causes.is_empty() { vec![StaleCause::NotCached] } else { causes }
    }
}
