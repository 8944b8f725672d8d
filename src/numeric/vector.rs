//! The SIMD abstraction: a register type with arithmetic operators, and run-time instruction set selection.
//!
//! A kernel is a function that is generic over [`InstructionSet`] and is called through [`dispatch`]. Target features
//! apply only to code that is inlined into that call. A kernel and everything that it calls must therefore be
//! `#[inline(always)]`. Prefer a loop to a closure that operates on a [`Vector`], which may not be inlined.

use std::ops::{Add, Div, Mul, Sub};

use pulp::Simd;

/// The number of `f64` lanes in the widest supported register. Row kernels require lengths that are multiples of it.
pub const LANES: usize = 8;

/// A token that proves that the processor supports a SIMD instruction set. [`dispatch`] supplies it.
pub(crate) trait InstructionSet: Simd {
    /// The number of `f64` lanes in a [`Vector`]. It divides [`LANES`].
    const LANE_COUNT: usize = Self::F64_LANES;
}

impl<S: Simd> InstructionSet for S {}

/// The single-lane fallback instruction set, which tests compare with the detected one.
#[cfg(test)]
pub(crate) const SCALAR: pulp::Scalar = pulp::Scalar;

/// Calls `kernel(simd, arguments..)`, where `simd` is the widest [`InstructionSet`] that the processor supports.
macro_rules! dispatch {
    ($kernel:ident($($argument:expr),*)) => {
        match pulp::Arch::new() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => $crate::numeric::vector::dispatch!(@call simd, $kernel($($argument),*)),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => $crate::numeric::vector::dispatch!(@call simd, $kernel($($argument),*)),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(simd) => $crate::numeric::vector::dispatch!(@call simd, $kernel($($argument),*)),
            _ => $kernel(pulp::Scalar::new(), $($argument),*),
        }
    };
    (@call $simd:ident, $kernel:ident($($argument:expr),*)) => {
        $simd.vectorize($crate::numeric::vector::as_fn_once(#[inline(always)] || $kernel($simd, $($argument),*)))
    };
}
pub(crate) use dispatch;

/// Restricts `closure` to `FnOnce`. An `Fn` or `FnMut` closure is called through a shim that may not be inlined.
#[inline(always)]
pub(crate) fn as_fn_once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

/// Register blocking: splits `0..$register_count` into blocks and runs `$body` for each, with the block's first index
/// in `$start` and its length in the constant `$length`, so that an array of accumulators stays in registers.
///
/// The optional last argument lists the block lengths in descending order, down to 1.
macro_rules! for_each_register_block {
    ($register_count:expr, |$start:ident, $length:ident| $body:block) => {
        for_each_register_block!($register_count, |$start, $length| $body, 12 10 9 8 7 6 5 4 3 2 1)
    };
    ($register_count:expr, |$start:ident, $length:ident| $body:block, $($size:literal)*) => {
        let mut $start = 0;
        loop {
            #[allow(clippy::match_overlapping_arm)]
            let block_length = match $register_count - $start {
                $($size.. => { const $length: usize = $size; $body $size })*
                0 => break,
            };
            $start += block_length;
        }
    };
}
pub(crate) use for_each_register_block;

/// One SIMD register of `f64` values. All operations are lane-wise, except the `reduce_*` methods.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: InstructionSet> {
    pub(super) simd: S,
    pub(super) register: S::f64s,
}

