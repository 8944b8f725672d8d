//! The treatment of invalid weights, incomplete designs and too few clusters.

use crate::common::CsvRow;
use crate::sample::{
    FULL_DESIGN, assert_columns_match, create_study, parse_number, read_persons, run_study, set_column,
};
use crate::study::assert_contains;

const ANALYSES: &str = "models: {irt: {kind: graded}}\ntests: {lr: {method: likelihood_ratio}}";

/// The persons, with `value` in `column` of the third.
fn replace_cell(column: &str, value: &str) -> Vec<CsvRow> {
    set_column(read_persons(), column, |index, person| if index == 2 { value.into() } else { person[column].clone() })
}

#[test]
fn invalid_cells_are_errors_that_name_the_row() {
    for (column, value, expected) in [
        ("weight", "-9", "a weight cannot be negative"),
        ("weight", "heavy", "heavy"),
        ("weight", "inf", "inf"),
        ("weight", "", "exclude_incomplete: true"),
        ("stratum", "NA", "exclude_incomplete: true"),
        ("psu", "", "exclude_incomplete: true"),
    ] {
        let output = create_study(&replace_cell(column, value), FULL_DESIGN, ANALYSES).run(&[]).assert_exit_code(2);
        [column, "d.csv", " 4", expected].iter().for_each(|expected| assert_contains(&output.stderr, expected));
    }
}

#[test]
fn zero_weight_and_excluded_missing_weight_remove_the_person() {
    let mut persons = read_persons();
    persons.remove(2);
    let expected = run_study(&persons, FULL_DESIGN, ANALYSES);
    for (column, value) in [("weight", "0"), ("weight", ""), ("psu", "")] {
        let design = FULL_DESIGN.replace('}', ", exclude_incomplete: true}");
        let study = run_study(&replace_cell(column, value), &design, ANALYSES);
        assert_columns_match([&study, &expected], ("tests", &[]), &["statistic", "p", "n"], 1e-9);
        assert_contains(&study.read_output("report.md"), "1 of 2277 persons");
    }
}

#[test]
fn inconsistent_designs_are_errors() {
    let persons = set_column(read_persons(), "zero", |_, _| 0);
    for (design, expected) in [
        ("{weights: wieght}", "weight"),
        ("{weights: zero}", "No person has a positive weight"),
        ("{strata: stratum, clusters: stratum}", "no degrees of freedom"),
        ("{clusters: zero}", "no degrees of freedom"),
        ("{clusters: psu, replicates: {method: brr, weights: q*}}", "already describes"),
        ("{replicates: {method: brr, weights: q*}}", "require the full weight"),
        ("{weights: weight, replicates: {method: brr, weights: q*}}", "must be on its scale"),
        ("{weights: weight, replicates: {method: brr, weights: q*, fay: 1}}", "below 1"),
        ("{replicates: {method: paired_jackknife, zones: stratum, halves: psu}}", "at most 2"),
    ] {
        create_study(&persons, design, ANALYSES).run(&[]).assert_exit_code(2).assert_output_contains(expected);
    }
}

#[test]
fn stratum_with_one_cluster_is_reported() {
    let persons =
        set_column(
            read_persons(),
            "psu",
            |_, person| {
                if person["stratum"] == "1" { 1.0 } else { parse_number(person, "psu") }
            },
        );
    let study = run_study(&persons, FULL_DESIGN, ANALYSES);
    assert_eq!(study.select_numbers("survey", &[], "df"), [34.0]);
    assert_contains(&study.read_methods(), "A stratum with one cluster was centred at the overall mean.");
}

#[test]
fn few_clusters_weaken_the_findings() {
    let study = run_study(&read_persons(), "{clusters: psu}", ANALYSES);
    assert_eq!(study.select_numbers("tests", &[("item", "q1")], "design_df"), [4.0; 3]);
    study.select_rows("diagnostics", &[("kind", "few_clusters"), ("flagged", "true")]);
}

/// The difference between the groups is then confounded with that between two clusters.
#[test]
fn group_within_one_cluster_is_not_tested() {
    let persons =
        set_column(read_persons(), "sex", |_, person| if person["stratum"] == "1" { "female" } else { "male" });
    let study = create_study(&persons, "{clusters: stratum}", ANALYSES);
    study.run(&[]).assert_exit_code(1).assert_output_contains("needs persons from two clusters of the survey design");
    assert_eq!(study.select_column("verdicts", &[], "verdict"), ["not_tested"; 8]);
}
