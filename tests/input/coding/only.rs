//! A grouping's `only`.

use difstudy::data::MISSING;

use crate::{assert_load_error, code_csv, get_groups, load_data_file};

const FREE_TEXT_CSV: &str = "g,a,b\nmale,0,1\nMale,1,0\nI am Ada from Turin,1,1\nfemale,0,0\nfemale,1,1\n9,0,1\n";

#[test]
fn unlisted_values_are_missing() {
    for options in ["only: [male, female]", "only: [male, women], labels: {female: women}"] {
        let sample =
            code_csv(FREE_TEXT_CSV, &format!("items: a..b, missing: 9, groups: {{g: {{reference: male, {options}}}}}"));
        assert_eq!(get_groups(&sample, 0).1, [0, 0, MISSING, 1, 1, MISSING]);
    }
}

#[test]
fn error_messages_omit_unlisted_values() {
    const PRIVATE_TEXT: &str = "Ada";
    for (options, expected) in [("only: [male, femal]", "No row has `femal`"), ("only: [male, female]", "`reference:`")]
    {
        let errors =
            load_data_file("d.csv", FREE_TEXT_CSV, &format!("items: a..b, groups: {{g: {{{options}}}}}")).unwrap_err();
        assert!(errors.to_string().contains(expected) && !errors.to_string().contains(PRIVATE_TEXT), "{errors}");
    }
    // Positive control: an error about an item does quote the value.
    assert_load_error(load_data_file("d.csv", FREE_TEXT_CSV, "items: g..b"), &[PRIVATE_TEXT]);
    assert_load_error(
        load_data_file("d.csv", FREE_TEXT_CSV, "items: a..b, groups: {g: {only: 9, cut: 1}}"),
        &["cannot be combined with `cut`"],
    );
}
