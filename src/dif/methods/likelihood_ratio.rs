//! Likelihood-ratio tests between nested item response models (Thissen, Steinberg & Wainer 1993).

use std::borrow::Cow;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DifMethod, expect_irt_model, list_model_hypotheses};
use crate::data::{Note, NoteKind};
use crate::dif::indices::{FitItemIndex, FitItems, to_columns};
use crate::dif::screening::{describe_divergence, describe_slope_prior};
use crate::dif::{Comparison, Findings, Hypothesis, InvalidOption, ItemIndex, ModelRequirement, TestStatistic};
use crate::models::irt::{
    FitPrecision, FreedParameters, IrtEstimates, IrtFit, IrtModelSpec, ObservedInformation, SlopeConstraint,
};
use crate::models::{Divergence, EstimationStatus, FitFailure, Model};
use crate::progress::track_progress;

/// Log-likelihoods that differ by less than this are equal within the precision of the fits.
const LOGLIK_TOLERANCE: f64 = 5e-5;

/// If freeing an item's intercepts increases the log-likelihood by more than this, that fit is the better start for
/// freeing its slope too.
const MIN_DISTANT_LOGLIK_CHANGE: f64 = 10.0;

/// With more items, an item's test converges as fast from the information of a related model.
const MAX_SHORT_SCALE_LENGTH: usize = 50;

/// Options of the likelihood-ratio test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LikelihoodRatio {
    /// The treatment of the non-anchor items other than the studied item.
    pub others: NonAnchorItems,
    /// The hypotheses to test; by default all that the model can distinguish.
    pub hypotheses: Option<Vec<Hypothesis>>,
    /// Whether the guessing parameter of a studied 3PL item may differ between groups. By default it is equal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub free_guessing: bool,
}

/// The treatment of the non-anchor items other than the studied item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NonAnchorItems {
    /// They are excluded from the models, as in IRTLRDIF.
    #[default]
    Dropped,
    /// They are included with group-specific parameters.
    Free,
}

impl DifMethod for LikelihoodRatio {
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::Irt
    }

    fn hypotheses(&self, model: Option<&Model>) -> Vec<Hypothesis> {
        let is_requested =
            |hypothesis: &Hypothesis| self.hypotheses.as_ref().is_none_or(|requested| requested.contains(hypothesis));
        list_model_hypotheses(model).into_iter().filter(is_requested).collect()
    }

    fn validate(&self, model: Option<&Model>) -> Result<(), InvalidOption> {
        let supported = list_model_hypotheses(model);
        let is_valid = self.hypotheses.as_ref().is_none_or(|requested| {
            !requested.is_empty() && requested.iter().all(|hypothesis| supported.contains(hypothesis))
        });
        let names = supported.iter().map(|hypothesis| hypothesis.as_str()).join(", ");
        InvalidOption::require(is_valid, "hypotheses", format!("with this model, list one or more of: {names}"))
    }

    fn controls_type_i_error(&self, _: Option<&Model>) -> bool {
        true
    }

    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        anchor: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let (model_spec, hypotheses) = (expect_irt_model(model), self.hypotheses(model));
        let uses_all_items = self.others == NonAnchorItems::Free || anchor.len() == comparison.item_count();
        let fit_full_model =
            || comparison.get_or_fit_partial_invariance(model_spec, &comparison.list_freed_non_anchor_items(anchor));
        // Populates the cache before the parallel loop, so that the threads do not each fit the full model.
        uses_all_items.then(fit_full_model);
        let anchor_model = (!uses_all_items && studied.iter().any(|item| anchor.contains(item)))
            .then(|| Some(SubsetModel::fit(comparison, model_spec, anchor.to_vec())?.with_recomputed_information()))
            .flatten();

        let test_item = |&item: &ItemIndex| {
            let (is_in_anchor, person_count) = (anchor.contains(&item), comparison.count_responses(item));
            let extended_model = (!uses_all_items && !is_in_anchor)
                .then(|| SubsetModel::fit(comparison, model_spec, [anchor, &[item]].concat()))
                .flatten();
            let subset_model = if is_in_anchor { &anchor_model } else { &extended_model };
            let broadest = if self.free_guessing { FreedParameters::All } else { FreedParameters::SlopeAndIntercepts };
            let request = TestRequest { hypotheses: &hypotheses, broadest, person_count };
            let subset_results = subset_model.as_ref().map(|model| model.test_item(item, request));
            let mut findings = Findings::default();
            // A short anchor may not identify the studied item's slope where the model of all items does.
            let results = subset_results.filter(|results| results.iter().all(Result::is_ok)).unwrap_or_else(|| {
                if !uses_all_items {
                    let name = comparison.name(item);
                    let text = format!(
                        "The model of only the anchor and {name} has no estimates, so its test includes the other \
                         items, freely estimated in each group."
                    );
                    findings.notes.push(Note::for_item(name, NoteKind::OthersFreed, text));
                }
                match fit_full_model() {
                    Ok(full_model) => {
                        let (results, initial_fit) = test_in_full_model(&full_model, item, request);
                        findings.notes.extend(describe_slope_prior(comparison, &initial_fit, item));
                        results
                    }
                    Err(failure) => vec![Err(failure); hypotheses.len()],
                }
            });
            for (&hypothesis, result) in hypotheses.iter().zip(results) {
                if let Err(FitFailure { divergence: Some(divergence), .. }) = result {
                    findings.notes.push(describe_divergence(comparison, Some(item), divergence));
                }
                findings.push(item, hypothesis, result.map_err(EstimationStatus::from));
            }
            findings
        };
        studied.par_iter().map(test_item).inspect(track_progress("item tests", studied.len())).collect()
    }
}

