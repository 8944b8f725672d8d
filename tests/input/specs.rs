//! Spec validation, `extends` and `--set`, defaults, and size limits.

use difstudy::internals::{SpecErrors, Study};
use itertools::Itertools;
use serde_json::json;

use crate::{SURVEY_KEYS, assert_load_error, get_dataset, load_spec, read_fixture};

const SPEC: &str = "title: Café survey
data:
  d:
    file: survey.csv
    items: q1..q6
    groups:
      sex: {reference: male}
      age: {continuous: true}
models:
  grm: {kind: graded}
  mimic: {kind: mimic}
anchors:
  chosen: {strategy: fixed, items: [q1, q2]}
tests:
  lr: {method: likelihood_ratio, anchor: chosen}
  direct: {method: wald, model: mimic, anchor: chosen, alpha: 0.01}
";

/// A spec that uses most keys.
pub fn build_full_spec() -> String {
    format!(
        "{}effects: {{score_change: {{kind: impact, test: lr, cutoff: 1, data: d}}}}
hypotheses: {{sex: {{q1: female, q2..q3: none}}}}
published: {{paper: survey.csv}}
summaries:
  s: {{table: rates, where: {{test: lr}}, by: [size, item_a], across: size, labels: {{k: {{lr: 1}}}}}}
reports: {{short: {{template: dif}}}}
seed: 3
",
        SPEC.replace(
            "models:",
            "  e: &e {from: d, categories: [1, 2, 3, 4], recode: {4: 3}, reverse: [q3], missing: [9], id: id}
  f: {<<: *e, filter: {age: {min: 20}}, groups: {sex: {}, age: {continuous: false, cut: [50], reference: 0}}}
  sim:
    simulate:
      replications: 5
      conditions: {size: [0, 0.5], who: {few: {n: 20}, more: {n: 30}}}
      groups: {reference: {n: $who.n}, focal: {n: 20, mean: 0, sd: 1}}
      items: [{name: q, a: 1, b: [0, 1], count: 3}, {grid: {a: [1], b: {from: 0, to: 1, by: 1}}}]
      dif: [{items: q3, b: $size}]
  one: {from: sim, replication: 2, condition: {size: 0, who: few}}
models:"
        )
    )
}

fn load_with_overrides(overrides: &[&str]) -> Result<Study, SpecErrors> {
    load_spec(SPEC, &[], overrides)
}

fn format_scope(scope: &[(String, String)]) -> String {
    scope.iter().map(|(data, grouping)| format!("{data}/{grouping}")).join(" ")
}

#[test]
fn error_has_a_source_excerpt_and_a_suggestion() {
    let errors =
        load_spec(SPEC.replace("male}", "male, labels: {é: ü}, colum: sex}"), &[], &[]).unwrap_err().to_string();
    let [message, location, _, source_line, underline] = errors.lines().collect_vec()[..] else { panic!("{errors}") };
    assert_eq!(message, "There is no key `colum`. Did you mean `column`?");
    assert!(location.ends_with("study.yaml:7:46"), "{location}");
    assert_eq!(source_line, "7 |       sex: {reference: male, labels: {é: ü}, colum: sex}");
    assert_eq!(underline, "  |                                              ^^^^^ at data.d.groups.sex.colum");
}

#[test]
fn excerpt_is_short_and_printable_for_a_long_line_with_control_characters() {
    let padding = "語".repeat(100_000);
    let spec = format!("{{title: \"{padding}\",\t\"da\\eta\": {{}}, seed: x{padding}}}");
    let errors = load_spec(spec, &[], &[]).unwrap_err().to_string();
    assert!(errors.contains("study.yaml:1:100013") && errors.contains("Did you mean `data`?"), "{errors}");
    assert!(errors.len() < 3000 && errors.lines().all(|line| !line.contains(char::is_control)), "{errors}");
}

