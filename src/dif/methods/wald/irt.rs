//! Wald tests of an item's parameters in an item response model (Lord 1980; Woods, Cai & Wang 2013).

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::WaldForm;
use crate::dif::linking::LinkingMethod;
use crate::dif::screening::{describe_divergence, describe_slope_prior};
use crate::dif::{Comparison, Findings, Hypothesis, ItemIndex, TestStatistic};
use crate::models::irt::{IrtEstimates, IrtModelSpec, ItemDerivative, SlopeConstraint};
use crate::models::{Divergence, EstimationStatus, FitFailure, SamplingCovariance};
use crate::numeric::linalg::Cholesky;

/// A sparse gradient.
type ContrastGradient = Vec<ItemDerivative>;

/// Tests the `studied` items, none of which is in `anchor`, in one model.
pub(super) fn test_items(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    form: WaldForm,
    anchor: &[ItemIndex],
    studied: &[ItemIndex],
) -> Result<Findings, FitFailure> {
    let estimates = comparison.fit_partial_invariance(model_spec, &comparison.list_freed_non_anchor_items(anchor))?;
    let has_item_slopes = model_spec.slope_constraint == SlopeConstraint::ItemSpecific;
    let slope_df = if has_item_slopes { comparison.contrast_count() } else { 0 };
    let mut findings = Findings::default();
    for &item in studied {
        let column = item.index();
        let list_failures = |status| Findings::from_failure(&[item], &Hypothesis::ALL, status).results;
        if let Some(&(_, group)) = estimates.fit.diverged_slopes.iter().find(|(diverged, _)| *diverged == column) {
            findings.results.extend(list_failures(EstimationStatus::SlopeDiverged));
            let divergence = Divergence::Item { item: column, group: Some(group) };
            findings.notes.push(describe_divergence(comparison, Some(item), divergence));
            continue;
        }
        findings.notes.extend(describe_slope_prior(comparison, &estimates.fit, item));
        let (differences, covariance) = compute_parameter_differences(&estimates, column, form, slope_df > 0);
        let tests = test_differences(&differences, &covariance, slope_df, comparison.count_responses(item));
        let [mut any, mut uniform, mut nonuniform] = match tests {
            Ok(tests) => tests,
            Err(status) => {
                findings.results.extend(list_failures(status));
                continue;
            }
        };
        if comparison.contrast_count() == 1 {
            let score_difference = estimates.fit.parameters.compute_mean_score_difference(1, column);
            any = any.with_signed_estimate(score_difference, f64::NAN);
            uniform =
                attach_uniform_estimates(uniform, &estimates, column, slope_df > 0).with_direction(score_difference);
            nonuniform = nonuniform.with_estimate(differences[0], covariance.actual()[(0, 0)].sqrt());
        }
        for (hypothesis, statistic) in Hypothesis::ALL.into_iter().zip([any, uniform, nonuniform]) {
            findings.push(item, hypothesis, Ok(statistic));
        }
    }
    Ok(findings)
}

/// The tests of any, uniform and nonuniform DIF. The first `slope_df` of the `differences` are those of the slopes.
fn test_differences(
    differences: &DVector<f64>,
    covariance: &SamplingCovariance,
    slope_df: usize,
    person_count: usize,
) -> Result<[TestStatistic; 3], EstimationStatus> {
    let any = TestStatistic::from_wald_test(differences.as_slice(), covariance, person_count)?;
    if slope_df == 0 {
        return Ok([any, any, TestStatistic::empty()]);
    }
    // Uniform DIF is tested conditionally on equal slopes, as in the likelihood-ratio test.
    let projection = condition_on_leading(covariance, slope_df).ok_or(EstimationStatus::NotIdentified)?;
    let uniform = TestStatistic::from_wald_test(
        (&projection * differences).as_slice(),
        &covariance.transform(&projection),
        person_count,
    )?;
    let slope_covariance = covariance.select(&(0..slope_df).collect_vec());
    Ok([
        any,
        uniform,
        TestStatistic::from_wald_test(&differences.as_slice()[..slope_df], &slope_covariance, person_count)?,
    ])
}

/// The matrix that maps estimates to the others' estimates under the constraint that the first `count` are zero.
fn condition_on_leading(covariance: &SamplingCovariance, count: usize) -> Option<DMatrix<f64>> {
    let (working, other_count) = (&covariance.working, covariance.working.nrows() - count);
    let inverse = Cholesky::new(&working.view((0, 0), (count, count)).into())?.inverse();
    let mut projection = DMatrix::identity(other_count, other_count).insert_columns(0, count, 0.0);
    projection.columns_mut(0, count).copy_from(&(-working.view((count, 0), (other_count, count)) * inverse));
    Some(projection)
}

/// Each focal group's parameters minus the reference group's, the slopes first, and their covariance matrix.
fn compute_parameter_differences(
    estimates: &IrtEstimates,
    column: usize,
    form: WaldForm,
    includes_slopes: bool,
) -> (DVector<f64>, SamplingCovariance) {
    let parameters = &estimates.fit.parameters;
    let evaluate_term = |group: usize, parameter: usize, sign: f64| -> (f64, ContrastGradient) {
        let item = parameters.item(group, column);
        match (parameter.checked_sub(1), form) {
            (None, _) => (sign * item.slope, vec![(group, column, 0, sign)]),
            (Some(index), WaldForm::Intercepts) => {
                (sign * item.intercepts[index], vec![(group, column, parameter, sign)])
            }
            (Some(index), WaldForm::Thresholds) => (
                sign * item.thresholds()[index],
                estimates.differentiate_threshold(group, column, index, sign).to_vec(),
            ),
        }
    };
    let compute_difference = |(parameter, group)| {
        let (focal, reference) = (evaluate_term(group, parameter, 1.0), evaluate_term(0, parameter, -1.0));
        (focal.0 + reference.0, [focal.1, reference.1].concat())
    };
    let parameter_indices = usize::from(!includes_slopes)..parameters.item(0, column).category_count();
    let (differences, gradients): (Vec<f64>, Vec<ContrastGradient>) =
        parameter_indices.cartesian_product(1..parameters.group_count()).map(compute_difference).unzip();
    (differences.into(), estimates.compute_delta_covariance(&gradients))
}

