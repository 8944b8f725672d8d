//! One group's complete-data information, and the approximation to the observed information that derives from it.

use nalgebra::DMatrix;

use super::item_model::{CurvatureInput, ItemModel, ParameterRole};
use super::latent_density::{LatentDensity, count_triangle_entries};
use super::layout::{ItemLayout, ParameterLayout, to_entry_range};
use super::likelihood::GroupEvaluation;
use crate::numeric::linalg::mirror_lower_triangle;
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{add_elementwise_products, add_scaled, dot};

/// A node with less information about theta is omitted from the approximate information.
const MIN_THETA_INFORMATION: f64 = 1e-9;

/// The negative expected second derivatives of the complete-data log-likelihood.
pub(super) struct CompleteDataInformation {
    /// With respect to two parameters: the diagonal block of each item, and then that of the latent density.
    blocks: Vec<DMatrix<f64>>,
    /// With respect to each parameter and theta, at each node, without the terms whose expectation is zero.
    cross_information: AlignedMatrix,
    /// With respect to theta twice, at each node.
    theta_information: Vec<f64>,
}

/// The complete-data information about the parameters of `item`, at the expected counts of `evaluation`. `basis` is
/// the item's at the group's `values`.
///
/// Overwrites `predictor_terms`, which has a row for each parameter, with the information at each node between that
/// parameter and a common shift of the linear predictors. The slope's row has the information about that shift.
pub(super) fn compute_item_information(
    item: &ItemLayout,
    values: &[f64],
    basis: &[f64],
    evaluation: &GroupEvaluation,
    predictor_terms: &mut [f64],
) -> DMatrix<f64> {
    let (theta, node_count, size) = (&*evaluation.theta, evaluation.theta.len(), item.parameter_range().len());
    let counts = &evaluation.counts[to_entry_range(item.category_rows(), node_count)];
    let (mut information, mut buffers) = (DMatrix::zeros(size, size), vec![1.0; 3 * node_count]);
    let (ones, buffers) = buffers.split_at_mut(node_count);
    let (curvature, buffer) = buffers.split_at_mut(node_count);
    let is_intercept = |parameter: usize| item.parameter_role(parameter) == ParameterRole::Intercept;
    predictor_terms.fill(0.0);
    for high in 1..size {
        for low in (1..=high).filter(|&low| item.family.has_curvature([low, high])) {
            let input = CurvatureInput { parameters: [low, high], basis, counts };
            item.family.write_curvature(item.get_values(values), input, buffer, curvature);
            information[(high, low)] = dot(curvature, ones);
            let ordered_pairs = [(low, high), (high, low)].into_iter().take(if low == high { 1 } else { 2 });
            for (parameter, _) in ordered_pairs.filter(|&(_, other)| is_intercept(other)) {
                add_scaled(&mut predictor_terms[parameter * node_count..][..node_count], 1.0, curvature);
            }
        }
    }
    let (shift_terms, other_terms) = predictor_terms.split_at_mut(node_count);
    for (parameter, terms) in (1..).zip(other_terms.chunks(node_count)) {
        information[(parameter, 0)] = dot(terms, theta);
        add_scaled(shift_terms, f64::from(is_intercept(parameter)), terms);
    }
    buffer.fill(0.0);
    add_elementwise_products(buffer, shift_terms, theta);
    information[(0, 0)] = dot(buffer, theta);
    information.fill_upper_triangle_with_lower_triangle();
    information
}

impl CompleteDataInformation {
    pub fn new(layout: &ParameterLayout, values: &[f64], evaluation: &GroupEvaluation) -> Self {
        let node_count = evaluation.theta.len();
        let mut information = Self {
            blocks: Vec::with_capacity(layout.items.len() + 1),
            cross_information: AlignedMatrix::zeros(layout.parameter_count(), node_count),
            theta_information: vec![0.0; node_count],
        };
        layout.items.iter().for_each(|item| information.add_item(item, values, evaluation));
        information.add_latent_density(layout, values, evaluation);
        information
    }

    fn add_item(&mut self, item: &ItemLayout, values: &[f64], evaluation: &GroupEvaluation) {
        let (node_count, slope) = (evaluation.theta.len(), values[item.slope_index()]);
        let terms = &mut self.cross_information[to_entry_range(item.parameter_range(), node_count)];
        self.blocks.push(compute_item_information(item, values, evaluation.get_basis(item), evaluation, terms));
        terms.iter_mut().for_each(|term| *term *= slope);
        add_scaled(&mut self.theta_information, slope, &terms[..node_count]);
        terms.iter_mut().zip(&*evaluation.theta).for_each(|(term, theta)| *term *= theta);
    }

    fn add_latent_density(&mut self, layout: &ParameterLayout, values: &[f64], evaluation: &GroupEvaluation) {
        let (parameters, totals) = (layout.latent_range(), evaluation.counts.row(layout.response_row_count));
        let curvatures =
            layout.latent_family.compute_curvatures(&values[parameters.clone()], &evaluation.theta, totals);
        let mut block = DMatrix::zeros(parameters.len(), parameters.len());
        for (node, triangle) in curvatures.chunks(count_triangle_entries(parameters.len() + 1)).enumerate() {
            let mut entries = triangle.iter();
            for row in 0..parameters.len() {
                (0..=row).zip(&mut entries).for_each(|(column, entry)| block[(row, column)] += entry);
            }
            for (row, entry) in parameters.clone().zip(&mut entries) {
                self.cross_information.row_mut(row)[node] = *entry;
            }
            self.theta_information[node] += triangle[triangle.len() - 1];
        }
        block.fill_upper_triangle_with_lower_triangle();
        self.blocks.push(block);
    }

    /// Adds the information with respect to two parameters to `matrix`.
    pub fn add_to(&self, matrix: &mut DMatrix<f64>) {
        let mut start = 0;
        for block in &self.blocks {
            matrix.view_mut((start, start), block.shape()).zip_apply(block, |sum, entry| *sum += entry);
            start += block.nrows();
        }
    }

    /// The Schur complement that results from treating each node's theta as a parameter. With many items it
    /// approximates the observed information, and it needs no pass over the patterns.
    pub fn profile_out_theta(self, layout: &ParameterLayout) -> DMatrix<f64> {
        let transposed = self.cross_information.transposed();
        let nodes = self.theta_information.iter().enumerate().filter(|&(_, &value)| value > MIN_THETA_INFORMATION);
        let mut factors = AlignedMatrix::zeros(nodes.clone().count(), layout.parameter_count());
        for (row, (node, information)) in nodes.enumerate() {
            add_scaled(factors.row_mut(row), information.sqrt().recip(), transposed.row(node));
        }
        let mut lower = AlignedMatrix::zeros(layout.parameter_count(), layout.parameter_count());
        lower.add_cross_products(-1.0, &factors);
        // A shape parameter's score is far from linear in theta, so the profile would remove more than its information.
        layout.shape_range().for_each(|row| lower.row_mut(row)[layout.shape_range()].fill(0.0));
        let mut information = mirror_lower_triangle(&lower);
        self.add_to(&mut information);
        information
    }
}
