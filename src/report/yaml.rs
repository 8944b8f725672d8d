//! Formats a template value as YAML, for showing the spec in a report.

use itertools::Itertools;
use minijinja::Value;
use minijinja::value::ValueKind;

/// A nested value is written in flow style, on one line, if that takes at most this many bytes.
const MAX_FLOW_LENGTH: usize = 100;

/// A fenced code block. Keys whose value is null are omitted.
pub fn format_code_block(value: &Value) -> String {
    let mut output = String::from("```yaml\n");
    write_block_style(&mut output, value, 0);
    output + "```"
}

fn iter_non_null_entries(map: &Value) -> impl Iterator<Item = (Value, Value)> {
    map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten().filter(|(_, value)| !value.is_none())
}

fn write_block_style(output: &mut String, value: &Value, depth: usize) {
    let indent = "  ".repeat(depth);
    if value.kind() != ValueKind::Map {
        let elements = value.try_iter().into_iter().flatten();
        return output.extend(elements.map(|element| format!("{indent}- {}\n", format_flow_style(&element))));
    }
    for (key, value) in iter_non_null_entries(value) {
        let (key, flow_text) = (format_flow_style(&key), format_flow_style(&value));
        let is_list_of_maps = value.kind() == ValueKind::Seq && flow_text.starts_with("[{");
        let is_nested = (value.kind() == ValueKind::Map && flow_text != "{}") || is_list_of_maps;
        if is_nested && (depth == 0 || flow_text.len() > MAX_FLOW_LENGTH) {
            output.push_str(&format!("{indent}{key}:\n"));
            write_block_style(output, &value, depth + 1);
        } else if depth > 0 || flow_text != "{}" {
            output.push_str(&format!("{indent}{key}: {flow_text}\n"));
        }
    }
}

fn format_flow_style(value: &Value) -> String {
    match value.kind() {
        ValueKind::Map => {
            let format_entry = |(key, value)| format!("{}: {}", format_flow_style(&key), format_flow_style(&value));
            format!("{{{}}}", iter_non_null_entries(value).map(format_entry).join(", "))
        }
        ValueKind::Seq => {
            let elements = value.try_iter().into_iter().flatten();
            format!("[{}]", elements.map(|element| format_flow_style(&element)).join(", "))
        }
        ValueKind::None => "null".to_owned(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::String => {
            let text = value.to_string();
            let is_plain_scalar = text.starts_with(|c: char| c.is_alphabetic() || c == '$')
                && text.chars().all(|c| c.is_alphanumeric() || " _./$-".contains(c))
                && !text.ends_with(' ')
                && !["true", "false", "null"].contains(&text.to_lowercase().as_str());
            // A JSON string is a valid YAML string.
            if is_plain_scalar { text } else { serde_json::Value::from(text).to_string() }
        }
        _ => value.to_string(),
    }
}
