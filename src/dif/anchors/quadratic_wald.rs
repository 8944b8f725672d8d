//! Approximates every item's IRT Wald test against an anchor from one fit, so that a search refits only borderline items.
//!
//! One Newton step from the anchor's model gives the differences `d` between the groups' item parameters, and a
//! quadratic model of the log-likelihood in them. Profiling out the focal groups' latent means and SDs leaves the
//! information `P` and the score `P d`. Freeing a set of items then solves the normal equations of their rows.
//!
//! Each anchor has its own expansion. One at the constrained model is inaccurate once items with large DIF are freed.

use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use nalgebra::{DMatrix, DVector};

use super::approximation::ApproximateTest;
use super::linear_linking::build_linking_jacobian;
use crate::dif::{Comparison, ItemIndex};
use crate::models::irt::{IrtModelSpec, ItemParameters};
use crate::numeric::linalg::{Cholesky, compute_inverse_quadratic_form};

/// With a smaller group the approximation is less accurate, and the exact tests are fast.
const MIN_GROUP_SIZE: usize = 2500;

/// The limit on the length of `d`, because `P` is dense.
const MAX_DIMENSION: usize = 2000;

struct QuadraticModel {
    /// For each item, the rows of its parameters in all focal groups.
    item_rows: Vec<Vec<usize>>,
    information: DMatrix<f64>,
    score: DVector<f64>,
}

/// Tests the items against `anchor` excluding each item. There is no result unless the sample is large.
pub(super) fn approximate_irt_tests(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    anchor: &[ItemIndex],
) -> Vec<ApproximateTest> {
    if comparison.group_members.iter().any(|group| group.len() < MIN_GROUP_SIZE) {
        return Vec::new();
    }
    QuadraticModel::new(comparison, model_spec, anchor).map(|model| model.test_items(anchor)).unwrap_or_default()
}

impl QuadraticModel {
    fn new(comparison: &Comparison, model_spec: &IrtModelSpec, anchor: &[ItemIndex]) -> Option<Self> {
        let category_counts =
            (0..comparison.item_count()).map(|column| comparison.collapsed_responses.category_count(column));
        if !(1..=MAX_DIMENSION).contains(&(category_counts.sum::<usize>() * comparison.contrast_count())) {
            return None;
        }
        let estimates = match &comparison.list_freed_non_anchor_items(anchor)[..] {
            [] => comparison.fit_baseline(model_spec).ok()?,
            // A search visits many anchors, whose models are too large to cache.
            freed_items => Arc::new(comparison.fit_partial_invariance(model_spec, freed_items).ok()?),
        };
        // The quadratic model has neither the prior nor the constraint that a diverging slope gets.
        if !estimates.fit.diverged_slopes.is_empty() || !estimates.fit.regularized_slopes().is_empty() {
            return None;
        }
        let (parameters, updates) = (&estimates.fit.parameters, estimates.get_group_updates()?);
        let (reference, focal_updates) = updates.split_first()?;
        let (row_count, focal_count) = (reference.step.len(), focal_updates.len());
        let dimension = row_count * focal_count;
        let apply_step = |group: usize| {
            let list_values = |(item, range): (ItemParameters, &Range<usize>)| {
                let fixed_count = item.category_count() - range.len();
                [item.slope].into_iter().chain(item.intercepts).skip(fixed_count)
            };
            let values = parameters.group_items(group).into_iter().zip(&reference.item_ranges).flat_map(list_values);
            DVector::from_iterator(row_count, values) + &updates[group].step
        };
        let mut covariance = DMatrix::from_element(focal_count, focal_count, 1.0).kronecker(&reference.covariance);
        let (mut differences, mut jacobian) = (DVector::zeros(dimension), DMatrix::zeros(dimension, 0));
        for (focal, update) in (1..).zip(focal_updates) {
            let (start, first_column) = ((focal - 1) * row_count, jacobian.ncols());
            let mut block = covariance.view_mut((start, start), (row_count, row_count));
            block += &update.covariance;
            differences.rows_mut(start, row_count).copy_from(&(apply_step(focal) - apply_step(0)));
            let block = build_linking_jacobian(parameters, focal, &reference.item_ranges);
            jacobian.resize_horizontally_mut(first_column + block.ncols(), 0.0);
            jacobian.view_mut((start, first_column), block.shape()).copy_from(&block);
        }
        let precision = Cholesky::new(&covariance)?.inverse();
        let weighted_jacobian = &precision * &jacobian;
        let latent_covariance = Cholesky::new(&jacobian.tr_mul(&weighted_jacobian))?.inverse();
        let information = precision - &weighted_jacobian * latent_covariance * weighted_jacobian.transpose();
        let item_rows = reference.item_ranges.iter().map(|range| {
            iproduct!(0..focal_count, range.clone()).map(|(focal, row)| focal * row_count + row).collect()
        });
        Some(Self { item_rows: item_rows.collect(), score: &information * differences, information })
    }

    /// Tests every item against `anchor` excluding that item. An item whose test is not identified is omitted.
    fn test_items(&self, anchor: &[ItemIndex]) -> Vec<ApproximateTest> {
        let items = (0..self.item_rows.len()).map(ItemIndex::new);
        let freed_items = items.clone().filter(|item| !anchor.contains(item));
        let freed_rows = freed_items.flat_map(|item| self.item_rows[item.index()].iter().copied()).collect_vec();
        let freed_information = self.information.select_rows(&freed_rows);
        let Some(cholesky) = Cholesky::new(&freed_information.select_columns(&freed_rows)) else { return Vec::new() };
        let freed_covariance = cholesky.inverse();
        let estimates = &freed_covariance * self.score.select_rows(&freed_rows);
        let mut freed_count = 0;
        let test_item = |item: ItemIndex| {
            let (rows, df) = (&self.item_rows[item.index()], self.item_rows[item.index()].len());
            let chi_square = if anchor == [item] {
                None
            } else if anchor.contains(&item) {
                // In a quadratic model the Wald statistic equals the score statistic, which needs no new solution.
                let cross = freed_information.select_columns(rows);
                let score = self.score.select_rows(rows) - cross.tr_mul(&estimates);
                let information = self.information.select_columns(rows).select_rows(rows);
                compute_inverse_quadratic_form(
                    score.as_slice(),
                    information - cross.tr_mul(&(&freed_covariance * &cross)),
                )
            } else {
                freed_count += df;
                let start = freed_count - df;
                let covariance = freed_covariance.view((start, start), (df, df)).into_owned();
                compute_inverse_quadratic_form(&estimates.as_slice()[start..freed_count], covariance)
            };
            Some(ApproximateTest { item, chi_square: chi_square?, df })
        };
        items.filter_map(test_item).collect()
    }
}
