//! The size of each item's DIF: Meade's (2010) UIDS divided by the item's pooled standard deviation.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{UntestedItem, explain_failure};
use crate::data::Item;
use crate::dif::anchors::AnchorMode;
use crate::dif::effects::expected_scores::compute_interval;
use crate::dif::effects::{
    GroupParameters, ThetaCurve, ThetaQuadrature, compute_curves, compute_score_differences, compute_se_inflation,
};
use crate::dif::methods::Rmsd;
use crate::dif::moments::SampleMoments;
use crate::dif::screening::describe_divergence;
use crate::dif::subsets::GroupSubset;
use crate::dif::{AnchorSelection, Comparison, ItemIndex, SampleItemIndex, direction};
use crate::memo::Memo;
use crate::models::irt::{
    FitPrecision, FreedParameters, IrtEstimates, IrtModelSpec, IrtParameters, ItemParameters, LatentDistribution,
    RelatedInformation,
};
use crate::models::{EstimationStatus, FitFailure, SamplingCovariance};
use crate::numeric::linalg::compute_symmetric_root;
use crate::numeric::random::RandomStream;
use crate::progress::track_progress;

/// The number of parameter draws for an interval.
const DRAW_COUNT: usize = 1000;

/// The group index that stands for the pooled parameters of many groups.
pub const POOLED_GROUP: usize = usize::MAX;

/// The significance level, divided among the groups, of a group's difference from the pooled parameters.
const POOLED_CONTRAST_ALPHA: f64 = 0.05;

/// An item's size in each focal group, or the reason why it has none.
pub type ItemSizes = Result<Vec<ContrastSize>, UntestedItem>;

/// One item's DIF between a focal group and the reference group. Means are over the focal group's latent distribution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContrastSize {
    /// The focal group.
    pub focal: usize,
    /// The reference group: group 0, unless the item is not usable in that group; or [`POOLED_GROUP`].
    pub reference: usize,
    /// The mean absolute difference in expected item score, divided by the item's pooled standard deviation.
    pub size: f64,
    /// The mean difference, focal minus reference, on the same scale as `size`.
    pub signed_size: f64,
    /// The 95% interval of `size`; `None` for published parameters.
    pub interval: Option<[f64; 2]>,
    /// The item, with the model's merged categories.
    pub item: Item,
    /// The item's parameters in the reference and in the focal group.
    parameters: [ItemParameters; 2],
    /// The focal group's latent distribution.
    latent: LatentDistribution,
}

impl ContrastSize {
    fn new(
        item: &Item,
        parameters: [ItemParameters; 2],
        focal: usize,
        latent: LatentDistribution,
        item_sd: f64,
    ) -> Self {
        let distribution = ThetaQuadrature::from_latent(&latent);
        let [reference_scores, focal_scores] =
            parameters.each_ref().map(|item| item.compute_expected_scores(&distribution.theta));
        let size = distribution
            .compute_mean_of(&focal_scores, &reference_scores, |focal, reference| (focal - reference).abs())
            / item_sd;
        let signed_size = distribution
            .compute_mean_of(&focal_scores, &reference_scores, |focal, reference| focal - reference)
            / item_sd;
        Self { focal, reference: 0, size, signed_size, interval: None, item: item.clone(), parameters, latent }
    }

    /// The group with the higher expected score. `None` if the curves cross so much that the absolute value of
    /// `signed_size` is less than half of `size`.
    pub fn find_higher_group(&self) -> Option<usize> {
        direction::find_higher_group(self.signed_size, [self.reference, self.focal])
            .filter(|_| !direction::is_crossing(self.signed_size, self.size))
    }

    /// The change in the focal group's latent mean that would account for the signed difference.
    pub(super) fn compute_equivalent_shift(&self) -> f64 {
        let ([reference, focal], sd) = (&self.parameters, self.latent.sd());
        let score_derivative =
            reference.rescaled(1.0, -0.1 * sd).compute_mean_difference(reference, &self.latent) / (0.1 * sd);
        focal.compute_mean_difference(reference, &self.latent) / score_derivative
    }

    /// The expected score and category curves of the two groups. Their item index is 0.
    pub fn list_curves(&self) -> Vec<ThetaCurve> {
        let groups = self
            .parameters
            .clone()
            .map(|item| GroupParameters { items: vec![item], latent: LatentDistribution::from_normal(0.0, 1.0) });
        let item_curves =
            compute_curves(&groups, &[ItemIndex::new(0)]).into_iter().filter(|curve| curve.item.is_some());
        item_curves.map(|curve| ThetaCurve { group: [self.reference, self.focal][curve.group], ..curve }).collect()
    }

