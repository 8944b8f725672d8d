//! The headings of a report: their ids, and the table of contents.

use std::collections::HashMap;

use itertools::Itertools;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::text::{MARKDOWN_OPTIONS, escape_markdown};

/// Makes names unique by a numeric suffix, as GitHub does for heading ids.
#[derive(Default)]
pub struct UniqueNames {
    /// The last suffix that each name was given.
    suffixes: HashMap<String, usize>,
}

impl UniqueNames {
    /// Registers and returns `name`, or `name-N` if `name` is in use.
    pub fn allocate(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        while self.suffixes.contains_key(&candidate) {
            let suffix = self.suffixes.entry(name.to_owned()).or_default();
            *suffix += 1;
            candidate = format!("{name}-{suffix}");
        }
        self.suffixes.insert(candidate.clone(), 0);
        candidate
    }

    pub fn count(&self) -> usize {
        self.suffixes.len()
    }
}

pub struct Heading {
    level: HeadingLevel,
    text: String,
    /// The id that GitHub assigns, so that the same link works in the Markdown and the HTML document.
    pub id: String,
}

pub fn parse_headings(markdown: &str) -> Vec<Heading> {
    let (mut headings, mut ids, mut text) = (Vec::new(), UniqueNames::default(), String::new());
    for event in Parser::new_ext(markdown, MARKDOWN_OPTIONS) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(fragment) | Event::Code(fragment) => text += &fragment,
            Event::End(TagEnd::Heading(level)) => {
                let id = text
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "");
                headings.push(Heading { level, text: text.clone(), id: ids.allocate(&id) });
            }
            _ => {}
        }
    }
    headings
}

/// A Markdown list with one entry for each level-2 heading, followed by its level-3 headings.
pub fn format_table_of_contents(headings: &[Heading]) -> String {
    let format_link = |heading: &Heading| format!("[{}](#{})", escape_markdown(&heading.text), heading.id);
    let format_entry = |section: &[Heading]| {
        let subsections =
            section.iter().filter(|heading| heading.level == HeadingLevel::H3).map(format_link).join(" · ");
        format!("- **{}**{}{subsections}\n", format_link(&section[0]), if subsections.is_empty() { "" } else { ": " })
    };
    let sections = headings.chunk_by(|_, next| next.level > HeadingLevel::H2);
    sections.filter(|section| section[0].level == HeadingLevel::H2).map(format_entry).collect()
}
