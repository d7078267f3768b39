//! The script `gaspi_run`, in a folder beside `hydrant`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::HYDRANT;
use crate::scratch::Scratch;
use crate::support::{Outcome, command, outcome};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../gaspi/bin/gaspi_run");

struct Installed(Scratch);

impl Installed {
    fn new() -> Self {
        let installed = Self(Scratch::new());
        fs::create_dir(installed.0.join("bin")).unwrap();
        // A file that this process had written could still be open in another test's child.
        outcome(command("cp").arg(SCRIPT).arg(installed.0.join("bin"))).lines();
        symlink(HYDRANT, installed.0.join("bin/hydrant")).unwrap();
        symlink("bin/gaspi_run", installed.0.join("gaspi_run")).unwrap();
        installed
    }

    /// Puts a program that prints its arguments in `bin`.
    fn mock(&self, name: &str) {
        let text = format!("#!/bin/sh\necho {name} \"$@\"");
        let mut write = command("sh");
        write.args(["-c", r#"rm -f "$1"; printf %s "$0" >"$1"; chmod +x "$1""#, &text]);
        outcome(write.arg(self.0.join("bin").join(name))).lines();
    }

    fn command(&self, options: &str) -> Command {
        let mut command = command(self.0.join("gaspi_run"));
        let path = format!("{}/bin:{}", self.0.display(), std::env::var("PATH").unwrap());
        command.current_dir(&*self.0).env("PATH", path).args(options.split_whitespace());
        command
    }

    fn run(&self, options: &str) -> Outcome {
        outcome(&mut self.command(options))
    }

    fn sh(&self, options: &str, script: &str) -> Outcome {
        outcome(self.command(options).args(["sh", "-c", script]))
    }
}

#[test]
fn ranks_come_from_n_or_a_machine_file() {
    let it = Installed::new();
    fs::write(it.0.join("-hosts"), "\u{feff}localhost:2\r\n127.0.0.1").unwrap();
    let script = "echo $GASPI_RANK $GASPI_SOCKET $GASPI_NRANKS";
    for options in ["-n 2", "-n2 -p", "--nodes 2 --ping --", "--machinefile=-hosts --nodes=2"] {
        assert_eq!(it.sh(options, script).lines(), ["0 0 2", "1 1 2"], "{options}");
    }
    assert_eq!(it.sh("-m -hosts", script).lines(), ["0 0 3", "1 1 3", "2 2 3"]);
    it.sh("-m -hosts -n 1", r#"cd / && test -f "$GASPI_MFILE""#).lines();
    it.run("--machinefile -hosts -n 4 true").assert_failed(2, "-n asks for 4 slots");
    fs::write(it.0.join("far"), "localhost\nother invalid\n").unwrap();
    it.run("-m far true").assert_failed(2, "far, line 2: expected `:N`");
}

#[test]
fn every_rank_gets_the_arguments_environment_and_directory() {
    let it = Installed::new();
    let mut command = it.command("-n 2 printf [%s]");
    command.args(["a b", "", "*", "$(true)", "-n", "'\"", "\n"]);
    let whole = "[a b][][*][$(true)][-n]['\"][";
    assert_eq!(outcome(&mut command).lines().iter().filter(|&&line| line == whole).count(), 2);

    let mut command = it.command("-n 2 printenv file rank odd-name");
    command.envs([("file", "1"), ("rank", "2"), ("odd-name", "3")]);
    assert_eq!(outcome(&mut command).lines(), ["1", "1", "2", "2", "3", "3"]);
    assert_eq!(it.run("-n 2 ls gaspi_run").lines(), ["gaspi_run"; 2]);
}

#[test]
fn rank_0_can_have_another_program_or_a_debugger() {
    let it = Installed::new();
    ["master", "worker", "gdb"].into_iter().for_each(|name| it.mock(name));
    assert_eq!(it.run("-n 2 -b master worker x y").lines(), ["master x y", "worker x y"]);
    assert_eq!(it.run("-n 2 -d worker x").lines(), ["gdb -q --args worker x", "worker x"]);
    let both = it.run("-n 2 --debug --binary master worker");
    assert_eq!(both.lines(), ["gdb -q --args master", "worker"]);
}

#[test]
fn numa_keeps_each_rank_to_one_socket() {
    let script = r#"
        list=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , ' ')
        sockets=$(for range in $list; do for cpu in $(seq ${range%-*} ${range#*-}); do
            cat /sys/devices/system/cpu/cpu$cpu/topology/physical_package_id
        done; done | sort -u | wc -l)
        echo $sockets $GASPI_SET_NUMA_SOCKET"#;
    assert_eq!(Installed::new().sh("-n 3 -N", script).lines(), ["1 1"; 3]);
}

#[test]
fn the_job_is_told_to_outlive_a_rank_and_gives_its_status() {
    let it = Installed::new();
    assert_eq!(it.sh("-n 1", "exit 7").status, Some(7));
    it.mock("hydrant");
    let said = String::from_utf8(it.run("-n 2 true").stdout).unwrap();
    assert!(said.starts_with("hydrant run --on-failure continue --ranks=2 -- "), "{said}");
}

#[test]
fn it_can_be_given_to_sh() {
    let script = Installed::new();
    let mut command = command("sh");
    command.arg(script.0.join("gaspi_run")).args(["-n", "1", "echo", "yes"]);
    assert_eq!(outcome(&mut command).lines(), ["yes"]);
}

#[test]
fn mistakes_are_explained() {
    let it = Installed::new();
    assert!(it.run("--help").lines().iter().any(|line| line.contains("--machinefile")));
    fs::write(it.0.join("text"), "").unwrap();
    for (options, status, text) in [
        ("", 2, "there is no program"),
        ("true", 2, "give -m FILE or -n N"),
        ("-n", 2, "-n needs a value"),
        ("--machinefile= true", 2, "--machinefile needs a value"),
        ("-x true", 2, "there is no option -x"),
        ("-n two true", 2, "'two'"),
        ("-n 2 ./missing", 127, "`./missing`: it was not found"),
        ("-n 2 -b ./missing true", 127, "`./missing`: it was not found"),
        ("-n 2 ./text", 126, "not an executable"),
    ] {
        let outcome = it.run(options);
        assert!(outcome.stderr.contains(text), "{options}: {}", outcome.stderr);
        assert_eq!(outcome.status, Some(status), "{options}");
    }
}
