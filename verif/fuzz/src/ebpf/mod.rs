//! Any bytes as a handler: through the loader, the checker, a live core's sandbox and the machine.

mod samples;

use hydrant_core::handler::bpf::{MAX_CONSTANTS, MAX_INSTRUCTIONS, Program};
use hydrant_core::handler::{Grant, Licence, REPLY_HEAD, Trap};
use hydrant_core::shared::Board;
use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Fault, Operation, Strategy};
use zerocopy::IntoBytes;

pub use self::samples::programs;
use crate::Target;
use crate::marks::{mark, mark_if};
use crate::object_file::Image;
use crate::rig::memory::{NOTICES, OPEN, SIZE, WORKSPACE};
use crate::rig::node::{Node, Record};

pub const TARGET: Target = Target {
    name: "ebpf",
    run,
    seeds: samples::seeds,
    marks: &[
        "an object linked",
        "an object refused",
        "a linked object returned",
        "a program refused",
        "a bad access",
        "a spent budget",
        "a bad reply",
        "a write",
        "a reply",
        "a notification",
    ],
};

const FUNCTION: &str = "handler";
const BUDGET: u32 = 2000;
/// Both grants are in the middle of one segment, so that only the sandbox keeps a program in them.
const WRITABLE: std::ops::Range<usize> = 1024..1624;
const READABLE: std::ops::Range<usize> = 1624..1688;
const NOTICE: u32 = 1;
const REPLY_ROOM: usize = 64;
const FILLING: u8 = 0x11;

/// An ELF file is linked. Anything else is instructions, which are their own constants too.
fn run(input: &[u8]) {
    if !input.starts_with(b"\x7f") {
        let input = &input[..input.len().min(WORKSPACE / 2)];
        let code = input.as_chunks::<8>().0.as_flattened().to_vec();
        let constants = input.to_vec();
        call(&Image { code, constants, entry: 0 });
        return;
    }
    match Image::link(input, FUNCTION) {
        Ok(image) => {
            mark("an object linked");
            assert!(image.code.len() <= 8 * MAX_INSTRUCTIONS && image.code.len() % 8 == 0);
            assert!(image.constants.len() <= MAX_CONSTANTS);
            // Sections can overlap, so a small file can make more than the rig has room for.
            if image.code.len() + image.constants.len() <= WORKSPACE {
                let outcome = call(&image).expect("a core takes what the loader has linked");
                mark_if(outcome.is_ok(), "a linked object returned");
            }
        }
        Err(reason) => {
            mark("an object refused");
            assert!(reason.len() < 8000 && !reason.contains(char::is_control), "{reason:?}");
        }
    }
}

/// Installs and calls it, unless the core refuses it.
fn call(image: &Image) -> Option<Result<(), Trap>> {
    let Image { code, constants, entry } = image;
    let is_sound = Program { code: code.as_chunks().0, entry: *entry }.check().is_ok();
    let mut storage = Default::default();
    let mut node = Node::new(0, Strategy::Bounce, &mut storage);
    node.memory().store(Address::workspace(0), &[&code[..], constants].concat());
    node.memory().store(OPEN, &[FILLING; SIZE as usize]);
    let mut licence = Licence {
        instructions: code.len() as u32 / 8,
        entry: *entry as u32,
        constants: constants.len() as u32,
        budget: BUDGET,
        notices: [NOTICE, NOTICE + 1],
        host: 1,
        ..Licence::default()
    };
    for (grant, range) in licence.grants.iter_mut().zip([WRITABLE, READABLE]) {
        *grant = Grant::new(OPEN.plus(range.start as u64), range.len() as u64, range == WRITABLE);
    }
    let installed = carry_out(&mut node, 0, Command::Install(0, licence.as_bytes()));
    assert_eq!(installed.is_ok(), is_sound, "the core and the checker differ");
    mark_if(!is_sound, "a program refused");
    installed.ok()?;
    let reply = Some((Address::private(0), REPLY_ROOM as u32));
    let call = Operation::Call { handler: 0, args: &[3, 5], payload: &[7; 300], reply };
    let outcome = carry_out(&mut node, 1, Command::Post(call));
    let outcome = outcome.map_err(|fault| fault.trap().expect("a call fails only by a trap"));
    mark_if(outcome == Err(Trap::Access), "a bad access");
    mark_if(outcome == Err(Trap::Budget), "a spent budget");
    mark_if(outcome == Err(Trap::Reply), "a bad reply");
    check_memory(&mut node);
    Some(outcome)
}

fn carry_out(node: &mut Node, tag: u32, command: Command) -> Result<(), Fault> {
    assert!(node.push(&Record::command(0, tag, command)));
    for now in 0..4 {
        // A copy makes four at most, and the call a few of its own.
        let wire = node.poll_within(now, 4 * u64::from(BUDGET) + 16);
        wire.0.iter().for_each(|(_, frame)| node.service.receive(frame, now));
        if node.host.tallies.finished(tag) == 1 {
            return node.host.tallies.new_fault(tag, &mut 0).map_or(Ok(()), Err);
        }
    }
    panic!("{command:?} does not finish");
}

fn check_memory(node: &mut Node) {
    let memory = node.memory();
    let is_all = |bytes: &[u8], value: u8| *bytes == *vec![value; bytes.len()];
    let segment = memory.load(OPEN, SIZE);
    let (before, after) = (&segment[..WRITABLE.start], &segment[WRITABLE.end..]);
    assert!(is_all(before, FILLING) && is_all(after, FILLING), "it wrote outside its grant");
    mark_if(!is_all(&segment[WRITABLE], FILLING), "a write");
    let private = memory.load(Address::private(0), SIZE);
    assert!(is_all(&private[REPLY_HEAD + REPLY_ROOM..], 0), "its reply left its room");
    mark_if(!is_all(&private[REPLY_HEAD..], 0), "a reply");
    for slot in 0..NOTICES {
        let is_set = !is_all(&memory.load(Board::notice_address(slot), 4), 0);
        assert!(!is_set || slot == NOTICE, "it set notification {slot}");
        mark_if(is_set, "a notification");
    }
    memory.assert_guards();
}
