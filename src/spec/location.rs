//! Locations in the source texts of a spec.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::excerpt::Excerpt;

/// One source text of a spec: the spec file, a base spec, or the value of a `--set` option.
#[derive(Debug, PartialEq)]
pub(super) struct SourceText {
    /// The name in error messages.
    pub name: String,
    /// The base directory of relative paths in `text`, relative to the directory of the top-level spec.
    pub directory: PathBuf,
    pub text: String,
}

/// A range of characters within one line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct SourceSpan {
    /// The one-based line number, or 0 if it is unknown.
    pub line: usize,
    /// The zero-based character offset within the line.
    pub column: usize,
    pub length: usize,
}

/// A dotted key path such as `tests.lr.alpha`, as a linked list from its last key.
#[derive(Debug, PartialEq)]
pub(super) struct KeyPath {
    parent: Option<Arc<KeyPath>>,
    key: String,
}

impl fmt::Display for KeyPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(parent) = &self.parent {
            write!(formatter, "{parent}.")?;
        }
        write!(formatter, "{:.60}", self.key)
    }
}

/// The location of a key or a value. It displays as a source excerpt.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SourceLocation {
    pub source: Arc<SourceText>,
    pub span: SourceSpan,
    key_path: Option<Arc<KeyPath>>,
}

impl SourceLocation {
    /// The location of the whole of `source`.
    pub fn new(source: SourceText) -> Self {
        Self { source: Arc::new(source), span: SourceSpan::default(), key_path: None }
    }

    pub fn with_span(&self, span: SourceSpan) -> Self {
        Self { span, ..self.clone() }
    }

    /// The location at `span` whose key path is this one's followed by `key`.
    pub fn join_key(&self, key: &str, span: SourceSpan) -> Self {
        let key_path = KeyPath { parent: self.key_path.clone(), key: key.to_owned() };
        Self { source: self.source.clone(), span, key_path: Some(Arc::new(key_path)) }
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SourceSpan { line, column, length } = self.span;
        let label = self.key_path.as_ref().map(|key_path| format!("at {key_path}"));
        let (path, source) = (&self.source.name, &self.source.text);
        Excerpt { path, source, line, column, length, label: label.as_deref() }.fmt(formatter)
    }
}
