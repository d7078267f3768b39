//! `hydrant run --hostfile`.

use std::fs;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::HYDRANT;
use crate::scratch::Scratch;
use crate::support::{Outcome, command, outcome};

fn run_file(path: &Path, options: &[&str]) -> Outcome {
    let mut command = command(HYDRANT);
    command.args(["run", "--remote-shell", "false", "--hostfile"]).arg(path).args(options);
    outcome(command.args(["--", "printenv", "HYDRANT_RANKS"]))
}

fn run(text: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    let folder = Scratch::new();
    fs::write(folder.join("hosts"), text).unwrap();
    run_file(&folder.join("hosts"), options)
}

#[test]
fn files_are_read_as_people_write_them() {
    let files: [&[u8]; _] = [
        b"localhost\nlocalhost\nlocalhost\n",
        b"\xef\xbb\xbflocalhost\r\n\r\n127.0.0.1\r\n\xef\xbb\xbf::1",
        b"localhost\rlocalhost:2\r",
        b"# caf\xe9\n \t\n\t LocalHost. \tslots=2 # two\n127.8.9.10#one\n",
        b"localhost\xc2\xa0Slots = 3",
        b"localhost : 2\n[::1]\n",
        b"[::1]:2\n::ffff:127.0.0.1 slots=1\n",
        b"127.0.0.1:1\nlocalhost\n127.0.0.1\n",
    ];
    for file in files {
        assert_eq!(run(file, &[]).lines(), ["3"; 3], "{}", file.escape_ascii());
    }
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide = Vec::from_iter("\u{feff}localhost:2\r\n".encode_utf16().flat_map(order));
        assert_eq!(run(wide, &[]).lines(), ["2"; 2]);
    }
}

#[test]
fn the_machines_own_name_and_addresses_are_local() {
    let mut text = nix::unistd::gethostname().unwrap().into_string().unwrap();
    for interface in nix::ifaddrs::getifaddrs().unwrap() {
        let Some(address) = interface.address else { continue };
        if let Some(v4) = address.as_sockaddr_in() {
            text += &format!("\n{}", v4.ip());
        } else if let Some(v6) = address.as_sockaddr_in6() {
            text += &format!("\n{0}\n[{0}%{1}]:2", v6.ip(), interface.interface_name);
        }
    }
    assert_eq!(run(text, &["-n", "1"]).lines(), ["1"]);
}

#[test]
fn n_takes_the_first_slots() {
    assert_eq!(run("localhost:2\n::1 slots=2000", &["-n", "3"]).lines(), ["3"; 3]);
    run("localhost:2", &["-n", "3"]).assert_failed(2, "hosts: -n asks for 3 slots, and it has 2");
    run("localhost:2", &["-n", "0"]).assert_failed(2, "1 to 1024 ranks");
    run("localhost:1024\n::1", &[]).assert_failed(2, "line 2: a job has at most 1024 ranks");
}

#[test]
fn anything_else_is_refused_with_its_line() {
    let long = "a".repeat(64);
    let cases: [(&str, &[&str]); _] = [
        ("is not a host name", &["-n", "--link=udp", "$(true)", "a;b", "a,b", "me@a", "a..b", "é"]),
        ("is not a host name", &["127.1", "010.0.0.1", "1.2.3.256", "[::1", "[a]", "::1%$x", ":4"]),
        ("is not a host name", &["slots=4", "a:1:2", "local\0host", "\x1b[2J"]),
        ("slots, not", &["a:", "a:0", "a:-1", "a:x", "a:65536", "a slots=", "a:2 slots=2"]),
        ("slots, not", &["a slots=2 max_slots=4", "a slots=99999999999999999999", "a:1.5"]),
        ("nothing after a host", &["a b", "a 4", "a max_slots=4", "[::1]4"]),
        ("63 between dots", &[&long]),
    ];
    for (problem, lines) in cases {
        for line in lines {
            let outcome = run(format!("localhost\r\n\r\n{line}\r\n"), &["-n", "1"]);
            outcome.assert_failed(2, "hosts, line 3: ");
            outcome.assert_failed(2, problem);
            assert!(outcome.stdout.is_empty() && !outcome.stderr.contains(['\0', '\x1b']));
        }
    }
}

#[test]
fn other_hosts_go_to_the_remote_shell() {
    for host in ["other.invalid", "192.0.2.1", "2001:db8::1", "::1:4"] {
        let text = format!("localhost\n{host}\n");
        run(&text, &[])
            .assert_failed(1, &format!("on {host}: the remote shell exited with status 1"));
        assert_eq!(run(&text, &["-n", "1"]).lines(), ["1"]);
    }
}

#[test]
fn what_is_no_machine_file_is_refused_at_once() {
    run("", &[]).assert_failed(2, "names no host");
    run("# localhost\n\n", &[]).assert_failed(2, "names no host");
    let full = format!("localhost{}", "\n".repeat((1 << 20) - 9));
    assert_eq!(run(&full, &[]).lines(), ["1"]);
    run(full + "\n", &[]).assert_failed(2, "at most 1048576 bytes");
    assert!(run(format!("a {}", "b".repeat(1 << 19)), &[]).stderr.len() < 1000);

    let folder = Scratch::new();
    let path = folder.join("hosts");
    run_file(&path, &[]).assert_failed(2, "hosts: No such file");
    run_file(&folder, &[]).assert_failed(2, "regular file");
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    run_file(&path, &[]).assert_failed(2, "regular file");
}
