//! Stages that derive verdicts from the primary test. The stages that fit models do not depend on the adjustment.

use serde_json::json;

use super::outputs::{JsonOutput, write_result_rows};
use super::testing::{ANCHOR, EXPLANATIONS, PlannedTest, read_test_stage};
use crate::dif::results::{
    ItemVerdicts, SimulatedPValues, VerdictInputs, compare_remedies, describe_linking, estimate_item_sizes,
    find_size_model, simulate_null_distribution,
};
use crate::dif::verdicts::{ItemSizes, SizeLimits};
use crate::engine::{StageGraph, StageId, StageOptions, StageOutputs};
use crate::models::Model;
use crate::models::irt::IrtModelSpec;

/// The `source` of the flagged items' curves, and the `model` of the verdicts if the spec does not list that model.
pub(super) const VERDICTS_LABEL: &str = "verdicts";

const SIZES: JsonOutput<Vec<ItemSizes>> = JsonOutput::new("sizes.json");
const SIMULATED_P_VALUES: JsonOutput<SimulatedPValues> = JsonOutput::new("p_values.json");
const VERDICTS: JsonOutput<ItemVerdicts> = JsonOutput::new("verdicts.json");

/// Returns the stages that write tables.
pub(super) fn add_verdict_stages(
    graph: &mut StageGraph,
    test: &PlannedTest,
    limits: SizeLimits,
    seed: u64,
) -> [StageId; 3] {
    let procedure = &test.options.procedure;
    let model = find_size_model(procedure, &test.anchor_rule);
    let sizes_stage = add_sizes_stage(graph, test, model);
    let null_stage =
        procedure.requires_simulated_null().then(|| add_null_distribution_stage(graph, test, model, sizes_stage, seed));
    let verdicts_stage = add_decision_stage(graph, test, limits, sizes_stage, null_stage);
    [
        verdicts_stage,
        add_linking_stage(graph, test, model, sizes_stage, verdicts_stage),
        add_remedies_stage(graph, test, model, verdicts_stage),
    ]
}

fn add_remedies_stage(
    graph: &mut StageGraph,
    test: &PlannedTest,
    (model, spec): (&Model, &IrtModelSpec),
    verdicts_stage: StageId,
) -> StageId {
    let (context, spec) = (test.context.clone(), spec.clone());
    graph.add_stage(
        test.create_stage("remedies", json!({"model": model})).with_inputs([verdicts_stage]),
        move |inputs| Ok(write_result_rows(compare_remedies(context.comparison(), &spec, &VERDICTS.read(&inputs[0])?))),
    )
}

fn add_sizes_stage(graph: &mut StageGraph, test: &PlannedTest, (model, spec): (&Model, &IrtModelSpec)) -> StageId {
    let (context, spec, pooled) = (test.context.clone(), spec.clone(), test.options.procedure.as_rmsd().cloned());
    let options = json!({"model": model, "anchor mode": test.anchor_mode(), "pooled": pooled});
    // A test against pooled parameters precedes its sizes, so that they find its models in the fit cache.
    let stage = test
        .create_stage("sizes", options)
        .with_inputs([test.anchor_stage])
        .with_inputs(pooled.as_ref().map(|_| test.test_stage));
    graph.add_stage(stage, move |inputs| {
        SIZES.write(
            StageOutputs::new(),
            &estimate_item_sizes(context.comparison(), &spec, &ANCHOR.read(&inputs[0])?, pooled.as_ref()),
        )
    })
}

/// `sizes_stage` precedes the simulation, so that the simulation finds the generating model in the fit cache.
fn add_null_distribution_stage(
    graph: &mut StageGraph,
    test: &PlannedTest,
    (model, spec): (&Model, &IrtModelSpec),
    sizes_stage: StageId,
    seed: u64,
) -> StageId {
    let (context, procedure, spec) = (test.context.clone(), test.options.procedure.clone(), spec.clone());
    let options = json!({"model": model, "test": procedure, "anchor mode": test.anchor_mode(), "seed": seed});
    let stage =
        test.create_stage("null distribution", options).with_inputs(test.input_stages()).with_inputs([sizes_stage]);
    graph.add_stage(stage, move |inputs| {
        let (anchor, results) = PlannedTest::read_inputs(inputs)?;
        let p_values = simulate_null_distribution(context.comparison(), &procedure, &anchor, &results, &spec, seed);
        SIMULATED_P_VALUES.write(StageOutputs::new(), &p_values)
    })
}

fn add_decision_stage(
    graph: &mut StageGraph,
    test: &PlannedTest,
    limits: SizeLimits,
    sizes_stage: StageId,
    null_stage: Option<StageId>,
) -> StageId {
    let (context, rule) = (test.context.clone(), test.options.decision_rule);
    let hypothesis = test.options.procedure.find_broadest_hypothesis(test.anchor_mode());
    let stage = test
        .create_stage("verdicts", json!({"hypothesis": hypothesis, "limits": limits}))
        .with_options(&StageOptions::new(json!(rule)))
        .with_inputs([test.test_stage, sizes_stage])
        .with_inputs(null_stage);
    graph.add_stage(stage, move |inputs| {
        let inputs = VerdictInputs {
            results: &read_test_stage(&inputs[0])?,
            explanations: &EXPLANATIONS.read(&inputs[0])?,
            hypothesis,
            sizes: &SIZES.read(&inputs[1])?,
            simulated_p_values: inputs.get(2).map(|input| SIMULATED_P_VALUES.read(input)).transpose()?,
        };
        let (verdicts, rows) = inputs.decide(context.comparison(), rule, limits);
        VERDICTS.write(write_result_rows(rows), &verdicts)
    })
}

fn add_linking_stage(
    graph: &mut StageGraph,
    test: &PlannedTest,
    (model, spec): (&Model, &IrtModelSpec),
    sizes_stage: StageId,
    verdicts_stage: StageId,
) -> StageId {
    let stage = test.create_stage("linking", json!({"model": model})).with_inputs([
        test.anchor_stage,
        sizes_stage,
        verdicts_stage,
    ]);
    let (context, spec) = (test.context.clone(), spec.clone());
    graph.add_stage(stage, move |inputs| {
        let (anchor, sizes, verdicts) = (ANCHOR.read(&inputs[0])?, SIZES.read(&inputs[1])?, VERDICTS.read(&inputs[2])?);
        Ok(write_result_rows(describe_linking(context.comparison(), &spec, &anchor, &verdicts, &sizes)))
    })
}
