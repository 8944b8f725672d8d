//! SAS data sets (.sas7bdat) and transport files (.xpt, versions 5 and 8).

use std::ops::ControlFlow;

use arrow::temporal_conversions::timestamp_s_to_datetime;
use encoding_rs::{Encoding, WINDOWS_1252};
use itertools::Itertools;
use sas_xport::sas::xport::{XportDataset, XportReader, XportValue};
use sas7bdat::{CellValue, Dataset, MojibakePolicy, SasDateTime, StringDecodeOptions, TemporalDecodeOptions};

use super::encoding::TextDecoder;
use super::{build_typed_table, check_row_count, check_size, create_corrupt_file_error, create_file_error};
use crate::data::{DataError, RawColumn, RawTable, ReadOptions, names};

/// The length of a transport file's physical records.
const XPORT_BLOCK_LENGTH: usize = 80;

/// The SAS formats that mark a number as a date or a timestamp, by prefix, with the seconds per unit.
const TEMPORAL_FORMATS: [(&str, f64); 7] = [
    ("DATETIME", 1.0),
    ("E8601DT", 1.0),
    ("DATE", 86_400.0),
    ("E8601DA", 86_400.0),
    ("YYMMDD", 86_400.0),
    ("MMDDYY", 86_400.0),
    ("DDMMYY", 86_400.0),
];

fn get_seconds_per_unit(format: &str) -> Option<f64> {
    let format = format.to_ascii_uppercase();
    TEMPORAL_FORMATS.iter().find(|(prefix, _)| format.starts_with(prefix)).map(|&(_, seconds)| seconds)
}

/// Appends a number. `.`, `._` and `.A` to `.Z` are NaN. A date becomes text, so that it is not read as a code.
fn push_number(column: &mut RawColumn, number: f64, seconds_per_unit: Option<f64>) {
    if number.is_nan() {
        return column.push("");
    }
    let unix_seconds = seconds_per_unit.map(|seconds| number * seconds - SasDateTime::SECONDS_SAS_TO_UNIX as f64);
    let timestamp = unix_seconds.and_then(|seconds| timestamp_s_to_datetime(seconds as i64));
    column.push(&timestamp.map_or_else(|| number.to_string(), |timestamp| timestamp.to_string()));
}

