//! Estimates of the constrained model and of a test's final model: the tables `parameters`, `fit` and `scores`.

use itertools::Itertools;

use super::candidates::list_candidate_rows;
use super::effects::{SampleTest, select_test_items};
use super::{FitRow, POOLED_LABEL, ParameterRow, PersonScoreRow, ResultRows, define_text_enum};
use crate::data::{Note, NoteKind};
use crate::dif::effects::{GroupParameters, ScoreEstimator, expected_scores};
use crate::dif::indices::to_columns;
use crate::dif::screening::describe_slope_prior;
use crate::dif::{Comparison, ItemIndex, select_mimic_anchor};
use crate::models::irt::{DensityShape, FreedParameters, IrtEstimates, IrtModelSpec};
use crate::models::mimic::{MimicFit, MimicFitIndices, MimicParameter, MimicSpec};
use crate::models::{EstimationStatus, Model, ModelClass};

/// The `group` of a parameter that is equal across groups.
const ALL_GROUPS: &str = "all";

define_text_enum! {
    /// A measure in the `fit` table.
    pub enum FitMeasure {
        /// Cronbach's alpha.
        Alpha = "alpha",
        /// The largest eigenvalue of the item correlation matrix.
        FirstEigenvalue = "first_eigenvalue",
        /// The second largest eigenvalue.
        SecondEigenvalue = "second_eigenvalue",
        /// The first eigenvalue divided by the second.
        EigenvalueRatio = "eigenvalue_ratio",
        /// The first eigenvalue divided by the number of items.
        FirstEigenvalueProportion = "first_share",
        /// The number of persons.
        PersonCount = "n",
        /// 1 if the model has estimates, otherwise 0.
        Converged = "converged",
        /// The marginal log-likelihood.
        LogLikelihood = "loglik",
        /// The number of freely estimated parameters.
        ParameterCount = "parameters",
        /// Akaike's information criterion.
        Aic = "aic",
        /// The Bayesian information criterion.
        Bic = "bic",
        /// The mean design effect of an item response model's parameters.
        DesignEffect = "design_effect",
        /// The unscaled chi-square of a MIMIC model.
        ChiSquare = "chisq",
        /// The mean- and variance-adjusted chi-square.
        ScaledChiSquare = "chisq_scaled",
        /// The degrees of freedom of the chi-square.
        Df = "df",
        /// The p-value of the scaled chi-square.
        P = "p",
        /// The comparative fit index.
        Cfi = "cfi",
        /// The Tucker-Lewis index.
        Tli = "tli",
        /// The root mean square error of approximation.
        Rmsea = "rmsea",
        /// The standardised root mean square residual.
        Srmr = "srmr",
    }
}

/// The equality constraints of a final model.
#[derive(Default)]
struct FinalConstraints {
    /// The items without direct effects in a MIMIC model.
    mimic_anchor: Vec<ItemIndex>,
    /// The group-specific parameters in an IRT model.
    freed_items: Vec<(ItemIndex, FreedParameters)>,
}

impl FinalConstraints {
    /// `model_spec` is `None` for a MIMIC model.
    fn new(
        comparison: &Comparison,
        model_spec: Option<&IrtModelSpec>,
        test: SampleTest,
    ) -> Result<Self, EstimationStatus> {
        test.with_screened(comparison, |test| {
            let freed_items = test.list_freed_items(comparison, model_spec)?;
            Ok(Self {
                mimic_anchor: select_mimic_anchor(test.selection, comparison.item_count(), &freed_items),
                freed_items,
            })
        })
    }
}

/// Fits `model` with all item parameters equal across groups.
pub fn describe_constrained_model(comparison: &Comparison, model: &Model) -> ResultRows {
    let screened = &*comparison.screen_for_model(Some(model));
    let mut rows = ResultRows::from_notes(&screened.list_new_notes(comparison));
    let status = match model.class() {
        ModelClass::Irt(spec) => {
            rows.candidates
                .extend(comparison.select_model(spec).iter().flat_map(|selection| list_candidate_rows(selection)));
            screened.fit_baseline(spec).map(|estimates| rows.add_irt_estimates(screened, &estimates))
        }
        ModelClass::Mimic(model_spec) => screened.compute_mimic_statistics(model_spec).and_then(|statistics| {
            rows.add_notes(&screened.describe_unweighted_pairs(&statistics));
            rows.add_mimic_estimates(screened, model_spec, &screened.list_items())
        }),
    };
    rows.add_estimation_status(screened, status, "The constrained model has no estimates");
    rows
}

