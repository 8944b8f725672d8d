//! The concurrent calibration in which a group gets its own parameters for the items that misfit in it.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::Rmsd;
use crate::data::names::format_names;
use crate::data::{MISSING, Note, NoteKind};
use crate::dif::fit_cache::OptionsKey;
use crate::dif::indices::to_freed_columns;
use crate::dif::{Comparison, ItemIndex, ItemVec};
use crate::models::FitFailure;
use crate::models::irt::{FitPrecision, FreedParameters, IrtEstimates, IrtFit, IrtModelSpec, ItemResidual};

/// PISA's cutoff for cognitive items.
const DICHOTOMOUS_CUTOFF: f64 = 0.12;

/// Without DIF, n RMSD² is below this with a probability of about .99: it is the variance .25 of a proportion times the
/// .99 quantile of chi-square on 2 df. In a group of fewer than 160 persons, that bound exceeds the cutoff.
const MAX_NULL_SQUARED_RMSD: f64 = 2.3;

/// An iteration frees the cells whose misfit is at least this fraction of the largest. Large DIF biases a group's mean,
/// and so the residuals of its other items.
const MIN_RELATIVE_MISFIT: f64 = 0.8;

/// One item in one group that responded to it.
pub(super) struct ItemGroupCell {
    pub group: usize,
    /// The residual in the constrained model.
    pub residual: ItemResidual,
    /// The RMSD above which the cell misfits.
    pub threshold: f64,
    pub is_freed: bool,
}

/// The models before and after the misfitting cells are freed.
pub(super) struct PartialCalibration {
    pub constrained: Arc<IrtEstimates>,
    pub partial: Arc<IrtEstimates>,
    pub cells: ItemVec<ItemIndex, Vec<ItemGroupCell>>,
    /// The cells that misfit in `partial`, but that [`can_free`] keeps constrained to link the groups.
    remaining_misfits: Vec<(ItemIndex, usize)>,
}

impl Rmsd {
    /// The group-specific parameters of the final model.
    pub(in crate::dif) fn list_freed_items(
        &self,
        comparison: &Comparison,
        model_spec: &IrtModelSpec,
    ) -> Result<Vec<(ItemIndex, FreedParameters)>, FitFailure> {
        Ok(list_freed_cells(&self.calibrate(comparison, model_spec)?.cells))
    }

    /// The result is cached.
    pub(super) fn calibrate(
        &self,
        comparison: &Comparison,
        model_spec: &IrtModelSpec,
    ) -> Result<Arc<PartialCalibration>, FitFailure> {
        let key = (OptionsKey(self.clone()), model_spec.clone());
        comparison
            .cache
            .rmsd
            .calibrations
            .get_or_compute(key, || self.free_misfitting_cells(comparison, model_spec).map(Arc::new))
    }

    fn free_misfitting_cells(
        &self,
        comparison: &Comparison,
        model_spec: &IrtModelSpec,
    ) -> Result<PartialCalibration, FitFailure> {
        let constrained = comparison.fit_constrained(model_spec)?;
        let (mut cells, mut fit) = (self.list_cells(comparison, &constrained.fit), Cow::Borrowed(&constrained.fit));
        let remaining_misfits = loop {
            let (mut min_ratio, misfits) = (None, rank_misfits(&cells, &fit));
            for &(ratio, item, cell_index) in &misfits {
                if can_free(&cells, item, cell_index) && ratio >= *min_ratio.get_or_insert(MIN_RELATIVE_MISFIT * ratio)
                {
                    cells[item][cell_index].is_freed = true;
                }
            }
            if min_ratio.is_none() {
                break misfits.into_iter().map(|(_, item, cell_index)| (item, cells[item][cell_index].group)).collect();
            }
            fit = Cow::Owned(fit.refit_preventing_divergence(
                &to_freed_columns(&list_freed_cells(&cells)),
                Some(&constrained.information),
                FitPrecision::Likelihood,
            )?);
        };
        let partial = comparison.get_or_fit_partial_invariance(model_spec, &list_freed_cells(&cells))?;
        Ok(PartialCalibration { constrained, partial, cells, remaining_misfits })
    }

