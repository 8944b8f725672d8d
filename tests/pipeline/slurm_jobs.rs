//! Submissions to a mock `sbatch`, and shards on a mock NFS client. `tests/slurm` uses a real Slurm.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;

use crate::common::{CommandOutput, Project};
use crate::fixtures::create_project;

/// Logs its arguments, and prints a job id and a cluster name, as sbatch does with `--clusters`.
const MOCK_SBATCH: &str =
    "#!/bin/sh\ncat >/dev/null\necho \"${SBATCH_ARRAY_INX:+inherited} $*\" >>sbatch.log\necho '41;west'\n";

/// Submits `power.yaml`, and returns the options of each job after difstudy's defaults.
fn submit_simulation(options: &[&str], environment: &[(&str, &str)]) -> (CommandOutput, Vec<String>) {
    let project = create_project();
    let sbatch = project.write_file("sbatch.log", "").write_file("bin/sbatch", MOCK_SBATCH).path("bin/sbatch");
    fs::set_permissions(sbatch, fs::Permissions::from_mode(0o755)).unwrap();
    let search_path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = project.build_command(&[&["run", "power.yaml", "--slurm", "3", "--"], options].concat());
    let output = CommandOutput::capture(
        command.env("PATH", search_path).env_remove("SBATCH_ARRAY_INX").envs(environment.iter().copied()),
    );
    let log = project.read_file("sbatch.log");
    assert!(!log.contains("inherited"), "{log}");
    (output, log.lines().map(|line| line.split_once("--open-mode=append ").unwrap().1.to_owned()).collect())
}

#[test]
fn throttle_applies_only_to_the_array_and_gather_uses_the_same_cluster() {
    let cases: [(&[&str], &str); 9] = [
        (&["--array=1-3%2", "--quiet"], ""),
        (&["--arr", "%2", "--qui"], ""),
        (&["-a", "0-99%2", "-Q"], ""),
        (&["-HQa%2"], "-H "),
        (&["-a%2", "--clusters=east,west"], "--clusters=east,west "),
        (&["-a%2", "-QM", "east,west"], "-M east,west "),
        (&["-a%2", "-JQa"], "-JQa "),
        (&["-a%2", "-J", "-Q"], "-J -Q "),
        (&["-a%2", "--qos=a", "--account", "Q"], "--qos=a --account Q "),
    ];
    for (options, forwarded) in cases {
        let (output, jobs) = submit_simulation(options, &[("SBATCH_ARRAY_INX", "1-9%7")]);
        output.assert_exit_code(0);
        let expected = ["--array=1-3%2", "--dependency=afterany:41 --clusters=west"];
        assert_eq!(jobs, expected.map(|required| format!("{forwarded}{required} --parsable")), "{options:?}");
    }
    assert_eq!(submit_simulation(&[], &[("SBATCH_ARRAY_INX", "1-9%7")]).1[0], "--array=1-3%7 --parsable");
}

#[test]
fn incompatible_sbatch_options_submit_no_job() {
    for (option, expected_message) in
        [("--array=1-5", "--array=%2"), ("-a", "--array=%2"), ("--wrap=true", "job script")]
    {
        let (output, jobs) = submit_simulation(&[option], &[]);
        output.assert_exit_code(2).assert_output_contains(expected_message);
        assert!(jobs.is_empty());
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn negative_lookup_cache_does_not_hide_blocks_from_gather() {
    let project = create_project();
    project.replace_in_file("power.yaml", "replications: 150", "replications: 5");
    project.write_file("nfs.c", include_str!("nfs_lookup_cache.c")).write_file("lookups/.keep", "");
    let mut compiler = std::process::Command::new("cc");
    CommandOutput::capture(
        compiler.args(["-shared", "-fPIC", "-o", "nfs.so", "nfs.c", "-ldl"]).current_dir(project.path(".")),
    )
    .assert_exit_code(0);
    let run_on_client = |arguments: &[&str]| {
        let mut command = project.build_command(arguments);
        CommandOutput::capture(
            command.env("LD_PRELOAD", project.path("nfs.so")).env("LOOKUP_CACHE", project.path("lookups")),
        )
        .assert_exit_code(0)
    };
    let list_keys = |project: &Project| project.read_files("outputs/.cache/keys").into_keys().collect_vec();

    run_on_client(&["run", "power.yaml", "--shard", "1/2"]);
    let first_shard_keys = list_keys(&project);
    project.run_expect_success(&["run", "power.yaml", "--shard", "2/2"]);
    let second_shard_keys = list_keys(&project).into_iter().filter(|key| !first_shard_keys.contains(key)).collect_vec();
    let count_failed_lookups =
        || second_shard_keys.iter().filter(|key| project.path("lookups").join(key).exists()).count();
    assert_eq!(count_failed_lookups(), 0);

    // Running `plan` on the gathering host before the second shard has finished caches failed lookups of its keys.
    second_shard_keys.iter().for_each(|key| fs::remove_file(project.path("outputs/.cache/keys").join(key)).unwrap());
    run_on_client(&["plan", "power.yaml"]);
    assert!(count_failed_lookups() > 0);
    project.run_expect_success(&["run", "power.yaml", "--shard", "2/2"]);
    run_on_client(&["run", "power.yaml", "--gather"]);
    assert!(project.path("outputs/power/report.html").exists());
}
