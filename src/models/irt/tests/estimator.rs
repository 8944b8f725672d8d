use std::sync::Arc;

use itertools::{Itertools, iproduct};

use super::support::*;
use crate::data::Responses;
use crate::models::case_scores::CaseScores;
use crate::models::irt::ItemFamily::{Graded, PartialCredit};
use crate::models::irt::SlopeConstraint::{Common, FixedAtOne, ItemSpecific};
use crate::models::irt::layout::ParameterLayout;
use crate::models::irt::{
    FitPrecision, FreedParameters, IrtEstimates, IrtFit, IrtModelSpec, IrtParameters, ItemParameters, LatentFamily,
    compute_fixed_eap_scores,
};
use crate::numeric::newton::Objective;

const FREE_ITEMS: [(usize, FreedParameters); 2] =
    [(1, FreedParameters::SlopeAndIntercepts), (3, FreedParameters::Intercepts)];

/// Twenty items in three booklets of ten. Ten persons get all items, and some persons omit further responses.
fn simulate_booklet_responses(category_count: u8) -> Responses {
    simulate_responses(&[category_count; 20], 400, |item, person, uniform| {
        person < 390 && (item + 7 * (person % 3)) % 20 < 10 || person % 30 == 0 && uniform < 0.2
    })
}

#[test]
fn gradient_and_information_match_finite_differences() {
    let responses = simulate_mixed_responses();
    for (family, slope_constraint) in iproduct!([Graded, PartialCredit], [ItemSpecific, Common, FixedAtOne]) {
        let fit = evaluate_initial_values(&IrtModelSpec::new(family, slope_constraint), &[family], &responses, 3);
        assert_derivatives_match(&fit, &FREE_ITEMS);
    }
}

#[test]
fn booklets_match_direct_integration_and_finite_differences() {
    for (family, category_count) in [(Graded, 2), (Graded, 3), (PartialCredit, 3)] {
        let responses = simulate_booklet_responses(category_count);
        let fit = evaluate_initial_values(&IrtModelSpec::new(family, ItemSpecific), &[family], &responses, 1);
        let is_complete = fit.groups[0].booklets.iter().map(|booklet| booklet.patterns.is_complete).collect_vec();
        assert!(is_complete.len() == 4 && is_complete.contains(&true) && is_complete.contains(&false));
        assert_loglik_matches_direct_integration(&fit, &responses);
        assert_derivatives_match(&fit, &[]);
    }
}

#[test]
fn response_tuples_match_direct_integration_and_finite_differences() {
    let responses = simulate_responses(&[2, 2, 2, 3, 4, 2, 3, 5, 2, 3], 1500, |_, _, uniform| uniform < 0.1);
    let fit = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &responses, 1);
    assert!(fit.groups[0].booklets[0].patterns.tuples.is_some());
    assert_loglik_matches_direct_integration(&fit, &responses);
    assert_derivatives_match(&fit, &[]);
}

#[test]
fn long_scale_in_several_segments_matches_direct_integration() {
    let responses = simulate_responses(&[3; 150], 600, |_, _, uniform| uniform < 0.1);
    let fit = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded, PartialCredit], &responses, 1);
    assert!(fit.evaluations[0].booklets[0].0.segment_count() > 1);
    assert_loglik_matches_direct_integration(&fit, &responses);
}

#[test]
fn grid_is_refined_for_disordered_partial_credit_steps() {
    let (responses, spec) = (simulate_mixed_responses(), &IrtModelSpec::new(PartialCredit, ItemSpecific));
    let mut parameters = evaluate_initial_values(spec, &[PartialCredit], &responses, 1).parameters;
    parameters.set_item(0, 2, &ItemParameters::from_thresholds(PartialCredit, 2.0, &[2.0, 0.7, -0.5, -1.9]));
    assert_loglik_matches_direct_integration(&evaluate_at(spec, &responses, parameters), &responses);
}

/// Multiplies the weight of every pattern by the `get_factor` of its group and index.
fn scale_weights(fit: &IrtFit, get_factor: impl Fn(usize, usize) -> f64) -> IrtFit {
    let mut scaled = IrtFit { evaluations: Arc::default(), ..fit.clone() };
    for (group, likelihood) in scaled.groups.iter_mut().enumerate() {
        for booklet in &mut likelihood.booklets {
            let weights = Arc::make_mut(&mut booklet.patterns).weights.iter_mut();
            weights.enumerate().for_each(|(pattern, weight)| *weight *= get_factor(group, pattern));
        }
    }
    scaled
}

#[test]
fn derivatives_match_finite_differences_with_fractional_weights() {
    let fit = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &simulate_mixed_responses(), 3);
    assert_derivatives_match(&scale_weights(&fit, |_, pattern| [0.25, 1.0, 0.6, 2.5][pattern % 4]), &FREE_ITEMS);
}

#[test]
fn newly_constrained_parameter_starts_at_its_weighted_mean() {
    let mut fit = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &simulate_mixed_responses(), 2);
    (fit.parameters.values[0][0], fit.parameters.values[1][0]) = (1.0, 2.0);
    let weighted = scale_weights(&fit, |group, _| [0.75, 0.25][group]);
    assert_eq!(weighted.build_likelihood(&[]).current.item(1, 0).slope, 1.25);
}

