//! Finds the differences between two versions of a study's outputs.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use itertools::{EitherOrBoth, Itertools};

use crate::engine::{Manifest, StageOutputs, flatten_json};
use crate::tables::{Cell, ColumnType, Table, TableBuilder, TableColumn, schemas};

/// Two floats `x` and `y` are equal if `|x - y| <= tolerance * max(1, min(|x|, |y|))`.
pub(super) const DEFAULT_TOLERANCE: f64 = 1e-6;
/// The maximum number of differences of one kind that are listed for one file without `--all`.
const MAX_LISTED_DIFFERENCES: usize = 20;
/// The old and the new value of a spec key are printed only if their combined length is at most this many bytes.
const MAX_PRINTED_VALUE_LENGTH: usize = 160;
/// The text columns that contain results. Every other text column is part of the row key.
const RESULT_TEXT_COLUMNS: [&str; 8] =
    ["status", "higher", "sign", "text", "flagged_by", "expected", "wording", "separates"];

/// The kinds of difference, in the order in which they are printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DifferenceKind {
    /// A Boolean cell or a verdict changed.
    Flag,
    /// A value in the spec or an input file changed.
    Input,
    /// An output file was added, removed or modified.
    File,
    /// A row or a column was added or removed.
    Structure,
    /// A text cell changed.
    Text,
    /// A numeric cell changed.
    Number,
}

/// One-line descriptions of differences, grouped by kind and file name.
#[derive(Default)]
pub(super) struct DifferenceList(BTreeMap<(DifferenceKind, String), Vec<String>>);

impl DifferenceList {
    pub fn add_difference(&mut self, kind: DifferenceKind, file_name: &str, description: String) {
        self.0.entry((kind, file_name.to_owned())).or_default().push(description);
    }

