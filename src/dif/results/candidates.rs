//! The models that `kind: auto` compares: the table `candidates`.

use super::{CandidateRow, ResultRows, define_text_enum, impl_text_column};
use crate::dif::Comparison;
use crate::dif::model_selection::{CandidateFit, CandidateModel, ModelSelection};
use crate::models::EstimationStatus;
use crate::models::irt::{DensityShape, IrtModelSpec, ItemFamily};

define_text_enum! {
    /// The name of an item family, as in a spec.
    pub enum FamilyName {
        /// The two-parameter logistic model.
        TwoParameter = "2pl",
        /// The three-parameter logistic model.
        ThreeParameter = "3pl",
        /// The graded response model.
        Graded = "graded",
        /// The generalised partial credit model.
        Gpcm = "gpcm",
    }
}

impl FamilyName {
    fn new(family: ItemFamily, is_dichotomous: bool) -> Self {
        match family {
            ItemFamily::ThreeParameter => Self::ThreeParameter,
            ItemFamily::Graded | ItemFamily::PartialCredit if is_dichotomous => Self::TwoParameter,
            ItemFamily::Graded => Self::Graded,
            ItemFamily::PartialCredit => Self::Gpcm,
        }
    }
}

impl_text_column!(DensityShape, DensityShape::from_name);

/// The candidates of `kind: auto`. If `model_spec` names its families, a row for that model follows.
pub fn compare_with_candidates(comparison: &Comparison, model_spec: &IrtModelSpec) -> ResultRows {
    let Some(selection) = comparison.select_model(IrtModelSpec::AUTO) else { return ResultRows::default() };
    let mut candidates = list_candidate_rows(&selection);
    if model_spec.default_families.is_some() {
        let row = create_row(&selection, model_spec, comparison.fit_specified_model(model_spec, &selection));
        candidates.push(CandidateRow { specified: true, ..row });
    }
    ResultRows { candidates, ..ResultRows::default() }
}

pub(super) fn list_candidate_rows(selection: &ModelSelection) -> Vec<CandidateRow> {
    let create_candidate_row = |(index, CandidateModel { spec, fit }): (usize, &CandidateModel)| {
        let families = spec.default_families.map(|families| [families.dichotomous, families.polytomous]);
        let [dichotomous, polytomous] =
            [0, 1].map(|index| selection.has_items[index].then_some(FamilyName::new(families?[index], index == 0)));
        CandidateRow {
            dichotomous,
            polytomous,
            selected: index == selection.selected_index,
            ..create_row(selection, spec, *fit)
        }
    };
    selection.candidates.iter().enumerate().map(create_candidate_row).collect()
}

/// A row without item families.
fn create_row(
    selection: &ModelSelection,
    spec: &IrtModelSpec,
    fit: Result<CandidateFit, EstimationStatus>,
) -> CandidateRow {
    CandidateRow {
        dichotomous: None,
        polytomous: None,
        density: spec.latent_family().shape,
        floor: spec.latent_family().has_floor,
        freed: selection.freed_items.len(),
        loglik: fit.map_or(f64::NAN, |fit| fit.loglik),
        parameters: fit.ok().map(|fit| fit.parameter_count),
        aic: fit.map_or(f64::NAN, |fit| fit.aic),
        selected: false,
        specified: false,
        status: fit.map(drop),
    }
}
