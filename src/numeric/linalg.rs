//! The Cholesky factorisation, and solvers for symmetric positive definite systems.

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView};
use pulp::Simd;
use rayon::prelude::*;

use super::gemm::{Gemm, MatrixView, for_each_row_block};
use super::matrix::AlignedMatrix;
use super::simd::{LANES, add_scaled_kernel, add_weighted_rows_kernel, dot, dot_kernel};
use super::vector::dispatch;

/// The number of rows that are eliminated one by one. Their effect on later rows is a matrix product.
const BLOCK_SIZE: usize = 3 * LANES;

/// The number of rows that are updated together from all earlier rows.
const PANEL_SIZE: usize = 4 * BLOCK_SIZE;

/// A smaller matrix is eliminated on one thread.
const MIN_PARALLEL_DIMENSION: usize = 300;

/// A matrix is treated as singular if a pivot does not exceed this multiple of its original diagonal entry.
const MIN_RELATIVE_PIVOT: f64 = 1e-13;

/// For more than one in this many of its columns, the whole inverse is computed faster.
const MAX_SOLVED_COLUMN_RATIO: usize = 8;

/// A factorised symmetric positive definite matrix A.
pub trait LinearSolver: Sync {
    /// Replaces `vector` by `A^-1 * vector`.
    fn solve(&self, vector: &mut [f64]);

    /// The columns of `A^-1` at `indices`. A has `dimension` rows.
    fn compute_inverse_columns(&self, dimension: usize, indices: &[usize]) -> DMatrix<f64> {
        solve_unit_vectors(self, dimension, indices)
    }
}

fn solve_unit_vectors(solver: &(impl LinearSolver + ?Sized), dimension: usize, indices: &[usize]) -> DMatrix<f64> {
    let mut columns = DMatrix::zeros(dimension, indices.len());
    for (column, &index) in indices.iter().enumerate() {
        columns[(index, column)] = 1.0;
        solver.solve(get_column_mut(&mut columns, column));
    }
    columns
}

/// A blocked Cholesky factorisation A = U'U (Golub & Van Loan 2013, section 4.2).
///
/// nalgebra's is neither blocked nor dispatched to wide registers. `docs/mimic-algorithms.md` compares it with faer.
#[derive(Clone, Debug)]
pub struct Cholesky {
    dimension: usize,
    /// U, with each diagonal entry replaced by its reciprocal. Entries below the diagonal are unspecified.
    upper: AlignedMatrix,
}

impl Cholesky {
    /// Factorises the symmetric `matrix`. Returns `None` if it is not numerically positive definite.
    pub fn new(matrix: &DMatrix<f64>) -> Option<Self> {
        let dimension = matrix.nrows();
        let (mut upper, matrix) = (AlignedMatrix::zeros(dimension, dimension), matrix.as_slice());
        let row_stride = upper.row_stride();
        for row in 0..dimension {
            upper.row_mut(row)[..dimension].copy_from_slice(&matrix[row * dimension..][..dimension]);
        }
        let update_block = |factorized: &[f64], sources: Range<usize>, first_row: usize, block: &mut [f64]| {
            let right = MatrixView::new(factorized, row_stride).submatrix(sources.start, first_row);
            let (inner_dimension, column_count) = (sources.len(), dimension - first_row);
            Gemm { alpha: -1.0, left: right.transposed(), right, inner_dimension, column_count }
                .add_to(&mut block[first_row..], row_stride);
        };
        eliminate_by_blocks(&mut upper, update_block, |first_row, block| {
            dispatch!(factorize_block(
                block,
                row_stride,
                first_row,
                &matrix[first_row * (dimension + 1)..],
                dimension + 1
            ))
        })?;
        Some(Self { dimension, upper })
    }

