//! The row structs of the tables for a sample. A float field is NaN where its cell is null.

use super::{
    Cell, ColumnType, FamilyName, FitMeasure, FromCell, FromCells, ItemVerdict, NullDistribution, TableRow,
    TableSchema, ToCell, define_row, impl_text_column,
};
use crate::data::NoteKind;
use crate::dif::effects::CurveKind;
use crate::dif::{Hypothesis, MeasureKind};
use crate::models::EstimationStatus;
use crate::models::irt::DensityShape;

define_row! {
    /// An item of a data source.
    "items" [data] pub struct ItemRow {
        /// The item's name.
        pub item: String,
        /// The item's text.
        pub wording: Option<String>,
        /// The number of response categories.
        pub categories: Option<usize>,
        /// Whether the responses are simulated.
        pub simulated: bool,
        /// Whether the item is reverse-scored. All of its results then refer to the reversed score.
        pub reversed: bool,
    }

    /// The size of a group. A continuous covariate has a single row without a group.
    "sample" [data, grouping] pub struct GroupSizeRow {
        /// The group's label.
        pub group: Option<String>,
        /// Whether this is the reference group.
        pub reference: bool,
        /// The number of persons, if known.
        pub n: Option<usize>,
    }

    /// The survey design of a comparison's persons. A simple random sample has no row.
    "survey" [data, grouping] pub struct SurveyRow {
        /// Whether the persons have unequal weights.
        pub weighted: bool,
        /// The number of strata that contain persons; `None` with replicate weights.
        pub strata: Option<usize>,
        /// The number of clusters that contain persons; `None` without clusters.
        pub clusters: Option<usize>,
        /// The number of replicate weights.
        pub replicates: Option<usize>,
        /// The design's degrees of freedom.
        pub df: usize,
        /// The degrees of freedom in the group that has the fewest, which tests and intervals use.
        pub group_df: usize,
        /// Kish's effective sample size, which allows only for the weights.
        pub effective_n: f64,
        /// The number of persons, if they have several rows.
        pub paired_n: Option<usize>,
    }

    /// A group's sum score at one trait level, from `sum_cutoff`.
    "cutoff_curves" [data, grouping, effect] pub struct CutoffCurveRow {
        /// The group's label.
        pub group: String,
        /// The trait level.
        pub theta: f64,
        /// The reference group's expected sum score.
        pub reference_sum: f64,
        /// The probability of reaching the cutoff.
        pub probability: f64,
        /// The expected sum score minus `reference_sum`.
        pub difference: f64,
        /// The lower limit of its 95% interval.
        pub lower: f64,
        /// The upper limit.
        pub upper: f64,
    }

    /// An item's DIF in one interval of a continuous variable.
    "trends" [data, grouping, test] pub struct TrendRow {
        /// The item's name.
        pub item: String,
        /// The variable's mean in the interval.
        pub value: f64,
        /// The expected item score minus that of all persons, at the same trait level.
        pub difference: f64,
        /// Its standard error.
        pub se: f64,
    }

    /// A response frequency, before sparse categories are collapsed.
    "counts" [data, grouping] pub struct ResponseCountRow {
        /// The item's name.
        pub item: String,
        /// The group's label.
        pub group: Option<String>,
        /// The response code, or `None` for missing responses.
        pub category: Option<String>,
        /// The number of persons.
        pub n: usize,
    }

    /// A collapsed category, an exclusion or a failure. `source` names the model, anchor, test or effect.
    "notes" [data, grouping, source] pub struct NoteRow {
        /// The type of event.
        pub kind: NoteKind,
        /// The affected item, if any.
        pub item: Option<String>,
        /// The message.
        pub text: String,
    }

    /// A group's mean item score in one of ten sum-score intervals.
    "intervals" [data, grouping] pub struct IntervalRow {
        /// The item's name.
        pub item: String,
        /// The interval's number, from 1.
        pub interval: usize,
        /// The lowest sum score in the interval.
        pub from: f64,
        /// The highest sum score in the interval.
        pub to: f64,
        /// The group's label.
        pub group: Option<String>,
        /// The number of persons.
        pub n: usize,
        /// The mean item score.
        pub mean: f64,
        /// Mantel's chi-square against the reference group.
        pub statistic: f64,
        /// The p-value of `statistic`.
        pub p: f64,
    }

    /// The study's conclusion on an item, from the primary test.
    "verdicts" [data, grouping, test] pub struct VerdictRow {
        /// The item's name.
        pub item: String,
        /// The p-value of the broadest hypothesis.
        pub p: f64,
        /// The p-value adjusted for multiple testing.
        pub p_adjusted: f64,
        /// The mean absolute difference in expected item score between `group` and `reference`, in item SDs.
        pub size: f64,
        /// The lower bound of the 95% interval of `size`.
        pub lower: f64,
        /// The upper bound of that interval.
        pub upper: f64,
        /// The conclusion.
        pub verdict: ItemVerdict,
        /// The focal group that `size` describes.
        pub group: Option<String>,
        /// The group with the higher expected score; `None` if the signed size is under half of `size`.
        pub higher: Option<String>,
        /// For an untested item, the cause and the remedy.
        pub reason: Option<String>,
        /// The reference group of `size`.
        pub reference: Option<String>,
        /// The signed mean difference, focal minus reference.
        pub signed_size: f64,
        /// The distribution from which `p` was computed.
        pub null_distribution: Option<NullDistribution>,
    }

    /// The sensitivity of a focal group's latent mean to the anchor, if half of the items or more have DIF.
    "linking" [data, grouping, test] pub struct LinkingRow {
        /// The focal group's label.
        pub group: String,
        /// The number of items with moderate or large DIF.
        pub material: usize,
        /// The number of tested items.
        pub tested: usize,
        /// Whether fewer than half of the items have moderate or large DIF.
        pub confident: bool,
        /// The latent mean difference under the primary test's anchor.
        pub difference: f64,
        /// The minimum difference over the plausible anchors.
        pub lowest: f64,
        /// The maximum difference over the plausible anchors.
        pub highest: f64,
    }

    /// The test of one hypothesis about one item. With more than two groups, it is the omnibus test.
    "tests" [data, grouping, test] pub struct TestRow {
        /// The item's name.
        pub item: String,
        /// The type of DIF that is tested.
        pub hypothesis: Hypothesis,
        /// The test statistic, on the chi-square scale.
        pub statistic: f64,
        /// The degrees of freedom.
        pub df: Option<usize>,
        /// The p-value.
        pub p: f64,
        /// The p-value adjusted over the items with a result for this hypothesis.
        pub p_adjusted: f64,
        /// Whether the null hypothesis is rejected.
        pub flagged: bool,
        /// The effect estimate on the method's scale, focal minus reference.
        pub estimate: f64,
        /// The standard error of `estimate`.
        pub se: f64,
        /// `Ok`, or the reason why the test has no result.
        pub status: Result<(), EstimationStatus>,
        /// The group with the higher expected score at the same trait level.
        pub higher: Option<String>,
        /// The focal minus the reference thresholds, in trait units.
        pub shift: f64,
        /// The standard error of `shift`.
        pub shift_se: f64,
        /// The number of persons in the test.
        pub n: Option<usize>,
        /// Under a survey design, the mean design effect by which `statistic` was divided.
        pub design_effect: f64,
        /// Under a survey design, its degrees of freedom.
        pub design_df: Option<usize>,
    }

    /// An item's membership in a test's anchor.
    "anchors" [data, grouping, anchor, test] pub struct AnchorRow {
        /// The item's name.
        pub item: String,
        /// Whether the item is in the anchor.
        pub in_anchor: bool,
        /// The strategy's selection criterion.
        pub index: f64,
    }

    /// An item's membership in the anchor after one iteration of an iterative strategy.
    "rounds" [data, grouping, anchor, test] pub struct AnchorIterationRow {
        /// The iteration's number, from 1.
        pub round: usize,
        /// The item's name.
        pub item: String,
        /// Whether the item is in the anchor.
        pub in_anchor: bool,
        /// The strategy's selection criterion.
        pub index: f64,
    }

    /// A parameter estimate of the constrained model (no `test`) or of a test's final model.
    "parameters" [data, grouping, model, test] pub struct ParameterRow {
        /// The group or regression term, or `all` for a parameter that is equal across groups.
        pub group: String,
        /// The item's name; `None` for a parameter of the latent distribution.
        pub item: Option<String>,
        /// The parameter's name.
        pub parameter: String,
        /// The estimate.
        pub estimate: f64,
        /// The standard error; NaN for a fixed parameter.
        pub se: f64,
        /// For a threshold, the two response codes that it separates.
        pub separates: Option<String>,
    }

    /// A fit measure of a model. Without a `model`, a measure of the data's reliability or dimensionality.
    "fit" [data, grouping, model, test] pub struct FitRow {
        /// The measure.
        pub measure: FitMeasure,
        /// Its value.
        pub value: f64,
    }

    /// A model that `kind: auto` considered, or the named model that is compared with those.
    "candidates" [data, grouping, model] pub struct CandidateRow {
        /// The family of the dichotomous items, if there are any.
        pub dichotomous: Option<FamilyName>,
        /// The family of the polytomous items, if there are any.
        pub polytomous: Option<FamilyName>,
        /// The shape of the latent density.
        pub density: DensityShape,
        /// Whether the latent distribution has a point mass at the floor.
        pub floor: bool,
        /// The number of items that are freely estimated in every candidate, because they may have DIF.
        pub freed: usize,
        /// The marginal log-likelihood, without any prior.
        pub loglik: f64,
        /// The number of free parameters.
        pub parameters: Option<usize>,
        /// Akaike's information criterion.
        pub aic: f64,
        /// Whether `kind: auto` selects this model.
        pub selected: bool,
        /// Whether this is the model that the spec names instead. It has no families in this table.
        pub specified: bool,
        /// `Ok`, or the reason why the model has no estimates.
        pub status: Result<(), EstimationStatus>,
    }

    /// An item's fit in one group.
    "item_fit" [data, grouping, model] pub struct ItemFitRow {
        /// The item's name.
        pub item: String,
        /// The group's label.
        pub group: String,
        /// The S-X2 statistic.
        pub statistic: f64,
        /// The degrees of freedom.
        pub df: Option<usize>,
        /// The p-value.
        pub p: f64,
        /// The largest standardised residual.
        pub largest_residual: f64,
    }

    /// A person's EAP score. The table is written only if the spec requests it.
    "scores" [data, grouping, model, test] pub struct PersonScoreRow {
        /// The person's row in the sample, from 1.
        pub row: usize,
        /// The person's identifier.
        pub id: Option<String>,
        /// The group's label.
        pub group: String,
        /// The posterior mean.
        pub score: f64,
        /// The posterior standard deviation.
        pub se: f64,
    }

    /// An effect size. `effect` names an entry of `effects:`, or the test that computed the measure.
    "effects" [data, grouping, effect] pub struct EffectRow {
        /// The item's name; `None` for a measure of the scale.
        pub item: Option<String>,
        /// The measure.
        pub measure: MeasureKind,
        /// Its value.
        pub value: f64,
        /// The group that the measure describes.
        pub group: Option<String>,
        /// The lower bound of the 95% interval.
        pub lower: f64,
        /// The upper bound of that interval.
        pub upper: f64,
        /// The value from which the effect is not negligible.
        pub cutoff: f64,
    }

    /// A point of a function of the trait. `source` names a test (for its final model), an effect or `verdicts`.
    "curves" [data, grouping, source] pub struct CurveRow {
        /// The item's name; `None` for a curve of the scale.
        pub item: Option<String>,
        /// The function.
        pub curve: CurveKind,
        /// The response code, for a category probability curve.
        pub category: Option<String>,
        /// The group's label.
        pub group: String,
        /// The trait value.
        pub theta: f64,
        /// The function's value at `theta`.
        pub value: f64,
    }

    /// A histogram bin of the changes in person scores when the model accounts for DIF.
    "impact" [data, grouping, effect] pub struct ImpactRow {
        /// The group's label.
        pub group: String,
        /// The bin's lower bound.
        pub from: f64,
        /// The bin's upper bound.
        pub to: f64,
        /// The number of persons.
        pub n: usize,
    }

    /// The probability that a test flags an item.
    "power" [data, grouping, effect] pub struct PowerRow {
        /// The item's name.
        pub item: String,
        /// The total sample size.
        pub n: usize,
        /// The shift of the item's thresholds, in trait units.
        pub shift: f64,
        /// The probability.
        pub power: f64,
    }

    /// The agreement of a study's tests on an item.
    "agreement" [] pub struct AgreementRow {
        /// The data source; `None` for all samples pooled.
        pub data: Option<String>,
        /// The grouping's name.
        pub grouping: String,
        /// The item's name.
        pub item: String,
        /// The number of tests with a result for the item.
        pub tested: usize,
        /// The number of tests that flag the item.
        pub flagged: usize,
        /// The names of those tests.
        pub flagged_by: Option<String>,
        /// The groups with the higher expected score according to those tests.
        pub higher: Option<String>,
        /// The group that the spec's `hypotheses` expect to score higher, or `none` if they expect no DIF.
        pub expected: Option<String>,
        /// Whether the tests confirm `expected`.
        pub confirmed: Option<bool>,
    }
}

