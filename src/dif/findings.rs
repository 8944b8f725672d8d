//! The output of a DIF method.

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EffectMeasure, ItemIndex, TestStatistic};
use crate::data::Note;
use crate::models::EstimationStatus;

/// The type of DIF that a test detects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hypothesis {
    /// Any difference between the groups' item parameters.
    Any,
    /// One group has a higher expected score at every trait level.
    Uniform,
    /// The item's discrimination differs between groups.
    Nonuniform,
}

impl Hypothesis {
    /// All hypotheses, in table order.
    pub const ALL: [Self; 3] = [Self::Any, Self::Uniform, Self::Nonuniform];

    /// The value in the `hypothesis` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Uniform => "uniform",
            Self::Nonuniform => "nonuniform",
        }
    }

    /// The inverse of [`Self::as_str`].
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hypothesis| hypothesis.as_str() == name)
    }
}

/// The test of one hypothesis on one item.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ItemTestResult<I = ItemIndex> {
    /// The item.
    pub item: I,
    /// The hypothesis.
    pub hypothesis: Hypothesis,
    /// The statistic, or the cause of its absence.
    pub statistic: Result<TestStatistic, EstimationStatus>,
}

impl<I> ItemTestResult<I> {
    /// The same result with `item` as its index.
    pub fn with_item<J>(self, item: J) -> ItemTestResult<J> {
        ItemTestResult { item, hypothesis: self.hypothesis, statistic: self.statistic }
    }
}

/// An item's DIF in one interval of a continuous variable.
#[derive(Clone, Copy, Debug)]
pub struct TrendPoint<I = ItemIndex> {
    /// The item.
    pub item: I,
    /// The variable's mean in the interval.
    pub value: f64,
    /// The expected item score minus that of all persons, at the same trait level.
    pub difference: f64,
    /// Its standard error.
    pub se: f64,
}

/// A method's test results, effect measures and notes.
#[derive(Clone, Debug)]
pub struct Findings<I = ItemIndex> {
    /// The test results, grouped by item.
    pub results: Vec<ItemTestResult<I>>,
    /// The effect measures.
    pub measures: Vec<EffectMeasure<I>>,
    /// The items' DIF along a continuous variable.
    pub trends: Vec<TrendPoint<I>>,
    /// Notes for the report.
    pub notes: Vec<Note>,
}

impl<I> Default for Findings<I> {
    fn default() -> Self {
        Self { results: Vec::new(), measures: Vec::new(), trends: Vec::new(), notes: Vec::new() }
    }
}

impl<I: Copy> Findings<I> {
    /// Findings in which every one of `hypotheses` on every one of `items` failed with `status`.
    pub fn from_failure(items: &[I], hypotheses: &[Hypothesis], status: EstimationStatus) -> Self {
        let create_result = |(&item, &hypothesis)| ItemTestResult { item, hypothesis, statistic: Err(status) };
        Self { results: itertools::iproduct!(items, hypotheses).map(create_result).collect(), ..Self::default() }
    }

    /// Appends a test result.
    pub fn push(&mut self, item: I, hypothesis: Hypothesis, statistic: Result<TestStatistic, EstimationStatus>) {
        self.results.push(ItemTestResult { item, hypothesis, statistic });
    }

    /// Converts every item index by `map_item`, and replaces every group index by its entry in `group_map`.
    pub(super) fn reindex<J>(self, map_item: &dyn Fn(I) -> J, group_map: &[usize]) -> Findings<J> {
        let map_group = |group: Option<usize>| group.map(|group| group_map[group]);
        let map_result = |mut result: ItemTestResult<I>| {
            if let Ok(statistic) = &mut result.statistic {
                statistic.higher_group = map_group(statistic.higher_group);
            }
            result.with_item(map_item(result.item))
        };
        let map_measure = |EffectMeasure { item, kind, value, group, interval, cutoff }: EffectMeasure<I>| {
            EffectMeasure { item: item.map(map_item), kind, value, group: map_group(group), interval, cutoff }
        };
        let map_point =
            |TrendPoint { item, value, difference, se }| TrendPoint { item: map_item(item), value, difference, se };
        Findings {
            trends: self.trends.into_iter().map(map_point).collect(),
            results: self.results.into_iter().map(map_result).collect(),
            measures: self.measures.into_iter().map(map_measure).collect(),
            notes: self.notes,
        }
    }

    /// The most frequent status among the failed tests, or `NotTested` if none failed.
    pub fn find_most_frequent_failure(&self) -> EstimationStatus {
        find_most_frequent_status(self.results.iter().filter_map(|result| result.statistic.err()).collect())
            .unwrap_or(EstimationStatus::NotTested)
    }

    /// Each item with its result for `hypothesis`.
    pub fn of(&self, hypothesis: Hypothesis) -> impl Iterator<Item = (I, Result<TestStatistic, EstimationStatus>)> {
        self.results
            .iter()
            .filter(move |result| result.hypothesis == hypothesis)
            .map(|result| (result.item, result.statistic))
    }
}

/// Concatenates findings in iteration order.
impl<I> FromIterator<Findings<I>> for Findings<I> {
    fn from_iter<T: IntoIterator<Item = Self>>(parts: T) -> Self {
        parts.into_iter().fold(Self::default(), |mut combined, part| {
            combined.results.extend(part.results);
            combined.measures.extend(part.measures);
            combined.trends.extend(part.trends);
            combined.notes.extend(part.notes);
            combined
        })
    }
}

/// Concatenates findings in iteration order.
impl<I: Send> FromParallelIterator<Findings<I>> for Findings<I> {
    fn from_par_iter<T: IntoParallelIterator<Item = Self>>(parts: T) -> Self {
        Vec::from_par_iter(parts).into_iter().collect()
    }
}

/// The mode of `statuses`. A tie is resolved in favour of the later variant.
pub(super) fn find_most_frequent_status(statuses: Vec<EstimationStatus>) -> Option<EstimationStatus> {
    statuses.into_iter().sorted().dedup_with_count().max().map(|(_, status)| status)
}
