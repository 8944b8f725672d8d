//! Maximises a smooth function by Newton's method with a backtracking line search, and BFGS updates between Hessian
//! evaluations (Nocedal & Wright 2006, sections 3.4 and 7.2).
//!
//! "Information" is the negative Hessian H. The Newton decrement is g' H^-1 g for the gradient g, which is twice the
//! predicted increase of the objective.

use nalgebra::DMatrix;

use super::linalg::{Cholesky, LinearSolver};
use super::simd::{add_scaled, dot};

const MAX_ITERATIONS: usize = 300;

const MAX_STEP_HALVINGS: usize = 40;

/// The Newton decrement may exceed its target decay by this factor before the Hessian is recomputed.
const CONVERGENCE_SLACK: f64 = 20.0;

/// The maximum number of times that one optimisation uses [`Objective::approximate_information`].
const MAX_APPROXIMATE_HESSIANS: usize = 3;

/// Above this Newton decrement, [`Objective::positive_information`] is used without first trying the information.
const MIN_DISTANT_DECREMENT: f64 = 10.0;

/// A function to maximise, on the scale of a log-likelihood.
pub trait Objective {
    /// Returns the value at `x` and writes `gradient`. Returns `None` if `x` is outside the domain.
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Option<f64>;

    /// Computes the negative Hessian at `x`, which is the argument of the last call of [`Self::evaluate`].
    fn information(&mut self, x: &[f64]) -> DMatrix<f64>;

    /// Computes an approximation to [`Self::information`], if a much cheaper one exists.
    fn approximate_information(&mut self) -> Option<DMatrix<f64>> {
        None
    }

    /// Computes a positive definite substitute for [`Self::information`], for points where that is indefinite.
    fn positive_information(&mut self) -> Option<DMatrix<f64>> {
        None
    }

    /// Factorises the last computed `information`; `None` if it is not positive definite. The solver's steps exclude
    /// those of [`Self::add_deflated_step`].
    fn factorize(&self, information: &DMatrix<f64>) -> Option<Box<dyn LinearSolver>> {
        Some(Box::new(Cholesky::new(information)?))
    }

    /// Adds the Newton step for `gradient` in the directions that the current Hessian excludes.
    fn add_deflated_step(&self, _gradient: &[f64], _step: &mut [f64]) {}

    /// Returns the largest `t` for which the line search should try `x + t * step`.
    fn max_step_length(&self, _x: &[f64], _step: &[f64]) -> f64 {
        1.0
    }

    /// Called in each iteration with the Newton decrement, for progress reports.
    fn on_decrement_computed(&mut self, _decrement: f64) {}

    /// Called at the start of each iteration, when the last evaluated point is the current iterate.
    fn on_step_accepted(&mut self) -> StepAction {
        StepAction::Continue
    }
}

/// What the optimiser does after [`Objective::on_step_accepted`].
pub enum StepAction {
    /// Take the next step.
    Continue,
    /// Evaluate the current point again, because the objective changed, for example by refining its quadrature.
    Reevaluate,
    /// Stop with [`OptimizeError::Diverged`].
    Abort,
}

/// The reason that [`maximize`] found no maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptimizeError {
    /// The Newton decrement did not fall below the tolerance.
    NotConverged,
    /// The objective returned [`StepAction::Abort`].
    Diverged,
    /// The gradient is zero at a point where the information is not positive definite.
    SingularHessian,
}

/// The convergence criterion and the Hessian refresh policy.
#[derive(Clone, Copy)]
pub struct NewtonOptions {
    /// The iteration stops when the Newton decrement is below this value.
    pub tolerance: f64,
    /// The Hessian is reused while each step, on average, multiplies the Newton decrement by less than this ratio.
    /// Zero recomputes it in every iteration, which is Newton's method.
    pub hessian_refresh_ratio: f64,
    /// The Newton decrement below which the last step may be taken without evaluating its end point.
    pub max_extrapolated_decrement: f64,
}

impl NewtonOptions {
    /// The options of an iteration that evaluates every step.
    pub const fn new(tolerance: f64, hessian_refresh_ratio: f64) -> Self {
        Self { tolerance, hessian_refresh_ratio, max_extrapolated_decrement: 0.0 }
    }
}

/// Replaces a gradient at the objective's last evaluated point by an approximate Newton step.
pub type StepFunction<'a, T> = &'a dyn Fn(&T, &mut [f64]);

