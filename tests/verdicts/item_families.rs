//! The 3PL, models with several item families, and `kind: auto`. The expected values are from mirt 1.46.1
//! (tests/reference/irt/compute_guessing.R) or from the generating model.

use difstudy::internals::RandomStream;
use difstudy::models::irt::{ItemFamily, ItemParameters};
use difstudy::simulate::draw;
use itertools::Itertools;

use crate::simulated::create_design;
use crate::study::{Study, assert_contains};
use crate::support::{assert_close, assert_relatively_close, get_reference_path, read_rows};

const MIXED_MODEL: &str = "{kind: gpcm, families: {3pl: q1..q8}}";
const ALL_OTHER_TEST: &str =
    "anchors: {rest: {strategy: all_other}}\ntests: {lr: {method: likelihood_ratio, anchor: rest}}";

fn create_study(items: &str, model: Option<&str>, sections: &str) -> Study {
    let models = model.map(|model| format!("models: {{irt: {model}}}")).unwrap_or_default();
    let data =
        format!("data: {{d: {{file: d.csv, simulated: true, items: {items}, groups: {{group: {{reference: r}}}}}}}}");
    Study::from_csv(
        include_str!("../reference/data/guessing12.csv"),
        &format!("seed: 1\n{data}\n{models}\n{sections}\n"),
    )
}

#[test]
fn three_parameter_and_mixed_models_match_mirt() {
    let parameter_rows = read_rows(&get_reference_path("irt/guessing12_group/parameters.csv"));
    let fit_rows = read_rows(&get_reference_path("irt/guessing12_group/fit.csv"));
    let models = [
        ("3pl_ml", "q1..q8", "{kind: 3pl, priors: none}", 24),
        ("3pl", "q1..q8", "{kind: 3pl}", 24),
        ("mixed", "q*", MIXED_MODEL, 29),
    ];
    for (name, items, model, expected_row_count) in models {
        let study = create_study(items, Some(model), ALL_OTHER_TEST);
        study.run(&[]).assert_exit_code(0);
        let get_estimate = |conditions: &[(&str, &str)]| {
            ["estimate", "se"]
                .map(|column| study.select_numbers("parameters", &[conditions, &[("test", "")]].concat(), column)[0])
        };
        let rows: Vec<_> = parameter_rows.iter().filter(|row| row.get_text("model") == name).collect();
        assert_eq!(rows.len(), expected_row_count);
        for row in rows {
            let parameter = row.get_text("parameter").replace('b', "b1");
            let [estimate, se] = get_estimate(&[("item", row.get_text("item")), ("parameter", &parameter)]);
            assert_close(estimate, row.parse_number("estimate"), 2e-3, row);
            assert_relatively_close(se, row.parse_number("se"), 0.01, row);
        }
        let fit = fit_rows.iter().find(|row| row.get_text("model") == name).unwrap();
        let [mean, mean_se] = get_estimate(&[("group", "f"), ("parameter", "mean")]);
        assert_close(mean, fit.parse_number("mean"), 1e-3, fit);
        assert_relatively_close(mean_se, fit.parse_number("se_mean"), 0.01, fit);
        let loglik = study.select_numbers("fit", &[("measure", "loglik"), ("test", "")], "value")[0];
        assert_close(loglik, fit.parse_number("loglik"), 0.01, fit);
        let statistic = study.select_numbers("tests", &[("item", "q1"), ("hypothesis", "any")], "statistic")[0];
        assert_close(statistic, fit.parse_number("chi2_q1"), 0.02, fit);
    }
}

#[test]
fn free_guessing_adds_a_degree_of_freedom_for_three_parameter_items_only() {
    let study = create_study("q*", Some(MIXED_MODEL), ALL_OTHER_TEST);
    let get_tests = |overrides: &[&str]| {
        study.run(overrides).assert_exit_code(0);
        ["q1", "q9"].map(|item| {
            ["df", "statistic"]
                .map(|column| study.select_numbers("tests", &[("item", item), ("hypothesis", "any")], column)[0])
        })
    };
    let ([equal_q1, equal_q9], [free_q1, free_q9]) = (get_tests(&[]), get_tests(&["tests.lr.free_guessing=true"]));
    assert_eq!([equal_q1[0], free_q1[0], equal_q9[0], free_q9[0]], [2.0, 3.0, 2.0, 2.0]);
    assert!(free_q1[1] > equal_q1[1]);
    assert_close(free_q9[1], equal_q9[1], 1e-4, "q9");
    assert_contains(&study.read_methods(), "guessing parameter of the studied item was also compared");
}

