//! Small simulated files in which one item or group cannot be analysed.
//! The expected likelihood ratios are from mirt 1.46.1, against all other items.

use difstudy::simulate::draw;
use itertools::Itertools;

use crate::simulated::{create_design, edit_responses};
use crate::study::{Study, assert_contains};
use crate::support::assert_close;

#[test]
fn item_whose_slope_diverges_in_one_group_is_tested_with_a_prior() {
    let study = Study::from_fixture("diverged-fit", "spec");
    let note = "The slope of q3 diverged in the group 4 when it was estimated for each group, so its difference";
    study.check(&[]).assert_exit_code(0).assert_output_contains(note);
    for method in ["likelihood_ratio", "wald"] {
        study.run(&[&format!("tests.all_other.method={method}")]).assert_exit_code(0);
        assert_eq!(study.select_column("tests", &[("test", "all_other"), ("item", "q3")], "status"), ["ok"; 3]);
        assert_ne!(study.get_verdict("q3")["verdict"], "not_tested");
        assert_contains(&study.select_column("notes", &[("kind", "slope_regularized")], "text")[0], note);
    }
    // The prior is on the differences between groups, so it does not affect the tests of the other items.
    study.run(&[]).assert_exit_code(0);
    assert_close(
        study.select_numbers("tests", &[("item", "q6"), ("hypothesis", "any")], "statistic")[0],
        20.476,
        1e-3,
        "q6",
    );
}

#[test]
fn slope_divergence_without_priors_affects_only_that_item() {
    const NO_PRIORS: &[&str] = &["models.m.priors=none"];
    let study = Study::from_fixture("diverged-fit", "spec");
    let cause = "The slope of q3 diverged in the group 4";
    study.check(NO_PRIORS).assert_exit_code(0).assert_output_contains(cause);
    study.run(NO_PRIORS).assert_exit_code(0).assert_output_contains("not tested: q3\n").assert_output_contains(cause);
    assert_eq!(study.select_column("verdicts", &[("verdict", "not_tested")], "item"), ["q3"]);
    assert_contains(&study.get_verdict("q3")["reason"], cause);
    for row in study.select_rows("tests", &[("item", "q6"), ("hypothesis", "any")]) {
        assert_close(row["statistic"].parse().unwrap(), 20.476, 1e-3, &row);
        assert_eq!(row["df"], "8");
    }
}

#[test]
fn slope_divergence_is_isolated_under_every_method_and_anchor() {
    let study = Study::from_fixture("diverged-fit", "spec");
    for (method, strategy) in [
        ("method: wald", "strategy: fixed, items: [q1, q2]"),
        ("method: likelihood_ratio, others: free", "strategy: fixed, items: [q1, q2]"),
        ("method: likelihood_ratio", "strategy: cluster"),
        ("method: logistic, match: irt", "strategy: fixed, items: [q1, q2]"),
    ] {
        study
            .run(&[&format!("tests.all_other={{{method}, anchor: rest}}"), &format!("anchors.rest={{{strategy}}}")])
            .assert_exit_code(0);
        let statuses = study.select_column("tests", &[("test", "all_other"), ("item", "q6")], "status");
        assert_eq!(statuses, ["ok"; 3], "{method} with {strategy}");
    }
}

#[test]
fn item_not_administered_to_one_group_is_tested_among_the_others() {
    let study = Study::from_fixture("item-not-administered", "spec");
    study
        .check(&[])
        .assert_exit_code(0)
        .assert_output_contains("No person in C responded to q1, so it is tested among the other groups only");
    study.run(&[]).assert_exit_code(0);
    let contrast = &study.select_rows("contrasts", &[("item", "q1"), ("focal", "B"), ("hypothesis", "any")])[0];
    assert_close(contrast["statistic"].parse().unwrap(), 56.088, 1e-3, contrast);
    assert_eq!(contrast["df"], "3");
    assert_eq!(study.select_column("contrasts", &[("item", "q1"), ("focal", "C")], "status"), ["not_given"; 3]);
    assert_eq!(study.select_column("anchors", &[("item", "q1")], "in_anchor"), ["false"]);
    let get_conclusion =
        || ["verdict", "group", "reference", "higher"].map(|column| study.get_verdict("q1")[column].clone());
    assert_eq!(get_conclusion(), ["large", "B", "A", "A"]);

    // The verdict is unchanged if the group without the item is the reference group.
    study.run(&["data.s.groups.grp.reference=C"]).assert_exit_code(0);
    assert_eq!(get_conclusion(), ["large", "B", "A", "A"]);
}