pub(super) fn read_sas7bdat(mut bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    const ENCODING_OFFSET: usize = 70;
    const UNSPECIFIED_ENCODING: u8 = 0;
    const WINDOWS_1252_CODE: u8 = 62;
    let encoding_code =
        *bytes.get(ENCODING_OFFSET).ok_or_else(|| create_corrupt_file_error("incomplete SAS header"))?;
    let declared_encoding = Dataset::from_reader(&bytes[..]).ok().filter(|_| encoding_code != UNSPECIFIED_ENCODING);
    let declared_encoding =
        declared_encoding.and_then(|dataset| Encoding::for_label(dataset.metadata().encoding.as_ref()?.as_bytes()));
    let decoder = TextDecoder::new(options, declared_encoding)?;
    bytes[ENCODING_OFFSET] = WINDOWS_1252_CODE;
    let dataset = Dataset::from_bytes(bytes).map_err(create_corrupt_file_error)?;

    let declared_row_count = dataset.metadata().row_count.saturating_sub(dataset.metadata().deleted_row_count);
    let variables = dataset.columns();
    check_size(declared_row_count as usize, variables.len())?;
    let columns = variables.iter().map(|variable| decoder.create_column(&variable.name, variable.label.as_deref()));
    let mut columns: Vec<RawColumn> = columns.collect::<Result<_, _>>()?;
    let time_units = variables.iter().map(|variable| get_seconds_per_unit(variable.format.as_ref()?)).collect_vec();
    let temporal_options = TemporalDecodeOptions::builder().decode_dates(false).decode_datetimes(false);
    let scan = dataset
        .scan()
        .with_string_options(StringDecodeOptions::builder().mojibake_fix(MojibakePolicy::Off).build())
        .with_temporal_options(temporal_options.decode_times(false).build());
    let mut row_count = 0;
    scan.visit_rows(|row| {
        row_count += 1;
        for ((cell, column), &time_unit) in row.iter().zip(&mut columns).zip(&time_units) {
            match *cell {
                CellValue::Null => column.push(""),
                CellValue::Int32(number) => push_number(column, number.into(), time_unit),
                CellValue::Int64(number) => push_number(column, number as f64, time_unit),
                CellValue::Float64(number) => push_number(column, number, time_unit),
                CellValue::Str(text) => decoder.push_cell(column, text),
                CellValue::Bytes(_) | CellValue::Date(_) | CellValue::DateTime(_) | CellValue::Time(_) => {
                    let name = &column.name;
                    column.error.get_or_insert_with(|| format!("Column {} is binary.", names::quote_text(name)));
                    column.push("");
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    })
    .map_err(create_corrupt_file_error)?;
    check_row_count(row_count, declared_row_count)?;
    Ok(build_typed_table(columns, row_count))
}

pub(super) fn read_xport(bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    if bytes.starts_with(b"**COMPRESSED**") {
        return Err(create_file_error(
            "This file is from PROC CPORT. In SAS, restore it with PROC CIMPORT as a .sas7bdat file.",
        ));
    }
    let decoder = TextDecoder::new(options, None)?;
    let reader =
        XportReader::options().encoding(WINDOWS_1252).from_reader(&bytes[..]).map_err(create_corrupt_file_error)?;
    let mut next_member = reader.next_dataset().map_err(create_corrupt_file_error)?;
    let (mut member_names, mut tables, mut last_data_length) = (Vec::new(), Vec::new(), 0);
    while let Some(mut member) = next_member {
        let table = read_xport_member(&mut member, &decoder)?;
        let row_length: usize =
            member.schema().variables().iter().map(|variable| usize::from(variable.value_length())).sum();
        last_data_length = row_length * table.row_numbers.len();
        member_names.push(member.schema().dataset_name().to_owned());
        tables.push(table);
        next_member = member.next_dataset().map_err(create_corrupt_file_error)?;
    }
    check_xport_padding(&bytes, last_data_length)?;
    let member_names = member_names.iter().map(String::as_str).collect_vec();
    let index = match &options.sheet {
        Some(name) => names::resolve_name("data set", name, &member_names)
            .map_err(|message| DataError::new(&["sheet"], message))?,
        None if tables.len() == 1 => 0,
        None => {
            let (count, names) = (tables.len(), names::format_names(member_names));
            let message = format!("The file has {count} data sets: {names}. Name one with `sheet:`.");
            return Err(create_file_error(message).with_read_option_remedy());
        }
    };
    Ok(tables.swap_remove(index))
}

fn read_xport_member(member: &mut XportDataset<&[u8]>, decoder: &TextDecoder) -> Result<RawTable, DataError> {
    let variables = member.schema().variables();
    if variables.is_empty() || variables.iter().any(|variable| variable.value_length() == 0) {
        return Err(create_corrupt_file_error("a data set has no variables, or a variable of length 0"));
    }
    let columns =
        variables.iter().map(|variable| decoder.create_column(variable.full_name(), Some(variable.full_label())));
    let mut columns: Vec<RawColumn> = columns.collect::<Result<_, _>>()?;
    let time_units = variables.iter().map(|variable| get_seconds_per_unit(variable.full_format())).collect_vec();
    let mut row_count = 0;
    while let Some(record) = member.next_record().map_err(create_corrupt_file_error)? {
        row_count += 1;
        check_size(row_count, columns.len())?;
        for ((value, column), &time_unit) in record.iter().zip(&mut columns).zip(&time_units) {
            match value {
                XportValue::Character(text) => decoder.push_cell(column, text),
                XportValue::Number(number) => push_number(column, *number, time_unit),
            }
        }
    }
    // Only version 8 stores a row count, and some writers leave it 0.
    check_row_count(row_count, member.schema().record_count().unwrap_or(0))?;
    Ok(build_typed_table(columns, row_count))
}

/// Detects truncation, which the library ignores: only padding may follow the last member's `data_length` bytes.
fn check_xport_padding(bytes: &[u8], data_length: usize) -> Result<(), DataError> {
    let (blocks, incomplete_block) = bytes.as_chunks::<XPORT_BLOCK_LENGTH>();
    let header_index = blocks.iter().rposition(|block| block.starts_with(b"HEADER RECORD*******OBS"));
    let padding = header_index.and_then(|index| blocks[index + 1..].as_flattened().get(data_length..));
    if incomplete_block.is_empty() && padding.is_some_and(|padding| padding.iter().all(|byte| b" \0".contains(byte))) {
        return Ok(());
    }
    Err(create_corrupt_file_error("it ends inside a record"))
}
