//! Published files in formats other than CSV.

use std::collections::BTreeMap;

use difstudy::data::{self, CellValue, ReadOptions};

use crate::support::get_shared_path;

/// Reads each respondent's codes for the ten DPQ items.
fn read_responses(name: &str) -> BTreeMap<CellValue, Vec<Option<f64>>> {
    let path = get_shared_path(name);
    let table = data::read_table(&path, std::fs::read(&path).unwrap(), &ReadOptions::default()).unwrap();
    let read_code = |column: &str, row: usize| CellValue::new(table.find_column(column).unwrap().cell_text(row));
    let read_items = |row| (1..=10).map(|item| read_code(&format!("DPQ{item:02}0"), row).as_number()).collect();
    (0..table.row_numbers.len()).map(|row| (read_code("SEQN", row), read_items(row))).collect()
}

#[test]
fn nhanes_transport_and_csv_files_have_identical_responses() {
    let responses = read_responses("data/nhanes_dpq_2017.xpt");
    assert_eq!(responses.len(), 5533);
    assert!(responses.values().flatten().any(|response| *response == Some(0.0)));
    assert_eq!(responses, read_responses("data/nhanes_2017.csv"));
}
