//! Any bytes as a machine file.

use std::net::Ipv4Addr;

use hydrant_boot::{MAX_RANKS, Plan, Settings};

use crate::Target;
use crate::machine_file::{Machine, Placing, Refusal, place};
use crate::marks::{mark, mark_if};

pub const TARGET: Target = Target {
    name: "hostfile",
    run,
    seeds,
    marks: &["placed", "this machine among others", "UTF-16", "a line refused", "a file refused"],
};

/// The first byte is the number of ranks, or zero for all slots.
fn run(input: &[u8]) {
    let Some((&ranks, file)) = input.split_first() else { return };
    let wanted = (ranks > 0).then_some(ranks.into());
    let addresses = vec![(Ipv4Addr::new(192, 0, 2, 7).into(), "ib0".to_owned())];
    let machine = Machine { name: "n1.example".to_owned(), addresses };
    let outcome = place(file, wanted, &machine);
    if let Ok(text) = str::from_utf8(file) {
        assert_eq!(place(&utf16(text), wanted, &machine), outcome, "the encoding matters");
    }
    match outcome {
        Ok(placing) => {
            mark_if(file.starts_with(&[0xff, 0xfe]), "UTF-16");
            assert!(placing.0.ranks() == wanted.unwrap_or(placing.0.ranks().clamp(1, MAX_RANKS)));
            check_placing(placing, &machine);
        }
        Err(Refusal { line, problem }) => {
            mark(if line.is_some() { "a line refused" } else { "a file refused" });
            assert!(line.is_none_or(|line| (1..=file.len()).contains(&line)), "line {line:?}");
            assert!(problem.len() < 1000 && !problem.contains(char::is_control), "{problem:?}");
        }
    }
}

fn check_placing(placing: Placing, machine: &Machine) {
    let (hosts, here) = &placing;
    mark("placed");
    mark_if(here.is_some() && hosts.count() > 1, "this machine among others");
    for name in (0..hosts.count()).map(|host| hosts.name(host)) {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:%".contains(&byte);
        let is_safe = !name.is_empty() && !name.starts_with('-') && name.bytes().all(is_plain);
        assert!(is_safe, "{name:?} would reach a remote shell");
    }
    let by_rank = Vec::from_iter((0..hosts.ranks()).map(|rank| hosts.of_rank(rank)));
    let line = |run: &[u32]| format!("{} slots={}\n", hosts.name(run[0]), run.len());
    let printed = String::from_iter(by_rank.chunk_by(u32::eq).map(line));
    assert_eq!(place(printed.as_bytes(), None, machine).as_ref(), Ok(&placing), "{printed}");
    // Laying out a thousand ranks would take most of the time.
    if hosts.ranks() <= 64 {
        Plan::across(placing.0, Settings::default()).expect("any placing has a plan");
    }
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "a\nb:2\nN1.example. slots=3 # this one\n",
        "\u{feff}192.0.2.7:2\r\n192.0.2.8 SLOTS = 1\rlocalhost\r\n",
        "[2001:db8::1]:4\nfe80::7%ib0\n::ffff:192.0.2.9\n[::1] slots=2",
        "big:1024\nmore_of-it:65535\n",
        &format!("{0}.{0}.{0}.{1}", "x".repeat(63), "y".repeat(61)),
    ];
    let forms = |text: &str| [[&[0], text.as_bytes()].concat(), [vec![3], utf16(text)].concat()];
    texts.into_iter().flat_map(forms).collect()
}
