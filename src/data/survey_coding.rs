//! Codes the columns under `survey` as a [`SurveyDesign`].

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use itertools::Itertools;

use super::names::{self, quote_text};
use super::{
    DataError, IdentifierParser, Note, NoteKind, RawColumn, RawTable, ReplicateOptions, ReplicateWeights,
    ReplicationMethod, SamplingUnits, StratifiedClusters, SurveyDesign, SurveyOptions,
};

/// The total of a replicate weight may differ from that of the full weight by at most this factor.
const MAX_REPLICATE_TOTAL_RATIO: f64 = 3.0;

/// The tables from which a design is coded.
#[derive(Clone, Copy)]
pub(super) struct SurveyTables<'a> {
    /// The file before any filter. It determines the number of clusters in each stratum.
    pub file: &'a RawTable,
    /// The selected persons, one per row.
    pub persons: &'a RawTable,
    /// If a person has several rows in `file`, its column of person ids.
    pub person_column: Option<&'a String>,
}

/// Codes the design of the persons in `tables`. If the rows are repeated measurements, `paired_persons` has each row's
/// person index. Returns `None` for a simple random sample without `paired_persons`.
pub(super) fn code_survey(
    tables: SurveyTables,
    options: &SurveyOptions,
    paired_persons: Option<Vec<u32>>,
    notes: &mut Vec<Note>,
) -> Result<Option<SurveyDesign>, DataError> {
    validate_options(options)?;
    let is_simple_random_sample =
        *options == SurveyOptions { exclude_incomplete: options.exclude_incomplete, ..SurveyOptions::default() };
    if is_simple_random_sample && paired_persons.is_none() {
        return Ok(None);
    }
    let mut coder = SurveyCoder { tables, options, weights: vec![1.0; tables.persons.row_numbers.len()], notes };
    if let Some(name) = &options.weights {
        coder.read_weights(name)?;
    }
    let (units, key) = match &options.replicates {
        None => {
            (coder.read_clusters(("strata", &options.strata), ("clusters", options.clusters.as_ref()))?, "clusters")
        }
        Some(ReplicateOptions { zones: Some(zones), halves, .. }) => {
            let zones = std::slice::from_ref(zones);
            (coder.read_clusters(("replicates", zones), ("replicates", halves.as_ref()))?, "replicates")
        }
        Some(replicates) => (coder.read_replicates(replicates)?, "replicates"),
    };
    let persons = coder.weights.iter().positions(|&weight| weight > 0.0).map(|person| person as u32).collect_vec();
    if persons.is_empty() {
        return Err(create_error(
            "weights",
            "No person has a positive weight and a complete design. Check the columns.",
        ));
    }
    let design = SurveyDesign::new(coder.weights, units).with_equal_groups(options.equal_groups);
    if design.count_df(&persons) == 0 {
        let message = "The design has no degrees of freedom: a variance requires two clusters in one stratum, and \
                       persons from two clusters. Check that the strata and clusters are not swapped, or remove them.";
        return Err(create_error(key, message));
    }
    let single_count = design.count_clusters(&persons).into_iter().filter(|&(_, size)| size == 1).count();
    notes.extend((single_count > 0).then(|| {
        let text = format!(
            "The design has strata with only one cluster ({single_count}). Each contributes its deviation from the \
             overall mean to a variance, which is conservative."
        );
        Note::new(NoteKind::SingleCluster, text)
    }));
    Ok(Some(match paired_persons {
        Some(persons) => design.with_pairing(persons, is_simple_random_sample),
        None => design,
    }))
}

fn create_error(key: &str, message: impl Into<String>) -> DataError {
    DataError::new(&["survey", key], message)
}

fn validate_options(options: &SurveyOptions) -> Result<(), DataError> {
    let Some(ReplicateOptions { method, weights, fay, scale, zones, halves }) = &options.replicates else {
        return Ok(());
    };
    let has_zones = zones.is_some() || halves.is_some();
    let violations = [
        (
            !options.strata.is_empty() || options.clusters.is_some(),
            "`replicates` already describes the strata and clusters. Remove either it, or `strata` and `clusters`.",
        ),
        (has_zones != weights.is_empty(), "Give either the replicate `weights`, or `zones` and `halves`."),
        (zones.is_some() != halves.is_some(), "Give both `zones` and `halves`, such as JKZONE and JKREP."),
        (
            has_zones && (*method != ReplicationMethod::PairedJackknife || scale.is_some()),
            "`zones` requires `method: paired_jackknife`, and takes no `scale`.",
        ),
        (
            !has_zones && options.weights.is_none(),
            "Replicate weights require the full weight. Add `weights` to `survey`.",
        ),
        (
            fay.is_some_and(|fay| *method != ReplicationMethod::Brr || !(0.0..1.0).contains(&fay)),
            "`fay` requires `method: brr`, and must be at least 0 and below 1, such as 0.5.",
        ),
        (scale.is_some_and(|scale| !(scale > 0.0 && scale.is_finite())), "`scale` must be above 0, such as 0.5."),
    ];
    let violation = violations.into_iter().find(|(is_violated, _)| *is_violated);
    violation.map_or(Ok(()), |(_, message)| Err(create_error("replicates", message)))
}

