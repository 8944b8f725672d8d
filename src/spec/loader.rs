//! The state that is accumulated while the sections of a spec are loaded.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::errors::{SpecErrors, SpecResult};
use super::files::SpecFiles;
use super::location::SourceLocation;
use super::node::SpecNode;
use super::placeholders::FactorValues;
use super::sections::SpecSection;
use super::sources::SourceNames;
use crate::data::names;
use crate::dif::results::ReportedResults;

pub(super) struct SpecLoader {
    pub files: SpecFiles,
    /// The root node, after `extends` and `--set` are applied.
    pub document: SpecNode,
    pub seed: Option<u64>,
    /// The item names of each entry of `data`. They may be known even if the entry has an error.
    pub item_names_by_entry: IndexMap<String, Vec<String>>,
    /// The names of the data sources that the valid entries of `data` define.
    pub source_names: SourceNames,
    pub errors: SpecErrors,
    /// See [`Study::resolved_spec`](super::Study::resolved_spec).
    pub resolved_spec: Value,
    /// See [`Study::notices`](super::Study::notices).
    pub notices: Vec<String>,
    /// For each condition of a simulation, the values of the factors that the analyses refer to. Empty if there are none.
    pub analysis_values: Vec<FactorValues>,
    /// The parsed files of `method: reported`, by path, simulation and `all_items_tested`. The variants of the analyses
    /// share them.
    pub reported_results: HashMap<(PathBuf, String, bool), Arc<ReportedResults>>,
}

/// Loads an entry from its name and node, and returns it with its form in the resolved spec.
type LoadEntry<'a, T> = &'a dyn Fn(&mut SpecLoader, &str, &SpecNode) -> SpecResult<(T, Value)>;

type VisitEntry<'a> = &'a mut dyn FnMut(&mut SpecLoader, &str, &SpecNode) -> SpecResult<()>;

impl SpecLoader {
    /// The node of `section`, which is null if the section is absent.
    pub fn get_section(&self, section: SpecSection) -> SpecNode {
        self.document.child_or_null(section.key())
    }

    /// The node of the entry `name` in `section`, or its closest ancestor if the entry is implicit.
    pub fn locate_entry(&self, section: SpecSection, name: &str) -> &SpecNode {
        self.document.child_or_self(section.key()).child_or_self(name)
    }

    pub fn set_resolved_entry(&mut self, section: SpecSection, name: &str, resolved: Value) {
        self.resolved_spec[section.key()][name] = resolved;
    }

    /// Returns the valid entries of `section`, and records the errors of the others.
    pub fn load_section<T>(&mut self, section: SpecSection, load_entry: LoadEntry<T>) -> IndexMap<String, T> {
        let mut entries = IndexMap::new();
        self.visit_entries(section, &mut |loader, name, node| {
            let (entry, resolved) = load_entry(loader, name, node)?;
            entries.insert(name.to_owned(), entry);
            loader.set_resolved_entry(section, name, resolved);
            Ok(())
        });
        entries
    }

    /// The non-generic part of [`Self::load_section`].
    fn visit_entries(&mut self, section: SpecSection, visit: VisitEntry) {
        for (name, node) in self.get_section(section).entries() {
            let result = visit(self, name, node);
            self.errors.record_result(result);
        }
    }

    /// Whether `valid_count`, the number of entries of `section` that were loaded, covers the entire section.
    pub fn is_section_valid(&self, section: SpecSection, valid_count: usize) -> bool {
        valid_count >= self.get_section(section).keys().len()
    }

    /// Fails without a new message unless [`Self::is_section_valid`].
    pub fn require_section_valid(&self, section: SpecSection, valid_count: usize) -> SpecResult<()> {
        if self.is_section_valid(section, valid_count) { Ok(()) } else { Err(SpecErrors::already_reported()) }
    }

    /// Whether every entry of `data` was loaded.
    pub fn is_data_valid(&self) -> bool {
        self.is_section_valid(SpecSection::Data, self.source_names.entry_count())
    }

    /// The entry that `name_node` refers to among the valid `entries` of `section`.
    pub fn find_entry<'a, T>(
        &self,
        section: SpecSection,
        entries: &'a IndexMap<String, T>,
        name_node: &SpecNode,
    ) -> SpecResult<&'a T> {
        let entry = entries.get(name_node.as_text().unwrap_or_default());
        entry.ok_or_else(|| self.create_reference_error(section, name_node))
    }

    fn create_reference_error(&self, section: SpecSection, name_node: &SpecNode) -> SpecErrors {
        let (name, section_node) = (name_node.as_text().unwrap_or_default(), self.get_section(section));
        if section_node.contains_key(name) {
            return SpecErrors::already_reported();
        }
        let kind = format!("entry under `{}` named", section.key());
        name_node.to_error(names::describe_unknown_name(&kind, name, section_node.keys()))
    }

    /// Fails at `location` if the spec has no `seed`. `subject` starts the message.
    pub fn require_seed(&self, location: &SourceLocation, subject: &str) -> SpecResult<()> {
        self.document.get("seed").map(drop).ok_or_else(|| {
            location.to_error(format!(
                "{subject} needs a seed. Add a non-negative integer at the top level, as in `seed: 1`."
            ))
        })
    }
}
