//! Records which spec file wrote a study's directory, so that another spec with the same stem cannot replace it.
//!
//! The record is in the cache, because a manifest must not depend on the location of the output directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Cache, Digest, Manifest};

#[derive(Serialize, Deserialize)]
struct OwnerRecord {
    /// Relative to the output directory, so that the project can move.
    spec_path: PathBuf,
    /// The manifest's `inputs`. The record is obsolete if they differ, as after a `git pull`.
    inputs: BTreeMap<String, Digest>,
}

/// A spec's permission to replace a study's directory.
pub struct DirectoryClaim {
    cache: Cache,
    study_directory: PathBuf,
    study_name: String,
    record: OwnerRecord,
    /// The manifest of previous outputs that may belong to another spec.
    unattributed_manifest: Option<Manifest>,
}

impl DirectoryClaim {
    /// Fails if `output_directory/study_name` contains the outputs of another existing spec. Writes nothing.
    pub fn new(
        output_directory: &Path,
        study_name: &str,
        spec_path: &Path,
        inputs: BTreeMap<String, Digest>,
    ) -> Result<Self> {
        let (cache, study_directory) =
            (Cache::from_output_directory(output_directory), output_directory.join(study_name));
        let base = fs::canonicalize(output_directory).or_else(|_| std::path::absolute(output_directory))?;
        let resolved_spec =
            canonicalize_parent(spec_path).with_context(|| format!("cannot find {}", spec_path.display()))?;
        let mut record = OwnerRecord { spec_path: make_relative(&resolved_spec, &base), inputs };
        let mut unattributed_manifest = None;
        if let Ok(manifest) = Manifest::from_directory(&study_directory) {
            let previous = read_owner_record(&cache, study_name).filter(|previous| previous.inputs == manifest.inputs);
            let owner = previous.and_then(|previous| canonicalize_parent(&base.join(previous.spec_path)));
            match owner {
                Some(owner) if owner == resolved_spec => {}
                // An identical copy of the spec and its data replaces nothing, and does not become the owner.
                Some(owner) if manifest.inputs == record.inputs => record.spec_path = make_relative(&owner, &base),
                Some(owner) => bail!(
                    "{0} contains the outputs of another spec, {1}. Rename {2}, choose another --out, or delete {0}",
                    study_directory.display(),
                    owner.display(),
                    spec_path.display()
                ),
                None => unattributed_manifest = (manifest.inputs != record.inputs).then_some(manifest),
            }
        }
        Ok(Self { cache, study_directory, study_name: study_name.into(), record, unattributed_manifest })
    }

    /// Copies previous outputs that may belong to another spec into the cache, and returns the copy's directory.
    pub fn back_up_unattributed_outputs(&self) -> Result<Option<PathBuf>> {
        let Some(manifest) = &self.unattributed_manifest else { return Ok(None) };
        let mut files = manifest.read_outputs(&self.study_directory);
        files.insert(Manifest::FILE_NAME.into(), manifest.to_bytes());
        let digest = Digest::from_content(&files[Manifest::FILE_NAME]);
        let directory = self.cache.directory().join("replaced").join(format!("{digest:.12}")).join(&self.study_name);
        files.iter().try_for_each(|(name, bytes)| self.cache.write_file(&directory.join(name), bytes))?;
        Ok(Some(directory))
    }

    /// Writes the owner record. Call this after the outputs are published.
    pub fn record_owner(&self) -> Result<()> {
        // JSON cannot represent a non-Unicode path. Without a record, replaced outputs are backed up.
        let Ok(json) = serde_json::to_vec(&self.record) else { return Ok(()) };
        self.cache.write_file(&self.cache.owner_path(&self.study_name), &json)
    }
}

fn read_owner_record(cache: &Cache, study_name: &str) -> Option<OwnerRecord> {
    serde_json::from_slice(&fs::read(cache.owner_path(study_name)).ok()?).ok()
}

/// Canonicalizes the directory of `file`, or returns `None` if `file` does not exist. The file name is not resolved:
/// a symlink to a spec is a distinct spec, because its relative paths are resolved from the symlink's directory.
fn canonicalize_parent(file: &Path) -> Option<PathBuf> {
    let directory = fs::canonicalize(std::path::absolute(file).ok()?.parent()?).ok()?;
    Some(directory.join(file.file_name()?)).filter(|path| path.exists())
}

/// Returns `path` relative to `base`. Both must be absolute. The result is absolute if they are on different drives.
pub fn make_relative(path: &Path, base: &Path) -> PathBuf {
    let common_count = path.components().zip(base.components()).take_while(|(left, right)| left == right).count();
    let parents = base.components().skip(common_count).map(|_| Component::ParentDir);
    parents.chain(path.components().skip(common_count)).collect()
}
