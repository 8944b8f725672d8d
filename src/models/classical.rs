//! Inter-item correlations, and the statistics of classical test theory that derive from them.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::data::{MISSING, Responses, count_byte};
use crate::numeric::distributions::chi_square_sf;
use crate::numeric::linalg::mirror_lower_triangle;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::dot;

/// The minimum number of joint responses for a correlation to be used for reliability and dimensionality.
const MIN_PAIR_COUNT: f64 = 20.0;

/// The significance level of the test for a common factor.
const COMMON_FACTOR_ALPHA: f64 = 0.01;

/// The minimum ratio of the first two eigenvalues of an essentially unidimensional scale.
const MIN_EIGENVALUE_RATIO: f64 = 3.0;

/// The frequency of each category in `responses`.
pub fn count_categories(responses: &[u8], category_count: usize) -> Vec<usize> {
    // One pass per category vectorises, whereas a histogram does not.
    (0..category_count).map(|category| count_byte(responses, category as u8)).collect()
}

/// Cronbach's (1951) alpha. `total_variance` is the variance of the sum of the items.
pub fn compute_cronbach_alpha(item_count: f64, item_variance_sum: f64, total_variance: f64) -> f64 {
    item_count / (item_count - 1.0) * (1.0 - item_variance_sum / total_variance)
}

/// The items' means, standard deviations and Pearson correlations, with pairwise deletion.
#[derive(Clone, Debug)]
pub struct ItemCorrelations {
    /// Each item's mean category.
    pub means: Vec<f64>,
    /// Each item's standard deviation.
    pub sds: Vec<f64>,
    /// The correlations; zero for a pair without joint responses.
    pub matrix: DMatrix<f64>,
    /// The number of joint responses of each pair.
    pub pair_counts: DMatrix<f64>,
    /// Loadings on the first principal axis, with a positive sum.
    pub loadings: Vec<f64>,
}

impl ItemCorrelations {
    /// Computes the correlations. No item of `responses` may be constant.
    pub fn new(responses: &Responses) -> Self {
        let (item_count, person_count) = (responses.items().len(), responses.person_count() as f64);
        let (mut means, mut sds, mut is_complete) = (Vec::new(), Vec::new(), true);
        for item in 0..item_count {
            let counts = count_categories(responses.item_responses(item), responses.category_count(item));
            let sum_powers = |power: u32| {
                counts.iter().enumerate().map(|(category, count)| category.pow(power) * count).sum::<usize>() as f64
            };
            means.push(sum_powers(1) / sum_powers(0));
            sds.push((sum_powers(2) / sum_powers(0) - means[item].powi(2)).sqrt());
            is_complete &= sum_powers(0) == person_count;
        }
        let sums = sum_item_products(responses, &|item, category| (f64::from(category) - means[item]) / sds[item]);
        let pair_counts = if is_complete {
            DMatrix::from_element(item_count, item_count, person_count)
        } else {
            sum_item_products(responses, &|_, _| 1.0)
        };
        let matrix = sums.zip_map(&pair_counts, |sum, count| (sum / count.max(1.0)).clamp(-1.0, 1.0));
        Self::from_moments(means, sds, matrix, pair_counts)
    }

    fn from_moments(means: Vec<f64>, sds: Vec<f64>, matrix: DMatrix<f64>, pair_counts: DMatrix<f64>) -> Self {
        let loadings = estimate_principal_axis(&matrix, &pair_counts.map(f64::sqrt));
        Self { means, sds, matrix, pair_counts, loadings }
    }

    /// The correlations of `items`, in that order, with loadings on their own principal axis.
    pub fn select_items(&self, items: &[usize]) -> Self {
        let [means, sds] = [&self.means, &self.sds].map(|values| items.iter().map(|&item| values[item]).collect());
        let [matrix, pair_counts] = [&self.matrix, &self.pair_counts].map(|matrix| {
            DMatrix::from_fn(items.len(), items.len(), |row, column| matrix[(items[row], items[column])])
        });
        Self::from_moments(means, sds, matrix, pair_counts)
    }

