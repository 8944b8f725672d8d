//! Compares item response models with a directory of reference values (see tests/reference/README.md).

use std::path::Path;

use difstudy::dif::methods::{LikelihoodRatio, NonAnchorItems, Wald, WaldForm};
use difstudy::dif::{Comparison, Hypothesis, ItemIndex, Method, Procedure};
use difstudy::models::Model;
use difstudy::models::irt::{FitPrecision, FreedParameters, IrtEstimates, IrtModelSpec};

use super::support::{
    ReferenceRow, assert_close, assert_relatively_close, find_item, find_items, get_statistic, list_non_anchor_items,
    read_rows,
};

/// The group `all`, of a constrained parameter, maps to the reference group.
fn find_group(comparison: &Comparison, row: &ReferenceRow) -> usize {
    comparison.group_labels.iter().position(|label| label == row.get_text("group")).unwrap_or(0)
}

fn assert_item_matches_reference(estimates: &IrtEstimates, group: usize, item: usize, row: &ReferenceRow) {
    let parameters = estimates.fit.parameters.item(group, item);
    let values = [vec![parameters.slope], parameters.thresholds()].concat();
    for (index, (value, se)) in values.into_iter().zip(estimates.compute_item_standard_errors(group, item)).enumerate()
    {
        let name = if index == 0 { "a".into() } else { format!("b{index}") };
        assert_close(value, row.parse_number(&name), 1e-3, (&name, row));
        assert_relatively_close(se, row.parse_number(&format!("se_{name}")), 5e-3, (&name, row));
    }
}

pub fn assert_model_matches_reference(
    comparison: &Comparison,
    estimates: &IrtEstimates,
    directory: &Path,
    model_name: &str,
    parameter_file: &str,
) {
    for row in read_rows(&directory.join(parameter_file)) {
        assert_item_matches_reference(
            estimates,
            find_group(comparison, &row),
            find_item(comparison, row.get_text("item")),
            &row,
        );
    }
    let fit_rows: Vec<_> =
        read_rows(&directory.join("fit.csv")).into_iter().filter(|row| row.get_text("model") == model_name).collect();
    assert_eq!(fit_rows.len(), comparison.group_members.len());
    for row in fit_rows {
        let (group, fit) = (find_group(comparison, &row), &estimates.fit);
        assert_close(fit.loglik, row.parse_number("loglik"), 5e-3, &row);
        assert_eq!(fit.free_parameter_count() as f64, row.parse_number("n_parameters"));
        assert_close(fit.parameters.latent_mean(group), row.parse_number("mean"), 1e-3, &row);
        assert_close(fit.parameters.latent_sd(group), row.parse_number("sd"), 1e-3, &row);
        for (se, column) in estimates.compute_latent_standard_errors(group).into_iter().zip(["se_mean", "se_sd"]) {
            assert_relatively_close(se, row.parse_number(column), 5e-3, &row);
        }
    }
}

fn assert_likelihood_ratios_match_reference(
    comparison: &Comparison,
    others: NonAnchorItems,
    anchor: &[ItemIndex],
    studied_items: &[ItemIndex],
    path: &Path,
) {
    let method = Method::LikelihoodRatio(LikelihoodRatio { others, ..LikelihoodRatio::default() });
    let findings = Procedure { method, model: Some(Model::Graded {}) }.test_items(comparison, anchor, studied_items);
    for row in read_rows(path) {
        for (hypothesis, name) in Hypothesis::ALL.into_iter().zip(["omnibus", "b", "a"]) {
            let statistic = get_statistic(&findings, find_item(comparison, row.get_text("item")), hypothesis);
            assert_close(statistic.value, row.parse_number(&format!("G2_{name}")), 5e-4, (path, name, &row));
            assert_eq!(statistic.df().unwrap() as f64, row.parse_number(&format!("df_{name}")));
            assert_relatively_close(statistic.p, row.parse_number(&format!("p_{name}")), 5e-3, (path, name, &row));
        }
    }
}

pub fn assert_multigroup_results_match_reference(comparison: &Comparison, directory: &Path, anchor: &[&str]) {
    let baseline = comparison.fit_baseline(IrtModelSpec::GRADED).unwrap();
    assert_model_matches_reference(comparison, &baseline, directory, "all_equal", "parameters.csv");
    for (score, row) in
        baseline.fit.compute_eap_scores(comparison.person_count()).iter().zip(read_rows(&directory.join("scores.csv")))
    {
        assert_close(score.mean, row.parse_number("eap"), 1e-5, &row);
        assert_close(score.sd, row.parse_number("posterior_sd"), 1e-5, &row);
    }
    assert_likelihood_ratios_match_reference(
        comparison,
        NonAnchorItems::Dropped,
        &comparison.list_items(),
        &comparison.list_items(),
        &directory.join("irtlr_all_other.csv"),
    );
    if anchor.is_empty() {
        return;
    }

    let anchor = find_items(comparison, anchor);
    let studied_items = list_non_anchor_items(comparison, &anchor);
    assert_likelihood_ratios_match_reference(
        comparison,
        NonAnchorItems::Dropped,
        &anchor,
        &studied_items,
        &directory.join("irtlr_anchor.csv"),
    );
    assert_likelihood_ratios_match_reference(
        comparison,
        NonAnchorItems::Free,
        &anchor,
        &studied_items,
        &directory.join("irtlr_anchor_free_baseline.csv"),
    );
    for row in read_rows(&directory.join("irtlr_anchor_parameters.csv")) {
        let initial_fit = comparison.create_initial_fit(
            IrtModelSpec::GRADED,
            &[&anchor[..], &find_items(comparison, &[row.get_text("item")])].concat(),
        );
        let fit = initial_fit
            .refit(&[(anchor.len(), FreedParameters::SlopeAndIntercepts)], None, FitPrecision::Estimates)
            .unwrap();
        assert_item_matches_reference(
            &IrtEstimates::new(fit).unwrap(),
            find_group(comparison, &row),
            anchor.len(),
            &row,
        );
    }
    let estimates = comparison
        .get_or_fit_partial_invariance(IrtModelSpec::GRADED, &comparison.list_freed_non_anchor_items(&anchor))
        .unwrap();
    assert_model_matches_reference(comparison, &estimates, directory, "free_baseline", "free_baseline_parameters.csv");
    for (form, column) in [(WaldForm::Intercepts, "wald_ad"), (WaldForm::Thresholds, "wald_ab")] {
        let findings = Procedure { method: Method::Wald(Wald { form }), model: Some(Model::Graded {}) }.test_items(
            comparison,
            &anchor,
            &studied_items,
        );
        for row in read_rows(&directory.join("wald.csv")) {
            let statistic = get_statistic(&findings, find_item(comparison, row.get_text("item")), Hypothesis::Any);
            assert_close(statistic.value, row.parse_number(column), 5e-3, (column, &row));
            assert_eq!(statistic.df().unwrap() as f64, row.parse_number("df"));
        }
    }
}
