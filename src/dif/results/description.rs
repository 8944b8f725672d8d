//! Descriptive statistics of a sample, and item fit.

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    FitMeasure, GroupSizeRow, IntervalRow, ItemFitRow, NoteRow, ResponseCountRow, ResultRows, SurveyRow, to_nonzero,
};
use crate::data::{MIN_REPORTED_COUNT, Note, NoteKind, SamplingUnits, SurveyDesign};
use crate::dif::Comparison;
use crate::dif::description::{IntervalMean, compute_interval_means};
use crate::dif::disclosure::{can_report_counts, suppress_small_intervals};
use crate::dif::item_fit::compute_item_fit;
use crate::models::EstimationStatus;
use crate::models::classical::count_categories;
use crate::models::irt::IrtModelSpec;

/// The group sizes, the design, and the screening's notes on persons and groups.
pub fn describe_groups(comparison: &Comparison) -> ResultRows {
    let mut rows = ResultRows::default();
    rows.add_notes(comparison.notes.iter().filter(|note| note.item.is_none()));
    for (group, members) in comparison.group_members.iter().enumerate() {
        let (group, reference) = (get_group_label(comparison, group), group == 0);
        rows.group_sizes.push(GroupSizeRow { group, reference, n: Some(members.len()) });
    }
    rows.survey.extend(comparison.design().map(describe_survey));
    rows
}

/// Group sizes, response frequencies, screening notes, reliability, dimensionality and item means by sum score.
pub fn describe_sample(comparison: &Comparison) -> ResultRows {
    let mut rows =
        ResultRows { notes: comparison.notes.iter().map(NoteRow::from).collect(), ..describe_groups(comparison) };
    rows.response_counts = count_responses(comparison);
    if comparison.item_count() >= 2 {
        describe_correlations(comparison, &mut rows);
        let create_row = |interval: IntervalMean| IntervalRow {
            item: comparison.name(interval.item).to_owned(),
            interval: interval.interval,
            from: interval.score_range[0] as f64,
            to: interval.score_range[1] as f64,
            group: get_group_label(comparison, interval.group),
            n: interval.person_count,
            mean: interval.mean,
            statistic: interval.chi_square,
            p: interval.p,
        };
        rows.intervals =
            suppress_small_intervals(compute_interval_means(comparison)).into_iter().map(create_row).collect();
    }
    rows
}

fn describe_survey(design: &SurveyDesign) -> SurveyRow {
    let persons = 0..design.weights().len();
    let cluster_counts = design.count_clusters(&persons.clone().map(|person| person as u32).collect_vec());
    let (clusters, replicates) = match design.units() {
        SamplingUnits::Clusters(clusters) if clusters.is_unclustered() => (None, None),
        SamplingUnits::Clusters(_) => (Some(cluster_counts.iter().map(|(count, _)| count).sum()), None),
        SamplingUnits::Replicates(replicates) => (None, Some(replicates.replicate_count)),
    };
    SurveyRow {
        weighted: design.is_weighted(),
        strata: to_nonzero(cluster_counts.len()),
        clusters,
        replicates,
        df: design.df().total,
        group_df: design.df().min_group,
        paired_n: to_nonzero(persons.clone().filter_map(|row| design.find_person(row as u32)).unique().count()),
        effective_n: design.compute_effective_size(persons),
    }
}

/// Returns `None` for a continuous covariate, which has two labels and one list of members.
fn get_group_label(comparison: &Comparison, group: usize) -> Option<String> {
    (comparison.group_members.len() == comparison.group_labels.len()).then(|| comparison.group_labels[group].clone())
}

