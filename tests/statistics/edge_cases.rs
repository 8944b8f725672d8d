//! End-to-end tests of irregular data. Each test edits the responses of the simulated example.

use crate::common::{CsvRow, Project};

const SPEC: &str = "
data:
  d: {file: d.csv, items: q1..q12, categories: [0, 1, 2, 3], groups: {sex: {reference: male}, region: {reference: north}}}
models: {grm: {kind: graded}, mimic: {kind: mimic}}
anchors: {known: {strategy: fixed, items: q5..q8}, pure: {strategy: purify}}
tests:
  lr: {method: likelihood_ratio, model: grm, anchor: known, groups: sex}
  mimic: {method: wald, model: mimic, anchor: known, groups: sex}
  mh: {method: mantel_haenszel, anchor: pure, groups: sex}
";

/// One row of the data file: id, sex, region, age, then q1 to q12.
type PersonRow = Vec<String>;

fn get_item_column(number: usize) -> usize {
    3 + number
}

struct StudyOutputs(Project);

fn run_study(spec: &str, edit: impl FnOnce(&mut Vec<PersonRow>)) -> StudyOutputs {
    let project = create_project(spec, edit);
    project.run_expect_success(&["run", "s.yaml"]);
    StudyOutputs(project)
}

fn create_project(spec: &str, edit: impl FnOnce(&mut Vec<PersonRow>)) -> Project {
    let (header, body) = include_str!("../../studies/example.csv").split_once('\n').unwrap();
    let mut persons: Vec<PersonRow> = body.lines().map(|line| line.split(',').map(String::from).collect()).collect();
    edit(&mut persons);
    let project = Project::new();
    let lines: Vec<String> = persons.iter().map(|person| person.join(",")).collect();
    project.write_file("d.csv", format!("{header}\n{}\n", lines.join("\n"))).write_file("s.yaml", spec);
    project
}

fn edit_each_person(edit: impl Fn(usize, &mut PersonRow)) -> impl FnOnce(&mut Vec<PersonRow>) {
    move |persons| persons.iter_mut().enumerate().for_each(|(index, person)| edit(index, person))
}

impl StudyOutputs {
    #[track_caller]
    fn select_rows(&self, table: &str, filters: &[(&str, &str)]) -> Vec<CsvRow> {
        let mut rows = self.0.read_csv_rows(&format!("outputs/s/tables/{table}.csv"));
        rows.retain(|row| filters.iter().all(|(column, value)| row[*column] == *value));
        assert!(!rows.is_empty(), "no row of {table} has {filters:?}");
        rows
    }

    #[track_caller]
    fn assert_column_equals(&self, table: &str, filters: &[(&str, &str)], column: &str, expected: &str) {
        self.select_rows(table, filters).iter().for_each(|row| assert_eq!(row[column], expected, "{row:?}"));
    }

    #[track_caller]
    fn assert_note_contains(&self, kind: &str, text: &str) {
        assert!(
            self.select_rows("notes", &[("kind", kind)]).iter().any(|note| note["text"].contains(text)),
            "{kind}: {text}"
        );
        assert!(self.0.read_file("outputs/s/report.html").contains(text), "the report does not contain {text:?}");
    }
}

/// Groups of 100 and 40, in which the highest category of q2 is unobserved among women.
fn create_sparse_subsample(persons: &mut Vec<PersonRow>) {
    let take_persons = |sex: &str, count: usize| {
        persons.iter().filter(|person| person[1] == sex).take(count).cloned().collect::<Vec<_>>()
    };
    *persons = [take_persons("male", 100), take_persons("female", 40)].concat();
    persons
        .iter_mut()
        .filter(|person| person[1] == "female" && person[get_item_column(2)] == "3")
        .for_each(|person| person[get_item_column(2)] = "2".into());
}

