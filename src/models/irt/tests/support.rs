//! Simulated responses, and a reference implementation of the likelihood that uses none of the fast paths.

use itertools::{Itertools, iproduct};

use crate::data::{Item, MISSING, Responses};
use crate::models::classical::ItemCorrelations;
use crate::models::irt::{FreedParameters, IrtFit, IrtModelSpec, IrtParameters, IrtSample, ItemFamily};
use crate::numeric::newton::assert_derivatives_match_finite_differences;
use crate::numeric::random::RandomStream;

/// Responses to items with these `category_counts`. `is_missing` takes an item, a person and a uniform random number.
pub fn simulate_responses(
    category_counts: &[u8],
    person_count: usize,
    is_missing: impl Fn(usize, usize, f64) -> bool,
) -> Responses {
    let (mut stream, mut theta) = (RandomStream::new(1, "test", [], 0), vec![0.0; person_count]);
    stream.fill_standard_normal(&mut theta);
    let draw_response = |((item, &category_count), (person, theta)): ((usize, &u8), (usize, &f64))| {
        let latent_response = (0.8 * theta + 2.0 * stream.draw_uniform() + 0.5) * f64::from(category_count) / 3.0;
        if is_missing(item, person, stream.draw_uniform()) {
            MISSING
        } else {
            (latent_response as u8).min(category_count - 1)
        }
    };
    let responses =
        iproduct!(category_counts.iter().enumerate(), theta.iter().enumerate()).map(draw_response).collect();
    let items = category_counts.iter().enumerate().map(|(item, &category_count)| Item {
        name: item.to_string(),
        categories: (0..category_count).map(|code| code.to_string()).collect(),
    });
    Responses::new(items.collect_vec(), person_count, responses)
}

/// 300 persons' responses to items with 2, 3, 5, 4 and 2 categories. The fourth item's modal response is missing.
pub fn simulate_mixed_responses() -> Responses {
    simulate_responses(&[2, 3, 5, 4, 2], 300, |item, _, uniform| uniform < if item == 3 { 0.6 } else { 0.1 })
}

/// Splits the persons into `group_count` consecutive groups of equal size.
pub fn split_into_groups(responses: &Responses, group_count: usize) -> Vec<Vec<u32>> {
    let persons = (0..responses.person_count() as u32).collect_vec();
    persons.chunks(persons.len() / group_count).map(<[u32]>::to_vec).collect()
}

pub fn evaluate_at(spec: &IrtModelSpec, responses: &Responses, parameters: IrtParameters) -> IrtFit {
    let items = (0..responses.items().len()).collect_vec();
    let group_members = split_into_groups(responses, parameters.group_count());
    IrtFit::evaluate_at(
        spec,
        IrtSample { responses, items: &items, design: None, group_members: &group_members },
        parameters,
    )
}

/// The model at its initial values. The items cycle through `item_families`.
pub fn evaluate_initial_values(
    spec: &IrtModelSpec,
    item_families: &[ItemFamily],
    responses: &Responses,
    group_count: usize,
) -> IrtFit {
    let parameters = IrtParameters::compute_initial_values(
        spec,
        &item_families.iter().copied().cycle().take(responses.items().len()).collect_vec(),
        responses,
        &ItemCorrelations::new(responses),
        &split_into_groups(responses, group_count),
    );
    evaluate_at(spec, responses, parameters)
}

/// Each person's log-likelihood, as a direct sum over a fine grid.
pub fn integrate_person_logliks(parameters: &IrtParameters, responses: &Responses) -> Vec<f64> {
    let mut logliks = Vec::new();
    for (group, persons) in split_into_groups(responses, parameters.group_count()).iter().enumerate() {
        let (theta, prior) = parameters.latent_distribution(group).build_quadrature();
        let probabilities =
            parameters.group_items(group).iter().map(|item| item.compute_probabilities(&theta)).collect_vec();
        for &person in persons {
            let mut joint = prior.clone();
            for (item, probabilities) in probabilities.iter().enumerate() {
                let response = responses.item_responses(item)[person as usize];
                if response != MISSING {
                    let row = &probabilities[usize::from(response) * theta.len()..];
                    joint.iter_mut().zip(row).for_each(|(joint, probability)| *joint *= probability);
                }
            }
            logliks.push(libm::log(joint.iter().sum()));
        }
    }
    logliks
}

#[track_caller]
pub fn assert_loglik_matches_direct_integration(fit: &IrtFit, responses: &Responses) {
    let expected: f64 = integrate_person_logliks(&fit.parameters, responses).iter().sum();
    assert!((fit.loglik - expected).abs() < 1e-6, "log-likelihood {}, expected {expected}", fit.loglik);
}

/// Checks the gradient and the information near `fit`, with group-specific parameters for `free_items`.
pub fn assert_derivatives_match(fit: &IrtFit, free_items: &[(usize, FreedParameters)]) {
    let mut likelihood = fit.build_likelihood(free_items);
    let change = (0..likelihood.free_parameters.len()).map(|index| 0.02 * (index % 5) as f64).collect_vec();
    assert_derivatives_match_finite_differences(&mut likelihood, &change);
}
