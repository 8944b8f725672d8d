//! Selects the stages that a sample requires, and connects them.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::assembly::{LabeledStage, RowLabels};
use super::context::AnalysisContext;
use super::effects::{EffectInput, SampleMetadata, add_effect_stage};
use super::models::{add_candidates_stage, add_constrained_model_stage, add_final_model_stage, add_scores_stage};
use super::testing::{PlannedTest, add_adjustment_stage, add_anchor_stage, add_test_stage, get_test_options};
use super::{PlanError, description, verdicts};
use crate::data::{Covariate, CovariateValues, Dataset};
use crate::dif::results::{find_size_model, list_anchor_covariates, list_test_covariates};
use crate::dif::{AnchorRule, Strategy};
use crate::engine::{StageGraph, StageId};
use crate::models::{Model, ModelClass};
use crate::spec::{AnalysisScope, Study, TestEntry};

/// `unadjusted_contexts` has one element for each grouping of the sample.
pub(super) fn add_sample_stages(
    graph: &mut StageGraph,
    study: &Study,
    source_name: &str,
    unadjusted_contexts: &[Arc<AnalysisContext>],
    metadata: &SampleMetadata,
) -> Result<Vec<LabeledStage>, PlanError> {
    let mut stages = Vec::new();
    for context in unadjusted_contexts {
        let data_stage = description::add_data_stage(graph, context);
        let mut planner = GroupingPlanner {
            graph,
            study,
            source_name,
            metadata,
            labels: RowLabels::new(source_name, &context.grouping().name),
            unadjusted_context: context,
            contexts: BTreeMap::from([(Vec::new(), (context.clone(), data_stage))]),
            stages: &mut stages,
        };
        planner.include_tables(data_stage, &[]);
        planner.add_models();
        planner.add_unused_anchors();
        let tests = planner.add_tests();
        planner.add_verdicts(&tests);
        planner.add_effects(&tests)?;
    }
    Ok(stages)
}

/// Plans the stages for one sample and one grouping.
struct GroupingPlanner<'a> {
    graph: &'a mut StageGraph,
    study: &'a Study,
    source_name: &'a str,
    metadata: &'a SampleMetadata,
    labels: RowLabels,
    unadjusted_context: &'a Arc<AnalysisContext>,
    /// Each context and the stage that describes it, keyed by the sorted names of the covariates that it adjusts for.
    contexts: BTreeMap<Vec<String>, (Arc<AnalysisContext>, StageId)>,
    stages: &'a mut Vec<LabeledStage>,
}

