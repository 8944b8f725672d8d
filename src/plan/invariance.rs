//! The stages of the entries of `invariance`.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::assembly::{LabeledStage, RowLabels};
use super::context::AnalysisContext;
use super::outputs::write_result_rows;
use crate::data::{Dataset, Responses};
use crate::dif::invariance::{InvarianceOptions, ScaleSet};
use crate::dif::results::analyze_invariance;
use crate::engine::{Digest, StageGraph};
use crate::spec::{DataSource, InvarianceTarget, Study};

/// `contexts_by_source` has the unadjusted contexts of each sample.
pub(super) fn add_invariance_stages(
    graph: &mut StageGraph,
    study: &Study,
    contexts_by_source: &HashMap<&str, Vec<Arc<AnalysisContext>>>,
) -> Vec<LabeledStage> {
    let mut stages = Vec::new();
    for (name, entry) in &study.invariance {
        for target in &entry.targets {
            let Some((dataset, scale_set)) = join_scales(study, &target.sources) else { continue };
            let contexts = match &target.sources[..] {
                [source_name] => contexts_by_source[source_name.as_str()].clone(),
                _ => AnalysisContext::list_unadjusted(&target.data, &dataset),
            };
            if let Some(context) = contexts.into_iter().find(|context| context.grouping().name == target.grouping) {
                stages.push(add_invariance_stage(graph, context, name, &entry.options, target, scale_set));
            }
        }
    }
    stages
}

fn add_invariance_stage(
    graph: &mut StageGraph,
    context: Arc<AnalysisContext>,
    name: &str,
    options: &InvarianceOptions,
    target: &InvarianceTarget,
    scale_set: ScaleSet,
) -> LabeledStage {
    let hash_scores =
        |scores: &Arc<[f64]>| Digest::from_content(&scores.iter().flat_map(|score| score.to_le_bytes()).collect_vec());
    let score_digests = scale_set.scores.iter().flatten().map(hash_scores).collect_vec();
    let scale_names = if target.sources.len() > 1 { target.sources.clone() } else { Vec::new() };
    let stage_options =
        json!({"invariance": options, "scales": [scale_set.item_scales, scale_names], "scores": score_digests});
    let (stage, options) = (context.create_stage("invariance", name, stage_options), options.clone());
    let stage = graph.add_stage(stage, move |_| {
        Ok(write_result_rows(analyze_invariance(context.comparison(), &scale_set, &scale_names, &options)))
    });
    let labels = RowLabels::new(&target.data, &target.grouping).with(&[("invariance", name), ("source", name)]);
    LabeledStage { stage, labels }
}

/// The items of all `sources` as one sample. Returns `None` if none of them is a sample.
fn join_scales(study: &Study, sources: &[String]) -> Option<(Arc<Dataset>, ScaleSet)> {
    let samples = sources.iter().filter_map(|name| match &study.data[name] {
        DataSource::Sample { dataset, scores, .. } => Some((dataset, scores)),
        DataSource::Simulation { .. } | DataSource::Parameters { .. } => None,
    });
    let (datasets, scores): (Vec<_>, Vec<_>) = samples.unzip();
    let item_scales =
        datasets.iter().enumerate().flat_map(|(scale, dataset)| vec![scale; dataset.responses.items().len()]).collect();
    let scale_set = ScaleSet {
        item_scales,
        scores: scores.into_iter().cloned().collect::<Option<Vec<_>>>().map(|scores| scores.concat()),
    };
    let (&first, others) = datasets.split_first()?;
    if others.is_empty() {
        return Some((first.clone(), scale_set));
    }
    let (items, values): (Vec<_>, Vec<_>) = datasets.iter().map(|dataset| dataset.responses.as_parts()).unzip();
    let responses = Responses::new(items.concat(), first.responses.person_count(), values.concat());
    Some((
        Arc::new(Dataset { responses, covariates: first.covariates.clone(), survey: first.survey.clone() }),
        scale_set,
    ))
}
