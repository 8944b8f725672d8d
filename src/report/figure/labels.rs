//! Measuring, wrapping and drawing the text of a figure.

use unicode_width::UnicodeWidthChar;

use super::round_coordinate;
use crate::report::text;

pub const LINE_HEIGHT: f64 = 14.0;
/// An upper estimate of the mean character width in pixels, since the viewer's font is unknown.
pub const CHARACTER_WIDTH: f64 = 7.0;
pub const ANCHOR_MIDDLE: &str = " text-anchor=\"middle\"";
pub const ANCHOR_END: &str = " text-anchor=\"end\"";

/// The width of the longest of `lines`, in pixels.
pub fn estimate_text_width(lines: &[String]) -> f64 {
    let estimate_char_width = |c: char| match c {
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 11.5,
        'A'..='Z' | '&' => 8.7,
        'i' | 'l' | 'j' | 't' | 'f' | 'r' | ' ' | '.' | ',' => 4.5,
        _ => CHARACTER_WIDTH * c.width().unwrap_or(0) as f64,
    };
    lines.iter().map(|line| line.chars().map(estimate_char_width).sum::<f64>().ceil()).fold(0.0, f64::max)
}

/// Wraps `text` to `max_width` pixels. Beyond `max_line_count` lines the middle is elided, because names often differ
/// only at the end.
pub fn fit_text(text: &str, max_width: f64, max_line_count: usize) -> Vec<String> {
    let mut candidates = (4..=(max_width / 5.0) as usize).rev().map(|line_length| text::wrap_lines(text, line_length));
    let mut lines = candidates.find(|lines| estimate_text_width(lines) <= max_width).unwrap_or_default();
    if lines.len() > max_line_count {
        lines.drain(max_line_count - 1..lines.len() - 1);
        lines[max_line_count - 1].insert(0, '…');
    }
    lines
}

/// One `<text>` element for each of `lines`. The first has its baseline at `y`.
pub fn draw_label(x: f64, y: f64, attributes: &str, lines: &[String]) -> String {
    let draw_line = |(index, line): (usize, &String)| {
        let [x, y] = [x, y + index as f64 * LINE_HEIGHT].map(round_coordinate);
        format!("<text x=\"{x}\" y=\"{y}\"{attributes}>{}</text>", text::escape_xml(line))
    };
    lines.iter().enumerate().filter(|(_, line)| !line.is_empty()).map(draw_line).collect()
}
