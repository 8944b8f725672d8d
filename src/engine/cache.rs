//! The content-addressed store of stage results.
//!
//! A *blob* is one output file, named by the hash of its contents. A *record* maps a cache key to the blobs of one
//! result. Every file is created atomically, by a rename or a hard link, and is verified when it is read. The cache
//! therefore needs neither locks nor `fsync`: a truncated, modified or deleted file is a cache miss.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::digest::FieldHasher;
use super::{Digest, StageOutputs};

/// A cache directory, which any number of processes may use concurrently. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Cache(Arc<Path>);

/// A subdirectory of the cache whose files are named by digests.
#[derive(Clone, Copy)]
pub(super) enum CacheArea {
    Blobs,
    Records,
    RunHistories,
    Owners,
}

impl CacheArea {
    pub fn directory_name(self) -> &'static str {
        match self {
            Self::Blobs => "blobs",
            Self::Records => "keys",
            Self::RunHistories => "runs",
            Self::Owners => "owners",
        }
    }
}

/// Lists the blobs of one stage's result.
///
/// The first line of its file has one checksum for each key that links to the file. The rest is this struct as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CacheRecord {
    /// 0 if the stage is not a block.
    #[serde(rename = "count")]
    pub replication_count: usize,
    /// The name and the hash of each output, sorted by name.
    pub outputs: Box<[(Box<str>, Digest)]>,
}

impl CacheRecord {
    /// Parses the contents of a record file. Returns `None` unless it has a valid checksum for `key`.
    pub fn parse_verified(key: Digest, contents: &[u8]) -> Option<Self> {
        let (checksums, json) = str::from_utf8(contents).ok()?.split_once('\n')?;
        checksums.split(' ').contains(compute_checksum(key, json).as_str()).then(|| serde_json::from_str(json).ok())?
    }

    /// Computes the hash that identifies this result in the content keys of its dependents.
    pub fn compute_digest(&self) -> Digest {
        let mut hasher = FieldHasher::default();
        for (name, digest) in &self.outputs {
            hasher.write_bytes(b'n', name.as_bytes()).write_digest(b'h', *digest);
        }
        hasher.finish()
    }
}

/// The checksum includes `key`, so that a record stored under another key is rejected.
fn compute_checksum(key: Digest, json: &str) -> String {
    FieldHasher::default().write_digest(b'k', key).write_bytes(b'b', json.as_bytes()).finish().to_string()
}

/// Parses the digest in the file name of `path`.
pub(super) fn parse_file_digest(path: &Path) -> Option<Digest> {
    path.file_stem()?.to_str()?.parse().ok()
}

impl Cache {
    /// Opens the cache in `directory`, which is created on the first write.
    pub fn new(directory: &Path) -> Self {
        Self(directory.into())
    }

    /// The root directory.
    pub fn directory(&self) -> &Path {
        &self.0
    }

    /// Blocks until this process has the cache's file lock. Returns `None` if the file system does not support locks.
    pub(super) fn acquire_lock(&self) -> Option<File> {
        let file = File::options().create(true).append(true).open(self.0.join("lock")).ok()?;
        file.lock().ok().map(|()| file)
    }

    pub(super) fn area_directory(&self, area: CacheArea) -> PathBuf {
        self.0.join(area.directory_name())
    }

    fn entry_path(&self, area: CacheArea, digest: Digest, suffix: &str) -> PathBuf {
        self.0.join(format!("{}/{digest:.2}/{digest}{suffix}", area.directory_name()))
    }

    pub(super) fn record_path(&self, key: Digest) -> PathBuf {
        self.entry_path(CacheArea::Records, key, "")
    }

    pub(super) fn history_path(&self, study_name: &str) -> PathBuf {
        self.entry_path(CacheArea::RunHistories, Digest::from_content(study_name.as_bytes()), ".json")
    }

    pub(super) fn owner_path(&self, study_name: &str) -> PathBuf {
        self.entry_path(CacheArea::Owners, Digest::from_content(study_name.as_bytes()), ".json")
    }

    pub(super) fn blob_path(&self, output_name: &str, digest: Digest) -> PathBuf {
        self.entry_path(CacheArea::Blobs, digest, if output_name.ends_with(".parquet") { ".parquet" } else { "" })
    }

    /// Returns `None` if the record is missing or corrupt.
    pub(super) fn read_record(&self, key: Digest) -> Option<CacheRecord> {
        CacheRecord::parse_verified(key, &fs::read(self.record_path(key)).ok()?)
    }

