//! Serializes options for the resolved spec, in which every default is explicit.

use serde::Serialize;
use serde_json::{Map, Value};

/// The keys and values of one entry of the resolved spec.
pub(super) type ResolvedEntry = Map<String, Value>;

/// The fields of the struct `options`, without null values at any depth.
pub(super) fn serialize_options(options: &impl Serialize) -> ResolvedEntry {
    to_non_null_entries(to_json(options))
}

/// The externally tagged enum `variant` in the flat form of a spec: `{tag: name, ...options}`.
pub(super) fn serialize_variant(tag: &str, variant: &impl Serialize) -> ResolvedEntry {
    flatten_variant(tag, to_json(variant))
}

fn to_json(options: &impl Serialize) -> Value {
    serde_json::to_value(options).expect("option types serialize to JSON")
}

fn flatten_variant(tag: &str, variant: Value) -> ResolvedEntry {
    let (name, options) = match variant {
        Value::Object(entries) => {
            entries.into_iter().next().map(|(name, options)| (name.into(), options)).unwrap_or_default()
        }
        name => (name, Value::Null),
    };
    [(tag.to_owned(), name)].into_iter().chain(to_non_null_entries(options)).collect()
}

/// The entries of the object `value`, without null values at any depth.
pub(super) fn to_non_null_entries(mut value: Value) -> ResolvedEntry {
    remove_nulls(&mut value);
    if let Value::Object(entries) = value { entries } else { Map::new() }
}

fn remove_nulls(value: &mut Value) {
    if let Value::Object(entries) = value {
        entries.retain(|_, value| !value.is_null());
        entries.values_mut().for_each(remove_nulls);
    }
}