/// Fits `model` with group-specific parameters for the items in which a test found DIF.
pub fn describe_final_model(comparison: &Comparison, model: &Model, test: SampleTest) -> ResultRows {
    let comparison = select_test_items(comparison, Some(test));
    let (screened, mut rows) = (&*comparison.screen_for_model(Some(model)), ResultRows::default());
    let status = FinalConstraints::new(screened, model.irt_spec(), test).and_then(|constraints| match model.class() {
        ModelClass::Irt(spec) => rows.add_final_irt_model(
            screened,
            spec,
            &constraints.freed_items,
            test.options.procedure.as_rmsd().is_none(),
        ),
        ModelClass::Mimic(model_spec) => rows.add_mimic_estimates(screened, model_spec, &constraints.mimic_anchor),
    });
    rows.add_estimation_status(screened, status, "The final model has no estimates");
    rows
}

/// EAP scores under a common prior, from the final model of `test`, or from the constrained model if `test` is `None`.
/// `person_ids` has one entry for each row of the sample.
pub fn compute_person_scores(
    comparison: &Comparison,
    model: &IrtModelSpec,
    test: Option<SampleTest>,
    person_ids: Option<&[String]>,
) -> ResultRows {
    let comparison = select_test_items(comparison, test);
    let (comparison, mut rows) = (&*comparison.screen_for_irt(model), ResultRows::default());
    let constraints = test
        .map_or_else(|| Ok(FinalConstraints::default()), |test| FinalConstraints::new(comparison, Some(model), test));
    let estimates = constraints
        .and_then(|constraints| Ok(comparison.get_or_fit_partial_invariance(model, &constraints.freed_items)?));
    // The model's notes already report a failure.
    let Ok(estimates) = estimates else { return rows };
    let mut person_groups = vec![0; comparison.person_count()];
    for (group, members) in comparison.group_members.iter().enumerate() {
        members.iter().for_each(|&person| person_groups[person as usize] = group);
    }
    let (scores, reference_sd) =
        (ScoreEstimator::Eap.score_persons(comparison, &estimates.fit), estimates.fit.parameters.latent_sd(0));
    for (score, &row, group) in itertools::izip!(scores, &comparison.sample_rows, person_groups) {
        rows.person_scores.push(PersonScoreRow {
            row: row + 1,
            id: person_ids.map(|ids| ids[row].clone()),
            group: comparison.group_labels[group].clone(),
            score: reference_sd * score.mean,
            se: reference_sd * score.sd,
        });
    }
    rows
}

/// A group and its label for each distinct set of parameters of `item`.
fn list_parameter_groups<'a>(
    comparison: &'a Comparison,
    estimates: &IrtEstimates,
    item: ItemIndex,
) -> Vec<(usize, &'a str)> {
    let groups = comparison.group_labels.iter().map(String::as_str).enumerate();
    let has_offset = |&(group, _): &(usize, &str)| {
        estimates.fit.free_items.contains(&(item.index(), FreedParameters::InGroup(group)))
    };
    match groups.clone().partition::<Vec<_>, _>(has_offset) {
        _ if !estimates.is_group_specific(item.index()) => vec![(0, ALL_GROUPS)],
        (freed, _) if freed.is_empty() => groups.collect(),
        (freed, pooled) => [(pooled[0].0, POOLED_LABEL)].into_iter().chain(freed).collect(),
    }
}

impl ParameterRow {
    pub(super) fn new(group: &str, item: Option<&str>, parameter: &str, estimate: f64, se: f64) -> Self {
        let (group, item, parameter) = (group.to_owned(), item.map(str::to_owned), parameter.to_owned());
        Self { group, item, parameter, estimate, se, separates: None }
    }

