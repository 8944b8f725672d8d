//! Runs the binary on the example specs and data files in `DIFSTUDY_SHARED`.

use crate::common::{Project, get_shared_path};
use crate::support::{assert_close, read_rows};

#[test]
fn anxiety_example_statistics_match_mirt() {
    let project = Project::new();
    project.run_expect_success(&["run", get_shared_path("examples/anxiety.yaml").to_str().unwrap()]);
    for file in ["report.html", "report.md", "manifest.json", "tables/tests.parquet", "tables/effects.parquet"] {
        assert!(project.path("outputs/anxiety").join(file).is_file(), "{file}");
    }
    let actual_rows = project.read_csv_rows("outputs/anxiety/tables/tests.csv");
    for (test, file) in [("lr_others", "irtlr_all_other"), ("lr_chosen", "irtlr_anchor")] {
        let expected_rows = read_rows(&get_shared_path(&format!("reference/irt/promis_anxiety_age/{file}.csv")));
        assert!(expected_rows.len() >= 25, "{file}");
        for expected_row in expected_rows {
            let row_key =
                [("grouping", "age"), ("test", test), ("item", expected_row.get_text("item")), ("hypothesis", "any")];
            let row =
                actual_rows.iter().find(|row| row_key.iter().all(|(column, value)| row[*column] == *value)).unwrap();
            assert_close(
                row["statistic"].parse().unwrap(),
                expected_row.parse_number("G2_omnibus"),
                5e-3,
                &expected_row,
            );
        }
    }
}

#[test]
fn power_example_has_the_nominal_type_i_error_rate() {
    let project = Project::new();
    project.run_expect_success(&["run", get_shared_path("examples/power.yaml").to_str().unwrap()]);
    let rates = project.read_csv_rows("outputs/power/tables/rates.csv");
    for test in ["weak", "strong"] {
        let null_rows =
            rates.iter().filter(|row| row["delta_b"] == "0" && row["test"] == test && !row["rate"].is_empty());
        let null_rates: Vec<f64> = null_rows.map(|row| row["rate"].parse().unwrap()).collect();
        assert_eq!(null_rates.len(), 90);
        // The tolerance is three standard errors of the mean rate over 3,000 replications
        // of 30 items with a common anchor.
        assert_close(null_rates.iter().sum::<f64>() / 90.0, 0.05, 0.005, test);
    }
}

#[test]
fn generated_spec_selects_only_item_columns_and_runs() {
    for (file, name, prefix, item_count) in [
        ("data/promis_anxiety.csv", "promis_anxiety", "R", 29),
        ("data/verbal_aggression.csv", "verbal_aggression", "S", 24),
        ("reference/data/mixed12_missing.csv", "mixed12_missing", "q", 12),
    ] {
        let project = Project::new();
        project.write_file(&format!("{name}.csv"), std::fs::read(get_shared_path(file)).unwrap());
        project.run_expect_success(&["init", &format!("{name}.csv")]);
        project.run_expect_success(&["run", &format!("{name}.yaml")]);
        let item_rows = project.read_csv_rows(&format!("outputs/{name}/tables/items.csv"));
        assert_eq!(item_rows.len(), item_count, "{name}");
        assert!(item_rows.iter().all(|row| row["item"].starts_with(prefix)), "{name}");
        let tests = project.read_csv_rows(&format!("outputs/{name}/tables/tests.csv"));
        assert!(tests.iter().filter(|row| row["status"] == "ok").count() * 10 > tests.len() * 9, "{name}");
    }
}
