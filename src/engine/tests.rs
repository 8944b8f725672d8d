//! Tests of keys, scheduling and cache repair, with stages that concatenate strings.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::bail;
use itertools::Itertools;
use serde_json::json;
use tempfile::TempDir;

use super::*;

const OUTPUT_NAME: &str = "out";
const BLOCK_SIZE: usize = 10;

/// A temporary cache, and a log of the calls of stage functions.
struct EngineFixture {
    cache_directory: TempDir,
    call_log: Arc<Mutex<Vec<String>>>,
}

fn create_text_output(text: impl Into<String>) -> StageOutputs {
    StageOutputs::from([(OUTPUT_NAME.into(), text.into().into())])
}

fn read_text_output(result: &CachedResult) -> anyhow::Result<String> {
    Ok(String::from_utf8(result.read_output(OUTPUT_NAME)?.into())?)
}

impl EngineFixture {
    fn new() -> Self {
        Self { cache_directory: TempDir::new().unwrap(), call_log: Arc::default() }
    }

    fn create_engine(&self) -> Engine {
        Engine::new(Cache::new(self.cache_directory.path()))
    }

    /// Adds a stage that concatenates its inputs and `suffix` in lower case.
    fn add_concat_stage(&self, graph: &mut StageGraph, suffix: &'static str, inputs: &[StageId]) -> StageId {
        let stage = Stage::new("concat", suffix, SourceScope::Statistics)
            .with_options(&StageOptions::new(json!({"suffix": suffix})))
            .with_inputs(inputs.iter().copied());
        let call_log = self.call_log.clone();
        graph.add_stage(stage, move |inputs| {
            // Read errors are ignored deliberately: the engine must still not cache a result of a corrupt input.
            let prefix: String = inputs.iter().map(|input| read_text_output(input).unwrap_or_default()).collect();
            call_log.lock().unwrap().push(suffix.into());
            match suffix {
                "fail" => bail!("injected error"),
                "panic" => panic!("injected panic"),
                _ => Ok(create_text_output(prefix + &suffix.to_lowercase())),
            }
        })
    }

    /// Runs a linear graph with one stage for each of `suffixes`, and returns the last stage's output.
    fn run_chain(&self, suffixes: &[&'static str]) -> String {
        let mut graph = StageGraph::default();
        let target = suffixes
            .iter()
            .fold(None, |input, suffix| Some(self.add_concat_stage(&mut graph, suffix, input.as_slice())));
        read_text_output(&self.create_engine().compute_results(&graph, target.as_slice()).unwrap()[0]).unwrap()
    }

    /// Builds blocks that output their procedure's name once per replication, and a target that concatenates them.
    fn build_simulation(&self, procedures: &'static [&'static str], replication_count: usize) -> (StageGraph, StageId) {
        let (mut graph, mut blocks) = (StageGraph::default(), Vec::new());
        for first in (0..replication_count).step_by(BLOCK_SIZE) {
            let (count, call_log) = (BLOCK_SIZE.min(replication_count - first), self.call_log.clone());
            let stages = procedures.iter().map(|&name| {
                Stage::new("block", name, SourceScope::Statistics)
                    .with_options(&StageOptions::new(json!(name)))
                    .with_replications(first, count)
            });
            let compute_block = move |stage: &StaleStage| {
                let name = procedures[stage.index];
                let (cached_count, prefix) = match &stage.cached_prefix {
                    Some((cached_count, result)) => (*cached_count, read_text_output(result).unwrap()),
                    None => (0, String::new()),
                };
                call_log.lock().unwrap().push(format!("{name}{}-{}", first + cached_count, first + count));
                create_text_output(prefix + &name.repeat(count - cached_count))
            };
            blocks.extend(graph.add_batch(stages, move |stages| Ok(stages.iter().map(&compute_block).collect())));
        }
        let target = self.add_concat_stage(&mut graph, "all", &blocks);
        (graph, target)
    }

    /// Returns the sorted calls since the previous invocation.
    fn take_calls(&self) -> String {
        self.call_log.lock().unwrap().drain(..).sorted().join(" ")
    }

    fn list_cache_files(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.cache_directory.path()).sort_by_file_name().into_iter();
        entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
    }
}

