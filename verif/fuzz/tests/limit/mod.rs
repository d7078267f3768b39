//! A time limit for a test.

use std::sync::mpsc;
use std::time::Duration;

/// Runs it on a thread of its own, so that a loop fails the test.
pub fn within_a_minute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()).is_ok());
    receiver.recv_timeout(Duration::from_secs(60)).expect("it panicked or never returned")
}
