//! Writes a report as a Word document (ECMA-376). Collapsed sections and the table of contents are omitted.

mod elements;
mod package;

use anyhow::Result;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use self::elements::{format_figure, format_markdown_table, format_table};
use super::elements::{ElementBody, parse_placeholder};
use super::text;

/// A full stop after one of these words does not end a sentence.
const ABBREVIATIONS: [&str; 5] = ["al", "cf", "e.g", "i.e", "vs"];

/// A table or figure with its label, such as `Table 1`.
pub struct NumberedElement<'a> {
    pub label: String,
    /// One line of Markdown.
    pub caption: &'a str,
    pub body: &'a ElementBody,
}

/// Converts inline Markdown events to runs.
#[derive(Default)]
struct RunWriter {
    xml: String,
    bold_depth: usize,
    italic_depth: usize,
}

impl RunWriter {
    fn write_event(&mut self, event: &Event) {
        match event {
            Event::Start(Tag::Strong) => self.bold_depth += 1,
            Event::End(TagEnd::Strong) => self.bold_depth -= 1,
            Event::Start(Tag::Emphasis) => self.italic_depth += 1,
            Event::End(TagEnd::Emphasis) => self.italic_depth -= 1,
            Event::Text(text) | Event::Code(text) => self.write_text(text),
            Event::SoftBreak => self.write_text(" "),
            Event::HardBreak => self.xml += "<w:r><w:br/></w:r>",
            _ => {}
        }
    }

    fn write_text(&mut self, text: &str) {
        let bold = if self.bold_depth > 0 { "<w:b/>" } else { "" };
        let italic = if self.italic_depth > 0 { "<w:i/>" } else { "" };
        self.xml += &format!(
            "<w:r><w:rPr>{bold}{italic}</w:rPr><w:t xml:space=\"preserve\">{}</w:t></w:r>",
            text::escape_xml(text)
        );
    }
}

/// The runs of one line of Markdown.
fn format_runs(markdown: &str) -> String {
    let mut writer = RunWriter::default();
    text::parse_inline(markdown, |events| events.for_each(|event| writer.write_event(&event)));
    writer.xml
}

/// `style` is defined in `templates/word/styles.xml`.
fn format_paragraph(style: &str, runs: &str) -> String {
    format!("<w:p><w:pPr><w:pStyle w:val=\"{style}\"/></w:pPr>{runs}</w:p>")
}

/// Converts block-level Markdown events to the body of the document.
#[derive(Default)]
struct BodyWriter {
    xml: String,
    runs: RunWriter,
    /// The SVG document of each figure.
    figures: Vec<String>,
    /// For each open list, the number of its next item if it is ordered.
    lists: Vec<Option<u64>>,
    /// The runs of each cell of the open Markdown table, by row.
    table_rows: Vec<Vec<String>>,
    is_in_code_block: bool,
    is_in_references: bool,
}

impl BodyWriter {
    fn end_paragraph(&mut self, style: &str) {
        if !self.runs.xml.is_empty() {
            self.xml += &format_paragraph(style, &std::mem::take(&mut self.runs.xml));
        }
    }

    fn end_text_paragraph(&mut self) {
        self.end_paragraph(match self.lists.last() {
            None => "BodyText",
            Some(_) if self.is_in_references => "Bibliography",
            Some(Some(_)) => "List",
            Some(None) => "ListBullet",
        });
    }

