//! The tables and figures that a template creates, and their placeholders in the rendered text.

use std::sync::{Arc, Mutex};

use minijinja::{Error, State, Value};

use super::budget::FUEL_PER_ELEMENT;
use super::figure::Figure;
use super::formatted_table::FormattedTable;
use super::{rows, text};

/// The line that `contents()` emits. The table of contents replaces it.
pub const CONTENTS_PLACEHOLDER: &str = "<!--contents-->";

/// A table or figure.
pub struct ReportElement {
    /// The source of the element's file stem and HTML id.
    pub name: String,
    /// One line of Markdown.
    pub caption: String,
    pub body: ElementBody,
}

pub enum ElementBody {
    Table(FormattedTable),
    Figure(Figure),
}

/// The line that represents element `index` in a rendered template.
pub fn format_placeholder(index: usize) -> String {
    format!("<!--element {index}-->")
}

/// The inverse of [`format_placeholder`].
pub fn parse_placeholder(line: &str) -> Option<usize> {
    line.trim().strip_prefix("<!--element ")?.strip_suffix("-->")?.parse().ok()
}

/// Collects the elements of one rendering. Clones share the same list.
#[derive(Clone, Default)]
pub struct ElementCollector(Arc<Mutex<Vec<ReportElement>>>);

impl ElementCollector {
    /// Stores an element and returns its placeholder, or the empty string if `body` is `None`. `name` is a string or a
    /// list of parts.
    pub fn add(&self, state: &State, name: &Value, caption: &Value, body: Option<ElementBody>) -> Result<Value, Error> {
        let name = match name.as_str() {
            Some(name) => name.to_owned(),
            None => rows::to_list(name)?.iter().map(text::to_plain_text).collect::<Result<Vec<_>, _>>()?.join("-"),
        };
        let caption = text::collapse_whitespace(&text::to_markdown(caption)?);
        let Some(body) = body else { return Ok(Value::from_safe_string(String::new())) };
        state.consume_fuel(FUEL_PER_ELEMENT)?;
        let mut elements = self.0.lock().expect("no thread panics with the lock");
        elements.push(ReportElement { name, caption, body });
        Ok(Value::from_safe_string(format!("\n\n{}\n\n", format_placeholder(elements.len() - 1))))
    }

    /// Removes and returns the elements, in the order of their indices.
    pub fn take_elements(&self) -> Vec<ReportElement> {
        std::mem::take(&mut self.0.lock().expect("no thread panics with the lock"))
    }
}
