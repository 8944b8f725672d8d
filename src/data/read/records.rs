//! Splits text into records: at a delimiter, at runs of whitespace, or at fixed widths.

use csv::StringRecord;
use itertools::Itertools;

use super::create_file_error;
use super::table_builder::{NumberedRow, TOP_ROW_COUNT, is_non_blank};
use crate::data::{DataError, ReadOptions, count_byte};

/// How the cells of a record are separated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TextDialect<'a> {
    /// One delimiter byte between cells, with CSV quoting.
    Delimited(u8),
    /// Any run of spaces and tabs between cells, with the quoting of R's `write.table`.
    Whitespace,
    /// The width of each cell in characters.
    FixedWidth(&'a [usize]),
}

/// Records, each with the number of the line on which it starts.
pub(super) type NumberedRecords = Vec<(usize, StringRecord)>;

/// A record reader that counts lines. The csv crate's line numbers are too low after blank lines and CRLF, and
/// do not count a CR without LF.
pub(super) struct RecordReader<'a> {
    text: &'a str,
    dialect: TextDialect<'a>,
    /// Used by [`TextDialect::Delimited`] only.
    csv_reader: csv::Reader<&'a [u8]>,
    line_terminator: u8,
    /// The line number at which the last record started.
    line_number: usize,
    /// The byte offsets of the last record.
    record_start: usize,
    record_end: usize,
}

impl<'a> RecordReader<'a> {
    pub(super) fn new(text: &'a str, dialect: TextDialect<'a>) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        if let TextDialect::Delimited(delimiter) = dialect {
            builder.delimiter(delimiter);
        }
        let csv_reader = builder.has_headers(false).flexible(true).from_reader(text.as_bytes());
        let line_terminator = if text.contains('\n') { b'\n' } else { b'\r' };
        Self { text, dialect, csv_reader, line_terminator, line_number: 1, record_start: 0, record_end: 0 }
    }

    pub(super) fn count_lines(&self) -> usize {
        count_byte(self.text.as_bytes(), self.line_terminator)
    }

    /// Reads the next record and returns its line number, or `None` at the end of the text.
    fn read_record(&mut self, record: &mut StringRecord) -> Result<Option<usize>, DataError> {
        let bytes = self.text.as_bytes();
        let start = self.record_end + bytes[self.record_end..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        if start == bytes.len() {
            return Ok(None);
        }
        self.line_number += count_byte(&bytes[self.record_start..start], self.line_terminator);
        self.record_start = start;
        let line_number = self.line_number;
        let record_length = match self.dialect {
            TextDialect::Delimited(delimiter) => {
                let result = self.csv_reader.read_record(record);
                if !result.map_err(|error| create_file_error(format!("Line {line_number}: {error}.")))? {
                    return Ok(None);
                }
                let raw = &bytes[start..self.csv_reader.position().byte() as usize];
                let is_multiline = record.as_slice().as_bytes().contains(&self.line_terminator);
                (!is_multiline || has_balanced_quotes(raw, delimiter)).then_some(raw.len())
            }
            TextDialect::Whitespace => split_at_whitespace(&self.text[start..], record),
            TextDialect::FixedWidth(widths) => Some(split_at_widths(&self.text[start..], widths, record)),
        };
        let create_quote_error =
            || create_file_error(format!("A quotation mark in line {line_number} is never closed. Correct the file."));
        self.record_end = start + record_length.ok_or_else(create_quote_error)?;
        Ok(Some(line_number))
    }

    /// Appends to `rows` the first [`TOP_ROW_COUNT`] non-blank records from `header_row` on. After an error, `rows`
    /// contains the preceding records.
    pub(super) fn read_top_rows(mut self, options: &ReadOptions, rows: &mut Vec<NumberedRow>) -> Result<(), DataError> {
        let mut record = StringRecord::new();
        while rows.len() < TOP_ROW_COUNT
            && let Some(line_number) = self.read_record(&mut record)?
        {
            if record.iter().any(is_non_blank) && options.header_row.is_none_or(|header_row| line_number >= header_row)
            {
                rows.push((line_number, record.iter().map(str::to_owned).collect()));
            }
        }
        Ok(())
    }

    /// Replaces `batch` with the next records, reusing its allocations.
    pub(super) fn fill_batch(&mut self, batch: &mut NumberedRecords) -> Result<(), DataError> {
        const BATCH_SIZE: usize = 2048;
        for index in 0..BATCH_SIZE {
            batch.resize_with(batch.len().max(index + 1), Default::default);
            let Some(line_number) = self.read_record(&mut batch[index].1)? else {
                batch.truncate(index);
                break;
            };
            batch[index].0 = line_number;
        }
        Ok(())
    }
}

