//! A serde deserializer for [`SpecNode`] that attaches a source location to each error.
//!
//! It coerces values: a number is accepted as a string, `1e3` as an integer, and a single value as a list.
//!
//! The trait methods are instantiated for every option type, so their logic is in non-generic methods.

use std::cell::RefCell;
use std::fmt::Display;
use std::marker::PhantomData;
use std::vec;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::errors::{SpecErrors, SpecResult};
use super::node::{NodeValue, SpecNode};
use super::schema::list_keys;
use crate::data::names::{self, quote_text};

impl SpecNode {
    pub fn deserialize<T: DeserializeOwned>(&self) -> SpecResult<T> {
        self.deserialize_ignoring(&[], None)
    }

    /// Deserializes the keys that `T` declares, and ignores all others.
    pub fn deserialize_subset<T: DeserializeOwned + JsonSchema>(&self) -> SpecResult<T> {
        self.select_keys(&list_keys::<T>()).deserialize()
    }

    /// Deserializes all keys except `ignored_keys`. If `tag` is given, `T` is an enum and that key selects its variant.
    pub fn deserialize_ignoring<T: DeserializeOwned>(
        &self,
        ignored_keys: &[String],
        tag: Option<&str>,
    ) -> SpecResult<T> {
        let unknown_key_errors = RefCell::default();
        let deserializer = NodeDeserializer { node: self, ignored_keys, tag, unknown_key_errors: &unknown_key_errors };
        let result = deserializer.deserialize_seed(PhantomData);
        // A misspelt key also causes a missing-key error, so unknown keys take precedence over other errors.
        unknown_key_errors.into_inner().into_result()?;
        result
    }

    /// Fails unless this node is null or a map whose keys are all in `valid_keys`.
    pub fn validate_keys(&self, valid_keys: &[String]) -> SpecResult<()> {
        #[derive(serde::Deserialize)]
        struct NoKeys {}
        self.deserialize_ignoring::<NoKeys>(valid_keys, None).map(drop)
    }
}

/// Lists all `valid_keys`, whereas other lists of names in messages are truncated.
fn describe_unknown_key(key: &str, valid_keys: &[&str]) -> String {
    names::describe_unknown_name_with_limit("key", key, valid_keys.iter().unique(), usize::MAX)
}

impl de::Error for SpecErrors {
    fn custom<T: Display>(message: T) -> Self {
        Self::without_location(message.to_string())
    }

    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::without_location(format!("This must be {expected}."))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::without_location(names::describe_unknown_name("choice", variant, expected))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::without_location(describe_unknown_key(field, expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::without_location(format!("The key `{field}` is missing here."))
    }
}

#[derive(Clone, Copy)]
struct NodeDeserializer<'a> {
    node: &'a SpecNode,
    /// Valid keys of `node` that the target type does not declare.
    ignored_keys: &'a [String],
    /// The key of `node` that selects an enum variant.
    tag: Option<&'a str>,
    /// Unknown keys do not abort deserialization, so that all of them are reported.
    unknown_key_errors: &'a RefCell<SpecErrors>,
}

type EntryAccess<'a, 'de> = MapDeserializer<'de, vec::IntoIter<(&'a str, NodeDeserializer<'a>)>, SpecErrors>;
type ElementAccess<'a> = SeqDeserializer<vec::IntoIter<NodeDeserializer<'a>>, SpecErrors>;

impl<'a> NodeDeserializer<'a> {
    fn for_child(self, node: &'a SpecNode) -> Self {
        Self { node, ignored_keys: &[], tag: None, ..self }
    }

    fn deserialize_seed<'de, S: DeserializeSeed<'de>>(self, seed: S) -> SpecResult<S::Value> {
        self.attach_location(seed.deserialize(self))
    }

    fn attach_location<T>(self, result: SpecResult<T>) -> SpecResult<T> {
        result.map_err(|errors| errors.with_default_location(&self.node.value_location()))
    }

