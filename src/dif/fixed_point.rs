//! Fixed-point iteration on a set of items, as in purification and iterative linking.

use super::ItemIndex;
use crate::models::EstimationStatus;

/// The reason why an iteration stopped.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Termination {
    /// The set became empty.
    Empty,
    /// An iteration did not change the set.
    Converged,
    /// The sets repeat with this period. The result is their intersection.
    Cycled { period: usize },
    /// The set changed in the last permitted iteration.
    IterationLimit,
}

pub(super) struct FixedPoint {
    pub items: Vec<ItemIndex>,
    pub termination: Termination,
    pub iteration_count: usize,
}

/// Applies `update` to `initial_items` until a set repeats, at most `max_iterations` times.
pub(super) fn iterate_to_fixed_point(
    initial_items: Vec<ItemIndex>,
    max_iterations: usize,
    mut update: impl FnMut(&[ItemIndex]) -> Result<Vec<ItemIndex>, EstimationStatus>,
) -> Result<FixedPoint, EstimationStatus> {
    let mut history = vec![initial_items];
    loop {
        let (iteration_count, mut items) = (history.len(), update(&history[history.len() - 1])?);
        let termination = match history.iter().position(|previous| *previous == items) {
            _ if items.is_empty() => Termination::Empty,
            Some(cycle_start) if cycle_start + 1 == iteration_count => Termination::Converged,
            Some(cycle_start) => {
                items.retain(|item| history[cycle_start..].iter().all(|previous| previous.contains(item)));
                Termination::Cycled { period: iteration_count - cycle_start }
            }
            None if iteration_count == max_iterations => Termination::IterationLimit,
            None => {
                history.push(items);
                continue;
            }
        };
        return Ok(FixedPoint { items, termination, iteration_count });
    }
}
