//! Loading a randomly corrupted spec or data file succeeds or returns an error, and never panics.

use std::cell::Cell;

use difstudy::internals::{SpecErrors, Study};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::formats::create_proptest_config;
use crate::specs::build_full_spec;
use crate::{SURVEY_KEYS, load_data_file, load_spec, read_fixture};

const SPEC_CASE_COUNT: u32 = 1500;
const CASE_COUNT_PER_FORMAT: u32 = 170;

const REPLACEMENT_TOKENS: [&str; 24] = [
    "",
    "null",
    "0",
    "-1",
    "1e308",
    "18446744073709551615",
    ".nan",
    "[]",
    "{}",
    "[[1]]",
    "*a",
    "&a x",
    "$x",
    "'*'",
    "..",
    "é\u{301}",
    "\"",
    "\n",
    "\t",
    ":",
    ",",
    "<<",
    "q1",
    "!x y",
];

#[derive(Clone, Copy, Debug)]
enum ByteEdit {
    Remove,
    Insert(u8),
    Replace(u8),
}

/// Returns a strategy for one to three edits, each with its offset.
fn generate_byte_edits() -> impl Strategy<Value = Vec<(Index, ByteEdit)>> {
    let edit = prop_oneof![
        1 => Just(ByteEdit::Remove),
        1 => any::<u8>().prop_map(ByteEdit::Insert),
        4 => any::<u8>().prop_map(ByteEdit::Replace),
    ];
    prop::collection::vec((any::<Index>(), edit), 1..4)
}

fn apply_byte_edits(original: &[u8], edits: &[(Index, ByteEdit)]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for &(offset, edit) in edits {
        let offset = offset.index(bytes.len());
        match edit {
            ByteEdit::Remove => _ = bytes.remove(offset),
            ByteEdit::Insert(byte) => bytes.insert(offset, byte),
            ByteEdit::Replace(byte) => bytes[offset] = byte,
        }
    }
    bytes
}

/// Calls `load_edited` with `case_count` lists of `edits`, and asserts that each error message satisfies
/// `names_file`. As controls, the unedited input must load, and some edited input must be rejected.
fn assert_errors_name_file<Edit: std::fmt::Debug>(
    case_count: u32,
    edits: impl Strategy<Value = Vec<Edit>>,
    load_edited: impl Fn(&[Edit]) -> Result<Study, SpecErrors>,
    names_file: impl Fn(&str) -> bool,
) {
    load_edited(&[]).unwrap();
    let error_count = Cell::new(0);
    let result = TestRunner::new(create_proptest_config(case_count)).run(&edits, |edits| {
        if let Err(errors) = load_edited(&edits) {
            error_count.update(|count| count + 1);
            prop_assert!(names_file(&errors.to_string()), "{errors}");
        }
        Ok(())
    });
    result.unwrap();
    assert!(error_count.get() > 0, "none of {case_count} corrupted inputs was rejected");
}

#[test]
fn spec_with_replaced_tokens_loads_or_reports_an_error() {
    let spec = build_full_spec();
    let edits = prop::collection::vec((any::<Index>(), prop::sample::select(&REPLACEMENT_TOKENS[..])), 1..3);
    let load_edited = |edits: &[(Index, &str)]| {
        let mut tokens: Vec<_> = spec.split_inclusive([' ', ',', '[', ']', '{', '}', '\n']).map(String::from).collect();
        for (index, replacement) in edits {
            // The last byte of a token is its delimiter, which is preserved.
            let token = index.get_mut(&mut tokens);
            token.replace_range(..token.len() - 1, replacement);
        }
        load_spec(tokens.concat(), &[], &[])
    };
    assert_errors_name_file(SPEC_CASE_COUNT, edits, load_edited, |message| message.contains("study.yaml"));
}

#[test]
fn spec_with_edited_bytes_loads_or_reports_an_error() {
    let spec = build_full_spec();
    assert_errors_name_file(
        SPEC_CASE_COUNT,
        generate_byte_edits(),
        |edits| load_spec(apply_byte_edits(spec.as_bytes(), edits), &[], &[]),
        |message| message.contains("study.yaml"),
    );
}

#[test]
fn data_file_with_edited_bytes_loads_or_reports_an_error() {
    for extension in ["csv", "xlsx", "sav", "zsav", "dta", "parquet", "ods", "sas7bdat", "xpt"] {
        let name = format!("survey.{extension}");
        let bytes = read_fixture(&name);
        assert_errors_name_file(
            CASE_COUNT_PER_FORMAT,
            generate_byte_edits(),
            |edits| load_data_file(&name, apply_byte_edits(&bytes, edits), SURVEY_KEYS),
            |message| message.starts_with(&name),
        );
    }
}