    fn as_scalar(self) -> Option<&'a Value> {
        if let NodeValue::Scalar(value, _) = self.node.value() { Some(value) } else { None }
    }

    fn coerce_to_bool(self) -> SpecResult<bool> {
        self.as_scalar().and_then(Value::as_bool).ok_or_else(|| create_type_error(self.node, "true or false"))
    }

    fn coerce_to_f64(self) -> SpecResult<f64> {
        let parse_text = || self.node.as_text()?.trim().parse().ok().filter(|number: &f64| number.is_finite());
        let number = self.as_scalar().and_then(Value::as_f64).or_else(parse_text);
        number.ok_or_else(|| create_type_error(self.node, "a number such as 0.5"))
    }

    fn coerce_to_u64(self) -> SpecResult<u64> {
        let is_exact_integer = |number: &f64| *number < 9e15 && (*number as u64) as f64 == *number;
        let convert_float = || self.coerce_to_f64().ok().filter(is_exact_integer).map(|number| number as u64);
        let integer = self.as_scalar().and_then(Value::as_u64).or_else(convert_float);
        integer.ok_or_else(|| create_type_error(self.node, "a non-negative integer"))
    }

    fn coerce_to_str(self) -> SpecResult<&'a str> {
        self.node.as_text().ok_or_else(|| create_type_error(self.node, "a string or a number"))
    }

    fn access_elements(self) -> ElementAccess<'a> {
        SeqDeserializer::new(self.node.elements().iter().map(|node| self.for_child(node)).collect_vec().into_iter())
    }

    /// The entries that satisfy `predicate`, except the tag.
    fn access_entries<'de>(self, predicate: &dyn Fn(&str, &SpecNode) -> bool) -> SpecResult<EntryAccess<'a, 'de>> {
        if !self.node.is_map() && !self.node.is_null() {
            return Err(create_type_error(self.node, "a map such as {key: value}"));
        }
        let entries = self.node.entries().filter(|(key, node)| self.tag != Some(key) && predicate(key, node));
        let entries = entries.map(|(key, node)| (key.as_str(), self.for_child(node)));
        Ok(MapDeserializer::new(entries.collect_vec().into_iter()))
    }

    fn access_map<'de>(self) -> SpecResult<EntryAccess<'a, 'de>> {
        self.access_entries(&|key, _| !self.ignored_keys.iter().any(|ignored_key| ignored_key == key))
    }

    /// The non-null entries for a struct with `fields`. Records an error for each unknown key.
    fn access_struct<'de>(self, fields: &[&str]) -> SpecResult<EntryAccess<'a, 'de>> {
        let ignored_keys = self.ignored_keys.iter().map(String::as_str);
        let valid_keys = fields.iter().copied().chain(ignored_keys).chain(self.tag).collect_vec();
        let mut errors = self.unknown_key_errors.borrow_mut();
        for (key, node) in self.node.entries() {
            if !errors.is_full() && !valid_keys.contains(&key.as_str()) {
                errors.append(node.location.to_error(describe_unknown_key(key, &valid_keys)));
            }
        }
        self.access_entries(&|key, node| fields.contains(&key) && !node.is_null())
    }

    /// The variant that the node selects, as `{tag: name, ...options}`, `{name: options}` or `name`. In the last form,
    /// `null_node` represents the options.
    fn select_variant(self, variants: &[&'static str], null_node: &'a SpecNode) -> SpecResult<SelectedVariant<'a>> {
        let (name_node, options) = match (self.tag, self.node.value()) {
            (Some(tag), NodeValue::Map(_) | NodeValue::Null) => {
                let name_node = self.node.get(tag).ok_or_else(|| {
                    self.node.to_error(format!("Add the key `{tag}`, with one of {}.", names::format_names(variants)))
                })?;
                (name_node.clone(), self)
            }
            (Some(tag), _) => {
                return Err(create_type_error(self.node, &format!("a map such as {{{tag}: {}}}", variants[0])));
            }
            (None, NodeValue::Map(entries)) if let (1, Some((name, options))) = (entries.len(), entries.first()) => {
                (options.synthesize_node(&name.as_str().into()), self.for_child(options))
            }
            (None, _) => (self.node.clone(), self.for_child(null_node)),
        };
        let Some(name) = name_node.as_text() else {
            return Err(create_type_error(&name_node, &format!("one of {}", names::format_names(variants))));
        };
        match variants.iter().find(|variant| **variant == name) {
            Some(name) => Ok(SelectedVariant { name, options }),
            None => Err(name_node.to_error(names::describe_unknown_name(self.tag.unwrap_or("choice"), name, variants))),
        }
    }
}

