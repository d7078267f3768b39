//! Giving every rank's core a handler.

use hydrant_core::handler::{Handler, Licence, Native};
use hydrant_core::shared::command::Command;
use zerocopy::IntoBytes;

use super::Grants;
use super::MAX_OFFLOADED;
use super::engine::guarded;
use super::object::Image;
use crate::patience::regardless;
use crate::{Cause, Error, Job, Result};

/// Names a handler from [`Job::offload`] or [`Job::offload_object`], on every rank.
///
/// It converts to and from a `u32`, to be sent as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offloaded(pub(crate) u32);

impl Job {
    /// Registers a native handler. *Collective*, so that no call can find it missing.
    ///
    /// A panic in it fails one call, or on a card the whole node. Nothing but its own care keeps it
    /// from looping for ever.
    ///
    /// # Errors
    ///
    /// All ranks fail if one does: its engine was not built with the handler, its grants are
    /// wrong, or there are [`MAX_OFFLOADED`] already.
    pub fn offload<H: Handler>(&self, grants: &Grants) -> Result<Offloaded> {
        let native = guarded::<H>();
        self.register_offloaded(H::NAME, |index| {
            let licence = Licence { native: native.id, ..grants.check(self)? };
            self.install(index, licence.as_bytes(), &[native]).map_err(|error| match error.cause() {
                Cause::Refused(_) if self.card().is_some() => Cause::Unloadable(format!(
                    "the card has no handler {:?}: build an image with it, and give that to \
                     `hydrant run --firmware`",
                    H::NAME
                ))
                .into(),
                Cause::Refused(_) => Cause::Unloadable(format!(
                    "the engine has no handler {:?}: build one with `hydrant::offload::Engine`, and \
                     give it to `hydrant run --engine`",
                    H::NAME
                ))
                .into(),
                _ => error,
            })
        })
    }

    /// Registers `function` of an eBPF object file as a handler. *Collective.*
    ///
    /// The file has up to 4,096 instructions and 16 KiB of constants. All of a rank's have 1 MiB,
    /// or 96 KiB on a card.
    ///
    /// # Errors
    ///
    /// As for [`offload`](Self::offload), or [`Unloadable`](Cause::Unloadable) with what is wrong
    /// with the file.
    pub fn offload_object(
        &self,
        object: &[u8],
        function: &str,
        grants: &Grants,
    ) -> Result<Offloaded> {
        self.register_offloaded(function, |index| {
            let refuse = |reason: &str| {
                Error::from(Cause::Unloadable(format!("the object file is refused: {reason}")))
            };
            let Image { code, constants, entry } =
                Image::link(object, function).map_err(|it| refuse(&it))?;
            let licence = Licence {
                image: self
                    .with(|runtime| runtime.router.remote.show_image([&code, &constants]))?,
                instructions: (code.len() / 8) as u32,
                entry: entry as u32,
                constants: constants.len() as u32,
                ..grants.check(self)?
            };
            self.install(index, licence.as_bytes(), &[]).map_err(|error| match error.cause() {
                Cause::Refused(_) => {
                    let most = self.policy.plan.limits(self.rank()).programs >> 10;
                    refuse(&format!("this rank's handlers would have more than {most} KiB in all"))
                }
                _ => error,
            })
        })
    }

    fn register_offloaded(
        &self,
        name: &str,
        install: impl FnOnce(u8) -> Result<()>,
    ) -> Result<Offloaded> {
        let mut launcher = self.launcher()?;
        let label = format!("offload {:?}", name.chars().take(64).collect::<String>());
        let index = self.with(|runtime| runtime.router.offloaded)?;
        if index == MAX_OFFLOADED {
            return Err(Cause::Limit { what: "offloaded handlers", most: MAX_OFFLOADED }.into());
        }
        // A repeat has sent its outcome before, and gets that back with the others'.
        let own = if launcher.resumes(&label)? { Ok(()) } else { install(index as u8) };
        let told = own.as_ref().map_err(|error| format!("rank {}: {error}", self.rank())).copied();
        let all = match launcher.exchange(self, &label, &told) {
            Err(error) if error == Error::TIMEOUT => return Err(error),
            all => all,
        };
        let others = all.and_then(|all| {
            all.into_iter().collect::<Result<(), _>>().map_err(|why| Cause::Unloadable(why).into())
        });
        match own.and(others) {
            Ok(()) => {
                self.with(|runtime| runtime.router.offloaded += 1).map(|()| Offloaded(index as u32))
            }
            Err(error) => self.install(index as u8, &[], &[]).and(Err(error)),
        }
    }

    /// `licence` is the bytes of one, or none to take the handler away.
    fn install(&self, index: u8, licence: &[u8], natives: &[Native]) -> Result<()> {
        match self.with(|runtime| runtime.router.remote.install_inline(index, licence, natives))? {
            Some(outcome) => outcome,
            None => regardless(|| self.tell_core(Command::Install(index, licence))),
        }
    }
}
