//! The `encoding` option, and strict decoding of the text in SPSS and SAS files.
//!
//! The libraries for SPSS and SAS replace invalid bytes silently or cannot override a file's encoding. So they are
//! made to decode as windows-1252, which maps bytes to characters one to one, and [`TextDecoder`] decodes those bytes.

use std::borrow::Cow;

use encoding_rs::{DecoderResult, Encoding, UTF_8, WINDOWS_1252};

use super::create_file_error;
use crate::data::names::quote_text;
use crate::data::{DataError, RawColumn, ReadOptions};

pub(super) fn parse_encoding_option(options: &ReadOptions) -> Result<Option<&'static Encoding>, DataError> {
    let create_error =
        || DataError::new(&["encoding"], "This encoding is unknown. Try utf-8, windows-1252 or utf-16le.");
    options.encoding.as_ref().map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(create_error)).transpose()
}

/// Returns the error message for text at `location` that cannot be decoded.
pub(super) fn describe_invalid_text(location: &str, encoding_name: &str) -> String {
    format!(
        "{location} is not valid {encoding_name}. Name the file's encoding, as in `encoding: windows-1252` (Western \
         European) or `encoding: windows-1251` (Cyrillic)."
    )
}

/// Records a deferred error in `column`, because the cell in row `row_number` cannot be decoded.
pub(super) fn mark_invalid_cell(column: &mut RawColumn, row_number: usize, encoding: &'static Encoding) {
    if column.error.is_none() {
        let location = format!("The text in row {row_number} of column {}", quote_text(&column.name));
        column.error = Some(describe_invalid_text(&location, encoding.name()));
    }
}

/// Decodes strings that a library has read as windows-1252.
pub(super) struct TextDecoder {
    /// The encoding that the options or the file name. UTF-8 applies if neither does.
    encoding: Option<&'static Encoding>,
}

impl TextDecoder {
    pub(super) fn new(options: &ReadOptions, declared: Option<&'static Encoding>) -> Result<Self, DataError> {
        Ok(Self { encoding: parse_encoding_option(options)?.or(declared) })
    }

    fn encoding(&self) -> &'static Encoding {
        self.encoding.unwrap_or(UTF_8)
    }

    fn decode<'a>(&self, raw: &'a str) -> Option<Cow<'a, str>> {
        if raw.is_ascii() && self.encoding().is_ascii_compatible() {
            return Some(raw.into());
        }
        let (bytes, ..) = WINDOWS_1252.encode(raw);
        let mut decoder = self.encoding().new_decoder_without_bom_handling();
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len())?);
        // SPSS and SAS truncate text at a byte limit, so a known encoding may end in an incomplete character.
        let must_be_complete = self.encoding.is_none();
        let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut text, must_be_complete);
        (result == DecoderResult::InputEmpty).then_some(text.into())
    }

    /// Decodes a name, a label or a declared value. `describe_location` identifies it in the error.
    pub(super) fn decode_metadata(
        &self,
        raw: &str,
        describe_location: &dyn Fn() -> String,
    ) -> Result<String, DataError> {
        let text = self.decode(raw).map(Cow::into_owned);
        text.ok_or_else(|| {
            create_file_error(describe_invalid_text(&describe_location(), self.encoding().name()))
                .with_read_option_remedy()
        })
    }

    /// Creates an empty column from a variable's undecoded name and label.
    pub(super) fn create_column(&self, name: &str, label: Option<&str>) -> Result<RawColumn, DataError> {
        let mut column =
            RawColumn::new(&self.decode_metadata(name, &|| format!("The variable name {}", quote_text(name)))?);
        let label =
            self.decode_metadata(label.unwrap_or(""), &|| format!("The label of {}", quote_text(&column.name)))?;
        column.label = Some(label).filter(|label| !label.is_empty());
        Ok(column)
    }

    /// Appends a cell. Invalid text is a deferred error of `column`.
    pub(super) fn push_cell(&self, column: &mut RawColumn, raw: &str) {
        let text = self.decode(raw).unwrap_or_else(|| {
            mark_invalid_cell(column, column.row_count() + 1, self.encoding());
            raw.into()
        });
        column.push(&text);
    }
}
