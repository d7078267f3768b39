"""The loom models as a script sees them: their properties, and runs of one at a time."""

import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "tests" / "models"
BUILD = ["test", "-p", "hydrant-loom", "--test", "models", "--no-run"]
FLAGS = "--cfg loom"
# Runs go side by side, as a model has one thread of the system's.
JOBS = 2


@dataclass(frozen=True)
class Run:
    """`failure` is what a model said as it failed. A run that ended otherwise has `trouble`."""

    output: str = ""
    failure: str | None = None
    trouble: str | None = None


def names(executable: str) -> list[str]:
    listing = subprocess.check_output([executable, "--list"], text=True)
    return re.findall(r"^(\S+): test$", listing, re.MULTILINE)


def property_of(name: str) -> str | None:
    """The first paragraph of a model's comment."""
    module, function = name.split("::")
    source = (SOURCES / f"{module}.rs").read_text()
    found = re.search(rf"((?:^///.*\n)+)#\[test\]\nfn {function}\(", source, re.MULTILINE)
    return found and " ".join(found[1].split("///\n")[0].replace("///", "").split())


def run(executable: str, name: str, env: dict[str, str], seconds: int) -> Run:
    """Each has a process of its own, as loom aborts on some failures.

    The limit is of processor time, so a busy machine does not reach it.
    """
    limited = f'ulimit -c 0; ulimit -t {seconds}; exec "$@"'
    command = ["sh", "-c", limited, "sh", executable, "--exact", name, "--nocapture"]
    ended = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    output = ended.stdout + ended.stderr
    if ended.returncode == 0:
        return Run(output)
    if panic := re.search(r"panicked at .*\n+(.*)", ended.stderr):
        return Run(output, failure=panic[1])
    if ended.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
        return Run(output, trouble=f"it was killed, or used up its {seconds} s")
    return Run(output, trouble=f"it ended with status {ended.returncode}")
