//! Block elimination of a symmetric positive definite arrow matrix (Boyd & Vandenberghe 2004, section C.4.2).
//!
//! Its variables are *shared*, or *local* to one block. The entries between different blocks are zero, so the work is
//! linear in the number of blocks.

use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};

use super::linalg::{Cholesky, LinearSolver, get_column_mut};

/// One block's local variables, eliminated from the matrix.
pub struct EliminatedBlock {
    /// Their indices in the matrix.
    indices: Vec<usize>,
    /// The inverse of their diagonal block.
    pub inverse: DMatrix<f64>,
    /// `inverse` times their entries in the shared columns.
    pub regression: DMatrix<f64>,
    /// The transpose of `regression`.
    pub transposed_regression: DMatrix<f64>,
}

/// The inverse of an arrow matrix, in factored form.
pub struct ArrowInverse {
    shared_indices: Vec<usize>,
    /// The blocks, in the order in which they were passed.
    pub blocks: Vec<EliminatedBlock>,
    /// The inverse of the Schur complement, which is the shared variables' part of the whole inverse.
    pub shared_inverse: DMatrix<f64>,
}

impl ArrowInverse {
    /// `shared_matrix` has the entries between the variables at `shared_indices`. Each of `blocks` has the indices of its
    /// local variables, their diagonal block, and their entries in the shared columns. Returns `None` if the matrix is not
    /// positive definite.
    pub fn new(
        shared_indices: Vec<usize>,
        mut shared_matrix: DMatrix<f64>,
        blocks: impl Iterator<Item = (Vec<usize>, [DMatrix<f64>; 2])>,
    ) -> Option<Self> {
        let eliminate_block = |(indices, [local, mixed]): (_, [DMatrix<f64>; 2])| {
            let inverse = Cholesky::new(&local)?.inverse();
            let regression = &inverse * &mixed;
            let transposed_regression = regression.transpose();
            shared_matrix.gemm(-1.0, &transposed_regression, &mixed, 1.0);
            Some(EliminatedBlock { indices, inverse, regression, transposed_regression })
        };
        let blocks = blocks.map(eliminate_block).collect::<Option<_>>()?;
        Some(Self { shared_indices, blocks, shared_inverse: Cholesky::new(&shared_matrix)?.inverse() })
    }
}

impl LinearSolver for ArrowInverse {
    fn solve(&self, vector: &mut [f64]) {
        let gather = |indices: &[usize]| DVector::from_fn(indices.len(), |row, _| vector[indices[row]]);
        let local_parts = self.blocks.iter().map(|block| gather(&block.indices)).collect_vec();
        let mut reduced = gather(&self.shared_indices);
        izip!(&self.blocks, &local_parts).for_each(|(block, part)| reduced.gemv_tr(-1.0, &block.regression, part, 1.0));
        let mut scatter = |indices: &[usize], solution: &DVector<f64>| {
            izip!(indices, solution.as_slice()).for_each(|(&index, &entry)| vector[index] = entry);
        };
        let shared_solution = &self.shared_inverse * reduced;
        scatter(&self.shared_indices, &shared_solution);
        for (block, part) in izip!(&self.blocks, local_parts) {
            scatter(&block.indices, &(&block.inverse * part - block.transposed_regression.tr_mul(&shared_solution)));
        }
    }

    /// The inverse is the blocks' inverses plus Z S⁻¹ Z', where S is the Schur complement. Z has the rows of the identity
    /// for the shared variables, and those of `-regression` for the local ones.
    fn compute_inverse_columns(&self, dimension: usize, indices: &[usize]) -> DMatrix<f64> {
        let mut transposed_factor = DMatrix::zeros(self.shared_indices.len(), dimension);
        self.shared_indices.iter().enumerate().for_each(|(row, &index)| transposed_factor[(row, index)] = 1.0);
        let mut local_positions = vec![None; dimension];
        for block in &self.blocks {
            for (position, &index) in block.indices.iter().enumerate() {
                transposed_factor.set_column(index, &-block.transposed_regression.column(position));
                local_positions[index] = Some((block, position));
            }
        }
        let mut columns =
            transposed_factor.transpose() * (&self.shared_inverse * transposed_factor.select_columns(indices));
        for (column, &index) in indices.iter().enumerate() {
            let Some((block, position)) = local_positions[index] else { continue };
            let entries = get_column_mut(&mut columns, column);
            izip!(&block.indices, &block.inverse.column(position)).for_each(|(&row, entry)| entries[row] += entry);
        }
        columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::linalg::select_entries;
    use crate::numeric::linalg::tests::build_gram_matrix;

    /// The reference is nalgebra's inverse of the whole matrix.
    #[test]
    fn solutions_match_the_dense_inverse() {
        for (shared, blocks) in [
            (vec![7, 0, 3], vec![vec![1, 8], vec![], vec![2, 6, 4], vec![5]]),
            (vec![], vec![vec![0, 1, 2, 3], vec![4, 5, 6, 7, 8]]),
            ((0..9).collect(), vec![]),
        ] {
            let mut matrix = build_gram_matrix(9, 30);
            for [left, right] in blocks.iter().array_combinations() {
                for (&row, &column) in left.iter().cartesian_product(right) {
                    (matrix[(row, column)], matrix[(column, row)]) = (0.0, 0.0);
                }
            }
            let invert = |matrix: &DMatrix<f64>| {
                let select_block = |local: &Vec<usize>| {
                    (local.clone(), [local, &shared].map(|columns| select_entries(matrix, local, columns)))
                };
                let shared_matrix = select_entries(matrix, &shared, &shared);
                ArrowInverse::new(shared.clone(), shared_matrix, blocks.iter().map(select_block))
            };
            assert!(invert(&-&matrix).is_none());
            matrix += DMatrix::identity(9, 9) * matrix.norm();
            let (solver, expected) = (invert(&matrix).unwrap(), matrix.clone().try_inverse().unwrap());
            let indices = [8, 0, 4, 2];
            assert!((solver.compute_inverse_columns(9, &indices) - expected.select_columns(&indices)).amax() < 1e-12);
            let mut vector = DVector::from_fn(9, |index, _| index as f64 - 2.0);
            let expected = expected * &vector;
            solver.solve(vector.as_mut_slice());
            assert!((vector - expected).amax() < 1e-12);
        }
    }
}
