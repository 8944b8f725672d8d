//! Infers a survey design from the columns' names and labels, and from the weight that an SPSS file declares.

use itertools::Itertools;

use super::profile::ColumnProfile;
use crate::data::column_roles::{is_listed, split_words};
use crate::data::names::{self, quote_text};
use crate::data::{CellValue, RawTable, ReplicateOptions, ReplicationMethod, SurveyOptions};

/// The final person weights of TIMSS, PISA, NHANES and the ESS, whose files also have other weights.
const PREFERRED_WEIGHTS: [&str; 5] = ["totwgt", "fstuwt", "wtmec", "anweight", "pspwght"];
/// Words that identify a weight as a sampling weight.
const SAMPLING_WORDS: &str = "sampling sample survey design final analysis person student population";
/// Words that identify a weight as a body weight.
const BODY_WORDS: &str = "kg kgs kilograms lb lbs pounds grams birth birthwt body bodywt bmi bmxwt gain loss";
/// The names of sampling units, the most inclusive first.
const CLUSTER_NAMES: &str =
    "cluster school schoolid idschool cntschid schid hospital clinic site centre center village classroom class";
/// Words that may accompany the name of a sampling unit.
const IDENTIFIER_WORDS: &str = "id code no nr num number name";

/// A column with fewer values than this is a grouping rather than a cluster.
const MIN_CLUSTER_COUNT: usize = 10;
const MIN_REPLICATE_COUNT: usize = 10;
/// A design column is not proposed if it is missing for a larger proportion of the persons.
const MAX_MISSING_PROPORTION: f64 = 0.2;

/// A proposed survey design.
#[derive(Default)]
pub struct SurveyProposal {
    /// The keys under `survey`.
    pub options: SurveyOptions,
    /// The indices of all columns that it uses.
    pub(super) column_indices: Vec<usize>,
}

/// Proposes a design from `profiles`, which are the columns without another role. Appends any warnings to `notes`.
pub(super) fn propose_survey(
    profiles: &[&ColumnProfile],
    table: &RawTable,
    declared_weight: Option<&str>,
    notes: &mut Vec<String>,
) -> SurveyProposal {
    let profiles = profiles.iter().copied().filter(|profile| table.find_column(profile.name()).is_ok()).collect_vec();
    let replicates = find_replicate_weights(&profiles);
    let is_weight = |profile: &&ColumnProfile| {
        replicates.iter().all(|replicate| replicate.index != profile.index)
            && declared_weight.map_or_else(|| is_sampling_weight(profile, table), |name| name == profile.name())
    };
    let get_rank = |profile: &&ColumnProfile| {
        let name = profile.name().to_lowercase();
        PREFERRED_WEIGHTS.iter().position(|preferred| name.contains(preferred)).unwrap_or(PREFERRED_WEIGHTS.len())
    };
    let weights = profiles.iter().copied().filter(is_weight).sorted_by_key(get_rank).collect_vec();
    if let [_, others @ ..] = &weights[..]
        && !others.is_empty()
    {
        let others = names::format_names(others.iter().map(|profile| profile.name()));
        notes.push(format!(
            "The file has other weights ({others}). Use the one that its documentation prescribes for these items."
        ));
    }

    let mut proposal = SurveyProposal::default();
    proposal.options.weights = proposal.select_column(weights.first().copied(), notes);
    let find_column = |is_match: &dyn Fn(&str) -> bool| {
        profiles.iter().copied().find(|profile| list_words(profile).iter().any(|word| is_match(word)))
    };
    if let (Some(_), Some(&weight), Some(first), Some(last)) =
        (&proposal.options.weights, weights.first(), replicates.first(), replicates.last())
    {
        proposal.column_indices.extend(replicates.iter().map(|profile| profile.index));
        let weights = vec![format!("{}..{}", first.name(), last.name())];
        proposal.options.replicates = Some(ReplicateOptions { weights, ..infer_method(table, weight, first) });
    } else if let [zones @ Some(_), halves @ Some(_)] =
        ["jkzone", "jkrep"].map(|name| find_column(&|word| word == name))
    {
        let [zones, halves] = [zones, halves].map(|profile| proposal.select_column(profile, notes));
        let options = ReplicateOptions::new(ReplicationMethod::PairedJackknife);
        proposal.options.replicates =
            (zones.is_some() && halves.is_some()).then_some(ReplicateOptions { zones, halves, ..options });
    } else {
        let is_stratum =
            |word: &str| ["stratum", "strata", "vstra", "vstrat", "ststr"].iter().any(|suffix| word.ends_with(suffix));
        let strata = find_column(&is_stratum).filter(|profile| has_repeated_values(profile));
        proposal.options.strata = proposal.select_column(strata, notes).into_iter().collect();
        let clusters = find_column(&|word| word.ends_with("psu")).or_else(|| find_named_cluster(&profiles));
        proposal.options.clusters =
            proposal.select_column(clusters.filter(|profile| has_repeated_values(profile)), notes);
    }
    proposal
}

