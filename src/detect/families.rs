//! Groups columns that may be one scale by their names, labels and positions.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::format::{CandidateItem, FormatKind};
use super::pooling::infer_formats_jointly;
use super::profile::ColumnProfile;
use crate::data::column_roles::{ColumnRole, is_listed, split_words};

/// The minimum number of items in a proposed scale.
pub(super) const MIN_ITEMS: usize = 3;
/// Stems that questionnaires use for all their columns, regardless of content.
const GENERIC_STEMS: &str = "q qu qid question i it itm item items v var x y u col p";
/// Parts of a name that indicate the measurement occasion.
const OCCASION_WORDS: &str = "pre post baseline bl followup fu retest";
const NUMBERED_OCCASION_WORDS: &str = "t w wave time visit fu";

/// The evidence that the columns of a family measure the same trait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FamilyEvidence {
    /// Numbered names with an instrument's stem, such as phq1 to phq9.
    InstrumentStem,
    /// Numbered names with a generic stem, such as q1 to q20.
    GenericStem,
    /// Only a similar response format, with a common prefix or adjacent positions.
    Format,
}

/// Columns that may form one or more scales.
pub(super) struct ColumnFamily<'a> {
    /// The common part of the names, which may be empty.
    pub stem: String,
    pub evidence: FamilyEvidence,
    /// The columns in file order.
    pub members: Vec<CandidateItem<'a>>,
}

/// The families among `candidate_profiles`, in the order of their first columns.
pub(super) fn find_families<'a>(mut candidate_profiles: Vec<&'a ColumnProfile<'a>>) -> Vec<ColumnFamily<'a>> {
    candidate_profiles.retain(|profile| !profile.values.is_empty() && profile.role != Some(ColumnRole::Checkbox));
    let mut families = find_numbered_families(&candidate_profiles);
    let assigned_indices: HashSet<usize> =
        families.iter().flat_map(|family| &family.members).map(|member| member.profile.index).collect();
    let remaining_columns = candidate_profiles.into_iter().filter(|profile| !assigned_indices.contains(&profile.index));
    let remaining_columns =
        remaining_columns.filter_map(|profile| Some(CandidateItem { profile, format: profile.format.clone()? }));
    families.extend(find_format_families(remaining_columns.collect()));
    families.sort_by_key(|family| family.members[0].profile.index);
    families
}

fn group_by_key<T, K: std::hash::Hash + Eq>(items: impl IntoIterator<Item = (K, T)>) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}

/// A numbered name's stem before its last number, and its occasion: `("phq", "t2")` for `phq3_t2`.
fn parse_numbered_name(name: &str) -> Option<(String, String)> {
    let name = name.to_lowercase();
    let is_occasion = |part: &&str| {
        let word = part.trim_end_matches(|character: char| character.is_ascii_digit());
        is_listed(word, if word.len() < part.len() { NUMBERED_OCCASION_WORDS } else { OCCASION_WORDS })
    };
    // A number in a wording, as in "past 7 days", is not an item number.
    let name = name.split_once(['[', ':', '?']).map_or(name.as_str(), |(code, _)| code);
    let name = if split_words(name).len() > 4 { name.split(' ').next()? } else { name };
    let (occasion, other_parts): (Vec<&str>, Vec<&str>) = name.split(['_', '.']).partition(is_occasion);
    let other_parts = other_parts.join("_");
    let (name, occasion) = match other_parts.contains(|character: char| character.is_ascii_digit()) {
        true => (other_parts.as_str(), occasion.join("_")),
        false => (name, String::new()),
    };
    let stem = name[..name.rfind(|character: char| character.is_ascii_digit())?]
        .trim_end_matches(|character: char| character.is_ascii_digit());
    Some((stem.to_owned(), occasion))
}

/// A name such as `Q5a` or `Q5_a` without its final letter.
fn find_lettered_block(name: &str) -> Option<&str> {
    let block = name.strip_suffix(|character: char| character.is_ascii_alphabetic())?.trim_end_matches('_');
    block.ends_with(|character: char| character.is_ascii_digit()).then_some(block)
}

/// Assigns a common stem to short series of dichotomous items, such as MA1 to MA4 and MB1 to MB4, which are the
/// testlets of one test.
fn join_testlets<'a>(
    mut parsed_names: Vec<((String, String), &'a ColumnProfile<'a>)>,
) -> Vec<((String, String), &'a ColumnProfile<'a>)> {
    const MAX_TESTLET_SIZE: usize = 6;
    let is_scored = |profile: &ColumnProfile| {
        profile.format.as_ref().is_some_and(|format| format.categories.iter().map(|(_, name)| name).eq(["0", "1"]))
    };
    let by_stem = parsed_names.iter().map(|((stem, _), profile)| (stem.clone(), *profile)).into_group_map();
    let is_testlet = |stem: &str, profiles: &[&ColumnProfile]| {
        (1..=2).contains(&stem.len())
            && !is_generic(stem)
            && profiles.len() <= MAX_TESTLET_SIZE
            && profiles.iter().all(|profile| is_scored(profile))
    };
    let testlets: HashSet<&String> =
        by_stem.iter().filter(|(stem, profiles)| is_testlet(stem, profiles)).map(|(stem, _)| stem).collect();
    if testlets.len() >= 3 {
        parsed_names
            .iter_mut()
            .filter(|((stem, _), _)| testlets.contains(stem))
            .for_each(|((stem, _), _)| "test".clone_into(stem));
    }
    parsed_names
}

fn is_generic(stem: &str) -> bool {
    split_words(stem).iter().all(|word| is_listed(word, GENERIC_STEMS))
}

