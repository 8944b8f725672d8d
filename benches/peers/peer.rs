//! Runs a peer package through `peers.R` or `peers.py`, and measures its time.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fmt, fs, thread};

use anyhow::{Context, Result, ensure};

/// An R or Python package, by name, that implements some of difstudy's analyses.
#[derive(Clone, Copy)]
pub enum Peer {
    R(&'static str),
    Python(&'static str),
}

/// A peer's duration in seconds.
pub enum PeerTiming {
    Finished(f64),
    TimedOut(f64),
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::R(package) => write!(f, "R {package}"),
            Self::Python(package) => write!(f, "PyPI {package}"),
        }
    }
}

impl Peer {
    pub const ALL: [Self; 4] = [Self::R("mirt"), Self::R("TAM"), Self::R("lavaan"), Self::Python("mirt")];

    /// The peer's timeout, as a multiple of difstudy's time.
    pub fn timeout_factor(self) -> f64 {
        if let Self::R(_) = self { 100.0 } else { 10.0 }
    }

    fn create_command(self) -> Command {
        let (variable, default_program, script, package) = match self {
            Self::R(package) => ("RSCRIPT", "Rscript", "peers.R", package),
            Self::Python(package) => ("PYTHON", "python3", "peers.py", package),
        };
        let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default_program.into()));
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers").join(script)).arg(package);
        command.envs(["OMP", "OPENBLAS", "MKL", "RAYON"].map(|library| (format!("{library}_NUM_THREADS"), "1")));
        command
    }

    pub fn query_version(self) -> Result<String> {
        let output = self.create_command().output()?;
        ensure!(output.status.success(), "not installed");
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    /// Times `job` of the peer's script. Startup and reading `data_path` are excluded from the time and from `timeout`.
    pub fn time_job(self, job: &str, data_path: &Path, timeout: Duration) -> Result<PeerTiming> {
        let stderr_path = data_path.with_file_name("stderr.txt");
        let mut command = self.create_command();
        command.arg(job).arg(data_path).stdout(Stdio::piped()).stderr(fs::File::create(&stderr_path)?);
        let mut child = command.spawn().context("not installed")?;
        let mut lines = BufReader::new(child.stdout.take().context("no output")?).lines().map_while(Result::ok);
        lines.find(|line| line == "ready");
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let seconds = lines.find_map(|line| line.strip_prefix("seconds ")?.trim().parse().ok());
            seconds.map(|seconds| sender.send(seconds))
        });
        let result = receiver.recv_timeout(timeout);
        child.kill()?;
        child.wait()?;
        match result {
            Ok(seconds) => Ok(PeerTiming::Finished(seconds)),
            Err(RecvTimeoutError::Timeout) => Ok(PeerTiming::TimedOut(timeout.as_secs_f64())),
            Err(RecvTimeoutError::Disconnected) => {
                Err(anyhow::Error::msg(fs::read_to_string(stderr_path)?).context("failed"))
            }
        }
    }
}
