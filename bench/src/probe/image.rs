//! The size of the stock firmware, from the marks that its linker script leaves.

use std::{fs, io};

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use super::Probe;
use crate::Result;
use crate::child::Unavailable;
use crate::programs::Programs;
use crate::unit::Unit;

pub const IMAGE: Probe = Probe { name: "image", unit: Unit::Bytes, run: |_| Ok(sizes()?[0]) };
pub const RAM: Probe = Probe { name: "image-ram", unit: Unit::Bytes, run: |_| Ok(sizes()?[1]) };
pub(super) const ALL: &[Probe] = &[IMAGE, RAM];

/// The bytes that are loaded, and those with the stack and every table.
fn sizes() -> Result<[f64; 2]> {
    // Where `hydrant` looks for it.
    let path = Programs::find()?.launcher.canonicalize()?;
    let path = path.with_file_name("../lib/hydrant/hydrant-card");
    let shown = path.display();
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Unavailable("there is no image; `make firmware` builds it".into()).into());
        }
        read => read.map_err(|error| format!("cannot read {shown}: {error}"))?,
    };
    Ok(measure(&bytes).ok_or_else(|| format!("{shown} is not Hydrant's firmware"))?)
}

fn measure(bytes: &[u8]) -> Option<[f64; 2]> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
    let address = |mark| Some(file.symbol_by_name(mark)?.address());
    let up_to = |mark| address(mark)?.checked_sub(address("card_start")?);
    let data = file.section_by_name(".data").map_or(0, |it| it.size());
    Some([up_to("card_data_image")?.checked_add(data)? as f64, up_to("card_end")? as f64])
}
