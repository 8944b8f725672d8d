//! `difstudy score`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use indexmap::IndexMap;
use itertools::Itertools;

use super::error::{CliError, CliResult};
use crate::data::{self, MISSING, NewSample, RawTable, ReadOptions, StoredCategories, StoredCoding, limits, names};
use crate::dif::results::{AdjustedScoreRow, ScoringRow, TableRow, score_new_sample};
use crate::engine::Manifest;
use crate::spec::parse_resolved_options;
use crate::tables::{Table, format_table_path};

/// Score a new data file with the parameters of a finished study, and print the scores as CSV
#[derive(Args)]
#[command(after_help = "Example:\n  difstudy score outputs/phq9 new_patients.csv --groups age > scores.csv")]
pub(super) struct ScoreCommand {
    /// The output directory of a study that has an effect of `kind: scores`
    study_directory: PathBuf,
    /// The new responses, with the column names and the codes of the study's file
    file: PathBuf,
    /// The data source, if the study scores several
    #[arg(long, value_name = "NAME")]
    data: Option<String>,
    /// The grouping whose DIF the scores are adjusted for, if the study has several
    #[arg(long, value_name = "NAME")]
    groups: Option<String>,
    /// The effect, if the study has several of `kind: scores`
    #[arg(long, value_name = "NAME")]
    effect: Option<String>,
}

impl ScoreCommand {
    pub fn execute(self) -> CliResult {
        let scores = self.compute_scores().map_err(CliError::InvalidInput)?;
        Ok(io::stdout().write_all(&Table::from_rows(&scores).to_csv())?)
    }

    fn compute_scores(&self) -> Result<Vec<AdjustedScoreRow>> {
        let manifest = Manifest::from_directory(&self.study_directory)?;
        let ([source_name, grouping, effect], rows) = self.select_parameters()?;
        let source = &manifest.spec["data"][&source_name];
        let read_options = parse_resolved_options(source, Manifest::FILE_NAME).map_err(|errors| anyhow!("{errors}"))?;
        let coding = parse_resolved_options(source, Manifest::FILE_NAME).map_err(|errors| anyhow!("{errors}"))?;
        let table = read_file(&self.file, &read_options)?;
        let create_file_error = |message: String| anyhow!("{}: {message}", self.file.display());
        let sample = data::code_new_sample(&table, &coding, &build_stored_coding(grouping, &rows))
            .map_err(|errors| create_file_error(errors.iter().join("\n")))?;
        let estimator = serde_json::from_value(manifest.spec["effects"][&effect]["estimator"].clone())?;
        let mut scores = score_new_sample(&sample, &rows, estimator).map_err(create_file_error)?;
        print_input_notes(&sample);
        scores.iter_mut().zip(sample.person_ids.into_iter().flatten()).for_each(|(score, id)| score.id = Some(id));
        let unadjusted_count =
            scores.iter().filter(|score| score.adjusted.is_nan() && !score.unadjusted.is_nan()).count();
        if unadjusted_count > 0 {
            print_stderr!(
                "note: {unadjusted_count} of {} persons have no adjusted score, because they are in none of the study's groups",
                scores.len()
            );
        }
        Ok(scores)
    }

    /// The labels and the rows of the only comparison in the table `scoring` that matches the options.
    fn select_parameters(&self) -> Result<([String; 3], Vec<ScoringRow>)> {
        let path = self.study_directory.join(format_table_path(ScoringRow::SCHEMA.name));
        let bytes = std::fs::read(&path).with_context(|| {
            format!("{} cannot be read; add an effect of `kind: scores` to the spec, and run it", path.display())
        })?;
        let groups = Table::from_parquet(bytes.into())?.read_grouped_rows::<ScoringRow, 3>()?;
        let comparisons: IndexMap<_, _> =
            groups.into_iter().map(|(labels, rows)| (labels.map(Option::unwrap_or_default), rows)).collect();
        let choices = comparisons
            .keys()
            .map(|[data, groups, effect]| format!("  --data {data} --groups {groups} --effect {effect}"))
            .join("\n");
        let is_requested = |labels: &[String; 3]| {
            labels
                .iter()
                .zip([&self.data, &self.groups, &self.effect])
                .all(|(label, option)| option.as_ref().is_none_or(|name| name == label))
        };
        let selected = comparisons.into_iter().filter(|(labels, _)| is_requested(labels)).exactly_one();
        selected.map_err(|_| anyhow!("select one set of parameters:\n{choices}"))
    }
}

fn read_file(path: &Path, options: &ReadOptions) -> Result<RawTable> {
    let bytes = data::load_file(path, limits::MAX_FILE_BYTES).map_err(anyhow::Error::msg)?;
    // The rows that the study skipped may be persons in this file.
    let options = ReadOptions { skip_rows: Vec::new(), ..options.clone() };
    data::read_table(path, bytes, &options).map_err(|error| anyhow!("{}: {error}", path.display()))
}

/// `rows` are those of one comparison by `grouping`.
fn build_stored_coding(grouping: String, rows: &[ScoringRow]) -> StoredCoding {
    let mut items = IndexMap::<String, StoredCategories>::new();
    for row in rows.iter().filter(|row| row.group.is_none()) {
        let stored = items.entry(row.item.clone()).or_default();
        stored.names.push(row.response.clone());
        stored.reversal_range = row.reversal_min.clone().zip(row.reversal_max.clone()).map(Into::into);
    }
    StoredCoding { items, grouping, group_labels: rows.iter().filter_map(|row| row.group.clone()).dedup().collect() }
}

/// Prints a note on each input that may be an error, but may also be valid in a file with few persons.
fn print_input_notes(NewSample { responses, sentinels, .. }: &NewSample) {
    for (name, value) in sentinels {
        let name = names::quote_text(name);
        print_stderr!("note: the value {value} of {name} is treated as valid, but may be a missing-value code");
    }
    let is_empty = |&index: &usize| responses.item_responses(index).iter().all(|&response| response == MISSING);
    let empty_items = (0..responses.items().len()).filter(is_empty).map(|index| &responses.items()[index].name);
    let empty_items = names::format_names(empty_items);
    if !empty_items.is_empty() {
        print_stderr!("note: the file has no response to {empty_items}");
    }
}