/// Each row's code, or `None` if its value is missing.
type UnitCodes = Vec<Option<u32>>;

struct SurveyCoder<'a> {
    tables: SurveyTables<'a>,
    options: &'a SurveyOptions,
    /// Each person's weight; 0 once the person is excluded.
    weights: Vec<f64>,
    notes: &'a mut Vec<Note>,
}

impl SurveyCoder<'_> {
    fn read_weights(&mut self, name: &str) -> Result<(), DataError> {
        let column = self.tables.persons.find_column(name).map_err(|message| create_error("weights", message))?;
        let weights =
            self.tables.persons.parse_numbers(column, &[]).map_err(|message| create_error("weights", message))?;
        if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
            let message = format!(
                "{}, but a weight cannot be negative. If that is a missing-value code, exclude it by `filter: {{{name}: \
                 {{min: 0}}}}`.",
                column.describe_occurrences(column.value_index(row))
            );
            return Err(create_error("weights", message));
        }
        self.exclude_incomplete("weights", column, &|row| weights[row].is_nan())?;
        self.weights = weights.into_iter().map(|weight| weight.max(0.0)).collect();
        Ok(())
    }

    /// Excludes the persons whose value of `column` is missing, or fails if the options do not allow that.
    fn exclude_incomplete(
        &mut self,
        key: &str,
        column: &RawColumn,
        is_missing: &dyn Fn(usize) -> bool,
    ) -> Result<(), DataError> {
        let rows = (0..self.weights.len()).filter(|&row| self.weights[row] > 0.0 && is_missing(row)).collect_vec();
        let Some(&first_row) = rows.first() else { return Ok(()) };
        let (missing_count, person_count) = (rows.len(), self.weights.len());
        if !self.options.exclude_incomplete {
            let message = format!(
                "Column {} is missing for {missing_count} of {person_count} persons, first in {}. Complete it, or add \
                 `exclude_incomplete: true` to `survey` if those persons are not part of the sample.",
                quote_text(&column.name),
                column.describe_row(first_row)
            );
            return Err(create_error(key, message));
        }
        rows.into_iter().for_each(|row| self.weights[row] = 0.0);
        let text =
            format!("{} is missing for {missing_count} of {person_count} persons, so their weight is 0.", column.name);
        self.notes.push(Note::new(NoteKind::DesignIncomplete, text));
        Ok(())
    }

    /// Codes the column `name` in the file and among the persons, with the same code for the same identifier.
    fn read_codes(&mut self, key: &str, name: &str) -> Result<[UnitCodes; 2], DataError> {
        let [file_column, person_column] = [self.tables.file, self.tables.persons]
            .map(|table| table.find_column(name).map_err(|message| create_error(key, message)));
        let (file_column, person_column) = (file_column?, person_column?);
        let (parser, mut codes) = (IdentifierParser::new(file_column, []), BTreeMap::new());
        let [file_codes, person_codes] = [file_column, person_column].map(|column| {
            let code_value = |text| {
                let (identifier, next_code) = (parser.parse(text), codes.len() as u32);
                let is_missing = column.is_missing(&identifier.code, &[]) || identifier.code.is_spreadsheet_error();
                (!is_missing).then(|| *codes.entry(identifier).or_insert(next_code))
            };
            let mut row_codes = Vec::new();
            column.map_cells(&column.distinct_values().map(code_value).collect_vec(), &mut row_codes);
            row_codes
        });
        self.exclude_incomplete(key, person_column, &|row| person_codes[row].is_none())?;
        Ok([file_codes, person_codes])
    }

    /// Each argument is the key at which errors are reported, and its column names.
    fn read_clusters(
        &mut self,
        (strata_key, strata_names): (&str, &[String]),
        (clusters_key, cluster_name): (&str, Option<&String>),
    ) -> Result<SamplingUnits, DataError> {
        let row_counts = [self.tables.file, self.tables.persons].map(|table| table.row_numbers.len());
        let mut strata = row_counts.map(|count| vec![Some(0); count]);
        for name in strata_names {
            let mut combinations = IndexSet::new();
            for (strata, codes) in strata.iter_mut().zip(self.read_codes(strata_key, name)?) {
                for (stratum, code) in strata.iter_mut().zip(codes) {
                    *stratum = stratum.zip(code).map(|pair| combinations.insert_full(pair).0 as u32);
                }
            }
        }
        let clusters = match cluster_name.or(self.tables.person_column) {
            Some(name) => self.read_codes(clusters_key, name)?,
            None => row_counts.map(|count| (0..count as u32).map(Some).collect()),
        };
        let list_units =
            |table: usize| strata[table].iter().zip(&clusters[table]).map(|(stratum, cluster)| stratum.zip(*cluster));
        let file_units: HashSet<(u32, u32)> = list_units(0).flatten().collect();
        let sizes: HashMap<u32, usize> = file_units.into_iter().counts_by(|(stratum, _)| stratum);
        if let (Some(_), Some(size @ 3..)) = (&self.options.replicates, sizes.values().max()) {
            let message = format!("A zone has {size} values of `halves`, but must have at most 2. Check both columns.");
            return Err(create_error(clusters_key, message));
        }

        // An excluded person's cluster is never used, so it need only be distinct from the others.
        let (mut units, mut stratum_codes) = (IndexSet::new(), IndexSet::new());
        let index_row = |(row, unit): (usize, Option<(u32, u32)>)| {
            let stratum = stratum_codes.insert_full(unit.map(|(stratum, _)| stratum)).0 as u32;
            units.insert_full((stratum, unit.map_or(row as u32, |(_, cluster)| cluster))).0 as u32
        };
        let row_clusters = list_units(1).enumerate().map(index_row).collect();
        let get_size = |code: Option<u32>| code.and_then(|code| sizes.get(&code).copied()).unwrap_or(1);
        Ok(SamplingUnits::Clusters(StratifiedClusters {
            row_clusters,
            cluster_strata: units.into_iter().map(|(stratum, _)| stratum).collect(),
            stratum_sizes: stratum_codes.into_iter().map(get_size).collect(),
        }))
    }

    fn read_replicates(&mut self, options: &ReplicateOptions) -> Result<SamplingUnits, DataError> {
        let (table, create_replicates_error) =
            (self.tables.persons, |message: String| create_error("replicates", message));
        let column_names = table.column_names();
        let mut columns = names::expand_patterns("column", &options.weights, &column_names)
            .map_err(|messages| create_replicates_error(messages.join(" ")))?;
        // A glob such as `wt*` also matches the full weight.
        let full_weight = self.options.weights.as_ref().and_then(|name| names::find_index(name, &column_names));
        columns.retain(|(index, _)| Some(*index) != full_weight);
        let replicate_count = columns.len();
        if replicate_count < 2 {
            return Err(create_replicates_error(
                "List two or more columns of replicate weights, as in `weights: w1..w80`.".into(),
            ));
        }
        let (mut ratios, mut mean_total) = (vec![0.0; self.weights.len() * replicate_count], 0.0);
        for (replicate, (_, name)) in columns.iter().enumerate() {
            let column = table.find_column(name).map_err(create_replicates_error)?;
            let values = table.parse_numbers(column, &[]).map_err(create_replicates_error)?;
            self.exclude_incomplete("replicates", column, &|row| values[row].is_nan())?;
            for (row, (value, &weight)) in
                values.into_iter().zip(&self.weights).enumerate().filter(|(_, (_, weight))| **weight > 0.0)
            {
                ratios[row * replicate_count + replicate] = value / weight;
                mean_total += value / replicate_count as f64;
            }
        }
        let total_ratio = mean_total / self.weights.iter().sum::<f64>();
        if total_ratio > MAX_REPLICATE_TOTAL_RATIO || total_ratio < MAX_REPLICATE_TOTAL_RATIO.recip() {
            return Err(create_replicates_error(format!(
                "The replicate weights sum to {total_ratio:.2e} times the full weight, but must be on its scale. Name \
                 the full weight from which they were derived, or multiply them by it if they are factors."
            )));
        }
        let count = replicate_count as f64;
        let (default_scale, df) = match options.method {
            ReplicationMethod::Jackknife => ((count - 1.0) / count, replicate_count - 1),
            ReplicationMethod::PairedJackknife => (1.0, replicate_count),
            ReplicationMethod::Brr => (1.0 / (count * (1.0 - options.fay.unwrap_or(0.0)).powi(2)), replicate_count - 1),
        };
        let scale = options.scale.unwrap_or(default_scale);
        Ok(SamplingUnits::Replicates(ReplicateWeights { ratios, replicate_count, scale, df }))
    }
}