/// The tests of one item.
#[derive(Clone, Copy)]
struct TestRequest<'a> {
    hypotheses: &'a [Hypothesis],
    /// The item's group-specific parameters in the largest model.
    broadest: FreedParameters,
    person_count: usize,
}

type HypothesisResults = Vec<Result<TestStatistic, FitFailure>>;

/// Tests `item` in the `model` of all items. If a slope diverges in one of the nested models, it gets a prior in all of
/// them. Failing that, another item's slope is constrained to be equal across groups. Also returns the fit from which
/// the nested models started.
fn test_in_full_model<'a>(
    model: &'a IrtEstimates,
    item: ItemIndex,
    request: TestRequest,
) -> (HypothesisResults, Cow<'a, IrtFit>) {
    let (studied, initial_information) = (FitItemIndex::in_full_model(item), Some(&model.information));
    let (freed_studied, mut freed_others): (Vec<_>, Vec<_>) =
        model.fit.free_items.iter().partition(|(column, _)| *column == studied.index());
    let initially_freed = freed_studied.first().map(|&(_, parameters)| parameters);
    let mut initial_fit = Cow::Borrowed(&model.fit);
    loop {
        let models = NestedModels { initial_information, studied, freed_others: &freed_others };
        let results = models.run_nested_tests(&initial_fit, initially_freed, request);
        let mut diverged_slopes = results.iter().filter_map(|result| match result.err()?.divergence? {
            Divergence::Item { item: column, group } => Some((column, group?)),
            Divergence::LatentSd(_) => None,
        });
        let find_freed_slope =
            |(column, _)| freed_others.iter().position(|freed| *freed == (column, FreedParameters::SlopeAndIntercepts));
        if let Some(fit) =
            diverged_slopes.clone().find_map(|(column, group)| initial_fit.with_slope_prior(column, group))
        {
            initial_fit = Cow::Owned(fit);
        } else if let Some(index) = diverged_slopes.find_map(find_freed_slope) {
            freed_others[index].1 = FreedParameters::Intercepts;
        } else {
            return (results, initial_fit);
        }
        let freed_columns = [&freed_others[..], &freed_studied].concat();
        match initial_fit.refit(&freed_columns, initial_information, FitPrecision::Likelihood) {
            Ok(fit) => initial_fit = Cow::Owned(fit),
            Err(failure) => return (vec![Err(failure); results.len()], initial_fit),
        }
    }
}

