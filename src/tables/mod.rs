//! Result tables in memory (Arrow) and as files (Parquet and CSV). The row structs are in [`crate::dif::results`].

mod formats;
pub mod schemas;
mod table;

pub use formats::{ParquetWriter, TableError, format_table_path};
pub use table::{LabelValues, Table, TableBuilder, TableColumn};

pub use crate::dif::results::{Cell, ColumnType, TableRow, TableSchema};
