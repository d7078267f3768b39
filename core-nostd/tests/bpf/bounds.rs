//! The edges of the stack and of the budget. The suite's `handlers/sandbox.rs` has the other regions.

use hydrant_core::handler::Trap;
use hydrant_core::handler::bpf::{FRAME, Program, Stack};

use crate::kit::{EXIT, Flat, SIZES, constant, in_time, op, run, run_on};

const CALL_PAST_ONE: [u8; 8] = op(0x85, 0, 1, 0, 1);

/// Every instruction that reaches memory at an offset from `base`, and its width.
fn accesses(base: u8, offset: i16) -> impl Iterator<Item = ([u8; 8], i16)> {
    SIZES.into_iter().flat_map(move |(size, width)| {
        let mut all = vec![op(0x61 | size, 0, base, offset, 0)];
        all.extend([0x62, 0x63].map(|store| op(store | size, base, 0, offset, -1)));
        all.extend((width < 8).then_some(op(0x81 | size, 0, base, offset, 0)));
        let atomics = [0x00, 0x41, 0xe1, 0xf1].map(|it| op(0xc3 | size, base, 0, offset, it));
        all.extend(atomics.into_iter().filter(|_| width >= 4));
        all.into_iter().map(move |access| (access, width))
    })
}

#[test]
fn an_access_fits_whole_or_traps() {
    let frame = FRAME as i16;
    // A function reaches its own frame and its caller's.
    let nested = [CALL_PAST_ONE, EXIT];
    for (before, base, low, high) in
        [(&[][..], 1, 0, 20), (&[], 10, -frame, 0), (&nested, 10, -frame, frame)]
    {
        for offset in (low - 9..low + 2).chain(high - 9..high + 2).chain([i16::MIN, i16::MAX]) {
            for (access, width) in accesses(base, offset) {
                let mut memory = vec![7; 20];
                let found = run_on(&[before, &[access, EXIT]].concat(), &mut memory).err();
                let fits = (low..=high - width).contains(&offset);
                assert_eq!(found, (!fits).then_some(Trap::Access), "{access:02x?} at {offset}");
                assert!(fits || memory == [7; 20]);
            }
        }
    }
}

#[test]
fn addresses_do_not_wrap_into_a_region() {
    for address in [0, u64::MAX, (1 << 56) - 1, (2 << 56) - 1, 1 << 56 | 1 << 32 | 4000] {
        for (access, _) in accesses(2, 0) {
            assert_eq!(
                run(&[constant(2, address), vec![access, EXIT]].concat()),
                Err(Trap::Access)
            );
        }
    }
}

#[test]
fn a_frame_is_gone_once_its_function_returns() {
    let code = [op(0x85, 0, 1, 0, 2), op(0x71, 0, 0, -1, 0), EXIT, op(0xbf, 0, 10, 0, 0), EXIT];
    assert_eq!(run(&code), Err(Trap::Access));
}

#[test]
fn no_call_sees_what_an_earlier_one_left() {
    let swap =
        |offset| [op(0x79, 2, 10, offset, 0), op(0x4f, 0, 2, 0, 0), op(0x7a, 10, 0, offset, -1)];
    let frame = [swap(-8), swap(-(FRAME as i16))].concat();
    let code = [&frame[..], &[op(0x85, 0, 1, 0, 2), CALL_PAST_ONE, EXIT], &frame, &[EXIT]].concat();
    let (program, stack) = (Program { code: &code, entry: 0 }, &mut Stack::default());
    assert_eq!([(); 2].map(|()| program.run(0, &mut 100, stack, &mut Flat::default())), [Ok(0); 2]);
}

#[test]
fn the_budget_counts_instructions() {
    in_time(|| {
        let code = [op(0x07, 0, 0, 0, 1), op(0x55, 0, 0, -2, 10), EXIT, op(0x05, 0, 0, -1, 0)];
        let run = |entry, mut budget| {
            Program { code: &code, entry }.run(
                0,
                &mut budget,
                &mut Stack::default(),
                &mut Flat::default(),
            )
        };
        assert_eq!(run(0, 21), Ok(10));
        assert_eq!([run(0, 20), run(2, 0), run(3, 10_000_000)], [Err(Trap::Budget); 3]);
    });
}
