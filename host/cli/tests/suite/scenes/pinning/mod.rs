//! Paged memory on real processes. Every job is an ordinary user's, who may lock 8 MiB.

/// Lists functions of the calling module with their names.
macro_rules! named {
    ($($function:ident),+ $(,)?) => { &[$((stringify!($function), $function)),+] };
}

mod acceptance;
mod accesses;
mod failures;
mod locks;
mod paged;
#[allow(unsafe_code)]
mod raw;
mod services;
mod stopped;
mod sweep;
#[allow(unsafe_code)]
mod user;

use std::env;

use hydrant::{Job, Result};
use libtest_mimic::Trial;

use super::Program;
use crate::launch::{Launch, announce};

programs![pinning];

/// The variable that names the program which `pinning` stands for.
const CHOSEN: &str = "SUITE_PINNING_PROGRAM";

const PARTS: &[super::Scene] = &[
    (acceptance::PROGRAMS, acceptance::trials),
    (failures::PROGRAMS, failures::trials),
    (raw::PROGRAMS, raw::trials),
    (stopped::PROGRAMS, stopped::trials),
    (sweep::PROGRAMS, sweep::trials),
];

pub fn trials() -> Vec<Trial> {
    PARTS.iter().flat_map(|(_, trials)| trials()).collect()
}

fn pinning(job: &Job) -> Result<()> {
    let name = env::var(CHOSEN).unwrap();
    let mut programs = PARTS.iter().flat_map(|(programs, _)| *programs);
    let (_, program) = programs.find(|(known, _)| *known == name).expect("a known program");
    user::assert_ordinary();
    announce(job, &name);
    program(job)
}

/// For each layout, a trial in which `program` has to succeed with the options in `common` too.
fn passing(program: &'static str, ranks: u32, common: &str, layouts: &[&str]) -> Vec<Trial> {
    let trial = |layout: &&str| {
        let options = format!("{layout} {common}").trim().to_owned();
        Launch::new(ranks, &options).trial(&format!("pinning::{program}"), move |launch| {
            let suite = user::Executable::this(options.contains("firmware"))?;
            let mut command = suite.command();
            command.args(launch.arguments()).arg(suite.path()).args(["rank", "pinning"]);
            command.env(CHOSEN, program).env(locks::OPTIONS, options);
            launch.check(command)
        })
    };
    layouts.iter().map(trial).collect()
}
