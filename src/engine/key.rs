//! Computes cache keys.
//!
//! A stage has two keys. The *deep key* identifies each input by that input's deep key, so it can be computed without
//! reading the cache. The *content key* identifies each input by the hash of its result, which gives early cutoff: an
//! upstream change that leaves those results unchanged does not invalidate the stage.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::digest::FieldHasher;
use super::{Digest, Stage, StageId};

/// A JSON value of options with its precomputed hash. Cloning is cheap.
///
/// The hash ignores the order of an object's keys, so use an array where order affects the result.
#[derive(Clone, Debug)]
pub struct StageOptions {
    value: Arc<Value>,
    digest: Digest,
}

impl StageOptions {
    /// Hashes `value`.
    pub fn new(value: Value) -> Self {
        let mut hasher = FieldHasher::default();
        hash_json(&value, &mut hasher);
        Self { value: Arc::new(value), digest: hasher.finish() }
    }

    /// The options as JSON.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The hash of the options.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}

fn hash_json(value: &Value, hasher: &mut FieldHasher) {
    match value {
        Value::Null => _ = hasher.write_usize(b'0', 0),
        Value::Bool(value) => _ = hasher.write_usize(b'?', usize::from(*value)),
        Value::Number(number) if let Some(integer) = number.as_i128() => {
            hasher.write_bytes(b'i', &integer.to_le_bytes());
        }
        Value::Number(number) => _ = hasher.write_bytes(b'f', &number.as_f64().unwrap_or(f64::NAN).to_le_bytes()),
        Value::String(text) => _ = hasher.write_bytes(b'"', text.as_bytes()),
        Value::Array(elements) => {
            hasher.write_usize(b'[', elements.len());
            elements.iter().for_each(|element| hash_json(element, hasher));
        }
        Value::Object(map) => {
            hasher.write_usize(b'{', map.len());
            for (key, value) in map.iter().sorted_unstable_by_key(|&(key, _)| key) {
                hash_json(value, hasher.write_bytes(b':', key.as_bytes()));
            }
        }
    }
}

/// One dependency of a stage's result.
pub(super) enum KeyComponent<'a> {
    Kind(&'static str),
    SourceFingerprint(&'static str),
    Options(&'a StageOptions),
    FirstReplication(usize),
    ReplicationCount(usize),
    Input(StageId),
}

/// Lists every dependency of `stage`. Cache keys and stale causes both derive from this list, so they cannot diverge.
pub(super) fn list_key_components(stage: &Stage) -> impl Iterator<Item = KeyComponent<'_>> {
    let replications = stage
        .replications
        .into_iter()
        .flat_map(|range| [KeyComponent::FirstReplication(range.first), KeyComponent::ReplicationCount(range.count)]);
    [KeyComponent::Kind(stage.kind), KeyComponent::SourceFingerprint(stage.source_scope.fingerprint())]
        .into_iter()
        .chain(stage.options.iter().map(KeyComponent::Options))
        .chain(replications)
        .chain(stage.inputs.iter().copied().map(KeyComponent::Input))
}

/// Computes the deep key or the content key, depending on `get_input_digest`. They are equal if `stage` has no inputs.
pub(super) fn compute_key(stage: &Stage, get_input_digest: impl Fn(StageId) -> Digest) -> Digest {
    hash_components(list_key_components(stage), get_input_digest)
}

/// Computes a block's key without its replication count. Blocks that differ only in length have the same prefix key.
pub(super) fn compute_prefix_key(stage: &Stage, get_input_digest: impl Fn(StageId) -> Digest) -> Option<Digest> {
    let components =
        list_key_components(stage).filter(|component| !matches!(component, KeyComponent::ReplicationCount(_)));
    stage.replications.map(|_| hash_components(components, get_input_digest))
}

fn hash_components<'a>(
    components: impl Iterator<Item = KeyComponent<'a>>,
    get_input_digest: impl Fn(StageId) -> Digest,
) -> Digest {
    let mut hasher = FieldHasher::default();
    for component in components {
        match component {
            KeyComponent::Kind(kind) => hasher.write_bytes(b'k', kind.as_bytes()),
            KeyComponent::SourceFingerprint(fingerprint) => hasher.write_bytes(b'c', fingerprint.as_bytes()),
            KeyComponent::Options(options) => hasher.write_digest(b'o', options.digest()),
            KeyComponent::FirstReplication(first) => hasher.write_usize(b'f', first),
            KeyComponent::ReplicationCount(count) => hasher.write_usize(b'n', count),
            KeyComponent::Input(id) => hasher.write_digest(b'i', get_input_digest(id)),
        };
    }
    hasher.finish()
}
