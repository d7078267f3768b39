//! The README and the docs against the product: their sessions, their links and their options.

#[path = "../../../host/cli/tests/launcher/scratch.rs"]
mod scratch;
#[path = "../../../host/cli/tests/launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{command, outcome};

const PROGRAMS: &str = env!("CARGO_BIN_EXE_hydrant-manual");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn hydrant() -> PathBuf {
    let path = Path::new(PROGRAMS).with_file_name("hydrant");
    assert!(path.is_file(), "{} is missing: run `cargo build -p hydrant-cli`", path.display());
    path
}

/// Each page's path and text, the README first.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|it| it.unwrap().path());
    let paths = [Path::new(ROOT).join("README.md")].into_iter().chain(docs);
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// A line of a session, with the page's `program` in place of the reader's.
fn typed(line: &str, program: &str) -> Command {
    let mut command = command("env");
    for word in line.split_whitespace() {
        match word {
            "hydrant" => command.arg(hydrant()),
            "target/release/first-job" => command.args([PROGRAMS, program]),
            _ => command.arg(word),
        };
    }
    command
}

/// Runs every `console` block with the Rust block before it. Ranks print in any order.
fn replay(page: &str, path: &str) {
    let text = fs::read_to_string(Path::new(ROOT).join(path)).unwrap();
    assert!(text.contains("```rust\n"), "{path} has no program");
    for (index, part) in text.split("```rust\n").skip(1).enumerate() {
        let sessions = part.split("```console\n").skip(1).map(|it| it.split("```").next().unwrap());
        let steps = Vec::from_iter(sessions.flat_map(|session| session.split("$ ").skip(1)));
        assert!(!steps.is_empty(), "program {index} of {path} is never run");
        for step in steps {
            let (line, shown) = step.split_once('\n').unwrap();
            let mut shown = Vec::from_iter(shown.lines());
            shown.sort_unstable();
            let outcome = outcome(&mut typed(line, &format!("{page}_{index}")));
            assert_eq!(outcome.lines(), shown, "{line}");
        }
    }
}

#[test]
fn the_readme_prints_what_it_shows() {
    replay("readme", "README.md");
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    replay("tutorial", "docs/tutorial.md");
}

#[test]
fn the_excerpts_run() {
    let folder = scratch::Scratch::new();
    let mut clang = command("clang");
    clang.args(["-target", "bpf", "-O2", "-I", &format!("{ROOT}/host/hydrant/include"), "-c"]);
    clang.arg(concat!(env!("OUT_DIR"), "/ticket.c")).current_dir(&*folder);
    assert_eq!(outcome(&mut clang).lines(), [""; 0]);
    for (page, ranks) in [("collectives", 3), ("failures", 2), ("guests", 1), ("handlers", 2)] {
        let mut job = typed(&format!("hydrant run -n {ranks} -- target/release/first-job"), page);
        assert_eq!(outcome(job.current_dir(&*folder)).lines(), [""; 0], "{page}");
    }
}

/// What is outside its blocks of code.
fn prose(text: &str) -> String {
    text.split("```").step_by(2).collect()
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&it| it.is_alphanumeric() || it == '-' || it == '_').collect()
}

#[test]
fn every_link_leads_somewhere() {
    let (mut count, mut broken) = (0, Vec::new());
    for (page, text) in pages() {
        let prose = prose(&text);
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                let text = self::prose(&fs::read_to_string(&target).unwrap());
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            if !target.exists() || !(section.is_empty() || has_section()) {
                broken.push(format!("{}: {link}", page.display()));
            }
            count += 1;
        }
    }
    assert!(count > 0 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_option_and_variable_is_documented() {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split(|it: char| !it.is_alphanumeric() && it != '-' && it != '_')
    }
    let help = |arguments: &[&str]| {
        let outcome = outcome(command(hydrant()).args(arguments).arg("--help"));
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        String::from_utf8(outcome.stdout).unwrap()
    };
    let overview = help(&[]);
    let listed = overview.lines().skip_while(|&it| it != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|&it| it != "help");
    let helps = String::from_iter(names.map(|name| help(&[name])));
    assert!(helps.contains("HYDRANT_LINK"), "{helps}");

    let manual = String::from_iter(pages().into_iter().map(|(_, text)| text));
    let settings = words(&helps).filter(|it| it.starts_with("--") || it.starts_with("HYDRANT_"));
    let missing = Vec::from_iter(settings.filter(|&it| words(&manual).all(|word| word != it)));
    assert!(missing.is_empty(), "{missing:?}");
}
