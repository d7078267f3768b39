//! What `hydrant run` tells the keeper of another host, on that one's standard input.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::channel::Frame;
use crate::message::{MAX_REPLY, VERSION, release};
use crate::{Hosts, Settings, Ticket};

/// What the members of a job run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Programs {
    /// Each rank's program and arguments.
    pub command: Vec<OsString>,
    /// In place of `hydrant engine`.
    pub engine: Option<OsString>,
    /// Whether members get CPUs of their own.
    pub pin: bool,
}

/// All that a keeper needs to start its host's share of a job.
#[derive(Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Briefing {
    pub host: u32,
    pub hosts: Hosts,
    pub settings: Settings,
    pub programs: Programs,
    pub folder: PathBuf,
    pub variables: Vec<(OsString, OsString)>,
    pub ticket: Ticket,
}

impl Briefing {
    /// What [`read`](Self::read) takes.
    pub fn to_bytes(&self) -> Vec<u8> {
        Frame::new(&(release(), self)).bytes().to_vec()
    }

    /// Reads no further than its end, since what follows is a rank's input.
    pub fn read(mut input: impl Read) -> io::Result<Self> {
        let differs = |theirs: String, ours: String| {
            let host = crate::host_name();
            io::Error::other(format!("the launcher is Hydrant {theirs}, and {host} has {ours}"))
        };
        let mut header = [0; 8];
        input.read_exact(&mut header)?;
        let header = u64::from_le_bytes(header);
        if header as u32 != VERSION {
            let name = |version: u32| format!("with bootstrap version {version}");
            return Err(differs(name(header as u32), format!("one {}", name(VERSION))));
        }
        let mut body = Vec::new();
        input.take((header >> 32).min(MAX_REPLY as u64)).read_to_end(&mut body)?;
        let (theirs, rest) =
            postcard::take_from_bytes::<String>(&body).map_err(io::Error::other)?;
        if theirs != release() {
            return Err(differs(theirs, release()));
        }
        postcard::from_bytes(rest).map_err(io::Error::other)
    }
}
