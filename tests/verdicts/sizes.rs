//! Sizes, their intervals and the simulated null distribution, against mirt's estimates and generating parameters.

use difstudy::data::MISSING;
use difstudy::dif::anchors::AnchorMode;
use difstudy::dif::methods::{LogisticRegressionTest, MantelHaenszel};
use difstudy::dif::{AnchorSelection, Comparison, Hypothesis, ItemIndex, ItemVec, Method, Procedure};
use difstudy::internals::{estimate_sizes, simulate_p_values};
use difstudy::models::irt::{IrtModelSpec, ItemFamily, ItemParameters};
use difstudy::simulate::{ItemDesign, draw};
use itertools::Itertools;
use rayon::prelude::*;

use crate::simulated::{create_design, edit_responses, select_default_anchor};
use crate::support::{SEX, assert_close, get_reference_path, load_graded12, read_rows};

/// The mean absolute and the mean signed difference in expected score over a normal trait, by the midpoint rule.
fn integrate_difference([reference, focal]: [&ItemDesign; 2], mean: f64, sd: f64) -> [f64; 2] {
    let compute_score = |item: &ItemDesign, theta: f64| {
        item.b.iter().map(|b| 1.0 / (1.0 + libm::exp(-item.a * (theta - b)))).sum::<f64>()
    };
    (-6000..6000).map(|node| (f64::from(node) + 0.5) / 1000.0).fold([0.0; 2], |[unsigned, signed], z| {
        let weight = libm::exp(-0.5 * z * z) / std::f64::consts::TAU.sqrt() / 1000.0;
        let difference = compute_score(focal, mean + sd * z) - compute_score(reference, mean + sd * z);
        [unsigned + weight * difference.abs(), signed + weight * difference]
    })
}

