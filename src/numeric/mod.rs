//! Distributions, quadrature, linear algebra, an optimiser, random streams and SIMD kernels.
//!
//! Nothing here depends on a statistical model. Kernels in other directories use SIMD only through `vector`.

pub mod arrow;
pub mod bisection;
pub(crate) mod bivariate;
pub mod conjugate_gradient;
pub mod convolution;
pub mod distributions;
pub mod extended_range;
pub mod gemm;
mod legendre;
pub mod linalg;
pub mod matrix;
pub mod max_chi_square;
pub mod newton;
pub mod random;
pub mod simd;
pub mod updated_inverse;
pub(crate) mod vector;
mod vector_math;
pub mod weighted_chi_square;