#[test]
fn all_errors_are_reported_without_cascading() {
    let edits = [("male}", "mail}"), ("graded", "grded"), ("q2]", "q22]"), ("0.01", "5"), ("l: mimic", "l: mimc")];
    let spec = edits.iter().fold(format!("{SPEC}report: {{}}\n"), |spec, (from, to)| spec.replace(from, to));
    let errors = load_spec(spec, &[], &[]).unwrap_err().to_string();
    for substring in ["`male`?", "`graded`?", "`q2`?", "between 0 and 1", "`mimic`?", "`reports`?"] {
        assert!(errors.contains(substring), "expected {substring} in\n{errors}");
    }
    assert_eq!(errors.matches("-->").count(), 6, "{errors}");
}

#[test]
fn invalid_analysis_entries_are_rejected() {
    assert_load_error(load_with_overrides(&["anchors.chosen.items=[]"]), &["at least one item"]);
    assert_load_error(load_with_overrides(&["anchors.chosen.items=q1..q6"]), &["none is left to test"]);
    assert_load_error(load_with_overrides(&["anchors.chosen.items=[q1, q1]"]), &["listed twice"]);
    assert_load_error(load_with_overrides(&["tests.lr.anchor=chose"]), &["Did you mean `chosen`?", "--set"]);
    assert_load_error(load_with_overrides(&["tests.lr.model=mimic"]), &["needs an item response model"]);
    assert_load_error(load_with_overrides(&["tests.direct.model=null"]), &["Add `model:`, one of `grm`, `mimic`"]);
    assert_load_error(load_with_overrides(&["tests.lr.groups=age"]), &["the variable is continuous"]);
    assert_load_error(load_with_overrides(&["tests.lr.adjust=bonferoni"]), &["Did you mean `bonferroni`?"]);
    assert_load_error(load_with_overrides(&["tests.lr.alfa=0.1"]), &["Did you mean `alpha`?"]);
    assert_load_error(load_with_overrides(&["tests.lr.method=reported"]), &["needs a source of `parameters`"]);
    assert_load_error(load_with_overrides(&["models.grm.kind=2pl"]), &["requires dichotomous items", "such as `q1`"]);
    assert_load_error(load_with_overrides(&["models.mimic.covariates=aeg"]), &["Did you mean `age`?"]);
    assert_load_error(load_with_overrides(&["effects.e.kind=impact"]), &["Add `test:`"]);
    assert_load_error(load_with_overrides(&["hypotheses.sex.q1=femal"]), &["Did you mean `female`?"]);
    assert_load_error(load_with_overrides(&["reports={../up: {template: dif}}"]), &["A report's name"]);
    assert_load_error(load_with_overrides(&["reports.r.template=diff"]), &["Did you mean `dif`?"]);
    assert_load_error(load_with_overrides(&["seed=-1"]), &["a non-negative integer"]);
    assert_load_error(load_with_overrides(&["tests"]), &["dotted.key=value"]);
    let sparse_csv = read_fixture("survey.csv").into_iter().chain(*b"1,male,30,5,1,1,1,1,1\n").collect_vec();
    assert_load_error(
        load_spec(SPEC, &[("survey.csv", &sparse_csv)], &["data.d.sparse=error"]),
        &["forbids this merge", "q1"],
    );
}

#[test]
fn omitted_keys_resolve_to_their_defaults() {
    let study =
        load_with_overrides(&["tests.plain.method=likelihood_ratio", "effects.e={kind: impact, test: lr}"]).unwrap();
    assert_eq!(
        (format_scope(&study.tests["lr"].scope), format_scope(&study.tests["direct"].scope)),
        ("d/sex".into(), "d/sex d/age".into())
    );
    assert_eq!(study.effects["e"].model.as_deref(), Some("grm"));
    let expected_rule =
        difstudy::dif::AnchorRule { model: Some(difstudy::models::Model::Graded {}), ..Default::default() };
    assert_eq!(study.anchors[&study.tests["plain"].anchor].rule, expected_rule);
    let plain = &study.resolved_spec["tests"]["plain"];
    assert_eq!([&plain["model"], &plain["adjust"], &plain["alpha"]], [&json!("grm"), &json!("bh"), &json!(0.05)]);
    assert_eq!(study.reports["report"].template, "dif");
    assert_eq!(study.input_hashes[1], ("survey.csv".to_owned(), blake3::hash(&read_fixture("survey.csv")).to_string()));
}

