//! `join` and `stack`. The expected dataset is that of the file that was split into the parts.

use difstudy::data::{CellValue, CovariateValues, MISSING, RawColumn, RawTable};
use difstudy::internals::{DataSource, SpecErrors, Study};
use itertools::Itertools;

use crate::{
    SURVEY_KEYS, assert_load_error, code_csv, get_dataset, get_groups, load_spec, read_fixture, read_survey_csv,
};

fn load_files(keys: &str, files: &[(&str, &str)]) -> Result<Study, SpecErrors> {
    let binary = ["survey.sav", "survey.dta", "survey.xlsx"].map(|name| (name, read_fixture(name)));
    let text = files.iter().map(|(name, text)| (*name, text.as_bytes()));
    let files = text.chain(binary.iter().map(|(name, bytes)| (*name, &bytes[..]))).collect_vec();
    load_spec(format!("data:\n  d: {{{keys}}}\n"), &files, &[])
}

fn list_notes(study: &Study) -> Vec<&str> {
    let DataSource::Sample { notes, .. } = &study.data["d"] else { panic!("d is a sample") };
    notes.iter().map(|note| note.text.as_str()).collect()
}

#[test]
fn join_reconstructs_the_original_dataset() {
    let text = read_survey_csv();
    let rows = text.lines().skip(1).map(|line| line.split(',').collect_vec()).collect_vec();
    let items = rows.iter().map(|cells| format!("{},{}\n", cells[0], cells[3..].join(","))).join("");
    let sexes = rows.iter().rev().map(|cells| format!("{},00{}\n", cells[1], cells[0])).join("");
    let ages = rows.iter().map(|cells| format!("{};{}\n", cells[0], cells[2].replace('.', ","))).join("");
    let files = [
        ("items.csv", &*format!("id,q1,q2,q3,q4,q5,q6\n{items}")),
        ("sex.csv", &format!("sex,ID\n{sexes}")),
        ("age.txt", &format!("person;age\n{ages}")),
    ];
    let join = "[sex.csv, {file: age.txt, id: person, separator: ';', decimal: ','}]";
    let study = load_files(&format!("file: items.csv, join: {join}, {SURVEY_KEYS}"), &files).unwrap();
    assert_eq!(get_dataset(&study, "d"), code_csv(&text, SURVEY_KEYS));
    assert!(list_notes(&study).is_empty());
    assert_eq!(study.input_hashes.iter().map(|(name, _)| name).join(" "), "study.yaml items.csv sex.csv age.txt");
}

#[test]
fn join_notes_the_unmatched_row_counts() {
    let files = [("wave.csv", "id,wave\n7,a\n1001,a\n1003,b\n1004,b\n1002,a\n")];
    let keys = "file: survey.sav, join: wave.csv, id: id, items: q1..q6, groups: {wave: {reference: a}}";
    let study = load_files(keys, &files).unwrap();
    assert_eq!(get_groups(&get_dataset(&study, "d"), 0).1[..5], [0, 0, 1, 1, MISSING]);
    let note = list_notes(&study)[0];
    assert!(note.contains("156 of 160 rows of survey.sav") && note.contains("1 of 5 rows of wave.csv"), "{note}");
}

#[test]
fn long_format_file_is_joined_on_the_person_column() {
    let files = [("a.csv", "id,item,x\n1,a,0\n1,b,1\n2,a,1\n2,b,0\n"), ("b.csv", "id,age\n2,30\n1,20\n")];
    let keys = "file: a.csv, join: b.csv, long: {person: id, item: item, answer: x}, items: a..b";
    let study = load_files(&format!("{keys}, groups: {{age: {{continuous: true}}}}"), &files).unwrap();
    assert_eq!(get_dataset(&study, "d").covariates[0].values, CovariateValues::Continuous(vec![20.0, 30.0]));
}

#[test]
fn join_errors_name_the_file_and_row() {
    let load_joined = |text: &str, keys: &str| {
        load_files(&format!("file: survey.xlsx, join: b.csv, items: [q1, q7], {keys}"), &[("b.csv", text)])
    };
    assert_load_error(load_joined("id,q7\n1001,1\n", ""), &["Add `id:`"]);
    assert_load_error(load_joined("key,q7\n1001,1\n", "id: id"), &["b.csv: There is no column `id`"]);
    assert_load_error(
        load_joined("id,q7\n1001,1\n1001.0,2\n", "id: id"),
        &["Row 2 of b.csv and row 3 of b.csv have the same id"],
    );
    assert_load_error(
        load_joined("id,Age,q7\n1001,1,1\n", "id: id"),
        &["survey.xlsx and b.csv share columns", "`age`"],
    );
    assert_load_error(load_joined("id,q7\n1,1\n", "id: id"), &["No id of b.csv occurs in survey.xlsx"]);
    for keys in ["id: id", "id: id, filter: {sex: female}"] {
        assert_load_error(load_joined("id,q7\n1003,1\n1002,2\n1001,9\n", keys), &["`9` (once, in row 4 of b.csv)"]);
    }
    assert_load_error(load_joined("id,q7\n1001,1\n", "id: id, categories: [1, 2, 4]"), &["cell D3 of survey.xlsx"]);
}

