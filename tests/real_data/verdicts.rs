//! Verdicts on the real data sets.

use std::collections::BTreeSet;

use difstudy::data::NoteKind;
use itertools::Itertools;

use crate::common::{CsvRow, Project, get_shared_path};
use crate::support::assert_close;

const LIKELIHOOD_RATIO: &str = "models: {irt: {kind: graded}}\ntests: {lr: {method: likelihood_ratio}}\n";

/// Runs `spec` on a copy of the shared file `data_file`, and returns the project.
fn run_study(data_file: &str, spec: &str) -> Project {
    let project = Project::new();
    project
        .write_file(data_file, std::fs::read(get_shared_path(&format!("data/{data_file}"))).unwrap())
        .write_file("study.yaml", spec);
    project.run_expect_success(&["run", "study.yaml"]);
    project
}

#[track_caller]
fn read_complete_verdicts(project: &Project, expected_count: usize) -> Vec<CsvRow> {
    let verdicts = project.read_csv_rows("outputs/study/tables/verdicts.csv");
    assert_eq!(verdicts.len(), expected_count);
    assert_eq!(verdicts.iter().filter(|row| row["verdict"] == "not_tested").collect_vec(), [] as [&CsvRow; 0]);
    verdicts
}

#[test]
fn replicating_phq9_rows_preserves_anchors_and_effect_sizes() {
    let spec = std::fs::read_to_string(get_shared_path("examples/phq9.yaml"))
        .unwrap()
        .replace("../data/", "")
        .replace("    id: SEQN\n", "");
    let project = run_study("nhanes_2017.csv", &spec);
    let read_anchor = || -> BTreeSet<_> {
        let rows = project.read_csv_rows("outputs/study/tables/anchors.csv").into_iter();
        rows.filter(|row| row["in_anchor"] == "true")
            .map(|row| (row["grouping"].clone(), row["item"].clone()))
            .collect()
    };
    let (verdicts, anchor) = (read_complete_verdicts(&project, 27), read_anchor());

    let text = project.read_file("nhanes_2017.csv");
    let (header, body) = text.split_once('\n').unwrap();
    project.write_file("nhanes_2017.csv", format!("{header}\n{}", body.repeat(10)));
    project.run_expect_success(&["run", "study.yaml"]);
    // At most one item per grouping enters or leaves the anchor.
    assert!(!anchor.is_empty());
    assert!(anchor.symmetric_difference(&read_anchor()).map(|(grouping, _)| grouping).all_unique());
    for (repeated, original) in read_complete_verdicts(&project, 27).iter().zip(&verdicts) {
        assert_close(repeated["size"].parse().unwrap(), original["size"].parse().unwrap(), 0.03, original);
    }
}

#[test]
fn every_bfi_item_has_a_verdict() {
    let groups = "groups: {gender: {reference: 1}, education: {reference: 3}}";
    let create_source = |(scale, reversed)| {
        format!(
            "  {scale}: {{file: bfi.csv, items: {scale}1..{scale}5, categories: [1, 2, 3, 4, 5, 6], reverse: [{reversed}], {groups}}}\n"
        )
    };
    let sources =
        [("A", "A1"), ("C", "C4, C5"), ("E", "E1, E2"), ("N", ""), ("O", "O2, O5")].map(create_source).concat();
    read_complete_verdicts(&run_study("bfi.csv", &format!("data:\n{sources}{LIKELIHOOD_RATIO}")), 50);
}

#[test]
fn every_pisa_item_has_a_verdict_by_country() {
    let data =
        "data: {pisa: {file: pisa_2006_reading.parquet, items: R055Q01..R227Q06, groups: {cnt: {reference: DEU}}}}";
    let project = run_study("pisa_2006_reading.parquet", &format!("{data}\n{LIKELIHOOD_RATIO}"));
    read_complete_verdicts(&project, 28);
    assert_eq!(
        project
            .read_csv_rows("outputs/study/tables/linking.csv")
            .iter()
            .filter(|row| row["confident"] == "false")
            .count(),
        25
    );
    assert!(
        project
            .read_csv_rows("outputs/study/tables/notes.csv")
            .iter()
            .all(|row| row["kind"] != NoteKind::SecondDimension.as_str())
    );
}

#[test]
fn older_persons_score_higher_on_the_anxiety_items_with_a_rare_top_category() {
    let data = "data: {anxiety: {file: promis_anxiety.csv, items: R1..R29, groups: {age: {reference: 0}}}}";
    let project = run_study("promis_anxiety.csv", &format!("{data}\n{LIKELIHOOD_RATIO}"));
    let mut rows = project.read_csv_rows("outputs/study/tables/tests.csv");
    rows.retain(|row| row["hypothesis"] != "nonuniform");
    let is_affected = |row: &&CsvRow| ["R11", "R16", "R25", "R27"].contains(&row["item"].as_str());
    assert_eq!(rows.iter().filter(is_affected).map(|row| &row["higher"]).collect_vec(), ["1"; 8]);
    for verdict in read_complete_verdicts(&project, 29).iter().filter(is_affected) {
        assert!(verdict["signed_size"].parse::<f64>().unwrap() > 0.0 && verdict["higher"] != "0", "{verdict:?}");
    }
}
