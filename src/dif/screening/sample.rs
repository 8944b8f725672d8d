//! Screens a sample's persons, groups and items, in that order, to construct a comparison.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::duplicates::find_duplicates;
use super::groups::screen_groups;
use super::items::{collapse_categories, count_categories_by_group, find_usable_groups, screen_item};
use crate::data::{Covariate, Dataset, MISSING, Note, NoteKind, Responses, SurveyDesign};
use crate::dif::fit_cache::DerivationKey;
use crate::dif::screened_data::list_groups;
use crate::dif::subsets::SubsetSource;
use crate::dif::{Comparison, ItemMap, ItemVec, SampleItemIndex, ScreenedData};
use crate::models::EstimationStatus;

/// The rows of a sample whose groups and items are to be screened.
pub(in crate::dif) struct ScreeningInput<'a> {
    pub sample: &'a Responses,
    /// Has one value for each of `sample_rows`, as do `covariates` and `design`.
    pub grouping: Covariate,
    pub covariates: Vec<Covariate>,
    pub design: Option<SurveyDesign>,
    pub sample_rows: Vec<usize>,
    pub min_group_size: usize,
}

impl<'a> ScreeningInput<'a> {
    /// Selects the persons with at least one response and with observed values of the grouping variable and of
    /// `covariate_names`. Also returns notes on the excluded persons.
    pub fn from_dataset(
        dataset: &'a Dataset,
        grouping: usize,
        covariate_names: &[String],
        min_group_size: usize,
    ) -> (Self, Vec<Note>) {
        let (sample, grouping) = (&dataset.responses, &dataset.covariates[grouping]);
        let covariates = dataset
            .covariates
            .iter()
            .filter(|covariate| covariate.name != grouping.name && covariate_names.contains(&covariate.name));
        let (mut sample_rows, mut notes) = ((0..sample.person_count()).collect_vec(), Vec::new());
        let mut retain_persons = |is_included: &dyn Fn(usize) -> bool, describe_cause: &dyn Fn() -> String| {
            let previous_count = sample_rows.len();
            sample_rows.retain(|&person| is_included(person));
            if let excluded_count @ 1.. = previous_count - sample_rows.len() {
                let (total_count, cause) = (sample.person_count(), describe_cause());
                let text = format!("{excluded_count} of {total_count} persons are excluded because {cause}.");
                notes.push(Note::new(NoteKind::PersonsDropped, text));
            }
        };
        if let Some(design) = &dataset.survey {
            retain_persons(&|person| design.weights()[person] > 0.0, &|| "their sampling weight is 0".into());
        }
        for variable in [grouping].into_iter().chain(covariates.clone()) {
            retain_persons(&|person| variable.is_observed(person), &|| format!("their {} is missing", variable.name));
        }
        let has_response =
            |person: usize| (0..sample.items().len()).any(|column| sample.item_responses(column)[person] != MISSING);
        retain_persons(&has_response, &|| "they responded to no item".into());
        let covariates = covariates.map(|covariate| covariate.select(&sample_rows)).collect();
        let design = dataset.survey.as_ref().map(|design| design.select(&sample_rows));
        (
            Self { sample, grouping: grouping.select(&sample_rows), covariates, design, sample_rows, min_group_size },
            notes,
        )
    }

    /// Screens the groups and then the items. The comparison's notes begin with `notes`.
    pub fn screen(self, mut notes: Vec<Note>) -> Comparison {
        let Self { sample, grouping, covariates, design, sample_rows, min_group_size } = self;
        let (group_labels, group_members) = list_groups(&grouping);
        let all_columns = (0..sample.items().len()).collect_vec();
        let has_all_rows = sample_rows.iter().copied().eq(0..sample.person_count());
        let responses = if has_all_rows { sample.clone() } else { sample.select(&all_columns, &sample_rows) };
        let category_counts = all_columns
            .iter()
            .map(|&column| count_categories_by_group(&responses, column, &group_members))
            .collect_vec();
        // Until the items are screened, the comparison has none.
        let data = ScreenedData {
            design: design.map(|design| Arc::new(design.normalize(&group_members))),
            responses: responses.select(&[], &[]),
            collapsed_responses: responses.select(&[], &[]),
            item_map: ItemMap::new(all_columns.iter().map(|_| Err(EstimationStatus::TooFewPersons))),
            category_ranges: ItemVec::default(),
            grouping,
            group_labels,
            group_members,
            sample_rows,
            covariates,
        };
        let source = SubsetSource { sample: sample.clone(), min_group_size, partial_items: Vec::new() };
        let mut comparison = Comparison::from_parts(data, Vec::new(), source);
        if let group_count @ 2.. = comparison.group_members.len() {
            let (groups, status) = screen_groups(&comparison, &category_counts, min_group_size, &mut notes);
            if let Err(status) = status {
                comparison.data.item_map = ItemMap::new(all_columns.iter().map(|_| Err(status)));
                return Comparison { notes, ..comparison.select_groups(&groups) };
            }
            if groups.len() < group_count {
                return comparison.screen_subset(comparison.restrict_to_groups(&groups), notes);
            }
        }
        comparison.notes = notes;
        add_usable_items(&mut comparison, responses, &category_counts);
        comparison
    }
}

