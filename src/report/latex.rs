//! Formats tables as LaTeX, using the packages booktabs, longtable and graphicx.

use itertools::Itertools;
use pulldown_cmark::{Event, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::formatted_table::{FormattedColumn, FormattedTable};
use super::text;

/// The maximum number of lines in a `table` float, which must fit on one page.
const MAX_FLOAT_LINE_COUNT: usize = 40;
/// The width of a wrapped prose column, in characters.
const PROSE_COLUMN_WIDTH: usize = 30;
/// Each font size, with the number of characters that fit across a page of the article class. The last two sizes
/// extend into the margins.
const FONT_SIZES: [(&str, usize); 4] = [("small", 72), ("footnotesize", 84), ("scriptsize", 120), ("tiny", usize::MAX)];
const PREAMBLE_COMMENT: &str = "% \\usepackage{booktabs,longtable,graphicx}\n";

/// A `table` float, or a `longtable` if the rows do not fit on one page.
pub fn format_table(table: &FormattedTable, label: &str, caption: &str) -> String {
    let (headings, widths): (Vec<_>, Vec<_>) = table.columns.iter().map(format_heading).unzip();
    let column_spec = format!("@{{}}{}@{{}}", table.columns.iter().map(format_alignment).join(""));
    let header = format!("\\toprule\n{} \\\\\n\\midrule\n", headings.join(" & "));
    let format_row = |row| table.columns.iter().map(|column| format_cell(column, row)).join(" & ") + " \\\\\n";
    let body: String = (0..table.row_count()).map(format_row).collect();
    let caption = format!("\\caption{{{}}}\\label{{tab:{label}}}", convert_markdown(caption));
    let note = match table.note.as_str() {
        "" => String::new(),
        note => format!(
            "\\par\\smallskip\\noindent\\parbox{{\\linewidth}}{{\\footnotesize\\emph{{Note.}} {}}}\n",
            convert_markdown(note)
        ),
    };
    let prose_columns = table.columns.iter().filter(|column| column.is_prose());
    let max_lines_per_row = prose_columns.map(|column| column.width.div_ceil(PROSE_COLUMN_WIDTH)).max().unwrap_or(1);
    if table.row_count() * max_lines_per_row > MAX_FLOAT_LINE_COUNT {
        let total_width: usize = widths.iter().map(|width| width + 2).sum();
        let font_size = FONT_SIZES.iter().find(|(_, capacity)| total_width <= *capacity).unwrap_or(&FONT_SIZES[3]).0;
        let column_separation = if total_width > FONT_SIZES[1].1 { 2.5 } else { 4.0 };
        return format!(
            "{PREAMBLE_COMMENT}\\begingroup\\{font_size}\\setlength{{\\tabcolsep}}{{{column_separation}pt}}\n\
             \\setlength{{\\LTleft}}{{0pt plus 1fill minus 1fill}}\\setlength{{\\LTright}}{{\\LTleft}}\n\
             \\begin{{longtable}}{{{column_spec}}}\n{caption}\\\\\n\
             {header}\\endfirsthead\n{header}\\endhead\n\\bottomrule\n\\endfoot\n{body}\\end{{longtable}}\n{note}\\endgroup\n"
        );
    }
    format!(
        "{PREAMBLE_COMMENT}\\begin{{table}}[htbp]\n\\centering\n{caption}\n\\small\\setlength{{\\tabcolsep}}{{4pt}}\n\
         \\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\
         \\begin{{tabular}}{{{column_spec}}}\n{header}{body}\\bottomrule\n\\end{{tabular}}}}\n{note}\\end{{table}}\n"
    )
}

fn format_alignment(column: &FormattedColumn) -> String {
    match column {
        _ if column.is_numeric => "r".to_owned(),
        _ if column.is_prose() => format!("p{{{}em}}", PROSE_COLUMN_WIDTH / 2),
        _ => "l".to_owned(),
    }
}

fn format_cell(column: &FormattedColumn, row: usize) -> String {
    let cell = convert_markdown(&column.cells[row]);
    match column.padding[row].as_str() {
        "" if column.is_prose() => {
            format!("\\rightskip=0pt plus 1fil\\relax {}", cell.replace("\\_", "\\_\\allowbreak{}"))
        }
        "" => cell,
        padding => format!("{cell}\\phantom{{{}}}", escape_latex(padding).replace(' ', "~")),
    }
}

/// Returns the heading, wrapped if it is much wider than the cells, and the column's width including the heading.
fn format_heading(column: &FormattedColumn) -> (String, usize) {
    let cell_width = if column.is_prose() { PROSE_COLUMN_WIDTH } else { column.width };
    let plain_text = text::strip_markup(&column.heading);
    let max_word_width = plain_text.split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0);
    let lines = text::wrap_lines(&plain_text, cell_width.max(max_word_width).max(10));
    let width = lines.iter().map(|line| line.width()).fold(cell_width, usize::max);
    if lines.len() == 1 || column.is_prose() {
        return (convert_markdown(&column.heading), width);
    }
    let (alignment, lines) = (format_alignment(column), lines.iter().map(|line| escape_latex(line)).join("\\\\"));
    (format!("\\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{lines}\\end{{tabular}}"), width)
}

