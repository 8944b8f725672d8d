//! Solves with a symmetric positive definite matrix that differs from an inverted one in a few rows and columns.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::linalg::{Cholesky, LinearSolver, get_column};
use super::simd::{add_scaled, dot};
use super::vector::{InstructionSet, Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

/// A solver for `[A B; B' C]` under linear constraints on the entries that belong to A, by Schur complements (Golub & Van
/// Loan 2013, section 4.2). A right-hand side with few non-zero entries needs only those columns of `A^-1`.
pub struct UpdatedInverse<'a> {
    /// `A^-1`.
    inverse: &'a DMatrix<f64>,
    /// The index in `[A B; B' C]` of each entry of a right-hand side. Any other entry is zero.
    indices: Vec<usize>,
    projection: ConstraintProjection,
    /// `A^-1 B`, under the constraints.
    solved_border: DMatrix<f64>,
    /// `C - B' A^-1 B`, under the constraints.
    schur_complement: Cholesky,
}

/// Vectors to which a solution must be orthogonal, each with its product with `A^-1`.
pub struct SolvedConstraints(Vec<[Vec<f64>; 2]>);

impl SolvedConstraints {
    /// Each column of `vectors` is a constraint.
    pub fn new(inverse: &DMatrix<f64>, vectors: &DMatrix<f64>) -> Self {
        let columns = vectors.as_slice().chunks(vectors.nrows());
        Self(columns.map(|vector| [vector.to_vec(), multiply_symmetric(inverse, vector)]).collect())
    }

    /// The constraints that delete the rows and columns of A at `indices`.
    pub fn from_indices(inverse: &DMatrix<f64>, indices: &[usize]) -> Self {
        let vectors = DMatrix::from_fn(inverse.nrows(), indices.len(), |row, column| f64::from(row == indices[column]));
        Self::new(inverse, &vectors)
    }

    /// Adds the constraints of `other`.
    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }
}

struct ConstraintProjection {
    constraints: SolvedConstraints,
    /// The products of the constraints under `A^-1`.
    gram_matrix: Cholesky,
}

impl ConstraintProjection {
    fn new(constraints: SolvedConstraints) -> Option<Self> {
        let (pairs, count) = (&constraints.0, constraints.0.len());
        let products = DMatrix::from_fn(count, count, |row, column| dot(&pairs[row][0], &pairs[column][1]));
        Some(Self { gram_matrix: Cholesky::new(&products)?, constraints })
    }

    /// Converts a `solution` with A to the solution under the constraints.
    fn apply(&self, solution: &mut [f64]) {
        let mut multipliers = self.constraints.0.iter().map(|[vector, _]| dot(vector, solution)).collect_vec();
        self.gram_matrix.solve(&mut multipliers);
        for ([_, solved], multiplier) in self.constraints.0.iter().zip(multipliers) {
            add_scaled(solution, -multiplier, solved);
        }
    }
}

impl<'a> UpdatedInverse<'a> {
    /// `border` is the block column `[B; C]`, and `solved_border` is `A^-1 B`. An index that is not in `indices` is
    /// eliminated, like a nuisance parameter. Returns `None` if the result is not positive definite.
    pub fn new(
        inverse: &'a DMatrix<f64>,
        border: &DMatrix<f64>,
        mut solved_border: DMatrix<f64>,
        constraints: SolvedConstraints,
        indices: Vec<usize>,
    ) -> Option<Self> {
        let ((leading_count, added_count), projection) =
            (solved_border.shape(), ConstraintProjection::new(constraints)?);
        solved_border.as_mut_slice().chunks_mut(leading_count).for_each(|column| projection.apply(column));
        let complement = DMatrix::from_fn(added_count, added_count, |row, column| {
            border[(leading_count + row, column)]
                - dot(&get_column(border, row)[..leading_count], get_column(&solved_border, column))
        });
        Some(Self { inverse, indices, projection, solved_border, schur_complement: Cholesky::new(&complement)? })
    }
}

/// Multiplies the symmetric `matrix` by `vector`. It may exceed the cache, so at most half of it is read.
fn multiply_symmetric(matrix: &DMatrix<f64>, vector: &[f64]) -> Vec<f64> {
    let (mut product, non_zero) = (vec![0.0; vector.len()], vector.iter().positions(|&entry| entry != 0.0));
    if 2 * non_zero.clone().count() < vector.len() {
        non_zero.for_each(|index| add_scaled(&mut product, vector[index], get_column(matrix, index)));
        return product;
    }
    dispatch!(add_upper_products(matrix, vector, &mut product));
    product
}

