//! The observed-score methods, interval means and item fit.

use difstudy::data::{Dataset, MISSING, Responses};
use difstudy::dif::{Comparison, Findings, Hypothesis, ItemIndex};
use difstudy::internals::compute_interval_means;
use difstudy::models::EstimationStatus;
use serde_json::{Value, json};

use crate::checks::*;
use crate::support::*;

fn list_sum_score_methods() -> [Value; 3] {
    [json!({"mantel_haenszel": {}}), json!({"sibtest": {}}), json!({"logistic": {}})]
}

fn load_graded_dataset(groupings: &[(&str, &[&str])]) -> Dataset {
    load_dataset(&get_reference_path("data/graded12.csv"), "q", |code| code, groupings)
}

/// The graded data by sex, with each response replaced by `edit(item, person, response)`.
fn edit_graded_responses(edit: impl Fn(usize, usize, u8) -> u8) -> Comparison {
    let mut data = load_graded_dataset(&[SEX]);
    let (original, edit) = (&data.responses, &edit);
    let edit_column = |item: usize| {
        original.item_responses(item).iter().enumerate().map(move |(person, &response)| edit(item, person, response))
    };
    data.responses = Responses::new(original.items(), original.person_count(), (0..12).flat_map(edit_column).collect());
    Comparison::new(&data, 0, &[])
}

fn get_uniform_chi_square(findings: &Findings, item: usize) -> f64 {
    get_statistic(findings, item, Hypothesis::Uniform).value
}

#[test]
fn dichotomous_item_statistics_match_r() {
    let (comparison, directory) = (load_binary34(GROUP), get_reference_path("observed/binary34_group"));
    check_binary(&comparison, &directory);
    check_logistic(&comparison, &directory);
    assert_eq!(check_sibtest(&comparison, &directory), [31, 15]);
}

#[test]
fn polytomous_item_statistics_match_r() {
    let (comparison, directory) = (load_graded12(SEX), get_reference_path("observed/graded12_sex"));
    check_ordinal(&comparison, &directory);
    check_logistic(&comparison, &directory);
    assert_eq!(check_sibtest(&comparison, &directory), [12, 4]);
}

#[test]
fn crossing_sibtest_matches_r_without_the_rounding() {
    for comparison in [load_binary34(GROUP), load_graded12(SEX)] {
        let findings = test_against_all_others(&comparison, json!({"sibtest": {"crossing": true}}));
        let mut rows = read_rows(&get_reference_path("effects/crossing.csv"));
        rows.retain(|row| row.get_text("item")[..1] == comparison.name(ItemIndex::new(0))[..1]);
        assert!(!rows.is_empty());
        for row in &rows {
            let item = find_item(&comparison, row.get_text("item"));
            let test = get_statistic(&findings, item, Hypothesis::Any);
            assert_relatively_close(test.value, row.parse_number("cross_chi2"), 1e-6, row);
            assert_relatively_close(test.p, row.parse_number("cross_p"), 1e-6, row);
            assert_relatively_close(
                find_measure(&findings.measures, item, "beta_crossing").value,
                row.parse_number("cross_beta"),
                1e-6,
                row,
            );
        }
    }
}

#[test]
fn several_groups_covariates_and_continuous_variables_match_r() {
    let data = load_graded_dataset(&[REGION, SEX, ("age", &[])]);
    let (region, age) = (Comparison::new(&data, 0, &[]), Comparison::new(&data, 2, &["sex".into()]));
    let tests = [
        ("region_mantel", test_against_all_others(&region, json!({"mantel_haenszel": {}})), Hypothesis::Uniform),
        (
            "region_nominal",
            test_against_all_others(&region, json!({"mantel_haenszel": {"nominal": true}})),
            Hypothesis::Any,
        ),
        ("region_uniform", test_against_all_others(&region, json!({"logistic": {}})), Hypothesis::Uniform),
        ("region_any", test_against_all_others(&region, json!({"logistic": {}})), Hypothesis::Any),
        (
            "age_uniform",
            test_against_all_others(&age, json!({"logistic": {"covariates": ["sex"]}})),
            Hypothesis::Uniform,
        ),
        ("age_any", test_against_all_others(&age, json!({"logistic": {"covariates": ["sex"]}})), Hypothesis::Any),
    ];
    for (item, row) in read_rows(&get_reference_path("effects/graded12_several.csv")).iter().enumerate() {
        for (column, findings, hypothesis) in &tests {
            assert_close(
                get_statistic(findings, item, *hypothesis).value,
                row.parse_number(column),
                1e-5,
                (item, column),
            );
        }
    }
}

