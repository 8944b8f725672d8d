//! IRT and MIMIC estimates for real data, compared with mirt and lavaan.

use difstudy::dif::Comparison;
use difstudy::models::irt::IrtModelSpec;
use difstudy::models::mimic::{PolychoricCorrelation, SampleStatistics};

use crate::support::*;
use crate::{irt_checks, mimic_checks};

const ANCHOR: [&str; 4] = ["R1", "R4", "R16", "R27"];

#[test]
fn anxiety_irt_matches_mirt() {
    for grouping in ["age", "gender", "education"] {
        irt_checks::assert_multigroup_results_match_reference(
            &load_anxiety(grouping),
            &get_shared_path(&format!("reference/irt/promis_anxiety_{grouping}")),
            &ANCHOR,
        );
    }
    let pooled = load_anxiety("all");
    let reference_directory = get_shared_path("reference/irt/promis_anxiety_pooled");
    irt_checks::assert_model_matches_reference(
        &pooled,
        &pooled.fit_baseline(IrtModelSpec::GRADED).unwrap(),
        &reference_directory,
        "graded",
        "parameters.csv",
    );
}

#[test]
fn anxiety_mimic_matches_lavaan() {
    let comparison = load_anxiety("gender");
    let statistics =
        SampleStatistics::new(&comparison.collapsed_responses, &[comparison.build_regression_terms(&[]).remove(0).1])
            .unwrap();

    // lavaan estimates this correlation as .999, where the log-likelihood is -1976. R's `optimize` with `integrate`
    // finds the maximum, -857.70, at .8847063. The remaining statistics are compared without this pair.
    let pair = (find_item(&comparison, "R2"), find_item(&comparison, "R17"));
    let Some((_, PolychoricCorrelation::Estimated { rho, .. })) =
        statistics.correlations().find(|(item_pair, _)| *item_pair == pair)
    else {
        panic!("R2 and R17 have an interior maximum");
    };
    assert_close(rho, 0.884_706_3, 1e-5, pair);
    let reference_directory = get_shared_path("reference/mimic/promis_gender");
    mimic_checks::check_statistics(
        &comparison,
        &statistics.without_pair(pair),
        &["gender"],
        &ANCHOR,
        &reference_directory,
    );
}

#[test]
fn mplus_example_with_continuous_covariates_matches_lavaan() {
    let groupings = [("x1", &[][..]), ("x2", &[]), ("x3", &[]), ("g", &["male"])];
    let mut data = load_dataset(&get_shared_path("data/mplus_ex5_16.csv"), "u", |code| code, &groupings);
    data.responses = data.responses.select(&[0, 1, 2], &(0..data.responses.person_count()).collect::<Vec<_>>());
    let covariates = ["x2", "x3", "g"].map(String::from);
    let (comparison, reference_directory) =
        (Comparison::new(&data, 0, &covariates), get_shared_path("reference/mimic/mplus_ex5_16"));
    mimic_checks::check_mimic(&comparison, &covariates, &["x1", "x2", "x3"], &["u1", "u2", "u3"], &reference_directory);
}
