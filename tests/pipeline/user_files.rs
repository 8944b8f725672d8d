//! No command overwrites an input, an edited output or any other file of the user.

use std::fs;

use crate::fixtures::{SAMPLE_SPEC, assert_rejected, assert_same_files, create_project, run_studies};

const MANIFEST_PATH: &str = "outputs/study/manifest.json";

#[test]
fn timings_never_overwrite_a_user_file() {
    let project = create_project();
    project.write_file("notes/annotated.csv", "kind,label,stages,seconds\nmodel,grm,1,slower than last week\n");
    fs::hard_link(project.path("responses.csv"), project.path("hard.csv")).unwrap();
    let cases = [
        ("power.yaml", "not a timings file"),
        ("notes/annotated.csv", "not a timings file"),
        ("notes", "is a directory"),
        ("study.yaml", "an input of the study"),
        ("notes/../responses.csv", "an input of the study"),
        ("hard.csv", "would overwrite"),
        ("outputs/study/report.md", "also an output"),
    ];
    for (path, expected_message) in cases {
        assert_rejected(&project, &["run", "--timings", path, "study.yaml"], expected_message);
    }
}

#[test]
fn timings_replace_earlier_timings_unless_they_are_an_input() {
    let project = create_project();
    project.write_file("timings.csv", "");
    assert!(!run_studies(&project, &["study.yaml"]).is_empty());
    let args = ["run", "study.yaml", "--set", "published.earlier=timings.csv", "--timings", "./timings.csv"];
    assert_rejected(&project, &args, "an input of the study");
    assert_eq!(run_studies(&project, &["study.yaml"]), []);
}

#[cfg(unix)]
#[test]
fn symlinks_do_not_bypass_overwrite_checks() {
    use std::os::unix::fs::symlink;
    let project = create_project();
    symlink("responses.csv", project.path("link.csv")).unwrap();
    assert_rejected(&project, &["run", "study.yaml", "--timings", "link.csv"], "an input of the study");

    project.write_file("study/report.md", "# Custom\n");
    symlink(".", project.path("alias")).unwrap();
    let args = ["run", "study.yaml", "--set", "reports.report.template=study/report.md", "--out", "alias"];
    assert_rejected(&project, &args, "an input of the study");

    project
        .run_expect_success(&["run", "study.yaml", "--timings", "/dev/stdout"])
        .assert_output_contains("kind,label,stages,seconds");
    symlink("unmounted/pack.tar", project.path("pack.tar")).unwrap();
    project
        .run_command(&["cache", "pack", "study.yaml", "--to", "pack.tar"])
        .assert_exit_code(1)
        .assert_output_contains("already exists");
    assert!(project.path("pack.tar").is_symlink());
}

#[test]
fn output_never_overwrites_an_input() {
    let project = create_project();
    project.write_file("study/report.md", "# {{ title }}\n").write_file("study/custom.md", "# {{ title }}\n");
    let args = ["run", "study.yaml", "--out", ".", "--set", "reports.report.template=study/report.md"];
    assert_rejected(&project, &args, "an input of the study");

    // A table's name is known only after computing.
    project.write_file("study/tables/items.csv", "a,b\n1,2\n");
    let files_before = project.read_files("study");
    let args = ["run", "study.yaml", "--out", ".", "--set", "published.earlier=study/tables/items.csv"];
    project.run_command(&args).assert_exit_code(1).assert_output_contains("an input of the study");
    assert_same_files(&project.read_files("study"), &files_before, "after a rejected command");

    project.run_expect_success(&[
        "run",
        "study.yaml",
        "--out",
        ".",
        "--set",
        "reports.report.template=study/custom.md",
    ]);
    assert_eq!(project.read_file("study/custom.md"), "# {{ title }}\n");

    project.write_file("reader.yaml", format!("{SAMPLE_SPEC}published: {{earlier: study/tables/tests.csv}}\n"));
    assert_rejected(&project, &["run", "study.yaml", "reader.yaml", "--out", "."], "an input of the study reader");
    project.run_expect_success(&["run", "reader.yaml", "--out", "."]);
}

#[test]
fn every_edit_of_an_output_is_preserved() {
    let project = create_project();
    project.run_expect_success(&["run", "study.yaml"]);
    let preserved_names = ["report.md.kept", "report.md.2.kept", "report.md.3.kept"];
    for name in preserved_names {
        project.write_file("outputs/study/report.md", format!("the edit for {name}"));
        project
            .run_expect_success(&["run", "study.yaml"])
            .assert_output_contains("report.md was edited, and is preserved as")
            .assert_output_contains(name);
    }
    let output = project.run_expect_success(&["run", "study.yaml", "--set", "title=Renamed"]);
    assert!(!output.stdout.contains(preserved_names[0]), "{}", output.stdout);
    assert!(project.read_file("outputs/study/report.md").contains("Renamed"));
    for name in preserved_names {
        assert_eq!(project.read_file(&format!("outputs/study/{name}")), format!("the edit for {name}"));
    }
    assert_eq!(project.read_files("outputs/study").keys().filter(|name| name.ends_with(".kept")).count(), 3);
}

