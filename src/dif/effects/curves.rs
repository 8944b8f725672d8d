//! Each group's item and latent parameters, and the curves over the trait that they imply.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::get_weight;
use crate::dif::ItemIndex;
use crate::dif::results::define_text_enum;
use crate::models::irt::{IrtFit, IrtParameters, ItemParameters, LatentDistribution};
use crate::numeric::simd::{add_scaled, dot};

/// One group's item parameters and trait distribution, from a fit or from a table of parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupParameters {
    /// The parameters of each item.
    pub items: Vec<ItemParameters>,
    /// The trait distribution.
    pub latent: LatentDistribution,
}

impl GroupParameters {
    /// Extracts `group` from `parameters`.
    pub fn new(parameters: &IrtParameters, group: usize) -> Self {
        Self { items: parameters.group_items(group), latent: parameters.latent_distribution(group) }
    }

    /// Extracts every group from `parameters`, the reference first.
    pub fn list_from_parameters(parameters: &IrtParameters) -> Vec<Self> {
        (0..parameters.group_count()).map(|group| Self::new(parameters, group)).collect()
    }

    pub(super) fn item(&self, item: ItemIndex) -> &ItemParameters {
        &self.items[item.index()]
    }

    /// The sum of `compute_curve` over all items, at each of `theta`.
    pub(super) fn sum_item_curves(
        &self,
        theta: &[f64],
        compute_curve: fn(&ItemParameters, &[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        sum_curves(self.items.iter().map(|item| compute_curve(item, theta)), theta.len())
    }
}

/// The trait distribution over which a group's curve is averaged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThetaAveraging {
    /// The empirical distribution of the group's EAP scores. Parameters without responses always use `normal`.
    #[default]
    Eap,
    /// The group's latent distribution in the model, which is normal unless the model has another.
    Normal,
}

/// A discrete trait distribution.
#[derive(Clone, Debug)]
pub(in crate::dif) struct ThetaQuadrature {
    pub theta: Vec<f64>,
    /// The probability of each of `theta`.
    pub weights: Vec<f64>,
    /// The sample size of an empirical distribution; infinite for a theoretical one.
    pub person_count: f64,
}

impl ThetaQuadrature {
    pub fn from_latent(distribution: &LatentDistribution) -> Self {
        let (theta, weights) = distribution.build_quadrature();
        Self { theta, weights, person_count: f64::INFINITY }
    }

    pub fn from_fit(fit: &IrtFit, group: usize, averaging: ThetaAveraging) -> Self {
        if averaging == ThetaAveraging::Normal {
            return Self::from_latent(&fit.parameters.latent_distribution(group));
        }
        let scores = fit.compute_group_eap_scores(group).into_iter();
        let scores = scores.map(|(person, score)| (score.mean, get_weight(fit.design(), person)));
        let scores = scores.sorted_by(|left, right| left.0.total_cmp(&right.0)).collect_vec();
        let sum_weights = |scores: &[(f64, f64)]| scores.iter().map(|(_, weight)| weight).sum::<f64>();
        let (nodes, total_weight) = (scores.chunk_by(|left, right| left.0 == right.0), sum_weights(&scores));
        let (theta, weights) = nodes.map(|node| (node[0].0, sum_weights(node) / total_weight)).unzip();
        Self { theta, weights, person_count: scores.len() as f64 }
    }

    /// Merges the nodes in each bin of width `sd` / 10 at their weighted mean, to reduce the cost of each draw.
    pub fn coarsen(&self, sd: f64) -> Self {
        const MIN_NODE_WEIGHT: f64 = 1e-8;
        let nodes = self.theta.iter().copied().zip(self.weights.iter().copied());
        let nodes = nodes.filter(|&(_, weight)| weight > MIN_NODE_WEIGHT).collect_vec();
        let compute_bin = |&(theta, _): &(f64, f64)| (theta / sd * 10.0).floor();
        let merge_nodes = |bin: &[(f64, f64)]| {
            let total_weight: f64 = bin.iter().map(|(_, weight)| weight).sum();
            (bin.iter().map(|(theta, weight)| theta * weight).sum::<f64>() / total_weight, total_weight)
        };
        let (theta, weights) =
            nodes.chunk_by(|left, right| compute_bin(left) == compute_bin(right)).map(merge_nodes).unzip();
        Self { theta, weights, person_count: self.person_count }
    }

