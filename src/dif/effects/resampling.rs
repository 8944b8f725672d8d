//! The persons for whom the power analysis and the Monte Carlo cutoffs simulate responses.
//!
//! Simulated persons are independent. A survey is therefore represented by a simple random sample of its population
//! whose size is the survey's divided by the design effect (Kish 1965).

use itertools::Itertools;

use super::EffectContext;
use crate::data::{Dataset, MIN_GROUP_SIZE, Responses};
use crate::dif::moments::SampleMoments;
use crate::dif::{Comparison, Hypothesis};
use crate::models::EstimationStatus;
use crate::models::irt::IrtParameters;
use crate::numeric::random::RandomStream;
use crate::simulate::draw_from_model;

/// A systematic resample, which preserves the weighted group proportions and the patterns of missing responses.
pub(super) struct Resample<'a> {
    comparison: &'a Comparison,
    /// The first covariate is the grouping variable.
    dataset: Dataset,
    group_members: Vec<Vec<u32>>,
}

impl<'a> Resample<'a> {
    /// About `sample_size` of the persons of `comparison`, whose `responses` determine the items and missing responses.
    pub fn new(comparison: &'a Comparison, responses: &Responses, sample_size: f64) -> Self {
        let (mut persons, mut group_members) = (Vec::new(), Vec::new());
        // A group that was large enough to be compared remains so, however small its weight.
        let min_size = if comparison.design().is_some() { MIN_GROUP_SIZE } else { 1 };
        for (group, members) in comparison.group_members.iter().enumerate() {
            let expected_size = sample_size * comparison.sum_weights(group) / comparison.person_count() as f64;
            let group_size = (expected_size.round() as usize).max(min_size);
            group_members.push((persons.len() as u32..(persons.len() + group_size) as u32).collect());
            persons.extend((0..group_size).map(|index| members[index * members.len() / group_size] as usize));
        }
        let covariates = [&comparison.grouping].into_iter().chain(&comparison.covariates);
        let dataset = Dataset {
            responses: responses.select(&(0..responses.items().len()).collect_vec(), &persons),
            covariates: covariates.map(|covariate| covariate.select(&persons)).collect(),
            survey: None,
        };
        Self { comparison, dataset, group_members }
    }

    /// The screened sample with responses that are drawn from `parameters`.
    pub fn simulate(&self, parameters: &IrtParameters, stream: &mut RandomStream) -> Comparison {
        let Dataset { responses, covariates, .. } = &self.dataset;
        let responses = draw_from_model(parameters, responses, &self.group_members, stream);
        let names = covariates.iter().map(|covariate| covariate.name.clone()).collect_vec();
        Comparison::new(&Dataset { responses, covariates: covariates.clone(), survey: None }, 0, &names)
            .derived_from(self.comparison)
    }
}

impl EffectContext<'_> {
    /// The test's mean design effect over the items, for the hypothesis where that is largest. A method without design
    /// effects gets that of the constrained model. It is 1 without a survey design.
    pub(super) fn estimate_design_effect(&self) -> Result<f64, EstimationStatus> {
        let results = self.require_test()?.results;
        if self.comparison.design().is_none() {
            return Ok(1.0);
        }
        let compute_mean = |hypothesis: Hypothesis| {
            let statistics =
                results.iter().filter(|result| result.hypothesis == hypothesis).flat_map(|result| result.statistic);
            SampleMoments::from_values(statistics.map(|statistic| statistic.design_effect)).mean()
        };
        match Hypothesis::ALL.map(compute_mean).into_iter().fold(f64::NAN, f64::max) {
            effect if effect.is_nan() => {
                Ok(self.comparison.fit_baseline(self.model_spec)?.compute_design_effect().unwrap_or(1.0))
            }
            effect => Ok(effect),
        }
    }
}
