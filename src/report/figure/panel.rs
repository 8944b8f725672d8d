//! Draws the axes and series of each panel.

use itertools::Itertools;

use super::axis::{LinearAxis, TickPlacement};
use super::labels::{ANCHOR_END, ANCHOR_MIDDLE, LINE_HEIGHT, draw_label, estimate_text_width, fit_text};
use super::plot::{MarkType, Plot, PlotPoint};
use super::style::{SeriesStyle, draw_band, draw_reference_lines};
use super::{PanelDrawing, round_coordinate};

/// The width of a small phone screen, so that a panel's text is never scaled down much.
pub const PANEL_WIDTH: f64 = 320.0;
const PLOT_RIGHT: f64 = PANEL_WIDTH - 16.0;
const PLOT_HEIGHT: f64 = 176.0;
const MAX_CATEGORY_LABEL_WIDTH: f64 = 124.0;

/// Draws every panel of `plot`, in the order of [`Plot::panels`].
pub fn draw_panels(plot: &Plot, has_markers: bool) -> Vec<PanelDrawing> {
    let titles = plot.panels.iter().map(|panel| fit_text(&panel.title, PANEL_WIDTH - 56.0, 4)).collect_vec();
    let title_line_count = titles.iter().map(|lines| lines.iter().filter(|line| !line.is_empty()).count()).max();
    let top = 12.0 + title_line_count.unwrap_or(0) as f64 * LINE_HEIGHT;
    let points_by_panel = plot.points.iter().into_group_map_by(|point| point.panel);
    let mut drawings: Vec<(usize, PanelDrawing)> = Vec::new();
    for measure in plot.panels.iter().map(|panel| &panel.measure).unique() {
        let has_measure = |panel: usize| &plot.panels[panel].measure == measure;
        let points = plot.points.iter().filter(|point| has_measure(point.panel)).collect_vec();
        let layout = PanelLayout::new(plot, &points, measure, top);
        let (axes, height) = layout.draw_axes();
        for panel in (0..plot.panels.len()).filter(|&panel| has_measure(panel)) {
            let attributes = format!("{ANCHOR_MIDDLE} font-weight=\"bold\"");
            let title = draw_label(PANEL_WIDTH / 2.0 + 10.0, 16.0, &attributes, &titles[panel]);
            let body = title + &axes + &layout.draw_series(&points_by_panel[&panel], has_markers);
            drawings.push((panel, PanelDrawing { width: PANEL_WIDTH, height, body }));
        }
    }
    drawings.into_iter().sorted_by_key(|(panel, _)| *panel).map(|(_, drawing)| drawing).collect()
}

/// The axes and plot area that the panels of one measure share.
struct PanelLayout<'a> {
    plot: &'a Plot,
    x_axis: LinearAxis,
    /// `None` if the y axis is categorical.
    y_axis: Option<LinearAxis>,
    /// The wrapped label of each y category.
    category_labels: Vec<Vec<String>>,
    /// The series that are offset vertically within a category's row, so that their points do not overlap.
    dodged_series: Vec<usize>,
    x_label: &'a str,
    y_label: Vec<String>,
    left: f64,
    top: f64,
    bottom: f64,
}

