//! Selects the same rows from several columns.

use std::sync::Arc;

use super::RawColumn;

/// A selection of rows. The selected cells keep their row numbers in the file, for error messages.
pub(super) struct RowSelector {
    /// The source row of each output row. `None` gives an empty cell.
    row_indices: Vec<Option<usize>>,
    /// Pairs of source and selected row numbers, cached because the columns of one file share them.
    row_number_cache: Vec<[Arc<Vec<u32>>; 2]>,
}

impl RowSelector {
    pub fn new(row_indices: Vec<Option<usize>>) -> Self {
        Self { row_indices, row_number_cache: Vec::new() }
    }

    /// Returns the selected rows of `column`, as a column named `name`.
    pub fn select_rows(&mut self, column: &RawColumn, name: &str) -> RawColumn {
        let mut selected = column.clone_metadata(name);
        for row_index in &self.row_indices {
            selected.push(row_index.map_or("", |row_index| column.cell_text(row_index)));
        }
        selected.row_numbers = self.select_row_numbers(&column.row_numbers);
        selected
    }

    fn select_row_numbers(&mut self, row_numbers: &Arc<Vec<u32>>) -> Arc<Vec<u32>> {
        if let Some([_, selected]) = self.row_number_cache.iter().find(|[source, _]| Arc::ptr_eq(source, row_numbers)) {
            return selected.clone();
        }
        let selected = self.row_indices.iter().map(|row_index| row_index.map_or(0, |row_index| row_numbers[row_index]));
        let selected = Arc::new(selected.collect::<Vec<_>>());
        self.row_number_cache.push([row_numbers.clone(), selected.clone()]);
        selected
    }
}