/// Updates `x` to the maximiser and returns the maximum. The last call of [`Objective::evaluate`] is at that point,
/// unless [`NewtonOptions::max_extrapolated_decrement`] is positive.
///
/// `initial_hessian` replaces the information until convergence becomes slow.
pub fn maximize<T: Objective>(
    objective: &mut T,
    x: &mut [f64],
    initial_hessian: Option<StepFunction<T>>,
    options: NewtonOptions,
) -> Result<f64, OptimizeError> {
    let dimension = x.len();
    let mut buffers = vec![0.0; 4 * dimension];
    let (gradient, buffers) = buffers.split_at_mut(dimension);
    let (step, buffers) = buffers.split_at_mut(dimension);
    let (trial, trial_gradient) = buffers.split_at_mut(dimension);
    let mut value = objective.evaluate(x, gradient).ok_or(OptimizeError::NotConverged)?;
    let mut computed_hessian: Option<Box<dyn LinearSolver>> = None;
    let (mut history, mut remaining_approximations) = (BfgsHistory::default(), MAX_APPROXIMATE_HESSIANS);
    let (mut max_decrement, mut is_stale, mut is_damped) = (f64::INFINITY, initial_hessian.is_none(), false);
    let mut previous_decrement = None;

    for _ in 0..MAX_ITERATIONS {
        match objective.on_step_accepted() {
            StepAction::Continue => {}
            StepAction::Reevaluate => {
                value = objective.evaluate(x, gradient).ok_or(OptimizeError::NotConverged)?;
                continue;
            }
            StepAction::Abort => return Err(OptimizeError::Diverged),
        }
        let mut decrement = match (&computed_hessian, initial_hessian) {
            (Some(factor), _) => history.compute_direction(objective, &|vector| factor.solve(vector), gradient, step),
            (None, Some(solve)) => {
                history.compute_direction(objective, &|vector| solve(objective, vector), gradient, step)
            }
            (None, None) => f64::INFINITY,
        };
        let is_slow = decrement >= options.tolerance && decrement >= max_decrement;
        let needs_refresh = is_stale || is_damped || is_slow;
        if needs_refresh {
            // Far from the maximum, the exact information gives no better a direction than an approximation.
            let approximation = (decrement > 1.0 && remaining_approximations > 0)
                .then(|| objective.approximate_information())
                .flatten()
                .and_then(|information| objective.factorize(&information));
            remaining_approximations = if approximation.is_some() { remaining_approximations - 1 } else { 0 };
            let is_distant = decrement > MIN_DISTANT_DECREMENT;
            let approximation =
                approximation.or_else(|| is_distant.then(|| factorize_positive_information(objective))?);
            let factor;
            (factor, is_damped) = approximation
                .map(|factor| (factor, false))
                .or_else(|| factorize_information(objective, x))
                .ok_or(OptimizeError::NotConverged)?;
            history.clear();
            decrement = history.compute_direction(objective, &|vector| factor.solve(vector), gradient, step);
            computed_hessian = Some(factor);
        }
        objective.on_decrement_computed(decrement);
        if decrement < options.tolerance {
            return if is_damped { Err(OptimizeError::SingularHessian) } else { Ok(value) };
        }
        // At the rate of the previous step, this one would meet the tolerance.
        let is_last_step = previous_decrement.is_some_and(|previous| decrement.powi(2) < options.tolerance * previous);
        if is_last_step && !is_damped && decrement < options.max_extrapolated_decrement {
            add_scaled(x, 1.0, step);
            return Ok(value + 0.5 * decrement);
        }
        let is_first_step = previous_decrement.replace(decrement).is_none();

        // The Armijo condition needs a tolerance, because near the maximum the increase is below the rounding error.
        let rounding_error = 1e-11 * (value.abs() + 10.0);
        let (mut step_length, mut halving_count) = (objective.max_step_length(x, step).min(1.0), 0);
        value = loop {
            for (trial, (x, step)) in trial.iter_mut().zip(x.iter().zip(&*step)) {
                *trial = x + step_length * step;
            }
            let required_value = value + 1e-4 * step_length * decrement - rounding_error;
            match objective.evaluate(trial, trial_gradient) {
                Some(trial_value) if trial_value >= required_value => break trial_value,
                _ if halving_count == MAX_STEP_HALVINGS => return Err(OptimizeError::NotConverged),
                _ => (step_length, halving_count) = (step_length / 2.0, halving_count + 1),
            }
        };
        // The first step with an initial Hessian is long, so its mean curvature does not apply at its end.
        if options.hessian_refresh_ratio > 0.0 && (computed_hessian.is_some() || !is_first_step) {
            history.push(x, trial, gradient, trial_gradient);
        }
        x.copy_from_slice(trial);
        gradient.copy_from_slice(trial_gradient);
        let relaxed_decrement = CONVERGENCE_SLACK * decrement;
        max_decrement = options.hessian_refresh_ratio
            * if needs_refresh { relaxed_decrement } else { max_decrement.min(relaxed_decrement) };
        is_stale = halving_count > 1;
    }
    Err(OptimizeError::NotConverged)
}

