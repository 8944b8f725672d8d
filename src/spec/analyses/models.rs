//! The `models` section, and references to its entries.

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::anchors::expand_item_patterns;
use super::tagged_entry::{deserialize_entry, serialize_entry};
use crate::data::names::{self, quote_text};
use crate::dif::ModelRequirement;
use crate::models::Model;
use crate::models::irt::{DensityShape, ItemFamily, Priors, SlopeConstraint};
use crate::spec::errors::SpecResult;
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::schema::{build_section_schema, flatten_enum_schema};
use crate::spec::sections::SpecSection;
use crate::spec::{DataSource, ModelEntry, Study};

const TAG: &str = "kind";
const DEFAULT_MODEL_NAME: &str = "default";

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct ModelKeys {
    /// Writes each person's score to the outputs. Off by default, because outputs are often shared.
    scores: bool,
    /// Tests the fit of each item.
    item_fit: bool,
    /// The items that follow another family than `kind` specifies. Names, ranges and globs are accepted.
    families: Option<FamilyKeys>,
    /// The shape of each group's latent density. The default is `normal`, and `kind: auto` selects it.
    density: Option<DensityShape>,
    /// Adds a point mass for the persons without the trait. The default is `false`, and `kind: auto` selects it.
    floor: Option<bool>,
    /// The priors on item parameters. The default is `weak`.
    priors: Option<Priors>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FamilyKeys {
    /// The items of the three-parameter logistic model, such as multiple-choice items.
    #[serde(rename = "3pl")]
    three_parameter: Option<Vec<String>>,
    /// The items of the graded response model. With two categories it is the 2PL.
    graded: Option<Vec<String>>,
    /// The items of the generalised partial credit model. With two categories it is the 2PL.
    gpcm: Option<Vec<String>>,
}

pub(in crate::spec) fn build_models_schema(generator: &mut SchemaGenerator) -> Schema {
    let common_schemas = [ModelKeys::json_schema(generator)];
    build_section_schema(&flatten_enum_schema(&Model::json_schema(generator), TAG, &common_schemas))
}

pub(super) fn load_model(loader: &SpecLoader, node: &SpecNode) -> SpecResult<(ModelEntry, Value)> {
    let mut node = node.clone();
    if loader.is_section_valid(SpecSection::Data, loader.item_names_by_entry.len()) {
        for (family, patterns) in node.child_or_null("families").entries().filter(|(_, patterns)| !patterns.is_null()) {
            let families = node.child_or_null("families").with_entry(family, expand_item_patterns(loader, patterns)?);
            node = node.with_entry("families", families);
        }
    }
    let (model, keys): (Model, ModelKeys) = deserialize_entry(&node, TAG, &[])?;
    let resolved = serialize_entry(TAG, &model, &keys).into();
    let model = customize_model(model, &keys, &node)?;
    Ok((ModelEntry { model, writes_scores: keys.scores, tests_item_fit: keys.item_fit }, resolved))
}

/// Applies `families`, `density`, `floor` and `priors` to `base`.
fn customize_model(base: Model, keys: &ModelKeys, node: &SpecNode) -> SpecResult<Model> {
    let Some(key_node) = ["families", "density", "floor", "priors"].into_iter().find_map(|key| node.get(key)) else {
        return Ok(base);
    };
    let Some(mut spec) = base.irt_spec().cloned() else {
        return Err(key_node.to_error("Only an item response model takes this key. Remove it."));
    };
    spec.priors = keys.priors.unwrap_or(spec.priors);
    (spec.density, spec.has_floor) = (keys.density.or(spec.density), keys.floor.or(spec.has_floor));
    if let Some(FamilyKeys { three_parameter, graded, gpcm }) = &keys.families {
        if spec.slope_constraint != SlopeConstraint::ItemSpecific {
            return Err(
                key_node.to_error("`families` requires a slope for each item. Use `kind: graded` or `kind: gpcm`.")
            );
        }
        let families = [
            (three_parameter, ItemFamily::ThreeParameter),
            (graded, ItemFamily::Graded),
            (gpcm, ItemFamily::PartialCredit),
        ];
        for (names, family) in families {
            for name in names.iter().flatten() {
                if spec.item_families.insert(name.clone(), family).is_some() {
                    return Err(
                        key_node.to_error(format!("The item {} is in two families. List it once.", quote_text(name)))
                    );
                }
            }
        }
    }
    Ok(Model::Custom { base: Box::new(base), spec })
}

/// Adds a model of `kind: auto` to `study` if the spec defines no model.
pub(super) fn add_default_model(loader: &mut SpecLoader, study: &mut Study) {
    if loader.get_section(SpecSection::Models).keys().len() == 0 {
        let model = Model::Auto {};
        let resolved = serialize_entry(TAG, &model, &ModelKeys::default()).into();
        loader.set_resolved_entry(SpecSection::Models, DEFAULT_MODEL_NAME, resolved);
        study
            .models
            .insert(DEFAULT_MODEL_NAME.to_owned(), ModelEntry { model, writes_scores: false, tests_item_fit: false });
    }
}

/// A notice for each `scores` or `item_fit` that applies to no data. An error would reject specs that
/// earlier releases accept.
pub(in crate::spec) fn describe_ignored_options(study: &Study) -> Vec<String> {
    let has_categorical_grouping = study.data.values().any(|source| {
        matches!(source, DataSource::Sample { scores: None, .. })
            && source.grouping_names().iter().any(|grouping| !source.group_labels(grouping).is_empty())
    });
    let mut notices = Vec::new();
    for (name, entry) in &study.models {
        let requirement = match entry.model.irt_spec() {
            None => "an item response model",
            Some(_) if !has_categorical_grouping => "a sample of item responses with a categorical grouping",
            Some(_) => continue,
        };
        for (key, is_set) in [("scores", entry.writes_scores), ("item_fit", entry.tests_item_fit)] {
            notices
                .extend(is_set.then(|| format!("models.{name}.{key} is ignored, because it requires {requirement}.")));
        }
    }
    notices
}

/// The name and the model that the key `model` of `node` refers to, or else the only model that meets `requirement`.
pub(super) fn select_model(
    loader: &SpecLoader,
    study: &Study,
    node: &SpecNode,
    requirement: ModelRequirement,
) -> SpecResult<Option<(String, Model)>> {
    if let Some(name_node) = node.get("model") {
        let entry = loader.find_entry(SpecSection::Models, &study.models, name_node)?;
        return Ok(Some((name_node.deserialize()?, entry.model.clone())));
    }
    if requirement == ModelRequirement::None {
        return Ok(None);
    }
    loader.require_section_valid(SpecSection::Models, study.models.len())?;
    match study.models.iter().filter(|(_, entry)| requirement.accepts(Some(&entry.model))).at_most_one() {
        Ok(Some((name, entry))) => Ok(Some((name.clone(), entry.model.clone()))),
        Ok(None) => {
            Err(node.to_error("This entry needs a model. Add one under `models:`, such as `irt: {kind: auto}`."))
        }
        Err(candidates) => {
            let candidate_names = names::format_names(candidates.map(|(name, _)| name));
            Err(node.to_error(format!("Add `model:`, one of {candidate_names}.")))
        }
    }
}
