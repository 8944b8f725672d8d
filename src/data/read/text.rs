//! Delimited, space-aligned and fixed-width text.

use encoding_rs::UTF_8;

use super::create_file_error;
use super::encoding::parse_encoding_option;
use super::records::{NumberedRecords, RecordReader, TextDialect};
use super::separator::detect_dialect;
use super::table_builder::RawTableBuilder;
use crate::data::{DataError, RawTable, ReadOptions};

pub(super) fn read_text(bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    let (text, encoding, is_malformed) = parse_encoding_option(options)?.unwrap_or(UTF_8).decode(&bytes);
    if text[..text.floor_char_boundary(64)].contains('\0') {
        return Err(create_file_error(
            "This is not a text file. Give it the extension of its format (.xlsx, .sav, .dta, .sas7bdat, .parquet or \
             .gz), or, if it is UTF-16, add `encoding: utf-16le`.",
        )
        .with_read_option_remedy());
    }
    if is_malformed {
        let line_number = text.split('\u{fffd}').next().unwrap_or("").matches('\n').count() + 1;
        return Err(create_file_error(format!(
            "Line {line_number} is not valid {}. Save the file as CSV UTF-8, or name its encoding, as in \
             `encoding: windows-1252`.",
            encoding.name()
        ))
        .with_read_option_remedy());
    }
    let explicit_dialect = parse_dialect_options(options)?;
    let dialect = explicit_dialect.unwrap_or_else(|| detect_dialect(&text, options));

    let mut top_rows = Vec::new();
    RecordReader::new(&text, dialect).read_top_rows(options, &mut top_rows)?;
    // In unquoted CSV, a header with one cell too few more likely lacks its last name than indicates R's row names.
    let allows_row_names = match dialect {
        TextDialect::Whitespace | TextDialect::Delimited(b' ' | b'\t') => true,
        TextDialect::Delimited(_) => text.starts_with('"'),
        TextDialect::FixedWidth(_) => false,
    };
    let mut builder = RawTableBuilder::new(&top_rows, options, allows_row_names)?;
    let (mut reader, mut current_batch, mut next_batch) =
        (RecordReader::new(&text, dialect), NumberedRecords::new(), NumberedRecords::new());
    builder.reserve(reader.count_lines(), text.len());
    reader.fill_batch(&mut current_batch)?;
    // Parsing a batch takes about as long as storing one, so the two run in parallel.
    while !current_batch.is_empty() {
        let store_batch =
            || current_batch.iter().try_for_each(|(row_number, record)| builder.push_row(*row_number, record.iter()));
        let (store_result, parse_result) = rayon::join(store_batch, || reader.fill_batch(&mut next_batch));
        store_result.and(parse_result)?;
        std::mem::swap(&mut current_batch, &mut next_batch);
    }
    let mut table = builder.build();
    match dialect {
        _ if explicit_dialect.is_some() => {}
        TextDialect::Delimited(b',') | TextDialect::FixedWidth(_) => {}
        TextDialect::Delimited(delimiter) => {
            table.detected_options.push(format!("{:?} between cells", char::from(delimiter)))
        }
        TextDialect::Whitespace => table.detected_options.push("spaces between cells".to_owned()),
    }
    Ok(table)
}

/// Reads a file whose extension declares tab separators.
pub(super) fn read_tsv(bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    if options.separator.is_some() || !options.widths.is_empty() || !bytes.contains(&b'\t') {
        return read_text(bytes, options);
    }
    read_text(bytes, &ReadOptions { separator: Some("tab".to_owned()), ..options.clone() })
}

/// Returns the dialect that `separator` or `widths` sets.
fn parse_dialect_options(options: &ReadOptions) -> Result<Option<TextDialect<'_>>, DataError> {
    Ok(Some(match (options.separator.as_deref().map(str::as_bytes), &options.widths[..]) {
        (None, []) => return Ok(None),
        (None, widths) if widths.contains(&0) => {
            return Err(DataError::new(&["widths"], "Each width must be 1 or more."));
        }
        (None, widths) => TextDialect::FixedWidth(widths),
        (Some(b"tab" | b"\\t"), []) => TextDialect::Delimited(b'\t'),
        (Some(b"space"), []) => TextDialect::Whitespace,
        (Some(&[delimiter]), []) => TextDialect::Delimited(delimiter),
        (Some(_), []) => {
            return Err(DataError::new(&["separator"], "Give one character, such as \";\", or `tab` or `space`."));
        }
        (Some(_), _) => {
            return Err(DataError::new(
                &["separator"],
                "Fixed-width text has no separator. Remove this key or `widths`.",
            ));
        }
    }))
}
