//! The categories and missing-value codes that `init` proposes.

use serde_json::json;

use super::{InitRun, SimulatedTable, format_numbered_names};

fn create_table(options: &str) -> SimulatedTable {
    let mut table = SimulatedTable::new(11, 500);
    table.add_random_column("sex", "f|m").add_scale(&format_numbered_names("q", 8), options);
    table
}

#[test]
fn categories_are_listed_in_order_without_the_missing_code() {
    for (options, missing_code) in [
        ("0|1", "9"),
        ("0|1|2|3", "7"),
        ("1|2|3|4|5", "-1"),
        ("0|1|2|3|4|5|6|7|8|9|10", "88"),
        ("-2|-1|0|1|2", "-99"),
        ("-3|-2|-1|1|2|3", "-9"),
        ("0|25|50|75|100", "999"),
        ("0|0.5|1", "99"),
        ("Never|Rarely|Often|Always", "Don't know"),
        ("1 - gar nicht|2|3|4 - sehr", "Keine Angabe"),
        // Only the correlations show that these are missing-value codes.
        ("1|2|3|4|5", "6"),
        ("1|2|3|4", "0"),
    ] {
        let init_run = InitRun::from_table(create_table(options).replace_cells("q", 0.06, missing_code), &[]);
        let entry = &init_run.load_study().resolved_spec["data"]["sample"];
        let expected = json!([options.split('|').collect::<Vec<_>>(), [missing_code]]);
        assert_eq!(json!([entry["categories"], entry["missing"]]), expected, "{}", init_run.read_spec());
    }
}

#[test]
fn frequent_lowest_category_is_not_listed_as_missing() {
    let init_run = InitRun::from_table(create_table("1|1|1|1|1|1|2|3|4").replace_cells("q", 0.04, "5"), &[]);
    assert_eq!(init_run.parse_entry()["categories"][0], 1);
}

#[test]
fn code_can_be_a_category_of_one_scale_and_missing_in_another() {
    let mut table = create_table("0|1|2|3");
    table.replace_cells("q", 0.05, "9").add_scale("pain1 pain2 pain3", "0|1|2|3|4|5|6|7|8|9|10");
    assert_eq!(InitRun::from_table(&table, &[]).parse_entry()["missing"], json!({"q1..q8": [9]}));
}

#[test]
fn unknown_text_options_must_be_ordered_by_the_user() {
    let init_run = InitRun::from_table(&create_table("nie|selten|oft|immer"), &[]);
    init_run.assert_init_error("The order of the response options is unknown");
    init_run.project.replace_in_file(
        "s.yaml",
        "# categories: [immer, nie, oft, selten]",
        "categories: [nie, selten, oft, immer]",
    );
    init_run.project.run_expect_success(&["check", "s.yaml"]);
}

#[test]
fn item_with_free_text_is_retained_and_the_text_is_not_copied() {
    const FREE_TEXT: &str = "since my divorce";
    for options in ["1|2|3|4", "Never|Rarely|Often|Always"] {
        let mut table = create_table(options);
        table.columns[2].1[6] = FREE_TEXT.to_owned();
        let init_run = InitRun::from_table(&table, &[]);
        init_run.assert_init_error(&format!("Column `q2` contains `{FREE_TEXT}` (once, in row 8)"));
        assert_eq!(init_run.parse_entry()["scales"], json!({"q": "q1..q8"}));
        assert!(!init_run.read_spec().contains(FREE_TEXT));
    }
}

#[test]
fn unscored_options_need_a_key_whether_letters_or_numbers() {
    for options in [["A", "B", "C", "D"], ["1", "2", "3", "4"]] {
        let mut table = SimulatedTable::new(12, 600);
        table.add_random_column("sex", "f|m").add_scale(&format_numbered_names("q", 12), "wrong|right");
        for (item, (_, cells)) in table.columns[1..].iter_mut().enumerate() {
            for (row, cell) in cells.iter_mut().enumerate() {
                let offset = if cell == "right" { 0 } else { 1 + (row / (item + 1) + row) % 3 };
                *cell = options[(item + offset) % 4].to_owned();
            }
        }
        let init_run = InitRun::from_table(&table, &[]);
        init_run.assert_init_error("List each item's correct option under `key:`");
        init_run.project.replace_in_file("s.yaml", "key: []", &format!("key: [{}]", options.repeat(3).join(", ")));
        init_run.project.run_expect_success(&["check", "s.yaml"]).assert_output_contains("12 items");
    }
}

#[test]
fn unscored_options_among_scored_items_need_a_key() {
    let mut table = SimulatedTable::new(13, 800);
    let latent = table.add_random_column("sex", "f|m").draw_trait();
    table.add_items("q1 q2 q3 q4", &latent, "0|1").add_items("q5", &latent, "1|4|3|2|2|2").add_items(
        "q6",
        &latent,
        "2|3|1|4|4|4",
    );
    let init_run = InitRun::from_table(&table, &[]);
    init_run.assert_init_error("List each item's correct option under `key:`");
    assert_eq!(init_run.parse_entry()["key"], json!({"q5": "?", "q6": "?"}));
}

#[test]
fn item_with_an_unknown_option_is_retained_and_reported() {
    let mut table = SimulatedTable::new(14, 400);
    table.add_random_column("sex", "f|m").add_scale("calm tense driving sad", "Never|Rarely|Often|Always");
    let init_run = InitRun::from_table(table.replace_cells("driving", 0.2, "No licence"), &[]);
    init_run.assert_init_error("Column `driving` contains `No licence`");
    assert_eq!(init_run.parse_entry()["scales"], json!({"scale": "calm..sad"}));
}

#[test]
fn item_codes_that_are_equal_as_numbers_are_one_category() {
    let mut table = create_table("0|0.5|1");
    let init_run = InitRun::from_table(table.replace_cells("q", 0.1, "0.50"), &[]);
    assert_eq!(init_run.list_scales(), [format_numbered_names("q", 8)]);
    assert_eq!(init_run.parse_entry()["categories"], json!([0, 0.5, 1]));
}
