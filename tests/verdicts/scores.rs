//! Person scores, remedies and screening cutoffs. The references are from `tests/reference/effects/compute_scores.R`.

use itertools::Itertools;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::common::{CommandOutput, CsvRow};
use crate::study::{Study, assert_contains};

const MIXED_CSV: &str = include_str!("../reference/data/mixed12_missing.csv");

/// The source has the id 1,000 plus the row number, and q1 is split.
fn create_study(effects: &str) -> Study {
    let ids = ["id".to_owned()].into_iter().chain((1001..).map(|id| id.to_string()));
    let csv = ids.zip(MIXED_CSV.lines()).map(|(id, line)| format!("{id},{line}\n")).join("");
    let data = "data: {d: {file: d.csv, simulated: true, id: id, items: q*, groups: {sex: {reference: male}}}}";
    let tests = "models: {irt: {kind: graded}}\ntests: {lr: {method: likelihood_ratio, split: q1}}";
    Study::from_csv(csv, &format!("{data}\n{tests}\neffects: {{{effects}}}\n"))
}

fn run_study(effects: &str) -> Study {
    let study = create_study(effects);
    study.run(&[]).assert_exit_code(0);
    study
}

fn parse_rows(text: &str) -> Vec<CsvRow> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[track_caller]
fn assert_cells_close(actual: &str, expected: &str, tolerance: f64) {
    let difference = actual.parse::<f64>().unwrap() - expected.parse::<f64>().unwrap();
    assert!(difference.abs() < tolerance, "actual {actual}, expected {expected}");
}

#[test]
fn scores_and_conversions_match_mirt() {
    let study = run_study("eap: {kind: scores}, wle: {kind: scores, estimator: wle}");
    let [eap, wle] = ["eap", "wle"].map(|effect| study.select_rows("person_scores", &[("effect", effect)]));
    for expected in parse_rows(include_str!("../reference/effects/person_scores.csv")) {
        let index = expected["row"].parse::<usize>().unwrap() - 1;
        assert_eq!(eap[index]["id"], (1001 + index).to_string());
        assert_cells_close(&eap[index]["adjusted"], &expected["eap"], 1e-3);
        assert_cells_close(&eap[index]["adjusted_se"], &expected["eap_se"], 1e-3);
        assert_cells_close(&wle[index]["adjusted"], &expected["wle"], 2e-3);
    }
    let conversions = study.select_rows("conversions", &[("effect", "eap"), ("group", "female")]);
    for (actual, expected) in
        conversions.iter().zip_eq(parse_rows(include_str!("../reference/effects/conversions.csv")))
    {
        ["sum", "score", "se"]
            .into_iter()
            .for_each(|column| assert_cells_close(&actual[column], &expected[column], 1e-3));
    }
    let table = difstudy::internals::Table::from_parquet(
        std::fs::read(study.project.path("outputs/study/tables/person_scores.parquet")).unwrap().into(),
    );
    assert_eq!(table.unwrap().column("id").unwrap().get(0), difstudy::internals::Cell::Int(1001));
}

#[test]
fn remedies_match_mirt() {
    let study = create_study("");
    // With this limit, q1 is among several items with moderate DIF, so it has rows of its own.
    study.run(&["verdicts.moderate=0.01"]).assert_exit_code(0);
    for expected in parse_rows(include_str!("../reference/effects/remedies.csv")) {
        let item = if expected["action"] == "keep" { "" } else { "q1" };
        let actual = study.select_column("remedies", &[("action", &expected["action"]), ("item", item)], "difference");
        assert_cells_close(&actual[0], &expected["difference"], 1e-3);
        let [lower, upper] = ["lower", "upper"].map(|column| {
            study.select_numbers("remedies", &[("action", &expected["action"]), ("item", item)], column)[0]
        });
        assert_cells_close(&((upper - lower) / (2.0 * 1.959_964)).to_string(), &expected["se"], 1e-4);
    }
    let [split, dropped] = ["split", "drop"]
        .map(|action| study.select_numbers("remedies", &[("action", action), ("item", "q1")], "reliability")[0]);
    assert!(dropped < split, "{dropped} {split}");
}

