//! Reports progress on standard error: as a bar on a terminal, and otherwise as log lines.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::Stage;
use crate::progress::{LoopProgress, list_running_loops};

/// The interval between log lines starts at the first value, and increases to the second in a long run.
const LOG_INTERVALS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// A loop is shown only after this duration, because its rate is unreliable before that.
const MIN_LOOP_AGE: Duration = Duration::from_secs(1);

/// The limit on the loops, and on the stage names, in one line.
const MAX_SHOWN_COUNT: usize = 2;

/// The names of the stages that are being computed, oldest first.
#[derive(Clone, Default)]
struct RunningStages(Arc<Mutex<Vec<String>>>);

impl RunningStages {
    fn lock(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn describe(&self) -> String {
        describe_activity(&list_running_loops(), &self.lock())
    }
}

pub(super) struct ProgressReporter {
    bar: ProgressBar,
    running_stages: RunningStages,
    /// Dropping it stops the thread that writes the log.
    _stop_sender: Sender<()>,
}

impl ProgressReporter {
    pub fn new(stage_count: usize, is_enabled: bool) -> Self {
        let is_enabled = is_enabled && stage_count > 0;
        let draws_bar = is_enabled && io::stderr().is_terminal();
        let bar = if draws_bar { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("{elapsed:>4} {bar:10} {human_pos}/{human_len} stages{wide_msg}");
        bar.set_style(style.expect("the template is valid"));
        bar.set_length(stage_count as u64);
        let (running_stages, (stop_sender, stop_receiver)) = (RunningStages::default(), mpsc::channel());
        if is_enabled {
            let (bar, running_stages) = (bar.clone(), running_stages.clone());
            let get_interval = move |bar: &ProgressBar| match draws_bar {
                true => REDRAW_INTERVAL,
                false => (bar.elapsed() / 5).clamp(LOG_INTERVALS[0], LOG_INTERVALS[1]),
            };
            std::thread::spawn(move || {
                while stop_receiver.recv_timeout(get_interval(&bar)) == Err(RecvTimeoutError::Timeout) {
                    let (finished_count, seconds, activity) =
                        (bar.position(), bar.elapsed().as_secs(), running_stages.describe());
                    if draws_bar {
                        bar.set_message(activity);
                    } else {
                        // A write error on standard error must not abort the run.
                        let _ = writeln!(
                            io::stderr(),
                            "{finished_count} of {stage_count} stages after {seconds} s{activity}"
                        );
                    }
                }
            });
        }
        Self { bar, running_stages, _stop_sender: stop_sender }
    }

    /// Lists `stage` as running during the call of `compute`.
    pub fn track_stage<R>(&self, stage: &Stage, compute: impl FnOnce() -> R) -> R {
        let name = stage.to_string().replace(char::is_control, " ");
        self.running_stages.lock().push(name.clone());
        let result = compute();
        let mut names = self.running_stages.lock();
        if let Some(index) = names.iter().position(|other| *other == name) {
            names.remove(index);
        }
        result
    }

    pub fn add_finished_stages(&self, stage_count: usize) {
        self.bar.inc(stage_count as u64);
    }
}

// The reporting thread has a handle to the bar, so the bar's own destructor would clear it too late.
impl Drop for ProgressReporter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// The text that follows the count of stages. The loops come first, because a terminal truncates the line.
fn describe_activity(loops: &[LoopProgress], stage_names: &[String]) -> String {
    let is_shown =
        |progress: &&LoopProgress| progress.elapsed >= MIN_LOOP_AGE && progress.finished_count < progress.total_count;
    let loops = loops.iter().filter(is_shown).take(MAX_SHOWN_COUNT).map(describe_loop);
    let names = stage_names.iter().unique().take(MAX_SHOWN_COUNT).join(", ");
    loops
        .chain((!names.is_empty()).then(|| format!("running: {names}")))
        .flat_map(|part| ["; ".to_owned(), part])
        .collect()
}

/// The remaining time is extrapolated from the loop's mean rate.
fn describe_loop(&LoopProgress { unit, finished_count, total_count, elapsed }: &LoopProgress) -> String {
    let counts = format!("{finished_count} of {total_count} {unit}");
    if finished_count == 0 {
        return counts;
    }
    match (elapsed.as_secs_f64() * (total_count - finished_count) as f64 / finished_count as f64).ceil() {
        seconds @ ..120.0 => format!("{counts}, about {seconds} s left"),
        seconds @ ..7200.0 => format!("{counts}, about {:.0} min left", seconds / 60.0),
        seconds => format!("{counts}, about {:.1} h left", seconds / 3600.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_loop(finished_count: usize, seconds: f64) -> LoopProgress {
        LoopProgress { unit: "items", finished_count, total_count: 200, elapsed: Duration::from_secs_f64(seconds) }
    }

    #[test]
    fn remaining_time_is_extrapolated_from_the_mean_rate() {
        assert_eq!(describe_loop(&create_loop(0, 9.0)), "0 of 200 items");
        assert_eq!(describe_loop(&create_loop(50, 4.0)), "50 of 200 items, about 12 s left");
        assert_eq!(describe_loop(&create_loop(50, 100.0)), "50 of 200 items, about 5 min left");
        assert_eq!(describe_loop(&create_loop(20, 1000.0)), "20 of 200 items, about 2.5 h left");
    }

    #[test]
    fn activity_omits_new_and_finished_loops_and_repeated_names() {
        let loops = [create_loop(200, 9.0), create_loop(100, 3.0), create_loop(1, 0.5)];
        let names = ["test a", "test a", "model b", "model c"].map(String::from);
        assert_eq!(describe_activity(&loops, &names), "; 100 of 200 items, about 3 s left; running: test a, model b");
        assert_eq!(describe_activity(&[], &[]), "");
    }
}
