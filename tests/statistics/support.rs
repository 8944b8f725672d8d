//! Loads reference files without difstudy's readers, and compares values with them.
// Several test targets include this module, and each uses only part of it.
#![allow(dead_code)]

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use difstudy::data::{Covariate, CovariateValues, Dataset, Item, MISSING, Responses};
use difstudy::dif::{Comparison, Findings, Hypothesis, ItemIndex, TestStatistic};

/// One row of a CSV file.
#[derive(Clone, Debug)]
pub struct ReferenceRow(HashMap<String, String>);

impl ReferenceRow {
    pub fn get_text(&self, column: &str) -> &str {
        self.0.get(column).unwrap_or_else(|| panic!("no column {column}"))
    }

    /// Returns NaN for an empty cell.
    pub fn parse_number(&self, column: &str) -> f64 {
        let text = self.get_text(column);
        if text.is_empty() { f64::NAN } else { text.parse().unwrap() }
    }
}

pub fn read_header(path: &Path) -> Vec<String> {
    let mut reader = csv::Reader::from_path(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    reader.headers().unwrap().iter().map(String::from).collect()
}

pub fn read_rows(path: &Path) -> Vec<ReferenceRow> {
    let mut reader = csv::Reader::from_path(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let rows: Vec<ReferenceRow> = reader.deserialize().map(|row| ReferenceRow(row.unwrap())).collect();
    assert!(!rows.is_empty(), "{} is empty", path.display());
    rows
}

/// The path of a file in `tests/reference`.
pub fn get_reference_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference").join(path)
}

/// The path of a file in `DIFSTUDY_SHARED`, the directory of the real data sets.
pub fn get_shared_path(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("DIFSTUDY_SHARED").expect("DIFSTUDY_SHARED is not set")).join(path)
}

/// Loads the columns that start with `prefix` as items; `to_category` maps a code to its category. A grouping is a
/// column name with its labels, the reference first; without labels it is continuous. An unlisted label is missing.
/// The grouping `all` assigns every person to one group.
pub fn load_dataset(path: &Path, prefix: &str, to_category: fn(u8) -> u8, groupings: &[(&str, &[&str])]) -> Dataset {
    let (rows, mut items, mut responses) = (read_rows(path), Vec::new(), Vec::new());
    for name in read_header(path).into_iter().filter(|name| name.starts_with(prefix)) {
        let column: Vec<u8> = rows.iter().map(|row| row.get_text(&name).parse().map_or(MISSING, to_category)).collect();
        let max_category = *column.iter().filter(|&&response| response != MISSING).max().unwrap();
        items.push(Item { name, categories: (0..=max_category).map(|code| code.to_string()).collect() });
        responses.extend(column);
    }
    let build_covariate = |&(name, labels): &(&str, &[&str])| {
        let find_level = |row: &ReferenceRow| match name {
            "all" => 0,
            _ => labels.iter().position(|label| *label == row.get_text(name)).map_or(MISSING, |group| group as u8),
        };
        let values = match labels {
            [] => CovariateValues::Continuous(rows.iter().map(|row| row.parse_number(name)).collect()),
            _ => CovariateValues::Categorical {
                labels: labels.iter().map(|label| label.to_string()).collect(),
                level_indices: rows.iter().map(find_level).collect(),
            },
        };
        Covariate { name: name.into(), values }
    };
    Dataset {
        responses: Responses::new(items, rows.len(), responses),
        covariates: groupings.iter().map(build_covariate).collect(),
        survey: None,
    }
}

pub const SINGLE_GROUP: (&str, &[&str]) = ("all", &["all"]);
pub const SEX: (&str, &[&str]) = ("sex", &["male", "female"]);
pub const REGION: (&str, &[&str]) = ("region", &["north", "south", "west"]);
pub const GROUP: (&str, &[&str]) = ("group", &["reference", "focal"]);

pub fn load_binary34(grouping: (&str, &[&str])) -> Comparison {
    Comparison::new(&load_dataset(&get_reference_path("data/binary34.csv"), "y", |code| code, &[grouping]), 0, &[])
}

pub fn load_graded12(grouping: (&str, &[&str])) -> Comparison {
    Comparison::new(&load_dataset(&get_reference_path("data/graded12.csv"), "q", |code| code, &[grouping]), 0, &[])
}

pub fn load_mixed12() -> Comparison {
    load_mixed12_by(SEX)
}

pub fn load_mixed12_by(grouping: (&str, &[&str])) -> Comparison {
    let dataset = load_dataset(&get_reference_path("data/mixed12_missing.csv"), "q", |code| code - 1, &[grouping]);
    Comparison::new(&dataset, 0, &[])
}

/// The PROMIS anxiety bank with its highest three categories collapsed.
pub fn load_anxiety(grouping: &str) -> Comparison {
    let grouping = if grouping == "all" { SINGLE_GROUP } else { (grouping, &["0", "1"][..]) };
    Comparison::new(
        &load_dataset(&get_shared_path("data/promis_anxiety.csv"), "R", |code| (code - 1).min(2), &[grouping]),
        0,
        &[],
    )
}

pub fn find_item(comparison: &Comparison, name: &str) -> usize {
    comparison.list_items().into_iter().find(|&item| comparison.name(item) == name).unwrap().index()
}

pub fn find_items(comparison: &Comparison, names: &[&str]) -> Vec<ItemIndex> {
    names.iter().map(|name| ItemIndex::new(find_item(comparison, name))).collect()
}

pub fn list_non_anchor_items(comparison: &Comparison, anchor: &[ItemIndex]) -> Vec<ItemIndex> {
    comparison.list_items().into_iter().filter(|item| !anchor.contains(item)).collect()
}

pub fn get_statistic(findings: &Findings, item: usize, hypothesis: Hypothesis) -> TestStatistic {
    findings.of(hypothesis).find(|(tested_item, _)| tested_item.index() == item).unwrap().1.unwrap()
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64, context: impl std::fmt::Debug) {
    assert!((actual - expected).abs() <= tolerance, "{context:?}: actual {actual}, expected {expected}");
}

#[track_caller]
pub fn assert_relatively_close(actual: f64, expected: f64, relative_tolerance: f64, context: impl std::fmt::Debug) {
    assert_close(actual, expected, relative_tolerance * expected.abs() + 1e-9, context);
}