/// Adds `matrix` times `vector` to `product`, from one pass over the upper triangle. Several columns at a time share the
/// accesses to `product`, and their cache misses overlap.
#[inline(always)]
fn add_upper_products<S: InstructionSet>(simd: S, matrix: &DMatrix<f64>, vector: &[f64], product: &mut [f64]) {
    let zero = Vector::zero(simd);
    for_each_register_block!(vector.len(), |first_column, N| {
        let row_count = first_column / S::LANE_COUNT * S::LANE_COUNT;
        let inputs = VectorSlice::new(simd, &vector[..row_count]);
        let (mut columns, mut factors, mut sums) = ([inputs; N], [zero; N], [zero; N]);
        for offset in 0..N {
            columns[offset] = VectorSlice::new(simd, get_column(matrix, first_column + offset)).subslice(0, inputs.len());
            factors[offset] = zero.splat(vector[first_column + offset]);
        }
        let mut outputs = VectorSliceMut::new(simd, &mut product[..row_count]);
        for register in 0..inputs.len() {
            let mut output = zero;
            for offset in 0..N {
                let entries = columns[offset].load(register);
                output = entries.mul_add(factors[offset], output);
                sums[offset] = entries.mul_add(inputs.load(register), sums[offset]);
            }
            outputs.add_at(register, output);
        }
        for (column, sum) in (first_column..).zip(sums) {
            let entries = get_column(matrix, column);
            product[column] += sum.reduce_sum() + entries[column] * vector[column];
            for row in row_count..column {
                product[row] += entries[row] * vector[column];
                product[column] += entries[row] * vector[row];
            }
        }
    }, 4 1);
}

impl LinearSolver for UpdatedInverse<'_> {
    fn solve(&self, vector: &mut [f64]) {
        let leading_count = self.inverse.nrows();
        let mut expanded = vec![0.0; leading_count + self.solved_border.ncols()];
        self.indices.iter().zip(&*vector).for_each(|(&index, &entry)| expanded[index] = entry);
        let (head, tail) = expanded.split_at_mut(leading_count);
        let columns = || self.solved_border.as_slice().chunks(leading_count);
        tail.iter_mut().zip(columns()).for_each(|(entry, column)| *entry -= dot(column, head));
        self.schur_complement.solve(tail);
        head.copy_from_slice(&multiply_symmetric(self.inverse, head));
        self.projection.apply(head);
        tail.iter().zip(columns()).for_each(|(entry, column)| add_scaled(head, -entry, column));
        vector.iter_mut().zip(&self.indices).for_each(|(entry, &index)| *entry = expanded[index]);
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DVector;

    use super::*;
    use crate::numeric::linalg::tests::build_gram_matrix;

    #[test]
    fn symmetric_products_match_nalgebra() {
        for dimension in [1, 3, 4, 9, 23, 40] {
            let matrix = build_gram_matrix(dimension, 50);
            let vector = DVector::from_fn(dimension, |index, _| index as f64 - 2.5);
            let actual = DVector::from(multiply_symmetric(&matrix, vector.as_slice()));
            assert!((actual - &matrix * &vector).amax() < 1e-10, "dimension {dimension}");
        }
    }

    #[test]
    fn solutions_match_the_direct_inverse() {
        let matrix = build_gram_matrix(12, 30);
        for (leading_count, deleted, indices) in [
            (12, vec![], (0..12).collect_vec()),
            (9, vec![], (0..12).rev().collect()),
            (12, vec![3, 7], vec![0, 1, 2, 4, 5, 6, 8, 9, 10, 11]),
            (10, vec![5, 0], vec![11, 2, 3, 10, 7]),
        ] {
            let inverse = matrix.view((0, 0), (leading_count, leading_count)).into_owned().try_inverse().unwrap();
            let border = matrix.columns(leading_count, 12 - leading_count).into_owned();
            let retained = (0..12).filter(|index| !deleted.contains(index)).collect_vec();
            let positions = indices.iter().map(|index| retained.binary_search(index).unwrap()).collect_vec();
            let retained_inverse = matrix.select_rows(&retained).select_columns(&retained).try_inverse().unwrap();
            let mut vector = DVector::from_fn(indices.len(), |index, _| index as f64 - 2.0);
            let expected = retained_inverse.select_rows(&positions).select_columns(&positions) * &vector;
            let solved_border = &inverse * border.rows(0, leading_count);
            UpdatedInverse::new(
                &inverse,
                &border,
                solved_border,
                SolvedConstraints::from_indices(&inverse, &deleted),
                indices,
            )
            .unwrap()
            .solve(vector.as_mut_slice());
            assert!((vector - expected).amax() < 1e-10, "leading count {leading_count}");
        }
    }

    /// The reference solves the system with Lagrange multipliers.
    #[test]
    fn constrained_solutions_match_the_saddle_point_system() {
        let matrix = build_gram_matrix(12, 30);
        let constraints = DMatrix::from_fn(9, 2, |row, column| libm::cos((row * (column + 1)) as f64));
        let mut system = matrix.clone().resize(14, 14, 0.0);
        system.view_mut((12, 0), (2, 9)).copy_from(&constraints.transpose());
        system.fill_upper_triangle_with_lower_triangle();
        let mut vector = DVector::from_fn(12, |index, _| index as f64 - 2.0);
        let expected = system.try_inverse().unwrap().view((0, 0), (12, 12)) * &vector;

        let inverse = matrix.view((0, 0), (9, 9)).into_owned().try_inverse().unwrap();
        let (border, constraints) = (matrix.columns(9, 3).into_owned(), SolvedConstraints::new(&inverse, &constraints));
        let solver =
            UpdatedInverse::new(&inverse, &border, &inverse * border.rows(0, 9), constraints, (0..12).collect());
        solver.unwrap().solve(vector.as_mut_slice());
        assert!((vector - expected).amax() < 1e-10);
    }
}
