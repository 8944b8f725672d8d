//! Serialisation of stage outputs.

use std::marker::PhantomData;

use anyhow::Result;
use bytes::Bytes;
use rayon::prelude::*;

use crate::dif::results::{FromCells, ResultRows};
use crate::engine::{CachedResult, StageOutputs};
use crate::tables::{Table, TableRow, TableSchema, format_table_path};

pub(super) fn format_file_name(schema: &TableSchema) -> String {
    format!("{}.parquet", schema.name)
}

/// Serialises `rows` as a cached table, without label columns.
pub(super) fn write_table<R: TableRow>(rows: &[R]) -> (String, Bytes) {
    (format_file_name(R::SCHEMA), Table::from_rows(rows).to_parquet())
}

/// Reads a cached table. Returns `None` if the stage did not write it.
pub(super) fn read_table(result: &CachedResult, schema: &TableSchema) -> Result<Option<Table>> {
    let name = format_file_name(schema);
    Ok(if result.has_output(&name) { Some(Table::from_parquet(result.read_output(&name)?)?) } else { None })
}

/// Reads the rows of a cached table. There are none if the stage did not write it.
pub(super) fn read_rows<R: FromCells>(result: &CachedResult) -> Result<Vec<R>> {
    Ok(read_table(result, R::SCHEMA)?.map(|table| table.read_rows()).transpose()?.unwrap_or_default())
}

/// Serialises each table that has rows.
pub(super) fn write_result_rows(rows: ResultRows) -> StageOutputs {
    macro_rules! write_tables {
        ($($table:ident),*) => {{
            let ResultRows { $($table),* } = rows;
            [$((!$table.is_empty()).then(|| write_table(&$table))),*].into_iter().flatten().collect()
        }};
    }
    write_tables!(
        group_sizes,
        survey,
        response_counts,
        notes,
        intervals,
        verdicts,
        linking,
        tests,
        contrasts,
        anchors,
        anchor_iterations,
        parameters,
        fit,
        candidates,
        item_fit,
        person_scores,
        effects,
        curves,
        impact,
        power,
        cutoff_curves,
        adjusted_scores,
        conversions,
        scoring,
        remedies,
        trends,
        invariance,
        invariance_steps,
        invariance_means,
        invariance_summary
    )
}

/// A stage output that stores a `T` as JSON for later stages. The value must not contain NaN.
pub(super) struct JsonOutput<T> {
    name: &'static str,
    value_type: PhantomData<T>,
}

impl<T: serde::Serialize + serde::de::DeserializeOwned> JsonOutput<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, value_type: PhantomData }
    }

    /// Adds `value` to `outputs`.
    pub fn write(&self, mut outputs: StageOutputs, value: &T) -> Result<StageOutputs> {
        outputs.insert(self.name.to_owned(), serde_json::to_vec(value)?.into());
        Ok(outputs)
    }

    pub fn read(&self, result: &CachedResult) -> Result<T> {
        Ok(serde_json::from_slice(&result.read_output(self.name)?)?)
    }
}

/// Serialises named `tables` as the Parquet and CSV files of a study's output directory.
pub(super) fn write_table_files(tables: impl IntoIterator<Item = (String, Table)>) -> StageOutputs {
    let write_files = |(name, table): (String, Table)| {
        let (parquet, csv) = rayon::join(|| table.to_parquet(), || table.to_csv());
        [(format_table_path(&name), parquet), (format!("tables/{name}.csv"), csv)]
    };
    let files: Vec<_> = Vec::from_iter(tables).into_par_iter().flat_map_iter(write_files).collect();
    files.into_iter().collect()
}
