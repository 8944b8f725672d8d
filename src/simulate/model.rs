//! A data-generating model whose values may be drawn anew in each replication.

use itertools::Itertools;

use super::structure::{ResponseStructure, TraitShape};
use super::{Design, GeneratingValue, GroupDesign, ItemDesign};
use crate::models::irt::{ItemFamily, ItemParameters};
use crate::numeric::distributions::compute_logit;

/// The generating model of one condition.
#[derive(Clone, Debug)]
pub struct GeneratingModel {
    /// The name of the grouping in the simulated data.
    pub grouping: String,
    /// The groups, with the reference group first.
    pub groups: Vec<GroupTemplate>,
    /// The items before `dif` is applied.
    pub items: Vec<ItemTemplate>,
    /// The rules are applied in this order.
    pub dif: Vec<DifRule>,
    /// The probability of a missing response, at a trait level of 0.
    pub missing: GeneratingValue,
    /// The violations of unidimensionality and independence, and the mechanism of missing responses.
    pub structure: ResponseStructure<GeneratingValue>,
}

/// One group's size and trait distribution.
#[derive(Clone, Debug)]
pub struct GroupTemplate {
    pub label: String,
    /// It is rounded to the nearest integer.
    pub person_count: GeneratingValue,
    pub mean: GeneratingValue,
    pub sd: GeneratingValue,
    pub shape: TraitShape<GeneratingValue>,
}

/// One item's generating values.
#[derive(Clone, Debug)]
pub struct ItemTemplate {
    pub name: String,
    /// Whether a polytomous item follows the generalised partial credit model instead of the graded model.
    pub is_partial_credit: bool,
    /// One element for each group, or a single one that all groups share.
    pub parameters: Vec<ParameterTemplate>,
}

/// An item's parameters.
#[derive(Clone, Debug, Default)]
pub struct ParameterTemplate {
    pub slope: GeneratingValue,
    pub thresholds: Vec<GeneratingValue>,
    /// If there are any, the item's thresholds are the single element of `thresholds` plus each of these.
    pub steps: Vec<GeneratingValue>,
    pub guessing: GeneratingValue,
}

/// A change to some items' parameters in some groups. Each item has its own draw, which the groups share.
#[derive(Clone, Debug)]
pub struct DifRule {
    pub items: Vec<usize>,
    /// If present, a value and its multiplier. Their rounded product is the number of items that are drawn from those of
    /// `items` to which no earlier rule applies.
    pub random_count: Option<(GeneratingValue, f64)>,
    pub groups: Vec<usize>,
    pub slope_ratio: GeneratingValue,
    pub slope_shift: GeneratingValue,
    /// None, one for all thresholds, or one for each.
    pub threshold_shifts: Vec<GeneratingValue>,
    /// Whether every second item changes in the opposite direction.
    pub is_balanced: bool,
}

/// The generating values of one replication.
pub struct RealizedModel {
    pub design: Design,
    /// The guessing probabilities, indexed by group and item.
    guessing: Vec<Vec<f64>>,
    /// The shape of each group's trait distribution.
    pub(super) shapes: Vec<TraitShape>,
    pub(super) structure: ResponseStructure,
}

impl ParameterTemplate {
    /// An item with constant parameters.
    pub fn from_item(item: &ItemDesign, guessing: f64) -> Self {
        Self {
            slope: GeneratingValue::Fixed(item.a),
            thresholds: item.b.iter().copied().map(GeneratingValue::Fixed).collect(),
            steps: Vec::new(),
            guessing: GeneratingValue::Fixed(guessing),
        }
    }

    /// The number of thresholds of the item.
    pub fn threshold_count(&self) -> usize {
        self.thresholds.len().max(self.steps.len())
    }

    /// The slope, the thresholds, the steps and the guessing probability.
    pub fn iter_values(&self) -> impl Iterator<Item = &GeneratingValue> {
        itertools::chain!([&self.slope], &self.thresholds, &self.steps, [&self.guessing])
    }

