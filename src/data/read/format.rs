//! Selects a file format by extension, and validates the read options against it.

use super::{ReadOptions, create_file_error};
use crate::data::DataError;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DataFileFormat {
    /// Delimited, space-aligned or fixed-width text.
    Text,
    /// Text whose separator defaults to a tab.
    Tsv,
    Workbook,
    Spss,
    Stata,
    Sas7bdat,
    SasTransport,
    Parquet,
}

impl DataFileFormat {
    /// Returns the format of a lower-case `extension`. An unrecognised extension is read as text.
    pub fn from_extension(extension: &str) -> Result<Self, DataError> {
        Ok(match extension {
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Self::Workbook,
            "sav" | "zsav" => Self::Spss,
            "parquet" | "pq" => Self::Parquet,
            "dta" => Self::Stata,
            "sas7bdat" => Self::Sas7bdat,
            "xpt" => Self::SasTransport,
            "tsv" | "tab" => Self::Tsv,
            _ if let Some((description, remedy)) = describe_unsupported_format(extension) => {
                return Err(create_file_error(format!(
                    "This is {description}, which difstudy does not read. {remedy}"
                )));
            }
            _ => Self::Text,
        })
    }

    /// Fails if `options` sets a key that does not apply to this format.
    pub fn validate_options(self, options: &ReadOptions) -> Result<(), DataError> {
        let ReadOptions { sheet, separator, decimal, encoding, header_row, skip_rows, columns, widths } = options;
        let is_text = matches!(self, Self::Text | Self::Tsv);
        let is_text_or_workbook = is_text || self == Self::Workbook;
        let keys = [
            ("sheet", sheet.is_some(), matches!(self, Self::Workbook | Self::SasTransport)),
            ("header_row", header_row.is_some(), is_text_or_workbook),
            ("skip_rows", !skip_rows.is_empty(), is_text_or_workbook),
            ("decimal", decimal.is_some(), is_text_or_workbook),
            ("separator", separator.is_some(), is_text),
            ("encoding", encoding.is_some(), !matches!(self, Self::Workbook | Self::Parquet)),
            ("columns", !columns.is_empty(), is_text_or_workbook),
            ("widths", !widths.is_empty(), is_text),
        ];
        match keys.into_iter().find(|&(_, is_set, is_applicable)| is_set && !is_applicable) {
            Some((key, ..)) => {
                Err(DataError::new(&[key], format!("`{key}` does not apply to this file format. Remove it.")))
            }
            None => Ok(()),
        }
    }
}

/// For the `extension` of a known but unsupported format, returns a description and export instructions.
fn describe_unsupported_format(extension: &str) -> Option<(&'static str, &'static str)> {
    Some(match extension {
        "sas7bcat" => ("a SAS format catalog", "Name the .sas7bdat file."),
        "rds" | "rda" | "rdata" => ("an R file", "In R, load it and run write.csv(data, \"data.csv\")."),
        "por" => ("an SPSS portable file", "In SPSS, save it as .sav."),
        "omv" | "jasp" | "jmp" => ("a jamovi, JASP or JMP project", "Export its data as CSV from the File menu."),
        "numbers" => ("a Numbers document", "Choose File, Export To, CSV."),
        "json" | "jsonl" | "feather" | "arrow" | "pkl" => ("a serialised data frame", "Load it and write it as CSV."),
        "zip" | "tar" | "tgz" | "gz" | "bz2" | "xz" | "7z" | "zst" => ("an archive", "Extract it first."),
        "pdf" | "doc" | "docx" | "html" | "xml" => ("a document", "Copy its table to a spreadsheet and save as CSV."),
        _ => return None,
    })
}