#[test]
fn new_file_gets_the_study_scores_whatever_its_size_and_groups() {
    let study = run_study("scores: {kind: scores}");
    let (csv, expected) = (study.project.read_file("d.csv"), study.select_rows("person_scores", &[]));
    let score_file = |contents: &str| {
        study.project.write_file("new.csv", contents);
        study.project.run_command(&["score", "outputs/study", "new.csv"])
    };
    for person_count in [1, 200] {
        let output = score_file(&csv.lines().take(1 + person_count).join("\n")).assert_exit_code(0);
        for (actual, expected) in parse_rows(&output.stdout).iter().zip_eq(&expected[..person_count]) {
            assert_eq!([&actual["id"], &actual["group"]], [&expected["id"], &expected["group"]]);
            ["unadjusted", "adjusted", "adjusted_t"]
                .into_iter()
                .for_each(|column| assert_cells_close(&actual[column], &expected[column], 1e-9));
        }
    }

    // Without a response to q1, the group cannot affect a score.
    let header = "sex,q1,q2,q3,q4,q5,q6,q7,q8,q9,q10,q11,q12";
    let rows = ["male", "female", "other"].map(|sex| format!("{sex},,1,2,3,4,1,2,1,2,3,1,2")).join("\n");
    let scores = parse_rows(
        &score_file(&format!("{header}\n{rows}"))
            .assert_output_contains("1 of 3 persons have no adjusted score")
            .stdout,
    );
    assert_cells_close(&scores[0]["adjusted"], &scores[1]["adjusted"], 1e-9);
    assert_eq!([&scores[2]["unadjusted"], &scores[2]["adjusted"]], [&scores[0]["unadjusted"], ""]);
    score_file(&format!("{header}\nmale,9,1,2,3,4,1,2,1,2,3,1,2")).assert_exit_code(2).assert_output_contains("q1");
}

/// Runs a study of `csv` with the source `keys`, which must include one grouping.
fn run_scoring_study(csv: &str, keys: &str) -> Study {
    let analysis = "models: {irt: {kind: graded}}\ntests: {lr: {method: likelihood_ratio, split: q1}}";
    let spec = format!("data: {{d: {{file: d.csv, {keys}}}}}\n{analysis}\neffects: {{scores: {{kind: scores}}}}\n");
    let study = Study::from_csv(csv, &spec);
    study.run_without_report();
    study
}

fn score_csv(study: &Study, csv: &str, grouping: &str) -> CommandOutput {
    study.project.write_file("new.csv", csv);
    study.project.run_command(&["score", "outputs/study", "new.csv", "--groups", grouping])
}

#[track_caller]
fn assert_scores_equal(output: CommandOutput, expected: &[CsvRow]) {
    for (actual, expected) in parse_rows(&output.assert_exit_code(0).stdout).iter().zip_eq(expected) {
        assert_eq!(actual["group"], expected["group"]);
        assert_cells_close(&actual["unadjusted"], &expected["unadjusted"], 1e-9);
        assert_cells_close(&actual["adjusted"], &expected["adjusted"], 1e-9);
    }
}

/// Scores each of the first rows of the study's file alone.
#[track_caller]
fn assert_single_rows_get_study_scores(study: &Study, grouping: &str) {
    let csv = study.project.read_file("d.csv");
    let lines = csv.lines().collect_vec();
    for expected in study.select_rows("person_scores", &[("grouping", grouping)]).into_iter().take(12) {
        let line = lines[expected["row"].parse::<usize>().unwrap()];
        assert_scores_equal(score_csv(study, &format!("{}\n{line}\n", lines[0]), grouping), &[expected]);
    }
}

