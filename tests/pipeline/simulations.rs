//! Simulations: random streams, incremental extension, sharding and export.

use std::collections::BTreeSet;

use crate::common::{CsvRow, Project};
use crate::fixtures::{
    SIMULATION_SPEC, assert_same_files, assert_same_outputs, create_project, create_project_with_full_report,
    run_and_list_fits, run_studies,
};

const SECOND_TEST: &str = "tests.second={method: wald, model: mimic, anchor: other}";
const SECOND_ANCHOR: &str = "anchors.other={strategy: fixed, items: [y3, y4]}";

fn export_rows(project: &Project, args: &[&str]) -> Vec<CsvRow> {
    project.write_file(
        "rows.csv",
        project.run_expect_success(&[&["export", "power.yaml", "--rows"], args].concat()).stdout,
    );
    project.read_csv_rows("rows.csv")
}

#[test]
fn outputs_are_independent_of_the_thread_count() {
    let project = create_project_with_full_report();
    run_studies(&project, &["study.yaml", "power.yaml", "--out", "one", "--jobs", "1"]);
    run_studies(&project, &["study.yaml", "power.yaml", "--out", "two", "--jobs", "2"]);
    assert_same_files(&project.read_files("one"), &project.read_files("two"), "1 thread and 2 threads");
}

#[test]
fn extended_simulation_computes_only_new_blocks_and_retains_existing_rows() {
    let project = create_project();
    let original_batch_count = run_and_list_fits(&project, &["power.yaml"]).len();
    let original_rows: BTreeSet<CsvRow> = export_rows(&project, &[]).into_iter().collect();
    let run_extended = |args: &[&str]| {
        let new_batches = run_and_list_fits(&project, &[&["power.yaml"], args].concat());
        let extended_rows: BTreeSet<CsvRow> = export_rows(&project, args).into_iter().collect();
        assert!(extended_rows.len() > original_rows.len() && extended_rows.is_superset(&original_rows), "{args:?}");
        run_studies(&project, &[&["power.yaml", "--out", "cold"], args].concat());
        assert_same_outputs(&project, "outputs", "cold");
        std::fs::remove_dir_all(project.path("cold")).unwrap();
        new_batches
    };
    assert_eq!(
        run_extended(&["--set", "data.design.simulate.conditions.delta=[0.25, 0, 0.5]"]).len(),
        original_batch_count / 2
    );
    assert_eq!(
        run_extended(&["--set", "data.design.simulate.replications=160"]).len(),
        2,
        "the last block of each condition"
    );
    let new_batches = run_extended(&["--set", SECOND_TEST, "--set", SECOND_ANCHOR]);
    assert!(
        !new_batches.is_empty()
            && new_batches.iter().all(|batch| batch.label == "design: anchor other + design: test second"),
        "{new_batches:?}"
    );
}

#[test]
fn analysis_of_an_exported_replication_matches_the_simulation() {
    let project = create_project();
    let export =
        project.run_expect_success(&["export", "power.yaml", "--replication", "99", "--condition", "delta=0.5"]);
    let data_section = "data: {exported: {file: exported.csv, items: y1..y5, groups: {group: {reference: reference}}}}";
    let analysis_sections =
        SIMULATION_SPEC[SIMULATION_SPEC.find("models:").unwrap()..].replace("simulation", "minimal.md");
    project
        .write_file("exported.csv", export.stdout)
        .write_file("exported.yaml", format!("{data_section}\n{analysis_sections}"));
    run_studies(&project, &["exported.yaml"]);

    let mut simulated = export_rows(&project, &[]);
    simulated.retain(|row| row["replication"] == "99" && row["delta"] == "0.5" && !row["statistic"].is_empty());
    let mut analysed = project.read_csv_rows("outputs/exported/tables/tests.csv");
    analysed.retain(|row| !row["statistic"].is_empty());
    assert_eq!((simulated.len(), analysed.len()), (2, 2));
    for (simulated, analysed) in simulated.iter().zip(&analysed) {
        for column in ["item", "hypothesis", "flagged", "status"] {
            assert_eq!(simulated[column], analysed[column]);
        }
        for column in ["statistic", "p", "estimate", "se"] {
            let [expected, actual] = [simulated, analysed].map(|row| row[column].parse::<f64>().unwrap());
            assert!((actual - expected).abs() < 1e-9, "{column}: {actual} != {expected}");
        }
    }
    project
        .run_command(&["export", "power.yaml", "--replication", "1", "--condition", "delta=9"])
        .assert_exit_code(2)
        .assert_output_contains("delta");
    project.run_command(&["export", "study.yaml", "--rows"]).assert_exit_code(2);
}

#[test]
fn failed_replications_are_counted_and_not_redrawn() {
    let project = create_project();
    // With 8 persons per group, an item often has zero variance.
    project.replace_in_file(
        "power.yaml",
        "{reference: {n: 150}, focal: {n: 150}}",
        "{reference: {n: 8}, focal: {n: 8}}",
    );
    let args = ["--set", SECOND_TEST, "--set", SECOND_ANCHOR];
    run_studies(&project, &[&["power.yaml"], &args[..]].concat());
    let rows = export_rows(&project, &args);
    let mut rates = project.read_csv_rows("outputs/power/tables/rates.csv");
    rates.retain(|rate| rate["item"] == "y1");
    assert_eq!(rates.len(), 4);
    for rate in rates {
        let item_rows = rows.iter().filter(|row| ["delta", "test", "item"].iter().all(|&key| row[key] == rate[key]));
        let (attempted, failed) = (item_rows.clone().count(), item_rows.filter(|row| row["status"] != "ok").count());
        assert!(attempted == 150 && failed > 0);
        assert_eq!([&rate["attempted"], &rate["failed"]], [&attempted.to_string(), &failed.to_string()]);
    }
    // The failures of the second test do not affect the data of the first.
    let single_test_rows = export_rows(&project, &["--out", "single_test"]);
    assert!(rows.iter().filter(|row| row["test"] == "wald").eq(&single_test_rows));
}

#[test]
fn simulation_without_a_seed_is_rejected() {
    let project = create_project();
    project.replace_in_file("power.yaml", "seed: 7\n", "");
    project.run_command(&["run", "power.yaml"]).assert_exit_code(2).assert_output_contains("seed");
}

#[test]
fn shards_are_disjoint_and_gather_reports_missing_replications() {
    let project = create_project();
    let total_batch_count = run_and_list_fits(&project, &["power.yaml", "--out", "local"]).len();
    let run_shard = |shard| run_and_list_fits(&project, &["power.yaml", "--shard", shard, "--out", "outputs"]).len();
    let batch_counts = ["1/3", "2/3", "3/3"]
        .map(|shard| run_and_list_fits(&project, &["power.yaml", "--shard", shard, "--out", shard]).len());
    assert_eq!(batch_counts.iter().sum::<usize>(), total_batch_count);

    assert_eq!([run_shard("3/3"), run_shard("1/3"), run_shard("1/3")], [batch_counts[2], batch_counts[0], 0]);
    project
        .run_command(&["run", "power.yaml", "--gather"])
        .assert_exit_code(1)
        .assert_output_contains("is missing 50 replications");
    assert!(!project.path("outputs/power").exists());
    assert_eq!(run_shard("2/3"), batch_counts[1]);
    assert_eq!(run_and_list_fits(&project, &["power.yaml", "--gather"]), []);
    assert_same_outputs(&project, "outputs", "local");
}