#[test]
fn options_digest_ignores_only_key_order() {
    let compute_digest = |value| StageOptions::new(value).digest();
    assert_eq!(
        compute_digest(json!({"a": 1, "b": {"c": 2, "d": 3}})),
        compute_digest(json!({"b": {"d": 3, "c": 2}, "a": 1}))
    );
    let values =
        json!([null, 0, 0.5, "0", false, [], {}, [[]], [1, 2], [2, 1], [[1], 2], [[1, 2]], ["ab"], ["a", "b"]]);
    let digests: HashSet<_> = values.as_array().unwrap().iter().cloned().map(compute_digest).collect();
    assert_eq!(digests.len(), values.as_array().unwrap().len());
}

#[test]
fn stages_with_equal_keys_are_deduplicated() {
    let (fixture, mut graph) = (EngineFixture::new(), StageGraph::default());
    let first = fixture.add_concat_stage(&mut graph, "a", &[]);
    assert_eq!(fixture.add_concat_stage(&mut graph, "a", &[]), first);
    assert_ne!(fixture.add_concat_stage(&mut graph, "a", &[first]), first);
}

#[test]
fn deduplicated_stages_take_the_labels_of_the_current_study() {
    let mut graph = StageGraph::default();
    let mut add_study = |stages: &[(&'static str, &str)]| {
        graph.begin_study();
        let add_stage = |&(kind, label): &(_, &str)| {
            graph.add_stage(Stage::new(kind, label, SourceScope::Statistics), |_| Ok(create_text_output("")))
        };
        let targets = stages.iter().map(add_stage).collect_vec();
        graph.group_into_families(&targets).iter().map(|family| graph[family[0]].to_string()).collect_vec()
    };
    add_study(&[("a", "first"), ("b", "first")]);
    assert_eq!(add_study(&[("b", "second"), ("a", "second"), ("b", "again")]), ["b second", "a second"]);
}

#[test]
fn unchanged_result_does_not_invalidate_dependents() {
    let fixture = EngineFixture::new();
    for (suffixes, expected_output, expected_calls) in [
        (["a", "b", "c"], "abc", "a b c"),
        (["a", "b", "c"], "abc", ""),
        (["A", "b", "c"], "abc", "A"),
        (["a", "x", "c"], "axc", "c x"),
    ] {
        assert_eq!([fixture.run_chain(&suffixes), fixture.take_calls()], [expected_output, expected_calls]);
    }
}

#[test]
fn cached_result_does_not_require_its_inputs() {
    let fixture = EngineFixture::new();
    fixture.run_chain(&["a", "b"]);
    fixture.take_calls();
    fs::remove_file(fixture.create_engine().cache().blob_path(OUTPUT_NAME, Digest::from_content(b"a"))).unwrap();
    assert_eq!([fixture.run_chain(&["a", "b", "c"]), fixture.take_calls()], ["abc", "c"]);
}

#[test]
fn corruption_of_any_cache_file_is_repaired() {
    // Two blobs, the record of `a`, and the records of `b` under its deep key and its content key.
    const FILE_COUNT: usize = 5;
    let corruptions: [fn(&Path); 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, fs::read_to_string(path).unwrap().replace('a', "b")).unwrap(),
    ];
    for (corrupt_file, file_index) in corruptions.into_iter().cartesian_product(0..FILE_COUNT) {
        let fixture = EngineFixture::new();
        fixture.run_chain(&["a", "b"]);
        let files = fixture.list_cache_files();
        assert_eq!(files.len(), FILE_COUNT);
        corrupt_file(&files[file_index]);
        assert_eq!([fixture.run_chain(&["a", "b", "c"]), fixture.run_chain(&["a", "d"])], ["abc", "ad"]);
    }
}

