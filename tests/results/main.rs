//! Values in the result tables, checked against R, closed forms and the library API. All responses are simulated.

mod agreement;
#[path = "../common/mod.rs"]
mod common;
mod contrasts;
mod library;
mod reported;

use common::{CsvRow, Project};

/// A project with `responses.csv` and `expected_tests.csv`, which `fixtures/generate.R` produces.
fn create_fixture_project() -> Project {
    let project = Project::new();
    project.write_file("responses.csv", include_str!("fixtures/responses.csv"));
    project.write_file("expected_tests.csv", include_str!("fixtures/expected_tests.csv"));
    project
}

/// Writes `spec` as `study.yaml` and runs it.
#[track_caller]
fn run_spec(project: &Project, spec: &str) {
    project.write_file("study.yaml", spec).run_expect_success(&["run", "study.yaml"]);
}

#[track_caller]
fn read_table(project: &Project, name: &str) -> Vec<CsvRow> {
    project.read_csv_rows(&format!("outputs/study/tables/{name}.csv"))
}

/// Asserts that the number in `column` has a relative error of at most `tolerance`.
#[track_caller]
fn assert_cell_close(row: &CsvRow, column: &str, expected: f64, tolerance: f64) {
    let actual: f64 = row[column].parse().unwrap_or_else(|_| panic!("`{column}` is not a number in {row:?}"));
    assert!((actual - expected).abs() <= tolerance * expected.abs(), "`{column}` should be {expected} in {row:?}");
}

/// Each row's values in `columns`, separated by `|`.
fn format_rows<'a>(rows: impl IntoIterator<Item = &'a CsvRow>, columns: &[&str]) -> Vec<String> {
    let format_row = |row: &CsvRow| columns.iter().map(|&column| row[column].as_str()).collect::<Vec<_>>().join("|");
    rows.into_iter().map(format_row).collect()
}
