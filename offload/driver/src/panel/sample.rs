//! Reading a panel from outside its job, which the rank takes no part in.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hydrant_core::shared::Slate;
use hydrant_core::{Counters, Outlook};
use rustix::fs::{OFlags, SealFlags, fcntl_get_seals};

use super::{Count, Label, MAGIC, Panel, VERSION, Wait};
use crate::arena::{self, PANEL_AT};
use crate::{Layout, Mapping};

/// More than any job's, and little enough that no layout overflows.
const MOST_PAYLOAD: u32 = 1 << 20;

/// What a rank's arena showed at one moment.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Whose it is.
    pub label: Label,
    /// As on the [`Panel`].
    pub polls: u64,
    /// As on the [`Panel`].
    pub world_calls: u64,
    /// As on the [`Panel`].
    pub sent: [u64; 2],
    /// As on the [`Panel`].
    pub handled: [Vec<u64>; 2],
    /// The longest first.
    pub waits: Vec<Wait>,
    /// Its core's.
    pub counters: Counters,
    /// Its core's.
    pub outlook: Outlook,
    /// Records in rings that the rank has yet to take: from neighbours, and from its engine.
    pub unread: usize,
    /// Records that its engine has yet to take.
    pub unserved: usize,
}

/// Why there is no sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SampleError {
    /// The rank has ended or has not got so far, or the file is no arena.
    #[error("it shows nothing")]
    Absent,
    /// The job is of another release.
    #[error("its panel has version {0}, and this release reads version {VERSION}")]
    Version(u32),
}

/// The arenas that a process has open, its neighbours' too: each one's inode, and a way to it.
///
/// There are none for a process that this user may not look into.
pub fn arenas_of(process: u32) -> Vec<(u64, PathBuf)> {
    let name = PathBuf::from(format!("/memfd:{} (deleted)", arena::NAME));
    let paths = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let arenas =
        paths.map(|it| it.path()).filter(|it| fs::read_link(it).is_ok_and(|it| it == name));
    arenas.filter_map(|path| Some((fs::metadata(&path).ok()?.ino(), path))).collect()
}

impl Sample {
    /// It keeps nothing open, since that would keep the rank's segments in memory.
    pub fn take(path: &Path) -> Result<Self, SampleError> {
        let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
        let file = File::options().read(true).write(true).custom_flags(flags).open(path).ok();
        // One that could shrink could end this process with a signal.
        let file =
            file.filter(|it| fcntl_get_seals(it).is_ok_and(|it| it.contains(SealFlags::SHRINK)));
        let file = file.ok_or(SampleError::Absent)?;
        let map = |at: u64, len: usize| {
            Mapping::new(&file, at, len as u64).map_err(|_| SampleError::Absent)
        };
        let mapping = map(PANEL_AT, size_of::<Panel>())?;
        let panel = Panel::of(mapping.region());
        let label: Label = Slate::new(&panel.label).load();
        if label.magic == MAGIC && label.version != VERSION {
            return Err(SampleError::Version(label.version));
        } else if label.magic != MAGIC || label.payload > MOST_PAYLOAD {
            return Err(SampleError::Absent);
        }

        let layout = Layout { payload: label.payload as usize };
        let (mailbox, endpoint) = (layout.mailbox(), layout.endpoint());
        let front = map(arena::FRONT_AT, layout.front_bytes() as usize)?;
        let mailboxes = layout.cut_front(front.region()).mailboxes;
        let mut unread = mailboxes.into_iter().map(|region| mailbox.backlog(region)).sum();
        let ((counters, outlook), unserved) = if label.is_offloaded() {
            let mapping = map(layout.endpoint_at(), endpoint.bytes())?;
            let [to_engine, to_host] = endpoint.backlog(mapping.region());
            unread += to_host;
            (endpoint.readings(mapping.region()).load(), to_engine)
        } else {
            (panel.readings().load(), 0)
        };
        Ok(Self {
            label,
            polls: panel.polls.get(),
            world_calls: panel.world_calls.get(),
            sent: panel.sent.each_ref().map(Count::get),
            handled: panel.handled.each_ref().map(|it| it.iter().map(Count::get).collect()),
            waits: panel.waits.read(),
            counters,
            outlook,
            unread,
            unserved,
        })
    }
}
