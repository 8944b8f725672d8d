//! Times the same jobs in difstudy and in its peers, on one core.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::data::{self, DataShape, SHAPES};
use crate::markdown::{MarkdownTable, format_number, format_result};
use crate::peer::Peer::{self, Python, R};
use crate::peer::PeerTiming;
use crate::runner::BenchDirectory;
use crate::specs::{self, GPCM, GRADED, LIKELIHOOD_RATIO, MIMIC, SIBTEST, STATISTICAL_STAGE_KINDS};
use crate::{BenchOptions, PROCESS_TIMEOUT, Task};

pub const COLUMNS: [&str; 6] = ["job", "data", "difstudy (s)", "peer", "peer (s)", "ratio"];

struct ComparisonJob {
    title: &'static str,
    /// The job's name in `peers.R` and `peers.py`.
    script_name: &'static str,
    workload: Workload,
    peers: &'static [Peer],
}

/// What difstudy runs for a job.
enum Workload {
    /// These spec sections, on the job's data file.
    Analysis(&'static str),
    /// One replication of Rebouças and Cheng (2019).
    Replication,
}

const MIRT_PACKAGES: &[Peer] = &[R("mirt"), Python("mirt")];

// difstudy always fits two groups with standard errors, so it does more than the peers in this job.
const ONE_GROUP_JOB: ComparisonJob = ComparisonJob::new("one-group graded model", "one_group", GRADED, MIRT_PACKAGES);
const MULTIGROUP_JOB: ComparisonJob =
    ComparisonJob::new("multigroup graded model with standard errors", "multigroup", GRADED, MIRT_PACKAGES);
const GPCM_JOB: ComparisonJob = ComparisonJob::new("multigroup GPCM", "gpcm", GPCM, &[R("TAM")]);
const LIKELIHOOD_RATIO_JOB: ComparisonJob =
    ComparisonJob::new("likelihood-ratio tests", "likelihood_ratio", LIKELIHOOD_RATIO, MIRT_PACKAGES);
const MIMIC_JOB: ComparisonJob = ComparisonJob::new("MIMIC with standard errors", "mimic", MIMIC, &[R("lavaan")]);
const SIBTEST_JOB: ComparisonJob = ComparisonJob::new("SIBTEST of every item", "sibtest", SIBTEST, &[R("mirt")]);
const REPLICATION_JOB: ComparisonJob = ComparisonJob {
    title: "one replication of Rebouças and Cheng",
    script_name: "replication",
    workload: Workload::Replication,
    peers: &[R("lavaan")],
};

/// Creates the tasks for the figures in the README.
pub fn create_headline_tasks<'a>(options: &BenchOptions, table: &'a MarkdownTable) -> Vec<Task<'a>> {
    let simulated_jobs = [
        ComparisonJob { peers: &[R("mirt"), R("TAM"), Python("mirt")], ..ONE_GROUP_JOB },
        ComparisonJob { peers: &[Python("mirt")], ..LIKELIHOOD_RATIO_JOB },
        MIMIC_JOB,
        REPLICATION_JOB,
    ];
    let anxiety_jobs = [ONE_GROUP_JOB, MULTIGROUP_JOB, LIKELIHOOD_RATIO_JOB, MIMIC_JOB];
    let simulated_jobs = simulated_jobs.map(|job| (job, Some(DataShape::REBOUCAS_CHENG)));
    let jobs = simulated_jobs.into_iter().chain(anxiety_jobs.map(|job| (job, None)));
    jobs.filter(|(job, shape)| options.matches_filter(&["headline", job.title, &describe_data(*shape)]))
        .enumerate()
        .map(|(row_index, (job, shape))| job.into_task(shape, table, row_index, PROCESS_TIMEOUT))
        .collect()
}

/// Creates a task for each shape and each job that a peer supports on it.
pub fn create_shape_tasks<'a>(options: &BenchOptions, table: &'a MarkdownTable) -> Vec<Task<'a>> {
    let mut tasks = Vec::new();
    for shape in SHAPES {
        let mut jobs = vec![MULTIGROUP_JOB, GPCM_JOB, MIMIC_JOB];
        // PyPI mirt's DIF tests and R mirt's SIBTEST require two groups; SIBTEST also requires complete responses.
        let peers = if shape.group_count == 2 { MIRT_PACKAGES } else { &[R("mirt")] };
        jobs.push(ComparisonJob { peers, ..LIKELIHOOD_RATIO_JOB });
        if shape.group_count == 2 && shape.missing_tenths == 0 {
            jobs.push(SIBTEST_JOB);
        }
        for job in jobs.into_iter().filter(|job| options.matches_filter(&["peers", job.title, &shape.to_string()])) {
            tasks.push(job.into_task(Some(shape), table, tasks.len(), Duration::from_secs(options.min_timeout)));
        }
    }
    tasks
}

