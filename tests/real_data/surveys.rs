//! NHANES under its survey design.

use crate::common::{Project, get_shared_path};
use crate::support::assert_relatively_close;

/// The expected values are from survey 4.5: `svyolr(factor(item) ~ total + women)` on the domain of complete responses.
#[test]
fn phq9_regressions_match_svyolr() {
    let (project, spec) = (Project::new(), get_shared_path("examples/phq9_survey.yaml"));
    let overrides =
        ["--set", "anchors.others={strategy: all_other}", "--set", "tests.sum={method: logistic, anchor: others}"];
    project.run_expect_success(&[&["run", spec.to_str().unwrap(), "--out", "outputs"], &overrides[..]].concat());
    let mut rows = project.read_csv_rows("outputs/phq9_survey/tables/tests.csv");
    assert!(rows.iter().all(|row| row["design_df"] == "15"));
    rows.retain(|row| [&row["grouping"], &row["test"], &row["hypothesis"]] == ["sex", "sum", "uniform"]);
    let expected = [
        [-0.117915, 0.137174],
        [0.064523, 0.119034],
        [0.214190, 0.095989],
        [0.569808, 0.078114],
        [0.282216, 0.112345],
        [-0.036752, 0.135066],
        [-0.044176, 0.112695],
        [-0.633880, 0.131014],
        [-1.022159, 0.210326],
    ];
    for (row, expected) in itertools::zip_eq(rows, expected) {
        for (column, expected) in ["estimate", "se"].into_iter().zip(expected) {
            assert_relatively_close(row[column].parse().unwrap(), expected, 1e-3, (column, &row));
        }
    }
}
