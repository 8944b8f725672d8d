//! Differential item functioning (DIF): does a test or questionnaire measure the same thing in every group?
//!
//! This library has the statistics of the `difstudy` command, as plain functions that need no spec or cache.
//! [`Analysis`] screens a sample, selects an anchor, tests each item and returns the verdicts that the command would
//! write.
//!
//! ```
//! use difstudy::Analysis;
//! use difstudy::simulate::{Design, GroupDesign, ItemDesign, draw};
//!
//! // Simulate six items with three categories. In the focal group, the thresholds of y1 are 0.8 higher.
//! let create_group = |label: &str, shift: f64| {
//!     let items = [shift, 0.0, 0.0, 0.0, 0.0, 0.0].map(|b| ItemDesign { a: 1.5, b: vec![b - 0.5, b + 0.5] });
//!     GroupDesign { label: label.into(), n: 500, mean: 0.0, sd: 1.0, items: items.into() }
//! };
//! let design = Design {
//!     grouping: "group".into(),
//!     items: (1..=6).map(|number| format!("y{number}")).collect(),
//!     groups: vec![create_group("reference", 0.0), create_group("focal", 0.8)],
//!     missing: 0.0,
//! };
//! let (seed, replication) = (1, 1);
//! let dataset = draw(&design, seed, replication);
//!
//! let results = Analysis::default().run(&dataset, "group")?;
//! for row in &results.verdicts {
//!     println!("{}: {} (size {:.2}, adjusted p {:.3})", row.item, row.verdict, row.size, row.p_adjusted);
//! }
//! assert!(results.verdicts[0].verdict.is_flagged());
//! assert_eq!(results.verdicts[0].higher.as_deref(), Some("reference"));
//! # Ok::<(), difstudy::dif::InvalidOption>(())
//! ```
//!
//! | module | contents |
//! | --- | --- |
//! | [`data`] | [`Dataset`](data::Dataset), and the functions that read one from a file |
//! | [`dif`] | the steps of an analysis: screening, anchors, test methods, effect sizes and result rows |
//! | [`models`] | item response models and the MIMIC model |
//! | [`simulate`] | simulated responses |

#![warn(missing_docs)]

pub mod data;
pub mod dif;
pub mod models;
pub mod simulate;

#[doc(hidden)]
pub mod internals;

mod cli;
mod detect;
mod engine;
mod excerpt;
mod memo;
mod numeric;
mod plan;
mod progress;
mod report;
mod spec;
mod tables;

pub use dif::results::{Analysis, AnalysisResults};
// Only its features are needed; see Cargo.toml.
use regex_syntax as _;
