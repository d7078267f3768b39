//! What `/proc` says of processes.

use std::fs;

use hydrant_offload::panel::text_of;

pub struct Process {
    pub name: String,
    /// By a signal or a debugger.
    pub is_stopped: bool,
    pub parent: u32,
}

pub fn all() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

impl Process {
    pub fn find(id: u32) -> Option<Self> {
        let status = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name is in brackets, and may have any of its own.
        let open = status.iter().position(|&byte| byte == b'(')?;
        let close = status.iter().rposition(|&byte| byte == b')')?;
        let mut fields = str::from_utf8(&status[close + 1..]).ok()?.split_whitespace();
        let state = fields.next().filter(|&state| state != "Z")?;
        Some(Self {
            name: text_of(status.get(open + 1..close)?),
            is_stopped: matches!(state, "T" | "t"),
            parent: fields.next()?.parse().ok()?,
        })
    }
}

/// Whether `id` is `ancestor`, or is below it.
pub fn descends_from(id: u32, ancestor: u32) -> bool {
    std::iter::successors(Some(id), |&id| Some(Process::find(id)?.parent)).any(|id| id == ancestor)
}