#[test]
fn single_rows_get_the_study_scores_under_each_item_coding() {
    for keys in [
        "items: q1..q5, reverse: [q1], recode: {4: 3}",
        "items: q1..q5, reverse: [q1], recode: {1: 0, 2: 1, 3: 2, 4: 3, '': 3}",
        "items: q1..q5, reverse: [q1, q2], categories: {q2: [1, 2, 3, 4]}",
        "items: q1..q5, reverse: [q1], key: {q5: 3}, categories: {q1..q3: [1, 2, 3, 4], q4: [1, 2, 3, 4]}",
    ] {
        let study = run_scoring_study(MIXED_CSV, &format!("{keys}, groups: {{sex: {{reference: male}}}}"));
        assert_single_rows_get_study_scores(&study, "sex");
    }
}

#[test]
fn reversal_uses_the_study_items_and_range() {
    let keys = "items: [q1..q5, q7], reverse: [q6..q7], recode: {3: 2}, groups: {sex: {reference: male}}";
    let study = run_scoring_study(MIXED_CSV, keys);
    let score_row = |row: &str| score_csv(&study, &format!("sex,q1,q2,q3,q4,q5,q7\n{row}\n"), "sex");
    assert_scores_equal(score_row("male,3,3,2,4,4,2"), &study.select_rows("person_scores", &[("row", "1")]));
    // In the study, q7 has the range 1 to 2.
    score_row("male,3,3,2,4,4,3").assert_exit_code(2).assert_output_contains("not among the categories");
    let output = score_row("male,,,,,,").assert_exit_code(0).assert_output_contains("no response to `q1`");
    assert_eq!(parse_rows(&output.stdout)[0]["unadjusted"], "");
}

#[test]
fn scoring_table_has_the_reversal_range_before_recode() {
    let keys = "items: q1..q5, reverse: [q1], recode: {4: 3}, groups: {sex: {reference: male}}";
    let study = run_scoring_study(MIXED_CSV, keys);
    let list_values = |item, column| study.select_column("scoring", &[("item", item), ("group", "male")], column);
    assert_eq!(list_values("q1", "response"), ["1", "2", "3"]);
    assert_eq!(list_values("q1", "reversal_min"), ["1"; 3]);
    assert_eq!(list_values("q1", "reversal_max"), ["4"; 3]);
    assert_eq!(list_values("q2", "reversal_max"), [""; 3]);
}

#[test]
fn single_rows_get_the_study_group_labels() {
    let csv = MIXED_CSV.replace("south", "\"South, coast\"").replacen("South", "SOUTH", 1);
    let groups = "sex: {reference: male}, region: {reference: north}, crossed: {columns: [region, sex]}";
    let study = run_scoring_study(&csv, &format!("items: q1..q5, groups: {{{groups}}}"));
    assert_single_rows_get_study_scores(&study, "region");
    assert_single_rows_get_study_scores(&study, "crossed");
}

/// The file of [`MIXED_CSV`] with the regions south, north and west coded as `codes`.
fn recode_regions(codes: [&str; 3]) -> String {
    let pairs = ["south", "north", "west"].into_iter().zip(codes);
    pairs.fold(MIXED_CSV.to_owned(), |csv, (region, code)| csv.replace(region, code))
}

#[test]
fn single_rows_with_equal_numeric_codes_get_the_study_groups() {
    for (codes, options) in [
        (["1.1", "1.10", "2"], "reference: 2"),
        (["1.1", "1.10", "2"], "reference: 2, missing: [1.1]"),
        (["1.50", "1.10", "2"], "reference: 2, only: [1.5, 2]"),
    ] {
        let keys = format!("items: q1..q5, groups: {{region: {{{options}}}}}");
        assert_single_rows_get_study_scores(&run_scoring_study(&recode_regions(codes), &keys), "region");
    }
}

