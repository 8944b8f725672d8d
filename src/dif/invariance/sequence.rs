//! Fits the levels of invariance in turn, and frees items in the order of their score tests (Byrne, Shavelson & Muthén
//! 1989; Yoon & Millsap 2007).

use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::{InvarianceCriterion, InvarianceData, InvarianceLevel, InvarianceOptions};
use crate::dif::TestStatistic;
use crate::models::EstimationStatus;
use crate::models::factor::{FactorFit, FactorModel, FitIndices, FitInference};
use crate::models::fit_statistics::ScaledChiSquare;

/// A fitted model of the sequence.
pub struct FittedLevel {
    inference: FitInference,
    pub indices: FitIndices,
    pub is_admissible: bool,
}

/// A model, compared with that of the preceding level.
#[derive(Clone)]
pub struct LevelResult {
    pub level: InvarianceLevel,
    pub model: Result<Arc<FittedLevel>, EstimationStatus>,
    /// The difference test, and the indices of the preceding model.
    pub difference: Option<(ScaledChiSquare, FitIndices)>,
    /// Whether the difference meets the criterion.
    pub holds: Option<bool>,
    /// In a step of the partial search, the index of the item that it freed, with the item's score test.
    pub freed_item: Option<(usize, TestStatistic)>,
}

/// The mean, its standard error and the SD of a factor in one group.
pub struct FactorMoments {
    pub mean: f64,
    pub mean_se: f64,
    pub sd: f64,
}

impl FittedLevel {
    /// The test of fit.
    pub fn test(&self) -> ScaledChiSquare {
        self.inference.test
    }

    /// The moments of each factor in each group, the factor varying fastest.
    pub fn list_factor_moments(&self, data: &InvarianceData) -> Vec<FactorMoments> {
        let factors = (0..data.count_groups()).cartesian_product(0..data.scales.len());
        let (means, variances): (Vec<_>, Vec<_>) =
            factors.map(|(group, factor)| data.locate_factor_moments(group, factor)).unzip();
        let (values, standard_errors) = (&self.inference.fit.values, self.inference.compute_standard_errors(&means));
        let describe_factor = |(mean, mean_se, variance): (usize, f64, usize)| FactorMoments {
            mean: values[mean],
            mean_se,
            sd: values[variance].sqrt(),
        };
        izip!(means, standard_errors, variances).map(describe_factor).collect()
    }
}

/// The models of one comparison.
pub struct InvarianceSequence<'a> {
    data: &'a InvarianceData,
    options: &'a InvarianceOptions,
    baseline: ScaledChiSquare,
}

impl<'a> InvarianceSequence<'a> {
    pub fn new(data: &'a InvarianceData, options: &'a InvarianceOptions) -> Result<Self, EstimationStatus> {
        let baseline = data.moments.analyze_fit(data.moments.fit_model(data.build_baseline_model(), None)?)?.test;
        Ok(Self { data, options, baseline })
    }

    fn fit_level(
        &self,
        model: FactorModel,
        previous: Option<&FactorFit>,
    ) -> Result<Arc<FittedLevel>, EstimationStatus> {
        let moments = &self.data.moments;
        let inference = moments.analyze_fit(moments.fit_model(model, previous)?)?;
        let (indices, is_admissible) =
            (moments.compute_indices(&inference, self.baseline), moments.is_admissible(&inference.fit));
        Ok(Arc::new(FittedLevel { inference, indices, is_admissible }))
    }

    fn compare_levels(
        &self,
        level: InvarianceLevel,
        model: Result<Arc<FittedLevel>, EstimationStatus>,
        previous: Option<&FittedLevel>,
    ) -> LevelResult {
        let InvarianceOptions { criterion, alpha, cfi, rmsea, .. } = *self.options;
        let comparison = model.as_deref().ok().zip(previous).and_then(|(model, previous)| {
            let test = self.data.moments.test_difference(&previous.inference, &model.inference).ok()?;
            let is_worse =
                previous.indices.cfi - model.indices.cfi > cfi || model.indices.rmsea - previous.indices.rmsea > rmsea;
            let is_rejected = test.compute_p() < alpha && (is_worse || criterion == InvarianceCriterion::Test);
            Some(((test, previous.indices), !is_rejected))
        });
        let (difference, holds) = comparison.unzip();
        LevelResult { level, model, difference, holds, freed_item: None }
    }

