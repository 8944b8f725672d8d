//! Assigns a family to each item of a model, and selects the item families and the latent distribution of `kind: auto`.
//!
//! The candidates are compared by AIC in a model in which the items with DIF under the plain model are freely
//! estimated, so that DIF is not mistaken for evidence about the model.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use itertools::Itertools;
use rayon::prelude::*;

use super::fit_cache::FitCache;
use super::indices::to_freed_columns;
use super::{AnchorRule, Comparison, ItemIndex};
use crate::data::{Item, MISSING, Responses};
use crate::memo::Memo;
use crate::models::classical::ItemCorrelations;
use crate::models::irt::ItemFamily::{Graded, PartialCredit, ThreeParameter};
use crate::models::irt::{
    DefaultFamilies, DensityShape, FitPrecision, FreedParameters, IrtFit, IrtModelSpec, IrtParameters, ItemFamily,
};
use crate::models::{EstimationStatus, Model};
use crate::progress::track_progress;

/// An extension of the plain model is selected only if it lowers the AIC by more than this (Burnham & Anderson 2002).
pub(super) const MIN_AIC_IMPROVEMENT: f64 = 10.0;

const PLAIN_FAMILIES: DefaultFamilies = DefaultFamilies { dichotomous: Graded, polytomous: Graded };

/// The comparison from which others were derived. They all use the model that is selected on it.
pub(super) struct RootComparison {
    /// A copy without the cache. The cache contains derived comparisons, so a strong reference would form a cycle.
    comparison: Comparison,
    cache: Weak<FitCache>,
    selections: Memo<IrtModelSpec, Arc<ModelSelection>>,
}

impl RootComparison {
    pub fn new(comparison: &Comparison) -> Self {
        let copy = Comparison { cache: Arc::default(), ..comparison.clone() };
        Self { comparison: copy, cache: Arc::downgrade(&comparison.cache), selections: Memo::default() }
    }
}

/// A difference from the plain model, which has graded items and a normal latent distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ModelExtension {
    Guessing,
    PartialCredit,
    FlexibleDensity,
    Floor,
}

/// The outcome of `kind: auto`.
pub(crate) struct ModelSelection {
    /// The models that the search fitted, the plain model first.
    pub candidates: Vec<CandidateModel>,
    pub selected_index: usize,
    /// Whether any item's family is selected, among the dichotomous and among the polytomous items.
    pub has_items: [bool; 2],
    /// The items that are freely estimated in every candidate.
    pub freed_items: Vec<(ItemIndex, FreedParameters)>,
    /// The mean design effect in the plain constrained model; 1 without a survey design.
    design_effect: f64,
}

pub(crate) struct CandidateModel {
    pub spec: IrtModelSpec,
    pub fit: Result<CandidateFit, EstimationStatus>,
}

#[derive(Clone, Copy)]
pub(crate) struct CandidateFit {
    pub loglik: f64,
    pub parameter_count: usize,
    pub aic: f64,
}

impl CandidateFit {
    /// The log-likelihood in the AIC is divided by `design_effect`, as in the QAIC of Burnham & Anderson (2002).
    fn new(fit: &IrtFit, design_effect: f64) -> Self {
        Self { loglik: fit.loglik, parameter_count: fit.free_parameter_count(), aic: fit.compute_aic(design_effect) }
    }
}

