//! The file that a card runs.

use std::fs;
use std::path::PathBuf;

use object::read::elf::ElfFile64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol};

const STOCK: &str = "hydrant-card";
/// Every image has this section, which holds its identity.
const MARK: &str = ".hydrant";
/// An image is mostly debugging information. Nothing larger is read.
const LARGEST: u64 = 256 << 20;

pub(super) struct Image {
    pub path: PathBuf,
    bytes: Vec<u8>,
}

/// The file of this name that was installed or built with this program.
pub(super) fn installed(name: &str) -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    Some(program.ancestors().nth(2)?.join("lib/hydrant").join(name)).filter(|path| path.is_file())
}

impl Image {
    /// The one `named`, or else the stock one.
    pub fn open(named: Option<&str>) -> Result<Self, String> {
        let path = named.map(PathBuf::from).or_else(|| installed(STOCK)).ok_or(format!(
            "there is no ../lib/hydrant/{STOCK} beside `hydrant`; `make install-firmware` installs \
             it, `make firmware` builds it in a clone, and `--firmware IMAGE` names another"
        ))?;
        let unreadable = |error: std::io::Error| format!("cannot read {path:?}: {error}");
        let status = fs::metadata(&path).map_err(unreadable)?;
        let is_plausible = status.is_file() && status.len() <= LARGEST;
        let bytes = if is_plausible { fs::read(&path).map_err(unreadable)? } else { Vec::new() };
        let image = Self { path, bytes };
        let is_ours = |file: ElfFile64<LittleEndian>| {
            file.architecture() == Architecture::Riscv64
                && file.section_by_name(MARK).is_some_and(|it| it.size() > 0)
        };
        match image.parse().is_some_and(is_ours) {
            true => Ok(image),
            false => Err(format!("{:?} is not Hydrant's firmware for RISC-V", image.path)),
        }
    }

    fn parse(&self) -> Option<ElfFile64<'_, LittleEndian>> {
        ElfFile64::parse(&self.bytes[..]).ok()
    }

    /// Where an instruction is, as the end of a sentence.
    pub fn place(&self, address: u64) -> String {
        let function = self.parse().and_then(|file| {
            let symbol =
                file.symbols().find(|it| address.wrapping_sub(it.address()) < it.size())?;
            Some(format!(" in {:#}", rustc_demangle::demangle(symbol.name().ok()?)))
        });
        format!(", at {address:#x}{}", function.unwrap_or_default())
    }
}
