//! Command errors and their exit statuses.

use std::io;
use std::process::ExitCode;

pub(super) type CliResult<T = ()> = Result<T, CliError>;

/// The nonzero exit statuses.
#[derive(Clone, Copy)]
pub(super) enum ErrorStatus {
    Failure = 1,
    InvalidInput = 2,
    Interrupted = 130,
}

pub(super) enum CliError {
    /// The input is valid, but the command could not complete.
    Failure(anyhow::Error),
    /// A spec, a data file or a command-line argument is invalid.
    InvalidInput(anyhow::Error),
    /// The command has already printed the error.
    AlreadyPrinted(ErrorStatus),
}

impl CliError {
    pub fn from_invalid_input(error: impl Into<anyhow::Error>) -> Self {
        Self::InvalidInput(error.into())
    }

    /// Prints the error to standard error, and returns the process's exit code.
    pub fn print_error(self) -> ExitCode {
        let (error, status) = match self {
            Self::Failure(error) => (error, ErrorStatus::Failure),
            Self::InvalidInput(error) => (error, ErrorStatus::InvalidInput),
            Self::AlreadyPrinted(status) => return ExitCode::from(status as u8),
        };
        match error.chain().find_map(find_io_error_kind) {
            // A reader such as `head` closed the pipe, which is not an error.
            Some(io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge) => {
                print_stderr!(
                    "error: {error:#}\nThe disk is full, or a quota or file size limit is exceeded. Free disk space \
                     (`difstudy cache prune` may help) and rerun the command. Completed stages and previous outputs \
                     are preserved."
                );
            }
            _ => print_stderr!("error: {error:#}"),
        }
        ExitCode::from(status as u8)
    }
}

impl<E: Into<anyhow::Error>> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::Failure(error.into())
    }
}

/// Exits with status 1 and no further message unless `is_success`.
pub(super) fn require_success(is_success: bool) -> CliResult {
    if is_success { Ok(()) } else { Err(CliError::AlreadyPrinted(ErrorStatus::Failure)) }
}

fn find_io_error_kind(error: &(dyn std::error::Error + 'static)) -> Option<io::ErrorKind> {
    match error.downcast_ref::<csv::Error>().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(error)) => Some(error.kind()),
        _ => error.downcast_ref::<io::Error>().map(io::Error::kind),
    }
}
