//! Hosts `n0` to `n3`, at 192.0.2.10 and on. They last as long as the processes that hold them,
//! which end with this one.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, getgid, getuid, kill_process};

use crate::scratch::Scratch;
use crate::support::{self, Job, Outcome};

pub const HYDRANT: &str = env!("CARGO_BIN_EXE_hydrant");
pub const HOSTS: usize = 4;
/// Far beyond what any job needs, even on a busy machine.
pub const LIMIT: Duration = Duration::from_secs(90);
pub const PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
const HOLD: [&str; 3] = ["sh", "-c", "echo; exec cat"];

/// Like ssh, it gives the command another folder and environment, and joins its words.
const SHELL: &str = r#"#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
while [ "${1#-}" != "$1" ]; do shift; done
echo "$*" >>"$here/log"
pid=$(cat "$here/$1") && shift && cd / &&
    exec nsenter -t "$pid" -n -u env -i PATH="$PATH" HOME="$here" sh -c "$*"
"#;

pub struct Cluster {
    daemons: Vec<Job>,
    hosts: Vec<Job>,
    switch: Job,
    pub folder: Scratch,
}

pub fn this_program() -> PathBuf {
    std::env::current_exe().unwrap()
}

pub fn address(host: usize) -> String {
    format!("192.0.2.{}", 10 + host)
}

fn id(holder: &Job) -> String {
    holder.launcher.pid.as_raw_nonzero().to_string()
}

fn hold(command: &mut Command) -> Job {
    let mut holder = Job::start(command.args(HOLD));
    holder.read_until("\n");
    holder
}

fn enter(holder: &Job, program: impl AsRef<OsStr>) -> Command {
    let mut command = support::command("nsenter");
    command.env("PATH", format!("{}:{PATH}", std::env::var("PATH").unwrap_or_default()));
    command.args(["-t", &id(holder), "-n", "-u"]);
    command
        .args((!getuid().is_root()).then_some(["-U", "--preserve-credentials"]).iter().flatten());
    command.arg(program);
    command
}

fn script(holder: &Job, text: &str) -> String {
    let outcome = support::outcome(enter(holder, "sh").args(["-ec", text]));
    assert_eq!(outcome.status, Some(0), "{text}: {}", outcome.stderr);
    String::from_utf8(outcome.stdout).unwrap()
}

impl Cluster {
    pub fn new() -> Self {
        let flags = if getuid().is_root() { "-nu" } else { "-nur" };
        let (switch, folder) = (hold(support::command("unshare").arg(flags)), Scratch::new());
        script(&switch, "ip link add br0 up type bridge");
        let hosts = Vec::from_iter((0..HOSTS).map(|host| {
            let holder = hold(enter(&switch, "unshare").arg("-nu"));
            let (pid, address) = (id(&holder), address(host));
            script(&switch, &format!("ip link add p{host} up master br0 type veth peer eth0 netns {pid}"));
            script(&holder, &format!("hostname n{host}; ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up"));
            for name in [format!("n{host}"), address] {
                fs::write(folder.join(name), &pid).unwrap();
            }
            holder
        }));
        let cluster = Self { daemons: Vec::new(), hosts, switch, folder };
        cluster.write_program("shell", SHELL);
        cluster
    }

