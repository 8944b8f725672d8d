//! Logistic regression (Swaminathan & Rogers 1990) and its cumulative form for polytomous items (Zumbo 1999).
//!
//! Model 1 predicts the response from the matching score, model 2 adds the group, and model 3 adds their interaction.

mod regression;
mod trait_score;

use std::sync::Arc;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::regression::{DesignMatrix, RegressionCase};
use self::trait_score::{TraitScoreCache, compute_trait_scores};
use super::{DifMethod, expect_irt_model};
use crate::data::MISSING;
use crate::dif::matching::{MatchedResponse, StudiedItemScoring, SumScoreMatching};
use crate::dif::{Comparison, Findings, Hypothesis, ItemIndex, ModelRequirement};
use crate::memo::Memo;
use crate::models::Model;

/// Options of the logistic regression test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogisticRegressionTest {
    /// The matching variable.
    #[serde(rename = "match")]
    pub matching: MatchingVariable,
    /// Other groupings of the same data to adjust for.
    pub covariates: Vec<String>,
}

/// The score on which persons are matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchingVariable {
    /// The sum score of the anchor and the studied item.
    #[default]
    Sum,
    /// The EAP score under the test's `model`, with group-specific parameters for the non-anchor items (IRT-OLR).
    Irt,
}

/// The memoised inputs of the regressions on one comparison.
#[derive(Default)]
pub(in crate::dif) struct LogisticCache {
    /// Keyed by the names of the covariates.
    design_matrices: Memo<Vec<String>, Arc<DesignMatrix>>,
    trait_scores: TraitScoreCache,
}

impl DifMethod for LogisticRegressionTest {
    fn model_requirement(&self) -> ModelRequirement {
        match self.matching {
            MatchingVariable::Sum => ModelRequirement::None,
            MatchingVariable::Irt => ModelRequirement::Irt,
        }
    }

    fn hypotheses(&self, _: Option<&Model>) -> Vec<Hypothesis> {
        Hypothesis::ALL.to_vec()
    }

    fn supports_continuous(&self, _: Option<&Model>) -> bool {
        self.matching == MatchingVariable::Sum
    }

    fn covariates(&self) -> &[String] {
        &self.covariates
    }

    fn test_items(
        &self,
        comparison: &Comparison,
        model: Option<&Model>,
        anchor: &[ItemIndex],
        studied: &[ItemIndex],
    ) -> Findings {
        let build_design = || Arc::new(DesignMatrix::new(comparison, &self.covariates));
        let design = comparison.cache.logistic.design_matrices.get_or_compute(self.covariates.clone(), build_design);
        match self.matching {
            MatchingVariable::Sum => {
                let matching = SumScoreMatching::new(comparison, anchor);
                matching.test_items(studied, &Hypothesis::ALL, &|item| {
                    let responses = matching.iter_responses(item, StudiedItemScoring::Included);
                    let cases =
                        responses.map(|MatchedResponse { person, booklet, score, category, .. }| RegressionCase {
                            person: person as u32,
                            booklet: booklet as u8,
                            score: score as f64,
                            category: category as u8,
                        });
                    design.test_item(item, cases.collect(), comparison.design())
                })
            }
            MatchingVariable::Irt => {
                let scores = match compute_trait_scores(comparison, expect_irt_model(model), anchor) {
                    Ok(scores) => scores,
                    Err(status) => return Findings::from_failure(studied, &Hypothesis::ALL, status),
                };
                let test_item = |&item: &ItemIndex| {
                    let responses = comparison.item_responses(item).iter().enumerate();
                    let cases = responses.filter(|(_, response)| **response != MISSING).map(|(person, &category)| {
                        RegressionCase { person: person as u32, booklet: 0, score: scores[person], category }
                    });
                    design.test_item(item, cases.collect(), comparison.design())
                };
                studied.par_iter().map(test_item).collect()
            }
        }
    }
}
