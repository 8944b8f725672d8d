//! Exports cache entries to a tar archive, called a pack, and imports them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::cache::{CacheArea, CacheRecord, parse_file_digest};
use super::{Cache, Digest, DiskUsage, SourceScope, StageGraph, StageId};

/// The last entry of a pack. Its absence reveals a truncated archive.
const TRAILER_NAME: &str = "difstudy-pack.json";
const FORMAT_VERSION: u32 = 1;
const INVALID_PACK_MESSAGE: &str = "the file is corrupt, or was not created by `difstudy cache pack`";

#[derive(Serialize, Deserialize)]
struct PackTrailer {
    format_version: u32,
    #[serde(rename = "statistics")]
    statistics_fingerprint: String,
}

pub struct PackSummary {
    /// The number of stages whose results were packed.
    pub stage_count: usize,
    pub usage: DiskUsage,
    /// The cached stages that contain person-level data, whether or not they were packed.
    pub person_data_stages: Vec<StageId>,
}

pub struct UnpackSummary {
    pub usage: DiskUsage,
    /// Whether the pack has this program's statistics fingerprint. If not, none of its keys will match.
    pub has_same_fingerprint: bool,
}

impl Cache {
    /// Writes the cached results of `targets` and their transitive inputs to a new pack at `pack_path`.
    pub(crate) fn export_pack(
        &self,
        graph: &StageGraph,
        targets: &[StageId],
        includes_person_data: bool,
        pack_path: &Path,
    ) -> Result<PackSummary> {
        let mut paths_by_stage = self.list_reachable_files(graph, targets);
        ensure!(
            !paths_by_stage.is_empty(),
            "the cache {} has no results for these specs; run them first",
            self.directory().display()
        );
        let person_data_stages =
            paths_by_stage.iter().map(|&(id, _)| id).filter(|&id| graph[id].has_person_data).collect();
        paths_by_stage.retain(|&(id, _)| includes_person_data || !graph[id].has_person_data);
        let stage_count = paths_by_stage.len();
        let paths = paths_by_stage.into_iter().flat_map(|(_, paths)| paths).collect();
        let usage =
            self.write_archive(paths, pack_path).with_context(|| format!("cannot write {}", pack_path.display()))?;
        Ok(PackSummary { stage_count, usage, person_data_stages })
    }

    fn write_archive(&self, entry_paths: BTreeSet<PathBuf>, pack_path: &Path) -> Result<DiskUsage> {
        ensure!(pack_path.symlink_metadata().is_err(), "the file already exists; delete it or choose another name");
        let directory = pack_path.parent().unwrap_or(Path::new(""));
        let file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
        let mut archive = tar::Builder::new(BufWriter::new(file.as_file()));
        let mut append_entry = |name: &Path, contents: &[u8]| {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, contents)
        };
        let mut usage = DiskUsage::default();
        for path in entry_paths {
            let name = path.strip_prefix(self.directory())?;
            // A missing or corrupt entry is skipped. It is a cache miss for the recipient, as it is locally.
            if let Ok(contents) = fs::read(&path)
                && self.resolve_verified_entry(name, &contents).is_some()
            {
                append_entry(name, &contents)?;
                usage.add_file(contents.len() as u64);
            }
        }
        let statistics_fingerprint = SourceScope::Statistics.fingerprint().into();
        let trailer = PackTrailer { format_version: FORMAT_VERSION, statistics_fingerprint };
        append_entry(Path::new(TRAILER_NAME), &serde_json::to_vec(&trailer)?)?;
        archive.into_inner()?.flush()?;
        file.as_file().sync_all()?;
        file.persist_noclobber(pack_path)?;
        Ok(usage)
    }

    /// Adds the entries of the pack at `pack_path` to this cache.
    pub(crate) fn import_pack(&self, pack_path: &Path) -> Result<UnpackSummary> {
        self.read_archive(pack_path).with_context(|| format!("cannot unpack {}", pack_path.display()))
    }

    fn read_archive(&self, pack_path: &Path) -> Result<UnpackSummary> {
        let mut usage = DiskUsage::default();
        for entry in tar::Archive::new(BufReader::new(File::open(pack_path)?)).entries()? {
            // The error of the `tar` crate is discarded, because it quotes the invalid bytes.
            let mut entry =
                entry.ok().filter(|entry| entry.header().entry_type().is_file()).context(INVALID_PACK_MESSAGE)?;
            let (name, mut contents) = (entry.path()?.into_owned(), Vec::new());
            entry.read_to_end(&mut contents)?;
            if name == Path::new(TRAILER_NAME) {
                let PackTrailer { format_version, statistics_fingerprint } =
                    serde_json::from_slice(&contents).context(INVALID_PACK_MESSAGE)?;
                ensure!(
                    format_version == FORMAT_VERSION,
                    "format_version is {format_version}, but this version of difstudy supports only {FORMAT_VERSION}"
                );
                let has_same_fingerprint = statistics_fingerprint == SourceScope::Statistics.fingerprint();
                return Ok(UnpackSummary { usage, has_same_fingerprint });
            }
            self.write_file(&self.resolve_verified_entry(&name, &contents).context(INVALID_PACK_MESSAGE)?, &contents)?;
            usage.add_file(contents.len() as u64);
        }
        bail!(INVALID_PACK_MESSAGE)
    }

    /// Returns the cache path of a record or blob, or `None` if `contents` do not match the digest in `entry_name`.
    ///
    /// The path is derived from the digest, so an archive cannot write outside the cache.
    fn resolve_verified_entry(&self, entry_name: &Path, contents: &[u8]) -> Option<PathBuf> {
        let digest = parse_file_digest(entry_name)?;
        if entry_name.starts_with(CacheArea::Records.directory_name()) {
            CacheRecord::parse_verified(digest, contents).map(|_| self.record_path(digest))
        } else {
            (Digest::from_content(contents) == digest).then(|| self.blob_path(&entry_name.to_string_lossy(), digest))
        }
    }
}
