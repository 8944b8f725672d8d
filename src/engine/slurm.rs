//! Submits a sharded run to Slurm as a job array and a dependent gather job.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::sbatch_options::ARRAY_VARIABLE;
use super::{Cache, SbatchOptions};

/// Submits jobs that run this program in the current directory.
pub struct SlurmSubmitter {
    /// The job script without its final argument, which is `--shard I/N` or `--gather`.
    script_prefix: Vec<u8>,
    log_directory: PathBuf,
    options: SbatchOptions,
}

/// A job that Slurm has accepted.
pub struct SlurmJob {
    pub id: u64,
    /// The cluster that sbatch selected, if `--clusters` was given.
    cluster: Option<String>,
    /// Whether the job has failed. It can be true only with sbatch's `--wait`.
    pub has_failed: bool,
}

impl SlurmSubmitter {
    /// Creates a submitter whose jobs pass `arguments` to this program.
    pub fn new(cache: &Cache, arguments: &[OsString], options: SbatchOptions) -> Result<Self> {
        let log_directory = std::path::absolute(cache.directory().join("logs"))?;
        fs::create_dir_all(&log_directory).with_context(|| format!("cannot create {}", log_directory.display()))?;
        let script_prefix = build_script_prefix(&env::current_dir()?, &env::current_exe()?, arguments)?;
        Ok(Self { script_prefix, log_directory, options })
    }

    pub fn log_directory(&self) -> &Path {
        &self.log_directory
    }

    /// Submits a job array with one task for each of `shard_numbers`, which range from 1 to `shard_count`.
    pub fn submit_shards(&self, shard_numbers: &BTreeSet<usize>, shard_count: usize) -> Result<SlurmJob> {
        let throttle = self.options.throttle.map(|task_count| format!("%{task_count}")).unwrap_or_default();
        let array = format!("--array={}{throttle}", format_index_ranges(shard_numbers));
        self.submit_job("shard", "%A_%a", &[array], &format!("--shard \"$SLURM_ARRAY_TASK_ID/{shard_count}\""))
    }

    /// Submits the gather job, which starts when every task of `array` has terminated.
    pub fn submit_gather(&self, array: Option<&SlurmJob>) -> Result<SlurmJob> {
        // With `afterok`, a failed task would leave this job pending, and the missing blocks would not be reported.
        let dependency = array.map(|array| format!("--dependency=afterany:{}", array.id));
        // A job id is valid only on the cluster that issued it.
        let cluster = array.and_then(|array| array.cluster.as_ref()).map(|name| format!("--clusters={name}"));
        self.submit_job("gather", "%j", &dependency.into_iter().chain(cluster).collect_vec(), "--gather")
    }

    fn submit_job(
        &self,
        role: &str,
        id_pattern: &str,
        required_options: &[String],
        scope_argument: &str,
    ) -> Result<SlurmJob> {
        let log_pattern = format_log_pattern(&self.log_directory, role, id_pattern);
        // sbatch uses the last occurrence of an option, so the order is defaults, user options, required options.
        let mut sbatch = Command::new("sbatch")
            .args([format!("--job-name=difstudy-{role}"), format!("--output={log_pattern}")])
            .args(["--nodes=1", "--requeue", "--open-mode=append"])
            .args(&self.options.arguments)
            .args(required_options)
            .arg("--parsable")
            .env_remove(ARRAY_VARIABLE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start sbatch; --slurm requires a Slurm submit host")?;
        let script = [&self.script_prefix[..], scope_argument.as_bytes(), b"\n"].concat();
        let write_result = sbatch.stdin.take().context("cannot open the standard input of sbatch")?.write_all(&script);
        let output = sbatch.wait_with_output()?;
        // With `--parsable`, the last line is `JOB_ID` or `JOB_ID;CLUSTER`.
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut fields = stdout.lines().last().unwrap_or_default().split(';').map(str::trim);
        let Some(id) = fields.next().and_then(|id| id.parse().ok()) else {
            bail!(
                "sbatch rejected the {role} job. Check the options after `--`, and that the value of --slurm is \
                 less than MaxArraySize (`scontrol show config`)"
            );
        };
        write_result?;
        Ok(SlurmJob { id, cluster: fields.next().map(str::to_owned), has_failed: !output.status.success() })
    }
}

/// Formats a log path as an sbatch filename pattern.
///
/// sbatch does not expand `%` in a pattern that contains a backslash, so all jobs of one `role` then use one file.
fn format_log_pattern(log_directory: &Path, role: &str, id_pattern: &str) -> String {
    let directory = log_directory.to_string_lossy();
    if directory.contains('\\') {
        format!("{}/{role}.log", directory.replace('\\', "\\\\"))
    } else {
        format!("{}/{role}-{id_pattern}.log", directory.replace('%', "%%"))
    }
}

/// The script uses `exec`, so that `program` receives the job's signals and Slurm receives its exit status.
fn build_script_prefix(working_directory: &Path, program: &Path, arguments: &[OsString]) -> Result<Vec<u8>> {
    let argv = std::iter::once(program.as_os_str()).chain(arguments.iter().map(OsString::as_os_str));
    let command = shlex::bytes::try_join(argv.map(OsStr::as_encoded_bytes))?;
    let directory = shlex::bytes::try_quote(working_directory.as_os_str().as_encoded_bytes())?;
    let jobs_option = b" --jobs \"${SLURM_CPUS_ON_NODE:-1}\" ";
    Ok([b"#!/bin/sh\ncd ", &*directory, b" || exit 1\nexec ", &command, jobs_option].concat())
}

/// Formats `indices` in the syntax of sbatch's `--array`, such as `1-3,7`.
fn format_index_ranges(indices: &BTreeSet<usize>) -> String {
    indices
        .iter()
        .map(|&index| (index, index))
        .coalesce(|left, right| if left.1 + 1 == right.0 { Ok((left.0, right.1)) } else { Err((left, right)) })
        .map(|(first, last)| if first == last { first.to_string() } else { format!("{first}-{last}") })
        .join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consecutive_indices_are_formatted_as_ranges() {
        assert_eq!(format_index_ranges(&[1, 2, 3, 7, 9, 10].into()), "1-3,7,9-10");
    }

    #[cfg(unix)]
    #[test]
    fn script_quotes_the_directory_and_the_arguments() {
        let directory = tempfile::Builder::new().prefix("it's a \"$directory\"").tempdir().unwrap();
        let arguments = ["%s|", "a b", "$HOME", "`date`", "it's", "two\nlines", "*"];
        let script = build_script_prefix(directory.path(), Path::new("printf"), &arguments.map(OsString::from));
        let script = String::from_utf8(script.unwrap()).unwrap();
        let output = Command::new("sh").env("SLURM_CPUS_ON_NODE", "3").args(["-c", &script]).output().unwrap();
        assert_eq!(str::from_utf8(&output.stdout).unwrap(), arguments[1..].join("|") + "|--jobs|3|");
    }
}
