//! The outcome for one item in one replication, and the rate over replications.

use crate::models::EstimationStatus;

/// The outcome of a test or of an anchor selection for one item in one replication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicationOutcome {
    /// The test flagged the item, or the item was selected for the anchor.
    Positive,
    /// The item was not flagged, or not selected.
    Negative,
    /// The item was not tested, because it was in the anchor.
    Anchored,
    /// There is no result.
    Failed(EstimationStatus),
}

impl ReplicationOutcome {
    /// The cause, if there is no result.
    pub fn failure(self) -> Option<EstimationStatus> {
        if let Self::Failed(status) = self { Some(status) } else { None }
    }

    fn to_ascii(self) -> u8 {
        match self {
            Self::Negative => b'0',
            Self::Positive => b'1',
            Self::Anchored => b'-',
            Self::Failed(status) => b'a' + status as u8,
        }
    }

    #[inline]
    fn from_ascii(byte: u8) -> Option<Self> {
        match byte {
            b'0' => Some(Self::Negative),
            b'1' => Some(Self::Positive),
            b'-' => Some(Self::Anchored),
            _ => EstimationStatus::ALL.get(usize::from(byte.checked_sub(b'a')?)).copied().map(Self::Failed),
        }
    }
}

/// A list of outcomes, encoded as one ASCII character each.
#[derive(Clone, Debug, Default)]
pub struct OutcomeSequence(String);

impl OutcomeSequence {
    /// The inverse of [`Self::as_str`]. Returns `None` if a character of `encoded` is not an outcome.
    pub fn parse(encoded: &str) -> Option<Self> {
        encoded.bytes().all(|byte| ReplicationOutcome::from_ascii(byte).is_some()).then(|| Self(encoded.to_owned()))
    }

    /// The encoded outcomes.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Appends an outcome.
    pub fn push(&mut self, outcome: ReplicationOutcome) {
        self.0.push(char::from(outcome.to_ascii()));
    }

    /// The outcomes, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = ReplicationOutcome> + Clone {
        self.0.bytes().map(|byte| ReplicationOutcome::from_ascii(byte).expect("the encoding is validated on creation"))
    }

    /// Whether the item was an untested anchor item in every replication that did not fail, and in at least one.
    pub fn is_always_anchored(&self) -> bool {
        self.iter().any(|outcome| outcome == ReplicationOutcome::Anchored)
            && self.iter().all(|outcome| outcome == ReplicationOutcome::Anchored || outcome.failure().is_some())
    }
}

impl FromIterator<ReplicationOutcome> for OutcomeSequence {
    fn from_iter<I: IntoIterator<Item = ReplicationOutcome>>(outcomes: I) -> Self {
        Self(outcomes.into_iter().map(|outcome| char::from(outcome.to_ascii())).collect())
    }
}

/// The proportion of positive outcomes among independent replications.
pub struct RateEstimate {
    /// The number of replications.
    pub attempted_count: usize,
    /// The number of replications without a result. They are excluded from the denominator.
    pub failed_count: usize,
    /// The number of replications in which the item was an untested anchor item. They count as negative.
    pub anchored_count: usize,
    /// The proportion; NaN if the item was never tested.
    pub rate: f64,
    /// The binomial standard error of `rate`; NaN with one result.
    pub standard_error: f64,
}

impl RateEstimate {
    /// Estimates the rate from one outcome per replication.
    pub fn from_outcomes(outcomes: &OutcomeSequence) -> Self {
        let (mut failed_count, mut positive_count, mut anchored_count) = (0_usize, 0_usize, 0_usize);
        for outcome in outcomes.iter() {
            failed_count += usize::from(outcome.failure().is_some());
            positive_count += usize::from(outcome == ReplicationOutcome::Positive);
            anchored_count += usize::from(outcome == ReplicationOutcome::Anchored);
        }
        let attempted_count = outcomes.iter().len();
        let is_never_tested = anchored_count + failed_count == attempted_count;
        let valid_count = if is_never_tested { f64::NAN } else { (attempted_count - failed_count) as f64 };
        let rate = positive_count as f64 / valid_count;
        let standard_error = if valid_count > 1.0 { (rate * (1.0 - rate) / valid_count).sqrt() } else { f64::NAN };
        Self { attempted_count, failed_count, anchored_count, rate, standard_error }
    }
}

#[cfg(test)]
mod tests {
    use super::ReplicationOutcome::{Anchored, Failed, Negative, Positive};
    use super::*;

    #[test]
    fn encoding_round_trips_every_outcome_and_rejects_other_characters() {
        let failures = EstimationStatus::ALL.iter().copied().map(Failed);
        let outcomes: Vec<_> = [Positive, Negative, Anchored].into_iter().chain(failures).collect();
        let sequence: OutcomeSequence = outcomes.iter().copied().collect();
        assert_eq!(OutcomeSequence::parse(sequence.as_str()).unwrap().iter().collect::<Vec<_>>(), outcomes);
        assert!(OutcomeSequence::parse("012").is_none() && OutcomeSequence::parse("0é").is_none());
    }

    #[test]
    fn rate_excludes_failures_and_counts_anchored_as_negative() {
        let failure = Failed(EstimationStatus::NotConverged);
        let estimate =
            RateEstimate::from_outcomes(&[Positive, Negative, Negative, Anchored, failure].into_iter().collect());
        assert_eq!((estimate.attempted_count, estimate.failed_count, estimate.anchored_count), (5, 1, 1));
        assert_eq!((estimate.rate, estimate.standard_error), (0.25, (0.25_f64 * 0.75 / 4.0).sqrt()));
        assert!(RateEstimate::from_outcomes(&[Anchored, failure].into_iter().collect()).rate.is_nan());
    }
}
