//! Estimates one item in every group, with the other items as in the partial calibration, and tests its invariance.

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::Rmsd;
use crate::dif::fit_cache::OptionsKey;
use crate::dif::methods::likelihood_ratio::compare_nested_fits;
use crate::dif::{Comparison, ItemIndex, TestStatistic};
use crate::models::irt::{
    FitPrecision, FreedParameters, IrtModelSpec, IrtParameters, ItemParameters, RelatedInformation, SlopeConstraint,
};
use crate::models::{EstimationStatus, FitFailure, SamplingCovariance};

/// One item's parameters in every group that responded to it.
pub(in crate::dif) struct ItemGroupEstimates {
    /// The likelihood-ratio test that they are equal.
    pub(super) statistic: TestStatistic,
    /// The groups that responded.
    pub groups: Vec<usize>,
    /// The model's estimates.
    pub parameters: IrtParameters,
    item: ItemIndex,
    /// The covariance of the item's parameters, ordered by group.
    covariance: SamplingCovariance,
    /// Each group's weight in the pooled parameters. It is 0 if the calibration freed the group.
    pooling_weights: DVector<f64>,
    /// The matrix that selects those of the item's parameters that differ between groups.
    freed_selector: DMatrix<f64>,
}

/// An item's parameters in one group and pooled over the groups.
pub(in crate::dif) struct PooledContrast {
    /// The pooled parameters, and then the group's.
    pub parameters: [ItemParameters; 2],
    /// Their joint covariance.
    pub covariance: SamplingCovariance,
    /// The p-value of the Wald test of their difference.
    pub p: f64,
}

impl Rmsd {
    /// The result is cached.
    pub(in crate::dif) fn estimate_by_group(
        &self,
        comparison: &Comparison,
        model_spec: &IrtModelSpec,
        item: ItemIndex,
    ) -> Result<Arc<ItemGroupEstimates>, FitFailure> {
        let key = ((OptionsKey(self.clone()), model_spec.clone()), item);
        comparison.cache.rmsd.items.get_or_compute(key, || self.free_item(comparison, model_spec, item).map(Arc::new))
    }

    fn free_item(
        &self,
        comparison: &Comparison,
        model_spec: &IrtModelSpec,
        item: ItemIndex,
    ) -> Result<ItemGroupEstimates, FitFailure> {
        let calibration = self.calibrate(comparison, model_spec)?;
        let (model, cells, column) = (&calibration.partial, &calibration.cells[item], item.index());
        let group_count = comparison.group_members.len();
        let mut pooling_weights = DVector::zeros(group_count);
        cells
            .iter()
            .filter(|cell| !cell.is_freed)
            .for_each(|cell| pooling_weights[cell.group] = comparison.sum_weights(cell.group));
        // The other groups' parameters are offsets from those of this one.
        let base_group = pooling_weights.imax();
        let offset_groups = cells.iter().map(|cell| cell.group).filter(|&group| group != base_group).collect_vec();
        if offset_groups.is_empty() {
            return Err(EstimationStatus::NotGiven.into());
        }

        let refit = |freed: &[_]| {
            model.fit.refit_preventing_divergence(freed, Some(&model.information), FitPrecision::Statistic)
        };
        let added = cells.iter().filter(|cell| !cell.is_freed && cell.group != base_group);
        let added = added.map(|cell| (column, FreedParameters::InGroup(cell.group)));
        let general = refit(&model.fit.free_items.iter().copied().chain(added).collect_vec())?;
        let restricted =
            refit(&model.fit.free_items.iter().copied().filter(|&(other, _)| other != column).collect_vec())?;

        let covariance = general.compute_item_covariance(column, RelatedInformation::Absent)?;
        let item_parameters = general.parameters.item(0, column);
        let first_freed = usize::from(model_spec.slope_constraint != SlopeConstraint::ItemSpecific);
        let freed_selector = DMatrix::identity(item_parameters.category_count(), item_parameters.parameter_count())
            .remove_rows(0, first_freed);
        let mut statistic = compare_nested_fits(&restricted, &general, comparison.count_responses(item))?;
        if general.design().is_some() {
            let group_contrasts = DMatrix::from_fn(offset_groups.len(), group_count, |row, group| {
                f64::from(group == offset_groups[row]) - f64::from(group == base_group)
            });
            statistic =
                statistic.correct_for_design(&covariance.transform(&group_contrasts.kronecker(&freed_selector)))?;
        }
        Ok(ItemGroupEstimates {
            statistic,
            groups: cells.iter().map(|cell| cell.group).collect(),
            parameters: general.parameters,
            item,
            covariance,
            pooling_weights: &pooling_weights / pooling_weights.sum(),
            freed_selector,
        })
    }
}

impl ItemGroupEstimates {
    /// Compares `group` with the weighted mean of the groups that keep the pooled parameters. `None` if it is the only
    /// such group.
    pub fn compare_with_pooled(&self, group: usize) -> Option<PooledContrast> {
        let (group_count, parameter_count) = (self.pooling_weights.len(), self.freed_selector.ncols());
        let list_values = |other: usize| self.parameters.item(other, self.item.index()).list_values();
        let group_weights = DMatrix::from_fn(2, group_count, |row, other| {
            if row == 0 { self.pooling_weights[other] } else { f64::from(other == group) }
        });
        let selector = group_weights.kronecker(&DMatrix::identity(parameter_count, parameter_count));
        let values = &selector * DVector::from((0..group_count).flat_map(list_values).collect_vec());
        let covariance = self.covariance.transform(&selector);

        let difference = DMatrix::from_row_slice(1, 2, &[-1.0, 1.0]).kronecker(&self.freed_selector);
        let test =
            TestStatistic::from_wald_test((&difference * &values).as_slice(), &covariance.transform(&difference), 0);
        let group_parameters = self.parameters.item(group, self.item.index());
        let pooled = group_parameters.with_values(&values.as_slice()[..parameter_count]);
        let p = test.map_or(1.0, |test| test.p);
        (self.pooling_weights[group] < 1.0).then_some(PooledContrast {
            parameters: [pooled, group_parameters],
            covariance,
            p,
        })
    }
}