    fn draw(&self, draw_uniform: &mut dyn FnMut() -> f64) -> (ItemDesign, f64) {
        let slope = self.slope.draw(draw_uniform);
        let mut thresholds = self.thresholds.iter().map(|value| value.draw(draw_uniform)).collect_vec();
        if let (&[location], [_, ..]) = (&thresholds[..], &self.steps[..]) {
            thresholds = self.steps.iter().map(|step| location + step.draw(draw_uniform)).collect();
        }
        (ItemDesign { a: slope, b: thresholds }, self.guessing.draw(draw_uniform))
    }
}

impl DifRule {
    /// The slope's ratio and shift, and the thresholds' shifts.
    pub fn iter_values(&self) -> impl Iterator<Item = &GeneratingValue> {
        [&self.slope_ratio, &self.slope_shift].into_iter().chain(&self.threshold_shifts)
    }

    /// The largest number of items that a replication draws, unless the rule applies to all of `items`.
    pub fn compute_max_random_count(&self) -> Option<usize> {
        self.random_count.as_ref().map(|(value, multiplier)| (value.bounds()[1] * multiplier).round() as usize)
    }

    /// `is_selected` marks the items of earlier rules, and is updated.
    fn apply(&self, groups: &mut [GroupDesign], is_selected: &mut [bool], draw_uniform: &mut dyn FnMut() -> f64) {
        let mut items = self.items.clone();
        if let Some((value, multiplier)) = &self.random_count {
            let count = (value.draw(draw_uniform) * multiplier).round() as usize;
            let candidates = items.into_iter().filter(|&item| !is_selected[item]).map(|item| (draw_uniform(), item));
            items = candidates.sorted_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, item)| item).collect();
            items.truncate(count);
        }
        for (position, item) in items.into_iter().enumerate() {
            is_selected[item] = true;
            let sign = if self.is_balanced && position % 2 == 1 { -1 } else { 1 };
            let ratio = self.slope_ratio.draw(draw_uniform).powi(sign);
            let shifts =
                self.iter_values().skip(1).map(|shift| f64::from(sign) * shift.draw(draw_uniform)).collect_vec();
            for &group in &self.groups {
                let ItemDesign { a: slope, b: thresholds } = &mut groups[group].items[item];
                *slope = *slope * ratio + shifts[0];
                thresholds
                    .iter_mut()
                    .zip(shifts[1..].iter().cycle())
                    .for_each(|(threshold, shift)| *threshold += shift);
            }
        }
    }
}

impl GeneratingModel {
    /// The values at the uniform variates of `draw_uniform`.
    pub fn realize(&self, draw_uniform: &mut dyn FnMut() -> f64) -> RealizedModel {
        let draw_group = |group: &GroupTemplate| GroupDesign {
            label: group.label.clone(),
            n: group.person_count.draw(draw_uniform).round() as usize,
            mean: group.mean.draw(draw_uniform),
            sd: group.sd.draw(draw_uniform),
            items: Vec::with_capacity(self.items.len()),
        };
        let (mut groups, mut guessing) =
            (self.groups.iter().map(draw_group).collect_vec(), vec![Vec::new(); self.groups.len()]);
        for item in &self.items {
            let drawn = item.parameters.iter().map(|parameters| parameters.draw(draw_uniform)).collect_vec();
            for (group, guessing, parameters) in itertools::izip!(&mut groups, &mut guessing, drawn.iter().cycle()) {
                group.items.push(parameters.0.clone());
                guessing.push(parameters.1);
            }
        }
        let mut is_selected = vec![false; self.items.len()];
        self.dif.iter().for_each(|rule| rule.apply(&mut groups, &mut is_selected, draw_uniform));
        let items = self.items.iter().map(|item| item.name.clone()).collect();
        let design =
            Design { grouping: self.grouping.clone(), items, groups, missing: self.missing.draw(draw_uniform) };
        let shapes = self.groups.iter().map(|group| group.shape.realize(draw_uniform)).collect();
        RealizedModel { design, guessing, shapes, structure: self.structure.realize(draw_uniform) }
    }

