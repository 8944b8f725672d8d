//! The rule that stops a condition's replications at a stated Monte Carlo standard error.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TrialSeries;
use crate::simulate::Trial;

/// The numbers of positive and of valid trials so far, for each rate of one anchor selection or test.
#[derive(Default, Serialize, Deserialize)]
pub struct RateCounts(BTreeMap<String, [f64; 2]>);

impl RateCounts {
    /// Adds the trials of one block, which must be 0 or 1.
    pub fn add_series(&mut self, series: &TrialSeries) {
        let [positive_count, valid_count] =
            self.0.entry(format!("{:?} {:?}", series.item, series.hypothesis)).or_default();
        for trial in &series.trials {
            if let Trial::Value(value) = trial {
                (*positive_count, *valid_count) = (*positive_count + value, *valid_count + 1.0);
            }
        }
    }

    /// Whether the standard error of every rate that has a result is at most `max_standard_error`. Two successes and
    /// two failures are added (Agresti & Coull 1998), so that a rate of 0 or 1 does not stop a condition early.
    pub fn is_precise(&self, max_standard_error: f64) -> bool {
        self.0.values().filter(|[_, valid_count]| *valid_count > 0.0).all(|[positive_count, valid_count]| {
            let rate = (positive_count + 2.0) / (valid_count + 4.0);
            (rate * (1.0 - rate) / valid_count).sqrt() <= max_standard_error
        })
    }
}
