//! The sampling design of a complex survey: weights, with either stratified clusters or replicate weights.

use std::sync::Arc;

use itertools::Itertools;

/// Normalised weights are multiples of this. Their sums are then exact, and independent of the order of summation.
const WEIGHT_RESOLUTION: f64 = 1.0 / (1u32 << 28) as f64;

/// Each person's weight, and the sampling units from which variances are estimated.
///
/// A subset of the persons is a domain: it keeps the strata and clusters of the whole sample.
#[derive(Clone, Debug, PartialEq)]
pub struct SurveyDesign {
    weights: Vec<f64>,
    /// Each person's row in `units`.
    rows: Vec<u32>,
    units: Arc<SamplingUnits>,
    has_equal_groups: bool,
    df: DesignDf,
    pairing: Option<Arc<Pairing>>,
}

/// The rows that belong to the same person. Unless the survey has its own clusters, each person is one.
#[derive(Debug, PartialEq)]
struct Pairing {
    /// The person of each row of the sampling units.
    persons: Vec<u32>,
    /// Whether the persons themselves are a simple random sample.
    is_simple_random_sample: bool,
}

/// The degrees of freedom of a design-based variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DesignDf {
    /// The number of clusters minus the number of strata, among all persons.
    pub total: usize,
    /// The minimum over the groups of that difference within one group. Tests and intervals use it.
    pub min_group: usize,
}

/// The structure from which variances are estimated.
#[derive(Clone, Debug, PartialEq)]
pub enum SamplingUnits {
    /// Clusters that were sampled independently within strata.
    Clusters(StratifiedClusters),
    /// Replicate weights.
    Replicates(ReplicateWeights),
}

/// The primary sampling units of a design. Without clustering, each person is one.
#[derive(Clone, Debug, PartialEq)]
pub struct StratifiedClusters {
    /// Each row's cluster. Clusters are numbered across strata.
    pub row_clusters: Vec<u32>,
    /// Each cluster's stratum.
    pub cluster_strata: Vec<u32>,
    /// Each stratum's number of clusters in the whole sample, including those without a row.
    pub stratum_sizes: Vec<usize>,
}

/// Replicate weights, for which a variance is `scale` times the sum of squared deviations from the estimate.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplicateWeights {
    /// The ratio of each replicate weight to the full weight, with `replicate_count` values per row.
    pub ratios: Vec<f64>,
    /// The number of replicates.
    pub replicate_count: usize,
    /// The multiplier of the sum of squares.
    pub scale: f64,
    /// The degrees of freedom.
    pub df: usize,
}

impl StratifiedClusters {
    /// Whether every cluster has one row.
    pub fn is_unclustered(&self) -> bool {
        self.row_clusters.len() == self.cluster_strata.len()
    }
}

impl ReplicateWeights {
    /// The entries of `ratios` for `row`.
    pub fn row_ratios(&self, row: usize) -> &[f64] {
        &self.ratios[row * self.replicate_count..][..self.replicate_count]
    }
}

impl SurveyDesign {
    /// `weights` has one finite, non-negative value for each row of `units`. Persons of weight 0 are in no analysis.
    pub fn new(weights: Vec<f64>, units: SamplingUnits) -> Self {
        let rows = (0..weights.len() as u32).collect();
        Self { weights, rows, units: Arc::new(units), has_equal_groups: false, df: DesignDf::default(), pairing: None }
    }

    /// A design in which each person has a stratum and a cluster. Cluster numbers may repeat across strata.
    pub fn from_clusters(weights: Vec<f64>, strata: &[u32], clusters: &[u32]) -> Self {
        let mut stratum_numbers = indexmap::IndexSet::new();
        let (mut units, mut row_clusters) = (indexmap::IndexSet::new(), Vec::new());
        for (&stratum, &cluster) in strata.iter().zip(clusters) {
            row_clusters.push(units.insert_full((stratum_numbers.insert_full(stratum).0 as u32, cluster)).0 as u32);
        }
        let cluster_strata = units.into_iter().map(|(stratum, _)| stratum).collect_vec();
        let mut stratum_sizes = vec![0; stratum_numbers.len()];
        cluster_strata.iter().for_each(|&stratum| stratum_sizes[stratum as usize] += 1);
        Self::new(weights, SamplingUnits::Clusters(StratifiedClusters { row_clusters, cluster_strata, stratum_sizes }))
    }

    /// If `has_equal_groups`, a comparison rescales the weights so that all of its groups have the same total.
    pub fn with_equal_groups(self, has_equal_groups: bool) -> Self {
        Self { has_equal_groups, ..self }
    }

    /// Marks the rows as repeated measurements of `persons`. `is_simple_random_sample` applies to the persons.
    pub(super) fn with_pairing(self, persons: Vec<u32>, is_simple_random_sample: bool) -> Self {
        Self { pairing: Some(Arc::new(Pairing { persons, is_simple_random_sample })), ..self }
    }

    /// The number of the person who is measured in `row`, if persons have several rows.
    pub fn find_person(&self, row: u32) -> Option<u32> {
        Some(self.pairing.as_ref()?.persons[self.row(row)])
    }

    /// Whether the rows are repeated measurements of a simple random sample of persons.
    pub fn is_only_pairing(&self) -> bool {
        self.pairing.as_ref().is_some_and(|pairing| pairing.is_simple_random_sample)
    }

