//! `difstudy plan` and `difstudy graph`, which compute no stage and write no file.

use std::io::{self, Write};

use clap::{Args, ValueEnum};
use itertools::Itertools;

use super::arguments::{OutputArgs, SpecArgs};
use super::error::CliResult;
use super::format_count;
use super::study_outputs::collect_targets;
use crate::engine::{Engine, GraphDiagram, RunHistory, RunOutcome, StageGraph, StageId, StageState, StaleCause};

/// List the stages that a run would compute, and why they are stale
#[derive(Args)]
#[command(after_help = "\
A stage marked `check` has a stale input. It is reused if the recomputed result of that input is unchanged.

Example:
  difstudy plan study.yaml --set tests.lr.adjust=holm")]
pub(super) struct PlanCommand {
    #[command(flatten)]
    specs: SpecArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl PlanCommand {
    pub fn execute(self) -> CliResult {
        let (plan, engine) = (self.specs.build_plan()?, Engine::new(self.output.open_cache()));
        let (graph, targets) = (&plan.graph, collect_targets(&plan));
        let dry_run = engine.find_stale_stages(graph, &targets);
        for planned in &plan.studies {
            print_stdout!("{}", planned.study.name);
            let history = RunHistory::from_cache(engine.cache(), &planned.study.name);
            for family in graph.group_into_families(&planned.target_stages) {
                print_stdout!("  {}", describe_family(graph, &family, &dry_run, &history));
            }
        }
        let stages = graph.collect_upstream(&targets);
        let stale_count = stages.iter().filter(|&&id| dry_run.state(id) == StageState::Stale).count();
        print_stdout!("Stages: {stale_count} stale, {} cached", stages.len() - stale_count);
        Ok(())
    }
}

/// Formats the action (`cached`, `check` or `run`), the name and the stale causes of `family`.
fn describe_family(graph: &StageGraph, family: &[StageId], dry_run: &RunOutcome, history: &RunHistory) -> String {
    let is_stale = |id: &StageId| dry_run.state(*id) == StageState::Stale;
    let stale_stages = family.iter().copied().filter(is_stale).collect_vec();
    let (stage, family_size) = (&graph[family[0]], format_count(family.len(), "stage"));
    let name = match stale_stages.len() {
        _ if family.len() == 1 => stage.to_string(),
        stale_count if stale_count == 0 || stale_count == family.len() => format!("{stage} ({family_size})"),
        stale_count => format!("{stage} ({stale_count} of {family_size})"),
    };
    if stale_stages.is_empty() {
        return format!("cached  {name}");
    }
    let causes = history.find_stale_causes(graph, family);
    let may_be_reused = matches!(causes[..], [StaleCause::InputsChanged { .. }])
        && stale_stages.iter().all(|&id| graph[id].inputs.iter().any(is_stale));
    format!("{:6}  {name}: {}", if may_be_reused { "check" } else { "run" }, causes.iter().join("; "))
}

/// Print the stage graph for Graphviz or Mermaid
#[derive(Args)]
#[command(after_help = "Example:\n  difstudy graph study.yaml | dot -Tsvg > graph.svg")]
pub(super) struct GraphCommand {
    #[command(flatten)]
    specs: SpecArgs,
    /// The output format
    #[arg(long, value_enum, default_value = "dot")]
    format: DiagramFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum DiagramFormat {
    Dot,
    Mermaid,
}

impl GraphCommand {
    pub fn execute(self) -> CliResult {
        let plan = self.specs.build_plan()?;
        let diagram = GraphDiagram::new(&plan.graph, &collect_targets(&plan));
        let text = match self.format {
            DiagramFormat::Dot => diagram.to_dot(),
            DiagramFormat::Mermaid => diagram.to_mermaid(),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}
