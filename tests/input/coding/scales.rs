//! `scales`. The expected samples are those of the same items under `items:`.

use itertools::Itertools;

use crate::{assert_load_error, code_csv, get_dataset, load_spec, read_survey_csv};

const GROUP_KEYS: &str = "groups: {sex: {reference: male}}";
const SCALE_KEYS: &str = "scales: {first: q1..q3, second: [q4, q5, q6]}";

fn build_spec(keys: &str, other_entries: &str) -> String {
    format!("data:\n  d: {{file: survey.csv, {GROUP_KEYS}, {keys}}}\n{other_entries}\n")
}

#[test]
fn each_scale_equals_a_source_with_only_its_items() {
    let keys = format!("{SCALE_KEYS}, reverse: [q2, q6], recode: {{q5: {{4: 3}}}}, wordings: {{q4: Tense}}");
    let study = load_spec(build_spec(&keys, ""), &[], &[]).unwrap();
    assert_eq!(study.data.keys().collect_vec(), ["d.first", "d.second"]);
    assert_eq!(
        get_dataset(&study, "d.first"),
        code_csv(read_survey_csv(), &format!("items: q1..q3, reverse: q2, {GROUP_KEYS}"))
    );
    let expected =
        code_csv(read_survey_csv(), &format!("items: q4..q6, reverse: q6, recode: {{q5: {{4: 3}}}}, {GROUP_KEYS}"));
    assert_eq!(get_dataset(&study, "d.second"), expected);
    assert_eq!(study.resolved_spec["data"]["d.second"]["scales"], serde_json::json!({"second": ["q4", "q5", "q6"]}));
}

#[test]
fn categories_are_inferred_within_each_scale() {
    let csv = b"a,b,c,d\n0,1,11,12\n1,0,12,11\n";
    let study = load_spec("data: {d: {file: d.csv, scales: {low: a..b, high: c..d}}}", &[("d.csv", csv)], &[]).unwrap();
    assert_eq!(get_dataset(&study, "d.high").responses.items()[0].categories, ["11", "12"]);
}

#[test]
fn single_scale_has_the_name_of_its_source() {
    let spec = build_spec("scales: {all: q1..q6}", "tests: {t: {method: sibtest, data: d.all}}");
    let study = load_spec(spec, &[], &[]).unwrap();
    assert_eq!(study.data.keys().collect_vec(), ["d"]);
    assert_eq!(study.tests["t"].scope, [("d".to_owned(), "sex".to_owned())]);
}

#[test]
fn source_name_selects_all_scales_and_qualified_name_selects_one() {
    let other_entries = "  other: {from: d.first}\nhypotheses: {sex: {q1: male, q6: female}}\n\
        tests: {all: {method: sibtest, data: d}, one: {method: sibtest, data: d.second}}";
    let study = load_spec(build_spec(SCALE_KEYS, other_entries), &[], &[]).unwrap();
    let list_sources = |test: &str| study.tests[test].scope.iter().map(|(data, _)| data).join(" ");
    assert_eq!([list_sources("all"), list_sources("one")], ["d.first d.second", "d.second"]);
    assert_eq!(study.hypotheses["sex"].len(), 2);
    assert_load_error(
        load_spec(build_spec(SCALE_KEYS, &other_entries.replace("d.second", "d.secnd")), &[], &[]),
        &["Did you mean `d.second`?"],
    );
    assert_load_error(
        load_spec(build_spec(SCALE_KEYS, "  other: {from: d.frst}"), &[], &[]),
        &["Did you mean `d.first`?"],
    );
}

#[test]
fn derived_source_inherits_or_replaces_scales() {
    let other_entries = "  merged: {from: d, recode: {4: 3}}\n  one: {from: d.second}\n  \
        flat: {from: d, items: q2..q5}\n  split: {from: flat, scales: {x: q1..q2, y: q3..q4}}";
    let study =
        load_spec(build_spec(&format!("{SCALE_KEYS}, wordings: {{q1: Calm}}"), other_entries), &[], &[]).unwrap();
    assert_eq!(study.data.keys().join(" "), "d.first d.second merged.first merged.second one flat split.x split.y");
    assert_eq!(get_dataset(&study, "one"), get_dataset(&study, "d.second"));
    assert_eq!(get_dataset(&study, "merged.second").responses.category_count(0), 3);
    assert_eq!(study.data["flat"].item_names(), ["q2", "q3", "q4", "q5"]);
    assert_eq!(study.data["split.y"].item_names(), ["q3", "q4"]);
}

#[test]
fn invalid_scales_are_errors() {
    let load_keys = |keys: &str| load_spec(build_spec(keys, ""), &[], &[]);
    assert_load_error(load_keys(&format!("{SCALE_KEYS}, items: q1..q6")), &["either `items` or `scales`"]);
    let many_scales = (0..400).map(|number| format!("s{number}: q1..q6")).join(", ");
    assert_load_error(load_keys(&format!("scales: {{{many_scales}}}")), &["limit of 2000 items"]);
    assert_load_error(load_keys("scales: {a: q1..q3, b: q4}"), &["two or more item columns"]);
    assert_load_error(load_keys(&format!("{SCALE_KEYS}, recode: {{7: 1}}")), &["`7` is not a category of any item"]);
    assert_load_error(load_keys(&format!("{SCALE_KEYS}, wordings: {{q9: Calm}}")), &["no item `q9`"]);
    assert_load_error(
        load_spec(build_spec(SCALE_KEYS, "  d.first: {from: d}"), &[], &[]),
        &["Another data source is named `d.first`"],
    );
}

#[test]
fn resolved_spec_omits_unset_keys() {
    let study = load_spec(build_spec("items: q1..q6, missing: 9, recode: {4: 3}", ""), &[], &[]).unwrap();
    let entry = &study.resolved_spec["data"]["d"];
    assert!(["scales", "key", "join", "stack"].iter().all(|key| entry.get(key).is_none()), "{entry}");
    assert!(entry["groups"]["sex"].get("reference").is_some() && entry["groups"]["sex"].get("only").is_none());
    assert_eq!(serde_json::json!([entry["missing"], entry["recode"]]), serde_json::json!([["9"], {"4": "3"}]));
}
