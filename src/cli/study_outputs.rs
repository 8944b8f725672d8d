//! Collects a study's output files, manifest and errors from a plan and its run.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::engine::{Digest, Manifest, RunOutcome, StageGraph, StageId, StageOutputs};
use crate::plan::Plan;
use crate::spec::Study;
use crate::tables::{Table, format_table_path};

/// Returns the target stages of all studies in `plan`.
pub(super) fn collect_targets(plan: &Plan) -> Vec<StageId> {
    plan.studies.iter().flat_map(|planned| planned.target_stages.iter().copied()).collect()
}

/// Reads the output files of `targets`. Returns `None` if a target has no result.
pub(super) fn read_target_outputs(outcome: &RunOutcome, targets: &[StageId]) -> Result<Option<StageOutputs>> {
    let mut outputs = StageOutputs::new();
    for &target in targets {
        let Some(result) = outcome.result(target) else { return Ok(None) };
        for (name, contents) in result.read_all_outputs()? {
            // Identical duplicates are valid, because two reports may contain the same figure.
            let duplicate = outputs.insert(name.clone(), contents.clone());
            ensure!(duplicate.is_none_or(|other| other == contents), "two different outputs have the name {name}");
        }
    }
    Ok(Some(outputs))
}

/// Returns `None` if the table `table_name` is missing from `outputs` or is corrupt.
pub(super) fn read_output_table(outputs: &StageOutputs, table_name: &str) -> Option<Table> {
    Table::from_parquet(outputs.get(&format_table_path(table_name))?.clone()).ok()
}

pub(super) fn build_manifest(study: &Study, outputs: &StageOutputs) -> Result<Manifest> {
    Ok(Manifest::new(study.seed, study.resolved_spec.clone(), parse_input_digests(study)?, outputs))
}

pub(super) fn parse_input_digests(study: &Study) -> Result<BTreeMap<String, Digest>> {
    study.input_hashes.iter().map(|(path, hash)| Ok((path.clone(), hash.parse()?))).collect()
}

/// Prints the first error of each family of failed stages.
pub(super) fn print_stage_failures(graph: &StageGraph, outcome: &RunOutcome) {
    for (id, error) in outcome.failures.iter().unique_by(|&&(id, _)| graph[id].to_string()) {
        print_stderr!("error: {} failed: {error:#}", graph[*id]);
    }
}
