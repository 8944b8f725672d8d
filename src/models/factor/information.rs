//! The inverse of the information A = D'D, by block elimination.
//!
//! The local parameters of different blocks are orthogonal, so A is an arrow matrix. Every matrix over the free parameters
//! is passed as one term for each block, in that block's columns.

use itertools::izip;
use nalgebra::{DMatrix, DMatrixView};

use super::partition::ParameterPartition;
use super::sparse::SparseMatrix;
use crate::numeric::arrow::{ArrowInverse, EliminatedBlock};
use crate::numeric::linalg::{copy_view, stack_rows};

/// A shared parameter is not identified if the others increase its variance by more than this factor.
const MAX_VARIANCE_INFLATION: f64 = 1e13;

/// The parts of a block's symmetric matrix, after the shared columns of D are replaced by their regression residuals.
struct ResidualizedMatrix<'a> {
    local: DMatrixView<'a, f64>,
    /// The rows are local, and the columns shared.
    mixed: DMatrix<f64>,
    shared: DMatrix<f64>,
}

impl<'a> ResidualizedMatrix<'a> {
    fn new(block: &EliminatedBlock, matrix: &'a DMatrix<f64>) -> Self {
        let count = block.inverse.nrows();
        let local = matrix.view_range(..count, ..count);
        let mut mixed = copy_view(matrix.view_range(..count, count..));
        mixed.gemm(-1.0, &local, &block.regression, 1.0);
        let mut shared = copy_view(matrix.view_range(count.., count..));
        shared.gemm(-1.0, &matrix.view_range(count.., ..count), &block.regression, 1.0);
        shared.gemm(-1.0, &block.transposed_regression, &mixed, 1.0);
        Self { local, mixed, shared }
    }
}

pub(super) struct InverseInformation {
    pub partition: ParameterPartition,
    pub arrow: ArrowInverse,
}

impl InverseInformation {
    /// `jacobians` are the blocks of D. Returns `None` if the information is singular.
    pub fn new(partition: ParameterPartition, jacobians: &[SparseMatrix]) -> Option<Self> {
        let (mut blocks, mut shared) = (Vec::new(), DMatrix::zeros(partition.shared.len(), partition.shared.len()));
        for (block, jacobian) in partition.blocks.iter().zip(jacobians) {
            let (information, count) = (jacobian.compute_cross_product(jacobian), block.local.len());
            let parts = [0..count, count..information.ncols()].map(|columns| information.view_range(..count, columns));
            blocks.push((block.local.clone(), parts.map(copy_view)));
            shared += information.view_range(count.., count..);
        }
        let diagonal = shared.diagonal();
        let arrow = ArrowInverse::new(partition.shared.clone(), shared, blocks.into_iter())?;
        let inflations = diagonal.component_mul(&arrow.shared_inverse.diagonal());
        inflations.iter().all(|&inflation| inflation < MAX_VARIANCE_INFLATION).then_some(Self { partition, arrow })
    }

    /// Computes A⁻¹ times the sum of `terms`, and returns each block's rows of the product.
    pub fn solve_blocks(&self, terms: &[DMatrix<f64>]) -> Vec<DMatrix<f64>> {
        let mut reduced = DMatrix::zeros(self.arrow.shared_inverse.nrows(), terms[0].ncols());
        for (block, term) in self.arrow.blocks.iter().zip(terms) {
            let (local, shared) = (term.rows_range(..block.inverse.nrows()), term.rows_range(block.inverse.nrows()..));
            reduced += shared - &block.transposed_regression * local;
        }
        let shared = &self.arrow.shared_inverse * reduced;
        let substitute = |(block, term): (&EliminatedBlock, &DMatrix<f64>)| {
            let count = block.inverse.nrows();
            let local = &block.inverse * term.rows_range(..count) - &block.regression * &shared;
            stack_rows(&[local.rows_range(..), shared.rows_range(..)])
        };
        self.arrow.blocks.iter().zip(terms).map(substitute).collect()
    }

    /// Computes X' times the sum of `terms`, where `solutions` are the blocks' rows of X.
    pub fn compute_inner_products(&self, solutions: &[DMatrix<f64>], terms: &[DMatrix<f64>]) -> DMatrix<f64> {
        let (shared_count, column_count) = (self.arrow.shared_inverse.nrows(), terms[0].ncols());
        let mut products = DMatrix::zeros(solutions[0].ncols(), column_count);
        let mut shared_sum = DMatrix::zeros(shared_count, column_count);
        for (block, solution, term) in izip!(&self.arrow.blocks, solutions, terms) {
            let count = block.inverse.nrows();
            products += solution.rows_range(..count).transpose() * term.rows_range(..count);
            shared_sum += term.rows_range(count..);
        }
        products + solutions[0].rows_range(solutions[0].nrows() - shared_count..).transpose() * shared_sum
    }

    /// The trace of A⁻¹B, where B is the sum of the symmetric `terms`.
    pub fn compute_trace(&self, terms: &[DMatrix<f64>]) -> f64 {
        let compute_term = |(block, term): (&EliminatedBlock, _)| {
            let ResidualizedMatrix { local, shared, .. } = ResidualizedMatrix::new(block, term);
            block.inverse.dot(&local) + self.arrow.shared_inverse.dot(&shared)
        };
        self.arrow.blocks.iter().zip(terms).map(compute_term).sum()
    }

    /// The traces of A⁻¹B and of its square, where B is the sum of the symmetric `terms`.
    pub fn compute_power_traces(&self, terms: &[DMatrix<f64>]) -> [f64; 2] {
        let count = self.arrow.shared_inverse.nrows();
        let (mut trace, mut squared_trace, mut shared_sum) = (0.0, 0.0, DMatrix::zeros(count, count));
        for (block, term) in self.arrow.blocks.iter().zip(terms) {
            let ResidualizedMatrix { local, mixed, shared } = ResidualizedMatrix::new(block, term);
            let [local_trace, local_squared_trace] = compute_traces(&(&block.inverse * local));
            trace += local_trace;
            squared_trace +=
                local_squared_trace + 2.0 * (&block.inverse * &mixed).dot(&(mixed * &self.arrow.shared_inverse));
            shared_sum += shared;
        }
        let [shared_trace, shared_squared_trace] = compute_traces(&(&self.arrow.shared_inverse * shared_sum));
        [trace + shared_trace, squared_trace + shared_squared_trace]
    }
}

/// The traces of `matrix` and of its square.
pub(super) fn compute_traces(matrix: &DMatrix<f64>) -> [f64; 2] {
    [matrix.trace(), matrix.tr_dot(matrix)]
}
