//! Resolves `categories`, `missing`, `recode`, `reverse` and `key` into the rules of each item.

use std::ops::{Index, IndexMut};

use indexmap::IndexMap;
use itertools::Itertools;

use super::categories::CategoryList;
use super::names::{self, quote_text};
use super::{CellValue, CodingOptions, DataError, ListOrMap, RawColumn, RawTable, RecodeEntry, limits};

/// One mapping of `recode`.
#[derive(Clone)]
pub(super) struct RecodeRule {
    pub source: CellValue,
    pub target: String,
    /// The key path of the rule in the spec. Its last element is the source code as written.
    pub key_path: Vec<String>,
    /// Whether the rule applies to named items, as opposed to all items.
    pub is_by_item: bool,
}

impl RecodeRule {
    /// Creates an error at this rule's key path.
    pub fn create_error(&self, message: String) -> DataError {
        DataError { key_path: self.key_path.clone(), message, suggests_read_option: false }
    }
}

/// The coding options of one item.
#[derive(Default)]
pub(super) struct ItemRules {
    /// The declared categories, with the index of their list in `categories`.
    pub declared_categories: Option<(usize, CategoryList)>,
    pub missing_codes: Vec<CellValue>,
    /// In order of precedence: the rules for named items come first.
    pub recodes: Vec<RecodeRule>,
    pub is_reversed: bool,
    /// The correct option, if the item is scored by `key`.
    pub correct_option: Option<String>,
    /// Whether the key need not occur among the responses, as in a file that is only scored.
    pub allows_unchosen_key: bool,
}

impl ItemRules {
    /// Returns the first rule that matches `code`.
    pub fn find_recode(&self, column: &RawColumn, code: &CellValue) -> Option<&RecodeRule> {
        self.recodes.iter().find(|rule| column.matches_code_or_label(code, &rule.source))
    }

    /// Fails if `code`, which `rule` scores, is also among the item's missing-value codes.
    pub fn check_not_missing(&self, column: &RawColumn, code: &CellValue, rule: &RecodeRule) -> Result<(), DataError> {
        if !self.missing_codes.iter().any(|missing_code| column.matches_code_or_label(code, missing_code)) {
            return Ok(());
        }
        let code = quote_text(&code.to_string());
        Err(rule.create_error(format!("{code} is listed under both `recode` and `missing`. Remove one entry.")))
    }
}

/// The rules of the items of all scales, by column index.
pub(super) struct ItemRuleTable(IndexMap<usize, ItemRules>);

impl Index<usize> for ItemRuleTable {
    type Output = ItemRules;

    fn index(&self, column_index: usize) -> &ItemRules {
        self.0.get(&column_index).expect("the column is an item")
    }
}

impl IndexMut<usize> for ItemRuleTable {
    fn index_mut(&mut self, column_index: usize) -> &mut ItemRules {
        self.0.get_mut(&column_index).expect("the column is an item")
    }
}

impl ItemRuleTable {
    /// Resolves the rules of `items`, which must be distinct. `options` may also name other columns, for example when
    /// a derived source selects a subset of the items.
    pub fn new(table: &RawTable, options: &CodingOptions, items: &[(usize, String)]) -> Result<Self, Vec<DataError>> {
        let names = table.column_names();
        let mut rule_table = Self(items.iter().map(|(index, _)| (*index, ItemRules::default())).collect());
        let results = [
            rule_table.add_missing_codes(options, &names),
            rule_table.add_recodes(options, &names),
            rule_table.add_categories(options, &names),
            rule_table.add_keys(options, &names),
        ];
        let mut errors = results.into_iter().filter_map(Result::err).collect_vec();
        match names::expand_patterns("column", &options.reverse, &names) {
            Ok(reversed) => {
                for (index, rules) in &mut rule_table.0 {
                    rules.is_reversed = reversed.iter().any(|(other, _)| other == index);
                }
            }
            Err(messages) => errors.extend(messages.into_iter().map(|message| DataError::new(&["reverse"], message))),
        }
        if errors.is_empty() { Ok(rule_table) } else { Err(errors) }
    }

