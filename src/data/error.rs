//! The error type for reading and coding a data file.

/// A failure to read or code a data file with the given options.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct DataError {
    /// The path of the option that caused the error, such as `["groups", "sex", "reference"]`.
    pub key_path: Vec<String>,
    /// The cause, its location in the file, and the remedy.
    pub message: String,
    /// Whether the remedy in `message` is to set one of the [`ReadOptions`](super::ReadOptions).
    pub suggests_read_option: bool,
}

impl DataError {
    /// Creates an error for the option at `key_path`.
    pub fn new(key_path: &[&str], message: impl Into<String>) -> Self {
        let key_path = key_path.iter().map(|&key| key.to_owned()).collect();
        Self { key_path, message: message.into(), suggests_read_option: false }
    }

    /// Marks the error as one whose message suggests a read option.
    pub(super) fn with_read_option_remedy(self) -> Self {
        Self { suggests_read_option: true, ..self }
    }
}
