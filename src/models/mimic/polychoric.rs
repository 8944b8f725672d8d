//! Two-step estimation of residual polychoric correlations, given the probit estimates (Olsson 1979; Muthén 1984).
//!
//! One item is paired with one later item per SIMD lane, and all lanes iterate together.

use super::boundary::BoundaryCheck;
use super::correlation_search::{CorrelationSearch, STEP_TOLERANCE};
use super::initial_correlation::compute_initial_correlations;
use super::marginals::PackedMarginals;
use super::pair_likelihood::{PairLikelihood, TAIL_PROBABILITY};
use super::pair_tables::{PairTables, TableTotals};
use super::probit::UnivariateProbit;
use super::sample::SortedSample;
use super::spec::EmptyCells;
use crate::numeric::bivariate::MAX_CORRELATION;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::LANES;
use crate::numeric::vector::{InstructionSet, Vector, dispatch};

const MAX_ITERATIONS: usize = 200;

/// After a step shorter than this, the next iteration is likely to be the last, so it computes the influence terms.
const NEAR_CONVERGENCE_STEP: f64 = 2.5e-3;

/// The result of estimating one item pair's correlation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PolychoricCorrelation {
    /// The likelihood has an interior maximum.
    Estimated {
        /// The correlation.
        rho: f64,
        /// The sampling variance of `rho`.
        variance: f64,
    },
    /// The maximum is at rho = ±1, for example because a cell of a two-by-two table is empty.
    Boundary,
    /// No person responded to both items.
    Unobserved,
}

/// The results for the pairs of one item with all later items.
pub(super) struct ItemPairEstimates {
    pub correlations: Vec<PolychoricCorrelation>,
    /// One person's influence on the correlation, divided by its variance. The rows are the cells of
    /// [`PairTables::counts`], and the columns are the second items.
    pub weighted_influences: AlignedMatrix,
}

/// Estimates the correlations of `item` with all later items.
pub(super) fn estimate_correlations(
    sample: &SortedSample,
    probits: &[UnivariateProbit],
    marginals: &PackedMarginals,
    item: usize,
    empty_cells: EmptyCells,
) -> ItemPairEstimates {
    dispatch!(estimate_correlations_kernel(sample, probits, marginals, item, empty_cells))
}

#[inline(always)]
fn estimate_correlations_kernel<S: InstructionSet>(
    simd: S,
    sample: &SortedSample,
    probits: &[UnivariateProbit],
    marginals: &PackedMarginals,
    row_item: usize,
    empty_cells: EmptyCells,
) -> ItemPairEstimates {
    let patterns = marginals.patterns.iter().enumerate();
    let cell_count =
        patterns.map(|(pattern, ranges)| probits[row_item].category_range(pattern).len() * ranges.slots.len()).sum();
    let mut estimates = ItemPairEstimates {
        correlations: Vec::with_capacity(probits.len() - row_item),
        weighted_influences: AlignedMatrix::zeros(cell_count, probits.len()),
    };
    let counts = vec![Vector::zero(simd); cell_count];
    let mut tables = PairTables { simd, sample, probits, marginals, row_item, first_column_item: 0, counts };
    let mut likelihood = PairLikelihood::new(&tables);
    for first_column_item in ((row_item + 1) / S::LANE_COUNT * S::LANE_COUNT..probits.len()).step_by(S::LANE_COUNT) {
        tables.first_column_item = first_column_item;
        estimate_lanes(&mut likelihood, &mut tables, empty_cells, &mut estimates);
    }
    estimates
}

