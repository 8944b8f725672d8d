//! Loads a YAML spec as a validated [`Study`]: its data are read and coded and its names resolved. No model is fitted.

mod analyses;
mod deserializer;
mod document;
mod errors;
mod files;
mod hypotheses;
mod input_names;
mod loader;
mod location;
mod node;
mod placeholders;
mod reports;
mod resolved;
mod schema;
mod sections;
mod sources;
mod study;
mod summaries;
mod yaml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::errors::SpecErrors;
use self::errors::SpecResult;
use self::files::SpecFiles;
use self::input_names::InputNames;
use self::loader::SpecLoader;
use self::location::{SourceLocation, SourceText};
use self::node::{NodeValue, SpecNode};
pub use self::schema::build_json_schema;
use self::sections::SpecSection;
pub use self::study::*;
use crate::data::names::quote_text;

/// Reads the options `T` from an `entry` of a resolved spec, and ignores its other keys. Errors name `origin`.
pub fn parse_resolved_options<T: DeserializeOwned + JsonSchema>(entry: &Value, origin: &str) -> Result<T, SpecErrors> {
    let location =
        SourceLocation::new(SourceText { name: origin.to_owned(), directory: PathBuf::new(), text: String::new() });
    SpecNode::new(NodeValue::List(Vec::new()), location).synthesize_node(entry).deserialize_subset()
}

/// Loads the spec at `path` and its data, after applying the `dotted.key=value` assignments in `overrides`.
pub fn load_study(path: &Path, overrides: &[String]) -> Result<Study, SpecErrors> {
    let mut files = SpecFiles::new(path.parent().unwrap_or(Path::new("")));
    let document = document::load_document(path.file_name().map_or(path, Path::new), overrides, &mut files)?;
    let name = get_study_name(path)?;
    let errors = sections::validate_structure(&document)?;
    let title = document.get("title").and_then(SpecNode::as_text).unwrap_or(&name).to_owned();
    let seed = document.get("seed").and_then(|seed| seed.deserialize().ok());
    let mut loader = SpecLoader {
        files,
        document,
        seed,
        item_names_by_entry: IndexMap::new(),
        source_names: sources::SourceNames::default(),
        errors,
        resolved_spec: resolved::to_non_null_entries(json!({"title": title, "seed": seed})).into(),
        notices: Vec::new(),
        analysis_values: Vec::new(),
        reported_results: HashMap::new(),
    };

    let mut study = Study { name, title, seed, data: sources::load_sources(&mut loader), ..Study::default() };
    analyses::load_analyses(&mut loader, &mut study);
    // These sections refer to the preceding ones, whose errors would cascade.
    if loader.errors.is_empty() {
        study.summaries = loader.load_section(SpecSection::Summaries, &|loader, name, node| {
            summaries::load_summary(loader, &study, name, node)
        });
        study.hypotheses = loader.load_section(SpecSection::Hypotheses, &|_, grouping, node| {
            Ok((hypotheses::load_hypotheses(&study.data, grouping, node)?, node.to_json()))
        });
    }
    study.published = reports::load_published_tables(&mut loader);
    study.reports = reports::load_reports(&mut loader, &study.data);

    let SpecLoader { files, document, errors, mut resolved_spec, mut notices, .. } = loader;
    errors.into_result()?;
    notices.extend(analyses::describe_ignored_options(&study));
    let input_names = InputNames::new(&files);
    input_names.rename_in_spec(&document, &mut resolved_spec);
    let input_hashes =
        files.hashes.iter().map(|(path, hash)| (input_names.get(path).to_owned(), hash.clone())).collect();
    let input_paths = files.hashes.keys().map(|path| files.resolve_path(path)).collect();
    Ok(Study { resolved_spec, input_hashes, input_paths, notices, ..study })
}

/// The file stem of `spec_path`, which also names the output directory.
fn get_study_name(spec_path: &Path) -> SpecResult<String> {
    let name = spec_path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    if name.starts_with('.') || name.ends_with(['.', ' ']) || name.contains(char::is_control) {
        let message =
            format!("The study's name, {}, is not a valid directory name. Rename the spec.", quote_text(&name));
        return Err(SpecErrors::without_location(message));
    }
    Ok(name)
}
