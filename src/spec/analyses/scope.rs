//! Determines the data sources and groupings on which an entry of `tests`, `effects` or `invariance` runs.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::names::{self, quote_text};
use crate::spec::errors::SpecResult;
use crate::spec::loader::SpecLoader;
use crate::spec::node::SpecNode;
use crate::spec::resolved::{ResolvedEntry, serialize_options};
use crate::spec::sources::resolve_source_name;
use crate::spec::{AnalysisScope, DataSource, Study};

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(super) struct ScopeFilter {
    /// The data sources to analyse. The default is all compatible sources.
    data: Vec<String>,
    /// The groupings to analyse. The default is all compatible groupings.
    groups: Vec<String>,
}

/// Why an entry does not run on a data source and grouping.
#[derive(Clone, Copy)]
pub(super) enum ExclusionReason {
    NotListed,
    SingleGroup,
    ContinuousCovariate,
    NoResponses,
    ContinuousScores,
    NotSample,
    NoStatistics,
    NotParameterSource,
    NotSimulation,
    EffectOnSimulation,
    OutsideTestScope,
}

impl ExclusionReason {
    fn description(self) -> &'static str {
        match self {
            Self::NotListed => "`groups` does not list this grouping",
            Self::SingleGroup => "the source has no `groups` to compare",
            Self::ContinuousCovariate => "the entry needs groups, but the variable is continuous; give it a `cut`",
            Self::NoResponses => "the source has no responses",
            Self::ContinuousScores => "the source has continuous scores, to which only `invariance` applies",
            Self::NotSample => "`invariance` needs a sample; for a simulation, select one `replication` with `from:`",
            Self::NoStatistics => "the source has no `statistics`",
            Self::NotParameterSource => {
                "`reported` needs a source of `parameters` with `statistics`, or a simulation and a `file`"
            }
            Self::NotSimulation => "the `file` of `reported` is for a simulation",
            Self::EffectOnSimulation => "effects do not run on simulations; select one `replication` with `from:`",
            Self::OutsideTestScope => "the effect's test does not run on this source and grouping",
        }
    }
}

/// Returns why an entry cannot run, given a data source's name, the source and a grouping's name.
type FindIncompatibility<'a> = &'a dyn Fn(&str, &DataSource, &str) -> Option<ExclusionReason>;

/// The compatible sources and groupings among those that the [`ScopeFilter`] in `node` selects.
///
/// Fails if there are none, or if a source or grouping that the filter lists has no compatible pair.
pub(super) fn resolve_scope(
    loader: &SpecLoader,
    study: &Study,
    node: &SpecNode,
    find_incompatibility: FindIncompatibility,
) -> SpecResult<AnalysisScope> {
    let ScopeFilter { groups: listed_groupings, .. } = node.deserialize_subset()?;
    let mut listed_sources = Vec::new();
    for name_node in node.child_or_null("data").elements() {
        listed_sources.extend(resolve_source_name(loader, name_node)?);
    }
    if listed_sources.is_empty() && !loader.is_data_valid() {
        return Ok(AnalysisScope::new());
    }
    let mut candidates = Vec::new();
    for (name, source) in
        study.data.iter().filter(|(name, _)| listed_sources.is_empty() || listed_sources.contains(name))
    {
        candidates.extend(source.grouping_names().into_iter().map(|grouping| (name, source, grouping)));
    }
    let valid_groupings = candidates.iter().map(|&(.., grouping)| grouping).unique().collect_vec();
    for (grouping, node) in listed_groupings.iter().zip(node.child_or_self("groups").elements()) {
        if !valid_groupings.contains(&grouping.as_str()) {
            return Err(node.to_error(names::describe_unknown_name("grouping", grouping, &valid_groupings)));
        }
    }

    let is_listed_grouping = |grouping: &str| listed_groupings.iter().any(|listed| listed == grouping);
    let (mut scope, mut exclusions) = (AnalysisScope::new(), Vec::new());
    for (source_name, source, grouping) in candidates {
        if !listed_groupings.is_empty() && !is_listed_grouping(grouping) {
            exclusions.push((source_name, grouping, ExclusionReason::NotListed));
            continue;
        }
        let single_group = (source.group_labels(grouping).len() == 1).then_some(ExclusionReason::SingleGroup);
        match single_group.or_else(|| find_incompatibility(source_name, source, grouping)) {
            None => scope.push((source_name.clone(), grouping.to_owned())),
            // An incompatibility is a more informative error than `NotListed`.
            Some(reason) => exclusions.insert(0, (source_name, grouping, reason)),
        }
    }
    let violation = exclusions.into_iter().find(|&(source_name, grouping, _)| {
        scope.is_empty()
            || (listed_sources.contains(source_name) && scope.iter().all(|(included, _)| included != source_name))
            || (is_listed_grouping(grouping) && scope.iter().all(|(_, included)| included != grouping))
    });
    let Some((source_name, grouping, reason)) = violation else { return Ok(scope) };
    let (source_name, grouping) = (quote_text(source_name), quote_text(grouping));
    Err(node.to_error(format!("This entry cannot run on {source_name} by {grouping}: {}.", reason.description())))
}

/// The keys `data` and `groups` of `scope` in the resolved spec.
pub(super) fn serialize_scope(scope: &AnalysisScope) -> ResolvedEntry {
    serialize_options(&ScopeFilter {
        data: scope.iter().map(|(source_name, _)| source_name).unique().cloned().collect(),
        groups: scope.iter().map(|(_, grouping)| grouping).unique().cloned().collect(),
    })
}
