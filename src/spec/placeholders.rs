//! The `$name` placeholders of a simulation's factors, and arithmetic on them.

use indexmap::IndexMap;
use itertools::{Either, Itertools};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::Value;

use super::errors::SpecResult;
use super::node::{NodeValue, SpecNode};
use crate::data::names::{self, quote_text};

/// The value of each factor in one condition.
pub(super) type FactorValues = IndexMap<String, SpecNode>;

/// The prefix that makes a factor's name a variable of an expression, even if the name is a keyword.
const VARIABLE_PREFIX: &str = "factor_";

/// Whether `character` may occur in a factor's name.
pub(super) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The names that follow a `$` in `text`.
fn list_placeholder_names(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|rest| rest.split(|character| !is_name_character(character)).next())
}

/// Whether any scalar in `node` refers to the factor `name`.
pub(super) fn refers_to_factor(node: &SpecNode, name: &str) -> bool {
    match node.value() {
        NodeValue::Null => false,
        NodeValue::Scalar(_, text) => list_placeholder_names(text).contains(&name),
        NodeValue::List(nodes) => nodes.iter().any(|child| refers_to_factor(child, name)),
        NodeValue::Map(entries) => entries.values().any(|child| refers_to_factor(child, name)),
    }
}

/// Replaces each placeholder and each expression in `node`. Returns `None` if it has neither.
pub(super) fn substitute_placeholders(node: &SpecNode, values: &FactorValues) -> SpecResult<Option<SpecNode>> {
    let children = match node.value() {
        NodeValue::Scalar(_, text) => return substitute_scalar(node, text, values),
        NodeValue::Null => return Ok(None),
        NodeValue::List(nodes) => Either::Left(nodes.iter()),
        NodeValue::Map(entries) => Either::Right(entries.values()),
    };
    let mut modified_value: Option<NodeValue> = None;
    for (index, child) in children.enumerate() {
        if let Some(substituted) = substitute_placeholders(child, values)? {
            match modified_value.get_or_insert_with(|| node.value().clone()) {
                NodeValue::List(nodes) => nodes[index] = substituted,
                NodeValue::Map(entries) => entries[index] = substituted,
                NodeValue::Null | NodeValue::Scalar(..) => {}
            }
        }
    }
    Ok(modified_value.map(|value| node.with_value(value)))
}

fn substitute_scalar(node: &SpecNode, text: &str, values: &FactorValues) -> SpecResult<Option<SpecNode>> {
    if !text.starts_with('$') && !list_placeholder_names(text).any(|name| values.contains_key(name)) {
        return Ok(None);
    }
    if let Some(name) = list_placeholder_names(text).find(|name| !values.contains_key(*name)) {
        return Err(node.to_error(names::describe_unknown_name("condition", name, values.keys())));
    }
    // A key of a level may contain any character, so a path takes precedence over an expression.
    let mut keys = text.strip_prefix('$').unwrap_or_default().split('.');
    let lookup = keys.next().and_then(|name| values.get(name)).map(|value| {
        keys.try_fold(value, |value, key| {
            value
                .contains_key(key)
                .then(|| value.child_or_self(key))
                .ok_or_else(|| node.to_error(names::describe_unknown_name("key in this level", key, value.keys())))
        })
    });
    match lookup {
        Some(result) if result.is_ok() || !text.contains([' ', '+', '-', '*', '/', '%']) => result.cloned().map(Some),
        _ => evaluate_expression(text, values).map(|number| Some(node.synthesize_node(&number))).ok_or_else(|| {
            let text = quote_text(text);
            node.to_error(format!(
                "{text} is not arithmetic on numbers. Use + - * / // % ** and parentheses, as in `20 - $dif_count`."
            ))
        }),
    }
}

/// The environment has no functions, and the factors' values that are not numbers are undefined.
fn evaluate_expression(text: &str, values: &FactorValues) -> Option<Value> {
    if !text.chars().all(|character| is_name_character(character) || "$. +-*/%()".contains(character)) {
        return None;
    }
    let variables: IndexMap<String, Value> = list_placeholder_names(text)
        .map(|name| (format!("{VARIABLE_PREFIX}{name}"), keep_numbers(values[name].to_json())))
        .collect();
    let (environment, source) = (Environment::empty(), text.replace('$', VARIABLE_PREFIX));
    let result = environment
        .compile_expression(&source)
        .ok()?
        .eval(Serde(variables))
        .ok()
        .filter(|result| result.is_number())?;
    serde_json::Number::from_f64(round_computed_value(f64::try_from(result).ok()?)).map(Value::Number)
}

/// Rounds to 12 decimals, so that 3 * 0.1 equals the literal 0.3. Adding 0.0 converts -0.0 to 0.0.
pub(super) fn round_computed_value(value: f64) -> f64 {
    (value * 1e12).round() / 1e12 + 0.0
}

/// `value` with null instead of everything but numbers and maps, so that no text or list can be repeated by `*`.
fn keep_numbers(value: Value) -> Value {
    match value {
        Value::Object(entries) => entries.into_iter().map(|(key, value)| (key, keep_numbers(value))).collect(),
        Value::Number(_) => value,
        _ => Value::Null,
    }
}