    pub fn len(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Prints every changed flag. Each other group is truncated to `MAX_LISTED_DIFFERENCES` unless `lists_all`.
    pub fn print_differences(&self, lists_all: bool) {
        for ((kind, file_name), descriptions) in &self.0 {
            let limit = if lists_all || *kind == DifferenceKind::Flag { usize::MAX } else { MAX_LISTED_DIFFERENCES };
            descriptions.iter().take(limit).for_each(|description| print_stdout!("  {file_name}: {description}"));
            if descriptions.len() > limit {
                print_stdout!("  {file_name}: and {} more, which --all lists", descriptions.len() - limit);
            }
        }
    }

    /// Compares the resolved specs and the hashes of the input files.
    pub fn compare_inputs(&mut self, old: &Manifest, new: &Manifest) {
        let [old_values, new_values] = [old, new].map(|manifest| BTreeMap::from_iter(flatten_json(&manifest.spec)));
        for (path, pair) in join_by_key(&old_values, &new_values) {
            let (old_text, new_text) = pair.map_any(ToString::to_string, ToString::to_string).left_and_right();
            if old_text != new_text {
                let [old_text, new_text] = [old_text, new_text].map(|text| text.unwrap_or_else(|| "absent".into()));
                let description = if old_text.len() + new_text.len() > MAX_PRINTED_VALUE_LENGTH {
                    format!("{path} differs")
                } else {
                    format!("{path} {old_text} -> {new_text}")
                };
                self.add_difference(DifferenceKind::Input, "spec", description);
            }
        }
        // Spec files are compared by value above, so that comments and formatting are ignored.
        let is_spec = |path: &str| [".yaml", ".yml"].iter().any(|extension| path.to_lowercase().ends_with(extension));
        for (path, pair) in join_by_key(&old.inputs, &new.inputs).filter(|(path, _)| !is_spec(path)) {
            let description = match pair {
                EitherOrBoth::Both(old_digest, new_digest) if old_digest == new_digest => continue,
                EitherOrBoth::Both(..) => "the input file differs",
                EitherOrBoth::Left(_) => "the input file was removed",
                EitherOrBoth::Right(_) => "the input file was added",
            };
            self.add_difference(DifferenceKind::Input, path, description.into());
        }
    }

    /// Compares tables cell by cell.
    ///
    /// Reports and figures contain rounded numbers, which a difference within `tolerance` can change. They are
    /// therefore compared only if all Parquet files are byte-identical.
    pub fn compare_outputs(&mut self, old: &StageOutputs, new: &StageOutputs, tolerance: f64) {
        let is_parquet = |name: &str| name.ends_with(".parquet");
        let are_tables_identical = join_by_key(old, new)
            .all(|(name, pair)| !is_parquet(name) || pair.both().is_some_and(|(left, right)| left == right));
        for (name, pair) in join_by_key(old, new) {
            let (old_contents, new_contents) = match pair {
                EitherOrBoth::Both(left, right) if left == right => continue,
                EitherOrBoth::Both(left, right) => (left, right),
                EitherOrBoth::Left(_) | EitherOrBoth::Right(_) => {
                    let description = if pair.is_left() { "the file was removed" } else { "the file was added" };
                    self.add_difference(DifferenceKind::File, name, description.into());
                    continue;
                }
            };
            let tables = if is_parquet(name) {
                [parse_parquet(old, name), parse_parquet(new, name)]
            } else if let Some(parquet_name) = name.strip_suffix(".csv").map(|stem| format!("{stem}.parquet"))
                && let Ok(old_table) = parse_parquet(old, &parquet_name)
                && let Ok(new_table) = parse_parquet(new, &parquet_name)
            {
                // If both CSV files equal their Parquet files, comparing them would repeat the same differences.
                if *old_contents == old_table.to_csv() && *new_contents == new_table.to_csv() {
                    continue;
                }
                [parse_csv(old_contents, &old_table), parse_csv(new_contents, &new_table)]
            } else {
                if are_tables_identical {
                    self.add_difference(DifferenceKind::File, name, "the file differs".into());
                }
                continue;
            };
            match tables {
                [Ok(old_table), Ok(new_table)] => self.compare_tables(name, &old_table, &new_table, tolerance),
                [Err(error), _] | [_, Err(error)] => {
                    self.add_difference(DifferenceKind::File, name, format!("not a valid table: {error}"));
                }
            }
        }
    }

    /// Matches the rows of `old` and `new` by their key columns, and compares the other columns.
    fn compare_tables(&mut self, file_name: &str, old: &Table, new: &Table, tolerance: f64) {
        let has_column = |table: &Table, (name, column): (&str, TableColumn)| {
            table.column(name).is_some_and(|other| other.column_type() == column.column_type())
        };
        for (table, other_table, change) in [(old, new, "removed"), (new, old, "added")] {
            for (name, _) in table.columns().filter(|&column| !has_column(other_table, column)) {
                self.add_difference(DifferenceKind::Structure, file_name, format!("the column {name} was {change}"));
            }
        }
        let (mut key_names, mut value_columns) = (Vec::new(), Vec::new());
        for (name, new_column) in new.columns().filter(|&column| has_column(old, column)) {
            if is_key_column(file_name, name, new_column) {
                key_names.push(name);
            } else {
                value_columns.extend(old.column(name).map(|old_column| (name, old_column, new_column)));
            }
        }

        let mut unmatched_rows: HashMap<String, usize> =
            format_row_keys(old, &key_names).into_iter().zip(0..).collect();
        for (new_index, key) in format_row_keys(new, &key_names).into_iter().enumerate() {
            let Some(old_index) = unmatched_rows.remove(&key) else {
                self.add_difference(DifferenceKind::Structure, file_name, format!("{key}: the row was added"));
                continue;
            };
            for &(column_name, old_column, new_column) in &value_columns {
                let kind = match new_column.column_type() {
                    ColumnType::Bool => DifferenceKind::Flag,
                    ColumnType::Text if column_name == "verdict" => DifferenceKind::Flag,
                    ColumnType::Text => DifferenceKind::Text,
                    ColumnType::Int | ColumnType::Float => DifferenceKind::Number,
                };
                let (old_cell, new_cell) = (old_column.get(old_index), new_column.get(new_index));
                if !are_cells_equal(old_cell, new_cell, tolerance) {
                    let [old_text, new_text] = [old_cell, new_cell].map(format_cell);
                    self.add_difference(kind, file_name, format!("{key}: {column_name} {old_text} -> {new_text}"));
                }
            }
        }
        for (key, _) in unmatched_rows.into_iter().sorted_by_key(|&(_, index)| index) {
            self.add_difference(DifferenceKind::Structure, file_name, format!("{key}: the row was removed"));
        }
    }
}

/// The full outer join of two maps, in key order.
pub(super) fn join_by_key<'a, V>(
    left: &'a BTreeMap<String, V>,
    right: &'a BTreeMap<String, V>,
) -> impl Iterator<Item = (&'a str, EitherOrBoth<&'a V>)> {
    left.iter().merge_join_by(right, |left, right| left.0.cmp(right.0)).map(|pair| {
        let (key, _) = pair.into_left();
        (key.as_str(), pair.map_any(|(_, value)| value, |(_, value)| value))
    })
}

fn parse_parquet(outputs: &StageOutputs, name: &str) -> Result<Table> {
    Ok(Table::from_parquet(outputs.get(name).context("the file is missing")?.clone())?)
}

/// Parses `contents` with the column types of `parquet_table`. A column that it lacks is parsed as text.
fn parse_csv(contents: &[u8], parquet_table: &Table) -> Result<Table> {
    let mut reader = csv::Reader::from_reader(contents);
    let names = reader.headers()?.clone();
    ensure!(!names.is_empty(), "the file is empty");
    let get_column_type = |name| parquet_table.column(name).map_or(ColumnType::Text, TableColumn::column_type);
    let column_types = names.iter().map(get_column_type).collect_vec();
    let mut builder = TableBuilder::new(names.iter().zip(column_types.iter().copied()));
    for record in reader.records() {
        let record = record?;
        let cells = record.iter().zip(&column_types).map(|(text, &column_type)| parse_cell(text, column_type));
        builder.push(cells.collect::<Result<Vec<_>>>()?);
    }
    Ok(builder.finish())
}

