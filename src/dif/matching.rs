//! Matching of persons on a sum score, for the observed-score methods.
//!
//! Sum scores on different booklets are not comparable, so persons are matched within a booklet, and the comparisons
//! are pooled (Allen & Donoghue 1996).

use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, MinMaxResult};
use rayon::prelude::*;

use super::booklets::BookletAssignment;
use super::score_tables::{TableEntry, Tabulation};
use super::{Comparison, Findings, Hypothesis, ItemIndex};
use crate::data::{MISSING, Note, NoteKind};
use crate::models::EstimationStatus;

/// The sum scores on an anchor.
pub(super) struct SumScoreMatching<'a> {
    comparison: &'a Comparison,
    pub booklets: Arc<BookletAssignment>,
    /// The items in the sum: the anchor excluding negatively keyed items.
    pub items: Vec<ItemIndex>,
    /// For each group, the persons who responded to all of `items` that are in their booklet.
    pub complete_cases: Vec<Vec<u32>>,
    /// Each person's sum score. It is valid only for the persons in `complete_cases`.
    pub sum_scores: Vec<u32>,
}

/// Whether the matching score includes the studied item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StudiedItemScoring {
    Included,
    Excluded,
}

/// One person's matching score and response to the studied item.
pub(super) struct MatchedResponse {
    pub person: usize,
    pub group: usize,
    pub booklet: usize,
    pub score: usize,
    pub category: usize,
}

impl<'a> SumScoreMatching<'a> {
    pub fn new(comparison: &'a Comparison, anchor: &[ItemIndex]) -> Self {
        Self::with_booklets(comparison, anchor, comparison.find_booklets())
    }

    pub fn with_booklets(comparison: &'a Comparison, anchor: &[ItemIndex], booklets: Arc<BookletAssignment>) -> Self {
        let negatively_keyed = comparison.find_negatively_keyed_items();
        let items = anchor.iter().copied().filter(|item| !negatively_keyed.contains(item)).collect_vec();
        let person_count = comparison.person_count();
        let (mut sum_scores, mut response_counts) = (vec![0; person_count], vec![0u16; person_count]);
        for &item in &items {
            for ((sum, count), &response) in
                sum_scores.iter_mut().zip(&mut response_counts).zip(comparison.item_responses(item))
            {
                let is_observed = response != MISSING;
                (*sum, *count) = (*sum + u32::from(response) * u32::from(is_observed), *count + u16::from(is_observed));
            }
        }
        let count_items = |booklet| items.iter().filter(|&&item| booklets.contains(booklet, item)).count() as u16;
        let item_counts = (0..booklets.len()).map(count_items).collect_vec();
        let is_complete = |&person: &u32| {
            response_counts[person as usize] == item_counts[usize::from(booklets.person_booklets[person as usize])]
        };
        let select_complete_cases = |persons: &Vec<u32>| persons.iter().copied().filter(is_complete).collect();
        let complete_cases = comparison.group_members.iter().map(select_complete_cases).collect();
        Self { comparison, booklets, items, complete_cases, sum_scores }
    }

    /// The items of the sum that are in `booklet`.
    pub fn iter_items(&self, booklet: usize) -> impl Iterator<Item = ItemIndex> + Clone {
        self.items.iter().copied().filter(move |&item| self.booklets.contains(booklet, item))
    }

    /// For each booklet, its score levels in the table of `item`. It has none unless it contains `item` and another
    /// item of the sum.
    pub fn list_booklet_levels(&self, item: ItemIndex) -> Vec<Range<usize>> {
        let get_max_score = |item: ItemIndex| self.comparison.responses.category_count(item.index()) - 1;
        let mut level_count = 0;
        let list_levels = |booklet| {
            let start = level_count;
            if self.booklets.contains(booklet, item) && self.iter_items(booklet).any(|other| other != item) {
                level_count += self.iter_items(booklet).chain([item]).map(get_max_score).sum::<usize>() + 1;
            }
            start..level_count
        };
        (0..self.booklets.len()).map(list_levels).collect()
    }

