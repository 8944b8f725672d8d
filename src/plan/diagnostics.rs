//! The stage that derives the tables of [`crate::dif::diagnostics`] from a study's other tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::outputs::write_table_files;
use crate::dif::diagnostics::{self, DiagnosticRow, ItemFlagRow, RateSummaryRow, ReproductionRow};
use crate::dif::results::{
    AnchorAccuracyRow, CandidateRow, EffectRow, FitRow, FromCells, GroupSizeRow, IntervalRow, RejectionRateRow,
    RemedyRow, SurveyRow, TableRow, TestRow, VerdictRow,
};
use crate::engine::{CachedResult, SourceScope, Stage, StageGraph, StageId, StageOptions};
use crate::spec::Study;
use crate::tables::{Cell, LabelValues, Table, format_table_path};

/// `table_stages` are the stages that write the study's other tables.
pub(super) fn add_diagnostics_stage(graph: &mut StageGraph, study: &Arc<Study>, table_stages: &[StageId]) -> StageId {
    let decision_rules: BTreeMap<_, _> =
        study.tests.iter().map(|(name, test)| (name, json!({"adjust": test.adjust, "alpha": test.alpha}))).collect();
    let stage = Stage::new("diagnostics", study.name.as_str(), SourceScope::Statistics)
        .with_options(&StageOptions::new(json!({"tests": decision_rules, "limits": study.size_limits})))
        .with_inputs(table_stages.iter().copied());
    let study = study.clone();
    graph.add_stage(stage, move |inputs| {
        let tests = read_grouped_rows(inputs)?;
        let tables = [
            (DiagnosticRow::SCHEMA, build_diagnostics(&study, inputs, &tests)?),
            (ItemFlagRow::SCHEMA, build_item_flags(&tests)),
            (RateSummaryRow::SCHEMA, build_rate_summaries(inputs)?),
            (ReproductionRow::SCHEMA, build_reproduction(&study, inputs)?),
        ];
        let non_empty_tables = tables.into_iter().filter(|(_, table)| table.row_count() > 0);
        Ok(write_table_files(non_empty_tables.map(|(schema, table)| (schema.name.to_owned(), table))))
    })
}

fn build_diagnostics(
    study: &Study,
    inputs: &[CachedResult],
    tests: &IndexMap<LabelValues<3>, Vec<TestRow>>,
) -> Result<Table> {
    let mut table = DiagnosticRow::SCHEMA.labeled_builder(&[]);
    let mut push_rows = |labels: [&Option<String>; 3], rows: &mut dyn Iterator<Item = DiagnosticRow>| {
        rows.for_each(|row| table.push_row(&labels.map(|label| label.as_ref().into()), &row));
    };
    let get_test_entry = |name: &Option<String>| study.tests.get(name.as_ref()?);

    let samples = read_grouped_rows::<GroupSizeRow, 2>(inputs)?;
    for ([data, grouping], groups) in &samples {
        push_rows([data, grouping, &None], &mut groups.iter().filter_map(diagnostics::check_group_size));
    }
    for ([data, grouping], designs) in &read_grouped_rows::<SurveyRow, 2>(inputs)? {
        push_rows([data, grouping, &None], &mut designs.iter().filter_map(diagnostics::check_design_df));
    }
    for ([data, grouping, test], verdicts) in &read_grouped_rows::<VerdictRow, 3>(inputs)? {
        let row = get_test_entry(test).and_then(|entry| diagnostics::check_adjustment(verdicts, entry.adjust));
        push_rows(
            [data, grouping, test],
            &mut row.into_iter().chain(diagnostics::check_interval_widths(verdicts, study.size_limits)),
        );
    }
    for ([data, grouping, test], remedies) in &read_grouped_rows::<RemedyRow, 3>(inputs)? {
        push_rows([data, grouping, test], &mut remedies.iter().filter_map(diagnostics::check_remedy));
    }
    for ([data, grouping, _, test], measures) in &read_grouped_rows::<FitRow, 4>(inputs)? {
        // The constrained model has no test, and is expected to misfit if there is DIF.
        if test.is_some() {
            push_rows([data, grouping, test], &mut measures.iter().filter_map(diagnostics::check_model_fit));
        }
    }
    for ([data, grouping, model], candidates) in &read_grouped_rows::<CandidateRow, 3>(inputs)? {
        push_rows([data, grouping, model], &mut diagnostics::check_named_model(candidates).into_iter());
    }
    for ([data, grouping, effect], effects) in &read_grouped_rows::<EffectRow, 3>(inputs)? {
        push_rows([data, grouping, effect], &mut effects.iter().filter_map(diagnostics::check_effect_size));
    }
    for ([data, grouping, test], results) in tests {
        let groups = samples.get(&[data.clone(), grouping.clone()]);
        let sample_size = groups.and_then(|groups| diagnostics::check_test_sample_size(results, groups));
        let check_significance = |row| diagnostics::check_unadjusted_significance(row, get_test_entry(test)?.alpha);
        push_rows(
            [data, grouping, test],
            &mut sample_size.into_iter().chain(results.iter().filter_map(check_significance)),
        );
    }
    for ([data, grouping], means) in &read_grouped_rows::<IntervalRow, 2>(inputs)? {
        push_rows([data, grouping, &None], &mut means.iter().filter_map(diagnostics::check_interval_mean));
    }
    Ok(table.finish())
}

