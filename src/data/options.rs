//! The spec keys that control how a table is coded. The doc comments are also the help in the JSON Schema.

use std::fmt;
use std::marker::PhantomData;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::SurveyOptions;

/// Response categories, from lowest to highest.
type CategoryCodes = Vec<String>;

/// The item and grouping columns, and the coding of their values.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CodingOptions {
    /// The item columns: names, ranges such as q1..q12, or globs such as q*.
    pub items: Vec<String>,
    /// Several scales instead of `items`: a map from names to items. Each is analysed as `<source>.<scale>`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub scales: IndexMap<String, Vec<String>>,
    /// The correct option of each multiple-choice item: a list in item order, a map from items, or a CSV file
    /// with the columns item and key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<ListOrMap<Vec<String>, IndexMap<String, String>>>,
    /// The response categories from lowest to highest, as numbers or text; or a map from items to such lists.
    pub categories: Option<ListOrMap<CategoryCodes, IndexMap<String, CategoryCodes>>>,
    /// The missing-value codes, or a map from items to such lists. Empty cells, NA and . are always missing.
    pub missing: ListOrMap<Vec<String>, IndexMap<String, Vec<String>>>,
    /// The reverse-keyed items. Each is reverse-scored over its range of categories, before `recode`.
    pub reverse: Vec<String>,
    /// A map from codes to new codes, to collapse categories or score omitted responses; or from items to such maps.
    pub recode: IndexMap<String, RecodeEntry>,
    /// The groupings to compare, by name.
    pub groups: IndexMap<String, GroupOptions>,
    /// The column that identifies persons.
    pub id: Option<String>,
    /// Selects the rows whose value in each named column is among those listed, or within {min, max, not}.
    pub filter: IndexMap<String, ListOrMap<Vec<String>, FilterBounds>>,
    /// For long format, with one row per response: the person, item and response columns.
    pub long: Option<LongFormat>,
    /// For one column per item and time: the name of a new column of times, with a pattern for each time's columns, as in
    /// {time: {pre: "*_t1", post: "*_t2"}}.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub wide: IndexMap<String, IndexMap<String, String>>,
    /// Reads the items as continuous scores, such as subscale totals. Only `invariance` applies to them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub continuous: bool,
    /// The sampling design: weights, strata and clusters, or replicate weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survey: Option<SurveyOptions>,
    /// Whether `recode` is inherited from another source, and so may have rules that apply to none of these items.
    #[serde(skip)]
    pub is_recode_inherited: bool,
}

/// The value of one entry of `recode`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline, description = "")]
pub enum RecodeEntry {
    /// The new code, where the entry's key is a code.
    Target(String),
    /// A map from codes to new codes, where the entry's key names items.
    ByItem(IndexMap<String, String>),
}

impl<'de> Deserialize<'de> for RecodeEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match ListOrMap::<Vec<String>, _>::deserialize(deserializer)? {
            ListOrMap::Map(rules) => Ok(Self::ByItem(rules)),
            ListOrMap::List(mut targets) if targets.len() == 1 => Ok(Self::Target(targets.remove(0))),
            ListOrMap::List(_) => Err(D::Error::custom("Expected one code, or a map from codes to codes.")),
        }
    }
}

/// The options of one grouping.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GroupOptions {
    /// The column name, if it differs from the name of the grouping.
    pub column: Option<String>,
    /// The code or label of the reference group. With ten or more groups, the default is the largest.
    pub reference: Option<String>,
    /// A label for each code. Codes with the same label form one group.
    pub labels: IndexMap<String, String>,
    /// The missing-value codes of this column. The items' missing-value codes do not apply here.
    pub missing: Option<Vec<String>>,
    /// The codes or labels to include. Every other value is treated as missing and appears in no output.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// Splits a numeric column into groups coded 0, 1, ... A value equal to a cutpoint is in the upper group.
    pub cut: Vec<f64>,
    /// Uses a numeric column as a continuous covariate.
    pub continuous: bool,
    /// Crosses these other groupings. The default reference is the combination of their reference groups.
    pub columns: Vec<String>,
    /// Whether a repeated id means the same person in several groups. Set `false` if the ids restart in each group.
    pub paired: Option<bool>,
}

/// A filter's conditions on one column.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FilterBounds {
    /// The inclusive lower bound.
    pub min: Option<f64>,
    /// The inclusive upper bound.
    pub max: Option<f64>,
    /// The values to exclude.
    pub not: Vec<String>,
    /// The missing-value codes, whose rows are excluded. `[]` declares that a value such as 999 is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
}

/// The columns of a file in long format, with one row per response.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LongFormat {
    /// The column of person ids.
    pub person: String,
    /// The column of item names.
    pub item: String,
    /// The column of responses.
    pub answer: String,
    /// The column of times, if the persons were measured repeatedly.
    pub time: Option<String>,
}

/// An option that is either a list or a map. Unlike serde's untagged enums, it preserves the deserialisation error.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline, description = "")]
pub enum ListOrMap<L, M> {
    /// Written as a list.
    List(L),
    /// Written as a map.
    Map(M),
}

impl<L: Default, M> Default for ListOrMap<L, M> {
    fn default() -> Self {
        Self::List(L::default())
    }
}

impl<'de, L: Deserialize<'de>, M: Deserialize<'de>> Deserialize<'de> for ListOrMap<L, M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMapVisitor<L, M>(PhantomData<(L, M)>);
        impl<'de, L: Deserialize<'de>, M: Deserialize<'de>> Visitor<'de> for ListOrMapVisitor<L, M> {
            type Value = ListOrMap<L, M>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list or a map")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                L::deserialize(SeqAccessDeserializer::new(list)).map(ListOrMap::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                M::deserialize(MapAccessDeserializer::new(map)).map(ListOrMap::Map)
            }
        }
        deserializer.deserialize_seq(ListOrMapVisitor(PhantomData))
    }
}
