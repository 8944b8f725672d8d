//! Stages for the entries of `effects:`.

use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::context::AnalysisContext;
use super::digest::compute_digest;
use super::models::PersonIds;
use super::outputs::write_result_rows;
use super::testing::{PlannedTest, read_sample_test};
use crate::data::ReversalRange;
use crate::dif::Effect;
use crate::dif::results::{ResultRows, SampleTest, compute_effect};
use crate::engine::{StageGraph, StageId};
use crate::models::{Model, ModelClass};

/// What an effect is computed from.
pub(super) enum EffectInput<'a> {
    /// The data alone, after the given `data` stage.
    Data(Arc<AnalysisContext>, StageId),
    /// The data and the results of a test.
    Test(&'a PlannedTest),
}

/// The facts from a sample's file that the tables of scores contain, but the statistics do not use.
#[derive(Clone, Default, Serialize)]
pub(super) struct SampleMetadata {
    pub person_ids: PersonIds,
    pub reversal_ranges: IndexMap<String, ReversalRange>,
}

impl SampleMetadata {
    fn fill_columns(&self, rows: &mut ResultRows) {
        for score in &mut rows.adjusted_scores {
            score.id = self.person_ids.as_ref().map(|ids| ids[score.row - 1].clone());
        }
        for row in &mut rows.scoring {
            if let Some(range) = self.reversal_ranges.get(&row.item) {
                [row.reversal_min, row.reversal_max] = range.clone().map(Some);
            }
        }
    }
}

/// Fails unless `model` is an IRT model.
pub(super) fn add_effect_stage(
    graph: &mut StageGraph,
    input: EffectInput,
    name: &str,
    effect: &Effect,
    model: Option<&Model>,
    seed: u64,
    metadata: &SampleMetadata,
) -> Result<StageId> {
    let spec = match model.map(Model::class) {
        Some(ModelClass::Irt(spec)) => spec.clone(),
        Some(ModelClass::Mimic(_)) | None => bail!("an effect on responses requires an item response model"),
    };
    let (context, input_stages, test) = match input {
        EffectInput::Data(context, data_stage) => (context, vec![data_stage], None),
        // Most effects use the final model's fit, which they would repeat if they ran at the same time.
        EffectInput::Test(test) => {
            (test.context.clone(), test.input_stages().into_iter().chain(test.final_stage).collect(), Some(test))
        }
    };
    let test_key = test.map(|PlannedTest { options, anchor_rule, .. }| {
        let (alpha, adjustment) = (options.decision_rule.alpha, options.decision_rule.adjustment);
        let adjustment = effect.uses_adjustment().then_some(adjustment);
        json!({"procedure": options.procedure, "anchor": anchor_rule, "alpha": alpha, "adjust": adjustment, "split": options.split_items})
    });
    let metadata = if effect.has_person_data() { metadata.clone() } else { SampleMetadata::default() };
    let options = json!({"effect": effect, "model": model, "test": test_key, "seed": seed, "metadata": compute_digest(&metadata)});
    let mut stage = context.create_stage("effect", name, options).with_inputs(input_stages);
    stage.has_person_data |= effect.has_person_data();
    let (effect, test_options) = (effect.clone(), test.map(|test| test.options.clone()));
    Ok(graph.add_stage(stage, move |inputs| {
        let compute = |test: Option<SampleTest>| compute_effect(context.comparison(), &effect, &spec, test, seed);
        let mut rows = read_sample_test(test_options.as_ref(), inputs, compute)?;
        metadata.fill_columns(&mut rows);
        Ok(write_result_rows(rows))
    }))
}