#[test]
fn resolving_a_spec_is_idempotent() {
    let study = load_spec(build_full_spec(), &[], &[]).unwrap();
    let reloaded = load_spec(study.resolved_spec.to_string(), &[], &[]).unwrap();
    assert_eq!(reloaded.resolved_spec, study.resolved_spec);
    assert_eq!(get_dataset(&reloaded, "f"), get_dataset(&study, "f"));
    assert_eq!(study.hypotheses["sex"].values().collect_vec(), [&Some("female".to_owned()), &None, &None]);
}

#[test]
fn extends_merges_the_base_and_resolves_paths_relative_to_it() {
    let base = SPEC.replace("survey.csv", "base.csv");
    let files = [("base/b.yaml", base.as_bytes()), ("base/base.csv", &read_fixture("survey.csv"))];
    let spec = "extends: base/b.yaml\ndata: {d: {groups: {age: null}}}\ntests: {lr: null, direct: {adjust: holm}}";
    let study = load_spec(spec, &files, &["data.d.items=q1..q4"]).unwrap();
    assert_eq!(study.resolved_spec["data"]["d"]["file"], "base/base.csv");
    assert_eq!(study.tests.keys().join(" "), "direct");
    assert_eq!((format_scope(&study.tests["direct"].scope), study.tests["direct"].alpha), ("d/sex".into(), 0.01));
    assert_eq!(study.data["d"].item_names().len(), 4);
    assert_load_error(load_spec(spec, &files, &["data.d.items=q2..q4"]), &["b.yaml:13:", "no item `q1`"]);
    assert_load_error(load_spec("extends: ./study.yaml", &[], &[]), &["form a cycle"]);
}

#[test]
fn custom_template_loads_only_its_dependencies() {
    let files: [(&str, &[u8]); 3] = [
        ("t/main.md", b"{% extends 'dif.md' %}{%- include \"part.md\" %}"),
        ("t/part.md", b"{% from 'part.md' import x %}"),
        ("t/private.md", b""),
    ];
    let study = load_spec(SPEC, &files, &["reports.paper.template=t/main.md"]).unwrap();
    assert_eq!(study.reports["paper"].files.keys().join(" "), "part.md t/main.md");
    assert_eq!(study.reports.keys().join(" "), "report paper");
}

#[test]
fn encoding_and_line_endings_do_not_affect_the_spec() {
    let expected = load_with_overrides(&[]).unwrap().resolved_spec;
    let utf16 = format!("\u{feff}{SPEC}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    let texts = [format!("\u{feff}{SPEC}"), SPEC.replace('\n', "  \r\n"), format!("---\n{SPEC}...\n")];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(load_spec(bytes, &[], &[]).unwrap().resolved_spec, expected);
    }
    assert_load_error(load_spec(SPEC.replace("\n  grm", "\n\tgrm"), &[], &[]), &["study.yaml:10:", "not tabs"]);
    assert_load_error(
        load_spec(SPEC.replace("  direct", "  lr"), &[], &[]),
        &["study.yaml:16:", "`lr` is given twice"],
    );
    assert_load_error(load_spec(SPEC.replace("kind: graded", "kind:graded"), &[], &[]), &["study.yaml:10:"]);
    assert_load_error(load_spec("", &[], &[]), &["difstudy init"]);
}

#[test]
fn size_limits_are_enforced_before_alias_expansion() {
    let format_level =
        |level: usize| format!("a{}: &a{} [{}]\n", level + 1, level + 1, vec![format!("*a{level}"); 10].join(","));
    assert_load_error(
        load_spec(format!("a0: &a0 x\n{}", (0..12).map(format_level).join("")), &[], &[]),
        &["limit of 200000 values"],
    );
    assert_load_error(
        load_spec(format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(50_000)), &[], &[]),
        &["200000 values"],
    );
    assert_load_error(
        load_spec(format!("a: {}{}", "[".repeat(100), "]".repeat(100)), &[], &[]),
        &["limit of 32 levels"],
    );
    assert_load_error(load_spec("a: &a [*a]", &[], &[]), &["inside the value"]);
    assert_load_error(
        load_spec(format!("data: {{d: {{file: survey.csv, {SURVEY_KEYS}}}}}\n#{}", " ".repeat(1 << 20)), &[], &[]),
        &["1 MB"],
    );
}
