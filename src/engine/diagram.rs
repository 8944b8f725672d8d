//! Formats a stage graph for Graphviz or Mermaid.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use petgraph::dot::{Config, Dot, RankDir};
use petgraph::graph::{DiGraph, NodeIndex};

use super::{StageGraph, StageId};

/// A graph with one node for each family of stages, and edges in the direction of data flow.
pub struct GraphDiagram(DiGraph<String, &'static str>);

impl GraphDiagram {
    /// Creates the diagram of `targets` and their transitive inputs.
    pub fn new(graph: &StageGraph, targets: &[StageId]) -> Self {
        let mut diagram = DiGraph::new();
        let mut node_by_stage: HashMap<StageId, NodeIndex> = HashMap::new();
        for family in graph.group_into_families(targets) {
            let suffix = if family.len() > 1 { format!(" ({} stages)", family.len()) } else { String::new() };
            let node = diagram.add_node(format!("{}{suffix}", graph[family[0]]));
            node_by_stage.extend(family.into_iter().map(|id| (id, node)));
        }
        let mut edges = BTreeSet::new();
        for (&id, &target) in &node_by_stage {
            edges.extend(graph[id].inputs.iter().map(|input| (node_by_stage[input], target)));
        }
        diagram.extend_with_edges(edges);
        Self(diagram)
    }

    pub fn to_dot(&self) -> String {
        let config = [Config::EdgeNoLabel, Config::RankDir(RankDir::LR)];
        Dot::with_attr_getters(&self.0, &config, &|_, _| String::new(), &|_, _| "shape = box ".into()).to_string()
    }

    pub fn to_mermaid(&self) -> String {
        let nodes = self.0.node_indices();
        let nodes = nodes.map(|node| format!("    s{}[\"{}\"]\n", node.index(), escape_mermaid_label(&self.0[node])));
        let edges = self.0.raw_edges().iter();
        let edges = edges.map(|edge| format!("    s{} --> s{}\n", edge.source().index(), edge.target().index()));
        format!("flowchart LR\n{}", nodes.chain(edges).join(""))
    }
}

/// Mermaid interprets HTML and Markdown in labels, so special characters are replaced with entity codes.
fn escape_mermaid_label(label: &str) -> String {
    let escape_character = |character: char| {
        let is_safe = character.is_alphanumeric() || " _.,:/()-".contains(character);
        if is_safe { character.to_string() } else { format!("#{};", u32::from(character)) }
    };
    label.chars().map(escape_character).collect()
}