    /// Reflects the first principal axis, if necessary, to agree with `reference_loadings`. If half of the items are
    /// reverse-keyed its sign is arbitrary, and two calibrations could have opposite orientations.
    pub fn aligned_with(mut self, reference_loadings: &[f64]) -> Self {
        let sign = dot(&self.loadings, reference_loadings).signum();
        self.loadings.iter_mut().for_each(|loading| *loading *= sign);
        self
    }

    /// The correlations, with the product of the loadings imputed for each pair with too few joint responses. With
    /// zeros for those pairs, each booklet would appear as a separate dimension.
    pub fn impute_matrix(&self) -> DMatrix<f64> {
        let min_count = MIN_PAIR_COUNT.min(self.pair_counts.max());
        self.matrix.map_with_location(|row, column, correlation| {
            let is_observed = row == column || self.pair_counts[(row, column)] >= min_count;
            if is_observed { correlation } else { self.loadings[row] * self.loadings[column] }
        })
    }

    /// The count and the correlation of each pair with at least `min_count` joint responses.
    fn iter_pairs(&self, min_count: f64) -> impl Iterator<Item = (f64, f64)> {
        let pairs = (0..self.sds.len()).flat_map(|row| (0..row).map(move |column| (row, column)));
        pairs.map(|pair| (self.pair_counts[pair], self.matrix[pair])).filter(move |(count, _)| *count >= min_count)
    }

    /// Whether the items are correlated. Without a common factor, the sum of n r² over the pairs is chi-square.
    pub fn has_common_factor(&self) -> bool {
        let terms = self.iter_pairs(1.0).map(|(count, correlation)| count * correlation * correlation).collect_vec();
        chi_square_sf(terms.iter().sum(), terms.len()) < COMMON_FACTOR_ALPHA
    }

    /// The largest eigenvalue expected of uncorrelated items: Horn's (1965) criterion, by the bound of Marchenko &
    /// Pastur (1967).
    pub fn compute_noise_eigenvalue(&self) -> f64 {
        let variance_sum: f64 = self.iter_pairs(MIN_PAIR_COUNT).map(|(count, _)| 2.0 / count).sum();
        (1.0 + (variance_sum / self.sds.len() as f64).sqrt()).powi(2)
    }

    /// Whether the second of the `eigenvalues` exceeds both the noise eigenvalue and a third of the first.
    pub fn suggests_second_dimension(&self, eigenvalues: &[f64]) -> bool {
        eigenvalues[1] > self.compute_noise_eigenvalue() && eigenvalues[0] < MIN_EIGENVALUE_RATIO * eigenvalues[1]
    }

    /// Cronbach's alpha of the unstandardised items.
    pub fn compute_alpha(&self) -> f64 {
        let sds = DVector::from_column_slice(&self.sds);
        compute_cronbach_alpha(sds.len() as f64, sds.norm_squared(), sds.dot(&(self.impute_matrix() * &sds)))
    }

    /// The eigenvalues of the correlation matrix, in descending order.
    pub fn compute_eigenvalues(&self) -> Vec<f64> {
        let mut values: Vec<f64> = self.impute_matrix().symmetric_eigenvalues().iter().copied().collect();
        values.sort_by(|left, right| right.total_cmp(left));
        values
    }

    /// Whether the correlation of `item` with the sum of the other items, each keyed by the sign of its loading, is
    /// more than three standard errors below zero.
    pub fn has_negative_item_rest_correlation(&self, item: usize) -> bool {
        let other_items = (0..self.loadings.len()).filter(move |&other| other != item);
        let get_weight = |other: usize| self.loadings[other].signum() * self.pair_counts[(item, other)];
        let covariance: f64 = other_items.clone().map(|other| get_weight(other) * self.matrix[(item, other)]).sum();
        if covariance >= 0.0 || self.loadings[item] >= 0.0 {
            return false;
        }
        // The variance of `covariance` under independence, with an upper bound for each count of three joint responses.
        let compute_variance_term = |(first, second): (usize, usize)| {
            let max_count = self.pair_counts[(item, first)].min(self.pair_counts[(item, second)]);
            self.loadings[first].signum() * self.loadings[second].signum() * self.matrix[(first, second)] * max_count
        };
        let variance: f64 = other_items.clone().cartesian_product(other_items).map(compute_variance_term).sum();
        covariance < -3.0 * variance.sqrt()
    }

