//! The lists of item models and latent densities. Each enum implements its trait with a `match`, so every call is
//! statically dispatched and can be inlined.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flexible::FlexibleDensity;
use super::graded::GradedModel;
use super::item_model::{CurvatureInput, ItemModel, ItemStatistics, ItemValues, ScoreTerm};
use super::latent_density::{GridRequirement, LatentDensity};
use super::normal::NormalDensity;
use super::partial_credit::PartialCreditModel;
use super::three_parameter::ThreeParameterModel;

/// The response model of one item, with the linear predictors z = a theta + d.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ItemFamily {
    /// z is the log-odds of a category or any higher one (Samejima 1969).
    Graded,
    /// z is the log-odds of a category against the one below (Muraki 1992).
    PartialCredit,
    /// A dichotomous item with a lower asymptote for guessing (Birnbaum 1968).
    ThreeParameter,
}

macro_rules! dispatch_item_model {
    ($family:expr, $($call:tt)*) => {
        match *$family {
            ItemFamily::Graded => GradedModel.$($call)*,
            ItemFamily::PartialCredit => PartialCreditModel.$($call)*,
            ItemFamily::ThreeParameter => ThreeParameterModel.$($call)*,
        }
    };
}

/// The shape of the continuous part of a latent distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DensityShape {
    /// The normal distribution.
    #[default]
    Normal,
    /// A smooth density that can be skewed, heavy-tailed or bimodal, estimated in each group.
    Flexible,
}

impl DensityShape {
    /// The value in a spec and in a table.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Flexible => "flexible",
        }
    }

    /// The inverse of [`Self::as_str`].
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Normal, Self::Flexible].into_iter().find(|shape| shape.as_str() == name)
    }
}

macro_rules! dispatch_latent_density {
    ($shape:expr, $($call:tt)*) => {
        match *$shape {
            DensityShape::Normal => NormalDensity.$($call)*,
            DensityShape::Flexible => FlexibleDensity.$($call)*,
        }
    };
}

/// Implements each listed method by forwarding it through the macro `$dispatch`.
macro_rules! forward_methods {
    ($dispatch:ident; $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?;)*) => {
        $(
            #[inline(always)]
            fn $name(&self, $($argument: $type),*) $(-> $output)? {
                $dispatch!(self, $name($($argument),*))
            }
        )*
    };
}

impl ItemModel for ItemFamily {
    forward_methods! {
        dispatch_item_model;
        fn auxiliary_count() -> usize;
        fn basis_count(category_count: usize) -> usize;
        fn is_admissible(item: ItemValues) -> bool;
        fn is_log_concave() -> bool;
        fn has_linear_score_differences(category_count: usize) -> bool;
        fn compute_initial_values(statistics: &ItemStatistics) -> Vec<f64>;
        fn write_node_values(item: ItemValues, theta: &[f64], probabilities: &mut [f64], basis: &mut [f64]);
        fn write_cumulative_probabilities(item: ItemValues, theta: &[f64], output: &mut [f64]);
        fn compute_score_term(item: ItemValues, category: usize, parameter: usize) -> ScoreTerm;
        fn has_curvature(parameters: [usize; 2]) -> bool;
        fn write_curvature(item: ItemValues, input: CurvatureInput, buffer: &mut [f64], output: &mut [f64]);
        fn compute_effective_slope(item: ItemValues, basis: &[f64], node_count: usize) -> f64;
    }
}

impl LatentDensity for DensityShape {
    forward_methods! {
        dispatch_latent_density;
        fn shape_count() -> usize;
        fn get_shape_prior(index: usize) -> (f64, f64);
        fn is_log_concave() -> bool;
        fn compute_grid_requirement(values: &[f64]) -> Option<GridRequirement>;
        fn write_log_weights(values: &[f64], theta: &[f64], spacing: f64, output: &mut [f64]);
        fn compute_scores(values: &[f64], theta: &[f64]) -> Vec<f64>;
        fn compute_curvatures(values: &[f64], theta: &[f64], counts: &[f64]) -> Vec<f64>;
        fn build_quadrature(values: &[f64]) -> (Vec<f64>, Vec<f64>);
    }
}
