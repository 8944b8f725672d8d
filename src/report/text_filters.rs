//! The filters and functions for sentences, lists and link targets.

use itertools::Itertools;
use minijinja::value::{Kwargs, Rest};
use minijinja::{Environment, Error, Value};

use super::budget::{CostModel, add_metered_filter};
use super::rows;
use super::text::{collapse_whitespace, escape_markdown, to_markdown};

pub fn register_filters(environment: &mut Environment) {
    add_metered_filter(environment, "listed", CostModel::Format, format_list);
    for (name, prefix, suffix) in [("squeeze", "", ""), ("paragraph", "\n\n", "\n\n"), ("bullet", "- ", "\n")] {
        add_metered_filter(environment, name, CostModel::Format, move |value: &Value| {
            join_lines(value, prefix, suffix)
        });
    }
    environment.add_function("id", |parts: Rest<String>| Value::from_safe_string(encode_id(&parts)));
}

/// Joins the lines of `value` between `prefix` and `suffix`. A blank `value` gives the empty string.
fn join_lines(value: &Value, prefix: &str, suffix: &str) -> Result<Value, Error> {
    let line = collapse_whitespace(&to_markdown(value)?);
    Ok(Value::from_safe_string(if line.is_empty() { line } else { format!("{prefix}{line}{suffix}") }))
}

/// Formats `values` as "a, b and c".
fn format_list(values: &Value, options: Kwargs) -> Result<Value, Error> {
    let conjunction = options.get::<Option<&str>>("last")?.unwrap_or("and");
    let max_count = options.get::<Option<usize>>("most")?.unwrap_or(usize::MAX);
    options.assert_all_used()?;
    let mut entries: Vec<String> = rows::to_list(values)?.iter().map(to_markdown).try_collect()?;
    if entries.len() > max_count.saturating_add(1) {
        let omitted_count = entries.split_off(max_count).len();
        entries.push(format!("{omitted_count} more"));
    }
    Ok(Value::from_safe_string(match entries.split_last() {
        None => String::new(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} {} {last}", others.join(", "), escape_markdown(conjunction)),
    }))
}

/// Encodes `parts` injectively as an HTML id.
fn encode_id(parts: &[String]) -> String {
    let encode_char = |c: char| if c.is_ascii_alphanumeric() { c.to_string() } else { format!(".{:x}.", c as u32) };
    parts.iter().map(|part| part.chars().map(encode_char).collect::<String>()).join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_parts_give_different_ids() {
        let encode = |parts: [&str; 2]| encode_id(&parts.map(str::to_owned));
        assert_ne!(encode(["a-b", "c"]), encode(["a", "b-c"]));
        assert_ne!(encode(["x", "悲"]), encode(["x", "し"]));
    }
}
