//! Merges several byte streams into one without mixing their lines, in bounded memory.
//!
//! Whole lines pass at once. An unfinished line is held back until it fills its buffer or looks
//! like a prompt. It is then written, and the other streams wait for its end. They cannot wait for
//! ever, as its writer may be waiting for them, so in the end it is broken with a newline.

use std::io::{self, Write};
use std::time::Duration;

/// A stream that has this much held is not read.
pub const CAPACITY: usize = 64 * 1024;
/// An unfinished line of this age is taken for a prompt.
const PROMPT_AGE: Duration = Duration::from_millis(100);
/// How long other streams wait for an unfinished line that is hardly growing.
const PATIENCE: Duration = Duration::from_secs(1);
/// C's stdio writes to a pipe in multiples of this, wherever in a line that falls.
const BLOCK: usize = 4096;

#[derive(Clone, Default)]
struct Stream {
    held: Vec<u8>,
    /// How much of `held` is whole lines.
    whole: usize,
    /// When the rest of `held` will count as a prompt.
    prompt_at: Option<Duration>,
    closed: bool,
}

impl Stream {
    /// How many bytes should be written now.
    fn due(&self, now: Duration, line_is_begun: bool) -> usize {
        let cannot_wait = line_is_begun
            || self.held.len() >= CAPACITY
            || self.prompt_at.is_some_and(|time| time <= now);
        if self.closed || (self.whole == 0 && cannot_wait) { self.held.len() } else { self.whole }
    }
}

/// Times are on any clock that the caller likes.
pub struct Lines<W> {
    sink: W,
    streams: Vec<Stream>,
    /// The stream that wrote last.
    last: usize,
    /// Whether it stopped within a line.
    within_line: bool,
    /// When the streams that are waiting for that line will break it.
    break_at: Option<Duration>,
}

impl<W: Write> Lines<W> {
    pub fn new(sink: W, streams: usize) -> Self {
        Self {
            sink,
            streams: vec![Stream::default(); streams],
            last: 0,
            within_line: false,
            break_at: None,
        }
    }

    /// Whether more may be pushed for this stream.
    pub fn has_room(&self, index: usize) -> bool {
        self.streams[index].held.len() < CAPACITY
    }

    pub fn push(&mut self, index: usize, bytes: &[u8], now: Duration) {
        let stream = &mut self.streams[index];
        if let Some(position) = bytes.iter().rposition(|&byte| byte == b'\n') {
            stream.whole = stream.held.len() + position + 1;
            stream.prompt_at = None;
        }
        stream.held.extend_from_slice(bytes);
        if stream.whole < stream.held.len() && !bytes.len().is_multiple_of(BLOCK) {
            stream.prompt_at.get_or_insert(now + PROMPT_AGE);
        }
    }

    pub fn close(&mut self, index: usize) {
        self.streams[index].closed = true;
    }

    /// Writes what is due, and returns when to call again if no input comes.
    pub fn write_due(&mut self, now: Duration) -> io::Result<Option<Duration>> {
        // The last writer may finish its line, and then the others take turns.
        let (first, count) = (self.last, self.streams.len());
        for index in (first..count).chain(0..first) {
            let line_is_begun = self.within_line && index == self.last;
            let length = self.streams[index].due(now, line_is_begun);
            if length == 0 {
                continue;
            }
            if self.within_line && !line_is_begun {
                let break_at = *self.break_at.get_or_insert(now + PATIENCE);
                if now < break_at && !self.streams[self.last].closed {
                    return Ok(Some(break_at));
                }
                self.sink.write_all(b"\n")?;
            }
            self.write(index, length)?;
        }
        self.break_at = None;
        Ok(self.streams.iter().filter_map(|s| s.prompt_at).min())
    }

    fn write(&mut self, index: usize, length: usize) -> io::Result<()> {
        let stream = &mut self.streams[index];
        self.sink.write_all(&stream.held[..length])?;
        self.last = index;
        self.within_line = stream.held[length - 1] != b'\n';
        if !self.within_line || length >= BLOCK {
            self.break_at = None;
        }
        stream.held.drain(..length);
        stream.whole = 0;
        if stream.held.is_empty() {
            stream.prompt_at = None;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pushes at a time in milliseconds, and returns all output so far.
    fn push(lines: &mut Lines<Vec<u8>>, time: u64, index: usize, text: &str) -> String {
        let now = Duration::from_millis(time);
        lines.push(index, text.as_bytes(), now);
        lines.write_due(now).unwrap();
        String::from_utf8(lines.sink.clone()).unwrap()
    }

    #[test]
    fn pieces_are_joined_into_lines() {
        let lines = &mut Lines::new(Vec::new(), 2);
        assert_eq!(push(lines, 0, 0, "a\nb"), "a\n");
        assert_eq!(push(lines, 1, 1, "x\n"), "a\nx\n");
        assert_eq!(push(lines, 2, 0, "c\n"), "a\nx\nbc\n");
    }

    #[test]
    fn others_wait_for_the_end_of_a_prompt() {
        let lines = &mut Lines::new(Vec::new(), 2);
        assert_eq!(push(lines, 0, 0, "name? "), "");
        assert_eq!(push(lines, 100, 0, ""), "name? ");
        assert_eq!(push(lines, 200, 1, "x\n"), "name? ");
        assert_eq!(push(lines, 900, 0, "ok\n"), "name? ok\nx\n");
    }

    #[test]
    fn a_line_that_never_ends_is_broken() {
        let lines = &mut Lines::new(Vec::new(), 2);
        push(lines, 0, 0, ".");
        push(lines, 100, 0, ".");
        push(lines, 100, 1, "x\n");
        assert_eq!(push(lines, 600, 0, "."), "...");
        assert_eq!(push(lines, 1100, 0, "."), "....\nx\n");
    }

    #[test]
    fn a_flushed_stdio_block_is_not_a_prompt() {
        let lines = &mut Lines::new(Vec::new(), 2);
        push(lines, 0, 0, &format!("a\n{}", "b".repeat(BLOCK - 2)));
        assert_eq!(push(lines, 60_000, 1, "x\n"), "a\nx\n");
    }

    #[test]
    fn a_long_line_streams_through_unbroken() {
        let lines = &mut Lines::new(Vec::new(), 2);
        let piece = "a".repeat(CAPACITY);
        for second in 0..5 {
            push(lines, second * 1000, 0, &piece);
            push(lines, second * 1000, 1, "x\n");
            assert!(lines.streams[0].held.is_empty());
        }
        assert!(push(lines, 5000, 0, "\n") == piece.repeat(5) + "\n" + &"x\n".repeat(5));
    }
}
