//! Sharded runs on a real Slurm, which `.ci/run` starts on this machine.

#[path = "../common/mod.rs"]
mod common;
#[path = "../pipeline/fixtures.rs"]
#[allow(dead_code)]
mod fixtures;

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use common::{CommandOutput, Project};
use fixtures::{SIMULATION_SPEC, assert_same_outputs, read_published_files};

/// A name that requires quoting in a shell, and escaping in an sbatch filename pattern.
const WORKING_DIRECTORY: &str = r#"it's a "50%j" $HOME"#;
/// An argument that requires quoting in a shell.
const TITLE_OVERRIDE: &str = "title=It's \"big\" & $5";

fn run_slurm_command(program: &str, args: &[&str]) -> String {
    // These tests submit and cancel jobs, so they must never use the machine's default cluster.
    assert!(
        std::env::var_os("SLURM_CONF").is_some(),
        "set SLURM_CONF to the configuration of a test cluster, as .ci/run does"
    );
    CommandOutput::capture(Command::new(program).args(args)).assert_exit_code(0).stdout
}

/// Submits the study from `WORKING_DIRECTORY`, and returns the command's output and the job ids.
fn submit_study(project: &Project, output_directory: &str, sbatch_options: &[&str]) -> (CommandOutput, Vec<String>) {
    run_slurm_command("sinfo", &[]);
    let args = ["run", "my power's.yaml", "--out", output_directory, "--set", TITLE_OVERRIDE, "--slurm", "3", "--"];
    let mut command = project.build_command(&[&args, sbatch_options].concat());
    let output = CommandOutput::capture(command.current_dir(project.path(WORKING_DIRECTORY))).assert_exit_code(0);
    let parse_job_id = |line: &str| Some(line.strip_prefix("Submitted job ")?.split_once(',')?.0.to_owned());
    let job_ids = output.stdout.lines().filter_map(parse_job_id).collect();
    (output, job_ids)
}

/// Waits until the job has terminated, and returns its `scontrol` record.
fn wait_for_job(job_id: &str) -> String {
    for _ in 0..600 {
        if run_slurm_command("squeue", &["--noheader", "--jobs", job_id]).is_empty() {
            return run_slurm_command("scontrol", &["show", "job", job_id]);
        }
        sleep(Duration::from_millis(200));
    }
    panic!("job {job_id} did not terminate before the timeout:\n{}", run_slurm_command("squeue", &[]));
}

fn create_project_with_local_run() -> Project {
    let (project, spec) = (Project::new(), format!("{WORKING_DIRECTORY}/my power's.yaml"));
    project.write_file(&spec, SIMULATION_SPEC);
    project.run_expect_success(&["run", &spec, "--out", "local", "--set", TITLE_OVERRIDE]);
    project
}

fn read_job_logs(project: &Project, output_directory: &str) -> String {
    let logs = project.read_files(&format!("{WORKING_DIRECTORY}/{output_directory}/.cache/logs"));
    String::from_utf8(logs.into_values().flatten().collect()).unwrap()
}

#[test]
fn sharded_run_writes_the_same_outputs_as_a_local_run() {
    let (project, output_directory) = (create_project_with_local_run(), r"out \ puts");
    let (output, job_ids) = submit_study(&project, output_directory, &["--partition=local", "--time=5"]);
    output.assert_output_contains("an array of 3 tasks");
    let gather = wait_for_job(&job_ids[1]);
    assert!(gather.contains("JobState=COMPLETED") && gather.contains("TimeLimit=00:05:00"), "{gather}");
    assert_same_outputs(&project, &format!("{WORKING_DIRECTORY}/{output_directory}"), "local");

    let (output, job_ids) = submit_study(&project, output_directory, &[]);
    output.assert_output_contains("No replication is missing");
    assert!(wait_for_job(&job_ids[0]).contains("JobState=COMPLETED"));
    assert!(read_job_logs(&project, output_directory).contains("Stages: 0 run"));
}

#[test]
fn resubmission_runs_only_the_cancelled_task() {
    let project = create_project_with_local_run();
    let (_, job_ids) = submit_study(&project, "outputs", &["--hold"]);
    run_slurm_command("scancel", &[&format!("{}_2", job_ids[0])]);
    for job_id in [format!("{}_1", job_ids[0]), format!("{}_3", job_ids[0]), job_ids[1].clone()] {
        run_slurm_command("scontrol", &["release", &job_id]);
    }
    let gather = wait_for_job(&job_ids[1]);
    assert!(gather.contains("JobState=FAILED") && gather.contains("ExitCode=1:0"), "{gather}");
    assert!(read_job_logs(&project, "outputs").contains("is missing 50 replications"));
    assert!(read_published_files(&project, &format!("{WORKING_DIRECTORY}/outputs")).is_empty());

    let (output, job_ids) = submit_study(&project, "outputs", &[]);
    output.assert_output_contains("an array of 1 task.");
    assert!(wait_for_job(&job_ids[1]).contains("JobState=COMPLETED"), "{}", read_job_logs(&project, "outputs"));
    assert_same_outputs(&project, &format!("{WORKING_DIRECTORY}/outputs"), "local");
}

#[test]
fn quiet_throttled_array_is_gathered_by_one_job() {
    let project = create_project_with_local_run();
    let (_, job_ids) = submit_study(&project, "outputs", &["--quiet", "--array=1-3%2", "-QH"]);
    let [array, gather] =
        [&job_ids[0], &job_ids[1]].map(|job_id| run_slurm_command("scontrol", &["show", "job", job_id]));
    assert!(array.contains("ArrayTaskThrottle=2"), "{array}");
    assert!(!gather.contains("ArrayTaskId"), "{gather}");
    run_slurm_command("scontrol", &["release", &job_ids.join(",")]);
    assert!(wait_for_job(&job_ids[1]).contains("JobState=COMPLETED"), "{}", read_job_logs(&project, "outputs"));
    assert_same_outputs(&project, &format!("{WORKING_DIRECTORY}/outputs"), "local");
}

#[test]
fn sbatch_error_is_reported() {
    run_slurm_command("sinfo", &[]);
    let args = ["run", "power.yaml", "--slurm", "2", "--", "--partition=absent"];
    fixtures::create_project()
        .run_command(&args)
        .assert_exit_code(1)
        .assert_output_contains("invalid partition")
        .assert_output_contains("sbatch rejected");
}
