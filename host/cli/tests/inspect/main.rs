//! `hydrant top`, `hydrant why` and `--trace`. This program also plays the ranks that they look at.

mod plays;
#[path = "../launcher/scratch.rs"]
mod scratch;
#[path = "../launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;
mod top;
mod trace;
mod why;

use std::cell::RefCell;
use std::env;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

use support::{Job, Outcome, Process};

const SHM: &str = "--link shm";
const UDP: &str = "--link udp --progress inline";
const LAYOUTS: [(&str, &str); 5] = [
    ("shm", SHM),
    ("udp", "--link udp"),
    ("spinning", "--link udp --progress inline --wait spin"),
    ("engine", "--link dpdk --progress engine"),
    ("firmware", "--link udp --progress firmware,thread,thread"),
];

/// A test that is given the options of a layout.
type OnLayout = fn(&str);

macro_rules! named {
    ($($function:path),+ $(,)?) => { [$((stringify!($function), $function as _)),+] };
}

fn main() -> ExitCode {
    if let [_, play, name] = &Vec::from_iter(env::args())[..]
        && play == "play"
    {
        plays::play(name).unwrap();
        return ExitCode::SUCCESS;
    }
    let everywhere: [(&str, OnLayout); 4] = named![
        top::counts_are_exact_and_rates_move,
        trace::a_timeline_has_all_that_happened,
        why::a_barrier_names_the_absent_rank,
        why::a_collective_leads_to_the_absent_rank,
    ];
    let once: [(&str, fn()); 15] = named![
        top::a_lossy_paged_job_shows_repeats_and_hits,
        top::it_ends_with_the_job,
        top::bad_arguments_are_refused,
        trace::a_killed_job_shows_where_it_was,
        trace::a_job_with_no_launcher_is_traced,
        trace::only_a_timeline_is_replaced,
        trace::a_full_disk_ends_the_trace_and_not_the_job,
        why::a_put_names_its_stopped_target,
        why::a_full_mailbox_names_its_owner,
        why::a_cycle_is_called_one,
        why::every_thread_has_its_wait,
        why::a_rank_that_never_joins_is_named,
        why::a_polling_rank_is_told_from_an_absent_one,
        why::only_the_chosen_job_is_shown,
        why::a_hostile_name_stays_text,
    ];
    let mut trials = Vec::from_iter(once.map(|(name, test)| trial(name.to_owned(), test)));
    for (layout, options) in LAYOUTS {
        trials.extend(
            everywhere
                .map(|(name, test)| trial(format!("{name}::{layout}"), move || test(options))),
        );
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn hydrant() -> Command {
    support::command(env!("CARGO_BIN_EXE_hydrant"))
}

fn launcher(ranks: u32, options: &str) -> Command {
    let mut command = hydrant();
    command.args(["run", "--no-pin", "-n", &ranks.to_string()]).args(options.split_whitespace());
    command
}

fn playing<'a>(launcher: &'a mut Command, name: &str) -> &'a mut Command {
    launcher.arg(env::current_exe().unwrap()).args(["play", name])
}

/// A job whose ranks have all said that they are ready.
struct Running {
    job: Job,
    ranks: Vec<Process>,
}

impl Running {
    fn start(ranks: u32, options: &str, name: &str) -> Self {
        Self::of(ranks, playing(&mut launcher(ranks, options), name))
    }

    fn of(ranks: u32, command: &mut Command) -> Self {
        let mut job = Job::start(command);
        let mut lines = Vec::from_iter((0..ranks).map(|_| job.read_until("\n")));
        lines.sort();
        let ranks =
            lines.iter().map(|line| Process::new(line.split_once(' ').unwrap().1)).collect();
        Self { job, ranks }
    }

    fn ask(&self, words: &str) -> Outcome {
        let id = self.job.launcher.pid.as_raw_nonzero().to_string();
        support::outcome(hydrant().args(words.split(' ')).arg(id))
    }

    /// The job's object, from the first answer that is `wanted`. Its ranks take a while to get stuck.
    #[track_caller]
    fn until(&self, words: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        struct Last(RefCell<Value>);
        impl Drop for Last {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    eprintln!("the last answer: {}", self.0.borrow());
                }
            }
        }
        let last = Last(Value::Null.into());
        support::until(|| {
            let document: Value = serde_json::from_str(self.ask(words).lines()[0]).unwrap();
            assert_eq!(
                (&document["version"], document["jobs"].as_array().unwrap().len()),
                (&1.into(), 1)
            );
            last.0.replace(document["jobs"][0].clone());
            wanted(&last.0.borrow())
        });
        last.0.borrow().clone()
    }

    fn text(&self, words: &str) -> String {
        let outcome = self.ask(words);
        outcome.lines();
        String::from_utf8(outcome.stdout).unwrap()
    }

    /// Closing its input lets it go on, and it must be none the worse for having been looked at.
    fn finish(self) {
        self.job.finish().lines();
    }
}
