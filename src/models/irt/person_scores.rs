//! Each person's score vector in a fitted model, and linear functions of it such as influence vectors.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::fit::IrtFit;
use super::pattern_scores::PatternScores;
use super::score_table::ScoreTable;
use crate::models::case_scores::{CASES_PER_PRODUCT, Case, CaseScores};
use crate::numeric::matrix::AlignedMatrix;

/// Linear functions of each person's gradient with respect to their group's parameter values.
pub struct ProjectedScores<'a> {
    fit: &'a IrtFit,
    /// Each included group, with a row of coefficients for each of its values and a column for each function.
    coefficients: Vec<(usize, DMatrix<f64>)>,
    /// Whether each group's weighted mean is subtracted.
    is_centered: bool,
}

impl IrtFit {
    /// The gradients of the persons' marginal log-likelihoods with respect to the free parameters: the shared item
    /// parameters, the latent parameters, and then the offsets of the group-specific items.
    pub fn compute_case_scores(&self) -> ProjectedScores<'_> {
        self.project_scores(&DMatrix::identity(self.free_parameter_count(), self.free_parameter_count()))
    }

    /// [`Self::compute_case_scores`] times `coefficients`, which has a row for each free parameter.
    pub(super) fn project_scores(&self, coefficients: &DMatrix<f64>) -> ProjectedScores<'_> {
        let (layout, group_count) = (&self.parameters.layout, self.groups.len());
        let mut by_group = vec![DMatrix::zeros(layout.parameter_count(), coefficients.ncols()); group_count];
        for (parameter, row) in self.free_parameters.iter().zip(coefficients.row_iter()) {
            for (group, index) in parameter.group_range(group_count).cartesian_product(parameter.iter_indices(layout)) {
                by_group[group].row_mut(index).zip_apply(&row, |sum, coefficient| *sum += coefficient);
            }
        }
        ProjectedScores { fit: self, coefficients: by_group.into_iter().enumerate().collect(), is_centered: false }
    }

    /// The gradients of the log-likelihoods of the persons in `group` with respect to that group's values, times
    /// `coefficients`. Those have a row for each of [`IrtParameters::value_count`](super::IrtParameters::value_count).
    pub fn compute_group_scores(&self, group: usize, coefficients: DMatrix<f64>) -> ProjectedScores<'_> {
        ProjectedScores { fit: self, coefficients: vec![(group, coefficients)], is_centered: false }
    }

    /// Functions of the scores of some groups, centred within each. A group's scores need not sum to zero.
    pub(super) fn project_group_scores(&self, coefficients: Vec<(usize, DMatrix<f64>)>) -> ProjectedScores<'_> {
        ProjectedScores { fit: self, coefficients, is_centered: true }
    }
}

impl CaseScores for ProjectedScores<'_> {
    fn parameter_count(&self) -> usize {
        self.coefficients[0].1.ncols()
    }

    fn case_count(&self) -> usize {
        self.coefficients.iter().map(|(group, _)| self.fit.groups[*group].pattern_count()).sum()
    }

    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        let (layout, function_count) = (&self.fit.parameters.layout, self.parameter_count());
        let fit = self.fit.ensure_evaluated();
        for (group, coefficients) in &self.coefficients {
            let (likelihood, evaluation) = (&fit.groups[*group], &fit.evaluations[*group]);
            let (values, theta) = (&self.fit.parameters.values[*group], &likelihood.grid.theta);
            let mut offsets = DVector::zeros(function_count);
            if self.is_centered {
                let gradient = DVector::from(evaluation.gradient.clone());
                offsets -= coefficients.tr_mul(&gradient) / likelihood.sum_weights();
            }
            let mut posteriors = AlignedMatrix::zeros(CASES_PER_PRODUCT, theta.len());
            for (booklet, (tables, _)) in likelihood.booklets.iter().zip(&evaluation.booklets) {
                let score_table = ScoreTable::new(&booklet.patterns, layout, values, theta, &evaluation.basis);
                let indices = layout.list_selected_parameters(&booklet.patterns.items);
                let booklet_coefficients = AlignedMatrix::from_matrix(&coefficients.select_rows(&indices));
                for start in (0..booklet.patterns.len()).step_by(CASES_PER_PRODUCT) {
                    let range = start..booklet.patterns.len().min(start + CASES_PER_PRODUCT);
                    PatternScores::new(booklet, tables, &score_table, range, &mut posteriors)
                        .project(&booklet_coefficients, offsets.as_slice())
                        .visit_cases(visit);
                }
            }
        }
    }
}
