//! Compiles what Rust cannot say: weak symbols, functions with variable arguments, a destructor.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// The headers whose functions have a `pgaspi_` twin.
const HEADERS: [&str; 2] = ["include/GASPI.h", "include/GASPI_Ext.h"];
const SOURCES: [&str; 2] = ["src/printf.c", "src/exit.c"];

/// A weak `gaspi_X` that calls `pgaspi_X`, if `statement` declares one with fixed arguments.
fn forwarder(statement: &str) -> Option<String> {
    let (head, parameters) = statement.strip_suffix(')')?.split_once('(')?;
    let head = head.lines().last()?;
    let (kind, name) = head.split_once(' ').filter(|_| !parameters.contains("..."))?;
    let names = parameters.split(',').filter_map(|it| it.rsplit([' ', '*']).next());
    let arguments = Vec::from_iter(names.filter(|&it| it != "void")).join(", ");
    let verb = if kind == "void" { "" } else { "return " };
    Some(format!("__attribute__((weak)) {head}({parameters}) {{ {verb}p{name}({arguments}); }}"))
}

fn main() {
    let mut source = String::from("#include <PGASPI.h>\n");
    for header in HEADERS {
        let text = fs::read_to_string(header).expect("the header is in the crate");
        let code: String =
            text.split("/*").map(|it| it.split_once("*/").map_or(it, |it| it.1)).collect();
        code.split(';').filter_map(forwarder).for_each(|it| writeln!(source, "{it}").unwrap());
    }
    let names = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("names.c");
    fs::write(&names, source).expect("the build directory is writable");
    cc::Build::new().include("include").file(names).files(SOURCES).compile("gaspi_names");
    println!("cargo::rerun-if-changed=include");
    SOURCES.iter().for_each(|it| println!("cargo::rerun-if-changed={it}"));
}