impl Comparison {
    /// `model_spec` with its default families and latent distribution selected, if it has none.
    pub(super) fn resolve_model<'a>(&self, model_spec: &'a IrtModelSpec) -> Cow<'a, IrtModelSpec> {
        match self.select_model(model_spec) {
            Some(selection) => Cow::Owned(selection.candidates[selection.selected_index].spec.clone()),
            None => Cow::Borrowed(model_spec),
        }
    }

    /// `None` if `model_spec` specifies its default families. The result is cached.
    pub(crate) fn select_model(&self, model_spec: &IrtModelSpec) -> Option<Arc<ModelSelection>> {
        let root = self.root.as_ref().filter(|_| model_spec.default_families.is_none())?;
        Some(root.selections.get_or_compute(model_spec.clone(), || {
            let cache = root.cache.upgrade().unwrap_or_default();
            Arc::new(Self { cache, root: self.root.clone(), ..root.comparison.clone() }.compare_candidates(model_spec))
        }))
    }

    fn compare_candidates(&self, model_spec: &IrtModelSpec) -> ModelSelection {
        let (plain_spec, categorical) = (extend_model(model_spec, &[]), self.split_if_continuous());
        let screened = categorical.screen_for_irt(&plain_spec);
        let model = Model::Custom { base: Box::new(Model::Graded {}), spec: plain_spec };
        let anchor = AnchorRule { model: Some(model), ..AnchorRule::default() }.select(&screened);
        let freed_items = anchor.map(|anchor| screened.list_freed_non_anchor_items(&anchor.items)).unwrap_or_default();

        let baseline = screened.fit_baseline(&extend_model(model_spec, &[])).ok();
        let design_effect = baseline.and_then(|baseline| baseline.compute_design_effect()).unwrap_or(1.0);

        let unlisted_items =
            || screened.responses.items().iter().filter(|item| !model_spec.item_families.contains_key(&item.name));
        let has_items = [true, false]
            .map(|is_dichotomous| unlisted_items().any(|item| (item.categories.len() == 2) == is_dichotomous));
        let extensions = [
            has_items[0].then_some(ModelExtension::Guessing),
            has_items[1].then_some(ModelExtension::PartialCredit),
            model_spec.density.is_none().then_some(ModelExtension::FlexibleDensity),
            (model_spec.has_floor.is_none()
                && (0..screened.person_count()).any(|person| screened.has_lowest_pattern(person)))
            .then_some(ModelExtension::Floor),
        ];
        let extensions = extensions.into_iter().flatten().collect_vec();
        let (unconfirmed_fits, mut confirmed_fits) = (Memo::default(), HashMap::new());
        // Only a selected model needs its information matrix. If that is not positive definite, the search resumes.
        let (results, selected_index) = loop {
            let (results, selected_index) = search_stepwise(&extensions, |extensions| {
                let spec = extend_model(model_spec, extensions);
                confirmed_fits.get(&spec).copied().unwrap_or_else(|| {
                    let fit = screened.fit_without_information(
                        &spec,
                        &extend_model(model_spec, &[]),
                        &freed_items,
                        &unconfirmed_fits,
                    )?;
                    Ok(CandidateFit::new(&fit, design_effect))
                })
            });
            match confirmed_fits.entry(extend_model(model_spec, &results[selected_index].0)) {
                Entry::Occupied(_) => break (results, selected_index),
                Entry::Vacant(entry) => {
                    let fit = screened.fit_candidate(entry.key(), &freed_items, design_effect);
                    entry.insert(fit);
                }
            }
        };
        let create_candidate =
            |(extensions, fit): SearchResult| CandidateModel { spec: extend_model(model_spec, &extensions), fit };
        let candidates = results.into_iter().map(create_candidate).collect();
        ModelSelection { candidates, selected_index, has_items, freed_items, design_effect }
    }

    /// Fits `model_spec` to the items and persons of `selection`, with the same items freely estimated.
    pub(crate) fn fit_specified_model(
        &self,
        model_spec: &IrtModelSpec,
        selection: &ModelSelection,
    ) -> Result<CandidateFit, EstimationStatus> {
        let categorical = self.split_if_continuous();
        categorical.screen_for_irt(&selection.candidates[0].spec).fit_candidate(
            model_spec,
            &selection.freed_items,
            selection.design_effect,
        )
    }

    fn fit_candidate(
        &self,
        model_spec: &IrtModelSpec,
        freed_items: &[(ItemIndex, FreedParameters)],
        design_effect: f64,
    ) -> Result<CandidateFit, EstimationStatus> {
        Ok(CandidateFit::new(&self.get_or_fit_partial_invariance(model_spec, freed_items)?.fit, design_effect))
    }

    /// Fits a candidate directly, without its constrained model. If that fails, it refits from the constrained model.
    fn fit_without_information(
        &self,
        model_spec: &IrtModelSpec,
        plain_spec: &IrtModelSpec,
        freed_items: &[(ItemIndex, FreedParameters)],
        fits: &Memo<IrtModelSpec, Result<Arc<IrtFit>, EstimationStatus>>,
    ) -> Result<Arc<IrtFit>, EstimationStatus> {
        let fit_directly = || {
            let plain_model = (model_spec != plain_spec).then(|| self.fit_baseline(plain_spec))?.ok()?;
            let simpler_spec = model_spec.with_latent_family(plain_spec.latent_family());
            let mut initial_values = if simpler_spec == *model_spec {
                self.compute_constrained_initial_values(model_spec)
            } else {
                let simpler_fit = self.fit_without_information(&simpler_spec, plain_spec, freed_items, fits).ok()?;
                simpler_fit.parameters.clone().with_latent_family(model_spec.latent_family())
            };
            // The other persons with the lowest pattern are in the tail of the continuous part.
            for (group, persons) in
                self.group_members.iter().enumerate().filter(|_| model_spec.latent_family().has_floor)
            {
                let lowest_count = persons.iter().filter(|&&person| self.has_lowest_pattern(person as usize)).count();
                initial_values
                    .set_floor_proportion(group, 0.5 * (lowest_count + 1) as f64 / (persons.len() + 1) as f64);
            }
            let initial_fit = plain_model.fit.restart_at(initial_values);
            initial_fit.refit_preventing_divergence(&to_freed_columns(freed_items), None, FitPrecision::Statistic).ok()
        };
        fits.get_or_compute(model_spec.clone(), || match fit_directly() {
            Some(fit) => Ok(Arc::new(fit)),
            None => Ok(Arc::new(self.get_or_fit_partial_invariance(model_spec, freed_items)?.fit.clone())),
        })
    }

    /// Whether `person` has only responses in the lowest category, as a person at the floor would.
    fn has_lowest_pattern(&self, person: usize) -> bool {
        (0..self.item_count())
            .all(|column| matches!(self.collapsed_responses.item_responses(column)[person], 0 | MISSING))
    }

    /// Initial values for the items of `responses`, which have the names of items of the sample.
    pub(super) fn compute_initial_values(
        &self,
        model_spec: &IrtModelSpec,
        responses: &Responses,
        correlations: &ItemCorrelations,
        group_members: &[Vec<u32>],
    ) -> IrtParameters {
        let model_spec = &*self.resolve_model(model_spec);
        let item_families = self.assign_families(model_spec, responses);
        IrtParameters::compute_initial_values(model_spec, &item_families, responses, correlations, group_members)
    }

    /// An item's declared categories determine its family, so collapsing does not give a polytomous item guessing.
    fn assign_families(&self, model_spec: &IrtModelSpec, responses: &Responses) -> Vec<ItemFamily> {
        let defaults = model_spec.default_families.unwrap_or(PLAIN_FAMILIES);
        if defaults.dichotomous == defaults.polytomous && model_spec.item_families.is_empty() {
            return vec![defaults.dichotomous; responses.items().len()];
        }
        let sample = &self.root.as_ref().map_or(self, |root| &root.comparison).source.sample;
        let declared_counts: HashMap<&str, usize> =
            sample.items().iter().map(|item| (item.name.as_str(), item.categories.len())).collect();
        let assign_family = |item: &Item| {
            let is_dichotomous = declared_counts.get(item.name.as_str()) == Some(&2);
            let default = if is_dichotomous { defaults.dichotomous } else { defaults.polytomous };
            match model_spec.item_families.get(&item.name).copied().unwrap_or(default) {
                // A simulated sample may leave an item with one category.
                ThreeParameter if item.categories.len() != 2 => Graded,
                family => family,
            }
        };
        responses.items().iter().map(assign_family).collect()
    }
}

