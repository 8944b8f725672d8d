//! Counters through which long loops report their progress. The engine displays them.
//!
//! The counters are in one list for the whole process, and each has its own description. Work stealing mixes the tasks
//! of several stages on a thread, so a thread-local variable could not tell to which stage a loop belongs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

/// In the order of their creation, so an outer loop precedes the loops within it.
static COUNTERS: Mutex<Vec<Weak<ProgressCounter>>> = Mutex::new(Vec::new());

/// The progress of one loop, which is listed until it is dropped.
pub struct ProgressCounter {
    unit: &'static str,
    total_count: usize,
    finished_count: AtomicUsize,
    start: Instant,
}

impl ProgressCounter {
    /// `unit` is a plural noun that follows the counts, as in "3 of 20 null samples".
    pub fn register(unit: &'static str, total_count: usize) -> Arc<Self> {
        let counter = Arc::new(Self { unit, total_count, finished_count: AtomicUsize::new(0), start: Instant::now() });
        let mut counters = COUNTERS.lock().unwrap_or_else(PoisonError::into_inner);
        counters.retain(|counter| counter.strong_count() > 0);
        counters.push(Arc::downgrade(&counter));
        counter
    }

    pub fn advance(&self, count: usize) {
        self.finished_count.fetch_add(count, Ordering::Relaxed);
    }
}

/// Returns an argument for `inspect` that counts the elements of a serial or parallel iterator.
pub fn track_progress<T>(unit: &'static str, total_count: usize) -> impl Fn(&T) + Send + Sync {
    let counter = ProgressCounter::register(unit, total_count);
    move |_| counter.advance(1)
}

/// The progress of an iteration that ends when a criterion is below a tolerance. It counts the decimal digits by which
/// the criterion has fallen, which is proportional to the time if convergence is linear.
pub struct ConvergenceProgress {
    tolerance: f64,
    counter: Option<Arc<ProgressCounter>>,
}

impl ConvergenceProgress {
    pub fn new(tolerance: f64) -> Self {
        Self { tolerance, counter: None }
    }

    /// The first `criterion` sets the total. A later increase does not reduce the count.
    pub fn update(&mut self, criterion: f64) {
        let remaining_count = libm::log10(criterion / self.tolerance).ceil() as usize;
        let counter =
            self.counter.get_or_insert_with(|| ProgressCounter::register("digits of convergence", remaining_count));
        counter.finished_count.fetch_max(counter.total_count.saturating_sub(remaining_count), Ordering::Relaxed);
    }
}

/// The state of a [`ProgressCounter`] at one time.
#[derive(Clone, Copy, Debug)]
pub struct LoopProgress {
    pub unit: &'static str,
    pub finished_count: usize,
    pub total_count: usize,
    pub elapsed: Duration,
}

/// The running loops, oldest first.
pub fn list_running_loops() -> Vec<LoopProgress> {
    let read_counter = |counter: Arc<ProgressCounter>| LoopProgress {
        unit: counter.unit,
        finished_count: counter.finished_count.load(Ordering::Relaxed),
        total_count: counter.total_count,
        elapsed: counter.start.elapsed(),
    };
    COUNTERS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).map(read_counter).collect()
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    /// Other tests run loops in the same process.
    fn list_test_loops() -> Vec<(&'static str, usize, usize)> {
        let loops = list_running_loops().into_iter().filter(|progress| progress.unit.starts_with("test "));
        loops.map(|progress| (progress.unit, progress.finished_count, progress.total_count)).collect()
    }

    #[test]
    fn convergence_counts_the_digits_by_which_the_criterion_has_fallen() {
        let mut progress = ConvergenceProgress::new(1e-6);
        for (criterion, expected_count) in [(500.0, 0), (0.2, 3), (30.0, 3), (2e-6, 8), (1e-9, 9)] {
            progress.update(criterion);
            let counter = progress.counter.as_ref().unwrap();
            assert_eq!((counter.finished_count.load(Ordering::Relaxed), counter.total_count), (expected_count, 9));
        }
    }

    #[test]
    fn nested_loops_are_listed_outermost_first_until_they_end() {
        let run_inner_loop = |index: usize| {
            let count_element = track_progress("test inner", 100);
            (0..70).into_par_iter().inspect(&count_element).for_each(drop);
            assert_eq!(list_test_loops(), [("test outer", index, 3), ("test inner", 70, 100)]);
        };
        assert_eq!((0..3).map(run_inner_loop).inspect(track_progress("test outer", 3)).count(), 3);
        assert_eq!(list_test_loops(), []);
    }
}
