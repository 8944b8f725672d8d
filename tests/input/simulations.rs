//! Loading of simulation designs, published parameters and summaries.

use difstudy::internals::{Condition, DataSource, FactorLevel, SpecErrors, Study};
use difstudy::simulate::{self, ItemDesign};
use itertools::Itertools;

use crate::{assert_load_error, get_dataset, load_spec};

const POWER_SPEC: &str = "seed: 7
data:
  design:
    simulate:
      replications: 1e3
      conditions: {a_dif: [0.5, 1, 2], delta_b: [0, 0.5]}
      groups: {focal: {n: 40, mean: -0.5}, reference: {n: 50}}
      items:
        - {a: $a_dif, b: 0, dif: {focal: {b: $delta_b}}}
        - grid: {a: [0.5, 1], b: {from: -0.1, to: 0.3, by: 0.1}}
models: {mimic: {kind: mimic}}
anchors: {weak: {strategy: fixed, items: [y2, y3]}}
tests: {t: {method: wald, anchor: weak}}
";
const PARAMETERS_CSV: &[u8] =
    b"id,group,a,a_se,b1,b2\nx,men,1,.1,-1,1\nx,women,1.5,.1,-1,2\ny,men,2,.1,0,\ny,women,2,.1,0,\n";

fn load_power_spec(overrides: &[&str]) -> Result<Study, SpecErrors> {
    let overrides = overrides.iter().map(|text| format!("data.design.simulate.{text}")).collect_vec();
    load_spec(POWER_SPEC, &[("p.csv", PARAMETERS_CSV)], &overrides.iter().map(String::as_str).collect_vec())
}

fn get_conditions(study: &Study) -> &[Condition] {
    let DataSource::Simulation { conditions, .. } = &study.data["design"] else { panic!("expected a simulation") };
    conditions
}

fn create_item(a: f64, b: &[f64]) -> ItemDesign {
    ItemDesign { a, b: b.to_vec() }
}

#[test]
fn factors_are_crossed_and_replace_their_placeholders() {
    let study = load_power_spec(&[]).unwrap();
    let levels = get_conditions(&study).iter().map(|condition| condition.levels.iter().join("/")).join(" ");
    assert_eq!(levels, "0.5/0 0.5/0.5 1/0 1/0.5 2/0 2/0.5");
    let design = &get_conditions(&study)[5].design;
    let [reference, focal] = &design.groups[..] else { panic!("expected two groups") };
    assert_eq!((reference.n, focal.n, focal.mean, focal.sd), (50, 40, -0.5, 1.0));
    assert_eq!((&reference.items[0], &focal.items[0]), (&create_item(2.0, &[0.0]), &create_item(2.0, &[0.5])));
    assert_eq!(design.items.len(), 11);
    assert_eq!(focal.items[4..7], [create_item(0.5, &[0.2]), create_item(0.5, &[0.3]), create_item(1.0, &[-0.1])]);
}

#[test]
fn labelled_level_may_have_a_structured_value() {
    let study = load_power_spec(&[
        "conditions.case={few: {items: y2, n: 30}, many: {items: y2..y4, n: 60}}",
        "groups.focal.n=$case.n",
        "dif=[{items: $case.items, a: 1, b: $delta_b}]",
    ]);
    let study = study.unwrap();
    let Condition { levels, design, .. } = &get_conditions(&study)[3];
    assert_eq!(levels, &[FactorLevel::Number(0.5), FactorLevel::Number(0.5), FactorLevel::Text("many".into())]);
    assert_eq!(design.groups[1].n, 60);
    assert_eq!(design.groups[1].items[3..5], [create_item(1.5, &[0.6]), create_item(0.5, &[0.2])]);
}

#[test]
fn item_parameters_are_read_from_a_file_by_group() {
    let spec = "seed: 1\ndata: {design: {simulate: {replications: 2, reference: women, \
        groups: {men: {n: 9}, women: {n: 9}}, items: {file: p.csv}}}}";
    let study = load_spec(spec, &[("p.csv", PARAMETERS_CSV)], &[]).unwrap();
    let design = &get_conditions(&study)[0].design;
    assert_eq!(design.items, ["x", "y"]);
    assert_eq!(design.groups[0].items, [create_item(1.5, &[-1.0, 2.0]), create_item(2.0, &[0.0])]);
    assert_load_error(
        load_spec(spec.replace("{men:", "{man:"), &[("p.csv", PARAMETERS_CSV)], &[]),
        &["Did you mean `men`?"],
    );
}

