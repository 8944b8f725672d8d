//! The command-line arguments that several commands have in common.

use std::collections::HashMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::error::{CliError, CliResult, ErrorStatus};
use super::globs::expand_globs;
use super::study_outputs::parse_input_digests;
use crate::engine::{Cache, DirectoryClaim};
use crate::plan::{self, Plan};
use crate::spec::{self, Study};

const MAX_THREAD_COUNT: usize = 4096;

#[derive(Args)]
pub(super) struct OutputArgs {
    /// The output directory. It contains one subdirectory for each study, and the cache in DIR/.cache
    #[arg(long = "out", value_name = "DIR", default_value = "outputs")]
    pub output_directory: PathBuf,
}

impl OutputArgs {
    /// Opens the cache without creating it.
    pub fn open_cache(&self) -> Cache {
        Cache::from_output_directory(&self.output_directory)
    }

    /// Opens the cache for writing, and creates its directory if necessary.
    pub fn create_cache(&self) -> CliResult<Cache> {
        if let Some(file) = self.output_directory.ancestors().find(|path| path.is_file()) {
            let error = anyhow!("{} is a file, but --out requires a directory", file.display());
            return Err(CliError::InvalidInput(error));
        }
        let cache = self.open_cache();
        cache.create_directory()?;
        Ok(cache)
    }

    pub fn study_directory(&self, study: &Study) -> PathBuf {
        self.output_directory.join(&study.name)
    }

    /// Fails if the study's directory belongs to another spec.
    pub fn claim_directory(&self, study: &Study) -> CliResult<DirectoryClaim> {
        DirectoryClaim::new(&self.output_directory, &study.name, &study.input_paths[0], parse_input_digests(study)?)
            .map_err(CliError::InvalidInput)
    }
}

#[derive(Args)]
pub(super) struct ThreadArgs {
    /// The number of threads. Results do not depend on it [default: the number of cores]
    #[arg(long = "jobs", short = 'j', value_name = "N", value_parser = parse_thread_count)]
    pub thread_count: Option<NonZeroUsize>,
}

fn parse_thread_count(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_THREAD_COUNT);
    count.ok_or_else(|| format!("expected an integer from 1 to {MAX_THREAD_COUNT}"))
}

impl ThreadArgs {
    pub fn start_thread_pool(&self) -> CliResult {
        // For rayon, 0 selects the number of cores.
        let thread_count = self.thread_count.map_or(0, NonZeroUsize::get);
        Ok(rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global()?)
    }
}

#[derive(Args)]
pub(super) struct OverrideArgs {
    /// Override a value in the spec, such as --set tests.lr.adjust=holm. May be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub assignments: Vec<String>,
}

impl OverrideArgs {
    /// Loads the spec at `spec_path` with the overrides applied, or prints its errors.
    pub fn load_study(&self, spec_path: &Path) -> CliResult<Arc<Study>> {
        spec::load_study(spec_path, &self.assignments).map(Arc::new).map_err(|errors| {
            print_stderr!("error: {errors}");
            CliError::AlreadyPrinted(ErrorStatus::InvalidInput)
        })
    }
}

#[derive(Args)]
pub(super) struct SpecArgs {
    /// The spec files, or glob patterns such as studies/*.yaml
    #[arg(required = true, value_name = "SPEC")]
    patterns: Vec<PathBuf>,
    #[command(flatten)]
    pub overrides: OverrideArgs,
}

impl SpecArgs {
    /// Validates every spec and its data, and builds one plan for all studies.
    pub fn build_plan(&self) -> CliResult<Plan> {
        let paths = expand_globs(&self.patterns).map_err(CliError::InvalidInput)?;
        let paths = deduplicate_spec_paths(&paths).map_err(CliError::InvalidInput)?;
        // Load every spec before failing, so that the errors of all specs are printed.
        let results: Vec<_> = paths.into_iter().map(|path| self.overrides.load_study(path)).collect();
        let studies: Vec<_> = results.into_iter().collect::<CliResult<_>>()?;
        plan::build_plan(&studies).map_err(CliError::from_invalid_input)
    }
}

/// Removes repeated paths of one file. Fails if the stems of two different files are equal, ignoring case.
fn deduplicate_spec_paths(paths: &[PathBuf]) -> Result<Vec<&Path>> {
    let (mut path_by_stem, mut unique_paths) = (HashMap::<String, &Path>::new(), Vec::new());
    for path in paths {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        match path_by_stem.insert(stem, path) {
            None => unique_paths.push(path.as_path()),
            Some(previous_path) => ensure!(
                fs::canonicalize(previous_path).ok() == fs::canonicalize(path).ok(),
                "{} and {} would write to the same directory, because a study is named after its spec file; rename \
                 one of them",
                previous_path.display(),
                path.display()
            ),
        }
    }
    Ok(unique_paths)
}
