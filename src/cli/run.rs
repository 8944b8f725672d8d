//! `difstudy run`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use itertools::Itertools;

use super::arguments::{OutputArgs, SpecArgs, ThreadArgs};
use super::conclusion::StudyConclusion;
use super::error::{CliError, CliResult, ErrorStatus, require_success};
use super::format_count;
use super::overwrite::{InputFiles, list_known_outputs};
use super::study_outputs::{build_manifest, collect_targets, print_stage_failures, read_target_outputs};
use super::timings::{ensure_replaceable, write_timings};
use crate::engine::{
    Cache, Engine, PublishReport, RunHistory, RunOutcome, RunScope, SbatchOptions, Shard, SlurmSubmitter, StageGraph,
    StageId, StageState, publish_outputs,
};
use crate::plan::{Plan, PlannedStudy};

/// Run studies, and write their tables and reports
#[derive(Args)]
#[command(after_help = "\
Examples:
  difstudy run studies/*.yaml
  difstudy run power.yaml --out trial --set data.design.simulate.replications=50
  difstudy run power.yaml --slurm 20 -- --partition=short --time=30")]
pub(super) struct RunCommand {
    #[command(flatten)]
    specs: SpecArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    threads: ThreadArgs,
    /// Write the wall time of each computed stage to this CSV file
    #[arg(long, value_name = "FILE", conflicts_with = "slurm")]
    timings: Option<PathBuf>,
    /// Submit the simulations to Slurm as an array of N tasks, followed by a job that gathers their results
    #[arg(long, value_name = "N", group = "scope", help_heading = "Clusters")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    slurm: Option<u32>,
    /// Compute only shard I of N of the simulations, and store it in the cache. I starts at 1
    #[arg(long, value_name = "I/N", group = "scope", help_heading = "Clusters")]
    shard: Option<Shard>,
    /// Complete the studies from their shards. Missing replications are reported, and not computed
    #[arg(long, group = "scope", help_heading = "Clusters")]
    gather: bool,
    /// Options for sbatch, such as --partition=short
    #[arg(last = true, value_name = "SBATCH_OPTION", requires = "slurm", help_heading = "Clusters")]
    sbatch_arguments: Vec<OsString>,
}

impl RunCommand {
    pub fn execute(self) -> CliResult {
        let start = Instant::now();
        self.threads.start_thread_pool()?;
        let cpu_option = self.threads.thread_count.map(|count| OsString::from(format!("--cpus-per-task={count}")));
        let sbatch_options = SbatchOptions::parse(cpu_option.into_iter().chain(self.sbatch_arguments.clone()))
            .map_err(CliError::InvalidInput)?;
        let plan = self.specs.build_plan()?;
        self.validate_output_paths(&plan).map_err(CliError::InvalidInput)?;
        for planned in &plan.studies {
            self.output.claim_directory(&planned.study)?;
        }
        let engine = Engine::new(self.output.create_cache()?).with_progress();
        if let Some(shard_count) = self.slurm {
            return Ok(self.submit_to_slurm(&engine, &plan, shard_count as usize, sbatch_options)?);
        }
        let scope = self.shard.map_or(if self.gather { RunScope::Gather } else { RunScope::All }, RunScope::Shard);
        let targets = collect_targets(&plan);
        let outcome = engine.run_stages(&plan.graph, &targets, scope)?;
        let stages = plan.graph.collect_upstream(&targets);
        print_stage_failures(&plan.graph, &outcome);
        print_missing_replications(&plan.graph, &stages, &outcome);

        let mut is_success = outcome.failures.is_empty();
        if self.shard.is_none() {
            for planned in &plan.studies {
                if let Err(error) = self.publish_study(engine.cache(), &plan, planned, &outcome) {
                    _ = error.print_error();
                    is_success = false;
                }
            }
        }
        let stage_counts = format_stage_counts(&stages, &outcome, scope);
        print_stdout!("Stages: {stage_counts} ({:.1} s)", start.elapsed().as_secs_f64());
        if let Some(path) = &self.timings {
            write_timings(path, &plan.graph, &outcome).with_context(|| format!("cannot write {}", path.display()))?;
        }
        require_success(is_success)
    }

    /// Fails if an output path that is known before computing would overwrite an input or a user file.
    fn validate_output_paths(&self, plan: &Plan) -> Result<()> {
        let inputs = InputFiles::new(plan);
        let studies = plan.studies.iter().map(|planned| &planned.study);
        let output_paths =
            studies.flat_map(|study| list_known_outputs(study, &self.output.study_directory(study))).collect_vec();
        output_paths.iter().try_for_each(|path| inputs.ensure_not_input(path, "--out"))?;
        let Some(timings_path) = &self.timings else { return Ok(()) };
        inputs.ensure_not_input(timings_path, "--timings file")?;
        let absolute_path = path::absolute(timings_path)?;
        ensure!(
            !output_paths.iter().flat_map(path::absolute).contains(&absolute_path),
            "--timings {} is also an output of the study; choose another file",
            timings_path.display()
        );
        ensure_replaceable(timings_path)
    }

    /// Writes one study's directory, and prints its conclusion.
    fn publish_study(&self, cache: &Cache, plan: &Plan, planned: &PlannedStudy, outcome: &RunOutcome) -> CliResult {
        let (study, directory) = (&planned.study, self.output.study_directory(&planned.study));
        let Some(outputs) = read_target_outputs(outcome, &planned.target_stages)? else {
            print_stderr!("{} is incomplete, so {} was not modified.", study.name, directory.display());
            return Err(CliError::AlreadyPrinted(ErrorStatus::Failure));
        };
        // Repeat the checks: all output names are now known, and a concurrent run may have written the directory.
        let inputs = InputFiles::new(plan);
        outputs.keys().try_for_each(|name| inputs.ensure_not_input(&directory.join(name), "--out"))?;
        let claim = self.output.claim_directory(study)?;
        let backup_directory = claim.back_up_unattributed_outputs()?;
        let publish_report = publish_outputs(cache, &directory, outputs.clone(), &build_manifest(study, &outputs)?)?;
        claim.record_owner()?;
        RunHistory::record_run(cache, &study.name, &plan.graph, &planned.target_stages)?;

        print_stdout!("{}", study.name);
        study.notices.iter().for_each(|notice| print_stdout!("  {notice}"));
        let conclusion = StudyConclusion::from_outputs(&outputs)?;
        conclusion.lines.iter().for_each(|line| print_stdout!("  {line}"));
        if let Some(backup_directory) = backup_directory {
            print_stdout!(
                "  Replaced the outputs of another spec, or of an earlier version of this spec. Backup: {}",
                backup_directory.display()
            );
        }
        print_publish_report(&publish_report, &directory);
        for report_name in outputs.keys().filter(|name| name.ends_with(".html")) {
            print_stdout!("  Report: {}", directory.join(report_name).display());
        }
        print_stdout!("  Tables: {}\n", directory.join("tables").display());
        if conclusion.has_only_untested_items {
            print_stderr!("error: no item of {} could be tested. The report lists the reasons.", study.name);
        }
        require_success(!conclusion.has_only_untested_items)
    }

    fn submit_to_slurm(&self, engine: &Engine, plan: &Plan, shard_count: usize, options: SbatchOptions) -> Result<()> {
        let targets = collect_targets(plan);
        let dry_run = engine.find_stale_stages(&plan.graph, &targets);
        let stale_shards: BTreeSet<usize> = Shard::assign_round_robin(&plan.graph, &targets, shard_count)
            .into_iter()
            .filter(|&(id, _)| dry_run.state(id) == StageState::Stale)
            .map(|(_, shard)| shard.number)
            .collect();

        let output_directory = &self.output.output_directory;
        let mut arguments = vec![OsString::from("run"), "--out".into(), output_directory.into()];
        let assignments = &self.specs.overrides.assignments;
        arguments.extend(assignments.iter().map(|assignment| format!("--set={assignment}").into()));
        arguments.extend(plan.studies.iter().map(|planned| OsString::from(&planned.study.input_paths[0])));
        let submitter = SlurmSubmitter::new(engine.cache(), &arguments, options)?;

        let array = if stale_shards.is_empty() {
            print_stdout!("No replication is missing.");
            None
        } else {
            let job = submitter.submit_shards(&stale_shards, shard_count)?;
            print_stdout!("Submitted job {}, an array of {}.", job.id, format_count(stale_shards.len(), "task"));
            Some(job)
        };
        let gather = submitter.submit_gather(array.as_ref())?;
        print_stdout!(
            "Submitted job {}, which gathers the results and writes {}.",
            gather.id,
            output_directory.display()
        );
        print_stdout!("Logs: {}", submitter.log_directory().display());
        ensure!(!gather.has_failed, "job {} failed; see its log for the cause", gather.id);
        Ok(())
    }
}

/// Formats the number of `stages` in each state, such as `3 run, 5 reused, 1 failed`.
fn format_stage_counts(stages: &[StageId], outcome: &RunOutcome, scope: RunScope) -> String {
    let count_stages = |state| stages.iter().filter(|&&id| outcome.state(id) == state).count();
    // In a shard, the stages that are not required include those of other shards, which may not be cached.
    let skipped_count = if matches!(scope, RunScope::Shard(_)) { 0 } else { count_stages(StageState::NotRequired) };
    let reused_count = count_stages(StageState::Reused) + skipped_count;
    let mut text = format!("{} run, {reused_count} reused", count_stages(StageState::Computed));
    for (state, name) in
        [(StageState::Failed, "failed"), (StageState::Missing, "missing"), (StageState::Blocked, "blocked")]
    {
        if let count @ 1.. = count_stages(state) {
            text += &format!(", {count} {name}");
        }
    }
    text
}

fn print_missing_replications(graph: &StageGraph, stages: &[StageId], outcome: &RunOutcome) {
    let mut count_by_family = BTreeMap::<String, usize>::new();
    for &id in stages.iter().filter(|&&id| outcome.state(id) == StageState::Missing) {
        *count_by_family.entry(graph[id].to_string()).or_default() += graph[id].replication_count();
    }
    for (family_name, &count) in &count_by_family {
        print_stderr!("error: {family_name} is missing {}", format_count(count, "replication"));
    }
    if !count_by_family.is_empty() {
        print_stderr!(
            "A shard did not finish, or the spec changed after it ran. Resubmit the study or rerun its shards; only \
             the missing replications will be computed."
        );
    }
}

fn print_publish_report(report: &PublishReport, study_directory: &Path) {
    for file in &report.preserved_files {
        let (original_path, current_path) = (file.original_path.display(), study_directory.join(&file.current_path));
        let cause = if file.is_edited_output { "was edited" } else { "is not in the previous manifest" };
        print_stdout!("  {original_path} {cause}, and is preserved as {}", current_path.display());
    }
    for (path, error) in &report.cleanup_errors {
        print_stderr!("warning: cannot remove the temporary directory {}: {error}", path.display());
    }
}
