//! The comparison of many groups with pooled parameters, against the generating values.

use difstudy::data::write_csv;
use difstudy::simulate::{Design, GroupDesign, ItemDesign, draw};
use itertools::Itertools;

use crate::study::{Study, assert_contains};
use crate::support::assert_close;

const GROUP_COUNT: usize = 12;

fn get_group_mean(group: usize) -> f64 {
    0.1 * (group as f64 - 5.5)
}

/// Each of `shifts` is a group, an item and the change in that item's difficulty. The spec is that of `init`.
fn run_study(group_size: usize, shifts: &[(usize, usize, f64)]) -> Study {
    let create_group = |group: usize| {
        let create_item = |item: usize| {
            let shift = shifts.iter().find(|shift| (shift.0, shift.1) == (group, item)).map_or(0.0, |shift| shift.2);
            ItemDesign { a: 1.2 + 0.3 * (item % 3) as f64, b: vec![0.3 * (item % 5) as f64 - 0.6 + shift] }
        };
        let items = (0..12).map(create_item).collect();
        GroupDesign { label: format!("g{group}"), n: group_size, mean: get_group_mean(group), sd: 1.0, items }
    };
    let design = Design {
        grouping: "country".into(),
        items: (0..12).map(|item| format!("y{item}")).collect(),
        groups: (0..GROUP_COUNT).map(create_group).collect(),
        missing: 0.0,
    };
    let study = Study::from_csv(write_csv(&draw(&design, 1, 1)), "");
    std::fs::remove_file(study.project.path("study.yaml")).unwrap();
    study.project.run_expect_success(&["init", "d.csv", "--out", "study.yaml"]);
    study.run(&[]).assert_exit_code(0);
    study
}

#[test]
fn misfitting_cells_are_freed_and_the_means_recovered() {
    let study = run_study(1500, &[(0, 2, -1.2), (4, 2, 1.2), (4, 6, 1.2), (4, 7, 1.2)]);
    let freed = study.select_rows("effects", &[("measure", "group_specific")]);
    let cells = freed.iter().map(|row| format!("{} {}", row["item"], row["group"])).collect_vec();
    assert_eq!(cells, ["y2 g0", "y2 g4", "y6 g4", "y7 g4"]);
    assert_eq!(study.list_flagged_items(), ["y2", "y6", "y7"]);
    assert_eq!(study.get_verdict("y6")["higher"], "pooled");

    let pooled_sd = (1.0 + (0..GROUP_COUNT).map(|group| get_group_mean(group).powi(2)).sum::<f64>() / 12.0).sqrt();
    let compute_error = |measure, group: usize| {
        let conditions = [("measure", measure), ("group", &format!("g{group}")[..])];
        study.select_numbers("effects", &conditions, "value")[0] - get_group_mean(group) / pooled_sd
    };
    // A mean's standard error is about 0.03.
    (0..GROUP_COUNT).for_each(|group| assert_close(compute_error("mean_adjusted", group), 0.0, 0.09, group));
    assert!(compute_error("mean_unadjusted", 4) < -0.15);
    assert_contains(&study.read_output("report.md"), "4 of the 144 pairs of an item and a group");
    assert_contains(&study.read_output("figures/heat-map-sample-country-rmsd.svg"), "g11");
}

#[test]
fn sampling_error_of_small_groups_is_not_dif() {
    assert_eq!(run_study(60, &[]).list_flagged_items(), [""; 0]);
}