impl<'a> PanelLayout<'a> {
    fn new(plot: &'a Plot, points: &[&PlotPoint], measure: &'a str, top: f64) -> Self {
        let x_values = points.iter().flat_map(|point| [Some(point.x), point.x_end]).flatten();
        let list_bounds = |point: &&PlotPoint| {
            [point.interval.map(|bounds| bounds.0), point.interval.map(|bounds| bounds.1), point.cutoff]
        };
        let constants = plot.reference_lines.iter().chain(&plot.included_values).copied();
        let extra_values = points.iter().flat_map(list_bounds).flatten().chain(constants);
        let select_value_label = |default: &'a str| if measure.is_empty() { default } else { measure };
        let select_placement =
            |is_discrete| if is_discrete { TickPlacement::DataValues } else { TickPlacement::RoundNumbers };

        if plot.y_categories.is_empty() {
            let is_bar_chart = plot.mark == MarkType::Bar;
            let y_values = points.iter().map(|point| point.y).chain(extra_values).chain(is_bar_chart.then_some(0.0));
            let (x_axis, y_axis) = if plot.has_diagonal {
                let build_common_axis =
                    || LinearAxis::new(x_values.clone().chain(y_values.clone()), TickPlacement::RoundNumbers, 5);
                (build_common_axis(), build_common_axis())
            } else {
                let x_axis = LinearAxis::new(x_values, select_placement(!is_bar_chart), 6);
                (x_axis, LinearAxis::new(y_values, TickPlacement::RoundNumbers, 6))
            };
            let y_label = fit_text(select_value_label(&plot.y_label), PLOT_HEIGHT + 10.0, 3);
            let tick_width = estimate_text_width(&y_axis.ticks.iter().map(|(_, label)| label.clone()).collect_vec());
            return Self {
                plot,
                x_axis,
                y_axis: Some(y_axis),
                category_labels: Vec::new(),
                dodged_series: Vec::new(),
                x_label: &plot.x_label,
                left: 14.0 + y_label.len() as f64 * LINE_HEIGHT + tick_width.max(21.0),
                y_label,
                top,
                bottom: top + PLOT_HEIGHT,
            };
        }

        let category_labels =
            plot.y_categories.iter().map(|name| fit_text(name, MAX_CATEGORY_LABEL_WIDTH, 3)).collect_vec();
        let needs_dodging = points.iter().map(|point| (point.panel, point.y as usize, point.series)).all_unique()
            && !points.iter().map(|point| (point.panel, point.y as usize)).all_unique();
        let dodged_series =
            if needs_dodging { points.iter().map(|point| point.series).sorted().dedup().collect() } else { Vec::new() };
        let max_line_count = category_labels.iter().map(Vec::len).max().unwrap_or(1);
        let row_height = (max_line_count as f64 * LINE_HEIGHT + 2.0).max(dodged_series.len() as f64 * 6.0 + 6.0);
        let left = 18.0 + category_labels.iter().map(|lines| estimate_text_width(lines)).fold(14.0, f64::max);
        let placement = select_placement(x_values.clone().all(|x| x >= 1.0 && x.fract() == 0.0));
        Self {
            plot,
            x_axis: LinearAxis::new(x_values.chain(extra_values), placement, if left > 90.0 { 4 } else { 5 }),
            y_axis: None,
            bottom: top + row_height * category_labels.len() as f64,
            category_labels,
            dodged_series,
            x_label: select_value_label(&plot.x_label),
            y_label: Vec::new(),
            left,
            top,
        }
    }

    fn to_pixel_x(&self, value: f64) -> f64 {
        self.x_axis.to_pixel(value, self.left, PLOT_RIGHT)
    }

    fn to_pixel_y(&self, value: f64) -> f64 {
        match &self.y_axis {
            Some(axis) => axis.to_pixel(value, self.bottom, self.top),
            None => round_coordinate(self.top + (value + 0.5) * self.category_row_height()),
        }
    }

    fn category_row_height(&self) -> f64 {
        (self.bottom - self.top) / self.category_labels.len() as f64
    }

