//! Removes the temporary directories of interrupted runs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

/// Returns the sorted paths of the entries of `parent` whose names start with `prefix`.
pub(super) fn list_entries_with_prefix(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Removes the directories in `parent` whose names start with `prefix`, and returns each failure with its path.
pub(super) fn remove_temp_directories(parent: &Path, prefix: &str) -> Vec<(PathBuf, io::Error)> {
    let remove_entry = |mut path: PathBuf| {
        // Rename first, so that a process that is still writing the directory cannot publish it partially deleted.
        if path.extension().is_none_or(|extension| extension != "x") {
            let trash_path = path.with_added_extension("x");
            fs::rename(&path, &trash_path).map_err(|error| (path, error))?;
            path = trash_path;
        }
        remove_tree(&path).map_err(|error| (path, error))
    };
    let failures = list_entries_with_prefix(parent, prefix).into_iter().filter_map(|path| remove_entry(path).err());
    failures.filter(|(_, error)| error.kind() != io::ErrorKind::NotFound).collect()
}

/// Removes a directory tree, including its read-only subdirectories.
fn remove_tree(root: &Path) -> io::Result<()> {
    fs::remove_dir_all(root).or_else(|_| {
        for entry in WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
            let _ = make_writable(entry.path());
        }
        fs::remove_dir_all(root)
    })
}

fn make_writable(directory: &Path) -> io::Result<()> {
    let mut permissions = fs::metadata(directory)?.permissions();
    cfg_select! {
        unix => { std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, 0o700); }
        _ => { permissions.set_readonly(false); }
    }
    fs::set_permissions(directory, permissions)
}
