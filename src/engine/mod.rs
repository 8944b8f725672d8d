//! Executes a directed acyclic graph of stages through a content-addressed cache, and publishes the outputs.
//!
//! The engine is independent of the statistics: a stage is a cache key and a function that returns named files.
//!
//! | term | meaning |
//! | --- | --- |
//! | stage | The unit of caching, described by a [`Stage`]. |
//! | target | A stage whose result the caller requests. |
//! | batch | Stages that are cached separately but computed by one function call ([`StageGraph::add_batch`]). |
//! | block | A stage that covers a [`ReplicationRange`] of a simulation. Only blocks are sharded. |
//! | deep key | The hash of a stage and of all stages upstream of it, which is known before anything runs. |
//! | content key | The hash of a stage and of the results of its inputs. |
//! | family | The stages that have the same kind and label. Commands display a family as one entry. |

mod cache;
mod cache_directory;
mod diagram;
mod digest;
mod gc;
mod graph;
mod history;
mod key;
mod manifest;
mod outcome;
mod ownership;
mod pack;
mod preserve;
mod progress;
mod publish;
mod run;
mod sbatch_options;
mod shard;
mod slurm;
mod stage;
mod temp_directories;
#[cfg(test)]
mod tests;

pub use cache::{Cache, CachedResult};
pub(crate) use diagram::GraphDiagram;
pub use digest::Digest;
pub(crate) use gc::DiskUsage;
pub use graph::{StageGraph, StageId};
pub(crate) use history::{RunHistory, StaleCause, flatten_json};
pub use key::StageOptions;
pub(crate) use manifest::Manifest;
pub(crate) use outcome::{RunOutcome, StageState};
pub(crate) use ownership::{DirectoryClaim, make_relative};
pub(crate) use publish::{PublishReport, lock_publishing, publish_outputs};
pub use run::Engine;
pub(crate) use run::RunScope;
pub(crate) use sbatch_options::SbatchOptions;
pub(crate) use shard::Shard;
pub(crate) use slurm::SlurmSubmitter;
pub use stage::{ReplicationRange, SourceScope, Stage, StageOutputs, StaleStage};
