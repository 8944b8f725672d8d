//! Persons' posteriors and expected a posteriori (EAP) scores (Bock & Mislevy 1982): from a fit on its adaptive grid,
//! or from fixed item parameters on a given grid.

use super::booklet::Booklet;
use super::booklet_tables::BookletTables;
use super::fit::IrtFit;
use super::item_parameters::ItemParameters;
use super::node_tables::{compute_prior_weights, tabulate_item};
use crate::data::{MISSING, Responses};
use crate::numeric::extended_range::ExtendedVector;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{LANES, dot, softmax};
use crate::numeric::vector::{InstructionSet, dispatch};

/// The log-probability of an impossible event. It is finite so that sums stay finite.
const LOG_ZERO: f64 = -1e5;

/// The prior weight of a node that is excluded. A zero would have no binary exponent.
const NEGLIGIBLE_PRIOR: f64 = 1e-100;

/// A person's EAP score.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EapEstimate {
    /// The posterior mean.
    pub mean: f64,
    /// The posterior standard deviation.
    pub sd: f64,
}

impl EapEstimate {
    /// `posterior` sums to one.
    pub fn from_posterior(posterior: &[f64], theta: &[f64]) -> Self {
        let (nodes, mean) = (posterior.iter().zip(theta), dot(posterior, theta));
        Self { mean, sd: nodes.map(|(mass, theta)| mass * (theta - mean).powi(2)).fold(0.0, f64::algebraic_add).sqrt() }
    }
}

impl IrtFit {
    /// The score of each of `person_count` persons under their group's prior; zeros for a person who is not in the fit.
    pub fn compute_eap_scores(&self, person_count: usize) -> Vec<EapEstimate> {
        let mut scores = vec![EapEstimate::default(); person_count];
        for (person, score) in (0..self.groups.len()).flat_map(|group| self.compute_group_eap_scores(group)) {
            scores[person] = score;
        }
        scores
    }

    /// The index and the score of each person in `group`, ordered by response pattern. A floor has no finite
    /// theta, so a score is conditional on having the trait.
    pub fn compute_group_eap_scores(&self, group: usize) -> Vec<(usize, EapEstimate)> {
        let (layout, likelihood) = (&self.parameters.layout, &self.groups[group]);
        let (values, grid) = (&self.parameters.values[group], &likelihood.grid);
        let (mut prior, mut scores) = (compute_prior_weights(layout, values, grid), Vec::new());
        if grid.has_floor {
            prior[0] = NEGLIGIBLE_PRIOR;
        }
        for booklet in &likelihood.booklets {
            let mut basis = AlignedMatrix::with_row_capacity(booklet.patterns.layout.basis_count, prior.len());
            let tables = BookletTables::new(&booklet.patterns, &prior, |item, rows| {
                tabulate_item(&layout.items[item], values, grid, rows, &mut basis);
            });
            dispatch!(append_scores(booklet, &tables, &grid.theta, &mut scores));
        }
        scores
    }
}

#[inline(always)]
fn append_scores<S: InstructionSet>(
    simd: S,
    booklet: &Booklet,
    tables: &BookletTables,
    theta: &[f64],
    scores: &mut Vec<(usize, EapEstimate)>,
) {
    let (mut posterior, mut scratch) = (AlignedMatrix::zeros(1, theta.len()), ExtendedVector::default());
    for pattern in 0..booklet.patterns.len() {
        let window = booklet.window(pattern);
        tables.write_posterior(simd, (&booklet.patterns, pattern), 1.0, window.clone(), &mut scratch, &mut posterior);
        let score = EapEstimate::from_posterior(&posterior[window.clone()], &theta[window]);
        scores.extend(booklet.patterns.persons(pattern).iter().map(|&person| (person as usize, score)));
    }
}

/// The EAP score of each of `persons` under fixed `items`, on the nodes `theta` with the weights `prior`.
pub fn compute_fixed_eap_scores(
    items: &[ItemParameters],
    responses: &Responses,
    persons: impl Iterator<Item = usize>,
    (theta, prior): (&[f64], &[f64]),
) -> Vec<EapEstimate> {
    let mut scores = Vec::new();
    LikelihoodTable::new(items, theta).visit_posteriors(responses, persons, prior, |posterior| {
        scores.push(EapEstimate::from_posterior(posterior, theta));
    });
    scores
}

/// The log-probability of every category of some items at each node.
pub struct LikelihoodTable {
    log_probabilities: AlignedMatrix,
    first_rows: Vec<u32>,
    node_count: usize,
}

impl LikelihoodTable {
    /// Tabulates `items` at the nodes `theta`.
    pub fn new(items: &[ItemParameters], theta: &[f64]) -> Self {
        let row_count = items.iter().map(ItemParameters::category_count).sum();
        let (mut log_probabilities, mut first_rows, mut row) =
            (AlignedMatrix::zeros(row_count, theta.len()), Vec::new(), 0);
        for item in items {
            first_rows.push(row as u32);
            for probabilities in item.compute_probabilities(theta).chunks(theta.len()) {
                for (log_probability, probability) in log_probabilities.row_mut(row).iter_mut().zip(probabilities) {
                    *log_probability = libm::log(probability.max(1e-300));
                }
                row += 1;
            }
        }
        Self { log_probabilities, first_rows, node_count: theta.len() }
    }

    /// Calls `visit` with the posterior weights of each of `persons`. `prior` need not sum to one.
    pub fn visit_posteriors(
        &self,
        responses: &Responses,
        persons: impl Iterator<Item = usize>,
        prior: &[f64],
        mut visit: impl FnMut(&[f64]),
    ) {
        let mut log_prior: Vec<f64> = prior.iter().map(|&weight| libm::log(weight).max(LOG_ZERO)).collect();
        log_prior.resize(self.node_count.next_multiple_of(LANES), LOG_ZERO);
        let columns: Vec<&[u8]> = (0..self.first_rows.len()).map(|item| responses.item_responses(item)).collect();
        let (mut rows, mut posterior) = (Vec::new(), vec![0.0; log_prior.len()]);
        for person in persons {
            rows.clear();
            let observed = self.first_rows.iter().zip(&columns).filter(|(_, column)| column[person] != MISSING);
            rows.extend(observed.map(|(first_row, column)| first_row + u32::from(column[person])));
            self.log_probabilities.sum_rows(&rows, 0, &log_prior, &mut posterior);
            softmax(&mut posterior, 1.0);
            visit(&posterior[..self.node_count]);
        }
    }
}
