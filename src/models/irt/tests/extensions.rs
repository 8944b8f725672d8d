//! The estimator with mixed item families, auxiliary parameters and a non-normal density.

use super::estimator::assert_case_scores_match;
use super::support::*;
use crate::models::irt::ItemFamily::{Graded, PartialCredit, ThreeParameter};
use crate::models::irt::{
    DensityShape, FitPrecision, FreedParameters, IrtEstimates, IrtModelSpec, ItemParameters, LatentFamily,
};
use crate::numeric::random::RandomStream;

const FREE_ITEMS: [(usize, FreedParameters); 2] =
    [(0, FreedParameters::SlopeAndIntercepts), (1, FreedParameters::Intercepts)];

const FLEXIBLE: LatentFamily = LatentFamily { shape: DensityShape::Flexible, has_floor: false };
const NORMAL_WITH_FLOOR: LatentFamily = LatentFamily { shape: DensityShape::Normal, has_floor: true };
const FLEXIBLE_WITH_FLOOR: LatentFamily = LatentFamily { shape: DensityShape::Flexible, has_floor: true };

#[test]
fn mixed_families_match_direct_integration_and_finite_differences() {
    // Without missing responses, only the cases with the first two families are eligible for the three-node rule.
    let cases = [
        ([2, 4, 2, 3], [Graded, PartialCredit], LatentFamily::default()),
        ([3, 4, 2, 3], [PartialCredit, Graded], LatentFamily::default()),
        ([2, 2, 2, 2], [ThreeParameter, Graded], LatentFamily::default()),
        ([2, 3, 2, 4], [ThreeParameter, PartialCredit], FLEXIBLE),
        ([2, 4, 2, 3], [Graded, PartialCredit], NORMAL_WITH_FLOOR),
        ([2, 3, 2, 4], [ThreeParameter, Graded], FLEXIBLE_WITH_FLOOR),
    ];
    for (category_counts, item_families, latent_family) in cases {
        for missing_rate in [0.0, 0.2] {
            let responses = simulate_responses(&category_counts, 120, |_, _, uniform| uniform < missing_rate);
            let spec = &IrtModelSpec::GRADED.with_latent_family(latent_family);
            let mut parameters = evaluate_initial_values(spec, &item_families, &responses, 2).parameters;
            for (index, change) in parameters.layout.shape_range().zip([0.3, -0.2, 0.1, 0.15]) {
                parameters.values[1][index] += change;
            }
            let fit = evaluate_at(spec, &responses, parameters);
            assert_loglik_matches_direct_integration(&fit, &responses);
            assert_derivatives_match(&fit, &FREE_ITEMS);
            assert_case_scores_match(&fit, &responses);
        }
    }
}

#[test]
fn auxiliary_parameters_are_shared_and_shape_parameters_are_group_specific() {
    let responses = simulate_responses(&[2, 3], 120, |_, _, _| false);
    let spec = &IrtModelSpec::GRADED.with_latent_family(NORMAL_WITH_FLOOR);
    let fit = evaluate_initial_values(spec, &[ThreeParameter, Graded], &responses, 2);
    // Three parameters per item, a floor per group, and the focal group's location and scale.
    assert_eq!(fit.free_parameter_count(), 6 + 2 + 2);
    // The first item adds a slope and an intercept, and the second two intercepts.
    assert_eq!(fit.build_likelihood(&FREE_ITEMS).free_parameters.len(), 10 + 2 + 2);
}

/// For a dichotomous item the graded and the partial credit model are the same model.
#[test]
fn mixed_model_has_the_estimates_of_the_equivalent_single_family_model() {
    let responses = simulate_mixed_responses();
    let mixed_families = [Graded, PartialCredit, PartialCredit, PartialCredit, Graded];
    let [mixed, expected] = [&mixed_families[..], &[PartialCredit]].map(|item_families| {
        let initial = evaluate_initial_values(IrtModelSpec::GRADED, item_families, &responses, 2);
        IrtEstimates::new(initial.refit(&FREE_ITEMS, None, FitPrecision::Estimates).unwrap()).unwrap()
    });
    assert_eq!([0, 1].map(|item| mixed.fit.parameters.item(1, item).family), [Graded, PartialCredit]);
    assert!((mixed.fit.loglik - expected.fit.loglik).abs() < 1e-5);
    for item in 0..5 {
        let [actual, expected] = [&mixed, &expected].map(|estimates| estimates.compute_item_standard_errors(1, item));
        assert!(actual.iter().zip(&expected).all(|(actual, expected)| (actual / expected - 1.0).abs() < 1e-3));
    }
}

