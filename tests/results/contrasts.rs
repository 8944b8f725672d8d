//! The `contrasts` table against `mantelhaen.test`, `glm` and `p.adjust` in R.

use crate::{assert_cell_close, create_fixture_project, format_rows, read_table, run_spec};

const SPEC: &str = "
data: {sample: {file: responses.csv, simulated: true, items: y*, groups: {region: {reference: north}}}}
anchors: {total: {strategy: all_other}}
tests:
  mh: {method: mantel_haenszel, continuity: false, anchor: total}
  logistic: {method: logistic, anchor: total}
";

#[test]
fn contrasts_match_two_group_tests_adjusted_within_each_focal_group() {
    let project = create_fixture_project();
    run_spec(&project, SPEC);
    let contrasts = read_table(&project, "contrasts");
    let mut expected_rows = project.read_csv_rows("expected_tests.csv");
    expected_rows.retain(|row| row["grouping"] == "region");
    assert_eq!((contrasts.len(), expected_rows.len()), (2 * 8 * 4, 2 * 8 * 4));

    for expected in &expected_rows {
        let key_columns = ["test", "focal", "item", "hypothesis"];
        let actual =
            contrasts.iter().find(|row| key_columns.iter().all(|&column| row[column] == expected[column])).unwrap();
        for column in ["statistic", "p", "p_adjusted"] {
            assert_cell_close(actual, column, expected[column].parse().unwrap(), 1e-6);
        }
        assert_eq!(format_rows([actual], &["df", "flagged", "n"]), format_rows([expected], &["df", "flagged", "n"]));
    }

    // The generating model has DIF by region only in y4, where the west scores higher.
    let flagged = contrasts.iter().filter(|row| row["flagged"] == "true" && row["hypothesis"] == "uniform");
    assert_eq!(
        format_rows(flagged, &["test", "focal", "item", "higher"]),
        ["mh|west|y4|west", "logistic|west|y4|west"]
    );
}
