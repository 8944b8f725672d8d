//! Infers the roles of a data file's columns, which `init` writes to a spec for the user to review.
//!
//! Names, labels and response formats define families of columns, and the correlations determine which are scales.

mod families;
mod format;
mod groupings;
mod identifier;
mod layout;
mod partition;
mod pooling;
mod profile;
mod sample;
mod scale_proposal;
mod scales;
mod survey;
mod vocabulary;

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

pub use self::groupings::GroupingProposal;
pub use self::layout::{LabelRows, RowFilter, find_label_rows};
use self::profile::ColumnProfile;
use self::sample::ScoreSample;
pub use self::scale_proposal::{CategoryOrder, ItemProposal, ScaleProposal};
use self::scales::DetectedScale;
use crate::data::column_roles::ColumnRole;
use crate::data::names::{self, quote_text};
use crate::data::{self, CellValue, ListOrMap, LongFormat, RawTable, SurveyOptions};

/// The columns that the user selected explicitly, as name patterns.
#[derive(Clone, Debug, Default)]
pub struct ColumnSelection {
    /// The items of each scale, by the scale's name.
    pub scales: IndexMap<String, Vec<String>>,
    /// The groupings' columns.
    pub groups: Vec<String>,
}

/// The inferred roles of a file's columns. It contains no respondent's free text.
pub struct SpecProposal {
    /// The filters that select the rows to analyse.
    pub filters: Vec<RowFilter>,
    /// The person, item and response columns, if the file is in long format.
    pub long: Option<LongFormat>,
    /// The names of the columns, after pivoting long data to wide format.
    pub column_names: Vec<String>,
    /// The number of persons after the filters.
    pub person_count: usize,
    /// The column that identifies persons.
    pub id: Option<String>,
    /// The survey design. It is the default if the file appears to have none.
    pub survey: SurveyOptions,
    /// The scales, in file order.
    pub scales: Vec<ScaleProposal>,
    /// The groupings to analyse.
    pub groupings: Vec<GroupingProposal>,
    /// Other columns that could be groupings.
    pub alternative_groupings: Vec<GroupingProposal>,
    /// The columns that have no role.
    pub unused_columns: Vec<String>,
    /// Decisions that the user should review, as sentences.
    pub notes: Vec<String>,
}

/// Infers the roles of the columns of `table`. The error is a message about the file or `selection`.
///
/// Repeated measurements are compared by occasion if that is requested, or if the first occasion has no grouping.
pub fn propose_spec(mut table: RawTable, selection: &ColumnSelection) -> Result<SpecProposal, String> {
    let filters = Vec::from_iter(layout::find_preview_filter(&table));
    for filter in &filters {
        table = apply_filter(&table, filter)?;
    }
    let Some((person, filter)) = layout::find_first_occasion(&table) else {
        let long = layout::find_long_columns(&table);
        return propose_for_rows(table, selection, RowLayout { filters, long, id: None });
    };
    let first_rows = apply_filter(&table, &filter)?;
    let long = layout::find_long_columns(&first_rows);
    let mut requested_names = selection.groups.iter().flat_map(|names| names.split(','));
    let mut selection = selection.clone();
    if !requested_names.any(|name| names::find_index(name, &[&filter.column]).is_some()) {
        let layout =
            RowLayout { filters: [&filters[..], std::slice::from_ref(&filter)].concat(), long: long.clone(), id: None };
        let proposal = propose_for_rows(first_rows, &selection, layout)?;
        if !proposal.groupings.is_empty() {
            return Ok(proposal);
        }
        selection.groups.push(filter.column.clone());
    }
    let person_count = table.find_column(&person)?.distinct_values().len();
    let long = long.map(|long| LongFormat { time: Some(filter.column.clone()), ..long });
    let mut proposal = propose_for_rows(table, &selection, RowLayout { filters, long, id: Some(person.clone()) })?;
    for grouping in proposal.groupings.iter_mut().filter(|grouping| grouping.column == filter.column) {
        if let (ListOrMap::List(first), true) =
            (&filter.rule, grouping.options.cut.is_empty() && grouping.options.only.is_empty())
        {
            grouping.options.reference = first.first().cloned();
        }
    }
    proposal.person_count = person_count;
    proposal.notes.push(format!(
        "Each {} has several rows, which are paired across {}.",
        quote_text(&person),
        quote_text(&filter.column)
    ));
    Ok(proposal)
}

/// The relation of a file's rows to persons.
struct RowLayout {
    /// The filters that were applied.
    filters: Vec<RowFilter>,
    long: Option<LongFormat>,
    /// The column of persons, if they have a row for each occasion.
    id: Option<String>,
}

