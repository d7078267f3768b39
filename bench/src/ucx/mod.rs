//! The peer: UCX, measured by its own `ucx_perftest`.
//!
//! That program's server listens on every interface, so a helper process moves to a network of its
//! own and runs each pair there. It reads a test from each line of stdin, and prints its cost.

pub mod choices;

use std::io::{self, BufRead, Write};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::child::{Child, withhold};
use crate::programs::Programs;
use crate::runner::Runner;
use crate::unit::MIB;
use crate::{Result, cores, sys};

const LIMIT: Duration = Duration::from_secs(15);
/// How often each way is tried before one is chosen.
const TRYOUTS: usize = 3;
/// The most bytes in a turn at a size of the caller's.
const VOLUME: usize = 256 * MIB;

/// Ways to do one thing, of which the best for UCX is used.
pub struct Choices {
    /// Enough for tens of milliseconds.
    pub iterations: usize,
    pub bytes: usize,
    /// Each is a transport, a test, and any more options.
    pub ways: &'static [&'static str],
}

/// The helper, and the way that it is asked for.
pub struct Rival {
    helper: Child,
    choices: &'static Choices,
    pub way: &'static str,
}

impl Rival {
    /// Finds UCX's best way. Each gets several tries, as the cores may be far apart during one.
    pub fn choose(choices: &'static Choices, programs: &Programs) -> Result<Self> {
        let ways = choices.ways;
        let mut rival = Self { helper: programs.start_alone("ucx")?, choices, way: ways[0] };
        let tries = if ways.len() > 1 { TRYOUTS * ways.len() } else { 0 };
        let mut least = f64::INFINITY;
        for &way in ways.iter().cycle().take(tries) {
            let cost = rival.ask(way, 0)?;
            if cost < least {
                (least, rival.way) = (cost, way);
            }
        }
        Ok(rival)
    }

    fn ask(&mut self, way: &str, size: usize) -> Result<f64> {
        let Choices { iterations, bytes, .. } = *self.choices;
        let (bytes, count) = match size {
            0 => (bytes, iterations),
            _ => (size, iterations.min(VOLUME / size)),
        };
        self.helper.ask(&format!("{way} -s {bytes} -n {count} -w {}", count / 8))
    }
}

impl Runner for Rival {
    fn turn(&mut self, size: usize) -> Result<Vec<f64>> {
        Ok(vec![self.ask(self.way, size)?])
    }
}

/// Runs as the helper.
pub fn serve() -> Result<()> {
    sys::isolate_network().map_err(|error| format!("no network namespace for UCX: {error}"))?;
    let cpus = cores::keep_two()?;
    for line in io::stdin().lock().lines() {
        writeln!(io::stdout(), "{:e}", run_pair(&line?, cpus)?)?;
    }
    Ok(())
}

fn run_pair(question: &str, [first, second]: [usize; 2]) -> Result<f64> {
    let words: Vec<_> = question.split_whitespace().collect();
    let [transport, test, options @ ..] = &words[..] else {
        return Err(format!("`{question}` is not a transport and a test").into());
    };
    let perftest = |cpu: usize| {
        let mut command = Command::new("ucx_perftest");
        withhold(&mut command, "UCX_");
        command.env("UCX_TLS", transport).env("UCX_NET_DEVICES", "lo");
        command.args(["-c", &cpu.to_string(), "-f", "-v", "-t", test]).args(options);
        if !test.starts_with("ucp_") {
            command.args([
                "-x",
                transport,
                "-d",
                if *transport == "tcp" { "lo" } else { "memory" },
            ]);
        }
        command
    };
    let server = Child::start(&mut perftest(second))?;
    let began = Instant::now();
    while !has_listener(&fs::read_to_string("/proc/self/net/tcp")?) {
        if server.has_ended()? || began.elapsed() > LIMIT {
            server.finish(Duration::ZERO)?;
            return Err("ucx_perftest never listened".into());
        }
        thread::sleep(Duration::from_millis(1));
    }
    let output = Child::start(perftest(first).arg("127.0.0.1"))?.finish(LIMIT)?;
    server.finish(LIMIT)?;
    Ok(cost(test, &output).ok_or_else(|| format!("no result in `{}`", output.trim()))?)
}

fn has_listener(sockets: &str) -> bool {
    const LISTENING: &str = "0A";
    sockets.lines().any(|line| line.split_whitespace().nth(3) == Some(LISTENING))
}

/// Seconds for one message, or for a whole round trip in a latency test, which counts halves.
fn cost(test: &str, csv: &str) -> Option<f64> {
    // The rate has more digits than the latency, and one is the other's inverse.
    let mut lines = csv.lines().map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
    let column = lines.find_map(|names| names.iter().position(|&name| name == "overall_mr"))?;
    let rate: f64 = lines.rev().find_map(|fields| fields.get(column)?.parse().ok())?;
    let messages = if test.ends_with("_lat") { 2.0 } else { 1.0 };
    (rate.is_finite() && rate > 0.0).then(|| messages / rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str =
        "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n";

    #[test]
    fn latency_is_doubled_and_rate_is_not() {
        let csv = format!("a warning\n{HEADER}  200,0.2,0.3,0.250,1,1,3333333,4000000\nbye\n");
        assert_eq!(cost("ucp_am_lat", &csv), Some(0.5e-6));
        assert_eq!(cost("am_bw", &csv), Some(0.25e-6));
    }

    #[test]
    fn output_without_a_rate_is_no_result() {
        for rest in ["", "UCX ERROR no such device\n", "1,2,3\n", "1,0,0,0,0,0,0,0", ",,,,,,,inf"] {
            assert_eq!(cost("am_bw", &format!("{HEADER}{rest}")), None, "{rest}");
        }
        assert_eq!(cost("am_bw", "1,1,1,1,1,1,1,1"), None);
    }

    #[test]
    fn a_closed_connection_is_no_listener() {
        assert!(has_listener("sl local rem st\n 0: 00000000:3419 00000000:0000 0A 0:0"));
        assert!(!has_listener("sl local rem st\n 0: 0100007F:3419 0100007F:0A0A 06 0:0"));
    }
}
