//! Determines whether an item pair's likelihood has its maximum at rho = ±1.

use crate::numeric::bivariate::{compute_degenerate_probability, compute_tail_probability};

/// Log-likelihoods that differ by less than this are treated as equal.
const LOGLIK_TOLERANCE: f64 = 1e-6;

/// A non-empty cell of the pair's contingency table in one covariate pattern.
pub(super) struct ContingencyCell {
    pub pattern: usize,
    pub count: f64,
    /// The cell's rectangle of the two latent residuals.
    pub bounds: [[f64; 2]; 2],
}

/// The data of a pair whose likelihood is positive at rho = 1 or at rho = -1.
pub(super) struct BoundaryCheck {
    cells: Vec<ContingencyCell>,
    /// The larger of the log-likelihoods at rho = 1 and rho = -1.
    boundary_loglik: f64,
}

impl BoundaryCheck {
    /// `cells` must be sorted by pattern.
    pub fn new(cells: Vec<ContingencyCell>) -> Self {
        let compute_loglik = |sign: f64| {
            let terms =
                cells.iter().map(|cell| cell.count * libm::log(compute_degenerate_probability(cell.bounds, sign)));
            terms.sum::<f64>()
        };
        Self { boundary_loglik: compute_loglik(1.0).max(compute_loglik(-1.0)), cells }
    }

    /// Returns true if the boundary attains the saturated log-likelihood, so that no interior rho can exceed it.
    pub fn is_saturated(&self) -> bool {
        let compute_saturated_loglik = |table: &[ContingencyCell]| {
            let total: f64 = table.iter().map(|cell| cell.count).sum();
            table.iter().map(|cell| cell.count * libm::log(cell.count / total)).sum::<f64>()
        };
        let tables = self.cells.chunk_by(|left, right| left.pattern == right.pattern);
        self.boundary_loglik > tables.map(compute_saturated_loglik).sum::<f64>() - LOGLIK_TOLERANCE
    }

    /// Returns true if the log-likelihood at `rho` exceeds that at the boundary.
    pub fn has_higher_loglik_at(&self, rho: f64) -> bool {
        let terms = self
            .cells
            .iter()
            .map(|cell| cell.count * libm::log(compute_tail_probability(cell.bounds, rho).probability));
        terms.sum::<f64>() > self.boundary_loglik + LOGLIK_TOLERANCE
    }
}
