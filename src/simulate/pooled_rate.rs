//! Rates pooled over conditions and items, and their Monte Carlo standard error.

use super::ReplicationOutcome;

/// One observation in one replication, such as whether an item was flagged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trial {
    /// An indicator or an estimate.
    Value(f64),
    /// There is no result.
    Failed,
    /// The observation does not apply to this replication.
    Excluded,
}

impl From<ReplicationOutcome> for Trial {
    fn from(outcome: ReplicationOutcome) -> Self {
        match outcome {
            ReplicationOutcome::Failed(_) => Self::Failed,
            _ => Self::Value(f64::from(outcome == ReplicationOutcome::Positive)),
        }
    }
}

/// The trials of one replication.
#[derive(Clone, Copy, Default)]
struct TrialCounts {
    sum: f64,
    valid: u32,
    failed: u32,
}

/// The trial counts in each replication of one condition.
#[derive(Default)]
pub struct ConditionCounts(Vec<TrialCounts>);

impl ConditionCounts {
    /// Adds one trial to each replication.
    pub fn add_trials(&mut self, trials: &[Trial]) {
        self.0.resize(trials.len().max(self.0.len()), TrialCounts::default());
        for (counts, trial) in self.0.iter_mut().zip(trials) {
            match trial {
                Trial::Value(value) => (counts.sum, counts.valid) = (counts.sum + value, counts.valid + 1),
                Trial::Failed => counts.failed += 1,
                Trial::Excluded => {}
            }
        }
    }
}

/// A rate, or another mean, over independent conditions. The trials of one replication are dependent, because they use
/// the same persons and anchor, so the variance is estimated between replications.
#[derive(Clone, Copy, Debug, Default)]
pub struct PooledRate {
    value_sum: f64,
    valid_count: f64,
    failed_count: f64,
    residual_sum_of_squares: f64,
    condition_count: usize,
    replication_count: usize,
    /// Whether some condition has a result in only one replication, so that its variance is unknown.
    has_single_replication: bool,
}

impl PooledRate {
    /// Adds the replications of one condition.
    pub fn add_condition(&mut self, ConditionCounts(replications): &ConditionCounts) {
        let sum_counts = |get_count: fn(&TrialCounts) -> u32| {
            replications.iter().map(|counts| f64::from(get_count(counts))).sum::<f64>()
        };
        let value_sum: f64 = replications.iter().map(|counts| counts.sum).sum();
        let valid_count = sum_counts(|counts| counts.valid);
        self.has_single_replication |= replications.iter().filter(|counts| counts.valid > 0).count() == 1;
        let rate = value_sum / valid_count.max(1.0);
        let square_residual = |counts: &TrialCounts| (counts.sum - rate * f64::from(counts.valid)).powi(2);
        self.residual_sum_of_squares += replications.iter().map(square_residual).sum::<f64>();
        self.value_sum += value_sum;
        self.valid_count += valid_count;
        self.condition_count += 1;
        self.replication_count += replications.len();
        self.failed_count += sum_counts(|counts| counts.failed);
    }

    /// The number of trials, including failed ones.
    pub fn attempted_count(&self) -> usize {
        (self.valid_count + self.failed_count) as usize
    }

    /// The mean number of replications per condition.
    pub fn mean_replication_count(&self) -> f64 {
        self.replication_count as f64 / self.condition_count as f64
    }

    /// The number of failed trials.
    pub fn failed_count(&self) -> usize {
        self.failed_count as usize
    }

    /// The proportion of positive outcomes among the valid trials.
    pub fn rate(&self) -> f64 {
        self.value_sum / self.valid_count
    }

    /// The Monte Carlo variance of the rate; NaN if it cannot be estimated.
    pub fn variance(&self) -> f64 {
        if self.has_single_replication {
            return f64::NAN;
        }
        self.residual_sum_of_squares / (self.valid_count * self.valid_count)
    }

    /// The z statistic for the difference from `published_rate`, which was rounded to a multiple of `rounding_unit` and
    /// estimated from `replication_ratio` times as many replications. The binomial variance is that of the two
    /// simulations pooled, multiplied by this simulation's design effect.
    pub fn compute_z(&self, published_rate: f64, replication_ratio: f64, rounding_unit: f64) -> f64 {
        let rate = self.rate();
        let pooled_rate = (rate + replication_ratio * published_rate) / (1.0 + replication_ratio);
        let design_effect = match self.residual_sum_of_squares > 0.0 {
            true => self.variance() * self.valid_count / (rate * (1.0 - rate)),
            false => 1.0,
        };
        let variance =
            design_effect * pooled_rate * (1.0 - pooled_rate) * (1.0 + 1.0 / replication_ratio) / self.valid_count;
        (rate - published_rate) / (variance + rounding_unit * rounding_unit / 12.0).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `item_count` items that are all flagged in the same 300 of 1000 replications.
    fn pool_identical_items(item_count: usize) -> PooledRate {
        let trials = [vec![Trial::Value(1.0); 300], vec![Trial::Value(0.0); 700]].concat();
        let (mut counts, mut rate) = (ConditionCounts::default(), PooledRate::default());
        (0..item_count).for_each(|_| counts.add_trials(&trials));
        rate.add_condition(&counts);
        rate
    }

    #[test]
    fn single_item_matches_two_sample_test_of_proportions() {
        let rate = pool_identical_items(1);
        assert!((rate.variance() - 0.3 * 0.7 / 1000.0).abs() < 1e-15);
        assert!((rate.compute_z(0.34, 1.0, 0.0) + 0.04 / (0.32f64 * 0.68 * 0.002).sqrt()).abs() < 1e-10);
    }

    #[test]
    fn perfectly_correlated_items_do_not_reduce_variance() {
        let (single, multiple) = (pool_identical_items(1), pool_identical_items(7));
        assert!((multiple.variance() - single.variance()).abs() < 1e-15);
        assert!((multiple.compute_z(0.34, 1.0, 0.01) - single.compute_z(0.34, 1.0, 0.01)).abs() < 1e-10);
    }
}