fn create_type_error(node: &SpecNode, expected: &str) -> SpecErrors {
    let actual = match node.value() {
        NodeValue::Null => "no value".to_owned(),
        NodeValue::Scalar(_, text) if text.contains(':') => {
            format!("{} (a colon needs a space after it)", quote_text(text))
        }
        NodeValue::Scalar(_, text) => quote_text(text),
        NodeValue::List(_) => "a list".to_owned(),
        NodeValue::Map(_) => "a map".to_owned(),
    };
    node.to_error(format!("Expected {expected}, but found {actual}."))
}

impl<'de> IntoDeserializer<'de, SpecErrors> for NodeDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Implements each `$method` by calling `$target`.
macro_rules! forward_methods {
    ($target:ident: $($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
            self.$target(visitor)
        })*
    };
}

impl<'de> de::Deserializer<'de> for NodeDeserializer<'_> {
    type Error = SpecErrors;

    forward_to_deserialize_any!(i8 i16 i32 i64 i128 u128 bytes byte_buf unit unit_struct tuple tuple_struct identifier);
    forward_methods!(deserialize_u64: deserialize_u8 deserialize_u16 deserialize_u32);
    forward_methods!(deserialize_f64: deserialize_f32);
    forward_methods!(deserialize_str: deserialize_string deserialize_char);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        self.attach_location(match self.node.value() {
            NodeValue::Null => visitor.visit_unit(),
            NodeValue::Scalar(Value::Bool(flag), _) => visitor.visit_bool(*flag),
            NodeValue::Scalar(value, _) if let Some(integer) = value.as_u64() => visitor.visit_u64(integer),
            NodeValue::Scalar(value, _) if let Some(integer) = value.as_i64() => visitor.visit_i64(integer),
            NodeValue::Scalar(value, _) if let Some(number) = value.as_f64() => visitor.visit_f64(number),
            NodeValue::Scalar(_, text) => visitor.visit_str(text),
            NodeValue::List(_) | NodeValue::Map(_) => self.deserialize_seq(visitor),
        })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        visitor.visit_bool(self.coerce_to_bool()?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        self.attach_location(visitor.visit_u64(self.coerce_to_u64()?))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        self.attach_location(visitor.visit_f64(self.coerce_to_f64()?))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        self.attach_location(visitor.visit_str(self.coerce_to_str()?))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> SpecResult<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        if self.node.is_map() {
            return self.deserialize_map(visitor);
        }
        self.attach_location(visitor.visit_seq(self.access_elements()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> SpecResult<V::Value> {
        self.attach_location(visitor.visit_map(self.access_map()?))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> SpecResult<V::Value> {
        self.attach_location(visitor.visit_map(self.access_struct(fields)?))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> SpecResult<V::Value> {
        let null_node = self.node.with_value(NodeValue::Null);
        visitor.visit_enum(self.select_variant(variants, &null_node)?)
    }
}

struct SelectedVariant<'a> {
    name: &'static str,
    options: NodeDeserializer<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for SelectedVariant<'a> {
    type Error = SpecErrors;
    type Variant = NodeDeserializer<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> SpecResult<(S::Value, Self::Variant)> {
        Ok((seed.deserialize(IntoDeserializer::<SpecErrors>::into_deserializer(self.name))?, self.options))
    }
}

impl<'de> de::VariantAccess<'de> for NodeDeserializer<'_> {
    type Error = SpecErrors;

    fn unit_variant(self) -> SpecResult<()> {
        self.access_struct(&[]).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> SpecResult<S::Value> {
        self.deserialize_seed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> SpecResult<V::Value> {
        de::Deserializer::deserialize_seq(self, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> SpecResult<V::Value> {
        de::Deserializer::deserialize_struct(self, "", fields, visitor)
    }
}
