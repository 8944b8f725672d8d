//! The specification of an item response model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::family::{DensityShape, ItemFamily};
use super::latent_family::LatentFamily;

/// The constraint on the items' slopes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum SlopeConstraint {
    /// Each item has its own slope.
    ItemSpecific,
    /// One slope is estimated for all items.
    Common,
    /// All slopes are 1, and the reference group's standard deviation is estimated instead.
    FixedAtOne,
}

/// The priors on item parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Priors {
    /// Weak priors on the parameters of 3PL items, and on a slope that would diverge in one group.
    Weak,
    /// Maximum likelihood estimation.
    None,
}

/// The families of the items that a model does not list by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct DefaultFamilies {
    /// The family of the items with two categories.
    pub dichotomous: ItemFamily,
    /// The family of the items with more.
    pub polytomous: ItemFamily,
}

/// An item response model.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct IrtModelSpec {
    /// `None` if they are to be selected from the data.
    pub default_families: Option<DefaultFamilies>,
    /// The families of particular items, by name.
    pub item_families: BTreeMap<String, ItemFamily>,
    /// The shape of the groups' latent densities; `None` if it is to be selected with the default families.
    pub density: Option<DensityShape>,
    /// Whether the latent distributions have a floor; `None` if that is to be selected with the default families.
    pub has_floor: Option<bool>,
    /// The constraint on the slopes.
    pub slope_constraint: SlopeConstraint,
    /// The priors.
    pub priors: Priors,
}

impl IrtModelSpec {
    /// The graded response model, which is the 2PL for dichotomous items.
    pub const GRADED: &Self = &Self::new(ItemFamily::Graded, SlopeConstraint::ItemSpecific);

    /// The model whose item families and latent distribution are selected from the data.
    pub const AUTO: &Self = &Self::from_families(None, SlopeConstraint::ItemSpecific);

    /// A model with one `family` for all items and a normal latent distribution.
    pub const fn new(family: ItemFamily, slope_constraint: SlopeConstraint) -> Self {
        Self::from_families(Some(DefaultFamilies { dichotomous: family, polytomous: family }), slope_constraint)
    }

    /// A model with weak priors. Its latent distribution is normal, unless the families are to be selected.
    pub const fn from_families(default_families: Option<DefaultFamilies>, slope_constraint: SlopeConstraint) -> Self {
        let (density, has_floor) = match default_families {
            Some(_) => (Some(DensityShape::Normal), Some(false)),
            None => (None, None),
        };
        let item_families = BTreeMap::new();
        Self { default_families, item_families, density, has_floor, slope_constraint, priors: Priors::Weak }
    }

    /// The family of the latent distributions. A part that is yet to be selected is that of the normal distribution.
    pub fn latent_family(&self) -> LatentFamily {
        LatentFamily { shape: self.density.unwrap_or_default(), has_floor: self.has_floor.unwrap_or_default() }
    }

    /// The same model with latent distributions of `family`.
    pub fn with_latent_family(&self, family: LatentFamily) -> Self {
        Self { density: Some(family.shape), has_floor: Some(family.has_floor), ..self.clone() }
    }
}
