//! DPDK's environment, which starts once in a process.

use std::ffi::{CString, c_int};
use std::sync::OnceLock;
use std::{io, ptr};

use crate::Error;
use crate::ffi::{Pool, Shim};

static RUNNING: OnceLock<Shim> = OnceLock::new();

/// The shim whose EAL has started.
pub(crate) fn running() -> Option<Shim> {
    RUNNING.get().copied()
}

/// The arguments for `megabytes` of ordinary memory.
pub(crate) fn small_pages(megabytes: usize) -> Vec<String> {
    let arguments = ["--no-huge", "--no-shconf", "--iova-mode=va", "-m", &megabytes.to_string()];
    arguments.map(String::from).into()
}

pub(crate) fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::Invalid("an argument holds a NUL"))
}

/// The right to set DPDK up. A process gets one.
pub(crate) struct Eal {
    pub shim: Shim,
}

impl Eal {
    pub fn start(shim: Shim, arguments: &[String]) -> Result<Self, Error> {
        /// The addresses of the arguments and of their list, which a leak checker thereby finds.
        static KEPT: OnceLock<Vec<usize>> = OnceLock::new();
        // Whoever asks for a log wants to read it.
        let quiet = !arguments.iter().any(|it| it.starts_with("--log-level"));
        let always = ["hydrant", "--no-telemetry", "--file-prefix=hydrant", "--log-level=error"];
        let all = always.into_iter().chain(arguments.iter().map(String::as_str));
        // The EAL keeps pointers to some of them.
        let all = all.map(|it| Ok(c_string(it)?.into_raw()));
        let mut all = all.collect::<Result<Vec<_>, Error>>()?;
        let count = all.len();
        all.extend([ptr::null_mut(); 2]);
        let kept = all.iter().map(|it| it.addr()).chain([all.as_ptr().addr()]);
        KEPT.set(kept.collect()).map_err(|_| Error::AlreadyStarted)?;
        // SAFETY: this is the process's only call. There are `count` C strings and two places more.
        let status = unsafe { (shim.start)(count as _, all.leak().as_mut_ptr(), quiet.into()) };
        let eal = Self { shim };
        eal.check(status, "start")?;
        RUNNING.get_or_init(|| shim);
        Ok(eal)
    }

    /// Buffers of `room` bytes for one thread. `dma` says that a device may read them.
    pub fn pool(&self, buffers: usize, room: usize, dma: bool) -> Result<Pool, Error> {
        let room = u16::try_from(room).map_err(|_| Error::Invalid("a buffer is too large"))?;
        let mut pool = ptr::null_mut();
        // SAFETY: the EAL is running, and the last argument is writable.
        let status = unsafe { (self.shim.pool_create)(buffers as _, room, dma.into(), &mut pool) };
        self.check(status, "create its buffers").map(|_| pool)
    }

    /// Explains a failure by DPDK's log if it can, since many calls only return -1.
    pub fn check(&self, status: c_int, action: &str) -> Result<c_int, Error> {
        let mut log = [0; 512];
        // SAFETY: `log` is writable for the length given.
        let len = unsafe { (self.shim.take_log)(log.as_mut_ptr(), log.len()) };
        if status >= 0 {
            return Ok(status);
        }
        let reason = match String::from_utf8_lossy(&log[..len]).trim() {
            "" => io::Error::from_raw_os_error(-status).to_string(),
            log => log.replace('\n', " "),
        };
        let action = action.into();
        Err(Error::Refused { action, reason })
    }
}
