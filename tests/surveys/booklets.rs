//! Matching within booklets, and the two-stage Mantel-Haenszel procedure.

use itertools::Itertools;

use crate::common::CsvRow;
use crate::sample::{FULL_DESIGN, parse_number, read_persons, run_study, set_column};
use crate::study::assert_contains;
use crate::support::assert_close;

/// No person responds to all items.
const BOOKLETS: [[usize; 5]; 3] = [[1, 2, 3, 4, 5], [1, 2, 6, 7, 8], [3, 4, 6, 7, 8]];

const SUM_SCORE_TESTS: &str = "
anchors: {others: {strategy: all_other}}
tests:
  mantel: {method: mantel_haenszel, anchor: others}
  sibtest: {method: sibtest, anchor: others}
  logistic: {method: logistic, anchor: others}
";

fn read_booklet_persons() -> Vec<CsvRow> {
    (1..=8).fold(read_persons(), |persons, item| {
        let column = format!("q{item}");
        set_column(persons, &column, |index, person| {
            if BOOKLETS[index % 3].contains(&item) { person[&column].clone() } else { String::new() }
        })
    })
}

/// Mantel's (1963) chi-square, with a stratum for each booklet and sum score.
fn compute_mantel_statistic(persons: &[CsvRow], item: usize) -> f64 {
    let responses = persons.iter().zip(BOOKLETS.iter().cycle()).filter(|(_, items)| items.contains(&item));
    let assign_stratum = |(person, items): (&CsvRow, &[usize; 5])| {
        let get_response = |item: &usize| parse_number(person, &format!("q{item}"));
        let total = items.iter().map(get_response).sum::<f64>() as usize;
        ((*items, total), [f64::from(person["sex"] == "female"), get_response(&item)])
    };
    let (mut deviation, mut variance) = (0.0, 0.0);
    for pairs in responses.map(assign_stratum).into_group_map().into_values().filter(|pairs| pairs.len() > 1) {
        let sum = |compute_term: &dyn Fn(&[f64; 2]) -> f64| pairs.iter().map(compute_term).sum::<f64>();
        let means = [0, 1].map(|index| sum(&|pair| pair[index]) / pairs.len() as f64);
        let sum_products =
            |left: usize, right: usize| sum(&|pair| (pair[left] - means[left]) * (pair[right] - means[right]));
        deviation += sum_products(0, 1);
        variance += sum_products(0, 0) * sum_products(1, 1) / (pairs.len() - 1) as f64;
    }
    deviation * deviation / variance
}

#[test]
fn mantel_test_pools_the_booklets() {
    let persons = read_booklet_persons();
    let study = run_study(&persons, "{}", SUM_SCORE_TESTS);
    for (item, statistic) in (1..=8).zip_eq(study.select_numbers("tests", &[("test", "mantel")], "statistic")) {
        assert_close(statistic, compute_mantel_statistic(&persons, item), 1e-8, item);
    }
    assert_eq!(study.select_numbers("tests", &[("test", "mantel"), ("item", "q1")], "n"), [1518.0]);
    assert_contains(&study.read_methods(), "booklet");
}

#[test]
fn sum_score_methods_find_the_simulated_dif_in_booklets_under_the_design() {
    let study = run_study(&read_booklet_persons(), FULL_DESIGN, SUM_SCORE_TESTS);
    assert!(study.select_column("tests", &[], "status").iter().all(|status| status == "ok"));
    let flagged = study.select_rows("tests", &[("hypothesis", "uniform"), ("flagged", "true")]);
    assert_eq!(flagged.iter().map(|row| (&row["item"][..], &row["higher"][..])).collect_vec(), [("q1", "male"); 3]);
}

#[test]
fn second_stage_matches_without_the_items_of_class_c() {
    // Women now have a large disadvantage on q2, which is dichotomous, and a large advantage on q4.
    let is_female = |person: &CsvRow| f64::from(person["sex"] == "female");
    let persons =
        set_column(read_persons(), "q2", |_, person| u8::from(parse_number(person, "q2") > is_female(person)));
    let persons = set_column(persons, "q4", |_, person| (parse_number(person, "q4") + is_female(person)).min(3.0));
    let analyses =
        "anchors: {refined: {strategy: two_stage}}\ntests: {mantel: {method: mantel_haenszel, anchor: refined}}";
    let study = run_study(&persons, "{}", analyses);
    assert_eq!(study.select_column("anchors", &[("in_anchor", "false")], "item"), ["q1", "q2", "q4"]);
    assert_eq!(study.select_numbers("effects", &[("measure", "ets_signed")], "value"), [-3.0]);
    let get_class =
        |item| study.select_numbers("effects", &[("measure", "ets_polytomous"), ("item", item)], "value")[0];
    assert_eq!([get_class("q4"), get_class("q8").abs()], [3.0, 1.0]);
    assert_contains(&study.read_output("report.md"), "CC+");
}