#[test]
fn every_method_anchor_and_effect_runs_on_a_mixed_model() {
    let sections = "
anchors:
  fixed: {strategy: fixed, items: q7..q12}
  purify: {strategy: purify}
  cluster: {strategy: cluster}
  max_a: {strategy: max_a}
  rank: {strategy: rank}
  gini: {strategy: gini}
  means: {strategy: equal_means}
tests:
  lr: {method: likelihood_ratio}
  wald: {method: wald, anchor: fixed}
  purify: {method: wald, anchor: purify}
  cluster: {method: wald, anchor: cluster}
  max_a: {method: wald, anchor: max_a}
  rank: {method: wald, anchor: rank}
  gini: {method: wald, anchor: gini}
  means: {method: wald, anchor: means}
  olr: {method: logistic, match: irt, anchor: fixed}
  dfit: {method: dfit, anchor: fixed}
effects:
  dfit: {kind: dfit}
  scores: {kind: expected_scores, test: lr, draws: 100}
  impact: {kind: impact, test: lr}
  cutoffs: {kind: cutoffs, test: wald, replications: 20}
  power: {kind: power, test: wald, replications: 20, shifts: [0.6]}";
    let study =
        create_study("q*", Some(&MIXED_MODEL.replace("gpcm,", "gpcm, item_fit: true, scores: true,")), sections);
    study.run(&[]).assert_exit_code(0);
    assert_eq!(study.list_flagged_items(), ["q1"]);
    assert_eq!(study.get_verdict("q1")["higher"], "r");
    for test in ["wald", "purify", "cluster", "max_a", "rank", "gini", "olr"] {
        assert_eq!(
            study.select_column("tests", &[("test", test), ("item", "q1"), ("hypothesis", "uniform")], "flagged"),
            ["true"],
            "{test}"
        );
    }
    // These two calibrate each group separately, with its own guessing parameters, and have little power.
    for test in ["dfit", "means"] {
        assert_eq!(study.select_rows("tests", &[("test", test), ("item", "q1"), ("status", "ok")]).len(), 1, "{test}");
    }
    // The generating model gives a mean difference in expected score of about -0.08.
    let sids = &study.select_rows("effects", &[("effect", "scores"), ("item", "q1"), ("measure", "sids")])[0];
    let [lower, upper] = ["lower", "upper"].map(|column| sids[column].parse::<f64>().unwrap());
    assert!(-0.13 < lower && lower < -0.08 && -0.08 < upper && upper < -0.03, "{sids:?}");
    assert!(study.select_numbers("power", &[("item", "q2")], "power")[0] > 0.8);
    // The model is the generating one, so few of the 24 item fit tests should reject.
    assert!(study.select_numbers("item_fit", &[], "p").iter().filter(|&&p| p < 0.01).count() <= 2);
    assert_eq!(study.select_rows("scores", &[("test", "")]).len(), 5000);
}

#[test]
fn maximum_likelihood_handles_guessing_estimated_at_zero() {
    // Without priors, some of the guessing parameters of 2PL data are estimated at their lower bound.
    let sections = "data: {d: {file: d.csv, items: y*, groups: {group: {reference: reference}}}}\nseed: 1
models: {irt: {kind: graded, families: {3pl: y24..y29}, priors: none}}
anchors: {a: {strategy: fixed, items: y13..y23}}
tests: {wald: {method: wald, anchor: a}}
effects: {scores: {kind: expected_scores, draws: 100}}";
    let study = Study::from_csv(include_str!("../reference/data/binary34.csv"), sections);
    study.run(&[]).assert_exit_code(0);
    let rows = study.select_rows("parameters", &[("parameter", "c"), ("test", "")]);
    let boundary_rows: Vec<_> = rows.iter().filter(|row| row["estimate"].parse::<f64>().unwrap() < 1e-4).collect();
    assert!(!boundary_rows.is_empty() && boundary_rows.iter().all(|row| row["se"].is_empty()), "{rows:?}");
    assert_eq!(study.select_column("tests", &[("item", "y1"), ("hypothesis", "uniform")], "status"), ["ok"]);
}

