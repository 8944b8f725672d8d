//! The manifest, `verify`, `diff`, and packing and pruning the cache.

use std::fs;

use difstudy::internals::{Cell, Digest, Table, TableBuilder};
use serde_json::Value;

use crate::common::Project;
use crate::fixtures::{
    assert_same_files, change_one_response, create_project, create_project_with_full_report, read_published_files,
    run_and_list_fits, run_studies,
};

/// Replaces an output and updates its hash in the manifest, so that only recomputation detects the change.
fn replace_output_and_digest(project: &Project, study: &str, name: &str, bytes: &[u8]) {
    let path = format!("outputs/{study}/{name}");
    let old_digest = Digest::from_content(&fs::read(project.path(&path)).unwrap());
    project.write_file(&path, bytes);
    project.replace_in_file(
        &format!("outputs/{study}/manifest.json"),
        &old_digest.to_string(),
        &Digest::from_content(bytes).to_string(),
    );
}

/// Reads a stored table, and applies `change` to the first nonempty cell of `column`.
fn read_modified_table(
    project: &Project,
    study: &str,
    table: &str,
    column: &str,
    change: impl Fn(Cell) -> Cell,
) -> Table {
    let bytes = fs::read(project.path(format!("outputs/{study}/tables/{table}.parquet"))).unwrap();
    let table = Table::from_parquet(bytes.into()).unwrap();
    let target_row = (0..table.row_count()).find(|&row| table.column(column).unwrap().get(row) != Cell::Empty).unwrap();
    let mut builder = TableBuilder::new(table.columns().map(|(name, column)| (name, column.column_type())));
    for row in 0..table.row_count() {
        let cells = table.columns().map(|(name, cells)| (row == target_row && name == column, cells.get(row)));
        builder.push(cells.map(|(is_target, cell)| if is_target { change(cell) } else { cell }));
    }
    builder.finish()
}

fn scale_cell(factor: f64) -> impl Fn(Cell) -> Cell {
    move |cell| Cell::Float(cell.as_number().unwrap() * factor)
}

