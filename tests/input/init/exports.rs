//! `init` on files that do not have exactly one row per person.

use serde_json::json;

use super::{InitRun, SimulatedTable};
use crate::get_dataset;

fn count_persons(init_run: &InitRun) -> usize {
    get_dataset(&init_run.load_study(), "sample").responses.person_count()
}

#[test]
fn only_the_first_redcap_event_is_analysed() {
    let mut table = SimulatedTable::new(21, 400);
    table
        .add_column("record_id", |row| row / 2)
        .add_column("redcap_event_name", |row| ["start_arm_1", "end_arm_1"][row % 2]);
    let init_run =
        InitRun::from_table(table.add_column("sex", |row| row / 2 % 2).add_scale("q1 q2 q3 q4", "0|1|2|3"), &[]);
    assert_eq!(init_run.parse_entry()["filter"], json!({"redcap_event_name": ["start_arm_1"]}));
    assert_eq!((count_persons(&init_run), init_run.list_groupings()), (200, "sex".into()));
}

#[test]
fn qualtrics_previews_are_filtered_out() {
    let mut table = SimulatedTable::new(22, 200);
    table.add_column("DistributionChannel", |row| if row < 30 { "preview" } else { "anonymous" });
    let init_run =
        InitRun::from_table(table.add_random_column("Q1", "1|2").add_scale("Q2_1 Q2_2 Q2_3", "0|1|2|3"), &[]);
    assert_eq!((count_persons(&init_run), init_run.list_groupings()), (170, "Q1".into()));
}

#[test]
fn long_data_with_waves_and_response_times_is_pivoted_to_wide_format() {
    let mut table = SimulatedTable::new(23, 100 * 2 * 5);
    let latent = table.draw_trait();
    table
        .add_column("subject", |row| row / 10)
        .add_column("wave", |row| 2 - row / 5 % 2)
        .add_column("item", |row| row % 5 + 1);
    table.add_items("resp", &Vec::from_iter((0..1000).map(|row| latent[row / 10])), "0|1|2|3");
    let init_run = InitRun::from_table(
        table.add_column("rt", |row| 300 + row * 7 % 400).add_column("sex", |row| row / 10 % 2),
        &[],
    );
    assert_eq!(init_run.parse_entry()["filter"], json!({"wave": [1]}));
    assert_eq!((init_run.list_scales(), init_run.list_groupings()), (vec!["1 2 3 4 5".into()], "sex".into()));
    assert_eq!(count_persons(&init_run), 100);
}

#[test]
fn names_and_email_addresses_are_not_selected_as_the_id() {
    let mut table = SimulatedTable::new(24, 200);
    table
        .add_column("participant", |row| format!("Simulated person {row}"))
        .add_column("id", |row| format!("p{row}@example.org"));
    let init_run = InitRun::from_table(table.add_random_column("sex", "f|m").add_scale("q1 q2 q3", "0|1|2|3"), &[]);
    assert_eq!((init_run.parse_entry().get("id"), count_persons(&init_run)), (None, 200));
}
