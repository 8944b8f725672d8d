//! `difstudy cache`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use indicatif::DecimalBytes;
use itertools::Itertools;

use super::arguments::{OutputArgs, SpecArgs};
use super::error::{CliError, CliResult};
use super::format_count;
use super::study_outputs::collect_targets;
use crate::engine::{Cache, DiskUsage};
use crate::plan::Plan;

/// Measure, prune, pack or unpack the cache
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  difstudy cache size
  difstudy cache prune studies/*.yaml
  difstudy cache pack study.yaml --to study.tar
  difstudy cache unpack study.tar")]
pub(super) enum CacheCommand {
    /// Print the disk usage of the cache
    Size {
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Delete the cached results that none of these specs uses
    Prune {
        #[command(flatten)]
        specs: SpecArgs,
        #[command(flatten)]
        output: OutputArgs,
        /// Print the size of the unused results without deleting them
        #[arg(long)]
        dry_run: bool,
    },
    /// Write the cached results of these specs to a tar archive, for example for a reviewer
    Pack {
        #[command(flatten)]
        specs: SpecArgs,
        #[command(flatten)]
        output: OutputArgs,
        /// The tar archive to create
        #[arg(long = "to", value_name = "FILE")]
        pack_path: PathBuf,
        /// Include the results that contain person-level data, such as scores
        #[arg(long = "personal")]
        includes_person_data: bool,
    },
    /// Add the results in an archive to the cache
    Unpack {
        /// An archive created by `difstudy cache pack`
        #[arg(value_name = "FILE")]
        pack_path: PathBuf,
        #[command(flatten)]
        output: OutputArgs,
    },
}

impl CacheCommand {
    pub fn execute(self) -> CliResult {
        match self {
            Self::Size { output } => print_cache_size(&output.open_cache()),
            Self::Prune { specs, output, dry_run } => prune_cache(&output.open_cache(), &specs.build_plan()?, dry_run),
            Self::Pack { specs, output, pack_path, includes_person_data } => {
                pack_cache(&output.open_cache(), &specs.build_plan()?, includes_person_data, &pack_path)
            }
            Self::Unpack { pack_path, output } => unpack_cache(&output.create_cache()?, &pack_path),
        }
    }
}

fn print_cache_size(cache: &Cache) -> CliResult {
    print_stdout!("{}: {}", cache.directory().display(), format_disk_usage(cache.measure_disk_usage()?));
    Ok(())
}

fn prune_cache(cache: &Cache, plan: &Plan, is_dry_run: bool) -> CliResult {
    let study_names = plan.studies.iter().map(|planned| planned.study.name.as_str()).collect_vec();
    let garbage = cache.collect_garbage(&plan.graph, &collect_targets(plan), &study_names, is_dry_run)?;
    print_stdout!("{} {}.", if is_dry_run { "Would delete" } else { "Deleted" }, format_disk_usage(garbage));
    Ok(())
}

fn pack_cache(cache: &Cache, plan: &Plan, includes_person_data: bool, pack_path: &Path) -> CliResult {
    let summary = cache.export_pack(&plan.graph, &collect_targets(plan), includes_person_data, pack_path)?;
    let stage_count = format_count(summary.stage_count, "stage");
    print_stdout!("Packed {stage_count} into {}: {}.", pack_path.display(), format_disk_usage(summary.usage));
    if summary.person_data_stages.is_empty() {
        return Ok(());
    }
    if includes_person_data {
        print_stdout!("The archive CONTAINS PERSON-LEVEL DATA, and must be protected like the data files:");
    } else {
        print_stdout!("These stages contain person-level data and were excluded (--personal includes them):");
    }
    let family_names = summary.person_data_stages.iter().map(|&id| plan.graph[id].to_string()).unique();
    family_names.for_each(|name| print_stdout!("  {name}"));
    Ok(())
}

fn unpack_cache(cache: &Cache, pack_path: &Path) -> CliResult {
    let summary = cache.import_pack(pack_path).map_err(CliError::InvalidInput)?;
    print_stdout!("Unpacked {} into {}.", format_disk_usage(summary.usage), cache.directory().display());
    if !summary.has_same_fingerprint {
        print_stdout!("A different version of difstudy computed these results, so they will not be reused.");
    }
    Ok(())
}

fn format_disk_usage(usage: DiskUsage) -> String {
    format!("{} in {}", DecimalBytes(usage.byte_count), format_count(usage.file_count, "file"))
}
