//! A row-major matrix that is aligned and padded for SIMD, with kernels that gather and scatter its rows.

use std::ops::{Deref, DerefMut, Range};

use nalgebra::DMatrix;
use pulp::Simd;

use super::simd::Rescaling;
use super::vector::{LANES, Vector, dispatch, for_each_register_block};

/// A row-major matrix whose rows are aligned to cache lines and padded with zeros to a multiple of [`LANES`].
/// It dereferences to the slice of all entries, including the padding.
#[derive(Debug)]
pub struct AlignedMatrix {
    storage: Vec<f64>,
    /// The index of the first aligned element of `storage`.
    offset: usize,
    row_stride: usize,
}

impl AlignedMatrix {
    /// Creates a zero matrix.
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        let row_stride = compute_row_stride(column_count);
        let mut storage = vec![0.0; row_count * row_stride + LANES];
        let offset = find_aligned_offset(&storage);
        storage.truncate(offset + row_count * row_stride);
        Self { storage, offset, row_stride }
    }

    /// Creates a matrix without rows, to which `row_capacity` rows can be appended.
    pub fn with_row_capacity(row_capacity: usize, column_count: usize) -> Self {
        let row_stride = compute_row_stride(column_count);
        let mut storage: Vec<f64> = Vec::with_capacity(row_capacity * row_stride + LANES);
        let offset = find_aligned_offset(&storage);
        storage.resize(offset, 0.0);
        Self { storage, offset, row_stride }
    }

    /// Appends `row_count` rows and returns them. Beyond the capacity, the matrix may lose its alignment.
    #[inline]
    pub fn append_zero_rows(&mut self, row_count: usize) -> &mut [f64] {
        let start = self.storage.len();
        self.storage.resize(start + row_count * self.row_stride, 0.0);
        &mut self.storage[start..]
    }

    /// Keeps the first `row_count` rows.
    pub fn truncate_rows(&mut self, row_count: usize) {
        self.storage.truncate(self.offset + row_count * self.row_stride);
    }

    /// Copies the column-major `matrix`.
    pub fn from_matrix(matrix: &DMatrix<f64>) -> Self {
        let mut copy = Self::zeros(matrix.nrows(), matrix.ncols());
        for (index, row) in matrix.row_iter().enumerate() {
            copy.row_mut(index).iter_mut().zip(&row).for_each(|(entry, value)| *entry = *value);
        }
        copy
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.len() / self.row_stride
    }

    /// The length of a row, including the padding.
    #[inline(always)]
    pub fn row_stride(&self) -> usize {
        self.row_stride
    }

    /// The row at `index`, including the padding.
    #[inline(always)]
    pub fn row(&self, index: usize) -> &[f64] {
        &self.storage[self.offset + index * self.row_stride..][..self.row_stride]
    }

    /// The mutable row at `index`, including the padding.
    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.storage[self.offset + index * self.row_stride..][..self.row_stride]
    }

    /// Returns a transposed copy. The padding columns become rows.
    pub fn transposed(&self) -> Self {
        let mut transpose = Self::zeros(self.row_stride, self.row_count());
        for (first_row, block) in (0..).step_by(LANES).zip(self.chunks(LANES * self.row_stride)) {
            for column in 0..self.row_stride {
                let values = block[column..].iter().step_by(self.row_stride);
                transpose.row_mut(column)[first_row..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(entry, value)| *entry = *value);
            }
        }
        transpose
    }

    /// Computes `output[j] = initial[j] +` the sum of `self[i][first_column + j]` over `i` in `row_indices`.
    /// `output.len()` must be a multiple of [`LANES`].
    #[inline]
    pub fn sum_rows(&self, row_indices: &[u32], first_column: usize, initial: &[f64], output: &mut [f64]) {
        dispatch!(fold_rows_kernel(self, row_indices, first_column, initial, output, false));
    }

    /// [`Self::sum_rows`] with products instead of sums, for use in a kernel. Returns the maximum and the sum of `output`.
    #[inline(always)]
    pub fn multiply_rows<S: Simd>(
        &self,
        simd: S,
        row_indices: &[u32],
        first_column: usize,
        initial: &[f64],
        output: &mut [f64],
    ) -> (f64, f64) {
        fold_rows_kernel(simd, self, row_indices, first_column, initial, output, true)
    }

    /// Computes `self[i][first_column + j] += values[j]` for each `i` in `row_indices`, for use in a kernel.
    /// `values` must fill whole registers.
    #[inline(always)]
    pub fn add_to_rows<S: Simd>(&mut self, simd: S, row_indices: &[u32], first_column: usize, values: &[f64]) {
        self.add_rescaled_to_rows(simd, [row_indices], first_column, values, None);
    }

    /// [`Self::add_to_rows`] for the rows in each of `index_lists`, with `rescaling` applied to the `values`.
    #[inline(always)]
    pub fn add_rescaled_to_rows<S: Simd, const LIST_COUNT: usize>(
        &mut self,
        simd: S,
        index_lists: [&[u32]; LIST_COUNT],
        first_column: usize,
        values: &[f64],
        rescaling: Option<Rescaling>,
    ) {
        let (row_stride, matrix, values) = (self.row_stride, &mut self[first_column..], S::as_simd_f64s(values).0);
        for_each_register_block!(values.len(), |start, N| {
            let matrix = &mut matrix[start * S::F64_LANES..];
            let mut addends: [S::f64s; N] = *values[start..].first_chunk().expect("the block is within `values`");
            if let Some(rescaling) = rescaling {
                for addend in &mut addends {
                    *addend = rescaling.apply(Vector::new(simd, *addend)).register;
                }
            }
            for row_indices in index_lists {
                for &row in row_indices {
                    let destination = S::as_mut_simd_f64s(&mut matrix[locate_block::<S, N>(row, row_stride)]).0;
                    for register in 0..N {
                        destination[register] = simd.add_f64s(destination[register], addends[register]);
                    }
                }
            }
        });
    }
}

