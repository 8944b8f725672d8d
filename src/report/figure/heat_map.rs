//! A heat map: one cell for each pair of a row and a column label, coloured by a signed value.

use std::fmt::Write;

use indexmap::IndexSet;
use minijinja::value::Kwargs;
use minijinja::{Error, Value};

use super::labels::{ANCHOR_END, ANCHOR_MIDDLE, draw_label, estimate_text_width, fit_text};
use super::plot::build_data_table;
use super::{Figure, LEGEND_SYMBOL_WIDTH, LegendEntry, PanelDrawing, panel};
use crate::report::numbers::{format_fixed, to_number};
use crate::report::rows::{get_cell, to_list};
use crate::report::template_error;
use crate::report::text::to_plain_text;

const CELL_WIDTH: f64 = 24.0;
const CELL_HEIGHT: f64 = 13.0;
const MAX_LABEL_WIDTH: f64 = 150.0;

/// The colours of the negative and of the positive limit, from Okabe and Ito's (2008) palette.
const LIMIT_COLOURS: [[f64; 3]; 2] = [[213.0, 94.0, 0.0], [0.0, 114.0, 178.0]];

/// The colour of `fraction` of the limit, between white and the limit's colour.
fn compute_colour(fraction: f64) -> String {
    let channels =
        LIMIT_COLOURS[usize::from(fraction > 0.0)].map(|limit| 255.0 + fraction.abs().min(1.0) * (limit - 255.0));
    format!("#{:02x}{:02x}{:02x}", channels[0] as u8, channels[1] as u8, channels[2] as u8)
}

fn draw_cell(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!("<path d=\"M{x} {y}h{width}v{height}h-{width}z\" fill=\"{colour}\"/>")
}

/// Draws the figure for the `heat_map` filter. Returns `None` if no row has a value.
pub fn draw_heat_map(rows: &Value, options: &Kwargs) -> Result<Option<Figure>, Error> {
    let columns: [&str; 3] = [options.get("x")?, options.get("y")?, options.get("value")?];
    let (mark_column, limit): (Option<&str>, f64) = (options.get("mark")?, options.get("limit")?);
    options.assert_all_used()?;
    if !(limit > 0.0 && limit.is_finite()) {
        return Err(template_error("`limit` must be above 0"));
    }
    let (mut labels, mut cells, mut used_rows) = ([IndexSet::new(), IndexSet::new()], Vec::new(), Vec::new());
    for row in to_list(rows)? {
        let Some(value) = to_number(&get_cell(&row, columns[2])?)? else { continue };
        let x = labels[0].insert_full(to_plain_text(&get_cell(&row, columns[0])?)?).0;
        let y = labels[1].insert_full(to_plain_text(&get_cell(&row, columns[1])?)?).0;
        let is_marked =
            mark_column.map(|column| get_cell(&row, column)).transpose()?.is_some_and(|mark| mark.is_true());
        cells.push((x as f64, y as f64, value, is_marked));
        used_rows.push(row);
    }
    if cells.is_empty() {
        return Ok(None);
    }

    let [x_labels, y_labels] =
        labels.map(|labels| labels.iter().map(|label| fit_text(label, MAX_LABEL_WIDTH, 1)).collect::<Vec<_>>());
    let [top, left] = [&x_labels, &y_labels].map(|labels| estimate_text_width(&labels.concat()) + 10.0);
    let (grid_width, grid_height) = (x_labels.len() as f64 * CELL_WIDTH, y_labels.len() as f64 * CELL_HEIGHT);
    // The grey background shows through where there is no value.
    let mut body = draw_cell(left, top, grid_width, grid_height, "#bbb");
    for (x, y, value, is_marked) in cells {
        let (x, y) = (left + x * CELL_WIDTH, top + y * CELL_HEIGHT);
        body += &draw_cell(x + 0.25, y + 0.25, CELL_WIDTH - 0.5, CELL_HEIGHT - 0.5, &compute_colour(value / limit));
        if is_marked {
            // The sign keeps the direction readable in greyscale.
            let sign = [if value > 0.0 { "+" } else { "−" }.to_owned()];
            body += &draw_label(
                x + CELL_WIDTH / 2.0,
                y + 10.5,
                &format!("{ANCHOR_MIDDLE} font-weight=\"bold\" fill=\"#000\""),
                &sign,
            );
        }
    }
    for (index, label) in x_labels.iter().enumerate() {
        let (x, y) = (left + (index as f64 + 0.5) * CELL_WIDTH + 4.0, top - 4.0);
        write!(body, "<g transform=\"translate({x},{y}) rotate(-90)\">{}</g>", draw_label(0.0, 0.0, "", label))
            .expect("writing to memory");
    }
    for (index, label) in y_labels.iter().enumerate() {
        body += &draw_label(
            left - 4.0,
            top + index as f64 * CELL_HEIGHT + 10.5,
            &format!("{ANCHOR_END} font-size=\"11\""),
            label,
        );
    }

    let create_entry = |fraction: f64| LegendEntry {
        symbol: draw_cell(0.0, 0.0, LEGEND_SYMBOL_WIDTH, 14.0, &compute_colour(fraction)),
        name: format_fixed(fraction * limit, 2),
    };
    let width = (left + grid_width + 8.0).max(panel::PANEL_WIDTH + 1.0);
    let data_columns: Vec<&str> = columns.into_iter().chain(mark_column).collect::<IndexSet<_>>().into_iter().collect();
    Ok(Some(Figure {
        panels: vec![PanelDrawing { width, height: top + grid_height + 4.0, body }],
        legend: [-1.0, -0.5, 0.5, 1.0].map(create_entry).into(),
        panels_per_row: 1,
        data: build_data_table(&used_rows, &data_columns)?,
    }))
}
