//! The state that the stages on one sample and grouping share.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::digest::{describe_covariate, hash_sample};
use crate::data::{Covariate, Dataset};
use crate::dif::Comparison;
use crate::engine::{Digest, SourceScope, Stage, StageOptions};

/// A dataset, a grouping and the covariates to adjust for. It supplies the data's hash to the stages' keys, and one
/// comparison, with its fit cache, to the stages that run.
pub(super) struct AnalysisContext {
    dataset: Arc<Dataset>,
    /// The hash of the responses and the survey design.
    sample_digest: Digest,
    grouping_index: usize,
    covariate_names: Vec<String>,
    label: String,
    data_options: StageOptions,
    comparison: OnceLock<Comparison>,
}

impl AnalysisContext {
    /// One context for each grouping of `dataset`, without covariates.
    pub fn list_unadjusted(source_name: &str, dataset: &Arc<Dataset>) -> Vec<Arc<Self>> {
        let sample_digest = hash_sample(dataset);
        let create_context = |(grouping_index, grouping): (usize, &Covariate)| {
            let label = format!("{source_name} by {}", grouping.name);
            Self::new(label, dataset, sample_digest, grouping_index, Vec::new())
        };
        dataset.covariates.iter().enumerate().map(create_context).collect()
    }

    /// A context for the same dataset and grouping that adjusts for `covariate_names`.
    pub fn with_covariates(&self, covariate_names: Vec<String>) -> Arc<Self> {
        Self::new(self.label.clone(), &self.dataset, self.sample_digest, self.grouping_index, covariate_names)
    }

    fn new(
        label: String,
        dataset: &Arc<Dataset>,
        sample_digest: Digest,
        grouping_index: usize,
        covariate_names: Vec<String>,
    ) -> Arc<Self> {
        let adjusted = dataset.covariates.iter().filter(|covariate| covariate_names.contains(&covariate.name));
        let data_options = json!({"data": {
            "responses": sample_digest,
            "grouping": describe_covariate(&dataset.covariates[grouping_index]),
            "covariates": adjusted.map(describe_covariate).collect::<Vec<_>>(),
        }});
        Arc::new(Self {
            dataset: dataset.clone(),
            sample_digest,
            grouping_index,
            covariate_names,
            label,
            data_options: StageOptions::new(data_options),
            comparison: OnceLock::new(),
        })
    }

    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    pub fn grouping(&self) -> &Covariate {
        &self.dataset.covariates[self.grouping_index]
    }

    /// The screened data, computed on first use.
    pub fn comparison(&self) -> &Comparison {
        // Screening runs no rayon task, so blocking cannot deadlock, and concurrent stages do not repeat the work.
        self.comparison.get_or_init(|| Comparison::new(&self.dataset, self.grouping_index, &self.covariate_names))
    }

    /// Creates a stage on this data for the spec entry `entry_name`, which may be empty.
    pub fn create_stage(&self, kind: &'static str, entry_name: &str, options: Value) -> Stage {
        let label = if entry_name.is_empty() { self.label.clone() } else { format!("{}: {entry_name}", self.label) };
        Stage::new(kind, label, SourceScope::Statistics)
            .with_options(&self.data_options)
            .with_options(&StageOptions::new(options))
    }
}
