//! A timeline's file, in the JSON form of the Trace Event Format. It is whole after every batch.

use std::fmt::{self, Write as _};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use super::{Mark, Shape, now};
use crate::Plan;

/// It tells a timeline of ours from any other file.
const OPENING: &str = r#"{"otherData":{"writer":"Hydrant","version":"#;
const VERSION: u32 = 1;
const CLOSING: &[u8] = b"\n]}\n";

/// The file that `--trace` names.
pub struct Timeline {
    path: String,
    /// `None` once a write has failed.
    file: Option<File>,
    /// Where the closing is.
    end: u64,
    origin: u64,
}

impl Timeline {
    /// Starts the file, if `plan` has one. It replaces only an earlier timeline.
    pub fn create(plan: &Plan) -> io::Result<Option<Self>> {
        let Some(path) = plan.settings().trace.clone() else { return Ok(None) };
        let mut head = format!(r#"{OPENING}{VERSION}}},"displayTimeUnit":"ns","traceEvents":["#);
        for rank in 0..plan.ranks() {
            let (comma, process) = (if rank == 0 { "" } else { "," }, track(rank));
            let args = format!(r#"{{"name":{}}}"#, Quoted(&plan.describe(rank)));
            head += &format!(
                "{comma}\n{{\"ph\":\"M\",\"pid\":{process},\"name\":\"process_name\",\"args\":{args}}}"
            );
        }
        let start = || {
            check_replaceable(&path)?;
            let file = File::create(&path)?;
            file.write_all_at(&[head.as_bytes(), CLOSING].concat(), 0).map(|()| file)
        };
        let file = start().map_err(|error| io::Error::other(complaint(&path, &error)))?;
        Ok(Some(Self { path, file: Some(file), end: head.len() as u64, origin: now() }))
    }

    /// A job outlives its timeline: if this fails it says so, once, and leaves the file as it was.
    pub fn add(&mut self, rank: u32, marks: &[Mark]) {
        let Some(file) = &self.file else { return };
        let mut text = Vec::with_capacity(96 * marks.len());
        let outcome = (marks.iter())
            .try_for_each(|mark| print(&mut text, rank, mark, self.origin))
            .and_then(|()| text.write_all(CLOSING))
            .and_then(|()| file.write_all_at(&text, self.end));
        match outcome {
            Ok(()) => self.end += (text.len() - CLOSING.len()) as u64,
            Err(error) => {
                let _ = file.set_len(self.end).and_then(|()| file.write_all_at(CLOSING, self.end));
                let line = format!("hydrant: {}; it ends here\n", complaint(&self.path, &error));
                let _ = rustix::io::write(io::stderr(), line.as_bytes());
                self.file = None;
            }
        }
    }
}

fn complaint(path: &str, error: &io::Error) -> String {
    format!("cannot write the trace to `{path}`: {error}")
}

/// With its value left out, `--trace` would take the name of the program.
fn check_replaceable(path: &str) -> io::Result<()> {
    let Ok(status) = fs::metadata(path) else { return Ok(()) };
    if !status.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut start = Vec::new();
    File::open(path)?.take(OPENING.len() as u64).read_to_end(&mut start)?;
    let is_ours = start.is_empty() || start == OPENING.as_bytes();
    is_ours.then_some(()).ok_or_else(|| io::Error::other("it exists, and is not a trace"))
}

/// Viewers take process zero for the kernel's.
fn track(rank: u32) -> u32 {
    rank + 1
}

fn print(out: &mut Vec<u8>, rank: u32, mark: &Mark, origin: u64) -> io::Result<()> {
    let (nanos, process, thread) = (mark.at.saturating_sub(origin), track(rank), mark.thread);
    let (micros, rest) = (nanos / 1000, nanos % 1000);
    write!(out, ",\n{{\"ts\":{micros}.{rest:03},\"pid\":{process},\"tid\":{thread},\"name\":")?;
    write!(out, "{}", Quoted(&mark.name))?;
    match mark.shape {
        Shape::Instant => write!(out, r#","ph":"i""#),
        Shape::Begin => write!(out, r#","ph":"B""#),
        Shape::End => write!(out, r#","ph":"E""#),
        Shape::Start(id) => write!(out, r#","ph":"b","cat":"core","id2":{{"local":"{id}"}}"#),
        Shape::Finish(id) => write!(out, r#","ph":"e","cat":"core","id2":{{"local":"{id}"}}"#),
        Shape::Level(value) => return write!(out, r#","ph":"C","args":{{"value":{value}}}}}"#),
    }?;
    match (mark.peer, mark.bytes) {
        (Some(peer), Some(bytes)) => write!(out, r#","args":{{"peer":{peer},"bytes":{bytes}}}}}"#),
        (Some(peer), None) => write!(out, r#","args":{{"peer":{peer}}}}}"#),
        (None, Some(bytes)) => write!(out, r#","args":{{"bytes":{bytes}}}}}"#),
        (None, None) => write!(out, "}}"),
    }
}

/// A JSON string. `serde_json` would reach every program, whose `==` its impls make ambiguous.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|letter| match letter {
            '"' | '\\' | ..' ' => write!(f, "\\u{:04x}", u32::from(letter)),
            _ => f.write_char(letter),
        })?;
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_string() {
        let quoted = super::Quoted("a\"}\\\n\u{e9} b").to_string();
        assert_eq!(quoted, "\"a\\u0022}\\u005c\\u000a\u{e9} b\"");
    }
}