fn parse_cell(text: &str, column_type: ColumnType) -> Result<Cell<'_>> {
    Ok(match column_type {
        _ if text.is_empty() => Cell::Empty,
        ColumnType::Text => Cell::Text(text),
        ColumnType::Int => Cell::Int(text.parse()?),
        ColumnType::Float => Cell::Float(text.parse()?),
        ColumnType::Bool => Cell::Bool(text.parse()?),
    })
}

/// Whether a column identifies rows. The columns that the table's schema lacks are labels or simulation conditions.
fn is_key_column(file_name: &str, column_name: &str, column: TableColumn) -> bool {
    let table_name = file_name.rsplit('/').next().and_then(|base_name| base_name.split('.').next());
    let schema = schemas::ALL.iter().find(|schema| Some(schema.name) == table_name);
    let is_outside_schema = schema.is_some_and(|schema| schema.columns.iter().all(|&(name, _)| name != column_name));
    // `verdicts` has one row for each item, so even its `group` is a result.
    let is_result =
        RESULT_TEXT_COLUMNS.contains(&column_name) || (table_name == Some("verdicts") && column_name != "item");
    is_outside_schema || (column.column_type() == ColumnType::Text && !is_result)
}

/// Formats each row's key as `column=value` pairs. A repeated or empty key receives its occurrence number.
fn format_row_keys(table: &Table, key_names: &[&str]) -> Vec<String> {
    let key_columns = key_names.iter().filter_map(|&name| Some((name, table.column(name)?))).collect_vec();
    let mut occurrence_counts = HashMap::<String, usize>::new();
    let format_key = |row_index| {
        let cells = key_columns.iter().map(|(name, column)| (name, column.get(row_index)));
        let key = cells.filter(|&(_, cell)| cell != Cell::Empty).map(|(name, cell)| format!("{name}={cell}")).join(" ");
        match *occurrence_counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 if !key.is_empty() => key,
            occurrence => format!("{key} #{occurrence}"),
        }
    };
    (0..table.row_count()).map(format_key).collect()
}

fn are_cells_equal(left: Cell, right: Cell, tolerance: f64) -> bool {
    match (left, right) {
        (Cell::Float(x), Cell::Float(y)) => (x - y).abs() <= tolerance * x.abs().min(y.abs()).max(1.0),
        _ => left == right,
    }
}

fn format_cell(cell: Cell) -> String {
    if cell == Cell::Empty { "empty".into() } else { cell.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_table(rows: &[(&str, f64, bool)]) -> Table {
        let mut builder =
            TableBuilder::new([("item", ColumnType::Text), ("p", ColumnType::Float), ("flagged", ColumnType::Bool)]);
        rows.iter().for_each(|&(item, p, flagged)| builder.push([Cell::from(item), p.into(), flagged.into()]));
        builder.finish()
    }

    #[test]
    fn rows_are_matched_by_key_and_flags_are_listed_first() {
        let old = build_table(&[("q1", 0.5, false), ("q2", 0.06, false), ("q3", 2000.0, false), ("q4", 0.1, false)]);
        let new =
            build_table(&[("q0", 0.1, false), ("q3", 2000.001, false), ("q2", 0.04, true), ("q1", f64::NAN, false)]);
        let mut differences = DifferenceList::default();
        differences.compare_tables("tables/tests.csv", &old, &new, DEFAULT_TOLERANCE);
        assert_eq!(
            differences.0.into_values().concat(),
            [
                "item=q2: flagged false -> true",
                "item=q0: the row was added",
                "item=q4: the row was removed",
                "item=q2: p 0.06 -> 0.04",
                "item=q1: p 0.5 -> empty"
            ]
        );
        assert_eq!(parse_csv(&new.to_csv(), &old).unwrap(), new);
    }

    #[test]
    fn changed_verdict_is_a_changed_flag_and_its_row_is_still_compared() {
        let build_verdicts = |verdict: &str, group: &str, size: f64| {
            let text_columns = ["item", "verdict", "group"].map(|name| (name, ColumnType::Text));
            let mut builder = TableBuilder::new(text_columns.into_iter().chain([("size", ColumnType::Float)]));
            builder.push([Cell::from("q1"), verdict.into(), group.into(), size.into()]);
            builder.finish()
        };
        let (old, new) = (build_verdicts("negligible", "b", 0.1), build_verdicts("large", "c", 0.3));
        let mut differences = DifferenceList::default();
        differences.compare_tables("tables/verdicts.csv", &old, &new, DEFAULT_TOLERANCE);
        assert_eq!(
            differences.0.into_values().concat(),
            ["item=q1: verdict negligible -> large", "item=q1: group b -> c", "item=q1: size 0.1 -> 0.3"]
        );
    }
}
