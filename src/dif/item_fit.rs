//! Item fit by sum score: S-X² (Orlando & Thissen 2000; Kang & Chen 2008) and standardised residuals.

use std::ops::{Index, IndexMut};

use itertools::{Itertools, izip};
use nalgebra::DMatrix;

use super::{Comparison, ItemIndex, ItemVec};
use crate::data::MISSING;
use crate::models::EstimationStatus;
use crate::models::irt::{IrtModelSpec, SlopeConstraint};
use crate::numeric::convolution::BandedMass;
use crate::numeric::distributions::chi_square_sf;
use crate::numeric::simd::add_scaled;

/// Cells are merged until each has at least this expected frequency.
const MIN_EXPECTED_FREQUENCY: f64 = 1.0;

/// A term is dropped if it is below this multiple of the probability of the least probable observed sum score. Millions
/// of such terms sum to less than the rounding error.
const NEGLIGIBLE_PROPORTION: f64 = 1e-22;

/// Smaller terms are always dropped, because arithmetic on subnormal numbers is slow.
const MIN_TERM: f64 = 1e-290;

/// The frequency of one response category at one sum score.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrequencyCell {
    /// The observed frequency.
    pub observed: f64,
    /// The expected frequency, conditional on the number of persons with that sum score.
    pub expected: f64,
}

impl std::ops::AddAssign for FrequencyCell {
    fn add_assign(&mut self, other: Self) {
        *self = Self { observed: self.observed + other.observed, expected: self.expected + other.expected };
    }
}

/// One item's cells. Indexing by a sum score gives the cells of its categories.
#[derive(Clone, Debug)]
pub struct FrequencyTable {
    cells: Vec<FrequencyCell>,
    category_count: usize,
}

impl Index<usize> for FrequencyTable {
    type Output = [FrequencyCell];
    fn index(&self, sum_score: usize) -> &[FrequencyCell] {
        &self.cells[sum_score * self.category_count..][..self.category_count]
    }
}

impl IndexMut<usize> for FrequencyTable {
    fn index_mut(&mut self, sum_score: usize) -> &mut [FrequencyCell] {
        &mut self.cells[sum_score * self.category_count..][..self.category_count]
    }
}

/// The fit of one item in one group.
#[derive(Clone, Debug)]
pub struct ItemFit {
    /// S-X²; NaN if no degree of freedom remains after merging.
    pub chi_square: f64,
    /// The degrees of freedom.
    pub df: usize,
    /// The p-value.
    pub p: f64,
    /// The Pearson residual of largest absolute value among the merged cells.
    pub largest_residual: f64,
    /// The number of persons with complete responses.
    pub person_count: usize,
    /// The cells before merging, indexed by sum score and category.
    pub cells: FrequencyTable,
}