#[test]
fn invalid_designs_are_rejected() {
    assert_load_error(load_spec(POWER_SPEC.replace("seed: 7", ""), &[], &[]), &["needs a seed"]);
    assert_load_error(load_power_spec(&["items.0.a=$a_diff"]), &["no condition `a_diff`. Did you mean `a_dif`?"]);
    assert_load_error(load_power_spec(&["conditions.size=[1, 2]"]), &["This factor is unused"]);
    assert_load_error(load_power_spec(&["conditions.rate=[1, 2]"]), &["have a column `rate`"]);
    assert_load_error(load_power_spec(&["conditions.a_dif=[1, 1.0]"]), &["listed twice"]);
    assert_load_error(load_power_spec(&["conditions.a_dif=[1, 0]"]), &["slope other than 0", "a_dif = 0"]);
    assert_load_error(load_power_spec(&["items.0.b=[1, 0]"]), &["`y1`", "must increase"]);
    let polytomous_2pl = ["models.mimic.kind=2pl", "data.design.simulate.items.0.b=[0, 1]"];
    load_spec(POWER_SPEC, &[], &polytomous_2pl[..1]).unwrap();
    assert_load_error(load_spec(POWER_SPEC, &[], &polytomous_2pl), &["has polytomous items"]);
    assert_load_error(load_power_spec(&["groups.focal.sd=0"]), &["`sd` must be above 0"]);
    assert_load_error(load_power_spec(&["groups.focal.n=1e12"]), &["from 2 to"]);
    assert_load_error(load_power_spec(&["items.0.count=1e12"]), &["limit of 2000 items"]);
    assert_load_error(load_power_spec(&["items.1.grid.b.by=1e-12"]), &["`by` must lead"]);
    assert_load_error(load_power_spec(&["items.1.grid.b.to=-0.1", "items.1.grid.a=1"]), &["no item `y3`"]);
    let large_factors = (0..9).map(|factor| format!("c{factor}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]")).join(", ");
    assert_load_error(
        load_power_spec(&[&format!("conditions={{{large_factors}}}")]),
        &["1000000000 conditions, and the limit is 20000"],
    );
}

#[test]
fn derived_replication_equals_the_simulated_sample() {
    let replication_override = "data.one={from: design, replication: 99, condition: {a_dif: 2, delta_b: 0.50}}";
    let study = load_spec(POWER_SPEC, &[], &[replication_override, "data.subset={from: one, items: y1..y5}"]).unwrap();
    let expected = simulate::draw(&get_conditions(&study)[5].design, 7, 99);
    assert_eq!(get_dataset(&study, "one"), expected);
    assert_eq!(get_dataset(&study, "subset").responses.item_responses(4), expected.responses.item_responses(4));
    assert!(matches!(study.data["subset"], DataSource::Sample { is_simulated: true, .. }));
    assert_load_error(
        load_spec(POWER_SPEC, &[], &[&replication_override.replace("a_dif: 2,", "")]),
        &["give the level of `a_dif`"],
    );
    assert_load_error(load_spec(POWER_SPEC, &[], &[&replication_override.replace("99", "1001")]), &["from 1 to 1000"]);
}

#[test]
fn published_parameters_load_as_a_data_source() {
    let spec = "data: {p: {parameters: p.csv, reference: women, groups: {men: {mean: 0.2}}, statistics: s.csv}}";
    let statistics = b"item,hypothesis,statistic,df\nx,any,,\ny,uniform,8.2,2\n";
    let study = load_spec(spec, &[("p.csv", PARAMETERS_CSV), ("s.csv", statistics)], &[]).unwrap();
    let DataSource::Parameters { design, reported, .. } = &study.data["p"] else {
        panic!("expected a source of parameters")
    };
    assert_eq!(
        design.groups.iter().map(|group| (&*group.label, group.mean)).collect_vec(),
        [("women", 0.0), ("men", 0.2)]
    );
    assert_eq!(reported.iter().map(|row| (row.item, row.statistic, row.df)).collect_vec(), [(1, 8.2, 2)]);

    let load_with_overrides =
        |effect: &str| load_spec(spec, &[("p.csv", PARAMETERS_CSV), ("s.csv", statistics)], &[effect]);
    let effect = &load_with_overrides("effects.e={kind: dfit, link: none}").unwrap().effects["e"];
    assert_eq!((&effect.test, &effect.model, effect.scope.len()), (&None, &None, 1));
    assert_load_error(load_with_overrides("effects.e.kind=impact"), &["the source has no responses"]);
}

#[test]
fn summary_selects_its_published_values() {
    let spec = format!(
        "{POWER_SPEC}summaries:\n  s: {{where: {{has_dif: true}}, by: [a_dif, a_anchor], labels: {{a_anchor: {{weak: 0.5}}}}, \
         published: {{file: f.csv, where: {{source: Table 3}}, columns: {{a_dif: a}}, replications: 1000, digits: 2}}}}"
    );
    let published_csv = b"source,a,a_anchor,value\nTable 3,1.0,0.5,0.45\nTable 4,1.0,,0.9\n";
    let load_with_overrides = |overrides: &[&str]| load_spec(&spec, &[("f.csv", published_csv)], overrides);
    let study = load_with_overrides(&[]).unwrap();
    let summary = &study.summaries["s"];
    assert_eq!(summary.filter, [("has_dif".to_owned(), vec![FactorLevel::Text("true".into())])]);
    assert_eq!(
        summary.published.as_ref().unwrap().rows,
        [(vec![FactorLevel::Number(1.0), FactorLevel::Number(0.5)], 0.45)]
    );
    assert_load_error(load_with_overrides(&["summaries.s.by.1=a_ancor"]), &["Did you mean `a_anchor`?"]);
    assert_load_error(load_with_overrides(&["summaries.s.published.where=null"]), &["Row 3", "is empty"]);
}
