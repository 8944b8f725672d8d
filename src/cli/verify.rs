//! `difstudy verify`.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;
use tempfile::TempDir;

use super::arguments::{OutputArgs, SpecArgs, ThreadArgs};
use super::compare::{DEFAULT_TOLERANCE, DifferenceKind, DifferenceList};
use super::error::{CliResult, require_success};
use super::study_outputs::{build_manifest, print_stage_failures, read_output_table, read_target_outputs};
use super::{format_count, replace_control_characters};
use crate::dif::results::{BlockRow, TableRow};
use crate::engine::{Cache, Digest, Engine, Manifest, RunScope, StageGraph, StageId, StageOutputs};
use crate::plan::{self, PlannedStudy};
use crate::tables::{format_table_path, schemas};

/// Contains the temporary cache of the recomputation. It may have person-level data, so the signal handler removes it.
static TEMP_CACHE_DIRECTORY: Mutex<Option<TempDir>> = Mutex::new(None);

pub(super) fn remove_temp_cache() {
    TEMP_CACHE_DIRECTORY.lock().unwrap_or_else(PoisonError::into_inner).take();
}

/// Recompute studies without the cache, and compare the results with the stored outputs
#[derive(Args)]
#[command(after_help = "\
Flags, counts and text must match exactly. Other numbers must match within 1e-6 (a relative tolerance above 1).
Each difference is printed as stored -> recomputed. The exit status is 1 if there is any difference.

