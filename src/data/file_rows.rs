//! Maps a column's rows to their locations in the data files, for messages.

use std::sync::Arc;

use itertools::Itertools;

use super::raw_column::format_cell_address;
use super::{Note, NoteKind, RawColumn};

/// The rows of a column that come from one file.
#[derive(Clone, Debug)]
pub(super) struct FileRows {
    pub file_name: Arc<str>,
    /// The offset added to the file's row numbers, which places them after those of the preceding files.
    pub row_offset: u32,
    /// The column's index in the worksheet, if the file is a workbook.
    pub worksheet_index: Option<u32>,
    /// Whether the file contains the column.
    pub has_column: bool,
}

impl RawColumn {
    /// Describes the location of the row at `row_index`: its cell address or row number and, if the data source has
    /// several files, the file name.
    pub(super) fn describe_row(&self, row_index: usize) -> String {
        let row_number = self.row_numbers.get(row_index).copied().unwrap_or_default();
        let format_location = |worksheet_index: Option<u32>, row_number: u32| match worksheet_index {
            Some(index) => format!("cell {}", format_cell_address(index, row_number)),
            None => format!("row {row_number}"),
        };
        match self.files.iter().rfind(|file| file.row_offset < row_number) {
            Some(file) => {
                format!("{} of {}", format_location(file.worksheet_index, row_number - file.row_offset), file.file_name)
            }
            None => format_location(self.worksheet_index, row_number),
        }
    }

    /// Describes the locations of two rows, as in "rows 2 and 7".
    pub(super) fn describe_row_pair(&self, first_index: usize, second_index: usize) -> String {
        match self.files.is_empty() {
            true => format!("rows {} and {}", self.row_numbers[first_index], self.row_numbers[second_index]),
            false => format!("{} and {}", self.describe_row(first_index), self.describe_row(second_index)),
        }
    }

    /// Returns a note if the column is absent from some of the stacked files.
    pub(super) fn describe_absence(&self) -> Option<Note> {
        let file_names = self.files.iter().filter(|file| !file.has_column).map(|file| &file.file_name).join(" or ");
        let text = format!("There is no column {} in {file_names}, so it is missing in those rows.", self.name);
        (!file_names.is_empty()).then(|| Note::new(NoteKind::ColumnAbsent, text))
    }
}
