//! Selects the groups and items that can be compared, so that one unusable item or group does not invalidate the rest.

pub mod disclosure;
mod duplicates;
mod fits;
mod groups;
mod items;
mod sample;

pub(super) use fits::{describe_divergence, describe_slope_prior};
pub(super) use items::CategoryRanges;
pub use items::{SparseCategoryPolicy, drop_unused_categories};
pub(super) use sample::ScreeningInput;
