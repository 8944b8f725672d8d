//! The stage graph of one or more studies. Stages with equal deep keys are deduplicated.

use std::collections::HashMap;
use std::ops::Index;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

use super::key::compute_key;
use super::{CachedResult, Digest, Stage, StageOutputs, StaleStage};

/// Identifies a stage in a [`StageGraph`]. The order is topological: a stage's inputs sort before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StageId(NodeIndex);

impl StageId {
    pub(super) fn index(self) -> usize {
        self.0.index()
    }
}

type BatchFunction = Box<dyn Fn(&[StaleStage]) -> Result<Vec<StageOutputs>> + Send + Sync>;

pub(super) struct DagNode {
    stage: Stage,
    deep_key: Digest,
    /// The length of the longest path to a stage without inputs.
    pub depth: usize,
    batch_index: usize,
    pub index_in_batch: usize,
    /// The value of `StageGraph::insertion_count` when the stage received its current label.
    label_sequence_number: usize,
}

/// A directed acyclic graph of stages. Edges point from a stage to its inputs.
#[derive(Default)]
pub struct StageGraph {
    dag: DiGraph<DagNode, ()>,
    id_by_deep_key: HashMap<Digest, StageId>,
    batch_functions: Vec<BatchFunction>,
    /// The number of insertions so far, including those of duplicates.
    insertion_count: usize,
    /// The value of `insertion_count` when the current study began.
    study_start: usize,
}

impl StageGraph {
    /// Starts a new study. When it adds a duplicate of an earlier study's stage, that stage takes the duplicate's
    /// label and position in [`Self::group_into_families`], so a study's description is independent of other studies.
    pub fn begin_study(&mut self) {
        self.study_start = self.insertion_count;
    }

    /// Adds `stage`, or returns the existing stage with the same deep key.
    ///
    /// `compute` receives the results of the stage's inputs. Its return value must depend only on those results and
    /// on the stage's kind, options and replications.
    pub fn add_stage(
        &mut self,
        stage: Stage,
        compute: impl Fn(&[CachedResult]) -> Result<StageOutputs> + Send + Sync + 'static,
    ) -> StageId {
        self.insert_batch(vec![stage], Box::new(move |stale_stages| Ok(vec![compute(&stale_stages[0].inputs)?])))[0]
    }

    /// Adds `stages` that are cached separately but are cheaper to compute together.
    ///
    /// `compute` receives the stale ones in order, and returns one result for each. A stage that is already in the
    /// graph remains in its original batch.
    pub fn add_batch(
        &mut self,
        stages: impl IntoIterator<Item = Stage>,
        compute: impl Fn(&[StaleStage]) -> Result<Vec<StageOutputs>> + Send + Sync + 'static,
    ) -> Vec<StageId> {
        self.insert_batch(stages.into_iter().collect(), Box::new(compute))
    }

    fn insert_batch(&mut self, stages: Vec<Stage>, function: BatchFunction) -> Vec<StageId> {
        let previous_count = self.stage_count();
        let ids = stages.into_iter().enumerate().map(|(index, stage)| self.insert_stage(stage, index)).collect();
        if self.stage_count() > previous_count {
            self.batch_functions.push(function);
        }
        ids
    }

    fn insert_stage(&mut self, stage: Stage, index_in_batch: usize) -> StageId {
        let deep_key = compute_key(&stage, |input| self.deep_key(input));
        let label_sequence_number = self.insertion_count;
        self.insertion_count += 1;
        if let Some(&id) = self.id_by_deep_key.get(&deep_key) {
            let node = &mut self.dag[id.0];
            node.stage.has_person_data |= stage.has_person_data;
            if node.label_sequence_number < self.study_start {
                (node.stage.label, node.label_sequence_number) = (stage.label, label_sequence_number);
            }
            return id;
        }
        let depth = stage.inputs.iter().map(|&input| self.node(input).depth + 1).max().unwrap_or(0);
        let (inputs, batch_index) = (stage.inputs.clone(), self.batch_functions.len());
        let node = DagNode { stage, deep_key, depth, batch_index, index_in_batch, label_sequence_number };
        let id = StageId(self.dag.add_node(node));
        for input in inputs {
            self.dag.add_edge(id.0, input.0, ());
        }
        self.id_by_deep_key.insert(deep_key, id);
        id
    }

    /// The hash of the dependencies of stage `id` and of every stage upstream of it.
    pub fn deep_key(&self, id: StageId) -> Digest {
        self.node(id).deep_key
    }

    /// Returns `targets` and their transitive inputs, in topological order.
    pub fn collect_upstream(&self, targets: &[StageId]) -> Vec<StageId> {
        let mut search = Dfs::empty(&self.dag);
        search.stack.extend(targets.iter().map(|target| target.0));
        let mut ids: Vec<StageId> = search.iter(&self.dag).map(StageId).collect();
        ids.sort_unstable();
        ids
    }

    /// Groups `targets` and their transitive inputs by kind and label, in insertion order.
    pub fn group_into_families(&self, targets: &[StageId]) -> Vec<Vec<StageId>> {
        let mut families: IndexMap<_, Vec<StageId>> = IndexMap::new();
        for id in self.collect_upstream(targets).into_iter().sorted_by_key(|&id| self.node(id).label_sequence_number) {
            families.entry((self[id].kind, &self[id].label)).or_default().push(id);
        }
        families.into_values().collect()
    }

    /// Splits the sorted `ids` into one slice for each batch.
    pub(super) fn split_into_batches<'a>(&self, ids: &'a [StageId]) -> Vec<&'a [StageId]> {
        ids.chunk_by(|&left, &right| self.node(left).batch_index == self.node(right).batch_index).collect()
    }

    pub(super) fn stage_count(&self) -> usize {
        self.dag.node_count()
    }

    pub(super) fn node(&self, id: StageId) -> &DagNode {
        &self.dag[id.0]
    }

    /// The function of the batch that contains stage `id`.
    pub(super) fn batch_function(&self, id: StageId) -> &BatchFunction {
        &self.batch_functions[self.node(id).batch_index]
    }
}

impl Index<StageId> for StageGraph {
    type Output = Stage;

    fn index(&self, id: StageId) -> &Stage {
        &self.node(id).stage
    }
}
