//! Figures as SVG: small multiples with one legend.
//!
//! Each panel is drawn once. The HTML page arranges the panels responsively, and the SVG file arranges the same panels
//! in a fixed grid.

mod axis;
mod heat_map;
mod labels;
mod panel;
mod plot;
mod raster;
mod stage_graph;
mod style;

use std::fmt::Write;

pub use heat_map::draw_heat_map;
use itertools::Itertools;
use minijinja::value::Kwargs;
use minijinja::{Error, Value};
pub use raster::render_png;
pub use stage_graph::draw_stage_graph;

use self::labels::{CHARACTER_WIDTH, LINE_HEIGHT, draw_label, estimate_text_width};
use self::plot::{MarkType, Plot};
use self::style::{SeriesStyle, draw_band};
use super::text;
use crate::tables::Table;

/// The attributes of each `<svg>` element. Unlike CSS, presentation attributes work in every SVG converter.
const ROOT_ATTRIBUTES: &str = "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"#222\"";
/// The value of `font-family` in [`ROOT_ATTRIBUTES`].
const FONT_FAMILIES: &str = "Helvetica, Arial, sans-serif";
const LEGEND_SYMBOL_WIDTH: f64 = 34.0;
/// A line plot has markers if no curve has more points than this.
const MAX_MARKER_COUNT: usize = 15;

/// Drawn panels of equal width, their legend, and the plotted data.
pub struct Figure {
    panels: Vec<PanelDrawing>,
    legend: Vec<LegendEntry>,
    /// The number of panels in each row of the SVG file.
    panels_per_row: usize,
    pub data: Table,
}

/// A figure as one file.
pub struct SvgDocument {
    pub source: String,
    /// The width and the height.
    pub inches: [f64; 2],
}

struct PanelDrawing {
    width: f64,
    height: f64,
    /// SVG elements.
    body: String,
}

struct LegendEntry {
    /// The series' line and marker, as SVG elements.
    symbol: String,
    name: String,
}

impl Figure {
    /// Draws the figure for the `figure` filter. Returns `None` if no row has both coordinates.
    pub fn from_filter_arguments(rows: &Value, options: &Kwargs) -> Result<Option<Self>, Error> {
        Ok(Plot::new(rows, options)?.map(Self::from_plot))
    }

    fn from_plot(plot: Plot) -> Self {
        let max_curve_length =
            plot.points.iter().counts_by(|point| (point.panel, point.series, &point.curve)).into_values().max();
        let has_markers =
            plot.mark == MarkType::Point || (plot.mark == MarkType::Line && max_curve_length <= Some(MAX_MARKER_COUNT));
        let build_entry = |(index, name): (usize, &String)| {
            let style = SeriesStyle(index);
            let line = (plot.mark != MarkType::Point).then(|| style.draw_line(&format!("M0 7H{LEGEND_SYMBOL_WIDTH}")));
            let marker = has_markers.then(|| style.draw_markers([(LEGEND_SYMBOL_WIDTH / 2.0, 7.0)].into_iter()));
            LegendEntry { symbol: line.into_iter().chain(marker).collect(), name: name.clone() }
        };
        let is_in_legend = |(index, name): &(usize, &String)| {
            !name.is_empty() && plot.points.iter().any(|point| point.series == *index)
        };
        let build_band_entry = |(index, (name, _)): (usize, &(String, f64))| LegendEntry {
            symbol: draw_band(index, &format!("M12 0h{}v14H12", LEGEND_SYMBOL_WIDTH - 12.0)),
            name: name.clone(),
        };
        let series_entries = plot.series.iter().enumerate().filter(is_in_legend).map(build_entry);
        Self {
            panels: panel::draw_panels(&plot, has_markers),
            legend: series_entries.chain(plot.bands.iter().enumerate().map(build_band_entry)).collect(),
            panels_per_row: plot.panels_per_row.unwrap_or(if plot.panels.len() == 4 { 2 } else { 3 }).max(1),
            data: plot.data,
        }
    }

    /// The SVG elements of the legend and the panels in a fixed grid, with the grid's width and height.
    fn arrange_panels(&self) -> (String, [f64; 2]) {
        let width = self.panels[0].width * self.panels_per_row.min(self.panels.len()) as f64;
        let mut body = String::new();
        let (mut x, mut y, mut legend_row_height) = (8.0, 6.0, 0.0_f64);
        for LegendEntry { symbol, name } in &self.legend {
            let lines = text::wrap_lines(name, ((width - LEGEND_SYMBOL_WIDTH - 24.0) / CHARACTER_WIDTH) as usize);
            let entry_width = LEGEND_SYMBOL_WIDTH + 18.0 + estimate_text_width(&lines);
            if x > 8.0 && x + entry_width > width {
                (x, y, legend_row_height) = (8.0, y + legend_row_height, 0.0);
            }
            let label = draw_label(LEGEND_SYMBOL_WIDTH + 4.0, 11.0, "", &lines);
            writeln!(body, "<g transform=\"translate({x},{y})\">{symbol}{label}</g>").expect("writing to memory");
            x += entry_width;
            legend_row_height = legend_row_height.max(lines.len() as f64 * LINE_HEIGHT + 4.0);
        }
        y += legend_row_height;
        for row in self.panels.chunks(self.panels_per_row) {
            for (column, panel) in row.iter().enumerate() {
                let x = column as f64 * panel.width;
                writeln!(body, "<g transform=\"translate({x},{y})\">{}</g>", panel.body).expect("writing to memory");
            }
            y += row.iter().map(|panel| panel.height).fold(0.0, f64::max);
        }
        (body, [width, y])
    }

    /// Arranges the panels as a standalone SVG document.
    pub fn to_svg(&self, description: &str) -> SvgDocument {
        let (body, size @ [width, height]) = self.arrange_panels();
        let source = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             {ROOT_ATTRIBUTES} role=\"img\">\n<title>{}</title>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{body}</svg>\n",
            text::escape_xml(description)
        );
        SvgDocument { source, inches: size.map(|length| length / f64::from(raster::PIXELS_PER_INCH)) }
    }

    /// A `<figure>` with a separate `<svg>` element for each panel.
    pub fn to_html(&self, id: &str, caption: &str, description: &str) -> String {
        let mut html = format!("<figure id=\"{id}\">");
        if !self.legend.is_empty() {
            let format_entry = |LegendEntry { symbol, name }: &LegendEntry| {
                format!(
                    "<li><svg width=\"{LEGEND_SYMBOL_WIDTH}\" height=\"14\" aria-hidden=\"true\">{symbol}</svg>{}</li>",
                    text::escape_xml(name)
                )
            };
            html += &format!("<ul class=\"legend\">{}</ul>", self.legend.iter().map(format_entry).collect::<String>());
        }
        let class = if self.panels[0].width > panel::PANEL_WIDTH { "scroll" } else { "panels" };
        writeln!(html, "<div class=\"{class}\" role=\"img\" aria-label=\"{}\">", text::escape_xml(description))
            .expect("writing to memory");
        for PanelDrawing { width, height, body } in &self.panels {
            writeln!(html, "<svg width=\"{width}\" viewBox=\"0 0 {width} {height}\" {ROOT_ATTRIBUTES}>{body}</svg>")
                .expect("writing to memory");
        }
        html + &format!("</div><figcaption>{caption}</figcaption></figure>\n")
    }
}

/// Rounds to a tenth of a pixel, and converts negative zero to zero.
fn round_coordinate(value: f64) -> f64 {
    (value * 10.0).round() / 10.0 + 0.0
}
