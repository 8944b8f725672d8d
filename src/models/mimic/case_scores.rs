//! Each person's influence on a fit's estimates, exposed as [`CaseScores`].

use itertools::Itertools;

use super::influence_covariance::BaseEstimate;
use super::parameter_influence::ParameterInfluence;
use super::probit::UnivariateProbit;
use super::{MimicFit, MimicParameter};
use crate::data::get_weight;
use crate::models::case_scores::{Case, CaseScores};
use crate::models::{EstimationStatus, SamplingCovariance};

/// The influence vectors of a [`MimicFit`], one case per person. In a simple random sample, the sum of their outer
/// products is the sandwich covariance matrix.
///
/// A vector has one entry for each requested [`MimicParameter`], followed by the thresholds of all items in item order.
pub struct MimicCaseScores<'a> {
    fit: &'a MimicFit<'a>,
    /// Has all items selected, so that a loading's column is its item index.
    influence: ParameterInfluence<'a>,
    /// Each entry's derivatives, with indices among the loadings, the structural estimates and then the slopes.
    gradients: Vec<[(usize, f64); 3]>,
    /// The number of items whose thresholds follow `gradients`: all or none.
    threshold_item_count: usize,
}

impl MimicFit<'_> {
    /// Returns the persons' influence on the estimates of `parameters` and on the thresholds.
    pub fn compute_case_scores(&self, parameters: &[MimicParameter]) -> Result<MimicCaseScores<'_>, EstimationStatus> {
        let gradients = parameters.iter().map(|&parameter| self.compute_gradient(parameter));
        Ok(MimicCaseScores { threshold_item_count: self.loadings.len(), ..self.compute_function_scores(gradients)? })
    }

    /// The covariance matrix of the functions that have `gradients`.
    pub(super) fn compute_joint_covariance(
        &self,
        gradients: impl Iterator<Item = [(BaseEstimate, f64); 3]>,
    ) -> Result<SamplingCovariance, EstimationStatus> {
        let influence = self.compute_function_scores(gradients)?;
        Ok(SamplingCovariance::new(influence.sum_cross_products(), self.statistics.design(), |design| {
            design.compute_covariance(&influence)
        }))
    }

    /// The persons' influence on only the functions that have `gradients`.
    fn compute_function_scores(
        &self,
        gradients: impl Iterator<Item = [(BaseEstimate, f64); 3]>,
    ) -> Result<MimicCaseScores<'_>, EstimationStatus> {
        let (item_count, covariate_count) = (self.loadings.len(), self.gamma.len());
        let locate_estimate = |(estimate, derivative)| match estimate {
            BaseEstimate::Loading(item) => (item, derivative),
            BaseEstimate::Structural(index) => (item_count + index, derivative),
            BaseEstimate::Slope(item, covariate) => (item_count + (2 + item) * covariate_count + covariate, derivative),
        };
        Ok(MimicCaseScores {
            fit: self,
            influence: ParameterInfluence::new(self, &(0..item_count).collect_vec())?,
            gradients: gradients.map(|gradient| gradient.map(locate_estimate)).collect(),
            threshold_item_count: 0,
        })
    }

    /// The sampling variance of each threshold of each item.
    pub fn compute_threshold_variances(&self) -> Result<Vec<Vec<f64>>, EstimationStatus> {
        let statistics = self.statistics;
        let list_variances = |item| statistics.thresholds(item).map(|(_, variance)| variance).collect_vec();
        let mut variances = (0..statistics.item_count()).map(list_variances).collect_vec();
        if let Some(design) = statistics.design() {
            let diagonal = design.compute_covariance(&self.compute_case_scores(&[])?).diagonal();
            variances.iter_mut().flatten().zip(&diagonal).for_each(|(variance, value)| *variance = *value);
        }
        Ok(variances)
    }
}

impl<'a> MimicCaseScores<'a> {
    /// For each item and response code in `pattern`, a person's influence on the item's thresholds and on its slopes.
    fn list_probit_influences(&self, pattern: usize) -> Vec<Vec<(&'a [f64], &'a [f64])>> {
        let list_by_code = |probit: &'a UnivariateProbit| {
            let UnivariateProbit { threshold_count, categories, .. } = probit;
            let mut influences = vec![(&[][..], &[][..]); threshold_count + 2];
            for index in probit.category_range(pattern) {
                influences[usize::from(categories[index].code)] = probit.influence(index).split_at(*threshold_count);
            }
            influences
        };
        self.fit.statistics.probits.iter().map(list_by_code).collect()
    }
}