Examples:
  difstudy verify studies/*.yaml
  difstudy verify power.yaml --sample=10")]
pub(super) struct VerifyCommand {
    #[command(flatten)]
    specs: SpecArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    threads: ThreadArgs,
    /// Recompute only a random sample of this many blocks of replications [default: 20]
    #[arg(long, value_name = "BLOCKS", num_args = 0..=1, default_missing_value = "20")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Draw the same sample as the run that printed this seed
    #[arg(long, value_name = "SEED", requires = "sample")]
    sample_seed: Option<u64>,
    /// List every difference, instead of the first 20 of each kind in each file
    #[arg(long = "all")]
    lists_all: bool,
}

impl VerifyCommand {
    pub fn execute(self) -> CliResult {
        self.threads.start_thread_pool()?;
        let plan = self.specs.build_plan()?;
        let read_manifest = |planned: &PlannedStudy| {
            Manifest::from_directory(&self.output.study_directory(&planned.study))
                .context("there are no outputs to verify; run the study first, or pass the output directory with --out")
        };
        let manifests: Vec<Manifest> = plan.studies.iter().map(read_manifest).collect::<Result<_>>()?;

        let temp_directory = tempfile::tempdir().context("cannot create a temporary directory")?;
        let engine = Engine::new(Cache::new(temp_directory.path())).with_progress();
        *TEMP_CACHE_DIRECTORY.lock().unwrap_or_else(PoisonError::into_inner) = Some(temp_directory);
        let result = plan.studies.iter().zip(&manifests).try_fold(true, |are_all_verified, (planned, manifest)| {
            self.verify_study(&engine, &plan.graph, planned, manifest)
                .map(|is_verified| are_all_verified && is_verified)
        });
        remove_temp_cache();
        require_success(result?)
    }

    /// Prints the differences of one study, and returns whether there are none.
    fn verify_study(
        &self,
        engine: &Engine,
        graph: &StageGraph,
        planned: &PlannedStudy,
        manifest: &Manifest,
    ) -> Result<bool> {
        let (study, mut differences) = (&planned.study, DifferenceList::default());
        let study_directory = self.output.study_directory(study);
        let mut stored_outputs = manifest.read_outputs(&study_directory);
        check_output_digests(manifest, &stored_outputs, &mut differences);
        let user_files = check_unlisted_files(manifest, &study_directory, &mut differences)?;
        let print_details = |differences: &DifferenceList| {
            differences.print_differences(self.lists_all);
            for name in &user_files {
                print_stdout!("  {}: not in the manifest, so not verified", replace_control_characters(name));
            }
        };
        differences.compare_inputs(manifest, &build_manifest(study, &StageOutputs::new())?);

        let blocks = read_output_table(&stored_outputs, BlockRow::SCHEMA.name);
        let sample = self.sample.zip(blocks.filter(|blocks| blocks.row_count() > 0));
        let depends_on_blocks =
            |target: StageId| graph.collect_upstream(&[target]).iter().any(|&id| graph[id].is_block());
        let mut targets = planned.target_stages.clone();
        targets.retain(|&target| sample.is_none() || !depends_on_blocks(target));
        let outcome = engine.run_stages(graph, &targets, RunScope::All)?;
        print_stage_failures(graph, &outcome);
        let Some(mut recomputed_outputs) = read_target_outputs(&outcome, &targets)? else {
            print_stdout!("{}: could not be recomputed", study.name);
            print_details(&differences);
            return Ok(false);
        };

        let mut coverage = format!("{} recomputed", format_count(recomputed_outputs.len(), "file"));
        if let Some((requested_size, blocks)) = &sample {
            let sample_size = blocks.row_count().min(*requested_size as usize);
            let seed = self.sample_seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000);
            for description in plan::recheck_blocks(study, blocks, sample_size, seed)? {
                differences.add_difference(
                    DifferenceKind::Number,
                    &format_table_path(BlockRow::SCHEMA.name),
                    description,
                );
            }
            let block_count = format_count(blocks.row_count(), "block");
            coverage = format!("{sample_size} of {block_count} and {coverage}; --sample-seed {seed}");
            stored_outputs.retain(|name, _| recomputed_outputs.contains_key(name));
        }
        // `check_output_digests` has already reported the missing files.
        recomputed_outputs.retain(|name, _| stored_outputs.contains_key(name) || !manifest.outputs.contains_key(name));
        differences.compare_outputs(&stored_outputs, &recomputed_outputs, DEFAULT_TOLERANCE);

        if differences.is_empty() {
            print_stdout!("{}: verified ({coverage})", study.name);
        } else {
            let difference_count = format_count(differences.len(), "difference");
            print_stdout!("{}: {difference_count}, stored -> recomputed ({coverage})", study.name);
        }
        print_details(&differences);
        let (stored_version, current_version) = (&manifest.program_version, env!("CARGO_PKG_VERSION"));
        if !differences.is_empty() && stored_version != current_version {
            print_stdout!("  difstudy {stored_version} wrote these outputs; the current version is {current_version}.");
        }
        Ok(differences.is_empty())
    }
}

/// Adds a difference for each output that is missing from `stored_outputs` or does not match its hash in `manifest`.
fn check_output_digests(manifest: &Manifest, stored_outputs: &StageOutputs, differences: &mut DifferenceList) {
    for (name, expected_digest) in &manifest.outputs {
        let description = match stored_outputs.get(name) {
            None => "the file is missing",
            Some(contents) if Digest::from_content(contents) == *expected_digest => continue,
            Some(_) => "the file was modified after difstudy wrote it",
        };
        differences.add_difference(DifferenceKind::File, name, description.into());
    }
}

/// Adds a difference for each unlisted file that has the path of a result table, and returns the other unlisted files.
fn check_unlisted_files(
    manifest: &Manifest,
    study_directory: &Path,
    differences: &mut DifferenceList,
) -> Result<Vec<String>> {
    let mut names = manifest.find_unlisted_files(study_directory)?;
    for name in names.extract_if(.., |name| is_result_table_path(name)) {
        differences.add_difference(
            DifferenceKind::File,
            &name,
            "not in the manifest, but named like a result table".into(),
        );
    }
    Ok(names)
}

/// Whether difstudy writes a result table to `relative_path` for some spec.
fn is_result_table_path(relative_path: &str) -> bool {
    let Some((stem, "csv" | "parquet")) = relative_path.strip_prefix("tables/").and_then(|name| name.rsplit_once('.'))
    else {
        return false;
    };
    schemas::ALL.iter().map(|schema| schema.name).contains(stem)
        || stem.starts_with("summary_")
        || stem.starts_with("published_")
}
