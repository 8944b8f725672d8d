//! Converts Arrow record batches to text, for the Parquet and SPSS readers.
//!
//! Arrow's formatter is in `arrow-cast`, which is compiled without optimisation to shorten the build. So the common
//! data types are formatted here, with identical output, and only the rare ones (dates, decimals, lists) use it.

use std::fmt::{self, Write};

use super::create_corrupt_file_error;
use crate::data::{DataError, RawColumn};

pub(super) const BATCH_ROW_COUNT: usize = 8192;

/// Appends the text of the non-null element at a row index to a buffer.
type CellFormatter<'a> = Box<dyn Fn(usize, &mut String) -> fmt::Result + 'a>;

/// Appends the text of a cell to a column.
pub(super) type CellSink<'a> = &'a dyn Fn(&mut RawColumn, &str);

fn create_integer_formatter(values: &[impl fmt::Display]) -> CellFormatter<'_> {
    Box::new(|row_index, buffer| write!(buffer, "{}", values[row_index]))
}

/// Uses `ryu`, as Arrow does. `Display` rounds ties differently, which would change the parsed value of an `f32`.
fn create_float_formatter(values: &[impl ryu::Float]) -> CellFormatter<'_> {
    Box::new(|row_index, buffer| buffer.write_str(ryu::Buffer::new().format(values[row_index])))
}

fn create_text_formatter<'a>(get_text: impl Fn(usize) -> &'a str + 'a) -> CellFormatter<'a> {
    Box::new(move |row_index, buffer| buffer.write_str(get_text(row_index)))
}

/// Defines the module `$module` for the crate `$arrow`. The Parquet and SPSS libraries depend on different major
/// versions of Arrow, whose types have no trait in common.
macro_rules! define_batch_module {
    ($module:ident, $arrow:ident) => {
        pub(super) mod $module {
            use $arrow::array::{Array, AsArray, RecordBatch};
            use $arrow::datatypes::{self as types, DataType};
            use $arrow::error::ArrowError;
            use $arrow::util::display::{ArrayFormatter, FormatOptions};

            use super::*;

            /// Passes each cell of `batch` to `push_cell`, with its entry of `columns`. A null is an empty string.
            pub fn append_batch(
                batch: &RecordBatch,
                columns: &mut [RawColumn],
                push_cell: CellSink,
            ) -> Result<(), DataError> {
                let mut buffer = String::new();
                for (array, column) in batch.columns().iter().zip(columns) {
                    // A type that cannot be formatted, such as a timestamp in a named time zone, is an error only if
                    // the spec uses its column.
                    let format_cell = create_formatter(array).unwrap_or_else(|error| {
                        column.error = Some(format!("Column `{}` cannot be read: {error}.", column.name));
                        create_text_formatter(|_| "")
                    });
                    let (nulls, is_float) = (array.nulls(), array.data_type().is_floating());
                    for row_index in 0..array.len() {
                        buffer.clear();
                        if nulls.is_none_or(|nulls| nulls.is_valid(row_index)) {
                            format_cell(row_index, &mut buffer).map_err(create_corrupt_file_error)?;
                        }
                        push_cell(column, buffer.strip_suffix(".0").filter(|_| is_float).unwrap_or(&buffer));
                    }
                }
                Ok(())
            }

            fn create_formatter(array: &dyn Array) -> Result<CellFormatter<'_>, ArrowError> {
                Ok(match array.data_type() {
                    DataType::Int8 => create_integer_formatter(array.as_primitive::<types::Int8Type>().values()),
                    DataType::Int16 => create_integer_formatter(array.as_primitive::<types::Int16Type>().values()),
                    DataType::Int32 => create_integer_formatter(array.as_primitive::<types::Int32Type>().values()),
                    DataType::Int64 => create_integer_formatter(array.as_primitive::<types::Int64Type>().values()),
                    DataType::UInt8 => create_integer_formatter(array.as_primitive::<types::UInt8Type>().values()),
                    DataType::UInt16 => create_integer_formatter(array.as_primitive::<types::UInt16Type>().values()),
                    DataType::UInt32 => create_integer_formatter(array.as_primitive::<types::UInt32Type>().values()),
                    DataType::UInt64 => create_integer_formatter(array.as_primitive::<types::UInt64Type>().values()),
                    DataType::Float32 => create_float_formatter(array.as_primitive::<types::Float32Type>().values()),
                    DataType::Float64 => create_float_formatter(array.as_primitive::<types::Float64Type>().values()),
                    DataType::Null => create_text_formatter(|_| ""),
                    DataType::Boolean => {
                        let values = array.as_boolean();
                        create_text_formatter(|row_index| if values.value(row_index) { "true" } else { "false" })
                    }
                    DataType::Utf8 => {
                        let values = array.as_string::<i32>();
                        create_text_formatter(|row_index| values.value(row_index))
                    }
                    DataType::LargeUtf8 => {
                        let values = array.as_string::<i64>();
                        create_text_formatter(|row_index| values.value(row_index))
                    }
                    DataType::Utf8View => {
                        let values = array.as_string_view();
                        create_text_formatter(|row_index| values.value(row_index))
                    }
                    DataType::Dictionary(..) => {
                        let dictionary = array.as_any_dictionary();
                        let (values, format_value) = (dictionary.values(), create_formatter(dictionary.values())?);
                        // `normalized_keys` panics on an empty dictionary, whose keys are all null.
                        let keys = if values.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
                        Box::new(move |row_index, buffer| match keys[row_index] {
                            key if values.is_null(key) => Ok(()),
                            key => format_value(key, buffer),
                        })
                    }
                    _ => {
                        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
                        Box::new(move |row_index, buffer| write!(buffer, "{}", formatter.value(row_index)))
                    }
                })
            }
        }
    };
}

define_batch_module!(parquet_arrow, arrow);
define_batch_module!(spss_arrow, arrow57);
