//! Separators, headerless and fixed-width text, and gzip.

use std::io::Read;

use difstudy::data::ReadOptions;
use flate2::read::GzEncoder;
use itertools::Itertools;
use proptest::prelude::*;

use super::{BASE_KEYS, code_fixture, get_rows, parse_table};
use crate::{SURVEY_KEYS, assert_load_error, code_csv, get_dataset, load_data_file, read_fixture, read_survey_csv};

const SURVEY_COLUMNS: &str = "columns: [id, sex, age, q1..q6]";

fn parse_rows(text: &str) -> Vec<Vec<String>> {
    get_rows(&parse_table("d.txt", text, &ReadOptions::default()))
}

#[test]
fn comma_separator_is_detected_with_hundreds_of_columns() {
    let bytes = read_fixture("files/comma322.csv");
    let expected = str::from_utf8(&bytes).unwrap().lines().map(|line| line.split(',').collect_vec()).collect_vec();
    assert_eq!(get_rows(&parse_table("d.csv", &bytes, &ReadOptions::default())), expected);
}

proptest! {
    #![proptest_config(super::create_proptest_config(150))]

    #[test]
    fn separator_is_detected_for_any_column_count(
        column_count in prop_oneof![3..12_usize, 12..700_usize],
        row_count in 4..60_usize,
        separator in prop::sample::select(&[",", ";", "\t", "|", " ", "   ", ", "][..]),
        extra_cell in prop::sample::select(&["1", "2,5", "a;b", "a|b|c", "Smith, J", "2026-01-05 10:00"][..]),
        has_title in any::<bool>(),
    ) {
        let header = (0..column_count).map(|column| format!("v{column}")).collect_vec();
        let create_row = |row: usize| {
            let numbers = (1..column_count).map(|column| ((row * column) % 5).to_string());
            [extra_cell.to_owned()].into_iter().chain(numbers).collect_vec()
        };
        let expected = [header].into_iter().chain((0..row_count).map(create_row)).collect_vec();
        let quote_cell =
            |cell: &String| if cell.contains(&separator[..1]) { format!("\"{cell}\"") } else { cell.clone() };
        let lines = expected.iter().map(|cells| cells.iter().map(quote_cell).join(separator)).join("\n");
        let title = if has_title && column_count > 4 { "Survey, 2026\n\n" } else { "" };
        prop_assert_eq!(parse_rows(&format!("{title}{lines}\n")), expected);
    }
}

#[test]
fn write_table_output_is_read_without_shifting_columns() {
    let expected = code_fixture("base.csv", BASE_KEYS);
    assert_eq!(code_fixture("r_write_table.txt", BASE_KEYS), expected);
    let tabbed = String::from_utf8(read_fixture("files/r_write_table.txt")).unwrap();
    for separator in [" ", ",", ";"] {
        assert_eq!(code_csv(tabbed.replace('\t', separator), BASE_KEYS), expected, "{separator:?}");
    }
    let unquoted = tabbed.replace('"', "");
    assert_eq!(code_csv(unquoted.replace('\t', " "), &format!("{BASE_KEYS}, separator: space")), expected);
    assert_load_error(load_data_file("d.csv", unquoted.replace('\t', ","), BASE_KEYS), &["Row 2 has 10 cells"]);
}

#[test]
fn write_table_quoting_is_parsed() {
    // The output of R's write.table with default arguments.
    let text = "\"a\" \"b c\" \"d\"\n\"1\" 1 \"say \\\"no\\\"\" NA\n\"2\" 2 \"two\nlines\" 0.5\n\"3\" 3 \"\" 1\n";
    let expected =
        [["", "a", "b c", "d"], ["1", "1", "say \"no\"", "NA"], ["2", "2", "two\nlines", "0.5"], ["3", "3", "", "1"]];
    let table = parse_table("d.txt", text, &ReadOptions::default());
    assert_eq!(get_rows(&table), expected);
    assert_eq!(*table.row_numbers, [2, 3, 5]);
    assert_load_error(
        load_data_file("d.txt", "a b c\n1 0 \"x\n0 1 y\n1 1 \"z\n", "items: [a, b], separator: space"),
        &["line 2"],
    );
}

