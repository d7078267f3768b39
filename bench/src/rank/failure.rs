//! How soon a death is known.

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use super::Length::OncePerJob;
use super::Trial;
use super::context::Context;
use crate::Result;
use crate::unit::Unit;

pub const DEATH: Trial =
    Trial { name: "death", unit: Unit::Seconds, length: OncePerJob, run: death };
pub(super) const ALL: &[Trial] = &[DEATH];

/// Long enough for the victim, and all that watches it, to be asleep.
const SETTLE: Duration = Duration::from_millis(20);
const GLANCE: Duration = Duration::from_micros(50);
const GIVE_UP: Duration = Duration::from_secs(10);

/// Rank 0 sends rank 1 SIGKILL behind the library's back, and then only looks at `is_dead`.
fn death(context: &mut Context, _: u64) -> Result<f64> {
    const VICTIM: u32 = 1;
    let job = &context.job;
    context.meet()?;
    if !context.leads() {
        job.wait_until(|| job.is_dead(VICTIM))?;
        return Ok(0.0);
    }
    thread::sleep(SETTLE);
    if job.is_dead(VICTIM) {
        return Err("rank 1 is said to be dead before it is killed".into());
    }
    let (victim, began) = (context.partner_pid()?, Instant::now());
    kill_process(victim, Signal::KILL)?;
    while !job.is_dead(VICTIM) {
        if began.elapsed() > GIVE_UP {
            return Err(format!("the death is not known after {} s", GIVE_UP.as_secs()).into());
        }
        thread::sleep(GLANCE);
    }
    Ok(began.elapsed().as_secs_f64())
}
