//! The tables and figures of a Word document.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::{format_paragraph, format_runs};
use crate::report::formatted_table::{FormattedColumn, FormattedTable};
use crate::report::text;

/// The width and the height that are available on a page, in inches.
const TEXT_AREA_SIZE: [f64; 2] = [6.27, 8.0];
const TWIPS_PER_INCH: f64 = 1440.0;
const EMUS_PER_INCH: f64 = 914_400.0;

/// The number of characters in a line of the style `TableText`.
const LINE_LENGTH: f64 = 100.0;

/// A cell with more characters wraps.
const MAX_CELL_WIDTH: usize = 36;

/// A table with at most this many rows, including the header, has no page break.
const MAX_UNBROKEN_ROW_COUNT: usize = 20;

struct ColumnLayout {
    /// The width, in characters.
    width: f64,
    is_numeric: bool,
}

impl ColumnLayout {
    fn new(column: &FormattedColumn) -> Self {
        let max_word_width = text::strip_markup(&column.heading).split(' ').map(|word| word.width()).max().unwrap_or(0);
        // The cell margins take about three characters.
        Self {
            width: (column.width.min(MAX_CELL_WIDTH).max(max_word_width + 1) + 3) as f64,
            is_numeric: column.is_numeric,
        }
    }
}

pub(super) fn format_table(table: &FormattedTable) -> String {
    let headings = table.columns.iter().map(|column| format_runs(&column.heading)).collect();
    let rows =
        (0..table.row_count()).map(|row| table.columns.iter().map(|column| format_runs(&column.cells[row])).collect());
    format_rows(
        &table.columns.iter().map(ColumnLayout::new).collect_vec(),
        &[headings].into_iter().chain(rows).collect_vec(),
    )
}

/// `rows` have the runs of each cell, the header first.
pub(super) fn format_markdown_table(rows: &[Vec<String>]) -> String {
    let columns = rows[0].iter().map(|_| ColumnLayout { width: 1.0, is_numeric: false }).collect_vec();
    format_rows(&columns, rows) + &format_paragraph("Note", "")
}

/// A table with the three horizontal rules of APA style.
fn format_rows(columns: &[ColumnLayout], rows: &[Vec<String>]) -> String {
    let total_width: f64 = columns.iter().map(|column| column.width).sum();
    let widths = columns
        .iter()
        .map(|column| (TEXT_AREA_SIZE[0] * TWIPS_PER_INCH * column.width / total_width) as u32)
        .collect_vec();
    let style = if total_width > LINE_LENGTH { "SmallTableText" } else { "TableText" };
    let rule = "w:val=\"single\" w:sz=\"6\" w:space=\"0\" w:color=\"000000\"";
    let grid = widths.iter().map(|width| format!("<w:gridCol w:w=\"{width}\"/>")).join("");
    let mut xml = format!(
        "<w:tbl><w:tblPr><w:tblW w:w=\"5000\" w:type=\"pct\"/><w:tblBorders><w:top {rule}/><w:bottom {rule}/></w:tblBorders>\
         <w:tblLayout w:type=\"fixed\"/><w:tblCellMar><w:left w:w=\"40\" w:type=\"dxa\"/><w:right w:w=\"40\" w:type=\"dxa\"/>\
         </w:tblCellMar></w:tblPr><w:tblGrid>{grid}</w:tblGrid>"
    );
    for (index, cells) in rows.iter().enumerate() {
        let (header, border) = match index {
            0 => {
                ("<w:tblHeader/>", format!("<w:tcBorders><w:bottom {rule}/></w:tcBorders><w:vAlign w:val=\"bottom\"/>"))
            }
            _ => ("", String::new()),
        };
        let keep_with_next = if index == 0 || rows.len() <= MAX_UNBROKEN_ROW_COUNT { "<w:keepNext/>" } else { "" };
        xml += &format!("<w:tr><w:trPr><w:cantSplit/>{header}</w:trPr>");
        for (runs, column, width) in itertools::izip!(cells, columns, &widths) {
            let alignment = if column.is_numeric { "center" } else { "left" };
            xml += &format!(
                "<w:tc><w:tcPr><w:tcW w:w=\"{width}\" w:type=\"dxa\"/>{border}</w:tcPr>\
                 <w:p><w:pPr><w:pStyle w:val=\"{style}\"/>{keep_with_next}<w:jc w:val=\"{alignment}\"/></w:pPr>{runs}</w:p></w:tc>"
            );
        }
        xml += "</w:tr>";
    }
    xml + "</w:tbl>"
}

/// The figure with this `number`, from 1. Word shows its SVG, and other programs its PNG. `size` is in inches.
pub(super) fn format_figure(number: usize, size: [f64; 2], description: &str) -> String {
    let scale = (TEXT_AREA_SIZE[0] / size[0]).min(TEXT_AREA_SIZE[1] / size[1]).min(1.0);
    let [width, height] = size.map(|length| (scale * length * EMUS_PER_INCH) as u64);
    let (extent, description) = (format!("cx=\"{width}\" cy=\"{height}\""), text::escape_xml(description));
    let drawing = format!(
        "<w:r><w:drawing><wp:inline><wp:extent {extent}/><wp:docPr id=\"{number}\" name=\"Figure {number}\" descr=\"{description}\"/>\
         <a:graphic><a:graphicData uri=\"http://schemas.openxmlformats.org/drawingml/2006/picture\"><pic:pic>\
         <pic:nvPicPr><pic:cNvPr id=\"{number}\" name=\"figure{number}\"/><pic:cNvPicPr/></pic:nvPicPr>\
         <pic:blipFill><a:blip r:embed=\"png{number}\"><a:extLst><a:ext uri=\"{{96DAC541-7B7A-43D3-8B79-37D633B846F1}}\">\
         <asvg:svgBlip r:embed=\"svg{number}\"/></a:ext></a:extLst></a:blip><a:stretch><a:fillRect/></a:stretch></pic:blipFill>\
         <pic:spPr><a:xfrm><a:off x=\"0\" y=\"0\"/><a:ext {extent}/></a:xfrm><a:prstGeom prst=\"rect\"><a:avLst/></a:prstGeom></pic:spPr>\
         </pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"
    );
    format_paragraph("Figure", &drawing)
}
