//! The sections `models`, `anchors`, `tests`, `verdicts`, `effects` and `invariance`.
//!
//! An entry is a variant of an option enum in `models` or `dif`, written at the same level as the keys that all variants
//! have in common. This module does not list the variants: each declares its requirements through its methods.

mod anchors;
mod compatibility;
mod dif_tests;
mod effects;
mod invariance;
mod models;
mod reported_results;
mod scope;
mod tagged_entry;
mod variants;
mod verdicts;

pub(super) use self::anchors::build_anchors_schema;
pub(super) use self::dif_tests::build_tests_schema;
pub(super) use self::effects::build_effects_schema;
pub(super) use self::invariance::build_invariance_schema;
pub(super) use self::models::{build_models_schema, describe_ignored_options};
pub(super) use self::variants::{VARIABLE_SECTIONS, load_analyses};
use super::Study;
use super::loader::SpecLoader;
use super::sections::SpecSection;

/// Loads the sections into `study`. Each refers to earlier ones.
fn load_sections(loader: &mut SpecLoader, study: &mut Study) {
    study.models = loader.load_section(SpecSection::Models, &|loader, _, node| models::load_model(loader, node));
    if dif_tests::has_test_without_model(loader) {
        models::add_default_model(loader, study);
    }
    study.anchors =
        loader.load_section(SpecSection::Anchors, &|loader, _, node| anchors::load_anchor(loader, study, node));
    anchors::add_default_anchor(loader, study);
    study.tests = loader.load_section(SpecSection::Tests, &|loader, _, node| dif_tests::load_test(loader, study, node));
    verdicts::load_verdict_options(loader, study);
    study.effects =
        loader.load_section(SpecSection::Effects, &|loader, _, node| effects::load_effect(loader, study, node));
    study.invariance = loader
        .load_section(SpecSection::Invariance, &|loader, _, node| invariance::load_invariance(loader, study, node));
    if loader.is_data_valid() {
        let errors = compatibility::validate_standalone_entries(loader, study);
        loader.errors.append(errors);
    }
}