    /// Stores `record` under each of `keys`, using hard links where possible because they are cheaper than new files.
    pub(super) fn write_record(&self, keys: &[Digest], record: &CacheRecord) -> Result<()> {
        let json = serde_json::to_string(record)?;
        let contents = format!("{}\n{json}", keys.iter().map(|&key| compute_checksum(key, &json)).join(" "));
        let mut paths = keys.iter().map(|&key| self.record_path(key));
        let Some(first_path) = paths.next() else { return Ok(()) };
        self.write_file(&first_path, contents.as_bytes())?;
        paths.try_for_each(|path| {
            fs::hard_link(&first_path, &path).or_else(|_| self.write_file(&path, contents.as_bytes()))
        })
    }

    /// Returns `None` if the blob is missing or does not hash to `digest`.
    fn read_blob(&self, output_name: &str, digest: Digest) -> Option<Bytes> {
        let contents = fs::read(self.blob_path(output_name, digest)).ok()?;
        (Digest::from_content(&contents) == digest).then(|| contents.into())
    }

    /// Whether every blob of `record` exists and has the expected hash.
    pub(super) fn has_valid_blobs(&self, record: &CacheRecord) -> bool {
        record.outputs.iter().all(|(name, digest)| self.read_blob(name, *digest).is_some())
    }

    /// Stores each of `outputs` as a blob, and returns the record that lists them.
    pub(super) fn write_blobs(&self, outputs: StageOutputs, replication_count: usize) -> Result<CacheRecord> {
        let write_blob = |(name, contents): (String, Bytes)| {
            let digest = Digest::from_content(&contents);
            self.write_file(&self.blob_path(&name, digest), &contents)?;
            Ok((name.into(), digest))
        };
        Ok(CacheRecord { replication_count, outputs: outputs.into_iter().map(write_blob).collect::<Result<_>>()? })
    }

    /// Atomically writes `contents` to `path`, which is inside the cache, unless the file is already identical.
    pub(super) fn write_file(&self, path: &Path, contents: &[u8]) -> Result<()> {
        if fs::read(path).is_ok_and(|existing| existing == contents) {
            return Ok(());
        }
        let directory = path.parent().unwrap_or(self.directory());
        let write_atomically = || -> io::Result<()> {
            // `File::create_new` applies the umask, whereas a default temporary file would have mode 0600.
            let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
            file.as_file_mut().write_all(contents)?;
            file.persist(path)?;
            Ok(())
        };
        match write_atomically() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir_all(directory).and_then(|()| write_atomically())
            }
            result => result,
        }
        .with_context(|| format!("cannot write to the cache in {}", self.directory().display()))
    }
}

/// A stage's result in the cache. Its outputs are read lazily.
#[derive(Debug)]
pub struct CachedResult {
    cache: Cache,
    record: Arc<CacheRecord>,
    is_corrupt: AtomicBool,
}

impl CachedResult {
    pub(super) fn new(cache: &Cache, record: Arc<CacheRecord>) -> Self {
        Self { cache: cache.clone(), record, is_corrupt: AtomicBool::new(false) }
    }

    /// The sorted names of the outputs.
    pub fn output_names(&self) -> impl Iterator<Item = &str> {
        self.record.outputs.iter().map(|(name, _)| &**name)
    }

    /// Whether the result has an output called `name`.
    pub fn has_output(&self, name: &str) -> bool {
        self.output_names().contains(name)
    }

    /// Reads the output called `name`. If its blob is corrupt, the engine recomputes it and retries the calling stage.
    pub fn read_output(&self, name: &str) -> Result<Bytes> {
        let entry = self.record.outputs.iter().find(|(output_name, _)| &**output_name == name);
        let &(_, digest) = entry.with_context(|| format!("an input stage has no output called {name}"))?;
        self.cache.read_blob(name, digest).ok_or_else(|| {
            self.is_corrupt.store(true, Ordering::Relaxed);
            let path = self.cache.blob_path(name, digest);
            anyhow!("the cache file {} is corrupt or missing; rerun the command to recompute it", path.display())
        })
    }

    /// Reads every output.
    pub fn read_all_outputs(&self) -> Result<StageOutputs> {
        self.output_names().map(|name| Ok((name.to_owned(), self.read_output(name)?))).collect()
    }

    /// Whether `read_output` has encountered a corrupt or missing blob.
    pub(super) fn is_corrupt(&self) -> bool {
        self.is_corrupt.load(Ordering::Relaxed)
    }
}