/// The constrained model of a subset of the items.
struct SubsetModel {
    items: FitItems,
    fit: IrtFit,
    /// The initial Hessian of the refits.
    initial_information: Option<ObservedInformation>,
}

impl SubsetModel {
    /// `None` if the model has no estimates. The slopes of fewer than three items are not identified.
    fn fit(comparison: &Comparison, model_spec: &IrtModelSpec, items: Vec<ItemIndex>) -> Option<Self> {
        if items.len() < 3 && model_spec.slope_constraint == SlopeConstraint::ItemSpecific {
            return None;
        }
        let items = FitItems::new(items);
        let initial_fit = comparison.create_initial_fit(model_spec, items.items());
        // With at least half of the items, the trait is nearly as precise as in the model of all items.
        let initial_information = match comparison.fit_baseline(model_spec) {
            Ok(baseline) if 2 * items.items().len() >= comparison.item_count() => {
                Some(baseline.information.select_items(&to_columns(items.items())))
            }
            _ => initial_fit.compute_information().ok(),
        };
        let fit = initial_fit.refit(&[], initial_information.as_ref(), FitPrecision::Likelihood).ok()?;
        let initial_information = initial_information.or_else(|| fit.compute_information().ok());
        Some(Self { items, fit, initial_information })
    }

    /// Computes the information of a short scale at the estimates, which saves evaluations if many items are tested.
    fn with_recomputed_information(self) -> Self {
        if self.items.items().len() > MAX_SHORT_SCALE_LENGTH {
            return self;
        }
        Self { initial_information: self.fit.compute_information().ok().or(self.initial_information), ..self }
    }

    fn test_item(&self, item: ItemIndex, request: TestRequest) -> HypothesisResults {
        let studied = self.items.locate_item(item).expect("the subset includes the studied item");
        let models =
            NestedModels { initial_information: self.initial_information.as_ref(), studied, freed_others: &[] };
        models.run_nested_tests(&self.fit, None, request)
    }
}

/// The three models of one studied item: constrained, with freed intercepts, and with freed slope and intercepts.
struct NestedModels<'a> {
    initial_information: Option<&'a ObservedInformation>,
    studied: FitItemIndex,
    /// The other columns that are freed in all three models.
    freed_others: &'a [(usize, FreedParameters)],
}

