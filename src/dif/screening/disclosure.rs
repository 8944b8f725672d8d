//! Statistical disclosure control: suppresses summaries that are based on too few persons.

use itertools::Itertools;

use crate::data::{CovariateValues, MIN_GROUP_SIZE, MIN_REPORTED_COUNT, Note, NoteKind, count_byte};
use crate::dif::ScreenedData;
use crate::dif::description::IntervalMean;
use crate::dif::screened_data::format_term_name;

/// Whether the `category_counts` of one item may be reported for a group of `person_count` persons.
pub fn can_report_counts(person_count: usize, category_counts: &[usize]) -> bool {
    let response_count: usize = category_counts.iter().sum();
    response_count == 0 || (person_count >= MIN_GROUP_SIZE && response_count >= MIN_REPORTED_COUNT)
}

/// Removes the `means` of fewer than `MIN_REPORTED_COUNT` persons. Further means are removed until the suppressed means
/// of each item and group together reach that count, because their sum follows from the group's category counts.
pub fn suppress_small_intervals(means: Vec<IntervalMean>) -> Vec<IntervalMean> {
    let mut is_reported = vec![true; means.len()];
    for mut indices in
        (0..means.len()).into_group_map_by(|&index| (means[index].item, means[index].group)).into_values()
    {
        indices.sort_by_key(|&index| means[index].person_count);
        let mut suppressed_count = 0;
        for index in indices {
            if means[index].person_count < MIN_REPORTED_COUNT || (1..MIN_REPORTED_COUNT).contains(&suppressed_count) {
                is_reported[index] = false;
                suppressed_count += means[index].person_count;
            }
        }
    }
    let mut reported: Vec<IntervalMean> =
        means.into_iter().zip(is_reported).filter_map(|(mean, is_reported)| is_reported.then_some(mean)).collect();
    // A test against the reference group would disclose that group's suppressed mean.
    for interval in reported.chunk_by_mut(|left, right| (left.item, left.interval) == (right.item, right.interval)) {
        if interval[0].group != 0 {
            interval.iter_mut().for_each(|mean| (mean.chi_square, mean.p) = (f64::NAN, f64::NAN));
        }
    }
    reported
}

/// The parameters of a MIMIC model that would disclose the responses of a small group.
#[derive(Default)]
pub struct SuppressedTerms {
    /// The names of the terms, as in [`ScreenedData::build_regression_terms`].
    pub names: Vec<String>,
    /// Whether the thresholds are suppressed too. They describe the first level of every covariate.
    pub has_thresholds: bool,
}

impl SuppressedTerms {
    /// The note that lists the suppressed parameters, if there are any.
    pub fn to_note(&self) -> Option<Note> {
        let text = format!(
            "The coefficients of {}{} are estimated but not shown, because they describe a group of fewer than \
             {MIN_REPORTED_COUNT} persons. Merge groups with `labels:` or `cut:`.",
            self.names.join(", "),
            if self.has_thresholds { " and the thresholds" } else { "" }
        );
        (!self.names.is_empty()).then(|| Note::new(NoteKind::EstimatesWithheld, text))
    }
}

impl ScreenedData {
    /// The terms of the small levels of `covariates`. If a covariate's first level is small, all its terms are
    /// suppressed, because each is a difference from that level.
    pub fn find_suppressed_terms(&self, covariates: &[String]) -> SuppressedTerms {
        let mut suppressed = SuppressedTerms::default();
        for covariate in self.covariates.iter().filter(|covariate| covariates.contains(&covariate.name)) {
            let CovariateValues::Categorical { labels, level_indices } = &covariate.values else { continue };
            let levels = (0u8..).zip(labels).map(|(level, label)| (label, count_byte(level_indices, level)));
            let levels = levels.filter(|(_, count)| *count > 0).collect_vec();
            let is_first_small = levels.first().is_some_and(|(_, count)| *count < MIN_REPORTED_COUNT);
            let small_levels = levels.iter().skip(1).filter(|(_, count)| is_first_small || *count < MIN_REPORTED_COUNT);
            suppressed.names.extend(small_levels.map(|(label, _)| format_term_name(&covariate.name, label)));
            suppressed.has_thresholds |= is_first_small;
        }
        suppressed
    }
}