    fn list_cells(&self, comparison: &Comparison, fit: &IrtFit) -> ItemVec<ItemIndex, Vec<ItemGroupCell>> {
        let residuals = compute_residuals(fit);
        let list_item_cells = |item: ItemIndex| {
            // The mean over more categories is smaller for the same DIF.
            let category_count = comparison.collapsed_responses.category_count(item.index()) as f64;
            let cutoff = self.cutoff.unwrap_or(DICHOTOMOUS_CUTOFF * (2.0 / category_count).sqrt());
            let create_cell = |(group, members): (usize, &Vec<u32>)| {
                let responses = comparison.item_responses(item);
                let persons =
                    members.iter().map(|&person| person as usize).filter(|&person| responses[person] != MISSING);
                let size = match comparison.design() {
                    Some(design) => design.compute_effective_size(persons),
                    None => persons.count() as f64,
                };
                let threshold = cutoff.max((MAX_NULL_SQUARED_RMSD / size).sqrt());
                (size > 0.0).then(|| ItemGroupCell {
                    group,
                    residual: residuals[group][item.index()],
                    threshold,
                    is_freed: false,
                })
            };
            comparison.group_members.iter().enumerate().filter_map(create_cell).collect()
        };
        comparison.list_items().into_iter().map(list_item_cells).collect()
    }
}

/// The residuals, indexed by group and item.
fn compute_residuals(fit: &IrtFit) -> Vec<Vec<ItemResidual>> {
    (0..fit.parameters.group_count()).map(|group| fit.compute_item_residuals(group)).collect()
}

fn list_freed_cells(cells: &ItemVec<ItemIndex, Vec<ItemGroupCell>>) -> Vec<(ItemIndex, FreedParameters)> {
    let all_cells = cells.iter_enumerated().flat_map(|(item, cells)| cells.iter().map(move |cell| (item, cell)));
    all_cells
        .filter(|(_, cell)| cell.is_freed)
        .map(|(item, cell)| (item, FreedParameters::InGroup(cell.group)))
        .collect()
}

/// The constrained cells that misfit in `fit`, in decreasing order of misfit: the ratio of RMSD to threshold, the
/// item, and the index among its cells.
fn rank_misfits(cells: &ItemVec<ItemIndex, Vec<ItemGroupCell>>, fit: &IrtFit) -> Vec<(f64, ItemIndex, usize)> {
    let (residuals, mut misfits) = (compute_residuals(fit), Vec::new());
    for (item, item_cells) in cells.iter_enumerated() {
        for (cell_index, cell) in item_cells.iter().enumerate().filter(|(_, cell)| !cell.is_freed) {
            let ratio = residuals[cell.group][item.index()].rmsd / cell.threshold;
            misfits.extend((ratio > 1.0).then_some((ratio, item, cell_index)));
        }
    }
    misfits.sort_by(|left, right| right.0.total_cmp(&left.0));
    misfits
}

/// Whether half of the item's groups and half of the group's items keep the pooled parameters if this cell is freed.
fn can_free(cells: &ItemVec<ItemIndex, Vec<ItemGroupCell>>, item: ItemIndex, cell_index: usize) -> bool {
    let has_capacity =
        |cells: &[&ItemGroupCell]| 2 * (cells.iter().filter(|cell| cell.is_freed).count() + 1) <= cells.len();
    let group = cells[item][cell_index].group;
    has_capacity(&cells[item].iter().collect_vec())
        && has_capacity(&cells.iter().flatten().filter(|cell| cell.group == group).collect_vec())
}

impl PartialCalibration {
    /// The note on the cells that misfit but keep the pooled parameters.
    pub fn describe_remaining_misfits(&self, comparison: &Comparison) -> Option<Note> {
        if self.remaining_misfits.is_empty() {
            return None;
        }
        let cells = self.remaining_misfits.iter();
        let items = format_names(cells.clone().map(|&(item, _)| comparison.name(item)).unique());
        let groups = format_names(cells.map(|&(_, group)| &comparison.group_labels[group]).unique());
        let text = format!(
            "Half of each item's groups and half of each group's items keep the pooled parameters, although {items} \
             still misfit in some of {groups}. The means of those groups are not linked with confidence."
        );
        Some(Note::new(NoteKind::AnchorMinimum, text))
    }
}