#[test]
fn excluded_code_gets_no_group_whatever_the_other_rows() {
    let keys = "items: q1..q5, groups: {region: {reference: a, labels: {'1.1': a, '2': b}, only: [a, b]}}";
    let study = run_scoring_study(&recode_regions(["1.1", "1.10", "2"]), keys);
    for (codes, expected) in [(&["1.10"][..], &[""][..]), (&["1.10", "1.1", "2.0"], &["", "a", "b"])] {
        let rows = codes.iter().map(|code| format!("{code},1,2,3,4,1\n")).join("");
        let output = score_csv(&study, &format!("region,q1,q2,q3,q4,q5\n{rows}"), "region").assert_exit_code(0);
        let scores = parse_rows(&output.stdout);
        assert_eq!(scores.iter().map(|score| score["group"].as_str()).collect_vec(), expected);
        assert_eq!(scores[0]["adjusted"], "");
    }
}

#[test]
fn isolated_covariate_value_and_repeated_id_are_scored() {
    let study = run_scoring_study(MIXED_CSV, "items: q1..q5, groups: {age: {cut: [40], reference: 0}}");
    let output = score_csv(&study, "age,q1,q2,q3,q4,q5\n20,1,2,3,4,1\n77,1,2,3,4,1\n", "age");
    let output = output.assert_exit_code(0).assert_output_contains("the value 77 of `age`");
    assert_eq!(parse_rows(&output.stdout)[1]["group"], "40 and over");

    let study = run_study("scores: {kind: scores}");
    let csv = study.project.read_file("d.csv");
    let [header, line] = csv.lines().next_array().unwrap();
    let expected = study.select_rows("person_scores", &[("row", "1")]).remove(0);
    assert_scores_equal(score_csv(&study, &[header, line, line].join("\n"), "sex"), &[expected.clone(), expected]);
}

#[test]
fn person_in_long_format_is_scored_without_a_row_for_each_item() {
    let format_person = |(id, row): (usize, &CsvRow)| {
        let items = ["q1", "q2", "q3", "q4", "q5"].into_iter().filter(|&item| id > 0 || item != "q1");
        items.map(|item| format!("{id},{},{item},{}\n", row["sex"], row[item])).join("")
    };
    let persons = parse_rows(MIXED_CSV).iter().enumerate().map(format_person).collect_vec();
    let header = "id,sex,item,answer\n";
    let keys = "long: {person: id, item: item, answer: answer}, items: q1..q5, reverse: [q1], groups: {sex: {reference: male}}";
    let study = run_scoring_study(&format!("{header}{}", persons.concat()), keys);
    let output = score_csv(&study, &format!("{header}{}", persons[0]), "sex");
    assert_scores_equal(output, &study.select_rows("person_scores", &[("row", "1")]));
}

#[test]
fn labelled_items_are_scored_with_recode_and_reverse() {
    let keys = "items: q1..q6, reverse: [q1], recode: {Always: Often}, groups: {sex: {reference: male}}";
    let analysis = "models: {irt: {kind: graded}}\ntests: {lr: {method: likelihood_ratio}}";
    let spec = format!("data: {{d: {{file: d.sav, {keys}}}}}\n{analysis}\neffects: {{scores: {{kind: scores}}}}\n");
    let study = Study::from_csv("", &spec);
    study.project.write_file("d.sav", include_bytes!("../input/fixtures/survey.sav"));
    study.run_without_report();
    let output = study.project.run_command(&["score", "outputs/study", "d.sav"]);
    assert_scores_equal(output, &study.select_rows("person_scores", &[]));
}

