//! Source excerpts for error messages, rendered by annotate-snippets.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// The maximum number of characters that are kept on each side of a span's start. The renderer limits a line's
/// display width, which does not bound a run of zero-width characters.
const MAX_CONTEXT_LENGTH: usize = 200;
/// The maximum number of characters that are underlined.
const MAX_SPAN_LENGTH: usize = 60;

/// A span within one line of a source text. It displays as `path:line:column`, the line and an underline.
///
/// Any position is valid. If `source` has no such line, only `path` and `label` are displayed.
pub(crate) struct Excerpt<'a> {
    pub path: &'a str,
    pub source: &'a str,
    /// The one-based line number, or 0 if it is unknown.
    pub line: usize,
    /// The zero-based character offset within the line.
    pub column: usize,
    /// The length in characters, which is clamped to the end of the line.
    pub length: usize,
    /// The text that follows the underline.
    pub label: Option<&'a str>,
}

impl<'a> Excerpt<'a> {
    /// The excerpt for the first line of the byte `range` in `source`.
    pub fn from_byte_range(path: &'a str, source: &'a str, range: Range<usize>) -> Self {
        let (prefix, suffix) = source.split_at(source.floor_char_boundary(range.start));
        Self {
            path,
            source,
            line: 1 + prefix.matches('\n').count(),
            column: prefix.chars().rev().take_while(|&character| character != '\n').count(),
            length: suffix[..suffix.floor_char_boundary(range.len())].chars().count(),
            label: None,
        }
    }

    /// The printable part of `line` around the span, and the span's byte range in it.
    fn clip_line(&self, line: &str) -> (String, Range<usize>) {
        let column = self.column.min(line.chars().count());
        let skipped_count = column.saturating_sub(MAX_CONTEXT_LENGTH);
        let span_length = self.length.min(MAX_SPAN_LENGTH);
        let mut characters = line.chars().skip(skipped_count).map(replace_control_character);
        // The renderer derives the column number from the text, so each skipped character becomes a space.
        let mut text = " ".repeat(skipped_count);
        text.extend(characters.by_ref().take(column - skipped_count));
        let start = text.len();
        text.extend(characters.by_ref().take(span_length));
        let end = text.len();
        text.extend(characters.take(MAX_CONTEXT_LENGTH - span_length));
        (text, start..end)
    }
}

/// The renderer expands tabs, but passes C1 control characters through to the terminal.
fn replace_control_character(character: char) -> char {
    if character.is_control() && character != '\t' { char::REPLACEMENT_CHARACTER } else { character }
}

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sanitize = |text: &str| -> String { text.chars().map(replace_control_character).collect() };
        let (path, label) = (sanitize(self.path), self.label.map(sanitize));
        let group = Group::with_level(Level::ERROR);
        let group = match self.line.checked_sub(1).and_then(|index| self.source.lines().chain([""]).nth(index)) {
            Some(line) => {
                let (text, span) = self.clip_line(line);
                let annotation = AnnotationKind::Primary.span(span).label(label);
                group.element(Snippet::source(text).path(path).line_start(self.line).annotation(annotation))
            }
            None => group.element(Origin::path([path].into_iter().chain(label).collect::<Vec<_>>().join(", "))),
        };
        formatter.write_str(&Renderer::plain().render(&[group]))
    }
}

#[cfg(test)]
mod tests {
    use unicode_width::UnicodeWidthStr;

    use super::*;

    fn render_excerpt(source: &str, line: usize, column: usize, length: usize) -> String {
        Excerpt { path: "s.yaml", source, line, column, length, label: Some("at key") }.to_string()
    }

    #[test]
    fn underline_is_aligned_after_tabs_and_wide_characters() {
        for prefix in ["", "\t", "日本語: ", "e\u{301}\t😀 ", &"語".repeat(5000), &"x".repeat(100_000)] {
            let column = prefix.chars().count();
            let text = render_excerpt(&format!("first\n{prefix}target {}", "y".repeat(5000)), 2, column, 6);
            let [location, _, source_line, underline] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
            assert_eq!(location, format!(" --> s.yaml:2:{}", column + 1));
            assert_eq!(source_line[..source_line.find("target").unwrap()].width(), underline.find('^').unwrap());
            assert!(underline.ends_with(" ^^^^^^ at key") && source_line.width() <= 150, "{text}");
        }
    }

    #[test]
    fn output_is_short_and_printable_for_any_position() {
        for pattern in ["x", " ", "\t", "語", "\u{301}", "\u{200d}", "😀\u{200d}", "\u{1b}[2J", "\u{9b}2J\r", "a語\t"]
        {
            for repeat_count in [0, 1, 70, 3000] {
                let source = pattern.repeat(repeat_count);
                for line in 0..4 {
                    for column in [0, 1, 69, 141, 2999, usize::MAX] {
                        for length in [0, 1, usize::MAX] {
                            let text = render_excerpt(&source, line, column, length);
                            assert!(text.contains("--> s.yaml") && text.ends_with("at key"), "{text}");
                            assert!(text.chars().count() < 1000, "{text}");
                            assert!(text.chars().all(|character| character == '\n' || !character.is_control()));
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn byte_range_is_converted_to_characters() {
        let excerpt = Excerpt::from_byte_range("t.md", "é\nüü {{ ö }}", 8..16);
        assert_eq!((excerpt.line, excerpt.column, excerpt.length), (2, 3, 7));
    }
}
