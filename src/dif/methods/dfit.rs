//! DFIT as a test: flags an item whose NCDIF exceeds a cutoff (Raju, van der Linden & Fleer 1995).

use std::borrow::Cow;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DifMethod, expect_irt_model};
use crate::dif::effects::{CalibrationPair, ThetaAveraging, validate_cutoff};
use crate::dif::linking::LinkingMethod;
use crate::dif::{Comparison, Findings, Hypothesis, InvalidOption, ItemIndex, ModelRequirement, TestStatistic};
use crate::models::{EstimationStatus, Model};

/// Options of the DFIT test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DfitTest {
    /// The method that links the groups' calibrations on the anchor.
    pub linking: LinkingMethod,
    /// The focal group's trait distribution over which NCDIF is averaged.
    pub average: ThetaAveraging,
    /// The NCDIF above which an item is flagged; by default .006 times the square of its number of thresholds.
    pub cutoff: Option<f64>,
}

impl DifMethod for DfitTest {
    fn model_requirement(&self) -> ModelRequirement {
        ModelRequirement::Irt
    }

    fn hypotheses(&self, _: Option<&Model>) -> Vec<Hypothesis> {
        vec![Hypothesis::Any]
    }

    fn screen<'a>(&self, comparison: &'a Comparison, model: Option<&Model>) -> Cow<'a, Comparison> {
        comparison.screen_for_separate_calibrations(expect_irt_model(model))
    }

    fn validate(&self, _: Option<&Model>) -> Result<(), InvalidOption> {
        validate_cutoff(self.cutoff)
    }

    /// The link uses the entire anchor even if it includes the studied item, as in iterative linking. With several
    /// focal groups the largest NCDIF decides. Under a survey design the replicates also give a p-value.
    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        anchor: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let model_spec = expect_irt_model(model);
        let link_group = |focal| {
            let calibrations = CalibrationPair::fit_separately(comparison, model_spec, focal, self.average)?;
            let estimate_link = |pair: &CalibrationPair| pair.estimate_link(self.linking, anchor);
            Ok((
                calibrations.apply_link(estimate_link(&calibrations)?, self.cutoff),
                calibrations.replicate_curves(&estimate_link)?,
            ))
        };
        let contrasts: Result<Vec<_>, EstimationStatus> = (1..comparison.group_members.len()).map(link_group).collect();
        let contrasts = match contrasts {
            Ok(contrasts) => contrasts,
            Err(status) => return Findings::from_failure(studied, &[Hypothesis::Any], status),
        };
        let mut findings = Findings::default();
        for &item in studied {
            let person_count = comparison.count_responses(item);
            let (linked, replicates) = contrasts
                .iter()
                .max_by(|(left, _), (right, _)| left.items[item].ncdif.total_cmp(&right.items[item].ncdif))
                .expect("a comparison has at least one focal group");
            let df = comparison.collapsed_responses.category_count(item.index());
            let tests = contrasts
                .iter()
                .flat_map(|(_, replicates)| replicates)
                .map(|replicates| replicates.test_item(item, df, person_count));
            let statistic =
                tests.process_results(|tests| tests.min_by(|left, right| left.p.total_cmp(&right.p))).map(|test| {
                    let largest = linked.items[item];
                    let se = replicates
                        .as_ref()
                        .map_or(f64::NAN, |replicates| replicates.compute_standard_error(Some(item)));
                    // The p-value is that of the most significant focal group, with Bonferroni's adjustment.
                    let test = test.map(|test| TestStatistic { p: (test.p * contrasts.len() as f64).min(1.0), ..test });
                    let statistic = TestStatistic {
                        exceeds_cutoff: Some(largest.exceeds_cutoff()),
                        person_count,
                        ..test.unwrap_or_else(TestStatistic::empty).with_estimate(largest.ncdif, se)
                    };
                    if contrasts.len() == 1 { statistic.with_direction(largest.mean_difference) } else { statistic }
                });
            findings.push(item, Hypothesis::Any, statistic);
            findings.measures.extend(contrasts.iter().zip(1..).map(|((linked, replicates), focal)| {
                linked.items[item].to_ncdif_measure(item, focal, replicates.as_ref())
            }));
        }
        findings
    }
}
