//! Templates format results; comparisons of statistics with thresholds belong in `dif::diagnostics`.

use std::fs;
use std::path::Path;

const ORDER_OPERATORS: [&str; 4] = ["<", "<=", ">", ">="];
/// minijinja's tests that compare by order, as in `selectattr("p", "lt", 0.05)` or `p is lt(0.05)`.
const ORDER_TESTS: [&str; 6] = ["lt", "le", "gt", "ge", "lessthan", "greaterthan"];
/// The left operands that a template may compare. They control the layout and the number of decimals.
const LAYOUT_OPERANDS: [&str; 3] = ["length", "loop.index", "scale_factor"];

/// The contents of the `{{ }}` and `{% %}` tags of `source`, including string literals, which `derive` evaluates.
fn extract_tags(source: &str) -> impl Iterator<Item = &str> {
    [("{{", "}}"), ("{%", "%}")].into_iter().flat_map(move |(open, close)| {
        source.split(open).skip(1).map(move |rest| rest.split_once(close).map_or(rest, |(code, _)| code))
    })
}

/// Splits `code` into dotted names and comparison operators, and drops all other characters.
fn tokenize(code: &str) -> Vec<String> {
    let is_name_char = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let is_operator_char = |c: char| "<>=".contains(c);
    let characters: Vec<char> = code.chars().collect();
    characters
        .chunk_by(|&a, &b| (is_name_char(a) && is_name_char(b)) || (is_operator_char(a) && is_operator_char(b)))
        .filter(|token| is_name_char(token[0]) || is_operator_char(token[0]))
        .map(String::from_iter)
        .collect()
}

/// Returns the left operand of each comparison by order in `source`.
fn list_compared_operands(source: &str) -> Vec<String> {
    let is_comparison = |token: &str| ORDER_OPERATORS.contains(&token) || ORDER_TESTS.contains(&token);
    let mut operands = Vec::new();
    for tokens in extract_tags(source).map(tokenize) {
        operands.extend(tokens.array_windows().filter(|[_, next]| is_comparison(next)).map(|[left, _]| left.clone()));
    }
    operands
}

fn is_layout_operand(operand: &str) -> bool {
    LAYOUT_OPERANDS.iter().any(|name| operand == *name || operand.ends_with(&format!(".{name}")))
}

#[test]
fn the_scanner_detects_each_form_of_comparison() {
    for source in [
        "{% if row.p < 0.05 %}",
        "{{ 'yes' if row.z|abs>3 }}",
        "{% if 0.2 <= size %}",
        "{{ rows|selectattr(\"n\", \"<\", 200) }}",
        "{{ values|select('gt', limit) }}",
        "{% if rmsea is greaterthan(0.08) %}",
        "{% set over = rows|derive(over='value > cutoff') %}",
    ] {
        let operands = list_compared_operands(source);
        assert!(operands.len() == 1 && !is_layout_operand(&operands[0]), "{source}: {operands:?}");
    }
    assert_eq!(list_compared_operands("<h4>*p* < .05</h4> {% if rows|length > 4 and name == 'a' %}"), ["length"]);
}

#[test]
fn no_template_compares_a_statistic_with_a_threshold() {
    let (mut template_count, mut comparison_count) = (0, 0);
    for directory in ["templates", "studies"] {
        let entries = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory));
        let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
            for operand in list_compared_operands(&fs::read_to_string(&path).unwrap()) {
                assert!(is_layout_operand(&operand), "{} compares `{operand}` with a threshold", path.display());
                comparison_count += 1;
            }
            template_count += 1;
        }
    }
    assert!(template_count >= 17 && comparison_count > 0, "{template_count} templates, {comparison_count} comparisons");
}