/// Each simulated person responds under the stored parameters of both groups, with the same random numbers.
#[test]
fn sum_cutoff_matches_a_simulation() {
    const PERSON_COUNT: usize = 400_000;
    let study = run_study("screening: {kind: sum_cutoff, cutoff: 30, draws: 200}");
    let rows = study.select_rows("parameters", &[("test", "lr")]);
    let list_values = |item: &str, group: &str| {
        let selected = rows.iter().filter(|row| row["item"] == item && [group, "all"].contains(&row["group"].as_str()));
        selected.map(|row| row["estimate"].parse::<f64>().unwrap()).collect_vec()
    };
    let [reference, focal] =
        ["male", "female"].map(|group| (1..=12).map(|number| list_values(&format!("q{number}"), group)).collect_vec());
    let compute_sum = |items: &[Vec<f64>], theta: f64, residuals: &[f64; 12]| {
        let count_steps = |(item, residual): (&Vec<f64>, &f64)| {
            item[1..].iter().filter(|&&threshold| item[0] * (theta - threshold) > *residual).count()
        };
        12 + items.iter().zip(residuals).map(count_steps).sum::<usize>()
    };
    let curve = study.select_rows("cutoff_curves", &[("group", "male")]);
    let points = curve.iter().map(|row| ["theta", "reference_sum"].map(|column| row[column].parse::<f64>().unwrap()));
    let (low, high) = points.tuple_windows().find(|(_, high)| high[1] >= 30.0).unwrap();
    let cutoff_theta = low[0] + (high[0] - low[0]) * (30.0 - low[1]) / (high[1] - low[1]);

    let (latent, mut rng, mut totals) = (list_values("", "female"), ChaCha8Rng::seed_from_u64(1), [0; 5]);
    for _ in 0..PERSON_COUNT {
        let normal = (-2.0 * libm::log(1.0 - rng.random::<f64>())).sqrt()
            * libm::cos(std::f64::consts::TAU * rng.random::<f64>());
        let (theta, residuals) = (
            latent[0] + latent[1] * normal,
            rng.random::<[f64; 12]>().map(|uniform| libm::log(uniform / (1.0 - uniform))),
        );
        let sums = [(&focal, theta), (&reference, theta), (&focal, cutoff_theta), (&reference, cutoff_theta)]
            .map(|(items, theta)| compute_sum(items, theta, &residuals));
        let values =
            [usize::from(sums[0] >= 30), usize::from(sums[1] >= 30), usize::from(sums[2] >= 30), sums[2], sums[3]];
        totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
    }
    let means = totals.map(|total| (total as f64 / PERSON_COUNT as f64).to_string());
    assert_cells_close(&means[4], "30", 0.03);
    // The tolerances are about four Monte Carlo standard errors, and the error of the interpolated trait level.
    let measures = [
        ("positive_with_dif", 0.003),
        ("positive_without_dif", 0.003),
        ("cutoff_probability", 0.005),
        ("equivalent_cutoff", 0.03),
    ];
    for ((measure, tolerance), expected) in measures.into_iter().zip(&means) {
        let actual = study.select_column("effects", &[("group", "female"), ("measure", measure)], "value");
        assert_cells_close(&actual[0], expected, tolerance);
    }
    assert_contains(&study.read_output("report.md"), "**The cutoff of 30 does not mean the same in every group.**");
}

#[test]
fn model_options_that_apply_to_nothing_get_a_notice() {
    let check_spec = |groups: &str, model: &str| {
        let spec =
            format!("data: {{d: {{file: d.csv, items: q*, groups: {{{groups}}}}}}}\nmodels: {{m: {{{model}}}}}\n");
        Study::from_csv(MIXED_CSV, &spec).check(&[]).assert_exit_code(0)
    };
    check_spec("sex: {reference: male}", "kind: mimic, scores: true")
        .assert_output_contains("models.m.scores is ignored, because it requires an item response model");
    check_spec("age: {continuous: true}", "kind: graded, item_fit: true")
        .assert_output_contains("models.m.item_fit is ignored, because it requires a sample");
    let output = check_spec("age: {continuous: true}, sex: {reference: male}", "kind: graded, item_fit: true");
    assert!(!output.stdout.contains("is ignored"), "{}", output.stdout);
}

#[test]
fn cutoffs_outside_their_range_are_refused() {
    for (effect, expected) in [
        ("kind: impact, cutoff: 10", "standard deviations of the reference group"),
        ("kind: sum_cutoff, cutoff: 10", "above 12 and at most 39"),
        ("kind: sum_cutoff, cutoff: 30, lowest_score: 0", "above 0 and at most 27"),
    ] {
        create_study(&format!("effect: {{{effect}}}")).check(&[]).assert_exit_code(2).assert_output_contains(expected);
    }
    create_study("").check(&["tests.lr.split=q1..q11"]).assert_exit_code(2).assert_output_contains("Split fewer items");
}
