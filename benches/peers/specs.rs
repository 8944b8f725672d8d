//! The specs that the benchmark runs.

use itertools::Itertools;

/// The stage kinds that correspond to a peer's timed call. Descriptives, the final model and reports are excluded.
pub const STATISTICAL_STAGE_KINDS: &[&str] = &["model", "anchor", "test", "effect"];

pub const GRADED: &str = "models: {m: {kind: graded}}\n";
pub const GPCM: &str = "models: {m: {kind: gpcm}}\n";
pub const LIKELIHOOD_RATIO: &str = "models: {m: {kind: graded}}
anchors: {a: {strategy: all_other}}
tests: {t: {method: likelihood_ratio, model: m, anchor: a}}\n";
pub const MIMIC: &str = "models: {m: {kind: mimic}}
anchors: {a: {strategy: fixed, items: y2..y5}}
tests: {t: {method: wald, model: m, anchor: a}}\n";
pub const SIBTEST: &str = "anchors: {a: {strategy: all_other}}\ntests: {t: {method: sibtest, anchor: a}}\n";

/// Builds a spec that applies the sections in `analysis` to `file`.
pub fn build_file_spec(file: &str, analysis: &str) -> String {
    format!("seed: 1\ndata: {{d: {{file: {file}, items: y*, groups: {{group: {{reference: g00}}}}}}}}\n{analysis}")
}

/// Builds one condition of Rebouças and Cheng (2019): M-IT, and M-PA with three fixed anchors.
pub fn build_reboucas_cheng_spec(replications: usize) -> String {
    format!(
        "seed: 1
data:
  d:
    simulate:
      replications: {replications}
      groups: {{reference: {{n: 500}}, focal: {{n: 500}}}}
      items:
        - {{a: 1, b: 0, dif: {{focal: {{b: 0.5}}}}}}
        - grid: {{a: [0.5, 1, 2], b: {{from: -2.5, to: 2.5, by: 0.5}}}}
models: {{m: {{kind: mimic}}}}
anchors:
  m_it: {{strategy: iterative_mimic, size: 4}}
  weak: {{strategy: fixed, items: [y5, y6, y8, y9]}}
  medium: {{strategy: fixed, items: [y16, y17, y19, y20]}}
  strong: {{strategy: fixed, items: [y27, y28, y30, y31]}}
tests:
  weak: {{method: wald, model: m, anchor: weak, adjust: none}}
  medium: {{method: wald, model: m, anchor: medium, adjust: none}}
  strong: {{method: wald, model: m, anchor: strong, adjust: none}}
"
    )
}

/// Builds a simulation of `slope_count` x 100 small conditions.
pub fn build_condition_grid_spec(slope_count: usize) -> String {
    let format_levels = |count: usize, first_hundredth: usize| {
        (first_hundredth..first_hundredth + count).map(|hundredths| hundredths as f64 / 100.0).join(", ")
    };
    format!(
        "seed: 1
data:
  d:
    simulate:
      replications: 10
      conditions: {{a: [{}], shift: [{}]}}
      groups: {{reference: {{n: 100}}, focal: {{n: 100}}}}
      items:
        - {{a: $a, b: 0, dif: {{focal: {{b: $shift}}}}}}
        - grid: {{a: [1.5], b: [-1, -0.5, 0, 0.5, 1]}}
{MIMIC}",
        format_levels(slope_count, 100),
        format_levels(100, 0)
    )
}
