//! Writes all result tables to one .xlsx file.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use itertools::Itertools;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet};
use unicode_width::UnicodeWidthStr;

use crate::tables::{Cell, Table};

// Excel's limits. The row count excludes the header, and the lengths are in UTF-16 code units.
const MAX_SHEET_ROW_COUNT: usize = 1_048_575;
const MAX_CELL_LENGTH: usize = 32_767;
const MAX_SHEET_NAME_LENGTH: usize = 31;

/// Several times faster than the default of 6, for a slightly larger file.
const ZIP_COMPRESSION_LEVEL: u8 = 2;

/// A writer whose bytes remain accessible, because a streaming workbook owns its writer.
#[derive(Clone, Default)]
struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

impl SharedBuffer {
    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Builds a workbook with one sheet for each table, at full precision. A table that exceeds Excel's row limit
/// continues on further sheets. Text is never stored as a formula, and the output is deterministic.
pub fn build_workbook(tables: &BTreeMap<String, Table>) -> anyhow::Result<Bytes> {
    let (mut workbook, buffer) = (Workbook::new(), SharedBuffer::default());
    workbook.set_properties(&DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?));
    workbook.set_zip_compression_level(ZIP_COMPRESSION_LEVEL);
    // Each row is compressed when it is complete, because cells in memory would dominate the run's peak.
    workbook.save_to_writer_start(buffer.clone())?;
    // Excel reserves this sheet name.
    let mut used_names = HashSet::from(["history".to_owned()]);
    for (name, table) in tables {
        for first_row in (0..table.row_count().max(1)).step_by(MAX_SHEET_ROW_COUNT) {
            let sheet = workbook.add_worksheet_with_low_memory_streaming()?;
            sheet.set_name(allocate_sheet_name(name, &mut used_names))?;
            let rows = first_row..table.row_count().min(first_row + MAX_SHEET_ROW_COUNT);
            set_layout(sheet, table, rows.clone())?;
            write_cells(sheet, table, rows)?;
        }
    }
    workbook.save_to_writer_finish()?;
    Ok(std::mem::take(&mut *buffer.lock()).into())
}

/// A streaming sheet ignores these settings after its first row.
fn set_layout(sheet: &mut Worksheet, table: &Table, rows: Range<usize>) -> anyhow::Result<()> {
    for (sheet_column, (name, column)) in (0..).zip(table.columns()) {
        let texts = rows.clone().filter_map(|row| column.get(row).as_text()).dedup();
        let width = texts.chain([name]).map(UnicodeWidthStr::width).fold(8, usize::max);
        sheet.set_column_width(sheet_column, width.min(60) as f64 + 3.0)?;
    }
    let (last_row, last_column) = (rows.len() as u32, table.columns().count().saturating_sub(1).try_into()?);
    sheet.set_used_range(0, 0, last_row, last_column)?;
    sheet.set_freeze_panes(1, 0)?.autofilter(0, 0, last_row, last_column)?;
    Ok(())
}

fn write_cells(sheet: &mut Worksheet, table: &Table, rows: Range<usize>) -> anyhow::Result<()> {
    let (bold, columns) = (Format::new().set_bold(), (0..).zip(table.columns()).collect_vec());
    for &(sheet_column, (name, _)) in &columns {
        sheet.write_string_with_format(0, sheet_column, name, &bold)?;
    }
    for (sheet_row, row) in (1..).zip(rows) {
        for &(sheet_column, (_, column)) in &columns {
            match column.get(row) {
                Cell::Empty => continue,
                Cell::Text(text) => {
                    sheet.write_string(sheet_row, sheet_column, truncate_utf16(text, MAX_CELL_LENGTH))?
                }
                Cell::Int(value) => sheet.write_number(sheet_row, sheet_column, value as f64)?,
                Cell::Float(value) => sheet.write_number(sheet_row, sheet_column, value)?,
                Cell::Bool(value) => sheet.write_boolean(sheet_row, sheet_column, value)?,
            };
        }
    }
    Ok(())
}

/// The longest prefix of `text` with at most `max_length` UTF-16 code units.
fn truncate_utf16(text: &str, max_length: usize) -> &str {
    let mut length = 0;
    let first_excess = text.char_indices().find(|(_, c)| {
        length += c.len_utf16();
        length > max_length
    });
    first_excess.map_or(text, |(index, _)| &text[..index])
}

/// A valid sheet name for `table_name` that is not in `used_names`, which are lowercase because Excel ignores case.
fn allocate_sheet_name(table_name: &str, used_names: &mut HashSet<String>) -> String {
    let name = table_name.replace(|c: char| c.is_control() || "[]:*?/\\'".contains(c), "_");
    let suffixes = std::iter::once(String::new()).chain((2..).map(|number| format!(" ({number})")));
    suffixes
        .map(|suffix| format!("{}{suffix}", truncate_utf16(&name, MAX_SHEET_NAME_LENGTH - suffix.len())))
        .find(|candidate| !candidate.is_empty() && used_names.insert(candidate.to_lowercase()))
        .expect("the sequence of candidates is infinite")
}
