//! The WLSMV sample statistics, which are common to all MIMIC models of one sample.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::marginals::PackedMarginals;
use super::polychoric::{PolychoricCorrelation, estimate_correlations};
use super::polychoric_influence::PolychoricInfluence;
use super::probit::UnivariateProbit;
use super::sample::SortedSample;
use super::spec::EmptyCells;
use crate::data::{Responses, SurveyDesign};
use crate::models::{EstimationStatus, FitFailure};

/// The limit on the number of item pairs times the number of covariate patterns.
const MAX_PAIR_TABLES: usize = 100_000_000;

/// The number of items whose pair estimates are in memory at the same time.
const ITEMS_PER_BATCH: usize = 8;

/// The probit thresholds and slopes and the residual polychoric correlations, with their influence functions.
pub struct SampleStatistics {
    pub(super) sample: SortedSample,
    pub(super) probits: Vec<UnivariateProbit>,
    /// The result for each item pair, in the order of [`enumerate_pairs`].
    pair_results: Vec<PolychoricCorrelation>,
    /// The estimated correlations. The diagonal and the pairs without an estimate are zero.
    pub(super) correlations: DMatrix<f64>,
    /// The reciprocal variances of `correlations`, with zeros in the same positions.
    pub(super) weights: DMatrix<f64>,
    pub(super) polychoric_influence: PolychoricInfluence,
    /// The cached result of [`Self::loadings`].
    pub(super) loadings: OnceLock<Result<Vec<f64>, EstimationStatus>>,
    /// The cached tr(Γ²), where Γ is the sampling correlation matrix of the slopes and correlations.
    pub(super) gamma_squared_trace: OnceLock<f64>,
}

impl SampleStatistics {
    /// Estimates the statistics. Every category must be observed, and each of `covariates` must have a value for every
    /// person.
    pub fn new(responses: &Responses, covariates: &[Vec<f64>]) -> Result<Self, FitFailure> {
        Self::with_design(responses, covariates, None, EmptyCells::default())
    }

    /// [`Self::new`] under a survey `design` with normalised weights. The weight matrix of the fit treats them as
    /// frequencies, so only the standard errors and the test of fit depend on the sampling units.
    pub fn with_design(
        responses: &Responses,
        covariates: &[Vec<f64>],
        design: Option<&Arc<SurveyDesign>>,
        empty_cells: EmptyCells,
    ) -> Result<Self, FitFailure> {
        let (sample, item_count) = (SortedSample::new(responses, covariates, design), responses.items().len());
        if item_count < 3 {
            return Err(EstimationStatus::NotIdentified.into());
        }
        if item_count * (item_count - 1) / 2 * sample.patterns.len() > MAX_PAIR_TABLES {
            return Err(EstimationStatus::TooLarge.into());
        }
        // A small sample uses one thread: it is usually a replication of a simulation that is already parallel.
        let min_items_per_task = if sample.person_count() + 20 * sample.patterns.len() > 3000 { 1 } else { item_count };
        let fit_probit = |item: usize| {
            UnivariateProbit::new(&sample, item, responses.category_count(item))
                .map_err(|status| FitFailure::for_item(status, item))
        };
        let probits: Vec<_> =
            (0..item_count).into_par_iter().with_min_len(min_items_per_task).map(fit_probit).collect();
        let probits: Vec<UnivariateProbit> = probits.into_iter().try_collect()?;

        let marginals = PackedMarginals::new(&sample, &probits);
        let mut polychoric_influence = PolychoricInfluence::new(&sample, &probits);
        let mut pair_results = Vec::with_capacity(item_count * item_count / 2);
        for first_item in (0..item_count - 1).step_by(ITEMS_PER_BATCH) {
            let batch: Vec<_> = (first_item..(first_item + ITEMS_PER_BATCH).min(item_count - 1))
                .into_par_iter()
                .with_min_len(min_items_per_task)
                .map(|item| estimate_correlations(&sample, &probits, &marginals, item, empty_cells))
                .collect();
            for (item, estimates) in (first_item..).zip(batch) {
                polychoric_influence.insert_item(&probits, item, &estimates.weighted_influences);
                pair_results.extend(estimates.correlations);
            }
        }
        let mut correlations = DMatrix::zeros(item_count, item_count);
        let mut weights = DMatrix::zeros(item_count, item_count);
        for ((first, second), result) in enumerate_pairs(item_count).zip(&pair_results) {
            if let PolychoricCorrelation::Estimated { rho, variance } = *result {
                (correlations[(first, second)], correlations[(second, first)]) = (rho, rho);
                (weights[(first, second)], weights[(second, first)]) = (variance.recip(), variance.recip());
            }
        }
        polychoric_influence.convert_to_contrasts();
        Ok(Self {
            sample,
            probits,
            pair_results,
            correlations,
            weights,
            polychoric_influence,
            loadings: OnceLock::new(),
            gamma_squared_trace: OnceLock::new(),
        })
    }