    /// Each person's score on the first principal axis, in an arbitrary unit; zero for a person without responses.
    pub fn compute_component_scores(&self, responses: &Responses) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); responses.person_count()];
        for (item, loading) in self.loadings.iter().enumerate() {
            let weight = loading / self.sds[item];
            for ((score_sum, square_sum), &response) in sums.iter_mut().zip(responses.item_responses(item)) {
                if response != MISSING {
                    *score_sum += weight * (f64::from(response) - self.means[item]);
                    *square_sum += loading * loading;
                }
            }
        }
        sums.into_iter().map(|(score_sum, square_sum)| score_sum / (square_sum + 1e-9)).collect()
    }
}

/// The sum over persons of the products of each two items' values. `get_value` maps an item and a category to a value;
/// a missing response has the value 0.
fn sum_item_products(responses: &Responses, get_value: &dyn Fn(usize, u8) -> f64) -> DMatrix<f64> {
    const CHUNK_SIZE: usize = 128;
    let (item_count, person_count) = (responses.items().len(), responses.person_count());
    let build_lookup_table = |item: usize| {
        let category_count = responses.category_count(item);
        std::array::from_fn(|code| if code < category_count { get_value(item, code as u8) } else { 0.0 })
    };
    let lookup_tables: Vec<[f64; 256]> = (0..item_count).map(build_lookup_table).collect();
    let mut lower = AlignedMatrix::zeros(item_count, item_count);
    let mut chunk = AlignedMatrix::zeros(CHUNK_SIZE, item_count);
    for first_person in (0..person_count).step_by(CHUNK_SIZE) {
        let row_stride = chunk.row_stride();
        chunk[CHUNK_SIZE.min(person_count - first_person) * row_stride..].fill(0.0);
        for (item, lookup_table) in lookup_tables.iter().enumerate() {
            let rows = chunk.chunks_exact_mut(row_stride).zip(&responses.item_responses(item)[first_person..]);
            rows.for_each(|(row, &response)| row[item] = lookup_table[usize::from(response)]);
        }
        lower.add_cross_products(1.0, &chunk);
    }
    mirror_lower_triangle(&lower)
}

/// Approximate one-factor loadings whose products fit the off-diagonal `correlations`, by coordinate-wise weighted
/// least squares. Their sum is positive, and their absolute values are at most 0.98.
pub fn estimate_principal_axis(correlations: &DMatrix<f64>, weights: &DMatrix<f64>) -> Vec<f64> {
    const ITERATION_COUNT: usize = 6;
    let item_count = correlations.nrows();
    let weighted = correlations.component_mul(weights);
    // Starting from the most correlated item gives consistent signs even if half of the items are reverse-keyed.
    let sum_absolute_correlations = |item: usize| {
        weighted.column(item).fold(0.0, |sum: f64, value| sum.algebraic_add(value.abs())) - weighted[(item, item)].abs()
    };
    let Some(pivot) = (0..item_count).map(sum_absolute_correlations).position_max_by(f64::total_cmp) else {
        return Vec::new();
    };
    let mut loadings: Vec<f64> =
        (0..item_count).map(|item| if item == pivot { 0.7 } else { 0.01 + correlations[(item, pivot)] }).collect();
    let mut squares: Vec<f64> = loadings.iter().map(|loading| loading * loading).collect();
    for _ in 0..ITERATION_COUNT {
        for item in 0..item_count {
            (loadings[item], squares[item]) = (0.0, 0.0);
            let column = item * item_count..(item + 1) * item_count;
            let numerator = dot(&weighted.as_slice()[column.clone()], &loadings);
            let denominator = dot(&weights.as_slice()[column], &squares);
            loadings[item] = (numerator / (denominator + 1e-9)).clamp(-0.98, 0.98);
            squares[item] = loadings[item] * loadings[item];
        }
    }
    let sign = loadings.iter().sum::<f64>().signum();
    loadings.into_iter().map(|loading| sign * loading).collect()
}
