//! Parses YAML text into a [`SpecNode`].
//!
//! serde_yaml provides the values but no source positions. A first pass with saphyr records the positions, and
//! enforces the size limits before any alias is expanded.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use saphyr_parser::{Event, Marker, Parser};
use serde_yaml::Value as YamlValue;

use super::errors::SpecResult;
use super::location::{SourceLocation, SourceSpan};
use super::node::{NodeValue, SpecNode, count_scalar_values};
use crate::data::limits::{MAX_SPEC_DEPTH, MAX_SPEC_VALUES};
use crate::data::names::quote_text;

/// The source spans of a value and its descendants.
#[derive(Default)]
struct SpanTree {
    span: SourceSpan,
    /// The source text of a scalar.
    text: String,
    /// For a map, its keys and values alternate.
    children: Vec<Rc<SpanTree>>,
    /// The number of values after alias expansion.
    value_count: usize,
    /// The nesting depth after alias expansion.
    depth: usize,
}

/// A list or map whose end event has not been parsed yet.
struct OpenCollection {
    tree: SpanTree,
    /// The id of its YAML anchor, or 0 if it has none.
    anchor_id: usize,
    /// The keys parsed so far, if it is a map.
    keys: Option<HashSet<String>>,
}

/// Parses the entire source text of `location`.
pub(super) fn parse_yaml(location: &SourceLocation) -> SpecResult<SpecNode> {
    let spans = parse_spans(location)?;
    let value: YamlValue = serde_yaml::from_str(&location.source.text).map_err(|error| {
        let span =
            error.location().map(|start| SourceSpan { line: start.line(), column: start.column() - 1, length: 1 });
        // `parse_spans` rejects keys with identical text, so these keys are equal only as numbers.
        let is_duplicate = error.to_string().contains("duplicate entry");
        let remedy = if is_duplicate { " Put keys such as 1.1 and 1.10 in quotes." } else { "" };
        location.with_span(span.unwrap_or_default()).to_error(format!("This is not valid YAML: {error}.{remedy}"))
    })?;
    build_node(&value, &spans, location.with_span(spans.span))
}

