//! The interface between the estimator and one group's latent distribution.

/// The conditions under which a grid integrates a density, beyond those that the posteriors show.
#[derive(Clone, Copy, Debug)]
pub(super) struct GridRequirement {
    /// The range of theta outside which the density is negligible.
    pub support: [f64; 2],
    /// The reciprocal of the largest spacing that resolves the density.
    pub effective_slope: f64,
}

/// One group's latent density and its derivatives. `values` is always the mean, the SD and then any shape parameters.
pub(super) trait LatentDensity {
    /// The number of shape parameters, which are estimated in every group.
    fn shape_count(&self) -> usize;

    /// The mean and the SD of the normal prior of the shape parameter at `index`. The mean is also its initial value.
    fn get_shape_prior(&self, index: usize) -> (f64, f64);

    fn parameter_count(&self) -> usize {
        2 + self.shape_count()
    }

    /// Whether the density is log-concave for all values. Enables node windows.
    fn is_log_concave(&self) -> bool;

    /// `None` if the posteriors suffice to adapt the grid.
    fn compute_grid_requirement(&self, values: &[f64]) -> Option<GridRequirement>;

    /// Writes the logarithm of the density times `spacing`, at each node.
    fn write_log_weights(&self, values: &[f64], theta: &[f64], spacing: f64, output: &mut [f64]);

    /// The derivatives of the log-density, with one row per node and one column per parameter.
    fn compute_scores(&self, values: &[f64], theta: &[f64]) -> Vec<f64>;

    /// For each node, its count times the negative Hessian of the log-density, as a lower triangle packed by rows. The
    /// variables are the parameters and then theta. The row of theta enters only the approximate information, and may
    /// omit terms whose expectation is zero.
    fn compute_curvatures(&self, values: &[f64], theta: &[f64], counts: &[f64]) -> Vec<f64>;

    /// Nodes and weights for expectations over the distribution. The weights sum to one.
    fn build_quadrature(&self, values: &[f64]) -> (Vec<f64>, Vec<f64>);
}

/// The number of entries in the lower triangle of a square matrix with `row_count` rows.
pub(super) const fn count_triangle_entries(row_count: usize) -> usize {
    row_count * (row_count + 1) / 2
}
