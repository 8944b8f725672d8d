//! Serialisation of tables as Parquet and CSV.

use std::fmt::Write;
use std::io;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::error::ArrowError;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Cell, ColumnType, Table, TableColumn};

/// An error in reading a result table.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    /// The bytes are not a valid Parquet file.
    #[error(transparent)]
    Parquet(#[from] ParquetError),
    /// The columns could not be decoded.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// The named column has a type that no result table uses.
    #[error("column `{0}` has an unsupported type; expected text, a 64-bit number or a boolean")]
    UnsupportedType(String),
    /// A field of the row struct has no column.
    #[error("table `{table}` has no column `{column}`")]
    MissingColumn {
        /// The table's name.
        table: &'static str,
        /// The field's name.
        column: &'static str,
    },
    /// A cell is not a valid value of its field in the row struct.
    #[error("table `{table}` has an invalid value at row index {index}")]
    InvalidRow {
        /// The table's name.
        table: &'static str,
        /// The row's index.
        index: usize,
    },
}

/// The path of the Parquet file of the table `table_name`, relative to the study's directory.
pub fn format_table_path(table_name: &str) -> String {
    format!("tables/{table_name}.parquet")
}

/// Writes tables with equal columns as one Parquet file.
pub struct ParquetWriter<'a>(ArrowWriter<&'a mut (dyn io::Write + Send)>);

impl<'a> ParquetWriter<'a> {
    /// Starts a file that has the columns of `template`.
    pub fn new(output: &'a mut (dyn io::Write + Send), template: &Table) -> Result<Self, ParquetError> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None);
        // Float values rarely repeat, so dictionary encoding would take time without reducing the size.
        for (name, _) in template.columns().filter(|(_, column)| column.column_type() == ColumnType::Float) {
            properties = properties.set_column_dictionary_enabled(name.into(), false);
        }
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        ArrowWriter::try_new_with_options(output, template.0.schema(), options).map(Self)
    }

    /// Appends the rows of `table`.
    pub fn write(&mut self, table: &Table) -> Result<(), ParquetError> {
        self.0.write(&table.0)
    }

    /// Writes the buffered rows and the footer.
    pub fn finish(self) -> Result<(), ParquetError> {
        self.0.into_inner().map(drop)
    }
}

impl Table {
    /// Serialises the table as a Parquet file. Equal tables produce identical bytes.
    pub fn to_parquet(&self) -> Bytes {
        let mut bytes = Vec::new();
        let mut write_file = || {
            let mut writer = ParquetWriter::new(&mut bytes, self)?;
            writer.write(self)?;
            writer.finish()
        };
        write_file().expect("writing primitive columns to memory cannot fail");
        bytes.into()
    }

    /// The inverse of [`Table::to_parquet`].
    pub fn from_parquet(bytes: Bytes) -> Result<Self, TableError> {
        let mut reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?.with_batch_size(usize::MAX).build()?;
        let batch = reader.next().transpose()?.unwrap_or_else(|| RecordBatch::new_empty(reader.schema()));
        match batch.columns().iter().position(|array| TableColumn::from_array(array).is_none()) {
            Some(index) => Err(TableError::UnsupportedType(batch.schema().field(index).name().clone())),
            None => Ok(Self(batch)),
        }
    }

    /// Serialises the table as CSV at full precision. Text that a spreadsheet would evaluate as a formula is prefixed
    /// with an apostrophe.
    pub fn to_csv(&self) -> Bytes {
        let (names, columns): (Vec<_>, Vec<_>) = self.columns().unzip();
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut field = String::new();
        let mut write_row = |cells: &mut dyn Iterator<Item = Cell>| {
            for cell in cells {
                field.clear();
                let prefix = if cell.as_text().is_some_and(is_spreadsheet_formula) { "'" } else { "" };
                write!(field, "{prefix}{cell}").expect("writing to memory cannot fail");
                writer.write_field(&field).expect("writing to memory cannot fail");
            }
            writer.write_record(None::<&[u8]>).expect("all rows have the same length");
        };
        write_row(&mut names.into_iter().map(Cell::Text));
        for row in 0..self.row_count() {
            write_row(&mut columns.iter().map(|column| column.get(row)));
        }
        writer.into_inner().expect("writing to memory cannot fail").into()
    }
}

fn is_spreadsheet_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

#[cfg(test)]
mod tests {
    use crate::dif::results::define_row;
    use crate::tables::{Table, TableError};

    define_row! {
        "example" [] struct ExampleRow { item: String, df: Option<usize>, p: f64, flagged: Option<bool> }
        "example" [] struct RequiredDfRow { df: usize }
        "example" [] struct UnknownColumnRow { alpha: f64 }
    }

    fn create_table(repetition_count: usize) -> Table {
        let rows = [
            ExampleRow { item: "=1+1".into(), df: Some(2), p: 1.5e-300, flagged: Some(true) },
            ExampleRow { item: "-1".into(), df: None, p: f64::NAN, flagged: None },
        ];
        Table::from_rows(&rows.iter().cycle().take(2 * repetition_count).cloned().collect::<Vec<_>>())
    }

    #[test]
    fn parquet_and_row_structs_round_trip() {
        for table in [0, 1, 5000].map(create_table) {
            let rows: Vec<ExampleRow> = Table::from_parquet(table.to_parquet()).unwrap().read_rows().unwrap();
            assert_eq!(Table::from_rows(&rows), table);
        }
    }

    #[test]
    fn read_rows_rejects_missing_columns_and_invalid_cells() {
        let table = create_table(1);
        assert!(matches!(table.read_rows::<RequiredDfRow>(), Err(TableError::InvalidRow { index: 1, .. })));
        assert!(matches!(
            table.read_rows::<UnknownColumnRow>(),
            Err(TableError::MissingColumn { column: "alpha", .. })
        ));
    }

    #[test]
    fn csv_escapes_formulas_and_preserves_precision() {
        assert_eq!(&create_table(1).to_csv()[..], b"item,df,p,flagged\n'=1+1,2,1.5e-300,true\n-1,,,\n");
    }
}