/// Factorises the information at `x`. If it is indefinite, factorises [`Objective::positive_information`], or else
/// increases its diagonal until it is positive definite (Levenberg-Marquardt damping). The flag is true after damping.
fn factorize_information(objective: &mut impl Objective, x: &[f64]) -> Option<(Box<dyn LinearSolver>, bool)> {
    let information = objective.information(x);
    if let Some(factor) = objective.factorize(&information).or_else(|| factorize_positive_information(objective)) {
        return Some((factor, false));
    }
    let scale = information.diagonal().abs();
    let scale = scale.add_scalar(1e-3 * scale.mean() + 1e-12);
    (0..14).find_map(|exponent| {
        let mut damped = information.clone();
        damped.set_diagonal(&(information.diagonal() + &scale * 0.02 * 4f64.powi(exponent)));
        Some((objective.factorize(&damped)?, true))
    })
}

fn factorize_positive_information(objective: &mut impl Objective) -> Option<Box<dyn LinearSolver>> {
    objective.positive_information().and_then(|information| objective.factorize(&information))
}

/// One BFGS correction pair.
struct BfgsUpdate {
    step: Vec<f64>,
    /// The old gradient minus the new gradient.
    gradient_change: Vec<f64>,
    /// The dot product of `step` and `gradient_change`, which is positive.
    curvature: f64,
}

/// The BFGS updates since the last Hessian evaluation.
#[derive(Default)]
struct BfgsHistory(Vec<BfgsUpdate>);

impl BfgsHistory {
    fn clear(&mut self) {
        self.0.clear();
    }

    /// Records a step, unless it violates the curvature condition.
    fn push(&mut self, old_x: &[f64], new_x: &[f64], old_gradient: &[f64], new_gradient: &[f64]) {
        let subtract =
            |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(left, right)| left - right).collect::<Vec<_>>();
        let (step, gradient_change) = (subtract(new_x, old_x), subtract(old_gradient, new_gradient));
        let curvature = dot(&step, &gradient_change);
        if curvature > 0.0 {
            self.0.push(BfgsUpdate { step, gradient_change, curvature });
        }
    }

    /// Writes the quasi-Newton step to `direction` by the two-loop recursion, and returns the Newton decrement.
    fn compute_direction(
        &self,
        objective: &impl Objective,
        solve_hessian: &dyn Fn(&mut [f64]),
        gradient: &[f64],
        direction: &mut [f64],
    ) -> f64 {
        direction.copy_from_slice(gradient);
        let mut alphas = Vec::with_capacity(self.0.len());
        for update in self.0.iter().rev() {
            let alpha = dot(&update.step, direction) / update.curvature;
            add_scaled(direction, -alpha, &update.gradient_change);
            alphas.push(alpha);
        }
        let reduced_gradient = direction.to_vec();
        solve_hessian(direction);
        objective.add_deflated_step(&reduced_gradient, direction);
        for (update, alpha) in self.0.iter().zip(alphas.into_iter().rev()) {
            let beta = dot(&update.gradient_change, direction) / update.curvature;
            add_scaled(direction, alpha - beta, &update.step);
        }
        dot(gradient, direction)
    }
}

/// Asserts that the gradient and the information of `objective` at `x` match central differences.
#[cfg(test)]
pub(crate) fn assert_derivatives_match_finite_differences(objective: &mut dyn Objective, x: &[f64]) {
    const STEP: f64 = 1e-4;
    assert!(!x.is_empty(), "x has no parameters");
    let mut evaluate_shifted = |index: usize, shift: f64| {
        let (mut x, mut gradient) = (x.to_vec(), vec![0.0; x.len()]);
        x[index] += shift;
        (objective.evaluate(&x, &mut gradient).unwrap(), gradient)
    };
    let evaluations: Vec<_> =
        (0..x.len()).map(|index| (evaluate_shifted(index, STEP), evaluate_shifted(index, -STEP))).collect();
    let gradient = evaluate_shifted(0, 0.0).1;
    let information = objective.information(x);
    let is_close = |numerical: f64, analytic: f64| (numerical - analytic).abs() < 1e-3 + 1e-5 * analytic.abs();
    for (column, (forward, backward)) in evaluations.iter().enumerate() {
        let (numerical, analytic) = ((forward.0 - backward.0) / (2.0 * STEP), gradient[column]);
        assert!(is_close(numerical, analytic), "gradient[{column}] is {analytic}, expected {numerical}");
        for row in 0..x.len() {
            let numerical = (backward.1[row] - forward.1[row]) / (2.0 * STEP);
            let analytic = information[(row, column)];
            assert!(
                is_close(numerical, analytic),
                "information[({row}, {column})] is {analytic}, expected {numerical}"
            );
        }
    }
}
