//! Stages that select an anchor, test the items against it, and adjust the tests.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::context::AnalysisContext;
use super::outputs::{JsonOutput, write_result_rows};
use super::test_records::{read_test_results, write_test_results};
use crate::dif::anchors::AnchorMode;
use crate::dif::results::{
    DecisionRule, SampleAnchor, SampleTest, TestOptions, TestOutput, TestResults, run_test, select_anchor,
};
use crate::dif::verdicts::UntestedItem;
use crate::dif::{AnchorRule, Procedure};
use crate::engine::{CachedResult, Stage, StageGraph, StageId};
use crate::spec::TestEntry;

/// The output of an `anchor` stage.
pub(super) const ANCHOR: JsonOutput<SampleAnchor> = JsonOutput::new("anchor.json");

/// The output of a `test` stage that explains each item without a result.
pub(super) const EXPLANATIONS: JsonOutput<Vec<Option<UntestedItem>>> = JsonOutput::new("explanations.json");

/// A test of the spec on one sample and grouping, with its stages.
pub(super) struct PlannedTest {
    pub name: String,
    pub context: Arc<AnalysisContext>,
    pub anchor_rule: AnchorRule,
    pub options: TestOptions,
    pub anchor_stage: StageId,
    pub test_stage: StageId,
    /// `None` if the test has no final model.
    pub final_stage: Option<StageId>,
}

impl PlannedTest {
    pub fn anchor_mode(&self) -> AnchorMode {
        self.anchor_rule.strategy.anchor_mode()
    }

    /// Creates a stage that is labelled with this test's data, grouping and name.
    pub fn create_stage(&self, kind: &'static str, options: Value) -> Stage {
        self.context.create_stage(kind, &self.name, options)
    }

    /// The first two inputs of a stage that calls [`Self::read_inputs`].
    pub fn input_stages(&self) -> [StageId; 2] {
        [self.anchor_stage, self.test_stage]
    }

    /// Reads the results of [`Self::input_stages`].
    pub fn read_inputs(inputs: &[CachedResult]) -> Result<(SampleAnchor, TestResults)> {
        Ok((ANCHOR.read(&inputs[0])?, read_test_stage(&inputs[1])?))
    }
}

/// Calls `compute` with the test that has `options` and whose [`PlannedTest::input_stages`] are the first `inputs`.
pub(super) fn read_sample_test<T>(
    options: Option<&TestOptions>,
    inputs: &[CachedResult],
    compute: impl FnOnce(Option<SampleTest>) -> T,
) -> Result<T> {
    let Some(options) = options else { return Ok(compute(None)) };
    let (anchor, results) = PlannedTest::read_inputs(inputs)?;
    Ok(compute(Some(SampleTest { options, anchor: &anchor, results: &results.omnibus })))
}

pub(super) fn get_test_options(entry: &TestEntry) -> TestOptions {
    let decision_rule = DecisionRule { adjustment: entry.adjust, alpha: entry.alpha };
    TestOptions { procedure: entry.procedure.clone(), decision_rule, split_items: entry.split_items.clone() }
}

/// Reads the unadjusted results of a `test` stage.
pub(super) fn read_test_stage(result: &CachedResult) -> Result<TestResults> {
    let mut runs = read_test_results(result)?.into_iter();
    Ok(TestResults { omnibus: runs.next().context("the cached test has no results")?, contrasts: runs.collect() })
}

/// `model_stage` precedes the selection, so that the selection finds the constrained model in the fit cache.
pub(super) fn add_anchor_stage(
    graph: &mut StageGraph,
    context: &Arc<AnalysisContext>,
    model_stage: StageId,
    name: &str,
    rule: &AnchorRule,
) -> StageId {
    let stage = context.create_stage("anchor", name, json!({"anchor": rule})).with_inputs([model_stage]);
    let (context, rule) = (context.clone(), rule.clone());
    graph.add_stage(stage, move |_| {
        let (anchor, rows) = select_anchor(context.comparison(), &rule);
        ANCHOR.write(write_result_rows(rows), &anchor)
    })
}

/// `model_stage` precedes the test, so that the test finds the constrained model in the fit cache.
pub(super) fn add_test_stage(
    graph: &mut StageGraph,
    context: &Arc<AnalysisContext>,
    [anchor_stage, model_stage]: [StageId; 2],
    name: &str,
    procedure: &Procedure,
    anchor_mode: AnchorMode,
) -> StageId {
    let options = json!({"test": procedure, "anchor mode": anchor_mode});
    let stage = context.create_stage("test", name, options).with_inputs([anchor_stage, model_stage]);
    let (context, procedure) = (context.clone(), procedure.clone());
    graph.add_stage(stage, move |inputs| {
        let TestOutput { results: TestResults { omnibus, contrasts }, explanations, rows } =
            run_test(context.comparison(), &procedure, &ANCHOR.read(&inputs[0])?, anchor_mode);
        let runs: Vec<&[_]> = [&omnibus].into_iter().chain(&contrasts).map(Vec::as_slice).collect();
        let mut outputs = write_result_rows(rows);
        outputs.extend([write_test_results(&runs)]);
        EXPLANATIONS.write(outputs, &explanations)
    })
}

pub(super) fn add_adjustment_stage(graph: &mut StageGraph, test: &PlannedTest) -> StageId {
    let (context, rule) = (test.context.clone(), test.options.decision_rule);
    graph.add_stage(test.create_stage("adjust", json!(rule)).with_inputs([test.test_stage]), move |inputs| {
        Ok(write_result_rows(read_test_stage(&inputs[0])?.tabulate(context.comparison(), rule)))
    })
}
