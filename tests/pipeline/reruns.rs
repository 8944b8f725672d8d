//! Cache invalidation, and its explanation by `difstudy plan`.

use std::fs;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use crate::common::Project;
use crate::fixtures::{
    FIT_STAGE_KINDS, SAMPLE_SPEC, assert_same_files, assert_same_outputs, change_one_response, create_project,
    create_project_with_full_report, read_published_files, run_and_list_fits, run_studies,
};

const TESTS_TABLE_PATH: &str = "outputs/study/tables/tests.csv";

#[test]
fn second_run_computes_and_writes_nothing() {
    let project = create_project();
    let fits = run_and_list_fits(&project, &["study.yaml", "power.yaml"]);
    // Other tests expect no fits, which would be vacuous if a kind in `FIT_STAGE_KINDS` did not exist.
    assert!(FIT_STAGE_KINDS.iter().all(|kind| fits.iter().any(|batch| batch.kind == *kind)), "{fits:?}");
    let read_modified_time = || fs::metadata(project.path(TESTS_TABLE_PATH)).unwrap().modified().unwrap();
    let original_time = read_modified_time();
    assert_eq!(run_studies(&project, &["study.yaml", "power.yaml"]), []);
    assert_eq!(read_modified_time(), original_time);
    project.run_expect_success(&["plan", "study.yaml", "power.yaml"]).assert_output_contains("Stages: 0 stale");
}

#[test]
fn changing_the_adjustment_refits_no_model() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let original_rows = project.read_csv_rows(TESTS_TABLE_PATH);
    let args = ["study.yaml", "--set", "tests.lr.adjust=bonferroni"];
    project
        .run_expect_success(&[&["plan"], &args[..]].concat())
        .assert_output_contains(r#"adjust changed from "bh" to "bonferroni""#);
    assert_eq!(run_and_list_fits(&project, &args), []);
    assert_ne!(project.read_csv_rows(TESTS_TABLE_PATH), original_rows);
}

#[test]
fn changed_response_recomputes_only_dependent_stages() {
    let project = create_project_with_full_report();
    run_studies(&project, &["study.yaml", "power.yaml"]);
    change_one_response(&project);
    project.run_expect_success(&["plan", "study.yaml"]).assert_output_contains("run     data");
    let fits = run_and_list_fits(&project, &["study.yaml", "power.yaml"]);
    assert!(!fits.is_empty() && fits.iter().all(|batch| batch.label.starts_with("survey")), "{fits:?}");
    run_studies(&project, &["study.yaml", "power.yaml", "--out", "cold"]);
    assert_same_outputs(&project, "outputs", "cold");
}

#[test]
fn shuffled_rows_change_no_result() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let text = project.read_file("responses.csv");
    let mut lines: Vec<&str> = text.lines().collect();
    lines[1..].shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    project.write_file("responses.csv", lines.join("\n"));
    run_studies(&project, &["study.yaml", "--out", "shuffled"]);
    let diff = project
        .run_command(&["diff", "outputs", "shuffled"])
        .assert_output_contains("responses.csv: the input file differs");
    assert!(diff.stdout.lines().next().unwrap().ends_with(": 1 difference"), "{}", diff.stdout);
}

#[test]
fn formatting_and_renaming_refit_no_model() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let (head, tail) = SAMPLE_SPEC.split_once("models:").unwrap();
    let equivalent_specs = [
        format!("# A comment\n{SAMPLE_SPEC}"),
        SAMPLE_SPEC.replace('\n', "\r\n"),
        SAMPLE_SPEC.replace("A small study", "Another title"),
        format!("models:{tail}{head}").replace("model: grm, anchor: chosen", "anchor: chosen, model: grm"),
        SAMPLE_SPEC.replace("lr:", "renamed:"),
        SAMPLE_SPEC.replace("grm", "irt").replace("chosen", "picked").replace("survey", "bank"),
        SAMPLE_SPEC.replace("anchor: chosen", "anchor: chosen, adjust: bh, alpha: 0.05"),
    ];
    for spec in equivalent_specs {
        project.write_file("study.yaml", &spec);
        assert_eq!(run_and_list_fits(&project, &["study.yaml"]), [], "{spec}");
        assert_eq!(
            project.read_csv_rows(TESTS_TABLE_PATH)[0]["test"],
            if spec.contains("renamed") { "renamed" } else { "lr" }
        );
    }
    project.write_file("responses.csv", project.read_file("responses.csv").replace('\n', "\r\n"));
    assert_eq!(run_and_list_fits(&project, &["study.yaml"]), []);
}

#[test]
fn moved_project_recomputes_nothing() {
    let (project, moved_project) = (create_project_with_full_report(), Project::new());
    run_studies(&project, &["study.yaml"]);
    for (name, bytes) in project.read_files(".") {
        moved_project.write_file(&format!("new location/{name}"), bytes);
    }
    let spec = moved_project.path("new location/study.yaml");
    assert_eq!(run_studies(&moved_project, &[spec.to_str().unwrap(), "--out", "new location/outputs"]), []);
    assert_same_files(
        &read_published_files(&project, "outputs"),
        &read_published_files(&moved_project, "new location/outputs"),
        "a moved project",
    );
}

#[test]
fn removing_an_option_restores_the_default() {
    let project = create_project();
    run_studies(&project, &["study.yaml", "--set", "tests.lr.alpha=0.9"]);
    let lenient_rows = project.read_csv_rows(TESTS_TABLE_PATH);
    run_studies(&project, &["study.yaml"]);
    run_studies(&project, &["study.yaml", "--out", "cold"]);
    assert_ne!(project.read_csv_rows(TESTS_TABLE_PATH), lenient_rows);
    assert_same_outputs(&project, "outputs", "cold");
}

#[test]
fn equal_stages_of_two_specs_are_computed_once() {
    let project = create_project_with_full_report();
    project
        .write_file("renamed.yaml", project.read_file("study.yaml").replace("lr:", "other:").replace("survey", "bank"));
    let single_study_fits = run_and_list_fits(&project, &["study.yaml", "--out", "study_only"]);
    assert_eq!(run_and_list_fits(&project, &["study.yaml", "renamed.yaml"]).len(), single_study_fits.len());
    assert_eq!(project.read_csv_rows("outputs/renamed/tables/tests.csv")[0]["test"], "other");
    run_studies(&project, &["renamed.yaml", "--out", "renamed_only"]);
    assert_same_files(
        &project.read_files("outputs/renamed"),
        &project.read_files("renamed_only/renamed"),
        "joint and separate runs",
    );
}

#[test]
fn report_renders_without_intermediate_results() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let outputs = read_published_files(&project, "outputs");
    for (name, bytes) in project.read_files("outputs/.cache/blobs") {
        if !outputs.values().any(|output| *output == bytes) {
            fs::remove_file(project.path("outputs/.cache/blobs").join(name)).unwrap();
        }
    }
    assert_eq!(run_and_list_fits(&project, &["study.yaml", "--set", "title=A new title"]), []);
    assert!(project.read_file("outputs/study/report.html").contains("A new title"));
}