    /// Adds the interval, by the delta method for the expected scores and draws for their absolute difference.
    /// `covariance` is that of the reference group's parameters and then the focal group's.
    fn with_interval(self, covariance: DMatrix<f64>, item_sd: f64) -> Self {
        static NORMAL_DRAWS: LazyLock<Memo<usize, Arc<DMatrix<f64>>>> = LazyLock::new(Memo::default);
        let (theta, weights) = self.latent.build_coarse_quadrature();
        let [reference, focal] = self.parameters.each_ref().map(|item| item.differentiate_expected_scores(&theta));
        let columns = [-reference, focal].iter().flat_map(|matrix| matrix.as_slice().to_vec()).collect_vec();
        let derivatives = DMatrix::from_vec(theta.len(), covariance.nrows(), columns);
        let parameter_count = derivatives.ncols();
        let draws = NORMAL_DRAWS.get_or_compute(parameter_count, || {
            let mut stream = RandomStream::new(0, "difstudy size intervals", [], 0);
            let draws = stream.draw_standard_normals(parameter_count * DRAW_COUNT);
            Arc::new(DMatrix::from_vec(parameter_count, DRAW_COUNT, draws))
        });
        let errors = derivatives * compute_symmetric_root(covariance) * &*draws;

        let differences = compute_score_differences(&self.parameters[0], &self.parameters[1], &theta);
        let distribution = ThetaQuadrature { theta, weights, person_count: f64::INFINITY };
        let evaluate_draw = |errors: &[f64]| {
            let size =
                distribution.compute_mean_of(errors, &differences, |error, difference| (difference + error).abs());
            (size / item_sd, Some(distribution.compute_mean_of(errors, errors, |error, _| error.abs()) / item_sd))
        };
        let interval = compute_interval(self.size, errors.as_slice().chunks(differences.len()).map(evaluate_draw));
        Self { interval: Some(interval), ..self }
    }
}

/// The sizes of each sample item, from the model in which only the anchor, excluding that item, is equal across groups.
/// With `pooled`, they come from that method's models instead. A continuous variable is split at its median.
pub fn estimate_sizes(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    selection: &AnchorSelection,
    pooled: Option<&Rmsd>,
) -> Vec<ItemSizes> {
    let original = comparison;
    let comparison = &*pooled.map_or(Cow::Borrowed(comparison), |_| comparison.include_partial_items());
    let get_name = |item: SampleItemIndex| &comparison.source.sample.items()[item.index()].name;
    let explain_exclusion = |(sample_item, item): (SampleItemIndex, Result<ItemIndex, EstimationStatus>)| {
        Err(explain_failure(
            get_name(sample_item),
            item.err().unwrap_or(EstimationStatus::NotTested),
            &comparison.notes,
        ))
    };
    let mut sizes = comparison.item_map.iter().map(explain_exclusion).collect_vec();
    for GroupSubset { comparison: subset, items } in comparison.list_group_subsets() {
        let categorical = subset.split_if_continuous();
        let screened = categorical.screen_for_irt(model_spec);
        let (anchor, group_map) =
            (screened.translate_items(original, &selection.items), comparison.locate_groups(&screened));
        let freed_items = if pooled.is_some() { Vec::new() } else { screened.list_freed_non_anchor_items(&anchor) };
        let model = screened.get_or_fit_partial_invariance(model_spec, &freed_items);
        let estimate_item = |&subset_item: &ItemIndex| {
            if let Some(note) = subset.find_hidden_difference(subset_item) {
                return Err(UntestedItem { explanation: note.text.clone() });
            }
            let sample_item = subset.item_map.to_sample(subset_item);
            let screened_item = screened.item_map.to_screened(sample_item);
            let contrasts = match screened_item {
                Err(status) => Err(status.into()),
                Ok(item) if let Some(options) = pooled => {
                    estimate_pooled_contrasts(&screened, options, model_spec, item)
                }
                Ok(item) if anchor.contains(&item) && selection.mode == AnchorMode::Designated => {
                    Err(EstimationStatus::Anchor.into())
                }
                Ok(item) if anchor == [item] => Err(EstimationStatus::NoAnchor.into()),
                Ok(item) => model.clone().and_then(|model| estimate_contrasts(&screened, &model, item)),
            };
            let reference = if pooled.is_some() { POOLED_GROUP } else { group_map[0] };
            let reindex_groups = |size: ContrastSize| ContrastSize { focal: group_map[size.focal], reference, ..size };
            let explain_fit_failure = |failure: FitFailure| {
                let studied = screened_item.ok().filter(|_| model.is_ok());
                let note = failure.divergence.map(|divergence| describe_divergence(&screened, studied, divergence));
                explain_failure(get_name(sample_item), failure.reason, note.iter().chain(&screened.notes))
            };
            contrasts.map(|sizes| sizes.into_iter().map(reindex_groups).collect()).map_err(explain_fit_failure)
        };
        let subset_sizes: Vec<ItemSizes> =
            items.par_iter().map(estimate_item).inspect(track_progress("item sizes", items.len())).collect();
        for (&item, item_sizes) in items.iter().zip(subset_sizes) {
            sizes[subset.item_map.to_sample(item).index()] = item_sizes;
        }
    }
    sizes
}

