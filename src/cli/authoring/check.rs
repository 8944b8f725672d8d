//! The `check` command, which validates specs and describes their data.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::cli::globs::expand_globs;
use crate::cli::replace_control_characters;
use crate::data::{CovariateValues, Dataset, MISSING, Responses, count_byte};
use crate::dif::Comparison;
use crate::dif::disclosure::can_report_counts;
use crate::dif::results::find_size_model;
use crate::plan;
use crate::spec::{self, DataSource, Study};

/// Describes each valid spec that matches `spec_patterns`, and returns the errors of all others.
pub(super) fn run_check(
    spec_patterns: &[PathBuf],
    overrides: &[String],
    output: &mut impl Write,
) -> anyhow::Result<()> {
    let mut messages = Vec::new();
    for path in expand_globs(spec_patterns)? {
        match spec::load_study(&path, overrides).map(Arc::new) {
            // Planning runs no stage, but it validates the templates.
            Ok(study) => match plan::build_plan(std::slice::from_ref(&study)) {
                Ok(_) => write_description(&study, output)?,
                Err(error) => messages.push(error.to_string()),
            },
            Err(errors) => messages.push(errors.to_string()),
        }
    }
    if messages.is_empty() { Ok(()) } else { Err(anyhow::Error::msg(messages.join("\n\nerror: "))) }
}

fn write_description(study: &Study, output: &mut impl Write) -> io::Result<()> {
    let mut lines = study.notices.clone();
    for (name, source) in &study.data {
        let item_count = source.item_names().len();
        match source {
            DataSource::Sample { dataset, notes, is_simulated, .. } => {
                let noun = if *is_simulated { "simulated persons" } else { "persons" };
                lines.push(format!("{name}: {} {noun}, {item_count} items", dataset.responses.person_count()));
                lines.extend(notes.iter().map(|note| format!("  {}", note.text)));
                lines.extend(describe_groupings(study, name, dataset));
            }
            DataSource::Simulation { replication_count, conditions, .. } => {
                let condition_count = conditions.len();
                lines.push(format!(
                    "{name}: {condition_count} conditions x {replication_count} replications, {item_count} items"
                ));
            }
            DataSource::Parameters { design, .. } => {
                let group_labels = design.groups.iter().map(|group| &group.label).join(", ");
                lines.push(format!("{name}: parameters of {item_count} items for {group_labels}"));
            }
        }
        lines.push(String::new());
    }
    lines.push(format!("{}: no errors found.", study.name));
    // Labels come from the data file, and could contain terminal escape sequences.
    lines.iter().try_for_each(|line| writeln!(output, "{}", replace_control_characters(line)))
}

/// For each grouping: the group sizes, the category counts by item and group, and the notes from screening.
fn describe_groupings(study: &Study, source_name: &str, dataset: &Dataset) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, covariate) in dataset.covariates.iter().enumerate() {
        let (name, comparison) = (&covariate.name, Comparison::new(dataset, index, &[]));
        lines.push(String::new());
        if let CovariateValues::Categorical { labels, level_indices } = &covariate.values {
            let describe_group = |(group, label): (usize, &String)| {
                let role = if comparison.group_labels.first() == Some(label) { "reference, " } else { "" };
                format!("{label} ({role}n = {})", count_byte(level_indices, group as u8))
            };
            lines.push(format!("  {name}: {}", labels.iter().enumerate().map(describe_group).format(", ")));
            let rows = tabulate_categories(&dataset.responses, labels, level_indices, &comparison.group_labels);
            lines.extend(align_columns(&rows));
        } else {
            lines.push(format!("  {name}: continuous"));
        }
        let test = study.find_primary_test(source_name, name).map(|test_name| &study.tests[test_name]);
        let model = test.map(|test| find_size_model(&test.procedure, &study.anchors[&test.anchor].rule).1);
        let fit_notes = model.map(|model| comparison.split_if_continuous().diagnose_fits(model)).unwrap_or_default();
        // Continuous scores are not screened as items.
        let notes = comparison
            .notes
            .iter()
            .filter(|note| note.item.is_none() || !study.data[source_name].has_continuous_scores());
        lines.extend(notes.chain(&fit_notes).map(|note| format!("    {}", note.text)));
    }
    lines
}

/// One row of category counts per item and group, with a header row whenever the categories change. Groups that are
/// not in `compared_labels` are omitted, because they may be small enough to identify a person.
fn tabulate_categories(
    responses: &Responses,
    labels: &[String],
    group_indices: &[u8],
    compared_labels: &[String],
) -> Vec<Vec<String>> {
    let (mut rows, mut header_categories) = (Vec::new(), None);
    for (index, item) in responses.items().iter().enumerate() {
        if header_categories.replace(&item.categories) != Some(&item.categories) {
            let categories = item.categories.iter().map(String::as_str);
            rows.push(["item", "group", "missing"].into_iter().chain(categories).map(str::to_owned).collect());
        }
        let mut counts_by_group = vec![vec![0_usize; item.categories.len() + 1]; labels.len()];
        let observations = responses.item_responses(index).iter().zip(group_indices);
        for (&response, &group) in observations.filter(|&(_, &group)| group != MISSING) {
            counts_by_group[usize::from(group)][if response == MISSING { 0 } else { usize::from(response) + 1 }] += 1;
        }
        for (label, counts) in labels.iter().zip(counts_by_group) {
            if compared_labels.contains(label) && can_report_counts(counts.iter().sum(), &counts[1..]) {
                let count_cells = counts.iter().map(usize::to_string);
                rows.push([item.name.clone(), label.clone()].into_iter().chain(count_cells).collect());
            }
        }
    }
    rows
}

/// Formats `rows` as indented lines, with the two label columns left-aligned and the counts right-aligned.
fn align_columns(rows: &[Vec<String>]) -> Vec<String> {
    let compute_width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
    let widths = (0..).map_while(compute_width).collect_vec();
    let pad_cell = |(column, (text, width)): (usize, (&String, &usize))| {
        let padding = " ".repeat(width - text.width());
        if column < 2 { format!("{text}{padding}") } else { format!("{padding}{text}") }
    };
    rows.iter().map(|row| format!("    {}", row.iter().zip(&widths).enumerate().map(pad_cell).join("  "))).collect()
}