macro_rules! impl_operators {
    ($($operator:ident $method:ident $instruction:ident),*) => {$(
        impl<S: InstructionSet> $operator for Vector<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::new(self.simd, self.simd.$instruction(self.register, other.register))
            }
        }
        impl<S: InstructionSet> $operator<f64> for Vector<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.splat(other))
            }
        }
        impl<S: InstructionSet> $operator<Vector<S>> for f64 {
            type Output = Vector<S>;
            #[inline(always)]
            fn $method(self, other: Vector<S>) -> Vector<S> {
                other.splat(self).$method(other)
            }
        }
    )*};
}
impl_operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: InstructionSet> Vector<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, register: S::f64s) -> Self {
        Self { simd, register }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::new(simd, simd.splat_f64s(0.0))
    }

    /// Returns a vector with `value` in every lane. `self` supplies only the instruction set.
    #[inline(always)]
    pub fn splat(self, value: f64) -> Self {
        Self::new(self.simd, self.simd.splat_f64s(value))
    }

    /// Loads `values[offset..offset + S::LANE_COUNT]`.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64], offset: usize) -> Self {
        Self::new(simd, S::as_simd_f64s(&values[offset..offset + S::LANE_COUNT]).0[0])
    }

    /// Stores the lanes in `values[offset..offset + S::LANE_COUNT]`.
    #[inline(always)]
    pub fn store(self, values: &mut [f64], offset: usize) {
        S::as_mut_simd_f64s(&mut values[offset..offset + S::LANE_COUNT]).0[0] = self.register;
    }

    /// Returns the lanes, padded with zeros to [`LANES`].
    #[inline(always)]
    pub fn to_array(self) -> [f64; LANES] {
        let mut lanes = [0.0; LANES];
        self.store(&mut lanes, 0);
        lanes
    }

    /// Returns `if_positive` in the lanes where `self > 0`, and `otherwise` in the rest, including NaN lanes.
    #[inline(always)]
    pub fn select_if_positive(self, if_positive: Self, otherwise: Self) -> Self {
        let simd = self.simd;
        let mask = simd.greater_than_f64s(self.register, simd.splat_f64s(0.0));
        Self::new(simd, simd.select_f64s(mask, if_positive.register, otherwise.register))
    }

    /// Returns `self` in the lanes where `mask > 0`, and `fill_value` in the rest.
    #[inline(always)]
    pub fn mask_or(self, mask: Self, fill_value: f64) -> Self {
        mask.select_if_positive(self, self.splat(fill_value))
    }

    /// Computes `self * factor + addend`, fused if the processor has an FMA instruction.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::new(self.simd, self.simd.mul_add_e_f64s(self.register, factor.register, addend.register))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.max_f64s(self.register, other.register))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.min_f64s(self.register, other.register))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        // pulp's `abs_f64s` is not `#[inline(always)]`.
        self.max(0.0 - self)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::new(self.simd, self.simd.sqrt_f64s(self.register))
    }

    /// Returns the sum of the lanes.
    #[inline(always)]
    pub fn reduce_sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.register)
    }

    /// Returns the maximum of the lanes.
    #[inline(always)]
    pub fn reduce_max(self) -> f64 {
        self.simd.reduce_max_f64s(self.register)
    }
}

/// A slice of `f64` viewed as consecutive [`Vector`]s. Indices and lengths count registers.
#[derive(Clone, Copy)]
pub(crate) struct VectorSlice<'a, S: InstructionSet> {
    simd: S,
    registers: &'a [S::f64s],
}

impl<'a, S: InstructionSet> VectorSlice<'a, S> {
    /// Trailing `values` that do not fill a register are excluded.
    #[inline(always)]
    pub fn new(simd: S, values: &'a [f64]) -> Self {
        Self { simd, registers: S::as_simd_f64s(values).0 }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.registers.len()
    }

    /// Returns the registers `start..start + length`. With a constant `length`, this is the only bounds check.
    #[inline(always)]
    pub fn subslice(self, start: usize, length: usize) -> Self {
        Self { simd: self.simd, registers: &self.registers[start..start + length] }
    }

    #[inline(always)]
    pub fn load(self, index: usize) -> Vector<S> {
        Vector::new(self.simd, self.registers[index])
    }

    /// Loads the registers `start..start + N`.
    #[inline(always)]
    pub fn load_block<const N: usize>(self, start: usize) -> [Vector<S>; N] {
        let (source, mut block) = (self.subslice(start, N), [Vector::zero(self.simd); N]);
        for (index, vector) in block.iter_mut().enumerate() {
            *vector = source.load(index);
        }
        block
    }
}

/// The mutable counterpart of [`VectorSlice`].
pub(crate) struct VectorSliceMut<'a, S: InstructionSet> {
    simd: S,
    registers: &'a mut [S::f64s],
}

impl<'a, S: InstructionSet> VectorSliceMut<'a, S> {
    /// Trailing `values` that do not fill a register are excluded.
    #[inline(always)]
    pub fn new(simd: S, values: &'a mut [f64]) -> Self {
        Self { simd, registers: S::as_mut_simd_f64s(values).0 }
    }

    #[inline(always)]
    pub fn as_slice(&self) -> VectorSlice<'_, S> {
        VectorSlice { simd: self.simd, registers: self.registers }
    }

    /// Adds `addend` to the register at `index`.
    #[inline(always)]
    pub fn add_at(&mut self, index: usize, addend: Vector<S>) {
        let register = &mut self.registers[index];
        *register = self.simd.add_f64s(*register, addend.register);
    }

    /// Stores `block` in the registers `start..start + N`.
    #[inline(always)]
    pub fn store_block<const N: usize>(&mut self, start: usize, block: [Vector<S>; N]) {
        let destination = &mut self.registers[start..][..N];
        for index in 0..N {
            destination[index] = block[index].register;
        }
    }
}
