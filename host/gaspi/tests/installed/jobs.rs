//! The jobs that have to pass.

use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::prefix::{CRATE, directory};
use crate::programs::Program::{self, *};
use crate::programs::prefix;
use crate::run::{command, output, run};

/// A job's ranks, link and placement.
#[derive(Clone, Copy)]
struct Layout(u32, &'static str, &'static str);

const SHM: Layout = Layout(4, "shm", "thread");
const UDP: Layout = Layout(3, "udp", "thread");
const DPDK: Layout = Layout(3, "dpdk", "engine");
const PAIR: Layout = Layout(2, "udp", "thread");

const COMMON: &[Layout] = &[
    SHM,
    UDP,
    Layout(2, "dpdk", "engine"),
    Layout(2, "shm", "engine"),
    Layout(2, "udp", "inline"),
    Layout(2, "udp", "thread,firmware"),
    Layout(1, "shm", "thread"),
];

impl Layout {
    fn trial(
        self,
        group: &str,
        test: impl FnOnce(Self) -> Result<(), Failed> + Send + 'static,
    ) -> Trial {
        let Self(ranks, link, progress) = self;
        Trial::test(format!("{group}::n={ranks}::{link}::{progress}"), move || test(self))
    }

    /// `gaspi_run`, with the program still to come.
    fn launcher(self) -> Result<Command, Failed> {
        let Self(ranks, link, progress) = self;
        let mut job = command(prefix()?.join("bin/gaspi_run"));
        job.env("HYDRANT_LINK", link).env("HYDRANT_PROGRESS", progress);
        job.args(["-n", &ranks.to_string()]);
        Ok(job)
    }

    fn client(self, job: &str) -> Result<Command, Failed> {
        let mut launcher = self.launcher()?;
        launcher.arg(Client.path()?).arg(job);
        Ok(launcher)
    }
}

/// The last rank dies, and no other fails.
fn survives(layout: Layout, job: &mut Command) -> Result<(), Failed> {
    let (outcome, victim) = (run(job)?, layout.0 - 1);
    let finished = (0..=victim).all(|rank| outcome.has_said(rank, "the end") == (rank != victim));
    let blamed = outcome.stderr.starts_with(&format!("hydrant: rank {victim} "));
    let is_alone = outcome.stderr.lines().count() == 1;
    outcome.require(finished && blamed && is_alone && outcome.status == Some(0), "survive")
}

/// With lost frames the death wins its race in about one job of ten.
fn failure_under_loss(layout: Layout) -> Result<(), Failed> {
    (0..50).try_for_each(|seed| {
        let faults = format!("loss=0.2,seed={seed}");
        survives(layout, layout.client("failure")?.env("HYDRANT_FAULT", faults))
    })
}

fn late_start(layout: Layout) -> Result<(), Failed> {
    let pipe = directory("gaspi-late")?.join("pipe");
    output(command("mkfifo").arg(&pipe))?;
    run(layout.client("late")?.arg(pipe))?.passed(layout.0)
}

fn foreign_launcher() -> Result<(), Failed> {
    for (name, cure) in [("GASPI_NRANKS", "gaspi_run"), ("SLURM_STEP_NUM_TASKS", "--mpi=pmix")] {
        let outcome = run(command(Client.path()?).arg("foreign").env(name, "4"))?;
        outcome.failed(&[cure])?;
        outcome.require(outcome.status == Some(3), "get GASPI_ERR_ENV")?;
    }
    // Ours may itself run in a step of a batch system.
    run(PAIR.client("departure")?.env("SLURM_STEP_NUM_TASKS", "4"))?.passed(PAIR.0)
}

/// Every rank has to print `line` through `gaspi_printf`.
fn prints(layout: Layout, program: Program, line: &str) -> Result<(), Failed> {
    let mut launcher = layout.launcher()?;
    if program == Untraced {
        launcher.arg("env").arg(format!("LD_PRELOAD={}", Tracer.path()?.display()));
    }
    let outcome = run(launcher.arg(program.path()?))?;
    outcome.passed(layout.0)?;
    let printed = |rank| outcome.stdout.lines().any(|it| it == format!("[{rank}] {line}"));
    outcome.require((0..layout.0).all(printed), &format!("print {line:?}"))
}

