//! The `difstudy` binary.

use include_dir::{Dir, include_dir};

/// A simulation allocates many short vectors, and spends about 10% of its time in the system allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Embedded in the binary, not in the library, so that editing a template or a study recompiles only this file.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
static STUDIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/studies");

fn main() -> std::process::ExitCode {
    difstudy::internals::run_command_line(&TEMPLATES, &STUDIES)
}