#[test]
fn edited_manifest_is_preserved() {
    let project = create_project();
    project.run_expect_success(&["run", "study.yaml"]);
    let original = project.read_file(MANIFEST_PATH);
    for (old_text, new_text) in [("A small study", "My title"), ("{", "{\n  \"note\": \"user\","), ("{", "not JSON")] {
        project.replace_in_file(MANIFEST_PATH, old_text, new_text);
        project.run_expect_success(&["run", "study.yaml"]).assert_output_contains("manifest.json.kept");
        assert_eq!(project.read_file(MANIFEST_PATH), original);
        assert_eq!(project.read_file(&format!("{MANIFEST_PATH}.kept")), original.replacen(old_text, new_text, 1));
        fs::remove_file(project.path(format!("{MANIFEST_PATH}.kept"))).unwrap();
    }
}

#[test]
fn foreign_cache_directory_is_not_modified() {
    let project = create_project();
    let blob = format!("blobs/ab/{}", "ab".repeat(32));
    for name in [".gitignore", "lock", "pip/wheel", &blob, &blob.replace("blobs", "keys")] {
        project.write_file(&format!("home/.cache/{name}"), "user");
    }
    let files_before = project.read_files("home/.cache");
    assert!(!run_studies(&project, &["study.yaml", "--out", "home"]).is_empty());
    project.run_expect_success(&["cache", "pack", "study.yaml", "--out", "home", "--to", "pack.tar"]);
    project
        .run_expect_success(&["cache", "unpack", "pack.tar", "--out", "home"])
        .assert_output_contains(".difstudy-cache");
    project.run_expect_success(&["cache", "prune", "study.yaml", "--out", "home"]);
    assert_same_files(&project.read_files("home/.cache"), &files_before, "the user's .cache");
    fs::remove_dir_all(project.path("home/.cache")).unwrap();
    assert_eq!(run_studies(&project, &["study.yaml", "--out", "home"]), []);
    assert!(!project.path("home/.cache").exists());
}

#[test]
fn cache_without_marker_file_is_recognised() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    fs::remove_file(project.path("outputs/.cache/difstudy-cache.txt")).unwrap();
    project.write_file("outputs/.cache/.DS_Store", "");
    assert_eq!(run_studies(&project, &["study.yaml"]), []);
    assert!(!project.path("outputs/.difstudy-cache").exists());
}

#[cfg(unix)]
#[test]
fn undeletable_temporary_directory_causes_only_a_warning() {
    use std::os::unix::fs::PermissionsExt;
    let project = create_project();
    // Permissions do not apply to root, so two other removal errors are injected: a name that is too long for an
    // added extension, and an entry that is not a directory.
    let long_name = format!("{:a<255}", ".study.difstudy-new-");
    project.write_file(&format!("outputs/{long_name}/file"), "").write_file("outputs/.study.difstudy-new-file", "");
    let read_only_directory =
        project.write_file("outputs/.study.difstudy-new-0/raw/file", "").path("outputs/.study.difstudy-new-0/raw");
    fs::set_permissions(read_only_directory, fs::Permissions::from_mode(0o555)).unwrap();
    for title in ["First", "Second"] {
        project
            .run_expect_success(&["run", "study.yaml", "--set", &format!("title={title}")])
            .assert_output_contains("warning: cannot remove");
        assert!(project.read_file("outputs/study/report.md").contains(title));
    }
    assert!(!project.read_files("outputs").keys().any(|name| name.contains("/raw/")));
}

#[test]
fn verify_reports_unlisted_files_and_fails_only_for_result_tables() {
    let project = create_project();
    project.run_expect_success(&["run", "study.yaml"]);
    project.write_file("outputs/study/notes.txt", "user").write_file("outputs/study/tables/custom.csv", "user");
    project
        .run_expect_success(&["verify", "study.yaml"])
        .assert_output_contains("notes.txt: not in the manifest")
        .assert_output_contains("tables/custom.csv: not in");
    for name in ["tables/rates.csv", "tables/summary_power.parquet"] {
        let path =
            project.write_file(&format!("outputs/study/{name}"), "tampered").path(format!("outputs/study/{name}"));
        project
            .run_command(&["verify", "study.yaml"])
            .assert_exit_code(1)
            .assert_output_contains(&format!("{name}: not in the manifest, but"));
        fs::remove_file(path).unwrap();
    }
}