    /// Draws the grid, tick labels, axis labels and reference lines. Also returns the height of the panel.
    fn draw_axes(&self) -> (String, f64) {
        let Self { left, top, bottom, .. } = *self;
        let trace_vertical = |value: f64| format!("M{} {top}V{bottom}", self.to_pixel_x(value));
        let trace_horizontal = |value: f64| format!("M{left} {}H{PLOT_RIGHT}", self.to_pixel_y(value));
        let (mut grid, mut x_labels, mut y_labels) = (String::new(), String::new(), String::new());
        let mut previous_label_end = 0.0;
        for (value, label) in &self.x_axis.ticks {
            grid += &trace_vertical(*value);
            let (lines, x) = (std::slice::from_ref(label), self.to_pixel_x(*value));
            let half_width = estimate_text_width(lines) / 2.0;
            if x - half_width >= previous_label_end && x + half_width <= PANEL_WIDTH {
                x_labels += &draw_label(x, bottom + 15.0, "", lines);
                previous_label_end = x + half_width + 2.0;
            }
        }
        let numeric_ticks =
            self.y_axis.iter().flat_map(|axis| &axis.ticks).map(|(value, label)| (*value, std::slice::from_ref(label)));
        let category_ticks = self.category_labels.iter().enumerate().map(|(row, lines)| (row as f64, &lines[..]));
        for (value, lines) in numeric_ticks.chain(category_ticks) {
            grid += &trace_horizontal(value);
            let baseline = self.to_pixel_y(value) + 4.0 - (lines.len() as f64 - 1.0) * LINE_HEIGHT / 2.0;
            y_labels += &draw_label(left - 5.0, baseline, "", lines);
        }
        let trace_reference =
            |&value: &f64| if self.y_axis.is_some() { trace_horizontal(value) } else { trace_vertical(value) };
        let mut reference_path: String = self.plot.reference_lines.iter().map(trace_reference).collect();
        if self.plot.has_diagonal {
            reference_path += &format!("M{left} {bottom}L{PLOT_RIGHT} {top}");
        }
        let x_label = fit_text(self.x_label, PLOT_RIGHT - left + 16.0, 3);
        x_labels += &draw_label((left + PLOT_RIGHT) / 2.0, bottom + 32.0, "", &x_label);
        let rotated_label = draw_label(-(top + bottom) / 2.0, 15.0, " transform=\"rotate(-90)\"", &self.y_label);
        let shade_band = |(index, (_, limit)): (usize, &(String, f64))| {
            draw_band(
                index,
                &format!(
                    "M{} {top}V{bottom}H{PLOT_RIGHT}V{top}",
                    self.to_pixel_x(*limit).clamp(left, PLOT_RIGHT.max(left))
                ),
            )
        };
        let bands: String = self.plot.bands.iter().enumerate().map(shade_band).collect();
        let body = format!(
            "{bands}<path d=\"{grid}\" stroke=\"#e8e8e8\"/><path d=\"M{left} {top}V{bottom}H{PLOT_RIGHT}\" fill=\"none\" stroke=\"#777\"/>\
             {}<g{ANCHOR_MIDDLE}>{x_labels}{rotated_label}</g><g{ANCHOR_END}>{y_labels}</g>",
            draw_reference_lines(&reference_path)
        );
        (body, bottom + 28.0 + x_label.len() as f64 * LINE_HEIGHT)
    }

    fn draw_series(&self, points: &[&PlotPoint], has_markers: bool) -> String {
        let compare_curves = |a: &&PlotPoint, b: &&PlotPoint| (a.series, &a.curve).cmp(&(b.series, &b.curve));
        let sorted =
            points.iter().copied().sorted_by(|a, b| compare_curves(a, b).then(a.x.total_cmp(&b.x))).collect_vec();
        let (mut background, mut foreground) = (String::new(), String::new());
        for curve in sorted.chunk_by(|a, b| compare_curves(a, b).is_eq()) {
            let style = SeriesStyle(curve[0].series);
            let dodge_index = self.dodged_series.iter().position(|&series| series == curve[0].series);
            let y_offset =
                dodge_index.map_or(0.0, |index| 6.0 * index as f64 - 3.0 * (self.dodged_series.len() - 1) as f64);
            let to_pixel =
                |point: &&PlotPoint| (self.to_pixel_x(point.x), round_coordinate(self.to_pixel_y(point.y) + y_offset));
            let intervals = curve.iter().filter_map(|point| Some((to_pixel(point), point.interval?)));
            match self.plot.mark {
                MarkType::Line if curve.len() > 1 => {
                    let lower_edge = intervals.clone().map(|((x, _), (lower, _))| (x, self.to_pixel_y(lower)));
                    let upper_edge = intervals.rev().map(|((x, _), (_, upper))| (x, self.to_pixel_y(upper)));
                    let band = trace_polyline(lower_edge.chain(upper_edge));
                    background.extend((!band.is_empty()).then(|| style.draw_area(&band)));
                    foreground += &style.draw_line(&trace_polyline(curve.iter().map(to_pixel)));
                }
                MarkType::Line | MarkType::Point => {
                    let trace_whisker = |((x, y), (lower, upper))| match self.y_axis {
                        Some(_) => format!("M{x} {}V{}", self.to_pixel_y(lower), self.to_pixel_y(upper)),
                        None => format!("M{} {y}H{}", self.to_pixel_x(lower), self.to_pixel_x(upper)),
                    };
                    background += &style.draw_whiskers(&intervals.map(trace_whisker).collect::<String>());
                }
                MarkType::Bar => {
                    let outline = self.trace_bars(curve);
                    background += &style.draw_area(&outline);
                    foreground += &style.draw_line(&outline);
                }
            }
            foreground.extend(has_markers.then(|| style.draw_markers(curve.iter().map(to_pixel))));
        }
        background + &self.draw_cutoffs(points) + &foreground + &self.draw_curve_labels(&sorted)
    }

