//! Command-line arguments, exit statuses and the contents of the output directory.

use std::process::Stdio;

use crate::common::{CommandOutput, Project};
use crate::fixtures::{SAMPLE_SPEC, assert_same_files, assert_same_outputs, create_project, run_studies};

#[test]
fn invalid_arguments_exit_with_2_and_write_nothing() {
    let project = create_project();
    project.write_file("other/Study.yml", SAMPLE_SPEC).write_file(".cache.yaml", SAMPLE_SPEC);
    let cases: [(&[&str], &str); 10] = [
        (&["run"], "SPEC"),
        (&["run", "absent.yaml"], "absent.yaml"),
        (&["run", "study.yaml", "other/Study.yml"], "the same directory"),
        (&["run", ".cache.yaml"], "not a valid directory name"),
        (&["run", "study.yaml", "--out", "responses.csv"], "--out requires a directory"),
        (&["run", "study.yaml", "--jobs", "0"], "from 1"),
        (&["run", "study.yaml", "--set", "tests.lr.adjsut=holm"], "adjust"),
        (&["run", "power.yaml", "--shard", "0/2"], "from 1 to N"),
        (&["run", "power.yaml", "--shard", "1/2", "--gather"], "cannot be used with"),
        (&["run", "power.yaml", "--", "--time=5"], "--slurm"),
    ];
    for (args, expected_message) in cases {
        project.run_command(args).assert_exit_code(2).assert_output_contains(expected_message);
        assert!(!project.path("outputs").exists(), "{args:?}");
    }
    project
        .run_expect_success(&["run", "study.yaml", "./study.yaml"])
        .assert_output_contains("report.html")
        .assert_output_contains("Stages: ");
}

#[test]
fn obsolete_outputs_are_removed_and_user_files_are_preserved() {
    let project = create_project();
    run_studies(&project, &["study.yaml", "--set", "reports.extra={template: minimal.md}"]);
    assert!(project.path("outputs/study/extra.html").exists());
    project.write_file("outputs/study/tables/custom.csv", "user");
    run_studies(&project, &["study.yaml"]);
    run_studies(&project, &["study.yaml", "--out", "clean"]);
    project.write_file("clean/study/tables/custom.csv", "user");
    assert_same_outputs(&project, "outputs", "clean");
}

#[test]
fn failed_stage_preserves_previous_outputs_and_does_not_block_other_studies() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let previous_outputs = project.read_files("outputs/study");
    project.write_file("broken.md", "{{ no_such_function() }}").replace_in_file(
        "study.yaml",
        "template: minimal.md",
        "template: broken.md",
    );
    project
        .run_command(&["run", "study.yaml", "power.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("no_such_function")
        .assert_output_contains("1 failed");
    assert_same_files(&project.read_files("outputs/study"), &previous_outputs, "after a failure");
    assert!(project.path("outputs/power/report.html").exists());
}

#[test]
fn plan_and_graph_write_nothing() {
    let project = create_project();
    project
        .run_expect_success(&["plan", "study.yaml", "power.yaml"])
        .assert_output_contains(": new")
        .assert_output_contains(", 0 cached");
    project
        .run_expect_success(&["graph", "study.yaml"])
        .assert_output_contains("digraph {")
        .assert_output_contains(" -> ");
    project
        .run_expect_success(&["graph", "power.yaml", "--format", "mermaid"])
        .assert_output_contains("flowchart LR")
        .assert_output_contains(" stages)\"]")
        .assert_output_contains(" --> ");
    assert!(!project.path("outputs").exists());
}

#[test]
fn closed_stdout_is_not_an_error() {
    let project = create_project();
    let commands: [&[&str]; 4] = [
        &["run", "study.yaml"],
        &["export", "power.yaml", "--rows"],
        &["graph", "study.yaml"],
        &["completions", "zsh"],
    ];
    for args in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.build_command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(project.path("outputs/study/report.html").exists());
}

#[test]
fn studies_command_does_not_overwrite_existing_files() {
    let project = Project::new();
    project
        .write_file("studies/example.yaml", "user")
        .run_expect_success(&["studies"])
        .assert_output_contains("Skipped");
    assert_eq!(project.read_file("studies/example.yaml"), "user");
    assert_eq!(project.read_file("studies/example.csv"), include_str!("../../studies/example.csv"));
}

#[test]
fn missing_sbatch_is_reported() {
    let project = create_project();
    let mut command = project.build_command(&["run", "power.yaml", "--slurm", "2"]);
    CommandOutput::capture(command.env("PATH", project.path(".")))
        .assert_exit_code(1)
        .assert_output_contains("cannot start sbatch");
}