    /// The levels at which all items are constrained. A level that adds no constraint is omitted, as are those after a
    /// configural model without estimates.
    pub fn fit_full_levels(&self) -> Vec<LevelResult> {
        let models =
            InvarianceLevel::ALL.map(|level| (level, self.data.build_model(&vec![level; self.data.items.len()])));
        let mut models = models
            .into_iter()
            .dedup_by(|(_, left), (_, right)| left.count_free_parameters() == right.count_free_parameters())
            .collect_vec();
        let configural = self.fit_level(models.remove(0).1, None);
        let mut fits = vec![(InvarianceLevel::Configural, configural.clone())];
        if let Ok(configural) = &configural {
            fits.par_extend(
                models
                    .into_par_iter()
                    .map(|(level, model)| (level, self.fit_level(model, Some(&configural.inference.fit)))),
            );
        }
        let compare_with_previous = |(index, (level, model)): (usize, &(_, Result<_, _>))| {
            self.compare_levels(
                *level,
                model.clone(),
                index.checked_sub(1).and_then(|previous| fits[previous].1.as_deref().ok()),
            )
        };
        fits.par_iter().enumerate().map(compare_with_previous).collect()
    }

    /// The steps from the first rejected level of `full_levels` up to the scalar level. An item that is freed at one level
    /// stays free at the later ones. The search ends at a level that cannot meet the criterion.
    pub fn search_partial_levels(&self, full_levels: &[LevelResult]) -> Vec<LevelResult> {
        let (mut steps, mut max_levels) =
            (Vec::<LevelResult>::new(), vec![InvarianceLevel::Strict; self.data.items.len()]);
        let mut previous = full_levels[0].model.clone();
        let levels = full_levels[1..].iter().filter(|result| result.level <= InvarianceLevel::Scalar);
        for full_level in levels {
            let (level, Ok(previous_model)) = (full_level.level, previous) else { break };
            let fit_step = |max_levels: &[InvarianceLevel], start: &FittedLevel| {
                let model =
                    self.data.build_model(&max_levels.iter().map(|&max_level| max_level.min(level)).collect_vec());
                self.compare_levels(level, self.fit_level(model, Some(&start.inference.fit)), Some(&previous_model))
            };
            if steps.is_empty() && full_level.holds != Some(false) {
                previous = full_level.model.clone();
                continue;
            }
            let mut last_step =
                if steps.is_empty() { full_level.clone() } else { fit_step(&max_levels, &previous_model) };
            steps.push(last_step.clone());
            while let (Some(false), Ok(model)) = (last_step.holds, last_step.model.clone())
                && let Some((item, test)) = self.select_item(&model, level, &max_levels)
            {
                max_levels[item] = InvarianceLevel::ALL[level as usize - 1];
                last_step = LevelResult { freed_item: Some((item, test)), ..fit_step(&max_levels, &model) };
                steps.push(last_step.clone());
            }
            if last_step.holds != Some(true) {
                break;
            }
            previous = last_step.model;
        }
        steps
    }

    /// The item whose constraints at `level` have the most significant score test. At least half of a factor's items, and
    /// at least two, remain constrained.
    fn select_item(
        &self,
        model: &FittedLevel,
        level: InvarianceLevel,
        max_levels: &[InvarianceLevel],
    ) -> Option<(usize, TestStatistic)> {
        let list_candidates = |factor: usize| {
            let constrained =
                self.data.list_factor_items(factor).filter(|&item| max_levels[item] >= level).collect_vec();
            let min_count = self.data.list_factor_items(factor).count().div_ceil(2).max(2);
            if constrained.len() > min_count { constrained } else { Vec::new() }
        };
        let candidates = (0..self.data.scales.len())
            .flat_map(list_candidates)
            .map(|item| (item, self.data.list_released_parameters(item, level)));
        let (items, parameters): (Vec<_>, Vec<_>) = candidates.filter(|(_, parameters)| !parameters.is_empty()).unzip();
        let statistics = self.data.moments.test_constraints(&model.inference, &parameters);
        let tests = izip!(items, statistics, &parameters).filter_map(|(item, statistic, parameters)| {
            Some((item, TestStatistic::from_chi_square(statistic?, parameters.len(), self.data.count_persons())))
        });
        // The statistic decides between p-values that underflow.
        tests.min_by(|(_, left), (_, right)| left.p.total_cmp(&right.p).then(right.value.total_cmp(&left.value)))
    }
}
