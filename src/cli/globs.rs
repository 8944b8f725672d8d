//! Expands glob patterns in spec arguments, for shells that do not (cmd, PowerShell).

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};
use itertools::Itertools;

/// Replaces each pattern with the files that it matches, in alphabetical order. An existing path is never a pattern.
pub(super) fn expand_globs(arguments: &[PathBuf]) -> Result<Vec<PathBuf>> {
    arguments.iter().map(|argument| expand_glob(argument)).flatten_ok().collect()
}

fn expand_glob(argument: &Path) -> Result<Vec<PathBuf>> {
    // The longest existing prefix is treated literally, even if it contains brackets.
    let prefix = argument.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(Path::new(""));
    let remainder = argument.strip_prefix(prefix)?;
    if !remainder.to_string_lossy().contains(['*', '?', '[']) {
        return Ok(vec![argument.to_owned()]);
    }
    let pattern = Path::new(&Pattern::escape(&prefix.to_string_lossy())).join(remainder);
    let options =
        MatchOptions { case_sensitive: !cfg!(windows), require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(&pattern.to_string_lossy(), options)
        .with_context(|| format!("{} is neither a file nor a valid pattern", argument.display()))?;
    let files: Vec<PathBuf> = matches.filter_ok(|path| path.is_file()).try_collect()?;
    ensure!(!files.is_empty(), "no file matches {}; check the pattern and the current directory", argument.display());
    Ok(files)
}
