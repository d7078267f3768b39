"""A copy of the project with mistakes in its core, each behind a switch.

One build then serves for all of them, and what ships is never touched. A mistake is on while the
variable MUTANT holds its number.
"""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
CORE = Path("core-nostd/src")

SWITCH = """
#[cfg(not(any(test, loom)))]
extern crate std;

#[inline]
fn mutant(number: usize) -> bool {
    static CHOSEN: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
    *CHOSEN.get_or_init(|| std::env::var("MUTANT").ok()?.parse().ok()) == Some(number)
}
"""


def switched(number: int, wrong: str, right: str) -> str:
    """A Rust expression that is `wrong` while that mistake is on."""
    return f"(if crate::mutant({number}) {{ {wrong} }} else {{ {right} }})"


def environment(number: int | None) -> dict[str, str]:
    """For a run with that mistake, or with none."""
    return dict(os.environ, MUTANT="" if number is None else str(number), RUST_BACKTRACE="0")


def sources(folder: Path) -> list[Path]:
    """The project's files in `folder`, named from its root."""
    found: list[Path] = []
    for entry in folder.iterdir():
        if entry.is_file():
            found.append(entry.relative_to(ROOT))
        elif entry.is_dir() and entry.name not in (".git", "target") and entry != TARGET:
            found += sources(entry)
    return found


def build(name: str, changed: dict[Path, str], arguments: list[str], flags: str = "") -> str:
    """Runs cargo in a copy with those files changed, and gives the executable that it makes."""
    home = TARGET / "mutants" / name
    library = CORE / "lib.rs"
    changed = changed | {library: changed.get(library, (ROOT / library).read_text()) + SWITCH}
    wanted = {home / "tree" / path: path for path in sources(ROOT)}
    for stale in (it for it in home.glob("tree/**/*") if it.is_file() and it not in wanted):
        stale.unlink()
    for copy, path in wanted.items():
        content = changed[path].encode() if path in changed else (ROOT / path).read_bytes()
        # cargo rebuilds whatever has been written.
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    env = dict(os.environ, RUSTFLAGS=f"-Awarnings {flags}", CARGO_TARGET_DIR=str(home / "target"))
    command = ["cargo", *arguments, "-q", "--message-format", "json-render-diagnostics"]
    output = subprocess.check_output(command, cwd=home / "tree", env=env, text=True)
    return next(filter(None, (json.loads(line).get("executable") for line in output.splitlines())))
