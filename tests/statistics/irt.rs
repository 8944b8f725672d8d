//! Compares item response models with R: mirt 1.46.1, or Newton's method confirmed by mirt.

use difstudy::models::Model;

use crate::irt_checks::{assert_model_matches_reference, assert_multigroup_results_match_reference};
use crate::support::*;

#[test]
fn graded_model_matches_r_in_two_groups() {
    assert_multigroup_results_match_reference(
        &load_graded12(SEX),
        &get_reference_path("irt/graded12_sex"),
        &["q5", "q6", "q7", "q8"],
    );
}

#[test]
fn graded_model_matches_r_in_three_groups() {
    assert_multigroup_results_match_reference(&load_graded12(REGION), &get_reference_path("irt/graded12_region"), &[]);
}

#[test]
fn graded_model_matches_r_with_mixed_category_counts_and_missing_responses() {
    assert_multigroup_results_match_reference(
        &load_mixed12(),
        &get_reference_path("irt/mixed12_missing_sex"),
        &["q5", "q6", "q7", "q8"],
    );
}

#[test]
fn two_parameter_model_matches_r_in_two_groups() {
    assert_multigroup_results_match_reference(
        &load_binary34(GROUP),
        &get_reference_path("irt/binary34_group"),
        &["y16", "y17", "y19", "y20"],
    );
}

#[test]
fn every_model_matches_r_in_one_group() {
    let (binary, graded) =
        ((load_binary34(SINGLE_GROUP), "irt/binary34_pooled"), (load_graded12(SINGLE_GROUP), "irt/graded12_pooled"));
    for ((comparison, directory), model, name, file) in [
        (&binary, Model::TwoParameter {}, "2pl", "parameters.csv"),
        (&binary, Model::OneParameter {}, "1pl", "1pl_parameters.csv"),
        (&binary, Model::Rasch {}, "rasch", "rasch_parameters.csv"),
        (&graded, Model::Graded {}, "graded", "parameters.csv"),
        (&graded, Model::Gpcm {}, "gpcm", "gpcm_parameters.csv"),
    ] {
        assert_model_matches_reference(
            comparison,
            &comparison.fit_baseline(model.irt_spec().unwrap()).unwrap(),
            &get_reference_path(directory),
            name,
            file,
        );
    }
}

#[test]
fn rasch_model_and_gpcm_match_mirt_in_three_groups() {
    let (comparison, directory) = (load_mixed12_by(REGION), get_reference_path("irt/mixed12_missing_region"));
    let anchor = list_non_anchor_items(&comparison, &find_items(&comparison, &["q3"]));
    for (model, name) in [(Model::Rasch {}, "rasch"), (Model::Gpcm {}, "gpcm")] {
        for (free_items, name) in
            [(Vec::new(), name.into()), (comparison.list_freed_non_anchor_items(&anchor), format!("{name}_q3"))]
        {
            let estimates = comparison.get_or_fit_partial_invariance(model.irt_spec().unwrap(), &free_items).unwrap();
            assert_model_matches_reference(
                &comparison,
                &estimates,
                &directory,
                &name,
                &format!("{name}_parameters.csv"),
            );
        }
    }
}
