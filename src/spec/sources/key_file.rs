//! A scoring key that is given as a file.

use indexmap::IndexMap;
use serde_json::json;

use crate::data::CellValue;
use crate::data::names::quote_text;
use crate::spec::errors::SpecResult;
use crate::spec::files::SpecFiles;
use crate::spec::node::SpecNode;

/// Reads the table at `path_node` as a map from items to correct options. An item with a blank cell has no key.
pub(super) fn read_scoring_key(files: &mut SpecFiles, path_node: &SpecNode) -> SpecResult<SpecNode> {
    let table = files.read_auxiliary_table(path_node)?;
    let (items, options) = (table.get_texts(&["item", "id", "name"])?, table.get_texts(&["key", "answer", "correct"])?);
    let mut scoring_key = IndexMap::new();
    for (row, (item, option)) in items.into_iter().zip(options).enumerate() {
        if !CellValue::new(option).is_blank() && scoring_key.insert(item, option).is_some() {
            return Err(
                table.to_row_error(row, &format!("Item {} has a second key. Keep one row for it.", quote_text(item)))
            );
        }
    }
    Ok(path_node.synthesize_node(&json!(scoring_key)))
}
