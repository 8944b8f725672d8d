//! General matrix products (GEMM), in register tiles (Goto & van de Geijn 2008).
//!
//! Most products in this crate are triangular or have a few dozen rows or columns. `docs/mimic-algorithms.md` compares
//! this kernel with the libraries'.

use pulp::Simd;
use rayon::prelude::*;

use super::matrix::AlignedMatrix;
use super::simd::prefetch;
use super::vector::{LANES, dispatch};

/// The block size along the inner dimension, which keeps a panel of the right operand in the L1 cache.
const INNER_BLOCK_SIZE: usize = 128;

/// The number of output rows that are accumulated in registers at once.
const TILE_ROW_COUNT: usize = 6;

/// A product with fewer multiplications than this runs on one thread.
const MIN_PARALLEL_MULTIPLICATIONS: usize = 4_000_000;

/// A strided view of a matrix. The operation that uses it supplies the dimensions.
#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    values: &'a [f64],
    row_stride: usize,
    column_stride: usize,
}

impl<'a> MatrixView<'a> {
    /// Views `values` as a row-major matrix.
    pub fn new(values: &'a [f64], row_stride: usize) -> Self {
        Self { values, row_stride, column_stride: 1 }
    }

    /// Returns the submatrix whose top-left entry is `(row, column)`.
    #[inline(always)]
    pub fn submatrix(self, row: usize, column: usize) -> Self {
        Self { values: &self.values[row * self.row_stride + column * self.column_stride..], ..self }
    }

    /// Returns the transpose, without copying.
    pub fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }
}

impl AlignedMatrix {
    /// Returns a view for use as an operand of a product.
    pub fn view(&self) -> MatrixView<'_> {
        MatrixView::new(self, self.row_stride())
    }

    /// Computes `self += left * right`. `right` must be row-major, with `inner_dimension` rows and at least
    /// `self.row_stride()` columns.
    pub fn add_product(&mut self, left: MatrixView, right: MatrixView, inner_dimension: usize) {
        let row_stride = self.row_stride();
        let product = Gemm { alpha: 1.0, left, right, inner_dimension, column_count: row_stride };
        for_each_row_block(self, inner_dimension, |first_row, block| {
            Gemm { left: left.submatrix(first_row, 0), ..product }.add_to(block, row_stride)
        });
    }

    /// Adds `alpha * operand' * operand` to the lower triangle (BLAS `syrk`). Both matrices must have the same row
    /// stride. Entries above the diagonal are left unspecified.
    pub fn add_cross_products(&mut self, alpha: f64, operand: &AlignedMatrix) {
        self.add_lower_product(alpha, operand.view().transposed(), operand.view(), operand.row_count());
    }

    /// [`Self::add_product`] times `alpha`, for the lower triangle. Entries above the diagonal are left unspecified.
    pub fn add_lower_product(&mut self, alpha: f64, left: MatrixView, right: MatrixView, inner_dimension: usize) {
        let row_stride = self.row_stride();
        for_each_row_block(self, inner_dimension / 2, |first_row, block| {
            let (left, column_count) = (left.submatrix(first_row, 0), first_row + block.len() / row_stride);
            Gemm { alpha, left, right, inner_dimension, column_count }.add_to(block, row_stride);
        });
    }
}

/// Calls `update(first_row, block)` for each block of rows of `output`, in parallel if the work is large enough.
/// The blocks depend only on the dimensions, so the result is independent of the thread count.
pub(super) fn for_each_row_block(
    output: &mut AlignedMatrix,
    multiplications_per_entry: usize,
    update: impl Fn(usize, &mut [f64]) + Sync,
) {
    let rows_per_block = 24 * (output.row_count() / 250).clamp(1, 10);
    let block_length = rows_per_block * output.row_stride();
    let update_block = |(block_index, block): (usize, &mut [f64])| update(block_index * rows_per_block, block);
    if output.len() * multiplications_per_entry < MIN_PARALLEL_MULTIPLICATIONS {
        output.chunks_mut(block_length).enumerate().for_each(update_block);
    } else {
        output.par_chunks_mut(block_length).with_max_len(1).enumerate().for_each(update_block);
    }
}

