//! The `reproduction` table: whether simulated rates agree with published ones.

use super::StatisticSign;
use crate::dif::results::{PooledRateRow, define_row};

/// The largest |z| that counts as agreement. Under agreement, it is exceeded with probability .0027.
const MAX_AGREEING_Z: f64 = 3.0;

define_row! {
    /// A rate of a summary that has a published value.
    "reproduction" [summary] pub struct ReproductionRow {
        /// The number of the rate's row in the summary's table, from 1.
        pub row: usize,
        /// The simulated rate.
        pub value: f64,
        /// The Monte Carlo standard error of `value`.
        pub mc_se: f64,
        /// The published rate.
        pub published: f64,
        /// The difference divided by its standard error.
        pub z: f64,
        /// The threshold for the absolute value of `z`.
        pub threshold: f64,
        /// Whether `z` exceeds the threshold in absolute value; `None` if `z` is undefined.
        pub differs: Option<bool>,
        /// The sign of `z`.
        pub sign: Option<StatisticSign>,
    }
}

/// Returns one row for each of a summary's `rates` that has a published value.
pub fn compare_with_published(rates: &[PooledRateRow]) -> Vec<ReproductionRow> {
    let compare_rate = |(row, &PooledRateRow { value, mc_se, published, z, .. })| ReproductionRow {
        row,
        value,
        mc_se,
        published,
        z,
        threshold: MAX_AGREEING_Z,
        differs: (!z.is_nan()).then(|| z.abs() > MAX_AGREEING_Z),
        sign: StatisticSign::from_value(z),
    };
    (1..).zip(rates).filter(|(_, rate)| !rate.published.is_nan()).map(compare_rate).collect()
}
