//! The data-generating model of a simulation.

use serde::Serialize;

use crate::data::Item;
use crate::models::irt::{ItemFamily, ItemParameters};

/// The generating values of one condition. Every number is finite.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Design {
    /// The name of the grouping in the simulated data.
    pub grouping: String,
    /// The item names.
    pub items: Vec<String>,
    /// The groups, with the reference group first.
    pub groups: Vec<GroupDesign>,
    /// The probability that a response is missing, completely at random.
    pub missing: f64,
}

/// One group's size, latent distribution and item parameters.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupDesign {
    /// The group's label.
    pub label: String,
    /// The number of persons.
    pub n: usize,
    /// The mean of the normal latent distribution.
    pub mean: f64,
    /// Its standard deviation, which is positive.
    pub sd: f64,
    /// Each item's parameters in this group, including DIF. An item has the same number of thresholds in every group.
    pub items: Vec<ItemDesign>,
}

/// A graded response item: logit P(response >= k) = a (theta - b\[k - 1\]).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ItemDesign {
    /// The slope.
    pub a: f64,
    /// The thresholds, ordered so that `a * b` increases.
    pub b: Vec<f64>,
}

impl ItemDesign {
    /// The number of response categories.
    pub(crate) fn category_count(&self) -> usize {
        self.b.len() + 1
    }

    /// The mean of the thresholds.
    pub(crate) fn mean_threshold(&self) -> f64 {
        self.b.iter().sum::<f64>() / self.b.len() as f64
    }

    pub(crate) fn to_parameters(&self) -> ItemParameters {
        ItemParameters::from_thresholds(ItemFamily::Graded, self.a, &self.b)
    }
}

impl Design {
    /// Whether the parameters of the item with index `item` differ between any two groups.
    pub fn has_dif(&self, item: usize) -> bool {
        self.groups.iter().any(|group| group.items[item] != self.groups[0].items[item])
    }

    /// The mean of the focal minus the reference thresholds, in SDs of the reference group. Returns `None` unless
    /// there are exactly two groups and the item's slopes are equal.
    pub(crate) fn compute_threshold_shift(&self, item: usize) -> Option<f64> {
        let [reference, focal] = self.groups.as_array()?;
        let (reference_item, focal_item) = (&reference.items[item], &focal.items[item]);
        let differences = focal_item.b.iter().zip(&reference_item.b).map(|(focal, reference)| focal - reference);
        let mean_difference = differences.sum::<f64>() / focal_item.b.len() as f64;
        (focal_item.a == reference_item.a).then_some(mean_difference / reference.sd)
    }

    /// The focal minus the reference slope, on the scale where the reference group's SD is 1. Returns `None` unless
    /// there are exactly two groups.
    pub(crate) fn compute_slope_difference(&self, item: usize) -> Option<f64> {
        let [reference, focal] = self.groups.as_array()?;
        Some((focal.items[item].a - reference.items[item].a) * reference.sd)
    }

    /// The labels of the groups.
    pub(crate) fn group_labels(&self) -> Vec<String> {
        self.groups.iter().map(|group| group.label.clone()).collect()
    }

    /// The items, with their categories coded from 0.
    pub fn coded_items(&self) -> Vec<Item> {
        let code_item = |(name, item): (&String, &ItemDesign)| Item {
            name: name.clone(),
            categories: (0..item.category_count()).map(|code| code.to_string()).collect(),
        };
        self.items.iter().zip(&self.groups[0].items).map(code_item).collect()
    }

    /// All generating values, with the list lengths that make the sequence unambiguous. Names are excluded.
    pub fn generating_values(&self) -> Vec<f64> {
        let Self { grouping: _, items, groups, missing } = self;
        let mut values = vec![*missing, items.len() as f64];
        for GroupDesign { label: _, n, mean, sd, items } in groups {
            values.extend([*n as f64, *mean, *sd]);
            for ItemDesign { a, b } in items {
                values.extend([*a, b.len() as f64].iter().chain(b));
            }
        }
        values
    }

    /// Two identical groups of `group_size` persons, and `item_count` items with three categories.
    #[cfg(test)]
    pub(crate) fn example(item_count: usize, group_size: usize) -> Self {
        let create_item = |index: usize| ItemDesign {
            a: 1.2 + 0.3 * (index % 4) as f64,
            b: vec![-0.8 + 0.1 * (index % 7) as f64, 0.7],
        };
        let create_group = |label: &str| GroupDesign {
            label: label.into(),
            n: group_size,
            mean: 0.0,
            sd: 1.0,
            items: (0..item_count).map(create_item).collect(),
        };
        let items = (1..=item_count).map(|number| format!("y{number}")).collect();
        let groups = vec![create_group("reference"), create_group("focal")];
        Self { grouping: "group".into(), items, groups, missing: 0.0 }
    }
}