/// The product `alpha * left * right`.
#[derive(Clone, Copy)]
pub(super) struct Gemm<'a> {
    pub alpha: f64,
    /// The left operand, with any strides.
    pub left: MatrixView<'a>,
    /// The right operand, which must be row-major.
    pub right: MatrixView<'a>,
    /// The number of columns of `left` and of rows of `right`.
    pub inner_dimension: usize,
    /// The number of output columns. It is rounded up to a multiple of [`LANES`], so rows must be padded.
    pub column_count: usize,
}

impl Gemm<'_> {
    /// Adds the product to the row-major matrix `output`, whose length determines the number of rows.
    pub fn add_to(&self, output: &mut [f64], row_stride: usize) {
        let right = self.right;
        assert!(right.column_stride == 1 && row_stride.is_multiple_of(LANES) && right.row_stride.is_multiple_of(LANES));
        if self.inner_dimension > 0 {
            dispatch!(gemm_kernel(self, output, row_stride));
        }
    }
}

#[inline(always)]
fn gemm_kernel<S: Simd>(simd: S, product: &Gemm, output: &mut [f64], row_stride: usize) {
    let (row_count, column_count) = (output.len().div_ceil(row_stride), product.column_count.next_multiple_of(LANES));
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for inner_start in (0..product.inner_dimension).step_by(INNER_BLOCK_SIZE) {
        let inner_dimension = INNER_BLOCK_SIZE.min(product.inner_dimension - inner_start);
        pack_tiles(product.left.submatrix(0, inner_start), row_count, inner_dimension, &mut left);
        let mut column = 0;
        while column < column_count {
            let panel = Panel {
                alpha: product.alpha,
                left: &left,
                right: product.right.submatrix(inner_start, column),
                inner_dimension,
            };
            let output = &mut output[column..];
            // A tile's accumulators and one element of each operand must fit in the register file.
            column += match (S::REGISTER_COUNT, (column_count - column) / S::F64_LANES) {
                (32.., 4 | 7..) => panel.add_to::<S, 4>(simd, &mut right, output, row_stride),
                (32.., 3..) => panel.add_to::<S, 3>(simd, &mut right, output, row_stride),
                (_, 2..) => panel.add_to::<S, 2>(simd, &mut right, output, row_stride),
                _ => panel.add_to::<S, 1>(simd, &mut right, output, row_stride),
            };
        }
    }
}

/// Copies `matrix` to `tiles`: for each [`TILE_ROW_COUNT`] rows, their entries in each column. The other rows of a partial
/// tile are unspecified.
#[inline(always)]
fn pack_tiles(matrix: MatrixView, row_count: usize, column_count: usize, tiles: &mut Vec<[f64; TILE_ROW_COUNT]>) {
    let MatrixView { values, row_stride, column_stride } = matrix;
    tiles.resize(row_count.div_ceil(TILE_ROW_COUNT) * column_count, [0.0; TILE_ROW_COUNT]);
    for (first_row, tile) in (0..).step_by(TILE_ROW_COUNT).zip(tiles.chunks_mut(column_count)) {
        if row_stride == 1 && first_row + TILE_ROW_COUNT <= row_count {
            for (column, entries) in tile.iter_mut().enumerate() {
                entries.copy_from_slice(&values[first_row + column * column_stride..][..TILE_ROW_COUNT]);
            }
            continue;
        }
        for row in 0..TILE_ROW_COUNT.min(row_count - first_row) {
            let row_values = &values[(first_row + row) * row_stride..];
            for (column, entries) in tile.iter_mut().enumerate() {
                entries[row] = row_values[column * column_stride];
            }
        }
    }
}

/// The product of the packed `left` with the first columns of `right`.
struct Panel<'a> {
    alpha: f64,
    left: &'a [[f64; TILE_ROW_COUNT]],
    right: MatrixView<'a>,
    inner_dimension: usize,
}

