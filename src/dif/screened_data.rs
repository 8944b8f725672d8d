//! The responses, groups and items that remain after screening.

use std::sync::Arc;

use super::findings::find_most_frequent_status;
use super::indices::to_columns;
use super::moments::SampleMoments;
use super::screening::CategoryRanges;
use super::{ItemIndex, ItemMap, ItemVec};
use crate::data::{Covariate, CovariateValues, MISSING, Responses, SurveyDesign, count_byte, get_weight};
use crate::models::EstimationStatus;
use crate::numeric::distributions::{Z_95, compute_t_critical_value};

/// The groups that are large enough to compare, and the items whose responses vary within each of them.
#[derive(Clone)]
pub struct ScreenedData {
    /// The responses to the usable items, in the declared categories. Observed-score methods use these.
    pub responses: Responses,
    /// The responses with sparse categories merged, so that every group uses every category. Models use these.
    pub collapsed_responses: Responses,
    /// The grouping variable under test.
    pub grouping: Covariate,
    /// The group labels, the reference group first. A continuous variable has labels for its lower and higher values.
    pub group_labels: Vec<String>,
    /// The person indices of each group. With a continuous variable all persons form one group.
    pub group_members: Vec<Vec<u32>>,
    /// The mapping between the sample's items and the usable items.
    pub item_map: ItemMap,
    /// Each person's row index in the sample.
    pub sample_rows: Vec<usize>,
    pub(super) design: Option<Arc<SurveyDesign>>,
    pub(super) covariates: Vec<Covariate>,
    pub(super) category_ranges: ItemVec<ItemIndex, CategoryRanges>,
}

impl ScreenedData {
    /// Fails with the most frequent cause of exclusion if no item is usable.
    pub fn require_items(&self) -> Result<(), EstimationStatus> {
        if self.item_count() > 0 {
            return Ok(());
        }
        find_most_frequent_status(self.item_map.iter().filter_map(|(_, item)| item.err()).collect()).map_or(Ok(()), Err)
    }

    /// The number of usable items.
    pub fn item_count(&self) -> usize {
        self.category_ranges.len()
    }

    /// The indices of all usable items.
    pub fn list_items(&self) -> Vec<ItemIndex> {
        self.category_ranges.indices().collect()
    }

    /// The usable items that are not in `excluded`.
    pub fn list_items_except(&self, excluded: &[ItemIndex]) -> Vec<ItemIndex> {
        self.category_ranges.indices().filter(|item| !excluded.contains(item)).collect()
    }

    /// The name of `item`.
    pub fn name(&self, item: ItemIndex) -> &str {
        &self.responses.items()[item.index()].name
    }

    /// Each person's response to `item`, in the declared categories.
    pub fn item_responses(&self, item: ItemIndex) -> &[u8] {
        self.responses.item_responses(item.index())
    }

    /// The number of persons.
    pub fn person_count(&self) -> usize {
        self.sample_rows.len()
    }

    /// The survey design of the persons, with weights of mean 1.
    pub fn design(&self) -> Option<&SurveyDesign> {
        self.design.as_deref()
    }

    /// Whether the persons have unequal sampling weights.
    pub fn is_weighted(&self) -> bool {
        self.design().is_some_and(SurveyDesign::is_weighted)
    }

    /// The sampling weight of `person`.
    pub fn weight(&self, person: usize) -> f64 {
        get_weight(self.design(), person)
    }

    /// The total weight of `group`, which is its size without sampling weights.
    pub fn sum_weights(&self, group: usize) -> f64 {
        self.group_members[group].iter().map(|&person| self.weight(person as usize)).sum()
    }

    /// The multiple of a standard error that is half of a 95% interval: from t under a survey design.
    pub fn compute_critical_value(&self) -> f64 {
        self.design().map_or(Z_95, |design| compute_t_critical_value(design.df().min_group))
    }

    /// The weighted moments of the non-missing `responses` of `persons`.
    pub(super) fn compute_moments(&self, responses: &[u8], persons: &[u32]) -> SampleMoments {
        let respondents = persons.iter().map(|&person| person as usize).filter(|&person| responses[person] != MISSING);
        respondents.map(|person| SampleMoments::new(responses[person].into(), self.weight(person))).sum()
    }

    /// The standard deviation of the collapsed responses to `item`, pooled within `groups`.
    pub(super) fn compute_pooled_sd(&self, item: ItemIndex, groups: &[usize]) -> f64 {
        let responses = self.collapsed_responses.item_responses(item.index());
        let moments: Vec<_> =
            groups.iter().map(|&group| self.compute_moments(responses, &self.group_members[group])).collect();
        SampleMoments::compute_pooled_sd(&moments, self.is_weighted())
    }

    /// The weighted standard deviation of a continuous grouping variable.
    pub fn compute_grouping_sd(&self) -> Option<f64> {
        let CovariateValues::Continuous(values) = &self.grouping.values else { return None };
        let moments =
            values.iter().enumerate().map(|(person, value)| SampleMoments::new(value - values[0], self.weight(person)));
        Some(SampleMoments::compute_pooled_sd(&[moments.sum()], self.is_weighted()))
    }

    /// The number of non-missing responses to `item`.
    pub fn count_responses(&self, item: ItemIndex) -> usize {
        self.person_count() - count_byte(self.item_responses(item), MISSING)
    }

    /// The number of regression terms of the grouping variable: one per focal group, or one if it is continuous.
    pub fn contrast_count(&self) -> usize {
        self.group_labels.len().saturating_sub(1)
    }

