//! `manifest.json`, which records the inputs and outputs of a study's directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use super::{Digest, StageOutputs};

const FORMAT_VERSION: u32 = 1;

/// The record of one study's run. It contains no timestamp, host name or absolute path, so it is reproducible.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    program: String,
    /// The version of difstudy that wrote the manifest.
    pub program_version: String,
    /// The seed from which all random streams derive, if the study has one.
    seed: Option<u64>,
    /// The spec, with all defaults resolved.
    pub spec: Value,
    hash_function: String,
    /// The hash of each input file, by its path relative to the spec.
    pub inputs: BTreeMap<String, Digest>,
    /// The hash of each output file except the manifest, by its path relative to the study's directory.
    pub outputs: BTreeMap<String, Digest>,
    /// The hash of the manifest without this field, which detects manual edits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checksum: Option<Digest>,
}

impl Manifest {
    pub const FILE_NAME: &str = "manifest.json";

    pub fn new(seed: Option<u64>, spec: Value, inputs: BTreeMap<String, Digest>, outputs: &StageOutputs) -> Self {
        let manifest = Self {
            format_version: FORMAT_VERSION,
            program: env!("CARGO_PKG_NAME").into(),
            program_version: env!("CARGO_PKG_VERSION").into(),
            seed,
            spec,
            hash_function: "blake3".into(),
            inputs,
            outputs: outputs.iter().map(|(name, bytes)| (name.clone(), Digest::from_content(bytes))).collect(),
            checksum: None,
        };
        Self { checksum: Some(manifest.compute_checksum()), ..manifest }
    }

    /// Reads and validates the manifest in `study_directory`.
    pub fn from_directory(study_directory: &Path) -> Result<Self> {
        let path = study_directory.join(Self::FILE_NAME);
        let parse_file = || {
            let json: Value = serde_json::from_slice(&fs::read(&path)?)?;
            let version = &json["format_version"];
            ensure!(
                version == FORMAT_VERSION,
                "format_version is {version}, but this version of difstudy supports only {FORMAT_VERSION}"
            );
            let manifest = Self::deserialize(json)?;
            manifest.outputs.keys().try_for_each(|name| validate_output_name(name))?;
            Ok(manifest)
        };
        parse_file().with_context(|| format!("cannot read {}", path.display()))
    }

    fn compute_checksum(&self) -> Digest {
        Digest::from_content(&Self { checksum: None, ..self.clone() }.to_bytes())
    }

    /// Whether the checksum matches the other fields. A manifest without a checksum is valid.
    pub(super) fn has_valid_checksum(&self) -> bool {
        self.checksum.is_none_or(|checksum| checksum == self.compute_checksum())
    }

    /// Reads the listed outputs from `study_directory`, omitting unreadable files.
    pub fn read_outputs(&self, study_directory: &Path) -> StageOutputs {
        let read_output = |name: &String| Some((name.clone(), fs::read(study_directory.join(name)).ok()?.into()));
        self.outputs.keys().filter_map(read_output).collect()
    }

    /// Returns the sorted relative paths of the files in `study_directory` that the manifest does not list.
    pub fn find_unlisted_files(&self, study_directory: &Path) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in WalkDir::new(study_directory).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let relative_path = entry.path().strip_prefix(study_directory)?;
            let name = relative_path.iter().map(|component| component.to_string_lossy()).join("/");
            if !entry.file_type().is_dir() && name != Self::FILE_NAME && !self.outputs.contains_key(&name) {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Serializes the manifest as the contents of its file.
    pub fn to_bytes(&self) -> Bytes {
        (serde_json::to_string_pretty(self).expect("all map keys are strings") + "\n").into()
    }
}

/// Fails if `name` would resolve to a path outside the study's directory.
pub(super) fn validate_output_name(name: &str) -> Result<()> {
    let is_contained = Path::new(name).components().all(|component| matches!(component, Component::Normal(_)));
    ensure!(
        is_contained && !name.is_empty(),
        "the output name {name:?} is not a relative path inside the study's directory"
    );
    Ok(())
}