#[test]
fn manifest_lists_every_input_and_output() {
    let project = create_project_with_full_report();
    let spec = project.path("study.yaml");
    run_studies(&project, &[spec.to_str().unwrap(), "power.yaml"]);
    let read_manifest =
        |study: &str| serde_json::from_str::<Value>(&project.read_file(&format!("outputs/{study}/manifest.json")));
    let manifest = read_manifest("study").unwrap();
    let compute_hash = |bytes: &[u8]| Value::from(blake3::hash(bytes).to_hex().as_str());
    assert_eq!(manifest["format_version"], 1);
    assert_eq!(manifest["program_version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(manifest["spec"]["tests"]["lr"]["adjust"], "bh");
    assert_eq!(manifest["inputs"]["responses.csv"], compute_hash(project.read_file("responses.csv").as_bytes()));
    assert_eq!(read_manifest("power").unwrap()["seed"], 7);

    let mut files = project.read_files("outputs/study");
    let project_directory = project.path(".").canonicalize().unwrap();
    assert!(files.values().all(|bytes| !String::from_utf8_lossy(bytes).contains(project_directory.to_str().unwrap())));
    files.remove("manifest.json");
    assert_eq!(manifest["outputs"], files.iter().map(|(name, bytes)| (name, compute_hash(bytes))).collect::<Value>());
}

#[test]
fn verify_needs_no_cache_and_writes_nothing() {
    let project = create_project_with_full_report();
    project.run_command(&["verify", "study.yaml"]).assert_exit_code(1).assert_output_contains("no outputs to verify");
    run_studies(&project, &["study.yaml", "power.yaml"]);
    fs::remove_dir_all(project.path("outputs/.cache")).unwrap();
    let files_before = project.read_files(".");
    project
        .run_expect_success(&["verify", "study.yaml", "power.yaml"])
        .assert_output_contains("study: verified")
        .assert_output_contains("power: verified");
    assert_same_files(&project.read_files("."), &files_before, "after verify");
}

#[test]
fn verify_reports_each_kind_of_modification() {
    let project = create_project();
    let assert_detected = |modify_project: &dyn Fn(), expected_message: &str| {
        run_studies(&project, &["study.yaml"]);
        modify_project();
        project.run_command(&["verify", "study.yaml"]).assert_exit_code(1).assert_output_contains(expected_message);
    };
    let modify_tests =
        |column, change: &dyn Fn(Cell) -> Cell| read_modified_table(&project, "study", "tests", column, change);
    let replace_output = |name, bytes: &[u8]| replace_output_and_digest(&project, "study", name, bytes);
    let (csv, parquet) = ("tables/tests.csv", "tables/tests.parquet");
    let edit_within_tolerance = || {
        _ = project.write_file("outputs/study/tables/tests.csv", modify_tests("p", &scale_cell(1.0 + 1e-9)).to_csv())
    };
    assert_detected(&edit_within_tolerance, "tables/tests.csv: the file was modified");
    assert_detected(
        &|| replace_output(csv, &modify_tests("statistic", &scale_cell(1.001)).to_csv()),
        "item=q3 hypothesis=any: statistic",
    );
    assert_detected(
        &|| replace_output(parquet, &modify_tests("statistic", &scale_cell(1.001)).to_parquet()),
        "item=q3 hypothesis=any: statistic",
    );
    assert_detected(
        &|| {
            replace_output(
                parquet,
                &modify_tests("flagged", &|cell| Cell::Bool(cell == Cell::Bool(false))).to_parquet(),
            )
        },
        "flagged",
    );
    assert_detected(&|| replace_output(parquet, b"PAR1"), "not a valid table");
    assert_detected(&|| replace_output("report.md", b"No item has DIF."), "report.md: the file differs");
    assert_detected(
        &|| fs::remove_file(project.path("outputs/study/report.md")).unwrap(),
        "report.md: the file is missing",
    );
    assert_detected(&|| change_one_response(&project), "responses.csv: the input file differs");
    assert_detected(
        &|| project.replace_in_file("study.yaml", "anchor: chosen", "anchor: chosen, alpha: 0.051"),
        "alpha 0.05 -> 0.051",
    );
}

#[test]
fn verify_tolerates_floating_point_rounding() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    let table = read_modified_table(&project, "study", "tests", "statistic", scale_cell(1.0 + 1e-8));
    replace_output_and_digest(&project, "study", "tables/tests.parquet", &table.to_parquet());
    replace_output_and_digest(&project, "study", "tables/tests.csv", &table.to_csv());
    project.run_expect_success(&["verify", "study.yaml"]);
}

#[test]
fn verify_with_sample_recomputes_simulation_blocks() {
    let project = create_project();
    run_studies(&project, &["power.yaml"]);
    project.run_expect_success(&["verify", "power.yaml", "--sample", "1"]).assert_output_contains("verified (1 of ");
    let blocks = read_modified_table(&project, "power", "blocks", "flagged", |_| Cell::Int(99_999));
    replace_output_and_digest(&project, "power", "tables/blocks.parquet", &blocks.to_parquet());
    project.run_command(&["verify", "power.yaml", "--sample"]).assert_exit_code(1).assert_output_contains("99999");
}

#[test]
fn diff_lists_flags_first() {
    let project = create_project();
    run_studies(&project, &["study.yaml"]);
    run_studies(
        &project,
        &["study.yaml", "--out", "lenient", "--set", "tests.lr.alpha=0.9", "--set", "tests.lr.adjust=none"],
    );
    project.run_expect_success(&["diff", "outputs", "outputs"]).assert_output_contains("no differences");
    let diff = project
        .run_command(&["diff", "outputs/study", "lenient/study"])
        .assert_exit_code(1)
        .assert_output_contains("alpha 0.05 -> 0.9");
    assert!(
        diff.assert_output_contains(": p_adjusted ").stdout.lines().nth(1).unwrap().ends_with("flagged false -> true")
    );
    project.run_command(&["diff", "outputs", "nowhere"]).assert_exit_code(2).assert_output_contains("nowhere");
    project.run_command(&["diff", "outputs", "lenient/study"]).assert_exit_code(2);
}

#[test]
fn pack_avoids_refitting_and_excludes_person_level_data() {
    let (author, reviewer) = (create_project(), create_project());
    [&author, &reviewer]
        .iter()
        .for_each(|project| project.replace_in_file("study.yaml", "graded}", "graded, scores: true}"));
    run_studies(&author, &["study.yaml", "power.yaml"]);
    let run_pack =
        |options: &[&str]| author.run_command(&[&["cache", "pack", "study.yaml", "power.yaml"], options].concat());
    run_pack(&["--to", "default_pack.tar"])
        .assert_exit_code(0)
        .assert_output_contains("person-level data and were excluded")
        .assert_output_contains("scores survey");
    run_pack(&["--to", "personal_pack.tar", "--personal"])
        .assert_exit_code(0)
        .assert_output_contains("CONTAINS PERSON-LEVEL DATA");
    run_pack(&["--to", "study.yaml"]).assert_exit_code(1).assert_output_contains("already exists");
    let [default_pack, personal_pack] =
        ["default_pack.tar", "personal_pack.tar"].map(|name| fs::read(author.path(name)).unwrap());
    let scores = author.read_file("outputs/study/tables/scores.csv");
    let contains_scores = |pack: &[u8]| String::from_utf8_lossy(pack).contains(scores.lines().nth(1).unwrap());
    assert!(contains_scores(&personal_pack) && !contains_scores(&default_pack));

    reviewer
        .write_file("default_pack.tar", &default_pack)
        .write_file("truncated.tar", &default_pack[..default_pack.len() / 2]);
    reviewer
        .run_command(&["cache", "unpack", "truncated.tar", "--out", "other"])
        .assert_exit_code(2)
        .assert_output_contains("corrupt");
    reviewer
        .run_command(&["cache", "unpack", "responses.csv", "--out", "other"])
        .assert_exit_code(2)
        .assert_output_contains("was not created by");
    reviewer.run_expect_success(&["cache", "unpack", "default_pack.tar"]);
    assert_eq!(run_and_list_fits(&reviewer, &["study.yaml", "power.yaml"]), []);
    assert_same_files(
        &read_published_files(&reviewer, "outputs"),
        &read_published_files(&author, "outputs"),
        "after unpacking",
    );
}

#[test]
fn prune_retains_exactly_the_reachable_results() {
    let project = create_project();
    run_studies(&project, &["study.yaml", "--out", "study_only"]);
    run_studies(&project, &["power.yaml"]);
    run_studies(&project, &["study.yaml", "--set", "data.survey.items=q1..q5"]);
    run_studies(&project, &["study.yaml"]);
    let files_before = project.read_files("outputs");
    project.run_expect_success(&["cache", "prune", "study.yaml", "--dry-run"]).assert_output_contains("Would delete");
    project.run_command(&["cache", "prune", "study.yaml", "absent.yaml"]).assert_exit_code(2);
    assert_same_files(&project.read_files("outputs"), &files_before, "after a dry run");

    project.run_expect_success(&["cache", "prune", "study.yaml"]).assert_output_contains("Deleted");
    // `prune` retains the owner records of all studies, so they are excluded from the comparison.
    let list_results =
        |cache| project.read_files(cache).into_iter().filter(|(name, _)| !name.starts_with("owners/")).collect();
    assert_same_files(&list_results("outputs/.cache"), &list_results("study_only/.cache"), "after pruning");
    assert_eq!(run_and_list_fits(&project, &["study.yaml", "--set", "tests.lr.adjust=holm"]), []);
    project.run_expect_success(&["cache", "size"]).assert_output_contains("B in ");
}
