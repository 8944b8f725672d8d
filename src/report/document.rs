//! Converts a rendered template to the files of a report.

use std::collections::BTreeMap;

use bytes::Bytes;
use minijinja::{Environment, Value, context};
use pulldown_cmark::{Event, Parser, Tag};
use rayon::prelude::*;

use super::budget::{FUEL_PER_ELEMENT, compute_text_cost, describe_exhaustion};
use super::built_in::get_built_in_template;
use super::elements::{CONTENTS_PLACEHOLDER, ElementBody, ReportElement, format_placeholder, parse_placeholder};
use super::figure::render_png;
use super::formatted_table::FormattedTable;
use super::headings::{Heading, UniqueNames, format_table_of_contents, parse_headings};
use super::word::{self, NumberedElement};
use super::{ReportContent, latex, rows, text};

/// The resolution of the PNG files, in dots per inch.
const PRINT_DPI: f32 = 300.0;

/// A result table with more rows than this gets no LaTeX file.
const MAX_LATEX_ROW_COUNT: usize = 500;

/// Replaces the placeholders in `rendered`, numbering `elements` in reading order, and returns every file of the
/// report `report_name` by its relative path.
pub fn assemble_files(
    content: &ReportContent,
    report_name: &str,
    rendered: &str,
    elements: &[ReportElement],
    fuel_limit: Option<u64>,
) -> anyhow::Result<BTreeMap<String, Bytes>> {
    let build_stem = |name: &str| {
        text::to_file_stem(&if report_name == "report" { name.to_owned() } else { format!("{report_name}-{name}") })
    };
    let headings = parse_headings(rendered);
    let contents = format_table_of_contents(&headings);
    let mut files = BTreeMap::new();
    let (mut table_stems, mut figure_stems) = (UniqueNames::default(), UniqueNames::default());
    // `html_source` is Markdown whose placeholders index `html_blocks`.
    let (mut markdown, mut html_source, mut html_blocks) = (String::new(), String::new(), Vec::new());
    let (mut is_in_code_block, mut element_fuel, mut word_elements) = (false, 0, Vec::new());
    for line in rendered.lines() {
        // A template can repeat a placeholder at almost no cost in fuel, so the expanded text is charged here.
        if let Some(limit) = fuel_limit
            && element_fuel + compute_text_cost(markdown.len() + html_source.len()) > limit
        {
            anyhow::bail!(describe_exhaustion(limit));
        }
        is_in_code_block ^= line.starts_with("```");
        let Some(ReportElement { name, caption, body }) = parse_placeholder(line).and_then(|index| elements.get(index))
        else {
            let is_blank = line.trim().is_empty();
            if line == CONTENTS_PLACEHOLDER {
                markdown += &contents;
                html_source += &format!("<nav aria-label=\"Contents\">\n\n{contents}\n</nav>\n");
            } else if is_in_code_block || !is_blank || !(markdown.is_empty() || markdown.ends_with("\n\n")) {
                markdown.extend([if is_blank { "" } else { line }, "\n"]);
                html_source.extend([line, "\n"]);
            }
            continue;
        };
        html_source += &(format_placeholder(html_blocks.len()) + "\n");
        let html_block = match body {
            ElementBody::Table(table) => {
                let stem = table_stems.allocate(&build_stem(name));
                files.insert(format!("latex/{stem}.tex"), latex::format_table(table, &stem, caption).into());
                let label = format!("Table {}", table_stems.count());
                word_elements.push(NumberedElement { label: label.clone(), caption, body });
                let caption = format!("**{label}.** {caption}");
                markdown += &table.to_markdown(&caption);
                table.to_html(&format!("table-{stem}"), &caption)
            }
            ElementBody::Figure(figure) => {
                let stem = figure_stems.allocate(&build_stem(name));
                let description = text::strip_markup(caption);
                files.insert(format!("figures/{stem}.svg"), figure.to_svg(&description).source.into());
                files.insert(format!("figures/{stem}.csv"), figure.data.to_csv());
                let label = format!("Figure {}", figure_stems.count());
                word_elements.push(NumberedElement { label: label.clone(), caption, body });
                let caption = format!("**{label}.** {caption}");
                markdown += &format!("![{label}](figures/{stem}.svg)\n\n{caption} ([data](figures/{stem}.csv))\n");
                figure.to_html(&format!("figure-{stem}"), &text::to_html(&caption), &description)
            }
        };
        element_fuel += FUEL_PER_ELEMENT + compute_text_cost(html_block.len());
        html_blocks.push(html_block);
    }
    let (word_document, page) = rayon::join(
        || word::build_document(&html_source, &word_elements),
        || {
            add_latex_tables(&mut files, content, &build_stem)?;
            render_page(&content.title, &html_source, &headings, &html_blocks)
        },
    );
    if content.writes_png {
        let images = files.par_iter().filter_map(|(path, svg)| Some((path.strip_suffix(".svg")?, svg)));
        let convert_image = |(stem, svg): (&str, &Bytes)| {
            Ok((format!("{stem}.png"), render_png(str::from_utf8(svg)?, PRINT_DPI)?.into()))
        };
        let images: Vec<(String, Bytes)> = images.map(convert_image).collect::<anyhow::Result<_>>()?;
        files.extend(images);
    }
    files.insert(format!("{report_name}.docx"), word_document?.into());
    files.insert(format!("{report_name}.html"), page?.into());
    files.insert(format!("{report_name}.md"), format!("{}\n", markdown.trim_end()).into());
    Ok(files)
}

/// Adds a LaTeX file for each short result table that has none in `files`.
fn add_latex_tables(
    files: &mut BTreeMap<String, Bytes>,
    content: &ReportContent,
    build_stem: &dyn Fn(&str) -> String,
) -> anyhow::Result<()> {
    for (table_name, table) in content.tables.iter().filter(|(_, table)| table.row_count() <= MAX_LATEX_ROW_COUNT) {
        let stem = build_stem(table_name);
        let path = format!("latex/{stem}.tex");
        if !files.contains_key(&path)
            && let Some(table) = FormattedTable::from_rows(&rows::convert_table(table))?
        {
            files.insert(path, latex::format_table(&table, &stem, &text::escape_markdown(table_name)).into());
        }
    }
    Ok(())
}

/// Converts `markdown` to a self-contained HTML page, with `html_blocks` in place of the placeholders.
fn render_page(title: &str, markdown: &str, headings: &[Heading], html_blocks: &[String]) -> anyhow::Result<String> {
    let mut ids = headings.iter().map(|heading| heading.id.as_str().into());
    let events = Parser::new_ext(markdown, text::MARKDOWN_OPTIONS).map(|event| match event {
        Event::Start(Tag::Heading { level, classes, attrs, .. }) => {
            Event::Start(Tag::Heading { level, id: ids.next(), classes, attrs })
        }
        Event::Html(line) if let Some(block) = parse_placeholder(&line).and_then(|index| html_blocks.get(index)) => {
            Event::Html(block.as_str().into())
        }
        event => event,
    });
    let mut body = String::new();
    pulldown_cmark::html::push_html(&mut body, events);
    let get_source = |path| get_built_in_template(path).expect("the page's files are embedded at build time");
    let [body, style, script] =
        [body, get_source("page.css").into(), get_source("page.js").into()].map(Value::from_safe_string);
    let context = context! { title, body, style, script };
    Ok(Environment::new().render_named_str("page.html", get_source("page.html"), context)? + "\n")
}