impl NestedModels<'_> {
    /// The freed columns of the model in which the studied item has the freed `parameters`.
    fn list_freed_columns(&self, parameters: Option<FreedParameters>) -> Vec<(usize, FreedParameters)> {
        self.freed_others
            .iter()
            .copied()
            .chain(parameters.map(|parameters| (self.studied.index(), parameters)))
            .collect()
    }

    /// `initial_fit` is the fitted model in which the studied item has the parameters `initially_freed`.
    fn run_nested_tests(
        &self,
        initial_fit: &IrtFit,
        initially_freed: Option<FreedParameters>,
        TestRequest { hypotheses, broadest, person_count }: TestRequest,
    ) -> HypothesisResults {
        let refit = |start: &IrtFit, parameters| {
            start.refit(&self.list_freed_columns(parameters), self.initial_information, FitPrecision::Statistic)
        };
        let free_intercepts = match hypotheses.iter().any(|&hypothesis| hypothesis != Hypothesis::Any) {
            true => refit(initial_fit, Some(FreedParameters::Intercepts)),
            false => Err(EstimationStatus::NotTested.into()),
        };
        let is_distant = |fit: &&IrtFit| {
            initially_freed.is_some() || fit.penalized_loglik - initial_fit.penalized_loglik > MIN_DISTANT_LOGLIK_CHANGE
        };
        let nearest_fit = free_intercepts.as_ref().ok().filter(is_distant).unwrap_or(initial_fit);
        let constrained = if initially_freed.is_some() { refit(nearest_fit, None) } else { Ok(initial_fit.clone()) };
        let unconstrained = match initially_freed {
            Some(parameters) if parameters == broadest => Ok(initial_fit.clone()),
            _ if hypotheses == [Hypothesis::Uniform] => Err(EstimationStatus::NotTested.into()),
            _ => refit(nearest_fit, Some(broadest)),
        };
        let test_hypothesis = |&hypothesis: &Hypothesis| {
            let (restricted, general, parameters) = match hypothesis {
                Hypothesis::Any => (&constrained, &unconstrained, broadest),
                Hypothesis::Uniform => (&constrained, &free_intercepts, FreedParameters::Intercepts),
                Hypothesis::Nonuniform => (&free_intercepts, &unconstrained, broadest),
            };
            let restricted = restricted.as_ref().map_err(|failure| *failure)?;
            let mut general = general.as_ref().map_err(|failure| *failure)?;
            let restarted;
            if general.penalized_loglik < restricted.penalized_loglik - LOGLIK_TOLERANCE {
                restarted =
                    restricted.refit(&self.list_freed_columns(Some(parameters)), None, FitPrecision::Estimates)?;
                general = &restarted;
            }
            let mut statistic = compare_nested_fits(restricted, general, person_count)?;
            if general.design().is_some() {
                statistic = statistic.correct_for_design(&general.compute_added_covariance(restricted)?)?;
            }
            Ok(self.attach_estimate(statistic, hypothesis, general))
        };
        hypotheses.iter().map(test_hypothesis).collect()
    }

    /// Adds the estimate and the direction of the DIF, if `fit` has exactly two groups.
    fn attach_estimate(&self, statistic: TestStatistic, hypothesis: Hypothesis, fit: &IrtFit) -> TestStatistic {
        let (parameters, column) = (&fit.parameters, self.studied.index());
        if parameters.group_count() != 2 {
            return statistic;
        }
        let [reference, focal] = [0, 1].map(|group| parameters.item(group, column));
        let compute_score_difference = || parameters.compute_mean_score_difference(1, column);
        match hypothesis {
            Hypothesis::Any => statistic.with_signed_estimate(compute_score_difference(), f64::NAN),
            Hypothesis::Nonuniform => statistic.with_estimate(focal.slope - reference.slope, f64::NAN),
            Hypothesis::Uniform => {
                let differences =
                    focal.intercepts.iter().zip(&reference.intercepts).map(|(focal, reference)| focal - reference);
                let mean_difference = differences.sum::<f64>() / focal.intercepts.len() as f64;
                statistic
                    .with_estimate(mean_difference, f64::NAN)
                    .with_shift(-mean_difference / focal.slope, f64::NAN)
                    .with_direction(compute_score_difference())
            }
        }
    }
}

/// The likelihood-ratio test, without any correction for a survey design.
pub(super) fn compare_nested_fits(
    restricted: &IrtFit,
    general: &IrtFit,
    person_count: usize,
) -> Result<TestStatistic, EstimationStatus> {
    let df = general.free_parameter_count() - restricted.free_parameter_count();
    let chi_square = compute_deviance_difference(restricted.penalized_loglik, general.penalized_loglik)?;
    Ok(TestStatistic::from_chi_square(chi_square, df, person_count))
}

fn compute_deviance_difference(restricted_loglik: f64, general_loglik: f64) -> Result<f64, EstimationStatus> {
    if general_loglik < restricted_loglik - LOGLIK_TOLERANCE {
        return Err(EstimationStatus::NegativeStatistic);
    }
    Ok(2.0 * (general_loglik - restricted_loglik).abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negative_deviance_difference_is_an_error() {
        assert_eq!(compute_deviance_difference(-100.0, -100.01), Err(EstimationStatus::NegativeStatistic));
        assert_eq!(compute_deviance_difference(-100.0, -98.0), Ok(4.0));
    }
}
