//! Reads the items of a source with `continuous: true` as numbers.

use std::sync::Arc;

use itertools::Itertools;

use super::coding::ItemColumns;
use super::item_rules::ItemRuleTable;
use super::names::quote_text;
use super::sentinels::find_sentinels;
use super::{CodingOptions, DataError, Item, MISSING, RawTable, Responses};

/// Each item's values, with NaN for a missing one.
pub type ContinuousScores = Vec<Arc<[f64]>>;

/// Returns the scores of `items`, and responses with a single category that mark the missing scores for screening.
pub(super) fn code_scores(
    table: &RawTable,
    items: &ItemColumns,
    rules: &ItemRuleTable,
    options: &CodingOptions,
) -> Result<(Responses, ContinuousScores), DataError> {
    let keys = [
        ("categories", options.categories.is_some()),
        ("key", options.key.is_some()),
        ("recode", !options.recode.is_empty()),
    ];
    if let Some((key, _)) = keys.into_iter().find(|(_, is_set)| *is_set) {
        return Err(DataError::new(&[key], format!("`{key}` does not apply to continuous scores. Remove it.")));
    }
    let read_scores = |&(index, _): &(usize, String)| {
        let (column, rules) = (&table.columns[index], &rules[index]);
        let scores = table
            .parse_numbers(column, &rules.missing_codes)
            .map_err(|message| DataError::new(&["continuous"], message))?;
        // A score may be 99 or -3, so only a sentinel of at least 100 or at most -99 is an error.
        if let Some(code) = find_sentinels(&scores).into_iter().find(|code| *code >= 100.0 || *code <= -99.0) {
            let message = format!(
                "Column {} contains {code}, which is far from its other values. If it is a missing-value code, list it under `missing`; otherwise rescale the column.",
                quote_text(&column.name)
            );
            return Err(DataError::new(&["missing"], message));
        }
        Ok(scores.into_iter().map(|score| if rules.is_reversed { -score } else { score }).collect())
    };
    let scores: ContinuousScores = items.iter().map(read_scores).try_collect::<_, _, DataError>()?;
    let indicators =
        scores.iter().flat_map(|scores| scores.iter()).map(|score| if score.is_nan() { MISSING } else { 0 }).collect();
    let items = items.iter().map(|(_, name)| Item { name: name.clone(), categories: vec!["observed".to_owned()] });
    Ok((Responses::new(items.collect_vec(), table.row_numbers.len(), indicators), scores))
}
