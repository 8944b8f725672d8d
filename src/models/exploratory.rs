//! Exploratory analysis of which items measure one trait.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::classical::{ItemCorrelations, compute_cronbach_alpha};

/// A smaller or less reliable cluster is merged with another.
const MIN_CLUSTER_SIZE: usize = 3;
const MIN_CLUSTER_ALPHA: f64 = 0.5;

/// Items whose sum is a scale score.
#[derive(Clone, Debug, Default)]
pub struct ItemCluster {
    /// Each item's index, with -1 if it is keyed opposite to the others and otherwise 1.
    pub members: Vec<(usize, f64)>,
}

impl ItemCluster {
    /// All items, keyed by the signs of their `loadings`.
    pub fn from_loadings(loadings: &[f64]) -> Self {
        Self { members: loadings.iter().map(|loading| loading.signum()).enumerate().collect() }
    }

    /// The covariance of this cluster's sum of standardised items with that of `members`.
    fn compute_covariance(&self, members: &[(usize, f64)], matrix: &DMatrix<f64>) -> f64 {
        let pairs = self.members.iter().cartesian_product(members);
        pairs.map(|(&(a, sign_a), &(b, sign_b))| if a == b { 1.0 } else { sign_a * sign_b * matrix[(a, b)] }).sum()
    }

    /// Standardised alpha, from the correlations in `matrix`.
    pub fn compute_alpha(&self, matrix: &DMatrix<f64>) -> f64 {
        let item_count = self.members.len() as f64;
        compute_cronbach_alpha(item_count, item_count, self.compute_covariance(&self.members, matrix))
    }

    /// Each member's correlation with the sum of the others, after keying.
    pub fn compute_item_rest_correlations(&self, matrix: &DMatrix<f64>) -> Vec<f64> {
        let variance = self.compute_covariance(&self.members, matrix);
        let correlate = |member: &(usize, f64)| {
            let covariance = self.compute_covariance(std::slice::from_ref(member), matrix) - 1.0;
            covariance / (variance - 2.0 * covariance - 1.0).sqrt()
        };
        self.members.iter().map(correlate).collect()
    }
}

/// Partitions items that are not essentially unidimensional: each is assigned to the varimax-rotated principal component on
/// which it has the largest absolute loading. Clusters are then merged while their disattenuated correlation is at
/// least `max_correlation`.
pub fn cluster_items(correlations: &ItemCorrelations, max_correlation: f64) -> Vec<ItemCluster> {
    let all_items = ItemCluster::from_loadings(&correlations.loadings);
    if !correlations.suggests_second_dimension(&correlations.compute_eigenvalues()) {
        return vec![all_items];
    }
    let (matrix, noise_bound) = (correlations.impute_matrix(), correlations.compute_noise_eigenvalue());
    let eigen = matrix.clone().symmetric_eigen();
    let components = eigen.eigenvalues.iter().positions(|&value| value > noise_bound);
    let columns = components.map(|index| eigen.eigenvectors.column(index) * eigen.eigenvalues[index].sqrt());
    let loadings = rotate_varimax(DMatrix::from_columns(&columns.collect_vec()));
    let mut clusters = vec![ItemCluster::default(); loadings.ncols()];
    for (item, row) in loadings.row_iter().enumerate() {
        let component = row.transpose().iamax();
        clusters[component].members.push((item, row[component].signum()));
    }
    clusters.retain(|cluster| !cluster.members.is_empty());
    while let Some((first, second, sign)) = find_pair_to_merge(&clusters, &matrix, max_correlation) {
        let merged_members = clusters.remove(second).members;
        clusters[first].members.extend(merged_members.into_iter().map(|(item, item_sign)| (item, sign * item_sign)));
    }
    if clusters.len() == 1 {
        return vec![all_items];
    }
    clusters.iter_mut().for_each(|cluster| cluster.members.sort_by_key(|&(item, _)| item));
    clusters.sort_by_key(|cluster| cluster.members[0].0);
    clusters
}

