//! The tables of an invariance analysis.

use itertools::Itertools;

use super::{ResultRows, define_row, define_text_enum};
use crate::data::{Note, NoteKind};
use crate::dif::Comparison;
use crate::dif::invariance::{
    InvarianceData, InvarianceLevel, InvarianceOptions, InvarianceSequence, LevelResult, ScaleSet,
};
use crate::models::EstimationStatus;

/// A configural model with a lower CFI fits poorly (Bentler & Bonett 1980).
const MIN_CFI: f64 = 0.9;

/// A configural model with a higher SRMR fits poorly (Hu & Bentler 1999). The RMSEA is not used, because it is too
/// high with few degrees of freedom (Kenny, Kaniskan & McCoach 2015).
const MAX_SRMR: f64 = 0.08;

define_text_enum! {
    /// The scalar model from which a latent mean was estimated.
    pub enum ScalarModel {
        /// All items are constrained.
        Full = "full",
        /// The items of the partial search are freed.
        Partial = "partial",
    }
}

macro_rules! define_model_rows {
    ($($(#[$attribute:meta])* $table:literal struct $name:ident { $($(#[$field_attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        define_row! {
            $(#[$attribute])*
            $table [data, grouping, invariance] pub struct $name {
                /// The parameters that are equal in all groups.
                pub level: InvarianceLevel,
                $($(#[$field_attribute])* pub $field: $type,)*
                /// The scaled chi-square.
                pub chi_square: f64,
                /// Its degrees of freedom.
                pub df: Option<usize>,
                /// Its p-value.
                pub p: f64,
                /// The scaled comparative fit index.
                pub cfi: f64,
                /// The scaled Tucker-Lewis index.
                pub tli: f64,
                /// The scaled root mean square error of approximation.
                pub rmsea: f64,
                /// The lower limit of its 90% interval.
                pub rmsea_lower: f64,
                /// The upper limit.
                pub rmsea_upper: f64,
                /// The standardised root mean square residual.
                pub srmr: f64,
                /// The scaled difference test against the preceding level. It is not the difference of two `chi_square`.
                pub delta_chi_square: f64,
                /// Its degrees of freedom.
                pub delta_df: Option<usize>,
                /// Its p-value.
                pub delta_p: f64,
                /// The CFI minus that of the preceding level.
                pub delta_cfi: f64,
                /// The same for the TLI.
                pub delta_tli: f64,
                /// The same for the RMSEA.
                pub delta_rmsea: f64,
                /// The same for the SRMR.
                pub delta_srmr: f64,
                /// Whether the differences meet the criterion.
                pub holds: Option<bool>,
                /// Whether all variances are positive, and the factors' covariance matrix is positive definite.
                pub admissible: Option<bool>,
                /// Why the model has no estimates, or `ok`.
                pub status: Result<(), EstimationStatus>,
            }
        }

        impl $name {
            fn new(result: &LevelResult, $($field: $type),*) -> Self {
                let model = result.model.as_deref().ok();
                let (test, indices) = model.map(|model| (model.test(), model.indices)).unzip();
                let (difference, previous) = result.difference.unzip();
                let [current, previous] = [indices, previous]
                    .map(|indices| indices.map_or([f64::NAN; 4], |indices| [indices.cfi, indices.tli, indices.rmsea, indices.srmr]));
                let [cfi, tli, rmsea, srmr] = current;
                let [delta_cfi, delta_tli, delta_rmsea, delta_srmr] = std::array::from_fn(|index| current[index] - previous[index]);
                let [rmsea_lower, rmsea_upper] = indices.map_or([f64::NAN; 2], |indices| indices.rmsea_interval);
                // The shift can make a scaled statistic negative, and a saturated model has none.
                let [(chi_square, df, p), (delta_chi_square, delta_df, delta_p)] = [test, difference]
                    .map(|test| test.map_or((f64::NAN, None, f64::NAN), |test| (test.value.max(0.0), Some(test.df), test.compute_p())));
                Self {
                    level: result.level, $($field,)* chi_square, df, p, cfi, tli, rmsea, rmsea_lower, rmsea_upper, srmr,
                    delta_chi_square, delta_df, delta_p, delta_cfi, delta_tli, delta_rmsea, delta_srmr, holds: result.holds,
                    admissible: model.map(|model| model.is_admissible), status: result.model.as_ref().map(drop).map_err(|status| *status),
                }
            }
        }
    )*};
}

define_model_rows! {
    /// The model in which all items have the constraints of one level.
    "invariance" struct InvarianceRow {}

    /// One model of the search for partial invariance. It is compared with the last model of the preceding level.
    "invariance_steps" struct InvarianceStepRow {
        /// The item that this step freed. The first step of a level frees none.
        item: Option<String>,
        /// The item's score statistic in the preceding step.
        score: f64,
        /// Its degrees of freedom.
        score_df: Option<usize>,
        /// Its p-value.
        score_p: f64,
    }
}

define_row! {
    /// A factor's distribution in a focal group, in units of the reference group's SD and relative to its mean.
    "invariance_means" [data, grouping, invariance] pub struct InvarianceMeanRow {
        /// The factor's data source, if the model has several factors.
        pub scale: Option<String>,
        /// The group's label.
        pub group: String,
        /// The model.
        pub model: ScalarModel,
        /// The difference from the reference group's mean.
        pub mean: f64,
        /// Its standard error.
        pub se: f64,
        /// The lower limit of its 95% interval.
        pub lower: f64,
        /// The upper limit.
        pub upper: f64,
        /// The standard deviation.
        pub sd: f64,
    }

    /// The conclusion of one invariance analysis.
    "invariance_summary" [data, grouping, invariance] pub struct InvarianceSummaryRow {
        /// The highest level that holds for all items, as do all below it.
        pub level: Option<InvarianceLevel>,
        /// The highest level that holds after items are freed, if that is higher.
        pub partial_level: Option<InvarianceLevel>,
        /// The first level that is rejected.
        pub rejected_level: Option<InvarianceLevel>,
        /// The first level that holds although its difference test is significant.
        pub significant_level: Option<InvarianceLevel>,
        /// Whether the configural model's CFI is at least .90 and its SRMR at most .08.
        pub configural_fits: Option<bool>,
        /// Whether the model treats the items as ordinal.
        pub ordinal: bool,
        /// Whether the groups are times, at which the same persons were measured.
        pub paired: bool,
        /// The number of persons.
        pub n: Option<usize>,
        /// The number of items.
        pub items: Option<usize>,
        /// Why the configural model has no estimates, or `ok`.
        pub status: Result<(), EstimationStatus>,
    }
}

/// Fits the sequence of invariance models to `comparison`. `scale_names` is indexed by the scales of `scale_set`.
pub fn analyze_invariance(
    comparison: &Comparison,
    scale_set: &ScaleSet,
    scale_names: &[String],
    options: &InvarianceOptions,
) -> ResultRows {
    let mut rows = ResultRows::default();
    let result = InvarianceData::new(comparison, scale_set, options).and_then(|data| {
        let sequence = InvarianceSequence::new(&data, options)?;
        let full_levels = sequence.fit_full_levels();
        let configural = full_levels[0].model.clone()?;
        let steps = if options.partial { sequence.search_partial_levels(&full_levels) } else { Vec::new() };
        rows.add_invariance_models(comparison, &data, &full_levels, &steps);
        rows.add_invariance_means(comparison, &data, scale_names, &full_levels, &steps);

        let accepted_count = 1 + full_levels[1..].iter().take_while(|result| result.holds == Some(true)).count();
        let (level, next_level) = (full_levels[accepted_count - 1].level, full_levels.get(accepted_count));
        Ok(InvarianceSummaryRow {
            level: Some(level),
            partial_level: steps.iter().rfind(|step| step.holds == Some(true)).map(|step| step.level),
            rejected_level: next_level.filter(|result| result.holds == Some(false)).map(|result| result.level),
            significant_level: full_levels[..accepted_count]
                .iter()
                .find(|result| result.difference.is_some_and(|(test, _)| test.compute_p() < options.alpha))
                .map(|result| result.level),
            configural_fits: Some(configural.indices.cfi >= MIN_CFI && configural.indices.srmr <= MAX_SRMR),
            ordinal: data.is_ordinal(),
            paired: data.time_count > 1,
            n: Some(data.count_persons()),
            items: Some(data.items.len()),
            status: Ok(()),
        })
    });
    rows.invariance_summary.push(result.unwrap_or_else(|status| InvarianceSummaryRow {
        level: None,
        partial_level: None,
        rejected_level: None,
        significant_level: None,
        configural_fits: None,
        ordinal: scale_set.scores.is_none(),
        paired: false,
        n: None,
        items: None,
        status: Err(status),
    }));
    rows
}

impl ResultRows {
    fn add_invariance_models(
        &mut self,
        comparison: &Comparison,
        data: &InvarianceData,
        full_levels: &[LevelResult],
        steps: &[LevelResult],
    ) {
        let items = comparison.source.sample.items();
        self.invariance.extend(full_levels.iter().map(InvarianceRow::new));
        self.invariance_steps.extend(steps.iter().map(|step| {
            let (item, test) =
                step.freed_item.map(|(item, test)| (items[data.items[item].index()].name.clone(), test)).unzip();
            let [score, score_p] = test.map_or([f64::NAN; 2], |test| [test.value, test.p]);
            InvarianceStepRow::new(step, item, score, test.and_then(|test| test.df()), score_p)
        }));
        let omitted_items = comparison.item_map.iter().filter(|(item, _)| !data.items.contains(item));
        let omitted_names = omitted_items.map(|(item, _)| &items[item.index()].name).join(", ");
        if !omitted_names.is_empty() {
            let text = format!("The invariance models omit {omitted_names}, which cannot be compared in all groups.");
            self.add_notes([&Note::new(NoteKind::Invariance, text)]);
        }
        if let pair_count @ 1.. = data.count_unweighted_pairs() {
            let text = format!(
                "The invariance models give no weight to {pair_count} correlations that are 1 or -1, or have no joint \
                 responses."
            );
            self.add_notes([&Note::new(NoteKind::Invariance, text)]);
        }
    }

    fn add_invariance_means(
        &mut self,
        comparison: &Comparison,
        data: &InvarianceData,
        scale_names: &[String],
        full_levels: &[LevelResult],
        steps: &[LevelResult],
    ) {
        let is_scalar = |result: &&LevelResult| result.level == InvarianceLevel::Scalar;
        let partial_result = steps.last().filter(is_scalar).filter(|step| step.holds == Some(true));
        for (model, result) in
            [(ScalarModel::Full, full_levels.iter().find(is_scalar)), (ScalarModel::Partial, partial_result)]
        {
            let Some(Ok(fitted)) = result.map(|result| &result.model) else { continue };
            let factors =
                comparison.group_labels.iter().cartesian_product(&data.scales).zip(fitted.list_factor_moments(data));
            self.invariance_means.extend(factors.skip(data.scales.len()).map(|((group, &scale), moments)| {
                let (mean, se, sd) = (moments.mean, moments.mean_se, moments.sd);
                let [lower, upper] = [-1.0, 1.0].map(|sign| mean + sign * comparison.compute_critical_value() * se);
                InvarianceMeanRow {
                    scale: scale_names.get(scale).cloned(),
                    group: group.clone(),
                    model,
                    mean,
                    se,
                    lower,
                    upper,
                    sd,
                }
            }));
        }
    }
}
