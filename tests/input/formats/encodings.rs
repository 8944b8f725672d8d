//! `encoding:` for SPSS, Stata and SAS files.

use difstudy::data::ReadOptions;

use super::{BASE_KEYS, code_fixture, parse_table};
use crate::{SURVEY_KEYS, assert_load_error, get_groups, load_data_file, read_fixture};

fn create_encoding_options(label: &str) -> ReadOptions {
    ReadOptions { encoding: Some(label.to_owned()), ..ReadOptions::default() }
}

/// Returns the fixture `name` with each occurrence of `original` replaced by `replacement`, which has the same length.
fn patch_fixture(name: &str, original: &[u8], replacement: &[u8]) -> Vec<u8> {
    let mut bytes = read_fixture(name);
    while let Some(offset) = bytes.windows(original.len()).position(|window| window == original) {
        bytes[offset..offset + original.len()].copy_from_slice(replacement);
    }
    assert_ne!(bytes, read_fixture(name));
    bytes
}

#[test]
fn spss_file_without_a_declared_encoding_requires_the_encoding_key() {
    assert_load_error(
        load_data_file("d.sav", read_fixture("files/old_cyrillic.sav"), BASE_KEYS),
        &["`sex`", "`encoding: windows-1251`"],
    );
    let sample = code_fixture("old_cyrillic.sav", &format!("{BASE_KEYS}, encoding: windows-1251"));
    assert_eq!(get_groups(&sample, 0).0, ["мужской", "женский"]);
    assert_eq!(sample.responses, code_fixture("base.csv", BASE_KEYS).responses);
}

#[test]
fn stata_file_with_a_non_utf8_label_requires_the_encoding_key() {
    let bytes = read_fixture("files/latin_label118.dta");
    assert_load_error(load_data_file("d.dta", &bytes, BASE_KEYS), &["variable label", "`encoding: windows-1252`"]);
    let table = parse_table("d.dta", bytes, &create_encoding_options("windows-1252"));
    assert_eq!(table.find_column("age").unwrap().label.as_deref(), Some("Alter in Jähren"));
}

#[test]
fn encoding_key_overrides_the_declared_encoding() {
    for name in ["survey.sav", "survey.zsav", "survey.dta", "survey.sas7bdat", "survey.xpt"] {
        let bytes = patch_fixture(name, "café".as_bytes(), b"\xea\xe0\xf4\xe5!");
        assert_load_error(load_data_file(name, &bytes, SURVEY_KEYS), &["`encoding: "]);
        let table = parse_table(name, bytes, &create_encoding_options("windows-1251"));
        assert_eq!(table.find_column("q2").unwrap().label.as_deref(), Some("I felt uneasy in кафе! 2"), "{name}");
    }
}

#[test]
fn invalid_text_in_a_cell_affects_only_its_column() {
    let bytes = patch_fixture("survey_v5.xpt", b"female", b"f\xe9male");
    assert_load_error(
        load_data_file("d.xpt", &bytes, "items: q1..q6, groups: {sex: {reference: male}}"),
        &["`sex`", "`encoding: "],
    );
    assert!(load_data_file("d.xpt", &bytes, "items: q1..q6").is_ok());
    let table = parse_table("d.xpt", bytes, &create_encoding_options("latin1"));
    assert!(table.find_column("sex").unwrap().distinct_values().any(|value| value == "fémale"));
}

#[test]
fn label_truncated_inside_a_multibyte_character_is_read() {
    let bytes = patch_fixture("survey.sav", "é 1".as_bytes(), b"\xc3\xa9!\xc3");
    let table = parse_table("d.sav", bytes, &ReadOptions::default());
    assert_eq!(table.find_column("q1").unwrap().label.as_deref(), Some("I felt uneasy in café!"));
}

#[test]
fn spss_weight_variable_is_reported() {
    const WEIGHT_INDEX_OFFSET: usize = 76;
    let mut bytes = read_fixture("survey.sav");
    assert_eq!(parse_table("d.sav", &bytes, &ReadOptions::default()).weight_column, None);
    bytes[WEIGHT_INDEX_OFFSET] = 3;
    assert_eq!(parse_table("d.sav", bytes, &ReadOptions::default()).weight_column.as_deref(), Some("age"));
}
