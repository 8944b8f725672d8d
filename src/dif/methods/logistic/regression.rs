//! Fits the three regressions of one item, and tests their differences.

use itertools::Itertools;
use nalgebra::DVector;

use crate::data::{MIN_REPORTED_COUNT, SurveyDesign};
use crate::dif::moments::SampleMoments;
use crate::dif::{Comparison, EffectMeasure, Findings, Hypothesis, ItemIndex, MeasureKind, TestStatistic};
use crate::models::covariate_patterns::CovariatePatterns;
use crate::models::ordinal::{LinkFunction, OrdinalObservation, OrdinalRegression, fit_ordinal_regression};
use crate::models::replicate_variance::WeightedCells;
use crate::models::{EstimationStatus, SamplingCovariance};

/// One person's matching score and response to the studied item.
pub(super) struct RegressionCase {
    pub person: u32,
    pub booklet: u8,
    pub score: f64,
    pub category: u8,
}

/// The distinct rows of the regression terms of the grouping variable and the covariates.
pub(super) struct DesignMatrix {
    /// Each covariate pattern: the mean-centred terms of the grouping variable and then of the covariates.
    patterns: Vec<Vec<f64>>,
    /// Each person's index in `patterns`.
    pattern_indices: Vec<u32>,
    contrast_count: usize,
}

/// One person's predictors and response. Persons with equal keys form one weighted observation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ObservationKey {
    score_bits: u64,
    pattern_index: u32,
    category: u8,
    booklet: u8,
}

/// The data of one item's regressions.
struct RegressionData<'a> {
    observations: &'a [OrdinalObservation<'a>],
    /// Under a survey design, the persons in each observation.
    cells: Option<WeightedCells<'a>>,
    person_count: usize,
}

impl RegressionData<'_> {
    /// The covariance of the last `slope_count` slopes of `model`; `None` without a survey design.
    fn estimate_covariance(&self, model: &OrdinalRegression, slope_count: usize) -> Option<SamplingCovariance> {
        let (cells, columns) = (self.cells.as_ref()?, model.invert_last_columns(slope_count));
        let working = columns.rows(columns.nrows() - slope_count, slope_count).into_owned();
        let compute_influence = |index: usize| {
            columns.tr_mul(&DVector::from(model.compute_scores(index, &self.observations[index]))).as_slice().to_vec()
        };
        Some(SamplingCovariance::new(working, Some(cells.design()), |_| {
            cells.linearize(slope_count, compute_influence)
        }))
    }

    /// The coefficient of the last predictor of `model`, and its standard error.
    fn estimate_last_coefficient(&self, model: &OrdinalRegression) -> (f64, f64) {
        let last = model.slopes.len() - 1;
        let variance =
            self.estimate_covariance(model, 1).map_or(model.variances[last], |covariance| covariance.actual()[0]);
        (model.slopes[last], variance.sqrt())
    }
}

/// Each booklet has its own intercept and slope, which diverge if nearly all of its responses are equal. If there are
/// several booklets, this removes those.
fn remove_sparse_booklets(cases: &mut Vec<RegressionCase>) {
    if cases.iter().map(|case| case.booklet).all_equal() {
        return;
    }
    let counts = cases.iter().counts_by(|case| (case.booklet, case.category));
    let (mut totals, mut modal_counts) = ([0; 256], [0; 256]);
    for (booklet, count) in counts.into_iter().map(|((booklet, _), count)| (usize::from(booklet), count)) {
        (totals[booklet], modal_counts[booklet]) = (totals[booklet] + count, count.max(modal_counts[booklet]));
    }
    cases.retain(|case| {
        totals[usize::from(case.booklet)] - modal_counts[usize::from(case.booklet)] >= MIN_REPORTED_COUNT
    });
}

impl DesignMatrix {
    pub fn new(comparison: &Comparison, covariates: &[String]) -> Self {
        let terms = comparison.list_term_values(covariates);
        let person_count = comparison.person_count();
        let means = terms.iter().map(|values| values.iter().sum::<f64>() / person_count as f64).collect_vec();
        let patterns =
            CovariatePatterns::with_order(person_count, &terms, |left, right| left.to_bits().cmp(&right.to_bits()));
        let centre_pattern =
            |pattern| patterns.values(pattern).iter().zip(&means).map(|(value, mean)| value - mean).collect();
        Self {
            patterns: (0..patterns.len()).map(centre_pattern).collect(),
            pattern_indices: patterns.list_pattern_indices(),
            contrast_count: comparison.contrast_count(),
        }
    }

