//! The model fits that anchor strategies, methods and effects share.

use std::sync::Arc;

use itertools::Itertools;

use super::fit_cache::IrtFitKey;
use super::indices::{to_columns, to_freed_columns};
use super::{Comparison, ItemIndex};
use crate::data::{Note, NoteKind, Responses};
use crate::models::classical::ItemCorrelations;
use crate::models::irt::{
    FitPrecision, FreedParameters, IrtEstimates, IrtFit, IrtModelSpec, IrtParameters, IrtSample, LatentFamily,
};
use crate::models::mimic::{MimicSpec, PolychoricCorrelation, SampleStatistics, UnanchoredEstimates};
use crate::models::{EstimationStatus, FitFailure};

impl Comparison {
    fn require_two_items(&self) -> Result<(), EstimationStatus> {
        self.require_items()?;
        if self.item_count() >= 2 { Ok(()) } else { Err(EstimationStatus::NotIdentified) }
    }

    fn get_or_fit_irt(
        &self,
        key: IrtFitKey,
        fit_model: &dyn Fn() -> Result<IrtEstimates, FitFailure>,
    ) -> Result<Arc<IrtEstimates>, FitFailure> {
        self.require_two_items()?;
        self.cache.irt_fits.get_or_compute(key, || fit_model().map(Arc::new))
    }

    /// Fits the constrained model to `responses` of this comparison's persons, under its survey design.
    pub(super) fn fit_irt(
        &self,
        model_spec: &IrtModelSpec,
        responses: &Responses,
        group_members: &[Vec<u32>],
        initial_values: IrtParameters,
    ) -> Result<IrtFit, FitFailure> {
        IrtFit::new(model_spec, responses, group_members, self.design.as_ref(), initial_values)
    }

    /// The constrained model, in which all item parameters are equal across groups. The result is cached.
    pub fn fit_baseline(&self, model_spec: &IrtModelSpec) -> Result<Arc<IrtEstimates>, EstimationStatus> {
        Ok(self.fit_constrained(model_spec)?)
    }

    /// [`Self::fit_baseline`], with an error that identifies the diverging parameter.
    pub(super) fn fit_constrained(&self, model_spec: &IrtModelSpec) -> Result<Arc<IrtEstimates>, FitFailure> {
        self.fit_strata(model_spec, &self.group_members)
    }

    /// The constrained model with a latent distribution for each of `strata`, which partition the persons. The result is
    /// cached by their number, so a comparison must use only one partition of each size.
    pub(super) fn fit_strata(
        &self,
        model_spec: &IrtModelSpec,
        strata: &[Vec<u32>],
    ) -> Result<Arc<IrtEstimates>, FitFailure> {
        let model_spec = &*self.resolve_model(model_spec);
        self.get_or_fit_irt(
            IrtFitKey::Constrained { model_spec: model_spec.clone(), stratum_count: strata.len() },
            &|| {
                // The estimates under a normal distribution are closer than the classical initial values.
                let (latent_family, normal) = (model_spec.latent_family(), LatentFamily::default());
                let normal_model =
                    (latent_family != normal).then(|| self.fit_strata(&model_spec.with_latent_family(normal), strata));
                let initial_values = match normal_model {
                    Some(Ok(estimates)) => estimates.fit.parameters.clone().with_latent_family(latent_family),
                    None | Some(Err(_)) => {
                        self.compute_initial_values(model_spec, &self.collapsed_responses, &self.correlations(), strata)
                    }
                };
                IrtEstimates::new(self.fit_irt(model_spec, &self.collapsed_responses, strata, initial_values)?)
            },
        )
    }

    pub(super) fn compute_constrained_initial_values(&self, model_spec: &IrtModelSpec) -> IrtParameters {
        self.compute_initial_values(model_spec, &self.collapsed_responses, &self.correlations(), &self.group_members)
    }

    /// An unoptimised model whose columns are `items`, evaluated at the constrained model's estimates if they exist.
    pub fn create_initial_fit(&self, model_spec: &IrtModelSpec, items: &[ItemIndex]) -> IrtFit {
        let columns = to_columns(items);
        let sample = IrtSample {
            responses: &self.collapsed_responses,
            items: &columns,
            group_members: &self.group_members,
            design: self.design.as_ref(),
        };
        match self.fit_baseline(model_spec) {
            Ok(baseline) if items == self.list_items() => baseline.fit.clone(),
            Ok(baseline) => baseline.fit.select_items(sample),
            Err(_) => {
                let parameters = self.compute_constrained_initial_values(model_spec).select_items(&columns);
                IrtFit::evaluate_at(model_spec, sample, parameters)
            }
        }
    }

    /// Fits the model of all items in which `freed_items` have group-specific parameters. A slope that diverges is
    /// treated as [`IrtFit::refit_preventing_divergence`] describes.
    pub fn fit_partial_invariance(
        &self,
        model_spec: &IrtModelSpec,
        freed_items: &[(ItemIndex, FreedParameters)],
    ) -> Result<IrtEstimates, FitFailure> {
        self.require_items()?;
        let fully_freed =
            freed_items.iter().filter(|(_, parameters)| !matches!(parameters, FreedParameters::InGroup(_)));
        if fully_freed.count() >= self.item_count() {
            return Err(EstimationStatus::NoAnchor.into());
        }
        let baseline = self.fit_baseline(model_spec);
        let initial_information = baseline.as_ref().ok().map(|baseline| &baseline.information);
        let initial_fit = self.create_initial_fit(model_spec, &self.list_items());
        IrtEstimates::new(initial_fit.refit_preventing_divergence(
            &to_freed_columns(freed_items),
            initial_information,
            FitPrecision::Estimates,
        )?)
    }

