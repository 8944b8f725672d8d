//! Loads one worksheet's cells, merged ranges and unevaluated formulas.

use std::io::{BufReader, Cursor, Read};

use calamine::{Cell, Data, Dimensions, Range, Reader, Sheets, Xlsx};
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

pub(super) type WorkbookReader<'a> = Sheets<Cursor<&'a [u8]>>;

/// A zero-based row and column.
pub(super) type CellPosition = (u32, u32);

pub(super) struct Worksheet {
    pub cells: Range<Data>,
    pub merged_ranges: Vec<Dimensions>,
    /// The formula cells that have no stored result, in row order.
    pub unevaluated_formulas: Vec<CellPosition>,
}

/// Loads the sheet `name` of `workbook`, which was opened from `bytes`.
pub(super) fn load_worksheet(workbook: &mut WorkbookReader, name: &str, bytes: &[u8]) -> anyhow::Result<Worksheet> {
    let merged_ranges = match workbook {
        Sheets::Xlsx(workbook) => return load_xlsx_worksheet(workbook, name, bytes),
        Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name)?,
        Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(name)?,
        Sheets::Ods(_) => return load_ods_worksheet(workbook.worksheet_range(name)?, name, bytes),
    };
    Ok(Worksheet { cells: workbook.worksheet_range(name)?, merged_ranges, unevaluated_formulas: Vec::new() })
}

fn load_xlsx_worksheet(workbook: &mut Xlsx<Cursor<&[u8]>>, name: &str, bytes: &[u8]) -> anyhow::Result<Worksheet> {
    let merged_ranges = workbook.merge_cells_by_sheet_name(name)?;
    let mut reader = workbook.worksheet_cells_reader(name)?;
    let (mut cells, mut unevaluated_formulas, mut zero_formulas) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_nonzero_result = false;
    while let Some(record) = reader.next_cell_with_formula_metadata()? {
        let value = Data::from(record.value);
        match (&record.formula, &value) {
            (None, Data::Empty) => continue,
            (None, _) => {}
            // A stored empty string is `Data::String`.
            (Some(_), Data::Empty) => unevaluated_formulas.push(record.pos),
            (Some(_), Data::Float(0.0)) => zero_formulas.push(record.pos),
            (Some(_), _) => has_nonzero_result = true,
        }
        cells.push(Cell::new(record.pos, value));
    }
    // XlsxWriter stores 0 as the result of every formula, and requests a recalculation.
    if !zero_formulas.is_empty() && !has_nonzero_result && requests_recalculation(bytes).unwrap_or(false) {
        unevaluated_formulas.extend(zero_formulas);
        unevaluated_formulas.sort_unstable();
    }
    Ok(Worksheet { cells: Range::from_sparse(cells)?, merged_ranges, unevaluated_formulas })
}

fn requests_recalculation(bytes: &[u8]) -> anyhow::Result<bool> {
    let mut xml = String::new();
    ZipArchive::new(Cursor::new(bytes))?.by_name("xl/workbook.xml")?.read_to_string(&mut xml)?;
    Ok(xml.contains("fullCalcOnLoad=\"1\""))
}

/// Adds to `cells` what calamine does not report for OpenDocument, from the archive's `content.xml`.
fn load_ods_worksheet(cells: Range<Data>, name: &str, bytes: &[u8]) -> anyhow::Result<Worksheet> {
    let mut worksheet = Worksheet { cells, merged_ranges: Vec::new(), unevaluated_formulas: Vec::new() };
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
    let (mut buffer, mut is_selected, mut position, mut next_row) = (Vec::new(), false, (0_u32, 0_u32), 0_u32);
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer)?;
        let element = match &event {
            Event::Start(element) | Event::Empty(element) => element,
            Event::End(element) if is_selected && element.name().as_ref() == "table:table" => break,
            Event::Eof => break,
            _ => continue,
        };
        match element.name().as_ref() {
            "table:table" if let Some(attribute) = element.try_get_attribute("table:name")? => {
                is_selected = attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0)? == name;
            }
            "table:table-row" if is_selected => {
                position = (next_row, 0);
                next_row = next_row.saturating_add(parse_count(element, "table:number-rows-repeated")?);
            }
            "table:table-cell" | "table:covered-table-cell" if is_selected => {
                let last_row = position.0.saturating_add(parse_count(element, "table:number-rows-spanned")? - 1);
                let last_column = position.1.saturating_add(parse_count(element, "table:number-columns-spanned")? - 1);
                if (last_row, last_column) != position {
                    worksheet.merged_ranges.push(Dimensions { start: position, end: (last_row, last_column) });
                }
                // LibreOffice stores an empty string result as an empty paragraph, without a value type.
                if matches!(event, Event::Empty(_))
                    && element.try_get_attribute("table:formula")?.is_some()
                    && element.try_get_attribute("office:value-type")?.is_none()
                {
                    worksheet.unevaluated_formulas.push(position);
                }
                position.1 = position.1.saturating_add(parse_count(element, "table:number-columns-repeated")?);
            }
            _ => {}
        }
    }
    Ok(worksheet)
}

/// The value of a repeat or span attribute, which is at least 1.
fn parse_count(element: &BytesStart, name: &str) -> anyhow::Result<u32> {
    Ok(element.try_get_attribute(name)?.map_or(Ok(1), |attribute| attribute.value.parse())?.max(1))
}
