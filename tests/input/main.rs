//! Tests of input handling: file readers, coding, spec validation, and the commands `init`, `check` and `schema`.

mod authoring;
mod coding;
#[path = "../common/mod.rs"]
mod common;
mod corrupt_input;
mod formats;
mod init;
mod simulations;
mod specs;

use std::path::PathBuf;

use common::Project;
use difstudy::data::{CovariateValues, Dataset};
use difstudy::internals::{DataSource, SpecErrors, Study, load_study};

/// The coding keys for `fixtures/survey.*`, which contains simulated data.
const SURVEY_KEYS: &str = "items: q1..q6, categories: [1, 2, 3, 4], id: id, \
    groups: {sex: {reference: male}, age: {cut: 50, reference: 0}}";

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/input/fixtures").join(name)).unwrap()
}

fn read_survey_csv() -> String {
    String::from_utf8(read_fixture("survey.csv")).unwrap()
}

/// Loads `spec` with `overrides` in a temporary directory that also contains `survey.csv` and `files`.
fn load_spec(spec: impl AsRef<[u8]>, files: &[(&str, &[u8])], overrides: &[&str]) -> Result<Study, SpecErrors> {
    let project = Project::new();
    project.write_file("study.yaml", spec).write_file("survey.csv", read_fixture("survey.csv"));
    for (name, bytes) in files {
        project.write_file(name, bytes);
    }
    load_study(&project.path("study.yaml"), &overrides.iter().map(|&text| text.to_owned()).collect::<Vec<_>>())
}

/// Loads a spec whose only data source, `d`, is the file `name` with the additional `keys`.
fn load_data_file(name: &str, bytes: impl AsRef<[u8]>, keys: &str) -> Result<Study, SpecErrors> {
    load_spec(format!("data:\n  d: {{file: {name}, {keys}}}\n"), &[(name, bytes.as_ref())], &[])
}

#[track_caller]
fn get_dataset(study: &Study, name: &str) -> Dataset {
    let DataSource::Sample { dataset, .. } = &study.data[name] else { panic!("{name} is not a sample") };
    (**dataset).clone()
}

#[track_caller]
fn code_csv(csv: impl AsRef<[u8]>, keys: &str) -> Dataset {
    get_dataset(&load_data_file("d.csv", csv, keys).unwrap(), "d")
}

#[track_caller]
fn get_groups(dataset: &Dataset, covariate_index: usize) -> (Vec<&str>, &[u8]) {
    let CovariateValues::Categorical { labels, level_indices } = &dataset.covariates[covariate_index].values else {
        panic!("covariate {covariate_index} is continuous")
    };
    (labels.iter().map(String::as_str).collect(), level_indices)
}

/// Asserts that loading failed with a message that contains each of `substrings`.
#[track_caller]
fn assert_load_error(result: Result<Study, SpecErrors>, substrings: &[&str]) {
    let Err(errors) = result else { panic!("expected an error containing {substrings:?}, but the spec loaded") };
    let message = errors.to_string();
    substrings
        .iter()
        .for_each(|substring| assert!(message.contains(substring), "expected {substring:?} in\n{message}"));
}