/// In `model` every non-anchor item is freely estimated. If `item` is an anchor item, it is freed in a refit.
fn estimate_contrasts(
    comparison: &Comparison,
    model: &IrtEstimates,
    item: ItemIndex,
) -> Result<Vec<ContrastSize>, FitFailure> {
    let column = item.index();
    let refit;
    let fit = if model.is_group_specific(column) {
        &model.fit
    } else {
        let freed_columns = [&model.fit.free_items[..], &[(column, FreedParameters::SlopeAndIntercepts)]].concat();
        refit =
            model.fit.refit_preventing_divergence(&freed_columns, Some(&model.information), FitPrecision::Statistic)?;
        &refit
    };
    let covariance = fit.compute_item_covariance(column, RelatedInformation::Substitute(&model.information))?;
    let (parameters, parameter_count) = (&fit.parameters, fit.parameters.item(0, column).parameter_count());
    let estimate_contrast = |focal: usize| {
        let indices = (0..parameter_count).chain(focal * parameter_count..(focal + 1) * parameter_count).collect_vec();
        let estimates = ([0, focal].map(|group| parameters.item(group, column)), covariance.select(&indices));
        estimate_size(comparison, item, focal, parameters, estimates, comparison.compute_pooled_sd(item, &[0, focal]))
    };
    Ok((1..parameters.group_count()).map(estimate_contrast).collect())
}

/// The sizes of the groups that differ significantly from the pooled parameters, or else of the one with the smallest
/// p-value. Among many groups, the largest size of all is often sampling error.
fn estimate_pooled_contrasts(
    comparison: &Comparison,
    options: &Rmsd,
    model_spec: &IrtModelSpec,
    item: ItemIndex,
) -> Result<Vec<ContrastSize>, FitFailure> {
    let estimates = options.estimate_by_group(comparison, model_spec, item)?;
    let contrasts = estimates.groups.iter().filter_map(|&group| Some((group, estimates.compare_with_pooled(group)?)));
    let mut contrasts = contrasts.collect_vec();
    let min_p = contrasts.iter().map(|(_, contrast)| contrast.p).fold(1.0, f64::min);
    contrasts.retain(|(_, contrast)| contrast.p <= min_p.max(POOLED_CONTRAST_ALPHA / estimates.groups.len() as f64));
    let item_sd = comparison.compute_pooled_sd(item, &estimates.groups);
    let sizes = contrasts.into_iter().map(|(group, contrast)| {
        estimate_size(
            comparison,
            item,
            group,
            &estimates.parameters,
            (contrast.parameters, contrast.covariance),
            item_sd,
        )
    });
    Ok(sizes.collect())
}

/// `pair` is the item's reference and focal parameters in the model with `parameters`, and `covariance` is their
/// joint covariance matrix.
fn estimate_size(
    comparison: &Comparison,
    item: ItemIndex,
    focal: usize,
    parameters: &IrtParameters,
    (pair, covariance): ([ItemParameters; 2], SamplingCovariance),
    item_sd: f64,
) -> ContrastSize {
    let coded_item = &comparison.collapsed_responses.items()[item.index()];
    let size = ContrastSize::new(coded_item, pair, focal, parameters.latent_distribution(focal), item_sd)
        .with_interval(covariance.actual() * compute_se_inflation(comparison).powi(2), item_sd);
    // This is 1 in all models but the Rasch model.
    let reference_sd = parameters.latent_sd(0);
    ContrastSize {
        parameters: size.parameters.each_ref().map(|item| item.rescaled(1.0 / reference_sd, 0.0)),
        latent: size.latent.rescaled(1.0 / reference_sd, 0.0),
        ..size
    }
}

/// The sizes that item parameters imply, without responses. The model-implied item variances are pooled with the
/// weights `group_sizes`, or with equal weights if a size is unknown (0).
pub fn compute_sizes_from_parameters(
    coded_items: &[Item],
    groups: &[GroupParameters],
    group_sizes: &[usize],
) -> Vec<ItemSizes> {
    let compute_variance = |group: usize, column: usize| {
        let distribution = ThetaQuadrature::from_latent(&groups[group].latent);
        let probabilities = groups[group].items[column].compute_probabilities(&distribution.theta);
        let proportions = probabilities.chunks(distribution.theta.len()).map(|curve| distribution.compute_mean(curve));
        SampleMoments::from_frequencies(proportions).centered_sum_of_squares()
    };
    let compute_contrast = |column: usize, focal: usize| {
        let counts = [group_sizes[0], group_sizes[focal]];
        let weight = if counts.contains(&0) { 0.5 } else { counts[1] as f64 / (counts[0] + counts[1]) as f64 };
        let variance = (1.0 - weight) * compute_variance(0, column) + weight * compute_variance(focal, column);
        ContrastSize::new(
            &coded_items[column],
            [0, focal].map(|group| groups[group].items[column].clone()),
            focal,
            groups[focal].latent.clone(),
            variance.max(f64::MIN_POSITIVE).sqrt(),
        )
    };
    (0..groups[0].items.len())
        .map(|column| Ok((1..groups.len()).map(|focal| compute_contrast(column, focal)).collect()))
        .collect()
}