#[test]
fn failure_blocks_only_dependents_and_is_not_cached() {
    for (suffix, expected_message) in [("fail", "injected error"), ("panic", "injected panic")] {
        let (fixture, mut graph) = (EngineFixture::new(), StageGraph::default());
        let failing = fixture.add_concat_stage(&mut graph, suffix, &[]);
        let dependent = fixture.add_concat_stage(&mut graph, "dependent", &[failing]);
        let independent = fixture.add_concat_stage(&mut graph, "independent", &[]);
        for independent_state in [StageState::Computed, StageState::Reused] {
            let outcome = fixture.create_engine().run_stages(&graph, &[dependent, independent], RunScope::All).unwrap();
            assert_eq!(
                [failing, dependent, independent].map(|id| outcome.state(id)),
                [StageState::Failed, StageState::Blocked, independent_state]
            );
            assert!(outcome.failures[0].1.to_string().contains(expected_message));
        }
    }
}

#[test]
fn only_new_procedures_and_replications_are_computed() {
    let fixture = EngineFixture::new();
    let run_simulation = |procedures, replication_count| {
        let (graph, target) = fixture.build_simulation(procedures, replication_count);
        read_text_output(&fixture.create_engine().compute_results(&graph, &[target]).unwrap()[0]).unwrap()
    };
    run_simulation(&["p"], 15);
    assert_eq!(fixture.take_calls(), "all p0-10 p10-15");
    assert_eq!(run_simulation(&["p"], 22), "p".repeat(22) + "all");
    assert_eq!(fixture.take_calls(), "all p15-20 p20-22");
    run_simulation(&["q", "p"], 15);
    assert_eq!(fixture.take_calls(), "all q0-10 q10-15");
}

#[test]
fn shards_are_disjoint_and_gather_computes_no_block() {
    let fixture = EngineFixture::new();
    let (graph, target) = fixture.build_simulation(&["p", "q"], 30);
    let run_scope = |scope| {
        (fixture.create_engine().run_stages(&graph, &[target], scope).unwrap().state(target), fixture.take_calls())
    };
    let run_shard = |number| run_scope(RunScope::Shard(Shard { number, shard_count: 2 })).1;
    assert_eq!(run_shard(2), "p10-20 q10-20");
    assert_eq!(run_scope(RunScope::Gather), (StageState::Blocked, "".into()));
    assert_eq!(run_shard(1), "p0-10 p20-30 q0-10 q20-30");
    assert_eq!(run_scope(RunScope::Gather), (StageState::Computed, "all".into()));
    assert_eq!(run_shard(1), "");
}

#[test]
fn history_names_each_stale_cause() {
    let fixture = EngineFixture::new();
    let cache = Cache::new(fixture.cache_directory.path());
    let build_graph = |options, replication_count, input_suffixes: &[&'static str]| {
        let mut graph = StageGraph::default();
        let inputs = input_suffixes.iter().map(|suffix| fixture.add_concat_stage(&mut graph, suffix, &[]));
        let stage = Stage::new("block", "target", SourceScope::Statistics)
            .with_options(&StageOptions::new(options))
            .with_replications(0, replication_count)
            .with_inputs(inputs);
        let target = graph.add_stage(stage, |_| Ok(create_text_output("")));
        (graph, target)
    };
    let describe_causes = |(graph, target): &(StageGraph, StageId)| {
        RunHistory::from_cache(&cache, "study").find_stale_causes(graph, &[*target]).iter().join("; ")
    };
    let options = || json!({"test": {"alpha": 1}});
    let original = build_graph(options(), 5, &["a", "b"]);
    assert_eq!(describe_causes(&original), "new");
    RunHistory::record_run(&cache, "study", &original.0, &[original.1]).unwrap();
    for (changed, expected) in [
        (original, "the result is not in the cache"),
        (build_graph(json!({"test": {"alpha": 2}}), 5, &["a", "b"]), "test.alpha changed from 1 to 2"),
        (build_graph(json!({"test": {"alpha": "x".repeat(200)}}), 5, &["a", "b"]), "test.alpha changed"),
        (build_graph(json!({"seed": 1}), 5, &["a", "b"]), "seed was added; test.alpha was removed"),
        (build_graph(options(), 6, &["a", "b"]), "the number of replications changed"),
        (build_graph(options(), 5, &["a"]), "an input was removed"),
        (build_graph(options(), 5, &["a", "c"]), "the input `concat c` changed"),
        (build_graph(options(), 5, &["c", "d"]), "the inputs `concat c` and 1 more changed"),
    ] {
        assert_eq!(describe_causes(&changed), expected);
    }
}
