//! Loads the models, anchors and tests once for each combination of the factors that they refer to.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::json;

use super::load_sections;
use crate::spec::errors::{SpecErrors, SpecResult};
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::placeholders::{FactorValues, refers_to_factor, substitute_placeholders};
use crate::spec::sections::SpecSection;
use crate::spec::{AnalysisVariant, DataSource, Study};

/// The sections in which a placeholder may occur.
pub(in crate::spec) const VARIABLE_SECTIONS: [SpecSection; 3] =
    [SpecSection::Models, SpecSection::Anchors, SpecSection::Tests];

const MAX_VARIANT_COUNT: usize = 1000;

/// Loads the analyses into `study`, whose data sources must already be loaded.
pub(in crate::spec) fn load_analyses(loader: &mut SpecLoader, study: &mut Study) {
    let documents = match list_variant_documents(loader, study) {
        Ok(documents) => documents,
        Err(errors) => return loader.errors.append(errors),
    };
    // The first variant is loaded last, so that it remains in `study` and in the resolved spec.
    for (index, document) in documents.into_iter().enumerate().rev() {
        loader.document = document;
        load_sections(loader, study);
        if index == 0 || !loader.errors.is_empty() {
            return;
        }
        study.other_variants.insert(0, AnalysisVariant { anchors: study.anchors.clone(), tests: study.tests.clone() });
    }
}

/// The spec of each variant. Assigns each condition of `study` to its variant.
fn list_variant_documents(loader: &mut SpecLoader, study: &mut Study) -> SpecResult<Vec<SpecNode>> {
    let (condition_values, sections) =
        (std::mem::take(&mut loader.analysis_values), VARIABLE_SECTIONS.map(|section| loader.get_section(section)));
    // An invalid simulation defines no factors, so every placeholder would be a further error.
    if !loader.is_data_valid() && sections.iter().any(|section| section.to_json().to_string().contains('$')) {
        return Err(SpecErrors::already_reported());
    }
    let factor_names = condition_values.first().into_iter().flat_map(FactorValues::keys).collect_vec();
    let is_varied = |node: &SpecNode| factor_names.iter().any(|name| refers_to_factor(node, name));
    let Some(first_section) = sections.iter().find(|section| is_varied(section)) else {
        return Ok(vec![loader.document.clone()]);
    };
    let Ok(DataSource::Simulation { conditions, .. }) = study.data.values_mut().exactly_one() else {
        return Err(first_section
            .to_error("The analyses refer to a simulation's conditions, so it must be the only entry under `data`."));
    };
    let mut documents = IndexMap::new();
    for (condition, values) in conditions.iter_mut().zip(&condition_values) {
        let entry = documents.entry(values.values().map(|value| value.to_json().to_string()).collect_vec());
        condition.variant = entry.index();
        if condition.variant == MAX_VARIANT_COUNT {
            return Err(first_section.to_error(format!("The analyses may have at most {MAX_VARIANT_COUNT} variants.")));
        }
        if let indexmap::map::Entry::Vacant(entry) = entry {
            let mut document = loader.document.clone();
            for (section, node) in VARIABLE_SECTIONS.iter().zip(&sections) {
                if let Some(node) = substitute_placeholders(node, values)? {
                    document = document.with_entry(section.key(), node);
                }
            }
            entry.insert(document);
        }
    }
    let entries = sections.iter().flat_map(SpecNode::entries);
    let options = entries.flat_map(|(name, entry)| {
        let options = entry.entries().filter(|(_, value)| is_varied(value));
        options.map(move |(key, value)| json!({"entry": name, "key": key, "value": value.to_json()}))
    });
    loader.resolved_spec["varied_options"] = options.collect();
    Ok(documents.into_values().collect())
}
