//! The report on simulations.

use difstudy::internals::ColumnType::{Float, Int, Text};
use difstudy::internals::ReportContent;
use serde_json::json;

use crate::fixture::{assert_contains_all, parse_table, render_files, set_table};

fn build_simulation() -> ReportContent {
    let spec = json!({
        "seed": 7,
        "data": {"d": {"simulate": {"replications": 1000}}},
        "anchors": {"m_it": {"strategy": "iterative_mimic", "size": 4}},
        "tests": {"m_pa": {"method": "wald", "alpha": 0.05, "adjust": "none"}},
        "summaries": {"power": {"title": "Power by slope", "by": ["test", "a"], "across": "a"}},
    });
    let mut content = ReportContent { title: "Power".into(), spec, ..ReportContent::default() };
    let conditions = [("a", Float), ("unused", Text)];
    let rates = "a; test; item; hypothesis; has_dif; attempted; failed; rate; mc_se; anchored
        0.5; m_pa; y1; uniform; y; 1000; 3; 0.45; 0.016; 0
        0.5; m_pa; y2; uniform; n; 1000; 3; 0.041; 0.006; 0
        0.5; m_pa; y3; uniform; n; 1000; 0; ; ; 1000
        2; m_pa; y1; uniform; y; 1000; 0; 0.99; 0.003; 0
        2; m_pa; y2; uniform; n; 1000; 0; 0.058; 0.007; 0";
    set_table(&mut content, "rates", &conditions, rates);
    let accuracy = "a; anchor; attempted; failed; rate; mc_se; mean_size\n0.5; m_it; 1000; 0; 0.94; 0.008; 4\n2; m_it; 1000; 0; 1; 0; 4";
    set_table(&mut content, "anchor_accuracy", &conditions, accuracy);
    set_table(
        &mut content,
        "anchor_rates",
        &conditions,
        "a; anchor; item; has_dif; attempted; rate\n0.5; m_it; y1; y; 1000; 0.06",
    );
    set_table(
        &mut content,
        "recovery",
        &conditions,
        "a; test; item; quantity; truth; failed; bias\n2; m_pa; y1; shift; 0.5; 0; -0.012",
    );
    set_table(&mut content, "failures", &conditions, "a; source; status; count\n0.5; m_pa; heywood; 6");
    let rate_summaries = "anchor; test; measure; hypothesis; count; pooled; lowest; highest
        ; m_pa; power; uniform; 2; 0.45; 0.45; 0.99
        ; m_pa; type_i_error; uniform; 2; 0.041; 0.041; 0.058
        m_it; ; anchor_accuracy; ; 2; 0.94; 0.94; 1";
    set_table(&mut content, "rate_summaries", &[], rate_summaries);
    let reproduction = "summary; row; value; mc_se; published; z; threshold; differs; sign
        power; 1; 0.45; 0.016; 0.46; -0.4; 3; n; negative
        power; 3; 0.99; 0.003; 0.9; 8.8; 3; y; positive";
    set_table(&mut content, "reproduction", &[], reproduction);
    let columns = [
        ("test", Text),
        ("a", Float),
        ("value", Float),
        ("mc_se", Float),
        ("attempted", Int),
        ("failed", Int),
        ("published", Float),
        ("z", Float),
    ];
    let summary = "test; a; value; mc_se; attempted; failed; published; z
        m_pa; 0.5; 0.45; 0.016; 1000; 3; 0.46; -0.4
        m_pa; 1; 0.8; 0.013; 1000; 0; ;
        m_pa; 2; 0.99; 0.003; 1000; 0; 0.9; 8.8";
    content.tables.insert("summary_power".into(), parse_table(&columns, summary));
    content
}

#[test]
fn rates_are_reported_with_standard_errors_and_failures() {
    let files = render_files(&build_simulation(), "simulation");
    assert_contains_all(
        &files["report.md"],
        &[
            "are simulated:** 1,000 replications of 3 items in each of 2 conditions, given by a (0.5, 2).",
            "with DIF in 45.0% of replications (45.0% to 99.0%), and one without DIF in 4.1% (4.1% to 5.8%).",
            "contains no item with DIF in 94.0% of replications (94.0% to 100.0%)",
            "at most 3 of 1,000",
            "| y1 | 0.5 | 0.450 (0.016) | 1,000 | 3 |",
            "| m_pa | 0.5 | a loading exceeded 1 | 6 |",
        ],
    );
    assert_eq!(
        files["figures/power-d-uniform.csv"],
        "item,test,a,rate,mc_se\ny1,m_pa,0.5,0.45,0.016\ny1,m_pa,2,0.99,0.003\n"
    );
}

#[test]
fn a_summary_is_compared_with_the_published_values() {
    let files = render_files(&build_simulation(), "simulation");
    assert_contains_all(
        &files["report.md"],
        &[
            "**1 of 2 published values are within 3 standard errors of our estimates.** 1 is not.",
            "Our estimate is higher in 1 and lower in 1.",
            "| test | a = 0.5 | a = 1 | a = 2 |",
            "| m_pa | 0.450 (0.016) [0.46] | 0.800 (0.013) | **0.990 (0.003)** [0.9] |",
            "| Power by slope | test = m_pa, a = 2 | 0.9900 (0.0030) | 0.9 | 8.80 |",
        ],
    );
    assert_contains_all(&files["figures/published.svg"], &["more than 3 standard errors apart"]);
}

#[test]
fn both_templates_render_samples_simulations_and_empty_studies() {
    assert_contains_all(&render_files(&build_simulation(), "dif")["report.md"], &["45.0% to 99.0%", "Power by slope"]);
    assert_contains_all(
        &render_files(&crate::fixture::build_default_sample(), "simulation")["report.md"],
        &["3 of the 4 items tested"],
    );
    for template in ["dif", "simulation"] {
        assert_contains_all(
            &render_files(&ReportContent::default(), template)["report.md"],
            &["How this report was made"],
        );
    }
}
