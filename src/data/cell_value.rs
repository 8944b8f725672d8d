//! The normalised value of a cell.

use std::cmp::Ordering;
use std::fmt;

use unicode_normalization::UnicodeNormalization;

/// The markers that R, SPSS, Stata, SAS, pandas, Excel and databases write for a missing value.
const BLANK_MARKERS: [&str; 8] = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!"];

/// A cell's normalised value: `3`, `3.0` and `3,0` are equal, and so are `Male` and ` male`.
#[derive(Clone, Debug)]
pub enum CellValue {
    /// A finite number.
    Number(f64),
    /// Any other text, in lower case, with normalised whitespace and without trailing periods.
    Text(String),
}

impl CellValue {
    /// Parses and normalises `text`.
    pub fn new(text: &str) -> Self {
        let text = text.trim().replace('\u{2212}', "-");
        match text.replacen(',', ".", 1).parse::<f64>() {
            // Adding zero normalises -0 to 0.
            Ok(number) if number.is_finite() => Self::Number(number + 0.0),
            _ => Self::Text(fold_case(&normalize_whitespace(text.trim_end_matches('.')))),
        }
    }

    /// Whether this is empty or a conventional marker of a missing value, such as `NA`.
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if BLANK_MARKERS.contains(&text.as_str()))
    }

    /// Whether this is a spreadsheet's error value in any language, such as `#REF!`, `#¿NOMBRE?` or `Err:502`.
    /// `#N/A` and `#NULL!` are blank instead.
    pub fn is_spreadsheet_error(&self) -> bool {
        let Self::Text(text) = self else { return false };
        let is_error = match text.strip_prefix('#') {
            Some(name) => {
                let has_error_form = name.len() > 3 && name.ends_with(['!', '?']) && !name.contains(' ');
                // A spreadsheet exports `#####` for a value that is wider than its column.
                let is_overflow = name.len() > 1 && name.bytes().all(|byte| byte == b'#');
                has_error_form || is_overflow || ["getting_data", "nv", "n/d", "n/b"].contains(&name)
            }
            None => text.strip_prefix("err:").is_some_and(|number| number.parse::<u16>().is_ok()),
        };
        is_error && !self.is_blank()
    }

    /// Returns the number, or `None` for text.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    /// Formats `text` for display: a number in its shortest form, and other text with its original case.
    pub fn format_value(text: &str) -> String {
        Self::new(text).as_number().map_or_else(|| normalize_whitespace(text), |number| number.to_string())
    }
}

/// Trims `text`, and replaces each run of whitespace with a single space.
pub(super) fn normalize_whitespace(text: &str) -> String {
    itertools::join(text.split_whitespace(), " ")
}

/// Converts `text` to lower case and Unicode NFKC form, and replaces typographic apostrophes with ASCII ones.
pub(super) fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfkc().collect::<String>().to_lowercase().replace('\u{2019}', "'")
}

impl Ord for CellValue {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(left), Self::Number(right)) => left.total_cmp(right),
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            (Self::Number(_), Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number(_)) => Ordering::Greater,
        }
    }
}

impl PartialOrd for CellValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for CellValue {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for CellValue {}

impl fmt::Display for CellValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
