//! Disclosure control: no output contains a respondent's free text or the responses of a small group.

use std::io::Cursor;

use calamine::Reader;
use difstudy::dif::ItemIndex;
use difstudy::internals::{IntervalMean, suppress_small_intervals};
use itertools::Itertools;

use crate::common::{CsvRow, Project};

const WRITE_INS: [&str; 3] = ["Quenby", "ask Zoltan at the night shift", "5550123456"];

/// 300 persons of the example with additional columns. `gender` has each write-in twice, `rare` has a group
/// of three, `skewed` has an upper half of 15, and only three women responded to `q6`.
fn create_project(groups: &str, sections: &str) -> Project {
    let rows =
        include_str!("../../studies/example.csv").lines().skip(1).take(300).map(|line| line.split(',').collect_vec());
    let mut woman_count = 0;
    let lines = rows.enumerate().map(|(index, cells)| {
        let gender = WRITE_INS.get(index / 2).unwrap_or(&cells[1]);
        let rare = if index < 3 { 2 } else { index % 2 };
        woman_count += usize::from(cells[1] == "female");
        let last_response = if cells[1] == "female" && woman_count > 3 { "" } else { cells[9] };
        format!("{},{gender},{rare},{},{},{last_response}\n", cells[1], u8::from(index < 15), cells[4..9].join(","))
    });
    let project = Project::new();
    project.write_file("d.csv", format!("sex,gender,rare,skewed,q1,q2,q3,q4,q5,q6\n{}", lines.format("")));
    let data = format!("data: {{d: {{file: d.csv, items: q1..q6, missing: [9, 99], groups: {{{groups}}}}}}}");
    project.write_file("study.yaml", format!("{data}\n{sections}\n"));
    project
}

/// The text of every output. A Parquet table has the same cells as its CSV counterpart.
fn read_all_outputs(project: &Project) -> Vec<(String, String)> {
    let read_text = |(path, bytes): (String, Vec<u8>)| {
        if !path.ends_with(".xlsx") {
            return (path, String::from_utf8_lossy(&bytes).into_owned());
        }
        let sheets = calamine::Xlsx::new(Cursor::new(bytes)).unwrap().worksheets();
        (path, sheets.iter().flat_map(|(_, range)| range.used_cells()).map(|(.., cell)| cell).join(" "))
    };
    project.read_files("outputs").into_iter().map(read_text).collect()
}

fn read_table(project: &Project, table: &str) -> Vec<CsvRow> {
    project.read_csv_rows(&format!("outputs/study/tables/{table}.csv"))
}

#[test]
fn write_in_text_is_in_no_output() {
    for (filter_option, expected) in [("", "unnamed value 3 (n = 2)"), ("only: [male, female]", "For 6 of 300 persons")]
    {
        let groups = format!(
            "gender: {{reference: male, {filter_option}}}, rare: {{reference: 0}}, both: {{columns: [gender, rare]}}"
        );
        let sections =
            "models: {irt: {kind: graded, scores: true}}\ntests: {mh: {method: mantel_haenszel, groups: gender}}";
        let project = create_project(&groups, sections);
        let runs = [
            project.run_expect_success(&["check", "study.yaml"]).assert_output_contains(expected),
            project.run_expect_success(&["run", "study.yaml"]),
        ];
        let mut outputs = read_all_outputs(&project);
        assert!(WRITE_INS.iter().all(|write_in| project.read_file("d.csv").contains(write_in)));
        assert!(outputs.iter().any(|(path, text)| path.ends_with(".xlsx") && text.contains(expected)));
        outputs.extend(runs.map(|run| ("the terminal".to_owned(), run.stdout + &run.stderr)));
        for ((path, text), write_in) in outputs.iter().cartesian_product(WRITE_INS) {
            assert!(!text.to_lowercase().contains(&write_in.to_lowercase()), "{path} contains {write_in}");
        }
    }
}

