//! Sound programs, and object files as clang lays them out.

use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHT_PROGBITS, SHT_REL, SHT_STRTAB, SHT_SYMTAB};
use zerocopy::IntoBytes;

use super::{FUNCTION, NOTICE, WRITABLE};

const EXIT: [u8; 8] = op(0x95, 0, 0, 0, 0);
/// Where `struct hydrant_call` has these pointers.
const PAYLOAD: i16 = 80;
const SEGMENTS: [i16; 2] = [96, 112];
const R_BPF_64_ABS64: u32 = 2;

const fn op(opcode: u8, target: u8, source: u8, offset: i16, immediate: i32) -> [u8; 8] {
    let ([a, b], [c, d, e, f]) = (offset.to_le_bytes(), immediate.to_le_bytes());
    [opcode, source << 4 | target, a, b, c, d, e, f]
}

fn set(register: u8, value: i32) -> [u8; 8] {
    op(0xb7, register, 0, 0, value)
}

fn load(target: u8, source: u8, offset: i16) -> [u8; 8] {
    op(0x79, target, source, offset, 0)
}

fn helper(number: i32) -> [u8; 8] {
    op(0x85, 0, 0, 0, number)
}

/// The first adds to its segment and replies.
pub fn programs() -> Vec<Vec<u8>> {
    let (segment, last) = (load(1, 1, SEGMENTS[0]), WRITABLE.len() as i16 - 8);
    let bodies: [&[[u8; 8]]; 8] = [
        &[segment, set(2, 8), op(0xdb, 1, 2, 0, 1), set(2, 8), helper(1)],
        &[segment, op(0x7a, 1, 0, last, 9), op(0xdb, 1, 2, 0, 0xf1), op(0xc3, 1, 2, 4, 0xe1)],
        &[load(2, 1, PAYLOAD), segment, op(0x07, 1, 0, 0, 300), set(3, 300), helper(4)],
        &[load(1, 1, SEGMENTS[1]), op(0x91, 2, 1, 63, 0), set(2, 64), helper(1)],
        &[set(1, NOTICE as i32), set(2, 1), helper(2), helper(3)],
        &[set(2, 9), op(0x7b, 10, 2, -8, 0), op(0x17, 2, 0, 0, 1), op(0x55, 2, 0, -3, 0)],
        &[op(0x85, 0, 1, 0, 1), EXIT, op(0x62, 10, 0, -512, 1), op(0xdc, 1, 0, 0, 32)],
        &[op(0x18, 2, 0, 0, -1), op(0, 0, 0, 0, 1), op(0x3f, 2, 1, 1, 0), op(0x94, 2, 0, 0, 3)],
    ];
    bodies.map(|body| [body, &[set(0, 0), EXIT]].concat().concat()).into()
}

struct Section<'a> {
    name: &'a str,
    kind: u32,
    flags: u32,
    /// The section that a table's entries are for, or its first global symbol.
    info: u32,
    bytes: &'a [u8],
}

const NAMES: &str = "\0handler\0.strtab\0.symtab\0.text\0.rodata\0hydrant_version\0.rel\0";

fn name(name: &str) -> u32 {
    NAMES.find(name).expect("it is listed") as u32
}

/// The first section has the names, and the second the symbols.
fn elf_file(sections: &[Section]) -> Vec<u8> {
    const HEADER: usize = 64;
    let (mut contents, mut table) = (Vec::new(), vec![0; HEADER]);
    for section in sections {
        let (link, entry) = match section.kind {
            SHT_SYMTAB => (1, 24),
            SHT_REL => (2, 16),
            _ => (0, 0),
        };
        let (at, len) = ((HEADER + contents.len()) as u64, section.bytes.len() as u64);
        table.extend([name(section.name), section.kind].as_bytes());
        table.extend([section.flags.into(), 0, at, len].as_bytes());
        table.extend([[link, section.info], [8, 0], [entry, 0]].as_bytes());
        contents.extend(section.bytes);
        contents.resize(contents.len().next_multiple_of(8), 0);
    }
    let header = [
        &b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0"[..],
        [elf::ET_REL, elf::EM_BPF, 1, 0].as_bytes(),
        [0, 0, (HEADER + contents.len()) as u64].as_bytes(),
        [0, 0, HEADER as u16, 0, 0, HEADER as u16, sections.len() as u16 + 1, 1].as_bytes(),
    ]
    .concat();
    [header, contents, table].concat()
}

/// Its handler follows a pointer among its constants, and then calls `program`.
fn object(program: &[u8]) -> Vec<u8> {
    let start =
        [op(0x18, 2, 0, 0, 0), [0; 8], load(2, 2, 0), load(2, 2, 0), op(0x85, 0, 1, 0, -1), EXIT];
    let text = [start.as_flattened(), program].concat();
    let symbol = |name: u32, info: u8, section: u64, value: u64| {
        [u64::from(name) | u64::from(info) << 32 | section << 48, value, 0]
    };
    let symbols = [
        [0; 3],
        symbol(0, elf::STT_SECTION, 4, 0),
        symbol(0, elf::STT_FUNC, 3, size_of_val(&start) as u64),
        symbol(name(FUNCTION), elf::STB_GLOBAL << 4 | elf::STT_FUNC, 3, 0),
    ];
    let in_text = [[0, 0, elf::R_BPF_64_64, 1], [32, 0, elf::R_BPF_64_32, 2]];
    let section = |name, kind, flags, info, bytes| Section { name, kind, flags, info, bytes };
    elf_file(&[
        section(".strtab", SHT_STRTAB, 0, 0, NAMES.as_bytes()),
        section(".symtab", SHT_SYMTAB, 0, 3, symbols.as_bytes()),
        section(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 0, &text),
        section(".rodata", SHT_PROGBITS, SHF_ALLOC, 0, [8_u64, 42].as_bytes()),
        section("hydrant_version", SHT_PROGBITS, SHF_ALLOC, 0, 1_u32.as_bytes()),
        section(".rel", SHT_REL, 0, 3, in_text.as_bytes()),
        section(".rel", SHT_REL, 0, 4, [0, 0, R_BPF_64_ABS64, 1].as_bytes()),
    ])
}

pub fn seeds() -> Vec<Vec<u8>> {
    programs().into_iter().flat_map(|program| [object(&program), program]).collect()
}
