//! A YAML value with its source location.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::errors::SpecErrors;
use super::location::{SourceLocation, SourceSpan};

#[derive(Clone)]
pub(super) enum NodeValue {
    Null,
    /// The parsed value and its source text, which distinguishes a name such as `1.10` from `1.1`.
    Scalar(Value, String),
    List(Vec<SpecNode>),
    /// The entries in source order.
    Map(IndexMap<String, SpecNode>),
}

/// A node of the spec's syntax tree. Cloning is cheap: derived trees share their unchanged subtrees.
#[derive(Clone)]
pub(super) struct SpecNode {
    value: Arc<NodeValue>,
    /// The location of the node's key, or of its value if it has no key.
    pub location: SourceLocation,
    /// The span of the value for a scalar, and `location.span` for any other node.
    pub value_span: SourceSpan,
    /// The number of values in this subtree, including the node itself.
    pub value_count: usize,
}

/// The number of values that a scalar counts as in size limits. Long text counts once more for every 64 bytes.
pub(super) fn count_scalar_values(text: &str) -> usize {
    1 + text.len() / 64
}

impl SpecNode {
    pub fn new(value: NodeValue, location: SourceLocation) -> Self {
        let value_count = match &value {
            NodeValue::List(nodes) => 1 + nodes.iter().map(|node| node.value_count).sum::<usize>(),
            NodeValue::Map(entries) => 1 + entries.values().map(|node| node.value_count).sum::<usize>(),
            NodeValue::Scalar(_, text) => count_scalar_values(text),
            NodeValue::Null => 1,
        };
        Self { value: Arc::new(value), value_span: location.span, location, value_count }
    }

    /// A node with `value` at this node's location.
    pub fn with_value(&self, value: NodeValue) -> Self {
        Self::new(value, self.location.clone())
    }

    /// A tree for a `value` that does not occur in the source. Its errors are reported at this node's location.
    pub fn synthesize_node(&self, value: &Value) -> Self {
        self.with_value(match value {
            Value::Null => NodeValue::Null,
            Value::Array(values) => NodeValue::List(values.iter().map(|value| self.synthesize_node(value)).collect()),
            Value::Object(entries) => {
                NodeValue::Map(entries.iter().map(|(key, value)| (key.clone(), self.synthesize_node(value))).collect())
            }
            Value::String(text) => NodeValue::Scalar(value.clone(), text.clone()),
            _ => NodeValue::Scalar(value.clone(), value.to_string()),
        })
    }

    pub fn value(&self) -> &NodeValue {
        &self.value
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value(), NodeValue::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value(), NodeValue::Map(_))
    }

    /// The source text of a scalar.
    pub fn as_text(&self) -> Option<&str> {
        if let NodeValue::Scalar(_, text) = self.value() { Some(text) } else { None }
    }

    /// The entries of a map. Any other node has none.
    pub fn entries(&self) -> indexmap::map::Iter<'_, String, SpecNode> {
        if let NodeValue::Map(entries) = self.value() { entries.iter() } else { Default::default() }
    }

    /// The keys of a map. Any other node has none.
    pub fn keys(&self) -> indexmap::map::Keys<'_, String, SpecNode> {
        if let NodeValue::Map(entries) = self.value() { entries.keys() } else { Default::default() }
    }

    /// The elements of a list. Null is an empty list, and any other node is a list of one element.
    pub fn elements(&self) -> &[SpecNode] {
        match self.value() {
            NodeValue::List(nodes) => nodes,
            NodeValue::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Whether this is a map with `key`, even if that key's value is null.
    pub fn contains_key(&self, key: &str) -> bool {
        matches!(self.value(), NodeValue::Map(entries) if entries.contains_key(key))
    }

    /// The child at `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&SpecNode> {
        let NodeValue::Map(entries) = self.value() else { return None };
        entries.get(key).filter(|node| !node.is_null())
    }

    /// The child at `key`, or this node if it is absent: the closest location for an error about `key`.
    pub fn child_or_self(&self, key: &str) -> &SpecNode {
        if let NodeValue::Map(entries) = self.value() { entries.get(key).unwrap_or(self) } else { self }
    }

    /// The child at `key`, or a null node at this node's location if it is absent.
    pub fn child_or_null(&self, key: &str) -> SpecNode {
        self.get(key).cloned().unwrap_or_else(|| self.with_value(NodeValue::Null))
    }

    /// The location of the value for a scalar, and of the key for any other node.
    pub fn value_location(&self) -> SourceLocation {
        self.location.with_span(self.value_span)
    }

    /// An error at [`Self::value_location`].
    pub fn to_error(&self, message: impl Into<String>) -> SpecErrors {
        self.value_location().to_error(message)
    }

    /// A map of the entries whose keys satisfy `predicate`.
    pub fn filter_keys(&self, predicate: &dyn Fn(&str) -> bool) -> Self {
        let entries = self.entries().filter(|(key, _)| predicate(key));
        self.with_value(NodeValue::Map(entries.map(|(key, node)| (key.clone(), node.clone())).collect()))
    }

    /// A map of the entries whose keys are in `keys`.
    pub fn select_keys(&self, keys: &[String]) -> Self {
        self.filter_keys(&|key| keys.iter().any(|selected_key| selected_key == key))
    }

    /// A copy of this map in which `key` has `value`.
    pub fn with_entry(&self, key: &str, value: SpecNode) -> Self {
        let entries = self.entries().map(|(key, node)| (key.clone(), node.clone()));
        self.with_value(NodeValue::Map(entries.chain([(key.to_owned(), value)]).collect()))
    }

    /// Applies `overrides` to this node. Maps are merged for up to `max_depth` levels, where a null override removes
    /// an entry. Any other value is replaced.
    pub fn merge(&self, overrides: &SpecNode, max_depth: usize) -> Self {
        let (NodeValue::Map(base), NodeValue::Map(changes), 1..) = (self.value(), overrides.value(), max_depth) else {
            return overrides.clone();
        };
        let mut merged = base.clone();
        for (key, change) in changes {
            let node = base.get(key).map_or_else(|| change.clone(), |node| node.merge(change, max_depth - 1));
            merged.insert(key.clone(), node);
        }
        merged.retain(|key, node| !(node.is_null() && base.contains_key(key) && changes.contains_key(key)));
        overrides.with_value(NodeValue::Map(merged))
    }

    pub fn to_json(&self) -> Value {
        match self.value() {
            NodeValue::Null => Value::Null,
            NodeValue::Scalar(value, _) => value.clone(),
            NodeValue::List(nodes) => nodes.iter().map(Self::to_json).collect(),
            NodeValue::Map(entries) => entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }
}
