//! Builds one syntax tree from a spec file, its base specs (`extends`) and the `--set` overrides.

use std::path::{Path, PathBuf};

use super::errors::{SpecErrors, SpecResult};
use super::files::{SpecFiles, parse_path};
use super::location::{SourceLocation, SourceSpan, SourceText};
use super::node::{NodeValue, SpecNode};
use super::yaml::parse_yaml;
use crate::data::limits::MAX_SPEC_DEPTH;
use crate::data::names::quote_text;

/// Loads the spec `file_name` from the root directory of `files`, and applies `overrides`.
pub(super) fn load_document(file_name: &Path, overrides: &[String], files: &mut SpecFiles) -> SpecResult<SpecNode> {
    let document = load_with_bases(file_name, files, 0)?;
    overrides.iter().try_fold(document, |document, assignment| apply_override(&document, assignment))
}

/// Loads the spec at `path`, merged into its chain of base specs. `depth` counts the specs that extend it.
fn load_with_bases(path: &Path, files: &mut SpecFiles, depth: usize) -> SpecResult<SpecNode> {
    let text = files.read_text(path).map_err(SpecErrors::without_location)?;
    let (name, directory) = (files.resolve_path(path).display().to_string(), path.parent().unwrap_or(path).to_owned());
    let document = parse_yaml(&SourceLocation::new(SourceText { name, directory, text }))?;
    if !document.is_map() {
        return Err(document.to_error(
            "This is not a spec: expected a map of sections such as `data:`. `difstudy init DATA` writes one.",
        ));
    }
    let Some(extends) = document.get("extends") else { return Ok(document) };
    let base_path = parse_path(extends)?;
    if depth >= MAX_SPEC_DEPTH || files.hashes.contains_key(&base_path) {
        let message = format!("The `extends` keys form a cycle, or a chain of more than {MAX_SPEC_DEPTH} specs.");
        return Err(extends.to_error(message));
    }
    let base = load_with_bases(&base_path, files, depth + 1)
        .map_err(|errors| errors.with_default_location(&extends.value_location()))?;
    Ok(base.merge(&document.filter_keys(&|key| key != "extends"), usize::MAX))
}

/// Applies one `dotted.key=value` assignment.
fn apply_override(document: &SpecNode, assignment: &str) -> SpecResult<SpecNode> {
    let create_usage_error =
        || SpecErrors::without_location(format!("--set takes dotted.key=value, not {}.", quote_text(assignment)));
    let (key_path, text) = assignment.split_once('=').ok_or_else(create_usage_error)?;
    let keys: Vec<&str> = key_path.trim().split('.').collect();
    if keys.len() > MAX_SPEC_DEPTH || keys.contains(&"") {
        return Err(create_usage_error());
    }
    if keys[0] == "extends" {
        return Err(SpecErrors::without_location(
            "--set cannot change `extends`. Write a spec that extends the other base.",
        ));
    }
    let root =
        SourceLocation::new(SourceText { name: "--set".to_owned(), directory: PathBuf::new(), text: text.to_owned() });
    let location = keys.iter().fold(root, |location, key| location.join_key(key, SourceSpan::default()));
    set_value(document, &keys, &parse_yaml(&location)?)
}

/// A copy of `node` with `value` at the key path `keys`. A null `value` removes the entry. List indices start at 0.
fn set_value(node: &SpecNode, keys: &[&str], value: &SpecNode) -> SpecResult<SpecNode> {
    let [key, remaining_keys @ ..] = keys else { return Ok(value.clone()) };
    let is_removal = remaining_keys.is_empty() && value.is_null();
    if let NodeValue::List(elements) = node.value() {
        let Some(index) = key.parse().ok().filter(|&index: &usize| index < elements.len()) else {
            let (key, length) = (quote_text(key), elements.len());
            return Err(
                value.to_error(format!("{key} is not an index of this list of length {length}. Indices start at 0."))
            );
        };
        let mut elements = elements.clone();
        if is_removal {
            elements.remove(index);
        } else {
            elements[index] = set_value(&elements[index], remaining_keys, value)?;
        }
        return Ok(node.with_value(NodeValue::List(elements)));
    }
    if is_removal && node.get(key).is_some() {
        return Ok(node.filter_keys(&|other_key| other_key != *key));
    }
    let child = node.get(key).cloned().unwrap_or_else(|| value.with_value(NodeValue::Null));
    Ok(node.with_entry(key, set_value(&child, remaining_keys, value)?))
}
