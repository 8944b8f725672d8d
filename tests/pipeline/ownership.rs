//! The ownership of a study's directory by one spec file.

use std::fs;

use serde_json::Value;

use crate::common::Project;
use crate::fixtures::{SAMPLE_SPEC, assert_rejected, assert_same_files, create_project};

const CONFLICT_MESSAGE: &str = "contains the outputs of another spec";
/// Precedes the path of the backup of replaced outputs.
const BACKUP_PREFIX: &str = "Backup: ";

/// Creates a project in which `study.yaml` has run, and `other/study.yaml` is a different spec.
fn create_project_with_two_specs() -> Project {
    let project = create_project();
    project.write_file(
        "other/study.yaml",
        SAMPLE_SPEC
            .replace("responses.csv", "../responses.csv")
            .replace("q1..q6", "q1..q5")
            .replace("minimal.md", "../minimal.md"),
    );
    project.run_expect_success(&["run", "study.yaml"]);
    project
}

#[test]
fn another_spec_with_the_same_stem_is_rejected() {
    let project = create_project_with_two_specs();
    assert_rejected(&project, &["run", "other/study.yaml"], CONFLICT_MESSAGE);
    project.run_expect_success(&["cache", "prune", "power.yaml"]);
    assert_rejected(&project, &["run", "other/study.yaml"], CONFLICT_MESSAGE);
    fs::remove_dir_all(project.path("outputs/study")).unwrap();
    project.run_expect_success(&["run", "other/study.yaml"]);
    assert_rejected(&project, &["run", "study.yaml"], CONFLICT_MESSAGE);
}

#[test]
fn moved_and_edited_spec_still_owns_its_outputs() {
    let (project, moved_project) = (create_project_with_two_specs(), Project::new());
    project
        .read_files(".")
        .into_iter()
        .for_each(|(name, bytes)| _ = moved_project.write_file(&format!("moved/{name}"), bytes));
    assert_rejected(&moved_project, &["run", "moved/other/study.yaml", "--out", "moved/outputs"], CONFLICT_MESSAGE);
    moved_project.replace_in_file("moved/study.yaml", "A small study", "Edited");
    let output = moved_project.run_expect_success(&["run", "moved/other/../study.yaml", "--out", "moved/outputs"]);
    assert!(!output.stdout.contains(BACKUP_PREFIX), "{}", output.stdout);
    assert!(moved_project.read_file("moved/outputs/study/report.md").contains("Edited"));
}

#[test]
fn identical_copy_runs_but_does_not_become_the_owner() {
    let project = create_project_with_two_specs();
    for name in ["study.yaml", "responses.csv", "minimal.md"] {
        project.write_file(&format!("copy/{name}"), project.read_file(name));
    }
    project.run_expect_success(&["run", "copy/study.yaml"]);
    project.replace_in_file("copy/study.yaml", "A small study", "Edited");
    assert_rejected(&project, &["run", "copy/study.yaml"], CONFLICT_MESSAGE);
}

#[test]
fn outputs_without_an_owner_record_are_backed_up_before_they_change() {
    let project = create_project_with_two_specs();
    let previous_outputs = project.read_files("outputs/study");
    fs::remove_dir_all(project.path("outputs/.cache")).unwrap();
    let output = project.run_expect_success(&["run", "other/study.yaml"]);
    let backup_directory = output.stdout.lines().find_map(|line| line.split_once(BACKUP_PREFIX)).unwrap().1;
    assert_same_files(&project.read_files(backup_directory), &previous_outputs, "the backup");
    assert_eq!(project.read_csv_rows("outputs/study/tables/items.csv").len(), 5);
}

#[test]
fn clone_with_a_manifest_without_checksum_needs_no_backup() {
    let project = create_project_with_two_specs();
    let expected = project.read_files("outputs/study");
    let mut manifest: Value = serde_json::from_slice(&expected["manifest.json"]).unwrap();
    manifest.as_object_mut().unwrap().shift_remove("checksum").unwrap();
    project.write_file("outputs/study/manifest.json", format!("{manifest:#}\n"));
    fs::remove_dir_all(project.path("outputs/.cache")).unwrap();
    project.run_expect_success(&["verify", "study.yaml"]);
    assert!(!project.run_expect_success(&["run", "study.yaml"]).stdout.contains(BACKUP_PREFIX));
    assert_same_files(&project.read_files("outputs/study"), &expected, "a clone");
}