    /// The non-missing responses to `item` of the persons who have a matching score.
    pub fn iter_responses(
        &self,
        item: ItemIndex,
        scoring: StudiedItemScoring,
    ) -> impl Iterator<Item = MatchedResponse> {
        let (responses, levels) = (self.comparison.item_responses(item), self.list_booklet_levels(item));
        let added_weight = usize::from(scoring == StudiedItemScoring::Included);
        let anchor_weight = usize::from(self.items.contains(&item));
        let matched = self.complete_cases.iter().enumerate().flat_map(move |(group, persons)| {
            let respondents =
                persons.iter().map(|&person| person as usize).filter(|&person| responses[person] != MISSING);
            respondents.map(move |person| {
                let (category, booklet) =
                    (usize::from(responses[person]), self.booklets.person_booklets[person].into());
                let score = self.sum_scores[person] as usize + added_weight * category - anchor_weight * category;
                MatchedResponse { person, group, booklet, score, category }
            })
        });
        matched.filter(move |matched| !levels[matched.booklet].is_empty())
    }

    /// Tabulates the responses to `item` by booklet, matching score and group.
    pub fn tabulate_responses(&self, item: ItemIndex, scoring: StudiedItemScoring) -> Tabulation<'a> {
        let levels = self.list_booklet_levels(item);
        let entries =
            self.iter_responses(item, scoring).map(|MatchedResponse { person, group, booklet, score, category }| {
                TableEntry { person, level: levels[booklet].start + score, group, category }
            });
        let category_count = self.comparison.responses.category_count(item.index());
        Tabulation::new(self.comparison, levels[levels.len() - 1].end, category_count, entries)
    }

    /// Calls `test_item` on each of the `studied` items that can be matched, and adds notes on the matching.
    pub fn test_items(
        &self,
        studied: &[ItemIndex],
        hypotheses: &[Hypothesis],
        test_item: &(dyn Fn(ItemIndex) -> Findings + Sync),
    ) -> Findings {
        let negatively_keyed = self.comparison.find_negatively_keyed_items();
        let test_if_matchable = |&item: &ItemIndex| {
            if negatively_keyed.contains(&item) {
                Findings::from_failure(&[item], hypotheses, EstimationStatus::NegativelyKeyed)
            } else if self.items.iter().all(|&other| other == item) {
                Findings::from_failure(&[item], hypotheses, EstimationStatus::NoAnchor)
            } else {
                test_item(item)
            }
        };
        let mut findings: Findings = studied.par_iter().map(test_if_matchable).collect();
        findings.notes.extend(self.describe_booklets().into_iter().chain(self.describe_exclusions(studied)));
        findings
    }

    fn describe_booklets(&self) -> Option<Note> {
        (self.booklets.len() > 1).then(|| {
            let persons = self.complete_cases.iter().flatten();
            let count = persons.map(|&person| self.booklets.person_booklets[person as usize]).unique().count();
            let text = format!("The missing responses form {count} booklets, and persons are matched within each.");
            Note::new(NoteKind::Booklets, text)
        })
    }

    fn describe_exclusions(&self, studied: &[ItemIndex]) -> Option<Note> {
        let person_count = self.comparison.person_count();
        let complete_count: usize = self.complete_cases.iter().map(Vec::len).sum();
        let count_excluded = |&item: &ItemIndex| {
            let response_count = self.comparison.count_responses(item);
            let count_matched = || self.iter_responses(item, StudiedItemScoring::Included).count();
            match self.booklets.len() {
                1 if response_count == person_count => person_count - complete_count,
                1 => person_count - count_matched(),
                _ => response_count - count_matched(),
            }
        };
        let text = format!(
            "A sum score requires a response to each of its items, so {} of {person_count} persons are excluded from \
             an item's test.",
            format_count_range(studied.iter().map(count_excluded))?
        );
        Some(Note::new(NoteKind::PersonsDropped, text))
    }
}

/// Formats the range of `counts` as "3" or "3 to 8". `None` if all counts are zero.
pub(super) fn format_count_range(counts: impl Iterator<Item = usize>) -> Option<String> {
    match counts.minmax() {
        MinMaxResult::NoElements | MinMaxResult::OneElement(0) | MinMaxResult::MinMax(_, 0) => None,
        MinMaxResult::MinMax(min, max) if min < max => Some(format!("{min} to {max}")),
        MinMaxResult::OneElement(count) | MinMaxResult::MinMax(_, count) => Some(count.to_string()),
    }
}
