//! The `init` command, which writes an initial spec for a data file.

mod analyses;
mod draft;
mod yaml;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;
use itertools::Itertools;

use self::draft::DataFileDescription;
use self::yaml::sanitize_line;
use crate::cli::format_count;
use crate::cli::overwrite::is_same_file;
use crate::data::{self, RawTable, ReadOptions, limits, names};
use crate::detect::{self, CategoryOrder, ColumnSelection, LabelRows, SpecProposal};
use crate::engine::make_relative;
use crate::spec;

/// The arguments of `init`.
#[derive(Debug, Args)]
pub struct InitOptions {
    /// A text, Excel, SPSS, Stata, SAS or Parquet file
    data: PathBuf,
    /// The path of the spec [default: the data file's name with .yaml, in the current directory]
    #[arg(long, short, value_name = "SPEC")]
    out: Option<PathBuf>,
    /// Replace the spec if it exists
    #[arg(long)]
    force: bool,
    /// The item columns, as in q1..q12 or a,b,c. For several scales, repeat it with names: --items anxiety=a1..a7
    #[arg(long, value_name = "[SCALE=]COLUMNS")]
    items: Vec<String>,
    /// The grouping columns, as in sex,age
    #[arg(long, value_name = "COLUMNS")]
    groups: Vec<String>,
    /// The sheet of a workbook
    #[arg(long)]
    sheet: Option<String>,
    /// The field separator: one character, `tab` or `space`
    #[arg(long)]
    separator: Option<String>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// The number of the header row, starting at 1
    #[arg(long, value_name = "ROW")]
    header_row: Option<usize>,
    /// The numbers of rows to skip, as in 2,3
    #[arg(long, value_name = "ROWS", value_delimiter = ',')]
    skip_rows: Vec<usize>,
    /// The column names for a file without a header, as in id,sex,q1..q8
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// The column widths of fixed-width text, as in 4,1,1,1
    #[arg(long, value_name = "WIDTHS", value_delimiter = ',')]
    widths: Vec<usize>,
}

impl InitOptions {
    fn to_read_options(&self) -> ReadOptions {
        ReadOptions {
            sheet: self.sheet.clone(),
            separator: self.separator.clone(),
            encoding: self.encoding.clone(),
            header_row: self.header_row,
            skip_rows: self.skip_rows.clone(),
            columns: self.columns.clone(),
            widths: self.widths.clone(),
            ..ReadOptions::default()
        }
    }

    fn to_column_selection(&self) -> ColumnSelection {
        let mut selection = ColumnSelection { groups: self.groups.clone(), ..ColumnSelection::default() };
        for value in &self.items {
            let is_name = |name: &str| {
                !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || character == '_')
            };
            let (name, pattern) = value.split_once('=').filter(|(name, _)| is_name(name)).unwrap_or(("", value));
            selection.scales.entry(name.to_owned()).or_default().push(pattern.to_owned());
        }
        selection
    }
}

pub(super) fn run_init(options: &InitOptions, output: &mut impl Write) -> anyhow::Result<()> {
    let file_name = options.data.file_name().unwrap_or_default().to_string_lossy();
    let stem = Path::new(file_name.trim_end_matches(".gz")).file_stem().unwrap_or_default().to_string_lossy();
    let spec_path = options.out.clone().unwrap_or_else(|| format!("{stem}.yaml").into());
    let mut read_options = options.to_read_options();
    let (table, LabelRows { wordings, .. }) = read_responses(&options.data, &mut read_options)?;
    validate_spec_path(&spec_path, options)?;
    let detected_options = table.detected_options.clone();
    let proposal = detect::propose_spec(table, &options.to_column_selection());
    let proposal = proposal.map_err(|message| anyhow!("{}: {message}", options.data.display()))?;

    let directory = get_directory(&spec_path);
    fs::create_dir_all(directory).with_context(|| format!("Cannot create {}", directory.display()))?;
    let path = find_relative_path(&options.data, directory)?;
    let file = DataFileDescription { path, stem: stem.into_owned(), read_options, detected_options, wordings };
    let text = draft::format_spec(&file, &proposal)?;
    fs::write(&spec_path, text).with_context(|| format!("Cannot write {}", spec_path.display()))?;

    let display_path = spec_path.to_string_lossy();
    let summary = format_summary(&proposal);
    let mut blockers = list_blockers(&proposal);
    if blockers.is_empty() {
        blockers.extend(spec::load_study(&spec_path, &[]).err().map(|errors| errors.to_string()));
    }
    if !blockers.is_empty() {
        bail!(
            "Wrote {display_path}, which must be edited before it can run.\n{summary}\n\nerror: {}",
            blockers.join("\n\nerror: ")
        );
    }
    writeln!(output, "Wrote {display_path}.\n{summary}")?;
    Ok(writeln!(output, "Check the lines marked GUESS, then:\n  difstudy run {}", shlex::try_quote(&display_path)?)?)
}

