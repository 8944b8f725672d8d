//! Reads one simulated survey from each file format and from common variants of CSV.

mod encodings;
mod parquet_files;
mod sas;
mod text;
mod workbooks;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, TimestampMillisecondArray};
use difstudy::data::{Dataset, MISSING, RawTable, ReadOptions};
use difstudy::internals::{DataSource, count_byte};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use proptest::test_runner::{Config as ProptestConfig, RngSeed};

use crate::{
    SURVEY_KEYS, assert_load_error, code_csv, get_dataset, get_groups, load_data_file, read_fixture, read_survey_csv,
};

/// The keys that read `fixtures/files/base.csv` and its copies in other formats, which are simulated.
const BASE_KEYS: &str = "items: q1..q6, id: id, groups: {sex: {reference: 1}, age: {cut: 50, reference: 0}}";

/// Codes a file in `fixtures/files`.
#[track_caller]
fn code_fixture(name: &str, keys: &str) -> Dataset {
    get_dataset(&load_data_file(name, read_fixture(&format!("files/{name}")), keys).unwrap(), "d")
}

#[track_caller]
fn parse_table(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> RawTable {
    difstudy::data::read_table(name.as_ref(), bytes.as_ref().to_vec(), options).unwrap()
}

/// Returns the column names, then the cells of each row.
fn get_rows(table: &RawTable) -> Vec<Vec<String>> {
    let get_row = |row| table.columns.iter().map(|column| column.cell_text(row).to_owned()).collect();
    let header = table.columns.iter().map(|column| column.name.clone()).collect();
    [header].into_iter().chain((0..table.row_numbers.len()).map(get_row)).collect()
}

/// Returns a configuration for `case_count` reproducible cases.
pub fn create_proptest_config(case_count: u32) -> ProptestConfig {
    ProptestConfig { cases: case_count, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() }
}

#[test]
fn csv_frequencies_match_pandas() {
    let survey = code_csv(read_survey_csv(), SURVEY_KEYS);
    let count_levels =
        |values: &[u8], levels: &[u8]| levels.iter().map(|&level| count_byte(values, level)).collect_vec();
    assert_eq!(count_levels(survey.responses.item_responses(0), &[0, 1, 2, 3, MISSING]), [45, 34, 42, 33, 6]);
    assert_eq!(get_groups(&survey, 0).0, ["male", "female"]);
    assert_eq!(count_levels(get_groups(&survey, 0).1, &[0, 1]), [79, 81]);
    assert_eq!(count_levels(get_groups(&survey, 1).1, &[1]), [74]);
}

#[test]
fn all_formats_give_identical_datasets() {
    let expected = code_csv(read_survey_csv(), SURVEY_KEYS);
    for extension in ["tsv", "xlsx", "parquet", "sav", "zsav", "dta", "sas7bdat", "xpt"] {
        let name = format!("survey.{extension}");
        let study = load_data_file(&name, read_fixture(&name), SURVEY_KEYS).unwrap();
        assert_eq!(get_dataset(&study, "d"), expected, "{name}");
        let DataSource::Sample { ids, .. } = &study.data["d"] else { unreachable!() };
        assert_eq!(ids.as_ref().unwrap()[0], "1001", "{name}");
    }
}

#[test]
fn labels_supply_group_names_category_names_and_wordings() {
    let expected = code_csv(read_survey_csv(), SURVEY_KEYS);
    for name in ["survey.sav", "survey.dta"] {
        for categories in ["", "categories: [Never, Rarely, Often, Always],"] {
            let keys = format!("items: q1..q6, {categories} groups: {{sex: {{reference: 2}}}}");
            let study = load_data_file(name, read_fixture(name), &keys).unwrap();
            let DataSource::Sample { dataset, wordings, .. } = &study.data["d"] else { unreachable!() };
            assert_eq!(dataset.responses.items()[5].categories, ["Never", "Rarely", "Often", "Always"]);
            assert_eq!(dataset.responses.item_responses(5), expected.responses.item_responses(5));
            assert_eq!(get_groups(dataset, 0).0, ["female", "male"]);
            assert_eq!(wordings[1].as_deref(), Some("I felt uneasy in café 2"));
        }
    }
}

#[test]
fn csv_dialect_variants_give_identical_datasets() {
    let text = read_survey_csv();
    let rows = text.lines().map(|line| line.split(',').collect_vec()).collect_vec();
    let format_cells = |separator: &str, transform: &dyn Fn(usize, usize, &str) -> String| {
        let format_line = |(row, cells): (usize, &Vec<&str>)| {
            cells.iter().enumerate().map(|(column, cell)| transform(row, column, cell)).join(separator)
        };
        rows.iter().enumerate().map(format_line).join("\n")
    };
    let format_responses = |separator: &str, transform: &dyn Fn(&str) -> String| {
        format_cells(separator, &|row, column, cell| {
            if row > 0 && column > 1 { transform(cell) } else { cell.to_owned() }
        })
    };
    let format_missing =
        |marker: &'static str| format_responses(",", &|cell| if cell.is_empty() { marker.into() } else { cell.into() });
    let append_zero_fraction = |cell: &str| if cell.len() == 1 { format!("{cell}.0") } else { cell.to_owned() };
    let variants = [
        ("semicolons", text.replace(',', ";")),
        ("bars", text.replace(',', "|")),
        ("byte-order mark", format!("\u{feff}{text}")),
        ("CRLF", text.replace('\n', "\r\n")),
        ("CR", text.replace('\n', "\r")),
        ("3.0", format_responses(",", &append_zero_fraction)),
        ("3,0", format_responses(";", &|cell| append_zero_fraction(cell).replace('.', ","))),
        ("quoted 3,0", format_responses(",", &|cell| format!("\"{}\"", append_zero_fraction(cell).replace('.', ",")))),
        ("NA", format_missing("NA")),
        ("period", format_missing(".")),
        ("padding", format_cells(",", &|_, _, cell| format!(" {cell}\u{a0}"))),
        ("quotes", format_cells(",", &|_, _, cell| format!("\"{cell}\""))),
        ("case", format_cells(",", &|row, _, cell| if row % 7 == 0 { cell.to_uppercase() } else { cell.into() })),
        ("blank rows", text.replace("\n101", "\n\n,,,,,,,,\n  \n101")),
        ("title", format!("Survey of 2026; wave 1\nExported,today\n\n{text}")),
        ("title and semicolons", format!("Survey, wave 1\n\n{}", text.replace(',', ";"))),
        ("sep line", format!("sep=;\n{}", text.replace(',', ";"))),
        ("trailing separator", text.replace('\n', ",\n")),
        (
            "row names",
            text.lines().enumerate().map(|(row, line)| format!("{},{line}", ["", "1"][row.min(1)])).join("\n"),
        ),
        (
            "column order",
            rows.iter().map(|cells| [3, 8, 0, 5, 4, 1, 7, 6, 2].map(|column| cells[column]).join(",")).join("\n"),
        ),
    ];
    let expected = code_csv(&text, SURVEY_KEYS);
    for (name, variant) in variants {
        let study = load_data_file("d.csv", variant, SURVEY_KEYS).unwrap_or_else(|errors| panic!("{name}: {errors}"));
        assert_eq!(get_dataset(&study, "d"), expected, "{name}");
    }
    let utf16 = format!("\u{feff}{}", text.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    assert_eq!(code_csv(utf16, SURVEY_KEYS), expected);
}

#[test]
fn row_order_is_preserved_across_record_batches() {
    let rows = (0..5000).map(|row| format!("{row},{},{}\n", row % 3, row % 5)).join("");
    let keys = "items: [a, b], id: id";
    let sample = code_csv(format!("id,a,b\n{rows}"), keys);
    assert_eq!(sample.responses.item_responses(1), (0..5000).map(|row| (row % 5) as u8).collect_vec());
    assert_load_error(load_data_file("d.csv", format!("id,a,b\n{rows}17.0,1,1\n"), keys), &["Rows 19 and 5002"]);
}

#[test]
fn ambiguous_input_error_names_the_required_key() {
    let latin1_csv = b"g,a,b\nm\xe4nnlich,0,1\nm\xe4nnlich,1,1\nw,0,0\nw,1,0\n";
    let keys = "items: [a, b], groups: {g: {reference: w}}";
    assert_load_error(load_data_file("d.csv", latin1_csv, keys), &["Line 2", "encoding: windows-1252"]);
    assert_eq!(get_groups(&code_csv(latin1_csv, &format!("{keys}, encoding: windows-1252")), 0).0, ["w", "männlich"]);

    let incomes = "pay;a;b\n1,250;0;1\n900;1;1\n2,500;0;0\n800;1;0\n";
    let keys = "items: [a, b], groups: {pay: {cut: 100, reference: 0}}";
    assert_load_error(load_data_file("d.csv", incomes, keys), &["`1,250`", "decimal:"]);
    assert_eq!(get_groups(&code_csv(incomes, &format!("{keys}, decimal: ','")), 0).1, [0, 1, 0, 1]);
    let keys = keys.replace("100", "1000");
    assert_eq!(get_groups(&code_csv(incomes, &format!("{keys}, decimal: '.'")), 0).1, [1, 0, 1, 0]);

    let questions = read_survey_csv().replacen('\n', "\nID,Your sex,Your age,One,Two,Three,Four,Five,Six\n", 1);
    assert_load_error(load_data_file("d.csv", &questions, SURVEY_KEYS), &["row 2", "skip_rows"]);
    assert_eq!(code_csv(questions, &format!("{SURVEY_KEYS}, skip_rows: 2")), code_csv(read_survey_csv(), SURVEY_KEYS));
}

#[test]
fn workbook_sheet_is_detected_or_selected_by_name() {
    let build_workbook = |sheets: &[&str]| {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        workbook.add_worksheet().set_name("Notes").unwrap().write(0, 0, "Collected in spring").unwrap();
        for name in sheets {
            let sheet = workbook.add_worksheet().set_name(*name).unwrap();
            sheet.write(0, 1, "Survey").unwrap();
            for (row, line) in read_survey_csv().lines().enumerate() {
                sheet.write_row(row as u32 + 3, 2, line.split(',')).unwrap();
            }
        }
        workbook.save_to_buffer().unwrap()
    };
    let load_workbook = |sheets: &[&str], keys: &str| {
        load_data_file("d.xlsx", build_workbook(sheets), &format!("{SURVEY_KEYS}, {keys}"))
    };
    assert_eq!(get_dataset(&load_workbook(&["Wave 1"], "").unwrap(), "d"), code_csv(read_survey_csv(), SURVEY_KEYS));
    assert_load_error(load_workbook(&["Wave 1", "Wave 2"], ""), &["`Wave 1`, `Wave 2`", "sheet:"]);
    assert!(load_workbook(&["Wave 1", "Wave 2"], "sheet: Wave 2").is_ok());
    assert_load_error(load_workbook(&["Wave 1"], "sheet: Wav 1"), &["Did you mean `Wave 1`?"]);
}

#[test]
fn truncated_files_are_rejected() {
    for name in ["survey.sav", "survey.zsav", "survey.dta", "survey.parquet", "survey.xlsx", "survey.xpt"] {
        let bytes = read_fixture(name);
        for tenths in 1..10 {
            assert_load_error(load_data_file(name, &bytes[..bytes.len() * tenths / 10], SURVEY_KEYS), &["corrupt"]);
        }
    }
    let mut stata = read_fixture("survey.dta");
    let offset = stata.windows(5).position(|tag| tag == b"<lbl>").unwrap();
    stata[offset + 5..offset + 9].fill(0xfe);
    assert_load_error(load_data_file("d.dta", stata, SURVEY_KEYS), &["longer than the file"]);
    let text = read_survey_csv();
    assert_load_error(load_data_file("d.csv", &text[..text.len() - 6], SURVEY_KEYS), &["Row 161 has"]);
    assert_load_error(
        load_data_file("d.csv", text.replace("\n1005", "\n\"1005"), SURVEY_KEYS),
        &["line 6 is never closed"],
    );
}

#[test]
fn unsupported_format_error_names_the_format_and_a_remedy() {
    assert_load_error(
        load_data_file("d.xpt", "**COMPRESSED** **COMPRESSED**", SURVEY_KEYS),
        &["PROC CPORT", "PROC CIMPORT"],
    );
    assert_load_error(load_data_file("d.rds", "x", SURVEY_KEYS), &["an R file", "write.csv"]);
    assert_load_error(load_data_file("d.csv", read_fixture("survey.xlsx"), SURVEY_KEYS), &["not a text file", ".xlsx"]);
}

#[test]
fn two_unclosed_quotation_marks_do_not_merge_rows() {
    let build_csv = |second: &str, fourth: &str| format!("a,b,remark\n0,1,\n1,1,{second}\n0,0,\n1,0,{fourth}\n0,1,\n");
    assert_load_error(
        load_data_file("d.csv", build_csv("\"so so", "\"fine"), "items: [a, b]"),
        &["line 3 is never closed"],
    );
    let doubled_quotes = build_csv("\"two\nlines, \"\"quoted\"\"\" ", "5\" tall");
    let escaped_quotes = build_csv("\"two\nlines \\\"quoted\\\" by R\"", "\"ends a line\n\"");
    for text in [doubled_quotes, escaped_quotes] {
        assert_eq!(code_csv(text, "items: [a, b]").responses.item_responses(0), [0, 1, 0, 1, 0]);
    }
}

#[test]
fn deferred_column_error_is_reported_after_filtering() {
    let responses: ArrayRef = Arc::new(Int64Array::from(vec![0, 1, 1, 0]));
    let times: ArrayRef = Arc::new(TimestampMillisecondArray::from(vec![0; 4]).with_timezone("Europe/Lisbon"));
    let batch = RecordBatch::try_from_iter([("a", responses.clone()), ("b", responses), ("when", times)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let file = writer.into_inner().unwrap();
    for filter in ["", "filter: {a: [0, 1]}"] {
        assert_load_error(
            load_data_file("d.parquet", &file, &format!("items: a..when, {filter}")),
            &["`when` cannot be read"],
        );
    }
}

#[test]
fn read_errors_indicate_whether_a_read_option_is_the_remedy() {
    let cases: [(&str, &[u8], bool); 7] = [
        ("d.csv", b"g,a\nm\xe4nnlich,0\n", true),
        ("d.csv", b"1,2,3,4\n2,1,3,4\n3,2,1,1\n", true),
        ("d.csv", b"a,b,c\n1,2,3\n1,2\n", true),
        ("d.sav", &read_fixture("files/old_cyrillic.sav"), true),
        ("d.dta", &read_fixture("files/latin_label118.dta"), true),
        ("d.csv", b"", false),
        ("d.sav", b"truncated", false),
    ];
    for (name, bytes, expected) in cases {
        let error = difstudy::data::read_table(name.as_ref(), bytes.to_vec(), &ReadOptions::default()).unwrap_err();
        assert_eq!(error.suggests_read_option, expected, "{error}");
    }
}
