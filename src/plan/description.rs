//! Stages that describe a sample and the fit of its items.

use std::sync::Arc;

use serde_json::json;

use super::assembly::{LabeledStage, RowLabels};
use super::context::AnalysisContext;
use super::outputs::write_result_rows;
use crate::dif::results::{ResultRows, describe_groups, describe_item_fit, describe_sample};
use crate::engine::{StageGraph, StageId};
use crate::models::Model;

pub(super) fn add_data_stage(graph: &mut StageGraph, context: &Arc<AnalysisContext>) -> StageId {
    let (stage, context) = (context.create_stage("data", "", json!({})), context.clone());
    graph.add_stage(stage, move |_| Ok(write_result_rows(describe_sample(context.comparison()))))
}

/// Adds the stage that describes the groups of a source of continuous scores, to which only `invariance` applies.
pub(super) fn add_groups_stage(
    graph: &mut StageGraph,
    context: &Arc<AnalysisContext>,
    source_name: &str,
) -> LabeledStage {
    let labels = RowLabels::new(source_name, &context.grouping().name);
    let (stage, context) = (context.create_stage("groups", "", json!({})), context.clone());
    let stage = graph.add_stage(stage, move |_| Ok(write_result_rows(describe_groups(context.comparison()))));
    LabeledStage { stage, labels }
}

/// Adds the stage that reports what `context` excludes or collapses in addition to `unadjusted_context`, because it
/// drops the persons with missing covariates.
pub(super) fn add_exclusions_stage(
    graph: &mut StageGraph,
    context: &Arc<AnalysisContext>,
    unadjusted_context: &Arc<AnalysisContext>,
    name: &str,
) -> StageId {
    let stage = context.create_stage("losses", name, json!({}));
    let (context, unadjusted_context) = (context.clone(), unadjusted_context.clone());
    graph.add_stage(stage, move |_| {
        let notes = context.comparison().list_new_notes(unadjusted_context.comparison());
        Ok(write_result_rows(ResultRows::from_notes(&notes)))
    })
}

/// Returns `None` unless `model` is an IRT model.
pub(super) fn add_item_fit_stage(
    graph: &mut StageGraph,
    context: &Arc<AnalysisContext>,
    model_stage: StageId,
    name: &str,
    model: &Model,
) -> Option<StageId> {
    let (spec, context) = (model.irt_spec()?.clone(), context.clone());
    let stage = context.create_stage("item fit", name, json!({"model": model})).with_inputs([model_stage]);
    Some(graph.add_stage(stage, move |_| Ok(write_result_rows(describe_item_fit(context.comparison(), &spec)))))
}
