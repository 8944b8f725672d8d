//! Stages for a data source of published item parameters.

use std::sync::Arc;

use serde_json::{Value, json};

use super::assembly::{LabeledStage, RowLabels};
use super::digest::compute_digest;
use super::outputs::write_result_rows;
use super::testing::get_test_options;
use super::verdicts::VERDICTS_LABEL;
use crate::dif::results::{PublishedTest, compute_published_effect, describe_published_parameters};
use crate::dif::{Hypothesis, Method};
use crate::engine::{SourceScope, Stage, StageGraph, StageOptions};
use crate::simulate::Design;
use crate::spec::{AnalysisScope, ReportedStatistic, Study};

pub(super) fn add_published_stages(
    graph: &mut StageGraph,
    study: &Study,
    source_name: &str,
    design: &Arc<Design>,
    statistics: &[ReportedStatistic],
) -> Vec<LabeledStage> {
    let (labels, statistics) = (RowLabels::new(source_name, &design.grouping), Arc::<[_]>::from(statistics));
    let design_options = StageOptions::new(json!({"parameters": compute_digest(design)}));
    let data_stage =
        graph.add_stage(Stage::new("data", source_name, SourceScope::Statistics).with_options(&design_options), {
            let design = design.clone();
            move |_| Ok(write_result_rows(describe_published_parameters(&design)))
        });
    let create_stage = |kind: &'static str, entry_name: &str, options: Value| {
        Stage::new(kind, format!("{source_name}: {entry_name}"), SourceScope::Statistics)
            .with_options(&design_options)
            .with_options(&StageOptions::new(options))
            .with_inputs([data_stage])
    };
    let is_in_scope = |scope: &AnalysisScope| scope.iter().any(|(data, _)| data == source_name);
    let mut stages = vec![LabeledStage { stage: data_stage, labels: labels.clone() }];

    let mut verdict_stage = None;
    for (name, entry) in study.tests.iter().filter(|(_, entry)| is_in_scope(&entry.scope)) {
        let Method::Reported(method) = &entry.procedure.method else { continue };
        let (rule, all_items_tested) = (get_test_options(entry).decision_rule, method.all_items_tested);
        let mut options = json!(rule);
        (options["statistics"], options["method"]) = (json!(compute_digest(&statistics)), json!(method));
        let (design, statistics) = (design.clone(), statistics.clone());
        let stage = graph.add_stage(create_stage("adjust", name, options.clone()), {
            let (design, statistics) = (design.clone(), statistics.clone());
            move |_| Ok(write_result_rows(create_test(&design, &statistics, all_items_tested).tabulate_tests(rule)))
        });
        stages.push(LabeledStage { stage, labels: labels.with(&[("test", name)]) });

        if study.find_primary_test(source_name, &design.grouping) == Some(name) {
            let limits = study.size_limits;
            options["limits"] = json!(limits);
            let stage = graph.add_stage(create_stage("verdicts", name, options), move |_| {
                Ok(write_result_rows(
                    create_test(&design, &statistics, all_items_tested).tabulate_verdicts(rule, limits),
                ))
            });
            verdict_stage =
                Some(LabeledStage { stage, labels: labels.with(&[("test", name), ("source", VERDICTS_LABEL)]) });
        }
    }
    stages.extend(verdict_stage);

    for (name, entry) in study.effects.iter().filter(|(_, entry)| is_in_scope(&entry.scope)) {
        let (design, effect) = (design.clone(), entry.effect.clone());
        let stage = graph.add_stage(create_stage("effect", name, json!({"effect": effect})), move |_| {
            Ok(write_result_rows(compute_published_effect(&design, &effect)))
        });
        stages.push(LabeledStage { stage, labels: labels.with(&[("effect", name), ("source", name)]) });
    }
    stages
}

fn create_test<'a>(design: &'a Design, statistics: &[ReportedStatistic], all_items_tested: bool) -> PublishedTest<'a> {
    let find_statistic = |item: usize, hypothesis: Hypothesis| {
        let reported = statistics.iter().find(|reported| (reported.item, reported.hypothesis) == (item, hypothesis))?;
        Some((reported.statistic, reported.df))
    };
    PublishedTest::new(design, &find_statistic, all_items_tested)
}
