//! SIMD kernels on slices. Each is compiled for every instruction set and selected at run time.

use pulp::Simd;

pub use super::vector::LANES;
use super::vector::{Vector, VectorSlice, VectorSliceMut, dispatch, for_each_register_block};

/// Runs `closure` with the processor's target features enabled, so that the compiler can auto-vectorise its loops.
/// The features apply only to inlined code, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn run_vectorized<R>(closure: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(closure)
}

/// Hints that `values` will be read soon. It has no effect except on x86-64.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    const CACHE_LINE_BYTES: usize = 64;
    for line in values.chunks(CACHE_LINE_BYTES / size_of::<T>()) {
        #[cfg(target_arch = "x86_64")]
        if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line.as_ptr().cast());
        }
        _ = line;
    }
}

/// Replaces each `x` in `values` by `total * exp(x - max) / sum`, where `sum` is the sum of `exp(x - max)`, and
/// returns `(max, sum)`. `values.len()` must be a multiple of [`LANES`].
#[inline]
pub fn softmax(values: &mut [f64], total: f64) -> (f64, f64) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &mut [f64], total: f64) -> (f64, f64) {
        let values = S::as_mut_simd_f64s(values).0;
        let mut max = Vector::new(simd, values[0]);
        for &value in &values[1..] {
            max = max.max(Vector::new(simd, value));
        }
        let (max, mut sum) = (max.reduce_max(), Vector::zero(simd));
        for value in values.iter_mut() {
            let exponential = (Vector::new(simd, *value) - max).exp::<false>();
            (*value, sum) = (exponential.register, sum + exponential);
        }
        let sum = sum.reduce_sum();
        for value in values {
            *value = (Vector::new(simd, *value) * (total / sum)).register;
        }
        (max, sum)
    }
    dispatch!(kernel(values, total))
}

/// The multiplication that gives positive values a required sum.
#[derive(Clone, Copy)]
pub struct Rescaling {
    factor: f64,
    /// The lower bound of a value, which prevents slow subnormal results.
    min_value: f64,
}

impl Rescaling {
    /// For values whose sum is `sum`, and is to be `total`.
    #[inline(always)]
    pub fn new(sum: f64, total: f64) -> Self {
        Self { factor: total / sum, min_value: 1e-100 * sum }
    }

    #[inline(always)]
    pub(super) fn apply<S: Simd>(self, values: Vector<S>) -> Vector<S> {
        values.max(values.splat(self.min_value)) * self.factor
    }

    /// Rescales `values`, which must fill whole registers.
    #[inline(always)]
    pub fn apply_to_slice<S: Simd>(self, simd: S, values: &mut [f64]) {
        for value in S::as_mut_simd_f64s(values).0 {
            *value = self.apply(Vector::new(simd, *value)).register;
        }
    }
}

macro_rules! define_elementwise {
    ($(#[$doc:meta])* $name:ident, |$x:ident| $body:expr) => {
        $(#[$doc])*
        pub fn $name(values: &mut [f64]) {
            #[inline(always)]
            fn apply<S: Simd>($x: Vector<S>) -> S::f64s {
                $body.register
            }
            #[inline(always)]
            fn kernel<S: Simd>(simd: S, values: &mut [f64]) {
                let (head, tail) = S::as_mut_simd_f64s(values);
                for value in head {
                    *value = apply(Vector::new(simd, *value));
                }
                if !tail.is_empty() {
                    simd.partial_store_f64s(tail, apply(Vector::new(simd, simd.partial_load_f64s(tail))));
                }
            }
            dispatch!(kernel(values))
        }
    };
}

define_elementwise! {
    /// Replaces each `x` by `exp(x)`, with `x` clamped to ±230. Results are bit-identical on all processors.
    exp, |x| x.exp::<true>()
}

define_elementwise! {
    /// Replaces each `x` by `1 / (1 + exp(-x))`. Results are bit-identical on all processors.
    logistic, |x| (1.0 / ((0.0 - x).exp::<true>() + 1.0))
}

/// Computes the dot product of two slices of equal length.
#[inline]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    debug_assert_eq!(left.len(), right.len());
    dispatch!(dot_kernel(left, right))
}

#[inline(always)]
pub(super) fn dot_kernel<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let ((left, left_tail), (right, right_tail)) = (S::as_simd_f64s(left), S::as_simd_f64s(right));
    let ((left_blocks, left_remainder), (right_blocks, right_remainder)) =
        (left.as_chunks::<4>(), right.as_chunks::<4>());
    // Four independent accumulators hide the latency of the multiply-add.
    let mut sums = [simd.splat_f64s(0.0); 4];
    for (left, right) in left_blocks.iter().zip(right_blocks) {
        for index in 0..4 {
            sums[index] = simd.mul_add_e_f64s(left[index], right[index], sums[index]);
        }
    }
    let mut sum = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
    for (&left, &right) in left_remainder.iter().zip(right_remainder) {
        sum = simd.mul_add_e_f64s(left, right, sum);
    }
    if !left_tail.is_empty() {
        sum = simd.mul_add_e_f64s(simd.partial_load_f64s(left_tail), simd.partial_load_f64s(right_tail), sum);
    }
    simd.reduce_sum_f64s(sum)
}