/// The plain model with `extensions`, and with the choices that `model_spec` has already made.
fn extend_model(model_spec: &IrtModelSpec, extensions: &[ModelExtension]) -> IrtModelSpec {
    let (mut families, mut latent_family) = (PLAIN_FAMILIES, model_spec.latent_family());
    for extension in extensions {
        match extension {
            ModelExtension::Guessing => families.dichotomous = ThreeParameter,
            ModelExtension::PartialCredit => families.polytomous = PartialCredit,
            ModelExtension::FlexibleDensity => latent_family.shape = DensityShape::Flexible,
            ModelExtension::Floor => latent_family.has_floor = true,
        }
    }
    IrtModelSpec { default_families: Some(families), ..model_spec.with_latent_family(latent_family) }
}

/// A set of extensions, with the fit of that model.
type SearchResult = (Vec<ModelExtension>, Result<CandidateFit, EstimationStatus>);

/// Minimises the AIC plus [`MIN_AIC_IMPROVEMENT`] per extension, by adding or removing one of `available` at a time.
/// Returns every fitted model, the plain one first, and the index of the best.
fn search_stepwise(
    available: &[ModelExtension],
    fit_model: impl Fn(&[ModelExtension]) -> Result<CandidateFit, EstimationStatus> + Sync,
) -> (Vec<SearchResult>, usize) {
    let compute_criterion = |(extensions, fit): &SearchResult| {
        fit.map_or(f64::INFINITY, |fit| fit.aic + MIN_AIC_IMPROVEMENT * extensions.len() as f64)
    };
    let (mut results, mut best_index): (Vec<SearchResult>, _) = (vec![(Vec::new(), fit_model(&[]))], 0);
    loop {
        let toggle_extension = |toggled: &ModelExtension| {
            let is_included =
                |extension: &ModelExtension| results[best_index].0.contains(extension) != (extension == toggled);
            available.iter().copied().filter(is_included).collect_vec()
        };
        let is_new = |extensions: &Vec<ModelExtension>| results.iter().all(|(fitted, _)| fitted != extensions);
        // Guessing and a floor both describe the lowest scores, so a model with both is barely identified.
        let is_identified = |extensions: &Vec<ModelExtension>| {
            !(extensions.contains(&ModelExtension::Guessing) && extensions.contains(&ModelExtension::Floor))
        };
        let neighbours = available.iter().map(toggle_extension).filter(is_new).filter(is_identified).collect_vec();
        if neighbours.is_empty() {
            return (results, best_index);
        }
        let count_model = track_progress("candidate models", neighbours.len());
        results.par_extend(
            neighbours
                .into_par_iter()
                .map(|extensions| (extensions.clone(), fit_model(&extensions)))
                .inspect(count_model),
        );
        best_index = results.iter().map(compute_criterion).position_min_by(f64::total_cmp).unwrap_or(0);
    }
}