impl Panel<'_> {
    /// Adds the product to the first `N` registers of every row of `output`, and returns that number of columns.
    #[inline(always)]
    fn add_to<S: Simd, const N: usize>(
        &self,
        simd: S,
        buffer: &mut Vec<S::f64s>,
        output: &mut [f64],
        row_stride: usize,
    ) -> usize {
        let (right, right_stride) = (S::as_simd_f64s(self.right.values).0, self.right.row_stride / S::F64_LANES);
        let (output, output_stride) = (S::as_mut_simd_f64s(output).0, row_stride / S::F64_LANES);
        buffer.resize(self.inner_dimension * N, simd.splat_f64s(0.0));
        let packed_right = buffer.as_chunks_mut::<N>().0;
        for (inner, row) in packed_right.iter_mut().enumerate() {
            let later;
            (*row, later) = right[inner * right_stride..]
                .split_first_chunk()
                .map(|(row, later)| (*row, later))
                .expect("the right operand's rows are padded");
            // The processor does not predict the next panel.
            prefetch(later.get(N..=N).unwrap_or_default());
        }
        for (left, output) in
            self.left.chunks(self.inner_dimension).zip(output.chunks_mut(TILE_ROW_COUNT * output_stride))
        {
            let mut tile = [[simd.splat_f64s(0.0); N]; TILE_ROW_COUNT];
            // With a bounds check in this loop, the compiler loads all operands first and spills the accumulators.
            for (left_column, right_row) in left.iter().zip(&*packed_right) {
                for row in 0..TILE_ROW_COUNT {
                    let left_entry = simd.splat_f64s(left_column[row]);
                    for register in 0..N {
                        tile[row][register] = simd.mul_add_e_f64s(left_entry, right_row[register], tile[row][register]);
                    }
                }
            }
            for (row, tile_row) in tile.into_iter().enumerate() {
                if let Some(output) = output.get_mut(row * output_stride..row * output_stride + N) {
                    for register in 0..N {
                        output[register] =
                            simd.mul_add_e_f64s(tile_row[register], simd.splat_f64s(self.alpha), output[register]);
                    }
                }
            }
        }
        N * S::F64_LANES
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use nalgebra::DMatrix;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::numeric::linalg::mirror_lower_triangle;
    use crate::numeric::vector::SCALAR;

    /// Builds the same deterministic matrix in both representations.
    fn build_operand(row_count: usize, column_count: usize) -> (AlignedMatrix, DMatrix<f64>) {
        let reference = DMatrix::from_fn(row_count, column_count, |i, j| libm::sin((i * 7 + j * j) as f64));
        let mut aligned = AlignedMatrix::zeros(row_count, column_count);
        iproduct!(0..row_count, 0..column_count).for_each(|(i, j)| aligned.row_mut(i)[j] = reference[(i, j)]);
        (aligned, reference)
    }

    /// A wide output has larger row blocks than the property test reaches.
    #[test]
    fn wide_cross_products_match_nalgebra() {
        let column_count = 1003;
        let (operand, reference) = build_operand(5, column_count);
        let mut lower = AlignedMatrix::zeros(column_count, column_count);
        lower.add_cross_products(1.0, &operand);
        assert!((mirror_lower_triangle(&lower) - reference.tr_mul(&reference)).amax() < 1e-12);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn products_match_nalgebra(
            row_count in 1..70usize,
            inner_dimension in 1..300usize,
            column_count in 1..90usize,
        ) {
            let (left, reference_left) = build_operand(row_count, inner_dimension);
            let (right, reference_right) = build_operand(inner_dimension, column_count);
            let (mut output, initial_output) = build_operand(row_count, column_count);
            let mut scalar_output = output.clone();
            output.add_product(left.view(), right.view(), inner_dimension);
            // The scalar instruction set has fewer registers, so it covers other tile shapes.
            let product = Gemm { alpha: 1.0, left: left.view(), right: right.view(), inner_dimension, column_count };
            gemm_kernel(SCALAR, &product, &mut scalar_output, output.row_stride());
            let expected = initial_output + reference_left * &reference_right;
            for (i, j) in iproduct!(0..row_count, 0..column_count) {
                let errors = [&output, &scalar_output].map(|actual| (actual.row(i)[j] - expected[(i, j)]).abs());
                prop_assert!(errors[0] + errors[1] < 1e-11);
            }

            let mut lower = AlignedMatrix::zeros(column_count, column_count);
            lower.add_cross_products(-2.0, &right);
            let expected = reference_right.tr_mul(&reference_right) * -2.0;
            for (i, j) in iproduct!(0..column_count, 0..column_count).filter(|(i, j)| j <= i) {
                prop_assert!((lower.row(i)[j] - expected[(i, j)]).abs() < 1e-10);
            }
        }
    }
}
