//! The survey design that `init` proposes.

use serde_json::{Value, json};

use super::{InitRun, SimulatedTable};

/// Runs `init` on a scale, a grouping and the columns of `add_columns`, and returns the proposed `survey`.
#[track_caller]
fn propose_design(add_columns: impl FnOnce(&mut SimulatedTable)) -> Value {
    let mut table = SimulatedTable::new(1, 600);
    add_columns(table.add_scale("q1 q2 q3 q4 q5", "1|2|3|4").add_random_column("sex", "f|m"));
    let init_run = InitRun::from_table(&table, &[]);
    assert_eq!(init_run.list_groupings(), "sex");
    init_run.parse_entry()["survey"].take()
}

fn compute_weight(row: usize) -> f64 {
    10.0 + (row * 37 % 101) as f64 * 1.237
}

#[test]
fn spss_weight_variable_is_used() {
    assert_eq!(InitRun::from_fixture("weighted.sav").parse_entry()["survey"], json!({"weights": "wt"}));
}

#[test]
fn weights_strata_and_clusters_are_found_by_name() {
    let design = propose_design(|table| {
        table.add_column("WTINT2YR", compute_weight).add_column("WTMEC2YR", compute_weight);
        table.add_column("SDMVSTRA", |row| row / 40).add_column("SDMVPSU", |row| row / 20 % 2);
    });
    assert_eq!(design, json!({"weights": "WTMEC2YR", "strata": "SDMVSTRA", "clusters": "SDMVPSU"}));
}

#[test]
fn school_is_a_cluster_and_body_weight_is_not_a_weight() {
    let design = propose_design(|table| {
        table.add_column("school_id", |row| row / 25).add_column("weight", |row| 55.5 + (row * 7 % 45) as f64);
    });
    assert_eq!(design, json!({"clusters": "school_id"}));
}

#[test]
fn jackknife_zones_are_found() {
    let design = propose_design(|table| {
        table.add_column("TOTWGT", compute_weight).add_column("IDSCHOOL", |row| row / 20);
        table.add_column("JKZONE", |row| row / 40).add_column("JKREP", |row| row / 20 % 2);
    });
    let replicates = json!({"method": "paired_jackknife", "zones": "JKZONE", "halves": "JKREP"});
    assert_eq!(design, json!({"weights": "TOTWGT", "replicates": replicates}));
}

#[test]
fn replication_method_is_inferred_from_the_weights() {
    type ComputeFactor = fn(usize, usize) -> f64;
    let cases: [(ComputeFactor, Value); 3] = [
        (|unit, replicate| [0.5, 1.5][(unit + unit / 2 * replicate) % 2], json!({"method": "brr", "fay": 0.5})),
        (|unit, replicate| f64::from(unit / 2 != replicate) * 12.0 / 11.0, json!({"method": "jackknife"})),
        (
            |unit, replicate| if unit / 2 == replicate { (unit % 2 * 2) as f64 } else { 1.0 },
            json!({"method": "paired_jackknife"}),
        ),
    ];
    for (compute_factor, mut expected) in cases {
        let design = propose_design(|table| {
            table.add_column("W_FSTUWT", compute_weight);
            for replicate in 0..12 {
                let name = format!("W_FSTURWT{}", replicate + 1);
                table.add_column(&name, |row| compute_weight(row) * compute_factor(row / 25, replicate));
            }
        });
        expected["weights"] = json!("W_FSTURWT1..W_FSTURWT12");
        assert_eq!(design, json!({"weights": "W_FSTUWT", "replicates": expected}));
    }
}
