//! Typed results: one row struct for each result table, and the functions that compute the rows.
//!
//! [`Analysis`] runs a complete analysis of one sample. The command line calls the same functions as separate cached
//! stages, so both give the same rows.

mod agreement;
mod analysis;
mod anchor;
mod candidates;
mod cell;
mod description;
mod effects;
mod invariance;
mod models;
mod published;
mod remedies;
mod rows;
mod schema;
mod scores;
mod simulation;
mod testing;
mod verdicts;

pub(crate) use agreement::{LabeledTestRows, compute_agreement};
pub use analysis::{Analysis, AnalysisResults};
pub(crate) use analysis::{find_size_model, list_anchor_covariates, list_test_covariates};
pub(crate) use anchor::{SampleAnchor, select_anchor};
pub use candidates::FamilyName;
pub(crate) use candidates::compare_with_candidates;
pub use cell::{Cell, ColumnType};
pub(crate) use description::{describe_groups, describe_item_fit, describe_sample};
pub(crate) use effects::{SampleTest, compute_effect};
pub(crate) use invariance::analyze_invariance;
pub use invariance::{InvarianceMeanRow, InvarianceRow, InvarianceStepRow, InvarianceSummaryRow, ScalarModel};
pub use models::FitMeasure;
pub(crate) use models::{compute_person_scores, describe_constrained_model, describe_final_model};
pub(crate) use published::{PublishedTest, compute_published_effect, describe_published_parameters};
pub(crate) use remedies::compare_remedies;
pub use remedies::{RemedyAction, RemedyRow};
pub use rows::*;
pub use schema::{FromCell, FromCells, TableRow, TableSchema, ToCell};
pub(crate) use schema::{define_row, define_text_enum, impl_text_column};
pub(crate) use scores::score_new_sample;
pub use scores::{AdjustedScoreRow, ConversionRow, ScoringRow};
pub use simulation::rows::*;
pub(crate) use simulation::{
    ItemTally, RateCounts, ReplicationResult, ReportedReplication, ReportedResult, ReportedResults, SimulationRows,
    TrialSeries, compute_block_totals, count_replications, tally_replications,
};
pub use simulation::{RecoveredQuantity, SampleSizeStatus};
pub(crate) use testing::{
    DecisionRule, SampleTestResult, TestOptions, TestOutput, TestResults, group_rows_by_item, run_test,
};
pub use verdicts::{ItemVerdict, NullDistribution};
pub(crate) use verdicts::{
    ItemVerdicts, SimulatedPValues, VerdictInputs, describe_linking, estimate_item_sizes, simulate_null_distribution,
};

use super::verdicts::POOLED_GROUP;
use crate::data::Note;

/// The rows that one step of an analysis adds to the tables for a sample.
#[derive(Default)]
pub(crate) struct ResultRows {
    pub group_sizes: Vec<GroupSizeRow>,
    pub survey: Vec<SurveyRow>,
    pub response_counts: Vec<ResponseCountRow>,
    pub notes: Vec<NoteRow>,
    pub intervals: Vec<IntervalRow>,
    pub verdicts: Vec<VerdictRow>,
    pub linking: Vec<LinkingRow>,
    pub tests: Vec<TestRow>,
    pub contrasts: Vec<ContrastRow>,
    pub anchors: Vec<AnchorRow>,
    pub anchor_iterations: Vec<AnchorIterationRow>,
    pub parameters: Vec<ParameterRow>,
    pub fit: Vec<FitRow>,
    pub candidates: Vec<CandidateRow>,
    pub item_fit: Vec<ItemFitRow>,
    pub person_scores: Vec<PersonScoreRow>,
    pub effects: Vec<EffectRow>,
    pub curves: Vec<CurveRow>,
    pub impact: Vec<ImpactRow>,
    pub power: Vec<PowerRow>,
    pub cutoff_curves: Vec<CutoffCurveRow>,
    pub adjusted_scores: Vec<AdjustedScoreRow>,
    pub conversions: Vec<ConversionRow>,
    pub scoring: Vec<ScoringRow>,
    pub remedies: Vec<RemedyRow>,
    pub trends: Vec<TrendRow>,
    pub invariance: Vec<InvarianceRow>,
    pub invariance_steps: Vec<InvarianceStepRow>,
    pub invariance_means: Vec<InvarianceMeanRow>,
    pub invariance_summary: Vec<InvarianceSummaryRow>,
}

impl ResultRows {
    pub fn from_notes(notes: &[Note]) -> Self {
        Self { notes: notes.iter().map(NoteRow::from).collect(), ..Self::default() }
    }

    fn add_notes<'a>(&mut self, notes: impl IntoIterator<Item = &'a Note>) {
        self.notes.extend(notes.into_iter().map(NoteRow::from));
    }
}

impl From<&Note> for NoteRow {
    fn from(note: &Note) -> Self {
        Self { kind: note.kind(), item: note.item.clone(), text: note.text.clone() }
    }
}

/// The label of the pooled parameters of many groups.
const POOLED_LABEL: &str = "pooled";

/// The label of `group`, which may be [`POOLED_GROUP`].
fn format_group(group_labels: &[String], group: usize) -> String {
    if group == POOLED_GROUP { POOLED_LABEL.to_owned() } else { group_labels[group].clone() }
}

/// Converts a count in which 0 means "not available" to a nullable field.
fn to_nonzero(count: usize) -> Option<usize> {
    (count > 0).then_some(count)
}