    /// Each person's weight. In a comparison the weights are positive, with mean 1.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The sampling units.
    pub fn units(&self) -> &SamplingUnits {
        &self.units
    }

    /// The row of `person` in [`Self::units`].
    pub fn row(&self, person: u32) -> usize {
        self.rows[person as usize] as usize
    }

    /// The degrees of freedom in a comparison.
    pub fn df(&self) -> DesignDf {
        self.df
    }

    /// Whether the weights differ between persons.
    pub fn is_weighted(&self) -> bool {
        !self.weights.iter().all_equal()
    }

    /// The domain of the given persons, in the given order.
    pub fn select(&self, person_indices: &[usize]) -> Self {
        let (weights, rows) = person_indices.iter().map(|&person| (self.weights[person], self.rows[person])).unzip();
        Self { weights, rows, units: self.units.clone(), pairing: self.pairing.clone(), ..*self }
    }

    /// The design of a comparison of `group_members`, which partition the persons. It has weights of mean 1, and
    /// degrees of freedom.
    pub fn normalize(mut self, group_members: &[Vec<u32>]) -> Self {
        // The division by the maximum prevents overflow.
        let max_weight = self.weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.weights.iter_mut().for_each(|weight| *weight /= max_weight);
        for members in group_members.iter().filter(|_| self.has_equal_groups) {
            let total: f64 = members.iter().map(|&person| self.weights[person as usize]).sum();
            members.iter().for_each(|&person| self.weights[person as usize] /= total);
        }
        let scale = self.weights.len() as f64 / self.weights.iter().sum::<f64>() / WEIGHT_RESOLUTION;
        self.weights.iter_mut().for_each(|weight| *weight = (*weight * scale).round().max(1.0) * WEIGHT_RESOLUTION);
        let min_group = group_members.iter().map(|members| self.count_df(members)).min().unwrap_or(0);
        Self { df: DesignDf { total: self.count_df(&group_members.concat()), min_group }, ..self }
    }

    /// The number of clusters of `persons` in each stratum that has any, with that stratum's size. The result is empty
    /// for replicate weights.
    pub fn count_clusters(&self, persons: &[u32]) -> Vec<(usize, usize)> {
        let SamplingUnits::Clusters(clusters) = self.units() else { return Vec::new() };
        let mut is_counted = vec![false; clusters.cluster_strata.len()];
        let mut counts = vec![0; clusters.stratum_sizes.len()];
        for cluster in persons.iter().map(|&person| clusters.row_clusters[self.row(person)] as usize) {
            let is_new = !std::mem::replace(&mut is_counted[cluster], true);
            counts[clusters.cluster_strata[cluster] as usize] += usize::from(is_new);
        }
        counts.into_iter().zip(clusters.stratum_sizes.iter().copied()).filter(|&(count, _)| count > 0).collect()
    }

    /// The degrees of freedom of the domain of `persons`. Only the clusters that contain some of them count.
    pub fn count_df(&self, persons: &[u32]) -> usize {
        if let SamplingUnits::Replicates(replicates) = self.units() {
            return replicates.df;
        }
        let counts = self.count_clusters(persons);
        let within_strata: usize = counts.iter().map(|&(count, size)| count.min(size - 1)).sum();
        within_strata.min(counts.iter().map(|(count, _)| count).sum::<usize>().saturating_sub(1))
    }

    /// Kish's (1965) effective sample size of `persons`, which allows for unequal weights but not for clustering.
    pub fn compute_effective_size(&self, persons: impl Iterator<Item = usize>) -> f64 {
        let weights = persons.map(|person| self.weights[person]);
        let (sum, square_sum) =
            weights.fold((0.0, 0.0), |(sum, squares), weight| (sum + weight, squares + weight * weight));
        sum * sum / f64::max(square_sum, f64::MIN_POSITIVE)
    }

    /// The complete content, for hashing.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { weights, rows, units, has_equal_groups, df: _, pairing } = self;
        let (floats, integers, sizes) = match &**units {
            SamplingUnits::Clusters(StratifiedClusters { row_clusters, cluster_strata, stratum_sizes }) => {
                (vec![&weights[..]], vec![rows, row_clusters, cluster_strata], stratum_sizes.clone())
            }
            SamplingUnits::Replicates(ReplicateWeights { ratios, replicate_count, scale, df }) => {
                (vec![&weights[..], ratios, std::slice::from_ref(scale)], vec![rows], vec![*replicate_count, *df])
            }
        };
        let header = [floats.len(), weights.len(), sizes.len(), usize::from(*has_equal_groups)];
        let mut bytes = header.into_iter().chain(sizes).flat_map(|size| (size as u64).to_le_bytes()).collect_vec();
        bytes.extend(floats.into_iter().flatten().flat_map(|value| value.to_le_bytes()));
        bytes.extend(integers.into_iter().flatten().flat_map(|value| value.to_le_bytes()));
        if let Some(Pairing { persons, is_simple_random_sample }) = pairing.as_deref() {
            bytes.extend(
                persons.iter().flat_map(|person| person.to_le_bytes()).chain([u8::from(*is_simple_random_sample)]),
            );
        }
        bytes
    }
}

/// The weight of `person`, which is 1 without a `design`.
#[inline]
pub fn get_weight(design: Option<&SurveyDesign>, person: usize) -> f64 {
    design.map_or(1.0, |design| design.weights[person])
}
