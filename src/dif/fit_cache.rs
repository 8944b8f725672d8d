//! Memoisation of the fits and derived data that the anchors, tests and effects of one comparison share.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::anchors::{SelectionOutput, SingleAnchorTests};
use super::booklets::BookletAssignment;
use super::methods::{LogisticCache, RmsdCache};
use super::{AnchorRule, AnchorSelection, Comparison, Findings, ItemIndex, Procedure};
use crate::memo::Memo;
use crate::models::classical::ItemCorrelations;
use crate::models::irt::{FreedParameters, IrtEstimates, IrtModelSpec};
use crate::models::mimic::{MimicSpec, SampleStatistics, UnanchoredEstimates};
use crate::models::{EstimationStatus, FitFailure, Model};

/// The memoised results of one comparison.
#[derive(Default)]
pub(super) struct FitCache {
    pub correlations: Memo<(), Arc<ItemCorrelations>>,
    pub negatively_keyed_items: Memo<(), Arc<Vec<ItemIndex>>>,
    pub irt_fits: Memo<IrtFitKey, Result<Arc<IrtEstimates>, FitFailure>>,
    pub mimic_statistics: Memo<MimicSpec, Result<Arc<SampleStatistics>, FitFailure>>,
    pub unanchored_estimates: Memo<MimicSpec, Result<Arc<UnanchoredEstimates>, EstimationStatus>>,
    /// `None` if the derived comparison is the comparison itself, which must not be stored in its own cache.
    pub derived_comparisons: Memo<DerivationKey, Option<Arc<Comparison>>>,
    pub anchor_selections: Memo<AnchorKey, Arc<Result<AnchorSelection, EstimationStatus>>>,
    pub single_anchor_tests: Memo<OptionsKey<Model>, Result<Arc<SingleAnchorTests>, EstimationStatus>>,
    pub findings: Memo<TestKey, Arc<Findings>>,
    pub booklets: Memo<(), Arc<BookletAssignment>>,
    pub logistic: LogisticCache,
    pub rmsd: RmsdCache,
}

type AnchorKey = (OptionsKey<AnchorRule>, SelectionOutput);

/// Identifies a fit of an item response model.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum IrtFitKey {
    Constrained { model_spec: IrtModelSpec, stratum_count: usize },
    PartialInvariance { model_spec: IrtModelSpec, freed_items: Vec<(ItemIndex, FreedParameters)> },
    SingleGroup { model_spec: IrtModelSpec, group: usize },
}

/// Identifies a comparison that is derived from another.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum DerivationKey {
    MedianSplit,
    PartialItems,
    GroupSubset(Vec<usize>),
    IrtScreening(IrtModelSpec),
    SeparateCalibrationScreening(IrtModelSpec),
    MimicScreening(MimicSpec),
}

/// Identifies one call of [`Procedure::test_items`].
#[derive(PartialEq, Eq, Hash)]
pub(super) struct TestKey {
    pub procedure: OptionsKey<Procedure>,
    pub anchor: Vec<ItemIndex>,
    pub studied: Vec<ItemIndex>,
}

/// Makes options that contain floats usable in a key. They are compared but not hashed, since a study has few distinct
/// option sets. Validated options contain no NaN, so the equality is reflexive.
#[derive(PartialEq)]
pub(super) struct OptionsKey<T>(pub T);

impl<T: PartialEq> Eq for OptionsKey<T> {}

impl<T> Hash for OptionsKey<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