#[test]
fn trailing_separator_does_not_imply_row_names() {
    assert_eq!(parse_rows("id\ta\tb\n1\t0\t1\t\n2\t1\t1\t\n"), [["id", "a", "b"], ["1", "0", "1"], ["2", "1", "1"]]);
}

#[test]
fn aligned_headerless_and_fixed_width_text_give_identical_datasets() {
    let aligned = String::from_utf8(read_fixture("files/aligned.txt")).unwrap();
    let csv = aligned.lines().map(|line| line.split_whitespace().join(",")).join("\n");
    let keys = "items: q1..q8, id: id, groups: {sex: {reference: male}}";
    let expected = code_csv(csv, keys);
    assert_eq!(expected.responses.person_count(), 400);
    assert_eq!(code_fixture("aligned.txt", keys), expected);
    assert_eq!(code_csv(aligned.replace(' ', "\u{a0}"), keys), expected);
    assert_eq!(code_fixture("aligned.txt", &format!("{keys}, separator: space")), expected);

    let keys = "columns: [id, sex, q1..q8], items: q1..q8, id: id, \
        groups: {sex: {labels: {0: female, 1: male}, reference: male}}";
    assert_eq!(code_fixture("mplus.dat", keys), expected);
    assert_eq!(code_fixture("fixed.dat", &format!("{keys}, widths: [4, 1, 2, 1, 1, 1, 1, 1, 1, 1]")), expected);
}

#[test]
fn single_spaces_preserve_empty_cells() {
    assert_eq!(code_csv(read_survey_csv().replace(',', " "), SURVEY_KEYS), code_csv(read_survey_csv(), SURVEY_KEYS));
}

#[test]
fn blank_cell_in_aligned_text_requires_widths() {
    let text = "id  a  b\n 1  0  1\n 2     1\n 3  1  0\n 4  1  1\n";
    assert_load_error(load_data_file("d.txt", text, "items: [a, b]"), &["Row 3 has 2 cells", "`widths:`"]);
    assert_eq!(code_csv(text, "items: [a, b], widths: [2, 3, 3]").responses.item_responses(1), [1, 1, 0, 1]);
}

#[test]
fn data_row_is_not_detected_as_a_header() {
    let headerless = read_survey_csv().split_once('\n').unwrap().1.to_owned();
    assert_eq!(
        code_csv(&headerless, &format!("{SURVEY_KEYS}, {SURVEY_COLUMNS}")),
        code_csv(read_survey_csv(), SURVEY_KEYS)
    );
    let titled = format!("Survey,,,,,,,,\nWave 1\n\n{headerless}");
    assert_eq!(code_csv(titled, &format!("{SURVEY_KEYS}, {SURVEY_COLUMNS}")), code_csv(read_survey_csv(), SURVEY_KEYS));
    let texts = [
        read_fixture("files/mplus.dat"),
        read_fixture("files/fixed.dat"),
        headerless.into_bytes(),
        b"P01,male,1,2,3\nP02,male,2,2,1\nP03,female,1,3,3\nP04,male,1,1,2\n".into(),
        b"P01,Never,Often\nP02,Never,Often\nP03,Never,Never\nP04,Often,Often\n".into(),
        b"1,2,3,4\n2,1,3,4\n3,2,1,1\n".into(),
        b"1,2,refused,2\n2,1,3,4\n3,2,1,1\n".into(),
        b"P01M0121\nP02F1120\nP03F2101\n".into(),
    ];
    for text in texts {
        assert_load_error(
            load_data_file("d.dat", text, "items: '*'"),
            &["Row 1 contains data", "`columns: [", "`widths:`"],
        );
    }
}

