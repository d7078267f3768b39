//! An engine with native handlers of the user's own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use hydrant_boot::{RANK_VARIABLE, RANKS_VARIABLE};
use hydrant_core::handler::{Call, Handler, Native, Trap};

use crate::error::setup;

/// The process that runs the cores of a node's ranks: `hydrant run --progress engine --engine PROGRAM`.
///
/// One program can be both the ranks and their engine:
///
/// ```
/// use std::process::ExitCode;
///
/// use hydrant::offload::{Engine, Grants};
/// # use hydrant::offload::{Call, Handler, Trap};
/// # struct Ticket;
/// # impl Handler for Ticket {
/// #     const NAME: &str = "ticket";
/// #     fn run(call: &mut Call) -> Result<(), Trap> { call.reply(&7u64) }
/// # }
///
/// fn main() -> hydrant::Result<ExitCode> {
///     if Engine::is_wanted() {
///         return Ok(Engine::new().handler::<Ticket>().serve());
///     }
///     let job = hydrant::Job::join()?;
///     let ticket = job.offload::<Ticket>(&Grants::new())?;
///     assert!(job.call::<u64>(0, ticket, &[], &())?.value().is_some());
///     job.finish().map(|()| ExitCode::SUCCESS)
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Engine {
    natives: Vec<Native>,
    repeated: Option<&'static str>,
}

/// `H`, whose panic fails one call and nothing else.
pub(super) fn guarded<H: Handler>() -> Native {
    fn run<H: Handler>(call: &mut Call) -> Result<(), Trap> {
        catch_unwind(AssertUnwindSafe(|| H::run(call))).unwrap_or(Err(Trap::Refused))
    }
    Native { run: run::<H>, ..Native::of::<H>() }
}

impl Engine {
    /// One with no native handlers, which runs eBPF all the same.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a handler for ranks to [`offload`](crate::Job::offload).
    pub fn handler<H: Handler>(mut self) -> Self {
        if self.natives.iter().any(|it| it.id == guarded::<H>().id) {
            self.repeated = Some(H::NAME);
        }
        self.natives.push(guarded::<H>());
        self
    }

    /// Whether the launcher has started this process as an engine, so that one program can be both.
    pub fn is_wanted() -> bool {
        std::env::var_os(RANKS_VARIABLE).is_some() && std::env::var_os(RANK_VARIABLE).is_none()
    }

    /// Serves until the job ends. If it cannot, it says why on the standard error.
    pub fn serve(self) -> ExitCode {
        let outcome = match self.repeated {
            Some(name) => Err(setup(format!("two handlers are called {name:?}"))),
            None => crate::startup::serve_engine(self.natives.leak()),
        };
        outcome
            .inspect_err(|error| eprintln!("hydrant engine: {error}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }
}
