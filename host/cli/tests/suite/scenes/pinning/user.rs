//! Runs a job as an ordinary user, since root may lock any amount.

use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, io};

use rustix::process::{Gid, Resource, Rlimit, Uid, geteuid, getrlimit, setrlimit};
use rustix::thread::{
    CapabilitySet, capabilities, set_thread_groups, set_thread_res_gid, set_thread_res_uid,
};

use crate::support;

pub const LOCK_LIMIT: usize = 8 << 20;
const LIMITS: Rlimit =
    Rlimit { current: Some(LOCK_LIMIT as u64), maximum: Some(LOCK_LIMIT as u64) };
const NOBODY: u32 = 65_534;

/// This program, where that user can run it.
pub struct Executable {
    path: PathBuf,
    /// Holds a copy, if the original is out of reach.
    folder: Option<PathBuf>,
}

impl Executable {
    /// With `images`, it is always a copy, which has those where an installed `hydrant` would.
    pub fn this(images: bool) -> io::Result<Self> {
        static COPIES: AtomicU32 = AtomicU32::new(0);
        let original = env::current_exe()?;
        let is_open = |it: &Path| fs::metadata(it).is_ok_and(|it| it.permissions().mode() & 5 == 5);
        if !images && (!geteuid().is_root() || original.ancestors().all(is_open)) {
            return Ok(Self { path: original, folder: None });
        }
        let number = COPIES.fetch_add(1, Ordering::Relaxed);
        let folder =
            Path::new("/tmp").join(format!("hydrant-suite-{}-{number}", std::process::id()));
        fs::DirBuilder::new().mode(0o700).create(&folder)?;
        let copy = Self { path: folder.join("bin/suite"), folder: Some(folder.clone()) };
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
        // Another thread's child would inherit a file that we were writing, and keep it from running.
        let install = |from: &Path, to: &Path| {
            let status = Command::new("install").arg("-Dm755").args([from, to]).status()?;
            status.success().then_some(()).ok_or_else(|| io::Error::other("cannot copy the suite"))
        };
        install(&original, &copy.path)?;
        if images {
            for file in fs::read_dir(crate::launch::images())?.flatten() {
                install(&file.path(), &folder.join("lib/hydrant").join(file.file_name()))?;
            }
        }
        Ok(copy)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn command(&self) -> Command {
        let step_down = || {
            setrlimit(Resource::Memlock, LIMITS)?;
            if geteuid().is_root() {
                let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
                set_thread_groups(&[])?;
                set_thread_res_gid(group, group, group)?;
                set_thread_res_uid(user, user, user)?;
            }
            Ok(())
        };
        let mut command = support::command(&self.path);
        // SAFETY: it only makes system calls.
        unsafe { command.current_dir("/").pre_exec(step_down) };
        command
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.folder.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    }
}

pub fn assert_ordinary() {
    assert!(!geteuid().is_root());
    assert!(!capabilities(None).unwrap().effective.contains(CapabilitySet::IPC_LOCK));
    assert_eq!(getrlimit(Resource::Memlock), LIMITS);
}