fn build_item_flags(tests: &IndexMap<LabelValues<3>, Vec<TestRow>>) -> Table {
    let mut table = ItemFlagRow::SCHEMA.labeled_builder(&[]);
    for (labels, results) in tests {
        for row in diagnostics::summarize_item_flags(results) {
            table.push_row(&labels.each_ref().map(|label| label.as_ref().into()), &row);
        }
    }
    table.finish()
}

fn build_rate_summaries(inputs: &[CachedResult]) -> Result<Table> {
    let mut table = RateSummaryRow::SCHEMA.labeled_builder(&[]);
    for ([data, test], rates) in &read_grouped_rows::<RejectionRateRow, 2>(inputs)? {
        for row in diagnostics::summarize_rejection_rates(rates) {
            table.push_row(&[data.as_ref().into(), Cell::Empty, test.as_ref().into()], &row);
        }
    }
    for (labels, rates) in &read_grouped_rows::<AnchorAccuracyRow, 3>(inputs)? {
        if let Some(row) = diagnostics::summarize_anchor_accuracy(rates) {
            table.push_row(&labels.each_ref().map(|label| label.as_ref().into()), &row);
        }
    }
    Ok(table.finish())
}

fn build_reproduction(study: &Study, inputs: &[CachedResult]) -> Result<Table> {
    let mut table = ReproductionRow::SCHEMA.labeled_builder(&[]);
    for (name, _) in study.summaries.iter().filter(|(_, summary)| summary.published.is_some()) {
        let Some(summary) = read_study_table(inputs, &format!("summary_{name}"))? else { continue };
        for row in diagnostics::compare_with_published(&summary.read_rows()?) {
            table.push_row(&[name.into()], &row);
        }
    }
    Ok(table.finish())
}

/// Returns `None` if no stage of `inputs` wrote the table `name`.
fn read_study_table(inputs: &[CachedResult], name: &str) -> Result<Option<Table>> {
    let path = format_table_path(name);
    let Some(input) = inputs.iter().find(|input| input.has_output(&path)) else { return Ok(None) };
    Ok(Some(Table::from_parquet(input.read_output(&path)?)?))
}

/// Applies [`Table::read_grouped_rows`] to the table of `R`. Returns no groups if the study does not have that table.
fn read_grouped_rows<R: FromCells, const N: usize>(
    inputs: &[CachedResult],
) -> Result<IndexMap<LabelValues<N>, Vec<R>>> {
    let Some(table) = read_study_table(inputs, R::SCHEMA.name)? else { return Ok(IndexMap::new()) };
    Ok(table.read_grouped_rows()?)
}