    /// Computes `A^-1`.
    pub fn inverse(&self) -> DMatrix<f64> {
        // A^-1 = R'R, where R = (U')^-1 is lower triangular.
        let dimension = self.dimension;
        let mut inverse_factor = AlignedMatrix::zeros(dimension, dimension);
        let mut lower = AlignedMatrix::zeros(dimension, dimension);
        let row_stride = inverse_factor.row_stride();
        let update_block = |inverted: &[f64], sources: Range<usize>, first_row: usize, block: &mut [f64]| {
            for first_column in (0..sources.end).step_by(PANEL_SIZE) {
                let first_source = sources.start.max(first_column);
                let update = Gemm {
                    alpha: -1.0,
                    left: self.upper.view().submatrix(first_source, first_row).transposed(),
                    right: MatrixView::new(inverted, row_stride).submatrix(first_source, first_column),
                    inner_dimension: sources.end - first_source,
                    column_count: PANEL_SIZE.min(sources.end - first_column),
                };
                update.add_to(&mut block[first_column..], row_stride);
            }
        };
        eliminate_by_blocks(&mut inverse_factor, update_block, |first_row, block| {
            dispatch!(invert_block(block, row_stride, first_row, &self.upper));
            Some(())
        });
        for_each_row_block(&mut lower, dimension / 6, |first_row, block| {
            let product = Gemm {
                alpha: 1.0,
                left: inverse_factor.view().submatrix(first_row, first_row).transposed(),
                right: inverse_factor.view().submatrix(first_row, 0),
                inner_dimension: dimension - first_row,
                column_count: first_row + block.len() / row_stride,
            };
            product.add_to(block, row_stride);
        });
        mirror_lower_triangle(&lower)
    }

    /// Replaces `vector` by `U^-1 * vector`. Applied to independent standard normal draws, it gives covariance `A^-1`.
    pub fn solve_upper(&self, vector: &mut [f64]) {
        dispatch!(substitute_backward(&self.upper, vector));
    }
}

impl LinearSolver for Cholesky {
    fn solve(&self, vector: &mut [f64]) {
        dispatch!(substitute_forward(&self.upper, vector));
        self.solve_upper(vector);
    }

    fn compute_inverse_columns(&self, dimension: usize, indices: &[usize]) -> DMatrix<f64> {
        match MAX_SOLVED_COLUMN_RATIO * indices.len() > dimension {
            true if indices.iter().copied().eq(0..dimension) => self.inverse(),
            true => self.inverse().select_columns(indices),
            false => solve_unit_vectors(self, dimension, indices),
        }
    }
}

/// Processes the rows of `matrix` in blocks, each of which depends on all earlier rows.
///
/// `update_block(earlier_rows, sources, first_row, block)` applies the finished rows `sources` to a block, and
/// `finish_block(first_row, block)` completes it or stops the elimination.
fn eliminate_by_blocks(
    matrix: &mut AlignedMatrix,
    update_block: impl Fn(&[f64], Range<usize>, usize, &mut [f64]) + Sync,
    finish_block: impl Fn(usize, &mut [f64]) -> Option<()>,
) -> Option<()> {
    let (row_count, row_stride) = (matrix.row_count(), matrix.row_stride());
    for first_row in (0..row_count).step_by(BLOCK_SIZE) {
        let panel_start = first_row - first_row % PANEL_SIZE;
        let panel_end = row_count.min(panel_start + PANEL_SIZE);
        let (earlier_rows, rows) = matrix[..panel_end * row_stride].split_at_mut(first_row * row_stride);
        if first_row == panel_start && first_row > 0 {
            let update_half = |(index, half): (usize, &mut [f64])| {
                update_block(earlier_rows, 0..first_row, first_row + index * PANEL_SIZE / 2, half);
            };
            let min_task_size = if row_count < MIN_PARALLEL_DIMENSION { 2 } else { 1 };
            rows.par_chunks_mut(PANEL_SIZE / 2 * row_stride)
                .enumerate()
                .with_min_len(min_task_size)
                .for_each(update_half);
        }
        let block = &mut rows[..BLOCK_SIZE.min(panel_end - first_row) * row_stride];
        if first_row > panel_start {
            update_block(earlier_rows, panel_start..first_row, first_row, block);
        }
        finish_block(first_row, block)?;
    }
    Some(())
}

/// Factorises the rows in `block`, which start at `first_row`. `diagonal[i * diagonal_stride]` is the original
/// diagonal entry of row `first_row + i`.
#[inline(always)]
fn factorize_block<S: Simd>(
    simd: S,
    block: &mut [f64],
    row_stride: usize,
    first_row: usize,
    diagonal: &[f64],
    diagonal_stride: usize,
) -> Option<()> {
    let mut offset = 0;
    while let Some((earlier_rows, row)) = split_at_row(block, offset, row_stride) {
        let (pivot_index, first_column) = (first_row + offset, (first_row + offset) / LANES * LANES);
        if offset > 0 {
            let multipliers = (0..offset).map(|source| -earlier_rows[source * row_stride + pivot_index]);
            add_weighted_rows_kernel(
                simd,
                &mut row[first_column..],
                multipliers,
                &earlier_rows[first_column..],
                row_stride,
            );
        }
        let pivot = row[pivot_index];
        (pivot > MIN_RELATIVE_PIVOT * diagonal[offset * diagonal_stride].abs()).then_some(())?;
        let scale = pivot.recip().sqrt();
        scale_kernel(simd, &mut row[first_column..], scale);
        (row[pivot_index], offset) = (scale, offset + 1);
    }
    Some(())
}