#[test]
fn test_without_a_model_selects_guessing() {
    let study = create_study("q*", None, "tests: {lr: {method: likelihood_ratio}}");
    study.run(&[]).assert_exit_code(0);
    assert_eq!(study.select_column("candidates", &[("selected", "true")], "density"), ["normal"]);
    let selected = &study.select_rows("candidates", &[("selected", "true")])[0];
    // Three items with three categories do not distinguish the polytomous families, so the plain one is retained.
    assert_eq!([&selected["dichotomous"], &selected["polytomous"]], ["3pl", "graded"]);
    assert_eq!(study.list_flagged_items(), ["q1"]);
    assert_contains(&study.read_methods(), "three-parameter logistic model (Birnbaum, 1968) for dichotomous items");
    assert_contains(&study.read_methods(), "Birnbaum, A. (1968)");
}

#[test]
fn auto_selects_the_partial_credit_model_for_its_data() {
    let (mut stream, mut theta) = (RandomStream::new(1, "partial credit", [], 0), vec![0.0; 2000]);
    stream.fill_standard_normal(&mut theta);
    let mut csv = "group,q1,q2,q3,q4,q5,q6,q7,q8\n".to_owned();
    for (person, theta) in theta.into_iter().enumerate() {
        let mut responses = (0..8).map(|item| {
            let thresholds = [-0.9, 0.0, 0.9].map(|step| step + 0.15 * f64::from(item) - 0.5);
            let item = ItemParameters::from_thresholds(ItemFamily::PartialCredit, 1.3, &thresholds);
            let uniform = stream.draw_uniform();
            item.compute_cumulative_probabilities(&[theta])
                .into_iter()
                .filter(|&probability| uniform < probability)
                .count()
        });
        csv += &format!("{},{}\n", ["r", "f"][person % 2], responses.join(","));
    }
    let spec = "data: {d: {file: d.csv, items: q*, groups: {group: {reference: r}}}}\nmodels: {irt: {kind: auto}}";
    let study = Study::from_csv(csv, spec);
    study.run(&[]).assert_exit_code(0);
    assert_eq!(study.select_column("candidates", &[("selected", "true")], "polytomous"), ["gpcm"]);
}

#[test]
fn auto_equals_the_graded_model_on_graded_data_with_large_dif() {
    let dataset =
        draw(&create_design(&[(800, 0.0), (800, -0.5), (400, 0.3)], &[1.2, -1.0, 0.8, 0.0, 0.0, 0.0, 0.0, 0.0]), 1, 1);
    let study = Study::from_dataset(&dataset, "tests: {lr: {method: likelihood_ratio}}");
    let read_results = |overrides: &[&str]| {
        study.run(overrides).assert_exit_code(0);
        ["verdicts", "tests", "contrasts"].map(|table| study.select_rows(table, &[]))
    };
    assert_eq!(read_results(&[]), read_results(&["models.irt.kind=auto"]));
    let selected = &study.select_rows("candidates", &[("selected", "true")])[0];
    assert_eq!([&selected["dichotomous"], &selected["polytomous"], &selected["freed"]], ["", "graded", "3"]);
}

#[test]
fn invalid_families_are_rejected() {
    for (model, expected) in [
        (
            "{kind: gpcm, families: {3pl: q8..q10}}",
            "The 3PL requires dichotomous items, but the data has polytomous items, such as `q10`",
        ),
        ("{kind: 2pl, families: {3pl: q1}}", "The 2PL requires dichotomous items"),
        ("{kind: gpcm, families: {3pl: [q1, q2], graded: q2}}", "`q2` is in two families"),
        ("{kind: gpcm, families: {3pl: q13}}", "no item `q13`"),
        ("{kind: gpcm, families: {4pl: q1}}", "Did you mean `3pl`?"),
        ("{kind: rasch, families: {3pl: q1}}", "requires a slope for each item"),
        ("{kind: mimic, priors: none}", "Only an item response model"),
    ] {
        create_study("q*", Some(model), "").check(&[]).assert_exit_code(2).assert_output_contains(expected);
    }
}
