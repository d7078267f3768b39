//! libFuzzer over the target that `FUZZ_TARGET` names. `verif/fuzz/run` builds and starts it.
//!
//! If `FUZZ_SEEDS` names a folder, the target's seeds are written there first.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use hydrant_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|it| it.name == name).expect("FUZZ_TARGET names a target")
});

fn write_seeds() {
    let Some(folder) = env::var_os("FUZZ_SEEDS") else { return };
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        let path = Path::new(&folder).join(format!("seed-{number}"));
        fs::write(path, seed).expect("FUZZ_SEEDS names a folder that can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));
