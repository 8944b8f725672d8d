//! Draws the graph of stages from left to right.

use std::collections::HashSet;

use itertools::Itertools;

use super::labels::{ANCHOR_MIDDLE, LINE_HEIGHT, draw_label, estimate_text_width, fit_text};
use super::{Figure, PanelDrawing};
use crate::report::StageNode;
use crate::tables::{Cell, ColumnType, TableBuilder};

const COLUMN_SPACING: f64 = 40.0;

#[derive(Clone, Copy, Default)]
struct NodePosition {
    left: f64,
    right: f64,
    center_y: f64,
}

/// Draws one column of boxes for each kind of stage, with the edges of the graph's transitive reduction. Returns
/// `None` if `stages` is empty.
pub fn draw_stage_graph(stages: &[StageNode]) -> Option<Figure> {
    let ancestors = (0..stages.len()).map(|stage| collect_ancestors(stages, stage)).collect_vec();
    let list_stages = |kind: &str| stages.iter().positions(|stage| stage.kind == kind).collect_vec();
    // A stage has more ancestors than any of its inputs, so this key sorts the columns topologically.
    let count_max_ancestors = |kind: &&str| list_stages(kind).into_iter().map(|stage| ancestors[stage].len()).max();
    let kinds =
        stages.iter().map(|stage| stage.kind.as_str()).unique().sorted_by_key(count_max_ancestors).collect_vec();
    let labels = stages.iter().map(|stage| fit_text(&stage.label, 130.0, 3)).collect_vec();
    let box_heights = labels.iter().map(|lines| lines.len() as f64 * LINE_HEIGHT + 8.0).collect_vec();
    let compute_column_height =
        |kind: &str| list_stages(kind).into_iter().map(|stage| box_heights[stage] + 8.0).sum::<f64>();
    let height = kinds.iter().map(|kind| compute_column_height(kind)).reduce(f64::max)?;

    let mut positions = vec![NodePosition::default(); stages.len()];
    let (mut boxes, mut x) = (String::new(), 4.0);
    for kind in kinds {
        let heading = [kind.to_owned()];
        let label_widths = list_stages(kind).into_iter().map(|stage| estimate_text_width(&labels[stage]));
        let width = label_widths.fold(estimate_text_width(&heading), f64::max) + 20.0;
        boxes += &draw_label(x + width / 2.0, 16.0, " font-weight=\"bold\"", &heading);
        let mut y = 28.0 + (height - compute_column_height(kind)) / 2.0;
        for stage in list_stages(kind) {
            let box_height = box_heights[stage];
            boxes += &format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{box_height}\" rx=\"4\" fill=\"#eef5fa\" stroke=\"#0072b2\"/>"
            );
            boxes += &draw_label(x + width / 2.0, y + 15.0, "", &labels[stage]);
            positions[stage] = NodePosition { left: x, right: x + width, center_y: y + box_height / 2.0 };
            y += box_height + 8.0;
        }
        x += width + COLUMN_SPACING;
    }

    let mut edges = String::new();
    let mut data = TableBuilder::new(["kind", "stage", "reads"].map(|name| (name, ColumnType::Text)));
    for (stage, &target) in stages.iter().zip(&positions) {
        let inputs = stage.inputs.iter().copied().filter(|&input| input < stages.len());
        let is_implied = |input: usize| inputs.clone().any(|other| other != input && ancestors[other].contains(&input));
        edges.extend(
            inputs.clone().filter(|&input| !is_implied(input)).map(|input| draw_edge(positions[input], target)),
        );
        let input_names = inputs.map(|input| format!("{} {}", stages[input].kind, stages[input].label)).join("; ");
        data.push([&stage.kind, &stage.label, &input_names].map(Cell::from));
    }
    let body = format!("<path d=\"{edges}\" fill=\"none\" stroke=\"#aaa\"/><g{ANCHOR_MIDDLE}>{boxes}</g>");
    let drawing = PanelDrawing { width: x - COLUMN_SPACING + 4.0, height: height + 28.0, body };
    Some(Figure { panels: vec![drawing], legend: Vec::new(), panels_per_row: 1, data: data.finish() })
}

/// A Bézier curve to the left side of `target`. It starts on the left side of `source` unless that is further left.
fn draw_edge(source: NodePosition, target: NodePosition) -> String {
    let (start_x, control_x) = if source.left < target.left {
        (source.right, (source.right + target.left) / 2.0)
    } else {
        (source.left, target.left - COLUMN_SPACING / 2.0)
    };
    let (start_y, end_x, end_y) = (source.center_y, target.left, target.center_y);
    format!("M{start_x} {start_y}C{control_x} {start_y} {control_x} {end_y} {end_x} {end_y}")
}

fn collect_ancestors(stages: &[StageNode], stage: usize) -> HashSet<usize> {
    let (mut ancestors, mut stack) = (HashSet::new(), vec![stage]);
    while let Some(stage) = stack.pop() {
        let inputs = stages.get(stage).into_iter().flat_map(|stage| &stage.inputs);
        stack.extend(inputs.filter(|&&input| ancestors.insert(input)));
    }
    ancestors
}