impl CaseScores for MimicCaseScores<'_> {
    fn parameter_count(&self) -> usize {
        let probits = &self.fit.statistics.probits[..self.threshold_item_count];
        self.gradients.len() + probits.iter().map(|probit| probit.threshold_count).sum::<usize>()
    }

    fn case_count(&self) -> usize {
        self.fit.statistics.person_count()
    }

    fn visit_cases(&self, visit: &mut dyn FnMut(Case<'_>)) {
        let (statistics, patterns) = (self.fit.statistics, &self.fit.statistics.sample.patterns);
        let (item_count, covariate_count) = (statistics.item_count(), statistics.covariate_count());
        let (mut buffers, mut scores) = (self.influence.allocate_buffers(), Vec::with_capacity(self.parameter_count()));
        let first_slope = item_count + 2 * covariate_count;
        let mut base_influences = vec![0.0; first_slope + item_count * covariate_count];
        let responses = (0..item_count).map(|item| statistics.sample.item_responses(item)).collect_vec();
        for pattern in 0..patterns.len() {
            let probit_influences = self.list_probit_influences(pattern);
            self.influence.for_each_batch(pattern, &mut buffers, &mut |records, influences| {
                for (row, record) in records.enumerate() {
                    let sorted_index = statistics.polychoric_influence.record_person(record);
                    let items = probit_influences.iter().zip(&responses);
                    let probits = items.map(|(by_code, codes)| by_code[usize::from(codes[sorted_index])]);
                    base_influences[..first_slope].copy_from_slice(&influences.row(row)[..first_slope]);
                    let mut index = first_slope;
                    probits.clone().flat_map(|(_, slopes)| slopes).for_each(|&influence| {
                        (base_influences[index], index) = (influence, index + 1);
                    });
                    scores.clear();
                    for gradient in &self.gradients {
                        let mut score = 0.0;
                        for &(index, derivative) in gradient {
                            score += derivative * base_influences[index];
                        }
                        scores.push(score);
                    }
                    probits.take(self.threshold_item_count).for_each(|(thresholds, _)| scores.extend(thresholds));
                    let person = patterns.sorted_persons()[sorted_index];
                    visit(Case {
                        persons: &[person],
                        weight: get_weight(statistics.design(), person as usize),
                        scores: &scores,
                    });
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MimicParameter::*;
    use super::*;
    use crate::data::Responses;
    use crate::models::mimic::SampleStatistics;
    use crate::simulate::{Design, draw};

    const ITEM_COUNT: usize = 5;
    const ANCHOR: [usize; 2] = [1, 3];

    /// Simulated responses with missing values, and two covariates by which the persons are not sorted.
    fn simulate_sample(person_count: usize) -> (Responses, Vec<Vec<f64>>) {
        let data = draw(&Design { missing: 0.1, ..Design::example(ITEM_COUNT, person_count / 2) }, 1, 1);
        let covariates =
            [2, 3].map(|level_count| (0..person_count).map(|person| (person % level_count) as f64).collect());
        (data.responses, covariates.into())
    }

    fn list_parameters(item: usize) -> [MimicParameter; 7] {
        let (first, second) = (DirectEffect(item, 0), DirectEffect(item, 1));
        [Loading(item), Gamma(0), Gamma(1), first, second, EffectSize(item, 0), CentredEffectSize(item, 1)]
    }

    #[test]
    fn outer_products_sum_to_the_sandwich_covariance() {
        let (responses, covariates) = simulate_sample(400);
        let statistics = SampleStatistics::new(&responses, &covariates).unwrap();
        let fit = MimicFit::new(&statistics, &ANCHOR).unwrap();
        let threshold_variances =
            (0..ITEM_COUNT).flat_map(|item| statistics.thresholds(item).map(|(_, variance)| variance)).collect_vec();
        for item in 0..ITEM_COUNT {
            let (parameters, sandwich) = (list_parameters(item), fit.compute_sandwich(&[item]).unwrap());
            let actual = fit.compute_case_scores(&parameters).unwrap().sum_cross_products();
            assert_eq!(actual.nrows(), parameters.len() + threshold_variances.len());
            for (row, &first) in parameters.iter().enumerate() {
                assert!(actual[(row, row)] > 1e-4, "variance of {first:?}");
                for (column, &second) in parameters.iter().enumerate() {
                    let expected = sandwich.compute_covariance(first, second);
                    assert!((actual[(row, column)] - expected).abs() < 1e-13, "covariance of {first:?} and {second:?}");
                }
            }
            for (index, expected) in (parameters.len()..).zip(&threshold_variances) {
                assert!((actual[(index, index)] - expected).abs() < 1e-13, "variance of entry {index}");
            }
        }
    }

    /// The reference is the jackknife. An influence vector ignores the change of the weights and uses outer-product
    /// information, so the two agree only asymptotically. Another person's vector would give a relative error near 1.4.
    #[test]
    fn influence_approximates_the_effect_of_deleting_that_person() {
        const PERSON_COUNT: usize = 6400;
        let (responses, covariates) = simulate_sample(PERSON_COUNT);
        let (statistics, parameters) = (SampleStatistics::new(&responses, &covariates).unwrap(), list_parameters(0));
        let fit = MimicFit::new(&statistics, &ANCHOR).unwrap();
        let mut influences = vec![Vec::<f64>::new(); PERSON_COUNT];
        let case_scores = fit.compute_case_scores(&parameters).unwrap();
        case_scores.visit_cases(&mut |case| influences[case.persons[0] as usize].extend(case.scores));
        assert!(influences.iter().all(|influence| influence.len() == case_scores.parameter_count()));

        let (mut squared_error, mut squared_norm) = ([0.0; 7], [0.0; 7]);
        for deleted in (0..PERSON_COUNT).step_by(211) {
            let persons = || (0..PERSON_COUNT).filter(|&person| person != deleted);
            let codes = (0..ITEM_COUNT).cartesian_product(persons());
            let codes = codes.map(|(item, person)| responses.item_responses(item)[person]).collect();
            let subsample = Responses::new(responses.items().to_vec(), PERSON_COUNT - 1, codes);
            let covariates = covariates.iter().map(|values| persons().map(|person| values[person]).collect());
            let statistics = SampleStatistics::new(&subsample, &covariates.collect_vec()).unwrap();
            let refit = MimicFit::new(&statistics, &ANCHOR).unwrap();
            for (index, &parameter) in parameters.iter().enumerate() {
                let change = fit.estimate(parameter) - refit.estimate(parameter);
                squared_error[index] += (influences[deleted][index] - change).powi(2);
                squared_norm[index] += change * change;
            }
        }
        for (index, parameter) in parameters.iter().enumerate() {
            let relative_error = (squared_error[index] / squared_norm[index]).sqrt();
            assert!(relative_error < 0.1, "{parameter:?}: relative error {relative_error}");
        }
    }
}
