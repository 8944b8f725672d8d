//! P-values from a parametric bootstrap, for methods whose asymptotic p-values do not control the type I error rate.
//!
//! Samples without DIF are drawn from the fitted model and tested against the same anchor. A parametric distribution is
//! fitted to each item's statistics, because the adjustment needs tail probabilities below 1 / `REPLICATION_COUNT`.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::latent_distribution::fit_trait_histograms;
use crate::dif::moments::SampleMoments;
use crate::dif::subsets::GroupSubset;
use crate::dif::{
    AnchorSelection, Comparison, Hypothesis, ItemTestResult, ItemVec, Procedure, ReferenceDistribution,
    SampleItemIndex, TestStatistic,
};
use crate::models::EstimationStatus;
use crate::models::irt::IrtModelSpec;
use crate::numeric::distributions::{f_sf, gamma_sf, normal_quantile};
use crate::numeric::linalg::compute_inverse_quadratic_form;
use crate::numeric::random::RandomStream;
use crate::progress::track_progress;
use crate::simulate::draw_responses;

/// The number of simulated samples.
const REPLICATION_COUNT: usize = 200;

/// One item's test results in one sample.
struct TestSummary {
    broadest: TestStatistic,
    /// The signed square roots of the 1-df statistics that partition `broadest`, if such a partition exists.
    signed_roots: Option<DVector<f64>>,
    /// The design effects of those statistics; NaN without a survey design.
    design_effects: Vec<f64>,
}

impl TestSummary {
    /// `results` are those of one item, and `hypothesis` is the broadest.
    fn new<I>(results: &[ItemTestResult<I>], hypothesis: Hypothesis) -> Result<Self, EstimationStatus> {
        let find_statistic =
            |hypothesis| results.iter().find(|result| result.hypothesis == hypothesis).map(|result| result.statistic);
        let broadest = find_statistic(hypothesis).unwrap_or(Err(EstimationStatus::NotTested))?;
        let compute_root = |hypothesis: &Hypothesis| {
            let statistic = find_statistic(*hypothesis)?.ok().filter(|statistic| statistic.df() == Some(1))?;
            let is_positive = if *hypothesis == Hypothesis::Uniform {
                statistic.higher_group > Some(0)
            } else {
                statistic.estimate > 0.0
            };
            // Under a survey design the root has a t distribution, so it is transformed to a normal score.
            let normal_score = statistic.design_df().map(|_| -normal_quantile((0.5 * statistic.p).max(1e-300)));
            let root = normal_score.unwrap_or(statistic.value.sqrt());
            Some((if is_positive { root } else { -root }, statistic.design_effect))
        };
        let components: &[Hypothesis] = match hypothesis {
            Hypothesis::Any => &[Hypothesis::Uniform, Hypothesis::Nonuniform],
            Hypothesis::Uniform | Hypothesis::Nonuniform => &[hypothesis],
        };
        let roots: Option<(Vec<f64>, Vec<f64>)> = components.iter().map(compute_root).collect();
        let (signed_roots, design_effects) = roots.unzip();
        Ok(Self {
            broadest,
            signed_roots: signed_roots.map(DVector::from),
            design_effects: design_effects.unwrap_or_default(),
        })
    }

    /// The factor that converts the bias of each root in the `simulated` samples to this sample's standard errors.
    /// Those samples have the sampling weights, but no differences between clusters.
    fn compute_bias_scales(&self, simulated: &[TestSummary]) -> DVector<f64> {
        DVector::from_fn(self.design_effects.len(), |index, _| {
            let effects = simulated.iter().filter_map(|summary| summary.design_effects.get(index).copied());
            let scale = (SampleMoments::from_values(effects).mean() / self.design_effects[index]).sqrt();
            if scale.is_nan() { 1.0 } else { scale }
        })
    }

    /// The chi-square, or the index of a method that uses a cutoff.
    fn get_value(&self) -> f64 {
        if self.broadest.exceeds_cutoff.is_some() { self.broadest.estimate } else { self.broadest.value }
    }

    /// The broadest statistic, with its p-value under the `simulated` null distribution.
    fn refer_to_simulated(&self, simulated: &[TestSummary]) -> Result<TestStatistic, EstimationStatus> {
        if 2 * simulated.len() < REPLICATION_COUNT {
            return Err(EstimationStatus::TooFewPersons);
        }
        let simulated_roots = simulated.iter().filter_map(|summary| summary.signed_roots.clone()).collect_vec();
        let p = match &self.signed_roots {
            Some(roots) if 2 * simulated_roots.len() >= REPLICATION_COUNT => {
                compute_hotelling_p(roots, &simulated_roots, &self.compute_bias_scales(simulated))
            }
            _ => {
                // Patnaik's (1949) approximation. Its moments are imprecise, so the asymptotic p-value is a lower
                // bound.
                let moments = SampleMoments::from_values(simulated.iter().map(Self::get_value));
                gamma_sf(self.get_value(), moments.mean(), moments.variance()).max(self.broadest.p)
            }
        };
        if p.is_nan() {
            return Err(EstimationStatus::NotIdentified);
        }
        Ok(TestStatistic { distribution: ReferenceDistribution::Simulated, p, ..self.broadest })
    }
}

