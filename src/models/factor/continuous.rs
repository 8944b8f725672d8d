//! The means and covariances of continuous variables with missing values, and the normal-theory discrepancy.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_1_SQRT_2;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::data::{SurveyDesign, get_weight};
use crate::models::EstimationStatus;
use crate::numeric::linalg::{Cholesky, LinearSolver, select_entries};

const MAX_EM_ITERATIONS: usize = 5000;

/// EM stops when no moment of the standardised variables changes by more than this.
const EM_TOLERANCE: f64 = 1e-10;

/// The positions of the variances and then of the covariances, in the order of the moments.
fn list_entries(variable_count: usize) -> Vec<[usize; 2]> {
    (0..variable_count).map(|variable| [variable; 2]).chain((0..variable_count).array_combinations()).collect()
}

fn pack_moments(means: &DVector<f64>, covariance: &DMatrix<f64>) -> Vec<f64> {
    let entries = list_entries(means.len()).into_iter().map(|[row, column]| covariance[(row, column)]);
    means.iter().copied().chain(entries).collect()
}

pub(super) fn unpack_moments(moments: &[f64], variable_count: usize) -> (DVector<f64>, DMatrix<f64>) {
    let mut covariance = DMatrix::zeros(variable_count, variable_count);
    for ([row, column], &value) in list_entries(variable_count).into_iter().zip(&moments[variable_count..]) {
        (covariance[(row, column)], covariance[(column, row)]) = (value, value);
    }
    (DVector::from_column_slice(&moments[..variable_count]), covariance)
}

/// The persons who have the same missing values. Their sums have zeros for those values.
struct MissingPattern {
    observed: Vec<usize>,
    weight: f64,
    sum: DVector<f64>,
    cross_products: DMatrix<f64>,
}

/// A pattern's precision matrix K, padded with zeros, and the sums of z = K (x − mean) and of z z'.
struct PatternTerms {
    precision: DMatrix<f64>,
    sum: DVector<f64>,
    cross_products: DMatrix<f64>,
}

impl MissingPattern {
    fn compute_terms(&self, means: &DVector<f64>, covariance: &DMatrix<f64>) -> Option<PatternTerms> {
        let inverse = Cholesky::new(&select_entries(covariance, &self.observed, &self.observed))?.inverse();
        let mut precision = DMatrix::zeros(means.len(), means.len());
        for ((row, &first), (column, &second)) in
            self.observed.iter().enumerate().cartesian_product(self.observed.iter().enumerate())
        {
            precision[(first, second)] = inverse[(row, column)];
        }
        let centered_sum = &self.sum - means * self.weight;
        let centered = &self.cross_products - &self.sum * means.transpose() - means * centered_sum.transpose();
        Some(PatternTerms {
            sum: &precision * centered_sum,
            cross_products: &precision * centered * &precision,
            precision,
        })
    }
}

/// The maximum likelihood estimates of the saturated model, if values are missing at random (Dempster, Laird & Rubin 1977).
pub(super) struct SaturatedEstimates<'a> {
    columns: &'a [Vec<f64>],
    pub moments: Vec<f64>,
    /// The total weight.
    pub weight: f64,
    person_patterns: Vec<usize>,
    terms: Vec<PatternTerms>,
    entries: Vec<[usize; 2]>,
    information: Cholesky,
}

impl<'a> SaturatedEstimates<'a> {
    /// `columns` has each variable's values, with NaN for a missing one. Every person must have a value.
    pub fn new(columns: &'a [Vec<f64>], design: Option<&SurveyDesign>) -> Result<Self, EstimationStatus> {
        let (patterns, person_patterns) = group_by_pattern(columns, design);
        let (variable_count, weight) = (columns.len(), patterns.iter().map(|pattern| pattern.weight).sum::<f64>());
        let (mut means, mut covariance) =
            (DVector::zeros(variable_count), DMatrix::identity(variable_count, variable_count));
        for _ in 0..MAX_EM_ITERATIONS {
            let terms: Option<Vec<_>> =
                patterns.iter().map(|pattern| pattern.compute_terms(&means, &covariance)).collect();
            let terms = terms.ok_or(EstimationStatus::NotIdentified)?;
            // The conditional mean of x is mean + covariance z, so the M-step needs only these sums.
            let mean_step = &covariance * terms.iter().map(|terms| &terms.sum).sum::<DVector<f64>>() / weight;
            let residual_products = terms
                .iter()
                .zip(&patterns)
                .map(|(terms, pattern)| &terms.cross_products - &terms.precision * pattern.weight);
            let covariance_step = &covariance * residual_products.sum::<DMatrix<f64>>() * &covariance / weight
                - &mean_step * mean_step.transpose();
            if mean_step.amax().max(covariance_step.amax()) < EM_TOLERANCE {
                let (entries, moments) = (list_entries(variable_count), pack_moments(&means, &covariance));
                let information = Cholesky::new(&compute_information(&patterns, &terms, &entries))
                    .ok_or(EstimationStatus::NotIdentified)?;
                return Ok(Self { columns, moments, weight, person_patterns, terms, entries, information });
            }
            means += mean_step;
            covariance += (&covariance_step + covariance_step.transpose()) / 2.0;
        }
        Err(EstimationStatus::NotConverged)
    }