    pub fn write_program(&self, name: &str, text: &str) -> String {
        // A child that another thread forks could still have the file open when it is run.
        let (source, path) = (self.folder.join("source"), self.folder.join(name));
        fs::write(&source, text).unwrap();
        fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(Command::new("cp").args([&source, &path]).status().unwrap().success());
        self.path(name)
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).to_str().unwrap().to_owned()
    }

    pub fn command(&self, host: usize, program: impl AsRef<OsStr>) -> Command {
        let mut command = enter(&self.hosts[host], program);
        command.current_dir(&*self.folder);
        command
    }

    /// Runs shell commands, which have to succeed.
    pub fn on(&self, host: usize, text: &str) -> String {
        script(&self.hosts[host], text)
    }

    pub fn on_each(&self, text: &str) {
        (0..HOSTS).for_each(|host| _ = self.on(host, &text.replace("HOST", &host.to_string())));
    }

    pub fn on_switch(&self, text: &str) -> String {
        script(&self.switch, text)
    }

    /// Has the switch drop what matches, where the hosts' own stacks cannot see that happen.
    pub fn drop_frames(&self, rule: &str) {
        let chain = "{ type filter hook forward priority 0; }";
        self.on_switch(&format!("nft 'add table bridge t; add chain bridge t c {chain}; add rule bridge t c {rule} counter drop'"));
    }

    /// Cuts a host off in both directions.
    pub fn cut_off(&self, host: usize) {
        ["iifname", "oifname"].iter().for_each(|side| self.drop_frames(&format!("{side} p{host}")));
    }

    /// How many frames the switch has dropped.
    pub fn dropped(&self) -> u64 {
        let rules = self.on_switch("nft list ruleset");
        let counts = rules.split("packets ").skip(1);
        counts.map(|rest| rest.split(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    /// Makes frames on the wire what they would be on a real one: whole, and with their checksums.
    pub fn turn_off_offloads(&self) {
        self.on_each("ethtool -K eth0 tx off gso off gro off");
    }

    /// Starts an sshd on each host, and gives a folder with an `ssh` that is let in by them.
    pub fn start_sshd(&mut self) -> String {
        let key = self.path("key");
        self.on(0, &format!("ssh-keygen -q -t ed25519 -N '' -f '{key}'"));
        if getuid().is_root() {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        for host in 0..HOSTS {
            // As the root of a namespace, it would try to become a user that does not exist there.
            let (user, group) = (getuid().as_raw(), getgid().as_raw());
            let own = [format!("--map-user={user}"), format!("--map-group={group}")];
            let mut command = self.command(host, "unshare");
            command.args(own.iter().filter(|_| user != 0)).args(["setpriv", "--pdeathsig", "KILL"]);
            command.args([
                "sh",
                "-c",
                "exec /usr/sbin/sshd -De \"$@\" 2>&1",
                "sh",
                "-f/dev/null",
                "-p2222",
                "-h",
                &key,
            ]);
            command.args([
                "-oStrictModes=no",
                "-oPidFile=none",
                &format!("-oAuthorizedKeysFile=\"{key}.pub\""),
            ]);
            self.daemons.push(Job::start(&mut command));
            self.daemons[host].read_until("Server listening");
        }
        let user =
            String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        let options = "-F/dev/null -p2222 -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=ERROR";
        self.write_program(
            "ssh",
            &format!(
                "#!/bin/sh\nexec /usr/bin/ssh {options} -l {} -i '{key}' \"$@\"\n",
                user.trim()
            ),
        );
        format!("{}:{PATH}", self.path(""))
    }

    /// `hydrant run` on `n0`, up to the program. `hosts` are the machine file's lines.
    pub fn launcher(&self, hosts: &str, options: &str) -> Command {
        let file = self.folder.join(format!("hosts {hosts}"));
        fs::write(&file, hosts.replace(' ', "\n")).unwrap();
        let mut command = self.command(0, HYDRANT);
        command.env("HYDRANT_REMOTE_SHELL", self.path("shell").replace(' ', "\\ "));
        command.env("HYDRANT_ENGINE", this_program());
        command.args(["run", "--no-pin", "--hostfile"]).arg(file);
        command.args(options.split_whitespace()).arg("--");
        command
    }

    /// The same, with ranks that run this one's `program`.
    pub fn job(&self, hosts: &str, options: &str, program: &str) -> Command {
        let mut command = self.launcher(hosts, options);
        command.arg(this_program()).arg("rank").args(program.split(' '));
        command
    }

    /// The ids of the processes on a host, but for those that it started with.
    fn ids_on(&self, host: usize) -> Vec<String> {
        let network = |id: &str| fs::read_link(format!("/proc/{id}/ns/net")).ok();
        let own = Vec::from_iter(self.hosts.iter().chain(&self.daemons).map(id));
        let wanted = network(&own[host]).expect("its holder is running");
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        let ids = names.filter_map(|name| name.into_string().ok()).filter(|id| !own.contains(id));
        ids.filter(|id| network(id).as_ref() == Some(&wanted)).collect()
    }

    /// Their command lines. An sshd outlasts a client that it cannot hear.
    pub fn processes_on(&self, host: usize) -> Vec<String> {
        let line = |id: String| fs::read_to_string(format!("/proc/{id}/cmdline")).ok();
        self.ids_on(host)
            .into_iter()
            .filter_map(line)
            .filter(|it| !it.starts_with("sshd"))
            .collect()
    }

    pub fn assert_all_ends(&self) {
        support::until(|| (0..HOSTS).all(|host| self.processes_on(host).is_empty()));
    }
}

/// Only this test has started anything in its namespaces.
impl Drop for Cluster {
    fn drop(&mut self) {
        let ids = (0..HOSTS).flat_map(|host| self.ids_on(host));
        let ids = ids.filter_map(|id| Pid::from_raw(id.parse().ok()?));
        ids.for_each(|id| _ = kill_process(id, Signal::KILL));
    }
}

pub fn run(command: &mut Command) -> Outcome {
    Job::start(command).finish_within(LIMIT)
}

/// What ranks that end well say, given each one's host and how many share its memory.
pub fn places(ranks: &[(usize, u32)]) -> Vec<String> {
    let line =
        |(rank, (host, sharers)): (u32, (usize, u32))| format!("{rank} on n{host} among {sharers}");
    let mut lines = Vec::from_iter((0..).zip(ranks.iter().copied()).map(line));
    lines.sort();
    lines
}