#[test]
fn stack_reconstructs_the_original_dataset_and_adds_the_origin() {
    let text = read_survey_csv();
    let lines = text.lines().collect_vec();
    let reverse_cells = |line: &&str| line.split(',').rev().join(";").replace('.', ",");
    let second = lines[..1].iter().chain(&lines[101..]).map(reverse_cells).join("\n").replace("q1", "Q1");
    let files = [("a.csv", &*lines[..101].join("\n")), ("b.csv", &second)];
    let stack = "stack: {2019: a.csv, 2021: {file: b.csv, decimal: ','}}";
    let study = load_files(&format!("{stack}, {SURVEY_KEYS}"), &files).unwrap();
    assert_eq!(get_dataset(&study, "d"), code_csv(&text, SURVEY_KEYS));
    assert_eq!(study.input_hashes.len(), 3);
    let keys = format!("{stack}, origin_column: year, items: q1..q6, groups: {{year: {{reference: 2021}}}}");
    let sample = get_dataset(&load_files(&keys, &files).unwrap(), "d");
    assert_eq!(get_groups(&sample, 0), (vec!["2021", "2019"], &[[1; 100].as_slice(), &[0; 60]].concat()[..]));
}

#[test]
fn user_missing_values_apply_per_stacked_file() {
    let keys = "stack: {spss: survey.sav, stata: survey.dta}, items: q1..q6, groups: {sex: {reference: male}}";
    let (stacked, expected) =
        (get_dataset(&load_files(keys, &[]).unwrap(), "d"), code_csv(read_survey_csv(), SURVEY_KEYS));
    assert_eq!(stacked.responses.item_responses(5), expected.responses.item_responses(5).repeat(2));
    let files = [("b.csv", "q1,q2\n1,2\n99,3\n")];
    let keys = "stack: {a: survey.sav, b: b.csv}, items: q1..q2";
    assert_load_error(load_files(keys, &files), &["`99` is declared missing in survey.sav, but not in b.csv"]);
    let keys = "stack: {a: {file: survey.sav, ignore_labels: true}, b: b.csv}, items: q1..q3, missing: 99";
    let study = load_files(keys, &files).unwrap();
    assert_eq!(get_dataset(&study, "d").responses.item_responses(0)[160..], [0, MISSING]);
    assert_eq!(list_notes(&study), ["There is no column q3 in b.csv, so it is missing in those rows."]);
}

#[test]
fn conflicting_value_labels_are_rejected() {
    let stack_labels = |second_labels: [(f64, &str); 2]| {
        let parts = [("a.sav", [(1.0, "male"), (2.0, "female")]), ("b.sav", second_labels)].map(|(name, labels)| {
            let mut column = RawColumn::new("sex");
            column.push("1");
            column.value_labels = labels.map(|(code, label)| (CellValue::Number(code), label.to_owned())).into();
            (
                name.to_owned(),
                difstudy::internals::prepare_for_combining(&RawTable::new(vec![column], vec![1]), name, false),
            )
        });
        difstudy::internals::stack_tables(parts.into(), "origin")
            .unwrap()
            .find_column("sex")
            .map(|column| column.value_labels.len())
    };
    assert_eq!(stack_labels([(1.0, "Male"), (3.0, "other")]), Ok(3));
    let swapped = stack_labels([(1.0, "female"), (2.0, "male")]).unwrap_err();
    assert!(swapped.contains("`1` is `male` in a.sav, but `1` is `female` in b.sav"), "{swapped}");
    let moved = stack_labels([(0.0, "female"), (1.0, "male")]).unwrap_err();
    assert!(moved.contains("`2` is `female` in a.sav, but `0` is `female` in b.sav"), "{moved}");
}

#[test]
fn stack_errors_name_the_file_and_row() {
    let load_stacked = |text: &str, keys: &str| {
        let files = [("a.csv", "id,a,b\n1,0,1\n2,1,0\n"), ("b.csv", text)];
        load_files(&format!("stack: {{x: a.csv, y: b.csv}}, items: a..b, {keys}"), &files)
    };
    assert_load_error(load_stacked("id,a,b\n3,0,1\n4,9,1\n", ""), &["`9` (once, in row 3 of b.csv)"]);
    assert_load_error(
        load_stacked("id,a,b\n2,0,1\n", "id: id"),
        &["Row 3 of a.csv and row 2 of b.csv have the same id"],
    );
    assert_load_error(load_stacked("origin,a,b\n3,0,1\n", ""), &["b.csv has a column `origin`", "origin_column:"]);
    assert_load_error(load_stacked("id,a,a,b\n3,0,1,1\n", ""), &["b.csv", "`a`"]);
    assert_load_error(load_stacked("", "file: a.csv"), &["either `file` or `stack`"]);
    assert_load_error(load_files("stack: {x: survey.csv}, items: q1..q6", &[]), &["two or more files"]);
    assert_load_error(
        load_files("stack: {x: survey.csv, y: {shet: 1}}, items: q1..q6", &[]),
        &["Did you mean `sheet`?"],
    );
}
