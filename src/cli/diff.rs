//! `difstudy diff`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::EitherOrBoth;

use super::compare::{DEFAULT_TOLERANCE, DifferenceList, join_by_key};
use super::error::{CliError, CliResult, require_success};
use super::format_count;
use crate::engine::Manifest;

/// Compare two sets of outputs, and list changed flags first
#[derive(Args)]
#[command(after_help = "\
The exit status is 0 if the outputs match, and 1 if they differ.

Example:
  difstudy run study.yaml --out holm --set tests.lr.adjust=holm
  difstudy diff outputs/study holm/study")]
pub(super) struct DiffCommand {
    /// A study's directory, or an output directory that contains studies
    old: PathBuf,
    /// A directory of the same kind as OLD
    new: PathBuf,
    /// The maximum difference between matching numbers: absolute up to a magnitude of 1, and relative above it
    #[arg(long, default_value_t = DEFAULT_TOLERANCE, value_parser = parse_tolerance)]
    tolerance: f64,
    /// List every difference, instead of the first 20 of each kind in each file
    #[arg(long = "all")]
    lists_all: bool,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..f64::INFINITY).contains(value))
        .ok_or("expected a finite, nonnegative number")
}

impl DiffCommand {
    pub fn execute(self) -> CliResult {
        require_success(self.compare_directories().map_err(CliError::InvalidInput)?)
    }

    /// Prints the differences, and returns whether there are none.
    fn compare_directories(&self) -> Result<bool> {
        match (is_study_directory(&self.old), is_study_directory(&self.new)) {
            (true, true) => return self.compare_study(&self.old, &self.new),
            (false, false) => {}
            _ => bail!("only one of {} and {} is a study's directory", self.old.display(), self.new.display()),
        }
        let mut are_all_equal = true;
        for (_, pair) in join_by_key(&list_study_directories(&self.old)?, &list_study_directories(&self.new)?) {
            are_all_equal &= match pair {
                EitherOrBoth::Both(old_directory, new_directory) => self.compare_study(old_directory, new_directory)?,
                EitherOrBoth::Left(unmatched) | EitherOrBoth::Right(unmatched) => {
                    print_stdout!("{} has no counterpart in the other directory.", unmatched.display());
                    false
                }
            };
        }
        Ok(are_all_equal)
    }

    fn compare_study(&self, old_directory: &Path, new_directory: &Path) -> Result<bool> {
        let (old, new) = (Manifest::from_directory(old_directory)?, Manifest::from_directory(new_directory)?);
        let mut differences = DifferenceList::default();
        differences.compare_inputs(&old, &new);
        differences.compare_outputs(&old.read_outputs(old_directory), &new.read_outputs(new_directory), self.tolerance);
        let summary = if differences.is_empty() {
            "no differences".into()
        } else {
            format_count(differences.len(), "difference")
        };
        print_stdout!("{} -> {}: {summary}", old_directory.display(), new_directory.display());
        differences.print_differences(self.lists_all);
        Ok(differences.is_empty())
    }
}

fn is_study_directory(directory: &Path) -> bool {
    directory.join(Manifest::FILE_NAME).is_file()
}

/// Returns the study directories in `output_directory`, by name.
fn list_study_directories(output_directory: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let studies: BTreeMap<_, _> = fs::read_dir(output_directory)
        .with_context(|| format!("cannot read the directory {}", output_directory.display()))?
        .flatten()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
        .filter(|(name, path)| !name.starts_with('.') && is_study_directory(path))
        .collect();
    ensure!(
        !studies.is_empty(),
        "neither {} nor any of its subdirectories contains a {}",
        output_directory.display(),
        Manifest::FILE_NAME
    );
    Ok(studies)
}
