//! Object files that are refused, on every rank and with the reason.

use hydrant::offload::{Grants, HEADER, MAX_OBJECT, MAX_OFFLOADED, Offloaded};
use hydrant::{Cause, Job, Result};
use libtest_mimic::Trial;

use super::kit::{Kit, assert_refused, compile, trap};
use super::trial;
use super::twins::Echo;
use crate::data::{cause, next, word};

cases![bad_sources, bad_files, bad_tables, room_runs_out, too_many, every_truncation, mutations];

/// It has a relocation of each kind.
const SMALL: &str = r#"
    #include <hydrant_handler.h>
    const char *const words[] = {"ab", "cd"};
    __attribute__((noinline)) char first(int index) { return *words[index]; }
    int f(const struct hydrant_call *call) {
        char letter = first(call->args[0]);
        hydrant_reply(&letter, 1);
        return 0;
    }
"#;

pub fn trials() -> Vec<Trial> {
    let mixed = "--link udp --progress inline,engine,thread";
    vec![
        trial(3, mixed, "-O2", "bad_sources bad_files bad_tables room_runs_out"),
        trial(3, mixed, "-O2", "too_many"),
        trial(2, "--progress engine", "-O2", "every_truncation"),
        trial(1, "--progress engine", "-O2", "mutations"),
    ]
}

fn load(job: &Job, object: &[u8]) -> Result<Offloaded> {
    job.offload_object(object, "f", &Grants::new())
}

fn assert_works(job: &Job, object: &[u8]) -> Result<()> {
    assert_eq!(job.call(next(job), load(job, object)?, &[1], &())?.value(), Some(b'c'));
    Ok(())
}

/// Only the last rank has the bad file.
fn assert_all_refuse(job: &Job, good: &[u8], bad: &[u8], reason: &str) {
    assert_refused(load(job, if job.rank() == job.ranks() - 1 { bad } else { good }), reason);
}

fn bad_sources(job: &Job, _: &Kit) -> Result<()> {
    let good = compile(job, SMALL, "-O2")?;
    let long = "*word += 1;".repeat(1400);
    for (source, reason) in [
        ("int n; int f(void) { return n++; }", "global variables, in \".bss\""),
        ("int f(void) { static int n = 1; return n++; }", "global variables, in \".data\""),
        ("int g(void); int f(void) { return g(); }", "uses \"g\", which it does not define"),
        ("extern int n; int f(void) { return n; }", "uses \"n\", which it does not define"),
        ("int g(void) { return 0; }", "no function \"f\"; those that are not static are: \"g\""),
        ("const int f = 1;", "no function \"f\"; those that are not static are: none"),
        ("long f(void) { return (long)f; }", "takes a function's address"),
        ("int f(int (*g)(void)) { return g(); }", "is not one that handlers may use"),
        ("int f(void) { return ((int (*)(void))5)(); }", "calls helper 5"),
        ("const char c[16385] = {1}; int f(int i) { return c[i]; }", "more than 16384 bytes"),
        (&format!("int f(volatile int *word) {{ {long} return 0; }}"), "than 4096 instructions"),
    ] {
        let bad = compile(job, &format!("#include <hydrant_handler.h>\n{source}"), "-O2")?;
        assert_all_refuse(job, &good, &bad, reason);
    }
    let (plain, newer) =
        ("int f(void) { return 0; }", HEADER.replace("version = 1", "version = 2"));
    for (source, flags, reason) in [
        (plain, "-O2", "does not include hydrant_handler.h"),
        (&(newer + plain), "-O2,-Wno-unused", "is for version 2 of hydrant_handler.h"),
        (SMALL, "-target,bpfeb", "not an object for little-endian eBPF"),
        (SMALL, "-target,x86_64-linux-gnu", "not an object for little-endian eBPF"),
        (SMALL, "-target,i686-linux-gnu", "not an object for little-endian eBPF"),
        (SMALL, "-emit-llvm", "not an ELF file"),
    ] {
        assert_all_refuse(job, &good, &compile(job, source, flags)?, reason);
    }
    assert_works(job, &good)
}

fn bad_files(job: &Job, _: &Kit) -> Result<()> {
    let good = compile(job, SMALL, "-O2")?;
    let mut padded = good.clone();
    padded.resize(MAX_OBJECT + 1, 0);
    assert_all_refuse(job, &good, &padded, "has 4194305 bytes, and the most is 4194304");
    assert_all_refuse(job, &good, SMALL.as_bytes(), "not an ELF file");
    assert_works(job, &padded[..MAX_OBJECT])
}

