//! Runs difstudy as a child process, and measures its time and memory.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::PROCESS_TIMEOUT;

/// The error context of a job that difstudy rejects as invalid input, such as a 2PL for seven categories.
#[derive(Debug)]
pub struct UnsupportedJob;

impl fmt::Display for UnsupportedJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("unsupported")
    }
}

/// A temporary working directory for difstudy.
pub struct BenchDirectory {
    directory: TempDir,
    program: PathBuf,
    is_pinned: bool,
}

/// The measurements of one difstudy process.
pub struct DifstudyTiming {
    pub wall_seconds: f64,
    /// Peak resident memory, if the operating system reports it.
    pub peak_megabytes: Option<f64>,
    /// The kind and duration of each stage that ran.
    stage_seconds: Vec<(String, f64)>,
}

impl BenchDirectory {
    pub fn new() -> Result<Self> {
        Self::with_program(env!("CARGO_BIN_EXE_difstudy").into())
    }

    /// A directory for `program`, which is the absolute path of a build of difstudy.
    pub fn with_program(program: PathBuf) -> Result<Self> {
        Ok(Self { directory: TempDir::new()?, program, is_pinned: false })
    }

    /// Restricts the program to the first core. It requires Linux's `taskset`.
    pub fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Runs difstudy with `arguments`, on one thread unless they include `--jobs`.
    pub fn time_command(&self, arguments: &[&str]) -> Result<DifstudyTiming> {
        let (stderr_path, start) = (self.join("stderr.txt"), Instant::now());
        let mut command = Command::new(if self.is_pinned { Path::new("taskset") } else { &self.program });
        if self.is_pinned {
            command.args(["--cpu-list", "0"]).arg(&self.program);
        }
        command.args(arguments).current_dir(&self.directory).env("RAYON_NUM_THREADS", "1");
        let mut child = command.stdout(Stdio::null()).stderr(fs::File::create(&stderr_path)?).spawn()?;
        let mut peak_megabytes = None;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if start.elapsed() > PROCESS_TIMEOUT {
                child.kill()?;
                child.wait()?;
                bail!("over {} s", PROCESS_TIMEOUT.as_secs());
            }
            peak_megabytes = read_peak_megabytes(child.id()).or(peak_megabytes);
            thread::sleep((start.elapsed() / 100).clamp(Duration::from_micros(200), Duration::from_millis(20)));
        };
        let wall_seconds = start.elapsed().as_secs_f64();
        if !status.success() {
            let error = anyhow::Error::msg(fs::read_to_string(stderr_path)?);
            return Err(if status.code() == Some(2) { error.context(UnsupportedJob) } else { error.context("failed") });
        }
        Ok(DifstudyTiming { wall_seconds, peak_megabytes, stage_seconds: Vec::new() })
    }

    /// Writes `spec` to `study.yaml` and runs it with the current cache.
    pub fn time_warm_run(&self, spec: &str, thread_count: usize) -> Result<DifstudyTiming> {
        fs::write(self.join("study.yaml"), spec)?;
        let mut timing =
            self.time_command(&["run", "study.yaml", "--timings", "timings.csv", "--jobs", &thread_count.to_string()])?;
        for row in csv::Reader::from_path(self.join("timings.csv"))?.deserialize() {
            let (kind, _label, _stage_count, seconds): (String, String, usize, f64) = row?;
            timing.stage_seconds.push((kind, seconds));
        }
        Ok(timing)
    }

    /// Runs `spec` with an empty cache.
    pub fn time_cold_run(&self, spec: &str, thread_count: usize) -> Result<DifstudyTiming> {
        if self.join("outputs").exists() {
            fs::remove_dir_all(self.join("outputs"))?;
        }
        self.time_warm_run(spec, thread_count)
    }
}

impl DifstudyTiming {
    /// Sums the durations of the stages whose kind is in `kinds`.
    pub fn sum_stage_seconds(&self, kinds: &[&str]) -> Result<f64> {
        let mut stages = self.stage_seconds.iter().filter(|(kind, _)| kinds.contains(&kind.as_str())).peekable();
        ensure!(stages.peek().is_some(), "no stage");
        Ok(stages.map(|(_, seconds)| seconds).sum())
    }
}

fn read_peak_megabytes(process_id: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