#[test]
fn category_unobserved_in_one_group_is_collapsed_in_all_groups() {
    let outputs = run_study(SPEC, create_sparse_subsample);
    outputs
        .assert_note_contains("merged", "categories 2, 3 of q2 in all groups, because no person in female responded 3");
    outputs.assert_column_equals("tests", &[("test", "lr"), ("item", "q2"), ("hypothesis", "any")], "df", "3");
    outputs.assert_column_equals("tests", &[("test", "lr"), ("item", "q1"), ("hypothesis", "any")], "df", "4");
    outputs.assert_column_equals("tests", &[("item", "q2")], "status", "ok");
    create_project(&SPEC.replace("items: q1..q12,", "items: q1..q12, sparse: error,"), create_sparse_subsample)
        .run_command(&["run", "s.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("q2");
}

#[test]
fn threshold_labels_are_preserved_when_the_lowest_category_is_unobserved() {
    let outputs = run_study(
        SPEC,
        edit_each_person(|_, person| person[get_item_column(1)] = person[get_item_column(1)].replace('0', "1")),
    );
    let rows =
        outputs.select_rows("parameters", &[("grouping", "sex"), ("model", "grm"), ("test", ""), ("item", "q1")]);
    let labels: Vec<_> = rows.iter().map(|row| (&*row["parameter"], &*row["separates"])).collect();
    assert_eq!(labels, [("a", ""), ("b2", "1|2"), ("b3", "2|3")]);
}

#[test]
fn undeclared_reverse_keyed_item_is_reported_and_not_recoded() {
    let reverse_first_item = || {
        edit_each_person(|_, person| {
            person[get_item_column(1)] = (3 - person[get_item_column(1)].parse::<u8>().unwrap()).to_string()
        })
    };
    let (original, undeclared) = (run_study(SPEC, |_| {}), run_study(SPEC, reverse_first_item()));
    undeclared.assert_note_contains("negatively_keyed", "q1 correlates negatively");
    undeclared.assert_column_equals("tests", &[("test", "mh"), ("item", "q1")], "status", "negatively_keyed");
    assert!(
        undeclared
            .select_rows("parameters", &[("item", "q1"), ("parameter", "a")])
            .iter()
            .all(|row| row["estimate"].starts_with('-'))
    );
    for test in ["lr", "mimic"] {
        let select_row = |outputs: &StudyOutputs| {
            outputs.select_rows("tests", &[("test", test), ("item", "q1"), ("hypothesis", "uniform")]).remove(0)
        };
        let (original, reversed) = (select_row(&original), select_row(&undeclared));
        assert!(
            (original["statistic"].parse::<f64>().unwrap() - reversed["statistic"].parse::<f64>().unwrap()).abs()
                < 1e-4
        );
        assert_eq!((&*original["higher"], &*reversed["higher"]), ("male", "female"));
    }
    let declared = run_study(&SPEC.replace("items: q1..q12,", "items: q1..q12, reverse: [q1],"), reverse_first_item());
    assert_eq!(declared.select_rows("tests", &[]), original.select_rows("tests", &[]));
}

#[test]
fn constant_items_get_a_status_and_are_excluded_from_the_anchor() {
    let outputs = run_study(
        SPEC,
        edit_each_person(|_, person| {
            person[get_item_column(3)] = "2".into();
            if person[1] == "female" {
                person[get_item_column(5)] = "1".into();
            }
        }),
    );
    outputs.assert_column_equals("tests", &[("item", "q3")], "status", "constant");
    outputs.assert_column_equals("tests", &[("item", "q5")], "status", "constant");
    outputs.assert_column_equals("anchors", &[("item", "q5")], "in_anchor", "false");
    outputs.assert_column_equals("tests", &[("item", "q1"), ("hypothesis", "uniform")], "flagged", "true");
    outputs.assert_note_contains("constant", "All persons in female gave the same response to q5");
}

#[test]
fn rotated_items_need_no_complete_cases() {
    let outputs = run_study(
        SPEC,
        edit_each_person(|index, person| {
            person[get_item_column(9 + index % 3)].clear();
            if person[1] == "female" {
                person[get_item_column(12)].clear();
            }
        }),
    );
    outputs.assert_column_equals("tests", &[("item", "q12")], "status", "not_given");
    outputs.assert_column_equals("anchors", &[("item", "q12")], "in_anchor", "false");
    for test in ["lr", "mimic", "mh"] {
        outputs.assert_column_equals(
            "tests",
            &[("test", test), ("item", "q1"), ("hypothesis", "uniform")],
            "flagged",
            "true",
        );
    }
}

#[test]
fn reverse_keyed_item_does_not_change_the_status_of_other_items() {
    let outputs = run_study(
        SPEC,
        edit_each_person(|index, person| {
            person[get_item_column(12)] = (3 - person[get_item_column(12)].parse::<u8>().unwrap()).to_string();
            person[get_item_column(9 + index % 3)].clear();
        }),
    );
    outputs.assert_column_equals("tests", &[("test", "mh"), ("item", "q1")], "status", "ok");
}

#[test]
fn missing_group_excludes_a_person_from_that_grouping_only() {
    let outputs = run_study(SPEC, edit_each_person(|index, person| person[1].retain(|_| index >= 7)));
    let count_persons = |grouping| {
        outputs
            .select_rows("sample", &[("grouping", grouping)])
            .iter()
            .map(|row| row["n"].parse::<usize>().unwrap())
            .sum::<usize>()
    };
    assert_eq!((count_persons("sex"), count_persons("region")), (1193, 1200));
    outputs.assert_note_contains("persons_dropped", "7 of 1200 persons are excluded because their sex is missing");
}

#[test]
fn higher_group_is_invariant_to_the_reference_group_and_row_order() {
    // In the generating model, q1 has higher thresholds for women.
    for reference in ["male", "female"] {
        let spec = SPEC.replace("reference: male", &format!("reference: {reference}"));
        let outputs = run_study(&spec, |persons| persons.sort_by_key(|person| person[1].clone()));
        outputs.assert_column_equals("tests", &[("item", "q1"), ("hypothesis", "uniform")], "higher", "male");
    }
}

#[test]
fn diverging_slope_affects_only_its_own_item() {
    // q9 is the dichotomised sum of all other items, which is nearly a step function of the trait.
    let outputs = run_study(
        SPEC,
        edit_each_person(|_, person| {
            let sum: u32 = (1..=12)
                .filter(|&number| number != 9)
                .map(|number| person[get_item_column(number)].parse::<u32>().unwrap())
                .sum();
            person[get_item_column(9)] = u8::from(sum > 16).to_string();
        }),
    );
    let verdicts = outputs.select_rows("verdicts", &[("verdict", "not_tested")]);
    let diverged: Vec<&CsvRow> = verdicts.iter().filter(|row| !row["reason"].contains("in the anchor")).collect();
    assert_eq!(diverged.len(), 1, "{diverged:?}");
    let name = &diverged[0]["item"];
    assert_eq!(name, "q9");
    outputs.assert_column_equals("tests", &[("test", "lr"), ("item", name)], "status", "slope_diverged");
    outputs.assert_column_equals("tests", &[("test", "lr"), ("item", "q1"), ("hypothesis", "any")], "flagged", "true");
    outputs.assert_column_equals("fit", &[("model", "grm"), ("test", ""), ("measure", "converged")], "value", "1");
    outputs.assert_note_contains("slope_diverged", &format!("The slope of {name} diverged"));
    outputs.0.run_expect_success(&["check", "s.yaml"]).assert_output_contains(&format!("The slope of {name} diverged"));
}

#[test]
fn boundary_correlation_gets_zero_weight_in_a_mimic_model() {
    // q10 = 1 implies q9 = 1, so their table has an empty cell.
    let dichotomize = |response: &str, threshold: &str| u8::from(response >= threshold).to_string();
    let outputs = run_study(
        SPEC,
        edit_each_person(|_, person| {
            (person[get_item_column(9)], person[get_item_column(10)]) =
                (dichotomize(&person[get_item_column(9)], "1"), dichotomize(&person[get_item_column(9)], "3"))
        }),
    );
    outputs.assert_note_contains("boundary_pair", "The correlation of q9 and q10 is estimated at 1");
}

#[test]
fn loading_above_one_gives_the_heywood_status_and_no_flag() {
    // q1 is the sum of two weakly correlated items, so one factor needs a loading above 1.
    let spec = "
data: {d: {file: d.csv, items: q1..q3, groups: {sex: {reference: male}}}}
models: {mimic: {kind: mimic}}
anchors: {known: {strategy: fixed, items: [q2]}}
tests: {mimic: {method: wald, anchor: known}}";
    let outputs = StudyOutputs(create_project(
        spec,
        edit_each_person(|index, person| {
            let (first, second) = (index % 2, if index % 5 == 0 { index % 2 } else { index / 2 % 2 });
            let sum = if index % 7 == 0 { index / 7 % 3 } else { first + second };
            person[get_item_column(1)..=get_item_column(3)]
                .clone_from_slice(&[sum, first, second].map(|response| response.to_string()));
        }),
    ));
    outputs.0.run_command(&["run", "s.yaml"]).assert_exit_code(1).assert_output_contains("no item could be tested");
    outputs.assert_column_equals("tests", &[("item", "q1")], "status", "heywood");
    outputs.assert_column_equals("tests", &[], "flagged", "false");
}

#[test]
fn purification_that_flags_every_item_falls_back_to_the_default_anchor() {
    let outputs = run_study(&SPEC.replace("{strategy: purify}", "{strategy: purify, alpha: 0.9999}"), |_| {});
    outputs.assert_note_contains("anchor_empty", "flagged every item");
    outputs.assert_note_contains("anchor_replaced", "The strategy left no anchor");
    outputs.assert_column_equals("tests", &[("test", "mh")], "status", "ok");
    outputs.assert_column_equals("anchors", &[("test", "mh"), ("item", "q1")], "in_anchor", "false");
}
