//! SPSS system files: .sav and .zsav.

use std::io::Cursor;

use ambers::MissingSpec;
use encoding_rs::Encoding;

use super::batches::{BATCH_ROW_COUNT, spss_arrow};
use super::encoding::TextDecoder;
use super::{build_typed_table, check_size, create_corrupt_file_error};
use crate::data::names::quote_text;
use crate::data::{CellValue, DataError, RawColumn, RawTable, ReadOptions};

pub(super) fn read_spss(mut bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    let declared_encoding =
        take_declared_encoding(&mut bytes).ok_or_else(|| create_corrupt_file_error("invalid SPSS dictionary"))?;
    let decoder = TextDecoder::new(options, declared_encoding)?;
    let mut scanner =
        ambers::scan_sav_from_reader(Cursor::new(bytes), BATCH_ROW_COUNT).map_err(create_corrupt_file_error)?;
    let metadata = scanner.metadata();
    let columns = metadata.variable_names.iter().map(|name| create_column(metadata, name, &decoder));
    let mut columns: Vec<RawColumn> = columns.collect::<Result<_, _>>()?;
    let weight_index = metadata.variable_names.iter().position(|name| metadata.weight_variable.as_ref() == Some(name));
    let weight_column = weight_index.map(|index| columns[index].name.clone());

    let mut row_count = 0;
    while let Some(batch) = scanner.next_batch().map_err(create_corrupt_file_error)? {
        row_count += batch.num_rows();
        check_size(row_count, columns.len())?;
        spss_arrow::append_batch(&batch, &mut columns, &|column, text| decoder.push_cell(column, text))?;
    }
    // A truncated file gives fewer rows and only a warning. Warnings about dates or the row width are ignored.
    let is_ignorable = |warning: &&String| warning.contains("date/time") || warning.contains("values per row");
    if let Some(warning) = scanner.metadata().warnings.iter().find(|warning| !is_ignorable(warning)) {
        return Err(create_corrupt_file_error(warning));
    }
    Ok(RawTable { weight_column, ..build_typed_table(columns, row_count) })
}

/// Creates an empty column with the labels and user-missing values of the variable `name`.
fn create_column(metadata: &ambers::SpssMetadata, name: &str, decoder: &TextDecoder) -> Result<RawColumn, DataError> {
    let mut column = decoder.create_column(name, metadata.label(name))?;
    let quoted_name = quote_text(&column.name);
    let decode_text =
        |raw: &str| decoder.decode_metadata(raw, &|| format!("A value label or missing code of {quoted_name}"));
    for (value, label) in metadata.value_labels(name).into_iter().flatten() {
        column.value_labels.insert(CellValue::new(&decode_text(&value.to_string())?), decode_text(label)?);
    }
    for missing in metadata.variable_missing_values.get(name).into_iter().flatten() {
        match missing {
            MissingSpec::Value(value) => column.missing_ranges.push(*value..=*value),
            MissingSpec::Range { lo, hi } => column.missing_ranges.push(*lo..=*hi),
            MissingSpec::StringValue(text) => column.missing_texts.push(CellValue::new(&decode_text(text)?)),
        }
    }
    Ok(column)
}

/// Returns the encoding that the dictionary declares, if any, and disables the records that declare it, so that
/// `ambers` decodes as windows-1252 (see [`TextDecoder`]). The outer `None` means that the dictionary is invalid.
fn take_declared_encoding(bytes: &mut [u8]) -> Option<Option<&'static Encoding>> {
    const LAYOUT_CODE_OFFSET: usize = 64;
    const HEADER_LENGTH: usize = 176;
    const VARIABLE: usize = 2;
    const VALUE_LABELS: usize = 3;
    const LABELED_VARIABLES: usize = 4;
    const DOCUMENT: usize = 6;
    const EXTENSION: usize = 7;
    const TERMINATOR: usize = 999;
    const MACHINE_INFO_SUBTYPE: usize = 3;
    const ENCODING_SUBTYPE: usize = 20;

    let parse_integer = if *bytes.get(LAYOUT_CODE_OFFSET)? == 0 { i32::from_be_bytes } else { i32::from_le_bytes };
    let (mut offset, mut named_encoding, mut code_page_encoding) = (HEADER_LENGTH, None, None);
    loop {
        let record = bytes.get_mut(offset..)?;
        // The magnitude of the record's 32-bit field at `index`. A negative count of missing values marks a range.
        let read_field = |index: usize| Some(parse_integer(*record.as_chunks().0.get(index)?).unsigned_abs() as usize);
        offset += match read_field(0)? {
            VARIABLE => {
                let label_length = if read_field(2)? == 1 { 4 + read_field(8)?.next_multiple_of(4) } else { 0 };
                32 + label_length + 8 * read_field(3)?
            }
            VALUE_LABELS => (0..read_field(1)?).try_fold(8, |length, _| {
                Some(length + 8 + (usize::from(*record.get(length + 8)?) + 1).next_multiple_of(8))
            })?,
            LABELED_VARIABLES => 8 + 4 * read_field(1)?,
            DOCUMENT => 8 + 80 * read_field(1)?,
            EXTENSION => {
                let (subtype, length) = (read_field(1)?, 16 + read_field(2)? * read_field(3)?);
                match subtype {
                    // Old files contain 2 (ASCII) or 3 here, which are not code pages.
                    MACHINE_INFO_SUBTYPE => {
                        code_page_encoding = read_field(11)?.try_into().ok().and_then(codepage::to_encoding);
                    }
                    ENCODING_SUBTYPE => named_encoding = Encoding::for_label(record.get(16..length)?),
                    _ => {}
                }
                if matches!(subtype, MACHINE_INFO_SUBTYPE | ENCODING_SUBTYPE) {
                    // The library skips a record with an unknown subtype.
                    record[4..8].fill(0);
                }
                length
            }
            TERMINATOR => return Some(named_encoding.or(code_page_encoding)),
            _ => return None,
        };
    }
}
