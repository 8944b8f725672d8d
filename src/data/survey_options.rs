//! The spec keys under `survey`. The doc comments are also the help in the JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The columns that describe a complex sampling design.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SurveyOptions {
    /// The column of sampling weights. Their scale does not matter.
    pub weights: Option<String>,
    /// The column of strata, or several columns whose combinations are the strata.
    pub strata: Vec<String>,
    /// The column of primary sampling units, such as schools. They may be numbered within strata.
    pub clusters: Option<String>,
    /// Replicate weights or jackknife zones, instead of `strata` and `clusters`.
    pub replicates: Option<ReplicateOptions>,
    /// Rescales the weights so that every group has the same total, as PISA's senate weights do.
    pub equal_groups: bool,
    /// Excludes the persons with a missing weight, stratum or cluster. By default they are an error.
    pub exclude_incomplete: bool,
}

/// The replication method of a survey, and its columns.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplicateOptions {
    /// The method by which the replicates were formed.
    pub method: ReplicationMethod,
    /// The columns of replicate weights: names, ranges such as w1..w80, or globs. Each includes the full weight.
    #[serde(default)]
    pub weights: Vec<String>,
    /// Fay's factor for `brr`, such as 0.5 in PISA. The default is 0.
    pub fay: Option<f64>,
    /// The multiplier of the sum of squared deviations, if the survey's documentation differs from the method's.
    pub scale: Option<f64>,
    /// For `paired_jackknife` without replicate weights: the column of zones, such as JKZONE.
    pub zones: Option<String>,
    /// The column that divides each of `zones` in two, such as JKREP.
    pub halves: Option<String>,
}

/// A method of forming replicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplicationMethod {
    /// The delete-one jackknife (JK1).
    Jackknife,
    /// The jackknife with one replicate for each pair of clusters (JK2).
    PairedJackknife,
    /// Balanced repeated replication.
    Brr,
}

impl ReplicateOptions {
    /// The options of `method`, without any columns.
    pub fn new(method: ReplicationMethod) -> Self {
        Self { method, weights: Vec::new(), fay: None, scale: None, zones: None, halves: None }
    }
}