/// Completes the rows of `(U')^-1` in `block`, which start at `first_row`, by forward substitution.
#[inline(always)]
fn invert_block<S: Simd>(simd: S, block: &mut [f64], row_stride: usize, first_row: usize, upper: &AlignedMatrix) {
    let (factors, mut offset) = (&upper[first_row * row_stride..], 0);
    while let Some((earlier_rows, row)) = split_at_row(block, offset, row_stride) {
        let row_index = first_row + offset;
        let (row, scale) = (&mut row[..(row_index + 1).next_multiple_of(LANES)], upper.row(row_index)[row_index]);
        let multipliers = (0..offset).map(|source| -factors[source * row_stride + row_index]);
        add_weighted_rows_kernel(simd, row, multipliers, earlier_rows, row_stride);
        scale_kernel(simd, row, scale);
        (row[row_index], offset) = (scale, offset + 1);
    }
}

/// The rows of `block` before `index`, and the row at `index` if there is one.
#[inline(always)]
fn split_at_row(block: &mut [f64], index: usize, row_stride: usize) -> Option<(&[f64], &mut [f64])> {
    let (earlier_rows, later_rows) = block.split_at_mut(index * row_stride);
    Some((earlier_rows, later_rows.get_mut(..row_stride)?))
}

/// Multiplies `values`, which must fill whole registers, by `factor`.
#[inline(always)]
fn scale_kernel<S: Simd>(simd: S, values: &mut [f64], factor: f64) {
    for value in S::as_mut_simd_f64s(values).0 {
        *value = simd.mul_f64s(*value, simd.splat_f64s(factor));
    }
}

#[inline(always)]
fn substitute_forward<S: Simd>(simd: S, upper: &AlignedMatrix, vector: &mut [f64]) {
    for index in 0..vector.len() {
        let row = &upper.row(index)[index..vector.len()];
        let solution = vector[index] * row[0];
        vector[index] = solution;
        add_scaled_kernel(simd, &mut vector[index + 1..], -solution, &row[1..]);
    }
}

#[inline(always)]
fn substitute_backward<S: Simd>(simd: S, upper: &AlignedMatrix, vector: &mut [f64]) {
    // A vector load of recent scalar stores stalls store forwarding, so columns before `vector_start` use scalar code.
    for index in (0..vector.len()).rev() {
        let row = &upper.row(index)[..vector.len()];
        let vector_start = (index + 1).next_multiple_of(LANES).min(vector.len());
        let mut residual = if vector_start < row.len() {
            vector[index] - dot_kernel(simd, &row[vector_start..], &vector[vector_start..])
        } else {
            vector[index]
        };
        for column in (index + 1..vector_start).rev() {
            residual -= row[column] * vector[column];
        }
        vector[index] = residual * row[index];
    }
}

/// Computes `vector' * matrix^-1 * vector`, as in a Wald statistic. Returns `None` unless `matrix` is positive
/// definite.
pub fn compute_inverse_quadratic_form(vector: &[f64], matrix: DMatrix<f64>) -> Option<f64> {
    let mut solution = vector.to_vec();
    Cholesky::new(&matrix)?.solve(&mut solution);
    Some(dot(vector, &solution))
}

/// The symmetric square root of a covariance matrix. It is unique, and exists even if the matrix is singular.
pub fn compute_symmetric_root(covariance: DMatrix<f64>) -> DMatrix<f64> {
    let mut eigen = covariance.symmetric_eigen();
    eigen.eigenvalues.apply(|value| *value = value.max(0.0).sqrt());
    eigen.recompose()
}

/// The column of `matrix` at `index`.
pub fn get_column(matrix: &DMatrix<f64>, index: usize) -> &[f64] {
    &matrix.as_slice()[index * matrix.nrows()..][..matrix.nrows()]
}

