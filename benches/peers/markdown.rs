//! Formats measurements as Markdown tables.

use std::fmt;
use std::sync::Mutex;

use anyhow::Result;
use itertools::Itertools;

/// A table to which several threads add rows. An empty table displays as an empty string.
pub struct MarkdownTable {
    header: String,
    rows: Mutex<Vec<(usize, String)>>,
}

impl MarkdownTable {
    pub fn new(title: &str, columns: &[impl AsRef<str>]) -> Self {
        let column_names = columns.iter().map(AsRef::as_ref).join(" | ");
        Self {
            header: format!("\n## {title}\n\n| {column_names} |\n|{}\n", " --- |".repeat(columns.len())),
            rows: Mutex::default(),
        }
    }

    /// Adds a row, and prints it to stderr as progress. Rows are displayed in stable order of `sort_key`.
    pub fn add_row(&self, sort_key: usize, cells: impl IntoIterator<Item = String>) {
        let row = format!("| {} |\n", cells.into_iter().join(" | "));
        eprint!("{row}");
        self.rows.lock().expect("the mutex is not poisoned").push((sort_key, row));
    }
}

impl fmt::Display for MarkdownTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.lock().expect("the mutex is not poisoned");
        let body = rows.iter().sorted_by_key(|(sort_key, _)| sort_key).map(|(_, row)| row).join("");
        if body.is_empty() { Ok(()) } else { write!(f, "{}{body}", self.header) }
    }
}

/// Returns the value, or the error's outermost message. The error's causes are printed to stderr.
pub fn format_result(result: Result<String>) -> String {
    result.unwrap_or_else(|error| {
        error.chain().skip(1).for_each(|cause| eprintln!("{error}: {}", cause.to_string().trim()));
        error.to_string()
    })
}

/// Rounds to three significant digits, or to an integer from 100 upwards.
pub fn format_number(value: f64) -> String {
    if value >= 99.95 {
        return indicatif::HumanCount(value.round() as u64).to_string();
    }
    format!("{value:.*}", (2.0 - libm::log10(value).floor()).clamp(1.0, 6.0) as usize)
}