fn apply_filter(table: &RawTable, filter: &RowFilter) -> Result<RawTable, String> {
    let rules = IndexMap::from([(filter.column.clone(), filter.rule.clone())]);
    let filtered = data::filter_rows(table, &rules, &[]).map_err(|error| error.message)?;
    Ok(RawTable { weight_column: table.weight_column.clone(), ..filtered })
}

fn propose_for_rows(
    mut table: RawTable,
    selection: &ColumnSelection,
    layout: RowLayout,
) -> Result<SpecProposal, String> {
    let (declared_weight, RowLayout { filters, long, id }) = (table.weight_column.clone(), layout);
    if let Some(long) = &long {
        table = data::pivot_to_wide(&table, long).map_err(|error| error.message)?;
    }

    let named_columns = table.columns.iter().enumerate().filter(|(_, column)| !column.name.is_empty());
    let mut profiles = named_columns.map(|(index, column)| ColumnProfile::new(index, column)).collect_vec();
    for profile in profiles.iter_mut().filter(|profile| declared_weight.as_deref() == Some(profile.name())) {
        profile.role = Some(ColumnRole::Weight);
    }
    let requested_groups = select_columns("--groups", &selection.groups, &profiles)?;
    let stride = sample::compute_stride(table.row_numbers.len());
    let mut notes = Vec::new();
    let scales = if selection.scales.is_empty() {
        let item_profiles =
            profiles.iter().filter(|profile| requested_groups.iter().all(|group| group.index != profile.index));
        scales::find_scales(families::find_families(item_profiles.collect()), stride, &mut notes)
    } else {
        let scales = selection
            .scales
            .iter()
            .map(|(name, patterns)| build_selected_scale(name, patterns, &profiles, stride, &mut notes));
        scales.try_collect()?
    };
    let mut used_indices: HashSet<usize> =
        scales.iter().flat_map(|scale| &scale.items).map(|item| item.profile.index).collect();
    if used_indices.len() > data::limits::MAX_ITEMS {
        let (item_count, limit) = (used_indices.len(), data::limits::MAX_ITEMS);
        return Err(format!(
            "{item_count} columns look like items, and the limit is {limit}. Choose some with --items."
        ));
    }
    let id = long.as_ref().map(|long| long.person.clone()).or(id).or_else(|| {
        identifier::find_id_column(
            profiles.iter().filter(|profile| !used_indices.contains(&profile.index)),
            &table,
            &mut notes,
        )
    });
    let scale_proposals = scale_proposal::build_scale_proposals(&scales, &mut notes);

    let item_missing_codes = scale_proposals.iter().flat_map(|scale| &scale.items).flat_map(|item| &item.missing);
    let item_missing_codes = item_missing_codes.unique().map(|text| CellValue::new(text)).collect_vec();
    let other_profiles = profiles
        .iter()
        .filter(|profile| !used_indices.contains(&profile.index) && id.as_deref() != Some(profile.name()));
    let other_profiles = other_profiles.collect_vec();
    let propose_grouping = |profile: &ColumnProfile| groupings::propose_grouping(profile, &table, &item_missing_codes);
    let (groupings, mut alternative_groupings) = if requested_groups.is_empty() {
        let eligible_profiles =
            other_profiles.iter().filter(|profile| groupings::is_eligible(profile, &scales, stride));
        // In long data, a column may vary within a person.
        let is_constant = |grouping: &GroupingProposal| long.is_none() || table.find_column(&grouping.column).is_ok();
        groupings::select_groupings(
            eligible_profiles.filter_map(|profile| propose_grouping(profile)).filter(is_constant).collect(),
        )
    } else {
        let require_grouping =
            |profile: &&ColumnProfile| propose_grouping(profile).ok_or_else(|| describe_unusable_grouping(profile));
        (requested_groups.iter().map(require_grouping).try_collect()?, Vec::new())
    };

    let is_grouping = |profile: &ColumnProfile, groupings: &[GroupingProposal]| {
        groupings.iter().any(|grouping| grouping.column == profile.name())
    };
    used_indices
        .extend(other_profiles.iter().filter(|profile| is_grouping(profile, &groupings)).map(|profile| profile.index));
    validate_unique_names(&profiles, &used_indices)?;
    let mut unused_profiles =
        other_profiles.into_iter().filter(|profile| !used_indices.contains(&profile.index)).collect_vec();
    let mut survey = survey::propose_survey(&unused_profiles, &table, declared_weight.as_deref(), &mut notes);
    // With population weights, the largest of many groups would determine the pooled parameters.
    survey.options.equal_groups =
        survey.options.weights.is_some() && groupings.iter().any(GroupingProposal::has_many_groups);
    unused_profiles.retain(|profile| !survey.column_indices.contains(&profile.index));
    alternative_groupings.retain(|grouping| unused_profiles.iter().any(|profile| profile.name() == grouping.column));
    unused_profiles.retain(|profile| !is_grouping(profile, &alternative_groupings));
    let unused_columns = unused_profiles.into_iter().map(|profile| profile.name().to_owned()).collect();
    Ok(SpecProposal {
        column_names: table.column_names().into_iter().map(str::to_owned).collect(),
        person_count: table.row_numbers.len(),
        id: id.filter(|_| long.is_none()),
        survey: survey.options,
        scales: scale_proposals,
        unused_columns,
        filters,
        long,
        groupings,
        alternative_groupings,
        notes,
    })
}

