//! The sample size at which a design reaches a stated power, interpolated between simulated sizes.

use itertools::Itertools;

use super::rows::SampleSizeRow;
use crate::dif::effects::interpolate_on_probit_scale;
use crate::dif::results::define_text_enum;
use crate::numeric::distributions::Z_95;
use crate::simulate::PooledRate;

define_text_enum! {
    /// The relation of a required sample size to the simulated ones.
    pub enum SampleSizeStatus {
        /// It lies between two simulated sizes.
        Interpolated = "interpolated",
        /// Every simulated size reaches the power.
        BelowRange = "below_range",
        /// The largest simulated size does not reach the power.
        AboveRange = "above_range",
    }
}

impl SampleSizeRow {
    /// Interpolates between the `rates` of several sample sizes. The interval comes from the curves at the two limits
    /// of each rate's 95% interval.
    pub(crate) fn new(rates: &[(f64, &PooledRate)], power: f64) -> Self {
        let rates = rates.iter().filter(|(_, rate)| !rate.rate().is_nan());
        let rates = rates.sorted_by(|left, right| left.0.total_cmp(&right.0)).collect_vec();
        let [size, lower, upper] = [0.0, Z_95, -Z_95].map(|deviate: f64| {
            let to_point = |&&(size, rate): &&(f64, &PooledRate)| {
                // Half a trial keeps the probit of a rate of 0 or 1 finite.
                let margin = 0.5 / (rate.attempted_count() - rate.failed_count()) as f64;
                let offset = if deviate == 0.0 { 0.0 } else { deviate * rate.variance().sqrt() };
                (size, (rate.rate() + offset).clamp(margin, 1.0 - margin))
            };
            interpolate_size(&rates.iter().map(to_point).collect_vec(), power)
        });
        let status = size.err().unwrap_or(SampleSizeStatus::Interpolated);
        let to_count = |limit: Result<f64, _>| size.and(limit).ok().map(|size| size.ceil() as usize);
        Self { power, sample_size: to_count(size), lower: to_count(lower), upper: to_count(upper), status }
    }
}

/// `points` are sizes in increasing order, with their power. The power of a z test is Φ(δ √n − z), so its probit is
/// interpolated linearly in √n, after the last point below `power`.
fn interpolate_size(points: &[(f64, f64)], power: f64) -> Result<f64, SampleSizeStatus> {
    if points.last().is_none_or(|&(_, rate)| rate < power) {
        return Err(SampleSizeStatus::AboveRange);
    }
    let index = points.iter().rposition(|&(_, rate)| rate < power).ok_or(SampleSizeStatus::BelowRange)?;
    let root_points = [points[index], points[index + 1]].map(|(size, rate)| (size.sqrt(), rate));
    Ok(interpolate_on_probit_scale(root_points, power).powi(2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::distributions::normal_cdf;

    /// A one-sample z test of an effect of 0.2 needs ((1.959964 + 0.841621) / 0.2)² = 196.22 persons for a power of .8.
    #[test]
    fn interpolation_is_exact_for_a_z_test_and_does_not_extrapolate() {
        let points = [50.0_f64, 100.0, 400.0].map(|size| (size, normal_cdf(0.2 * size.sqrt() - 1.959964)));
        assert!((interpolate_size(&points, 0.8).unwrap() - 196.22).abs() < 0.01);
        assert_eq!(interpolate_size(&points, 0.99), Err(SampleSizeStatus::AboveRange));
        assert_eq!(interpolate_size(&points, 0.1), Err(SampleSizeStatus::BelowRange));
    }
}
