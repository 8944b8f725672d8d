//! The table `remedies`: the group differences and the reliability if items with DIF are split or dropped.

use itertools::Itertools;
use rayon::prelude::*;

use super::{ItemVerdicts, ResultRows, define_row, define_text_enum};
use crate::dif::indices::to_columns;
use crate::dif::moments::SampleMoments;
use crate::dif::{Comparison, ItemIndex};
use crate::models::EstimationStatus;
use crate::models::irt::{FitPrecision, FreedParameters, IrtFit, IrtModelSpec, IrtParameters, RelatedInformation};
use crate::progress::track_progress;

/// The number of items, the largest first, that are also analysed singly.
const MAX_SINGLE_ITEM_COUNT: usize = 6;

/// The number of items that must remain equal across groups.
const MIN_COMMON_ITEM_COUNT: usize = 3;

define_text_enum! {
    /// The treatment of items with DIF.
    pub enum RemedyAction {
        /// Their DIF is ignored.
        Keep = "keep",
        /// They are calibrated separately in each group.
        Split = "split",
        /// They are removed from the scale.
        Drop = "drop",
    }
}

define_row! {
    /// The result of one action.
    "remedies" [data, grouping, test] pub struct RemedyRow {
        /// The action.
        pub action: RemedyAction,
        /// The item to which it applies; `None` for all items with moderate or large DIF.
        pub item: Option<String>,
        /// The focal group.
        pub group: String,
        /// Its latent mean minus the reference group's, in the latter's standard deviations.
        pub difference: f64,
        /// The lower limit of the 95% interval.
        pub lower: f64,
        /// The upper limit.
        pub upper: f64,
        /// `difference` minus that of `keep`.
        pub change: f64,
        /// The empirical reliability of the EAP scores within the groups.
        pub reliability: f64,
        /// Why the model has no estimates, or `ok`.
        pub status: Result<(), EstimationStatus>,
    }
}

struct RemedyEstimates {
    parameters: IrtParameters,
    /// The standard error of each focal group's mean.
    standard_errors: Vec<f64>,
    reliability: f64,
}

/// There are no rows unless some item has moderate or large DIF against a reference group.
pub fn compare_remedies(comparison: &Comparison, model: &IrtModelSpec, verdicts: &ItemVerdicts) -> ResultRows {
    let (sample_items, mut rows) = (verdicts.list_moderate_or_large_items(), ResultRows::default());
    if sample_items.is_empty() || comparison.group_members.len() < 2 {
        return rows;
    }
    let (model, comparison) = (&*comparison.resolve_model(model), &*comparison.screen_for_irt(model));
    let items = sample_items.into_iter().filter_map(|item| comparison.item_map.to_screened(item).ok()).collect_vec();
    let single_items = items.iter().copied().take(if items.len() > 1 { MAX_SINGLE_ITEM_COUNT } else { 0 }).map(Some);
    let actions = [None].into_iter().chain(single_items).cartesian_product([RemedyAction::Split, RemedyAction::Drop]);
    let actions = [(None, RemedyAction::Keep)].into_iter().chain(actions).filter(|_| !items.is_empty()).collect_vec();
    let estimate_remedy = |&(item, action): &(Option<ItemIndex>, RemedyAction)| {
        let selected = item.map_or_else(|| items.iter().copied().sorted().collect(), |item| vec![item]);
        let (fit, standard_errors) = fit_remedy(comparison, model, action, &selected)?;
        Ok(RemedyEstimates {
            reliability: compute_reliability(comparison, &fit),
            parameters: fit.parameters,
            standard_errors,
        })
    };
    let results: Vec<Result<_, EstimationStatus>> = actions
        .par_iter()
        .with_max_len(1)
        .map(estimate_remedy)
        .inspect(track_progress("remedies", actions.len()))
        .collect();
    for ((item, action), estimates) in actions.into_iter().zip(results) {
        let reliability = estimates.as_ref().map_or(f64::NAN, |estimates| estimates.reliability);
        for (group, label) in comparison.group_labels.iter().enumerate().skip(1) {
            let [difference, se] =
                estimates.as_ref().map_or([f64::NAN; 2], |RemedyEstimates { parameters, standard_errors, .. }| {
                    [parameters.latent_mean(group), standard_errors[group - 1]]
                        .map(|value| value / parameters.latent_sd(0))
                });
            let [lower, upper] = [-1.0, 1.0].map(|sign| difference + sign * comparison.compute_critical_value() * se);
            let change = rows.remedies.get(group - 1).map_or(f64::NAN, |kept| difference - kept.difference);
            let (item, status) = (
                item.map(|item| comparison.name(item).to_owned()),
                estimates.as_ref().map(drop).map_err(|status| *status),
            );
            rows.remedies.push(RemedyRow {
                action,
                item,
                group: label.clone(),
                difference,
                lower,
                upper,
                change,
                reliability,
                status,
            });
        }
    }
    rows
}

/// Also returns the standard error of each focal group's mean.
fn fit_remedy(
    comparison: &Comparison,
    model: &IrtModelSpec,
    action: RemedyAction,
    items: &[ItemIndex],
) -> Result<(IrtFit, Vec<f64>), EstimationStatus> {
    let baseline = comparison.fit_baseline(model)?;
    let common_items = comparison.list_items_except(items);
    let (fit, information) = match action {
        RemedyAction::Keep => (baseline.fit.clone(), baseline.information.clone()),
        // Two common items link the groups, but do not form a scale.
        _ if common_items.len() + usize::from(action == RemedyAction::Split) < MIN_COMMON_ITEM_COUNT => {
            return Err(EstimationStatus::NotIdentified);
        }
        RemedyAction::Split => {
            let freed_items =
                items.iter().map(|item| (item.index(), FreedParameters::SlopeAndIntercepts)).collect_vec();
            let information = baseline.information.clone();
            let fit =
                baseline.fit.refit_preventing_divergence(&freed_items, Some(&information), FitPrecision::Statistic)?;
            (fit, information)
        }
        RemedyAction::Drop => {
            let information = baseline.information.select_items(&to_columns(&common_items));
            let initial_fit = comparison.create_initial_fit(model, &common_items);
            (initial_fit.refit(&[], Some(&information), FitPrecision::Statistic)?, information)
        }
    };
    let related =
        if action == RemedyAction::Keep { RelatedInformation::Substitute } else { RelatedInformation::Preconditioner };
    let standard_errors = fit.compute_mean_standard_errors(related(&information))?;
    Ok((fit, standard_errors))
}

/// The variance of the EAP scores within the groups, divided by its sum with their mean posterior variance.
fn compute_reliability(comparison: &Comparison, fit: &IrtFit) -> f64 {
    let (mut sum_of_squares, mut posterior_variance_sum) = (0.0, 0.0);
    for group in 0..comparison.group_members.len() {
        let scores = fit.compute_group_eap_scores(group);
        let moments = scores.iter().map(|(person, score)| SampleMoments::new(score.mean, comparison.weight(*person)));
        sum_of_squares += moments.sum::<SampleMoments>().centered_sum_of_squares();
        posterior_variance_sum +=
            scores.iter().map(|(person, score)| comparison.weight(*person) * score.sd.powi(2)).sum::<f64>();
    }
    sum_of_squares / (sum_of_squares + posterior_variance_sum)
}
