//! Halley's method with a bisection safeguard, for one polychoric correlation per SIMD lane.
//!
//! A mask is a [`Vector`] whose lanes are true where they are positive.

use crate::numeric::bivariate::MAX_CORRELATION;
use crate::numeric::vector::{InstructionSet, Vector};

/// A lane has converged when its step is below this, which leaves an error of about its square. That step is added to
/// `estimate` but not to `rho`, so a pair's influence functions do not depend on the other lanes or the lane count.
pub(super) const STEP_TOLERANCE: f64 = 2e-7;

/// If the maximum may be at the boundary, a step is limited to this fraction of `1 - |rho|`.
const MAX_STEP_FRACTION: f64 = 0.2;

pub(super) struct CorrelationSearch<S: InstructionSet> {
    /// The point at which the likelihood is evaluated next.
    pub rho: Vector<S>,
    /// `rho` plus the final step.
    pub estimate: Vector<S>,
    /// The mask of the lanes to estimate.
    is_active: Vector<S>,
    /// The mask of the lanes whose likelihood is positive at rho = 1 or rho = -1.
    boundary_possible: Vector<S>,
    /// The lower and upper end of an interval that contains the maximum.
    bracket: [Vector<S>; 2],
}

impl<S: InstructionSet> CorrelationSearch<S> {
    /// Lanes in `boundary_possible` start at half of `initial_rho`, which may lie past an interior maximum.
    #[inline(always)]
    pub fn new(initial_rho: Vector<S>, is_active: Vector<S>, boundary_possible: Vector<S>) -> Self {
        let rho = boundary_possible.select_if_positive(initial_rho * 0.5, initial_rho).mask_or(is_active, 0.0);
        let limit = is_active.splat(MAX_CORRELATION);
        Self { rho, estimate: rho, is_active, boundary_possible, bracket: [0.0 - limit, limit] }
    }

    /// Takes a Halley step, or bisects the bracket if the step would leave it. Returns the longest step of any lane.
    ///
    /// `information` is minus the second derivative of the log-likelihood, and `d_information` approximates its
    /// derivative with respect to rho.
    #[inline(always)]
    pub fn take_step(&mut self, score: Vector<S>, information: Vector<S>, d_information: Vector<S>) -> f64 {
        let (rho, newton_step, [lower, upper]) = (self.rho, score / information, self.bracket);
        let is_converged = information.mask_or(STEP_TOLERANCE - newton_step.abs(), 0.0);
        // The log-likelihood is flat near rho = ±1, where the score vanishes but the Newton steps do not.
        let is_flat = self.boundary_possible.mask_or(1e-9 - score.abs(), 0.0);
        let is_stationary = is_converged.select_if_positive(is_converged, is_flat);
        // A NaN score means that an observed cell has probability zero, so |rho| is too large.
        let is_past_maximum = (score.abs() + 1.0).select_if_positive(0.0 - score, rho);
        let lower = is_stationary.select_if_positive(lower, is_past_maximum.select_if_positive(lower, rho));
        let upper = is_stationary.select_if_positive(upper, is_past_maximum.select_if_positive(rho, upper));
        self.bracket = [lower, upper];

        let halley_divisor = 1.0 + newton_step * (d_information / information) * 0.5;
        let next = rho + newton_step / halley_divisor.max(rho.splat(0.6)).min(rho.splat(2.0));
        let midpoint = (lower + upper) * 0.5;
        let next = (next - lower).select_if_positive((upper - next).select_if_positive(next, midpoint), midpoint);
        // Limit the step: the log-likelihood is flat near rho = ±1, so a full step can skip an interior maximum.
        let max_step = self.boundary_possible.select_if_positive((1.0 - rho.abs()) * MAX_STEP_FRACTION, rho.splat(2.0));
        let next = next.max(rho - max_step).min(rho + max_step);
        let next = self.is_active.select_if_positive(is_stationary.select_if_positive(rho, next), rho);
        let step_length = (next - rho).abs();
        self.rho = (step_length - STEP_TOLERANCE).select_if_positive(next, rho);
        self.estimate =
            self.is_active.select_if_positive(is_converged.select_if_positive(rho + newton_step, next), rho);
        step_length.reduce_max()
    }
}
