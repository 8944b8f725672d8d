//! Distinguishes group names from free-text responses, which must not appear in outputs.

use super::{CellValue, MIN_GROUP_SIZE};

/// The minimum frequency at which a short text is treated as a predefined response option.
const MIN_OPTION_FREQUENCY: usize = 5;

/// Common predefined response options, which are not free text at any frequency.
const STANDARD_OPTIONS: &str = "male|female|man|woman|men|women|boy|girl|diverse|non-binary|nonbinary|non binary|\
    other|others|none|unknown|missing|refused|unsure|not sure|don't know|no answer|not applicable|prefer not to say|\
    prefer not to answer|true|false|reference|focal|männlich|weiblich|divers|andere|homme|femme|autre|hombre|mujer|otro";

/// Whether `text`, which occurs for `person_count` persons in a grouping's column, may be a free-text response.
pub(crate) fn may_be_free_text(text: &str, person_count: usize) -> bool {
    let length = text.chars().count();
    let is_code_or_option = match CellValue::new(text) {
        // A longer number may be a date of birth or a telephone number.
        CellValue::Number(_) => length <= 6,
        CellValue::Text(folded) => {
            (length <= 3 && text.is_ascii()) || STANDARD_OPTIONS.split('|').any(|option| option == folded)
        }
    };
    let is_short = length <= 30 && text.split_whitespace().count() <= 3;
    !is_code_or_option && person_count < if is_short { MIN_OPTION_FREQUENCY } else { MIN_GROUP_SIZE }
}
