//! Gauss-Legendre quadrature.

use std::f64::consts::PI;

/// Computes the `(node, weight)` pairs for the interval 0..1, by Newton's method on the Legendre polynomial.
pub fn compute_rule(node_count: usize) -> Vec<(f64, f64)> {
    let compute_node = |index: usize| {
        let mut x = libm::cos(PI * (index as f64 + 0.75) / (node_count as f64 + 0.5));
        let mut derivative = 0.0;
        for _ in 0..8 {
            let (mut previous, mut value) = (1.0, x);
            for degree in 2..=node_count {
                let degree = degree as f64;
                (previous, value) = (value, ((2.0 * degree - 1.0) * x * value - (degree - 1.0) * previous) / degree);
            }
            derivative = node_count as f64 * (x * value - previous) / (x * x - 1.0);
            x -= value / derivative;
        }
        (0.5 * (1.0 - x), 1.0 / ((1.0 - x * x) * derivative * derivative))
    };
    (0..node_count).map(compute_node).collect()
}
