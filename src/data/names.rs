//! Resolves names, ranges and globs to columns or items, and formats names for error messages.

use itertools::Itertools;

use super::cell_value::fold_case;

const MAX_LISTED_NAMES: usize = 20;

/// The number of leading characters of a name that are shown in a message, or compared to find a suggestion.
const MAX_NAME_LENGTH: usize = 60;

/// Normalises `name` for comparison: folds case, and treats each run of whitespace and underscores as one separator.
pub(super) fn normalize_name(name: &str) -> String {
    let is_separator = |character: char| character.is_whitespace() || character == '_';
    fold_case(name).split(is_separator).filter(|word| !word.is_empty()).join("_")
}

/// Formats `text` for a message: in backticks, truncated, and with control characters replaced.
pub fn quote_text(text: &str) -> String {
    let sanitize = |character: char| if character.is_control() { '\u{fffd}' } else { character };
    let prefix: String = text.chars().take(MAX_NAME_LENGTH).map(sanitize).collect();
    format!("`{prefix}{}`", if text.chars().nth(MAX_NAME_LENGTH).is_some() { "..." } else { "" })
}

/// Formats `names` as a comma-separated list for a message. A long list is truncated.
pub fn format_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format_truncated_list(&collect_names(names), MAX_LISTED_NAMES)
}

/// The only generic step of the message functions, which keeps their many instantiations small.
fn collect_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut collected = Vec::new();
    for name in names {
        collected.push(name.as_ref().to_owned());
    }
    collected
}

fn format_truncated_list(names: &[String], max_count: usize) -> String {
    let list = names.iter().take(max_count).map(|name| quote_text(name)).join(", ");
    match names.len().saturating_sub(max_count) {
        0 => list,
        omitted_count => format!("{list} and {omitted_count} more"),
    }
}

/// Returns the error message for an unknown `name` of the given `kind`, such as "column". The message suggests the
/// most similar of `valid_names`, or lists them if none is similar.
pub fn describe_unknown_name(kind: &str, name: &str, valid_names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format_unknown_name(kind, name, &collect_names(valid_names), MAX_LISTED_NAMES)
}

/// Like [`describe_unknown_name`], but lists up to `max_count` of the valid names.
pub fn describe_unknown_name_with_limit(
    kind: &str,
    name: &str,
    valid_names: impl IntoIterator<Item = impl AsRef<str>>,
    max_count: usize,
) -> String {
    format_unknown_name(kind, name, &collect_names(valid_names), max_count)
}

fn format_unknown_name(kind: &str, name: &str, valid_names: &[String], max_count: usize) -> String {
    let get_prefix = |name: &str| -> String { normalize_name(name).chars().take(MAX_NAME_LENGTH).collect() };
    let prefix = get_prefix(name);
    // The sum of two measures, each between 0 and 1.
    let compute_similarity = |candidate: &str| {
        let candidate = get_prefix(candidate);
        strsim::jaro_winkler(&prefix, &candidate) + strsim::normalized_damerau_levenshtein(&prefix, &candidate)
    };
    let candidates = valid_names.iter().rev().map(|candidate| (compute_similarity(candidate), candidate));
    let remedy = match candidates.max_by(|left, right| left.0.total_cmp(&right.0)) {
        None => "There are none to choose from.".to_owned(),
        Some((similarity, candidate)) if similarity > 1.0 => format!("Did you mean {}?", quote_text(candidate)),
        Some(_) => format!("Choose from {}.", format_truncated_list(valid_names, max_count)),
    };
    format!("There is no {kind} {}. {remedy}", quote_text(name))
}

/// Returns the indices of the exact matches of `name` or, if there are none, of the matches after normalisation.
fn find_matches(name: &str, names: &[&str]) -> Vec<usize> {
    let mut indices = names.iter().positions(|&other| other == name).collect_vec();
    if indices.is_empty() {
        let normalized = normalize_name(name);
        indices.extend(names.iter().positions(|other| normalize_name(other) == normalized));
    }
    indices
}

/// Returns the index of `name` in `names`, if it has exactly one match.
pub fn find_index(name: &str, names: &[&str]) -> Option<usize> {
    find_matches(name, names).into_iter().exactly_one().ok()
}

/// Like [`find_index`], but fails with an error message about the given `kind` of name.
pub fn resolve_name(kind: &str, name: &str, names: &[&str]) -> Result<usize, String> {
    match find_matches(name, names)[..] {
        [index] => Ok(index),
        [] => Err(describe_unknown_name(kind, name, names.iter().filter(|name| !name.is_empty()))),
        _ => Err(format!("More than one {kind} is named {}. Give each a unique name in the file.", quote_text(name))),
    }
}

