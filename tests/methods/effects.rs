//! Linking methods and DIF effect sizes.

use difstudy::dif::effects::{GroupParameters, compute_curves};
use difstudy::dif::linking::{LinkingConstants, LinkingMethod};
use difstudy::dif::{Effect, ItemIndex};
use difstudy::internals::RandomStream;
use difstudy::models::irt::{ItemFamily, ItemParameters, LatentDistribution};
use serde_json::json;

use crate::checks::*;
use crate::support::*;

const ANCHOR: [&str; 4] = ["q5", "q6", "q7", "q8"];

#[test]
fn linking_constants_and_dfit_indices_match_the_r_packages_plink_and_dfit() {
    check_linking(&load_graded12(SEX), &get_reference_path("linking/graded12_sex"), &ANCHOR);
}

#[test]
fn every_linking_method_recovers_a_known_scale_transformation() {
    use LinkingMethod::*;
    let mut stream = RandomStream::new(1, "linking", [], 0);
    for case in 0..40 {
        let family = [ItemFamily::Graded, ItemFamily::PartialCredit][case % 2];
        let expected =
            LinkingConstants { scale: 0.5 + 1.5 * stream.draw_uniform(), shift: 4.0 * stream.draw_uniform() - 2.0 };
        let mut draw_item = |item: usize| {
            let (slope, lower_threshold) = (0.5 + 3.0 * stream.draw_uniform(), 3.0 * stream.draw_uniform() - 2.0);
            match item {
                1 => ItemParameters::from_thresholds(family, -slope, &[lower_threshold + 1.0, lower_threshold]),
                _ => ItemParameters::from_thresholds(family, slope, &[lower_threshold, lower_threshold + 1.0]),
            }
        };
        let focal: Vec<_> = (0..1 + case % 5).map(&mut draw_item).collect();
        for linking in [StockingLord, StockingLordNormal, Haebara, HaebaraNormal, MeanMean, MeanSigma] {
            let actual = linking.estimate_constants(&expected.transform_items(&focal), &focal).unwrap();
            assert_close(actual.scale, expected.scale, 1e-6, linking);
            assert_close(actual.shift, expected.shift, 1e-6, linking);
        }
    }
}

#[test]
fn areas_of_dichotomous_items_match_rajus_closed_form() {
    let effect: Effect = serde_json::from_value(json!({"dfit": {"link": "none"}})).unwrap();
    for [(a1, b1), (a2, b2)] in [[(1.0, 0.0), (2.0, 0.5)], [(0.05, -8.0), (6.0, 1.0)], [(3.0, 2.0), (2.5, -1.0)]] {
        let create_group = |a: f64, b: f64| GroupParameters {
            items: vec![ItemParameters::from_thresholds(ItemFamily::Graded, a, &[b])],
            latent: LatentDistribution::from_normal(0.0, 1.0),
        };
        let results = effect
            .compute_from_parameters(&[create_group(a1, b1), create_group(a2, b2)], &["r".into(), "f".into()])
            .unwrap();
        // Raju (1988), for the two-parameter model.
        let width = (a2 - a1) / (a1 * a2);
        let closed_form = 2.0 * width * libm::log1p(libm::exp((b2 - b1) / width)) - (b2 - b1);
        assert_relatively_close(
            find_measure(&results.measures, 0, "unsigned_area").value,
            closed_form.abs(),
            1e-4,
            (a1, a2),
        );
        assert_close(find_measure(&results.measures, 0, "signed_area").value, b1 - b2, 1e-12, (a1, a2));
    }
}

#[test]
fn expected_scores_match_mirt() {
    let comparison = load_graded12(SEX);
    let test = run_test(&comparison, json!({"wald": {}}), json!({"fixed": {"items": ANCHOR}}));
    let results = compute_effect(&comparison, json!({"expected_scores": {"draws": 100}}), Some(&test));
    let mut rows = read_rows(&get_reference_path("effects/graded12_sex.csv"));
    rows.retain(|row| !ANCHOR.contains(&row.get_text("item")));
    assert!(!rows.is_empty());
    for row in &rows {
        let item = (!row.get_text("item").is_empty()).then(|| find_item(&comparison, row.get_text("item")));
        let actual = find_measure(&results.measures, item, row.get_text("measure"));
        assert_close(actual.value, row.parse_number("value"), 1e-4, row);
        assert!(
            actual.interval.is_some_and(|[lower, upper]| lower < actual.value && actual.value < upper),
            "{actual:?}"
        );
    }
}

#[test]
fn curves_match_closed_form_values() {
    let create_item =
        |shift: f64| ItemParameters::from_thresholds(ItemFamily::Graded, 2.0, &[shift - 1.0, shift + 1.0]);
    let groups = [0.0, 0.5].map(|shift| GroupParameters {
        items: vec![create_item(0.0), create_item(shift)],
        latent: LatentDistribution::from_normal(shift, 1.0),
    });
    let curves = compute_curves(&groups, &[ItemIndex::new(1)]);
    let sum_curves_at = |item, name: &str, group, theta: f64| -> f64 {
        let selected = curves.iter().filter(|curve| {
            (curve.item.map(ItemIndex::index), curve.kind.as_str(), curve.group) == (item, name, group)
        });
        selected.map(|curve| curve.points.iter().find(|point| point.0 == theta).unwrap().1).sum()
    };
    assert_close(sum_curves_at(None, "expected_score", 0, 0.0), 2.0, 1e-12, "scale score at its centre of symmetry");
    assert_close(sum_curves_at(Some(1), "expected_score", 1, 0.5), 1.0, 1e-12, "item score at its centre of symmetry");
    assert_close(sum_curves_at(Some(1), "category", 1, -2.25), 1.0, 2e-4, "sum of category probabilities");
    assert_close(sum_curves_at(None, "density", 1, 0.5), 0.3989, 1e-12, "normal density at the mean");
}

#[test]
fn impact_means_match_mirt_and_the_histogram_counts_every_person() {
    let comparison = load_graded12(SEX);
    let test = run_test(&comparison, json!({"likelihood_ratio": {}}), json!({"fixed": {"items": ANCHOR}}));
    let results = compute_effect(&comparison, json!({"impact": {}}), Some(&test));
    let get_female_measure = |name| {
        results.measures.iter().find(|measure| measure.kind.as_str() == name && measure.group == Some(1)).unwrap().value
    };
    let fit = read_rows(&get_reference_path("irt/graded12_sex/fit.csv"));
    assert_close(
        get_female_measure("mean_unadjusted"),
        fit.iter().find(|row| row.get_text("group") == "female").unwrap().parse_number("mean"),
        1e-3,
        "mean",
    );
    // By design q1 is harder for the female group, so adjusting for its DIF raises that group's mean.
    assert!(get_female_measure("mean_adjusted") > get_female_measure("mean_unadjusted"));
    assert_eq!(results.score_changes.iter().map(|bin| bin.person_count).sum::<usize>(), 1200);
}