/// The columns that match the `patterns` of a command-line `option`. A pattern may be a comma-separated list.
fn select_columns<'a>(
    option: &str,
    patterns: &[String],
    profiles: &'a [ColumnProfile<'a>],
) -> Result<Vec<&'a ColumnProfile<'a>>, String> {
    let column_names = profiles.iter().map(ColumnProfile::name).collect_vec();
    let split_pattern = |pattern: &String| match names::expand_pattern("column", pattern, &column_names) {
        Ok(_) => vec![pattern.clone()],
        Err(_) => pattern.split(',').map(|part| part.trim().to_owned()).collect(),
    };
    let columns =
        names::expand_patterns("column", &patterns.iter().flat_map(split_pattern).collect_vec(), &column_names);
    let columns = columns.map_err(|messages| format!("{option}: {}", messages.join(" ")))?;
    Ok(columns.into_iter().map(|(index, _)| &profiles[index]).collect())
}

/// Builds a scale that the user selected, regardless of its correlations.
fn build_selected_scale<'a>(
    name: &str,
    patterns: &[String],
    profiles: &'a [ColumnProfile<'a>],
    stride: usize,
    notes: &mut Vec<String>,
) -> Result<DetectedScale<'a>, String> {
    let columns = select_columns("--items", patterns, profiles)?;
    let items = pooling::infer_formats_jointly(&columns);
    let unusable_columns =
        columns.iter().filter(|profile| items.iter().all(|item| item.profile.index != profile.index));
    match unusable_columns.map(|profile| profile.name()).collect_vec() {
        unusable_columns if unusable_columns.is_empty() && items.len() >= 2 => {
            let sample = ScoreSample::new(&items, stride);
            Ok(DetectedScale::new(name.to_owned(), items, sample, stride, notes))
        }
        unusable_columns if unusable_columns.is_empty() => Err("--items: A scale needs two or more items.".to_owned()),
        unusable_columns => Err(format!(
            "--items: Expected 2 to {} response categories in {}. Omit these columns, or set `categories` in \
             the spec manually.",
            format::MAX_CATEGORIES,
            names::format_names(unusable_columns)
        )),
    }
}

fn describe_unusable_grouping(profile: &ColumnProfile) -> String {
    format!(
        "--groups: Column {} does not divide the persons into 2 to {} groups of at least {} each.",
        quote_text(profile.name()),
        data::limits::MAX_GROUPS,
        data::MIN_GROUP_SIZE
    )
}

/// Fails if a column in `used_indices` has a duplicate name, because a spec refers to columns by name.
fn validate_unique_names(profiles: &[ColumnProfile], used_indices: &HashSet<usize>) -> Result<(), String> {
    let by_name = profiles.iter().into_group_map_by(|profile| profile.name());
    let duplicates = by_name.into_iter().filter(|(_, duplicate_profiles)| {
        duplicate_profiles.len() > 1 && duplicate_profiles.iter().any(|profile| used_indices.contains(&profile.index))
    });
    let describe_duplicate = |(name, duplicate_profiles): (&str, Vec<&ColumnProfile>)| {
        format!(
            "Columns {} have the same name, {}.",
            duplicate_profiles.iter().map(|profile| profile.index + 1).join(", "),
            quote_text(name)
        )
    };
    match duplicates
        .sorted_by_key(|(_, duplicate_profiles)| duplicate_profiles[0].index)
        .take(20)
        .map(describe_duplicate)
        .join(" ")
    {
        message if message.is_empty() => Ok(()),
        message => Err(format!("{message} Give each column a unique name in the file.")),
    }
}
