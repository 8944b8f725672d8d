//! The options of `init`, and its output for each file format.

use itertools::Itertools;
use serde_json::json;

use super::{InitRun, SimulatedTable, format_numbered_names};
use crate::common::Project;
use crate::{read_fixture, read_survey_csv};

#[test]
fn test_results_are_identical_for_all_file_formats() {
    let tables = ["csv", "xlsx", "parquet", "sav", "dta"].map(|extension| {
        let file_name = format!("survey.{extension}");
        let init_run = InitRun::new(&file_name, read_fixture(&file_name), &[]);
        assert_eq!(
            (init_run.list_scales(), init_run.list_groupings()),
            (vec![format_numbered_names("q", 6)], "sex".into())
        );
        assert_eq!(init_run.parse_entry()["groups"]["sex"], json!({"reference": "female"}));
        assert!(init_run.read_spec().contains("# age: {cut:"));
        init_run.project.run_expect_success(&["run", "s.yaml"]);
        init_run.project.read_csv_rows("outputs/s/tables/tests.csv")
    });
    assert!(tables[0].len() >= 6 && tables[0].iter().all(|row| row["status"] == "ok"));
    assert!(tables.iter().all_equal());
}

#[test]
fn force_overwrites_a_spec_but_never_the_data_file() {
    let project = Project::new();
    project
        .write_file("d.csv", read_survey_csv())
        .write_file("d.yaml", "existing spec")
        .write_file("data.yaml", read_survey_csv());
    project.run_command(&["init", "d.csv"]).assert_exit_code(2).assert_output_contains("--force");
    project
        .run_command(&["init", "d.csv", "--force", "--out", "d.csv"])
        .assert_exit_code(2)
        .assert_output_contains("needs the file extension .yaml");
    project
        .run_command(&["init", "data.yaml", "--force"])
        .assert_exit_code(2)
        .assert_output_contains("is the data file");
    #[cfg(unix)]
    {
        std::fs::hard_link(project.path("d.csv"), project.path("link.yaml")).unwrap();
        project
            .run_command(&["init", "d.csv", "--force", "--out", "link.yaml"])
            .assert_exit_code(2)
            .assert_output_contains("is the data file");
    }
    assert_eq!(
        ["d.yaml", "d.csv", "data.yaml"].map(|name| project.read_file(name)),
        ["existing spec".into(), read_survey_csv(), read_survey_csv()]
    );
    project.run_expect_success(&["init", "d.csv", "--force"]).assert_output_contains("difstudy run d.yaml");
    project.run_expect_success(&["init", "d.csv", "--out", "specs/s.yaml"]);
    assert!(project.read_file("specs/s.yaml").contains("file: ../d.csv"));
}

#[test]
fn items_and_groups_options_override_detection() {
    let mut table = SimulatedTable::new(1, 300);
    "a b c d e f".split(' ').for_each(|name| _ = table.add_random_column(name, "1|2|3|4"));
    table.add_column("x", |row| 20 + row * 37 % 50).add_column("comment", |row| format!("text {row}"));
    InitRun::from_table(&table, &[]).assert_init_error("No scale was found");

    let init_run = InitRun::from_table(&table, &["--items", "a..c,e", "--groups", "x,f"]);
    assert_eq!((init_run.list_scales(), init_run.list_groupings()), (vec!["a b c e".into()], "x f".into()));
    assert_eq!(init_run.parse_entry()["groups"]["x"]["cut"], 45);
    let init_run = InitRun::from_table(&table, &["--items", "one=a..c", "--items", "two=d..f", "--groups", "x"]);
    assert_eq!(init_run.load_study().data.keys().join(" "), "sample.one sample.two");

    InitRun::from_table(&table, &["--items", "a..x"]).assert_init_error("Expected 2 to 11 response categories in `x`");
    InitRun::from_table(&table, &["--items", "a,bb"]).assert_init_error("--items: There is no column `bb`");
    InitRun::from_table(&table, &["--groups", "comment"])
        .assert_init_error("--groups: Column `comment` does not divide");
}

#[test]
fn items_override_replaces_the_scales() {
    let init_run = InitRun::new("d.csv", read_survey_csv(), &[]);
    init_run
        .project
        .run_expect_success(&["check", "s.yaml", "--set", "data.sample.items=q1..q4"])
        .assert_output_contains("4 items");
    init_run
        .project
        .write_file("e.yaml", "extends: s.yaml\ndata: {sample: {items: q1..q5}}")
        .run_expect_success(&["check", "e.yaml"])
        .assert_output_contains("5 items");
}

#[test]
fn headerless_file_is_read_with_columns_and_widths() {
    let options = ["--columns", "id,sex,q1..q8", "--widths", "4,1,2,1,1,1,1,1,1,1"];
    let init_run = InitRun::new("d.dat", read_fixture("files/fixed.dat"), &options);
    assert_eq!(
        (init_run.list_scales(), init_run.list_groupings()),
        (vec![format_numbered_names("q", 8)], "sex".into())
    );
    InitRun::new("d.dat", read_fixture("files/mplus.dat"), &[]).assert_init_error("columns:");
}

#[test]
fn spreadsheet_errors_in_items_and_groups_are_reported() {
    for (file_name, message) in
        [("errors.xlsx", "#DIV/0!"), ("errgroup.xlsx", "#REF!"), ("formula_some.xlsx", "Cell I2")]
    {
        let init_run = InitRun::new(file_name, read_fixture(&format!("files/{file_name}")), &[]);
        init_run.assert_init_error(message);
        let entry = init_run.parse_entry();
        assert_eq!((&entry["scales"], entry["groups"].as_object().unwrap().len()), (&json!({"q": "q1..q6"}), 1));
    }
}

#[test]
fn ordered_factor_levels_determine_the_category_order() {
    let init_run = InitRun::new("d.parquet", read_fixture("files/factor_known.parquet"), &[]);
    assert_eq!(init_run.parse_entry()["categories"], json!(["Excellent", "Good", "Fair", "Poor"]));
}