    /// [`Self::fit_partial_invariance`] with caching, for the few models that several tests and effects use.
    pub fn get_or_fit_partial_invariance(
        &self,
        model_spec: &IrtModelSpec,
        freed_items: &[(ItemIndex, FreedParameters)],
    ) -> Result<Arc<IrtEstimates>, FitFailure> {
        if freed_items.is_empty() {
            return self.fit_constrained(model_spec);
        }
        let model_spec = &*self.resolve_model(model_spec);
        let key = IrtFitKey::PartialInvariance { model_spec: model_spec.clone(), freed_items: freed_items.to_vec() };
        self.get_or_fit_irt(key, &|| self.fit_partial_invariance(model_spec, freed_items))
    }

    /// The `freed_items` argument that frees all parameters of every item outside `anchor`.
    pub fn list_freed_non_anchor_items(&self, anchor: &[ItemIndex]) -> Vec<(ItemIndex, FreedParameters)> {
        self.list_items_except(anchor).into_iter().map(|item| (item, FreedParameters::SlopeAndIntercepts)).collect()
    }

    /// Calibrates `group` separately. It is group 0 of the fit, and person indices are unchanged. The result is cached.
    pub fn fit_single_group(&self, model_spec: &IrtModelSpec, group: usize) -> Result<Arc<IrtEstimates>, FitFailure> {
        let model_spec = &*self.resolve_model(model_spec);
        self.get_or_fit_irt(IrtFitKey::SingleGroup { model_spec: model_spec.clone(), group }, &|| {
            IrtEstimates::new(self.calibrate_group(model_spec, group)?)
        })
    }

    /// [`Self::fit_single_group`] without standard errors or caching.
    pub(super) fn calibrate_group(&self, model_spec: &IrtModelSpec, group: usize) -> Result<IrtFit, FitFailure> {
        self.require_two_items()?;
        let (model_spec, group_members) = (&*self.resolve_model(model_spec), &self.group_members[group..=group]);
        let persons = group_members[0].iter().map(|&person| person as usize).collect_vec();
        let responses = self.collapsed_responses.select(&to_columns(&self.list_items()), &persons);
        let all_persons = [(0..responses.person_count() as u32).collect()];
        let correlations = ItemCorrelations::new(&responses).aligned_with(&self.correlations().loadings);
        let initial_values = self.compute_initial_values(model_spec, &responses, &correlations, &all_persons);
        self.fit_irt(model_spec, &self.collapsed_responses, group_members, initial_values)
    }

    /// The MIMIC sample statistics, conditional on the grouping variable and then the covariates. The result is cached.
    pub fn compute_mimic_statistics(&self, model_spec: &MimicSpec) -> Result<Arc<SampleStatistics>, EstimationStatus> {
        Ok(self.fit_mimic_statistics(model_spec)?)
    }

    /// [`Self::compute_mimic_statistics`], with an error that identifies the responsible item.
    pub(super) fn fit_mimic_statistics(&self, model_spec: &MimicSpec) -> Result<Arc<SampleStatistics>, FitFailure> {
        self.require_two_items()?;
        self.cache.mimic_statistics.get_or_compute(model_spec.clone(), || {
            let terms = self.list_term_values(&model_spec.covariates);
            SampleStatistics::with_design(
                &self.collapsed_responses,
                &terms,
                self.design.as_ref(),
                model_spec.empty_cells,
            )
            .map(Arc::new)
        })
    }

    /// The MIMIC estimates from which the grouping variable's direct effects against any anchor follow. The result is
    /// cached.
    pub(super) fn compute_unanchored_estimates(
        &self,
        model_spec: &MimicSpec,
    ) -> Result<Arc<UnanchoredEstimates>, EstimationStatus> {
        self.cache.unanchored_estimates.get_or_compute(model_spec.clone(), || {
            UnanchoredEstimates::new(&*self.compute_mimic_statistics(model_spec)?, self.contrast_count()).map(Arc::new)
        })
    }

    /// Notes on the item pairs that have zero weight in a MIMIC model.
    pub fn describe_unweighted_pairs(&self, statistics: &SampleStatistics) -> Vec<Note> {
        let (mut notes, mut unobserved_count) = (Vec::new(), 0);
        for ((first, second), correlation) in statistics.correlations() {
            match correlation {
                PolychoricCorrelation::Estimated { .. } => {}
                PolychoricCorrelation::Unobserved => unobserved_count += 1,
                PolychoricCorrelation::Boundary => {
                    let [first, second] = [first, second].map(|column| self.name(ItemIndex::new(column)));
                    let text = format!(
                        "The correlation of {first} and {second} is estimated at 1 or -1, so the MIMIC model gives it \
                         no weight."
                    );
                    notes.push(Note::for_item(first, NoteKind::BoundaryPair, text));
                }
            }
        }
        if unobserved_count > 0 {
            let text = format!(
                "No person responded to both items of {unobserved_count} pairs, so the MIMIC model gives those no \
                 weight."
            );
            notes.push(Note::new(NoteKind::UnobservedPairs, text));
        }
        notes
    }
}
