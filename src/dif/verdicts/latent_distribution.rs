//! The trait's distribution as an empirical histogram (Mislevy 1984), from which samples without DIF are drawn.
//!
//! The bias of sum-score matching depends on the distribution's shape, such as a floor effect, which a normal
//! distribution would not reproduce.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::dif::Comparison;
use crate::models::irt::{FLOOR_THETA, IrtFit, LikelihoodTable};
use crate::numeric::distributions::normal_pdf;
use crate::numeric::random::RandomStream;
use crate::numeric::simd::add_scaled;

const EM_ITERATION_COUNT: usize = 50;

/// The maximum number of strata in one group.
const MAX_STRATUM_COUNT: usize = 10;

/// The minimum mean size of the strata of a group that is divided.
const MIN_STRATUM_SIZE: usize = 50;

/// The trait distribution of one stratum of a group.
pub(super) struct TraitHistogram {
    pub persons: Vec<u32>,
    theta: Vec<f64>,
    weights: Vec<f64>,
}

impl TraitHistogram {
    /// Fits the histogram by EM, starting from a normal distribution, with the item parameters of `fit`.
    fn new(comparison: &Comparison, fit: &IrtFit, group: usize, persons: Vec<u32>) -> Self {
        let standard_nodes = (-40..40).map(|node| (f64::from(node) + 0.5) / 8.0);
        let parameters = &fit.parameters;
        let mut theta = standard_nodes
            .clone()
            .map(|z| parameters.latent_mean(group) + parameters.latent_sd(group) * z)
            .collect_vec();
        let mut weights = standard_nodes.map(normal_pdf).collect_vec();
        if parameters.latent_distribution(group).floor_proportion().is_some() {
            (theta[0], weights[0]) = (FLOOR_THETA, 1.0);
        }
        let table = LikelihoodTable::new(&parameters.group_items(group), &theta);
        let total_weight: f64 = persons.iter().map(|&person| comparison.weight(person as usize)).sum();
        for _ in 0..EM_ITERATION_COUNT {
            let (mut next_weights, indices) = (vec![0.0; theta.len()], persons.iter().map(|&person| person as usize));
            let mut proportions = indices.clone().map(|person| comparison.weight(person) / total_weight);
            table.visit_posteriors(&comparison.collapsed_responses, indices, &weights, |posterior| {
                add_scaled(&mut next_weights, proportions.next().unwrap_or(0.0), posterior);
            });
            weights = next_weights;
        }
        Self { persons, theta, weights }
    }

    /// Draws one trait value for each person.
    pub fn draw_traits(&self, stream: &mut RandomStream) -> Vec<f64> {
        stream.draw_weighted_values(&self.theta, &self.weights, self.persons.len())
    }
}

/// One histogram for each group. If the regression `terms` vary within a group, as covariates and a continuous
/// variable do, the group is stratified by the quantiles of the trait value that they predict.
pub(super) fn fit_trait_histograms(comparison: &Comparison, fit: &IrtFit, terms: &[Vec<f64>]) -> Vec<TraitHistogram> {
    let predictions = (terms.len() > comparison.contrast_count()
        || terms.iter().flatten().any(|&value| value != 0.0 && value != 1.0))
    .then(|| predict_traits(fit, terms))
    .flatten();
    let mut histograms = Vec::new();
    for (group, persons) in comparison.group_members.iter().enumerate() {
        let Some(predictions) = &predictions else {
            histograms.push(TraitHistogram::new(comparison, fit, group, persons.clone()));
            continue;
        };
        let get_prediction = |person: &u32| predictions[*person as usize];
        let sorted = persons.iter().map(get_prediction).sorted_by(f64::total_cmp).collect_vec();
        let stratum_count = (persons.len() / MIN_STRATUM_SIZE).clamp(1, MAX_STRATUM_COUNT);
        let cutpoints = (1..stratum_count).map(|index| sorted[index * sorted.len() / stratum_count]).collect_vec();
        let mut members = vec![Vec::new(); stratum_count];
        for person in persons {
            members[cutpoints.partition_point(|&cutpoint| cutpoint <= get_prediction(person))].push(*person);
        }
        members.retain(|persons| !persons.is_empty());
        histograms.extend(members.into_iter().map(|persons| TraitHistogram::new(comparison, fit, group, persons)));
    }
    histograms
}

/// The least-squares prediction of each person's EAP score from the `terms`.
fn predict_traits(fit: &IrtFit, terms: &[Vec<f64>]) -> Option<DVector<f64>> {
    let person_count = terms[0].len();
    let design = DMatrix::from_fn(person_count, terms.len() + 1, |person, term| {
        terms.get(term).map_or(1.0, |values| values[person])
    });
    let scores =
        DVector::from_iterator(person_count, fit.compute_eap_scores(person_count).into_iter().map(|score| score.mean));
    let coefficients = design.tr_mul(&design).cholesky()?.solve(&design.tr_mul(&scores));
    Some(design * coefficients)
}
