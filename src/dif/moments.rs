//! An accumulator for weighted means and variances.

/// The count, the sum and the sum of squares of a set of values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SampleMoments {
    pub count: f64,
    pub sum: f64,
    sum_of_squares: f64,
}

impl SampleMoments {
    /// The moments of one `value` with the frequency weight `count`.
    pub fn new(value: f64, count: f64) -> Self {
        Self { count, sum: count * value, sum_of_squares: count * value * value }
    }

    /// The moments of `values` with unit weights.
    pub fn from_values(values: impl Iterator<Item = f64>) -> Self {
        values.map(|value| Self::new(value, 1.0)).sum()
    }

    /// The moments of the values 0, 1, 2 and so on, with the weights `frequencies`.
    pub fn from_frequencies(frequencies: impl Iterator<Item = f64>) -> Self {
        frequencies.enumerate().map(|(value, frequency)| Self::new(value as f64, frequency)).sum()
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count
    }

    /// The sum of squared deviations from the mean. It is exactly zero for identical integers.
    pub fn centered_sum_of_squares(self) -> f64 {
        self.sum_of_squares - self.sum * self.mean()
    }

    /// The sample variance, with the denominator `count - 1`.
    pub fn variance(self) -> f64 {
        self.compute_variance(false)
    }

    /// The denominator of a variance. A sum of sampling weights may be below 1, so it loses no degree of freedom.
    fn compute_denominator(self, is_weighted: bool) -> f64 {
        self.count - f64::from(!is_weighted)
    }

    /// [`Self::variance`], or the population variance if the counts are sums of sampling weights.
    pub fn compute_variance(self, is_weighted: bool) -> f64 {
        self.centered_sum_of_squares() / self.compute_denominator(is_weighted)
    }

    /// The pooled within-group standard deviation of the non-empty `groups`.
    pub fn compute_pooled_sd(groups: &[Self], is_weighted: bool) -> f64 {
        let groups = groups.iter().filter(|group| group.count > 0.0);
        let square_sum: f64 = groups.clone().map(|group| group.centered_sum_of_squares()).sum();
        (square_sum / groups.map(|group| group.compute_denominator(is_weighted)).sum::<f64>()).sqrt()
    }
}

impl std::ops::Add for SampleMoments {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
        }
    }
}

impl std::iter::Sum for SampleMoments {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), std::ops::Add::add)
    }
}
