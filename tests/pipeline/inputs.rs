//! The resolution and naming of specs, data files and templates.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::Project;
use crate::fixtures::{SAMPLE_SPEC, SIMULATION_SPEC, change_one_response, create_project};

#[test]
fn inputs_with_equal_file_names_have_separate_manifest_entries() {
    let project = create_project();
    let root = project.path("").to_str().unwrap().replace('\\', "/");
    for directory in ["a", "b"] {
        project.write_file(
            &format!("{directory}/responses.csv"),
            project.read_file("responses.csv") + &"\n".repeat(directory.as_bytes()[0].into()),
        );
        project.write_file(&format!("{directory}/main.md"), "{% include 'part.md' %}");
        project.write_file(&format!("{directory}/part.md"), format!("Part of {directory}."));
        project.write_file(&format!("{directory}/wordings.csv"), format!("item,wording\nq1,Wording of {directory}\n"));
    }
    change_one_response(&project);
    let create_source = |directory: &str| {
        json!({
            "file": format!("{root}{directory}/responses.csv"),
            "wordings": format!("{root}{directory}/wordings.csv"),
            "items": "q1..q4",
            "groups": {"sex": {"reference": "male"}},
        })
    };
    let spec = json!({
        "extends": "study.yaml",
        "data": {"a": create_source("a"), "b": create_source("b"), "derived": {"from": "b"}},
        "reports": {
            "report": {"template": format!("{root}a/main.md")},
            "second": {"template": format!("{root}b/main.md")},
        },
    });
    project.write_file("both.yaml", spec.to_string()).run_expect_success(&["run", "both.yaml"]);

    let manifest: Value = serde_json::from_str(&project.read_file("outputs/both/manifest.json")).unwrap();
    let expected_files = [
        ("/data/survey/file", "responses.csv"),
        ("/data/a/file", "a/responses.csv"),
        ("/data/b/file", "b/responses.csv"),
        ("/data/a/wordings", "a/wordings.csv"),
        ("/data/derived/wordings", "b/wordings.csv"),
        ("/reports/second/template", "b/main.md"),
    ];
    for (pointer, path) in expected_files {
        let name = manifest["spec"].pointer(pointer).unwrap().as_str().unwrap();
        assert_eq!(manifest["inputs"][name], blake3::hash(project.read_file(path).as_bytes()).to_string(), "{pointer}");
    }
    assert_eq!(manifest["spec"]["data"]["b"]["file"], "responses (3).csv");
    assert_eq!(manifest["inputs"].as_object().unwrap().len(), 11);
    assert_eq!(project.read_file("outputs/both/second.md"), "Part of b.\n");
    assert!(project.read_files("outputs/both").values().all(|bytes| !String::from_utf8_lossy(bytes).contains(&root)));

    project.write_file("a/responses.csv", project.read_file("a/responses.csv") + "\n");
    project
        .run_command(&["verify", "both.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("responses (2).csv: the input file differs");
}

#[test]
fn template_can_include_a_file_with_any_name() {
    let project = create_project();
    let names = ["part.j2", "NOTICE", "parts/it's.txt", "./Upper.MD", "../shared.tex"];
    names
        .iter()
        .enumerate()
        .for_each(|(index, name)| _ = project.write_file(&format!("t/{name}"), format!("part{index}")));
    project.write_file("t/main.md", names.iter().map(|name| format!("{{% include \"{name}\" %}} ")).join(""));
    project.replace_in_file("study.yaml", "template: minimal.md", "template: t/main.md");
    project.run_expect_success(&["run", "study.yaml"]);
    assert_eq!(project.read_file("outputs/study/report.md"), "part0 part1 part2 part3 part4\n");
    assert!(project.read_file("outputs/study/manifest.json").contains("t/part.j2"));

    project
        .write_file("t/dif", [0xff])
        .write_file("t/main.md", "{% extends 'dif' %}")
        .run_expect_success(&["run", "study.yaml"]);
    project
        .write_file("t/main.md", "{% include 'part' ~ '.j2' %}")
        .run_command(&["run", "study.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("part.j2");
}

#[test]
fn unknown_key_error_lists_every_valid_key_once() {
    let project = create_project();
    let schema: Value = serde_json::from_str(&project.run_expect_success(&["schema"]).stdout).unwrap();
    let expected = find_file_source_keys(&schema).into_iter().sorted().dedup().collect_vec();
    let output = project.run_command(&["check", "study.yaml", "--set", "data.survey.zzzz=1"]).assert_exit_code(2);
    let line = output.stderr.lines().max_by_key(|line| line.matches('`').count()).unwrap();
    let listed_keys = line.split('`').skip(1).step_by(2).filter(|&key| key != "zzzz");
    assert_eq!(listed_keys.sorted().collect_vec(), expected);
}

/// Returns the keys of the schema's data sources that read one file or a stack of files.
fn find_file_source_keys(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(keys) if keys.contains_key("groups") && keys.contains_key("encoding") => {
            keys.keys().map(String::as_str).collect()
        }
        Value::Object(entries) => entries.values().flat_map(find_file_source_keys).collect(),
        Value::Array(values) => values.iter().flat_map(find_file_source_keys).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn commands_expand_glob_patterns() {
    let project = Project::new();
    let spec = SIMULATION_SPEC.replace("replications: 150", "replications: 2");
    project
        .write_file("wave [1]/a.yaml", &spec)
        .write_file("wave [1]/b.yaml", &spec)
        .write_file("wave [1]/._a.yaml", "binary");
    let pattern = "wave [1]/*.yaml";
    project.run_expect_success(&["run", pattern]);
    project
        .run_expect_success(&["verify", pattern])
        .assert_output_contains("a: verified")
        .assert_output_contains("b: verified");
    let check_output = project.run_expect_success(&["check", pattern]).stdout;
    for prefix in ["a: ", "b: "] {
        assert!(check_output.lines().any(|line| line.starts_with(prefix)), "{check_output}");
    }
    project.run_expect_success(&["plan", pattern]).assert_output_contains("Stages: 0 stale");
    project.run_expect_success(&["export", "wave*/a.y?ml", "--rows"]);
    project.run_command(&["export", pattern, "--rows"]).assert_exit_code(2).assert_output_contains("matches 2 files");
    for command in ["run", "check"] {
        project
            .run_command(&[command, pattern, "*.yml"])
            .assert_exit_code(2)
            .assert_output_contains("no file matches *.yml");
    }
    project
        .write_file("s[1].yaml", &spec)
        .write_file("s1.yaml", SAMPLE_SPEC)
        .run_expect_success(&["check", "s[1].yaml"])
        .assert_output_contains("s[1]: ");
}
