//! Conditions in the analyses, and the summaries of a random design, against counts from the exported rows.

use itertools::Itertools;

use crate::common::{CsvRow, Project};

const SPEC: &str = "seed: 3
data:
  design:
    simulate:
      replications: 40
      conditions: {dif_count: [0, 2], alpha: [0.05, 0.4]}
      exclude: [{dif_count: 0, alpha: 0.05}]
      groups: {reference: {n: 600}, focal: {n: 600}}
      items: [{count: 8 - $dif_count, a: {uniform: [1, 2]}, b: {normal: [0, 0.5]}}, {count: $dif_count, a: 1.5, b: 0}]
      dif: [{items: y1..y6, random_items: $dif_count, b: -$dif_count * 0.75, balanced: true}]
models: {irt: {kind: 2pl}}
anchors: {known: {strategy: fixed, items: y7..y8}}
tests: {mh: {method: mantel_haenszel, anchor: known, adjust: none, alpha: $alpha}}
summaries:
  rates: {by: [dif_count, alpha, has_dif]}
  familywise: {table: familywise, by: [dif_count, alpha]}
  discoveries: {table: false_discovery, by: [dif_count, alpha]}
  deltas: {table: estimates, by: [dif_count, alpha]}
";

fn run_study(overrides: &[&str]) -> Project {
    let project = Project::new();
    let settings = overrides.iter().flat_map(|setting| ["--set", setting]);
    project.write_file("s.yaml", SPEC).run_expect_success(&["run", "s.yaml"].into_iter().chain(settings).collect_vec());
    project
}

fn read_values(project: &Project, table: &str, column: &str) -> Vec<f64> {
    project
        .read_csv_rows(&format!("outputs/s/tables/{table}.csv"))
        .iter()
        .map(|row| row[column].parse().unwrap())
        .collect()
}

/// The DIF is so large that the two items with the largest absolute estimates are those that have it.
#[test]
fn summaries_equal_counts_from_the_exported_rows() {
    let project = run_study(&[]);
    project.write_file("rows.csv", project.run_expect_success(&["export", "s.yaml", "--rows"]).stdout);
    let mut rows = project.read_csv_rows("rows.csv");
    rows.retain(|row| row["status"] == "ok");
    let get_estimate = |row: &CsvRow| row["estimate"].parse::<f64>().unwrap();
    let (mut familywise, mut discoveries, mut deltas) = (Vec::new(), Vec::new(), Vec::new());
    for condition in rows.chunks(40 * 6) {
        let [dif_count, alpha] = ["dif_count", "alpha"].map(|column| condition[0][column].parse::<f64>().unwrap());
        let count_flags = |replication: &[CsvRow]| {
            let ranked = replication
                .iter()
                .sorted_by(|left, right| get_estimate(right).abs().total_cmp(&get_estimate(left).abs()));
            let flags = ranked.map(|row| f64::from(row["p"].parse::<f64>().unwrap() < alpha)).collect_vec();
            (flags[dif_count as usize..].iter().sum::<f64>(), flags.iter().sum::<f64>())
        };
        let counts = condition.chunks(6).map(count_flags);
        familywise.push(counts.clone().map(|(false_count, _)| false_count.min(1.0)).sum::<f64>() / 40.0);
        discoveries.push(counts.map(|(false_count, flag_count)| false_count / flag_count.max(1.0)).sum::<f64>() / 40.0);
        deltas.push(condition.iter().map(get_estimate).sum::<f64>() / 240.0);
    }
    for (name, expected) in [("familywise", familywise), ("discoveries", discoveries), ("deltas", deltas)] {
        for (actual, expected) in
            read_values(&project, &format!("summary_{name}"), "value").into_iter().zip_eq(expected)
        {
            assert!((actual - expected).abs() < 1e-12, "{name}: actual {actual}, expected {expected}");
        }
    }
    assert_eq!(read_values(&project, "summary_rates", "attempted"), [240.0, 160.0, 80.0, 160.0, 80.0]);
    let report = project.read_file("outputs/s/report.md");
    assert!(report.contains("These options differed between the conditions: alpha of mh"), "{report}");
}

#[test]
fn threads_and_added_conditions_change_no_row() {
    let export_rows = |options: &[&str]| {
        let project = Project::new();
        project
            .write_file("s.yaml", SPEC)
            .run_expect_success(&[&["export", "s.yaml", "--rows"], options].concat())
            .stdout
    };
    let extended = export_rows(&["--jobs", "1", "--set", "data.design.simulate.conditions.dif_count=[1, 2, 0]"]);
    assert!(export_rows(&["--jobs", "3"]).lines().all(|line| extended.lines().contains(&line)));
}

#[test]
fn verdicts_are_summarised_on_request() {
    let project = run_study(&[
        "tests.mh={method: likelihood_ratio, anchor: known, alpha: $alpha}",
        "data.design.simulate.replications=10",
        "summaries={large: {verdict: large, where: {dif_count: 2}, by: has_dif}}",
    ]);
    let rates = read_values(&project, "summary_large", "value");
    assert!(rates[0] < 0.2 && rates[1] == 1.0, "{rates:?}");
}

#[test]
fn one_replication_has_no_monte_carlo_error_and_the_findings_pool_the_items() {
    let project = run_study(&["data.design.simulate.replications=1", "tests.mh.adjust=holm"]);
    for table in ["rates", "anchor_rates", "summary_rates"] {
        assert!(
            project.read_csv_rows(&format!("outputs/s/tables/{table}.csv")).iter().all(|row| row["mc_se"].is_empty())
        );
    }
    let report = project.read_file("outputs/s/report.md");
    assert!(
        report.contains("**mh**, after Holm's adjustment, flags") && report.contains("error cannot be estimated"),
        "{report}"
    );
}

#[test]
fn invalid_placeholders_are_errors() {
    for (setting, expected) in [
        ("tests.mh.alpha=$alpha * 3", "between 0 and 1"),
        ("tests.mh.alpha=$alpha / 0", "is not arithmetic"),
        ("tests.mh.alpha=$alpha + range(9)", "is not arithmetic"),
        ("tests.mh.alpha=0.05", "This factor is unused"),
        ("data.one={from: design, replication: 1, condition: {dif_count: 0}}", "the only entry under `data`"),
        ("summaries.rates.by=item_a", "parameters are random"),
    ] {
        let project = Project::new();
        let output = project.write_file("s.yaml", SPEC).run_command(&["check", "s.yaml", "--set", setting]);
        output.assert_exit_code(2).assert_output_contains(expected);
    }
}
