//! Wald tests of direct effects in a MIMIC model. With a pure anchor this is the M-PA method of Wang & Shih (2010).

use itertools::Itertools;
use rayon::prelude::*;

use crate::dif::indices::to_columns;
use crate::dif::{Comparison, EffectMeasure, Findings, Hypothesis, ItemIndex, MeasureKind, TestStatistic};
use crate::models::EstimationStatus;
use crate::models::mimic::MimicParameter::{self, CentredEffectSize, DirectEffect, EffectSize};
use crate::models::mimic::{MimicFit, MimicSpec, SampleStatistics, SandwichCovariance};

/// Up to this number of non-anchor items, the covariances are computed faster item by item than for the whole model.
const MAX_SEPARATE_ITEMS: usize = 6;

/// Tests the `non_anchor_items` in one model, and each of `anchor_items` in the model in which it is also freed.
pub(super) fn test_items(
    comparison: &Comparison,
    model_spec: &MimicSpec,
    anchor: &[ItemIndex],
    non_anchor_items: &[ItemIndex],
    anchor_items: &[ItemIndex],
) -> Findings {
    let (anchor, studied) = (to_columns(anchor), [non_anchor_items, anchor_items].concat());
    let statistics = match comparison.compute_mimic_statistics(model_spec) {
        Ok(statistics) => statistics,
        Err(status) => return Findings::from_failure(&studied, &[Hypothesis::Uniform], status),
    };
    let is_joint = non_anchor_items.len() > MAX_SEPARATE_ITEMS || comparison.design().is_some();
    let (joint_items, separate_items) = studied.split_at(if is_joint { non_anchor_items.len() } else { 0 });
    let joint_findings = (!joint_items.is_empty()).then(|| {
        MimicFit::new(&statistics, &anchor)
            .and_then(|fit| {
                Ok(test_in_fit(comparison, &fit, &fit.compute_sandwich(&to_columns(joint_items))?, joint_items))
            })
            .unwrap_or_else(|status| Findings::from_failure(joint_items, &[Hypothesis::Uniform], status))
    });
    let batches = separate_items.par_chunks(SandwichCovariance::BATCH_SIZE);
    let separate_findings: Vec<_> =
        batches.map(|items| test_separately(comparison, &statistics, &anchor, items)).collect();
    joint_findings.into_iter().chain(separate_findings).collect()
}

/// Tests each of `items` in the model whose anchor is `anchor` excluding that item.
fn test_separately(
    comparison: &Comparison,
    statistics: &SampleStatistics,
    anchor: &[usize],
    items: &[ItemIndex],
) -> Findings {
    let fit_without = |item: &ItemIndex| {
        MimicFit::new(statistics, &anchor.iter().copied().filter(|&other| other != item.index()).collect_vec())
    };
    let fits = items.iter().map(fit_without).collect_vec();
    let studied = fits.iter().zip(items).filter_map(|(fit, item)| Some((fit.as_ref().ok()?, item.index())));
    let mut covariances = MimicFit::compute_item_sandwiches(&studied.collect_vec()).into_iter();
    let test_item = |(fit, &item): (&Result<MimicFit, EstimationStatus>, &ItemIndex)| {
        let findings = fit.as_ref().map_err(|status| *status).and_then(|fit| {
            Ok(test_in_fit(comparison, fit, &covariances.next().expect("each fit has a covariance")?, &[item]))
        });
        findings.unwrap_or_else(|status| Findings::from_failure(&[item], &[Hypothesis::Uniform], status))
    };
    fits.iter().zip(items).map(test_item).collect()
}

/// Tests the direct effects of the `studied` items in `fit`.
fn test_in_fit(
    comparison: &Comparison,
    fit: &MimicFit,
    covariance: &SandwichCovariance,
    studied: &[ItemIndex],
) -> Findings {
    let (term_count, mut findings) = (comparison.contrast_count(), Findings::default());
    let (critical_value, unit) = (comparison.compute_critical_value(), comparison.compute_grouping_sd().unwrap_or(1.0));
    for &item in studied {
        let mut statistic = test_jointly(comparison, fit, covariance, DirectEffect, item);
        for term in 0..term_count {
            let parameter = EffectSize(item.index(), term);
            let (size, size_se) = (fit.estimate(parameter), covariance.standard_error(parameter));
            let measure = EffectMeasure::new(item, MeasureKind::MimicEs, unit * size, term + 1);
            findings.measures.push(measure.with_wald_interval(unit * size_se, critical_value));
            if term_count == 1 {
                statistic = statistic.map(|test| test.with_direction(test.estimate).with_shift(size, size_se));
            }
        }
        findings.push(item, Hypothesis::Uniform, statistic);
    }
    findings
}

/// Tests each item's mean-centred MIMIC-ES. A model with one anchor item is saturated, so the result does not depend on
/// which item that is.
pub(super) fn test_equal_means(comparison: &Comparison, model_spec: &MimicSpec) -> Result<Findings, EstimationStatus> {
    let (statistics, items) = (comparison.compute_mimic_statistics(model_spec)?, comparison.list_items());
    let (fit, mut findings) = (MimicFit::with_single_anchor(&statistics)?, Findings::default());
    let covariance = fit.compute_sandwich(&to_columns(&items))?;
    for item in items {
        let statistic = test_jointly(comparison, &fit, &covariance, CentredEffectSize, item).map(|statistic| {
            if comparison.contrast_count() > 1 {
                return statistic;
            }
            let (size, se, loading) = (statistic.estimate, statistic.se, fit.loadings[item.index()]);
            statistic.with_shift(size, se).with_signed_estimate(-loading * size, loading.abs() * se)
        });
        findings.push(item, Hypothesis::Uniform, statistic);
    }
    Ok(findings)
}

/// Tests `create_parameter(item, term)` jointly for all terms of the grouping variable. With one term, the result
/// includes its estimate.
fn test_jointly(
    comparison: &Comparison,
    fit: &MimicFit,
    covariance: &SandwichCovariance,
    create_parameter: impl Fn(usize, usize) -> MimicParameter,
    item: ItemIndex,
) -> Result<TestStatistic, EstimationStatus> {
    let term_count = comparison.contrast_count();
    let estimates = (0..term_count).map(|term| fit.estimate(create_parameter(item.index(), term))).collect_vec();
    let matrix = covariance.covariance_matrix(create_parameter, item.index(), term_count);
    let statistic = TestStatistic::from_wald_test(&estimates, &matrix, comparison.count_responses(item))?;
    Ok(if term_count == 1 { statistic.with_estimate(estimates[0], matrix.actual()[0].sqrt()) } else { statistic })
}
