//! Stata's .dta files.

use std::io::Cursor;

use dta::stata::dta::dta_error::{DtaError, FormatErrorKind};
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_table::LongStringTable;
use dta::stata::dta::value::Value;

use super::encoding::{describe_invalid_text, mark_invalid_cell, parse_encoding_option};
use super::{build_typed_table, check_size, create_corrupt_file_error, create_file_error};
use crate::data::{CellValue, DataError, RawColumn, RawTable, ReadOptions};

impl From<DtaError> for DataError {
    fn from(error: DtaError) -> Self {
        match &error {
            DtaError::Format(cause) if let FormatErrorKind::InvalidEncoding { field } = cause.kind() => {
                create_file_error(describe_invalid_text(&format!("A {field}"), "in the expected encoding"))
                    .with_read_option_remedy()
            }
            _ => create_corrupt_file_error(error),
        }
    }
}

pub(super) fn read_stata(bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    // The library allocates the declared size of a value label table, up to 4 GB, before it reads the table.
    let size_fields = bytes.array_windows::<10>().filter_map(|window| window.strip_prefix(b"><lbl>")?.try_into().ok());
    let mut declared_sizes = size_fields.map(|field| u32::from_le_bytes(field).min(u32::from_be_bytes(field)));
    if declared_sizes.any(|size| size as usize > bytes.len()) {
        return Err(create_corrupt_file_error("a value label table is longer than the file"));
    }
    let reader =
        parse_encoding_option(options)?.map_or_else(DtaReader::new, |encoding| DtaReader::new().encoding(encoding));
    let reader = reader.from_reader(Cursor::new(bytes)).read_header()?;
    check_size(reader.header().observation_count() as usize, reader.header().variable_count() as usize)?;
    let mut characteristics = reader.read_schema()?;
    characteristics.skip_to_end()?;
    let mut records = characteristics.into_record_reader()?;
    let variables = records.schema().variables().to_vec();
    let mut columns: Vec<RawColumn> = variables.iter().map(|variable| RawColumn::new(variable.name())).collect();

    let (mut row_count, mut long_string_references) = (0, Vec::new());
    while let Some(record) = records.read_record()? {
        row_count += 1;
        for (index, value) in record.values().iter().enumerate() {
            // `present` returns `None` for the missing values `.` and `.a` to `.z`.
            let text = match value {
                Value::Byte(value) => value.present().map(|value| value.to_string()),
                Value::Int(value) => value.present().map(|value| value.to_string()),
                Value::Long(value) => value.present().map(|value| value.to_string()),
                Value::Float(value) => value.present().map(|value| value.to_string()),
                Value::Double(value) => value.present().map(|value| value.to_string()),
                Value::String(text) => Some(text.to_string()),
                Value::LongStringRef(reference) => {
                    long_string_references.push((index, *reference));
                    continue;
                }
            };
            columns[index].push(text.as_deref().unwrap_or(""));
        }
    }
    let (mut long_strings, mut table) = (records.into_long_string_reader()?, LongStringTable::for_reading());
    long_strings.read_remaining_into(&mut table)?;
    for (index, reference) in long_string_references {
        let (column, long_string, encoding) = (&mut columns[index], table.get(&reference), long_strings.encoding());
        let text = long_string.as_ref().map_or(Some("".into()), |long_string| long_string.data_str(encoding));
        if text.is_none() {
            mark_invalid_cell(column, column.row_count() + 1, encoding);
        }
        column.push(&text.unwrap_or_default());
    }

    let mut label_reader = long_strings.into_value_label_reader()?;
    while let Some(label_set) = label_reader.read_value_label_set()? {
        for (column, _) in
            columns.iter_mut().zip(&variables).filter(|(_, variable)| variable.value_label_name() == label_set.name())
        {
            let entries = label_set.entries().iter();
            column.value_labels =
                entries.map(|entry| (CellValue::Number(entry.value().into()), entry.label().to_owned())).collect();
        }
    }
    for (column, variable) in columns.iter_mut().zip(&variables) {
        column.label = Some(variable.label().to_owned()).filter(|label| !label.is_empty());
    }
    Ok(build_typed_table(columns, row_count))
}