    /// The distribution of `scale * theta + shift`.
    pub fn rescaled(&self, scale: f64, shift: f64) -> Self {
        Self { theta: self.theta.iter().map(|theta| scale * theta + shift).collect(), ..self.clone() }
    }

    /// The expectation of a curve, given its `values` at the nodes.
    pub fn compute_mean(&self, values: &[f64]) -> f64 {
        dot(&self.weights, values)
    }

    /// The expectation of `combine` applied to the curves `left` and `right`.
    pub fn compute_mean_of(&self, left: &[f64], right: &[f64], combine: impl Fn(f64, f64) -> f64) -> f64 {
        let terms =
            self.weights.iter().zip(left).zip(right).map(|((weight, &left), &right)| weight * combine(left, right));
        terms.fold(0.0, f64::algebraic_add)
    }
}

define_text_enum! {
    /// The function that a [`ThetaCurve`] plots.
    pub enum CurveKind {
        /// The expected item or scale score.
        ExpectedScore = "expected_score",
        /// The probability of one category.
        Category = "category",
        /// The test information.
        Information = "information",
        /// The density of the trait.
        Density = "density",
    }
}

/// One function of the trait in one group.
#[derive(Clone, Debug)]
pub struct ThetaCurve {
    /// The item; `None` for the scale.
    pub item: Option<ItemIndex>,
    /// The function.
    pub kind: CurveKind,
    /// The category, for [`CurveKind::Category`].
    pub category: Option<usize>,
    /// The group.
    pub group: usize,
    /// Pairs of theta and the function's value. Values are only plotted, so they are rounded to four decimals.
    pub points: Vec<(f64, f64)>,
}

/// The curves of the scale and of `items`, for `groups` on a common scale. They are evaluated at 33 round trait values
/// within about 4 SD of the reference group's mean.
pub fn compute_curves(groups: &[GroupParameters], items: &[ItemIndex]) -> Vec<ThetaCurve> {
    let spacing = (groups[0].latent.sd() * 4.0).round().max(1.0) / 16.0;
    let theta =
        (-16..=16).map(|node| (f64::from(node) + (groups[0].latent.mean() / spacing).round()) * spacing).collect_vec();
    let mut curves = Vec::new();
    for (group, parameters) in groups.iter().enumerate() {
        let mut add_curve = |item, kind, category, values: &[f64]| {
            let points = theta.iter().zip(values).map(|(&theta, value)| (theta, (value * 1e4).round() / 1e4)).collect();
            curves.push(ThetaCurve { item, kind, category, group, points });
        };
        let sum_over_items =
            |compute_curve: fn(&ItemParameters, &[f64]) -> Vec<f64>| parameters.sum_item_curves(&theta, compute_curve);
        add_curve(None, CurveKind::ExpectedScore, None, &sum_over_items(ItemParameters::compute_expected_scores));
        add_curve(None, CurveKind::Information, None, &sum_over_items(ItemParameters::compute_information));
        add_curve(None, CurveKind::Density, None, &parameters.latent.compute_densities(&theta));
        for &item in items {
            let item_parameters = parameters.item(item);
            add_curve(Some(item), CurveKind::ExpectedScore, None, &item_parameters.compute_expected_scores(&theta));
            // The category curves of a dichotomous item would duplicate its expected score.
            if item_parameters.category_count() > 2 {
                let probabilities = item_parameters.compute_probabilities(&theta);
                for (category, values) in probabilities.chunks(theta.len()).enumerate() {
                    add_curve(Some(item), CurveKind::Category, Some(category), values);
                }
            }
        }
    }
    curves.sort_by_key(|curve| curve.item);
    curves
}

/// The pointwise sum of `curves`, each of which has `node_count` values.
pub(super) fn sum_curves(curves: impl IntoIterator<Item: AsRef<[f64]>>, node_count: usize) -> Vec<f64> {
    let mut sum = vec![0.0; node_count];
    curves.into_iter().for_each(|curve| add_scaled(&mut sum, 1.0, curve.as_ref()));
    sum
}

/// The expected score of `focal` minus that of `reference`, at each of `theta`.
pub(in crate::dif) fn compute_score_differences(
    reference: &ItemParameters,
    focal: &ItemParameters,
    theta: &[f64],
) -> Vec<f64> {
    let mut differences = focal.compute_expected_scores(theta);
    add_scaled(&mut differences, -1.0, &reference.compute_expected_scores(theta));
    differences
}
