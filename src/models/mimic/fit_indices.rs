//! The mean-and-variance adjusted chi-square (Asparouhov & Muthén 2010), and the fit indices based on it.
//!
//! Z is the matrix of the persons' influences on the standardised sample statistics, and Γ = ZZ'. D is the Jacobian of
//! the standardised model-implied statistics, and U = I - D(D'D)^-1 D'. The adjustment needs tr(UΓ) and tr((UΓ)²).

use std::ops::Range;

use itertools::iproduct;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{MimicFit, MimicParameter, SampleStatistics};
use crate::data::{SurveyDesign, get_weight};
use crate::memo::get_or_compute;
use crate::models::EstimationStatus;
use crate::models::case_scores::{Case, CaseScores};
use crate::models::fit_statistics::ScaledChiSquare;
use crate::numeric::linalg::{Cholesky, mirror_lower_triangle};
use crate::numeric::matrix::AlignedMatrix;
use crate::numeric::simd::{add_scaled, dot};
use crate::progress::track_progress;

/// The number of rows or columns of Z that are materialised at a time.
const CHUNK_SIZE: usize = 256;

/// Under a survey design Γ is stored, so the test of fit is limited to this many sample statistics: about 100 items.
const MAX_SURVEY_STATISTIC_COUNT: usize = 5500;

/// The test of fit and the fit indices of a MIMIC model. If `df` is 0, the fields that depend on it are NaN.
#[derive(Clone, Copy, Debug)]
pub struct MimicFitIndices {
    /// The weighted sum of squared residuals.
    pub chi_square: f64,
    /// The degrees of freedom. Item pairs without an estimated correlation are not counted.
    pub df: usize,
    /// The mean-and-variance adjusted chi-square.
    pub scaled_chi_square: f64,
    /// The p-value of `scaled_chi_square`.
    pub p: f64,
    /// The comparative fit index. The baseline model has thresholds only.
    pub cfi: f64,
    /// The Tucker-Lewis index.
    pub tli: f64,
    /// The root mean square error of approximation.
    pub rmsea: f64,
    /// The standardised root mean square residual of the correlations.
    pub srmr: f64,
}

/// The matrix Z, computed in blocks on demand. It has a column per person, and a row per slope followed by a row per
/// estimated correlation. Thresholds are fitted exactly, so they do not contribute.
struct StandardizedInfluence<'a> {
    statistics: &'a SampleStatistics,
    slope_count: usize,
    pairs: Vec<(usize, usize)>,
}