    fn create_key(&self, &RegressionCase { person, booklet, score, category }: &RegressionCase) -> ObservationKey {
        ObservationKey {
            score_bits: score.to_bits(),
            pattern_index: self.pattern_indices[person as usize],
            category,
            booklet,
        }
    }

    /// The predictors of each of `keys`, row-major: the score, the booklets' intercepts and deviations from its slope,
    /// the covariates, the groups, and their products with the score. A score is centred within its booklet.
    fn build_predictors(&self, keys: &[ObservationKey], weights: &[f64]) -> Vec<f64> {
        let mut scores = [SampleMoments::default(); 256];
        for (key, &weight) in keys.iter().zip(weights) {
            let moments = &mut scores[usize::from(key.booklet)];
            *moments = *moments + SampleMoments::new(f64::from_bits(key.score_bits), weight);
        }
        let total_weight: f64 = weights.iter().sum();
        let coded_booklets = scores.iter().positions(|moments| moments.count > 0.0).skip(1).collect_vec();
        let mut predictors = Vec::new();
        for key in keys {
            let score = f64::from_bits(key.score_bits) - scores[usize::from(key.booklet)].mean();
            let (group_terms, covariate_terms) =
                self.patterns[key.pattern_index as usize].split_at(self.contrast_count);
            predictors.push(score);
            for &booklet in &coded_booklets {
                let indicator = f64::from(usize::from(key.booklet) == booklet) - scores[booklet].count / total_weight;
                predictors.extend([indicator, indicator * score]);
            }
            predictors.extend(covariate_terms.iter().chain(group_terms));
            predictors.extend(group_terms.iter().map(|term| term * score));
        }
        predictors
    }

    /// Fits the three models of `item` to `cases`.
    pub fn test_item(
        &self,
        item: ItemIndex,
        mut cases: Vec<RegressionCase>,
        survey: Option<&SurveyDesign>,
    ) -> Findings {
        remove_sparse_booklets(&mut cases);
        let sorted_keys = cases.iter().map(|case| self.create_key(case)).sorted_unstable();
        let (counts, keys): (Vec<f64>, Vec<ObservationKey>) =
            sorted_keys.dedup_with_count().map(|(count, key)| (count as f64, key)).unzip();
        let find_cell =
            |case: &RegressionCase| (case.person as usize, keys.partition_point(|key| *key < self.create_key(case)));
        let cells = survey.map(|design| WeightedCells::new(design, keys.len(), cases.iter().map(find_cell)));
        let weights = cells.as_ref().map_or(counts, |cells| cells.totals.clone());
        let mut category_weights = [0.0; 256];
        keys.iter().zip(&weights).for_each(|(key, weight)| category_weights[usize::from(key.category)] += weight);
        let used_categories = category_weights.iter().positions(|&weight| weight > 0.0).collect_vec();
        let has_variation =
            |term: usize| !keys.iter().map(|key| self.patterns[key.pattern_index as usize][term]).all_equal();
        if used_categories.len() < 2 || !(0..self.contrast_count).all(has_variation) {
            return Findings::from_failure(&[item], &Hypothesis::ALL, EstimationStatus::TooFewPersons);
        }

        let predictors = self.build_predictors(&keys, &weights);
        let predictor_count = predictors.len() / keys.len();
        let create_observation = |(predictors, key, &count): (_, &ObservationKey, &f64)| OrdinalObservation {
            predictors,
            category: used_categories.partition_point(|&category| category < usize::from(key.category)),
            count,
        };
        let observations =
            itertools::izip!(predictors.chunks(predictor_count), &keys, &weights).map(create_observation).collect_vec();
        let fit_model = |predictor_count: usize, nested: Option<&OrdinalRegression>| {
            let initial_values = nested.map(|nested| (&nested.thresholds[..], &nested.slopes[..]));
            fit_ordinal_regression(
                LinkFunction::Logit,
                &observations,
                used_categories.len(),
                predictor_count,
                initial_values,
            )
        };
        let extend_model = |predictor_count, nested: &Result<OrdinalRegression, EstimationStatus>| {
            nested.as_ref().map_err(|status| *status).and_then(|nested| fit_model(predictor_count, Some(nested)))
        };
        let score_model = fit_model(predictor_count - 2 * self.contrast_count, None);
        let group_model = extend_model(predictor_count - self.contrast_count, &score_model);
        let interaction_model = extend_model(predictor_count, &group_model);
        let total_weight: f64 = weights.iter().sum();
        let used_weights = used_categories.iter().map(|&category| category_weights[category]);
        let null_loglik = used_weights.map(|weight| weight * libm::log(weight / total_weight)).sum();
        let data = RegressionData { observations: &observations, cells, person_count: cases.len() };
        self.compare_models(item, [score_model, group_model, interaction_model], null_loglik, &data)
    }

