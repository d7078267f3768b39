//! What the examples share: their arguments, their exit status, and the dealing out of work.

use std::ops::{Range, RangeInclusive};
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// An optional argument.
pub struct Size {
    pub name: &'static str,
    pub default: usize,
    pub allowed: RangeInclusive<usize>,
}

/// Runs `example` with its arguments. The status is 2 if they are bad, and 1 if it fails.
pub fn main<const N: usize>(sizes: [Size; N], example: fn([usize; N]) -> Result<()>) -> ExitCode {
    let program = env!("CARGO_CRATE_NAME");
    match parse(&sizes).map(example) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("{program}: {error}");
            ExitCode::FAILURE
        }
        Err(why) => {
            let usage = sizes.map(|size| format!("[{}={}]", size.name, size.default)).join(" ");
            eprintln!("{program}: {why}\nusage: {program} {usage}");
            ExitCode::from(2)
        }
    }
}

fn parse<const N: usize>(sizes: &[Size; N]) -> Result<[usize; N]> {
    let mut values = sizes.each_ref().map(|size| size.default);
    for (index, word) in std::env::args_os().skip(1).enumerate() {
        let word = word.to_string_lossy();
        let Size { name, allowed, .. } = sizes.get(index).ok_or("too many arguments")?;
        let (least, most) = (allowed.start(), allowed.end());
        let value = word.parse().ok().filter(|value| allowed.contains(value));
        values[index] = value.ok_or_else(|| {
            format!("{name} must be a whole number from {least} to {most}, not `{word}`")
        })?;
    }
    Ok(values)
}

/// Part number `part` of `0..total`, cut into `parts` that are as even as can be.
pub fn share(total: usize, part: u32, parts: u32) -> Range<usize> {
    let edge = |part: u32| total * part as usize / parts as usize;
    edge(part)..edge(part + 1)
}
