//! What happens in a run, in words. It is kept only while somebody wants it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Write};

use hydrant_core::Operation::*;
use hydrant_core::shared::command::Command;
use hydrant_core::wire::Header;
use hydrant_core::{Address, Micros, Rank, Strided};
use zerocopy::FromBytes;

/// How many of a failed run's last events are shown.
const TAIL: usize = 40;
const LANES: [&str; 4] = ["request", "reply", "query", "data"];

enum Sink {
    Off,
    Tail(VecDeque<String>),
    Stdout,
}

thread_local! {
    /// It is no part of a run's own state, which a broken promise unwinds.
    static SINK: RefCell<Sink> = const { RefCell::new(Sink::Off) };
}

/// Notes what a rank does or suffers, so long after the job's start.
pub fn note(time: Micros, rank: Rank, what: fmt::Arguments) {
    let line = || format!("{:>4}.{:06}  rank {rank}  {what}", time / 1_000_000, time % 1_000_000);
    SINK.with_borrow_mut(|sink| match sink {
        Sink::Off => {}
        Sink::Tail(lines) => {
            if lines.len() == TAIL {
                lines.pop_front();
            }
            lines.push_back(line());
        }
        Sink::Stdout => drop(writeln!(io::stdout(), "{}", line())),
    });
}

/// From now on, this thread's runs print every event.
pub fn print_all() {
    SINK.set(Sink::Stdout);
}

pub fn is_keeping_tail() -> bool {
    SINK.with_borrow(|sink| matches!(sink, Sink::Tail(_)))
}

/// The last events of `run`.
pub fn tail_of(run: impl FnOnce()) -> Vec<String> {
    let outer = SINK.replace(Sink::Tail(VecDeque::new()));
    run();
    match SINK.replace(outer) {
        Sink::Tail(lines) => lines.into(),
        _ => Vec::new(),
    }
}

/// Shows a frame, with its numbers counted from the job's `first`.
pub struct Frame<'a> {
    pub bytes: &'a [u8],
    pub first: u32,
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Ok((header, mut rest)) = Header::ref_from_prefix(self.bytes) else {
            return write!(out, "{} bytes that are no frame", self.bytes.len());
        };
        write!(out, "{} → {}, {} bytes", header.source, header.target, header.len)?;
        let lane = |bits: u8| LANES[usize::from(bits) % LANES.len()];
        if header.flags & 1 != 0 {
            let number = header.sequence.get().wrapping_sub(self.first);
            write!(out, ", {} #{number}", lane(header.lane))?;
        }
        for (flag, name) in [(2, "urgent"), (4, "fragment"), (8, "ordered")] {
            if header.flags & flag != 0 {
                write!(out, " {name}")?;
            }
        }
        for _ in 0..header.reports {
            let Some((&[kind, detail, low, high, ref number @ ..], after)) =
                rest.split_first_chunk::<8>()
            else {
                break;
            };
            let number = u32::from_le_bytes(*number).wrapping_sub(self.first);
            match kind {
                0 | 1 => write!(out, ", awaits {} #{number}", lane(detail))?,
                _ => write!(out, ", refuses data #{number}")?,
            }
            out.write_str(if kind == 1 { " in a gap" } else { "" })?;
            out.write_str(if kind < 2 && [low, high] == [0; 2] { " and has no room" } else { "" })?;
            rest = after.get(if kind == 1 { 64 } else { 0 }..).unwrap_or_default();
        }
        Ok(())
    }
}

/// Shows a command without its data.
pub struct Described<'a>(pub Command<'a>);

impl fmt::Display for Described<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let place = |at: Address| format!("segment {}+{:#x}", at.segment, at.offset);
        let pieces = |it: Strided| format!("{} pieces of {} bytes", it.count, it.remote.piece);
        let operation = match self.0 {
            Command::Post(operation) => operation,
            Command::Install(handler, _) => return write!(out, "an install of handler {handler}"),
            other => return write!(out, "{other:?}"),
        };
        out.write_str(&match operation {
            PutCopy { to, data } => format!("a put of {} bytes to {}", data.len(), place(to)),
            Put { to, len, .. } => format!("a put of {len} bytes to {}", place(to)),
            Get { from, len, .. } => format!("a get of {len} bytes from {}", place(from)),
            PutStrided { to, shape, .. } => format!("a put of {} to {}", pieces(shape), place(to)),
            GetStrided { from, shape, .. } => {
                format!("a get of {} from {}", pieces(shape), place(from))
            }
            Fetch { at, op, .. } | Update { at, op } => {
                format!("an atomic {:?} of {:?} at {}", op.verb, op.number, place(at))
            }
            Notify { slot, .. } => format!("notification {slot}"),
            Call { handler, args, .. } => format!("a call of handler {handler} with {args:?}"),
        })
    }
}