    /// The likelihood-ratio tests between `models` 1 to 3. `null_loglik` is that of the model without predictors.
    fn compare_models(
        &self,
        item: ItemIndex,
        models: [Result<OrdinalRegression, EstimationStatus>; 3],
        null_loglik: f64,
        data: &RegressionData,
    ) -> Findings {
        let total_weight: f64 = data.observations.iter().map(|observation| observation.count).sum();
        let mut findings = Findings::default();
        let focal = (self.contrast_count == 1).then_some(1);
        let compute_cox_snell = |loglik: f64| -libm::expm1(2.0 * (null_loglik - loglik) / total_weight);
        for (hypothesis, restricted, general, kinds) in [
            (Hypothesis::Any, 0, 2, [MeasureKind::McFadden, MeasureKind::Nagelkerke]),
            (Hypothesis::Uniform, 0, 1, [MeasureKind::McFaddenUniform, MeasureKind::NagelkerkeUniform]),
            (Hypothesis::Nonuniform, 1, 2, [MeasureKind::McFaddenNonuniform, MeasureKind::NagelkerkeNonuniform]),
        ] {
            let (restricted, general) = match (&models[restricted], &models[general]) {
                (Ok(restricted), Ok(general)) => (restricted, general),
                (Err(status), _) | (_, Err(status)) => {
                    findings.push(item, hypothesis, Err(*status));
                    continue;
                }
            };
            // The general model starts at the restricted model's maximum, so a negative difference is rounding error.
            let loglik_difference = (general.loglik - restricted.loglik).abs();
            let df = general.slopes.len() - restricted.slopes.len();
            let statistic = TestStatistic::from_chi_square(2.0 * loglik_difference, df, data.person_count);
            let statistic = match (focal, hypothesis, &models[1]) {
                (Some(_), Hypothesis::Nonuniform, _) => {
                    let (estimate, se) = data.estimate_last_coefficient(general);
                    statistic.with_estimate(estimate, se)
                }
                (Some(_), _, Ok(group_model)) => {
                    let (estimate, se) = data.estimate_last_coefficient(group_model);
                    statistic.with_signed_estimate(estimate, se)
                }
                _ => statistic,
            };
            let covariance = data.estimate_covariance(general, df);
            findings.push(
                item,
                hypothesis,
                covariance.map_or(Ok(statistic), |covariance| statistic.correct_for_design(&covariance)),
            );
            let nagelkerke = (compute_cox_snell(general.loglik) - compute_cox_snell(restricted.loglik)).abs()
                / compute_cox_snell(0.0);
            let increases = kinds.into_iter().zip([-loglik_difference / null_loglik, nagelkerke]);
            findings.measures.extend(increases.map(|(kind, value)| EffectMeasure::new(item, kind, value, focal)));
        }
        if let [Ok(score_model), Ok(group_model), _] = &models {
            let relative_change = (group_model.slopes[0] / score_model.slopes[0] - 1.0).abs();
            findings.measures.push(EffectMeasure::new(item, MeasureKind::BetaChange, relative_change, focal));
        }
        findings
    }
}
