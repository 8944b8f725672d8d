//! Converts the rows and options of the `figure` filter to points.

use indexmap::IndexSet;
use itertools::Itertools;
use minijinja::value::Kwargs;
use minijinja::{Error, Value};

use crate::report::numbers::to_number;
use crate::report::rows::{get_cell, parse_column_names, to_list};
use crate::report::template_error;
use crate::report::text::to_plain_text;
use crate::tables::{Cell, ColumnType, Table, TableBuilder};

/// The half-width of the band or error bar that the option `se` draws, in standard errors.
const ERROR_BAR_HALF_WIDTH: f64 = 1.96;

/// How the points of a series are drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum MarkType {
    Line,
    Point,
    /// A histogram bar from `x` to `x_end`.
    Bar,
}

/// One plotted row.
pub struct PlotPoint {
    /// An index into [`Plot::panels`].
    pub panel: usize,
    /// An index into [`Plot::series`].
    pub series: usize,
    /// The label that distinguishes the curves of one series.
    pub curve: String,
    pub x: f64,
    pub x_end: Option<f64>,
    /// On a categorical y axis, an index into [`Plot::y_categories`].
    pub y: f64,
    pub interval: Option<(f64, f64)>,
    pub cutoff: Option<f64>,
}

/// Identifies a panel. Panels with the same `measure` share their axes.
#[derive(PartialEq, Eq, Hash)]
pub struct PanelKey {
    pub title: String,
    pub measure: String,
}

/// Points and display options. Intervals, cutoffs and reference lines refer to the value axis, which is y unless y is
/// categorical.
pub struct Plot {
    pub points: Vec<PlotPoint>,
    pub panels: IndexSet<PanelKey>,
    pub series: IndexSet<String>,
    /// Empty if the y axis is numeric.
    pub y_categories: IndexSet<String>,
    pub mark: MarkType,
    pub x_label: String,
    pub y_label: String,
    pub reference_lines: Vec<f64>,
    /// Values that the value axis must cover.
    pub included_values: Vec<f64>,
    /// On a categorical y axis, the name and the lower limit of each shaded range of x, in increasing order.
    pub bands: Vec<(String, f64)>,
    pub has_diagonal: bool,
    pub panels_per_row: Option<usize>,
    pub data: Table,
}

