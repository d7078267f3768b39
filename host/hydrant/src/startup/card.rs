//! The engine of a rank on firmware: the agent of its card.

use std::ffi::OsString;
use std::sync::Arc;

use hydrant_boot::Bootstrap;
use hydrant_offload::card::{Agent, CardError, Parts};
use hydrant_offload::{Kick, Obituary, Subscriber};

use super::image::{Image, installed};
use super::member::{Failure, Member};
use crate::error::setup;
use crate::failure::Listener;

const QEMU: &str = "qemu-system-riscv64";
/// How many entries of its trace are shown when a card fails.
const SHOWN: usize = 8;

pub(super) fn serve(boot: &mut Bootstrap, obituary: Arc<Obituary>) -> Result<(), Failure> {
    let (plan, own) = (boot.plan().clone(), boot.member());
    let (settings, rank, name) = (plan.settings(), plan.first_rank_of(own), plan.describe(own));
    let image = Image::open(settings.firmware.as_deref())
        .map_err(|why| setup(format!("{name} has no image: {why}")))?;
    let command = emulator(&settings.qemu);
    let explain = |error: CardError| setup(format!("{name} {}", tell(&error, &image)));

    let (mut member, mut networks) = Member::meet(boot, None)?;
    let (arena, rank_bell) = member.visit(rank).map_err(setup)?;
    let parts = Parts {
        rank,
        arena,
        network: networks.pop().expect("an agent is a station"),
        rank_bell,
        card_bell: member.reach_card(rank).map_err(setup)?,
        losses: Subscriber::new(obituary.clone()),
        manner: member.manner(),
    };
    let bells = [&member.bells[0], &member.bells[1]];
    let agent = Agent::start(parts, &command, &image.path, bells).map_err(explain)?;
    let bell = member.part()?.0.remove(0);
    let kicker = bell.kicker();
    let listen = |hotline| Listener::start(hotline, obituary, move |_| kicker.kick());
    let _listener = boot.take_hotline().map(listen).transpose()?;
    Ok(agent.run(bell, boot.fd(), || boot.dismissed()).map_err(explain)?)
}

/// One that was installed beside the image comes before the one on the `PATH`.
fn emulator(words: &[String]) -> Vec<OsString> {
    let program = words.first().map_or(QEMU, String::as_str);
    let program = installed(QEMU).filter(|_| program == QEMU).unwrap_or(program.into());
    [program.into()].into_iter().chain(words.iter().skip(1).map(Into::into)).collect()
}

fn tell(error: &CardError, image: &Image) -> String {
    match error {
        CardError::Stopped { epitaph, trace } => {
            let place = (epitaph.address != 0).then(|| image.place(epitaph.address));
            let last = trace[trace.len().saturating_sub(SHOWN)..].iter();
            let last = String::from_iter(last.map(|entry| format!("\n    {entry}")));
            format!("{error}{}{last}", place.unwrap_or_default())
        }
        CardError::Version(_) => format!("{error}: build {:?} again", image.path),
        _ => error.to_string(),
    }
}