#[test]
fn numeric_column_names_are_detected_as_a_header() {
    let numbers = "1,2,1,2,3\n2,1,3,2,1\n3,2,1,2,3\n4,1,2,1,3\n";
    let words = "P1,male,1,2,3\nP2,male,3,2,1\nP3,female,1,2,3\nP4,male,2,1,3\n";
    for (header, rows) in [("id,sex,1,2,3", numbers), ("id,sex,1,2,3", words), ("0,1,2,3,4", numbers)] {
        assert_eq!(parse_rows(&format!("{header}\n{rows}"))[0].join(","), header);
    }
    let ambiguous = format!("9,8,3,1,2\n{numbers}");
    assert_load_error(load_data_file("d.csv", &ambiguous, "items: [1, 2]"), &["`header_row:`"]);
    assert_eq!(code_csv(&ambiguous, "items: [1, 2], header_row: 1").responses.person_count(), 4);
}

#[test]
fn columns_replaces_the_names_in_header_row() {
    let options = ReadOptions { columns: vec!["x09..x11".into()], header_row: Some(1), ..ReadOptions::default() };
    assert_eq!(get_rows(&parse_table("d.csv", "a,b,c\n1,2,3\n", &options)), [["x09", "x10", "x11"], ["1", "2", "3"]]);
}

#[test]
fn widths_count_characters_and_pad_short_lines() {
    let options = ReadOptions { columns: vec!["v1..v3".into()], widths: vec![3, 1, 2], ..ReadOptions::default() };
    let rows = get_rows(&parse_table("d.dat", "Zoë112\r\nAl 0\r\n\r\n  B  7", &options));
    assert_eq!(rows[1..], [["Zoë", "1", "12"], ["Al", "0", ""], ["B", "", "7"]]);
}

#[test]
fn invalid_columns_and_widths_are_rejected() {
    for (keys, expected) in [
        ("columns: [a, b]", "has 3 cells, but `columns` has 2 names"),
        ("columns: [a, b, a]", "`a` occurs twice"),
        ("columns: [q3..q1]", "is not a valid range"),
        ("columns: [q1..q99999999999]", "limit of 50000"),
        ("columns: [a, b], widths: [1, 2, 2]", "`widths` has 3"),
        ("columns: [a, b], widths: [1, 2]", "Row 1 is longer than the sum of `widths`"),
        ("columns: [a, b, c], widths: [1, 2, 2]", "Row 3 is shorter than the sum of `widths`"),
        ("columns: [a, b], widths: [0, 2]", "1 or more"),
        ("columns: [a, b], widths: [1, 2], separator: tab", "no separator"),
    ] {
        assert_load_error(load_data_file("d.dat", "1 0 1\n0 1 1\n1 1", &format!("items: [a, b], {keys}")), &[expected]);
    }
    assert_load_error(
        load_data_file("d.sav", read_fixture("survey.sav"), &format!("{SURVEY_KEYS}, {SURVEY_COLUMNS}")),
        &["does not apply to this file format"],
    );
}

#[test]
fn multi_member_gzip_is_read_and_truncated_gzip_is_rejected() {
    let compress = |bytes: &[u8]| {
        let mut compressed = Vec::new();
        GzEncoder::new(bytes, flate2::Compression::fast()).read_to_end(&mut compressed).unwrap();
        compressed
    };
    let expected = code_csv(read_survey_csv(), SURVEY_KEYS);
    for name in ["survey.csv", "survey.tsv", "survey.sav"] {
        let (bytes, name) = (read_fixture(name), format!("{name}.gz"));
        let mut two_members = [compress(&bytes[..1000]), compress(&bytes[1000..])].concat();
        assert_eq!(get_dataset(&load_data_file(&name, &two_members, SURVEY_KEYS).unwrap(), "d"), expected, "{name}");
        two_members.pop();
        assert_load_error(load_data_file(&name, two_members, SURVEY_KEYS), &["corrupt"]);
    }
    assert_load_error(load_data_file("d.tar.gz", compress(b"x"), SURVEY_KEYS), &["an archive"]);
}
