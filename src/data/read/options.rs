//! The spec keys that control how a file is read. The doc comments are also the help in the JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The location and format of the table in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The sheet of a workbook, or the data set of a SAS transport file. Required if several contain a table.
    pub sheet: Option<String>,
    /// The character between the cells of a text file, `tab`, or `space` for any run of spaces. Detected if not given.
    pub separator: Option<String>,
    /// The decimal mark, "." or ",". Required only if a number such as 1,250 is ambiguous.
    pub decimal: Option<char>,
    /// The encoding of a text, SPSS, Stata or SAS file, such as windows-1252. The default is the declared
    /// encoding, or UTF-8.
    pub encoding: Option<String>,
    /// The one-based number of the header row. Detected if not given.
    pub header_row: Option<usize>,
    /// The one-based numbers of non-data rows below the header, such as question texts or totals.
    pub skip_rows: Vec<usize>,
    /// The column names of a file without a header row, in file order. A range such as q1..q8 expands to its names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The width of each column of a fixed-width text file, in characters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub widths: Vec<usize>,
}
