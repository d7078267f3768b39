//! Builds the two shims as shared objects for the crate to embed, or records why it could not.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const CHOICE: &str = "BUILD_WITH_DPDK";
const SOURCES: [&str; 6] =
    ["shim/device.c", "shim/eal.c", "shim/kernel.c", "shim/memory.c", "shim/pool.c", "shim/port.c"];
/// Nothing refers to a driver by name: it registers itself when loaded.
/// A new mempool starts out with the ring driver, so it has to be there.
const DRIVERS: [&str; 3] = ["rte_net_memif", "rte_bus_vdev", "rte_mempool_ring"];
/// What the EAL may need from the system, depending on how DPDK was configured.
const SYSTEM_LIBRARIES: [&str; 5] = ["-lnuma", "-lbsd", "-latomic", "-lm", "-ldl"];

fn main() {
    println!("cargo::rerun-if-changed=shim");
    for name in [CHOICE, "PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let (lean, full) = (out.join("lean.so"), out.join("full.so"));
    let choice = env::var(CHOICE).unwrap_or_default();
    let cflags = match choice.as_str() {
        "" | "shared" => find_dpdk(),
        "no" => Err(format!("{CHOICE}=no was set")),
        other => panic!("{CHOICE} may be `shared` or `no`, not `{other}`"),
    };
    let shared = cflags.clone().and_then(|cflags| compile(&full, &cflags, &shared_flags()?));
    let outcome = cflags.and_then(|cflags| {
        if choice.is_empty() {
            match archive_flags().and_then(|libs| compile(&lean, &cflags, &libs)) {
                Ok(()) => return Ok(()),
                Err(why) => warn(&format!("using DPDK's shared libraries, since {why}")),
            }
        }
        shared.clone()?;
        fs::copy(&full, &lean).map(drop).map_err(|error| error.to_string())
    });
    match (&outcome, &shared) {
        (Err(why), _) => warn(&format!("the dpdk link will be unavailable: {why}")),
        (_, Err(why)) => warn(&format!("the dpdk link will have only memif and af_packet: {why}")),
        _ => {}
    }
    record(&lean, outcome);
    record(&full, shared);
}

/// Leaves an empty shim where there is none, and the reason beside it.
fn record(shim: &Path, outcome: Result<(), String>) {
    if outcome.is_err() {
        fs::write(shim, []).expect("OUT_DIR is writable");
    }
    let reason = outcome.err().unwrap_or_default();
    fs::write(shim.with_extension("txt"), reason).expect("OUT_DIR is writable");
}

/// Returns the compiler's flags.
fn find_dpdk() -> Result<Vec<String>, String> {
    let cflags = pkg_config(&["--cflags", "libdpdk"]).map_err(|_| {
        watch_for_install();
        "pkg-config did not find libdpdk"
    })?;
    // An upgrade replaces the headers, which changes their directories.
    let includes = cflags.iter().filter_map(|flag| flag.strip_prefix("-I"));
    includes.filter(|dir| dir.contains("dpdk")).for_each(watch);
    Ok(cflags)
}

/// Whether DPDK was built with a library.
fn has(file: &str) -> bool {
    let dir = pkg_config(&["--variable=libdir", "libdpdk"]).unwrap_or_default();
    dir.iter().any(|dir| Path::new(dir).join(file).exists())
}

fn shared_flags() -> Result<Vec<String>, String> {
    let mut flags = pkg_config(&["--libs", "libdpdk"])?;
    flags.push("-Wl,--no-as-needed".into());
    flags.extend(DRIVERS.map(|driver| format!("-l{driver}")));
    if has("librte_net_af_xdp.so") {
        flags.extend(["-DWRAP_XSK", "-lrte_net_af_xdp", "-ldl"].map(String::from));
    }
    Ok(flags)
}

/// Links only memif and af_packet. A shared EAL loads every installed driver, and has no way not to.
fn archive_flags() -> Result<Vec<String>, String> {
    let all = pkg_config(&["--static", "--libs", "libdpdk"])?;
    let starting = |prefix| all.iter().filter(move |f| f.starts_with(prefix)).cloned();
    let mut flags: Vec<String> = starting("-L").collect();
    flags.push("-DWRAP_LIBC".into());
    flags.push("-Wl,--wrap=mkdir,--wrap=nanosleep,--wrap=setsockopt,--whole-archive".into());
    flags.extend(DRIVERS.map(|driver| format!("-l:lib{driver}.a")));
    flags.extend(starting("-l:librte_net_af_packet.a"));
    flags.push("-Wl,--no-whole-archive,--start-group".into());
    flags.extend(starting("-l:librte_"));
    flags.push("-Wl,--end-group,--exclude-libs=ALL,--gc-sections,--as-needed".into());
    flags.extend(SYSTEM_LIBRARIES.iter().flat_map(|l| starting(l).find(|f| f == l)));
    Ok(flags)
}

fn compile(shim: &Path, cflags: &[String], libs: &[String]) -> Result<(), String> {
    let compiler = cc::Build::new().opt_level(3).debug(false).try_get_compiler();
    let mut command = compiler.map_err(|error| error.to_string())?.to_command();
    command.args(["-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]);
    command.args(["-shared", "-fPIC", "-fvisibility=hidden", "-pthread"]);
    let x86 = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64");
    for flag in cflags {
        if let Some(dir) = flag.strip_prefix("-I") {
            command.args(["-isystem", dir]);
        } else if !flag.ends_with("=native") {
            command.arg(flag);
        } else if x86 {
            // The least that DPDK's headers compile with.
            command.arg("-msse4.2");
        }
    }
    command.args(SOURCES).args(libs);
    command.args(["-Wl,-z,defs,--strip-debug", "-o"]).arg(shim);
    run(&mut command).map(drop)
}

fn pkg_config(args: &[&str]) -> Result<Vec<String>, String> {
    let program = env::var_os("PKG_CONFIG").unwrap_or("pkg-config".into());
    let output = run(Command::new(program).args(args))?;
    Ok(output.split_whitespace().map(String::from).collect())
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output();
    let program = command.get_program().display();
    let output = output.map_err(|error| format!("{program} did not start: {error}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(format!("{program} failed: {}", complaint.trim()))
}

/// Watches the places where `libdpdk.pc`, or pkg-config itself, may turn up.
fn watch_for_install() {
    let Ok(built_in) = pkg_config(&["--variable=pc_path", "pkg-config"]) else {
        // Cargo takes a missing file as changed, so this looks again at every build.
        return println!("cargo::rerun-if-changed=pkg-config-is-missing");
    };
    let chosen = ["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"].map(env::var);
    for list in chosen.into_iter().flatten().chain(built_in) {
        for dir in env::split_paths(&list) {
            // An install may have to create the directory. Going higher would watch too much.
            let mut nearest = dir.ancestors().take(3).filter(|dir| dir.is_dir());
            let small = |found: &&Path| *found == dir || found.starts_with("/usr/local/lib");
            if let Some(found) = nearest.next().filter(small) {
                watch(found);
            }
        }
    }
}

fn watch(dir: impl AsRef<Path>) {
    if dir.as_ref().is_dir() {
        println!("cargo::rerun-if-changed={}", dir.as_ref().display());
    }
}

fn warn(message: &str) {
    for line in message.lines() {
        println!("cargo::warning={line}");
    }
}
