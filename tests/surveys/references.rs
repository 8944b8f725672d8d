//! Compares estimates and standard errors with those of `tests/reference/survey/compute_survey.R`.

use difstudy::data::SurveyDesign;
use difstudy::dif::Comparison;
use difstudy::models::irt::IrtModelSpec;
use itertools::Itertools;

use crate::sample::{ALL_TESTS, FULL_DESIGN, create_study, parse_number, read_persons, run_study, set_column};
use crate::study::{Study, assert_contains};
use crate::support::{
    ReferenceRow, SEX, assert_close, assert_relatively_close, find_items, get_reference_path, load_dataset, read_rows,
};

fn read_reference(name: &str) -> Vec<ReferenceRow> {
    read_rows(&get_reference_path(&format!("survey/{name}.csv")))
}

#[track_caller]
fn assert_matches_row([estimate, se]: [f64; 2], row: &ReferenceRow, [tolerance, relative_se_tolerance]: [f64; 2]) {
    assert_close(estimate, row.parse_number("estimate"), tolerance, row);
    assert_relatively_close(se, row.parse_number("se"), relative_se_tolerance, row);
}

fn select_estimate(study: &Study, table: &str, conditions: &[(&str, &str)]) -> [f64; 2] {
    ["estimate", "se"].map(|column| study.select_numbers(table, conditions, column).into_iter().exactly_one().unwrap())
}

#[test]
fn irt_estimates_match_mirt_and_standard_errors_match_the_jackknife() {
    let persons = read_persons();
    let read_column = |column| persons.iter().map(|person| parse_number(person, column)).collect_vec();
    let [strata, clusters] =
        ["stratum", "psu"].map(|name| read_column(name).iter().map(|&code| code as u32).collect_vec());
    let mut dataset = load_dataset(&get_reference_path("data/survey8.csv"), "q", |code| code, &[SEX]);
    dataset.survey = Some(SurveyDesign::from_clusters(read_column("weight"), &strata, &clusters));
    let comparison = Comparison::new(&dataset, 0, &[]);
    let freed_items = comparison.list_freed_non_anchor_items(&find_items(&comparison, &["q5", "q6", "q7", "q8"]));
    let estimates = comparison.get_or_fit_partial_invariance(IrtModelSpec::GRADED, &freed_items).unwrap();
    let parameters = &estimates.fit.parameters;
    for row in read_reference("irt") {
        let (group, item, parameter) = row.get_text("name").split(':').collect_tuple().unwrap();
        let group = usize::from(group == "female");
        let (values, errors, names) = if item.is_empty() {
            let values = vec![parameters.latent_mean(group), parameters.latent_sd(group)];
            (values, estimates.compute_latent_standard_errors(group).to_vec(), &["mean", "sd"][..])
        } else {
            let item = find_items(&comparison, &[item])[0].index();
            let item_parameters = parameters.item(group, item);
            let values = [item_parameters.slope].into_iter().chain(item_parameters.thresholds()).collect();
            (values, estimates.compute_item_standard_errors(group, item), &["a", "b1", "b2", "b3"][..])
        };
        let index = names.iter().position(|name| *name == parameter).unwrap();
        assert_matches_row([values[index], errors[index]], &row, [1e-3, 0.05]);
    }
}

#[test]
fn mimic_logistic_and_mantel_results_match_lavaan_and_survey() {
    let study = run_study(&read_persons(), FULL_DESIGN, ALL_TESTS);
    for row in read_reference("mimic") {
        let (left, right) = row.get_text("name").split_once(['~', '|']).unwrap();
        let (item, parameter) = match (left, right) {
            ("f=", item) => (item, "lambda".to_owned()),
            ("f", _) => ("", "gamma".into()),
            (item, "female") => (item, "beta".into()),
            (item, threshold) => (item, threshold.replace('t', "tau")),
        };
        let conditions = [("test", "mimic"), ("item", item), ("parameter", &parameter)];
        assert_matches_row(select_estimate(&study, "parameters", &conditions), &row, [1e-4, 0.05]);
    }
    for (test, reference, item_column) in [("logistic", "logistic", "item"), ("mantel", "smd", "name")] {
        for row in read_reference(reference) {
            let conditions = [("test", test), ("item", row.get_text(item_column)), ("hypothesis", "uniform")];
            assert_matches_row(select_estimate(&study, "tests", &conditions), &row, [1e-5, 1e-3]);
        }
    }

    // The two tests are asymptotically equivalent, also for the slope of q1, whose intercepts differ.
    let get_design_effect = |test| {
        study.select_numbers("tests", &[("test", test), ("item", "q1"), ("hypothesis", "nonuniform")], "design_effect")
            [0]
    };
    assert_relatively_close(get_design_effect("lr"), get_design_effect("wald"), 0.2, "design effect");

    assert_eq!(study.list_flagged_items(), ["q1"]);
    assert_contains(
        &study.read_methods(),
        "weighted by weight, and its variances were estimated from 48 clusters (psu)",
    );
    assert_contains(&study.read_methods(), "in 12 strata (stratum), with 36 design degrees of freedom");
}

/// The domain has no person in four of the clusters.
#[test]
fn filter_and_unknown_group_keep_the_full_design() {
    let persons = set_column(read_persons(), "domain", |_, person| {
        u8::from(person["region"] == "west" && parse_number(person, "stratum") + parse_number(person, "psu") != 5.0)
    });
    let filtered = create_study(&persons, FULL_DESIGN, ALL_TESTS);
    filtered.run(&["data.d.filter={domain: 1}"]).assert_exit_code(0);
    let persons =
        set_column(persons, "sex", |_, person| if person["domain"] == "1" { person["sex"].clone() } else { "".into() });
    for study in [filtered, run_study(&persons, FULL_DESIGN, ALL_TESTS)] {
        for row in read_reference("logistic_domain") {
            let conditions = [("test", "logistic"), ("item", row.get_text("item")), ("hypothesis", "uniform")];
            assert_matches_row(select_estimate(&study, "tests", &conditions), &row, [1e-5, 1e-3]);
        }
    }
}

#[test]
fn rmsd_and_md_match_their_definitions_under_mirt() {
    let study =
        create_study(&read_persons(), FULL_DESIGN, "models: {irt: {kind: graded}}\ntests: {rmsd: {method: rmsd}}");
    study.run(&["data.d.groups.sex=null", "data.d.groups.region={reference: north}"]).assert_exit_code(0);
    for row in read_reference("rmsd") {
        let select_value = |measure| {
            let conditions = [("measure", measure), ("item", row.get_text("item")), ("group", row.get_text("group"))];
            study.select_numbers("effects", &conditions, "value")[0]
        };
        assert_close(select_value("rmsd"), row.parse_number("rmsd"), 1e-4, &row);
        assert_close(3.0 * select_value("md"), row.parse_number("score_difference"), 1e-4, &row);
    }
}