/// Whether the quotation marks of a raw CSV record are balanced. An unbalanced one joins the following rows into one
/// cell, up to the end of the file or the mark that opens a later cell.
fn has_balanced_quotes(record: &[u8], delimiter: u8) -> bool {
    let is_boundary = |byte: &u8| [delimiter, b'\r', b'\n'].contains(byte);
    let opens_cell = |(before, after): (&[u8], &[u8])| {
        before.last().is_some_and(is_boundary) && after.first().is_some_and(|byte| !is_boundary(byte) && *byte != b' ')
    };
    let mut around_closing_marks = record.split(|&byte| byte == b'"').skip(1).tuples();
    count_byte(record, b'"').is_multiple_of(2) && !around_closing_marks.any(opens_cell)
}

/// Parses the first record of `text` and returns its length in bytes, or `None` if a quoted cell is not closed.
fn split_at_whitespace(text: &str, record: &mut StringRecord) -> Option<usize> {
    const BOUNDARIES: [char; 5] = [' ', '\u{a0}', '\t', '\r', '\n'];
    record.clear();
    let mut remainder = text;
    loop {
        remainder = remainder.trim_start_matches([' ', '\u{a0}', '\t']);
        if remainder.is_empty() || remainder.starts_with(['\r', '\n']) {
            return Some(text.len() - remainder.len());
        }
        if let Some(quoted) = remainder.strip_prefix('"') {
            let (cell, after) = parse_quoted_cell(quoted)?;
            if !after.is_empty() && !after.starts_with(BOUNDARIES) {
                return None;
            }
            record.push_field(&cell);
            remainder = after;
        } else {
            let (cell, after) = remainder.split_at(remainder.find(BOUNDARIES).unwrap_or(remainder.len()));
            record.push_field(cell);
            remainder = after;
        }
    }
}

/// Returns the cell up to the closing quotation mark, and the text after it. `\"` and `""` are literal marks.
fn parse_quoted_cell(mut text: &str) -> Option<(String, &str)> {
    let mut cell = String::new();
    loop {
        let (before, after) = text.split_once('"')?;
        let (literal, remainder) = match (before.strip_suffix('\\'), after.strip_prefix('"')) {
            (Some(literal), _) => (literal, after),
            (None, Some(remainder)) => (before, remainder),
            (None, None) => return Some((cell + before, after)),
        };
        cell.extend([literal, "\""]);
        text = remainder;
    }
}

/// Parses the first line of `text` and returns its length in bytes. Text past the last width becomes an extra cell.
fn split_at_widths(text: &str, widths: &[usize], record: &mut StringRecord) -> usize {
    record.clear();
    let line_length = text.find(['\r', '\n']).unwrap_or(text.len());
    let mut remainder = &text[..line_length];
    for &width in widths {
        // Editors remove trailing blanks, so a short line is padded, unless the file is truncated there.
        if remainder.is_empty() && line_length == text.len() {
            break;
        }
        let cell_length = remainder.char_indices().nth(width).map_or(remainder.len(), |(offset, _)| offset);
        record.push_field(&remainder[..cell_length]);
        remainder = &remainder[cell_length..];
    }
    if is_non_blank(remainder) {
        record.push_field(remainder);
    }
    line_length
}
