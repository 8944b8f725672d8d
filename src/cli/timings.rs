//! The CSV file of `run --timings`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::engine::{RunOutcome, StageGraph};

const HEADER: [&str; 4] = ["kind", "label", "stages", "seconds"];

/// Fails if `path` is a directory, or a nonempty regular file that is not a timings file.
pub(super) fn ensure_replaceable(path: &Path) -> Result<()> {
    let Ok(metadata) = fs::metadata(path) else { return Ok(()) };
    ensure!(!metadata.is_dir(), "--timings {} is a directory, but must be a file", path.display());
    ensure!(
        !metadata.is_file() || metadata.len() == 0 || is_timings_file(path),
        "--timings {} would overwrite a file that is not a timings file of difstudy. Choose a new file, such as \
         --timings timings.csv",
        path.display()
    );
    Ok(())
}

fn is_timings_file(path: &Path) -> bool {
    let Ok(mut reader) = csv::Reader::from_path(path) else { return false };
    reader.headers().is_ok_and(|header| header == HEADER[..])
        && reader.deserialize::<(String, String, usize, f64)>().all(|row| row.is_ok())
}

/// Writes one row for each computed batch.
pub(super) fn write_timings(path: &Path, graph: &StageGraph, outcome: &RunOutcome) -> Result<()> {
    // Another process may have created the file during the run.
    ensure_replaceable(path)?;
    let mut writer = csv::Writer::from_path(path)?;
    writer.write_record(HEADER)?;
    for timing in &outcome.timings {
        let kinds = timing.stages.iter().map(|&id| graph[id].kind).unique().join(" + ");
        let labels = timing.stages.iter().map(|&id| &graph[id].label).join(" + ");
        writer.serialize((kinds, labels, timing.stages.len(), timing.elapsed.as_secs_f64()))?;
    }
    Ok(writer.flush()?)
}