    fn write_event(&mut self, event: Event) {
        match event {
            Event::Start(Tag::List(first_number)) => {
                self.end_text_paragraph();
                self.lists.push(first_number);
            }
            Event::End(TagEnd::List(_)) => _ = self.lists.pop(),
            Event::Start(Tag::Item) if let Some(Some(number)) = self.lists.last_mut() => {
                self.runs.write_text(&format!("{number}. "));
                *number += 1;
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item) => self.end_text_paragraph(),
            Event::End(TagEnd::Heading(level)) => {
                self.is_in_references = self.runs.xml == format_runs("References");
                self.end_paragraph(&if level as usize == 1 {
                    "Title".into()
                } else {
                    format!("Heading{}", (level as usize - 1).min(3))
                });
            }
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => self.is_in_code_block ^= true,
            Event::Text(code) if self.is_in_code_block => {
                for line in code.lines() {
                    self.runs.write_text(line);
                    self.end_paragraph("Code");
                }
            }
            Event::Start(Tag::TableHead | Tag::TableRow) => self.table_rows.push(Vec::new()),
            Event::End(TagEnd::TableCell) if let Some(row) = self.table_rows.last_mut() => {
                row.push(std::mem::take(&mut self.runs.xml))
            }
            Event::End(TagEnd::Table) => self.xml += &format_markdown_table(&std::mem::take(&mut self.table_rows)),
            Event::Html(line) => {
                let runs = format_runs(line.trim());
                self.runs.xml += &runs;
                self.end_paragraph(if line.starts_with("<h") { "Heading3" } else { "BodyText" });
            }
            event => self.runs.write_event(&event),
        }
    }

    fn write_element(&mut self, NumberedElement { label, caption, body }: &NumberedElement) {
        // APA style has a short title above, and any further sentences in a note below.
        let (title, remainder) = split_first_sentence(caption);
        self.xml += &(format_paragraph("Caption", &format_runs(label))
            + &format_paragraph("CaptionTitle", &format_runs(title)));
        let note = match body {
            ElementBody::Table(table) => {
                self.xml += &format_table(table);
                format!("{remainder} {}", table.note)
            }
            ElementBody::Figure(figure) => {
                let description = text::strip_markup(caption);
                let svg = figure.to_svg(&description);
                self.figures.push(svg.source);
                self.xml += &format_figure(self.figures.len(), svg.inches, &description);
                remainder.to_owned()
            }
        };
        let runs =
            if note.trim().is_empty() { String::new() } else { format_runs(&format!("*Note.* {}", note.trim())) };
        self.xml += &format_paragraph("Note", &runs);
    }
}

/// Returns the first sentence of `text` without its full stop, and the remainder.
fn split_first_sentence(text: &str) -> (&str, &str) {
    let is_abbreviation = |head: &str| ABBREVIATIONS.contains(&head.rsplit([' ', '(']).next().unwrap_or(head));
    let end = text.match_indices(". ").map(|(index, _)| index).find(|&index| !is_abbreviation(&text[..index]));
    end.map_or((text.trim_end_matches('.'), ""), |end| (&text[..end], &text[end + 2..]))
}

/// `markdown` has a placeholder for each of `elements`.
pub fn build_document(markdown: &str, elements: &[NumberedElement]) -> Result<Vec<u8>> {
    let (mut writer, mut hidden_depth) = (BodyWriter::default(), 0usize);
    for event in Parser::new_ext(markdown, text::MARKDOWN_OPTIONS) {
        let was_hidden = hidden_depth > 0;
        let count_tags = |tags: [&str; 2]| match &event {
            Event::Html(line) => tags.iter().map(|tag| line.matches(tag).count()).sum(),
            _ => 0,
        };
        let opened_count: usize = count_tags(["<details", "<nav"]);
        hidden_depth = (hidden_depth + opened_count).saturating_sub(count_tags(["</details>", "</nav>"]));
        match event {
            _ if was_hidden || opened_count > 0 => {}
            Event::Html(line) if let Some(element) = parse_placeholder(&line).and_then(|index| elements.get(index)) => {
                writer.write_element(element)
            }
            event => writer.write_event(event),
        }
    }
    package::write_package(&writer.xml, &writer.figures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviations_do_not_end_a_caption_title() {
        assert_eq!(split_first_sentence("Group sizes. Both are weighted."), ("Group sizes", "Both are weighted."));
        assert_eq!(split_first_sentence("As in Teresi et al. (2009)."), ("As in Teresi et al. (2009)", ""));
        assert_eq!(
            split_first_sentence("Men vs. women (e.g. q1). See text."),
            ("Men vs. women (e.g. q1)", "See text.")
        );
    }
}