fn compute_row_stride(column_count: usize) -> usize {
    column_count.max(1).next_multiple_of(LANES)
}

fn find_aligned_offset(storage: &[f64]) -> usize {
    storage.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES)
}

// A derived `Clone` would copy `offset`, which is wrong for the new allocation.
impl Clone for AlignedMatrix {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.row_count(), self.row_stride);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for AlignedMatrix {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.offset..]
    }
}

impl DerefMut for AlignedMatrix {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.offset..]
    }
}

/// The entries of the first `N` registers of `row`. With 32-bit factors the end cannot overflow, so slicing needs only one
/// bounds check.
#[inline(always)]
fn locate_block<S: Simd, const N: usize>(row: u32, row_stride: usize) -> Range<usize> {
    let start = row as usize * row_stride as u32 as usize;
    start..start + N * S::F64_LANES
}

#[inline(always)]
fn fold_rows_kernel<S: Simd>(
    simd: S,
    matrix: &AlignedMatrix,
    row_indices: &[u32],
    first_column: usize,
    initial: &[f64],
    output: &mut [f64],
    is_product: bool,
) -> (f64, f64) {
    let (mut max, mut sum) = (simd.splat_f64s(0.0), simd.splat_f64s(0.0));
    let (row_stride, matrix) = (matrix.row_stride, &matrix[first_column..]);
    let (initial, output) = (S::as_simd_f64s(initial).0, S::as_mut_simd_f64s(output).0);
    for_each_register_block!(output.len(), |start, N| {
        let mut results: [S::f64s; N] = *initial[start..].first_chunk().expect("`initial` is as long as `output`");
        let matrix = &matrix[start * S::F64_LANES..];
        for &row in row_indices {
            let values = S::as_simd_f64s(&matrix[locate_block::<S, N>(row, row_stride)]).0;
            for register in 0..N {
                let (result, value) = (results[register], values[register]);
                results[register] =
                    if is_product { simd.mul_f64s(result, value) } else { simd.add_f64s(result, value) };
            }
        }
        output[start..][..N].copy_from_slice(&results);
        for result in results {
            (max, sum) = (simd.max_f64s(max, result), simd.add_f64s(sum, result));
        }
    });
    (simd.reduce_max_f64s(max), simd.reduce_sum_f64s(sum))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const COLUMN_COUNT: usize = 160;

    #[inline(always)]
    fn add_from_column_8<S: Simd>(simd: S, matrix: &mut AlignedMatrix, row_indices: &[u32], values: &[f64]) {
        matrix.add_to_rows(simd, row_indices, 8, values);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn row_kernels_match_scalar_loops(
            values in vec(-9.0..9.0f64, 5 * COLUMN_COUNT),
            row_indices in vec(0..5u32, 0..9),
            block_count in 1..20usize,
        ) {
            let entry = |row: usize, column: usize| values[row * COLUMN_COUNT + column];
            let mut matrix = AlignedMatrix::zeros(5, COLUMN_COUNT);
            matrix.copy_from_slice(&values);
            prop_assert_eq!(matrix.transposed().row(block_count)[3], entry(3, block_count));
            let mut sums = vec![0.0; block_count * LANES];
            matrix.sum_rows(&row_indices, 8, &values[..sums.len()], &mut sums);
            dispatch!(add_from_column_8(&mut matrix, &row_indices, &sums));
            let repeat_count = row_indices.iter().filter(|&&row| row == 2).count() as f64;
            for (column, &sum) in sums.iter().enumerate() {
                let terms = row_indices.iter().map(|&row| entry(row as usize, 8 + column));
                prop_assert_eq!(sum, terms.fold(values[column], |sum, term| sum + term));
                prop_assert!((matrix.row(2)[8 + column] - entry(2, 8 + column) - repeat_count * sum).abs() < 1e-10);
            }
        }
    }
}