fn compute_pooled_sd(comparison: &Comparison, item: usize) -> f64 {
    let sum_squares = |persons: &Vec<u32>| {
        let values = persons
            .iter()
            .map(|&person| f64::from(comparison.responses.item_responses(item)[person as usize]))
            .collect_vec();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    (comparison.group_members.iter().map(sum_squares).sum::<f64>() / (comparison.person_count() - 2) as f64).sqrt()
}

#[test]
fn sizes_match_numerical_integration_of_mirt_estimates() {
    let comparison = load_graded12(SEX);
    let sizes = estimate_sizes(
        &comparison,
        IrtModelSpec::GRADED,
        &AnchorSelection::new((4..8).map(ItemIndex::new).collect(), AnchorMode::Designated, ItemVec::default()),
        None,
    );
    let [parameters, fit] = ["free_baseline_parameters", "fit"]
        .map(|name| read_rows(&get_reference_path(&format!("irt/graded12_sex/{name}.csv"))));
    let focal =
        fit.iter().find(|row| [row.get_text("model"), row.get_text("group")] == ["free_baseline", "female"]).unwrap();
    for item in [0, 1, 2, 3, 8, 9, 10, 11] {
        let items = SEX.1.iter().map(|group| {
            let row = parameters
                .iter()
                .find(|row| {
                    [row.get_text("item"), row.get_text("group")] == [comparison.name(ItemIndex::new(item)), group]
                })
                .unwrap();
            ItemDesign {
                a: row.parse_number("a"),
                b: ["b1", "b2", "b3"].map(|column| row.parse_number(column)).to_vec(),
            }
        });
        let items = items.collect_vec();
        let expected =
            integrate_difference([&items[0], &items[1]], focal.parse_number("mean"), focal.parse_number("sd"));
        let (actual, item_sd) = (&sizes[item].as_ref().unwrap()[0], compute_pooled_sd(&comparison, item));
        assert_close(actual.size, expected[0] / item_sd, 1e-4, item);
        assert_close(actual.signed_size, expected[1] / item_sd, 1e-4, item);
    }
    assert!(sizes[4].is_err());
    // By design q1 is harder for the female group, and q2's curves cross.
    assert_eq!([0, 1].map(|item| sizes[item].as_ref().unwrap()[0].find_higher_group()), [Some(0), None]);
}

#[test]
fn expected_score_derivatives_match_central_differences() {
    let theta = [-2.0, -0.3, 0.0, 1.7];
    for family in [ItemFamily::Graded, ItemFamily::PartialCredit] {
        let perturb_item = |parameter: usize, increment: f64| {
            let mut values = [1.4, 1.1, 0.2, -1.5];
            values[parameter] += increment;
            let mut item = ItemParameters::from_thresholds(family, values[0], &values[1..]);
            item.intercepts = values[1..].to_vec();
            item
        };
        let derivatives = perturb_item(0, 0.0).differentiate_expected_scores(&theta);
        for (parameter, node) in (0..4).cartesian_product(0..4) {
            let [above, below] =
                [1e-5, -1e-5].map(|increment| perturb_item(parameter, increment).compute_expected_scores(&theta)[node]);
            assert_close(derivatives[(node, parameter)], (above - below) / 2e-5, 1e-8, (family, parameter, node));
        }
    }
}

#[test]
fn intervals_cover_the_true_size() {
    const REPLICATION_COUNT: usize = 300;
    let mut design = create_design(&[(400, 0.0), (400, -0.5)], &[0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    design.groups[1].items[2].a = 1.3;
    let selection =
        AnchorSelection::new([1, 3, 4, 5, 6].map(ItemIndex::new).to_vec(), AnchorMode::Linking, ItemVec::default());
    // Uniform DIF, no DIF in an anchor item, and crossing DIF.
    let true_differences =
        [0, 1, 2].map(|item| integrate_difference([0, 1].map(|group| &design.groups[group].items[item]), -0.5, 1.0)[0]);
    let check_coverage = |replication: usize| {
        let comparison = Comparison::new(&draw(&design, 1, replication), 0, &[]);
        let sizes = estimate_sizes(&comparison, IrtModelSpec::GRADED, &selection, None);
        [0, 1, 2].map(|item| {
            let [lower, upper] = sizes[item].as_ref().unwrap()[0].interval.unwrap();
            let true_size = true_differences[item] / compute_pooled_sd(&comparison, item);
            ((lower..=upper).contains(&true_size), upper - lower)
        })
    };
    let replications: Vec<_> = (1..=REPLICATION_COUNT).into_par_iter().map(check_coverage).collect();
    for item in 0..3 {
        let coverage =
            replications.iter().filter(|replication| replication[item].0).count() as f64 / REPLICATION_COUNT as f64;
        // Three standard errors below .95.
        assert!(coverage > 0.912, "item {item}: {coverage}");
        // No wider than the interval of a standardised difference between two means without any matching.
        let mean_width =
            replications.iter().map(|replication| replication[item].1).sum::<f64>() / REPLICATION_COUNT as f64;
        assert!(mean_width < 2.0 * 1.96 * (2.0f64 / 400.0).sqrt(), "item {item}: {mean_width}");
    }
}

/// The textbook and the simulated p-values of each item's broadest test.
fn compute_p_values(comparison: &Comparison, method: Method) -> [Vec<f64>; 2] {
    let (procedure, selection) = (Procedure { method, model: None }, select_default_anchor(comparison));
    let (findings, hypothesis): (_, Hypothesis) =
        (procedure.run_on_sample(comparison, &Ok(selection.clone()), None), procedure.hypotheses()[0]);
    let simulated = simulate_p_values(&procedure, comparison, &selection, &findings.results, IrtModelSpec::GRADED, 0);
    [
        findings.of(hypothesis).map(|(_, test)| test.unwrap().p).collect(),
        simulated.into_iter().map(|statistic| statistic.unwrap().p).collect(),
    ]
}

#[test]
fn simulated_p_values_control_type_i_error_where_textbook_p_values_do_not() {
    let two_groups = create_design(&[(1000, 0.0), (1000, -1.2)], &[0.0; 5]);
    let three_groups = create_design(&[(1000, 0.0), (1000, -1.2), (500, 0.5)], &[0.0; 5]);
    for (design, method) in [
        (&two_groups, Method::MantelHaenszel(MantelHaenszel::default())),
        (&two_groups, Method::Logistic(LogisticRegressionTest::default())),
        (&three_groups, Method::MantelHaenszel(MantelHaenszel::default())),
    ] {
        let results = (1..=12).map(|replication| {
            compute_p_values(&Comparison::new(&draw(design, 1, replication), 0, &[]), method.clone())
        });
        let results = results.collect_vec();
        let [textbook, simulated] =
            [0, 1].map(|index| results.iter().flat_map(|p| &p[index]).filter(|&&p| p < 0.05).count());
        // Of 60 tests at level .05, more than 9 are rejected with probability .001.
        assert!(
            textbook > 15 && simulated <= 9,
            "{method:?}: {textbook} textbook and {simulated} simulated rejections"
        );
    }
}

#[test]
fn simulated_p_values_detect_dif_in_either_direction() {
    for shift in [0.5, -0.5] {
        let sample = draw(&create_design(&[(1000, 0.0), (1000, -1.2)], &[0.0, shift, 0.0, 0.0, 0.0]), 1, 1);
        let sample = edit_responses(
            &sample,
            |item, person, _, response| if (person + item) % 50 == 0 { MISSING } else { response },
        );
        let [_, simulated] =
            compute_p_values(&Comparison::new(&sample, 0, &[]), Method::Logistic(LogisticRegressionTest::default()));
        assert!(simulated[1] < 0.005, "shift {shift}: {simulated:?}");
    }
}
