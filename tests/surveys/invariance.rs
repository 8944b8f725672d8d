//! Equivalent descriptions of one design give the same results.

use std::iter::repeat_n;

use itertools::Itertools;

use crate::common::CsvRow;
use crate::sample::{ALL_TESTS, FULL_DESIGN, assert_columns_match, parse_number, read_persons, run_study, set_column};
use crate::study::{Study, assert_contains};

#[track_caller]
fn assert_same_results(studies: [&Study; 2], tolerance: f64) {
    assert_columns_match(studies, ("tests", &[]), &["statistic", "estimate", "se", "status"], tolerance);
    assert_columns_match(studies, ("parameters", &[]), &["estimate", "se"], tolerance);
    assert_columns_match(studies, ("verdicts", &[]), &["size", "verdict"], tolerance);
}

#[test]
fn scale_of_the_weights_changes_no_table() {
    let analyses = format!("{ALL_TESTS}effects: {{impact: {{kind: impact, test: lr}}}}");
    let tables = [1.0, 1e-7, 3.7e9].map(|factor| {
        let persons = set_column(read_persons(), "weight", |_, person| parse_number(person, "weight") * factor);
        run_study(&persons, FULL_DESIGN, &analyses).project.read_files("outputs/study/tables")
    });
    assert!(tables.iter().all_equal());
}

#[test]
fn integer_weights_give_the_estimates_of_repeated_rows() {
    let persons = set_column(read_persons(), "weight", |index, _| index * 7 % 4);
    let repeat_person = |person: &CsvRow| repeat_n(person.clone(), parse_number(person, "weight") as usize);
    // SIBTEST's minimum cell size counts persons, and a data-driven anchor or final model depends on the variances.
    let analyses =
        ALL_TESTS.replace("primary: true", "anchor: last, primary: true").replace("  sibtest", "  # sibtest");
    let weighted = run_study(&persons, "{weights: weight}", &analyses);
    let repeated = run_study(&persons.iter().flat_map(repeat_person).collect_vec(), "{}", &analyses);
    assert_columns_match([&weighted, &repeated], ("tests", &[]), &["estimate", "shift"], 1e-4);
    assert_columns_match([&weighted, &repeated], ("parameters", &[("test", "")]), &["estimate"], 1e-4);
    assert_columns_match([&weighted, &repeated], ("verdicts", &[("item", "q1")]), &["size"], 1e-4);
    assert_contains(
        &repeated.read_methods(),
        "The analysis was unweighted, and treated the persons as a simple random",
    );
}

#[test]
fn clusters_may_be_numbered_within_strata_and_rows_may_have_any_order() {
    let mut persons = set_column(read_persons(), "psu", |_, person| format!("{}-{}", person["stratum"], person["psu"]));
    persons.sort_by_key(|person| person["weight"].clone());
    let studies = [persons, read_persons()].map(|persons| run_study(&persons, FULL_DESIGN, ALL_TESTS));
    assert_same_results(studies.each_ref(), 1e-6);
}

/// The first two clusters of each stratum.
fn read_paired_persons() -> Vec<CsvRow> {
    read_persons().into_iter().filter(|person| parse_number(person, "psu") <= 2.0).collect()
}

/// Adds the columns `r0`, `r1`, ... with the weight times `compute_factor(replicate, stratum, cluster)`.
fn add_replicates(
    persons: Vec<CsvRow>,
    count: usize,
    compute_factor: impl Fn(usize, usize, usize) -> f64,
) -> Vec<CsvRow> {
    (0..count).fold(persons, |persons, replicate| {
        set_column(persons, &format!("r{replicate}"), |_, person| {
            let [stratum, cluster] = ["stratum", "psu"].map(|column| parse_number(person, column) as usize - 1);
            parse_number(person, "weight") * compute_factor(replicate, stratum, cluster)
        })
    })
}

/// For a linear statistic, all of these variance estimators are identical (Wolter 2007, chapters 3 and 4).
#[test]
fn replicates_of_paired_clusters_give_the_linearised_variance() {
    let expected = run_study(&read_paired_persons(), FULL_DESIGN, ALL_TESTS);
    let zones = "{weights: weight, replicates: {method: paired_jackknife, zones: stratum, halves: psu}}";
    assert_same_results([&run_study(&read_paired_persons(), zones, ALL_TESTS), &expected], 1e-9);

    let paired =
        add_replicates(
            read_paired_persons(),
            12,
            |replicate, stratum, cluster| {
                if stratum == replicate { 2.0 * cluster as f64 } else { 1.0 }
            },
        );
    // The signs are a Sylvester-Hadamard matrix without its constant column.
    let balanced = add_replicates(read_paired_persons(), 16, |replicate, stratum, cluster| {
        [0.3, 1.7][((replicate & (stratum + 1)).count_ones() as usize + cluster) % 2]
    });
    for (persons, replicates, description) in [
        (paired, "{method: paired_jackknife, weights: r0..r11}", "12 paired jackknife weights"),
        (
            balanced,
            "{method: brr, fay: 0.3, weights: [r?, r??]}",
            "16 balanced repeated replication weights with Fay's factor 0.3",
        ),
    ] {
        let study = run_study(&persons, &format!("{{weights: weight, replicates: {replicates}}}"), ALL_TESTS);
        for test in ["wald", "mimic", "logistic"] {
            assert_columns_match([&study, &expected], ("tests", &[("test", test)]), &["statistic", "se"], 1e-6);
        }
        assert_columns_match([&study, &expected], ("tests", &[("test", "mantel")]), &["se"], 0.02);
        assert_contains(&study.read_methods(), description);
    }
}

#[test]
fn jackknife_weights_give_the_variance_of_their_clusters() {
    let persons =
        add_replicates(read_persons(), 12, |replicate, stratum, _| f64::from(stratum != replicate) * 12.0 / 11.0);
    let designs = ["replicates: {method: jackknife, weights: [r?, r??]}", "clusters: stratum"];
    let studies = designs.map(|units| run_study(&persons, &format!("{{weights: weight, {units}}}"), ALL_TESTS));
    assert_same_results(studies.each_ref(), 1e-5);
    assert_columns_match(studies.each_ref(), ("tests", &[]), &["p", "design_df"], 1e-5);
}