impl Plot {
    /// Returns `None` if no row has both coordinates.
    pub fn new(rows: &Value, options: &Kwargs) -> Result<Option<Self>, Error> {
        let get_text = |key| options.get::<Option<&str>>(key);
        let get_list = |key| options.get::<Option<Value>>(key)?.map_or(Ok(Vec::new()), |value| to_list(&value));
        let get_numbers = |key| get_list(key)?.iter().map(to_number).flatten_ok().collect::<Result<Vec<f64>, Error>>();
        let get_label = |key, default: &str| {
            options.get::<Option<Value>>(key)?.map_or(Ok(default.to_owned()), |label| to_plain_text(&label))
        };
        let (x_column, y_column): (&str, &str) = (options.get("x")?, options.get("y")?);
        let panel_columns = parse_column_names(&get_list("panel")?)?;
        let series_columns = parse_column_names(&get_list("series")?)?;
        let (measure_column, curve_column, x_end_column) =
            (get_text("measure")?, get_text("curve")?, get_text("x_end")?);
        let (lower_column, upper_column) = (get_text("lower")?, get_text("upper")?);
        let (se_column, cutoff_column) = (get_text("se")?, get_text("cutoff")?);
        let (interval_min, interval_max) =
            get_numbers("within")?.into_iter().minmax().into_option().unwrap_or((f64::MIN, f64::MAX));

        let (mut complete_rows, mut is_categorical) = (Vec::new(), !get_list("y_order")?.is_empty());
        for row in to_list(rows)? {
            let (x, y) = (to_number(&get_cell(&row, x_column)?)?, get_cell(&row, y_column)?);
            is_categorical |= y.as_str().is_some();
            complete_rows.extend((x.is_some() && !y.is_none()).then_some(row));
        }
        let coordinate_columns = [measure_column, curve_column, Some(x_column), x_end_column, Some(y_column)];
        let value_columns =
            coordinate_columns.into_iter().chain([lower_column, upper_column, se_column, cutoff_column]);
        let used_columns =
            panel_columns.iter().chain(&series_columns).map(String::as_str).chain(value_columns.flatten());

        let mut plot = Self {
            points: Vec::new(),
            panels: IndexSet::new(),
            series: get_list("order")?.iter().map(to_plain_text).try_collect()?,
            y_categories: get_list("y_order")?.iter().map(to_plain_text).try_collect()?,
            mark: match get_text("mark")? {
                None if is_categorical => MarkType::Point,
                None | Some("line") if !is_categorical => MarkType::Line,
                Some("point") => MarkType::Point,
                Some("bar") if x_end_column.is_some() && !is_categorical => MarkType::Bar,
                _ => {
                    return Err(template_error(
                        "`mark` must be point, line (requires a numeric `y`) or bar (requires a numeric `y` and `x_end`)",
                    ));
                }
            },
            x_label: get_label("x_label", x_column)?,
            y_label: get_label("y_label", y_column)?,
            reference_lines: get_numbers("rule")?,
            included_values: get_numbers("include")?,
            bands: get_list("bands")?.iter().map(parse_band).try_collect()?,
            has_diagonal: options.get::<Option<bool>>("diagonal")?.unwrap_or(false),
            panels_per_row: options.get("across")?,
            data: build_data_table(&complete_rows, &used_columns.unique().collect_vec())?,
        };
        options.assert_all_used()?;
        for row in &complete_rows {
            let read_number = |column: Option<&str>| column.map_or(Ok(None), |name| to_number(&get_cell(row, name)?));
            let read_text =
                |column: Option<&str>| column.map_or(Ok(String::new()), |name| to_plain_text(&get_cell(row, name)?));
            let x = read_number(Some(x_column))?.unwrap_or_default();
            let y = if is_categorical {
                Some(plot.y_categories.insert_full(read_text(Some(y_column))?).0 as f64)
            } else {
                read_number(Some(y_column))?
            };
            let Some(y) = y else { continue };
            let value = if is_categorical { x } else { y };
            let half_width = read_number(se_column)?.map(|se| ERROR_BAR_HALF_WIDTH * se);
            let se_interval =
                half_width.map(|half| ((value - half).max(interval_min), (value + half).min(interval_max)));
            let panel = PanelKey { title: format_key(row, &panel_columns)?, measure: read_text(measure_column)? };
            plot.points.push(PlotPoint {
                panel: plot.panels.insert_full(panel).0,
                series: plot.series.insert_full(format_key(row, &series_columns)?).0,
                curve: read_text(curve_column)?,
                x,
                x_end: read_number(x_end_column)?,
                y,
                interval: read_number(lower_column)?.zip(read_number(upper_column)?).or(se_interval),
                cutoff: read_number(cutoff_column)?,
            });
        }
        Ok((!plot.points.is_empty()).then_some(plot))
    }
}

fn parse_band(band: &Value) -> Result<(String, f64), Error> {
    match &to_list(band)?[..] {
        [name, limit] if let Some(limit) = to_number(limit)? => Ok((to_plain_text(name)?, limit)),
        _ => Err(template_error("each of `bands` must be a name and a lower limit, such as [\"large\", 0.25]")),
    }
}

/// The title of a panel or series: the row's values in `columns`, with each number formatted as `column = value`.
fn format_key(row: &Value, columns: &[String]) -> Result<String, Error> {
    let format_part = |column: &String| {
        let value = get_cell(row, column)?;
        let text = to_plain_text(&value)?;
        Ok(if value.is_none() || value.as_str().is_some() { text } else { format!("{column}\u{a0}=\u{a0}{text}") })
    };
    let parts: Vec<String> = columns.iter().map(format_part).collect::<Result<_, Error>>()?;
    Ok(parts.iter().filter(|part| !part.is_empty()).join(", "))
}

/// The plotted `columns`, with numbers rounded to six significant digits.
pub fn build_data_table(rows: &[Value], columns: &[&str]) -> Result<Table, Error> {
    let mut table = TableBuilder::new(columns.iter().map(|&name| (name, ColumnType::Text)));
    for row in rows {
        let format_cell = |column: &&str| {
            let value = get_cell(row, column)?;
            to_plain_text(&value).map(|text| if value.is_number() { text.replace('−', "-") } else { text })
        };
        let cells: Vec<String> = columns.iter().map(format_cell).try_collect()?;
        table.push(cells.iter().map(Cell::from));
    }
    Ok(table.finish())
}
