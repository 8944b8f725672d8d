//! Two small studies, and helpers that run them and compare their outputs.

use std::collections::BTreeMap;

use crate::common::Project;

/// `study.yaml`, which analyses the first rows of the bundled simulated data.
///
/// Its template is minimal, because the figures of a built-in template would dominate the run time.
pub const SAMPLE_SPEC: &str = "\
title: A small study
data:
  survey:
    file: responses.csv
    items: q1..q6
    groups:
      sex: {reference: male}
models:
  grm: {kind: graded}
anchors:
  chosen: {strategy: fixed, items: [q1, q2]}
tests:
  lr: {method: likelihood_ratio, model: grm, anchor: chosen}
reports:
  report: {template: minimal.md}
";
const MINIMAL_TEMPLATE: &str = "# {{ title }}\n\n{{ tables.tests|length }} tests\n";
const PERSON_COUNT: usize = 400;

/// `power.yaml`, which has two conditions of two blocks each.
pub const SIMULATION_SPEC: &str = "\
seed: 7
data:
  design:
    simulate:
      replications: 150
      conditions: {delta: [0, 0.5]}
      groups: {reference: {n: 150}, focal: {n: 150}}
      items:
        - {a: 1.5, b: 0, dif: {focal: {b: $delta}}}
        - grid: {a: [1, 2], b: [-0.5, 0.5]}
models:
  mimic: {kind: mimic}
anchors:
  chosen: {strategy: fixed, items: [y2, y4, y5]}
tests:
  wald: {method: wald, model: mimic, anchor: chosen, adjust: none}
reports:
  report: {template: simulation}
";

/// The kinds of the stages that fit a model.
pub const FIT_STAGE_KINDS: [&str; 5] = ["model", "anchor", "test", "final model", "replications"];

/// File contents by relative path.
pub type FileMap = BTreeMap<String, Vec<u8>>;

/// One row of the `--timings` file.
#[derive(Debug, PartialEq)]
pub struct ComputedBatch {
    pub kind: String,
    pub label: String,
}

/// Creates a project with `study.yaml`, `power.yaml` and their inputs.
pub fn create_project() -> Project {
    let project = Project::new();
    let lines = include_str!("../../studies/example.csv").split_inclusive('\n');
    project.write_file("responses.csv", lines.take(1 + PERSON_COUNT).collect::<String>());
    project.write_file("study.yaml", SAMPLE_SPEC).write_file("minimal.md", MINIMAL_TEMPLATE);
    project.write_file("power.yaml", SIMULATION_SPEC);
    project
}

/// Like `create_project`, but `study.yaml` uses the built-in template `dif`, with all its tables and figures.
pub fn create_project_with_full_report() -> Project {
    let project = create_project();
    project.replace_in_file("study.yaml", "minimal.md", "dif");
    project
}

/// Runs `difstudy run` with `args`, and returns the batches that it computed.
#[track_caller]
pub fn run_studies(project: &Project, args: &[&str]) -> Vec<ComputedBatch> {
    project.run_expect_success(&[&["run", "--timings", "timings.csv"], args].concat());
    let rows = project.read_csv_rows("timings.csv");
    rows.iter().map(|row| ComputedBatch { kind: row["kind"].clone(), label: row["label"].clone() }).collect()
}

/// Like `run_studies`, but returns only the batches that fit a model.
#[track_caller]
pub fn run_and_list_fits(project: &Project, args: &[&str]) -> Vec<ComputedBatch> {
    run_studies(project, args).into_iter().filter(|batch| FIT_STAGE_KINDS.contains(&batch.kind.as_str())).collect()
}

/// Reads every file in `output_directory` except the cache.
pub fn read_published_files(project: &Project, output_directory: &str) -> FileMap {
    project.read_files(output_directory).into_iter().filter(|(name, _)| !name.starts_with(".cache/")).collect()
}

/// Asserts that both maps are nonempty and equal. A failure prints only the names of the differing files.
#[track_caller]
pub fn assert_same_files(actual: &FileMap, expected: &FileMap, context: &str) {
    let names = actual.keys().chain(expected.keys());
    let differing_names: Vec<_> = names.filter(|&name| actual.get(name) != expected.get(name)).collect();
    assert!(!actual.is_empty() && differing_names.is_empty(), "{context}: {differing_names:?} differ");
}

/// Asserts that the published files of `actual_directory` and `expected_directory` are equal.
#[track_caller]
pub fn assert_same_outputs(project: &Project, actual_directory: &str, expected_directory: &str) {
    let [actual, expected] = [actual_directory, expected_directory].map(|name| read_published_files(project, name));
    assert_same_files(&actual, &expected, &format!("{actual_directory} and {expected_directory}"));
}

/// Asserts that the command `args` exits with 2, prints `expected_message` and modifies no file.
#[track_caller]
pub fn assert_rejected(project: &Project, args: &[&str], expected_message: &str) {
    let files_before = project.read_files(".");
    project.run_command(args).assert_exit_code(2).assert_output_contains(expected_message);
    assert_same_files(&project.read_files("."), &files_before, "after a rejected command");
}

/// Changes the first person's response to `q3`.
pub fn change_one_response(project: &Project) {
    let text = project.read_file("responses.csv");
    let mut rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let column_index = rows[0].iter().position(|&name| name == "q3").unwrap();
    rows[1][column_index] = if rows[1][column_index] == "1" { "2" } else { "1" };
    project.write_file("responses.csv", rows.iter().map(|row| row.join(",") + "\n").collect::<String>());
}
