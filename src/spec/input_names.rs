//! Assigns each input file a unique name for the outputs, which never contain an absolute path.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::files::{SpecFiles, format_portable_path, parse_path};
use super::node::SpecNode;
use super::sources::find_source_entry;
use crate::data::limits::MAX_SPEC_DEPTH;

/// The name of each input file, by its path relative to the spec's directory.
pub(super) struct InputNames(HashMap<PathBuf, String>);

impl InputNames {
    /// A relative path is used as the name. An absolute path is reduced to its file name, which is numbered as in
    /// `data (2).csv` if another file has that name.
    pub fn new(files: &SpecFiles) -> Self {
        let (mut names, mut file_by_name) = (HashMap::new(), HashMap::new());
        for path in files.hashes.keys().sorted_by_key(|path| path.has_root()) {
            let file = fs::canonicalize(files.resolve_path(path)).unwrap_or_else(|_| path.clone());
            let stem = path.file_stem().unwrap_or_default().display();
            let extension = path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
            let numbered_names = (2_u64..).map(|number| format!("{stem} ({number}){extension}"));
            let name = std::iter::once(format_portable_path(path))
                .chain(numbered_names)
                .find(|name| *file_by_name.entry(name.clone()).or_insert_with(|| file.clone()) == file);
            names.insert(path.clone(), name.expect("the candidates are unbounded"));
        }
        Self(names)
    }

    pub fn get(&self, path: &Path) -> &str {
        &self.0[path]
    }

    /// Replaces each input path in `resolved`, the resolved form of `document`, with the input's name.
    pub fn rename_in_spec(&self, document: &SpecNode, resolved: &mut Value) {
        self.rename_paths(document, resolved);
        // The resolved entry of a scale repeats its entry's paths, and a derived entry inherits the `wordings` path.
        let sources = document.child_or_null("data");
        for (name, entry) in resolved.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            let Some(source) = find_source_entry(&sources, name) else { continue };
            self.rename_paths(source, entry);
            let bases = std::iter::successors(Some(source), |source| {
                find_source_entry(&sources, source.get("from")?.as_text()?)
            });
            if let Some(wordings) = bases.take(MAX_SPEC_DEPTH).find_map(|source| source.get("wordings"))
                && let Some(value) = entry.get_mut("wordings")
            {
                self.rename_paths(wordings, value);
            }
        }
    }

    fn rename_paths(&self, node: &SpecNode, resolved: &mut Value) {
        match resolved {
            Value::Object(entries) => {
                for (key, value) in entries {
                    node.get(key).into_iter().for_each(|child| self.rename_paths(child, value));
                }
            }
            Value::Array(values) => {
                node.elements().iter().zip(values).for_each(|(child, value)| self.rename_paths(child, value));
            }
            Value::String(text) => {
                if let Ok(path) = parse_path(node)
                    && let Some(name) = self.0.get(&path)
                    && *text == format_portable_path(&path)
                {
                    text.clone_from(name);
                }
            }
            _ => {}
        }
    }
}