/// Splits `name` into a prefix and a trailing number: `q12` gives `("q", 12)`.
pub fn split_numeric_suffix(name: &str) -> Option<(&str, u64)> {
    let prefix = name.trim_end_matches(|character: char| character.is_ascii_digit());
    Some((prefix, name[prefix.len()..].parse().ok()?))
}

/// Returns a key for natural sort order, in which `q2` precedes `q10`.
pub fn get_natural_sort_key(name: &str) -> (String, u64, String) {
    let (prefix, number) = split_numeric_suffix(name).unwrap_or((name, 0));
    (normalize_name(prefix), number, name.to_owned())
}

/// Expands a name, a range (`q1..q12`) or a glob (`q*`). Returns each match's index in `names` and its display name.
pub fn expand_pattern(kind: &str, pattern: &str, names: &[&str]) -> Result<Vec<(usize, String)>, String> {
    let resolve_literal = || Ok(vec![(resolve_name(kind, pattern, names)?, pattern.trim().to_owned())]);
    if names.contains(&pattern) {
        return resolve_literal();
    }
    let matches = if let Some((first, last)) = pattern.split_once("..") {
        expand_range(kind, first.trim(), last.trim(), names)?
    } else if pattern.contains(['*', '?', '[']) {
        let glob = globset::GlobBuilder::new(pattern).case_insensitive(true).build();
        let glob =
            glob.map_err(|error| format!("{} is not a valid pattern: {}.", quote_text(pattern), error.kind()))?;
        let glob = globset::GlobSet::new([glob]).map_err(|error| error.to_string())?;
        let matches = names.iter().enumerate().filter(|(_, name)| !name.is_empty() && glob.is_match(name));
        matches.map(|(index, &name)| (index, name.to_owned())).collect()
    } else {
        return resolve_literal();
    };
    if matches.is_empty() {
        return Err(format!("No {kind} matches {}. Choose from {}.", quote_text(pattern), format_names(names)));
    }
    Ok(matches)
}

/// Expands the range from `first` to `last` in file order. If that order would omit some of the numbered names between
/// them, as in `q1, q10, q2`, the range is expanded in numeric order.
fn expand_range(kind: &str, first: &str, last: &str, names: &[&str]) -> Result<Vec<(usize, String)>, String> {
    let index_range = resolve_name(kind, first, names)?..=resolve_name(kind, last, names)?;
    let named_indices = index_range.clone().filter(|&index| !names[index].is_empty()).collect_vec();
    if let (Some((prefix, min)), Some((last_prefix, max))) = (split_numeric_suffix(first), split_numeric_suffix(last))
        && prefix == last_prefix
        && min <= max
    {
        let match_numbered_name = |(index, name): (usize, &&str)| {
            let (name_prefix, number) = split_numeric_suffix(name)?;
            (normalize_name(name_prefix) == normalize_name(prefix) && (min..=max).contains(&number))
                .then(|| (number, index, format!("{prefix}{}", &name[name_prefix.len()..])))
        };
        let series = names.iter().enumerate().filter_map(match_numbered_name).sorted_unstable().collect_vec();
        if series.len() >= named_indices.len() || series.iter().any(|(_, index, _)| !index_range.contains(index)) {
            return Ok(series.into_iter().map(|(_, index, name)| (index, name)).collect());
        }
    }
    if named_indices.is_empty() {
        return Err(format!("{} comes after {}. Name the earlier {kind} first.", quote_text(first), quote_text(last)));
    }
    Ok(named_indices.into_iter().map(|index| (index, names[index].to_owned())).collect())
}

/// Applies [`expand_pattern`] to each of `patterns` and concatenates the matches. Fails if a name matches twice.
pub fn expand_patterns(kind: &str, patterns: &[String], names: &[&str]) -> Result<Vec<(usize, String)>, Vec<String>> {
    // With more patterns than names, some must fail or overlap, so the rest need not be expanded.
    let patterns = patterns.iter().take(names.len() + MAX_LISTED_NAMES);
    let (matches, mut errors): (Vec<_>, Vec<_>) =
        patterns.map(|pattern| expand_pattern(kind, pattern, names)).partition_result();
    let matches = matches.concat();
    if let Some((_, name)) = matches.iter().duplicates_by(|(index, _)| names[*index]).next() {
        let name = quote_text(name);
        errors.push(format!("The {kind} {name} occurs twice. Each must have a unique name and be listed once."));
    }
    if errors.is_empty() { Ok(matches) } else { Err(errors) }
}