impl StandardizedInfluence<'_> {
    fn row_count(&self) -> usize {
        self.slope_count + self.pairs.len()
    }

    fn compute_block(&self, rows: Range<usize>, persons: Range<usize>) -> AlignedMatrix {
        let mut block = AlignedMatrix::zeros(rows.len(), persons.len());
        let (row_stride, min_rows_per_task) = (block.row_stride(), 16 * CHUNK_SIZE / persons.len() + 1);
        let rows = block.par_chunks_mut(row_stride).zip(rows).with_min_len(min_rows_per_task);
        rows.for_each_init(Vec::new, |lookup, (output, row)| self.write_row(row, persons.clone(), lookup, output));
        block
    }

    /// Writes the columns `persons` of `row` to `output`. Within a pattern an entry depends on at most two responses,
    /// so it is read from a table that is built in the scratch buffer `lookup`.
    fn write_row(&self, row: usize, persons: Range<usize>, lookup: &mut Vec<f64>, output: &mut [f64]) {
        let SampleStatistics { sample, probits, polychoric_influence, weights, .. } = self.statistics;
        let (patterns, covariate_count) = (&sample.patterns, self.statistics.covariate_count());
        let pair = row.checked_sub(self.slope_count).map(|index| self.pairs[index]);
        let (first_item, second_item) = pair.unwrap_or_else(|| (row / covariate_count, row / covariate_count));
        let (first, second) = (&probits[first_item], &probits[second_item]);
        let slope_index = first.threshold_count + row % covariate_count;
        // A correlation's influence is already divided by its variance, so its scale is the standard error.
        let scale = pair.map_or(first.variances[slope_index], |pair| weights[pair]).sqrt().recip();
        let lookup_stride = second.threshold_count + 2;
        lookup.resize((first.threshold_count + 2) * lookup_stride, 0.0);
        let to_lookup_index = |first: u8, second: u8| usize::from(first) * lookup_stride + usize::from(second);
        for pattern in patterns.find_pattern(persons.start)..=patterns.find_pattern(persons.end - 1) {
            for (first_position, first_index) in first.category_range(pattern).enumerate() {
                for (second_position, second_index) in second.category_range(pattern).enumerate() {
                    let influence = if pair.is_some() {
                        let responses = ((first_item, first_position), (second_item, second_position));
                        polychoric_influence.compute_pair_influence(pattern, responses.0, responses.1)
                    } else {
                        first.influence(first_index)[slope_index]
                    };
                    let index =
                        to_lookup_index(first.categories[first_index].code, second.categories[second_index].code);
                    lookup[index] = scale * influence;
                }
            }
            let pattern_persons = patterns.person_range(pattern);
            let range = pattern_persons.start.max(persons.start)..pattern_persons.end.min(persons.end);
            let [first_codes, second_codes] =
                [first_item, second_item].map(|item| &sample.item_responses(item)[range.clone()]);
            output[range.start - persons.start..]
                .iter_mut()
                .zip(first_codes.iter().zip(second_codes))
                .for_each(|(entry, (&first, &second))| *entry = lookup[to_lookup_index(first, second)]);
        }
    }

    /// Computes tr(Γ²), which is the squared Frobenius norm of both ZZ' and Z'Z, from the smaller of the two.
    fn compute_gamma_squared_trace(&self) -> f64 {
        let (row_count, person_count) = (self.row_count(), self.statistics.person_count());
        let lower = if row_count <= person_count {
            sum_over_chunks([row_count; 2], person_count, &|sum, persons| {
                sum.add_cross_products(1.0, &self.compute_block(0..row_count, persons).transposed())
            })
        } else {
            sum_over_chunks([person_count; 2], row_count, &|sum, rows| {
                sum.add_cross_products(1.0, &self.compute_block(rows, 0..person_count))
            })
        };
        let sum_squares =
            |(index, row): (usize, &[f64])| 2.0 * dot(&row[..index], &row[..index]) + row[index] * row[index];
        lower.chunks(lower.row_stride()).enumerate().map(sum_squares).sum()
    }
}

impl CaseScores for StandardizedInfluence<'_> {
    fn parameter_count(&self) -> usize {
        self.row_count()
    }

    fn case_count(&self) -> usize {
        self.statistics.person_count()
    }

    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        for (index, persons) in self.statistics.sample.patterns.sorted_persons().chunks(CHUNK_SIZE).enumerate() {
            let columns = index * CHUNK_SIZE..index * CHUNK_SIZE + persons.len();
            let block = self.compute_block(0..self.row_count(), columns).transposed();
            for (row, &person) in persons.iter().enumerate() {
                let weight = get_weight(self.statistics.design(), person as usize);
                visit(Case { persons: &[person], weight, scores: &block.row(row)[..self.row_count()] });
            }
        }
    }
}

/// Builds a matrix by calling `accumulate(sum, chunk)` for each chunk of `0..length`. A small matrix is accumulated as
/// up to 8 partial sums in parallel. Their number depends only on the dimensions, not on the thread count.
fn sum_over_chunks(
    [row_count, column_count]: [usize; 2],
    length: usize,
    accumulate: &(dyn Fn(&mut AlignedMatrix, Range<usize>) + Sync),
) -> AlignedMatrix {
    let part_count = (4_000_000 / (row_count * column_count)).min(length / (8 * CHUNK_SIZE)).clamp(1, 8);
    let count_chunk = track_progress("blocks of the test of fit", length.div_ceil(CHUNK_SIZE));
    let compute_partial_sum = |part: usize| {
        let mut sum = AlignedMatrix::zeros(row_count, column_count);
        for start in (part * CHUNK_SIZE..length).step_by(part_count * CHUNK_SIZE) {
            accumulate(&mut sum, start..length.min(start + CHUNK_SIZE));
            count_chunk(&start);
        }
        sum
    };
    let mut partial_sums = (0..part_count).into_par_iter().map(compute_partial_sum).collect::<Vec<_>>().into_iter();
    let mut sum = partial_sums.next().expect("part_count is at least 1");
    partial_sums.for_each(|partial_sum| add_scaled(&mut sum, 1.0, &partial_sum));
    sum
}

