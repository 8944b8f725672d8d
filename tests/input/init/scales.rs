//! Detection of scales and groupings in simulated tables with a known structure.

use itertools::Itertools;

use super::{InitRun, SimulatedTable, format_numbered_names};

const LIKERT: &str = "1|2|3|4|5";

#[test]
fn correlations_separate_interleaved_scales_without_splitting_any() {
    for seed in 0..6 {
        let scale_count = 1 + seed % 3;
        let mut table = SimulatedTable::new(seed as u64, 300 + 100 * seed);
        table.add_random_column("Q1", "1|2");
        let traits = (0..scale_count).map(|_| table.draw_trait()).collect_vec();
        let names = (2..2 + 6 * scale_count).map(|number| format!("Q{number}")).collect_vec();
        for (index, name) in names.iter().enumerate() {
            table.add_items(name, &traits[index % scale_count], if index % 5 == 0 { "5|4|3|2|1" } else { LIKERT });
        }
        let expected = (0..scale_count).map(|scale| names[scale..].iter().step_by(scale_count).join(" ")).collect_vec();
        let init_run = InitRun::from_table(&table, &[]);
        assert_eq!((init_run.list_scales(), init_run.list_groupings()), (expected, "Q1".into()), "seed {seed}");
    }
}

#[test]
fn stems_and_occasions_separate_scales_that_correlate_perfectly() {
    let mut table = SimulatedTable::new(1, 300);
    let latent = table.add_random_column("sex", "f|m").draw_trait();
    let scales = [
        "phq1_t1 phq2_t1 phq3_t1",
        "phq1_t2 phq2_t2 phq3_t2",
        "gad1 gad2 gad3",
        "Q5_1 Q5_2 Q5_3",
        "Q6_1 Q6_2 Q6_3",
        "Q7a Q7b Q7c",
        "Q8a Q8b Q8c",
    ];
    scales.iter().for_each(|names| _ = table.add_items(names, &latent, LIKERT));
    assert_eq!(InitRun::from_table(&table, &[]).list_scales(), scales);
}

#[test]
fn background_columns_next_to_unnumbered_items_are_not_items() {
    let mut table = SimulatedTable::new(2, 400);
    table
        .add_column("case", |row| row + 1)
        .add_random_column("Gender", "1|2")
        .add_random_column("age_group", "1|2|3|4");
    let latent = table.add_random_column("wt", "1|2|3|4").add_random_column("smoker", "0|1").draw_trait();
    table.add_items("calm", &latent, "4|3|2|1").add_items("tense weight worried sad:# null", &latent, "1|2|3|4");
    table.add_random_column("status", "1|2|3|4").replace_cells("tense", 0.05, "-99").replace_cells("calm", 0.05, "9");
    let init_run = InitRun::from_table(&table, &[]);
    assert_eq!(init_run.list_scales(), ["calm tense weight worried sad:# null"]);
    assert_eq!(init_run.list_groupings(), "Gender age_group smoker");
    assert_eq!(init_run.parse_entry()["missing"], serde_json::json!([-99, 9]));
    assert!(init_run.read_spec().contains("\n    # reverse: [calm]\n"));
}

#[test]
fn sum_score_and_its_categorisation_are_neither_items_nor_groupings() {
    let mut table = SimulatedTable::new(3, 500);
    let sums = table.add_random_column("sex", "f|m").add_scale(&format_numbered_names("q", 6), "0|1").sum_columns("q");
    table.add_column("q7", |row| sums[row]).add_column("screen", |row| if sums[row] >= 4 { "pos" } else { "neg" });
    let init_run = InitRun::from_table(&table, &[]);
    assert_eq!(
        (init_run.list_scales(), init_run.list_groupings()),
        (vec![format_numbered_names("q", 6)], "sex".into())
    );
}

#[test]
fn constant_or_uncorrelated_interior_item_is_retained() {
    let mut table = SimulatedTable::new(4, 500);
    let latent = table.add_random_column("sex", "f|m").draw_trait();
    table
        .add_items("q1 q2", &latent, LIKERT)
        .add_random_column("q3", LIKERT)
        .add_random_column("q4", "1")
        .add_items("q5 q6", &latent, LIKERT);
    assert_eq!(InitRun::from_table(&table, &[]).list_scales(), [format_numbered_names("q", 6)]);
}