    /// Writes the influence of `person` on each moment.
    pub fn write_influence(&self, person: usize, output: &mut [f64]) {
        let precision = &self.terms[self.person_patterns[person]].precision;
        let deviations =
            self.columns.iter().zip(&self.moments).map(|(column, mean)| zero_if_missing(column[person] - mean));
        let scaled = precision * DVector::from_iterator(self.columns.len(), deviations);
        let compute_score = |&[row, column]: &[usize; 2]| {
            get_multiplier(row, column) * (scaled[row] * scaled[column] - precision[(row, column)])
        };
        let scores = scaled.iter().copied().chain(self.entries.iter().map(compute_score));
        output.iter_mut().zip(scores).for_each(|(entry, score)| *entry = score);
        self.information.solve(output);
    }
}

fn zero_if_missing(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

/// A covariance occurs twice in the matrix, and a variance once.
fn get_multiplier(row: usize, column: usize) -> f64 {
    if row == column { 0.5 } else { 1.0 }
}

/// Also returns the index of each person's pattern.
fn group_by_pattern(columns: &[Vec<f64>], design: Option<&SurveyDesign>) -> (Vec<MissingPattern>, Vec<usize>) {
    let (mut patterns, mut indices, count) = (Vec::new(), BTreeMap::new(), columns.len());
    let add_person = |person: usize| {
        let observed = columns.iter().positions(|column| !column[person].is_nan()).collect_vec();
        let index = *indices.entry(observed).or_insert_with_key(|observed| {
            let (sum, cross_products) = (DVector::zeros(count), DMatrix::zeros(count, count));
            patterns.push(MissingPattern { observed: observed.clone(), weight: 0.0, sum, cross_products });
            patterns.len() - 1
        });
        let values = DVector::from_iterator(count, columns.iter().map(|column| zero_if_missing(column[person])));
        let (pattern, weight) = (&mut patterns[index], get_weight(design, person));
        pattern.weight += weight;
        pattern.sum.axpy(weight, &values, 1.0);
        pattern.cross_products.ger(weight, &values, &values, 1.0);
        index
    };
    let person_patterns = (0..columns[0].len()).map(add_person).collect();
    (patterns, person_patterns)
}

/// The observed information of the moments.
fn compute_information(patterns: &[MissingPattern], terms: &[PatternTerms], entries: &[[usize; 2]]) -> DMatrix<f64> {
    let variable_count = terms[0].sum.len();
    let mut information = DMatrix::zeros(variable_count + entries.len(), variable_count + entries.len());
    for (pattern, PatternTerms { precision, sum, cross_products }) in patterns.iter().zip(terms) {
        let mut mean_block = information.view_mut((0, 0), (variable_count, variable_count));
        mean_block += precision * pattern.weight;
        let residual_products = cross_products - precision * (0.5 * pattern.weight);
        for (column, &[v, w]) in (variable_count..).zip(entries) {
            for row in 0..variable_count {
                information[(row, column)] +=
                    get_multiplier(v, w) * (precision[(row, v)] * sum[w] + precision[(row, w)] * sum[v]);
            }
            for (row, &[x, y]) in (variable_count..=column).zip(entries) {
                let orders = [[v, w, x, y], [v, w, y, x], [w, v, x, y], [w, v, y, x]];
                let trace: f64 =
                    orders.into_iter().map(|[a, b, c, d]| residual_products[(a, c)] * precision[(b, d)]).sum();
                information[(row, column)] += get_multiplier(v, w) * get_multiplier(x, y) * trace;
            }
        }
    }
    information.fill_lower_triangle_with_upper_triangle();
    information
}

/// The comparison of observed with implied moments under normality.
pub(super) struct NormalDiscrepancy {
    /// The likelihood-ratio statistic.
    pub value: f64,
    /// Twice their product with the weight matrix is the negative gradient of `value`.
    pub residuals: Vec<f64>,
    /// The root of the weight matrix.
    pub root: DMatrix<f64>,
}

impl NormalDiscrepancy {
    /// Returns `None` unless both covariance matrices are positive definite.
    pub fn new(observed: &[f64], implied: &[f64], variable_count: usize, weight: f64) -> Option<Self> {
        let [(means, covariance), (implied_means, implied_covariance)] =
            [observed, implied].map(|moments| unpack_moments(moments, variable_count));
        let (mean_residuals, factor) = (means - implied_means, implied_covariance.clone().cholesky()?);
        let products = &covariance + &mean_residuals * mean_residuals.transpose();
        let log_ratio = factor.ln_determinant() - covariance.cholesky()?.ln_determinant();
        let value = weight * (log_ratio + factor.solve(&products).trace() - variable_count as f64);

        let inverse = factor.l().solve_lower_triangular(&DMatrix::identity(variable_count, variable_count))?;
        let (entries, mut root) = (list_entries(variable_count), DMatrix::zeros(observed.len(), observed.len()));
        root.view_mut((0, 0), (variable_count, variable_count)).copy_from(&inverse);
        for ((column, &[x, y]), (row, &[v, w])) in
            (variable_count..).zip(&entries).cartesian_product((variable_count..).zip(&entries))
        {
            let products = inverse[(v, x)] * inverse[(w, y)] + inverse[(v, y)] * inverse[(w, x)];
            root[(row, column)] = products * get_multiplier(x, y) * if v == w { FRAC_1_SQRT_2 } else { 1.0 };
        }
        Some(Self {
            value,
            residuals: pack_moments(&mean_residuals, &(products - implied_covariance)),
            root: root * weight.sqrt(),
        })
    }
}
