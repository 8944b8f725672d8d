//! Sparse Jacobians, in which a row depends on a few parameters.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::numeric::linalg::{get_column, get_column_mut};
use crate::numeric::simd::add_scaled;

/// The number of parameters on which a threshold or a correlation depends in the delta parameterisation.
const TYPICAL_ROW_LENGTH: usize = 5;

/// A matrix in compressed sparse row format. A column may occur more than once in a row, and its values are then added.
pub(super) struct SparseMatrix {
    column_count: usize,
    /// Pairs of a column and a value.
    entries: Vec<(usize, f64)>,
    row_offsets: Vec<usize>,
}

impl SparseMatrix {
    /// Creates a matrix without rows, and with the capacity for `row_capacity` typical rows.
    pub fn with_capacity(row_capacity: usize, column_count: usize) -> Self {
        let mut row_offsets = Vec::with_capacity(row_capacity + 1);
        row_offsets.push(0);
        Self { column_count, entries: Vec::with_capacity(TYPICAL_ROW_LENGTH * row_capacity), row_offsets }
    }

    pub fn row_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) {
        entries.into_iter().for_each(|entry| self.entries.push(entry));
        self.row_offsets.push(self.entries.len());
    }

    pub fn rows(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.row_offsets.array_windows().map(|&[start, end]| &self.entries[start..end])
    }

    /// Copies `rows`, adding each column to the new columns that `map_column` returns for it.
    pub fn select<I: IntoIterator<Item = usize>>(
        &self,
        rows: Range<usize>,
        column_count: usize,
        map_column: impl Fn(usize) -> I,
    ) -> Self {
        let mut selection = Self::with_capacity(rows.len(), column_count);
        let map_entry =
            |&(column, value): &(usize, f64)| map_column(column).into_iter().map(move |target| (target, value));
        self.rows().take(rows.end).skip(rows.start).for_each(|row| selection.push_row(row.iter().flat_map(map_entry)));
        selection
    }

    /// `self' * right`.
    pub fn compute_cross_product(&self, right: &Self) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(self.column_count, right.column_count);
        for (left_row, right_row) in self.rows().zip(right.rows()) {
            for &(column, factor) in right_row {
                let output = get_column_mut(&mut product, column);
                left_row.iter().for_each(|&(row, value)| output[row] += factor * value);
            }
        }
        product
    }

    /// `self' * vector`.
    pub fn sum_weighted_rows(&self, vector: &[f64]) -> DVector<f64> {
        let mut sum = vec![0.0; self.column_count];
        for (row, weight) in self.rows().zip(vector) {
            row.iter().for_each(|&(column, value)| sum[column] += weight * value);
        }
        sum.into()
    }

    /// `dense * self`.
    pub fn premultiply(&self, dense: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(dense.nrows(), self.column_count);
        for (row, column, value) in self.iter_entries() {
            add_scaled(get_column_mut(&mut product, column), value, get_column(dense, row));
        }
        product
    }

    /// `dense * self'`.
    pub fn premultiply_transpose(&self, dense: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(dense.nrows(), self.row_count());
        for (row, column, value) in self.iter_entries() {
            add_scaled(get_column_mut(&mut product, row), value, get_column(dense, column));
        }
        product
    }

    fn iter_entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.rows()
            .enumerate()
            .flat_map(|(row, entries)| entries.iter().map(move |&(column, value)| (row, column, value)))
    }
}