/// The mutable column of `matrix` at `index`.
pub fn get_column_mut(matrix: &mut DMatrix<f64>, index: usize) -> &mut [f64] {
    let row_count = matrix.nrows();
    &mut matrix.as_mut_slice()[index * row_count..][..row_count]
}

/// The submatrix of `matrix` with these `rows` and `columns`.
pub fn select_entries(matrix: &DMatrix<f64>, rows: &[usize], columns: &[usize]) -> DMatrix<f64> {
    let mut entries = Vec::with_capacity(rows.len() * columns.len());
    for column in columns.iter().map(|&column| get_column(matrix, column)) {
        entries.extend(rows.iter().map(|&row| column[row]));
    }
    DMatrix::from_vec(rows.len(), columns.len(), entries)
}

/// Copies `view`, several times faster than its `into_owned`.
pub fn copy_view(view: DMatrixView<f64>) -> DMatrix<f64> {
    stack_rows(&[view])
}

/// Concatenates `parts`, which must not be empty, vertically.
pub fn stack_rows(parts: &[DMatrixView<f64>]) -> DMatrix<f64> {
    let (row_count, column_count) = (parts.iter().map(|part| part.nrows()).sum(), parts[0].ncols());
    let mut entries = Vec::with_capacity(row_count * column_count);
    for column in 0..column_count {
        for part in parts.iter().filter(|part| !part.is_empty()) {
            entries.extend_from_slice(part.column(column).as_slice());
        }
    }
    DMatrix::from_vec(row_count, column_count, entries)
}

/// Builds the symmetric matrix whose lower triangle is that of `lower`.
pub fn mirror_lower_triangle(lower: &AlignedMatrix) -> DMatrix<f64> {
    let dimension = lower.row_count();
    let mut entries = Vec::with_capacity(dimension * dimension);
    // Each block of rows reads whole cache lines of the later rows.
    let mut transposed_rows = vec![0.0; LANES.min(dimension) * dimension];
    for first_row in (0..dimension).step_by(LANES) {
        for later_row in first_row..dimension {
            let values = &lower.row(later_row)[first_row..first_row + LANES];
            transposed_rows.chunks_exact_mut(dimension).zip(values).for_each(|(row, &value)| row[later_row] = value);
        }
        for (row, transposed_row) in (first_row..dimension).zip(transposed_rows.chunks_exact(dimension)) {
            entries.extend_from_slice(&lower.row(row)[..row]);
            entries.extend_from_slice(&transposed_row[row..]);
        }
    }
    DMatrix::from_vec(dimension, dimension, entries)
}

#[cfg(test)]
pub(super) mod tests {
    use nalgebra::DVector;

    use super::*;

    /// Builds X'X for a deterministic `row_count` by `dimension` matrix X. It is singular if `row_count < dimension`.
    pub fn build_gram_matrix(dimension: usize, row_count: usize) -> DMatrix<f64> {
        let factor = DMatrix::from_fn(row_count, dimension, |row, column| {
            libm::sin((row * row + 3 * column * (row + column)) as f64 + 1.0)
        });
        factor.tr_mul(&factor)
    }

    #[test]
    fn solutions_and_inverses_match_nalgebra() {
        for dimension in [1, 2, 7, 8, 9, 24, 25, 35, 97, 130, 250] {
            let matrix = build_gram_matrix(dimension, 2 * dimension + 3);
            let vector = DVector::from_fn(dimension, |index, _| index as f64 - 2.0);
            let (cholesky, expected_inverse) = (Cholesky::new(&matrix).unwrap(), matrix.clone().try_inverse().unwrap());
            assert!((cholesky.inverse() - &expected_inverse).amax() < 1e-10, "dimension {dimension}");
            let last_column = cholesky.compute_inverse_columns(dimension, &[dimension - 1]);
            assert!((last_column - expected_inverse.column(dimension - 1)).amax() < 1e-10, "dimension {dimension}");
            let mut solution = vector.clone();
            cholesky.solve(solution.as_mut_slice());
            assert!((solution - &expected_inverse * &vector).amax() < 1e-8, "dimension {dimension}");
        }
    }

    #[test]
    fn singular_negative_definite_and_nan_matrices_are_rejected() {
        for matrix in [build_gram_matrix(30, 29), -build_gram_matrix(3, 9), build_gram_matrix(3, 9) * f64::NAN] {
            assert!(Cholesky::new(&matrix).is_none());
        }
    }
}
