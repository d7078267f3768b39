//! The `smp` conduit's way to start: `GASNET_PSHM_NODES=N ./program`, with no launcher.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::fatal::fatal;

const CALL: &str = "gex_Client_Init";

/// Replaces this process with `hydrant run` of it, if it is asked to be several and is in no job.
///
/// Engines and bells need a launcher, so this cannot be a `fork`.
pub fn become_a_job(launcher: &CStr) {
    let wanted = std::env::var("GASNET_PSHM_NODES").unwrap_or_default();
    let ranks = match wanted.trim() {
        _ if hydrant_boot::is_launched() => return,
        "" | "0" | "1" if std::env::var_os("HYDRANT_PROGRESS").is_none() => return,
        "" | "0" => "1",
        ranks if ranks.parse::<u32>().is_ok() => ranks,
        ranks => fatal(CALL, format_args!("GASNET_PSHM_NODES is {ranks:?}, which is no number")),
    };
    let unreadable = |error: std::io::Error| -> ! {
        fatal(CALL, format_args!("cannot read /proc/self: {error}"))
    };
    let program = std::env::current_exe().unwrap_or_else(|error| unreadable(error));
    let words = std::fs::read("/proc/self/cmdline").unwrap_or_else(|error| unreadable(error));
    let arguments = words.strip_suffix(&[0]).unwrap_or(&words).split(|&byte| byte == 0).skip(1);
    let installed = Path::new(OsStr::from_bytes(launcher.to_bytes()));
    let mut command = Command::new(if installed.exists() { installed } else { "hydrant".as_ref() });
    command.args(["run", "-n", ranks, "--"]).arg(program).args(arguments.map(OsStr::from_bytes));
    let error = command.exec();
    fatal(CALL, format_args!("cannot run {installed:?}, or `hydrant` from the PATH: {error}"))
}