/// Where the headers of an object's tables of relocations are.
fn relocation_headers(object: &[u8]) -> Vec<usize> {
    const SHT_REL: u8 = 9;
    let first = usize::from_le_bytes(object[40..48].try_into().unwrap());
    (first..object.len()).step_by(64).filter(|at| object[at + 4..][..2] == [SHT_REL, 0]).collect()
}

fn bad_tables(job: &Job, _: &Kit) -> Result<()> {
    const OFFSET: usize = 24;
    const SIZE: usize = 32;
    let good = compile(job, SMALL, "-O2")?;
    let header = relocation_headers(&good)[0];
    let set = |object: &mut [u8], field: usize, value: usize| {
        object[header + field..][..8].copy_from_slice(&value.to_le_bytes());
    };
    // Without its relocations, a program would load and then call the wrong places.
    for (field, value) in [(OFFSET, good.len()), (SIZE, 1 << 40), (SIZE, 17)] {
        let mut bad = good.clone();
        set(&mut bad, field, value);
        assert_all_refuse(job, &good, &bad, "damaged");
    }
    // Tables can overlap, so a file's size is no limit to the work of applying them.
    let first = usize::from_le_bytes(good[header + OFFSET..][..8].try_into().unwrap());
    let mut bad = [good.clone(), good[first..][..16].repeat(10_000)].concat();
    set(&mut bad, OFFSET, good.len());
    set(&mut bad, SIZE, 160_000);
    assert_all_refuse(job, &good, &bad, "more relocations");
    Ok(())
}

fn room_runs_out(job: &Job, _: &Kit) -> Result<()> {
    let source = format!(
        "{SMALL} const char c[16000] = {{1}}; void g(volatile int *word) {{ {} }}",
        "*word += 1;".repeat(1000)
    );
    let large = compile(job, &source, "-O2")?;
    let mut loaded = Vec::new();
    let refusal = loop {
        match load(job, &large) {
            Ok(handler) => loaded.push(handler),
            refusal => break refusal,
        }
    };
    assert_refused(refusal, "more than 1024 KiB in all");
    assert!((20..30).contains(&loaded.len()), "{} of about 40 KB fitted", loaded.len());
    assert_all_work(job, &loaded)
}

fn assert_all_work(job: &Job, handlers: &[Offloaded]) -> Result<()> {
    for &handler in handlers {
        assert_eq!(job.call(next(job), handler, &[0], &())?.value(), Some(b'a'));
    }
    Ok(())
}

fn too_many(job: &Job, _: &Kit) -> Result<()> {
    let small = compile(job, SMALL, "-O2")?;
    let loaded: Vec<_> = (0..MAX_OFFLOADED).map(|_| load(job, &small)).collect::<Result<_>>()?;
    let limit = Cause::Limit { what: "offloaded handlers", most: MAX_OFFLOADED };
    assert_eq!(cause(load(job, &small)), limit);
    assert_eq!(cause(job.offload::<Echo>(&Grants::new())), limit);
    assert_all_work(job, &loaded)
}

fn every_truncation(job: &Job, _: &Kit) -> Result<()> {
    let good = compile(job, SMALL, "-O2")?;
    for len in 0..good.len() {
        let reason = if len < 4 { "not an ELF file" } else { "damaged" };
        assert_all_refuse(job, &good, &good[..len], reason);
    }
    assert_works(job, &good)
}

/// A rank has room for few of those that link, so most are tried with grants that fail afterwards.
fn mutations(job: &Job, _: &Kit) -> Result<()> {
    let good = compile(job, SMALL, "-O2")?;
    let (wrong, mut runnable, mut refused) = (Grants::new().budget(u32::MAX), Vec::new(), 0);
    for (at, round) in (0..good.len()).flat_map(|at| (0..6).map(move |round| (at, round))) {
        let (mut object, random) = (good.clone(), word(&[at as u32, round]));
        match round {
            0..4 => object[at] ^= [1, 8, 0x80, 0xff][round as usize],
            4 => object[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
            _ => (object[at], object[(random >> 8) as usize % good.len()]) = (random as u8, 0),
        }
        match cause(job.offload_object(&object, "f", &wrong)) {
            Cause::Unloadable(_) => refused += 1,
            // The code follows the file's header.
            Cause::Limit { .. } => runnable.extend((64..220).contains(&at).then_some(object)),
            other => panic!("byte {at} in round {round}: {other}"),
        }
    }
    assert!(refused > 1000 && runnable.len() > 200, "{refused} and {}", runnable.len());
    let mut trapped = 0;
    for object in runnable.iter().step_by(runnable.len() / 60 + 1) {
        trapped += usize::from(trap(job.call::<u8>(0, load(job, object)?, &[1], &())).is_some());
    }
    assert!(trapped > 0, "no mutation did any harm");
    assert_works(job, &good)
}
