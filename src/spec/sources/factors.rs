//! The factors of a simulation design, which a spec lists under `conditions`.

use itertools::Itertools;

use crate::data::names::{self, quote_text};
use crate::spec::FactorLevel;
use crate::spec::errors::SpecResult;
use crate::spec::location::SourceLocation;
use crate::spec::node::SpecNode;
use crate::spec::placeholders::is_name_character;
use crate::tables::schemas;

pub(super) struct DesignFactor<'a> {
    pub name: &'a str,
    pub location: &'a SourceLocation,
    /// Each level, with the value that replaces `$name` at that level.
    pub levels: Vec<(FactorLevel, &'a SpecNode)>,
}

impl<'a> DesignFactor<'a> {
    /// Parses a list of scalars, or a map from labels to values.
    pub fn parse(name: &'a str, node: &'a SpecNode) -> SpecResult<Self> {
        if is_result_column(name) {
            let message = format!("The result tables have a column {}. Choose another name.", quote_text(name));
            return Err(node.location.to_error(message));
        }
        if name.is_empty() || !name.chars().all(is_name_character) {
            return Err(node.location.to_error("A factor's name may contain only letters, digits and underscores."));
        }
        let parse_scalar_level = |value: &'a SpecNode| match value.as_text() {
            Some(text) => Ok((FactorLevel::parse(text), value)),
            None => Err(value.to_error("This level needs a label. Write the factor as {label: value, ...}.")),
        };
        let levels: Vec<_> = if node.is_map() {
            node.entries().map(|(label, value)| (FactorLevel::parse(label), value)).collect()
        } else {
            node.elements().iter().map(parse_scalar_level).collect::<SpecResult<_>>()?
        };
        if let Some((level, value)) = levels.iter().duplicates_by(|(level, _)| level.to_string()).next() {
            return Err(value.to_error(format!("The level {level} is listed twice.")));
        }
        if levels.is_empty() {
            return Err(node.to_error("List at least one level."));
        }
        Ok(Self { name, location: &node.location, levels })
    }
}

/// The index in `factor_names` of `name`, which is a key of the map `node`.
pub(super) fn find_factor_index(name: &str, factor_names: &[impl AsRef<str>], node: &SpecNode) -> SpecResult<usize> {
    let index = factor_names.iter().position(|factor_name| factor_name.as_ref() == name);
    let location = &node.child_or_self(name).location;
    index.ok_or_else(|| location.to_error(names::describe_unknown_name("condition", name, factor_names)))
}

/// Whether a result table of a simulation has a column `name`. Each factor adds a column to these tables.
fn is_result_column(name: &str) -> bool {
    let tables = schemas::SIMULATION.iter();
    let columns =
        tables.flat_map(|table| table.label_columns.iter().copied().chain(table.columns.iter().map(|column| column.0)));
    columns
        .chain(["item_a", "item_b", "replication", "statistic", "df", "p", "flagged", "estimate", "se"])
        .contains(name)
}
