//! The ZIP archive of a Word document. Its fixed parts are in `templates/word`.

use std::io::{Cursor, Write};

use anyhow::Result;
use rayon::prelude::*;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use crate::report::built_in::get_built_in_template;
use crate::report::figure::render_png;

/// The resolution of the images for programs that cannot show SVG.
const DOTS_PER_INCH: f32 = 192.0;

/// `body` is the content of the document, and `figures` are SVG documents.
pub(super) fn write_package(body: &str, figures: &[String]) -> Result<Vec<u8>> {
    let images: Vec<_> = figures.par_iter().map(|svg| render_png(svg, DOTS_PER_INCH)).collect::<Result<_>>()?;
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    // A fixed timestamp and host system make the archive deterministic.
    let options = SimpleFileOptions::default()
        .last_modified_time(DateTime::default())
        .system(zip::System::Unix)
        .compression_level(Some(2));
    let mut add_part = |path: &str, contents: &[u8]| -> Result<()> {
        archive.start_file(path, options)?;
        Ok(archive.write_all(contents)?)
    };
    let mut relationships = String::new();
    let mut media = Vec::new();
    for (number, (svg, png)) in (1..).zip(figures.iter().zip(&images)) {
        for (extension, contents) in [("svg", svg.as_bytes()), ("png", png)] {
            relationships += &format!(
                "<Relationship Id=\"{extension}{number}\" Target=\"media/figure{number}.{extension}\" \
                 Type=\"http://schemas.openxmlformats.org/officeDocument/2006/relationships/image\"/>"
            );
            media.push((format!("word/media/figure{number}.{extension}"), contents));
        }
    }
    for (path, template, contents) in [
        ("[Content_Types].xml", "content_types", ""),
        ("_rels/.rels", "package_relationships", ""),
        ("word/document.xml", "document", body),
        ("word/_rels/document.xml.rels", "document_relationships", &relationships),
        ("word/styles.xml", "styles", ""),
        ("word/numbering.xml", "numbering", ""),
        ("word/settings.xml", "settings", ""),
    ] {
        let source =
            get_built_in_template(&format!("word/{template}.xml")).expect("the parts are embedded at build time");
        add_part(path, source.replace("<!--contents-->", contents).as_bytes())?;
    }
    media.iter().try_for_each(|(path, contents)| add_part(path, contents))?;
    Ok(archive.finish()?.into_inner())
}
