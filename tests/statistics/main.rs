//! Compares the library's statistics with independent results for simulated data.

#[path = "../common/mod.rs"]
mod common;
mod edge_cases;
mod irt;
mod irt_checks;
mod known_truth;
mod mimic;
mod mimic_checks;
mod support;
