//! Compares each of many groups with the pooled item parameters, as PISA does (OECD 2017, chapter 9).

mod calibration;
mod item_test;

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::DVector;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::calibration::PartialCalibration;
use self::item_test::ItemGroupEstimates;
use super::{DifMethod, expect_irt_model};
use crate::dif::fit_cache::OptionsKey;
use crate::dif::moments::SampleMoments;
use crate::dif::{
    Comparison, EffectMeasure, Findings, Hypothesis, InvalidOption, ItemIndex, MeasureKind, ModelRequirement,
    TestStatistic,
};
use crate::memo::Memo;
use crate::models::irt::{IrtEstimates, IrtModelSpec};
use crate::models::{FitFailure, Model};
use crate::progress::track_progress;

/// Options of the comparison with pooled parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rmsd {
    /// The RMSD above which a group gets its own parameters for an item. The default is .12 for a dichotomous item, and
    /// .12 times the square root of 2 / K for an item of K categories.
    pub cutoff: Option<f64>,
}

type CalibrationKey = (OptionsKey<Rmsd>, IrtModelSpec);

/// The memoised models of one comparison.
#[derive(Default)]
pub(in crate::dif) struct RmsdCache {
    calibrations: Memo<CalibrationKey, Result<Arc<PartialCalibration>, FitFailure>>,
    items: Memo<(CalibrationKey, ItemIndex), Result<Arc<ItemGroupEstimates>, FitFailure>>,
}

impl DifMethod for Rmsd {
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::Irt
    }

    fn hypotheses(&self, _: Option<&Model>) -> Vec<Hypothesis> {
        vec![Hypothesis::Any]
    }

    fn controls_type_i_error(&self, _: Option<&Model>) -> bool {
        true
    }

    fn validate(&self, _: Option<&Model>) -> Result<(), InvalidOption> {
        let is_valid = self.cutoff.is_none_or(|cutoff| cutoff > 0.0 && cutoff < 1.0);
        InvalidOption::require(is_valid, "cutoff", "must lie between 0 and 1, such as 0.12")
    }

    /// Ignores the anchor, because the calibration selects one for each group. An item's estimate is its largest RMSD.
    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        _: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let model_spec = expect_irt_model(model);
        let calibration = match self.calibrate(comparison, model_spec) {
            Ok(calibration) => calibration,
            Err(failure) => return Findings::from_failure(studied, &[Hypothesis::Any], failure.reason),
        };
        let test_item = |&item: &ItemIndex| {
            let (cells, mut findings) = (&calibration.cells[item], Findings::default());
            let attach_residuals = |estimates: Arc<ItemGroupEstimates>| TestStatistic {
                exceeds_cutoff: Some(cells.iter().any(|cell| cell.is_freed || cell.residual.rmsd > cell.threshold)),
                ..estimates
                    .statistic
                    .with_estimate(cells.iter().map(|cell| cell.residual.rmsd).fold(0.0, f64::max), f64::NAN)
            };
            let estimates = self.estimate_by_group(comparison, model_spec, item);
            findings.push(item, Hypothesis::Any, estimates.map(attach_residuals).map_err(|failure| failure.reason));
            for cell in cells {
                let create_measure = |kind, value| EffectMeasure::new(item, kind, value, cell.group);
                findings
                    .measures
                    .push(create_measure(MeasureKind::Rmsd, cell.residual.rmsd).with_cutoff(cell.threshold));
                findings.measures.push(create_measure(MeasureKind::MeanDeviation, cell.residual.md));
                findings.measures.extend(cell.is_freed.then(|| create_measure(MeasureKind::GroupSpecific, 1.0)));
            }
            findings
        };
        let mut findings: Findings =
            studied.par_iter().map(test_item).inspect(track_progress("item tests", studied.len())).collect();
        let critical_value = comparison.compute_critical_value();
        findings.measures.extend(list_group_means(
            &calibration.constrained,
            MeasureKind::MeanUnadjusted,
            critical_value,
        ));
        findings.measures.extend(list_group_means(&calibration.partial, MeasureKind::MeanAdjusted, critical_value));
        findings.notes.extend(calibration.describe_remaining_misfits(comparison));
        findings
    }
}

/// The latent means on the scale on which the groups, counted equally, have mean 0 and standard deviation 1. They do
/// not depend on which group is the reference. The intervals treat that standard deviation as known.
fn list_group_means(model: &IrtEstimates, kind: MeasureKind, critical_value: f64) -> Vec<EffectMeasure> {
    let (parameters, covariance) = (&model.fit.parameters, model.compute_mean_covariance());
    let (groups, group_count) = (0..parameters.group_count(), parameters.group_count() as f64);
    let means = SampleMoments::from_values(groups.clone().map(|group| parameters.latent_mean(group)));
    let within_sum: f64 = groups.clone().map(|group| parameters.latent_sd(group).powi(2)).sum();
    let sd = ((within_sum + means.centered_sum_of_squares()) / group_count).sqrt();
    let create_measure = |group: usize| {
        let contrast = DVector::from_fn(covariance.nrows(), |other, _| f64::from(other == group) - 1.0 / group_count);
        EffectMeasure::new(None, kind, (parameters.latent_mean(group) - means.mean()) / sd, group)
            .with_wald_interval(contrast.dot(&(&covariance * &contrast)).sqrt() / sd, critical_value)
    };
    groups.map(create_measure).collect_vec()
}