#[test]
fn uncorrelated_columns_and_indicators_are_not_a_scale() {
    let mut table = SimulatedTable::new(5, 400);
    table.add_random_column("sex", "f|m");
    (1..=6).for_each(|number| _ = table.add_random_column(&format!("q{number}"), LIKERT));
    (0..4).for_each(|level| _ = table.add_column(&format!("dummy{level}"), |row| u8::from(row % 4 == level)));
    let init_run = InitRun::from_table(&table, &[]);
    init_run.assert_init_error("No scale was found");
    init_run.assert_init_error("`q1` to `q6` are named like items, but do not correlate");
}

#[test]
fn many_groups_or_a_median_split_are_used_only_as_a_fallback() {
    let run_init = |columns: &[(&str, &dyn Fn(usize) -> String)]| {
        let mut table = SimulatedTable::new(6, 600);
        columns.iter().for_each(|(name, cell)| _ = table.add_column(name, cell));
        InitRun::from_table(table.add_scale("q1 q2 q3", LIKERT), &[])
    };
    let (code, number) = (|row: usize| format!("c{:02}", row % 20), |row: usize| (row % 20 + 20).to_string());
    assert_eq!(run_init(&[("hospital", &code)]).parse_entry()["groups"], serde_json::json!({"hospital": {}}));
    assert_eq!(run_init(&[("country", &number)]).load_study().data[0].group_labels("country").len(), 20);
    assert_eq!(run_init(&[("age", &number)]).parse_entry()["groups"]["age"]["cut"], 30);
    assert_eq!(run_init(&[("hospital", &code), ("sex", &|row| (row % 2).to_string())]).list_groupings(), "sex");
    run_init(&[("x", &number)]).assert_init_error("No grouping was found. It could be one of `x`.");

    let format_number_or_sentinel = |row: usize| if row.is_multiple_of(50) { "999".to_owned() } else { number(row) };
    assert_eq!(run_init(&[("age", &format_number_or_sentinel)]).parse_entry()["groups"]["age"]["missing"][0], 999);
}

#[test]
fn only_standard_groupings_are_selected_among_many_candidates() {
    let mut table = SimulatedTable::new(7, 400);
    "pets car garden RIAGENDR phone SDMVPSU".split(' ').for_each(|name| _ = table.add_random_column(name, "1|2"));
    let init_run = InitRun::from_table(table.add_scale("q1 q2 q3 q4", LIKERT), &[]);
    assert_eq!(init_run.list_groupings(), "RIAGENDR");
    assert!(init_run.read_spec().contains("# garden: {reference:"));
}

#[test]
fn testlets_are_merged_into_one_scale() {
    let items = "MA1 MA2 MA3 MB1 MB2 MB3 MC1 MD1 MD2";
    let init_run =
        InitRun::from_table(SimulatedTable::new(8, 400).add_random_column("sex", "f|m").add_scale(items, "0|1"), &[]);
    assert_eq!((init_run.list_scales(), init_run.list_groupings()), (vec![items.into()], "sex".into()));
}

#[test]
fn item_count_above_the_limit_is_rejected() {
    let init_run =
        InitRun::from_table(SimulatedTable::new(9, 30).add_scale(&format_numbered_names("q", 2001), LIKERT), &[]);
    init_run.assert_init_error("2001 columns look like items, and the limit is 2000.");
}

#[test]
fn group_values_are_compared_as_identifiers() {
    // The rows cycle through `sites`. The missing-value codes 99 and -1 make `init` write `only`.
    for (sites, expected_labels) in [
        (&["1.1", "1.10", "2", "99"][..], &["1.1", "1.10", "2"][..]),
        (&["1.10", "1.10", "1.1"], &["1.10", "1.1"]),
        (&["9007199254740992", "9007199254740993", "-1"], &["9007199254740992", "9007199254740993"]),
        (&["3", "3.0", "03", "4", "99"], &["3", "4"]),
    ] {
        let mut table = SimulatedTable::new(10, 240);
        table.add_column("site", |row| sites[row % sites.len()]).add_scale("q1 q2 q3", LIKERT);
        let study = InitRun::from_table(&table, &[]).load_study();
        assert_eq!(study.data[0].group_labels("site"), expected_labels, "{sites:?}");
    }
}

#[test]
fn column_names_that_are_equal_as_numbers_are_distinct_keys() {
    let mut table = SimulatedTable::new(11, 200);
    table.add_random_column("1.1", "f|m").add_random_column("1.10", "old|young").add_scale("q1 q2 q3", LIKERT);
    assert_eq!(InitRun::from_table(&table, &["--groups", "1.1,1.10"]).list_groupings(), "1.1 1.10");
}
