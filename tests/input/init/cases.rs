//! `init` on the files in `fixtures/init`, each of which represents one kind of export.

use serde_json::json;

use super::{InitRun, format_numbered_names};
use crate::get_dataset;

#[test]
fn items_ids_and_groupings_are_detected() {
    for (file_name, items, grouping, id) in [
        ("qualtrics.csv", format_numbered_names("Q2_", 8), "Q1", Some("ResponseId")),
        ("redcap_phq9.csv", format_numbered_names("phq9_", 8), "sex", Some("id")),
        ("redcap_checkbox.csv", format_numbered_names("phq_", 8), "sex", Some("record_id")),
        ("imputed_cells.csv", format_numbered_names("q", 8), "sex", Some("id")),
        ("fractional_scores.csv", format_numbered_names("q", 5), "sex", Some("id")),
        ("long_format.csv", format_numbered_names("q", 5), "cov_gender", None),
        ("two_digit_codes.csv", format_numbered_names("q", 6), "sex", Some("id")),
        ("weighted.sav", format_numbered_names("q", 5), "sex", Some("id")),
    ] {
        let init_run = InitRun::from_fixture(file_name);
        assert_eq!((init_run.list_scales(), init_run.list_groupings()), (vec![items], grouping.into()), "{file_name}");
        assert_eq!(init_run.parse_entry()["id"].as_str(), id, "{file_name}");
    }
}

#[test]
fn qualtrics_label_row_becomes_the_wordings() {
    let init_run = InitRun::from_fixture("qualtrics.csv");
    assert_eq!(get_dataset(&init_run.load_study(), "sample").responses.person_count(), 400);
    init_run.project.run_expect_success(&["run", "s.yaml"]);
    assert_eq!(
        init_run.project.read_csv_rows("outputs/s/tables/items.csv")[7]["wording"],
        "How often, in the past week... - thing 8"
    );
    let skipped = InitRun::new("q.csv", crate::read_fixture("init/qualtrics.csv"), &["--skip-rows", "2,3"]);
    assert_eq!((skipped.list_scales(), skipped.list_groupings()), (vec![format_numbered_names("Q2_", 8)], "Q1".into()));
}

#[test]
fn role_keywords_in_google_forms_wordings_do_not_exclude_items() {
    let init_run = InitRun::from_fixture("gforms.csv");
    assert_eq!(init_run.load_study().data[0].item_names().len(), 8);
    assert_eq!(init_run.list_groupings(), "What is your gender?");
    assert_eq!(
        init_run.parse_entry()["categories"],
        json!(["Strongly disagree", "Disagree", "Agree", "Strongly agree"])
    );
}

#[test]
fn duplicate_item_names_are_rejected() {
    InitRun::from_fixture("duplicate_names.csv").assert_init_error("Columns 5, 6 have the same name, `q3`.");
}

/// The reference is mirt 1.46.1, with all other items as the anchor.
#[test]
fn unordered_codes_are_ordered_by_their_labels() {
    let init_run = InitRun::from_fixture("unordered_codes.sav");
    let settings = ["--set", "anchors.others.strategy=all_other", "--set", "tests.likelihood_ratio.anchor=others"];
    init_run.project.run_expect_success(&[&["run", "s.yaml"], &settings[..]].concat());
    let tests = init_run.project.read_csv_rows("outputs/s/tables/tests.csv");
    let row = tests.iter().find(|row| row["item"] == "q1" && row["hypothesis"] == "any").unwrap();
    assert!((row["statistic"].parse::<f64>().unwrap() - 22.075).abs() < 5e-3, "{row:?}");
    assert_eq!(row["df"], "7");
    assert_eq!(init_run.project.read_csv_rows("outputs/s/tables/verdicts.csv")[0]["higher"], "F");
}

#[test]
fn imputed_cells_are_reported_and_listed_as_missing_by_item() {
    let init_run = InitRun::from_fixture("imputed_cells.csv");
    assert!(
        init_run.output.stdout.contains("Column `q1` contains `3.87` (once, in row 108)"),
        "{}",
        init_run.output.stdout
    );
    assert_eq!(init_run.parse_entry()["missing"], json!({"q1": [3.87], "q2": [6.01], "q3": [2.72], "q4": [4.3]}));
}

#[test]
fn serial_number_is_detected_as_the_id_and_not_as_a_grouping() {
    let init_run = InitRun::from_fixture("serial_id.csv");
    init_run.assert_init_error("No grouping was found");
    assert_eq!(init_run.parse_entry()["id"], "student");
}

#[test]
fn fractional_scores_are_detected_as_categories() {
    assert_eq!(
        InitRun::from_fixture("fractional_scores.csv").parse_entry()["categories"],
        json!([0, 0.3333, 0.6667, 1])
    );
}

#[test]
fn two_digit_codes_are_scored() {
    let responses = get_dataset(&InitRun::from_fixture("two_digit_codes.csv").load_study(), "sample").responses;
    let count_scores = |item: usize| {
        [0, 1, u8::MAX].map(|score| difstudy::internals::count_byte(responses.item_responses(item), score))
    };
    // The expected counts were computed with pandas. The codes for 0, 1 and missing are {70, 79}, {10, 11} and {99}
    // in q5, and {0}, {1} and {6, 9} in q1.
    assert_eq!([count_scores(4), count_scores(0)], [[130, 67, 3], [124, 63, 13]]);
}

#[test]
fn not_applicable_is_missing_and_marked_for_review() {
    let init_run = InitRun::from_fixture("not_applicable.sav");
    assert_eq!(
        [&init_run.parse_entry()["missing"][0], &init_run.parse_entry()["categories"][0]],
        ["No procede", "Nunca"]
    );
    assert!(init_run.read_spec().contains("# CHECK: Listed under `missing`: `No procede`."));
}

#[test]
fn free_text_is_absent_from_the_spec_and_the_outputs() {
    let init_run = InitRun::from_fixture("write_ins.csv");
    init_run.project.run_expect_success(&["run", "s.yaml"]);
    let files = init_run.project.read_files("");
    let matching_files =
        files.iter().filter(|(_, contents)| String::from_utf8_lossy(contents).contains("free-text write-in"));
    assert_eq!(Vec::from_iter(matching_files.map(|(name, _)| name)), ["write_ins.csv"]);
    assert!(files.contains_key("outputs/s/manifest.json"));
}