/// The shared library has each function that a header declares, and none of Rust's.
fn exports() -> Result<(), Failed> {
    let library = prefix()?.join("lib/libGPI2.so");
    let symbols = output(command("nm").args(["-D", "--defined-only"]).arg(library))?;
    let names = Vec::from_iter(symbols.lines().filter_map(|line| line.split(' ').next_back()));
    if let Some(stray) = names.iter().find(|name| !name.contains("gaspi_")) {
        return Err(format!("{stray} is exported").into());
    }
    for (header, starts) in [("", &["", "p"][..]), ("_Ext", &["", "p"]), ("_Threads", &[""])] {
        let text = std::fs::read_to_string(prefix()?.join(format!("include/GASPI{header}.h")))?;
        let declared = text.lines().filter_map(|line| line.split_once('(')?.0.split(' ').nth(1));
        for name in declared.flat_map(|name| starts.iter().map(move |it| format!("{it}{name}"))) {
            if !names.contains(&name.as_str()) {
                return Err(format!("{name} is not exported").into());
            }
        }
    }
    Ok(())
}

/// Both C libraries, each in a program that has MPI too.
fn beside_mpi(mpi: &str, package: &str) -> Result<(), Failed> {
    let (mut query, folder) = (command("pkg-config"), directory(&format!("{mpi}-{package}"))?);
    query.env("PKG_CONFIG_PATH", prefix()?.join("lib/pkgconfig"));
    let flags = output(query.args(["--cflags", "--libs", package]))?;
    let mut compiler = command(format!("mpicc.{mpi}"));
    compiler.args([
        "-Wall",
        "-Wextra",
        "-Werror",
        "-o",
        "program",
        &format!("{CRATE}/tests/c/mpi.c"),
    ]);
    output(compiler.args(flags.split_whitespace()).current_dir(&folder))?;
    for progress in ["thread", "engine"] {
        let mut launcher = command(format!("mpiexec.{mpi}"));
        match mpi {
            "openmpi" => launcher.args([
                "--allow-run-as-root",
                "--oversubscribe",
                "--mca",
                "btl",
                "self,vader",
                "--mca",
                "pml",
                "ob1",
            ]),
            _ => launcher.env("UCX_TLS", "self,sm"),
        };
        let path = format!("{}/bin:{}", prefix()?.display(), std::env::var("PATH")?);
        launcher.env("PATH", path).env("HYDRANT_PROGRESS", progress);
        run(launcher.args(["-n", "3"]).arg(folder.join("program")))?.passed(3)?;
    }
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    let passes = |job: &'static str| {
        move |it: &Layout| it.trial(job, move |it| run(&mut it.client(job)?)?.passed(it.0))
    };
    let mut trials = Vec::from_iter(COMMON.iter().map(passes("common")));
    for job in ["settings", "departure", "unreceived", "exit"] {
        trials.extend([SHM, UDP, DPDK].iter().map(passes(job)));
    }
    trials.extend(
        [Layout(2, "dpdk", "thread"), Layout(2, "udp", "inline")].iter().map(passes("exit")),
    );
    trials.push(passes("stopped")(&PAIR));
    for job in ["loss", "kill", "failure"] {
        trials.extend(
            [SHM, UDP, DPDK].map(|it| it.trial(job, move |it| survives(it, &mut it.client(job)?))),
        );
    }
    trials.push(Layout(4, "udp", "thread").trial("failure_under_loss", failure_under_loss));
    for program in [TracedStatic, TracedShared, Untraced] {
        let name = format!("tracer::{program:?}").to_lowercase();
        trials.push(PAIR.trial(&name, move |it| prints(it, program, "traced 3 barriers")));
    }
    for mpi in ["openmpi", "mpich"] {
        let trial =
            |it| Trial::test(format!("beside_mpi::{mpi}::{it}"), move || beside_mpi(mpi, it));
        trials.extend(["GPI2", "gasnet-udp-par"].map(trial));
    }
    trials.extend([
        PAIR.trial("late_start", late_start),
        UDP.trial("fortran", |it| prints(it, Fortran, "100% Fortran")),
        Trial::test("layout::c", || run(&mut command(LayoutC.path()?))?.passed(1)),
        Trial::test("layout::cxx", || run(&mut command(LayoutCxx.path()?))?.passed(1)),
        Trial::test("no_launcher", || run(command(Client.path()?).arg("common"))?.passed(1)),
        Trial::test("foreign_launcher", foreign_launcher),
        Trial::test("exports", exports),
    ]);
    trials
}
