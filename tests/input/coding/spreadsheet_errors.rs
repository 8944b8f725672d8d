//! A spreadsheet's error values in the columns that a spec uses.

use difstudy::data::{CellValue, MISSING};

use crate::{assert_load_error, code_csv, get_groups, load_data_file, read_fixture};

const ERROR_VALUES_CSV: &str =
    "g,unused,a,b\nm,#REF!,0,#DIV/0!\nm,1,1,0\n#REF!,1,1,1\n#REF!,1,0,#NAME?\nf,1,0,1\nf,1,1,#N/A\n";

#[test]
fn error_values_are_recognised_in_any_language() {
    for text in ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#SPILL!", "#WERT!", "#¿NOMBRE?", "Err:502", "#####"]
    {
        assert!(CellValue::new(text).is_spreadsheet_error(), "{text}");
    }
    for text in ["#N/A", "#NULL!", "#1", "#", "#1 fan!", "Error", "3"] {
        assert!(!CellValue::new(text).is_spreadsheet_error(), "{text}");
    }
}

#[test]
fn error_values_in_used_columns_are_listed() {
    let expected =
        ["`#DIV/0!` in row 2, `#NAME?` in row 5", "`#REF!` in row 4, `#REF!` in row 5", "missing: [\"#REF!\"]"];
    for keys in ["", "key: [1, 1]"] {
        assert_load_error(
            load_data_file("d.csv", ERROR_VALUES_CSV, &format!("items: a..b, groups: {{g: {{reference: m}}}}, {keys}")),
            &expected,
        );
    }
    assert_load_error(
        load_data_file("d.csv", ERROR_VALUES_CSV, "items: a..b, filter: {g: [m, f]}"),
        &["`#REF!` in row 4"],
    );
    assert_load_error(
        load_data_file("d.csv", ERROR_VALUES_CSV, "items: a..b, id: unused"),
        &["`#REF!` (once, in row 2), a spreadsheet error"],
    );
    let many_errors = format!("a,b\n0,1\n{}", "1,#NUM!\n".repeat(55));
    assert_load_error(load_data_file("d.csv", many_errors, "items: a..b"), &["in row 52 and 5 more"]);
}

#[test]
fn error_values_in_a_workbook_are_listed_by_cell_address() {
    let keys = "items: q1..q6, groups: {sex: {reference: 1}}";
    assert_load_error(
        load_data_file("d.xlsx", read_fixture("files/errgroup.xlsx"), keys),
        &["`sex` contains spreadsheet errors: `#REF!` in cell B2,", "in cell B41."],
    );
}

#[test]
fn declared_error_values_are_missing() {
    let keys = "items: a..b, missing: ['#REF!', '#DIV/0!', '#NAME?'], groups: {g: {reference: m}}";
    let sample = code_csv(ERROR_VALUES_CSV, keys);
    assert_eq!(sample.responses.item_responses(1), [MISSING, 0, 1, MISSING, 1, MISSING]);
    assert_eq!(get_groups(&sample, 0).1, [0, 0, MISSING, MISSING, 1, 1]);
    assert_eq!(code_csv(ERROR_VALUES_CSV, &format!("{keys}, filter: {{g: [m, f]}}")).responses.person_count(), 4);
}