/// With more than two groups, the test of one focal group against the reference group.
#[derive(Clone, Debug)]
pub struct ContrastRow {
    /// The focal group's label.
    pub focal: String,
    /// The remaining columns.
    pub test: TestRow,
}

impl TableRow for ContrastRow {
    const SCHEMA: &'static TableSchema = &TableSchema {
        name: "contrasts",
        label_columns: TestRow::SCHEMA.label_columns,
        columns: &{
            let mut columns = [("focal", ColumnType::Text); 1 + TestRow::SCHEMA.columns.len()];
            columns.split_at_mut(1).1.copy_from_slice(TestRow::SCHEMA.columns);
            columns
        },
    };

    fn to_cells(&self) -> impl AsRef<[Cell<'_>]> {
        [&[Cell::from(&self.focal)], self.test.to_cells().as_ref()].concat()
    }
}

impl FromCells for ContrastRow {
    fn from_cells<'a>(mut cells: impl Iterator<Item = Cell<'a>>) -> Option<Self> {
        Some(Self { focal: String::from_cell(cells.next()?)?, test: TestRow::from_cells(cells)? })
    }
}

impl_text_column!(Hypothesis, Hypothesis::from_name);
impl_text_column!(EstimationStatus, EstimationStatus::from_code);
impl_text_column!(MeasureKind, MeasureKind::from_name);
impl_text_column!(NoteKind);

/// The `status` of a test that has a result.
const STATUS_OK: &str = "ok";

impl ToCell for Result<(), EstimationStatus> {
    const COLUMN_TYPE: ColumnType = ColumnType::Text;

    fn to_cell(&self) -> Cell<'_> {
        Cell::Text(self.map_or_else(EstimationStatus::as_str, |()| STATUS_OK))
    }
}

impl FromCell for Result<(), EstimationStatus> {
    fn from_cell(cell: Cell) -> Option<Self> {
        if cell == Cell::Text(STATUS_OK) { Some(Ok(())) } else { EstimationStatus::from_cell(cell).map(Err) }
    }
}