/// Converts inline Markdown to LaTeX. A link is replaced by its text.
fn convert_markdown(markdown: &str) -> String {
    let convert_event = |event: Event| match event {
        Event::Text(text) => escape_latex(&text),
        Event::Code(text) => format!("\\texttt{{{}}}", escape_latex(&text)),
        Event::Start(Tag::Emphasis) => "\\emph{".to_owned(),
        Event::Start(Tag::Strong) => "\\textbf{".to_owned(),
        Event::End(TagEnd::Emphasis | TagEnd::Strong) => "}".to_owned(),
        Event::InlineHtml(tag) => match &*tag {
            "<sub>" => "\\textsubscript{",
            "<sup>" => "\\textsuperscript{",
            "</sub>" | "</sup>" => "}",
            "<br>" => " ",
            _ => "",
        }
        .to_owned(),
        _ => String::new(),
    };
    text::parse_inline(markdown, |events| events.map(convert_event).collect())
}

/// The characters that pdfLaTeX supports only in math mode, as `character command` pairs separated by `|`.
const MATH_SYMBOLS: &str = "− -|≤ \\leq|≥ \\geq|≠ \\neq|≈ \\approx|● \\bullet|○ \\circ|▲ \\bigtriangleup|▼ \\bigtriangledown|\
    α \\alpha|β \\beta|γ \\gamma|δ \\delta|Δ \\Delta|θ \\theta|λ \\lambda|μ \\mu|σ \\sigma|τ \\tau|χ \\chi|✓ \\surd";

fn escape_latex(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', c]),
            // After `\\`, a bracket or star would be read as its argument.
            '[' | ']' | '*' => escaped.extend(['{', c, '}']),
            '-' if escaped.ends_with('-') => escaped.push_str("{}-"),
            '\\' => escaped.push_str("\\textbackslash{}"),
            '₀'..='₉' => escaped.push_str(&format!("\\textsubscript{{{}}}", u32::from(c) - u32::from('₀'))),
            '~' => escaped.push_str("\\textasciitilde{}"),
            '^' => escaped.push_str("\\textasciicircum{}"),
            '`' => escaped.push_str("\\textasciigrave{}"),
            '<' => escaped.push_str("\\textless{}"),
            '>' => escaped.push_str("\\textgreater{}"),
            '|' => escaped.push_str("\\textbar{}"),
            '"' => escaped.push_str("''"),
            '\u{a0}' => escaped.push('~'),
            c if c.is_control() => escaped.push(' '),
            c if c.is_ascii() => escaped.push(c),
            c => match MATH_SYMBOLS.split('|').find_map(|entry| entry.strip_prefix(c)) {
                Some(symbol) => escaped.extend(["$", symbol.trim_start(), "$"]),
                None => escaped.push(c),
            },
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn subscript_digits_need_no_unicode_font() {
        assert_eq!(super::escape_latex("B₁₂"), "B\\textsubscript{1}\\textsubscript{2}");
    }
}