/// The fit of each item in a separate calibration of `group`, over the group's persons with complete responses.
pub fn compute_item_fit(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    group: usize,
) -> Result<ItemVec<ItemIndex, ItemFit>, EstimationStatus> {
    let (responses, item_count) = (&comparison.collapsed_responses, comparison.item_count());
    let compute_sum_score = |&person: &u32| {
        let pattern = (0..item_count).map(|column| responses.item_responses(column)[person as usize]);
        let sum_score: Option<usize> =
            pattern.map(|response| (response != MISSING).then_some(usize::from(response))).sum();
        Some((person as usize, sum_score?))
    };
    let complete_cases = comparison.group_members[group].iter().filter_map(compute_sum_score).collect_vec();
    if complete_cases.is_empty() {
        return Err(EstimationStatus::TooFewPersons);
    }
    let (baseline, calibration);
    let fit = if comparison.group_members.len() == 1 {
        baseline = comparison.fit_baseline(model_spec)?;
        &baseline.fit
    } else {
        calibration = comparison.calibrate_group(model_spec, group)?;
        &calibration
    };
    // A sum score is less informative than a response pattern, so the fit's grid resolves its posterior.
    let ((theta, weights), parameters) = (fit.build_quadrature(0), &fit.parameters);
    let item_parameters = parameters.group_items(0);
    let items = item_parameters.iter().map(|item| {
        let probabilities = item.compute_probabilities(&theta);
        DMatrix::from_row_slice(probabilities.len() / theta.len(), theta.len(), &probabilities)
    });
    let items = items.collect_vec();
    let score_count = 1 + items.iter().map(|item| item.nrows() - 1).sum::<usize>();

    let node_masses = weights.iter().map(|&weight| BandedMass { offset: 0, values: vec![weight] }).collect_vec();
    let mut score_probabilities = vec![0.0; score_count];
    for mass in add_items(&node_masses, &items, MIN_TERM) {
        add_scaled(&mut score_probabilities[mass.offset..][..mass.values.len()], 1.0, &mass.values);
    }
    let min_probability = complete_cases.iter().map(|&(_, score)| score_probabilities[score]).fold(1.0, f64::min);

    // The weights sum to the effective sample size. Given the sum score, clustering has little effect.
    let persons = complete_cases.iter().map(|&(person, _)| person);
    let weight_scale = comparison.design().map_or(1.0, |design| {
        design.compute_effective_size(persons.clone())
            / persons.clone().map(|person| comparison.weight(person)).sum::<f64>()
    });
    let person_weights = persons.map(|person| weight_scale * comparison.weight(person)).collect_vec();
    let compute_fit = |column: usize, rest_masses: &[BandedMass]| {
        let category_count = responses.category_count(column);
        let mut table =
            FrequencyTable { cells: vec![FrequencyCell::default(); score_count * category_count], category_count };
        let item_responses = responses.item_responses(column);
        for (&(person, sum_score), weight) in complete_cases.iter().zip(&person_weights) {
            table[sum_score][usize::from(item_responses[person])].observed += weight;
        }
        write_expected_frequencies(&mut table, &items[column], rest_masses);
        let parameter_count = parameters.item(0, column).parameter_count()
            - usize::from(model_spec.slope_constraint != SlopeConstraint::ItemSpecific);
        compute_s_x2(table, parameter_count, complete_cases.len())
    };
    let min_term = (NEGLIGIBLE_PROPORTION * min_probability).max(MIN_TERM);
    Ok(map_rest_scores(&node_masses, &items, 0, min_term, &compute_fit).into())
}

/// Adds the scores of `items` to the sum score of each node's mass, by the recursion of Lord & Wingersky (1984). Each
/// of `items` is a matrix of probabilities by category and node. Tails below `min_term` are dropped.
fn add_items(masses: &[BandedMass], items: &[DMatrix<f64>], min_term: f64) -> Vec<BandedMass> {
    let convolve = |(node, mass): (usize, &BandedMass)| {
        mass.convolve(items.iter().map(|item| &item.as_slice()[node * item.nrows()..][..item.nrows()]), min_term)
    };
    masses.iter().enumerate().map(convolve).collect()
}

/// Calls `compute_fit` with the column of each of `items`, and the mass at each node of the sum score of all other
/// items. `masses` are those without any of `items`. Recursive bisection shares most convolutions between the items.
fn map_rest_scores(
    masses: &[BandedMass],
    items: &[DMatrix<f64>],
    first_column: usize,
    min_term: f64,
    compute_fit: &(dyn Fn(usize, &[BandedMass]) -> ItemFit + Sync),
) -> Vec<ItemFit> {
    if items.len() == 1 {
        return vec![compute_fit(first_column, masses)];
    }
    let (left, right) = items.split_at(items.len() / 2);
    let map_half = |half, first_column, other_half| {
        map_rest_scores(&add_items(masses, other_half, min_term), half, first_column, min_term, compute_fit)
    };
    let (mut fits, right_fits) =
        rayon::join(|| map_half(left, first_column, right), || map_half(right, first_column + left.len(), left));
    fits.extend(right_fits);
    fits
}

/// Distributes the observed frequency of each sum score over the categories of `item`.
fn write_expected_frequencies(table: &mut FrequencyTable, item: &DMatrix<f64>, rest_masses: &[BandedMass]) {
    let score_count = table.cells.len() / table.category_count;
    let mut joint_probabilities = vec![0.0; table.cells.len()];
    for (mass, probabilities) in rest_masses.iter().zip(item.as_slice().chunks(item.nrows())) {
        for (category, sums, &probability) in izip!(0.., joint_probabilities.chunks_mut(score_count), probabilities) {
            add_scaled(&mut sums[mass.offset + category..][..mass.values.len()], probability, &mass.values);
        }
    }
    for score in 0..score_count {
        let (row, probabilities) = (&mut table[score], joint_probabilities[score..].iter().step_by(score_count));
        let scale = sum_observed(row) / probabilities.clone().sum::<f64>().max(f64::MIN_POSITIVE);
        row.iter_mut().zip(probabilities).for_each(|(cell, probability)| cell.expected = scale * probability);
    }
}