/// Reads the file. Any label rows become the columns' labels, and are added to `read_options.skip_rows`.
fn read_responses(path: &Path, read_options: &mut ReadOptions) -> anyhow::Result<(RawTable, LabelRows)> {
    let read_table = |read_options: &ReadOptions| {
        let bytes = data::load_file(path, limits::MAX_FILE_BYTES).map_err(anyhow::Error::msg)?;
        data::read_table(path, bytes, read_options).map_err(|error| {
            let hint = if error.suggests_read_option {
                "  For `init`, pass that key as a command-line option: see `difstudy init --help`."
            } else {
                ""
            };
            anyhow!("{}: {error}{hint}", path.display())
        })
    };
    let mut table = read_table(read_options)?;
    let label_rows = detect::find_label_rows(&table);
    if !label_rows.row_numbers.is_empty() {
        read_options.skip_rows.extend(&label_rows.row_numbers);
        table = read_table(read_options)?;
        table.columns.iter_mut().for_each(|column| column.label = label_rows.wordings.get(&column.name).cloned());
    }
    Ok((table, label_rows))
}

fn validate_spec_path(path: &Path, options: &InitOptions) -> anyhow::Result<()> {
    let has_yaml_extension = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    ensure!(
        has_yaml_extension,
        "A spec needs the file extension .yaml or .yml, which {} does not have.",
        path.display()
    );
    ensure!(!is_same_file(path, &options.data), "{} is the data file. Choose another name with --out.", path.display());
    ensure!(
        options.force || path.symlink_metadata().is_err(),
        "{} exists. Choose another name with --out, or replace it with --force.",
        path.display()
    );
    Ok(())
}

/// The problems that the user must resolve before the spec can run.
fn list_blockers(proposal: &SpecProposal) -> Vec<String> {
    let has_order = |order| proposal.scales.iter().flat_map(|scale| &scale.items).any(|item| item.order == order);
    let candidates = match names::format_names(proposal.alternative_groupings.iter().map(|grouping| &grouping.column)) {
        columns if columns.is_empty() => columns,
        columns => format!(" It could be one of {columns}."),
    };
    let blockers = [
        (
            proposal.scales.is_empty(),
            "No scale was found: no three columns have a common response format and correlate as items do. Name the \
             items in the spec, or run init again with --force --items COLUMNS."
                .to_owned(),
        ),
        (
            proposal.groupings.is_empty(),
            format!(
                "No grouping was found.{candidates} Name one under `groups:`, or run init again with --force \
                 --groups COLUMN."
            ),
        ),
        (
            has_order(CategoryOrder::Unscored),
            "The items contain unscored multiple-choice options. List each item's correct option under `key:`."
                .to_owned(),
        ),
        (
            has_order(CategoryOrder::Unknown),
            "The order of the response options is unknown. Put them in order under `categories:`.".to_owned(),
        ),
    ];
    blockers.into_iter().filter_map(|(applies, message)| applies.then_some(message)).collect()
}

fn format_summary(proposal: &SpecProposal) -> String {
    let mut lines = vec![format_count(proposal.person_count, "person")];
    lines.extend(proposal.filters.iter().map(|filter| format!("filter on {}: {}", filter.column, filter.reason)));
    lines.extend(proposal.scales.iter().map(|scale| {
        let [first, last] =
            [0, scale.items.len() - 1].map(|item| &proposal.column_names[scale.items[item].column_index]);
        format!(
            "scale {}: {}, {} to {}",
            scale.name,
            format_count(scale.items.len(), "item"),
            names::quote_text(first),
            names::quote_text(last)
        )
    }));
    if !proposal.groupings.is_empty() {
        lines.push(format!(
            "compared by {}",
            names::format_names(proposal.groupings.iter().map(|grouping| &grouping.column))
        ));
    }
    let survey_keys = draft::list_survey_keys(&proposal.survey);
    lines.extend(
        (!survey_keys.is_empty())
            .then(|| format!("survey design: {}", survey_keys.iter().map(|(key, _)| key).join(", "))),
    );
    lines.iter().chain(&proposal.notes).map(|line| format!("  {}", sanitize_line(line))).join("\n")
}

fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."))
}

/// The path of `file` relative to `directory`, or its absolute path if they have only the root in common.
fn find_relative_path(file: &Path, directory: &Path) -> anyhow::Result<String> {
    // The file itself is not canonicalised: it may be a symbolic link whose extension determines the format.
    let file = get_directory(file).canonicalize()?.join(file.file_name().unwrap_or_default());
    let directory = directory.canonicalize()?;
    // A relative path through the root directory would break whenever the spec is moved.
    if file.iter().take(2).ne(directory.iter().take(2)) {
        return Ok(file.to_string_lossy().into_owned());
    }
    Ok(make_relative(&file, &directory).iter().map(|component| component.to_string_lossy()).join("/"))
}
