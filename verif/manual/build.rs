//! Takes the Rust out of the manual: a module for each whole program, and a file for each excerpt.

use std::path::{Path, PathBuf};
use std::{env, fs};

const PROGRAMS: [(&str, &str); 2] = [("readme", "README.md"), ("tutorial", "docs/tutorial.md")];
/// The pages whose first block `src/excerpts.rs` includes.
const EXCERPTS: [&str; 4] = ["collectives", "failures", "guests", "handlers"];

fn blocks(page: &str, language: &str) -> Vec<String> {
    println!("cargo::rerun-if-changed=../../{page}");
    let text = fs::read_to_string(Path::new("../..").join(page)).expect("the page exists");
    let code = |rest: &str| rest.split_once("```").expect("the block ends").0.to_owned();
    text.split(&format!("```{language}\n")).skip(1).map(code).collect()
}

fn write(name: &str, text: &str) {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join(name), text).expect("OUT_DIR is writable");
}

fn main() {
    let (mut modules, mut table) = (String::new(), String::new());
    for (page, path) in PROGRAMS {
        for (index, code) in blocks(path, "rust").iter().enumerate() {
            let name = format!("{page}_{index}");
            modules += &format!("mod {name} {{\n{code}\npub const MAIN: super::Main = main;\n}}\n");
            table += &format!("({name:?}, {name}::MAIN), ");
        }
    }
    write("programs.rs", &format!("{modules}const PROGRAMS: &[(&str, Main)] = &[{table}];\n"));
    for page in EXCERPTS {
        let code = &blocks(&format!("docs/{page}.md"), "rust")[0];
        write(&format!("{page}.rs"), &format!("{{\n{code}}}"));
    }
    write("ticket.c", &blocks("docs/handlers.md", "c")[0]);
}