/// A seeded property test over shapes from the prior, which include several modes and long tails.
#[test]
fn flexible_density_has_its_mean_and_sd_and_is_integrated_exactly() {
    let (responses, spec) = (simulate_mixed_responses(), &IrtModelSpec::GRADED.with_latent_family(FLEXIBLE));
    let (mut stream, mut max_mode_count) = (RandomStream::new(1, "test", [], 0), 0);
    for _ in 0..20 {
        let mut parameters = evaluate_initial_values(spec, &[Graded], &responses, 1).parameters;
        let mut draws = [0.0; 4];
        stream.fill_standard_normal(&mut draws);
        parameters.values[0]
            .splice(parameters.layout.latent_range(), [0.4, 1.3].into_iter().chain(draws.map(|draw| 0.5 * draw)));
        let theta: Vec<f64> = (-15_000..15_000).map(|node| 0.01 * f64::from(node)).collect();
        let densities = parameters.latent_distribution(0).compute_densities(&theta);
        for (power, expected) in [(0, 1.0), (1, 0.0), (2, 1.69)] {
            let moment: f64 =
                theta.iter().zip(&densities).map(|(theta, density)| 0.01 * density * (theta - 0.4).powi(power)).sum();
            assert!((moment - expected).abs() < 1e-8, "moment {power} is {moment} for {draws:?}");
        }
        let modes = densities.array_windows().filter(|[left, middle, right]| *middle > left.max(*right).max(1e-3));
        max_mode_count = max_mode_count.max(modes.count());
        assert_loglik_matches_direct_integration(&evaluate_at(spec, &responses, parameters), &responses);
    }
    assert!(max_mode_count > 1);
}

/// A narrow distribution with a negligible floor excludes the floor's node from every window. The floor then grows.
#[test]
fn mode_outside_the_windows_is_detected() {
    let responses = simulate_responses(&[2; 4], 100, |_, _, _| false);
    let spec = &IrtModelSpec::GRADED.with_latent_family(NORMAL_WITH_FLOOR);
    let mut likelihood = evaluate_initial_values(spec, &[Graded], &responses, 1).build_likelihood(&[]);
    let verifications = [-600.0, 0.0, 0.0].map(|floor_logit| {
        likelihood.current.values[0].splice(likelihood.current.layout.latent_range(), [0.0, 0.4, floor_logit]);
        likelihood.evaluations = Default::default();
        likelihood.verify_windows()
    });
    assert_eq!(verifications.map(|change| change.is_some()), [true, false, true], "{verifications:?}");
}

/// Birnbaum's item information is a² (Q / P) ((P - c) / (1 - c))², and dP/d(logit c) is c Q.
#[test]
fn three_parameter_item_functions_match_their_closed_forms() {
    let item = ItemParameters {
        auxiliary: vec![libm::log(0.25)],
        ..ItemParameters::from_thresholds(ThreeParameter, 1.7, &[0.4])
    };
    let curve = 1.0 / (1.0 + libm::exp(-1.7 * 1.6));
    let probability = 0.2 + 0.8 * curve;
    let expected_information = (1.7 * curve).powi(2) * (1.0 - probability) / probability;
    assert!((item.compute_information(&[2.0])[0] - expected_information).abs() < 1e-14);
    let intercept_derivative = 0.8 * curve * (1.0 - curve);
    let expected = [2.0 * intercept_derivative, intercept_derivative, 0.2 * (1.0 - probability)];
    let actual = item.differentiate_expected_scores(&[2.0]);
    assert!((0..3).all(|parameter| (actual[(0, parameter)] - expected[parameter]).abs() < 1e-14), "{actual}");
}

#[test]
fn priors_on_guessing_and_on_group_differences_match_finite_differences() {
    let responses = simulate_responses(&[2, 2, 2, 3], 120, |_, _, _| false);
    let fit = evaluate_initial_values(IrtModelSpec::GRADED, &[ThreeParameter, Graded], &responses, 3);
    let regularized = fit.with_slope_prior(1, 2).unwrap();
    assert!(regularized.with_slope_prior(1, 1).is_none());
    let free_items = [(0, FreedParameters::All), (1, FreedParameters::SlopeAndIntercepts)];
    // Two slopes and two guessing parameters, and two focal groups' differences in one of each.
    assert_eq!(regularized.build_likelihood(&free_items).prior_terms.len(), 4 + 4);
    assert_derivatives_match(&regularized, &free_items);
}