/// Hotelling's test that `observed` comes from the normal distribution of the `simulated` vectors. Centring removes
/// the method's bias, so that DIF in the direction opposite to the bias is also detected.
fn compute_hotelling_p(observed: &DVector<f64>, simulated: &[DVector<f64>], bias_scales: &DVector<f64>) -> f64 {
    let (count, dimension) = (simulated.len(), observed.len());
    let mean = simulated.iter().sum::<DVector<f64>>() / count as f64;
    let scatter: DMatrix<f64> = simulated.iter().map(|vector| (vector - &mean) * (vector - &mean).transpose()).sum();
    let distance = compute_inverse_quadratic_form((observed - mean.component_mul(bias_scales)).as_slice(), scatter)
        .unwrap_or(f64::NAN);
    let f_statistic = distance * (count * (count - dimension)) as f64 / ((count + 1) * dimension) as f64;
    f_sf(f_statistic, dimension as f64, (count - dimension) as f64)
}

/// For each sample item, the statistic of its broadest hypothesis with a p-value from samples without DIF that are
/// simulated from `model_spec`. `results` must come from [`Procedure::run_on_sample`].
pub fn simulate_p_values(
    procedure: &Procedure,
    comparison: &Comparison,
    selection: &AnchorSelection,
    results: &[ItemTestResult<SampleItemIndex>],
    model_spec: &IrtModelSpec,
    seed: u64,
) -> Vec<Result<TestStatistic, EstimationStatus>> {
    let broadest = procedure.find_broadest_hypothesis(selection.mode);
    let mut null_samples: ItemVec<SampleItemIndex, Result<Vec<TestSummary>, EstimationStatus>> =
        comparison.item_map.iter().map(|_| Err(EstimationStatus::NotTested)).collect();
    for GroupSubset { comparison: subset, items } in comparison.list_group_subsets() {
        let categorical = subset.split_if_continuous();
        let screened = categorical.screen_for_irt(model_spec);
        // A continuous variable is tested without the split. A group that the model excludes is not simulated.
        let template = if subset.group_members.len() == 1 { &*subset } else { &*screened };
        let anchor = screened.translate_items(comparison, &selection.items);
        let studied = screened.translate_items(&subset, &items);
        let model = screened.get_or_fit_partial_invariance(model_spec, &screened.list_freed_non_anchor_items(&anchor));
        for sample_item in items.iter().map(|&item| subset.item_map.to_sample(item)) {
            let empty_sample = model.as_ref().map(|_| Vec::new()).map_err(|failure| failure.reason);
            null_samples[sample_item] = screened.item_map.to_screened(sample_item).and(empty_sample);
        }
        let Ok(model) = model else { continue };

        let histograms =
            fit_trait_histograms(&screened, &model.fit, &template.list_term_values(&procedure.covariates()));
        let stratum_members = histograms.iter().map(|histogram| histogram.persons.clone()).collect_vec();
        let run_replication = |replication: usize| {
            let responses = draw_responses(
                &screened.collapsed_responses,
                &stratum_members,
                &mut RandomStream::new(seed, "difstudy null distribution", [], replication as u64),
                |stratum, stream| histograms[stratum].draw_traits(stream),
                |_, column| model.fit.parameters.item(0, column),
            );
            let simulated = template.with_responses(&responses);
            let mut results = procedure.test_simulated(&simulated, selection.mode, &anchor, &studied).results;
            results.sort_by_key(|result| result.item);
            results
                .chunk_by(|left, right| left.item == right.item)
                .filter_map(|item_results| Some((item_results[0].item, TestSummary::new(item_results, broadest).ok()?)))
                .collect_vec()
        };
        let summaries: Vec<_> = (0..REPLICATION_COUNT)
            .into_par_iter()
            .map(run_replication)
            .inspect(track_progress("null samples", REPLICATION_COUNT))
            .flatten_iter()
            .collect();
        for (item, summary) in summaries {
            if let Ok(null_sample) = &mut null_samples[screened.item_map.to_sample(item)] {
                null_sample.push(summary);
            }
        }
    }
    (results.chunks(procedure.hypotheses().len()).zip(null_samples))
        .map(|(item_results, null_sample)| TestSummary::new(item_results, broadest)?.refer_to_simulated(&null_sample?))
        .collect()
}
