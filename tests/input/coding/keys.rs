//! Scoring of multiple-choice items by `key`. Expected scores are derived from the tables here.

use difstudy::data::MISSING;

use crate::{assert_load_error, code_csv, get_dataset, load_data_file, load_spec};

const OPTIONS_CSV: &str = "a,b,c\nA,B,C\n b ,b,\nC,9,D\nA,D,c\n";

#[test]
fn key_as_list_map_or_file_gives_identical_scores() {
    let files: [(&str, &[u8]); 2] = [("d.csv", OPTIONS_CSV.as_bytes()), ("key.csv", b"item,key\nc,C\na,A\nb,B\n")];
    for key in ["[A, B, C]", "{c: C, b: B, a: a}", "key.csv"] {
        let study =
            load_spec(format!("data: {{d: {{file: d.csv, items: a..c, missing: 9, key: {key}}}}}"), &files, &[]);
        let study = study.unwrap();
        let responses = get_dataset(&study, "d").responses;
        let expected = [[1, 0, 0, 1], [1, 1, MISSING, 0], [1, MISSING, 0, 1]];
        assert_eq!([0, 1, 2].map(|item| responses.item_responses(item)), expected);
        assert_eq!(study.input_hashes.iter().any(|(name, _)| name == "key.csv"), key == "key.csv");
    }
}

#[test]
fn key_is_matched_by_item_in_scales_and_derived_sources() {
    let spec = "data:\n  d: {file: d.csv, scales: {x: [a, b], y: [b, c]}, missing: 9, key: [A, B, C]}\n  \
        reordered: {from: d, items: [c, b, a]}";
    let study = load_spec(spec, &[("d.csv", OPTIONS_CSV.as_bytes())], &[]).unwrap();
    assert_eq!(get_dataset(&study, "d.y").responses.item_responses(1), [1, MISSING, 0, 1]);
    assert_eq!(get_dataset(&study, "reordered").responses.item_responses(0), [1, MISSING, 0, 1]);
}

#[test]
fn recode_scores_an_omitted_response_or_a_second_correct_option() {
    let keys = "items: a..c, key: [A, B, C], categories: [A, B, C, D]";
    assert_load_error(
        load_data_file("d.csv", OPTIONS_CSV, keys),
        &["`b` contains `9`", "not among the categories (A, B, C, D)"],
    );
    let responses = code_csv(OPTIONS_CSV, &format!("{keys}, recode: {{9: 0, c: {{D: 1}}}}")).responses;
    assert_eq!([responses.item_responses(1), responses.item_responses(2)], [[1, 1, 0, 0], [1, MISSING, 1, 1]]);
    assert_load_error(
        load_data_file("d.csv", OPTIONS_CSV, &format!("{keys}, recode: {{b: {{9: 2}}}}")),
        &["the score 0 or 1"],
    );
}

#[test]
fn prescored_items_can_be_combined_with_keyed_items() {
    let csv = "a,b,essay\n1,2,0\n2,3,2\n3,1,1\n";
    let responses = code_csv(csv, "items: a..essay, key: {a..b: 3}, recode: {2: 1}").responses;
    assert_eq!([0, 1, 2].map(|item| responses.item_responses(item)), [[0, 0, 1], [0, 1, 0], [0, 1, 1]]);
    for categories in ["", "categories: {a..b: [1, 2, 3]}"] {
        assert_load_error(
            load_data_file("d.csv", csv, &format!("items: a..essay, key: {{a: 3}}, {categories}")),
            &["no key for `b`,"],
        );
    }
    assert_eq!(
        code_csv(csv, "items: a..essay, key: {a: 3}, categories: {b: [1, 2, 3]}").responses.item_responses(1),
        [1, 2, 0]
    );
}

#[test]
fn invalid_keys_are_errors() {
    let load_keys = |keys: &str| load_data_file("d.csv", OPTIONS_CSV, &format!("items: a..c, missing: 9, {keys}"));
    assert_load_error(load_keys("key: [A, B]"), &["2 options for 3 items"]);
    assert_load_error(load_keys("key: [A, E, C]"), &["No person chose `E`, the key of `b`"]);
    assert_load_error(load_keys("key: [A, 9, C]"), &["No person chose `9`"]);
    assert_load_error(load_keys("key: {a: A, b: B}"), &["no key for `c`"]);
    assert_load_error(load_keys("key: {a..c: C, b: B}"), &["`b` has two keys"]);
    assert_load_error(load_keys("key: [A, B, C], reverse: a"), &["Remove it from `reverse`"]);
    assert_load_error(load_keys(""), &["add `key:`"]);
}