#[cfg(test)]
mod tests {
    use super::ModelExtension::{FlexibleDensity, Guessing};
    use super::*;

    #[test]
    fn each_extension_must_improve_the_aic_by_the_margin() {
        let models = [&[][..], &[Guessing], &[FlexibleDensity], &[Guessing, FlexibleDensity]];
        for (aics, expected_index, expected_fit_count) in [
            ([100.0, 91.0, 95.0, 86.0], 0, 3),
            ([100.0, 89.0, 95.0, 84.0], 1, 4),
            ([100.0, 60.0, 50.0, 45.0], 2, 4),
            ([100.0, 80.0, 50.0, 30.0], 3, 4),
            ([100.0, 95.0, f64::NAN, f64::NAN], 0, 3),
            ([f64::NAN, 95.0, f64::NAN, f64::NAN], 1, 4),
            ([f64::NAN; 4], 0, 3),
        ] {
            let (results, index) = search_stepwise(models[3], |extensions| {
                let aic = aics[models.iter().position(|&model| model == extensions).unwrap()];
                let fit = (!aic.is_nan()).then_some(CandidateFit { loglik: 0.0, parameter_count: 0, aic });
                fit.ok_or(EstimationStatus::NotConverged)
            });
            assert_eq!(
                (&results[index].0[..], results.len()),
                (models[expected_index], expected_fit_count),
                "{aics:?}"
            );
        }
    }
}
