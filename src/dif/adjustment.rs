//! Adjustment of p-values for multiple testing, and the decision to flag an item.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The adjustment of p-values within a family, which consists of all items tested for one hypothesis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PValueAdjustment {
    /// Controls the false discovery rate (Benjamini & Hochberg 1995).
    #[default]
    Bh,
    /// Multiplies each p-value by the number of tests.
    Bonferroni,
    /// The step-down form of the Bonferroni adjustment (Holm 1979).
    Holm,
    /// No adjustment.
    None,
}

/// The decision on one test after adjustment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TestDecision {
    /// The adjusted p-value; NaN if the test has no p-value.
    pub p_adjusted: f64,
    /// Whether the item is flagged for DIF.
    pub flagged: bool,
}

impl PValueAdjustment {
    /// Decides each test of one family. An entry of `tests` is a p-value (NaN if missing) and an optional cutoff
    /// decision, which takes precedence. The family also includes `unreported_count` non-significant tests without
    /// p-values.
    pub fn decide_family(
        self,
        tests: &[(f64, Option<bool>)],
        unreported_count: usize,
        alpha: f64,
    ) -> Vec<TestDecision> {
        let p_values = self.adjust_p_values(tests.iter().map(|test| test.0).collect(), unreported_count);
        let decide_test = |(p_adjusted, &(_, exceeds_cutoff)): (f64, &(f64, Option<bool>))| TestDecision {
            p_adjusted,
            flagged: exceeds_cutoff.unwrap_or(p_adjusted < alpha),
        };
        p_values.into_iter().zip(tests).map(decide_test).collect()
    }

    fn adjust_p_values(self, mut p_values: Vec<f64>, unreported_count: usize) -> Vec<f64> {
        if self == Self::None {
            return p_values;
        }
        let mut order: Vec<usize> = (0..p_values.len()).filter(|&index| !p_values[index].is_nan()).collect();
        order.sort_by(|&left, &right| p_values[left].total_cmp(&p_values[right]));
        let family_size = (order.len() + unreported_count) as f64;
        let ranked = order.into_iter().enumerate().map(|(rank, index)| (rank as f64, index));
        if self == Self::Bh {
            let mut running_min = 1.0_f64;
            for (rank, index) in ranked.rev() {
                running_min = running_min.min(p_values[index] * family_size / (rank + 1.0));
                p_values[index] = running_min;
            }
        } else {
            let mut running_max = 0.0_f64;
            for (rank, index) in ranked {
                let multiplier = if self == Self::Holm { family_size - rank } else { family_size };
                running_max = running_max.max(p_values[index] * multiplier).min(1.0);
                p_values[index] = running_max;
            }
        }
        p_values
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn adjusted_p_values_match_r() {
        // R 4.5: p.adjust(c(.04, .001, NA, .03, .5, .011), method)
        let tests = [0.04, 0.001, f64::NAN, 0.03, 0.5, 0.011].map(|p| (p, None));
        for (adjustment, expected) in [
            (PValueAdjustment::Bh, [0.05, 0.005, 0.05, 0.5, 0.0275]),
            (PValueAdjustment::Holm, [0.09, 0.005, 0.09, 0.5, 0.044]),
            (PValueAdjustment::Bonferroni, [0.2, 0.005, 0.15, 1.0, 0.055]),
        ] {
            let mut decisions = adjustment.decide_family(&tests, 0, 0.045);
            assert!(!decisions.remove(2).flagged);
            for (decision, expected) in decisions.iter().zip_eq(expected) {
                assert!((decision.p_adjusted - expected).abs() < 1e-12);
                assert_eq!(decision.flagged, expected < 0.045);
            }
        }
    }
}
