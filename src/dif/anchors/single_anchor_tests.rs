//! The Wald tests of uniform DIF against each one-item anchor.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use crate::dif::fit_cache::OptionsKey;
use crate::dif::methods::Wald;
use crate::dif::{Comparison, Hypothesis, ItemIndex, ItemVec, Method, Procedure, TestStatistic};
use crate::models::mimic::{DirectEffects, MimicSpec};
use crate::models::{EstimationStatus, Model, ModelClass};
use crate::progress::track_progress;

/// The tests, indexed by the anchor item.
pub(in crate::dif) struct SingleAnchorTests(pub(super) ItemVec<ItemIndex, TestsAgainstAnchor>);

/// The tests of all items against one anchor item. A value is NaN if the item has no result.
pub(super) struct TestsAgainstAnchor {
    /// The square root of each Wald statistic. With one focal group it has the sign of the threshold shift.
    pub z_values: ItemVec<ItemIndex, f64>,
    pub absolute_shifts: ItemVec<ItemIndex, f64>,
    last_failure: Option<EstimationStatus>,
}

impl TestsAgainstAnchor {
    fn new(item_count: usize) -> Self {
        let missing = ItemVec::filled(f64::NAN, item_count);
        Self { z_values: missing.clone(), absolute_shifts: missing, last_failure: None }
    }

    fn insert_result(&mut self, item: ItemIndex, statistic: Result<TestStatistic, EstimationStatus>) {
        match statistic {
            Ok(statistic) => {
                let sign = if statistic.shift < 0.0 { -1.0 } else { 1.0 };
                self.z_values[item] = sign * statistic.value.sqrt();
                self.absolute_shifts[item] = statistic.shift.abs();
            }
            Err(status) => self.last_failure = Some(status),
        }
    }
}

/// Wald tests are used whatever the rule's method, because they are signed, they need at most one fit per anchor item,
/// and a single item provides no matching score. The result is cached.
pub(super) fn test_single_anchors(
    comparison: &Comparison,
    model: &Model,
) -> Result<Arc<SingleAnchorTests>, EstimationStatus> {
    comparison.cache.single_anchor_tests.get_or_compute(OptionsKey(model.clone()), || {
        let tests = match model.class() {
            ModelClass::Irt(_) => test_by_refitting(comparison, model),
            ModelClass::Mimic(model_spec) => test_in_mimic_model(comparison, model_spec)?,
        };
        match tests.iter().find_map(|tests| tests.last_failure) {
            Some(status) if tests.iter().all(|tests| tests.z_values.iter().all(|z| z.is_nan())) => Err(status),
            _ => Ok(Arc::new(SingleAnchorTests(tests.into()))),
        }
    })
}

fn test_by_refitting(comparison: &Comparison, model: &Model) -> Vec<TestsAgainstAnchor> {
    let procedure = Procedure { method: Method::Wald(Wald::default()), model: Some(model.clone()) };
    let test_against = |anchor: ItemIndex| {
        let findings = procedure.test_items(comparison, &[anchor], &comparison.list_items_except(&[anchor]));
        let mut tests = TestsAgainstAnchor::new(comparison.item_count());
        findings.of(Hypothesis::Uniform).for_each(|(item, statistic)| tests.insert_result(item, statistic));
        tests
    };
    map_anchors(comparison, test_against)
}

/// Calls `test_against` for each item, in parallel.
fn map_anchors(
    comparison: &Comparison,
    test_against: impl Fn(ItemIndex) -> TestsAgainstAnchor + Sync + Send,
) -> Vec<TestsAgainstAnchor> {
    let count_anchor = track_progress("one-item anchors", comparison.item_count());
    comparison.list_items().into_par_iter().map(test_against).inspect(count_anchor).collect()
}

fn test_in_mimic_model(
    comparison: &Comparison,
    model_spec: &MimicSpec,
) -> Result<Vec<TestsAgainstAnchor>, EstimationStatus> {
    let screened = comparison.screen_for_mimic(model_spec);
    let unanchored = screened.compute_unanchored_estimates(model_spec)?;
    let find_column = |item| Some((item, screened.item_map.translate_item(&comparison.item_map, item).ok()?.index()));
    let columns = comparison.list_items().into_iter().filter_map(find_column).collect_vec();
    let test_against = |anchor: ItemIndex| {
        let mut tests = TestsAgainstAnchor::new(comparison.item_count());
        let Some((_, anchor_column)) = find_column(anchor) else { return tests };
        for &(item, column) in columns.iter().filter(|(item, _)| *item != anchor) {
            let DirectEffects { estimates, covariance, loading } =
                unanchored.compute_direct_effects(&[anchor_column], None, column);
            // With several focal groups the norm of their shifts is used.
            let shift = match estimates[..] {
                [effect] => -effect / loading,
                _ => estimates.iter().map(|effect| (effect / loading).powi(2)).sum::<f64>().sqrt(),
            };
            let statistic = TestStatistic::from_wald_test(&estimates, &covariance, 0);
            tests.insert_result(item, statistic.map(|statistic| statistic.with_shift(shift, f64::NAN)));
        }
        tests
    };
    Ok(map_anchors(comparison, test_against))
}

impl SingleAnchorTests {
    /// The non-missing z values of the studied `item` over all anchors.
    pub(super) fn iter_z_values(&self, item: ItemIndex) -> impl Iterator<Item = f64> + Clone {
        self.0.iter().map(move |tests| tests.z_values[item]).filter(|z| !z.is_nan())
    }

    /// The mean of `transform(z)` over the z values of `item`.
    pub(super) fn compute_mean(&self, item: ItemIndex, transform: fn(f64) -> f64) -> f64 {
        self.iter_z_values(item).map(transform).sum::<f64>() / self.iter_z_values(item).count() as f64
    }
}