    /// Iterates over each item's column index and rules.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &ItemRules)> + Clone {
        self.0.iter().map(|(index, rules)| (*index, rules))
    }

    /// Returns the missing-value codes that all items share.
    pub fn list_shared_missing_codes(&self) -> Vec<CellValue> {
        let candidates = self.0.values().take(1).flat_map(|rules| &rules.missing_codes);
        candidates.filter(|code| self.0.values().all(|rules| rules.missing_codes.contains(code))).cloned().collect()
    }

    /// Calls `update` with the name and rules of each item that matches `pattern`, or of every item if `pattern` is
    /// `None`. Errors are reported at the spec key `key`.
    fn update_items(
        &mut self,
        key: &str,
        pattern: Option<&str>,
        names: &[&str],
        update: &mut dyn FnMut(&str, &mut ItemRules) -> Result<(), String>,
    ) -> Result<(), DataError> {
        let create_error = |message| DataError::new(&[key].into_iter().chain(pattern).collect_vec(), message);
        let indices = match pattern {
            Some(pattern) => names::expand_pattern("column", pattern, names)
                .map_err(create_error)?
                .into_iter()
                .map(|(index, _)| index)
                .collect(),
            None => self.0.keys().copied().collect_vec(),
        };
        let mut update_item = |index| self.0.get_mut(&index).map_or(Ok(()), |rules| update(names[index], rules));
        indices.into_iter().try_for_each(&mut update_item).map_err(create_error)
    }

    fn add_missing_codes(&mut self, options: &CodingOptions, names: &[&str]) -> Result<(), DataError> {
        for (pattern, texts) in list_entries(&options.missing) {
            let codes = texts.iter().map(|text| CellValue::new(text)).collect_vec();
            self.update_items("missing", pattern, names, &mut |_, rules| {
                rules.missing_codes.extend_from_slice(&codes);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Must be called after [`Self::add_missing_codes`]. If `missing` and `recode` list the same code, the one
    /// that is given by item overrides the other.
    fn add_recodes(&mut self, options: &CodingOptions, names: &[&str]) -> Result<(), DataError> {
        let is_missing_by_item = matches!(options.missing, ListOrMap::Map(_));
        let (by_item, for_all_items): (Vec<_>, Vec<_>) =
            options.recode.iter().partition(|(_, entry)| matches!(entry, RecodeEntry::ByItem(_)));
        for (key, entry) in by_item.into_iter().chain(for_all_items) {
            let (pattern, mappings) = match entry {
                RecodeEntry::Target(target) => (None, vec![(key, target)]),
                RecodeEntry::ByItem(mappings) => (Some(key.as_str()), mappings.iter().collect()),
            };
            for (source, target) in mappings {
                let rule = RecodeRule {
                    source: CellValue::new(source),
                    target: target.clone(),
                    key_path: ["recode"].into_iter().chain(pattern).chain([&**source]).map(String::from).collect(),
                    is_by_item: pattern.is_some(),
                };
                self.update_items("recode", pattern, names, &mut |name, rules| {
                    if rule.is_by_item && rules.recodes.iter().any(|other| other.source == rule.source) {
                        return Err(format!(
                            "{} has two rules for {}. Remove one.",
                            quote_text(name),
                            quote_text(source)
                        ));
                    }
                    if rule.is_by_item && !is_missing_by_item {
                        rules.missing_codes.retain(|code| *code != rule.source);
                    }
                    if rule.is_by_item || !is_missing_by_item || !rules.missing_codes.contains(&rule.source) {
                        rules.recodes.push(rule.clone());
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Must be called after [`Self::add_missing_codes`].
    fn add_categories(&mut self, options: &CodingOptions, names: &[&str]) -> Result<(), DataError> {
        let is_missing_by_item = matches!(options.missing, ListOrMap::Map(_));
        for (list_index, (pattern, texts)) in options.categories.iter().flat_map(list_entries).enumerate() {
            let categories: CategoryList =
                texts.iter().map(|text| (CellValue::new(text), CellValue::format_value(text))).collect();
            let duplicate = categories
                .iter()
                .sorted_unstable()
                .tuple_windows()
                .find(|(left, right)| left.0 == right.0)
                .map(|pair| pair.1);
            // A code such as 5 may be missing in some items and a category of the others.
            let is_overridden = is_missing_by_item && pattern.is_none();
            self.update_items("categories", pattern, names, &mut |name, rules| {
                let (missing, valid): (CategoryList, CategoryList) =
                    categories.iter().cloned().partition(|(code, _)| rules.missing_codes.contains(code));
                if let Some((_, code)) = duplicate {
                    Err(format!("The category {} is listed twice.", quote_text(code)))
                } else if let Some((_, code)) = missing.first().filter(|_| !is_overridden) {
                    Err(format!(
                        "{} is listed under both `categories` and `missing`. Remove one entry.",
                        quote_text(code)
                    ))
                } else if !(2..=limits::MAX_CATEGORIES).contains(&valid.len()) {
                    Err(format!("List between 2 and {} categories, as in `[0, 1, 2, 3]`.", limits::MAX_CATEGORIES))
                } else if rules.declared_categories.replace((list_index, valid)).is_some() {
                    Err(format!("{} has two lists of categories.", quote_text(name)))
                } else {
                    Ok(())
                }
            })?;
        }
        Ok(())
    }

    fn add_keys(&mut self, options: &CodingOptions, names: &[&str]) -> Result<(), DataError> {
        match &options.key {
            None => Ok(()),
            Some(ListOrMap::List(correct_options)) if correct_options.len() == self.0.len() => {
                self.0
                    .values_mut()
                    .zip(correct_options)
                    .for_each(|(rules, option)| rules.correct_option = Some(option.clone()));
                Ok(())
            }
            Some(ListOrMap::List(correct_options)) => {
                let (option_count, item_count) = (correct_options.len(), self.0.len());
                let remedy = "List one option per item, in item order, or write a map from items to options.";
                Err(DataError::new(
                    &["key"],
                    format!("`key` has {option_count} options for {item_count} items. {remedy}"),
                ))
            }
            Some(ListOrMap::Map(correct_options)) => correct_options.iter().try_for_each(|(pattern, option)| {
                self.update_items("key", Some(pattern), names, &mut |name, rules| match rules
                    .correct_option
                    .replace(option.clone())
                {
                    Some(_) => Err(format!("{} has two keys. Remove one.", quote_text(name))),
                    None => Ok(()),
                })
            }),
        }
    }
}

/// Returns each list in `option`, with its item pattern. The pattern is `None` for a list that applies to all items.
pub(super) fn list_entries(
    option: &ListOrMap<Vec<String>, IndexMap<String, Vec<String>>>,
) -> Vec<(Option<&str>, &Vec<String>)> {
    match option {
        ListOrMap::List(list) => vec![(None, list)],
        ListOrMap::Map(lists) => lists.iter().map(|(pattern, list)| (Some(pattern.as_str()), list)).collect(),
    }
}