#[test]
fn group_below_the_minimum_size_is_reported_and_changes_no_result() {
    for (name, size) in [("third2", 2), ("third6", 6)] {
        let study = Study::from_fixture("tiny-third-group", name);
        study.run(&["data.s.groups.sex.missing=[other]"]).assert_exit_code(0);
        let expected = ["verdicts", "tests", "counts"].map(|table| study.select_rows(table, &[]));
        let note = format!("The group other (n = {size}) is excluded");
        study.run(&["models.irt.scores=true"]).assert_exit_code(0).assert_output_contains(&note);
        assert_eq!(["verdicts", "tests", "counts"].map(|table| study.select_rows(table, &[])), expected);
        assert_eq!(study.list_flagged_items(), ["q1"]);

        let mentions_group = |contents: &[u8]| String::from_utf8_lossy(contents).split([',', '\n']).contains(&"other");
        assert!(mentions_group(study.project.read_file(&format!("{name}.csv")).as_bytes()));
        for (path, contents) in study.project.read_files(&format!("outputs/{name}")) {
            assert!(!(path.ends_with(".csv") && mentions_group(&contents)), "{path} has a row of the small group");
        }
        let stdout = study.check(&[]).assert_exit_code(0).assert_output_contains(&note).stdout;
        let groups = stdout.lines().filter_map(|line| line.strip_prefix("    q1 ")?.split_whitespace().next());
        assert_eq!(groups.collect_vec(), ["male", "female"]);
    }
}

#[test]
fn reference_group_below_the_minimum_size_is_replaced() {
    let study = Study::from_fixture("tiny-third-group", "third6");
    study.run(&["data.s.groups.sex.reference=other"]).assert_exit_code(0);
    assert_eq!(study.list_flagged_items(), ["q1"]);
    assert_contains(&study.read_methods(), "replaces other as the reference");
}

#[test]
fn focal_group_of_three_persons_yields_no_verdict_and_exit_code_1() {
    let study = Study::from_fixture("group-of-three", "foc3");
    study
        .run(&["tests.mimic.primary=true"])
        .assert_exit_code(1)
        .assert_output_contains("no item could be tested")
        .assert_output_contains("female (n = 3)");
    assert_eq!(study.select_column("verdicts", &[], "verdict"), ["not_tested"; 8]);
    assert!(study.select_column("tests", &[], "status").iter().all(|status| status == "too_few_persons"));
    assert_contains(&study.read_output("report.md"), "No item could be tested");
}

#[test]
fn uncorrelated_items_yield_no_verdict() {
    for name in ["noise2", "noise9"] {
        let study = Study::from_fixture("no-common-factor", name);
        study.check(&[]).assert_exit_code(0).assert_output_contains("measure no common trait");
        for method in ["likelihood_ratio", "logistic, match: irt", "mantel_haenszel"] {
            study
                .run(&[&format!("tests.likelihood_ratio={{method: {method}}}")])
                .assert_exit_code(1)
                .assert_output_contains("measure no common trait");
            assert_eq!(study.select_column("verdicts", &[], "verdict"), ["not_tested"; 10], "{method}");
        }
    }
}

