//! Converts studies to a graph of stages. A stage calls a function of [`crate::dif::results`] and stores what it
//! returns; no statistic is computed here.
//!
//! ```text
//! a sample:      data -> model -> anchor -> test -> verdicts, adjust, final model, effect -> tables -> diagnostics -> report
//! a simulation:  replications -> tally -> rates, summary ----------------------------------------------^
//! ```

mod assembly;
mod context;
mod description;
mod diagnostics;
mod digest;
mod effects;
mod invariance;
mod models;
mod outputs;
mod published;
mod reports;
mod sample;
mod simulation;
mod spec_tables;
mod test_records;
mod testing;
mod verdicts;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::anyhow;
pub use simulation::{ResponseSelection, export_rows, recheck_blocks};

use self::context::AnalysisContext;
use self::effects::SampleMetadata;
use self::simulation::{BLOCK_SIZE, Simulation};
use crate::data::limits::MAX_SIMULATION_BLOCKS;
use crate::engine::{StageGraph, StageId};
use crate::spec::{DataSource, Study};

/// The stages of a set of studies. Stages with equal keys are merged into one node.
pub struct Plan {
    /// The stages.
    pub graph: StageGraph,
    /// The studies, in input order.
    pub studies: Vec<PlannedStudy>,
}

/// A study and its target stages.
pub struct PlannedStudy {
    /// The study.
    pub study: Arc<Study>,
    /// The stages whose outputs are the files of the study's output directory.
    pub target_stages: Vec<StageId>,
}

/// An error in planning a validated study.
#[derive(Debug, thiserror::Error)]
#[error("{study}: {key}: {cause:#}")]
pub struct PlanError {
    study: String,
    /// The dotted key of the spec entry.
    key: String,
    cause: anyhow::Error,
}

/// Builds the stage graph of `studies` without running any stage.
pub fn build_plan(studies: &[Arc<Study>]) -> Result<Plan, PlanError> {
    check_block_count(studies)?;
    let mut graph = StageGraph::default();
    let plan_study =
        |study: &Arc<Study>| Ok(PlannedStudy { target_stages: add_study(&mut graph, study)?, study: study.clone() });
    let studies = studies.iter().map(plan_study).collect::<Result<_, PlanError>>()?;
    Ok(Plan { graph, studies })
}

/// Rejects simulations whose stages would not fit in memory, before any stage is allocated.
pub fn check_block_count(studies: &[Arc<Study>]) -> Result<(), PlanError> {
    let mut total_count = 0_usize;
    for (study, name) in studies.iter().flat_map(|study| study.data.keys().map(move |name| (study, name))) {
        let Some(simulation) = Simulation::new(study, name) else { continue };
        let (condition_count, task_count) = (simulation.conditions.len(), simulation.get_tasks(0).len().max(1));
        let blocks_per_condition = simulation.replication_count.div_ceil(BLOCK_SIZE);
        let block_count = (condition_count * blocks_per_condition).saturating_mul(task_count);
        total_count = total_count.saturating_add(block_count);
        if total_count > MAX_SIMULATION_BLOCKS {
            let cause = anyhow!(
                "{condition_count} conditions x {blocks_per_condition} blocks of {BLOCK_SIZE} replications x \
                 {task_count} anchors and tests bring the total to {total_count} blocks, and the limit for one \
                 command is {MAX_SIMULATION_BLOCKS}. Lower `replications`, or split the conditions over specs that run \
                 separately."
            );
            return Err(PlanError { study: study.name.clone(), key: format!("data.{name}.simulate"), cause });
        }
    }
    Ok(())
}

/// Returns the study's target stages.
fn add_study(graph: &mut StageGraph, study: &Arc<Study>) -> Result<Vec<StageId>, PlanError> {
    graph.begin_study();
    let (mut labeled_stages, mut simulations, mut contexts_by_source) = (Vec::new(), Vec::new(), HashMap::new());
    for (name, source) in &study.data {
        match source {
            DataSource::Sample { dataset, scores, ids, reversal_ranges, .. } => {
                let contexts = AnalysisContext::list_unadjusted(name, dataset);
                labeled_stages.extend(match scores {
                    Some(_) => {
                        contexts.iter().map(|context| description::add_groups_stage(graph, context, name)).collect()
                    }
                    None => {
                        let person_ids = ids.as_deref().map(Arc::from);
                        let metadata = SampleMetadata { person_ids, reversal_ranges: reversal_ranges.clone() };
                        sample::add_sample_stages(graph, study, name, &contexts, &metadata)?
                    }
                });
                contexts_by_source.insert(name.as_str(), contexts);
            }
            DataSource::Parameters { design, reported, .. } => {
                labeled_stages.extend(published::add_published_stages(graph, study, name, design, reported));
            }
            DataSource::Simulation { .. } => simulations
                .extend(Simulation::new(study, name).map(|simulation| simulation::add_tally_stages(graph, simulation))),
        }
    }
    labeled_stages.extend(invariance::add_invariance_stages(graph, study, &contexts_by_source));
    let mut table_stages = vec![assembly::add_tables_stage(graph, study, labeled_stages)];
    table_stages.extend((!simulations.is_empty()).then(|| simulation::add_rates_stage(graph, study, &simulations)));
    for (name, summary) in &study.summaries {
        table_stages.extend(simulation::add_summary_stage(graph, name, summary, &simulations));
    }
    table_stages.push(diagnostics::add_diagnostics_stage(graph, study, &table_stages));
    let report_stages = reports::add_report_stages(graph, study, &table_stages)?;
    Ok([table_stages, report_stages].concat())
}
