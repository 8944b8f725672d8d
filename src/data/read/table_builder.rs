//! Collects the rows of a text file or a worksheet into columns.

use super::header::find_header;
use super::{check_size, create_file_error};
use crate::data::{DataError, RawColumn, RawTable, ReadOptions};

/// The number of leading non-blank rows that are examined to detect the separator and the header.
pub(super) const TOP_ROW_COUNT: usize = 50;

/// A row's one-based number in the file, and its cells.
pub(super) type NumberedRow = (usize, Vec<String>);

pub(super) fn is_non_blank(cell: &str) -> bool {
    !cell.trim().is_empty()
}

/// Builds a [`RawTable`] row by row.
pub(super) struct RawTableBuilder<'a> {
    columns: Vec<RawColumn>,
    row_numbers: Vec<u32>,
    /// Rows up to and including this row number are not data.
    header_row: usize,
    options: &'a ReadOptions,
    detected_options: Vec<String>,
}

impl<'a> RawTableBuilder<'a> {
    /// Creates a builder with the column names that [`find_header`] returns.
    pub(super) fn new(
        top_rows: &[NumberedRow],
        options: &'a ReadOptions,
        allows_row_names: bool,
    ) -> Result<Self, DataError> {
        let header = find_header(top_rows, options, allows_row_names)?;
        Ok(Self {
            columns: header.names.iter().map(|name| RawColumn::new(name)).collect(),
            row_numbers: Vec::new(),
            header_row: header.row_number,
            options,
            detected_options: header.detected_options,
        })
    }

    pub(super) fn header_row(&self) -> usize {
        self.header_row
    }

    pub(super) fn columns_mut(&mut self) -> &mut [RawColumn] {
        &mut self.columns
    }

    /// Reserves capacity for the rows of a text of `line_count` lines and `byte_count` bytes. Each cell occupies at
    /// least one byte, which bounds the allocation for a text of blank lines.
    pub(super) fn reserve(&mut self, line_count: usize, byte_count: usize) {
        let row_count = line_count.min(byte_count / self.columns.len());
        self.row_numbers.reserve_exact(row_count);
        self.columns.iter_mut().for_each(|column| column.reserve(row_count));
    }

    /// Appends a row, unless it is blank, listed in `skip_rows`, or not below the header.
    pub(super) fn push_row<'c>(
        &mut self,
        row_number: usize,
        cells: impl Iterator<Item = &'c str> + Clone,
    ) -> Result<(), DataError> {
        if row_number <= self.header_row
            || !cells.clone().any(is_non_blank)
            || self.options.skip_rows.contains(&row_number)
        {
            return Ok(());
        }
        let (mut remaining_cells, mut is_too_short) = (cells.clone(), false);
        for column in &mut self.columns {
            let cell = remaining_cells.next();
            is_too_short |= cell.is_none() && !column.name.is_empty();
            column.push(cell.unwrap_or(""));
        }
        if is_too_short || remaining_cells.any(is_non_blank) {
            return Err(self.create_cell_count_error(row_number, cells.count()));
        }
        self.row_numbers.push(row_number as u32);
        check_size(self.row_numbers.len(), 0)
    }

    #[cold]
    fn create_cell_count_error(&self, row_number: usize, cell_count: usize) -> DataError {
        let column_count = self.columns.len();
        let (mismatch, remedy) = if !self.options.widths.is_empty() {
            let comparison = if cell_count > column_count { "longer" } else { "shorter" };
            (format!("is {comparison} than the sum of `widths`"), "correct `widths:`")
        } else if !self.options.columns.is_empty() {
            let mismatch = format!("has {cell_count} cells, but `columns` has {column_count} names");
            (mismatch, "correct `columns:`, or set `separator:` or, for fixed-width text, `widths:`")
        } else {
            let mismatch =
                format!("has {cell_count} cells, but the header in row {} has {column_count}", self.header_row);
            (mismatch, "set `separator:` or `header_row:`, or, for fixed-width text, `widths:`")
        };
        let message = format!(
            "Row {row_number} {mismatch}. Correct the row, or list it under `skip_rows:`. If the file was misread, \
             {remedy}."
        );
        create_file_error(message).with_read_option_remedy()
    }

    /// Returns the table, without the columns that have neither a name nor a value.
    pub(super) fn build(mut self) -> RawTable {
        self.columns.retain(|column| !column.name.is_empty() || column.distinct_values().any(is_non_blank));
        RawTable { detected_options: self.detected_options, ..RawTable::new(self.columns, self.row_numbers) }
    }
}
