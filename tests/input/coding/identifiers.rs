//! Codes that are equal as numbers and differ as identifiers. The counts in site.csv are from `sort | uniq -c`.

use difstudy::internals::count_byte;
use itertools::Itertools;

use crate::{assert_load_error, code_csv, get_groups, load_data_file, read_fixture};

fn describe_groups(csv: impl AsRef<[u8]>, keys: &str) -> String {
    let sample = code_csv(csv, keys);
    let (labels, level_indices) = get_groups(&sample, 0);
    labels.iter().zip(0..).map(|(label, group)| format!("{label}: {}", count_byte(level_indices, group))).join(", ")
}

#[test]
fn trailing_zeros_distinguish_group_codes() {
    for (keys, expected) in [
        ("groups: {site: {reference: 1.10}}", "1.10: 130, 1.1: 123, 1.2: 147"),
        ("groups: {site: {reference: a, labels: {1.1: a, '1.10': b, 1.2: c}}}", "a: 123, b: 130, c: 147"),
        ("groups: {site: {reference: 1.2, missing: 1.1}}", "1.2: 147, 1.10: 130"),
        ("groups: {site: {reference: 1.2, only: [1.1, 1.2]}}", "1.2: 147, 1.1: 123"),
        ("groups: {site: {reference: 1.2}}, filter: {site: [1.10, 1.2]}", "1.2: 147, 1.10: 130"),
        (
            "groups: {site: {reference: c, labels: {1.1: a, '1.10': b, 1.2: c}}}, filter: {site: {not: 1.1}}",
            "c: 147, b: 130",
        ),
    ] {
        assert_eq!(describe_groups(read_fixture("coding/site.csv"), &format!("items: q1..q8, {keys}")), expected);
    }
    let keys = "items: q1..q8, groups: {site: {reference: a, labels: {1.1: a, 1.10: b}}}";
    assert_load_error(
        load_data_file("d.csv", read_fixture("coding/site.csv"), keys),
        &["Put keys such as 1.1 and 1.10 in quotes."],
    );
}

#[test]
fn equivalent_numeric_formats_form_one_group() {
    let csv = "g;a;b\n3;0;1\n3.0;1;0\n03;1;1\n3,0;0;0\n0.50;0;1\n0,50;1;0\n";
    assert_eq!(describe_groups(csv, "items: a..b, groups: {g: {reference: 0.5}}"), "0.50: 2, 3: 4");
}

#[test]
fn long_numeric_codes_keep_every_digit() {
    let rows = (0..15).map(|row| format!("9007199254740993{},0,{}\n", row % 3, row % 2));
    let csv = format!("g,a,b\n{}", rows.format(""));
    let keys = "items: a..b, groups: {g: {reference: 90071992547409931}}, filter: {g: {not: 90071992547409930}}";
    assert_eq!(describe_groups(csv, keys), "90071992547409931: 5, 90071992547409932: 5");
}
