//! Disk usage and garbage collection of the cache.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::cache::{CacheArea, parse_file_digest};
use super::{Cache, RunOutcome, StageGraph, StageId, StageState};

/// A more recent temporary file may belong to a running process, and is not deleted.
const MIN_ORPHAN_AGE: Duration = Duration::from_hours(1);

/// The number and the total size of a set of files.
#[derive(Clone, Copy, Default)]
pub struct DiskUsage {
    pub file_count: usize,
    pub byte_count: u64,
}

impl DiskUsage {
    pub(super) fn add_file(&mut self, byte_count: u64) {
        self.file_count += 1;
        self.byte_count += byte_count;
    }
}

impl Cache {
    /// Measures the blobs, the records and the run histories.
    pub(crate) fn measure_disk_usage(&self) -> Result<DiskUsage> {
        let mut usage = DiskUsage::default();
        self.visit_files(|_, metadata| {
            usage.add_file(metadata.len());
            Ok(())
        })?;
        Ok(usage)
    }

    /// Deletes the records and blobs that are unreachable from `targets`, the run histories of studies other than
    /// `study_names`, and orphaned temporary files. Returns their disk usage. With `is_dry_run`, deletes nothing.
    pub(crate) fn collect_garbage(
        &self,
        graph: &StageGraph,
        targets: &[StageId],
        study_names: &[&str],
        is_dry_run: bool,
    ) -> Result<DiskUsage> {
        let mut reachable_paths: HashSet<PathBuf> =
            self.list_reachable_files(graph, targets).into_iter().flat_map(|(_, paths)| paths).collect();
        reachable_paths.extend(study_names.iter().map(|name| self.history_path(name)));
        let mut garbage = DiskUsage::default();
        self.visit_files(|path, metadata| {
            let is_temporary = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".tmp"));
            let is_orphan = is_temporary && metadata.modified()?.elapsed().is_ok_and(|age| age > MIN_ORPHAN_AGE);
            if is_orphan || (parse_file_digest(path).is_some() && !reachable_paths.contains(path)) {
                if !is_dry_run {
                    fs::remove_file(path)?;
                }
                garbage.add_file(metadata.len());
            }
            Ok(())
        })?;
        Ok(garbage)
    }

    /// Returns each cached stage among `targets` and their transitive inputs, with the paths of its records and blobs.
    pub(super) fn list_reachable_files(
        &self,
        graph: &StageGraph,
        targets: &[StageId],
    ) -> Vec<(StageId, BTreeSet<PathBuf>)> {
        let mut outcome = RunOutcome::new(graph, self);
        let mut paths_by_stage = Vec::new();
        for id in graph.collect_upstream(targets) {
            let content_keys = outcome.compute_content_keys(id);
            let content_key = content_keys.map(|keys| keys.content_key);
            let prefix_key = content_keys.and_then(|keys| keys.prefix_key);
            let mut paths = BTreeSet::new();
            // The record of a prefix key may have another replication count, so it is not this stage's result.
            for (key, is_exact) in [(Some(graph.deep_key(id)), true), (content_key, true), (prefix_key, false)] {
                let Some((key, record)) = key.and_then(|key| Some((key, self.read_record(key)?))) else { continue };
                paths.insert(self.record_path(key));
                paths.extend(record.outputs.iter().map(|(name, digest)| self.blob_path(name, *digest)));
                if is_exact && outcome.record(id).is_none() {
                    outcome.set_state(id, StageState::Reused, Some(Arc::new(record)));
                }
            }
            if !paths.is_empty() {
                paths_by_stage.push((id, paths));
            }
        }
        paths_by_stage
    }

    fn visit_files(&self, mut visitor: impl FnMut(&Path, fs::Metadata) -> io::Result<()>) -> Result<()> {
        let areas = [CacheArea::Blobs, CacheArea::Records, CacheArea::RunHistories];
        for entry in areas.into_iter().flat_map(|area| WalkDir::new(self.area_directory(area))) {
            let result = entry.map_err(io::Error::from).and_then(|entry| {
                if entry.file_type().is_file() { visitor(entry.path(), fs::metadata(entry.path())?) } else { Ok(()) }
            });
            // An area may not exist yet, and a concurrent process may delete a file.
            if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
                result.with_context(|| format!("cannot traverse the cache in {}", self.directory().display()))?;
            }
        }
        Ok(())
    }
}
