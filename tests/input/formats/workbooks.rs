//! Formulas, merged cells and error values.

use std::io::{Cursor, Write};

use difstudy::data::{MISSING, ReadOptions};
use difstudy::internals::count_byte;
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};

use super::{BASE_KEYS, code_fixture, get_rows, parse_table};
use crate::{
    SURVEY_KEYS, assert_load_error, code_csv, get_dataset, get_groups, load_data_file, read_fixture, read_survey_csv,
};

fn build_workbook(write_cells: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    write_cells(workbook.add_worksheet());
    workbook.save_to_buffer().unwrap()
}

/// Builds a workbook with the items `a` and `b`, and `c` computed by formulas with these stored `results`.
fn build_formula_workbook(results: [&str; 3]) -> Vec<u8> {
    build_workbook(|sheet| {
        sheet.write_row(0, 0, ["a", "b", "c"]).unwrap().write_row_matrix(1, 0, [[0, 1], [1, 0], [1, 1]]).unwrap();
        sheet.set_formula_result_default("");
        sheet.write_column(1, 2, results.map(|result| Formula::new("=A2").set_result(result))).unwrap();
    })
}

#[test]
fn unevaluated_formula_is_an_error_only_in_used_columns() {
    let bytes = read_fixture("files/formula_some.xlsx");
    assert_load_error(load_data_file("d.xlsx", &bytes, BASE_KEYS), &["Cell I2 contains a formula", "recalculate"]);
    let keys = BASE_KEYS.replace("q6", "q5");
    assert_eq!(code_fixture("formula_some.xlsx", &keys), code_fixture("base.csv", &keys));
    // pandas reads 300 stored values in the column.
    let table = parse_table("d.xlsx", bytes, &ReadOptions::default());
    assert_eq!(get_rows(&table)[1..].iter().filter(|cells| !cells[8].is_empty()).count(), 300);
    assert_load_error(
        load_data_file("d.ods", read_fixture("survey.ods"), "items: [q1, total]"),
        &["Cell J4 contains a formula"],
    );
}

#[test]
fn placeholder_zeros_are_not_formula_results() {
    assert_load_error(
        load_data_file("d.xlsx", build_formula_workbook(["0"; 3]), "items: a..c"),
        &["Cell C2 contains a formula"],
    );
}

#[test]
fn empty_formula_result_is_a_missing_response() {
    // Excel stores the result "" as `<c t="str"><f>..</f><v></v></c>`, which rust_xlsxwriter cannot write.
    let mut source = zip::ZipArchive::new(Cursor::new(build_formula_workbook(["0", "EMPTY", "1"]))).unwrap();
    let mut patched = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..source.len() {
        let entry = source.by_index(index).unwrap();
        patched.start_file(entry.name().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
        patched.write_all(std::io::read_to_string(entry).unwrap().replace("EMPTY", "").as_bytes()).unwrap();
    }
    let study = load_data_file("d.xlsx", patched.finish().unwrap().into_inner(), "items: a..c").unwrap();
    assert_eq!(get_dataset(&study, "d").responses.item_responses(2), [0, MISSING, 1]);
}

#[test]
fn merged_cell_value_fills_its_range() {
    // The counts of pandas after a forward fill.
    let sample = code_fixture("merged.xlsx", "items: q1..q6, groups: {sex: {reference: 1}}");
    assert_eq!([0, 1].map(|group| count_byte(get_groups(&sample, 0).1, group)), [220, 180]);
    assert_eq!(
        get_dataset(&load_data_file("d.ods", read_fixture("survey.ods"), SURVEY_KEYS).unwrap(), "d"),
        code_csv(read_survey_csv(), SURVEY_KEYS)
    );
}

#[test]
fn merged_titles_and_headers_are_not_data() {
    for header_row_offset in [0, 1] {
        let bytes = build_workbook(|sheet| {
            let format = Format::new();
            sheet.merge_range(0, 0, 1, 4, "Survey", &format).unwrap();
            sheet.merge_range(2, 0, 3, 0, "id", &format).unwrap().merge_range(2, 1, 3, 1, "site", &format).unwrap();
            if header_row_offset == 1 {
                sheet.merge_range(2, 2, 2, 4, "Anxiety", &format).unwrap();
            }
            sheet.write_row(2 + header_row_offset, 2, ["a", "b", "c"]).unwrap();
            sheet.merge_range(4, 1, 6, 1, "north", &format).unwrap();
            sheet.write_column(4, 0, [1, 2]).unwrap().write_row(4, 2, [0, 1, 0]).unwrap();
            sheet.write(5, 2, 1).unwrap().merge_range(5, 3, 5, 4, "absent", &format).unwrap();
        });
        let expected =
            [["id", "site", "a", "b", "c"], ["1", "north", "0", "1", "0"], ["2", "north", "1", "absent", "absent"]];
        assert_eq!(get_rows(&parse_table("d.xlsx", bytes, &ReadOptions::default())), expected);
    }
}

#[test]
fn error_values_are_reported_with_their_cells() {
    assert_load_error(
        load_data_file("d.xlsx", read_fixture("files/errors.xlsx"), BASE_KEYS),
        &["#DIV/0!", "cell D4", "#VALUE!", "cell D5"],
    );
    let table = parse_table("d.xlsx", read_fixture("files/errgroup.xlsx"), &ReadOptions::default());
    assert_eq!(
        table.find_column("sex").unwrap().describe_occurrences(0),
        "Column `sex` contains `#REF!` (40 times, first in cell B2)"
    );
}

#[test]
fn cell_addresses_include_the_table_offset_after_a_filter() {
    let bytes = build_workbook(|sheet| {
        sheet.write_row(2, 25, ["keep", "a", "b"]).unwrap();
        sheet.write_row_matrix(3, 25, [[0, 0, 1], [1, 1, 0], [1, 0, 7]]).unwrap();
    });
    assert_load_error(
        load_data_file("d.xlsx", bytes, "items: [a, b], categories: [0, 1], filter: {keep: 1}"),
        &["cell AB6"],
    );
}

#[test]
fn decimal_option_does_not_change_numeric_cells() {
    let bytes = build_workbook(|sheet| _ = sheet.write(0, 0, "x").unwrap().write(1, 0, 1.125).unwrap());
    let table = parse_table("d.xlsx", bytes, &ReadOptions { decimal: Some(','), ..ReadOptions::default() });
    assert_eq!(table.parse_numbers(&table.columns[0], &[]).unwrap(), [1.125]);
}
