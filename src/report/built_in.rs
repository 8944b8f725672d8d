//! The built-in templates. The binary embeds and registers them, so that editing one does not recompile the library.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use include_dir::{Dir, DirEntry};

/// Template sources by path relative to `templates/`.
type Sources = BTreeMap<String, &'static str>;

static SOURCES: OnceLock<Sources> = OnceLock::new();

/// Registers the embedded `templates/` directory. Must precede any rendering; later calls have no effect.
pub fn register_built_in_templates(directory: &'static Dir) {
    SOURCES.get_or_init(|| {
        let mut sources = Sources::new();
        collect_sources(directory, &mut sources);
        sources
    });
}

/// Returns every built-in template, by path. A report's cache key includes them.
pub fn get_built_in_templates() -> &'static Sources {
    SOURCES.get().expect("`register_built_in_templates` is called at startup")
}

pub(super) fn get_built_in_template(path: &str) -> Option<&'static str> {
    get_built_in_templates().get(path).copied()
}

fn collect_sources(directory: &'static Dir, sources: &mut Sources) {
    for entry in directory.entries() {
        match entry {
            DirEntry::Dir(subdirectory) => collect_sources(subdirectory, sources),
            DirEntry::File(file) => {
                sources.extend(file.contents_utf8().map(|source| (file.path().to_string_lossy().into_owned(), source)));
            }
        }
    }
}
