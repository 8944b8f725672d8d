//! The modules of `models/irt` form the layers that `docs/irt-algorithms.md` lists.

use std::fs;
use std::path::Path;

/// A module may import only from earlier layers.
const LAYERS: [&[&str]; 19] = [
    &["item_model", "latent_density", "grid"],
    &["graded", "partial_credit", "three_parameter", "normal", "flexible"],
    &["family"],
    &["latent_family"],
    &["latent_distribution"],
    &["spec", "item_parameters", "layout"],
    &["response_tuples"],
    &["parameters", "patterns", "node_tables"],
    &["booklet_tables"],
    &["booklet", "initial_values", "divergence", "priors"],
    &["likelihood", "score_table"],
    &["complete_data", "pairs", "pattern_scores"],
    &["step_correction", "metric"],
    &["information", "free_information"],
    &["objective"],
    &["observed_information"],
    &["fit"],
    &["eap", "person_scores", "residuals", "partial_covariance", "group_updates"],
    &["estimates", "trait_estimates"],
];

fn find_layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("`{module}` is not in LAYERS"))
}

#[test]
fn modules_import_only_from_earlier_layers() {
    let mut import_count = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/models/irt")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if module == "mod" || path.is_dir() {
            continue;
        }
        let (layer, source) = (find_layer(module), fs::read_to_string(&path).unwrap());
        // Links in doc comments and the imports of unit tests are exempt.
        let source: String = source
            .lines()
            .take_while(|line| *line != "mod tests {")
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        let imported_paths = source.split("super::").skip(1).chain(source.split("models::irt::").skip(1));
        for imported in imported_paths.filter_map(|path| path.split("::").next()).filter(|name| *name != "tests") {
            assert!(find_layer(imported) < layer, "`{module}` imports `{imported}`");
            import_count += 1;
        }
    }
    assert!(import_count > 0);
}
