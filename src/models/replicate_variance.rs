//! Design-based covariance matrices of statistics of a weighted contingency table, by replication (Wolter 2007).

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::case_scores::{Case, CaseScores};
use crate::data::{ReplicateWeights, SamplingUnits, StratifiedClusters, SurveyDesign};

/// With more clusters, the jackknife is replaced by its limit, which is linearisation.
const MAX_JACKKNIFE_CLUSTERS: usize = 200;

/// The relative change of a cell by which a statistic is differentiated.
const DIFFERENCE_STEP: f64 = 1e-6;

/// A function of a table's cells. It must not change if all cells are multiplied by a constant.
pub type TableStatistic<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;

/// The persons in each cell of a table.
pub struct WeightedCells<'a> {
    design: &'a SurveyDesign,
    members: Vec<Vec<u32>>,
    /// Each cell's sum of weights.
    pub totals: Vec<f64>,
}

/// Cells whose persons have the same influence vector.
struct CellInfluences<'a> {
    cells: &'a WeightedCells<'a>,
    parameter_count: usize,
    /// Each non-empty cell with its vector.
    influences: Vec<(usize, Vec<f64>)>,
}

impl CaseScores for CellInfluences<'_> {
    fn parameter_count(&self) -> usize {
        self.parameter_count
    }

    fn case_count(&self) -> usize {
        self.influences.len()
    }

    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        for (cell, scores) in &self.influences {
            visit(Case { persons: &self.cells.members[*cell], weight: self.cells.totals[*cell], scores });
        }
    }
}

impl<'a> WeightedCells<'a> {
    /// `assignments` are pairs of a person and their cell, which is below `cell_count`.
    pub fn new(design: &'a SurveyDesign, cell_count: usize, assignments: impl Iterator<Item = (usize, usize)>) -> Self {
        let (mut members, mut totals) = (vec![Vec::new(); cell_count], vec![0.0; cell_count]);
        for (person, cell) in assignments {
            members[cell].push(person as u32);
            totals[cell] += design.weights()[person];
        }
        Self { design, members, totals }
    }

    /// The design of the persons.
    pub fn design(&self) -> &'a SurveyDesign {
        self.design
    }

    /// The covariance of estimates on which a person in a cell has the influence `compute_influence(cell)`.
    pub fn linearize(
        &self,
        parameter_count: usize,
        mut compute_influence: impl FnMut(usize) -> Vec<f64>,
    ) -> DMatrix<f64> {
        let used_cells = self.members.iter().positions(|members| !members.is_empty());
        let influences = used_cells.map(|cell| (cell, compute_influence(cell))).collect();
        self.design.compute_covariance(&CellInfluences { cells: self, parameter_count, influences })
    }

    /// The covariance of `statistic`, from its value in each replicate.
    pub fn estimate_covariance(&self, statistic: TableStatistic) -> DMatrix<f64> {
        let estimate = DVector::from(statistic(&self.totals));
        let mut covariance = DMatrix::zeros(estimate.len(), estimate.len());
        let mut add_replicate = |scale: f64, totals: &[f64]| {
            let deviation = DVector::from(statistic(totals)) - &estimate;
            covariance.ger(scale, &deviation, &deviation, 1.0);
        };
        match self.design.units() {
            SamplingUnits::Replicates(replicates) => self.visit_given_replicates(replicates, &mut add_replicate),
            SamplingUnits::Clusters(clusters)
                if !clusters.is_unclustered() && clusters.cluster_strata.len() <= MAX_JACKKNIFE_CLUSTERS =>
            {
                self.visit_jackknife_replicates(clusters, &mut add_replicate)
            }
            SamplingUnits::Clusters(_) => {
                let mut totals = self.totals.clone();
                return self.linearize(estimate.len(), |cell| {
                    let step = DIFFERENCE_STEP * self.totals[cell];
                    totals[cell] += step;
                    let changed = statistic(&totals);
                    totals[cell] = self.totals[cell];
                    changed.iter().zip(&estimate).map(|(changed, value)| (changed - value) / step).collect()
                });
            }
        }
        covariance
    }

    /// Calls `visit(cell, row, weight)` for each person, where `row` is their row in the design's sampling units.
    fn visit_persons(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (cell, members) in self.members.iter().enumerate() {
            members
                .iter()
                .for_each(|&person| visit(cell, self.design.row(person), self.design.weights()[person as usize]));
        }
    }

    fn visit_given_replicates(&self, replicates: &ReplicateWeights, visit: &mut dyn FnMut(f64, &[f64])) {
        let mut tables = vec![vec![0.0; self.totals.len()]; replicates.replicate_count];
        self.visit_persons(|cell, row, weight| {
            tables.iter_mut().zip(replicates.row_ratios(row)).for_each(|(table, ratio)| table[cell] += weight * ratio);
        });
        tables.iter().for_each(|table| visit(replicates.scale, table));
    }

    /// The stratified jackknife: each replicate deletes one cluster, and scales up the others in its stratum.
    fn visit_jackknife_replicates(&self, clusters: &StratifiedClusters, visit: &mut dyn FnMut(f64, &[f64])) {
        let (totals, empty) = (DVector::from_column_slice(&self.totals), DVector::zeros(self.totals.len()));
        let mut cluster_tables = vec![empty.clone(); clusters.cluster_strata.len()];
        self.visit_persons(|cell, row, weight| cluster_tables[clusters.row_clusters[row] as usize][cell] += weight);
        for (stratum, &size) in (0..).zip(&clusters.stratum_sizes) {
            let members = clusters.cluster_strata.iter().positions(|&other| other == stratum);
            let tables = members.map(|cluster| &cluster_tables[cluster]).collect_vec();
            let stratum_table = tables.iter().fold(empty.clone(), |sum, table| sum + *table);
            let inflation = size as f64 / (size - 1).max(1) as f64;
            // The clusters outside the domain all give the same replicate.
            let absent = (size > tables.len()).then_some((&empty, size - tables.len()));
            for (deleted, count) in tables.iter().map(|&table| (table, 1)).chain(absent) {
                let replicate = (&totals - &stratum_table) + (&stratum_table - deleted) * inflation;
                visit(count as f64 / inflation, replicate.as_slice());
            }
        }
    }
}