/// A non-zero entry of D.
struct JacobianEntry {
    row: usize,
    parameter: usize,
    value: f64,
}

/// The matrix D, which has at most two non-zero entries in each row.
struct SparseJacobian {
    /// Sorted by row.
    entries: Vec<JacobianEntry>,
    /// The number of columns: the loadings, gamma and the direct effects.
    parameter_count: usize,
}

impl SparseJacobian {
    fn new(fit: &MimicFit, influence: &StandardizedInfluence) -> Self {
        let (statistics, item_count) = (fit.statistics, fit.loadings.len());
        let (mut entries, mut parameter_count) = (Vec::new(), item_count + fit.gamma.len());
        let mut push_entry = |row, parameter, value| entries.push(JacobianEntry { row, parameter, value });
        for (row, (item, covariate)) in iproduct!(0..item_count, 0..fit.gamma.len()).enumerate() {
            if fit.anchor.contains(&item) {
                let standard_error = statistics.slope(item, covariate).1.sqrt();
                push_entry(row, item, fit.gamma[covariate] / standard_error);
                push_entry(row, item_count + covariate, fit.loadings[item] / standard_error);
            } else {
                // The standardised slope is a free parameter, which gives the same U as its direct effect.
                push_entry(row, parameter_count, 1.0);
                parameter_count += 1;
            }
        }
        for (row, &(first, second)) in (influence.slope_count..).zip(&influence.pairs) {
            let scale = statistics.weights[(first, second)].sqrt();
            push_entry(row, first, fit.loadings[second] * scale);
            push_entry(row, second, fit.loadings[first] * scale);
        }
        Self { entries, parameter_count }
    }

    /// Computes `D' * matrix`.
    fn multiply_transposed(&self, matrix: &AlignedMatrix) -> AlignedMatrix {
        let mut product = AlignedMatrix::zeros(self.parameter_count, matrix.row_stride());
        for entry in &self.entries {
            add_scaled(product.row_mut(entry.parameter), entry.value, matrix.row(entry.row));
        }
        product
    }

    /// Computes `D'D`.
    fn compute_gram_matrix(&self) -> DMatrix<f64> {
        let mut matrix = DMatrix::zeros(self.parameter_count, self.parameter_count);
        for row in self.entries.chunk_by(|left, right| left.row == right.row) {
            for (left, right) in iproduct!(row, row) {
                matrix[(left.parameter, right.parameter)] += left.value * right.value;
            }
        }
        matrix
    }
}

/// The products of Γ that the adjustment needs.
struct GammaProducts {
    /// tr(Γ) and tr(Γ²).
    traces: (f64, f64),
    /// ΓD.
    gamma_d: AlignedMatrix,
}

impl GammaProducts {
    /// In a simple random sample Γ has a unit diagonal, and is never formed.
    fn for_independent_persons(influence: &StandardizedInfluence, jacobian: &SparseJacobian) -> Self {
        let (statistics, row_count) = (influence.statistics, influence.row_count());
        let squared_trace =
            *get_or_compute(&statistics.gamma_squared_trace, || influence.compute_gamma_squared_trace());
        let gamma_d =
            sum_over_chunks([row_count, jacobian.parameter_count], statistics.person_count(), &|sum, persons| {
                let block = influence.compute_block(0..row_count, persons);
                sum.add_product(
                    block.view(),
                    jacobian.multiply_transposed(&block).transposed().view(),
                    block.row_stride(),
                );
            });
        Self { traces: (row_count as f64, squared_trace), gamma_d }
    }

