//! The classes by which testing programmes report Mantel-Haenszel results (Zieky 1993; Zwick, Thayer & Mazzeo 1997).

use crate::dif::SizeLimits;
use crate::numeric::distributions::normal_quantile;

/// The factor that converts a log odds ratio to the ETS delta scale.
const ETS_DELTA_SCALE: f64 = 2.35;

/// The smallest absolute delta of ETS class B.
const ETS_CLASS_B_LIMIT: f64 = 1.0;

/// The smallest absolute delta of ETS class C.
pub const ETS_CLASS_C_LIMIT: f64 = 1.5;

/// The significance level of the classification.
const CLASS_ALPHA: f64 = 0.05;

/// Converts a log odds ratio, reference over focal, and its standard error to the ETS delta scale.
pub(super) fn to_ets_delta(log_odds_ratio: f64, se: f64) -> (f64, f64) {
    (-ETS_DELTA_SCALE * log_odds_ratio, ETS_DELTA_SCALE * se)
}

/// The class of an item. Its discriminant is its value in the table `effects`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::dif) enum EtsClass {
    /// Negligible DIF: A, or AA for a polytomous item.
    A = 1,
    /// Moderate DIF: B or BB.
    B = 2,
    /// Large DIF: C or CC.
    C = 3,
}

impl EtsClass {
    /// The class of a dichotomous item. `p` is the p-value of its Mantel-Haenszel test.
    pub fn from_delta(delta: f64, se: f64, p: f64) -> Self {
        let exceeds_class_b_limit = (delta.abs() - ETS_CLASS_B_LIMIT) / se > normal_quantile(1.0 - CLASS_ALPHA);
        match delta.abs() {
            magnitude if magnitude < ETS_CLASS_B_LIMIT || p >= CLASS_ALPHA => Self::A,
            magnitude if magnitude >= ETS_CLASS_C_LIMIT && exceeds_class_b_limit => Self::C,
            _ => Self::B,
        }
    }

    /// The class of a polytomous item, from its SMD divided by its standard deviation.
    pub fn from_effect_size(effect_size: f64, p: f64) -> Self {
        let SizeLimits { moderate, large } = SizeLimits::default();
        match effect_size.abs() {
            magnitude if magnitude <= moderate || p >= CLASS_ALPHA => Self::A,
            magnitude if magnitude > large => Self::C,
            _ => Self::B,
        }
    }

    pub fn to_value(self) -> f64 {
        f64::from(self as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::EtsClass::{self, A, B, C};

    #[test]
    fn classes_require_both_size_and_significance() {
        let dichotomous = [(0.99, 0.1, 0.0), (-1.2, 0.7, 0.08), (-1.0, 0.1, 0.0), (1.6, 0.4, 0.0), (-1.6, 0.3, 0.0)];
        assert_eq!(dichotomous.map(|(delta, se, p)| EtsClass::from_delta(delta, se, p)), [A, A, B, B, C]);
        let polytomous = [(0.17, 0.0), (0.4, 0.05), (-0.18, 0.04), (0.25, 0.0), (-0.26, 0.0)];
        assert_eq!(polytomous.map(|(size, p)| EtsClass::from_effect_size(size, p)), [A, A, B, B, C]);
    }
}