#[test]
fn error_for_a_single_write_in_reports_its_row_but_not_its_text() {
    let project = create_project("gender: {reference: male}", "");
    project.replace_in_file("d.csv", WRITE_INS[1], "female");
    let run = project
        .run_command(&["check", "study.yaml"])
        .assert_output_contains("(once, in row 5)")
        .assert_output_contains("`only:`");
    let distinctive_word = "Zoltan";
    assert!(project.read_file("d.csv").contains(distinctive_word));
    assert!(!run.stderr.contains(distinctive_word) && run.exit_code != Some(0));
}

#[test]
fn reported_counts_and_means_are_based_on_at_least_ten_persons() {
    let groups = "sex: {reference: male}, rare: {reference: 0}, both: {columns: [sex, rare]}";
    let project = create_project(groups, "");
    let stdout = project.run_expect_success(&["check", "study.yaml"]).stdout;
    let has_line = |start: [&str; 2]| stdout.lines().any(|line| line.split_whitespace().take(2).eq(start));
    assert!(has_line(["q6", "male"]) && !has_line(["q6", "female"]), "{stdout}");

    project.run_expect_success(&["run", "study.yaml"]);
    let get_key = |row: &CsvRow| ["grouping", "group", "item"].map(|column| row[column].clone());
    let sum_counts = |rows: Vec<CsvRow>| {
        rows.iter().map(|row| (get_key(row), row["n"].parse::<usize>().unwrap())).into_grouping_map().sum()
    };
    let counts =
        sum_counts(read_table(&project, "counts").into_iter().filter(|row| !row["category"].is_empty()).collect());
    assert!(counts.len() > 30 && counts.values().all(|&count| count == 0 || count >= 10), "{counts:?}");
    let intervals = read_table(&project, "intervals");
    assert!(intervals.len() > 30 && intervals.iter().all(|row| row["n"].parse::<usize>().unwrap() >= 10));
}

#[test]
fn suppressed_intervals_cannot_be_recovered_by_subtraction() {
    let cell_sizes = [(0, 1), (1, 12), (0, 15), (1, 30), (0, 40), (1, 10)];
    let means = cell_sizes.iter().enumerate().map(|(index, &(group, person_count))| IntervalMean {
        item: ItemIndex::new(0),
        interval: index / 2,
        score_range: [0, 0],
        group,
        person_count,
        mean: 1.0,
        chi_square: 1.0,
        p: 0.3,
    });
    let reported = suppress_small_intervals(means.collect());
    let reported = reported.iter().map(|mean| (mean.person_count, mean.p.is_nan())).collect_vec();
    assert_eq!(reported, [(12, true), (30, true), (40, false), (10, false)]);
}

#[test]
fn coefficients_of_a_small_covariate_level_are_suppressed() {
    for (reference, expected) in [(0, vec!["all", "female", "rare: 1"]), (2, vec!["all", "female"])] {
        let groups = format!("sex: {{reference: male}}, rare: {{reference: {reference}}}");
        let project = create_project(&groups, "models: {mimic: {kind: mimic, covariates: [rare]}}");
        project.run_expect_success(&["run", "study.yaml"]);
        let rows = read_table(&project, "parameters").into_iter().filter(|row| row["grouping"] == "sex").collect_vec();
        assert_eq!(rows.iter().map(|row| &row["group"]).unique().collect_vec(), expected);
        assert_eq!(rows.iter().any(|row| row["parameter"].starts_with("tau")), reference == 0);
    }
}

#[test]
fn median_split_with_a_small_group_yields_no_size_or_curve() {
    let sections = "tests: {logistic: {method: logistic}}";
    let project = create_project("skewed: {continuous: true}", sections);
    project.run_command(&["run", "study.yaml"]);
    assert_eq!(read_table(&project, "verdicts").iter().map(|row| &row["size"]).collect_vec(), [""; 6]);
    assert!(!project.path("outputs/study/tables/curves.csv").exists());
    project.replace_in_file("study.yaml", "continuous: true", "continuous: true, column: rare, missing: 1");
    project.run_command(&["check", "study.yaml"]).assert_output_contains("Only 3 persons differ from the modal value");
}
