//! The jobs that have to pass, and the ways to start one.

use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::prefix::Program::{self, *};
use crate::run::{command, run};
use Launcher::*;

#[derive(Clone, Copy, Debug)]
pub enum Launcher {
    Hydrant,
    Amudprun,
    Gasnetrun,
    /// It joins two nodes with libfabric.
    GasnetrunOfi,
    /// The program starts its own job.
    PshmNodes,
}

/// A client, what starts it, and its ranks, link and placement.
#[derive(Clone, Copy)]
pub struct Layout(pub Program, pub Launcher, pub u32, pub &'static str, pub &'static str);

/// Every pair of link, placement and thread mode. `auto` has two nodes, and so both kinds of peer.
const COMMON: &[Layout] = &[
    Layout(Seq, PshmNodes, 4, "shm", "inline"),
    Layout(Par, Amudprun, 3, "udp", "inline"),
    Layout(Parsync, Hydrant, 2, "dpdk", "inline"),
    Layout(Everything, Amudprun, 2, "shm", "thread"),
    Layout(Parsync, Gasnetrun, 3, "shm", "thread"),
    Layout(Seq, Gasnetrun, 2, "udp", "thread"),
    Layout(Par, Hydrant, 3, "dpdk", "thread"),
    Layout(Par, Hydrant, 2, "shm", "engine"),
    Layout(Parsync, Amudprun, 4, "udp", "engine"),
    Layout(Seq, PshmNodes, 2, "dpdk", "engine"),
    Layout(Seq, PshmNodes, 1, "shm", "engine"),
    Layout(Par, Gasnetrun, 1, "udp", "thread"),
    Layout(Par, Gasnetrun, 4, "auto", "inline,engine,thread,inline"),
    Layout(Everything, Hydrant, 3, "udp", "inline"),
    Layout(Everything, Gasnetrun, 2, "dpdk", "engine"),
    Layout(Parsync, GasnetrunOfi, 4, "auto", "thread,inline,engine,thread"),
    Layout(Seq, Gasnetrun, 2, "udp", "thread,firmware"),
];

/// For the jobs that join in a way of their own.
const OTHERS: &[Layout] = &[
    Layout(Seq, PshmNodes, 3, "shm", "thread"),
    Layout(Par, Amudprun, 2, "udp", "engine"),
    Layout(Parsync, Hydrant, 2, "dpdk", "inline"),
];

impl Layout {
    pub fn trial(
        self,
        group: &str,
        test: impl FnOnce(Self) -> Result<(), Failed> + Send + 'static,
    ) -> Trial {
        let Self(program, launcher, ranks, link, progress) = self;
        let name = format!("{group}::{program:?}::{launcher:?}::n={ranks}::{link}::{progress}");
        Trial::test(name.to_lowercase(), move || test(self))
    }

    /// The client's arguments are still to come.
    pub fn command(self) -> Result<Command, Failed> {
        let Self(program, launcher, ranks, link, progress) = self;
        let (bin, count) = (program.prefix()?.join("bin"), ranks.to_string());
        let (name, options) = match launcher {
            Hydrant => ("hydrant", vec!["run", "--no-pin", "-n", &count]),
            Amudprun => ("amudprun", vec!["-np", &count]),
            Gasnetrun if link == "auto" => ("gasnetrun_udp", vec!["-n", &count, "-N", "2"]),
            Gasnetrun if program == Seq => ("gasnetrun_smp", vec!["-n", &count, "--"]),
            Gasnetrun => ("gasnetrun_udp", vec!["-n", &count]),
            GasnetrunOfi => ("gasnetrun_ofi", vec!["-n", &count, "-N", "2"]),
            PshmNodes => ("", vec![]),
        };
        let mut job = command(if name.is_empty() { program.path()? } else { bin.join(name) });
        match launcher {
            PshmNodes => job.env("GASNET_PSHM_NODES", &count),
            _ => job.args(options).arg(program.path()?),
        };
        if let GasnetrunOfi = launcher {
            // A job that is not on libfabric refuses this.
            job.env("HYDRANT_OFI_PROVIDER", "tcp;ofi_rxm");
        }
        let neighbourhoods = match link {
            "shm" if program != Everything => 1,
            "auto" => 2,
            _ => ranks,
        };
        job.env("HYDRANT_LINK", link).env("HYDRANT_PROGRESS", progress);
        job.env("GASNET_MAX_SEGSIZE", "64MB/P").env("GASNET_TEST_WORDS", "two words");
        job.env("GASNET_TEST_NBRHDS", neighbourhoods.to_string());
        Ok(job)
    }
}

fn keeps_strings() -> Result<(), Failed> {
    let strings = [
        (Seq, "$GASNetConduitName: SMP $"),
        (Par, "$GASNetConduitName: UDP $"),
        (Parsync, "$GASNetConduitName: OFI $"),
        (Cxx, "$GASNetConduitName: UDP $"),
        (Tools, "$ToolsTest: kept $"),
    ];
    for (program, string) in strings {
        if !String::from_utf8_lossy(&std::fs::read(program.path()?)?).contains(string) {
            return Err(format!("{program:?} lacks {string:?}").into());
        }
    }
    Ok(())
}

fn tools(program: Program) -> Result<(), Failed> {
    run(&mut command(program.path()?))?.passed(1)?;
    let mut fatal = command("sh");
    fatal.args(["-c", r#"ulimit -c 0 && exec "$0" cause"#]).arg(program.path()?);
    run(&mut fatal)?.failed(&["FATAL ERROR", "cause 7"])
}

pub fn trials() -> Vec<Trial> {
    let common = |it: Layout| run(it.command()?.arg("common").arg(Offloaded.path()?))?.passed(it.2);
    let mut trials: Vec<_> = COMMON.iter().map(|layout| layout.trial("common", common)).collect();
    for job in ["legacy", "segments"] {
        let test = move |it: Layout| run(it.command()?.arg(job))?.passed(it.2);
        trials.extend(OTHERS.iter().map(|layout| layout.trial(job, test)));
    }
    for link in ["shm", "udp"] {
        let layout = Layout(Cxx, Amudprun, 2, link, "thread");
        trials.push(layout.trial("client", |it| run(&mut it.command()?)?.passed(it.2)));
    }
    trials.extend([
        Trial::test("legacy::no_launcher", || run(command(Seq.path()?).arg("legacy"))?.passed(1)),
        Trial::test("tools::full", || tools(Tools)),
        Trial::test("tools::lite", || tools(Lite)),
        Trial::test("executables_name_their_conduit", keeps_strings),
    ]);
    trials
}
