//! Detects items that are a function of another item. Such a pair would dominate the latent trait.

use itertools::Itertools;

use crate::data::{MISSING, Note, Responses, count_byte};
use crate::models::EstimationStatus;

/// The minimum number of non-modal responses of a duplicate. Rarely endorsed items can agree on fewer by coincidence.
const MIN_NON_MODAL_COUNT: usize = 20;

/// The number of persons in a chunk. A vectorised check skips a chunk in which no person responded to both items, as is
/// common in booklet designs.
const CHUNK_SIZE: usize = 32;

/// The columns to exclude, each with its note. If two items determine each other, the one with fewer responses is
/// excluded, or else the later one.
pub(super) fn find_duplicates(responses: &Responses) -> Vec<(usize, Note)> {
    let columns = 0..responses.items().len();
    let missing_counts =
        columns.clone().map(|column| count_byte(responses.item_responses(column), MISSING)).collect_vec();
    let order = columns.clone().sorted_by_key(|&column| missing_counts[column]).collect_vec();
    let masks = columns.map(|column| compare_adjacent_persons(responses.item_responses(column))).collect_vec();
    // Two persons who agree on `source` and differ on `derived` disprove a functional relation. This constant-time
    // check rejects nearly every pair.
    let is_possible = |source: usize, derived: usize| masks[source].equal & masks[derived].different == 0;
    let mut duplicates: Vec<(usize, Note)> = Vec::new();
    for (index, &later) in order.iter().enumerate() {
        let candidates =
            order[..index].iter().filter(|&&earlier| is_possible(earlier, later) | is_possible(later, earlier));
        for (source, derived) in candidates.flat_map(|&earlier| [(earlier, later), (later, earlier)]) {
            if is_possible(source, derived)
                && let Some(relation) = describe_relation(responses, source, derived)
                && duplicates.iter().all(|(column, _)| ![source, derived].contains(column))
            {
                let [source_name, name] = [source, derived].map(|column| &responses.items()[column].name);
                let text = format!(
                    "{name} is {relation} of {source_name}, so {name} is excluded. Correct the column, or remove it \
                     from `items`."
                );
                duplicates.push((derived, Note::for_item(name, EstimationStatus::Duplicate, text)));
            }
        }
    }
    duplicates
}

/// One bit for each of the first 64 pairs of adjacent persons. Both bits are clear if either response is missing.
#[derive(Default)]
struct AdjacentPairMasks {
    equal: u64,
    different: u64,
}

fn compare_adjacent_persons(responses: &[u8]) -> AdjacentPairMasks {
    let mut masks = AdjacentPairMasks::default();
    for (bit, &[first, second]) in responses.array_windows().take(64).enumerate() {
        let is_observed = (first != MISSING) & (second != MISSING);
        masks.equal |= u64::from(is_observed & (first == second)) << bit;
        masks.different |= u64::from(is_observed & (first != second)) << bit;
    }
    masks
}

/// A noun phrase for the relation, if `derived` is a function of `source` among the persons who responded to both.
fn describe_relation(responses: &Responses, source: usize, derived: usize) -> Option<&'static str> {
    let is_observed = |(input, output): (&u8, &u8)| (*input != MISSING) & (*output != MISSING);
    let [source_chunks, derived_chunks] =
        [source, derived].map(|column| responses.item_responses(column).chunks(CHUNK_SIZE));
    let pairs = source_chunks
        .zip(derived_chunks)
        .map(|(inputs, outputs)| inputs.iter().zip(outputs))
        .filter(|pairs| pairs.clone().fold(false, |any, pair| any | is_observed(pair)))
        .flatten()
        .filter(|&pair| is_observed(pair));
    let mut mapping = [MISSING; 256];
    for (&input, &output) in pairs.clone() {
        let expected = std::mem::replace(&mut mapping[usize::from(input)], output);
        if expected != MISSING && expected != output {
            return None;
        }
    }
    let counts = pairs.counts_by(|(_, output)| *output);
    if counts.values().sum::<usize>() - counts.values().max()? < MIN_NON_MODAL_COUNT {
        return None;
    }
    let iter_outputs = || mapping.iter().filter(|&&output| output != MISSING);
    Some(if iter_outputs().is_sorted_by(|left, right| left < right) {
        "a copy"
    } else if iter_outputs().is_sorted_by(|left, right| left > right) {
        "a reverse-coded copy"
    } else {
        "a recoding"
    })
}
