//! The observed-score methods, linking and item fit on real data.

#[path = "../methods/checks.rs"]
mod checks;

use std::process::Command;

use checks::*;
use difstudy::dif::Comparison;
use serde_json::json;

use crate::support::*;

fn load_uncollapsed_anxiety(grouping: &str) -> Comparison {
    let data =
        load_dataset(&get_shared_path("data/promis_anxiety.csv"), "R", |code| code - 1, &[(grouping, &["0", "1"])]);
    Comparison::new(&data, 0, &[])
}

#[test]
fn verbal_aggression_matches_r() {
    let data =
        load_dataset(&get_shared_path("data/verbal_aggression.csv"), "S", |code| code, &[("Gender", &["0", "1"])]);
    let (comparison, reference_directory) =
        (Comparison::new(&data, 0, &[]), get_shared_path("reference/observed/verbal_aggression_gender"));
    check_binary(&comparison, &reference_directory);
    check_logistic(&comparison, &reference_directory);
    assert_eq!(check_sibtest(&comparison, &reference_directory), [23, 1]);
}

#[test]
fn anxiety_matches_r() {
    for (grouping, expected_sibtest_counts) in [("age", [23, 3]), ("gender", [29, 3])] {
        let (comparison, reference_directory) = (
            load_uncollapsed_anxiety(grouping),
            get_shared_path(&format!("reference/observed/promis_anxiety_{grouping}")),
        );
        check_ordinal(&comparison, &reference_directory);
        check_logistic(&comparison, &reference_directory);
        assert_eq!(check_sibtest(&comparison, &reference_directory), expected_sibtest_counts);
    }
}

#[test]
fn anxiety_linking_matches_plink_and_dfit() {
    check_linking(
        &load_anxiety("age"),
        &get_shared_path("reference/linking/promis_anxiety_age"),
        &["R1", "R4", "R16", "R27"],
    );
}

#[test]
fn regression_on_the_irt_score_matches_lordif() {
    let comparison = load_uncollapsed_anxiety("age");
    let purify = json!({"purify": {"alpha": 0.01, "each_hypothesis": true}});
    let test = run_test(&comparison, json!({"logistic": {"match": "irt"}}), purify);
    assert_eq!(
        list_non_anchor_items(&comparison, &test.selection.items),
        find_items(&comparison, &["R1", "R9", "R11", "R18", "R24"])
    );
    let file = get_shared_path("reference/linking/promis_anxiety_age_olr/logistic.csv");
    check_regressions(&comparison, &test.findings, &file, [1e-2, 1e-4]);
}

#[test]
fn anxiety_item_fit_matches_mirt() {
    // In sparse tables mirt merges more cells than the published rule does.
    let differing_items = check_item_fit(&load_anxiety("all"), &get_shared_path("reference/irt/promis_anxiety_pooled"));
    assert_eq!(differing_items, ["R2", "R3", "R8", "R10", "R17", "R19", "R29"]);
}

#[test]
fn anxiety_minimum_detectable_shifts_are_moderate() {
    let comparison = load_anxiety("age");
    let test = run_test(&comparison, json!({"mantel_haenszel": {}}), json!({"purify": {}}));
    let shifts = compute_effect(&comparison, json!({"power": {}}), Some(&test)).measures;
    assert!(shifts.len() == 29 && shifts.iter().all(|shift| shift.value < 0.7), "{shifts:?}");
}

#[test]
fn teresi_analysis_runs_on_the_anxiety_data() {
    let (output_directory, file) =
        (tempfile::tempdir().unwrap(), get_shared_path("data/promis_anxiety.csv").canonicalize().unwrap());
    let output = Command::new(env!("CARGO_BIN_EXE_difstudy"))
        .args(["run", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_data/teresi_anxiety.yaml")])
        .args(["--set", &format!("data.sample_gender.file={}", json!(file)), "--out"])
        .arg(output_directory.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let read_table = |name: &str| read_rows(&output_directory.path().join(format!("teresi_anxiety/tables/{name}.csv")));
    let tests = read_table("tests");
    for data in ["sample_age", "sample_gender", "sample_education"] {
        for test in ["lr", "dfit", "sibtest", "mantel", "olr", "irt_olr", "mimic"] {
            let test_rows: Vec<_> =
                tests.iter().filter(|row| row.get_text("data") == data && row.get_text("test") == test).collect();
            assert!(
                test_rows.len() >= 29 && test_rows.iter().all(|row| row.get_text("status") == "ok"),
                "{data} {test}"
            );
        }
    }
    let effects = read_table("effects");
    let dtf =
        effects.iter().find(|row| row.get_text("data") == "sample_age" && row.get_text("measure") == "dtf").unwrap();
    let expected = read_rows(&get_shared_path("reference/linking/promis_anxiety_age/constants.csv"));
    let expected =
        expected.iter().find(|row| row.get_text("method") == "stocking_lord" && row.get_text("link") == "purified");
    assert_close(dtf.parse_number("value"), expected.unwrap().parse_number("dtf_eap"), 1e-2, "DTF by age");
    assert_eq!(
        read_table("item_fit").iter().filter(|row| row.get_text("data").starts_with("sample")).count(),
        3 * 2 * 29
    );
}
