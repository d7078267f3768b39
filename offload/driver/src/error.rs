//! Failures of the system underneath.

use std::io;

/// A step that the system refused.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct SystemError {
    action: &'static str,
    cause: io::Error,
}

/// Names the step, for `map_err`.
pub(crate) fn failed<E: Into<io::Error>>(action: &'static str) -> impl FnOnce(E) -> SystemError {
    move |cause| SystemError { action, cause: cause.into() }
}

impl SystemError {
    /// The same cause, under a step that says more.
    pub(crate) fn during(self, action: &'static str) -> Self {
        Self { action, ..self }
    }
}
