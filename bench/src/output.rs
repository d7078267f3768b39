//! Where a text goes. A file is replaced whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Result;

/// A file, or else stdout.
pub struct Output(Option<PathBuf>);

impl Output {
    /// Finds out now whether the file can be written, rather than after the measurements.
    pub fn check(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self(None)) };
        // A link is written through, not replaced.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_folder || fs::metadata(&real).is_ok_and(|it| !it.is_file()) {
            return Err(cannot_write(path, io::Error::other("it is not a regular file")).into());
        }
        let draft = draft(&real);
        let probe = File::create_new(&draft).and_then(|_| fs::remove_file(&draft));
        probe.map_err(|error| cannot_write(path, error))?;
        Ok(Self(Some(real)))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let Some(path) = &self.0 else { return Ok(io::stdout().write_all(text.as_bytes())?) };
        let draft = draft(path);
        let replace = |mut file: File| {
            let saved = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
            saved.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
                let _ = fs::remove_file(&draft);
            })
        };
        Ok(File::create_new(&draft).and_then(replace).map_err(|error| cannot_write(path, error))?)
    }
}

fn draft(path: &Path) -> PathBuf {
    path.with_added_extension(format!("{}.tmp", std::process::id()))
}

pub fn cannot_write(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