fn parse_spans(location: &SourceLocation) -> SpecResult<Rc<SpanTree>> {
    let source = &location.source.text;
    let to_span = |marker: &Marker| SourceSpan { line: marker.line(), column: marker.col(), length: 1 };
    let mut stack: Vec<OpenCollection> = Vec::new();
    let (mut anchors, mut root) = (HashMap::<usize, Rc<SpanTree>>::new(), None);
    for event in Parser::new_from_str(source) {
        let (event, range) = event.map_err(|error| {
            let remedy = suggest_syntax_fix(source.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or(""));
            let message = format!("This is not valid YAML: {}. {remedy}", error.info());
            location.with_span(to_span(error.marker())).to_error(message)
        })?;
        let is_single_line = range.start.line() == range.end.line();
        let length = if is_single_line { range.end.col().saturating_sub(range.start.col()) } else { usize::MAX };
        let span = SourceSpan { length, ..to_span(&range.start) };
        let fail = |message: &str| Err(location.with_span(span).to_error(message));
        let fail_on_depth = || fail(&format!("The spec is nested deeper than the limit of {MAX_SPEC_DEPTH} levels."));
        let (tree, anchor_id) = match event {
            Event::DocumentStart(_) if root.is_some() => {
                return fail("A spec must be a single YAML document. Remove this second document.");
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if stack.len() >= MAX_SPEC_DEPTH => {
                return fail_on_depth();
            }
            Event::SequenceStart(anchor_id, _) | Event::MappingStart(anchor_id, _) => {
                let keys = matches!(event, Event::MappingStart(..)).then(HashSet::new);
                stack.push(OpenCollection {
                    tree: SpanTree { span, value_count: 1, ..SpanTree::default() },
                    anchor_id,
                    keys,
                });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd if let Some(collection) = stack.pop() => {
                (Rc::new(collection.tree), collection.anchor_id)
            }
            Event::Scalar(text, _, anchor_id, _) => {
                let value_count = count_scalar_values(&text);
                (Rc::new(SpanTree { span, value_count, text: text.into(), ..SpanTree::default() }), anchor_id)
            }
            Event::Alias(anchor_id) => match anchors.get(&anchor_id) {
                Some(tree) if tree.depth + stack.len() > MAX_SPEC_DEPTH => return fail_on_depth(),
                Some(tree) => (tree.clone(), 0),
                None => return fail("This alias is recursive: it is inside the value that it refers to."),
            },
            _ => continue,
        };
        if anchor_id > 0 {
            anchors.insert(anchor_id, tree.clone());
        }
        let Some(OpenCollection { tree: parent, keys, .. }) = stack.last_mut() else {
            root = Some(tree);
            continue;
        };
        if let Some(keys) = keys.as_mut().filter(|_| parent.children.len() % 2 == 0)
            && !keys.insert(tree.text.clone())
        {
            return fail(&format!("The key {} is given twice. Remove or rename one.", quote_text(&tree.text)));
        }
        parent.value_count += tree.value_count;
        parent.depth = parent.depth.max(tree.depth + 1);
        parent.children.push(tree);
        if parent.value_count > MAX_SPEC_VALUES {
            return fail(&format!("After alias expansion, the spec exceeds the limit of {MAX_SPEC_VALUES} values."));
        }
    }
    Ok(root.unwrap_or_default())
}

/// The most probable remedy for a syntax error in `line`.
fn suggest_syntax_fix(line: &str) -> &'static str {
    if line.starts_with("```") {
        "Remove the Markdown code fences (```)."
    } else if line.contains('\t') {
        "Indent with spaces, not tabs."
    } else if line.contains(['\u{a0}', '\u{201c}', '\u{201d}']) {
        "Retype the line: it contains a no-break space or a curly quotation mark."
    } else {
        "Check the indentation and brackets, and quote any text that contains a colon or starts with *."
    }
}

/// Combines `value` with its `spans`, and applies merge keys (`<<`).
fn build_node(value: &YamlValue, spans: &SpanTree, location: SourceLocation) -> SpecResult<SpecNode> {
    let to_scalar = |value: serde_json::Value| NodeValue::Scalar(value, spans.text.clone());
    let node_value = match value {
        YamlValue::Null => NodeValue::Null,
        YamlValue::Bool(flag) => to_scalar((*flag).into()),
        YamlValue::Number(number) if let Some(integer) = number.as_u64() => to_scalar(integer.into()),
        YamlValue::Number(number) if let Some(integer) = number.as_i64() => to_scalar(integer.into()),
        YamlValue::Number(number) if number.is_finite() => to_scalar(number.as_f64().into()),
        YamlValue::Number(_) => to_scalar(spans.text.as_str().into()),
        YamlValue::String(text) => NodeValue::Scalar(text.as_str().into(), text.clone()),
        YamlValue::Sequence(values) if values.len() == spans.children.len() => {
            let nodes = values.iter().zip(&spans.children).enumerate().map(|(index, (value, spans))| {
                build_node(value, spans, location.join_key(&index.to_string(), spans.span))
            });
            NodeValue::List(nodes.collect::<SpecResult<_>>()?)
        }
        YamlValue::Mapping(mapping) if mapping.len() * 2 == spans.children.len() => {
            NodeValue::Map(build_entries(mapping, spans, &location)?)
        }
        YamlValue::Tagged(_) => {
            return Err(location.to_error("YAML tags are not supported. Quote any text that starts with !."));
        }
        _ => return Err(location.to_error("This value is ambiguous between YAML versions. Put its text in quotes.")),
    };
    let mut node = SpecNode::new(node_value, location);
    if node.as_text().is_some() {
        node.value_span = spans.span;
    }
    Ok(node)
}

fn build_entries(
    mapping: &serde_yaml::Mapping,
    spans: &SpanTree,
    location: &SourceLocation,
) -> SpecResult<IndexMap<String, SpecNode>> {
    let mut entries = IndexMap::new();
    for ((key, value), [key_spans, value_spans]) in mapping.iter().zip(spans.children.as_chunks().0) {
        let key_location = location.join_key(&key_spans.text, key_spans.span);
        if key.is_mapping() || key.is_sequence() {
            return Err(key_location.to_error("A key must be a string or a number."));
        }
        let node = build_node(value, value_spans, key_location)?;
        if key_spans.text != "<<" {
            entries.insert(key_spans.text.clone(), node);
            continue;
        }
        if !node.elements().iter().all(SpecNode::is_map) {
            return Err(node.to_error("`<<` takes a map or a list of maps."));
        }
        for (key, inherited) in node.elements().iter().flat_map(SpecNode::entries) {
            entries.entry(key.clone()).or_insert_with(|| inherited.clone());
        }
    }
    Ok(entries)
}
