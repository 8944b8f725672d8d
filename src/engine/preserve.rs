//! Copies the user's files from a study's previous directory to its new directory.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Digest, Manifest};

/// A user file that a run must report: an edited output, or a file that had the name of an output.
pub struct PreservedFile {
    /// The previous path, relative to the study's directory.
    pub original_path: PathBuf,
    /// The current path. It differs from `original_path` if an output now has that path.
    pub current_path: PathBuf,
    /// Whether difstudy wrote the file before the user modified it.
    pub is_edited_output: bool,
}

/// Hard-links or copies every file except the unmodified outputs to another directory.
pub(super) struct UserFilePreserver {
    /// The hash of each previous output as difstudy wrote it; `None` for an edited manifest.
    output_digests: BTreeMap<PathBuf, Option<Digest>>,
    copied_paths: HashSet<PathBuf>,
    pub preserved_files: Vec<PreservedFile>,
}

impl UserFilePreserver {
    pub fn new(previous_directory: &Path) -> Self {
        let mut output_digests = BTreeMap::new();
        if let Ok(manifest) = Manifest::from_directory(previous_directory) {
            output_digests.extend(manifest.outputs.iter().map(|(name, &digest)| (name.into(), Some(digest))));
            let manifest_digest = manifest.has_valid_checksum().then(|| Digest::from_content(&manifest.to_bytes()));
            output_digests.insert(Manifest::FILE_NAME.into(), manifest_digest);
        }
        Self { output_digests, copied_paths: HashSet::new(), preserved_files: Vec::new() }
    }

    /// A repeated call copies only the files that were created, and the outputs that were edited, since the last call.
    pub fn copy_user_files(&mut self, source_directory: &Path, target_directory: &Path) -> io::Result<()> {
        self.copy_directory(source_directory, target_directory, Path::new(""))
    }

    fn copy_directory(
        &mut self,
        source_directory: &Path,
        target_directory: &Path,
        relative_directory: &Path,
    ) -> io::Result<()> {
        for entry in fs::read_dir(source_directory)? {
            let entry = entry?;
            let (source, relative_path) = (entry.path(), relative_directory.join(entry.file_name()));
            let is_directory = entry.file_type()?.is_dir();
            if !is_directory
                && (self.is_unmodified_output(&relative_path, &source)
                    || !self.copied_paths.insert(relative_path.clone()))
            {
                continue;
            }
            let target = select_target_path(&source, target_directory, is_directory);
            if target.symlink_metadata().is_err() {
                if is_directory {
                    fs::create_dir(&target)?;
                } else {
                    fs::hard_link(&source, &target).or_else(|_| fs::copy(&source, &target).map(drop))?;
                }
                self.record_preserved_file(&relative_path, &target);
            } else if target.file_name() != source.file_name() && !is_directory {
                self.record_preserved_file(&relative_path, &target);
            }
            if is_directory {
                self.copy_directory(&source, &target, &relative_path)?;
                if self.output_digests.keys().any(|output| output.starts_with(&relative_path)) {
                    // This succeeds only if `target` is empty, which means that `source` had only obsolete outputs.
                    let _ = fs::remove_dir(&target);
                }
            }
        }
        // Only the owner can set permissions, so the error is ignored to allow runs by other users.
        let _ = fs::set_permissions(target_directory, fs::metadata(source_directory)?.permissions());
        Ok(())
    }

    fn is_unmodified_output(&self, relative_path: &Path, file: &Path) -> bool {
        let Some(&Some(expected)) = self.output_digests.get(relative_path) else { return false };
        file.is_file() && fs::read(file).is_ok_and(|bytes| Digest::from_content(&bytes) == expected)
    }

    fn record_preserved_file(&mut self, original_path: &Path, target: &Path) {
        let current_path = original_path.with_file_name(target.file_name().unwrap_or_default());
        let is_edited_output = self.output_digests.contains_key(original_path);
        if is_edited_output || current_path != original_path {
            self.preserved_files.push(PreservedFile {
                original_path: original_path.into(),
                current_path,
                is_edited_output,
            });
        }
    }
}

/// Returns the first of `NAME`, `NAME.kept`, `NAME.2.kept`, ... in `directory` that is unused or identical to `source`.
fn select_target_path(source: &Path, directory: &Path, is_directory: bool) -> PathBuf {
    let name = Path::new(source.file_name().unwrap_or_default());
    let numbered = (2_u64..).map(|number| name.with_added_extension(format!("{number}.kept")));
    let mut candidates = [name.to_owned(), name.with_added_extension("kept")].into_iter().chain(numbered);
    let is_usable = |candidate: &PathBuf| {
        let (target, sibling) = (directory.join(candidate), source.with_file_name(candidate));
        if target.symlink_metadata().is_ok() {
            if is_directory { target.is_dir() } else { have_same_contents(source, &target) }
        } else {
            // A file that an earlier run preserved retains its name.
            candidate == name || sibling.symlink_metadata().is_err()
        }
    };
    directory.join(candidates.find(is_usable).expect("the candidates are unbounded"))
}

fn have_same_contents(first: &Path, second: &Path) -> bool {
    first.is_file()
        && second.is_file()
        && matches!((fs::read(first), fs::read(second)), (Ok(left), Ok(right)) if left == right)
}