impl SurveyProposal {
    /// Returns the name of the column of `profile` and records its use, unless too many of its values are missing.
    fn select_column(&mut self, profile: Option<&ColumnProfile>, notes: &mut Vec<String>) -> Option<String> {
        let profile = profile?;
        let column = profile.column;
        let missing_count = profile.count_rows(|text| column.is_missing(&CellValue::new(text), &[]));
        if missing_count as f64 > MAX_MISSING_PROPORTION * column.value_counts().iter().sum::<usize>() as f64 {
            let name = quote_text(&column.name);
            notes.push(format!(
                "{name} may belong under `survey`, but it is missing for {missing_count} persons, so it is not used."
            ));
            return None;
        }
        self.options.exclude_incomplete |= missing_count > 0;
        self.column_indices.push(profile.index);
        Some(column.name.clone())
    }
}

/// The words of a column's name and of its label.
fn list_words(profile: &ColumnProfile) -> Vec<String> {
    [profile.name()].into_iter().chain(profile.column.label.as_deref()).flat_map(split_words).collect()
}

/// Whether `word` abbreviates or contains "weight", as in `perwt` and `WTMEC2YR`.
fn is_weight_word(word: &str) -> bool {
    ["weight", "wgt", "wght"].iter().any(|part| word.contains(part)) || word.starts_with("wt") || word.ends_with("wt")
}

fn has_repeated_values(profile: &ColumnProfile) -> bool {
    let counts = profile.column.value_counts();
    counts.len() > 1 && 2 * counts.len() <= counts.iter().sum()
}

/// A bare `weight` may contain body weights. They have few decimals, and vary little around 30 to 300.
fn is_sampling_weight(profile: &ColumnProfile, table: &RawTable) -> bool {
    let words = list_words(profile);
    if !words.iter().any(|word| is_weight_word(word)) || words.iter().any(|word| is_listed(word, BODY_WORDS)) {
        return false;
    }
    let Ok(mut numbers) = table.parse_numbers(profile.column, &[]) else { return false };
    numbers.retain(|&number| number > 0.0);
    numbers.sort_unstable_by(f64::total_cmp);
    if numbers.iter().dedup().count() < 2 {
        return false;
    }
    let name_words = split_words(profile.name());
    let has_weight_name = name_words.iter().any(|word| is_weight_word(word));
    let has_decimals = numbers.iter().any(|number| (number * 10.0 - (number * 10.0).round()).abs() > 1e-3);
    if words.iter().any(|word| is_listed(word, SAMPLING_WORDS)) {
        return has_weight_name || has_decimals;
    }
    let [low, median, high] = [1, 5, 9].map(|decile| numbers[numbers.len() * decile / 10]);
    let resembles_body_weight = (30.0..300.0).contains(&median) && high < 3.0 * low;
    // Small integers are more likely the responses to a question on weight.
    has_weight_name && !resembles_body_weight && (has_decimals || median > 10.0 && name_words != ["weight"])
}

/// The longest series of numbered columns whose name suggests replicate weights.
fn find_replicate_weights<'a>(profiles: &[&'a ColumnProfile<'a>]) -> Vec<&'a ColumnProfile<'a>> {
    let get_prefix =
        |profile: &ColumnProfile| names::split_numeric_suffix(profile.name()).map(|(prefix, _)| prefix.to_lowercase());
    let is_replicate_prefix = |prefix: &String| {
        split_words(prefix).iter().any(|word| is_weight_word(word) || is_listed(word, "repw brr fstr"))
    };
    let series = profiles.chunk_by(|left, right| get_prefix(left) == get_prefix(right));
    let series = series.filter(|series| {
        series.len() >= MIN_REPLICATE_COUNT && get_prefix(series[0]).as_ref().is_some_and(is_replicate_prefix)
    });
    series.max_by_key(|series| series.len()).unwrap_or_default().to_vec()
}

/// A BRR replicate changes most weights, by a root mean square of 1 minus Fay's factor. A jackknife replicate changes
/// few, and doubles some of them only if it is paired.
fn infer_method(table: &RawTable, weight: &ColumnProfile, replicate: &ColumnProfile) -> ReplicateOptions {
    let [weights, replicate_weights] =
        [weight, replicate].map(|profile| table.parse_numbers(profile.column, &[]).unwrap_or_default());
    let changes = replicate_weights.iter().zip(weights).map(|(replicate, weight)| replicate / weight - 1.0);
    let changes = changes.filter(|change| change.is_finite()).collect_vec();
    if 3 * changes.iter().filter(|change| change.abs() > 0.15).count() > changes.len() {
        let root_mean_square =
            (changes.iter().map(|change| change * change).sum::<f64>() / changes.len() as f64).sqrt();
        let fay = Some((10.0 * (1.0 - root_mean_square)).round() / 10.0).filter(|&fay| fay > 0.0);
        return ReplicateOptions { fay, ..ReplicateOptions::new(ReplicationMethod::Brr) };
    }
    let is_paired = changes.iter().any(|&change| change > 0.7);
    ReplicateOptions::new(if is_paired { ReplicationMethod::PairedJackknife } else { ReplicationMethod::Jackknife })
}

/// A column such as `school` or `site_id`, but not `school_type`.
fn find_named_cluster<'a>(profiles: &[&'a ColumnProfile<'a>]) -> Option<&'a ColumnProfile<'a>> {
    CLUSTER_NAMES.split_whitespace().find_map(|name| {
        profiles.iter().copied().find(|profile| {
            let words = split_words(profile.name()).into_iter().filter(|word| !is_listed(word, IDENTIFIER_WORDS));
            words.eq([name]) && profile.column.value_counts().len() >= MIN_CLUSTER_COUNT
        })
    })
}