/// Screens each item of `responses` and stores the usable ones in `comparison`. `category_counts` is indexed by item,
/// group and category.
fn add_usable_items(comparison: &mut Comparison, responses: Responses, category_counts: &[Vec<Vec<usize>>]) {
    let Comparison { data, notes, source, .. } = comparison;
    let (duplicates, mut statuses) = (find_duplicates(&responses), Vec::new());
    for (column, (item, counts)) in responses.items().iter().zip(category_counts).enumerate() {
        let category_ranges = match duplicates.iter().find(|(duplicate, _)| *duplicate == column) {
            Some((_, note)) => {
                notes.push(note.clone());
                Err(EstimationStatus::Duplicate)
            }
            None => screen_item(item, counts, &data.group_labels, source.min_group_size, notes),
        };
        if let Err(EstimationStatus::NotGiven | EstimationStatus::TooFewPersons | EstimationStatus::Constant) =
            category_ranges
            && let groups = find_usable_groups(counts, source.min_group_size)
            && groups.len() > 1
        {
            source.partial_items.push((SampleItemIndex::new(column), groups));
        }
        statuses.push(category_ranges.map(|ranges| {
            data.category_ranges.push(ranges);
        }));
    }
    store_usable_items(data, responses, statuses);
}

/// Stores the columns of `responses` whose status is `Ok`. `data.category_ranges` must be those of these columns.
fn store_usable_items(data: &mut ScreenedData, responses: Responses, statuses: Vec<Result<(), EstimationStatus>>) {
    let usable_columns = statuses.iter().positions(Result::is_ok).collect_vec();
    data.responses = match usable_columns.len() == statuses.len() {
        true => responses,
        false => responses.select(&usable_columns, &(0..responses.person_count()).collect_vec()),
    };
    data.item_map = ItemMap::new(statuses);
    let ranges = &data.category_ranges;
    let has_all_categories =
        ranges.iter_enumerated().all(|(item, ranges)| ranges.len() == data.responses.category_count(item.index()));
    data.collapsed_responses =
        if has_all_categories { data.responses.clone() } else { collapse_categories(&data.responses, ranges) };
}

impl Comparison {
    /// The comparison that also has the items that are usable in only some groups. The other groups' responses to them
    /// are missing. Only a model whose item parameters are shared by default can be fitted to it.
    pub(in crate::dif) fn include_partial_items(&self) -> Cow<'_, Self> {
        self.get_or_derive(DerivationKey::PartialItems, &|| {
            (!self.source.partial_items.is_empty()).then(|| self.screen_partial_items())
        })
    }

    fn screen_partial_items(&self) -> Self {
        let (source, mut notes) = (&self.source, self.notes.clone());
        let responses = source.sample.select(&(0..source.sample.items().len()).collect_vec(), &self.sample_rows);
        let (items, mut values) = (responses.items(), responses.as_parts().1.to_vec());
        let (mut data, mut statuses) =
            (ScreenedData { category_ranges: ItemVec::default(), ..self.data.clone() }, Vec::new());
        for ((sample_item, item), column_values) in self.item_map.iter().zip(values.chunks_mut(self.person_count())) {
            let ranges = match source.partial_items.iter().find(|(other, _)| *other == sample_item) {
                None => item.map(|item| self.category_ranges[item].clone()),
                Some((_, groups)) => {
                    let other_groups =
                        self.group_members.iter().enumerate().filter(|(group, _)| !groups.contains(group));
                    other_groups
                        .flat_map(|(_, members)| members)
                        .for_each(|&person| column_values[person as usize] = MISSING);
                    let (members, labels): (Vec<_>, Vec<_>) = groups
                        .iter()
                        .map(|&group| (self.group_members[group].clone(), self.group_labels[group].clone()))
                        .unzip();
                    let counts = count_categories_by_group(&responses, sample_item.index(), &members);
                    screen_item(&items[sample_item.index()], &counts, &labels, source.min_group_size, &mut notes)
                }
            };
            statuses.push(ranges.map(|ranges| {
                data.category_ranges.push(ranges);
            }));
        }
        store_usable_items(&mut data, Responses::new(items, self.person_count(), values), statuses);
        Self::from_parts(data, notes, SubsetSource { partial_items: Vec::new(), ..source.clone() }).derived_from(self)
    }
}