#[test]
fn swapping_the_groups_negates_the_estimate_and_preserves_the_statistic() {
    for method in list_sum_score_methods() {
        let [original, swapped] =
            [SEX, ("sex", &["female", "male"])].map(|sex| test_against_all_others(&load_graded12(sex), method.clone()));
        (0..12).for_each(|item| {
            assert_close(get_uniform_chi_square(&original, item), get_uniform_chi_square(&swapped, item), 1e-7, &method)
        });
        // By design q1 is harder for the female group.
        let [original, swapped] = [original, swapped].map(|findings| get_statistic(&findings, 0, Hypothesis::Uniform));
        assert!(original.estimate < 0.0 && swapped.estimate > 0.0, "{method}");
        assert_eq!([original.higher_group, swapped.higher_group], [Some(0), Some(1)]);
    }
}

#[test]
fn negatively_keyed_item_is_untested_and_excluded_from_the_sum_score() {
    let reversed = edit_graded_responses(|item, _, response| if item == 11 { 3 - response } else { response });
    let omitted = edit_graded_responses(|item, _, response| if item == 11 { MISSING } else { response });
    for method in list_sum_score_methods() {
        let (findings, expected) =
            (test_against_all_others(&reversed, method.clone()), test_against_all_others(&omitted, method));
        assert_eq!(findings.of(Hypothesis::Uniform).last().unwrap().1.unwrap_err(), EstimationStatus::NegativelyKeyed);
        (0..11).for_each(|item| {
            assert_eq!(get_uniform_chi_square(&findings, item), get_uniform_chi_square(&expected, item))
        });
    }
}

#[test]
fn incomplete_cases_are_excluded_and_counted() {
    let incomplete = edit_graded_responses(
        |item, person, response| if person < 100 && item == person % 12 { MISSING } else { response },
    );
    let complete = edit_graded_responses(|_, person, response| if person < 100 { MISSING } else { response });
    // No pattern is frequent enough to be a booklet.
    let no_complete_cases = edit_graded_responses(|item, person, response| {
        if [person % 12, (person + 1 + person / 12 % 11) % 12].contains(&item) { MISSING } else { response }
    });
    for method in list_sum_score_methods() {
        let (findings, expected) =
            (test_against_all_others(&incomplete, method.clone()), test_against_all_others(&complete, method.clone()));
        (0..12).for_each(|item| {
            assert_close(
                get_uniform_chi_square(&findings, item),
                get_uniform_chi_square(&expected, item),
                1e-8,
                &method,
            )
        });
        assert!(findings.notes[0].text.contains("so 100 of 1200 persons"), "{:?}", findings.notes);
        let findings = test_against_all_others(&no_complete_cases, method);
        let statuses = findings.of(Hypothesis::Uniform).map(|(_, statistic)| statistic.unwrap_err());
        assert_eq!(statuses.collect::<Vec<_>>(), [EstimationStatus::TooFewPersons; 12]);
    }
    assert!(compute_interval_means(&no_complete_cases).is_empty());
    let irt_matched = test_against_all_others(&no_complete_cases, json!({"logistic": {"match": "irt"}}));
    assert_eq!(get_statistic(&irt_matched, 0, Hypothesis::Any).person_count, 1000);
}

#[test]
fn interval_means_include_all_persons_and_match_r() {
    let means = compute_interval_means(&load_graded12(SEX));
    let first_item_means: Vec<_> = means.iter().filter(|mean| mean.item.index() == 0).collect();
    assert_eq!(first_item_means.iter().map(|mean| mean.person_count).sum::<usize>(), 1200);
    let expected = read_rows(&get_reference_path("effects/graded12_intervals.csv"));
    assert_eq!(first_item_means.len(), 2 * expected.len());
    for (pair, row) in first_item_means.chunks(2).zip(expected) {
        assert_eq!(pair[1].score_range, ["from", "to"].map(|bound| row.parse_number(bound) as usize));
        assert_close(pair[0].mean, row.parse_number("male"), 1e-6, &row);
        assert_close(pair[1].mean, row.parse_number("female"), 1e-6, &row);
        assert_close(pair[1].chi_square, row.parse_number("chi2"), 1e-5, &row);
    }
}

#[test]
fn item_fit_matches_mirt() {
    assert_eq!(check_item_fit(&load_binary34(SINGLE_GROUP), &get_reference_path("irt/binary34_pooled")), [""; 0]);
    assert_eq!(check_item_fit(&load_graded12(SINGLE_GROUP), &get_reference_path("irt/graded12_pooled")), [""; 0]);
}
