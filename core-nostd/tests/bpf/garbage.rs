//! Whatever its bytes, and whether or not it was checked, a program ends within its budget.

use hydrant_core::handler::Trap;
use hydrant_core::handler::bpf::{Program, Stack};

use crate::kit::{Code, Dice, EXIT, Flat, MEMORY, in_time, op};

const BUDGET: u32 = 300;

/// Has fields that are often valid, since few programs of uniform bytes get past their start.
fn plausible(dice: &mut Dice) -> [u8; 8] {
    let [target, source] = [(); 2].map(|()| dice.pick(&[0, 0, 1, 1, 2, 6, 10, 10, 15]));
    let offset = dice.pick(&[0, 0, 0, 1, 8, 32, -1, -2, -8, -512, i16::MIN]);
    let immediate = dice.pick(&[0, 1, 2, 16, 64, 0xe1, 0xf1, -1, -2, i32::MIN]);
    op(dice.word() as u8, target, source, offset, immediate)
}

fn is_sound(code: &[[u8; 8]]) -> bool {
    Program { code, entry: 0 }.check().is_ok()
}

/// Runs many programs, and checks that some returned, some trapped and some looped.
fn try_many(count: u64, generate: impl Fn(&mut Dice) -> Code) {
    let (stack, mut endings) = (&mut Stack::default(), [0; 3]);
    for seed in 0..count {
        let dice = &mut Dice(seed);
        let code = generate(dice);
        let entry = if seed % 4 == 0 { dice.below(code.len() + 2) } else { 0 };
        let (program, bus) =
            (Program { code: &code, entry }, &mut Flat { bytes: vec![1; 64], uses: 0 });
        let _ = program.check();
        endings[match program.run(MEMORY, &mut { BUDGET }, stack, bus) {
            Ok(_) => 0,
            Err(Trap::Budget) => 1,
            Err(_) => 2,
        }] += 1;
        assert!(bus.uses <= BUDGET, "{code:02x?}");
    }
    assert!(!endings.contains(&0), "{endings:?}");
}

#[test]
fn unchecked_bytes() {
    in_time(|| {
        try_many(500_000, |dice| {
            let share = dice.below(3);
            let one = |dice: &mut Dice| {
                if dice.below(2) < share { plausible(dice) } else { dice.word().to_le_bytes() }
            };
            (0..dice.below(12)).map(|_| one(dice)).collect()
        });
    });
}

#[test]
fn checked_programs() {
    in_time(|| {
        try_many(10_000, |dice| {
            let mut code = vec![EXIT; 12];
            for _ in 0..300 {
                let at = dice.below(code.len());
                let earlier = std::mem::replace(&mut code[at], plausible(dice));
                if !is_sound(&code) {
                    code[at] = earlier;
                }
            }
            code
        });
    });
}

/// The check and the machine each have their own list of opcodes.
#[test]
fn the_machine_has_every_instruction_that_passes_the_check() {
    let mut known = 0;
    for opcode in 0..=255 {
        // Register 1 points at memory, and each immediate suits some instruction.
        let forms = [0, 16].map(|immediate| {
            let next = if opcode == 0x18 { [0; 8] } else { EXIT };
            vec![op(opcode, 1, u8::from(opcode != 0x18), 0, immediate), next, EXIT]
        });
        if let Some(code) = forms.iter().find(|code| is_sound(code)) {
            let outcome = crate::kit::run_on(code, &mut vec![0; 8]);
            assert!(outcome.is_ok(), "{opcode:#04x}: {outcome:?}");
            known += 1;
        }
    }
    // Arithmetic, swaps, conditional jumps, other jumps, loads, stores, atomics and the constant.
    assert_eq!(known, 50 + 3 + 44 + 4 + 7 + 8 + 2 + 1);
}
