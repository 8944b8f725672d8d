//! The scaled difference test of two nested models (Satorra 2000).
//!
//! With the unweighted Jacobians G of the general model and R of the restricted one, M = (G'G)⁻¹G'R maps the restricted
//! parameters to the general ones. The test needs the traces of (A⁻¹ − M (M'AM)⁻¹M') B, where A = D'D and B = D'ΓD. That
//! difference equals V (V'AV)⁻¹V' for V = A⁻¹G'G N, where N is a basis of the null space of R'G. N has only one column for
//! each degree of freedom, and is found block by block.

use itertools::{Itertools, izip};
use nalgebra::DMatrix;

use super::information::compute_traces;
use super::sparse::SparseMatrix;
use super::{FitInference, MomentData};
use crate::models::EstimationStatus;
use crate::models::fit_statistics::ScaledChiSquare;
use crate::numeric::linalg::{Cholesky, copy_view, get_column, get_column_mut, stack_rows};
use crate::numeric::simd::add_scaled;

/// An equation is dependent if its pivot does not exceed this multiple of its largest original coefficient.
const MIN_EQUATION_PIVOT: f64 = 1e-12;

impl MomentData {
    /// Tests `restricted` against `general`, in which it is nested.
    pub fn test_difference(
        &self,
        general: &FitInference,
        restricted: &FitInference,
    ) -> Result<ScaledChiSquare, EstimationStatus> {
        let jacobians = general.inverse_information.partition.split_jacobian(&general.fit.build_jacobian());
        let null_space =
            find_tested_directions(general, &jacobians, restricted).ok_or(EstimationStatus::NotIdentified)?;
        let multiply_gram_matrix = |(jacobian, basis): (&SparseMatrix, &DMatrix<f64>)| {
            jacobian.premultiply(&jacobian.premultiply_transpose(&basis.transpose())).transpose()
        };
        let terms = jacobians.iter().zip(&null_space).map(multiply_gram_matrix).collect_vec();
        let contrasts = general.inverse_information.solve_blocks(&terms);
        let products = izip!(&general.gradient_covariances, &contrasts).map(|(left, right)| left * right).collect_vec();
        let [information, covariance] =
            [terms, products].map(|terms| general.inverse_information.compute_inner_products(&contrasts, &terms));
        let inverse = Cholesky::new(&information).ok_or(EstimationStatus::NotIdentified)?.inverse();
        let chi_square = restricted.fit.sum_discrepancies() - general.fit.sum_discrepancies();
        Ok(self.scale_chi_square(chi_square, information.nrows(), compute_traces(&(inverse * covariance))))
    }
}

/// Each block's rows of N. `jacobians` are the blocks of G. Returns `None` if R'G does not have full row rank.
fn find_tested_directions(
    general: &FitInference,
    jacobians: &[SparseMatrix],
    restricted: &FitInference,
) -> Option<Vec<DMatrix<f64>>> {
    let [partition, restricted_partition] = [general, restricted].map(|model| &model.inverse_information.partition);
    let restricted_jacobians = restricted_partition.split_jacobian(&restricted.fit.build_jacobian());
    let (shared_count, equation_count) = (partition.shared.len(), restricted_partition.shared.len());
    // A local restricted parameter gives an equation within its block, which eliminates one local general parameter.
    let (mut bases, mut local_rows) = (Vec::new(), Vec::new());
    let mut shared_rows = DMatrix::zeros(shared_count, equation_count);
    for (block, jacobian, restricted_block, restricted_jacobian) in
        izip!(&partition.blocks, jacobians, &restricted_partition.blocks, &restricted_jacobians)
    {
        let (equations, count) = (jacobian.compute_cross_product(restricted_jacobian), restricted_block.local.len());
        let basis = find_null_space(copy_view(equations.columns_range(..count)), block.local.len())?;
        let (reduced, remaining_count) =
            (basis.transpose() * equations.columns_range(count..), block.local.len() - count);
        local_rows.push(copy_view(reduced.rows_range(..remaining_count)));
        shared_rows += reduced.rows_range(remaining_count..);
        bases.push(basis);
    }
    let equations = stack_rows(&local_rows.iter().chain([&shared_rows]).map(|rows| rows.rows_range(..)).collect_vec());
    let (variable_count, mut first_row) = (equations.nrows(), 0);
    let solutions = find_null_space(equations, variable_count)?;
    let substitute = |basis: DMatrix<f64>| {
        let local_solutions = solutions.rows(first_row, basis.ncols() - shared_count);
        first_row += local_solutions.nrows();
        basis * stack_rows(&[local_solutions, solutions.rows_range(variable_count - shared_count..)])
    };
    Some(bases.into_iter().map(substitute).collect())
}

/// A basis of the vectors that are orthogonal to each column of `equations`, by Gauss-Jordan elimination with partial
/// pivoting among the first `candidate_count` variables. It has one column for each variable that is not a pivot, in order.
fn find_null_space(mut equations: DMatrix<f64>, candidate_count: usize) -> Option<DMatrix<f64>> {
    let (scales, mut pivots) = (equations.column_iter().map(|column| column.amax()).collect_vec(), Vec::new());
    for (index, scale) in scales.into_iter().enumerate() {
        let mut equation = get_column(&equations, index).to_vec();
        let pivot = equation[..candidate_count].iter().position_max_by(|x, y| x.abs().total_cmp(&y.abs()))?;
        let divisor = Some(equation[pivot]).filter(|value| value.abs() > MIN_EQUATION_PIVOT * scale)?;
        equation.iter_mut().for_each(|coefficient| *coefficient /= divisor);
        for other in 0..equations.ncols() {
            let other = get_column_mut(&mut equations, other);
            if other[pivot] != 0.0 {
                let factor = -other[pivot];
                add_scaled(other, factor, &equation);
            }
        }
        get_column_mut(&mut equations, index).copy_from_slice(&equation);
        pivots.push(pivot);
    }
    let mut basis = DMatrix::zeros(equations.nrows(), equations.nrows() - pivots.len());
    for (column, variable) in (0..equations.nrows()).filter(|variable| !pivots.contains(variable)).enumerate() {
        basis[(variable, column)] = 1.0;
        pivots.iter().enumerate().for_each(|(index, &pivot)| basis[(pivot, column)] = -equations[(variable, index)]);
    }
    Some(basis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_space_keeps_the_variables_that_are_not_candidates() {
        // x + 2y + 9z = 0 and x + y + 4z = 0 give x = z and y = −5z.
        let equations = DMatrix::from_column_slice(3, 2, &[1.0, 2.0, 9.0, 1.0, 1.0, 4.0]);
        assert_eq!(find_null_space(equations.clone(), 2).unwrap().as_slice(), [1.0, -5.0, 1.0]);
        assert!(find_null_space(equations, 1).is_none());
    }

    #[test]
    fn null_space_rejects_dependent_equations() {
        assert!(find_null_space(DMatrix::from_column_slice(3, 2, &[0.1, 0.2, 0.7, 0.3, 0.6, 2.1]), 3).is_none());
    }
}
