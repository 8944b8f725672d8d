//! The flexible density, the floor, and their selection by `kind: auto`. The expected values are the generating ones.

use difstudy::internals::RandomStream;
use itertools::Itertools;

use crate::study::{Study, assert_contains};

const ITEM_COUNT: usize = 10;
const LIKELIHOOD_RATIO_TEST: &str = "tests: {lr: {method: likelihood_ratio}}";

/// Draws one trait value from a standard normal value and a random stream.
type TraitSampler = fn(f64, &mut RandomStream) -> f64;

/// A gamma distribution with shape 4, standardised. Its skewness is 1.
const SKEWED: TraitSampler =
    |_, stream| ((0..4).map(|_| -libm::log(1.0 - stream.draw_uniform())).sum::<f64>() - 4.0) / 2.0;
/// Two components at 0.5 ± 0.8 with the SD 0.6, so that the mean is 0.5, the SD is 1 and the skewness is 0.
const BIMODAL: TraitSampler = |z, stream| 0.6 * z + if stream.draw_uniform() < 0.5 { -0.3 } else { 1.3 };
const WITH_FLOORS: [TraitSampler; 2] = [
    |z, stream| if stream.draw_uniform() < 0.15 { -50.0 } else { z },
    |z, stream| if stream.draw_uniform() < 0.35 { -50.0 } else { z + 0.3 },
];

fn get_slope(item: usize) -> f64 {
    1.5 + 0.15 * item as f64
}

/// Graded responses of the groups r and f. The thresholds of q1 are 0.4 higher in f.
fn create_study(samplers: [TraitSampler; 2], group_size: usize, sections: &str) -> Study {
    let mut stream = RandomStream::new(1, "trait distributions", [], 0);
    let mut csv = format!("group,{}\n", (1..=ITEM_COUNT).map(|item| format!("q{item}")).join(","));
    for (label, draw_trait) in ["r", "f"].into_iter().zip(samplers) {
        let mut normal_draws = vec![0.0; group_size];
        stream.fill_standard_normal(&mut normal_draws);
        for z in normal_draws {
            let theta = draw_trait(z, &mut stream);
            let mut responses = (0..ITEM_COUNT).map(|item| {
                let location = 0.3 * (item % 5) as f64 - 0.5 + if item == 0 && label == "f" { 0.4 } else { 0.0 };
                let uniform = stream.draw_uniform();
                let latent_response = theta - location + libm::log(uniform / (1.0 - uniform)) / get_slope(item);
                [-1.0, 0.0, 1.0].into_iter().filter(|&threshold| latent_response > threshold).count()
            });
            csv += &format!("{label},{}\n", responses.join(","));
        }
    }
    let data = "data: {d: {file: d.csv, simulated: true, items: q*, groups: {group: {reference: r}}}}";
    Study::from_csv(&csv, &format!("seed: 1\n{data}\n{sections}\n"))
}

/// The distance of the final model's estimate from `expected`, in standard errors.
fn compute_z_score(study: &Study, key: (&str, &str), parameter: &str, expected: f64) -> f64 {
    let conditions = [key, ("parameter", parameter), ("test", "lr")];
    let [estimate, se] = ["estimate", "se"].map(|column| study.select_numbers("parameters", &conditions, column)[0]);
    (estimate - expected).abs() / se
}

fn compute_max_slope_z_score(study: &Study) -> f64 {
    let compute_for_item = |item| compute_z_score(study, ("item", &format!("q{}", item + 1)), "a", get_slope(item));
    (1..ITEM_COUNT).map(compute_for_item).fold(0.0, f64::max)
}

fn get_selected_distribution(study: &Study) -> [String; 2] {
    let selected = &study.select_rows("candidates", &[("selected", "true")])[0];
    [selected["density"].clone(), selected["floor"].clone()]
}

#[test]
fn flexible_density_recovers_skewed_and_bimodal_traits() {
    let study = create_study([SKEWED, BIMODAL], 4000, LIKELIHOOD_RATIO_TEST);
    study.run(&[]).assert_exit_code(0);
    assert_eq!(get_selected_distribution(&study), ["flexible", "false"]);
    assert_eq!(study.list_flagged_items(), ["q1"]);
    assert!(compute_max_slope_z_score(&study) < 3.5);
    for (parameter, expected) in [("mean", 0.5), ("sd", 1.0)] {
        assert!(compute_z_score(&study, ("group", "f"), parameter, expected) < 3.0, "{parameter}");
    }
    let skewness = study.select_numbers("parameters", &[("parameter", "skewness"), ("test", "lr")], "estimate");
    assert!((skewness[0] - 1.0).abs() < 0.25 && skewness[1].abs() < 0.25, "{skewness:?}");
    assert_contains(&study.read_methods(), "Woods, C. M., & Thissen, D. (2006)");
}

