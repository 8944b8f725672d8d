//! The power of a test for the study's items, estimated from samples that are simulated from the fitted model.

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resampling::Resample;
use super::{CompletedTest, DifEffect, EffectContext, EffectResults, PowerEstimate, validate_replication_count};
use crate::data::{Note, NoteKind};
use crate::dif::anchors::AnchorMode;
use crate::dif::{Comparison, EffectMeasure, InvalidOption, ItemIndex, ItemTestResult, MeasureKind, TestStatistic};
use crate::models::EstimationStatus;
use crate::models::irt::IrtParameters;
use crate::numeric::distributions::{f_sf, normal_quantile};
use crate::numeric::random::RandomStream;
use crate::progress::track_progress;

/// The power at which a shift is detectable.
pub const TARGET_POWER: f64 = 0.8;

/// Options of the power analysis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PowerAnalysis {
    /// The shifts of an item's thresholds in the focal groups, in trait units and in increasing order.
    pub shifts: Vec<f64>,
    /// Decrease the thresholds instead of increasing them, so that the focal groups score higher.
    pub easier: bool,
    /// Total sample sizes to evaluate in addition to the observed one. The group proportions are preserved.
    pub n: Vec<usize>,
    /// The number of simulated samples for each shift and sample size.
    pub replications: usize,
}

impl Default for PowerAnalysis {
    fn default() -> Self {
        Self { shifts: vec![0.2, 0.35, 0.6, 1.2], easier: false, n: Vec::new(), replications: 100 }
    }
}

impl DifEffect for PowerAnalysis {
    fn compute(&self, context: &EffectContext) -> Result<EffectResults, EstimationStatus> {
        let (comparison, test) = (context.comparison, context.require_test()?);
        let (model, batches) = (context.fit_final_model()?, partition_studied_items(test, comparison));
        let (mut results, mut failure_count) = (EffectResults::default(), 0);
        let design_effect = context.estimate_design_effect()?;
        let sample_sizes = self.n.iter().copied().chain([comparison.person_count()]).sorted().dedup().collect_vec();
        let sample_count = sample_sizes.len() * batches.len() * self.shifts.len() * self.replications;
        let count_sample = track_progress("samples for power", sample_count);
        for sample_size in sample_sizes {
            let resample =
                Resample::new(comparison, &comparison.collapsed_responses, sample_size as f64 / design_effect);
            for ((batch_index, batch), &shift) in batches.iter().enumerate().cartesian_product(&self.shifts) {
                let parameters =
                    shift_thresholds(&model.fit.parameters, batch, if self.easier { -shift } else { shift });
                let anchor = test.selection.items.iter().copied();
                let anchor = anchor.filter(|item| batch.len() == 1 || !batch.contains(item)).collect_vec();
                // All shifts use common random numbers, which keeps the power curves smooth.
                let run_replication = |replication: usize| {
                    let stream_values = [sample_size as f64, batch_index as f64];
                    let mut stream =
                        RandomStream::new(context.seed, "difstudy power", stream_values, replication as u64);
                    let simulated = resample.simulate(&parameters, &mut stream);
                    let mut findings = test.procedure.test_simulated(&simulated, test.selection.mode, &anchor, batch);
                    if let Some(design) = comparison.design() {
                        let statistics = findings.results.iter_mut().flat_map(|result| &mut result.statistic);
                        statistics
                            .for_each(|statistic| add_variance_error(statistic, design.df().min_group, &mut stream));
                    }
                    batch.iter().map(|&item| decide_simulated_test(test, item, &findings.results)).collect_vec()
                };
                let decisions: Vec<_> =
                    (0..self.replications).into_par_iter().map(run_replication).inspect(&count_sample).collect();
                failure_count += decisions.iter().flatten().filter(|decision| decision.is_none()).count();
                results.power.extend(batch.iter().enumerate().map(|(index, &item)| {
                    let flagged_count = decisions.iter().filter(|decisions| decisions[index] == Some(true)).count();
                    PowerEstimate { item, sample_size, shift, power: flagged_count as f64 / self.replications as f64 }
                }));
            }
        }
        results.power.sort_by_key(|estimate| (estimate.item, estimate.sample_size));
        results.measures = (results.power.chunks(self.shifts.len()))
            .filter(|curve| curve[0].sample_size == comparison.person_count())
            .map(|curve| {
                EffectMeasure::new(curve[0].item, MeasureKind::DetectableShift, self.find_detectable_shift(curve), None)
            })
            .collect();
        let (replication_count, test_count) = (self.replications, self.replications * results.power.len());
        let max_se = 0.5 / (replication_count as f64).sqrt();
        let text = format!(
            "Each power is estimated from {replication_count} simulated samples, so its standard error is at most \
             {max_se:.3}."
        );
        results.notes.push(Note::new(NoteKind::Power, text));
        if failure_count > 0 {
            let text =
                format!("{failure_count} of {test_count} simulated tests had no result, and count as not flagged.");
            results.notes.push(Note::new(NoteKind::ReplicationsFailed, text));
        }
        Ok(results)
    }

    fn requires_test(&self) -> bool {
        true
    }

    fn uses_adjustment(&self) -> bool {
        true
    }

