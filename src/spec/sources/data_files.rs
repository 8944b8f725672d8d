//! Reads the files of one data source: `file` or `stack`, and `join`.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::{self, Note, RawTable, ReadOptions};
use crate::spec::errors::{SpecErrors, SpecResult};
use crate::spec::files::{format_portable_path, parse_path};
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::resolved::{ResolvedEntry, serialize_options};
use crate::spec::schema::list_keys;

/// The default name of the column that `stack` adds.
const DEFAULT_ORIGIN_COLUMN: &str = "origin";

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the key is validated here, and its path is read from the node")]
pub(super) struct FileKeys {
    /// The path of a data file, relative to this spec. The file extension determines the format.
    file: String,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its JSON Schema is used")]
pub(super) struct StackKeys {
    /// Files whose rows are concatenated, with columns matched by name: a map from labels to files.
    stack: IndexMap<String, FileReference<StackedFileKeys>>,
    /// The name of the added column that contains each row's label under `stack`. The default is `origin`.
    origin_column: Option<String>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its JSON Schema is used")]
pub(super) struct JoinKeys {
    /// Files whose columns are added to the rows with the same `id`.
    #[serde(default)]
    join: Vec<FileReference<JoinedFileKeys>>,
}

/// A path, or a map of `file` and its read options.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its JSON Schema is used")]
enum FileReference<K> {
    Path(String),
    WithOptions {
        /// The path of a data file, relative to this spec.
        file: String,
        #[serde(flatten)]
        options: ReadOptions,
        #[serde(flatten)]
        keys: K,
    },
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct StackedFileKeys {
    /// Ignores this file's value labels and user-missing values, for example if they translate another file's.
    ignore_labels: bool,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct JoinedFileKeys {
    /// This file's id column, if its name differs from the source's `id`.
    id: Option<String>,
}

/// The uncoded table of one data source, after stacking and joining.
#[derive(Clone)]
pub(super) struct SourceTable {
    pub contents: Arc<RawTable>,
    /// The table's name in error messages.
    pub description: String,
    /// Notes on the rows that a join did not match.
    pub notes: Vec<Note>,
}

struct LoadedFile {
    contents: Arc<RawTable>,
    portable_path: String,
}

/// Reads the table of `entry` with `options`. Also returns the resolved keys that identify its files.
pub(super) fn read_source_table(
    loader: &mut SpecLoader,
    entry: &SpecNode,
    options: &ReadOptions,
) -> SpecResult<(SourceTable, ResolvedEntry)> {
    let (mut resolved, join_list) = (ResolvedEntry::new(), entry.child_or_null("join"));
    let (mut table, description) = if entry.get("stack").is_some() {
        (read_stacked_files(loader, entry, &mut resolved)?, "The stacked files")
    } else {
        if let Some(node) = entry.get("origin_column") {
            return Err(node.location.to_error("`origin_column` requires `stack`. Remove it."));
        }
        let LoadedFile { contents, portable_path } = read_data_file(loader, entry, options)?;
        resolved.insert("file".to_owned(), portable_path.clone().into());
        if join_list.elements().is_empty() {
            resolved.extend(serialize_options(options));
            return Ok((SourceTable { contents, description: portable_path, notes: Vec::new() }, resolved));
        }
        (data::prepare_for_combining(&contents, &portable_path, false), "The joined files")
    };
    resolved.extend(serialize_options(options));

    let (mut notes, mut resolved_joins) = (Vec::new(), Vec::new());
    for node in join_list.elements() {
        let id_node = entry.get("id").or_else(|| entry.get("long")?.get("person"));
        let id_node = id_node.ok_or_else(|| node.to_error("Add `id:`, the column on which the files are joined."))?;
        let left_id: String = id_node.deserialize()?;
        let (file, keys, resolved_file) = read_file_reference::<JoinedFileKeys>(loader, node, None)?;
        let right_table = data::prepare_for_combining(&file.contents, &file.portable_path, false);
        let right_id = keys.id.as_ref().unwrap_or(&left_id);
        let note;
        (table, note) =
            data::join_tables(table, &left_id, right_table, right_id).map_err(|message| node.to_error(message))?;
        notes.extend(note);
        resolved_joins.push(resolved_file);
    }
    resolved.extend((!resolved_joins.is_empty()).then(|| ("join".to_owned(), resolved_joins.into())));
    Ok((SourceTable { contents: Arc::new(table), description: description.to_owned(), notes }, resolved))
}

fn read_stacked_files(loader: &mut SpecLoader, entry: &SpecNode, resolved: &mut ResolvedEntry) -> SpecResult<RawTable> {
    let node = entry.child_or_self("stack");
    if node.entries().len() < 2 {
        return Err(node.to_error("Name two or more files, as in `stack: {spring: a.csv, autumn: b.csv}`."));
    }
    let default_options = entry.select_keys(&list_keys::<ReadOptions>());
    let (mut tables, mut resolved_files, mut errors) = (IndexMap::new(), ResolvedEntry::new(), SpecErrors::default());
    for (label, reference) in node.entries() {
        let result = read_file_reference::<StackedFileKeys>(loader, reference, Some(&default_options));
        if let Some((file, keys, resolved_file)) = errors.record_result(result) {
            tables.insert(
                label.clone(),
                data::prepare_for_combining(&file.contents, &file.portable_path, keys.ignore_labels),
            );
            resolved_files.insert(label.clone(), resolved_file);
        }
    }
    errors.into_result()?;
    let origin_column =
        entry.get("origin_column").map_or(Ok(DEFAULT_ORIGIN_COLUMN.to_owned()), SpecNode::deserialize)?;
    let table = data::stack_tables(tables, &origin_column).map_err(|message| node.to_error(message))?;
    resolved.extend([("stack".to_owned(), resolved_files.into()), ("origin_column".to_owned(), origin_column.into())]);
    Ok(table)
}

/// Reads the [`FileReference`] in `node`, whose read options override `default_options`. Returns the file, the
/// additional keys `K`, and the resolved reference, which is a path if `node` is one.
fn read_file_reference<K: DeserializeOwned + Serialize + JsonSchema>(
    loader: &mut SpecLoader,
    node: &SpecNode,
    default_options: Option<&SpecNode>,
) -> SpecResult<(LoadedFile, K, Value)> {
    let is_path = node.as_text().is_some();
    let reference = if is_path { node.with_entry("file", node.clone()) } else { node.clone() };
    let (file, mut resolved) = read_referenced_file(loader, &reference, default_options, list_keys::<K>())?;
    let keys: K = reference.deserialize_subset()?;
    resolved.extend(serialize_options(&keys));
    let resolved = if is_path { file.portable_path.clone().into() } else { resolved.into() };
    Ok((file, keys, resolved))
}

/// The non-generic part of [`read_file_reference`]. `reference` is a map that may also have the `additional_keys`.
fn read_referenced_file(
    loader: &mut SpecLoader,
    reference: &SpecNode,
    default_options: Option<&SpecNode>,
    additional_keys: Vec<String>,
) -> SpecResult<(LoadedFile, ResolvedEntry)> {
    let merged = default_options.map_or_else(|| reference.clone(), |defaults| defaults.merge(reference, 1));
    let options: ReadOptions =
        merged.deserialize_ignoring(&[list_keys::<FileKeys>(), additional_keys].concat(), None)?;
    reference.deserialize_subset::<FileKeys>()?;
    let file = read_data_file(loader, &merged, &options)?;
    let mut resolved = ResolvedEntry::from_iter([("file".to_owned(), file.portable_path.clone().into())]);
    resolved.extend(serialize_options(&options));
    Ok((file, resolved))
}

/// Reads the `file` of `entry`, which also contains the keys of `options`.
fn read_data_file(loader: &mut SpecLoader, entry: &SpecNode, options: &ReadOptions) -> SpecResult<LoadedFile> {
    let path_node = entry.child_or_self("file");
    let contents = loader.files.read_table(path_node, entry, options.clone())?;
    let portable_path = format_portable_path(&parse_path(path_node)?);
    if !contents.detected_options.is_empty() {
        loader.notices.push(format!("Read {portable_path} with {}.", contents.detected_options.join(" and ")));
    }
    Ok(LoadedFile { contents, portable_path })
}
