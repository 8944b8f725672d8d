//! YAML text for the spec that `init` writes.

use itertools::Itertools;

use crate::data::names;

/// Formats `text` as a YAML scalar, in quotes unless the plain style is known to preserve it.
pub(super) fn format_scalar(text: &str) -> String {
    let is_plain = text.chars().all(|character| character.is_alphanumeric() || "_-./ ".contains(character))
        && text.ends_with(char::is_alphanumeric)
        && !text.starts_with(' ')
        && !text.starts_with("- ")
        && !text.eq_ignore_ascii_case("null")
        // YAML reads `1.10` as the number 1.1, which may be a different name.
        && !(text.contains('.') && text.parse::<f64>().is_ok_and(|number| number.to_string() != text));
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

pub(super) fn format_list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", texts.into_iter().map(|text| format_scalar(text.as_ref())).join(", "))
}

/// Replaces line terminators, and other characters that YAML forbids, with spaces.
pub(super) fn sanitize_line(line: &str) -> String {
    let is_unprintable = |character: char| {
        character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    line.replace(is_unprintable, " ")
}

/// The shortest patterns that select `column_indices`. Adjacent columns become a range such as q1..q12.
pub(super) fn format_patterns(column_indices: &[usize], column_names: &[&str]) -> Vec<String> {
    let format_run = |run: &[usize]| {
        let pattern = format!("{}..{}", column_names[run[0]], column_names[run[run.len() - 1]]);
        let is_exact = |matches: Vec<(usize, String)>| matches.iter().map(|(index, _)| index).eq(run);
        match run.len() > 2 && names::expand_pattern("column", &pattern, column_names).is_ok_and(is_exact) {
            true => vec![pattern],
            false => run.iter().map(|&index| column_names[index].to_owned()).collect(),
        }
    };
    column_indices.chunk_by(|left, right| left + 1 == *right).flat_map(format_run).collect()
}