    /// The outline of `bars`, which are sorted by `x`. Adjacent bars share one outline.
    fn trace_bars(&self, bars: &[&PlotPoint]) -> String {
        let get_right_edge = |bar: &PlotPoint| self.to_pixel_x(bar.x_end.unwrap_or(bar.x));
        let trace_adjacent = |bars: &[&PlotPoint]| {
            let steps = bars.iter().map(|bar| format!("V{}H{}", self.to_pixel_y(bar.y), get_right_edge(bar))).join("");
            let baseline = self.to_pixel_y(0.0);
            format!("M{} {baseline}{steps}V{baseline}", self.to_pixel_x(bars[0].x))
        };
        bars.chunk_by(|left, right| get_right_edge(left) == self.to_pixel_x(right.x)).map(trace_adjacent).collect()
    }

    fn draw_cutoffs(&self, points: &[&PlotPoint]) -> String {
        let trace_cutoff = |point: &&PlotPoint| {
            let cutoff = point.cutoff?;
            Some(match self.y_axis {
                Some(_) => {
                    format!("M{} {}h12", round_coordinate(self.to_pixel_x(point.x) - 6.0), self.to_pixel_y(cutoff))
                }
                None => {
                    let (x, y) = (self.to_pixel_x(cutoff), self.to_pixel_y(point.y - 0.5));
                    format!("M{x} {y}v{}", self.category_row_height())
                }
            })
        };
        draw_reference_lines(&points.iter().filter_map(trace_cutoff).unique().collect::<String>())
    }

    /// Labels each curve near its maximum. A label that would overlap an earlier one at every offset is omitted.
    fn draw_curve_labels(&self, points: &[&PlotPoint]) -> String {
        // The centre, baseline and half-width of each label.
        let mut drawn_labels: Vec<(f64, f64, f64)> = Vec::new();
        let mut svg = String::new();
        for name in points.iter().map(|point| &point.curve).filter(|name| !name.is_empty()).unique() {
            let curve = points.iter().filter(|point| &point.curve == name);
            let Some(maximum) = curve.max_by(|a, b| a.y.total_cmp(&b.y)) else { continue };
            let lines = fit_text(name, 90.0, 1);
            let half_width = estimate_text_width(&lines) / 2.0 + 2.0;
            // `clamp` would panic if long tick labels make the plot area narrower than the label.
            let x = self.to_pixel_x(maximum.x).max(self.left + half_width).min(PLOT_RIGHT - half_width);
            let is_unoccupied = |y: &f64| {
                drawn_labels.iter().all(|(other_x, other_y, other_half_width)| {
                    (x - other_x).abs() >= half_width + other_half_width || (y - other_y).abs() >= LINE_HEIGHT
                })
            };
            let candidates = [-4.0, 14.0, -18.0, 28.0].map(|offset| self.to_pixel_y(maximum.y) + offset);
            if let Some(y) = candidates.into_iter().filter(|y| (self.top..self.bottom).contains(y)).find(is_unoccupied)
            {
                svg += &draw_label(x, y, ANCHOR_MIDDLE, &lines);
                drawn_labels.push((x, y, half_width));
            }
        }
        svg
    }
}

/// SVG path data through `points`.
fn trace_polyline(points: impl Iterator<Item = (f64, f64)>) -> String {
    points.enumerate().map(|(index, (x, y))| format!("{}{x} {y}", if index == 0 { 'M' } else { ' ' })).collect()
}
