//! Entries that combine an enum variant, selected by a tag key, with the keys that all variants have in common.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dif::InvalidOption;
use crate::spec::errors::{SpecResult, zip_results};
use crate::spec::node::SpecNode;
use crate::spec::resolved::{ResolvedEntry, serialize_options, serialize_variant};
use crate::spec::schema::list_keys;

/// Deserializes the variant of `T` that the key `tag` selects, and the common keys `K`. Skips `ignored_keys`.
pub(super) fn deserialize_entry<T: DeserializeOwned, K: DeserializeOwned + JsonSchema>(
    node: &SpecNode,
    tag: &str,
    ignored_keys: &[String],
) -> SpecResult<(T, K)> {
    let other_keys = [&list_keys::<K>(), ignored_keys].concat();
    zip_results(node.deserialize_ignoring(&other_keys, Some(tag)), node.deserialize_subset())
}

/// The inverse of [`deserialize_entry`].
pub(super) fn serialize_entry(tag: &str, variant: &impl Serialize, common_keys: &impl Serialize) -> ResolvedEntry {
    let mut entry = serialize_variant(tag, variant);
    entry.extend(serialize_options(common_keys));
    entry
}

/// Converts an invalid option to a spec error at that option's key in `node`.
pub(super) fn locate_option_error(node: &SpecNode, result: Result<(), InvalidOption>) -> SpecResult<()> {
    result.map_err(|InvalidOption { key, message }| {
        node.child_or_self(key).to_error(format!("`{key}`: {}.", message.trim_end_matches('.')))
    })
}
