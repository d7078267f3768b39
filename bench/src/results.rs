//! All that a run has found, and the folder in which that is kept.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::Serialize;

use crate::Result;
use crate::judge::{Outcome, Verdict};
use crate::machine::Machine;
use crate::output::{Output, cannot_write};
use crate::plot::Plot;

/// It changes when a field of the JSON goes, or takes another meaning.
const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Results {
    format: u32,
    /// In seconds since 1970.
    started: u64,
    /// False while it is under way, and so if it was cut short.
    pub complete: bool,
    pub machine: Machine,
    pub rows: Vec<Outcome>,
    pub plots: Vec<Drawing>,
}

/// What came of a plot.
#[derive(Serialize)]
pub struct Drawing {
    pub name: String,
    /// In the same folder.
    pub file: Option<String>,
    /// Why it failed.
    pub error: Option<String>,
    pub seconds: f64,
    pub data: Option<Plot>,
}

impl Results {
    pub fn new(machine: Machine) -> Self {
        let started = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs());
        Self { format: FORMAT, started, complete: false, machine, rows: vec![], plots: vec![] }
    }

    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// The names of the rows and plots that failed to run.
    pub fn failures(&self) -> Vec<&str> {
        let rows = self.rows.iter().filter(|it| it.verdict == Verdict::Failed).map(|it| &*it.name);
        rows.chain(self.plots.iter().filter(|it| it.error.is_some()).map(|it| &*it.name)).collect()
    }
}

pub struct Shelf(PathBuf);

impl Shelf {
    pub const JSON: &str = "results.json";
    pub const TEXT: &str = "results.txt";

    /// Finds out now whether it can be written, rather than after the measurements.
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).map_err(|error| cannot_write(path, error))?;
        Output::check(Some(&path.join(Self::JSON)))?;
        Ok(Self(path.into()))
    }

    pub fn write(&self, file: &str, text: &str) -> Result<()> {
        Output::check(Some(&self.0.join(file)))?.write(text)
    }

    /// Keeps an earlier run's file from passing for this one's.
    pub fn clear(&self, file: &str) -> Result<()> {
        let path = self.0.join(file);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(cannot_write(&path, error).into())
            }
            _ => Ok(()),
        }
    }
}
