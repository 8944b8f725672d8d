//! Reports, mostly rendered from literal tables so that the expected text of every sentence is known.

#[path = "../common/mod.rs"]
mod common;
mod diagnostics;
mod files;
mod findings;
mod fixture;
mod simulations;
mod templates;
mod thresholds;
