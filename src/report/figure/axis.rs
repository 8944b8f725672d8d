//! The range and ticks of an axis.

use itertools::Itertools;

use crate::report::numbers::{format_fixed, format_significant};

/// Where an axis places its ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TickPlacement {
    /// At multiples of 1, 2 or 5 times a power of ten.
    RoundNumbers,
    /// At each data value, if the values are well separated and have short labels. Otherwise at round numbers.
    DataValues,
}

/// A linear numeric axis.
pub struct LinearAxis {
    min: f64,
    max: f64,
    /// Each tick's value and label.
    pub ticks: Vec<(f64, String)>,
}

impl LinearAxis {
    /// An axis that covers `values`, with about `max_interval_count` intervals between ticks.
    pub fn new(values: impl Iterator<Item = f64>, placement: TickPlacement, max_interval_count: usize) -> Self {
        Self::from_sorted(&values.sorted_by(f64::total_cmp).dedup().collect_vec(), placement, max_interval_count as f64)
    }

    fn from_sorted(values: &[f64], placement: TickPlacement, max_interval_count: f64) -> Self {
        let (mut min, mut max) = (values.first().copied().unwrap_or(0.0), values.last().copied().unwrap_or(1.0));
        if max - min <= 1e-9 * max.abs().max(1e-3) {
            let margin = (0.1 * max.abs()).max(0.1);
            (min, max) = (min - margin, max + margin);
        }
        let span = max - min;
        let has_value_ticks = placement == TickPlacement::DataValues
            && values.array_windows().all(|[left, right]| right - left >= span / (max_interval_count + 1.0))
            && values.iter().all(|&value| format_significant(value, 6).chars().count() < 6);
        let ticks = if has_value_ticks {
            values.iter().map(|&value| (value, format_significant(value, 6))).collect()
        } else {
            let power_of_ten = libm::pow(10.0, libm::floor(libm::log10(span / max_interval_count)));
            let candidate_steps = [1.0, 2.0, 5.0, 10.0].map(|multiple| multiple * power_of_ten);
            let step = candidate_steps.into_iter().find(|step| span / step <= max_interval_count + 1e-9);
            let is_integer_valued = values.iter().all(|value| value.fract() == 0.0) && span >= 2.0;
            let step = step.unwrap_or(10.0 * power_of_ten).max(if is_integer_valued { 1.0 } else { 0.0 });
            // The axis extends to a tick that lies within 0.3 steps beyond the data.
            let (first_index, last_index) = ((min / step - 0.3).ceil(), (max / step + 0.3).floor());
            (min, max) = (min.min(first_index * step), max.max(last_index * step));
            let digits = (-libm::log10(step) - 1e-9).ceil().max(0.0) as u8;
            (first_index as i64..=last_index as i64)
                .map(|index| index as f64 * step)
                .map(|tick| (tick, format_fixed(tick, digits)))
                .collect()
        };
        let margin = 0.04 * (max - min);
        Self { min: min - margin, max: max + margin, ticks }
    }

    /// The coordinate of `value`, if the axis runs from the pixel `start` to the pixel `end`.
    pub fn to_pixel(&self, value: f64, start: f64, end: f64) -> f64 {
        super::round_coordinate(start + (end - start) * (value - self.min) / (self.max - self.min))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn values_and_ticks_are_within_the_axis_range(
            mantissas in prop::collection::vec(-1.0..1.0, 1..9),
            exponent in -6..7,
            placement in prop::sample::select(&[TickPlacement::RoundNumbers, TickPlacement::DataValues]),
        ) {
            let values: Vec<f64> = mantissas.iter().map(|mantissa| mantissa * 10f64.powi(exponent)).collect();
            let axis = LinearAxis::new(values.iter().copied(), placement, 6);
            prop_assert!((1..=9).contains(&axis.ticks.len()));
            prop_assert!(axis.ticks.iter().map(|(_, label)| label).all_unique());
            for value in values.iter().chain(axis.ticks.iter().map(|(value, _)| value)) {
                prop_assert!((0.0..=100.0).contains(&axis.to_pixel(*value, 0.0, 100.0)));
            }
        }
    }
}