/// Adds the mean intercept difference and the threshold shift, both conditional on equal slopes.
fn attach_uniform_estimates(
    statistic: TestStatistic,
    estimates: &IrtEstimates,
    column: usize,
    has_group_slopes: bool,
) -> TestStatistic {
    let [reference, focal] = [0, 1].map(|group| estimates.fit.parameters.item(group, column));
    let (intercept_indices, weight) = (1..=focal.intercepts.len(), 1.0 / focal.intercepts.len() as f64);
    let mean_difference = (focal.intercepts.iter().sum::<f64>() - reference.intercepts.iter().sum::<f64>()) * weight;
    let covariance = estimates.compute_delta_covariance(&[
        vec![(1, column, 0, 1.0), (0, column, 0, -1.0)],
        intercept_indices.flat_map(|index| [(1, column, index, weight), (0, column, index, -weight)]).collect(),
        vec![(0, column, 0, 1.0)],
    ]);
    let projection = has_group_slopes.then(|| condition_on_leading(&covariance, 1)).flatten();
    let projection = projection.unwrap_or_else(|| DMatrix::identity(3, 3).remove_row(0));
    let values =
        &projection * DVector::from([focal.slope - reference.slope, mean_difference, reference.slope].to_vec());
    let (difference, slope, covariance) = (values[0], values[1], covariance.transform(&projection));
    let shift_gradient = DVector::from([-1.0 / slope, difference / (slope * slope)].to_vec());
    statistic
        .with_estimate(difference, covariance.actual()[(0, 0)].sqrt())
        .with_shift(-difference / slope, shift_gradient.dot(&(covariance.actual() * &shift_gradient)).sqrt())
}

/// Calibrates each group separately and links the groups by the mean/mean method (Loyd & Hoover 1980).
pub(super) fn test_equal_means(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
) -> Result<Findings, EstimationStatus> {
    let calibrations: Vec<_> = (0..comparison.group_members.len())
        .map(|group| comparison.fit_single_group(model_spec, group))
        .try_collect()?;
    let (item_count, mut findings) = (comparison.item_count(), Findings::default());
    let item_weight = 1.0 / item_count as f64;
    let group_items = calibrations.iter().map(|estimates| estimates.fit.parameters.group_items(0)).collect_vec();
    let compute_mean_slope = |group: usize| group_items[group].iter().map(|item| item.slope).sum::<f64>() * item_weight;
    let constants = match &group_items[..] {
        [reference, focal] => Some(LinkingMethod::MeanMean.estimate_constants(reference, focal)?),
        _ => None,
    };
    for item in comparison.list_items() {
        let column = item.index();
        // The mean slope times the item's deviation from the mean threshold is invariant to the group's scale.
        let estimate_location = |group: usize| {
            let (estimates, mean_slope) = (&calibrations[group], compute_mean_slope(group));
            let (mut deviation, mut gradient) = (0.0, ContrastGradient::new());
            for (other, parameters) in group_items[group].iter().enumerate() {
                let weight = (f64::from(other == column) - item_weight) / parameters.intercepts.len() as f64;
                deviation += weight * parameters.thresholds().iter().sum::<f64>();
                gradient.extend(
                    (0..parameters.intercepts.len())
                        .flat_map(|index| estimates.differentiate_threshold(0, other, index, weight * mean_slope)),
                );
            }
            gradient.extend((0..item_count).map(|other| (0, other, 0, item_weight * deviation)));
            (mean_slope * deviation, gradient)
        };
        let (locations, gradients): (Vec<f64>, Vec<ContrastGradient>) =
            (0..calibrations.len()).map(estimate_location).unzip();
        let mut contrasts = DMatrix::identity(locations.len(), locations.len()).remove_row(0);
        contrasts.column_mut(0).fill(-1.0);
        let differences = &contrasts * DVector::from(locations);
        let functions = gradients.into_iter().map(|gradient| vec![gradient]);
        let covariance =
            IrtEstimates::compute_joint_covariance(&calibrations.iter().map(Arc::as_ref).zip(functions).collect_vec())
                .transform(&contrasts);
        let shift_se = covariance.actual()[(0, 0)].sqrt() / compute_mean_slope(0);
        let attach_estimates = |statistic: TestStatistic| {
            let Some(constants) = constants else { return statistic };
            let (reference, shift) = (&group_items[0][column], differences[0] / compute_mean_slope(0));
            let focal = group_items[1][column].rescaled(constants.scale, constants.shift);
            let latent =
                calibrations[1].fit.parameters.latent_distribution(0).rescaled(constants.scale, constants.shift);
            statistic
                .with_shift(shift, shift_se)
                .with_estimate(-reference.slope * shift, reference.slope.abs() * shift_se)
                .with_direction(focal.compute_mean_difference(reference, &latent))
        };
        let statistic =
            TestStatistic::from_wald_test(differences.as_slice(), &covariance, comparison.count_responses(item));
        findings.push(item, Hypothesis::Uniform, statistic.map(attach_estimates));
    }
    Ok(findings)
}
