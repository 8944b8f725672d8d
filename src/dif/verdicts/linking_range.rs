//! The sensitivity of the latent mean difference to the anchor, for scales in which many items have DIF.

use itertools::Itertools;
use rayon::prelude::*;

use super::{ItemSizes, UntestedItem, Verdict, VerdictClass};
use crate::dif::anchors::EffectSizeAnchor;
use crate::dif::{AnchorSelection, Comparison, ItemIndex, ItemVec};
use crate::models::irt::IrtModelSpec;

/// One focal group's latent mean minus the reference group's, in standard deviations of the reference group.
/// A value is NaN if its model has no estimates.
pub struct LinkingRange {
    /// The focal group.
    pub focal: usize,
    /// The number of items with moderate or large DIF.
    pub non_negligible_count: usize,
    /// Whether those are fewer than half of the items, so that the groups can be linked with confidence.
    pub is_confident: bool,
    /// The number of items that were tested.
    pub tested_count: usize,
    /// The difference under the primary test's anchor.
    pub difference: f64,
    /// The minimum and the maximum of `difference` and the differences under two other anchors: the half of the items
    /// whose DIF most favours this group, and the half whose DIF least favours it.
    pub range: [f64; 2],
}

/// A range for each focal group if at least half of the items are flagged with moderate or large DIF, or with a size
/// that excludes them from the default anchor. Otherwise the result is empty.
/// `verdicts` and `sizes` have one element per sample item.
pub fn compute_linking_ranges(
    comparison: &Comparison,
    model_spec: &IrtModelSpec,
    selection: &AnchorSelection,
    verdicts: &[Result<Verdict, UntestedItem>],
    sizes: &[ItemSizes],
) -> Vec<LinkingRange> {
    let iter_flagged = || verdicts.iter().flatten().filter(|verdict| verdict.class != VerdictClass::NoDif);
    let non_negligible_count = iter_flagged().filter(|verdict| verdict.class >= VerdictClass::Moderate).count();
    let anchor_limit = EffectSizeAnchor::default().limit;
    let above_limit_count = iter_flagged().filter(|verdict| verdict.contrast.size >= anchor_limit).count();
    let tested_count = verdicts.iter().flatten().count();
    // An untested anchor item counts as free of DIF.
    let is_untested = |item: &&ItemIndex| verdicts[comparison.item_map.to_sample(**item).index()].is_err();
    let untested_anchor_count = selection.items.iter().filter(is_untested).count();
    let is_minority = |count: usize| count == 0 || 2 * count < tested_count + untested_anchor_count;
    let is_confident = is_minority(non_negligible_count);
    if is_confident && is_minority(above_limit_count) {
        return Vec::new();
    }
    let categorical = comparison.split_if_continuous();
    let screened = categorical.screen_for_irt(model_spec);
    let (anchor, group_map) =
        (screened.translate_items(comparison, &selection.items), comparison.locate_groups(&screened));
    let compute_range = |group: usize| {
        let (focal, pair) = (group_map[group], screened.select_groups(&[0, group]));
        let compute_shift = |item: ItemIndex| {
            let contrast =
                sizes[pair.item_map.to_sample(item).index()].iter().flatten().find(|size| size.focal == focal);
            contrast.map_or(0.0, |size| size.compute_equivalent_shift())
        };
        let shifts: ItemVec<ItemIndex, f64> = pair.list_items().into_iter().map(compute_shift).collect();
        let ranking = shifts.indices().sorted_by(|&left, &right| shifts[left].total_cmp(&shifts[right])).collect_vec();
        let half_count = ranking.len().div_ceil(2);
        let differences = [&anchor[..], &ranking[..half_count], &ranking[ranking.len() - half_count..]].map(|anchor| {
            let model = pair.fit_partial_invariance(model_spec, &pair.list_freed_non_anchor_items(anchor));
            model.map_or(f64::NAN, |model| model.fit.parameters.latent_mean(1) / model.fit.parameters.latent_sd(0))
        });
        let range = [f64::min, f64::max].map(|select_extreme| differences.into_iter().fold(f64::NAN, select_extreme));
        LinkingRange { focal, non_negligible_count, is_confident, tested_count, difference: differences[0], range }
    };
    (1..screened.group_members.len()).into_par_iter().map(compute_range).collect()
}