impl<'a> GroupingPlanner<'a> {
    fn dataset(&self) -> &'a Dataset {
        self.unadjusted_context.dataset()
    }

    fn grouping(&self) -> &'a Covariate {
        self.unadjusted_context.grouping()
    }

    fn is_in_scope(&self, scope: &AnalysisScope) -> bool {
        scope.iter().any(|(data, grouping)| data == self.source_name && *grouping == self.grouping().name)
    }

    fn is_continuous(&self) -> bool {
        matches!(self.grouping().values, CovariateValues::Continuous(_))
    }

    fn has_covariates(&self, names: &[String]) -> bool {
        names.iter().all(|name| self.dataset().covariates.iter().any(|covariate| covariate.name == *name))
    }

    /// Includes the tables of `stage` in the study's tables, with `labels` in addition to the data and the grouping.
    fn include_tables(&mut self, stage: StageId, labels: &[(&'static str, &str)]) {
        self.stages.push(LabeledStage { stage, labels: self.labels.with(labels) });
    }

    fn get_or_add_context(&mut self, covariates: Vec<String>) -> (Arc<AnalysisContext>, StageId) {
        let covariates =
            covariates.into_iter().filter(|name| *name != self.grouping().name).sorted().dedup().collect_vec();
        if let Some(existing) = self.contexts.get(&covariates) {
            return existing.clone();
        }
        let context = self.unadjusted_context.with_covariates(covariates.clone());
        let name = format!("adjusted for {}", covariates.join(", "));
        let stage = description::add_exclusions_stage(self.graph, &context, self.unadjusted_context, &name);
        self.include_tables(stage, &[("source", &name)]);
        self.contexts.insert(covariates, (context.clone(), stage));
        (context, stage)
    }

    fn supports_grouping(&self, model: &Model) -> bool {
        match model.class() {
            ModelClass::Irt(_) => !self.is_continuous(),
            ModelClass::Mimic(_) => true,
        }
    }

    fn add_models(&mut self) {
        for (name, entry) in &self.study.models {
            let model = &entry.model;
            if !(self.supports_grouping(model) && self.has_covariates(model.covariates()))
                || model.validate_items(self.dataset().responses.items()).is_err()
            {
                continue;
            }
            let (context, data_stage) = self.get_or_add_context(model.covariates().to_vec());
            let model_stage = add_constrained_model_stage(self.graph, &context, data_stage, name, model);
            let mut stages = vec![model_stage];
            if entry.tests_item_fit {
                stages.extend(description::add_item_fit_stage(self.graph, &context, model_stage, name, model));
            }
            if entry.writes_scores {
                stages.extend(add_scores_stage(
                    self.graph,
                    &context,
                    model_stage,
                    name,
                    model,
                    None,
                    &self.metadata.person_ids,
                ));
            }
            stages.into_iter().for_each(|stage| self.include_tables(stage, &[("model", name), ("source", name)]));
        }
    }

    /// The stage that fits the constrained `model`, or `data_stage` if the spec has no such model for this grouping.
    /// Anchors and tests depend on it, so that they find that fit in the fit cache.
    fn get_or_add_model_stage(
        &mut self,
        context: &Arc<AnalysisContext>,
        data_stage: StageId,
        model: Option<&Model>,
    ) -> StageId {
        let model = model.filter(|model| self.supports_grouping(model));
        let entry = self.study.models.iter().find(|(_, entry)| Some(&entry.model) == model);
        entry.map_or(data_stage, |(name, entry)| {
            add_constrained_model_stage(self.graph, context, data_stage, name, &entry.model)
        })
    }

    fn add_anchor(&mut self, covariates: Vec<String>, name: &str, rule: &AnchorRule) -> StageId {
        let (context, data_stage) = self.get_or_add_context(covariates);
        let default_model =
            matches!(rule.strategy, Strategy::IterativeMimic(_)).then(|| Model::Mimic(rule.to_mimic_spec()));
        let model_stage =
            self.get_or_add_model_stage(&context, data_stage, rule.model.as_ref().or(default_model.as_ref()));
        add_anchor_stage(self.graph, &context, model_stage, name, rule)
    }

    /// Adds the anchors that no test refers to.
    fn add_unused_anchors(&mut self) {
        let item_names = self.dataset().responses.items().iter().map(|item| item.name.clone()).collect_vec();
        if !self.is_continuous() && self.study.data[self.source_name].group_labels(&self.grouping().name).len() < 2 {
            return;
        }
        for (name, entry) in &self.study.anchors {
            let rule = entry.get_rule(self.source_name);
            let is_unused = self.study.tests.values().all(|test| test.anchor != *name);
            let is_applicable = !rule.depends_on_test()
                && rule.validate(&item_names, None).is_ok()
                && self.has_covariates(&rule.covariates())
                && (rule.supports_continuous() || !self.is_continuous());
            if is_unused && is_applicable {
                let stage = self.add_anchor(rule.covariates(), name, rule);
                self.include_tables(stage, &[("anchor", name), ("source", name)]);
            }
        }
    }

    fn add_tests(&mut self) -> BTreeMap<&'a str, PlannedTest> {
        let entries = self.study.tests.iter().filter(|(_, entry)| self.is_in_scope(&entry.scope)).collect_vec();
        entries.into_iter().map(|(name, entry)| (name.as_str(), self.add_test(name, entry))).collect()
    }

    fn add_test(&mut self, name: &str, entry: &TestEntry) -> PlannedTest {
        let (spec_rule, procedure) = (self.study.anchors[&entry.anchor].get_rule(self.source_name), &entry.procedure);
        let anchor_rule = spec_rule.for_test(procedure);
        let anchor_name =
            if spec_rule.depends_on_test() { format!("{} for {name}", entry.anchor) } else { entry.anchor.clone() };
        let (context, data_stage) = self.get_or_add_context(list_test_covariates(procedure, &anchor_rule));
        let anchor_stage = self.add_anchor(list_anchor_covariates(procedure, &anchor_rule), &anchor_name, &anchor_rule);
        let model_stage = self.get_or_add_model_stage(&context, data_stage, procedure.model.as_ref());
        let anchor_mode = anchor_rule.strategy.anchor_mode();
        let test_stage =
            add_test_stage(self.graph, &context, [anchor_stage, model_stage], name, procedure, anchor_mode);
        let options = get_test_options(entry);
        let mut test = PlannedTest {
            name: name.to_owned(),
            context,
            anchor_rule,
            options,
            anchor_stage,
            test_stage,
            final_stage: None,
        };

        let mut labels = vec![("test", name), ("anchor", &entry.anchor), ("source", name), ("effect", name)];
        let reported_anchor = procedure.as_rmsd().is_none().then_some(anchor_stage);
        for stage in reported_anchor.into_iter().chain([test_stage, add_adjustment_stage(self.graph, &test)]) {
            self.include_tables(stage, &labels);
        }
        if let (Some(model_name), Some(model)) = (&entry.model, &procedure.model)
            && self.supports_grouping(model)
        {
            labels.push(("model", model_name));
            let final_stage = add_final_model_stage(self.graph, &test, model);
            test.final_stage = Some(final_stage);
            self.include_tables(final_stage, &labels);
            if self.study.models[model_name].writes_scores
                && let Some(stage) = add_scores_stage(
                    self.graph,
                    &test.context,
                    final_stage,
                    name,
                    model,
                    Some(&test),
                    &self.metadata.person_ids,
                )
            {
                self.include_tables(stage, &labels);
            }
        }
        test
    }

    fn add_verdicts(&mut self, tests: &BTreeMap<&str, PlannedTest>) {
        let Some(name) = self.study.find_primary_test(self.source_name, &self.grouping().name) else { return };
        let (limits, seed) = (self.study.size_limits, self.study.seed.unwrap_or(0));
        let test = &tests[name];
        for stage in verdicts::add_verdict_stages(self.graph, test, limits, seed) {
            self.include_tables(stage, &[("test", name), ("source", verdicts::VERDICTS_LABEL)]);
        }
        let (model, spec) = find_size_model(&test.options.procedure, &test.anchor_rule);
        let model_name = self.study.models.iter().find(|(_, entry)| entry.model == *model).map(|(name, _)| name);
        // The stage of a listed model of `kind: auto` already writes its candidates.
        if model_name.is_none() || spec.default_families.is_some() {
            let stage = add_candidates_stage(self.graph, test, spec);
            self.include_tables(stage, &[("model", model_name.map_or(verdicts::VERDICTS_LABEL, String::as_str))]);
        }
    }

    fn add_effects(&mut self, tests: &BTreeMap<&str, PlannedTest>) -> Result<(), PlanError> {
        for (name, entry) in &self.study.effects {
            if !self.is_in_scope(&entry.scope) {
                continue;
            }
            let input = match entry.test.as_deref().and_then(|test| tests.get(test)) {
                Some(test) => EffectInput::Test(test),
                None => {
                    let (context, data_stage) = self.get_or_add_context(Vec::new());
                    EffectInput::Data(context, data_stage)
                }
            };
            let model = entry.model.as_ref().map(|model| &self.study.models[model].model);
            let seed = self.study.seed.filter(|_| entry.effect.requires_seed()).unwrap_or(0);
            let stage = add_effect_stage(self.graph, input, name, &entry.effect, model, seed, self.metadata)
                .map_err(|cause| PlanError { study: self.study.name.clone(), key: format!("effects.{name}"), cause })?;
            self.include_tables(stage, &[("effect", name), ("source", name)]);
        }
        Ok(())
    }
}
