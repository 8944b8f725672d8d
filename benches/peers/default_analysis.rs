//! Times the unedited `init` and `run` on data files, beside an earlier build if there is one.

use std::path::Path;
use std::{env, fs, thread};

use anyhow::Result;

use crate::BenchOptions;
use crate::markdown::{MarkdownTable, format_number, format_result};
use crate::runner::{BenchDirectory, DifstudyTiming};

/// The runs alternate this many times, and the fastest of each counts, because other load only adds time.
const ROUND_COUNT: usize = 3;

/// The earlier build is run repeatedly for at least this time.
const MIN_BASELINE_SECONDS: f64 = 15.0;

/// The wall time includes `init`.
fn time_analysis(directory: Result<BenchDirectory>, path: &Path, thread_count: usize) -> Result<DifstudyTiming> {
    let (directory, name) = (directory?, Path::new("study").with_extension(path.extension().unwrap_or_default()));
    fs::copy(path, directory.join(&name.to_string_lossy()))?;
    let init_seconds = directory.time_command(&["init", &name.to_string_lossy()])?.wall_seconds;
    let mut timing = directory.time_command(&["run", "study.yaml", "--jobs", &thread_count.to_string()])?;
    timing.wall_seconds += init_seconds;
    Ok(timing)
}

/// The mean time of the `baseline` program divided by this build's. They share one core, so other load slows both equally.
fn compare_with_baseline(baseline: &Path, path: &Path) -> Result<f64> {
    let time_pinned = |directory: Result<BenchDirectory>| {
        time_analysis(directory.map(BenchDirectory::pinned), path, 1).map(|timing| timing.wall_seconds)
    };
    let compute_mean = |seconds: &[f64]| seconds.iter().sum::<f64>() / seconds.len() as f64;
    thread::scope(|scope| {
        let baseline_thread = scope.spawn(|| -> Result<f64> {
            let mut seconds = Vec::new();
            while seconds.iter().sum::<f64>() < MIN_BASELINE_SECONDS {
                seconds.push(time_pinned(BenchDirectory::with_program(baseline.into()))?);
            }
            Ok(compute_mean(&seconds))
        });
        let mut seconds = Vec::new();
        while !baseline_thread.is_finished() {
            seconds.push(time_pinned(BenchDirectory::new())?);
        }
        // The last run had the core to itself for part of its time.
        seconds.pop();
        Ok(baseline_thread.join().expect("timing does not panic")? / compute_mean(&seconds))
    })
}

pub fn measure_default_analysis(options: &BenchOptions) -> Result<MarkdownTable> {
    let columns = ["file", "one core (s)", "MB", "two cores (s)", "speed-up", "baseline / this build"];
    let table = MarkdownTable::new("The default analysis", &columns);
    let Ok(pattern) = env::var("DIFSTUDY_FILES") else { return Ok(table) };
    for path in glob::glob(&pattern)? {
        let path = path?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if !options.matches_filter(&["default", &name]) {
            continue;
        }
        let time_round = || [1, 2].map(|thread_count| time_analysis(BenchDirectory::new(), &path, thread_count));
        let mut fastest = time_round();
        for _ in 1..ROUND_COUNT {
            for (fastest, timing) in fastest.iter_mut().zip(time_round()) {
                if matches!((&*fastest, &timing), (Ok(old), Ok(new)) if new.wall_seconds < old.wall_seconds) {
                    *fastest = timing;
                }
            }
        }
        let [serial, parallel] = fastest;
        let timings = serial.as_ref().ok().zip(parallel.as_ref().ok());
        let speedup = timings.map(|(serial, parallel)| format_number(serial.wall_seconds / parallel.wall_seconds));
        let ratio = env::var_os("DIFSTUDY_BASELINE")
            .map(|baseline| format_result(compare_with_baseline(baseline.as_ref(), &path).map(format_number)));
        let memory = serial.as_ref().ok().and_then(|timing| timing.peak_megabytes).map(format_number);
        let [serial, parallel] =
            [serial, parallel].map(|run| format_result(run.map(|timing| format_number(timing.wall_seconds))));
        let [memory, speedup, ratio] = [memory, speedup, ratio].map(Option::unwrap_or_default);
        table.add_row(0, [format!("`{name}`"), serial, memory, parallel, speedup, ratio]);
    }
    Ok(table)
}
