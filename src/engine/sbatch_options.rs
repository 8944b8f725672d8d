//! Parses the user's `sbatch` options, and filters out those that are incompatible with difstudy's submission.

use std::ffi::OsString;
use std::num::NonZeroU32;

use anyhow::{Context, Result, bail};

/// The environment variable that is equivalent to `--array`.
pub(super) const ARRAY_VARIABLE: &str = "SBATCH_ARRAY_INX";
/// sbatch's short options without a value, which may be bundled before another option, as in `-HQa1-4`.
const SHORT_FLAGS: &str = "hHOQsvVW";

/// The user's options for the job array and the gather job.
#[derive(Default)]
pub struct SbatchOptions {
    /// The forwarded arguments. They exclude `--array`, and `--quiet`, which would suppress the job id.
    pub(super) arguments: Vec<OsString>,
    /// The `%N` of `--array`: the maximum number of tasks that run concurrently.
    pub(super) throttle: Option<NonZeroU32>,
}

impl SbatchOptions {
    /// Parses `arguments` as `getopt_long` does, and takes the default throttle from the environment.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut options = Self::default();
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_str().unwrap_or_default();
            if let Some(long_option) = text.strip_prefix("--") {
                let (name, value) =
                    long_option.split_once('=').map_or((long_option, None), |(name, value)| (name, Some(value)));
                let is_abbreviation_of = |option: &str| name.len() >= 2 && option.starts_with(name);
                if is_abbreviation_of("array") {
                    options.set_throttle(value.map(OsString::from).or_else(|| arguments.next()))?;
                } else if is_abbreviation_of("wrap") {
                    bail!("the sbatch option --wrap would replace difstudy's job script; remove it");
                } else if !is_abbreviation_of("quiet") {
                    options.arguments.push(argument);
                }
            } else if let Some(bundle) = text.strip_prefix('-') {
                let last_option = bundle.trim_start_matches(|letter| SHORT_FLAGS.contains(letter));
                let flags = bundle[..bundle.len() - last_option.len()].chars().filter(|&flag| flag != 'Q');
                options.arguments.extend(flags.map(|flag| format!("-{flag}").into()));
                // The value of `-k` is optional, so it is never a separate argument.
                let separate_value = (last_option.len() == 1 && last_option != "k").then(|| arguments.next()).flatten();
                if let Some(value) = last_option.strip_prefix('a') {
                    options.set_throttle(separate_value.or(Some(value.into())))?;
                } else if !last_option.is_empty() {
                    options.arguments.push(format!("-{last_option}").into());
                    options.arguments.extend(separate_value);
                }
            } else {
                options.arguments.push(argument);
            }
        }
        options.throttle = options.throttle.or_else(|| parse_throttle(&std::env::var(ARRAY_VARIABLE).ok()?));
        Ok(options)
    }

    fn set_throttle(&mut self, array: Option<OsString>) -> Result<()> {
        let array = array.unwrap_or_default();
        let throttle = array.to_str().and_then(parse_throttle).with_context(|| {
            format!(
                "the sbatch option --array={} has no throttle. --slurm N sets the array's indices; write \
                 --array=%2 to run at most 2 tasks concurrently",
                array.display()
            )
        })?;
        self.throttle = Some(throttle);
        Ok(())
    }
}

fn parse_throttle(array: &str) -> Option<NonZeroU32> {
    array.split_once('%')?.1.parse().ok()
}
