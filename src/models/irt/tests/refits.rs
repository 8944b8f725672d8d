//! The shortcuts of refits, against fits that converge fully and compute their own information.

use itertools::Itertools;
use nalgebra::DVector;

use super::support::*;
use crate::data::Responses;
use crate::models::irt::FreedParameters::{InGroup, Intercepts, SlopeAndIntercepts};
use crate::models::irt::ItemFamily::{Graded, PartialCredit};
use crate::models::irt::SlopeConstraint::{Common, FixedAtOne, ItemSpecific};
use crate::models::irt::metric::compute_tangents;
use crate::models::irt::step_correction::StepCorrection;
use crate::models::irt::{
    FitPrecision, IrtEstimates, IrtFit, IrtModelSpec, IrtSample, ItemFamily, LatentFamily, RelatedInformation,
};
use crate::numeric::newton::Objective;

fn fit_baseline(family: ItemFamily) -> (Responses, IrtEstimates) {
    let responses = simulate_responses(&[3; 24], 600, |_, _, uniform| uniform < 0.05);
    let initial = evaluate_initial_values(IrtModelSpec::GRADED, &[family], &responses, 2);
    (responses, IrtEstimates::new(initial.refit(&[], None, FitPrecision::Estimates).unwrap()).unwrap())
}

#[test]
fn extrapolated_refits_match_converged_refits() {
    let mut extrapolated_count = 0;
    for family in [Graded, PartialCredit] {
        let (_, baseline) = fit_baseline(family);
        for freed in (0..24).cartesian_product([Intercepts, SlopeAndIntercepts]) {
            let actual = baseline.fit.refit(&[freed], Some(&baseline.information), FitPrecision::Statistic).unwrap();
            let expected = baseline.fit.refit(&[freed], Some(&baseline.information), FitPrecision::Estimates).unwrap();
            assert!((actual.loglik - expected.loglik).abs() < 2e-5, "{freed:?}: {}", actual.loglik - expected.loglik);
            // The second-order loss at the extrapolated estimates bounds their error at 0.004 standard errors.
            let reevaluated = actual.ensure_evaluated();
            let loss =
                expected.loglik - reevaluated.evaluations.iter().map(|evaluation| evaluation.loglik).sum::<f64>();
            assert!(loss.abs() < 8e-6, "{freed:?}: {loss}");
            extrapolated_count += usize::from(actual.evaluations.is_empty());
        }
    }
    assert!(extrapolated_count > 48);
}

#[test]
fn preconditioned_standard_errors_match_those_from_the_own_information() {
    let (responses, baseline) = fit_baseline(Graded);
    let assert_errors_match = |fit: IrtFit, information| {
        let [actual, expected] = [RelatedInformation::Preconditioner(&information), RelatedInformation::Absent]
            .map(|related| fit.compute_mean_standard_errors(related).unwrap()[0]);
        assert!(actual != expected && (actual / expected - 1.0).abs() < 1e-4, "{actual}, expected {expected}");
    };
    let freed = [(3, SlopeAndIntercepts), (7, SlopeAndIntercepts)];
    assert_errors_match(
        baseline.fit.refit(&freed, None, FitPrecision::Estimates).unwrap(),
        baseline.information.clone(),
    );

    let items = (4..24).rev().collect_vec();
    let selected_responses = responses.select(&items, &(0..600).collect_vec());
    let initial = evaluate_at(IrtModelSpec::GRADED, &selected_responses, baseline.fit.parameters.select_items(&items));
    let information = baseline.information.select_items(&items);
    assert_errors_match(initial.refit(&[], Some(&information), FitPrecision::Estimates).unwrap(), information);
}

/// The likelihood is invariant to a linear change of theta, so the two derivatives are equal at every point, up to the
/// derivative of the quadrature error.
#[test]
fn derivatives_along_the_metric_tangents_equal_those_of_the_reference_distribution() {
    let responses = simulate_mixed_responses();
    let freed = [(0, InGroup(0)), (1, Intercepts), (2, SlopeAndIntercepts), (4, InGroup(2))];
    for (slope_constraint, tangent_count) in [(ItemSpecific, 2), (Common, 2), (FixedAtOne, 1)] {
        let spec = IrtModelSpec::new(Graded, slope_constraint);
        let mut likelihood =
            evaluate_initial_values(&spec, &[Graded, PartialCredit], &responses, 3).build_likelihood(&freed);
        let change = (0..likelihood.free_parameters.len()).map(|index| 0.05 * libm::sin(index as f64)).collect_vec();
        let mut gradient = change.clone();
        likelihood.evaluate(&change, &mut gradient).unwrap();
        likelihood.refine_quadrature().unwrap();
        likelihood.evaluate(&change, &mut gradient).unwrap();
        let actual =
            compute_tangents(&likelihood.current, &likelihood.free_parameters).tr_mul(&DVector::from(gradient));
        let expected = &likelihood.evaluations[0].gradient[likelihood.current.layout.latent_range()];
        for (actual, expected) in actual.iter().zip(expected).take(tangent_count) {
            assert!(expected.abs() > 0.01 && (actual - expected).abs() < 1e-4, "{actual}, expected {expected}");
        }
    }
}

#[test]
fn one_corrected_step_nearly_reaches_the_maximum_in_many_groups() {
    let responses = simulate_responses(&[3; 16], 1800, |_, _, _| false);
    let initial = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &responses, 12);
    let baseline = IrtEstimates::new(initial.refit(&[], None, FitPrecision::Estimates).unwrap()).unwrap();
    let freed = [(5, SlopeAndIntercepts)];
    let maximum = baseline.fit.refit(&freed, None, FitPrecision::Estimates).unwrap().loglik;

    let mut likelihood = baseline.fit.build_likelihood(&freed);
    let solver = baseline.information.build_deflated_solver(&mut likelihood).unwrap();
    let items = baseline.information.list_changed_items(&likelihood.current, &likelihood.free_parameters);
    let correction = StepCorrection::new(&*solver, &likelihood.current, &likelihood.free_parameters, &items).unwrap();
    let mut gradient = vec![0.0; likelihood.free_parameters.len()];
    likelihood.evaluate(&gradient.clone(), &mut gradient).unwrap();
    let mut step = gradient.clone();
    correction.solve(likelihood.get_point(), &mut step);
    likelihood.add_deflated_step(&gradient, &mut step);
    let remaining_gain = maximum - likelihood.evaluate(&step, &mut gradient).unwrap();
    assert!(remaining_gain.abs() < 1e-3 * (maximum - baseline.fit.loglik), "{remaining_gain}");
}

#[test]
fn starts_from_a_related_fit_have_the_likelihood_of_a_new_evaluation() {
    let (responses, baseline) = fit_baseline(Graded);
    let (items, group_members) = (vec![20, 3, 7], split_into_groups(&responses, 2));
    let sample = IrtSample { responses: &responses, items: &items, group_members: &group_members, design: None };
    let expected = IrtFit::evaluate_at(IrtModelSpec::GRADED, sample, baseline.fit.parameters.select_items(&items));
    assert!((baseline.fit.select_items(sample).loglik - expected.loglik).abs() < 1e-5);

    let partial_credit = evaluate_initial_values(IrtModelSpec::GRADED, &[PartialCredit], &responses, 2);
    let parameters =
        partial_credit.parameters.with_latent_family(LatentFamily { has_floor: true, ..Default::default() });
    let expected = evaluate_at(IrtModelSpec::GRADED, &responses, parameters.clone());
    assert!((baseline.fit.restart_at(parameters).loglik - expected.loglik).abs() < 1e-5);
}