    fn requires_seed(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<(), InvalidOption> {
        let is_increasing =
            [0.0].iter().chain(&self.shifts).is_sorted_by(|left, right| left < right && **right <= 10.0);
        let message = "list 1 to 50 increasing shifts above 0 and up to 10, such as [0.25, 0.5, 1]";
        InvalidOption::require(is_increasing && (1..=50).contains(&self.shifts.len()), "shifts", message)?;
        let has_valid_sizes = self.n.len() <= 50 && self.n.iter().all(|size| (20..=1_000_000).contains(size));
        InvalidOption::require(has_valid_sizes, "n", "list up to 50 total sample sizes, each from 20 to 1000000")?;
        validate_replication_count(self.replications, "replications", 20)
    }
}

impl PowerAnalysis {
    /// The shift at which `curve` first reaches [`TARGET_POWER`], interpolated on the probit scale, where it is nearly
    /// linear. It is the first shift if that reaches the target, and NaN if no shift does.
    fn find_detectable_shift(&self, curve: &[PowerEstimate]) -> f64 {
        let min_probability = 0.5 / self.replications as f64;
        let to_point =
            |estimate: &PowerEstimate| (estimate.shift, estimate.power.clamp(min_probability, 1.0 - min_probability));
        match curve.iter().position(|estimate| estimate.power >= TARGET_POWER) {
            None => f64::NAN,
            Some(0) => curve[0].shift,
            Some(index) => interpolate_on_probit_scale([&curve[index - 1], &curve[index]].map(to_point), TARGET_POWER),
        }
    }
}

/// The argument at which the power is `target_power`, if its probit is linear between two `points`. A point is an
/// argument with its power, which must be strictly between 0 and 1.
pub(in crate::dif) fn interpolate_on_probit_scale(points: [(f64, f64); 2], target_power: f64) -> f64 {
    let [(lower, lower_probit), (upper, upper_probit)] =
        points.map(|(argument, power)| (argument, normal_quantile(power)));
    let fraction = (normal_quantile(target_power) - lower_probit) / (upper_probit - lower_probit);
    lower + fraction * (upper - lower)
}

/// Partitions the studied items into batches that have DIF in the same simulated samples. A batch is removed from the
/// anchor, so it contains a quarter of the anchor, or one anchor item if the anchor has fewer than eight. The
/// constraint `equal_means` involves all items, so its batches contain one item.
fn partition_studied_items(test: &CompletedTest, comparison: &Comparison) -> Vec<Vec<ItemIndex>> {
    let (anchor, mut studied) = (&test.selection.items, test.list_studied_items(comparison));
    let batch_count = match test.selection.mode {
        AnchorMode::Designated => 1,
        AnchorMode::LeaveOneOut | AnchorMode::Linking if anchor.len() < 8 => anchor.len().max(1),
        AnchorMode::LeaveOneOut | AnchorMode::Linking => 4,
        AnchorMode::EqualMeans => studied.len(),
    };
    studied.sort_by_key(|&item| (!anchor.contains(&item), comparison.name(item)));
    let build_batch = |batch: usize| studied[batch..].iter().copied().step_by(batch_count).sorted().collect();
    (0..batch_count.min(studied.len())).map(build_batch).collect()
}

/// Gives the chi-square of a simple random sample the additional error of a variance with `design_df` degrees of
/// freedom, and the corresponding p-value.
fn add_variance_error(statistic: &mut TestStatistic, design_df: usize, stream: &mut RandomStream) {
    let Some(df) = statistic.df().map(|df| df as f64) else { return };
    let (denominator_df, mut z) = (df * design_df as f64, [0.0]);
    stream.fill_standard_normal(&mut z);
    // A chi-square divided by its degrees of freedom, by the transformation of Wilson & Hilferty (1931).
    let variance = 2.0 / (9.0 * denominator_df);
    let ratio = (1.0 - variance + z[0] * variance.sqrt()).max(f64::EPSILON).powi(3);
    statistic.p = f_sf(statistic.value / df / ratio, df, denominator_df);
}

/// Sets the parameters of `items` in every focal group to those of the reference group, with `shift` added to the
/// thresholds.
fn shift_thresholds(parameters: &IrtParameters, items: &[ItemIndex], shift: f64) -> IrtParameters {
    let mut shifted = parameters.clone();
    for (item, focal) in items.iter().cartesian_product(1..shifted.group_count()) {
        shifted.set_item(focal, item.index(), &shifted.item(0, item.index()).rescaled(1.0, shift));
    }
    shifted
}

/// Whether `item` is flagged on the broadest hypothesis when its result in `simulated` replaces its observed result in
/// the family of `test`. `None` if it has no simulated result.
fn decide_simulated_test(test: &CompletedTest, item: ItemIndex, simulated: &[ItemTestResult]) -> Option<bool> {
    let broadest = test.procedure.find_broadest_hypothesis(test.selection.mode);
    let statistic =
        simulated.iter().find(|result| (result.item, result.hypothesis) == (item, broadest))?.statistic.ok()?;
    let others = test.results.iter().filter(|result| result.item != item && result.hypothesis == broadest);
    let family = [statistic].into_iter().chain(others.filter_map(|result| result.statistic.ok()));
    let family = family.map(|statistic| (statistic.p, statistic.exceeds_cutoff)).collect_vec();
    Some(test.adjustment.decide_family(&family, 0, test.alpha)[0].flagged)
}