/// Counts every item of the sample, including those that the screening excluded.
fn count_responses(comparison: &Comparison) -> Vec<ResponseCountRow> {
    let mut rows = Vec::new();
    for (index, item) in comparison.source.sample.items().iter().enumerate() {
        let column = comparison.source.sample.item_responses(index);
        for (group, members) in comparison.group_members.iter().enumerate() {
            let responses = members.iter().map(|&person| column[comparison.sample_rows[person as usize]]).collect_vec();
            let counts = count_categories(&responses, item.categories.len());
            if !can_report_counts(members.len(), &counts) {
                continue;
            }
            let missing_count = to_nonzero(members.len() - counts.iter().sum::<usize>());
            let observed = item.categories.iter().cloned().map(Some).zip(counts);
            for (category, n) in observed.chain(missing_count.map(|count| (None, count))) {
                rows.push(ResponseCountRow {
                    item: item.name.clone(),
                    group: get_group_label(comparison, group),
                    category,
                    n,
                });
            }
        }
    }
    rows
}

fn describe_correlations(comparison: &Comparison, rows: &mut ResultRows) {
    for &item in comparison.find_negatively_keyed_items().iter() {
        let name = comparison.name(item);
        let text = format!(
            "{name} correlates negatively with the other items. If it is reverse-keyed, list it under `reverse`."
        );
        rows.add_notes([&Note::for_item(name, EstimationStatus::NegativelyKeyed, text)]);
    }
    let correlations = comparison.correlations();
    let eigenvalues = correlations.compute_eigenvalues();
    let eigenvalue_ratio = eigenvalues[0] / eigenvalues[1];
    if correlations.suggests_second_dimension(&eigenvalues) {
        let text = format!(
            "The first eigenvalue is only {eigenvalue_ratio:.1} times the second. If the items measure more than one \
             trait, the multidimensionality can be mistaken for DIF."
        );
        rows.add_notes([&Note::new(NoteKind::SecondDimension, text)]);
    }
    rows.add_fit_measures(&[
        (FitMeasure::Alpha, correlations.compute_alpha()),
        (FitMeasure::FirstEigenvalue, eigenvalues[0]),
        (FitMeasure::SecondEigenvalue, eigenvalues[1]),
        (FitMeasure::EigenvalueRatio, eigenvalue_ratio),
        (FitMeasure::FirstEigenvalueProportion, eigenvalues[0] / eigenvalues.len() as f64),
    ]);
}

/// Each item's fit to `model`, calibrated separately in each group.
pub fn describe_item_fit(comparison: &Comparison, model: &IrtModelSpec) -> ResultRows {
    let (comparison, mut rows) = (&*comparison.screen_for_irt(model), ResultRows::default());
    // The constrained model's notes already report that no item is usable.
    if comparison.require_items().is_err() {
        return rows;
    }
    let groups = (0..comparison.group_members.len()).into_par_iter().with_max_len(1);
    for (group_rows, note) in groups.map(|group| describe_group_fit(comparison, model, group)).collect::<Vec<_>>() {
        rows.item_fit.extend(group_rows);
        rows.add_notes(&note);
    }
    rows
}

/// Also returns a note if the fit is missing or omits persons.
fn describe_group_fit(comparison: &Comparison, model: &IrtModelSpec, group: usize) -> (Vec<ItemFitRow>, Option<Note>) {
    let (label, person_count) = (&comparison.group_labels[group], comparison.group_members[group].len());
    let fits = match compute_item_fit(comparison, model, group) {
        Ok(fits) => fits,
        Err(status) => {
            let text = format!("Item fit in the group {label} could not be computed, because {status}.");
            return (Vec::new(), Some(Note::new(NoteKind::ItemFitFailed, text)));
        }
    };
    let reported_fits = fits.iter_enumerated().filter(|(_, fit)| fit.person_count >= MIN_REPORTED_COUNT);
    let rows = reported_fits.map(|(item, fit)| ItemFitRow {
        item: comparison.name(item).to_owned(),
        group: label.clone(),
        statistic: fit.chi_square,
        df: to_nonzero(fit.df),
        p: fit.p,
        largest_residual: fit.largest_residual,
    });
    let note = fits.first().map(|fit| fit.person_count).filter(|&count| count < person_count).map(|complete_count| {
        let text = format!(
            "Item fit in the group {label} is computed from the {complete_count} of {person_count} persons with complete \
             responses."
        );
        Note::new(NoteKind::ItemFitPersons, text)
    });
    (rows.collect(), note)
}
