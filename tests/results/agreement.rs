//! The `agreement` table. The expected flags are R's, in `fixtures/expected_tests.csv`, and the expected directions are
//! those of the generating model in `fixtures/generate.R`.

use crate::{create_fixture_project, format_rows, read_table, run_spec};

const SPEC: &str = "
data:
  first: {file: responses.csv, simulated: true, items: y*, groups: {sex: {reference: male}}}
  second: {file: responses.csv, simulated: true, items: y*, groups: {sex: {reference: male}}}
anchors: {total: {strategy: all_other}}
tests:
  mh: {method: mantel_haenszel, continuity: false, anchor: total}
  logistic: {method: logistic, anchor: total, data: first}
hypotheses:
  sex: {y1: female, y2: female, y3: none, y4: none, y5: male}
";

#[test]
fn agreement_counts_flags_and_compares_directions_with_hypotheses() {
    let project = create_fixture_project();
    let r_rows = project.read_csv_rows("expected_tests.csv");
    let r_flags = r_rows.iter().filter(|row| row["grouping"] == "sex" && row["flagged"] == "true");
    assert_eq!(
        format_rows(r_flags, &["item", "test", "hypothesis"]).join(" "),
        "y1|mh|uniform y1|logistic|any y1|logistic|uniform \
         y2|mh|uniform y2|logistic|any y2|logistic|uniform y2|logistic|nonuniform \
         y3|logistic|any y3|logistic|nonuniform"
    );

    run_spec(&project, SPEC);
    let rows = read_table(&project, "agreement");
    assert_eq!(rows.len(), 3 * 8);
    let columns = ["data", "item", "tested", "flagged", "flagged_by", "higher", "expected", "confirmed"];
    assert_eq!(
        format_rows(rows.iter().filter(|row| row["item"].as_str() <= "y6"), &columns),
        [
            "first|y1|2|2|mh, logistic|female|female|true",
            "first|y2|2|2|mh, logistic|male|female|false",
            "first|y3|2|1|logistic||none|false",
            "first|y4|2|0|||none|true",
            "first|y5|2|0|||male|false",
            "first|y6|2|0||||",
            "second|y1|1|1|mh|female|female|true",
            "second|y2|1|1|mh|male|female|false",
            "second|y3|1|0|||none|true",
            "second|y4|1|0|||none|true",
            "second|y5|1|0|||male|false",
            "second|y6|1|0||||",
            "|y1|3|3|first: mh, first: logistic, second: mh|female|female|true",
            "|y2|3|3|first: mh, first: logistic, second: mh|male|female|false",
            "|y3|3|1|first: logistic||none|false",
            "|y4|3|0|||none|true",
            "|y5|3|0|||male|false",
            "|y6|3|0||||",
        ]
    );
}
