//! Parquet data types, compression codecs and ordered factors.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float32Array, Float64Array, Int8Array, Int64Array, NullArray, RecordBatch, StringArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::util::display::array_value_to_string;
use difstudy::data::ReadOptions;
use difstudy::internals::count_byte;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;

use super::{BASE_KEYS, code_fixture, parse_table};
use crate::{SURVEY_KEYS, assert_load_error, code_csv, get_dataset, load_data_file, read_fixture, read_survey_csv};

#[test]
fn common_compression_codecs_are_supported() {
    assert_eq!(code_fixture("gzip.parquet", BASE_KEYS), code_fixture("base.csv", BASE_KEYS));
    for name in ["survey_brotli.parquet", "survey_lz4.parquet"] {
        assert_eq!(
            get_dataset(&load_data_file(name, read_fixture(name), SURVEY_KEYS).unwrap(), "d"),
            code_csv(read_survey_csv(), SURVEY_KEYS)
        );
    }
}

#[test]
fn factor_level_order_applies_unless_categories_overrides_it() {
    // The expected levels and frequencies are from pandas.
    let responses = code_fixture("factor_known.parquet", "items: q1..q6").responses;
    assert_eq!(responses.items()[0].categories, ["Excellent", "Good", "Fair", "Poor"]);
    assert_eq!([0, 1, 2, 3].map(|category| count_byte(responses.item_responses(0), category)), [106, 97, 91, 106]);
    let incomplete = load_data_file(
        "d.parquet",
        read_fixture("files/factor_known.parquet"),
        "items: q1..q6, categories: [Good, Fair]",
    );
    assert_load_error(incomplete, &["`4`, labelled `Poor`"]);
    let reversed = code_fixture("factor_known.parquet", "items: q1..q6, categories: [Poor, Fair, Good, Excellent]");
    assert!(
        reversed
            .responses
            .item_responses(0)
            .iter()
            .zip(responses.item_responses(0))
            .all(|(left, right)| left + right == 3)
    );
}

#[test]
fn unused_levels_and_row_groups_preserve_level_order() {
    let expected = code_csv(read_survey_csv(), SURVEY_KEYS).responses;
    for name in ["factors.parquet", "factors_polars.parquet"] {
        let responses = get_dataset(&load_data_file(name, read_fixture(name), "items: q1..q6").unwrap(), "d").responses;
        for item in 0..6 {
            assert_eq!(responses.items()[item].categories, ["Never", "Rarely", "Often", "Always"], "{name}");
            assert_eq!(responses.item_responses(item), expected.item_responses(item), "{name}");
        }
    }
}

#[test]
fn dictionary_in_order_of_appearance_does_not_define_levels() {
    let levels = Arc::new(StringArray::from(vec!["low", "middle", "high"]));
    let factor = Arc::new(DictionaryArray::new(Int8Array::from(vec![1, 2, 0, 1]), levels));
    let fields = ["a", "b"].map(|name| Field::new_dictionary(name, DataType::Int8, DataType::Utf8, true));
    let schema = Arc::new(Schema::new(fields.map(|field| field.with_dict_is_ordered(true)).to_vec()));
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
    writer.write(&RecordBatch::try_new(schema, vec![factor.clone(), factor]).unwrap()).unwrap();
    assert_load_error(load_data_file("d.parquet", writer.into_inner().unwrap(), "items: [a, b]"), &["categories"]);
}

/// The expected text is from Arrow's formatter, without the `.0` that it appends to an integer-valued float.
#[test]
fn cells_of_each_data_type_match_the_arrow_formatter() {
    use DataType::*;
    let create_dictionary_type = |key_type, value_type| Dictionary(Box::new(key_type), Box::new(value_type));
    let integers = Int64Array::from(vec![Some(3), None, Some(0), Some(-128), Some(65_535), Some(i64::MAX)]);
    let strings = StringArray::from(vec![Some("é"), None, Some(""), Some("longer than 12 bytes"), Some("1.0"), None]);
    let mut arrays: Vec<ArrayRef> = vec![
        // 12345.5625 is halfway between its two shortest decimal representations.
        Arc::new(Float32Array::from(vec![12_345.0 + 9.0 / 16.0, 0.1, -0.0, 1e13, 1e-7, f32::NAN])),
        Arc::new(Float64Array::from(vec![0.1 + 0.2, 2.5, -0.0, 1e16, 1e-7, f64::NEG_INFINITY])),
        Arc::new(NullArray::new(6)),
        Arc::new(DictionaryArray::new(Int8Array::new_null(6), Arc::new(StringArray::new_null(0)))),
    ];
    let numeric_types = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Boolean];
    let other_types = [Date32, Decimal128(10, 2), create_dictionary_type(Int16, Int64)];
    arrays.extend(numeric_types.iter().chain(&other_types).map(|data_type| cast(&integers, data_type).unwrap()));
    let text_types = [Utf8, LargeUtf8, Utf8View, create_dictionary_type(UInt32, Utf8)];
    arrays.extend(text_types.iter().map(|data_type| cast(&strings, data_type).unwrap()));
    let columns = arrays.iter().enumerate().map(|(index, array)| (format!("v{index}"), array.clone(), true));
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();

    let table = parse_table("d.parquet", writer.into_inner().unwrap(), &ReadOptions::default());
    assert_eq!(table.columns.len(), arrays.len());
    for (column, array) in table.columns.iter().zip(&arrays) {
        let format_expected = |row| {
            let text = array_value_to_string(array, row).unwrap();
            text.strip_suffix(".0").filter(|_| array.data_type().is_floating()).unwrap_or(&text).to_owned()
        };
        let cells = (0..6).map(|row| column.cell_text(row)).collect_vec();
        assert_eq!(cells, (0..6).map(format_expected).collect_vec(), "{}", array.data_type());
    }
}
