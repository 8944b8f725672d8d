//! Coding of cells as categories and groups. Expected values are derived from the small tables here.

mod identifiers;
mod item_rules;
mod keys;
mod only;
mod scales;
mod sentinels;
mod several_files;
mod spreadsheet_errors;

use difstudy::data::{CellValue, CodingOptions, CovariateValues, ListOrMap, MISSING, RawColumn, RawTable, write_csv};
use difstudy::internals::DataSource;
use itertools::Itertools;

use crate::{
    SURVEY_KEYS, assert_load_error, code_csv, get_dataset, get_groups, load_data_file, load_spec, read_survey_csv,
};

const SMALL_CSV: &str = "g,age,a,b,c\nf,20,1,5,2\nf,65,2,4,\nm,40,3,3,3\nm,64.5,5,2,2\n,70,4,2,3\n,,2,3,2\n";
const GROUP_KEYS: &str = "groups: {g: {reference: m}}";

#[test]
fn items_are_selected_by_name_range_or_glob() {
    let list_item_names = |header: &str, items: &str| {
        let csv = format!("g,{header}\nm,0,0,1,1\nm,1,1,0,0\nf,0,0,1,1\nf,1,1,0,0\n");
        code_csv(csv, &format!("items: {items}, {GROUP_KEYS}"))
            .responses
            .items()
            .iter()
            .map(|item| &item.name)
            .join(" ")
    };
    assert_eq!(list_item_names("q1,q2,q2b,q3", "q1..q3"), "q1 q2 q2b q3");
    assert_eq!(list_item_names("q1,q10,q2,x", "q1..q10"), "q1 q2 q10");
    assert_eq!(list_item_names("q1,x,q2,q3", "'q*'"), "q1 q2 q3");
    assert_eq!(list_item_names("1.1,1.2,1.10,x", "[1.10, 1.1]"), "1.10 1.1");
    assert_load_error(
        load_data_file("d.csv", SMALL_CSV, &format!("items: [a, bb], {GROUP_KEYS}")),
        &["no column `bb`. Did you mean `b`?"],
    );
    assert_load_error(
        load_data_file("d.csv", SMALL_CSV, &format!("items: [a..c, b], {GROUP_KEYS}")),
        &["`b` occurs twice"],
    );
    assert_load_error(load_data_file("d.csv", SMALL_CSV, &format!("items: '*', {GROUP_KEYS}")), &["`g` is a grouping"]);
}

#[test]
fn categories_are_declared_or_inferred_per_item() {
    let list_categories = |keys: &str| {
        let sample = code_csv(SMALL_CSV, &format!("items: a..c, {GROUP_KEYS}, {keys}"));
        sample.responses.items().iter().map(|item| item.categories.concat()).join(" ")
    };
    assert_eq!(list_categories(""), "12345 2345 23");
    assert_eq!(list_categories("categories: [0, 1, 2, 3, 4, 5]"), "012345 012345 012345");
    assert_eq!(list_categories("categories: {b..c: [1, 2, 3, 4, 5, 6]}"), "12345 123456 123456");
    assert_eq!(list_categories("categories: [1, 2, 3, 4, 5], recode: {4: 3, 5: 3}"), "123 123 123");
}

#[test]
fn reverse_scoring_uses_the_declared_range_and_precedes_recode() {
    let keys = format!("items: a..c, {GROUP_KEYS}, categories: [1, 2, 3, 4, 5], reverse: c");
    assert_eq!(code_csv(SMALL_CSV, &keys).responses.item_responses(2), [3, MISSING, 2, 3, 2, 3]);
    let merged = code_csv(SMALL_CSV, &format!("{keys}, recode: {{1: 0, 2: 0, 3: 0, 4: 1, 5: 1}}"));
    assert_eq!(merged.responses.item_responses(0), [0, 0, 0, 1, 1, 0]);
    assert_eq!(merged.responses.item_responses(2), [1, MISSING, 0, 1, 0, 1]);
}

#[test]
fn undeclared_out_of_range_codes_are_rejected() {
    let csv = "g,a,b\r\n\r\nm,0,1\r\nm,9,2\r\nf,9,99\r\nf,1,3\r\nf,2,9\r\n";
    for categories in ["", "categories: [0, 1, 2, 3]"] {
        let keys = format!("items: [a, b], {GROUP_KEYS}, {categories}");
        let expected =
            ["`a` contains `9` (2 times, first in row 4)", "also in `b`", "`99` (once, in row 5)", "missing: [9]"];
        assert_load_error(load_data_file("d.csv", csv, &keys), &expected);
    }
    assert_eq!(
        code_csv(csv, &format!("items: [a, b], {GROUP_KEYS}, missing: [9, 99]")).responses.item_responses(1)[2],
        MISSING
    );
    let keys = format!("items: [a, b], {GROUP_KEYS}");
    assert_load_error(
        load_data_file("d.csv", "g,a,b\nm,0,1\nm,-1,2\nf,3,0\nf,1,3\n", &keys),
        &["`-1`", "missing: [-1]"],
    );
    assert_load_error(load_data_file("d.csv", "g,a,b\nm,0,99\nm,99,99\nf,99,99\nf,1,0\n", &keys), &["missing: [99]"]);
    assert_load_error(
        load_data_file("d.csv", "g,a,b\nm,0,1\nm,1.5,1\nf,1,0\nf,1,0\n", &keys),
        &["`1.5`", "not an integer"],
    );
}

