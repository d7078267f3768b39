//! An input as a list of steps.
//!
//! Steps are separated, not counted, so that a mutation can lengthen one and leave the rest whole.

const SEPARATOR: [u8; 2] = *b"\xf5\xaf";
/// Later ones are ignored, so that every input is quick.
const MOST_STEPS: usize = 128;

/// What `kind` and `detail` mean is up to the target.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub kind: u8,
    pub detail: u8,
    pub body: &'a [u8],
}

pub fn steps(input: &[u8]) -> impl Iterator<Item = Step<'_>> {
    let mut rest = Some(input);
    let pieces = std::iter::from_fn(move || {
        let bytes = rest?;
        let end = bytes.array_windows().position(|pair| *pair == SEPARATOR);
        rest = end.map(|end| &bytes[end + SEPARATOR.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    });
    pieces.take(MOST_STEPS).filter_map(|piece| {
        let (&[kind, detail], body) = piece.split_first_chunk()?;
        Some(Step { kind, detail, body })
    })
}

/// A step as bytes. An input is any number of them in a row.
pub fn step(kind: u8, detail: u8, body: &[u8]) -> Vec<u8> {
    [&[kind, detail], body, &SEPARATOR].concat()
}
