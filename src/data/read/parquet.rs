//! Parquet files.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::batches::{BATCH_ROW_COUNT, parquet_arrow};
use super::{build_typed_table, check_row_count, check_size, create_corrupt_file_error};
use crate::data::{CellValue, DataError, RawColumn, RawTable};

pub(super) fn read_parquet(bytes: Vec<u8>) -> Result<RawTable, DataError> {
    let bytes = Bytes::from(bytes);
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes.clone()).map_err(create_corrupt_file_error)?;
    let (schema, metadata) = (builder.schema().clone(), builder.metadata().clone());
    let declared_row_count = metadata.file_metadata().num_rows();
    check_size(declared_row_count as usize, schema.fields().len())?;
    let mut columns = schema.fields().iter().map(|field| RawColumn::new(field.name())).collect_vec();
    let mut row_count = 0;
    for batch in builder.with_batch_size(BATCH_ROW_COUNT).build().map_err(create_corrupt_file_error)? {
        let batch = batch.map_err(create_corrupt_file_error)?;
        row_count += batch.num_rows();
        check_size(row_count, columns.len())?;
        parquet_arrow::append_batch(&batch, &mut columns, &RawColumn::push)?;
    }
    check_row_count(row_count, declared_row_count as u64)?;

    for (column, field) in columns.iter_mut().zip(schema.fields()) {
        if let Some(factor) =
            read_ordered_levels(&bytes, &metadata, field).and_then(|levels| encode_factor(column, &levels))
        {
            *column = factor;
        }
    }
    Ok(build_typed_table(columns, row_count))
}

/// Returns the levels of an ordered factor, if `field` is one and the file preserves their order.
fn read_ordered_levels(bytes: &Bytes, metadata: &ParquetMetaData, field: &Field) -> Option<Vec<String>> {
    if let Some(encoded) = field.metadata().get("_PL_ENUM_VALUES2") {
        return parse_polars_levels(encoded);
    }
    let DataType::Dictionary(_, value_type) = field.data_type() else { return None };
    let file_metadata = metadata.file_metadata();
    // Arrow C++ (pandas, pyarrow, R's arrow) writes the levels as the dictionary page. Other writers, such as
    // arrow-rs, keep the `ordered` flag but fill that page in order of appearance.
    let preserves_order = file_metadata.created_by()?.starts_with("parquet-cpp");
    if !(preserves_order && field.dict_is_ordered()? && matches!(**value_type, DataType::Utf8 | DataType::LargeUtf8)) {
        return None;
    }
    let leaf_index =
        file_metadata.schema_descr().columns().iter().position(|leaf| leaf.path().parts() == [&**field.name()])?;
    let dictionaries =
        metadata.row_groups().iter().filter_map(|row_group| read_dictionary_page(bytes, row_group, leaf_index));
    let dictionaries = dictionaries.dedup().collect_vec();
    let longest = dictionaries.iter().max_by_key(|levels| levels.len())?;
    let is_subsequence = |levels: &Vec<String>| {
        let mut remaining = longest.iter();
        levels.iter().all(|level| remaining.any(|other| other == level))
    };
    dictionaries.iter().all(is_subsequence).then(|| longest.clone())
}

/// Reads the strings in a column chunk's dictionary page. The Arrow reader reorders them in a batch that spans row
/// groups.
fn read_dictionary_page(bytes: &Bytes, row_group: &RowGroupMetaData, leaf_index: usize) -> Option<Vec<String>> {
    let (chunk, row_count) = (row_group.columns().get(leaf_index)?, usize::try_from(row_group.num_rows()).ok()?);
    let mut pages = SerializedPageReader::new(Arc::new(bytes.clone()), chunk, row_count, None).ok()?;
    let Page::DictionaryPage { buf, num_values, .. } = pages.get_next_page().ok()?? else { return None };
    let mut remainder = &buf[..];
    // The PLAIN encoding: a little-endian length, then that many bytes.
    let read_string = |_| {
        let length = u32::from_le_bytes(remainder.split_off(..4)?.try_into().ok()?);
        String::from_utf8(remainder.split_off(..length as usize)?.to_vec()).ok()
    };
    (0..num_values).map(read_string).collect()
}

/// Parses the levels of a Polars `Enum`, each with its length in bytes: `3;low4;high`.
fn parse_polars_levels(mut encoded: &str) -> Option<Vec<String>> {
    let mut levels = Vec::new();
    while let Some((length, remainder)) = encoded.split_once(';') {
        let (level, remainder) = remainder.split_at_checked(length.parse().ok()?)?;
        levels.push(level.to_owned());
        encoded = remainder;
    }
    Some(levels)
}

/// Encodes `column` as the codes 1..k with `levels` as value labels. Returns `None` if a level is a number, which a
/// spec could not distinguish from a code, or if the levels do not identify every value.
fn encode_factor(column: &RawColumn, levels: &[String]) -> Option<RawColumn> {
    // A level such as `N/A` is not encoded, so it remains a missing value.
    let levels =
        levels.iter().map(|level| level.trim()).filter(|level| !CellValue::new(level).is_blank()).collect_vec();
    let level_codes: BTreeSet<CellValue> = levels.iter().map(|level| CellValue::new(level)).collect();
    if level_codes.len() < levels.len() || level_codes.iter().any(|code| code.as_number().is_some()) {
        return None;
    }
    let code_by_level: HashMap<&str, usize> = levels.iter().copied().zip(1..).collect();
    let encode_value = |value: &str| {
        code_by_level
            .get(value)
            .map(usize::to_string)
            .or_else(|| CellValue::new(value).is_blank().then(|| value.to_owned()))
    };
    let encoded_values: Vec<String> = column.distinct_values().map(encode_value).collect::<Option<_>>()?;
    let mut factor = column.replace_values(&encoded_values);
    factor.value_labels =
        (1..).zip(levels).map(|(code, level)| (CellValue::Number(f64::from(code)), level.to_owned())).collect();
    Some(factor)
}