/// The indices of the two clusters to merge next, in ascending order, and the sign of their correlation.
fn find_pair_to_merge(
    clusters: &[ItemCluster],
    matrix: &DMatrix<f64>,
    max_correlation: f64,
) -> Option<(usize, usize, f64)> {
    let alphas = clusters.iter().map(|cluster| cluster.compute_alpha(matrix)).collect_vec();
    let is_scale =
        |index: usize| clusters[index].members.len() >= MIN_CLUSTER_SIZE && alphas[index] >= MIN_CLUSTER_ALPHA;
    let true_sds = clusters.iter().zip(&alphas).map(|(cluster, alpha)| {
        (cluster.compute_covariance(&cluster.members, matrix) * alpha.max(MIN_CLUSTER_ALPHA)).sqrt()
    });
    let true_sds = true_sds.collect_vec();
    let pairs = (0..clusters.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let correlated = pairs.map(|(first, second)| {
        let covariance = clusters[first].compute_covariance(&clusters[second].members, matrix);
        (first, second, covariance / (true_sds[first] * true_sds[second]))
    });
    correlated
        .filter(|&(first, second, correlation)| {
            correlation.abs() >= max_correlation || !is_scale(first) || !is_scale(second)
        })
        .max_by(|a, b| a.2.abs().total_cmp(&b.2.abs()))
        .map(|(first, second, correlation)| (first, second, correlation.signum()))
}

/// Kaiser's (1958) varimax criterion, maximised by repeated orthogonal Procrustes steps.
fn rotate_varimax(loadings: DMatrix<f64>) -> DMatrix<f64> {
    const MAX_ITERATIONS: usize = 200;
    let (mut rotated, mut criterion) = (loadings.clone(), 0.0);
    for _ in 0..MAX_ITERATIONS {
        let mean_squares = rotated.map(|loading| loading * loading).row_mean();
        let gradient =
            rotated.map_with_location(|_, column, loading| loading * (loading * loading - mean_squares[column]));
        let svd = (loadings.transpose() * gradient).svd(true, true);
        let (Some(left), Some(right)) = (svd.u, svd.v_t) else { break };
        rotated = &loadings * (left * right);
        if svd.singular_values.sum() <= std::mem::replace(&mut criterion, svd.singular_values.sum()) * (1.0 + 1e-10) {
            break;
        }
    }
    rotated
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Perfect simple structure maximises the criterion, so any rotation of it must be undone.
    #[test]
    fn varimax_recovers_simple_structure() {
        let simple = DMatrix::from_row_slice(5, 2, &[0.8, 0.0, 0.7, 0.0, -0.6, 0.0, 0.0, 0.75, 0.0, 0.65]);
        for angle in [0.2, 0.6, 1.1] {
            let (sine, cosine) = libm::sincos(angle);
            let rotated = rotate_varimax(&simple * DMatrix::from_row_slice(2, 2, &[cosine, -sine, sine, cosine]));
            for (actual, expected) in rotated.row_iter().zip(simple.row_iter()) {
                assert!((actual.amax() - expected.amax()).abs() < 1e-4, "{rotated}");
            }
        }
    }

    /// With equal correlations r among k items, alpha is k r / (1 + (k - 1) r).
    #[test]
    fn alpha_and_item_rest_correlations_match_their_closed_forms() {
        let signs = [1.0, -1.0, 1.0, 1.0];
        let matrix = DMatrix::from_fn(4, 4, |a, b| if a == b { 1.0 } else { 0.4 * signs[a] * signs[b] });
        let cluster = ItemCluster { members: signs.into_iter().enumerate().collect() };
        assert!((cluster.compute_alpha(&matrix) - 1.6 / 2.2).abs() < 1e-12);
        let expected = 1.2 / (3.0_f64 + 6.0 * 0.4).sqrt();
        assert!(cluster.compute_item_rest_correlations(&matrix).iter().all(|actual| (actual - expected).abs() < 1e-12));
    }
}