    /// Whether any item's parameters are random before DIF is applied.
    pub fn has_random_items(&self) -> bool {
        self.iter_parameters().flat_map(ParameterTemplate::iter_values).any(GeneratingValue::is_random)
    }

    fn iter_parameters(&self) -> impl Iterator<Item = &ParameterTemplate> {
        self.items.iter().flat_map(|item| &item.parameters)
    }

    /// Whether the model is fully described by one [`Design`].
    pub fn is_plain(&self) -> bool {
        let is_plain_group = |group: &GroupTemplate| {
            group.shape == TraitShape::default()
                && ![&group.person_count, &group.mean, &group.sd].into_iter().any(GeneratingValue::is_random)
        };
        let is_fixed = |rule: &DifRule| {
            rule.compute_max_random_count().is_none_or(|count| count == 0)
                && !rule.iter_values().any(GeneratingValue::is_random)
        };
        self.groups.iter().all(is_plain_group)
            && self.dif.iter().all(is_fixed)
            && !(self.has_random_items() || self.missing.is_random())
            && self.items.iter().all(|item| !item.is_partial_credit)
            && self.iter_parameters().all(|parameters| parameters.guessing == GeneratingValue::Fixed(0.0))
            && self.structure == ResponseStructure::default()
    }

    /// All numbers of the model, with the list lengths that make the sequence unambiguous. Names are excluded. They are
    /// the key of the random streams, so a new option must add numbers only where it is used.
    pub(super) fn encode(&self) -> Vec<f64> {
        let mut values = vec![self.groups.len() as f64, self.items.len() as f64, self.dif.len() as f64];
        values.extend(self.missing.encode());
        for GroupTemplate { label: _, person_count, mean, sd, shape } in &self.groups {
            values.extend(
                [person_count, mean, sd].into_iter().chain(shape.list_values()).flat_map(GeneratingValue::encode),
            );
        }
        for ItemTemplate { name: _, is_partial_credit, parameters } in &self.items {
            values.extend([f64::from(*is_partial_credit), parameters.len() as f64]);
            for parameters in parameters {
                values.extend([parameters.thresholds.len() as f64, parameters.steps.len() as f64]);
                values.extend(parameters.iter_values().flat_map(GeneratingValue::encode));
            }
        }
        for rule in &self.dif {
            let (count, multiplier) = rule.random_count.clone().unwrap_or_default();
            values.extend(count.encode().into_iter().chain([multiplier, f64::from(rule.is_balanced)]));
            values.extend(encode_indices(&rule.items).chain(encode_indices(&rule.groups)));
            values.push(rule.threshold_shifts.len() as f64);
            values.extend(rule.iter_values().flat_map(GeneratingValue::encode));
        }
        values.extend(self.structure.encode());
        values
    }
}

/// The length of `indices`, and then each index.
pub(super) fn encode_indices(indices: &[usize]) -> impl Iterator<Item = f64> {
    [indices.len()].into_iter().chain(indices.iter().copied()).map(|index| index as f64)
}

impl RealizedModel {
    /// The parameters of `item` in `group`. `model` is the model that was realised.
    pub(super) fn get_parameters(&self, model: &GeneratingModel, group: usize, item: usize) -> ItemParameters {
        let (ItemDesign { a: slope, b: thresholds }, guessing) =
            (&self.design.groups[group].items[item], self.guessing[group][item]);
        if guessing > 0.0 {
            let auxiliary = vec![compute_logit(guessing)];
            return ItemParameters {
                auxiliary,
                ..ItemParameters::from_thresholds(ItemFamily::ThreeParameter, *slope, thresholds)
            };
        }
        let family = if model.items[item].is_partial_credit { ItemFamily::PartialCredit } else { ItemFamily::Graded };
        ItemParameters::from_thresholds(family, *slope, thresholds)
    }

    /// Whether the guessing probability of `item` differs between groups.
    pub(super) fn has_guessing_dif(&self, item: usize) -> bool {
        !self.guessing.iter().map(|guessing| guessing[item]).all_equal()
    }
}
