//! Excludes the items and groups that prevent a model from being fitted to the rest.

use std::borrow::Cow;

use itertools::Itertools;
use rayon::prelude::*;

use crate::data::{Note, NoteKind};
use crate::dif::fit_cache::DerivationKey;
use crate::dif::{Comparison, ItemIndex};
use crate::models::irt::{FitPrecision, FreedParameters, IrtFit, IrtModelSpec, SlopeConstraint};
use crate::models::mimic::MimicSpec;
use crate::models::{Divergence, EstimationStatus, FitFailure, Model, ModelClass};

/// The number of items that identifies a one-factor model.
const MIN_ITEM_COUNT: usize = 3;

/// A slope is not checked for divergence if its relative standard error is at most this in every group.
const MAX_STABLE_RELATIVE_SE: f64 = 0.1;

impl Comparison {
    /// The comparison without the items and groups whose parameters diverge in the constrained form of `model`.
    pub fn screen_for_model(&self, model: Option<&Model>) -> Cow<'_, Self> {
        match model.map(Model::class) {
            None => Cow::Borrowed(self),
            Some(ModelClass::Irt(model_spec)) => self.screen_for_irt(model_spec),
            Some(ModelClass::Mimic(model_spec)) => self.screen_for_mimic(model_spec),
        }
    }

    /// [`Self::screen_for_model`] for an item response model.
    pub fn screen_for_irt(&self, model_spec: &IrtModelSpec) -> Cow<'_, Self> {
        let model_spec = &*self.resolve_model(model_spec);
        self.screen_by_fit(DerivationKey::IrtScreening(model_spec.clone()), &|comparison| {
            comparison.require_common_factor()?;
            comparison.fit_constrained(model_spec).map(drop)
        })
    }

    /// [`Self::screen_for_model`] for a MIMIC model.
    pub fn screen_for_mimic(&self, model_spec: &MimicSpec) -> Cow<'_, Self> {
        self.screen_by_fit(DerivationKey::MimicScreening(model_spec.clone()), &|comparison| {
            let statistics = comparison.fit_mimic_statistics(model_spec)?;
            // With three items, the anchor's probit slopes can still constrain every loading to be below 1.
            if statistics.item_count() <= MIN_ITEM_COUNT || statistics.loadings() != Err(EstimationStatus::Heywood) {
                return Ok(());
            }
            let loadings = statistics.loadings_or_initial().into_iter().map(f64::abs);
            Err(FitFailure::for_item(EstimationStatus::Heywood, loadings.position_max_by(f64::total_cmp).unwrap_or(0)))
        })
    }

    /// The comparison without the items whose slopes diverge when each group is calibrated separately.
    pub fn screen_for_separate_calibrations(&self, model_spec: &IrtModelSpec) -> Cow<'_, Self> {
        let model_spec = &*self.resolve_model(model_spec);
        self.screen_by_fit(DerivationKey::SeparateCalibrationScreening(model_spec.clone()), &|comparison| {
            comparison.require_common_factor()?;
            (0..comparison.group_members.len()).try_for_each(|group| {
                comparison.fit_single_group(model_spec, group).map(drop).map_err(|mut failure| {
                    if let Some(Divergence::Item { group: diverged_group, .. }) = &mut failure.divergence {
                        *diverged_group = Some(group);
                    }
                    failure
                })
            })
        })
    }

    /// Notes on the items and groups that diverge in the constrained model, or when one item is freely estimated.
    pub fn diagnose_fits(&self, model_spec: &IrtModelSpec) -> Vec<Note> {
        let screened = self.screen_for_irt(model_spec);
        let mut notes = screened.list_new_notes(self);
        if model_spec.slope_constraint == SlopeConstraint::ItemSpecific
            && screened.group_members.len() > 1
            && let Ok(constrained) = screened.fit_baseline(model_spec)
            && let Some(updates) = constrained.get_group_updates()
        {
            let is_imprecise = |item: &ItemIndex| {
                let slope_index = updates[0].item_ranges[item.index()].start;
                let max_se = MAX_STABLE_RELATIVE_SE * constrained.fit.parameters.item(0, item.index()).slope.abs();
                updates.iter().any(|update| update.covariance[(slope_index, slope_index)].sqrt() > max_se)
            };
            let diagnose_item = |item: ItemIndex| {
                let refit = constrained.fit.refit_preventing_divergence(
                    &[(item.index(), FreedParameters::SlopeAndIntercepts)],
                    Some(&constrained.information),
                    FitPrecision::Statistic,
                );
                let divergence = match refit {
                    Ok(fit) if fit.diverged_slopes.is_empty() => return describe_slope_prior(&screened, &fit, item),
                    Ok(fit) => {
                        Divergence::Item { item: fit.diverged_slopes[0].0, group: Some(fit.diverged_slopes[0].1) }
                    }
                    Err(failure) => failure.divergence?,
                };
                Some(describe_divergence(&screened, Some(item), divergence))
            };
            notes.par_extend(screened.list_items().into_par_iter().filter(is_imprecise).filter_map(diagnose_item));
        }
        notes
    }

    fn require_common_factor(&self) -> Result<(), EstimationStatus> {
        if self.correlations().has_common_factor() { Ok(()) } else { Err(EstimationStatus::NoCommonFactor) }
    }

    /// Excludes the cause of each failure of `try_fit` until it succeeds or the cause is unknown.
    fn screen_by_fit(&self, key: DerivationKey, try_fit: &dyn Fn(&Self) -> Result<(), FitFailure>) -> Cow<'_, Self> {
        self.get_or_derive(key, &|| {
            let mut current = Cow::Borrowed(self);
            while current.item_count() > 1
                && let Err(failure) = try_fit(&current)
                && let Some(reduced) = current.exclude_cause(failure)
            {
                current = Cow::Owned(reduced);
            }
            if let Cow::Owned(reduced) = current { Some(reduced) } else { None }
        })
    }

    /// The comparison without the item or group that caused `failure`, or without any item if too few items or groups
    /// would remain. `None` if the cause is unknown.
    fn exclude_cause(&self, failure: FitFailure) -> Option<Self> {
        let status = failure.reason;
        let exclude_all_items = |text: String| self.without_items(&self.list_items(), status, Note::new(status, text));
        if status == EstimationStatus::NoCommonFactor {
            return Some(exclude_all_items(
                "The inter-item correlations do not differ significantly from zero, so the items measure no common \
                 trait on which persons could be matched. Check that `items` names one scale and that the rows are \
                 aligned."
                    .into(),
            ));
        }
        let divergence = failure.divergence?;
        Some(match divergence {
            Divergence::Item { item: column, .. } => {
                let item = ItemIndex::new(column);
                let cause = match status == EstimationStatus::SlopeDiverged {
                    true => format_divergence(self, divergence),
                    false => format!("The estimation of {} failed ({status})", self.name(item)),
                };
                let remedy = "Check whether it is derived from another item; in a small sample, use `kind: 1pl`.";
                if self.item_count() > MIN_ITEM_COUNT {
                    let text = format!("{cause}, so the model excludes it. {remedy}");
                    self.without_items(&[item], status, Note::for_item(self.name(item), status, text))
                } else {
                    exclude_all_items(format!("{cause}, and too few items remain without it. {remedy}"))
                }
            }
            Divergence::LatentSd(group) => {
                let (cause, group_count) = (format_divergence(self, divergence), self.group_members.len());
                let remedy = "Check that group's responses, or merge it with another by `labels:` or `cut:`.";
                if group_count > 2 {
                    let note =
                        Note::new(NoteKind::GroupDropped, format!("{cause}, so the model excludes it. {remedy}"));
                    let reduced = self.select_groups(&(0..group_count).filter(|&other| other != group).collect_vec());
                    Self { notes: self.notes.iter().cloned().chain([note]).collect(), ..reduced }
                } else {
                    exclude_all_items(format!("{cause}, so the model has no estimates. {remedy}"))
                }
            }
        })
    }
}