#[test]
fn copied_reversed_or_recoded_column_is_reported_and_excluded() {
    let study = Study::from_fixture("duplicate-item", "dup");
    for (overrides, relation) in [(&[][..], "a copy"), (&["data.sample.reverse=q8"], "a reverse-coded copy")] {
        let note = format!("q8 is {relation} of q7");
        study.check(overrides).assert_exit_code(0).assert_output_contains(&note);
        study.run(overrides).assert_exit_code(0).assert_output_contains(&note);
        assert_eq!(study.select_column("verdicts", &[("verdict", "not_tested")], "item"), ["q8"]);
        assert_eq!(study.list_flagged_items(), ["q1"]);
    }
    let sample = draw(&create_design(&[(300, 0.0), (300, 0.0)], &[0.0; 5]), 1, 1);
    let last_item = sample.responses.item_responses(4);
    let sample =
        edit_responses(&sample, |item, person, _, response| if item == 0 { last_item[person] / 2 } else { response });
    Study::from_dataset(&sample, "").check(&[]).assert_exit_code(0).assert_output_contains("y1 is a recoding of y5");
}

#[test]
fn scale_of_three_items_has_a_verdict_for_each() {
    let study = Study::from_fixture("three-items", "j3_0");
    study.run(&[]).assert_exit_code(0).assert_output_contains("of the 3 items tested");
    assert_eq!(study.list_flagged_items(), ["q1"]);
}

#[test]
fn statistics_are_invariant_to_reversing_half_of_the_items() {
    let study = Study::from_fixture("balanced-keying", "spec");
    let compute_statistics = |overrides: &[&str]| {
        study.run(&[overrides, &["tests.lr.primary=true", "tests.dfit={method: dfit}"]].concat()).assert_exit_code(0);
        let chi_squares = ["lg", "lr"].map(|test| study.select_numbers("tests", &[("test", test)], "statistic"));
        [chi_squares.concat(), study.select_numbers("tests", &[("test", "dfit")], "estimate")].concat()
    };
    let expected = compute_statistics(&["data.s.reverse=[q2, q4, q6, q8, q10]"]);
    for (index, (actual, expected)) in compute_statistics(&[]).into_iter().zip_eq(expected).enumerate() {
        assert_close(actual, expected, 1e-3, index);
    }
}

#[test]
fn threshold_columns_are_in_category_order() {
    let study = Study::from_fixture("threshold-order", "spec");
    study.run(&[]).assert_exit_code(0);
    let report = study.read_output("report.md");
    let header = report.lines().find(|line| line.starts_with("| Item | a |")).unwrap();
    assert_eq!(header.replace("&#124;", "/"), "| Item | a | b 1/2 | b 2/3 | b 3/4 |");
}

#[test]
fn random_draws_do_not_depend_on_the_order_of_the_items() {
    let study = Study::from_fixture("column-order", "spec");
    let compute_results = |items: &str| {
        let effects = [
            "effects.c={kind: cutoffs, test: lr, replications: 20}",
            "effects.p={kind: power, test: lr, replications: 20}",
        ];
        let other_overrides = ["effects.e.test=lr", "tests.mh={method: mantel_haenszel, primary: true}", items];
        study.run(&[&effects[..], &other_overrides].concat()).assert_exit_code(0);
        let mut results = Vec::new();
        for (table, columns) in [
            ("effects", &["lower", "upper", "cutoff"][..]),
            ("verdicts", &["p", "lower", "upper"]),
            ("power", &["power"]),
        ] {
            let rows = study.select_rows(table, &[]).into_iter().sorted_by_key(|row| row["item"].clone());
            results.extend(
                rows.flat_map(|row| columns.iter().filter_map(|column| row[*column].parse::<f64>().ok()).collect_vec()),
            );
        }
        results
    };
    let expected = compute_results("data.s.items=[q1, q2, q3, q4, q5]");
    assert!(!expected.is_empty());
    for (index, (actual, expected)) in
        compute_results("data.s.items=[q5, q4, q3, q2, q1]").into_iter().zip_eq(expected).enumerate()
    {
        assert_close(actual, expected, 1e-3, index);
    }
}