    /// The row of an item's threshold with index `step`. Its name is `prefix` and its number before any collapsing.
    fn for_threshold(
        comparison: &Comparison,
        group: &str,
        item: ItemIndex,
        prefix: &str,
        step: usize,
        [estimate, se]: [f64; 2],
    ) -> Self {
        let (number, separates) = comparison.describe_threshold(item, step);
        let row = Self::new(group, Some(comparison.name(item)), &format!("{prefix}{number}"), estimate, se);
        Self { separates: Some(separates), ..row }
    }
}

impl ResultRows {
    pub(super) fn add_fit_measures(&mut self, measures: &[(FitMeasure, f64)]) {
        self.fit.extend(measures.iter().map(|&(measure, value)| FitRow { measure, value }));
    }

    fn add_estimation_status(
        &mut self,
        comparison: &Comparison,
        status: Result<(), EstimationStatus>,
        failure_clause: &str,
    ) {
        self.add_fit_measures(&[
            (FitMeasure::PersonCount, comparison.person_count() as f64),
            (FitMeasure::Converged, status.is_ok().into()),
        ]);
        if let Err(status) = status {
            self.add_fit_failure(failure_clause, status);
        }
    }

    fn add_final_irt_model(
        &mut self,
        comparison: &Comparison,
        model: &IrtModelSpec,
        freed_items: &[(ItemIndex, FreedParameters)],
        has_reference: bool,
    ) -> Result<(), EstimationStatus> {
        let estimates = comparison.get_or_fit_partial_invariance(model, freed_items)?;
        self.add_irt_estimates(comparison, &estimates);
        for &(item, group) in &estimates.fit.diverged_slopes {
            let (name, label) = (comparison.name(ItemIndex::new(item)), &comparison.group_labels[group]);
            let text = format!(
                "The slope of {name} diverged in the group {label}, so the final model constrains it to be equal \
                 across groups."
            );
            self.add_notes([&Note::for_item(name, NoteKind::SlopeConstrained, text)]);
        }
        let items = freed_items.iter().map(|&(item, _)| item).dedup().collect_vec();
        self.add_notes(
            &items.iter().filter_map(|&item| describe_slope_prior(comparison, &estimates.fit, item)).collect_vec(),
        );
        if !has_reference {
            return Ok(());
        }
        let groups = GroupParameters::list_from_parameters(&estimates.fit.parameters);
        let effects = expected_scores::compute_point_estimates(&groups, &items);
        self.add_effect_results(Ok(effects), comparison.collapsed_responses.items(), &comparison.group_labels);
        Ok(())
    }

    fn add_irt_estimates(&mut self, comparison: &Comparison, estimates: &IrtEstimates) {
        let parameters = &estimates.fit.parameters;
        // The standard error of a fixed parameter is computed as 0 and reported as null.
        let mask_fixed = |se: f64| if se > 0.0 { se } else { f64::NAN };
        for item in comparison.list_items() {
            for (group, label) in list_parameter_groups(comparison, estimates, item) {
                let item_parameters = parameters.item(group, item.index());
                let standard_errors = estimates.compute_item_standard_errors(group, item.index());
                let (slope, slope_se) = (item_parameters.slope, mask_fixed(standard_errors[0]));
                self.parameters.push(ParameterRow::new(label, Some(comparison.name(item)), "a", slope, slope_se));
                for (step, threshold) in item_parameters.thresholds().into_iter().enumerate() {
                    let estimate = [threshold, standard_errors[step + 1]];
                    self.parameters.push(ParameterRow::for_threshold(comparison, label, item, "b", step, estimate));
                }
                if let Some(guessing) = item_parameters.guessing() {
                    let se = estimates.compute_guessing_standard_error(group, item.index()).unwrap_or(f64::NAN);
                    self.parameters.push(ParameterRow::new(label, Some(comparison.name(item)), "c", guessing, se));
                }
            }
        }
        for (group, label) in comparison.group_labels.iter().enumerate() {
            let values = [("mean", parameters.latent_mean(group)), ("sd", parameters.latent_sd(group))];
            for ((name, value), se) in values.into_iter().zip(estimates.compute_latent_standard_errors(group)) {
                self.parameters.push(ParameterRow::new(label, None, name, value, mask_fixed(se)));
            }
            let distribution = parameters.latent_distribution(group);
            if distribution.shape() == DensityShape::Flexible {
                self.parameters.push(ParameterRow::new(
                    label,
                    None,
                    "skewness",
                    distribution.compute_skewness(),
                    f64::NAN,
                ));
            }
            if let Some((floor, se)) =
                distribution.floor_proportion().zip(estimates.compute_floor_standard_error(group))
            {
                self.parameters.push(ParameterRow::new(label, None, "floor", floor, se));
            }
        }
        let (loglik, parameter_count) = (estimates.fit.loglik, estimates.fit.free_parameter_count() as f64);
        self.add_fit_measures(&[(FitMeasure::LogLikelihood, loglik), (FitMeasure::ParameterCount, parameter_count)]);
        // A pseudo-likelihood has no information criteria.
        match estimates.compute_design_effect() {
            Some(design_effect) => self.add_fit_measures(&[(FitMeasure::DesignEffect, design_effect)]),
            None => self.add_fit_measures(&[
                (FitMeasure::Aic, estimates.fit.compute_aic(1.0)),
                (FitMeasure::Bic, parameter_count * libm::log(comparison.person_count() as f64) - 2.0 * loglik),
            ]),
        }
    }

