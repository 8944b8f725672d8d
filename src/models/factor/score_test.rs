//! Generalised score tests of a fitted model's constraints (Satorra 1989).

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

use super::inference::whiten_covariance;
use super::{FitInference, MomentData};
use crate::numeric::linalg::{compute_inverse_quadratic_form, stack_rows};

impl MomentData {
    /// For each of `candidates`, the statistic for estimating those parameters freely. A candidate lists indices of the
    /// fit's values, and has no statistic if it would not be identified. No two candidates may have an index in common.
    pub fn test_constraints(&self, model: &FitInference, candidates: &[Vec<usize>]) -> Vec<Option<f64>> {
        let (whitened_jacobian, partition) =
            (model.fit.build_whitened_jacobian(self), &model.inverse_information.partition);
        let released = candidates.concat();
        // Each block's Jacobian gains a column for each of its released parameters.
        let (mut jacobians, mut selections, mut cross_products) = (Vec::new(), Vec::new(), Vec::new());
        for block in &partition.blocks {
            let (count, mut added_columns) = (partition.count_columns(block), vec![None; partition.columns.len()]);
            let added = released.iter().copied().filter(|index| block.values.contains(index)).collect_vec();
            (count..).zip(&added).for_each(|(column, &index)| added_columns[index] = Some(column));
            let jacobian = whitened_jacobian.select(block.moments.clone(), count + added.len(), |index| {
                partition.columns[index].into_iter().chain(added_columns[index])
            });
            let selection =
                DMatrix::from_fn(added.len(), released.len(), |row, column| f64::from(added[row] == released[column]));
            cross_products.push(jacobian.compute_cross_product(&jacobian).view_range(..count, count..) * &selection);
            jacobians.push(jacobian);
            selections.push(selection);
        }
        let regressions = model.inverse_information.solve_blocks(&cross_products);

        let mut scores = DVector::zeros(released.len());
        let mut covariances =
            candidates.iter().map(|indices| DMatrix::zeros(indices.len(), indices.len())).collect_vec();
        let offsets =
            candidates.iter().scan(0, |end, indices| Some(std::mem::replace(end, *end + indices.len()))).collect_vec();
        for ((samples, covariance), jacobian, regression, selection) in
            izip!(&self.covariances, jacobians, regressions, selections)
        {
            // Each added column minus its regression on those of the free parameters.
            let contrasts = stack_rows(&[(-regression).rows_range(..), selection.rows_range(..)]);
            let samples = &model.fit.samples[samples.clone()];
            let residuals = samples.iter().flat_map(|sample| &sample.whitened_residuals).copied().collect_vec();
            scores += contrasts.tr_mul(&jacobian.sum_weighted_rows(&residuals));
            let covariance = whiten_covariance(covariance, samples);
            let product = jacobian.premultiply(&jacobian.premultiply(&covariance).transpose()) * &contrasts;
            for (sum, &offset) in covariances.iter_mut().zip(&offsets) {
                *sum += contrasts.columns(offset, sum.ncols()).tr_mul(&product.columns(offset, sum.ncols()));
            }
        }
        let compute_statistic = |(covariance, offset): (DMatrix<f64>, usize)| {
            compute_inverse_quadratic_form(&scores.as_slice()[offset..][..covariance.ncols()], covariance)
        };
        covariances.into_iter().zip(offsets).map(compute_statistic).collect()
    }
}
