//! The stages that reduce the blocks of one condition and task to tallies.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::replications::read_block;
use super::{Simulation, SimulationTask};
use crate::dif::Hypothesis;
use crate::dif::results::{ItemTally, define_row, tally_replications};
use crate::engine::{CachedResult, SourceScope, Stage, StageGraph, StageId, StageOptions, StageOutputs};
use crate::plan::outputs::{read_rows, write_table};
use crate::simulate::{ErrorSums, OutcomeSequence};

define_row! {
    /// A cached [`ItemTally`].
    "tally" [] struct TallyRecord {
        item: usize,
        hypothesis: Hypothesis,
        outcomes: OutcomeSequence,
        estimate_count: usize,
        sum: f64,
        sum_of_squares: f64,
        sum_of_fourth_powers: f64,
        interval_count: usize,
        covered_count: usize,
    }
}

/// A simulation and its `replications` and `tally` stages.
pub(in crate::plan) struct PlannedSimulation {
    pub(super) simulation: Arc<Simulation>,
    /// Indexed by condition, task and block.
    pub(super) block_stages: Vec<Vec<Vec<StageId>>>,
    /// Indexed by condition and then by task.
    pub(super) tally_stages: Vec<Vec<StageId>>,
}

/// Adds the `replications` and `tally` stages of `simulation`.
pub(in crate::plan) fn add_tally_stages(graph: &mut StageGraph, simulation: Arc<Simulation>) -> PlannedSimulation {
    let (mut block_stages, mut tally_stages) = (Vec::new(), Vec::new());
    for condition in 0..simulation.conditions.len() {
        let design_options = json!({"design": simulation.design_digests[condition], "seed": simulation.seed});
        let (design_options, stages_by_task) =
            (StageOptions::new(design_options), simulation.add_replication_stages(graph, condition));
        let add_task = |(index, (task, blocks)): (usize, (&SimulationTask, &Vec<StageId>))| {
            let stage = Stage::new("tally", task.stage_label.clone(), SourceScope::Statistics)
                .with_options(&design_options)
                .with_options(&StageOptions::new(json!(task.test.as_ref().map(|test| test.decision_rule))))
                .with_inputs(blocks.iter().copied());
            let simulation = simulation.clone();
            graph.add_stage(stage, move |blocks| {
                let (test, generator) =
                    (simulation.get_tasks(condition)[index].test.as_ref(), simulation.create_generator(condition));
                let mut tallies = Vec::new();
                for (range, block) in simulation.iter_blocks().zip(blocks) {
                    tally_replications(&mut tallies, (range.first, &read_block(block)?), test, &generator);
                }
                Ok(write_tallies(tallies))
            })
        };
        tally_stages
            .push(simulation.get_tasks(condition).iter().zip(&stages_by_task).enumerate().map(add_task).collect());
        block_stages.push(stages_by_task);
    }
    PlannedSimulation { simulation, block_stages, tally_stages }
}

fn write_tallies(tallies: Vec<ItemTally>) -> StageOutputs {
    let to_record = |ItemTally { item, hypothesis, outcomes, errors }| {
        let ErrorSums { estimate_count, sum, sum_of_squares, sum_of_fourth_powers, interval_count, covered_count } =
            errors;
        TallyRecord {
            item,
            hypothesis,
            outcomes,
            estimate_count,
            sum,
            sum_of_squares,
            sum_of_fourth_powers,
            interval_count,
            covered_count,
        }
    };
    StageOutputs::from([write_table(&tallies.into_iter().map(to_record).collect_vec())])
}

pub(super) fn read_tallies(result: &CachedResult) -> Result<Vec<ItemTally>> {
    let to_tally = |record: TallyRecord| {
        let TallyRecord {
            estimate_count,
            sum,
            sum_of_squares,
            sum_of_fourth_powers,
            interval_count,
            covered_count,
            ..
        } = record;
        let errors =
            ErrorSums { estimate_count, sum, sum_of_squares, sum_of_fourth_powers, interval_count, covered_count };
        ItemTally { item: record.item, hypothesis: record.hypothesis, outcomes: record.outcomes, errors }
    };
    Ok(read_rows(result)?.into_iter().map(to_tally).collect())
}