    fn add_mimic_estimates(
        &mut self,
        comparison: &Comparison,
        model_spec: &MimicSpec,
        anchor: &[ItemIndex],
    ) -> Result<(), EstimationStatus> {
        let statistics = comparison.compute_mimic_statistics(model_spec)?;
        let fit = MimicFit::new(&statistics, &to_columns(anchor))?;
        let (indices, sandwich) =
            rayon::join(|| fit.compute_fit_indices(), || fit.compute_sandwich(&to_columns(&comparison.list_items())));
        let (indices, sandwich, threshold_variances) = (indices?, sandwich?, fit.compute_threshold_variances()?);

        let suppressed = comparison.find_suppressed_terms(&model_spec.covariates);
        self.add_notes(&suppressed.to_note());
        let term_names = comparison.build_regression_terms(&model_spec.covariates).into_iter().map(|(name, _)| name);
        let terms = term_names.enumerate().filter(|(_, name)| !suppressed.names.contains(name)).collect_vec();
        let create_row = |group: &str, item: Option<ItemIndex>, name: &str, parameter: MimicParameter| {
            let item_name = item.map(|item| comparison.name(item));
            ParameterRow::new(group, item_name, name, fit.estimate(parameter), sandwich.standard_error(parameter))
        };
        for item in comparison.list_items() {
            self.parameters.push(create_row(ALL_GROUPS, Some(item), "lambda", MimicParameter::Loading(item.index())));
            if !suppressed.has_thresholds {
                for (step, (threshold, _)) in statistics.thresholds(item.index()).enumerate() {
                    let estimate = [threshold, threshold_variances[item.index()][step].sqrt()];
                    self.parameters
                        .push(ParameterRow::for_threshold(comparison, ALL_GROUPS, item, "tau", step, estimate));
                }
            }
            if !anchor.contains(&item) {
                for (term, name) in &terms {
                    self.parameters.push(create_row(
                        name,
                        Some(item),
                        "beta",
                        MimicParameter::DirectEffect(item.index(), *term),
                    ));
                }
            }
        }
        self.parameters
            .extend(terms.iter().map(|(term, name)| create_row(name, None, "gamma", MimicParameter::Gamma(*term))));

        let MimicFitIndices { chi_square, df, scaled_chi_square, p, cfi, tli, rmsea, srmr } = indices;
        self.add_fit_measures(&[
            (FitMeasure::ChiSquare, chi_square),
            (FitMeasure::ScaledChiSquare, scaled_chi_square),
            (FitMeasure::Df, df as f64),
            (FitMeasure::P, p),
            (FitMeasure::Cfi, cfi),
            (FitMeasure::Tli, tli),
            (FitMeasure::Rmsea, rmsea),
            (FitMeasure::Srmr, srmr),
        ]);
        Ok(())
    }
}