/// The six items have twelve parameters, as six 2PL items do, but two are polytomous graded items.
#[test]
fn three_node_rule_is_not_inferred_from_the_parameter_count() {
    let category_counts = [1, 3, 2, 2, 3, 1];
    let responses = simulate_responses(&category_counts, 200, |_, _, _| false);
    let layout =
        ParameterLayout::new(category_counts.iter().map(|&count| (Graded, count.into())), LatentFamily::default());
    let item_values = category_counts.iter().flat_map(|&count| [1.5, 0.6, -0.7].into_iter().take(count.into()));
    let parameters = IrtParameters { layout, values: vec![item_values.chain([0.0, 1.0]).collect()] };
    assert_eq!(parameters.layout.item_parameter_count, 2 * parameters.item_count());
    assert_derivatives_match(&evaluate_at(IrtModelSpec::GRADED, &responses, parameters), &[]);
}

/// Compares each person's scores with finite differences of the directly integrated log-likelihood, and their weighted
/// sum with the gradient.
pub fn assert_case_scores_match(fit: &IrtFit, responses: &Responses) {
    const STEP: f64 = 1e-4;
    let (parameter_count, mut visited_persons) = (fit.free_parameter_count(), Vec::new());
    let differentiate = |index: usize| {
        let [upper, lower] = [STEP, -STEP].map(|step| {
            integrate_person_logliks(
                &fit.parameters.apply_step(&fit.free_parameters[index..=index], &[step]),
                responses,
            )
        });
        upper.iter().zip(lower).map(|(upper, lower)| (upper - lower) / (2.0 * STEP)).collect_vec()
    };
    let (expected, mut case_count) = ((0..parameter_count).map(differentiate).collect_vec(), 0);
    fit.compute_case_scores().visit_cases(&mut |case| {
        assert_eq!((case.scores.len(), case.weight), (parameter_count, case.persons.len() as f64));
        for (&person, (actual, expected)) in iproduct!(case.persons, case.scores.iter().zip(&expected)) {
            let expected = expected[person as usize];
            assert!((actual - expected).abs() < 1e-5, "person {person}: score {actual}, expected {expected}");
        }
        visited_persons.extend_from_slice(case.persons);
        case_count += 1;
    });
    assert_eq!(case_count, fit.compute_case_scores().case_count());
    itertools::assert_equal(visited_persons.into_iter().sorted(), 0..responses.person_count() as u32);

    let mut gradient = vec![0.0; parameter_count];
    let mut likelihood = fit.build_likelihood(&fit.free_items);
    likelihood.prior_terms.clear();
    likelihood.evaluate(&vec![0.0; parameter_count], &mut gradient).unwrap();
    for (sum, derivative) in fit.compute_case_scores().sum_scores().iter().zip(gradient) {
        assert!((sum - derivative).abs() < 1e-6, "sum of scores {sum}, gradient {derivative}");
    }
}

#[test]
fn case_scores_match_finite_differences_and_sum_to_the_gradient() {
    let responses = simulate_mixed_responses();
    // Initial values have a non-zero gradient.
    for slope_constraint in [Common, FixedAtOne] {
        let spec = &IrtModelSpec::new(PartialCredit, slope_constraint);
        assert_case_scores_match(&evaluate_initial_values(spec, &[PartialCredit], &responses, 2), &responses);
    }
    let fit = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &responses, 2);
    assert_case_scores_match(&fit.refit(&FREE_ITEMS, None, FitPrecision::Likelihood).unwrap(), &responses);

    let responses = simulate_booklet_responses(2);
    assert_case_scores_match(&evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &responses, 1), &responses);
}

#[test]
fn eap_scores_agree_between_the_adaptive_and_a_fixed_grid() {
    let responses = simulate_mixed_responses();
    let initial = evaluate_initial_values(IrtModelSpec::GRADED, &[Graded], &responses, 1);
    let fit = IrtEstimates::new(initial.refit(&[], None, FitPrecision::Estimates).unwrap()).unwrap().fit;
    let (theta, prior) = fit.parameters.latent_distribution(0).build_quadrature();
    let expected = compute_fixed_eap_scores(
        &fit.parameters.group_items(0),
        &responses,
        0..responses.person_count(),
        (&theta, &prior),
    );
    for (actual, expected) in fit.compute_eap_scores(300).iter().zip_eq(expected) {
        assert!((actual.mean - expected.mean).abs() < 1e-6, "EAP {actual:?}, expected {expected:?}");
    }
}

#[test]
fn partial_credit_probabilities_match_their_closed_form() {
    let item = ItemParameters::from_thresholds(PartialCredit, 1.3, &[0.5, -0.4, 1.0]);
    for theta in [-9.0, -0.3, 2.0, 40.0] {
        let numerators = [0.0, theta - 0.5, 2.0 * theta - 0.1, 3.0 * theta - 1.1].map(|sum| libm::exp(1.3 * sum));
        for (actual, numerator) in item.compute_probabilities(&[theta]).into_iter().zip_eq(numerators) {
            assert!((actual - numerator / numerators.iter().sum::<f64>()).abs() < 1e-15);
        }
    }
}

#[test]
fn dichotomous_item_information_matches_its_closed_form() {
    for family in [Graded, PartialCredit] {
        let item = ItemParameters::from_thresholds(family, 1.7, &[0.4]);
        let probability = 1.0 / (1.0 + libm::exp(-1.7 * 0.6));
        assert!((item.compute_expected_scores(&[1.0])[0] - probability).abs() < 1e-14);
        assert!((item.compute_information(&[1.0])[0] - 1.7 * 1.7 * probability * (1.0 - probability)).abs() < 1e-14);
    }
}