    /// [`Self::build_regression_terms`] without the names.
    pub fn list_term_values(&self, covariates: &[String]) -> Vec<Vec<f64>> {
        self.build_regression_terms(covariates).into_iter().map(|(_, values)| values).collect()
    }

    /// The name and the values of each regression term: first the grouping variable's, then those of `covariates`.
    pub fn build_regression_terms(&self, covariates: &[String]) -> Vec<(String, Vec<f64>)> {
        let mut terms = Vec::new();
        let requested = self.covariates.iter().filter(|covariate| covariates.contains(&covariate.name));
        for (index, variable) in [&self.grouping].into_iter().chain(requested).enumerate() {
            let is_grouping = index == 0;
            match &variable.values {
                CovariateValues::Continuous(values) => terms.push((variable.name.clone(), values.clone())),
                CovariateValues::Categorical { labels, level_indices } => {
                    // A covariate's level can be empty after a restriction to a subset of the groups.
                    let levels =
                        (0..labels.len()).filter(|&level| is_grouping || level_indices.contains(&(level as u8)));
                    terms.extend(levels.skip(1).map(|level| {
                        let label = &labels[level];
                        let name = if is_grouping { label.clone() } else { format_term_name(&variable.name, label) };
                        (name, level_indices.iter().map(|&index| f64::from(usize::from(index) == level)).collect())
                    }));
                }
            }
        }
        terms
    }

    /// For the zero-based `threshold` of a collapsed item: its one-based number among the declared categories'
    /// thresholds, and the two codes that it separates, as `below|above`.
    pub fn describe_threshold(&self, item: ItemIndex, threshold: usize) -> (usize, String) {
        let ranges = &self.category_ranges[item];
        let (below, above) = (*ranges[threshold].end(), *ranges[threshold + 1].start());
        let codes = &self.responses.items()[item.index()].categories;
        (above, format!("{}|{}", codes[below], codes[above]))
    }

    /// The index in this comparison of each group of `source`, all of which it must include.
    pub fn locate_groups(&self, source: &Self) -> Vec<usize> {
        source
            .group_labels
            .iter()
            .filter_map(|label| self.group_labels.iter().position(|other| other == label))
            .collect()
    }

    /// The indices in this comparison of the `items` of `source`, a comparison of the same sample. Items that this
    /// comparison excludes are omitted.
    pub fn translate_items(&self, source: &Self, items: &[ItemIndex]) -> Vec<ItemIndex> {
        self.item_map.translate_items(&source.item_map, items)
    }

    /// The data of `groups` only, with the first as the reference. Item indices and category merges are unchanged.
    pub(super) fn restrict_to_groups(&self, groups: &[usize]) -> Self {
        let members_by_group = (0u8..)
            .zip(groups)
            .map(|(level, &group)| self.group_members[group].iter().map(move |&person| (person as usize, level)));
        let (persons, level_indices): (Vec<usize>, Vec<u8>) = itertools::kmerge(members_by_group).unzip();
        let labels = groups.iter().map(|&group| self.group_labels[group].clone()).collect();
        let grouping = Covariate {
            name: self.grouping.name.clone(),
            values: CovariateValues::Categorical { labels, level_indices },
        };
        let ((group_labels, group_members), columns) = (list_groups(&grouping), to_columns(&self.list_items()));
        Self {
            design: self.design().map(|design| Arc::new(design.select(&persons).normalize(&group_members))),
            responses: self.responses.select(&columns, &persons),
            collapsed_responses: self.collapsed_responses.select(&columns, &persons),
            grouping,
            group_labels,
            group_members,
            item_map: self.item_map.clone(),
            sample_rows: persons.iter().map(|&person| self.sample_rows[person]).collect(),
            covariates: self.covariates.iter().map(|covariate| covariate.select(&persons)).collect(),
            category_ranges: self.category_ranges.clone(),
        }
    }

    /// The data without the `excluded` items, for which the item map records `status`.
    pub(super) fn exclude_items(&self, excluded: &[ItemIndex], status: EstimationStatus) -> Self {
        let retained = self.list_items_except(excluded);
        let (columns, persons) = (to_columns(&retained), Vec::from_iter(0..self.person_count()));
        let statuses =
            self.item_map.iter().map(|(_, item)| if excluded.contains(&item?) { Err(status) } else { Ok(()) });
        Self {
            responses: self.responses.select(&columns, &persons),
            collapsed_responses: self.collapsed_responses.select(&columns, &persons),
            item_map: ItemMap::new(statuses),
            category_ranges: retained.iter().map(|&item| self.category_ranges[item].clone()).collect(),
            ..self.clone()
        }
    }
}

/// The label and the person indices of each group. A continuous variable has two labels and one list of persons.
pub(super) fn list_groups(grouping: &Covariate) -> (Vec<String>, Vec<Vec<u32>>) {
    match &grouping.values {
        CovariateValues::Categorical { labels, level_indices } => {
            let mut group_members = vec![Vec::new(); labels.len()];
            for (person, &group) in level_indices.iter().enumerate() {
                group_members[usize::from(group)].push(person as u32);
            }
            (labels.clone(), group_members)
        }
        CovariateValues::Continuous(values) => (
            ["lower", "higher"].map(|prefix| format!("{prefix} {}", grouping.name)).to_vec(),
            vec![(0..values.len() as u32).collect()],
        ),
    }
}

/// The name of the regression term for the level `label` of `covariate`.
pub(super) fn format_term_name(covariate: &str, label: &str) -> String {
    format!("{covariate}: {label}")
}
