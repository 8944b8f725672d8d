//! The shared example specs that use `scales` and `key`.

use difstudy::internals::{DataSource, load_study};
use itertools::Itertools;

use crate::common::{CsvRow, Project, get_shared_path};

/// The expected scores are the `total` column of the data file.
#[test]
fn scoring_by_key_reproduces_the_published_totals() {
    let spec_path = get_shared_path("examples/multiple_choice.yaml");
    let study = load_study(&spec_path, &[]).unwrap();
    let DataSource::Sample { dataset, .. } = &study.data["hci"] else { panic!("hci is a sample") };
    let rows: Vec<CsvRow> =
        csv::Reader::from_path(get_shared_path("data/hci.csv")).unwrap().deserialize().try_collect().unwrap();
    assert_eq!(dataset.responses.person_count(), rows.len());
    for (person, row) in rows.iter().enumerate() {
        let total: u32 = (0..20).map(|item| u32::from(dataset.responses.item_responses(item)[person])).sum();
        assert_eq!(total.to_string(), row["total"], "person {person}");
    }
    let project = Project::new();
    project.run_expect_success(&["run", spec_path.to_str().unwrap(), "--out", "outputs"]);
    assert!(
        project
            .read_file("outputs/multiple_choice/report.md")
            .contains("The 20 multiple-choice items were scored by a key")
    );
}

/// nhanes_2017.csv is the questionnaire file merged with the demographics file by another program.
#[test]
fn joined_nhanes_files_equal_the_merged_file() {
    let merged_path = get_shared_path("data/nhanes_2017.csv");
    let rows: Vec<CsvRow> = csv::Reader::from_path(&merged_path).unwrap().deserialize().try_collect().unwrap();
    let lines = rows.iter().rev().map(|row| format!("{},{}\n", row["SEQN"], row["RIAGENDR"]));
    let keys = "id: SEQN, items: DPQ010..DPQ090, missing: [7, 9], groups: {RIAGENDR: {reference: 1}}";
    let spec = format!(
        "data:\n  merged: {{file: {merged_path:?}, {keys}}}\n  joined: {{file: {:?}, join: demo.csv, {keys}}}\n",
        get_shared_path("data/nhanes_dpq_2017.xpt")
    );
    let project = Project::new();
    project.write_file("demo.csv", format!("SEQN,RIAGENDR\n{}", lines.format(""))).write_file("study.yaml", spec);
    let study = load_study(&project.path("study.yaml"), &[]).unwrap();
    let [DataSource::Sample { dataset: expected, .. }, DataSource::Sample { dataset, .. }] =
        ["merged", "joined"].map(|name| &study.data[name])
    else {
        panic!("both sources are samples")
    };
    assert!(dataset == expected);
}

#[test]
fn scale_results_equal_those_of_a_source_with_only_its_items() {
    let (project, spec_path) = (Project::new(), get_shared_path("examples/big_five.yaml"));
    project
        .run_expect_success(&["run", spec_path.to_str().unwrap(), "--out", "outputs"])
        .assert_output_contains("bfi.openness by education");
    let overrides = ["--set", "data.bfi.scales=null", "--set", "data.bfi.items=E1..E5"];
    project
        .run_expect_success(&[&["run", spec_path.to_str().unwrap(), "--out", "single_scale"][..], &overrides].concat());
    for table in ["tests", "verdicts", "parameters"] {
        let read_rows = |directory: &str, data: &str| {
            let mut rows = project.read_csv_rows(&format!("{directory}/big_five/tables/{table}.csv"));
            rows.retain_mut(|row| row.remove("data").unwrap() == data);
            rows
        };
        let expected = read_rows("single_scale", "bfi");
        assert!(expected.len() >= 10);
        assert_eq!(read_rows("outputs", "bfi.extraversion"), expected, "{table}");
    }
}
