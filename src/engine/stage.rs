//! The description of a stage.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::{CachedResult, StageId, StageOptions};

/// The files that a stage produces, by name. A name may be a relative path with `/` as the separator.
pub type StageOutputs = BTreeMap<String, Bytes>;

/// The part of difstudy's source code on which a stage's result depends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceScope {
    /// The source code that can affect a statistic.
    Statistics,
    /// All source code.
    Rendering,
}

impl SourceScope {
    /// The hash of the source files in this scope, computed by `build.rs`.
    pub fn fingerprint(self) -> &'static str {
        match self {
            Self::Statistics => env!("DIFSTUDY_STATISTICS"),
            Self::Rendering => env!("DIFSTUDY_RENDERING"),
        }
    }
}

/// Consecutive replications of a simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicationRange {
    /// The number of the first replication.
    pub first: usize,
    /// The number of replications.
    pub count: usize,
}

/// The dependencies of a stage's result, and its label. The [`StageGraph`](super::StageGraph) stores its function.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Identifies the stage's function: stages with different functions must differ in `kind` or `options`.
    /// The engine hashes and displays it, and never interprets it.
    pub kind: &'static str,
    /// The display name, which is not part of the key. Stages with the same `kind` and `label` form a family.
    pub label: Arc<str>,
    /// The source code on which the result depends.
    pub source_scope: SourceScope,
    /// Every option that the function reads. Several stages may use the same element, which is hashed only once.
    pub options: Vec<StageOptions>,
    /// The replications that the stage covers, if it is a block of a simulation.
    pub replications: Option<ReplicationRange>,
    /// The stages whose results the function receives, in order.
    pub inputs: Vec<StageId>,
    /// Whether the result contains person-level data.
    pub has_person_data: bool,
}

impl Stage {
    /// Creates a stage without options or inputs.
    pub fn new(kind: &'static str, label: impl Into<Arc<str>>, source_scope: SourceScope) -> Self {
        Self {
            kind,
            label: label.into(),
            source_scope,
            options: Vec::new(),
            replications: None,
            inputs: Vec::new(),
            has_person_data: false,
        }
    }

    /// Appends `options`.
    #[must_use]
    pub fn with_options(mut self, options: &StageOptions) -> Self {
        self.options.push(options.clone());
        self
    }

    /// Appends `inputs`.
    #[must_use]
    pub fn with_inputs(mut self, inputs: impl IntoIterator<Item = StageId>) -> Self {
        self.inputs.extend(inputs);
        self
    }

    /// Makes the stage a block of `count` replications that starts at replication `first`.
    #[must_use]
    pub fn with_replications(mut self, first: usize, count: usize) -> Self {
        self.replications = Some(ReplicationRange { first, count });
        self
    }

    /// Marks the result as containing person-level data.
    #[must_use]
    pub fn with_person_data(mut self) -> Self {
        self.has_person_data = true;
        self
    }

    /// Whether the stage is a block of replications.
    pub fn is_block(&self) -> bool {
        self.replications.is_some()
    }

    /// The number of replications, or 0 if the stage is not a block.
    pub fn replication_count(&self) -> usize {
        self.replications.map_or(0, |range| range.count)
    }
}

/// Displays the name of the stage's family.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.label)
    }
}

/// The arguments that a batch's function receives for one stale stage.
#[derive(Debug)]
pub struct StaleStage {
    /// The stage's index in the `stages` argument of [`StageGraph::add_batch`](super::StageGraph::add_batch).
    pub index: usize,
    /// The results of the stage's inputs.
    pub inputs: Vec<CachedResult>,
    /// The replication count and the result of a shorter cached block with the same first replication. The function
    /// must return the result for the full range, with the same bytes whether or not it uses this prefix.
    pub cached_prefix: Option<(usize, CachedResult)>,
}
