//! The quadrature nodes of one group: the trapezoidal rule after a smooth change of variable, which concentrates the
//! nodes where the test is informative.
//!
//! The integration error is of order exp(-2 pi^2 (SD / spacing)^2) for a posterior, and of order
//! exp(-2 pi^2 / (slope * spacing)) for a logistic curve. The grid is refined until both are negligible.

use std::sync::Arc;

use itertools::Itertools;

use crate::numeric::simd::LANES;

/// The mass of the modal node of a normal posterior whose SD is slightly larger than the spacing.
const MAX_NODE_MASS: f64 = 0.36;
/// The maximum of slope * spacing.
const MAX_LOGIT_SPACING: f64 = 1.0;
/// A refined grid targets this fraction of both limits, so that small steps do not need another refinement.
const REFINEMENT_FACTOR: f64 = 0.85;
/// The maximum ratio of two spacings. It makes repeated refinement reach a narrow posterior at any theta.
const MAX_SPACING_RATIO: f64 = 8.0;
/// The nodes are concentrated where the test information exceeds this fraction of its maximum.
const MIN_RELATIVE_INFORMATION: f64 = 0.4;
const MAX_NODE_COUNT: usize = 4096;

/// The node of a point mass at the floor. An item with a slope of 0.2 is within exp(-20) of its lower asymptote there.
pub(crate) const FLOOR_THETA: f64 = -100.0;

#[derive(Clone, Debug)]
pub(super) struct QuadratureGrid {
    /// The nodes. Their number is a multiple of [`LANES`].
    pub theta: Arc<[f64]>,
    /// The spacing at each node, which is its quadrature weight; 1 at a floor.
    pub spacings: Arc<[f64]>,
    /// Whether the first node is [`FLOOR_THETA`].
    pub has_floor: bool,
    density: NodeDensity,
    /// The range that the nodes must cover. Their padding extends it.
    range: [f64; 2],
}

/// The number of nodes per unit of theta: `base + (peak - base) sech²((theta - center) / width)`.
#[derive(Clone, Copy, Debug)]
struct NodeDensity {
    base: f64,
    peak: f64,
    center: f64,
    width: f64,
}

impl NodeDensity {
    /// The number of nodes from `center` to `theta`, and its derivative, the density.
    fn count_nodes(self, theta: f64) -> (f64, f64) {
        let (tanh, excess) = (libm::tanh((theta - self.center) / self.width), self.peak - self.base);
        (self.base * (theta - self.center) + excess * self.width * tanh, self.base + excess * (1.0 - tanh * tanh))
    }

    /// Inverts [`Self::count_nodes`] by Newton's method, which converges monotonically from a `start` between `center`
    /// and the solution. Returns theta and the spacing there.
    fn locate_node(self, node: f64, start: f64) -> (f64, f64) {
        let mut theta = start;
        loop {
            let (count, density) = self.count_nodes(theta);
            if (node - count).abs() < 1e-11 {
                return (theta, density.recip());
            }
            theta += (node - count) / density;
        }
    }
}

/// Measures of how well a grid resolves the posteriors.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct QuadratureDiagnostics {
    /// The largest probability of one node in any posterior.
    pub max_node_mass: f64,
    /// Whether any posterior is non-negligible at the first node, and at the last node.
    pub is_truncated: [bool; 2],
}

impl QuadratureDiagnostics {
    pub fn merge(self, other: Self) -> Self {
        Self {
            max_node_mass: self.max_node_mass.max(other.max_node_mass),
            is_truncated: [0, 1].map(|end| self.is_truncated[end] || other.is_truncated[end]),
        }
    }
}

impl QuadratureGrid {
    /// A grid that covers `low..=high`; `None` if it needs too many nodes.
    fn from_range(low: f64, high: f64, density: NodeDensity, has_floor: bool) -> Option<Self> {
        let [first, last] = [low, high].map(|theta| density.count_nodes(theta).0);
        ((last - first).ceil() < MAX_NODE_COUNT as f64).then(|| {
            let floor_count = usize::from(has_floor);
            let node_count = ((last - first).ceil() as usize + 1 + floor_count).next_multiple_of(LANES) - floor_count;
            let counts = (0..node_count).map(|node| 0.5 * (first + last - (node_count - 1) as f64) + node as f64);
            let locate_outwards = |previous: &mut f64, count: f64| {
                let (theta, spacing) = density.locate_node(count, *previous);
                *previous = theta;
                Some((theta, spacing))
            };
            let below = counts.clone().filter(|&count| count < 0.0).rev().scan(density.center, locate_outwards);
            let mut nodes: Vec<_> = below.chain(has_floor.then_some((FLOOR_THETA, 1.0))).collect();
            nodes.reverse();
            nodes.extend(counts.filter(|&count| count >= 0.0).scan(density.center, locate_outwards));
            let (theta, spacings): (Vec<f64>, Vec<f64>) = nodes.into_iter().unzip();
            Self { theta: theta.into(), spacings: spacings.into(), has_floor, density, range: [low, high] }
        })
    }

