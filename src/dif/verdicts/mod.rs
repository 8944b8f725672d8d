//! A study's conclusion: one verdict for each item, from the primary test and the size of the item's DIF.

mod evidence;
mod latent_distribution;
mod linking_range;
mod null_distribution;
mod sizes;

pub use evidence::{PrimaryTestEvidence, UntestedItem, explain_failure};
use itertools::Itertools;
pub use linking_range::{LinkingRange, compute_linking_ranges};
pub use null_distribution::simulate_p_values;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sizes::{ContrastSize, ItemSizes, POOLED_GROUP, compute_sizes_from_parameters, estimate_sizes};

use super::results::define_text_enum;
use super::{InvalidOption, ItemVec, PValueAdjustment, SampleItemIndex, TestDecision};

/// The lower limits of moderate and large DIF, in standard deviations of the item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SizeLimits {
    /// The smallest size at which significant DIF is moderate.
    pub moderate: f64,
    /// The smallest size at which significant DIF is large.
    pub large: f64,
}

/// The conventional limits for standardised mean differences in large-scale assessment; docs/verdicts.md has the
/// source.
impl Default for SizeLimits {
    fn default() -> Self {
        Self { moderate: 0.17, large: 0.25 }
    }
}

impl SizeLimits {
    /// Checks that `0 < moderate <= large`.
    pub fn validate(&self) -> Result<(), InvalidOption> {
        InvalidOption::require(self.moderate > 0.0, "moderate", "must be above 0, such as 0.17")?;
        let message = format!("must be at least `moderate`, which is {}, but is {}", self.moderate, self.large);
        InvalidOption::require(self.large >= self.moderate, "large", message)
    }

    fn classify_size(&self, size: f64) -> VerdictClass {
        match size {
            _ if size >= self.large => VerdictClass::Large,
            _ if size >= self.moderate => VerdictClass::Moderate,
            _ => VerdictClass::Negligible,
        }
    }
}

define_text_enum! {
    /// The classification of a tested item.
    #[derive(PartialOrd, Ord, Serialize, Deserialize)]
    pub enum VerdictClass {
        /// Not significant.
        NoDif = "no_dif",
        /// Significant, with a size below [`SizeLimits::moderate`].
        Negligible = "negligible",
        /// Significant, with a size of at least [`SizeLimits::moderate`].
        Moderate = "moderate",
        /// Significant, with a size of at least [`SizeLimits::large`].
        Large = "large",
    }
}

/// The verdict on a tested item.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// The classification.
    pub class: VerdictClass,
    /// The unadjusted p-value; `None` for a published item that is only known not to be significant.
    pub p: Option<f64>,
    /// The adjusted p-value.
    pub p_adjusted: Option<f64>,
    /// The size of the DIF in the focal group that the verdict describes.
    pub contrast: ContrastSize,
}

/// Decides one family of tests. `sizes` and the result have one element per sample item.
pub fn decide_verdicts(
    evidence: &PrimaryTestEvidence,
    sizes: &[ItemSizes],
    adjustment: PValueAdjustment,
    alpha: f64,
    limits: SizeLimits,
) -> Vec<Result<Verdict, UntestedItem>> {
    let family = evidence.p_values.iter().map(|p| (p.clone().ok().flatten().unwrap_or(f64::NAN), None)).collect_vec();
    let unreported_count = evidence.p_values.iter().filter(|p| matches!(p, Ok(None))).count();
    let decisions = adjustment.decide_family(&family, unreported_count, alpha);
    let contrast_decisions: Vec<ItemVec<SampleItemIndex, TestDecision>> =
        evidence.contrasts.iter().map(|tests| adjustment.decide_family(tests, 0, alpha).into()).collect();

    let decide_item = |(item, decision): (SampleItemIndex, TestDecision)| {
        let (p, contrasts) = (evidence.p_values[item].clone()?, sizes[item.index()].as_ref().map_err(Clone::clone)?);
        let find_decision = |size: &ContrastSize| {
            (size.reference == 0).then(|| contrast_decisions.get(size.focal - 1)).flatten().map(|family| family[item])
        };
        let is_significant =
            |size: &&ContrastSize| decision.flagged && find_decision(size).is_some_and(|contrast| contrast.flagged);
        let get_p = |size: &ContrastSize| match find_decision(size) {
            Some(_) if decision.flagged => evidence.contrasts[size.focal - 1][item].0.min(1.0),
            _ => 1.0,
        };
        let compare_sizes = |left: &&ContrastSize, right: &&ContrastSize| left.size.total_cmp(&right.size);
        // The largest size is often sampling error in the smallest group, and must not determine a flagged item's
        // class.
        let contrast = contrasts.iter().filter(is_significant).max_by(compare_sizes).or_else(|| {
            contrasts.iter().max_by(|left, right| get_p(right).total_cmp(&get_p(left)).then(compare_sizes(left, right)))
        });
        let contrast = contrast.expect("an item with sizes has a focal group").clone();
        let class = if decision.flagged { limits.classify_size(contrast.size) } else { VerdictClass::NoDif };
        Ok(Verdict { class, p, p_adjusted: p.and(Some(decision.p_adjusted)), contrast })
    };
    evidence.p_values.indices().zip(decisions).map(decide_item).collect()
}
