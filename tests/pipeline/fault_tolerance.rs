//! Killed processes, concurrent runs, cache corruption, full disks and interrupts.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::common::{CommandOutput, Project};
use crate::fixtures::{
    FileMap, SAMPLE_SPEC, assert_same_files, assert_same_outputs, create_project, read_published_files, run_studies,
};

const RUN_ARGS: &[&str] = &["run", "study.yaml", "power.yaml"];

fn spawn_command(project: &Project, args: &[&str]) -> Child {
    project.build_command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Makes the files in `directory` equal to `snapshot`, writing only those that differ.
fn restore_directory(project: &Project, directory: &str, snapshot: &FileMap) {
    let current = project.read_files(directory);
    for (name, _) in current.iter().filter(|&(name, contents)| snapshot.get(name) != Some(contents)) {
        fs::remove_file(project.path(directory).join(name)).unwrap();
    }
    for (name, contents) in snapshot.iter().filter(|&(name, contents)| current.get(name) != Some(contents)) {
        project.write_file(&format!("{directory}/{name}"), contents);
    }
}

/// Kills a run at `kill_count` evenly spaced times, once with a cold cache and once with a warm cache.
fn assert_kills_are_recoverable(kill_count: u32) {
    let project = create_project();
    project.replace_in_file("power.yaml", "replications: 150", "replications: 10");
    project.run_expect_success(&[RUN_ARGS, &["--set", "title=Old"]].concat());
    project.write_file("outputs/study/notes.txt", "user");
    let old_outputs = read_published_files(&project, "outputs");
    project.run_expect_success(RUN_ARGS);
    let new_outputs = read_published_files(&project, "outputs");
    // With a warm cache, the run does little but replace the directories, so the kills interrupt that step.
    let mut warm_snapshot = project.read_files("outputs");
    warm_snapshot.retain(|name, _| name.starts_with(".cache/"));
    warm_snapshot.extend(old_outputs.clone());

    for snapshot in [&old_outputs, &warm_snapshot] {
        let restore_snapshot = || {
            if !snapshot.keys().any(|name| name.starts_with(".cache/")) {
                fs::remove_dir_all(project.path("outputs/.cache")).unwrap();
            }
            restore_directory(&project, "outputs", snapshot);
        };
        restore_snapshot();
        let start = Instant::now();
        project.run_expect_success(RUN_ARGS);
        let run_duration = start.elapsed();
        for kill_number in 1..=kill_count {
            restore_snapshot();
            let mut child = spawn_command(&project, RUN_ARGS);
            sleep(run_duration * kill_number / (kill_count + 1));
            child.kill().unwrap();
            child.wait().unwrap();
            let actual = read_published_files(&project, "outputs");
            for prefix in ["study/", "power/"] {
                let [actual, old, new] = [&actual, &old_outputs, &new_outputs]
                    .map(|files| files.iter().filter(|(name, _)| name.starts_with(prefix)).collect_vec());
                assert!(actual == old || actual == new, "kill {kill_number} left {prefix} partially updated");
            }
            project.run_expect_success(RUN_ARGS);
            assert_same_files(&read_published_files(&project, "outputs"), &new_outputs, "after a kill");
            assert_eq!(fs::read_dir(project.path("outputs")).unwrap().count(), 3, "a temporary directory remains");
        }
    }
}

#[test]
fn killed_run_leaves_consistent_outputs() {
    assert_kills_are_recoverable(6);
}

#[test]
#[ignore = "kills 100 runs, to reach short critical sections; .ci/run runs it"]
fn killed_run_leaves_consistent_outputs_at_many_kill_times() {
    assert_kills_are_recoverable(50);
}

#[test]
fn concurrent_runs_write_the_same_outputs_as_one_run() {
    let project = create_project();
    run_studies(&project, &["study.yaml", "power.yaml", "--out", "single"]);
    for mut child in [(); 3].map(|()| spawn_command(&project, RUN_ARGS)) {
        assert!(child.wait().unwrap().success());
    }
    assert_same_outputs(&project, "outputs", "single");
}

#[test]
fn corruption_of_any_cache_file_changes_no_output() {
    const CACHE_DIRECTORY: &str = "outputs/.cache";
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let cache = project.read_files(CACHE_DIRECTORY);
    let published = project.read_files("outputs/study");
    // `lenient.yaml` is not in `cache`, so it reads intermediate results that a rerun of `study.yaml` would not.
    project.write_file("lenient.yaml", SAMPLE_SPEC.replace("anchor: chosen", "anchor: chosen, alpha: 0.2"));
    run_studies(&project, &["study.yaml", "lenient.yaml"]);
    let expected = read_published_files(&project, "outputs");

    // The blobs of all published files are verified by the same code, so one for each file extension is sufficient.
    let (published_blobs, other_files): (Vec<_>, Vec<_>) =
        cache.iter().partition(|(_, contents)| published.values().contains(contents));
    let published_blobs = published_blobs.into_iter().unique_by(|&(name, _)| Path::new(name).extension());
    assert!(other_files.len() > 10);
    for (index, (name, contents)) in published_blobs.chain(other_files).enumerate() {
        let (mut corrupted_cache, mut contents) = (cache.clone(), contents.clone());
        let midpoint = contents.len() / 2;
        // The files are in turn truncated, modified in one bit, and deleted.
        match index % 3 {
            0 => contents.truncate(midpoint),
            _ => contents.iter_mut().skip(midpoint).take(1).for_each(|byte| *byte ^= 1),
        }
        match index % 3 {
            2 => corrupted_cache.remove(name),
            _ => corrupted_cache.insert(name.clone(), contents),
        };
        restore_directory(&project, CACHE_DIRECTORY, &corrupted_cache);
        project.run_expect_success(&["run", "study.yaml", "lenient.yaml"]);
        assert_same_files(&read_published_files(&project, "outputs"), &expected, name);
    }
}

#[test]
fn full_disk_preserves_the_previous_outputs() {
    let project = create_project();
    project.run_expect_success(&["run", "study.yaml", "--set", "title=Cached"]);
    project.run_expect_success(&["run", "study.yaml"]);
    let expected = read_published_files(&project, "outputs");
    // A file size limit makes writes fail like a full disk, and requires no privileges.
    for (assignment, failing_location) in [("title=Uncached", "the cache"), ("title=Cached", "outputs/study")] {
        let mut shell = Command::new("sh");
        shell.args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_difstudy")]);
        shell.args(["run", "study.yaml", "--set", assignment]).current_dir(project.path("."));
        let output = CommandOutput::capture(&mut shell).assert_exit_code(1);
        output.assert_output_contains("The disk is full").assert_output_contains(failing_location);
        assert_same_files(&read_published_files(&project, "outputs"), &expected, "after a full disk");
    }
}

#[test]
fn interrupt_stops_the_run_and_retains_completed_blocks() {
    let project = create_project();
    project.replace_in_file("power.yaml", "replications: 150", "replications: 100000");
    let mut child = spawn_command(&project, &["run", "power.yaml", "--jobs", "1"]);
    let count_key_directories = || fs::read_dir(project.path("outputs/.cache/keys")).map_or(0, Iterator::count);
    while count_key_directories() < 10 {
        assert!(child.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(10));
    }
    assert!(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!project.path("outputs/power").exists());
    let plan = project.run_expect_success(&["plan", "power.yaml"]).stdout;
    let cached_count = plan.trim_end().strip_suffix(" cached").unwrap().rsplit(' ').next().unwrap();
    assert!(cached_count.parse::<usize>().unwrap() > 0, "{plan}");
}
