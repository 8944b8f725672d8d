//! Each sentence of the Methods section against the computation that it describes.

use itertools::Itertools;

use crate::study::{Study, assert_contains};

fn run_fixture(name: &str, overrides: &[&str]) -> Study {
    let study = Study::from_fixture("methods-text", name);
    study.run(overrides).assert_exit_code(0);
    study
}

#[test]
fn methods_section_names_the_method_and_model_of_the_anchor() {
    let study = run_fixture("borrowed", &[]);
    assert_contains(&study.read_methods(), "these tests were by the Wald method, in the MIMIC model.");
    let borrowed = study.select_numbers("anchors", &[], "index");
    let direct_test = run_fixture("borrowed", &["tests.s={method: wald, anchor: a}"]);
    assert_eq!(borrowed, direct_test.select_numbers("tests", &[], "p"));
}

#[test]
fn category_merge_is_attributed_only_to_the_model() {
    let study = run_fixture("merged", &["tests.s.nominal=true"]);
    let methods = study.read_methods();
    assert_contains(&methods, "In the model for the effect sizes, a category that one group did not use was merged");
    assert_contains(&methods, "tests that match on a score used every category as given");
    // Four unmerged categories give three degrees of freedom.
    assert_eq!(study.select_column("tests", &[("item", "q12")], "df"), ["3"]);
}

#[test]
fn reported_sample_size_equals_that_of_the_tests() {
    let study = run_fixture("listwise", &[]);
    let counts = study.select_column("tests", &[], "n").into_iter().unique().collect_vec();
    assert_eq!(counts.len(), 1);
    assert_contains(&study.read_methods(), &format!("test used {} of the 400 persons.", counts[0]));
}

#[test]
fn purification_by_dfit_has_a_cutoff_and_no_p_value() {
    let study = run_fixture("dfit_purify", &[]);
    assert_contains(&study.read_methods(), "those with NCDIF within its cutoff became the next anchor");
    for row in study.select_rows("anchors", &[]) {
        assert_eq!(row["in_anchor"] == "true", row["index"].parse::<f64>().unwrap() <= 0.054, "{row:?}");
    }
    assert_contains(&study.read_methods(), "null distributions fitted to 200 samples simulated without DIF");
    assert_eq!(study.select_column("verdicts", &[], "null_distribution"), ["simulated"; 12]);
}

#[test]
fn crossing_sibtest_cites_the_author_of_its_statistic() {
    let methods = run_fixture("crossing", &[]).read_methods();
    assert_contains(&methods, "(Li & Stout, 1996) by the chi-square test of Chalmers (2018a)");
    assert_contains(&methods, "*Psychometrika, 83*, 376–386.");
}

#[test]
fn forward_selection_uses_the_reported_method() {
    let study = run_fixture("forward_mh", &[]);
    assert_contains(&study.read_methods(), "these tests were by the Mantel-Haenszel method.");
    let last_round = study.select_column("rounds", &[], "round").pop().unwrap();
    let non_anchor_rows = study.select_rows("rounds", &[("round", &last_round), ("in_anchor", "false")]);
    for row in non_anchor_rows {
        assert_eq!(study.select_column("tests", &[("item", &row["item"])], "p"), [row["index"].clone()]);
    }
}

#[test]
fn default_anchor_and_size_classes_match_their_description() {
    let overrides = [
        "anchors.a={strategy: effect_size, limit: 0.12}",
        "verdicts={moderate: 0.2, large: 0.22}",
        "models.m={kind: gpcm}",
    ];
    let study = run_fixture("crossing", &[&overrides[..], &["tests.s={method: likelihood_ratio, anchor: a}"]].concat());
    let methods = study.read_methods();
    assert_contains(&methods, "approximated from the fit of a generalised partial credit model");
    assert_contains(&methods, "at least .12 standard deviations of the item in size");
    assert!(study.select_numbers("anchors", &[("in_anchor", "false")], "index").iter().all(|&size| size >= 0.12));

    assert_contains(&methods, "negligible below .2, moderate from there, and large from .22.");
    let flagged_items = study.list_flagged_items();
    assert!(!flagged_items.is_empty());
    for item in flagged_items {
        let verdict = study.get_verdict(&item);
        let class_index = [0.2, 0.22].iter().filter(|&&limit| verdict["size"].parse::<f64>().unwrap() >= limit).count();
        assert_eq!(verdict["verdict"], ["negligible", "moderate", "large"][class_index]);
    }

    assert_contains(&methods, "significant before adjustment and the item was outside the anchor");
    let freed = study.select_column("parameters", &[("test", "s"), ("group", "female"), ("parameter", "a")], "item");
    assert_eq!(freed, study.select_column("anchors", &[("in_anchor", "false")], "item"));
}
