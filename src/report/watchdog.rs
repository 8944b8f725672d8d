//! Guards against two failure modes of a template that minijinja's fuel does not cover.
//!
//! minijinja 3.1 drops a nested list recursively, and materializes a deep `list + list` without charging for it.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Result, bail};

/// Enough for the deepest nesting that the base fuel can build. Only the pages in use are committed.
const STACK_BYTES: usize = 512 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `render` on a thread with a large stack. After `timeout` the thread is abandoned until the process exits.
pub fn run_with_timeout<T: Send + 'static>(
    timeout: Duration,
    render: impl Fn() -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    let (render, (sender, receiver)) = (Arc::new(render), mpsc::channel());
    let thread_render = render.clone();
    let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = sender.send(thread_render()));
    // A limit on the address space may not allow that stack.
    let Ok(handle) = spawned else { return render() };
    // Counting polls, unlike a deadline, excludes the time for which the process is suspended.
    for _ in 0..timeout.as_millis().div_ceil(POLL_INTERVAL.as_millis()) {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                panic::resume_unwind(handle.join().expect_err("the thread ended without a result"))
            }
        }
    }
    bail!(
        "the template exceeds its limit of {} seconds. Look for a loop or a list that is far larger than intended",
        timeout.as_secs()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_terminating_rendering_times_out() {
        let result: Result<()> = run_with_timeout(POLL_INTERVAL, || {
            loop {
                thread::park();
            }
        });
        assert!(result.unwrap_err().to_string().contains("exceeds its limit"));
    }
}
