//! Locates and creates the cache directory. A `.cache` directory that difstudy did not create is never used.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::Cache;
use super::cache::{CacheArea, parse_file_digest};
use super::temp_directories::remove_temp_directories;

const DEFAULT_NAME: &str = ".cache";
const FALLBACK_NAME: &str = ".difstudy-cache";
const STAGING_PREFIX: &str = ".cache.difstudy-new-";
const MARKER_FILE: &str = "difstudy-cache.txt";
/// `.gitignore` excludes the cache from git, because it is large and may contain person-level scores.
const INITIAL_FILES: [(&str, &str); 2] =
    [(MARKER_FILE, "This directory is difstudy's cache, and may be deleted.\n"), (".gitignore", "*\n")];
/// The maximum number of entries of `keys/` that are examined in a directory without the marker file.
const MAX_PROBED_ENTRIES: usize = 1_000;

impl Cache {
    /// Opens `.cache` in `output_directory`, or `.difstudy-cache` if `.cache` exists and is not a difstudy cache.
    pub(crate) fn from_output_directory(output_directory: &Path) -> Self {
        let [default, fallback] = [DEFAULT_NAME, FALLBACK_NAME].map(|name| Self::new(&output_directory.join(name)));
        let is_default_foreign = || default.directory().symlink_metadata().is_ok() && !default.is_difstudy_cache();
        if fallback.is_difstudy_cache() || is_default_foreign() { fallback } else { default }
    }

    /// A record's checksum includes its key, so one valid record identifies a cache that has no marker file.
    fn is_difstudy_cache(&self) -> bool {
        let entries = WalkDir::new(self.area_directory(CacheArea::Records)).into_iter().take(MAX_PROBED_ENTRIES);
        let files = entries.flatten().filter(|entry| entry.file_type().is_file());
        let mut keys = files.filter_map(|entry| parse_file_digest(entry.path()));
        self.directory().join(MARKER_FILE).is_file() || keys.any(|key| self.read_record(key).is_some())
    }

    /// Creates the cache directory, its marker file and its `.gitignore`, if they are missing.
    pub(crate) fn create_directory(&self) -> Result<()> {
        let directory = self.directory();
        let parent = directory.parent().unwrap_or(directory);
        if !directory.exists() {
            let result = create_directory_atomically(directory, parent);
            // Ignore the error if a concurrent process created the directory first.
            if !directory.exists() {
                result.with_context(|| format!("cannot create the cache in {}", directory.display()))?;
            }
        }
        remove_temp_directories(parent, STAGING_PREFIX);
        let mut missing_files = INITIAL_FILES.into_iter().filter(|(name, _)| !directory.join(name).exists());
        missing_files.try_for_each(|(name, text)| self.write_file(&directory.join(name), text.as_bytes()))
    }

    /// Makes the files that other hosts have written visible to an NFS client.
    ///
    /// The client caches a failed lookup until it revalidates the parent directory, which it does when that
    /// directory is opened (nfs(5), "Directory entry caching" and "Close-to-open cache consistency").
    pub(super) fn revalidate_directories(&self) {
        let _ = fs::read_dir(self.directory());
        for area in [CacheArea::Records, CacheArea::Blobs] {
            for entry in fs::read_dir(self.area_directory(area)).into_iter().flatten().flatten() {
                let _ = fs::read_dir(entry.path());
            }
        }
    }
}

/// A concurrent process that observed `directory` without its marker file would select the fallback directory.
fn create_directory_atomically(directory: &Path, parent: &Path) -> io::Result<()> {
    fs::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(parent)?;
    INITIAL_FILES.into_iter().try_for_each(|(name, text)| fs::write(staging.path().join(name), text))?;
    fs::rename(staging.path(), directory)
}
