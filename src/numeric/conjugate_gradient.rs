//! Solves with an objective's information matrix without forming it (Nocedal & Wright 2006, sections 5.1 and 8.1).

use itertools::Itertools;

use super::linalg::LinearSolver;
use super::newton::Objective;
use super::simd::{add_scaled, dot};

/// The length of a forward difference of the gradient, in standard errors.
const STEP_LENGTH: f64 = 1e-4;

/// The iteration stops when the squared relative error of the solution is below this.
const TOLERANCE: f64 = 1e-6;

const MAX_ITERATIONS: usize = 12;

/// Replaces `vector` by its product with the inverse of the information at the origin, by preconditioned conjugate
/// gradients. `initial_gradient` is the gradient there, and each iteration needs one more. `None` if the information is
/// indefinite or the convergence is slow.
pub fn solve_information<T: Objective>(
    objective: &mut T,
    preconditioner: &dyn LinearSolver,
    initial_gradient: &[f64],
    vector: &mut [f64],
) -> Option<()> {
    let precondition = |objective: &T, vector: &mut [f64]| {
        let residual = vector.to_vec();
        preconditioner.solve(vector);
        objective.add_deflated_step(&residual, vector);
    };
    let (mut residual, mut direction) = (vector.to_vec(), vector.to_vec());
    let mut gradient = vector.to_vec();
    vector.fill(0.0);
    precondition(objective, &mut direction);
    let initial_norm = dot(&residual, &direction);
    let mut squared_norm = initial_norm;
    for _ in 0..MAX_ITERATIONS {
        let scale = STEP_LENGTH / squared_norm.sqrt();
        objective.evaluate(&direction.iter().map(|entry| scale * entry).collect_vec(), &mut gradient)?;
        let product =
            initial_gradient.iter().zip(&gradient).map(|(before, after)| (before - after) / scale).collect_vec();
        let length = squared_norm / dot(&direction, &product);
        (length > 0.0).then_some(())?;
        add_scaled(vector, length, &direction);
        add_scaled(&mut residual, -length, &product);
        let mut next_direction = residual.clone();
        precondition(objective, &mut next_direction);
        let next_norm = dot(&residual, &next_direction);
        if next_norm < TOLERANCE * initial_norm {
            return Some(());
        }
        add_scaled(&mut next_direction, next_norm / squared_norm, &direction);
        (direction, squared_norm) = (next_direction, next_norm);
    }
    None
}
