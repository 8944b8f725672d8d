//! `missing` and `recode` by item, and fractional categories. Expected values are derived from the tables here.

use difstudy::data::MISSING;

use crate::{assert_load_error, code_csv, load_data_file};

/// 9 is an omitted response, and 8 one that was not reached.
const OMISSIONS_CSV: &str = "a,b\n0,2\n1,9\n9,0\n8,1\n2,8\n";

#[test]
fn missing_codes_apply_to_the_named_items() {
    let csv = "a,b\n0,9\n1,8\n9,79\n";
    let categories = "items: a..b, categories: {a: [0, 1], b: [8, 9]}";
    let responses = code_csv(csv, &format!("{categories}, missing: {{a: [9], b: 79}}")).responses;
    assert_eq!([responses.item_responses(0), responses.item_responses(1)], [[0, 1, MISSING], [1, 0, MISSING]]);
    assert_load_error(
        load_data_file("d.csv", csv, &format!("{categories}, missing: {{a: [9, 79]}}")),
        &["`b` contains `79`"],
    );
    assert_load_error(load_data_file("d.csv", csv, &format!("{categories}, missing: {{c: [9]}}")), &["no column `c`"]);
    assert_load_error(
        load_data_file("d.csv", csv, &format!("{categories}, missing: {{a..b: [9, 79]}}")),
        &["`9` is listed under both"],
    );
}

#[test]
fn recoded_omission_is_not_reverse_scored() {
    for categories in ["", "categories: [0, 1, 2]"] {
        let keys = format!("items: a..b, recode: {{9: 0}}, missing: [8], reverse: b, {categories}");
        let responses = code_csv(OMISSIONS_CSV, &keys).responses;
        assert_eq!(
            [responses.item_responses(0), responses.item_responses(1)],
            [[0, 1, 0, MISSING, 2], [0, 0, 2, 1, MISSING]]
        );
        assert_eq!(responses.items()[1].categories, ["0", "1", "2"]);
    }
    let responses = code_csv("a,b\n0,1\n1,2\n2,9\n,1\n", "items: a..b, recode: {9: 0, '': 0}").responses;
    assert_eq!([responses.item_responses(0), responses.item_responses(1)], [[0, 1, 2, 0], [1, 2, 0, 1]]);
}

#[test]
fn item_specific_rule_overrides_the_rule_for_all_items() {
    for keys in ["missing: [8, 9], recode: {a: {9: 0}}", "missing: {a: 8, b: [8, 9]}, recode: {9: 0}"] {
        let responses = code_csv(OMISSIONS_CSV, &format!("items: a..b, {keys}")).responses;
        assert_eq!(
            [responses.item_responses(0), responses.item_responses(1)],
            [[0, 1, 0, MISSING, 2], [2, MISSING, 0, 1, MISSING]]
        );
    }
    let responses = code_csv(OMISSIONS_CSV, "items: a..b, missing: 8, recode: {9: 0, b: {9: 1}}").responses;
    assert_eq!([responses.item_responses(0)[2], responses.item_responses(1)[1]], [0, 1]);
}

#[test]
fn contradictory_rules_are_errors() {
    let load_keys = |keys: &str| load_data_file("d.csv", OMISSIONS_CSV, &format!("items: a..b, {keys}"));
    assert_load_error(
        load_keys("missing: [8, 9], recode: {9: 0}"),
        &["`9` is listed under both `recode` and `missing`"],
    );
    assert_load_error(load_keys("missing: 8, recode: {9: 5}"), &["`5` is not a category of `a` (0, 1, 2)"]);
    assert_load_error(load_keys("missing: 8, recode: {a..b: {9: 0}, b: {9: 1}}"), &["`b` has two rules for `9`"]);
    assert_load_error(load_keys("missing: [8, 9], recode: {a: {7: 0}}"), &["`7` is not a category of any item"]);
    assert_load_error(load_keys("missing: 8, recode: {9: [0, 1]}"), &["Expected one code"]);
}

#[test]
fn fractional_responses_match_categories_after_rounding() {
    let keys = "items: a..b, categories: [0, 0.3333, 0.6667, 1]";
    let responses = code_csv("a,b\n0.0,0.33\n0.3333,0.666666667\n0.6667,1\n", keys).responses;
    assert_eq!([responses.item_responses(0), responses.item_responses(1)], [[0, 1, 2], [1, 2, 3]]);
    assert_load_error(
        load_data_file("d.csv", "a,b\n0,0.3\n1,0.3341\n", keys),
        &["contains `0.3`", "contains `0.3341`"],
    );
}
