//! Contingency tables of persons by score level, group and response category.

use nalgebra::DMatrix;

use super::Comparison;
use super::moments::SampleMoments;
use crate::data::DesignDf;
use crate::models::replicate_variance::WeightedCells;

/// The number or total weight of the persons at each score level, in each group and response category.
#[derive(Clone)]
pub(super) struct ScoreLevelTable {
    pub group_count: usize,
    pub category_count: usize,
    /// Whether the counts are sums of sampling weights.
    pub is_weighted: bool,
    counts: Vec<f64>,
}

impl ScoreLevelTable {
    pub fn level_count(&self) -> usize {
        self.counts.len() / (self.group_count * self.category_count)
    }

    /// The category counts of `group` at `level`.
    pub fn category_counts(&self, level: usize, group: usize) -> &[f64] {
        &self.counts[(level * self.group_count + group) * self.category_count..][..self.category_count]
    }

    /// The moments of the responses of `group` at `level`.
    pub fn compute_moments(&self, level: usize, group: usize) -> SampleMoments {
        SampleMoments::from_frequencies(self.category_counts(level, group).iter().copied())
    }

    /// The observed minus expected sum of the responses of `focal` at `level`, when compared with the reference group,
    /// and the hypergeometric variance of that sum (Mantel 1963).
    pub fn compute_observed_minus_expected(&self, level: usize, focal: usize) -> (f64, f64) {
        let [reference, focal] = [0, focal].map(|group| self.compute_moments(level, group));
        let pooled = reference + focal;
        let variance = reference.count * focal.count / pooled.count * pooled.compute_variance(self.is_weighted);
        (focal.sum - focal.count * pooled.mean(), variance)
    }
}

/// One person's cell in a table.
pub(super) struct TableEntry {
    pub person: usize,
    pub level: usize,
    pub group: usize,
    pub category: usize,
}

/// A table with and without the sampling weights.
pub(super) struct Tabulation<'a> {
    /// The numbers of persons.
    pub unweighted: ScoreLevelTable,
    /// Under a survey design, the weighted table and the persons in its cells.
    weighted: Option<(ScoreLevelTable, WeightedCells<'a>)>,
}

impl<'a> Tabulation<'a> {
    pub fn new(
        comparison: &'a Comparison,
        level_count: usize,
        category_count: usize,
        entries: impl Iterator<Item = TableEntry>,
    ) -> Self {
        let group_count = comparison.group_members.len();
        let cell_count = level_count * group_count * category_count;
        let mut counts = vec![0.0; cell_count];
        let assignments = entries.map(|TableEntry { person, level, group, category }| {
            let cell = (level * group_count + group) * category_count + category;
            counts[cell] += 1.0;
            (person, cell)
        });
        let create_table = |counts, is_weighted| ScoreLevelTable { group_count, category_count, is_weighted, counts };
        let weighted = match comparison.design() {
            Some(design) => {
                let cells = WeightedCells::new(design, cell_count, assignments);
                Some((create_table(cells.totals.clone(), design.is_weighted()), cells))
            }
            None => {
                assignments.for_each(drop);
                None
            }
        };
        Self { unweighted: create_table(counts, false), weighted }
    }

    /// The table from which statistics are estimated.
    pub fn table(&self) -> &ScoreLevelTable {
        self.weighted.as_ref().map_or(&self.unweighted, |(table, _)| table)
    }

    /// The replicate covariance of `statistic`, and the design's degrees of freedom; `None` without a survey design.
    /// Each replicate is scaled to the total of the full table.
    pub fn estimate_covariance(
        &self,
        statistic: &dyn Fn(&ScoreLevelTable) -> Vec<f64>,
    ) -> Option<(DMatrix<f64>, DesignDf)> {
        let (table, cells) = self.weighted.as_ref()?;
        let total: f64 = table.counts.iter().sum();
        let covariance = cells.estimate_covariance(&|counts| {
            let scale = total / counts.iter().sum::<f64>();
            statistic(&ScoreLevelTable { counts: counts.iter().map(|count| count * scale).collect(), ..*table })
        });
        Some((covariance, cells.design().df()))
    }
}
