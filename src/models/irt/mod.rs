//! Multiple-group item response models, estimated by marginal maximum likelihood (Bock & Aitkin 1981).
//!
//! The logistic metric has D = 1. The reference group's latent trait has mean 0 and SD 1, and every other group's
//! mean and SD are estimated. `docs/irt-algorithms.md` gives the formulas and the layers of these modules.

mod booklet;
mod booklet_tables;
mod complete_data;
mod divergence;
mod eap;
mod estimates;
mod family;
mod fit;
mod flexible;
mod free_information;
mod graded;
mod grid;
mod group_updates;
mod information;
mod initial_values;
mod item_model;
mod item_parameters;
mod latent_density;
mod latent_distribution;
mod latent_family;
mod layout;
mod likelihood;
mod metric;
mod node_tables;
mod normal;
mod objective;
mod observed_information;
mod pairs;
mod parameters;
mod partial_covariance;
mod partial_credit;
mod pattern_scores;
mod patterns;
mod person_scores;
mod priors;
mod residuals;
mod response_tuples;
mod score_table;
mod spec;
mod step_correction;
#[cfg(test)]
mod tests;
mod three_parameter;
mod trait_estimates;

pub use eap::{EapEstimate, LikelihoodTable, compute_fixed_eap_scores};
pub use estimates::{IrtEstimates, ItemDerivative};
pub use family::{DensityShape, ItemFamily};
pub use fit::{FitPrecision, FreedParameters, IrtFit, IrtSample};
pub(crate) use grid::FLOOR_THETA;
pub use group_updates::GroupUpdate;
pub use item_parameters::ItemParameters;
pub use latent_distribution::LatentDistribution;
pub use latent_family::LatentFamily;
pub use observed_information::ObservedInformation;
pub use parameters::IrtParameters;
pub use partial_covariance::RelatedInformation;
pub use person_scores::ProjectedScores;
pub use residuals::ItemResidual;
pub use spec::{DefaultFamilies, IrtModelSpec, Priors, SlopeConstraint};
pub use trait_estimates::{build_scoring_grid, estimate_eap, estimate_wle};