    /// Gives one item pair zero weight, as if its correlation were [`PolychoricCorrelation::Boundary`].
    pub fn without_pair(mut self, (first, second): (usize, usize)) -> Self {
        let sorted_pair = (first.min(second), first.max(second));
        if let Some(index) = enumerate_pairs(self.item_count()).position(|pair| pair == sorted_pair) {
            self.pair_results[index] = PolychoricCorrelation::Boundary;
        }
        (self.weights[(first, second)], self.weights[(second, first)]) = (0.0, 0.0);
        self.polychoric_influence.clear_pair(first, second);
        Self { loadings: OnceLock::new(), gamma_squared_trace: OnceLock::new(), ..self }
    }

    /// The survey design.
    pub fn design(&self) -> Option<&SurveyDesign> {
        self.sample.design.as_deref()
    }

    /// The number of items.
    pub fn item_count(&self) -> usize {
        self.probits.len()
    }

    /// The number of covariates.
    pub fn covariate_count(&self) -> usize {
        self.sample.patterns.covariate_count()
    }

    /// The number of persons.
    pub fn person_count(&self) -> usize {
        self.sample.person_count()
    }

    /// The estimate, and the variance in a simple random sample, of each threshold of `item`.
    pub fn thresholds(&self, item: usize) -> impl Iterator<Item = (f64, f64)> {
        let probit = &self.probits[item];
        probit.estimates.iter().copied().zip(probit.variances.iter().copied()).take(probit.threshold_count)
    }

    /// The estimate, and the variance in a simple random sample, of the probit slope of `item` on `covariate`.
    #[inline]
    pub fn slope(&self, item: usize, covariate: usize) -> (f64, f64) {
        let probit = &self.probits[item];
        (probit.estimates[probit.threshold_count + covariate], probit.variances[probit.threshold_count + covariate])
    }

    /// Each item pair `(first, second)` with `first < second`, and its correlation.
    pub fn correlations(&self) -> impl Iterator<Item = ((usize, usize), PolychoricCorrelation)> {
        enumerate_pairs(self.item_count()).zip(self.pair_results.iter().copied())
    }

    /// For each observed category of `item` in `pattern`, yields its [`PolychoricInfluence::table_index`] and one
    /// person's influence on each slope. As in those tables, a non-modal category has its contrast with the modal one.
    pub(super) fn slope_influence_contrasts(
        &self,
        pattern: usize,
        item: usize,
    ) -> impl Iterator<Item = (usize, impl Iterator<Item = f64>)> {
        let (probit, modal_position) = (&self.probits[item], self.polychoric_influence.modal_position(pattern, item));
        let get_slope_influence = move |position| {
            &probit.influence(probit.category_range(pattern).start + position)[probit.threshold_count..]
        };
        (0..probit.category_range(pattern).len()).map(move |position| {
            let is_non_modal = f64::from(position != modal_position);
            let influences = get_slope_influence(position).iter().zip(get_slope_influence(modal_position));
            let contrasts = influences.map(move |(influence, modal)| influence - is_non_modal * modal);
            (self.polychoric_influence.table_index(pattern, item, position), contrasts)
        })
    }

    /// A function that writes a person's influence on each threshold, and then on each correlation in the order of
    /// [`Self::correlations`]. The statistics must have no covariates.
    pub(crate) fn into_influence_writer(self) -> impl Fn(usize, &mut [f64]) + Send + Sync {
        // For each pair: its items, and its influence for each position of the first and then of the second response.
        let tabulate_pair = |((first, second), correlation): ((usize, usize), PolychoricCorrelation)| {
            let variance =
                if let PolychoricCorrelation::Estimated { variance, .. } = correlation { variance } else { 0.0 };
            let [rows, columns] = [first, second].map(|item| 0..self.probits[item].categories.len());
            let influences = rows.cartesian_product(columns.clone()).map(|(row, column)| {
                variance * self.polychoric_influence.compute_pair_influence(0, (first, row), (second, column))
            });
            (first, second, columns.len(), influences.collect_vec())
        };
        let tables = self.correlations().map(tabulate_pair).collect_vec();
        move |person, output| {
            let find_position = |(item, probit): (usize, &UnivariateProbit)| {
                let code = self.sample.item_responses(item)[person];
                probit.categories.iter().filter(|category| category.code < code).count()
            };
            let (positions, mut entries) =
                (self.probits.iter().enumerate().map(find_position).collect_vec(), output.iter_mut());
            for (probit, &position) in self.probits.iter().zip(&positions) {
                probit.influence(position).iter().zip(&mut entries).for_each(|(influence, entry)| *entry = *influence);
            }
            for ((first, second, column_count, influences), entry) in tables.iter().zip(entries) {
                *entry = influences[positions[*first] * column_count + positions[*second]];
            }
        }
    }

    /// The item pairs with a positive weight.
    pub(super) fn estimated_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        enumerate_pairs(self.item_count()).filter(|&pair| self.weights[pair] > 0.0)
    }
}

/// Yields the pairs `(first, second)` with `first < second < item_count`, in lexicographic order.
fn enumerate_pairs(item_count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..item_count).flat_map(move |first| (first + 1..item_count).map(move |second| (first, second)))
}
