//! The state and the result of each stage during and after a run.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::cache::CacheRecord;
use super::key::{compute_key, compute_prefix_key};
use super::{Cache, CachedResult, Digest, StageGraph, StageId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StageState {
    /// The result is not required, because every dependent stage is cached.
    #[default]
    NotRequired,
    /// The result is required, and the deep key is not in the cache.
    Stale,
    /// The result was in the cache.
    Reused,
    /// The result was computed in this run.
    Computed,
    /// The stage's function returned an error or panicked.
    Failed,
    /// The stage is a block of replications that no shard has computed.
    Missing,
    /// An input has no result.
    Blocked,
}

/// The wall time of one call of a batch's function. It includes reading the inputs, but not storing the results.
pub struct BatchTiming {
    /// The stages that the call computed.
    pub stages: Vec<StageId>,
    pub elapsed: Duration,
}

/// The keys of a stage that depend on the results of its inputs.
#[derive(Clone, Copy)]
pub(super) struct ContentKeys {
    pub content_key: Digest,
    /// `None` unless the stage is a block.
    pub prefix_key: Option<Digest>,
}

#[derive(Clone, Default)]
struct StageEntry {
    state: StageState,
    record: Option<Arc<CacheRecord>>,
}

/// The state and the result of each stage in a graph.
pub struct RunOutcome<'a> {
    pub(super) graph: &'a StageGraph,
    cache: Cache,
    /// Indexed by `StageId::index`.
    entries: Vec<StageEntry>,
    /// The first stage and the error of each failed batch.
    pub failures: Vec<(StageId, anyhow::Error)>,
    /// The timing of each successful batch.
    pub timings: Vec<BatchTiming>,
}

impl<'a> RunOutcome<'a> {
    pub(super) fn new(graph: &'a StageGraph, cache: &Cache) -> Self {
        let entries = vec![StageEntry::default(); graph.stage_count()];
        Self { graph, cache: cache.clone(), entries, failures: Vec::new(), timings: Vec::new() }
    }

    pub fn state(&self, id: StageId) -> StageState {
        self.entries[id.index()].state
    }

    /// The result of stage `id`, if it was reused or computed.
    pub fn result(&self, id: StageId) -> Option<CachedResult> {
        Some(CachedResult::new(&self.cache, self.record(id)?.clone()))
    }

    /// Returns the results of `targets`, or the first failure.
    pub(super) fn into_results(mut self, targets: &[StageId]) -> Result<Vec<CachedResult>> {
        if let Some((id, error)) = self.failures.drain(..).next() {
            return Err(error.context(format!("{} failed", self.graph[id])));
        }
        targets.iter().map(|&id| self.result(id).ok_or_else(|| anyhow!("{} has no result", self.graph[id]))).collect()
    }

    pub(super) fn record(&self, id: StageId) -> Option<&Arc<CacheRecord>> {
        self.entries[id.index()].record.as_ref()
    }

    /// Returns `None` if an input of stage `id` has no result.
    pub(super) fn compute_content_keys(&self, id: StageId) -> Option<ContentKeys> {
        let stage = &self.graph[id];
        let get_input_digest = |input| self.record(input).expect("every input has a result").compute_digest();
        stage.inputs.iter().all(|&input| self.record(input).is_some()).then(|| ContentKeys {
            content_key: compute_key(stage, get_input_digest),
            prefix_key: compute_prefix_key(stage, get_input_digest),
        })
    }

    pub(super) fn set_state(&mut self, id: StageId, state: StageState, record: Option<Arc<CacheRecord>>) {
        self.entries[id.index()] = StageEntry { state, record };
    }
}
