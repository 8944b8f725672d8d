//! SAS data sets and transport files, written by ReadStat.

use difstudy::data::ReadOptions;

use super::parse_table;
use crate::{SURVEY_KEYS, assert_load_error, code_csv, get_dataset, load_data_file, read_fixture, read_survey_csv};

const ZERO_BASED_KEYS: &str = "items: q1..q6, categories: [0, 1, 2, 3]";

#[test]
fn variable_labels_are_read() {
    for name in ["survey.sas7bdat", "survey.xpt"] {
        let table = parse_table(name, read_fixture(name), &ReadOptions::default());
        assert_eq!(table.find_column("q2").unwrap().label.as_deref(), Some("I felt uneasy in café 2"), "{name}");
    }
}

#[test]
fn version_5_zeros_and_dates_are_read() {
    let responses =
        get_dataset(&load_data_file("d.xpt", read_fixture("survey_v5.xpt"), ZERO_BASED_KEYS).unwrap(), "d").responses;
    let expected = code_csv(read_survey_csv(), SURVEY_KEYS).responses;
    (0..6).for_each(|item| assert_eq!(responses.item_responses(item), expected.item_responses(item)));
    // 21915 days after 1960-01-01.
    let table = parse_table("d.xpt", read_fixture("survey_v5.xpt"), &ReadOptions::default());
    assert_eq!(table.find_column("visit").unwrap().cell_text(0), "2020-01-01 00:00:00");
}

#[test]
fn truncated_transport_file_is_rejected() {
    // Version 5 stores no row count, so truncation at the end of both a row and an 80-byte block is undetectable.
    for name in ["survey.xpt", "survey_v5.xpt"] {
        let bytes = read_fixture(name);
        for removed_length in (1..3000).filter(|length| length % 40 == 0 || *length < 80) {
            let truncated = bytes[..bytes.len() - removed_length].to_vec();
            let result = difstudy::data::read_table(name.as_ref(), truncated, &ReadOptions::default());
            assert!(result.is_err_and(|error| error.message.contains("corrupt")), "{name} - {removed_length}");
        }
    }
}

#[test]
fn sas7bdat_file_truncated_before_its_last_row_is_rejected() {
    // The rows end at 128 KiB; the page after them is empty.
    let bytes = read_fixture("survey.sas7bdat");
    for length in [0, 100, 60_000, 70_000, (128 << 10) - 1] {
        assert_load_error(load_data_file("d.sas7bdat", &bytes[..length], SURVEY_KEYS), &["corrupt"]);
    }
}

#[test]
fn sheet_selects_one_of_several_data_sets() {
    const LIBRARY_HEADER_LENGTH: usize = 240;
    let first = read_fixture("survey_v5.xpt");
    let mut second = first[LIBRARY_HEADER_LENGTH..].to_vec();
    let name_offset = second.windows(5).position(|window| window == b"WAVE1").unwrap();
    second[name_offset + 4] = b'2';
    let bytes = [first, second].concat();
    assert_load_error(load_data_file("d.xpt", &bytes, ZERO_BASED_KEYS), &["`WAVE1`, `WAVE2`", "`sheet:`"]);
    for name in ["WAVE1", "wave2"] {
        let study = load_data_file("d.xpt", &bytes, &format!("{ZERO_BASED_KEYS}, sheet: {name}")).unwrap();
        assert_eq!(get_dataset(&study, "d").responses.person_count(), 160);
    }
}
