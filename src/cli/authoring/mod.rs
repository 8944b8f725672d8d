//! The commands that help to write a spec: `init`, `check` and `schema`.

mod check;
mod init;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Subcommand;

use crate::spec;

/// A command that helps to write a spec.
#[derive(Debug, Subcommand)]
pub enum AuthoringCommand {
    /// Write a commented spec for a data file, with every inferred setting marked
    #[command(after_help = "Examples:
  difstudy init survey.sav            writes survey.yaml
  difstudy init wave1.xlsx --sheet Answers --out anxiety.yaml
  difstudy init export.csv --items q1..q9 --groups sex,age")]
    Init(Box<init::InitOptions>),
    /// Validate specs and their data, and print the category counts and any untestable items or groups
    #[command(after_help = "Example:
  difstudy check survey.yaml")]
    Check {
        /// The spec files

        #[arg(required = true, value_name = "SPEC")]
        specs: Vec<PathBuf>,
        /// Override a key of the spec, as in --set tests.lr.alpha=0.01
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
    /// Print the JSON Schema of specs, which editors use for completion and help
    #[command(after_help = "Example:
  difstudy schema > difstudy.schema.json
Then make this the first line of a spec:
  # yaml-language-server: $schema=difstudy.schema.json")]
    Schema,
}

/// Runs `command`. Any error is caused by invalid input: a spec, its data or the arguments.
pub fn run_command(command: AuthoringCommand) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match command {
        AuthoringCommand::Init(options) => init::run_init(&options, &mut output),
        AuthoringCommand::Check { specs, set } => check::run_check(&specs, &set, &mut output),
        AuthoringCommand::Schema => Ok(writeln!(output, "{:#}", spec::build_json_schema())?),
    }
}