#[test]
fn floor_recovers_the_proportions_without_the_trait() {
    let study = create_study(WITH_FLOORS, 2000, LIKELIHOOD_RATIO_TEST);
    study.run(&[]).assert_exit_code(0);
    assert_eq!(get_selected_distribution(&study), ["normal", "true"]);
    // The generating model gives a size of 0.138, whose sampling SD over 40 other samples was 0.022.
    assert!((study.select_numbers("verdicts", &[("item", "q1")], "size")[0] - 0.138).abs() < 3.0 * 0.022);
    assert_eq!(study.get_verdict("q1")["higher"], "r");
    assert_contains(&study.read_output("report.md"), "The model has a floor");
    assert!(compute_max_slope_z_score(&study) < 3.5);
    for (group, parameter, expected) in
        [("r", "floor", 0.15), ("f", "floor", 0.35), ("f", "mean", 0.3), ("f", "sd", 1.0)]
    {
        assert!(compute_z_score(&study, ("group", group), parameter, expected) < 3.0, "{parameter} of {group}");
    }
    assert_contains(&study.read_methods(), "describe the persons who have the trait");
}

#[test]
fn named_model_is_flagged_only_if_it_fits_clearly_worse() {
    let study = create_study(WITH_FLOORS, 500, &format!("models: {{irt: {{kind: graded}}}}\n{LIKELIHOOD_RATIO_TEST}"));
    for (has_floor, expected) in [(false, "true"), (true, "false")] {
        study.run(&[&format!("models.irt.floor={has_floor}")]).assert_exit_code(0);
        assert_eq!(study.select_column("diagnostics", &[("kind", "better_model")], "flagged"), [expected]);
        let warning = "fits clearly worse than one with graded items";
        assert_eq!(study.read_output("report.md").contains(warning), !has_floor);
    }
}

#[test]
fn keys_fix_their_part_of_the_selection() {
    let study = create_study(WITH_FLOORS, 500, "models: {irt: {kind: auto, floor: false}}");
    study.run(&[]).assert_exit_code(0);
    assert_eq!(get_selected_distribution(&study), ["flexible", "false"]);
    study.run(&["models.irt.density=normal"]).assert_exit_code(0);
    assert_eq!(study.select_column("candidates", &[], "polytomous"), ["graded", "gpcm"]);
}

#[test]
fn verdicts_of_a_test_without_a_model_use_the_selected_model() {
    let study = create_study(WITH_FLOORS, 1000, "tests: {mh: {method: mantel_haenszel}}");
    study.run(&[]).assert_exit_code(0);
    assert_eq!(get_selected_distribution(&study), ["normal", "true"]);
    assert_eq!(study.list_flagged_items(), ["q1"]);
    assert_contains(&study.read_methods(), "with a normal trait distribution and a floor");
}

#[test]
fn every_method_and_effect_runs_with_a_flexible_density_and_a_floor() {
    let sections = "
models: {irt: {kind: graded, density: flexible, floor: true, item_fit: true, scores: true}}
anchors: {fixed: {strategy: fixed, items: q3..q10}, purify: {strategy: purify}, means: {strategy: equal_means}}
tests:
  lr: {method: likelihood_ratio}
  wald: {method: wald, anchor: fixed}
  purify: {method: wald, anchor: purify}
  means: {method: wald, anchor: means}
  olr: {method: logistic, match: irt, anchor: fixed}
effects:
  dfit: {kind: dfit}
  scores: {kind: expected_scores, test: wald, draws: 100, average: normal}
  impact: {kind: impact, test: lr}
  cutoffs: {kind: cutoffs, test: wald, replications: 20}
  power: {kind: power, test: wald, replications: 20, shifts: [0.6]}";
    let study = create_study(WITH_FLOORS, 1500, sections);
    study.run(&[]).assert_exit_code(0);
    for test in ["lr", "wald", "purify", "means", "olr"] {
        let conditions = [("test", test), ("item", "q1"), ("hypothesis", "uniform")];
        assert_eq!(study.select_column("tests", &conditions, "flagged"), ["true"], "{test}");
    }
    // Integrating the generating curves gives -0.258 among the 65% who have the trait.
    let sids = &study.select_rows("effects", &[("effect", "scores"), ("item", "q1"), ("measure", "sids")])[0];
    let [lower, upper] = ["lower", "upper"].map(|column| sids[column].parse::<f64>().unwrap());
    assert!((lower..upper).contains(&(-0.258 * 0.65)) && upper - lower < 0.15, "{sids:?}");
    assert!(study.select_numbers("power", &[("item", "q2")], "power")[0] > 0.8);
    assert!(study.select_numbers("item_fit", &[], "p").iter().filter(|&&p| p < 0.01).count() <= 2);
    assert!(study.select_numbers("scores", &[], "score").iter().all(|score| score.abs() < 5.0));
}
