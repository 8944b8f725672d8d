//! Validation errors in a spec, each with its source location.

use std::fmt;

use super::location::SourceLocation;

#[derive(Clone, PartialEq)]
struct SpecDiagnostic {
    location: Option<SourceLocation>,
    message: String,
}

/// All validation errors in a spec and its data.
///
/// `Display` prefixes each error except the first with `error: `; the caller prints the first prefix.
#[derive(Clone, Default, PartialEq)]
pub struct SpecErrors(Vec<SpecDiagnostic>);

pub(super) type SpecResult<T> = Result<T, SpecErrors>;

impl SpecErrors {
    /// Errors beyond this count are discarded.
    const MAX_COUNT: usize = 50;

    pub(super) fn without_location(message: impl Into<String>) -> Self {
        Self(vec![SpecDiagnostic { location: None, message: message.into() }])
    }

    /// A failure without a message, for an entry that depends on another entry whose errors are already recorded.
    pub(super) fn already_reported() -> Self {
        Self::default()
    }

    /// Sets the location of each error that has none.
    pub(super) fn with_default_location(mut self, location: &SourceLocation) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.location.get_or_insert_with(|| location.clone());
        }
        self
    }

    /// Appends `context` to every message.
    pub(super) fn with_context(mut self, context: &str) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.message = format!("{} {context}", diagnostic.message);
        }
        self
    }

    /// Appends `errors`, except for duplicates.
    pub(super) fn append(&mut self, errors: Self) {
        for diagnostic in errors.0 {
            if !self.is_full() && !self.0.contains(&diagnostic) {
                self.0.push(diagnostic);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= Self::MAX_COUNT
    }

    /// Returns the value of `result`, or appends its errors and returns `None`.
    pub(super) fn record_result<T>(&mut self, result: SpecResult<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(errors) => {
                self.append(errors);
                None
            }
        }
    }

    /// `Ok` if there are no errors.
    pub(super) fn into_result(self) -> SpecResult<()> {
        if self.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl SourceLocation {
    /// An error at this location.
    pub fn to_error(&self, message: impl Into<String>) -> SpecErrors {
        SpecErrors::without_location(message).with_default_location(self)
    }
}

/// Both values, or the errors of both results.
pub(super) fn zip_results<A, B>(first: SpecResult<A>, second: SpecResult<B>) -> SpecResult<(A, B)> {
    match (first, second) {
        (Ok(first), Ok(second)) => Ok((first, second)),
        (first, second) => Err(first.err().into_iter().chain(second.err()).collect()),
    }
}

impl FromIterator<SpecErrors> for SpecErrors {
    fn from_iter<I: IntoIterator<Item = SpecErrors>>(iterator: I) -> Self {
        let mut combined = Self::default();
        for errors in iterator.into_iter().take(Self::MAX_COUNT) {
            combined.append(errors);
        }
        combined
    }
}

impl fmt::Display for SpecErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, SpecDiagnostic { location, message }) in self.0.iter().enumerate() {
            write!(formatter, "{}{message}", if index == 0 { "" } else { "\n\nerror: " })?;
            if let Some(location) = location {
                write!(formatter, "\n{location}")?;
            }
        }
        if self.is_full() {
            write!(formatter, "\n\nValidation stopped after {} errors.", Self::MAX_COUNT)?;
        }
        Ok(())
    }
}

impl fmt::Debug for SpecErrors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for SpecErrors {}