    /// The traces are NaN beyond [`MAX_SURVEY_STATISTIC_COUNT`].
    fn for_survey(influence: &StandardizedInfluence, jacobian: &SparseJacobian, design: &SurveyDesign) -> Self {
        let mut gamma_d = AlignedMatrix::zeros(influence.row_count(), jacobian.parameter_count);
        if influence.row_count() > MAX_SURVEY_STATISTIC_COUNT {
            return Self { traces: (f64::NAN, f64::NAN), gamma_d };
        }
        let gamma = design.compute_covariance(influence);
        for (row, entries) in gamma.column_iter().enumerate() {
            let sums = gamma_d.row_mut(row);
            jacobian.entries.iter().for_each(|entry| sums[entry.parameter] += entry.value * entries[entry.row]);
        }
        Self { traces: (gamma.trace(), gamma.norm_squared()), gamma_d }
    }
}

/// Computes `(tr(UΓ), tr((UΓ)²))` without forming U.
fn compute_residual_traces(
    GammaProducts { traces: (gamma_trace, gamma_squared_trace), gamma_d }: GammaProducts,
    jacobian: &SparseJacobian,
) -> Result<(f64, f64), EstimationStatus> {
    let parameter_count = jacobian.parameter_count;
    let mut d_gamma_squared_d = AlignedMatrix::zeros(parameter_count, parameter_count);
    d_gamma_squared_d.add_cross_products(1.0, &gamma_d);
    let inverse = Cholesky::new(&jacobian.compute_gram_matrix()).ok_or(EstimationStatus::NotIdentified)?.inverse();
    // (D'D)^-1 D'ΓD, and tr((D'D)^-1 D'Γ²D).
    let projected = &inverse * mirror_lower_triangle(&jacobian.multiply_transposed(&gamma_d));
    let cross_trace = inverse.dot(&mirror_lower_triangle(&d_gamma_squared_d));
    let trace = gamma_trace - projected.trace();
    Ok((trace, gamma_squared_trace - 2.0 * cross_trace + projected.dot(&projected.transpose())))
}

impl MimicFit<'_> {
    /// Computes the test of fit and the fit indices.
    pub fn compute_fit_indices(&self) -> Result<MimicFitIndices, EstimationStatus> {
        let statistics = self.statistics;
        let (item_count, covariate_count) = (statistics.item_count(), statistics.covariate_count());
        let pairs = statistics.estimated_pairs().collect();
        let influence = StandardizedInfluence { statistics, slope_count: item_count * covariate_count, pairs };

        let (mut chi_square, mut baseline_chi_square, mut residual_square_sum) = (0.0, 0.0, 0.0);
        for (item, covariate) in iproduct!(0..item_count, 0..covariate_count) {
            let (slope, variance) = statistics.slope(item, covariate);
            baseline_chi_square += slope * slope / variance;
            if self.anchor.contains(&item) {
                chi_square += self.estimate(MimicParameter::DirectEffect(item, covariate)).powi(2) / variance;
            }
        }
        for &(first, second) in &influence.pairs {
            let (weight, correlation) = (statistics.weights[(first, second)], statistics.correlations[(first, second)]);
            let residual = correlation - self.loadings[first] * self.loadings[second];
            chi_square += weight * residual * residual;
            baseline_chi_square += weight * correlation * correlation;
            residual_square_sum += residual * residual;
        }

        let jacobian = SparseJacobian::new(self, &influence);
        let products = match statistics.design() {
            None => GammaProducts::for_independent_persons(&influence, &jacobian),
            Some(design) => GammaProducts::for_survey(&influence, &jacobian, design),
        };
        let (gamma_trace, gamma_squared_trace) = products.traces;
        let (trace, squared_trace) = compute_residual_traces(products, &jacobian)?;

        let df = influence.row_count().saturating_sub(jacobian.parameter_count);
        let test = ScaledChiSquare::new(chi_square, df, [trace, squared_trace]);
        let baseline =
            ScaledChiSquare::new(baseline_chi_square, influence.row_count(), [gamma_trace, gamma_squared_trace]);
        Ok(MimicFitIndices {
            chi_square,
            df,
            scaled_chi_square: test.value,
            p: test.compute_p(),
            cfi: test.compute_cfi(baseline),
            tli: test.compute_tli(baseline),
            rmsea: test.compute_rmsea(statistics.person_count() as f64),
            srmr: (residual_square_sum / (influence.pairs.len() + item_count) as f64).sqrt(),
        })
    }
}
