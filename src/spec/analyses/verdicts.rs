//! The `verdicts` section, and the settings that depend on which test is primary.

use super::tagged_entry::locate_option_error;
use crate::data::names::quote_text;
use crate::dif::Strategy;
use crate::dif::verdicts::SizeLimits;
use crate::spec::Study;
use crate::spec::loader::SpecLoader;
use crate::spec::resolved::serialize_options;
use crate::spec::sections::SpecSection;

/// The anchors and tests of `study` must already be loaded.
pub(super) fn load_verdict_options(loader: &mut SpecLoader, study: &mut Study) {
    if let Some(node) = loader.document.get("verdicts").filter(|node| node.keys().next().is_some()) {
        let limits = node.deserialize::<SizeLimits>();
        let limits = limits.and_then(|limits| locate_option_error(node, limits.validate()).map(|()| limits));
        study.size_limits = loader.errors.record_result(limits).unwrap_or_default();
    }
    if !study.tests.is_empty() {
        loader.resolved_spec["verdicts"] = serialize_options(&study.size_limits).into();
    }
    validate_primary_tests(loader, study);
    resolve_anchor_models(loader, study);
}

/// At most one test may be primary for each data source and grouping.
fn validate_primary_tests(loader: &mut SpecLoader, study: &Study) {
    for (name, test) in study.tests.iter().filter(|(_, test)| test.is_primary) {
        let conflict = test.scope.iter().find_map(|(source_name, grouping)| {
            let primary_name = study.find_primary_test(source_name, grouping).filter(|primary| primary != name)?;
            Some([primary_name, source_name, grouping].map(quote_text))
        });
        if let Some([primary_name, source_name, grouping]) = conflict {
            let error = loader.locate_entry(SpecSection::Tests, name).child_or_self("primary").to_error(format!(
                "The test {primary_name} is already primary on {source_name} by {grouping}. Remove one `primary`, or \
                 separate the tests with `data:` or `groups:`."
            ));
            loader.errors.append(error);
        }
    }
}

/// Gives each `effect_size` anchor without a model the IRT model of a test that uses the anchor: a primary test if
/// possible, and otherwise the first.
fn resolve_anchor_models(loader: &mut SpecLoader, study: &mut Study) {
    for (name, entry) in &mut study.anchors {
        if !matches!(entry.rule.strategy, Strategy::EffectSize(_)) || entry.rule.model.is_some() {
            continue;
        }
        let irt_tests = study.tests.values().filter(|test| {
            test.anchor == *name && test.procedure.model.as_ref().is_some_and(|model| model.irt_spec().is_some())
        });
        if let Some(test) = irt_tests.min_by_key(|test| !test.is_primary) {
            entry.rule.model.clone_from(&test.procedure.model);
            loader.resolved_spec[SpecSection::Anchors.key()][name]["model"] = test.model.clone().into();
        }
    }
}
