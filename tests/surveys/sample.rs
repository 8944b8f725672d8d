//! The simulated cluster sample `survey8.csv`, and studies of it.

use std::fs;

use itertools::Itertools;

use crate::common::CsvRow;
use crate::study::Study;
use crate::support::{assert_close, get_reference_path};

pub const FULL_DESIGN: &str = "{weights: weight, strata: stratum, clusters: psu}";

/// Every method. The model-based ones have the anchor of the reference scripts.
pub const ALL_TESTS: &str = "
models: {irt: {kind: graded}, mimic: {kind: mimic}}
anchors: {last: {strategy: fixed, items: q5..q8}, others: {strategy: all_other}}
tests:
  lr: {method: likelihood_ratio, model: irt, primary: true}
  wald: {method: wald, model: irt, anchor: last}
  mimic: {method: wald, model: mimic, anchor: last}
  logistic: {method: logistic, anchor: others}
  mantel: {method: mantel_haenszel, anchor: others}
  sibtest: {method: sibtest, anchor: others}
  dfit: {method: dfit, model: irt, anchor: last}
";

pub fn read_persons() -> Vec<CsvRow> {
    let contents = fs::read(get_reference_path("data/survey8.csv")).unwrap();
    csv::Reader::from_reader(&contents[..]).deserialize().map(Result::unwrap).collect()
}

/// The persons, with `column` set to `compute_value(index, person)`.
pub fn set_column<T: ToString>(
    mut persons: Vec<CsvRow>,
    column: &str,
    compute_value: impl Fn(usize, &CsvRow) -> T,
) -> Vec<CsvRow> {
    for (index, person) in persons.iter_mut().enumerate() {
        let value = compute_value(index, person).to_string();
        person.insert(column.into(), value);
    }
    persons
}

pub fn parse_number(row: &CsvRow, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// A study of `persons` by sex, under the design `survey`.
pub fn create_study(persons: &[CsvRow], survey: &str, analyses: &str) -> Study {
    let rows = persons.iter().map(|person| person.values().join(",")).join("\n");
    let source =
        format!("file: d.csv, simulated: true, items: q*, survey: {survey}, groups: {{sex: {{reference: male}}}}");
    Study::from_csv(
        format!("{}\n{rows}\n", persons[0].keys().join(",")),
        &format!("data: {{d: {{{source}}}}}\n{analyses}"),
    )
}

#[track_caller]
pub fn run_study(persons: &[CsvRow], survey: &str, analyses: &str) -> Study {
    let study = create_study(persons, survey, analyses);
    study.run(&[]).assert_exit_code(0);
    study
}

/// Compares `columns` in the rows of `table` that match `conditions`. Values above 1 have a relative tolerance.
#[track_caller]
pub fn assert_columns_match(
    studies: [&Study; 2],
    (table, conditions): (&str, &[(&str, &str)]),
    columns: &[&str],
    tolerance: f64,
) {
    let [actual_rows, expected_rows] = studies.map(|study| study.select_rows(table, conditions));
    for ((actual, expected), &column) in actual_rows.iter().zip_eq(&expected_rows).cartesian_product(columns) {
        match (actual[column].parse::<f64>(), expected[column].parse::<f64>()) {
            (Ok(value), Ok(target)) => assert_close(value, target, tolerance * target.abs().max(1.0), (column, actual)),
            _ => assert_eq!(actual[column], expected[column], "{column} in {actual:?}"),
        }
    }
}