fn sum_observed(row: &[FrequencyCell]) -> f64 {
    row.iter().map(|cell| cell.observed).sum()
}

/// Adds the row `source` to the row `target`, and removes `source`.
fn merge_rows(rows: &mut Vec<&mut [FrequencyCell]>, source: usize, target: usize) {
    let source_row = rows.remove(source);
    let target_row = &mut rows[target - usize::from(target > source)];
    target_row.iter_mut().zip(source_row).for_each(|(cell, source_cell)| *cell += *source_cell);
}

/// The neighbour of `index` in `0..length` with the smaller frequency. A tie selects the lower index.
fn find_smaller_neighbour(index: usize, length: usize, get_frequency: impl Fn(usize) -> f64) -> usize {
    let is_upper_smaller = index == 0 || (index + 1 < length && get_frequency(index + 1) < get_frequency(index - 1));
    if is_upper_smaller { index + 1 } else { index - 1 }
}

/// Merges the category with the smallest expected frequency into a neighbour until all reach the minimum. `None` if
/// fewer than two categories would remain.
fn merge_categories(row: &[FrequencyCell]) -> Option<Vec<FrequencyCell>> {
    let mut cells = row.to_vec();
    loop {
        let smallest = cells.iter().position_min_by(|left, right| left.expected.total_cmp(&right.expected))?;
        match cells.len() {
            _ if cells[smallest].expected >= MIN_EXPECTED_FREQUENCY => return Some(cells),
            2 => return None,
            length => {
                let target = find_smaller_neighbour(smallest, length, |index| cells[index].expected);
                let source_cell = cells[smallest];
                cells[target] += source_cell;
                cells.remove(smallest);
            }
        }
    }
}

/// Drops the minimum and maximum sum scores, which determine the response. Then merges into a neighbour each score at
/// which a category is impossible, each score with one person, and each score too sparse for two categories.
fn merge_sparse_cells(table: &FrequencyTable) -> Vec<Vec<FrequencyCell>> {
    let mut cells = table.cells[table.category_count..table.cells.len() - table.category_count].to_vec();
    let mut rows = cells.chunks_mut(table.category_count).collect_vec();
    for _ in 2..table.category_count {
        if let length @ 3.. = rows.len() {
            merge_rows(&mut rows, length - 1, length - 2);
            merge_rows(&mut rows, 0, 1);
        }
    }
    rows.retain(|row| sum_observed(row) > 0.0);
    let mut index = 0;
    while rows.len() > 1 && index < rows.len() {
        if sum_observed(rows[index]) <= 1.0 {
            let target = if index + 1 < rows.len() { index + 1 } else { index - 1 };
            merge_rows(&mut rows, index, target);
        } else {
            index += 1;
        }
    }
    index = 0;
    while rows.len() > 1 && index < rows.len() {
        if merge_categories(rows[index]).is_none() {
            let target = find_smaller_neighbour(index, rows.len(), |index| sum_observed(rows[index]));
            merge_rows(&mut rows, index, target);
            index = index.min(target);
        } else {
            index += 1;
        }
    }
    rows.iter().filter_map(|row| merge_categories(row)).collect()
}

fn compute_s_x2(cells: FrequencyTable, parameter_count: usize, person_count: usize) -> ItemFit {
    let rows = merge_sparse_cells(&cells);
    let residuals = rows.iter().flatten().map(|cell| (cell.observed - cell.expected) / cell.expected.sqrt());
    let df = rows.iter().map(|row| row.len() - 1).sum::<usize>().saturating_sub(parameter_count);
    let chi_square = if df > 0 { residuals.clone().map(|residual| residual * residual).sum() } else { f64::NAN };
    let largest_residual = residuals.max_by(|left, right| left.abs().total_cmp(&right.abs())).unwrap_or(f64::NAN);
    ItemFit { chi_square, df, p: chi_square_sf(chi_square, df), largest_residual, person_count, cells }
}
