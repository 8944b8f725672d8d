//! The method `reported`. Tail probabilities are from R 4.5.3, `pchisq(x, df, lower.tail = FALSE)`, and adjusted
//! p-values are the closed form of Benjamini & Hochberg (1995).

use crate::common::{CsvRow, Project};
use crate::{assert_cell_close, format_rows, read_table, run_spec};

/// The upper tail probabilities of 12, 5, 4.5 and 7 on one degree of freedom.
const P_VALUES: [f64; 4] = [0.00053200550513925, 0.0253473186774683, 0.03389485352468927, 0.0081509715935027];

/// Returns the `tests` and `verdicts` tables for five items, of which three have statistics.
fn run_reported_test(all_items_tested: bool) -> [Vec<CsvRow>; 2] {
    let project = Project::new();
    let parameters = (1..=5).map(|number| format!("y{number},reference,1.5,0\ny{number},focal,1.5,0.{}\n", 6 - number));
    project.write_file("parameters.csv", format!("item,group,a,b\n{}", parameters.collect::<String>()));
    project.write_file(
        "statistics.csv",
        "item,hypothesis,statistic,df\ny1,uniform,12,1\ny2,uniform,5,1\ny3,uniform,4.5,1\ny1,nonuniform,7,1\n",
    );
    let spec = format!(
        "data: {{paper: {{parameters: parameters.csv, reference: reference, statistics: statistics.csv}}}}\n\
         tests: {{paper: {{method: reported, all_items_tested: {all_items_tested}}}}}\n"
    );
    run_spec(&project, &spec);
    ["tests", "verdicts"].map(|name| read_table(&project, name))
}

#[test]
fn family_size_is_the_reported_items_or_all_items() {
    let [p1, _, p3, p_nonuniform] = P_VALUES;
    for (all_items_tested, uniform_count, nonuniform_count, expected_flags) in
        [(false, 3.0, 1.0, ["true", "true", "true", "true"]), (true, 5.0, 5.0, ["true", "true", "false", "false"])]
    {
        let [tests, _] = run_reported_test(all_items_tested);
        let (reported, unreported): (Vec<_>, Vec<_>) = tests.iter().partition(|row| row["status"] == "ok");
        assert_eq!(
            format_rows(reported.clone(), &["item", "hypothesis", "statistic", "df"]),
            ["y1|uniform|12|1", "y1|nonuniform|7|1", "y2|uniform|5|1", "y3|uniform|4.5|1"]
        );
        assert_eq!(format_rows(unreported, &["status", "p", "flagged"]), ["not_tested||false"; 6]);
        assert_eq!(format_rows(reported.clone(), &["flagged"]), expected_flags);

        // The step-up rule gives y2 the adjusted p-value of y3, which is smaller than its own.
        let expected = [
            (p1, p1 * uniform_count),
            (p_nonuniform, p_nonuniform * nonuniform_count),
            (P_VALUES[1], p3 * uniform_count / 3.0),
            (p3, p3 * uniform_count / 3.0),
        ];
        for (row, (p, p_adjusted)) in reported.into_iter().zip(expected) {
            assert_cell_close(row, "p", p, 1e-10);
            assert_cell_close(row, "p_adjusted", p_adjusted, 1e-10);
        }
    }
}

#[test]
fn verdicts_sum_the_uniform_and_nonuniform_statistics() {
    // The upper tail probability of 12 + 7 on two degrees of freedom is exp(-19 / 2).
    let p_sum = libm::exp(-9.5);
    for (all_items_tested, family_size, unreported_verdict) in [(false, 3.0, "not_tested"), (true, 5.0, "no_dif")] {
        let [_, verdicts] = run_reported_test(all_items_tested);
        assert_cell_close(&verdicts[0], "p", p_sum, 1e-10);
        assert_cell_close(&verdicts[0], "p_adjusted", p_sum * family_size, 1e-10);
        assert_cell_close(&verdicts[1], "p_adjusted", P_VALUES[2] * family_size / 3.0, 1e-10);
        assert_eq!(verdicts[0]["higher"], "reference");
        assert_eq!(verdicts[1]["verdict"] == "no_dif", all_items_tested);
        assert_eq!(format_rows(&verdicts[3..], &["verdict"]), [unreported_verdict; 2]);
    }
}