/// Creates a task for each extension of the graded model, on data that need it.
pub fn create_extension_tasks<'a>(options: &BenchOptions, table: &'a MarkdownTable) -> Vec<Task<'a>> {
    let create_job = |title, script_name, spec| ComparisonJob::new(title, script_name, spec, &[R("mirt")]);
    let jobs = [
        (
            create_job("3PL", "guessing", "models: {m: {kind: 3pl}}\n"),
            DataShape { guessing_item_count: 30, ..DataShape::new(4000, 30, 2) },
        ),
        (
            create_job("3PL and GPCM", "guessing", "models: {m: {kind: 3pl}}\n"),
            DataShape { guessing_item_count: 20, ..DataShape::new(4000, 26, 4) },
        ),
        (
            create_job("flexible density", "flexible", "models: {m: {kind: graded, density: flexible}}\n"),
            DataShape { is_skewed: true, ..DataShape::new(4000, 15, 4) },
        ),
    ];
    let jobs = jobs.into_iter().filter(|(job, _)| options.matches_filter(&["extensions", job.title])).enumerate();
    jobs.map(|(row_index, (job, shape))| job.into_task(Some(shape), table, row_index, PROCESS_TIMEOUT)).collect()
}

/// Describes simulated data of `shape`, or the PROMIS anxiety data if it is `None`.
fn describe_data(shape: Option<DataShape>) -> String {
    shape.map_or("anxiety, 766 x 29, 3 categories".into(), |shape| shape.to_string())
}

impl ComparisonJob {
    const fn new(title: &'static str, script_name: &'static str, spec: &'static str, peers: &'static [Peer]) -> Self {
        Self { title, script_name, workload: Workload::Analysis(spec), peers }
    }

    fn into_task(
        self,
        shape: Option<DataShape>,
        table: &MarkdownTable,
        row_index: usize,
        min_timeout: Duration,
    ) -> Task<'_> {
        let run = move || {
            let directory = BenchDirectory::new()?;
            let data_path = directory.join("data.csv");
            let write_result = match shape {
                Some(shape) => shape.write_simulated_csv(&data_path),
                None => env::var_os("DIFSTUDY_ANXIETY")
                    .context("set DIFSTUDY_ANXIETY")
                    .and_then(|source_path| data::write_anxiety_csv(source_path.as_ref(), &data_path)),
            };
            let rows = match write_result.and_then(|()| self.time_difstudy(&directory)) {
                Ok(seconds) => self.time_peers(&directory, seconds, min_timeout),
                Err(error) => vec![[format_result(Err(error)), String::new(), String::new(), String::new()]],
            };
            for cells in rows {
                table.add_row(row_index, [self.title.to_owned(), describe_data(shape)].into_iter().chain(cells));
            }
            Ok(())
        };
        Task { response_count: shape.map_or(766 * 29, DataShape::response_count), run: Box::new(run) }
    }

    /// Returns the median seconds of five cold runs, or of one run if it takes 2 s or more.
    fn time_difstudy(&self, directory: &BenchDirectory) -> Result<f64> {
        let Workload::Analysis(analysis) = self.workload else {
            // Wall time, which includes data generation, cache writes and the report.
            return Ok(directory.time_cold_run(&specs::build_reboucas_cheng_spec(4000), 1)?.wall_seconds / 4000.0);
        };
        let spec = specs::build_file_spec("data.csv", analysis);
        let first_run = directory.time_cold_run(&spec, 1)?;
        let mut seconds = vec![first_run.sum_stage_seconds(STATISTICAL_STAGE_KINDS)?];
        if first_run.wall_seconds < 2.0 {
            for _ in 0..4 {
                seconds.push(directory.time_cold_run(&spec, 1)?.sum_stage_seconds(STATISTICAL_STAGE_KINDS)?);
            }
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[seconds.len() / 2])
    }

    /// Returns the cells of one row for each peer. A peer that times out gives a lower bound.
    fn time_peers(&self, directory: &BenchDirectory, difstudy_seconds: f64, min_timeout: Duration) -> Vec<[String; 4]> {
        let time_peer = |peer: &Peer| {
            let timeout = Duration::from_secs_f64(peer.timeout_factor() * difstudy_seconds);
            let timeout = timeout.clamp(min_timeout, PROCESS_TIMEOUT);
            let [peer_seconds, ratio] = match peer.time_job(self.script_name, &directory.join("data.csv"), timeout) {
                Ok(PeerTiming::Finished(seconds)) => [seconds, seconds / difstudy_seconds].map(format_number),
                Ok(PeerTiming::TimedOut(seconds)) => {
                    [seconds, seconds / difstudy_seconds].map(|bound| format!("> {}", format_number(bound)))
                }
                Err(error) => [format_result(Err(error)), String::new()],
            };
            [format_number(difstudy_seconds), peer.to_string(), peer_seconds, ratio]
        };
        self.peers.iter().map(time_peer).collect()
    }
}
