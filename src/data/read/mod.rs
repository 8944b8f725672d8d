//! The readers for the supported file formats, each of which returns a [`RawTable`].

mod batches;
mod encoding;
mod format;
mod header;
mod options;
mod parquet;
mod records;
mod sas;
mod separator;
mod spss;
mod stata;
mod table_builder;
mod text;
mod workbook;
mod worksheet;

use std::cell::Cell;
use std::fmt::Display;
use std::io::Read;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use self::format::DataFileFormat;
pub use self::options::ReadOptions;
use super::{DataError, RawColumn, RawTable, limits};

/// Returns the contents of `path`, which must be a regular file of at most `max_bytes` bytes.
pub(crate) fn load_file(path: &Path, max_bytes: u64) -> Result<Vec<u8>, String> {
    let describe_error = |error: std::io::Error| format!("Cannot read {}: {error}.", path.display());
    let metadata = std::fs::metadata(path).map_err(describe_error)?;
    if !metadata.is_file() {
        return Err(format!("{} is not a file.", path.display()));
    }
    if metadata.len() > max_bytes {
        return Err(format!("{} is larger than the limit of {} MB.", path.display(), max_bytes >> 20));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    std::fs::File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes)).map_err(describe_error)?;
    Ok(bytes)
}

/// Parses `bytes` as a table, in the format that the extension of `path` indicates.
pub fn read_table(path: &Path, bytes: Vec<u8>, options: &ReadOptions) -> Result<RawTable, DataError> {
    if options.decimal.is_some_and(|mark| !".,".contains(mark)) {
        return Err(DataError::new(&["decimal"], "The decimal mark must be \".\" or \",\"."));
    }
    let get_extension = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_gzipped = get_extension(path) == "gz";
    let extension = if is_gzipped { get_extension(&path.with_extension("")) } else { get_extension(path) };
    let format = DataFileFormat::from_extension(&extension)?;
    format.validate_options(options)?;
    let bytes = if is_gzipped { decompress_gzip(bytes, limits::MAX_FILE_BYTES)? } else { bytes };
    let mut table = catch_reader_panic(|| match format {
        DataFileFormat::Text => text::read_text(bytes, options),
        DataFileFormat::Tsv => text::read_tsv(bytes, options),
        DataFileFormat::Workbook => workbook::read_workbook(bytes, options),
        DataFileFormat::Spss => spss::read_spss(bytes, options),
        DataFileFormat::Stata => stata::read_stata(bytes, options),
        DataFileFormat::Sas7bdat => sas::read_sas7bdat(bytes, options),
        DataFileFormat::SasTransport => sas::read_xport(bytes, options),
        DataFileFormat::Parquet => parquet::read_parquet(bytes),
    })?;
    table.decimal_mark = table.decimal_mark.or(options.decimal);
    check_size(table.row_numbers.len(), table.columns.len())?;
    if table.row_numbers.is_empty() {
        return Err(create_file_error("The file has no rows of data."));
    }
    Ok(table)
}

/// Decompresses all members of a gzip file, whose total size must not exceed `max_bytes`.
fn decompress_gzip(compressed: Vec<u8>, max_bytes: u64) -> Result<Vec<u8>, DataError> {
    let mut bytes = Vec::new();
    let mut decoder = flate2::bufread::MultiGzDecoder::new(&compressed[..]);
    decoder.by_ref().take(max_bytes).read_to_end(&mut bytes).map_err(create_corrupt_file_error)?;
    if decoder.read(&mut [0]).map_err(create_corrupt_file_error)? > 0 {
        let max_megabytes = max_bytes >> 20;
        return Err(create_file_error(format!(
            "The decompressed file is larger than the limit of {max_megabytes} MB."
        )));
    }
    Ok(bytes)
}

/// Calls `read_file`, and converts a panic into an error without printing it. The libraries for binary formats may
/// panic on a corrupt file.
fn catch_reader_panic(read_file: impl FnOnce() -> Result<RawTable, DataError>) -> Result<RawTable, DataError> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    static PANIC_HOOK_INIT: Once = Once::new();
    PANIC_HOOK_INIT.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_READING.get() {
                previous_hook(info);
            }
        }));
    });
    IS_READING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read_file));
    IS_READING.set(false);
    result.unwrap_or_else(|_| Err(create_corrupt_file_error("inconsistent structure")))
}

/// Creates an error at the key `file`.
fn create_file_error(message: impl Into<String>) -> DataError {
    DataError::new(&["file"], message)
}

fn create_corrupt_file_error(cause: impl Display) -> DataError {
    create_file_error(format!(
        "Cannot parse the file: {cause}. It is corrupt or has the wrong extension. Save it again, or export it as CSV."
    ))
}

/// Builds the table for a format that stores typed values and has no header row.
fn build_typed_table(columns: Vec<RawColumn>, row_count: usize) -> RawTable {
    RawTable { decimal_mark: Some('.'), ..RawTable::new(columns, (1..=row_count as u32).collect()) }
}

/// Fails if a file yields fewer rows than it declares.
fn check_row_count(row_count: usize, declared_row_count: u64) -> Result<(), DataError> {
    if (row_count as u64) < declared_row_count {
        let cause = format!("it declares {declared_row_count} rows but contains {row_count}");
        return Err(create_corrupt_file_error(cause));
    }
    Ok(())
}

fn check_size(row_count: usize, column_count: usize) -> Result<(), DataError> {
    let (max_rows, max_columns) = (limits::MAX_ROWS, limits::MAX_COLUMNS);
    if row_count > max_rows || column_count > max_columns {
        return Err(create_file_error(format!(
            "The file exceeds the limit of {max_rows} rows or {max_columns} columns."
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_output_above_the_size_limit_is_rejected() {
        let mut compressed = Vec::new();
        flate2::read::GzEncoder::new(&[b'1'; 1000][..], Default::default()).read_to_end(&mut compressed).unwrap();
        assert_eq!(decompress_gzip(compressed.clone(), 1000).unwrap(), [b'1'; 1000]);
        assert!(decompress_gzip(compressed, 999).unwrap_err().message.contains("larger than the limit"));
    }
}