/// The note on a `divergence` in a model of all items in which the `studied` item, or if that is `None` every
/// non-anchor item, has group-specific parameters.
pub(in crate::dif) fn describe_divergence(
    comparison: &Comparison,
    studied: Option<ItemIndex>,
    divergence: Divergence,
) -> Note {
    let studied_name = studied.map(|item| comparison.name(item));
    let freed_clause = match (divergence, studied_name) {
        (Divergence::Item { item: column, .. }, _) if Some(ItemIndex::new(column)) == studied => "it was".to_owned(),
        (_, Some(name)) => format!("{name} was"),
        (_, None) => "the items outside the anchor were".to_owned(),
    };
    let text = format!(
        "{} when {freed_clause} estimated for each group. Merge small groups by `labels:` or `cut:`, or estimate one \
         slope for all items with `kind: 1pl`.",
        format_divergence(comparison, divergence)
    );
    match studied_name {
        Some(name) => Note::for_item(name, EstimationStatus::SlopeDiverged, text),
        None => Note::new(EstimationStatus::SlopeDiverged, text),
    }
}

/// The note on `item`, if `fit`, a model of all items, has a prior on its slope.
pub(in crate::dif) fn describe_slope_prior(comparison: &Comparison, fit: &IrtFit, item: ItemIndex) -> Option<Note> {
    let &(column, group) = fit.regularized_slopes().iter().find(|(column, _)| *column == item.index())?;
    let text = format!(
        "{} when it was estimated for each group, so its difference between groups has a weak prior. The \
         test of this item is conservative.",
        format_divergence(comparison, Divergence::Item { item: column, group: Some(group) })
    );
    Some(Note::for_item(comparison.name(item), NoteKind::SlopeRegularized, text))
}

/// A clause that names the diverging parameter.
fn format_divergence(comparison: &Comparison, divergence: Divergence) -> String {
    let labels = &comparison.group_labels;
    match divergence {
        Divergence::Item { item: column, group } => {
            let location = group.map(|group| format!(" in the group {}", labels[group])).unwrap_or_default();
            format!("The slope of {} diverged{location}", comparison.name(ItemIndex::new(column)))
        }
        Divergence::LatentSd(group) => {
            format!("The latent standard deviation of the group {} diverged from that of {}", labels[group], labels[0])
        }
    }
}