#[test]
fn text_responses_match_declared_categories() {
    let csv = "g,a,b\nm,never,Often\nm, OFTEN ,N/A\nf,Rarely,Don\u{2019}t know\nf,Never,NA\n";
    let keys = format!("items: [a, b], {GROUP_KEYS}");
    let sample = code_csv(csv, &format!("{keys}, categories: [N/A, Never, Rarely, Often], missing: Don't know"));
    assert_eq!(sample.responses.item_responses(0), [1, 3, 2, 1]);
    assert_eq!(sample.responses.item_responses(1), [3, 0, MISSING, MISSING]);
    assert_load_error(load_data_file("d.csv", csv, &keys), &["categories:"]);
}

#[test]
fn groups_are_ordered_by_code_after_the_reference_group() {
    let csv = "g,a,b\n10,0,1\n10,1,1\n3,0,0\n3,1,0\n2,1,1\n2,0,0\n";
    let list_labels =
        |keys: &str| get_groups(&code_csv(csv, &format!("items: [a, b], groups: {{g: {keys}}}")), 0).0.join(" ");
    assert_eq!(list_labels("{reference: 3}"), "3 2 10");
    assert_eq!(list_labels("{reference: z, labels: {10: a, 3: z, 2: m}}"), "z m a");
    assert_eq!(list_labels("{reference: 10, labels: {10: a, 3: b, 2: b}}"), "a b");
    assert_eq!(list_labels("{reference: 10, missing: 3}"), "10 2");
    let load_grouping = |keys: &str| load_data_file("d.csv", csv, &format!("items: [a, b], groups: {{g: {keys}}}"));
    assert_load_error(load_grouping("{}"), &["Add `reference:`", "`2`, `3`, `10`"]);
    assert_load_error(load_grouping("{reference: 2, labels: {2: a, 3: b}}"), &["`10`", "no label"]);
    assert_load_error(
        load_data_file("d.csv", format!("{csv}7,0,0\n"), "items: [a, b], groups: {g: {reference: 2}}"),
        &["row 8"],
    );
}

#[test]
fn item_missing_code_in_a_grouping_requires_explicit_missing_key() {
    let build_keys =
        |options: &str| format!("items: a..c, missing: [70], groups: {{age: {{cut: 50, reference: 0, {options}}}}}");
    assert_load_error(
        load_data_file("d.csv", SMALL_CSV, &build_keys("")),
        &["`age` contains `70` (once, in row 6)", "missing: [70]", "missing: []"],
    );
    assert_eq!(get_groups(&code_csv(SMALL_CSV, &build_keys("missing: 70")), 0).1[4], MISSING);
    assert_eq!(get_groups(&code_csv(SMALL_CSV, &build_keys("missing: []")), 0).1[4], 1);
}

#[test]
fn numeric_value_label_does_not_match_a_code() {
    let columns = ["a", "b"].map(|name| {
        let mut column = RawColumn::new(name);
        for code in 1..=4 {
            column.push(&code.to_string());
            column.value_labels.insert(CellValue::Number(code.into()), (code - 1).to_string());
        }
        column
    });
    let table = RawTable::new(columns.into(), vec![1, 2, 3, 4]);
    let categories = Some(ListOrMap::List(["0", "1", "2", "3"].map(String::from).into()));
    let options = CodingOptions { items: vec!["a..b".into()], categories, ..CodingOptions::default() };
    assert!(difstudy::data::code_scales(&table, &options).unwrap_err()[0].message.contains("contains `4`"));
}

#[test]
fn names_and_values_are_compared_after_unicode_normalization() {
    let csv = "g,a,be\u{301}\nm,0,1\n\u{ff4d},1,1\nf\u{e9}e,0,0\nfe\u{301}e,1,0\n";
    assert_eq!(get_groups(&code_csv(csv, &format!("items: [a, b\u{e9}], {GROUP_KEYS}")), 0).1, [0, 0, 1, 1]);
}

#[test]
fn source_without_groups_has_a_single_group_and_rejects_tests() {
    assert_eq!(get_groups(&code_csv(SMALL_CSV, "items: a..c"), 0), (vec!["all"], &[0; 6][..]));
    let spec = "data: {d: {file: survey.csv, items: q1..q6}}\nmodels: {m: {kind: graded}}\ntests: {t: {method: wald}}";
    assert_load_error(load_spec(spec, &[], &[]), &["no `groups` to compare"]);
}