/// Computes `sums[i] -= dot(vector, row i)`, where `rows` is a row-major matrix with `vector.len()` columns.
pub fn subtract_dot_products(sums: &mut [f64], vector: &[f64], rows: &[f64]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, sums: &mut [f64], vector: &[f64], rows: &[f64]) {
        for (sum, row) in sums.iter_mut().zip(rows.chunks_exact(vector.len())) {
            *sum -= dot_kernel(simd, vector, row);
        }
    }
    dispatch!(kernel(sums, vector, rows));
}

/// Computes `sum[i] += factor * values[i]` (BLAS `axpy`).
#[inline]
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    debug_assert_eq!(sum.len(), values.len());
    dispatch!(add_scaled_kernel(sum, factor, values));
}

#[inline(always)]
pub(super) fn add_scaled_kernel<S: Simd>(simd: S, sum: &mut [f64], factor: f64, values: &[f64]) {
    let ((sum, sum_tail), (values, values_tail)) = (S::as_mut_simd_f64s(sum), S::as_simd_f64s(values));
    for (sum, &value) in sum.iter_mut().zip(values) {
        *sum = simd.mul_add_e_f64s(value, simd.splat_f64s(factor), *sum);
    }
    for (sum, value) in sum_tail.iter_mut().zip(values_tail) {
        *sum += factor * value;
    }
}

/// Computes `sums[j] += weights[i] * rows[i * row_stride + j]` for every weight (BLAS `gemv`). `sums.len()` must be a
/// multiple of [`LANES`].
pub fn add_weighted_rows(sums: &mut [f64], weights: &[f64], rows: &[f64], row_stride: usize) {
    dispatch!(add_weighted_rows_kernel(sums, weights.iter().copied(), rows, row_stride));
}

#[inline(always)]
pub(super) fn add_weighted_rows_kernel<S: Simd>(
    simd: S,
    sums: &mut [f64],
    weights: impl Iterator<Item = f64> + Clone,
    rows: &[f64],
    row_stride: usize,
) {
    let (mut sums, rows) = (VectorSliceMut::new(simd, sums), VectorSlice::new(simd, rows));
    for_each_register_block!(sums.as_slice().len(), |start, N| {
        let (mut block, mut offset) = (sums.as_slice().load_block::<N>(start), start);
        for weight in weights.clone() {
            let (row, weight) = (rows.subslice(offset, N), Vector::zero(simd).splat(weight));
            for (register, sum) in block.iter_mut().enumerate() {
                *sum = row.load(register).mul_add(weight, *sum);
            }
            offset += row_stride / S::F64_LANES;
        }
        sums.store_block(start, block);
    }, 10 8 6 4 2 1);
}

/// Computes `sums[i][j] += factors[j] * rows[i][j]`, where `sums` and `rows` are row-major matrices with
/// `factors.len()` columns. That length must be a multiple of [`LANES`].
#[inline]
pub fn add_elementwise_products(sums: &mut [f64], factors: &[f64], rows: &[f64]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, sums: &mut [f64], factors: &[f64], rows: &[f64]) {
        let (mut sums, mut rows) = (S::as_mut_simd_f64s(sums).0, S::as_simd_f64s(rows).0);
        let factors = S::as_simd_f64s(factors).0;
        while let (Some(sums), Some(row)) = (sums.split_off_mut(..factors.len()), rows.split_off(..factors.len())) {
            for ((sum, &factor), &value) in sums.iter_mut().zip(factors).zip(row) {
                *sum = simd.mul_add_e_f64s(factor, value, *sum);
            }
        }
    }
    dispatch!(kernel(sums, factors, rows));
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn elementwise_functions_match_libm(inputs in vec(-200.0..200.0f64, 1..40), scale in 0.0..1.0f64) {
            let inputs: Vec<f64> = inputs.iter().map(|x| x * scale * scale).collect();
            let [exponentials, probabilities] = [exp, logistic].map(|function| {
                let mut values = inputs.clone();
                function(&mut values);
                values
            });
            for (index, &x) in inputs.iter().enumerate() {
                prop_assert!((exponentials[index] / libm::exp(x) - 1.0).abs() < 2e-15);
                prop_assert!((probabilities[index] * (1.0 + libm::exp(-x)) - 1.0).abs() < 2e-15);
            }
        }

        #[test]
        fn slice_kernels_match_scalar_loops(values in vec(-9.0..9.0f64, 800), length in 1..150usize) {
            let (left, rows) = (&values[..length], &values[200..200 + 3 * length]);
            let mut sums = [0.0; 3];
            subtract_dot_products(&mut sums, left, rows);
            for (sum, row) in sums.iter().zip(rows.chunks(length)) {
                let expected: f64 = left.iter().zip(row).map(|(left, right)| left * right).sum();
                prop_assert!((dot(left, row) - expected).abs() < 1e-10 && (sum + expected).abs() < 1e-10);
            }

            let length = length.next_multiple_of(LANES);
            let (mut logits, mut products) = (values[..length].to_vec(), vec![1.0; 3 * length]);
            add_elementwise_products(&mut products, &logits, &values[200..200 + 3 * length]);
            for (index, product) in products.iter().enumerate() {
                prop_assert!((product - 1.0 - logits[index % length] * values[200 + index]).abs() < 1e-12);
            }
            let expected = libm::log(logits.iter().map(|&x| libm::exp(x)).sum());
            let (max, sum) = softmax(&mut logits, 3.0);
            prop_assert!((max + libm::log(sum) - expected).abs() < 1e-12);
            prop_assert!((logits.iter().sum::<f64>() - 3.0).abs() < 1e-12);
        }
    }
}
