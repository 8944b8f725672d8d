//! Checks the module structure of `src/` that docs/architecture.md describes.
//!
//! The layers within `models/irt` are checked by a unit test of that module.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

/// Each top-level module, and the other modules that it may import.
const ALLOWED_IMPORTS: [(&str, &str); 15] = [
    ("numeric", ""),
    ("data", ""),
    ("excerpt", ""),
    ("memo", ""),
    ("progress", ""),
    ("models", "numeric data memo progress"),
    ("simulate", "numeric data models"),
    ("dif", "numeric data memo progress models simulate"),
    ("detect", "data models"),
    ("tables", "dif"),
    ("engine", "progress"),
    ("spec", "data models simulate dif tables excerpt"),
    ("report", "tables excerpt"),
    ("plan", "numeric data memo progress models simulate dif tables engine spec report"),
    ("cli", "numeric data models simulate dif detect tables engine spec report plan"),
];

/// External crates that only one top-level module may use.
const CONFINED_CRATES: [(&str, &str); 2] = [("pulp", "numeric"), ("serde_yaml", "spec")];

struct SourceFile {
    /// Relative to `src/`.
    path: PathBuf,
    /// The contents without comment lines and unit tests.
    code: String,
}

impl SourceFile {
    /// The first component of `path`, without the extension.
    fn top_level_module(&self) -> &str {
        self.path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
    }
}

fn read_source_files() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_owned();
        let is_test = path.iter().any(|component| component == "tests" || component == "tests.rs");
        if path.extension().is_some_and(|extension| extension == "rs") && !is_test {
            let source = fs::read_to_string(entry.path()).unwrap().replace('\r', "");
            let lines = source.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            files.push(SourceFile { path, code: lines.filter(|line| !line.trim_start().starts_with("//")).join("\n") });
        }
    }
    assert!(!files.is_empty(), "src/ has no source files");
    files
}

fn split_identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|token| !token.is_empty())
}

/// Returns the path segments that directly follow `prefix` in `code`, including those in a `{...}` list.
fn find_segments_after<'a>(code: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let mut segments = BTreeSet::new();
    for path in code.split(prefix).skip(1) {
        segments.extend(split_identifiers(path).next());
        let mut depth = 0;
        for (offset, character) in path.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth > 0 => depth -= 1,
                ',' if depth == 1 && !path[offset + 1..].trim_start().starts_with('}') => {
                    segments.extend(split_identifiers(&path[offset..]).next());
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    segments
}

#[test]
fn import_parser_handles_nested_lists() {
    let code = "use crate::{\n    dif::{a, b},\n    models::Model,\n};\nf(crate::tables::c(), d);";
    assert_eq!(find_segments_after(code, "crate::"), ["dif", "models", "tables"].into());
}

#[test]
fn modules_import_only_lower_layers() {
    let mut violations = Vec::new();
    for file in
        read_source_files().iter().filter(|file| !["lib", "main", "internals"].contains(&file.top_level_module()))
    {
        let module = file.top_level_module();
        let entry = ALLOWED_IMPORTS.iter().find(|(name, _)| *name == module);
        let (_, allowed) = entry.unwrap_or_else(|| panic!("add `{module}` to ALLOWED_IMPORTS"));
        for imported in find_segments_after(&file.code, "crate::") {
            if imported != module && !allowed.split(' ').contains(imported) {
                violations.push(format!("{} imports {imported}", file.path.display()));
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn confined_crates_are_used_by_one_module() {
    let files = read_source_files();
    for (crate_name, expected_module) in CONFINED_CRATES {
        let users = files.iter().filter(|file| split_identifiers(&file.code).contains(crate_name));
        assert_eq!(users.map(SourceFile::top_level_module).dedup().collect_vec(), [expected_module], "{crate_name}");
    }
}

#[test]
fn type_names_are_unique() {
    let files = read_source_files();
    // Indented definitions are associated types or local to a function.
    let top_level_lines = files.iter().flat_map(|file| file.code.lines()).filter(|line| !line.starts_with(' '));
    let find_type_name = |line| {
        let mut tokens =
            split_identifiers(line).skip_while(|token| ["pub", "crate", "super", "in", "dif"].contains(token));
        ["struct", "enum", "trait", "type"].contains(&tokens.next()?).then(|| tokens.next())?
    };
    let type_names = top_level_lines.filter_map(find_type_name).collect_vec();
    assert!(type_names.contains(&"Comparison"));
    assert_eq!(type_names.into_iter().duplicates().collect_vec(), [""; 0]);
}