    /// The initial, equally spaced grid for a latent distribution with this `mean` and `sd`.
    pub fn new(mean: f64, sd: f64, has_floor: bool) -> Self {
        let base = 1.0 / (0.3 * sd);
        let density = NodeDensity { base, peak: base, center: mean, width: sd };
        Self::from_range(mean - 7.0 * sd, mean + 7.0 * sd, density, has_floor).expect("the initial grid is small")
    }

    /// This grid with or without a floor.
    pub fn with_floor(&self, has_floor: bool) -> Self {
        Self::from_range(self.range[0], self.range[1], self.density, has_floor)
            .expect("the number of nodes is unchanged")
    }

    /// The first and the last node, excluding a floor.
    pub fn bounds(&self) -> [f64; 2] {
        [self.theta[usize::from(self.has_floor)], self.theta[self.theta.len() - 1]]
    }

    /// Whether the grid resolves the posteriors, and a logistic curve with `max_slope` at any theta.
    pub fn is_adequate(&self, diagnostics: QuadratureDiagnostics, max_slope: f64) -> bool {
        diagnostics.max_node_mass <= MAX_NODE_MASS
            && diagnostics.is_truncated == [false; 2]
            && max_slope <= MAX_LOGIT_SPACING * self.density.base
    }

    /// A finer or wider grid for a latent distribution with this `sd`; `None` if it needs too many nodes.
    /// `information` is the test information at each node.
    pub fn refine(
        &self,
        diagnostics: QuadratureDiagnostics,
        max_slope: f64,
        sd: f64,
        information: &[f64],
    ) -> Option<Self> {
        let min_information = MIN_RELATIVE_INFORMATION * information.iter().copied().fold(0.0, f64::max);
        let nodes = self.theta.iter().zip(information).skip(usize::from(self.has_floor));
        let informative_nodes = nodes.filter(|&(_, &information)| information >= min_information);
        let (start, end) = informative_nodes.map(|(&theta, _)| theta).minmax().into_option()?;
        let peak = self.density.peak * (diagnostics.max_node_mass / (REFINEMENT_FACTOR * MAX_NODE_MASS)).max(1.0);
        let base =
            self.density.base.max(max_slope / (REFINEMENT_FACTOR * MAX_LOGIT_SPACING)).max(peak / MAX_SPACING_RATIO);
        // The change of variable must be smooth on the scale of the widest spacing.
        let width = (0.6 * (end - start)).max(MAX_SPACING_RATIO / base);
        let density = NodeDensity { base, peak: peak.max(base), center: 0.5 * (start + end), width };
        let extensions = diagnostics.is_truncated.map(|is_truncated| if is_truncated { 1.5 * sd } else { 0.0 });
        Self::from_range(self.range[0] - extensions[0], self.range[1] + extensions[1], density, self.has_floor)
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::numeric::distributions::normal_pdf;

    #[test]
    fn refined_grid_integrates_a_normal_density_that_it_resolves() {
        let initial = QuadratureGrid::new(0.0, 1.0, false);
        let information = initial.theta.iter().map(|theta| normal_pdf(theta - 1.0)).collect_vec();
        let diagnostics = QuadratureDiagnostics { max_node_mass: 1.0, is_truncated: [false; 2] };
        let grid = initial.refine(diagnostics, 2.0, 1.0, &information).unwrap();
        let information = grid.theta.iter().map(|theta| normal_pdf(theta - 1.0)).collect_vec();
        let grid = grid.refine(diagnostics, 2.0, 1.0, &information).unwrap();
        assert!(
            grid.spacings.iter().copied().fold(0.0, f64::max) > 4.0 * grid.spacings.iter().copied().fold(1.0, f64::min)
        );
        for (&mean, spacing) in grid.theta.iter().zip(&*grid.spacings).filter(|(theta, _)| theta.abs() < 4.0) {
            let sd = spacing * normal_pdf(0.0) / MAX_NODE_MASS;
            let nodes = grid.theta.iter().zip(&*grid.spacings);
            let integral: f64 = nodes.map(|(theta, spacing)| spacing * normal_pdf((theta - mean) / sd) / sd).sum();
            // A logistic curve at the largest permitted spacing has this error.
            let max_error = 2.0 * libm::exp(-2.0 * PI * PI / MAX_LOGIT_SPACING);
            assert!((integral - 1.0).abs() < max_error, "the integral is {integral} for the mean {mean}");
        }
    }
}
