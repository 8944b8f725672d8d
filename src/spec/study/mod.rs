//! The validated form of a spec, which is all that other modules see. Maps preserve the order of the spec.

mod data_source;
mod entries;
mod summary;

use std::path::PathBuf;

use indexmap::IndexMap;

pub use self::data_source::{Condition, DataSource, FactorLevel, ReportedStatistic};
pub use self::entries::{
    AnalysisScope, AnalysisVariant, AnchorEntry, EffectEntry, InvarianceEntry, InvarianceTarget, ModelEntry,
    ReportEntry, TestEntry,
};
pub use self::summary::{MinimumVerdict, PowerTarget, PublishedValues, SummaryEntry, SummaryTable};
use crate::dif::verdicts::SizeLimits;

/// A spec whose data have been read and whose names have all been resolved.
#[derive(Clone, Debug, Default)]
pub struct Study {
    /// The file stem of the spec.
    pub name: String,
    /// The spec's `title`, or `name` if it has none.
    pub title: String,
    /// The random seed. It is present if any entry requires it.
    pub seed: Option<u64>,
    /// The data sources.
    pub data: IndexMap<String, DataSource>,
    /// The measurement models.
    pub models: IndexMap<String, ModelEntry>,
    /// The anchor selection rules.
    pub anchors: IndexMap<String, AnchorEntry>,
    /// The DIF tests.
    pub tests: IndexMap<String, TestEntry>,
    /// If the analyses depend on a simulation's conditions, `anchors` and `tests` are their first variant, and these
    /// are the others.
    pub other_variants: Vec<AnalysisVariant>,
    /// The minimum effect sizes for a verdict of moderate or large DIF.
    pub size_limits: SizeLimits,
    /// The measures of DIF magnitude and impact.
    pub effects: IndexMap<String, EffectEntry>,
    /// The sequences of invariance models.
    pub invariance: IndexMap<String, InvarianceEntry>,
    /// The summaries of simulation results.
    pub summaries: IndexMap<String, SummaryEntry>,
    /// The reports, of which one is named `report`.
    pub reports: IndexMap<String, ReportEntry>,
    /// For each grouping and item, the group that content experts expect to score higher, or `None` for no DIF.
    pub hypotheses: IndexMap<String, IndexMap<String, Option<String>>>,
    /// The header and the rows of each table of published results.
    pub published: IndexMap<String, (Vec<String>, Vec<Vec<String>>)>,
    /// The spec with `extends`, `--set` and all defaults applied.
    pub resolved_spec: serde_json::Value,
    /// The name and BLAKE3 hash of each input file, starting with the spec. The name is the path relative to the
    /// spec's directory. For an absolute path it is the file name, numbered if another input has that name.
    pub input_hashes: Vec<(String, String)>,
    /// The file system path of each entry of `input_hashes`.
    pub input_paths: Vec<PathBuf>,
    /// Messages for the terminal on detected read options, paired rows and options that have no effect.
    pub notices: Vec<String>,
}

impl Study {
    /// The name of the test that determines the verdicts for the source `data` and `grouping`: the one marked
    /// `primary`, or else the first whose scope includes them.
    pub fn find_primary_test(&self, data: &str, grouping: &str) -> Option<&str> {
        select_primary_test(self.tests.iter().filter(|(_, test)| test.applies_to(data, grouping))).map(|(name, _)| name)
    }
}

/// The primary test of the simulation `data`, among those of `tests` that are computed from its responses.
pub fn find_verdict_test<'a>(tests: &'a IndexMap<String, TestEntry>, data: &str) -> Option<(&'a str, &'a TestEntry)> {
    select_primary_test(tests.iter().filter(|(_, test)| test.applies_to_source(data) && test.reported.is_none()))
}

fn select_primary_test<'a>(
    tests: impl Iterator<Item = (&'a String, &'a TestEntry)>,
) -> Option<(&'a str, &'a TestEntry)> {
    tests.min_by_key(|(_, test)| !test.is_primary).map(|(name, test)| (name.as_str(), test))
}
