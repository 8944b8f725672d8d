//! The matching score of IRT-OLR (Crane, Gibbons, Jolley & van Belle 2006; Choi, Gibbons & Crane 2011).
//!
//! All persons are calibrated as one group, and each non-anchor item is split into one item per group.

use std::sync::Arc;

use itertools::Itertools;

use crate::data::{MISSING, Responses};
use crate::dif::indices::to_columns;
use crate::dif::linking::{LinkingMethod, create_standard_grid};
use crate::dif::{Comparison, ItemIndex, drop_unused_categories};
use crate::memo::Memo;
use crate::models::classical::ItemCorrelations;
use crate::models::irt::{IrtModelSpec, IrtParameters, ItemParameters, LikelihoodTable, SlopeConstraint};
use crate::models::{Divergence, EstimationStatus, FitFailure};
use crate::numeric::distributions::normal_pdf;
use crate::numeric::simd::dot;

/// Each person's trait estimate.
type TraitScores = Result<Arc<Vec<f64>>, EstimationStatus>;

/// The memoised calibrations and scores of one comparison.
#[derive(Default)]
pub(super) struct TraitScoreCache {
    pooled_calibrations: Memo<IrtModelSpec, Result<Arc<PooledCalibration>, FitFailure>>,
    /// Keyed by the model and the anchor.
    scores: Memo<(IrtModelSpec, Vec<ItemIndex>), TraitScores>,
}

/// The single-group calibration without split items.
struct PooledCalibration {
    parameters: IrtParameters,
    responses: Responses,
}

/// Each person's EAP score, linked to the scale of the calibration without split items.
pub(super) fn compute_trait_scores(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    anchor: &[ItemIndex],
) -> TraitScores {
    let cache = &comparison.cache.logistic.trait_scores;
    cache.scores.get_or_compute((model_spec.clone(), anchor.to_vec()), || {
        let loadings = &comparison.correlations().loadings;
        let pooled = cache.pooled_calibrations.get_or_compute(model_spec.clone(), || {
            let responses = drop_unused_categories(&comparison.responses);
            let parameters = calibrate_single_group(comparison, model_spec, &responses, loadings, &[])?;
            Ok(Arc::new(PooledCalibration { parameters, responses }))
        })?;
        if anchor.len() == comparison.item_count() {
            return Ok(Arc::new(compute_eap_scores(&pooled.responses, &pooled.parameters.standardize_items(0))));
        }
        let (mut responses, source_items) = split_non_anchor_items(comparison, anchor);
        let anchor_parameters = pooled.parameters.select_items(&to_columns(anchor));
        let mut split_loadings = source_items.iter().map(|item| loadings[item.index()]).collect_vec();
        let items = loop {
            match calibrate_single_group(
                comparison,
                model_spec,
                &responses,
                &split_loadings,
                &anchor_parameters.group_items(0),
            ) {
                Ok(parameters) => break parameters.standardize_items(0),
                // If one group's copy of a non-anchor item diverges, the score is computed without that copy.
                Err(FitFailure { divergence: Some(Divergence::Item { item: column, .. }), .. })
                    if column >= anchor.len() =>
                {
                    let retained = (0..split_loadings.len()).filter(|&other| other != column).collect_vec();
                    responses = responses.select(&retained, &(0..responses.person_count()).collect_vec());
                    split_loadings.remove(column);
                }
                Err(failure) => return Err(failure.reason),
            }
        };
        let constants = LinkingMethod::StockingLord
            .estimate_constants(&anchor_parameters.standardize_items(0), &items[..anchor.len()])?;
        Ok(Arc::new(compute_eap_scores(&responses, &constants.transform_items(&items))))
    })
}

/// Responses whose columns are the anchor items and then one copy of each other item per group, and the source item of
/// each column.
fn split_non_anchor_items(comparison: &Comparison, anchor: &[ItemIndex]) -> (Responses, Vec<ItemIndex>) {
    let (mut source_items, mut values) = (anchor.to_vec(), Vec::new());
    for &item in anchor {
        values.extend(comparison.item_responses(item));
    }
    for (item, persons) in comparison.list_items_except(anchor).into_iter().cartesian_product(&comparison.group_members)
    {
        let (mut group_column, responses) = (vec![MISSING; comparison.person_count()], comparison.item_responses(item));
        persons.iter().for_each(|&person| group_column[person as usize] = responses[person as usize]);
        source_items.push(item);
        values.extend(group_column);
    }
    let items = source_items.iter().map(|item| comparison.responses.items()[item.index()].clone()).collect_vec();
    (drop_unused_categories(&Responses::new(items, comparison.person_count(), values)), source_items)
}

/// The trait is oriented to agree with `reference_loadings`. `initial_items` are starting values for the first columns.
fn calibrate_single_group(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    responses: &Responses,
    reference_loadings: &[f64],
    initial_items: &[ItemParameters],
) -> Result<IrtParameters, FitFailure> {
    let group_members = [(0..responses.person_count() as u32).collect()];
    let correlations = ItemCorrelations::new(responses).aligned_with(reference_loadings);
    let mut initial_values = comparison.compute_initial_values(model_spec, responses, &correlations, &group_members);
    if model_spec.slope_constraint != SlopeConstraint::Common {
        initial_items.iter().enumerate().for_each(|(column, item)| initial_values.set_item(0, column, item));
    }
    Ok(comparison.fit_irt(model_spec, responses, &group_members, initial_values)?.parameters)
}

/// Posterior means under a standard normal prior, on the grid that lordif uses.
fn compute_eap_scores(responses: &Responses, items: &[ItemParameters]) -> Vec<f64> {
    let theta = create_standard_grid();
    let prior = theta.iter().map(|&theta| normal_pdf(theta)).collect_vec();
    let mut means = Vec::with_capacity(responses.person_count());
    LikelihoodTable::new(items, &theta).visit_posteriors(responses, 0..responses.person_count(), &prior, |posterior| {
        means.push(dot(posterior, &theta));
    });
    means
}
