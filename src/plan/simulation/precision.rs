//! The stages that decide after each block whether a condition has reached its Monte Carlo standard error.
//!
//! The graph contains every block up to the maximum. A block's only input is the decision, so its cached result
//! remains valid if `mc_se` changes, and it has no replications if the decision is to stop.

use std::sync::Arc;

use anyhow::Result;
use itertools::{Itertools, izip};
use serde_json::json;

use super::replications::read_block;
use super::{Simulation, TaskKind};
use crate::dif::results::{RateCounts, TrialSeries, tally_replications};
use crate::engine::{
    CachedResult, ReplicationRange, SourceScope, Stage, StageGraph, StageId, StageOptions, StageOutputs,
};
use crate::plan::outputs::JsonOutput;

/// Indexed by task.
const COUNTS: JsonOutput<Vec<RateCounts>> = JsonOutput::new("counts.json");
pub(super) const IS_PRECISE: JsonOutput<bool> = JsonOutput::new("is_precise.json");

/// The stages that follow one block.
#[derive(Clone, Copy)]
pub(super) struct PrecisionStages {
    counts: StageId,
    /// Its output is [`IS_PRECISE`].
    pub decision: StageId,
}

impl Simulation {
    /// `block_stages` are those of `block`, by task, and `previous` follow the block before it. Returns `None` if the
    /// number of replications is fixed.
    pub(super) fn add_precision_stages(
        self: &Arc<Self>,
        graph: &mut StageGraph,
        (condition, block): (usize, ReplicationRange),
        block_stages: &[StageId],
        previous: Option<PrecisionStages>,
    ) -> Option<PrecisionStages> {
        let max_standard_error = self.max_standard_error?;
        let tasks = self.get_tasks(condition).iter();
        let rules =
            tasks.map(|task| (task.kind(), task.reported.is_some(), task.test.as_ref().map(|test| test.decision_rule)));
        let options = json!({
            "design": self.design_digests[condition], "seed": self.seed, "first": block.first, "rules": rules.collect_vec(),
        });
        let stage = Stage::new("rate counts", self.name.as_str(), SourceScope::Statistics)
            .with_options(&StageOptions::new(options))
            .with_inputs(block_stages.iter().copied().chain(previous.map(|previous| previous.counts)));
        let simulation = self.clone();
        let counts = graph.add_stage(stage, move |inputs| simulation.update_counts(condition, block, inputs));

        let stage = Stage::new("precision", self.name.as_str(), SourceScope::Statistics)
            .with_options(&StageOptions::new(json!({"mc_se": max_standard_error})))
            .with_inputs([counts]);
        let decision = graph.add_stage(stage, move |inputs| {
            let is_precise = COUNTS.read(&inputs[0])?.iter().all(|counts| counts.is_precise(max_standard_error));
            IS_PRECISE.write(StageOutputs::new(), &is_precise)
        });
        Some(PrecisionStages { counts, decision })
    }

    /// `inputs` are each task's results for `block`, followed by the earlier counts if there are any.
    fn update_counts(
        &self,
        condition: usize,
        block: ReplicationRange,
        inputs: &[CachedResult],
    ) -> Result<StageOutputs> {
        let (tasks, generator) = (self.get_tasks(condition), self.create_generator(condition));
        let mut counts = inputs.get(tasks.len()).map(|input| COUNTS.read(input)).transpose()?.unwrap_or_default();
        counts.resize_with(tasks.len(), RateCounts::default);
        let mut dif = None;
        // Further replications cannot make reported results more precise.
        for (task, input, counts) in izip!(tasks, inputs, &mut counts).filter(|(task, ..)| task.reported.is_none()) {
            let mut tallies = Vec::new();
            tally_replications(&mut tallies, (block.first, &read_block(input)?), task.test.as_ref(), &generator);
            if tallies.is_empty() {
                continue;
            }
            let dif = dif.get_or_insert_with(|| generator.find_dif(block.first, block.count));
            let overall_series = match task.kind() {
                TaskKind::Anchor => TrialSeries::from_anchor_accuracy(&tallies, dif),
                TaskKind::Test | TaskKind::Verdict(_) => TrialSeries::from_familywise_errors(&tallies, dif),
            };
            TrialSeries::from_outcomes(&tallies, dif)
                .iter()
                .chain(&overall_series)
                .for_each(|series| counts.add_series(series));
        }
        COUNTS.write(StageOutputs::new(), &counts)
    }
}
