//! Resource limits on simulations and templates.

use itertools::Itertools;

use crate::fixtures::create_project;

#[test]
fn simulation_with_too_many_blocks_is_rejected() {
    let project = create_project();
    project.replace_in_file("power.yaml", "replications: 150", "replications: 100000");
    let levels = (0..10_000).map(|index| f64::from(index) / 1e4).join(", ");
    project.replace_in_file("power.yaml", "[0, 0.5]", &format!("[{levels}]"));
    for command in [&["plan"][..], &["run"], &["check"], &["export", "--rows"]] {
        let output = project.run_command(&[command, &["power.yaml"]].concat()).assert_exit_code(2);
        output.assert_output_contains("data.design.simulate: 10000 conditions").assert_output_contains("5000000");
    }
    assert!(!project.path("outputs").exists());
}

#[test]
fn template_with_unbounded_time_or_memory_fails_with_a_message() {
    const FUEL_MESSAGE: &str = "exceeds its limit of";
    let project = create_project();
    let wrap_in_loop =
        |body: &str| format!("{{% set ns = namespace(v='x') %}}{{% for i in range(100000) %}}{body}{{% endfor %}}");
    let cases = [
        (wrap_in_loop("{% for j in range(100000) %}text{% endfor %}"), FUEL_MESSAGE),
        (wrap_in_loop("{% set ns.v = ns.v ~ ns.v %}"), FUEL_MESSAGE),
        (wrap_in_loop("{{ [{'a': 1}]|table('t', 'c') }}"), FUEL_MESSAGE),
        (wrap_in_loop("{% set ns.v = [ns.v, ns.v] if i < 60 else ns.v %}") + "{{ ns.v }}", FUEL_MESSAGE),
        (wrap_in_loop("{% set ns.v = [ns.v] %}") + "{{ ns.v|yaml }}", "nested"),
        ("{% set t = [{'a': 1}]|table('t', 'c') %}".to_owned() + &wrap_in_loop("{{ t }}"), FUEL_MESSAGE),
        ("{{ (['x' * 1000000] * 100000)|listed }}".into(), FUEL_MESSAGE),
        ("{{ ([1] * 100000000)|where(a=1) }}".into(), FUEL_MESSAGE),
        ("{{ ([tables.tests[0]] * 5000000)|assign(a=1) }}".into(), FUEL_MESSAGE),
        (wrap_in_loop("{% for j in range(100000) %}{% set ns.v = [ns.v] %}{% endfor %}"), FUEL_MESSAGE),
        ("{{ range(1000000000000)|list }}".into(), "too many elements"),
        ("{% include 'minimal.md' %}".into(), "recursion limit"),
        ("{% macro m(x) %}{{ x|apply(m) }}{% endmacro %}{{ m(1) }}".into(), "recursion limit"),
        (
            "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(40) }}".into(),
            FUEL_MESSAGE,
        ),
    ];
    for (template, expected_message) in cases {
        println!("{template}");
        let output = project.write_file("minimal.md", template).run_command(&["run", "study.yaml"]);
        let output = output.assert_exit_code(1).assert_output_contains(expected_message);
        assert!(output.stderr.lines().count() < 20, "{}", output.stderr);
    }
    assert!(!project.path("outputs/study").exists());
}