fn find_numbered_families<'a>(profiles: &[&'a ColumnProfile<'a>]) -> Vec<ColumnFamily<'a>> {
    let parsed_names = profiles.iter().filter_map(|&profile| Some((parse_numbered_name(profile.name())?, profile)));
    let by_pattern =
        group_by_key(join_testlets(parsed_names.collect()).into_iter().map(|((stem, occasion), profile)| {
            let pattern = stem
                .chars()
                .map(|character| if character.is_ascii_digit() { '#' } else { character })
                .dedup()
                .collect::<String>();
            ((pattern, occasion), (stem, profile))
        }));
    let mut families = Vec::new();
    for ((pattern, occasion), members) in by_pattern {
        let is_generic = is_generic(&pattern);
        let evidence = if is_generic { FamilyEvidence::GenericStem } else { FamilyEvidence::InstrumentStem };
        // In R055Q01 the first number identifies a testlet; in Q2_1 and ST26Q01 it identifies a separate scale.
        let count_categories = |profile: &ColumnProfile| profile.format.as_ref().map(|format| format.categories.len());
        let has_testlets = pattern.contains('#')
            && !is_generic
            && members.iter().all(|(_, profile)| count_categories(profile) < Some(4));
        let common_stem = pattern.split('#').next().unwrap_or_default();
        let has_single_stem = members.iter().map(|(stem, _)| stem).all_equal();
        // In Q5a to Q5f and Q6a to Q6d, each number identifies a separate scale.
        let block_sizes = members.iter().filter_map(|(_, profile)| find_lettered_block(profile.name())).counts();
        let is_lettered =
            3 * block_sizes.values().filter(|&&size| size >= MIN_ITEMS).sum::<usize>() >= 2 * members.len();
        let by_stem = members.into_iter().map(|(stem, profile)| match find_lettered_block(profile.name()) {
            Some(block) if is_lettered => (block.to_lowercase(), profile),
            _ if has_testlets && !has_single_stem => (common_stem.to_owned(), profile),
            _ => (stem, profile),
        });
        for (stem, profiles) in group_by_key(by_stem) {
            let stem = format!("{stem} {occasion}");
            let by_kind = group_by_key(infer_formats_jointly(&profiles).into_iter().map(|member| {
                // Columns of unordered text options form a scale only if they have the same options.
                let words = (member.format.kind == FormatKind::UnorderedOptions)
                    .then(|| member.format.categories.iter().map(|(_, name)| name.clone()).collect_vec());
                ((member.format.is_ordered(), words), member)
            }));
            let groups = by_kind.into_values().filter(|members| members.len() >= MIN_ITEMS);
            families.extend(groups.map(|members| ColumnFamily { stem: stem.clone(), evidence, members }));
        }
    }
    families
}

/// The part of a name or label that is common to a block of items: `ext` in `ext_talkative`, and the question in
/// `How often? [row]` and `How often? - row`.
fn find_prefix(text: &str) -> Option<&str> {
    let separators: &[&str] = if text.contains(' ') { &[" [", " - "] } else { &["_", "."] };
    separators.iter().find_map(|separator| Some(text.split_once(separator)?.0))
}

fn find_format_families<'a>(candidates: Vec<CandidateItem<'a>>) -> Vec<ColumnFamily<'a>> {
    let get_prefix = |candidate: &CandidateItem<'a>| {
        let label = candidate.profile.column.label.as_deref().filter(|label| label.contains(' '));
        find_prefix(candidate.profile.name()).or_else(|| find_prefix(label?))
    };
    let prefix_counts = candidates.iter().filter_map(get_prefix).counts();
    let by_prefix = group_by_key(candidates.into_iter().map(|candidate| {
        (get_prefix(&candidate).filter(|prefix| prefix_counts[prefix] >= MIN_ITEMS).unwrap_or_default(), candidate)
    }));
    let mut families = Vec::new();
    for (prefix, candidates) in by_prefix {
        // A skewed item's format may differ from its neighbour's, so it is compared with a block's last three items.
        let mut blocks: Vec<Vec<CandidateItem>> = Vec::new();
        for candidate in candidates {
            let is_similar = |block: &&mut Vec<CandidateItem>| {
                block.iter().rev().take(3).any(|member| member.format.is_similar(&candidate.format))
            };
            // One column of another format, such as an attention check, does not end a block.
            let is_interrupted =
                blocks.last().is_some_and(|block| block.len() == 1) && candidate.format.categories.len() > 2;
            match blocks.iter_mut().rev().take(1 + usize::from(is_interrupted)).find(is_similar) {
                Some(block) => block.push(candidate),
                None => blocks.push(vec![candidate]),
            }
        }
        families.extend(blocks.into_iter().filter(|block| block.len() >= MIN_ITEMS).map(|block| ColumnFamily {
            stem: prefix.to_owned(),
            evidence: FamilyEvidence::Format,
            members: infer_formats_jointly(&block.iter().map(|member| member.profile).collect_vec()),
        }));
    }
    families
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbered_name_is_parsed_into_stem_and_occasion() {
        for (name, expected) in [
            ("PHQ9_3", Some(("phq9_", ""))),
            ("bdi_12_sadness", Some(("bdi_", ""))),
            ("phq3_t2", Some(("phq", "t2"))),
            ("pre.gad7", Some(("gad", "pre"))),
            ("T14", Some(("t", ""))),
            ("In the past 7 days I felt tense", None),
            ("worried", None),
        ] {
            let expected = expected.map(|(stem, occasion)| (stem.to_owned(), occasion.to_owned()));
            assert_eq!(parse_numbered_name(name), expected, "{name}");
        }
    }
}