#[test]
fn numeric_covariates_are_discretized_continuous_or_crossed() {
    let keys = "items: a..c, groups: {both: {columns: [g, old]}, g: {reference: m}, \
        old: {column: age, cut: [64.5], reference: 0}, age: {continuous: true}}";
    let sample = code_csv(SMALL_CSV, keys);
    assert_eq!(get_groups(&sample, 1), (vec!["m", "f"], &[1, 1, 0, 0, MISSING, MISSING][..]));
    assert_eq!(get_groups(&sample, 2), (vec!["under 64.5", "64.5 and over"], &[0, 1, 0, 1, 1, MISSING][..]));
    let (labels, level_indices) = get_groups(&sample, 0);
    assert_eq!(
        (labels[0], labels[3], level_indices),
        ("m, under 64.5", "f, 64.5 and over", &[2, 3, 0, 1, MISSING, MISSING][..])
    );
    let CovariateValues::Continuous(ages) = &sample.covariates[3].values else { panic!("age is continuous") };
    assert!(ages[..5] == [20.0, 65.0, 40.0, 64.5, 70.0] && ages[5].is_nan());

    let reordered = code_csv(SMALL_CSV, &keys.replace("[g, old]", "[g, old], reference: 'f, under 64.5'"));
    assert_eq!(get_groups(&reordered, 0).1, [0, 3, 1, 2, MISSING, MISSING]);
    assert_load_error(
        load_data_file("d.csv", SMALL_CSV, &keys.replace("[64.5]", "[64.5, 90]")),
        &["No value of `age` is 90 and over"],
    );
}

#[test]
fn filter_selects_rows_and_notes_their_count() {
    let keys = format!("items: a..c, {GROUP_KEYS}, filter: {{g: [F, m], age: {{min: 20, max: 65}}, a: {{not: 4}}}}");
    let study = load_data_file("d.csv", SMALL_CSV, &keys).unwrap();
    let DataSource::Sample { dataset, notes, .. } = &study.data["d"] else { unreachable!() };
    assert_eq!(dataset.responses.person_count(), 4);
    assert_eq!(notes[0].text, "The filter on g, age, a keeps 4 of 6 rows.");
    assert_load_error(load_data_file("d.csv", SMALL_CSV, &keys.replace("[F, m]", "[F, mm]")), &["Did you mean `m`?"]);
}

#[test]
fn long_and_wide_formats_give_identical_datasets() {
    let text = read_survey_csv();
    let rows = text.lines().skip(1).map(|line| line.split(',').collect_vec()).collect_vec();
    let cells = rows.iter().cartesian_product((1..=6).rev()).filter(|(cells, item)| !cells[item + 2].is_empty());
    let lines = cells.map(|(cells, item)| format!("{},q{item},{}\n", cells[..3].join(","), cells[item + 2]));
    let long = format!("id,sex,age,question,value\n{}", lines.format(""));
    let keys = format!("{SURVEY_KEYS}, long: {{person: id, item: question, answer: value}}");
    assert_eq!(code_csv(&long, &keys), code_csv(&text, SURVEY_KEYS));
    let first = long.lines().nth(1).unwrap();
    assert_load_error(
        load_data_file("d.csv", format!("{long}{first}\n"), &keys),
        &["Rows 2 and", "both contain the response of `1001`"],
    );
    assert_load_error(
        load_data_file("d.csv", format!("{long}1001,other,,q7,1\n"), &keys),
        &["`sex` differs between rows 2 and"],
    );
    assert_load_error(load_data_file("d.csv", &long, SURVEY_KEYS), &["the same id", "long:"]);
}

#[test]
fn derived_source_overrides_only_the_given_keys() {
    let spec = format!(
        "data:\n  short: {{from: binary, items: q1..q3, groups: {{age: {{cut: 30}}}}}}\n  \
         binary: {{from: d, recode: {{2: 1, 3: 4}}}}\n  d: {{file: survey.csv, reverse: q6, wordings: w.csv, {SURVEY_KEYS}}}"
    );
    let study = load_spec(spec, &[("w.csv", b"item,wording\nq2,\"Tense, jumpy\"\nq9,Other\n")], &[]).unwrap();
    assert_eq!(study.data.keys().join(" "), "short binary d");
    let equivalent_keys = "items: q1..q3, recode: {2: 1, 3: 4}, groups: {age: {cut: 30, reference: 0}}";
    assert_eq!(get_dataset(&study, "short"), code_csv(read_survey_csv(), equivalent_keys));
    let DataSource::Sample { wordings, .. } = &study.data["short"] else { unreachable!() };
    assert_eq!(wordings, &[None, Some("Tense, jumpy".to_owned()), None]);
    assert_load_error(load_spec("data: {a: {from: b}, b: {from: a}}", &[], &[]), &["form a cycle"]);
}

#[test]
fn dataset_round_trips_through_csv() {
    let keys = "items: q1..q6, groups: {sex: {reference: male}, age: {continuous: true}}";
    let sample = code_csv(read_survey_csv(), keys);
    assert_eq!(code_csv(write_csv(&sample), keys), sample);
}