/// Estimates the correlation in each active lane of `tables`, and appends the results to `estimates`.
#[inline(always)]
fn estimate_lanes<S: InstructionSet>(
    likelihood: &mut PairLikelihood<S>,
    tables: &mut PairTables<S>,
    empty_cells: EmptyCells,
    estimates: &mut ItemPairEstimates,
) {
    let (TableTotals { complete_count, incompatible_count }, simd) = (tables.compute_counts(), tables.simd);
    let (mut is_active, mut boundary_possible, mut boundary_checks) = ([0.0; LANES], [0.0; LANES], Vec::new());
    let mut observed_counts = (empty_cells == EmptyCells::HalfCount).then(|| tables.counts.clone());
    for lane in tables.active_lanes() {
        let is_observed = complete_count[lane] > 0.0;
        let is_filled = is_observed && observed_counts.is_some() && tables.fill_empty_cells(lane);
        let check =
            (is_observed && !is_filled && incompatible_count[lane] == 0.0).then(|| tables.build_boundary_check(lane));
        is_active[lane] = f64::from(is_observed && !check.as_ref().is_some_and(BoundaryCheck::is_saturated));
        if let Some(check) = check.filter(|_| is_active[lane] > 0.0) {
            boundary_possible[lane] = 1.0;
            boundary_checks.push((lane, check));
        }
    }

    let mut search = CorrelationSearch::new(
        compute_initial_correlations(tables),
        Vector::load(simd, &is_active, 0),
        Vector::load(simd, &boundary_possible, 0),
    );
    let (mut with_influence, mut use_tail_integration, mut iteration) = (false, false, 0);
    let mut is_converged = false;
    let score_square_sum = loop {
        likelihood.set_correlation(search.rho);
        let derivatives = if use_tail_integration {
            likelihood.compute_derivatives::<true>(tables, Some(&search.rho.to_array()))
        } else if with_influence {
            likelihood.compute_derivatives::<true>(tables, None)
        } else {
            likelihood.compute_derivatives::<false>(tables, None)
        };
        if !use_tail_integration && (TAIL_PROBABILITY - derivatives.min_probability).reduce_max() > 0.0 {
            use_tail_integration = true;
            continue;
        }
        if is_converged {
            break derivatives.score_square_sum;
        }
        let max_step = search.take_step(derivatives.score, derivatives.information, derivatives.d_information);
        if with_influence && (max_step < STEP_TOLERANCE || iteration > MAX_ITERATIONS) {
            // An added count is no person, so a last pass computes the influence function without it.
            let Some(counts) = observed_counts.take() else { break derivatives.score_square_sum };
            (tables.counts, is_converged) = (counts, true);
            continue;
        }
        with_influence = max_step < NEAR_CONVERGENCE_STEP || iteration >= MAX_ITERATIONS;
        iteration += 1;
    };

    let (rho, is_interior) = (search.estimate.to_array(), MAX_CORRELATION - 1e-5 - search.estimate.abs());
    let mut is_estimated = Vector::load(simd, &is_active, 0).mask_or(is_interior, 0.0).to_array();
    for (lane, check) in boundary_checks {
        is_estimated[lane] = f64::from(is_estimated[lane] > 0.0 && check.has_higher_loglik_at(rho[lane]));
    }
    let (mask, output) = (Vector::load(simd, &is_estimated, 0), &mut estimates.weighted_influences);
    let variances = likelihood.write_weighted_influences(tables, score_square_sum, mask, output).to_array();
    for lane in tables.active_lanes() {
        estimates.correlations.push(if is_estimated[lane] > 0.0 {
            PolychoricCorrelation::Estimated { rho: rho[lane], variance: variances[lane] }
        } else if complete_count[lane] > 0.0 {
            PolychoricCorrelation::Boundary
        } else {
            PolychoricCorrelation::Unobserved
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Item, Responses};
    use crate::numeric::vector::SCALAR;
    use crate::simulate::{Design, draw};

    #[test]
    fn finds_interior_maximum_slightly_above_the_boundary_likelihood() {
        let codes = ["0000001010010100", "1110100001100000"].concat().bytes().map(|digit| digit - b'0').collect();
        let items = ["x", "y"].map(|name| Item { name: name.into(), categories: vec!["0".into(), "1".into()] });
        let age = vec![
            50.22, 50.13, 54.36, 52.57, 54.97, 56.11, 58.60, 59.50, 55.00, 54.43, 52.57, 59.86, 59.23, 52.82, 52.05,
            51.93,
        ];
        let group = (0..16).map(|person| f64::from(person >= 8)).collect();
        let sample = SortedSample::new(&Responses::new(items, 16, codes), &[group, age], None);
        let probits = [0, 1].map(|item| UnivariateProbit::new(&sample, item, 2).unwrap());
        let marginals = PackedMarginals::new(&sample, &probits);
        let actual = estimate_correlations(&sample, &probits, &marginals, 0, EmptyCells::Unchanged).correlations[0];
        // Reference: SciPy's `quad` and `minimize_scalar`. The log-likelihood exceeds that at rho = -1 by 0.00003.
        assert!(
            matches!(actual, PolychoricCorrelation::Estimated { rho, .. } if (rho + 0.940_638).abs() < 1e-5),
            "{actual:?}"
        );
    }

    #[test]
    fn half_count_matches_lavaan() {
        let codes =
            [[0; 3], [1; 3]].concat().into_iter().chain([0, 0, 0, 0, 0, 1]).flat_map(|code| [code; 10]).collect();
        let items = ["x", "y"].map(|name| Item { name: name.into(), categories: vec!["0".into(), "1".into()] });
        let sample = SortedSample::new(&Responses::new(items, 60, codes), &[], None);
        let probits = [0, 1].map(|item| UnivariateProbit::new(&sample, item, 2).unwrap());
        let marginals = PackedMarginals::new(&sample, &probits);
        let [unchanged, filled] = [EmptyCells::Unchanged, EmptyCells::HalfCount]
            .map(|empty_cells| estimate_correlations(&sample, &probits, &marginals, 0, empty_cells).correlations[0]);
        assert_eq!(unchanged, PolychoricCorrelation::Boundary);
        // lavaan 0.7-2: lavCor(ordered = TRUE, zero.add = c(0.5, 0.5), zero.keep.margins = FALSE)
        assert!(
            matches!(filled, PolychoricCorrelation::Estimated { rho, .. } if (rho - 0.781_932).abs() < 1e-5),
            "{filled:?}"
        );
    }

    #[test]
    fn simd_and_scalar_influences_agree() {
        let responses = draw(&Design::example(17, 150), 1, 1).responses;
        let sample = SortedSample::new(&responses, &[(0..300).map(|person| f64::from(person >= 150)).collect()], None);
        let probits: Vec<_> = (0..17).map(|item| UnivariateProbit::new(&sample, item, 3).unwrap()).collect();
        let marginals = PackedMarginals::new(&sample, &probits);
        for item in 0..16 {
            let simd =
                estimate_correlations(&sample, &probits, &marginals, item, EmptyCells::Unchanged).weighted_influences;
            let scalar =
                estimate_correlations_kernel(SCALAR, &sample, &probits, &marginals, item, EmptyCells::Unchanged)
                    .weighted_influences;
            assert!(simd.iter().any(|influence| influence.abs() > 0.1));
            assert!(simd.iter().zip(&*scalar).all(|(simd, scalar)| (simd - scalar).abs() < 1e-10));
        }
    }
}
