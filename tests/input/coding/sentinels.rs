//! Missing-value codes in numeric covariates. All data are simulated.

use difstudy::data::MISSING;
use difstudy::internals::{count_byte, find_sentinels};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};

use crate::{assert_load_error, code_csv, get_groups, load_data_file, read_fixture};

fn build_values(values: impl IntoIterator<Item = i32>, extra_values: &[f64]) -> Vec<f64> {
    values.into_iter().map(f64::from).chain(extra_values.iter().copied()).collect()
}

#[test]
fn isolated_conventional_codes_are_detected() {
    let cases: [(Vec<f64>, &[f64]); 8] = [
        (build_values(18..=80, &[999.0, -99.0, f64::NAN]), &[-99.0, 999.0]),
        (build_values(18..=80, &[98.0, 99.0, -1.0]), &[-1.0, 98.0, 99.0]),
        (build_values(1..=15, &[77.0, 99.0]), &[77.0, 99.0]),
        (build_values(1940..=2005, &[9999.0, 99.0]), &[99.0, 9999.0]),
        (build_values((0..90_000).step_by(500), &[-9.0, 999.0, 9_999_998.0]), &[-9.0, 9_999_998.0]),
        (build_values(-3..=3, &[-99.0, 99.9]), &[-99.0, 99.9]),
        (build_values(0..=10, &[-9.0, -8.0]), &[-9.0, -8.0]),
        (build_values(18..=94, &[99.0; 40]), &[99.0]),
    ];
    for (values, expected) in cases {
        assert_eq!(find_sentinels(&values), expected);
    }
}

#[test]
fn valid_values_are_not_detected_as_sentinels() {
    let cases = [
        build_values(65..=93, &[99.0]),
        build_values(18..=35, &[77.0]),
        build_values(0..=99, &[]),
        build_values(-3..=3, &[]),
        build_values(-2..=30, &[]),
        build_values((-5..=5).step_by(5), &[]),
        build_values(1950..=1999, &[]),
        build_values(0..=6, &[9.0]),
        build_values(96..=99, &[]),
        Vec::new(),
    ];
    for values in cases {
        assert!(find_sentinels(&values).is_empty(), "{values:?}");
    }
    let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..50 {
        let z_scores = (0..300).map(|_| (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0).collect_vec();
        let rounded = z_scores.iter().map(|z| (z * 10.0).round() / 10.0).collect_vec();
        let incomes = z_scores.iter().map(|z| (3f64.powi(9) * (1.0 + z / 8.0).powi(8)).round()).collect_vec();
        let percentiles = (0..300).map(|_| f64::from(rng.random_range(1..100))).collect_vec();
        for values in [z_scores, rounded, incomes, percentiles] {
            assert!(find_sentinels(&values).is_empty(), "{values:?}");
        }
    }
}

#[test]
fn sentinel_in_a_covariate_must_be_declared() {
    for (file, sentinel_count) in [("coding/agec.csv", 58), ("coding/age999.csv", 62)] {
        let build_keys = |options: &str| format!("items: q1..q8, groups: {{age: {{{options}}}}}");
        for options in ["cut: 65, reference: 0", "continuous: true", "continuous: true, missing: [-99]"] {
            assert_load_error(
                load_data_file("d.csv", read_fixture(file), &build_keys(options)),
                &["`999`", "999]`, or `missing: []`"],
            );
        }
        let count_missing = |missing: &str| {
            let sample =
                code_csv(read_fixture(file), &build_keys(&format!("cut: 65, reference: 0, missing: {missing}")));
            count_byte(get_groups(&sample, 0).1, MISSING)
        };
        assert_eq!([count_missing("[999]"), count_missing("[]")], [sentinel_count, 0]);
    }
}

#[test]
fn sentinel_within_filter_bounds_must_be_declared() {
    let csv = "age,a,b\n17,0,1\n20,1,0\n21,1,1\n25,0,0\n999,1,0\n-99,0,1\n";
    let build_keys = |bounds: &str| format!("items: a..b, filter: {{age: {{{bounds}}}}}");
    assert_load_error(
        load_data_file("d.csv", csv, &build_keys("min: 18")),
        &["`999` (once, in row 6)", "filter `missing: [999]`"],
    );
    assert_load_error(load_data_file("d.csv", csv, &build_keys("max: 65")), &["`-99`"]);
    for (bounds, expected) in
        [("min: 18, max: 65", 3), ("min: 18, missing: 999", 3), ("min: 18, not: 999", 3), ("min: 18, missing: []", 4)]
    {
        assert_eq!(code_csv(csv, &build_keys(bounds)).responses.person_count(), expected, "{bounds}");
    }
}
