//! The loaded entries of the `data` section.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use crate::data::{CellValue, ContinuousScores, CovariateValues, Dataset, Note, ReversalRange};
use crate::dif::{Hypothesis, SparseCategoryPolicy};
use crate::simulate::{Design, GeneratingModel, Generator};

/// A sample, a simulation or a set of published item parameters.
///
/// In each variant, `wordings` is in the order of [`DataSource::item_names`].
#[derive(Clone, Debug)]
pub enum DataSource {
    /// One sample of responses.
    Sample {
        /// The responses and covariates.
        dataset: Arc<Dataset>,
        /// Each item's wording.
        wordings: Vec<Option<String>>,
        /// The items' values if they are continuous. `dataset` then shows only which are missing.
        scores: Option<ContinuousScores>,
        /// Each person's id.
        ids: Option<Vec<String>>,
        /// The range of each reversed item, by item name.
        reversal_ranges: IndexMap<String, ReversalRange>,
        /// The changes that reading and coding made to the file's rows and items.
        notes: Vec<Note>,
        /// Whether the responses are simulated.
        is_simulated: bool,
        /// How to handle a category that is unobserved in a group.
        sparse: SparseCategoryPolicy,
    },
    /// Replicated samples in each condition of a factorial design.
    Simulation {
        /// The number of replications per condition.
        replication_count: usize,
        /// If present, a condition stops earlier when no rate has a larger Monte Carlo standard error.
        max_standard_error: Option<f64>,
        /// Whether to report parameter recovery.
        recovery: bool,
        /// The names of the design factors.
        factor_names: Vec<String>,
        /// Every combination of the factors' levels that is not excluded. The last factor varies fastest.
        conditions: Vec<Condition>,
        /// Each item's wording.
        wordings: Vec<Option<String>>,
    },
    /// Item parameters by group, without responses.
    Parameters {
        /// The parameters. A group's `n` is 0 unless the spec sets it.
        design: Arc<Design>,
        /// Each item's wording.
        wordings: Vec<Option<String>>,
        /// The test statistics that were published with the parameters.
        reported: Vec<ReportedStatistic>,
    },
}

impl DataSource {
    /// The design of each condition, or of the published parameters. A sample has none.
    pub fn designs(&self) -> Vec<&Design> {
        match self {
            Self::Sample { .. } => Vec::new(),
            Self::Simulation { conditions, .. } => conditions.iter().map(|condition| &*condition.design).collect(),
            Self::Parameters { design, .. } => vec![design],
        }
    }

    /// Whether the source is a sample of continuous scores, to which only `invariance` applies.
    pub fn has_continuous_scores(&self) -> bool {
        matches!(self, Self::Sample { scores: Some(_), .. })
    }

    /// The item names. For a simulation, this is the union over its conditions, in order of first occurrence.
    pub fn item_names(&self) -> Vec<&str> {
        if let Self::Sample { dataset, .. } = self {
            return dataset.responses.items().iter().map(|item| item.name.as_str()).collect();
        }
        self.designs().into_iter().map(|design| &design.items).dedup().flatten().map(String::as_str).unique().collect()
    }

    /// The group labels of `grouping`. A continuous covariate has none.
    pub fn group_labels(&self, grouping: &str) -> Vec<&str> {
        let Self::Sample { dataset, .. } = self else {
            let labels = self.designs().into_iter().flat_map(|design| &design.groups).map(|group| &*group.label);
            return labels.unique().collect();
        };
        match dataset.covariates.iter().find(|covariate| covariate.name == grouping).map(|covariate| &covariate.values)
        {
            Some(CovariateValues::Categorical { labels, .. }) => labels.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// The names of the groupings, including continuous covariates.
    pub fn grouping_names(&self) -> Vec<&str> {
        match self {
            Self::Sample { dataset, .. } => {
                dataset.covariates.iter().map(|covariate| covariate.name.as_str()).collect()
            }
            Self::Simulation { conditions, .. } => vec![&conditions[0].design.grouping],
            Self::Parameters { design, .. } => vec![&design.grouping],
        }
    }
}

/// One cell of a simulation's factorial design.
#[derive(Clone, Debug)]
pub struct Condition {
    /// The level of each factor.
    pub levels: Vec<FactorLevel>,
    /// The generating values, with the median of each random one.
    pub design: Arc<Design>,
    /// The data-generating model, unless `design` describes it completely.
    pub(crate) model: Option<Arc<GeneratingModel>>,
    /// The index of the condition's variant of the analyses.
    pub(crate) variant: usize,
}

impl Condition {
    pub(crate) fn create_generator(&self, seed: u64) -> Generator<'_> {
        Generator::new(&self.design, self.model.as_deref(), seed)
    }
}

/// A level of a design factor, or a value in any other column of a summary.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(untagged)]
pub enum FactorLevel {
    /// A finite number.
    Number(f64),
    /// Any other value, including `true` and `false`.
    Text(String),
}

impl FactorLevel {
    /// Parses `text` as a number if possible. Booleans are converted to lower case.
    pub fn parse(text: &str) -> Self {
        match CellValue::new(text) {
            CellValue::Number(number) => Self::Number(number),
            CellValue::Text(lowercase) if lowercase == "true" || lowercase == "false" => Self::Text(lowercase),
            CellValue::Text(_) => Self::Text(text.trim().to_owned()),
        }
    }

    /// The key by which levels are compared. Numbers are rounded to nine decimals, so that 0.1 + 0.2 matches 0.3.
    pub fn to_key(&self) -> String {
        match self {
            Self::Number(number) => ((number * 1e9).round() / 1e9 + 0.0).to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

impl fmt::Display for FactorLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

/// A published test statistic.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ReportedStatistic {
    /// The item's index in the design.
    pub item: usize,
    /// The tested hypothesis.
    pub hypothesis: Hypothesis,
    /// The chi-square statistic.
    pub statistic: f64,
    /// The degrees of freedom.
    pub df: usize,
}
