//! Bad set-ups, each of which has to end soon, naming its cause and its host.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use libtest_mimic::Trial;

use crate::hosts::{Cluster, LIMIT, places, run, this_program};
use crate::jobs::{ALL, ONE_EACH};
use crate::launchers::Launcher;
use crate::support::Job;

#[track_caller]
fn assert_refused(cluster: &Cluster, command: &mut Command, texts: &[&str]) {
    let outcome = run(command);
    let is_said = texts.iter().all(|text| outcome.stderr.contains(text));
    assert!(outcome.status.is_some_and(|it| it != 0) && is_said, "{texts:?}: {}", outcome.stderr);
    cluster.assert_all_ends();
}

fn a_host_is_unknown_or_unreachable(cluster: &mut Cluster) {
    let path = cluster.start_sshd();
    for (host, cause) in [("nowhere.invalid", "resolve"), ("198.51.100.1", "unreachable")] {
        let mut command = cluster.job(&format!("n0 192.0.2.11 {host}"), "", "work");
        command.env_remove("HYDRANT_REMOTE_SHELL").env("PATH", &path);
        assert_refused(cluster, &mut command, &[&format!("cannot start ranks on {host}"), cause]);
    }
    cluster.cut_off(1);
    let mut command = cluster.job("n0 192.0.2.11", "--node-timeout 1", "work");
    command.env_remove("HYDRANT_REMOTE_SHELL").env("PATH", &path);
    assert_refused(cluster, &mut command, &["on 192.0.2.11: it has not answered in 2s"]);
}

fn the_launcher_cannot_be_reached(cluster: &mut Cluster) {
    cluster.drop_frames("iifname p1 ip protocol tcp");
    let mut command = cluster.job("n1", "--node-timeout 3", "work");
    assert_refused(cluster, &mut command, &["n1 cannot reach the launcher on n0 (192.0.2.10:"]);
}

fn a_port_passes_no_data(cluster: &mut Cluster) {
    cluster.drop_frames("iifname p0 oifname p2 ip protocol udp");
    let mut command = cluster.job(ALL, "--node-timeout 4", "work");
    assert_refused(
        cluster,
        &mut command,
        &["no data has passed between rank 0 on n0 and rank 2 on n2"],
    );
}

fn mtus_differ(cluster: &mut Cluster) {
    cluster.on(2, "ip link set eth0 mtu 1400");
    let texts = ["MTU is 1400 for rank 2 on n2 and 1500 for", "--mtu 1400"];
    assert_refused(cluster, &mut cluster.job(ALL, "", "work"), &texts);
    assert_refused(
        cluster,
        &mut cluster.job(ALL, "--mtu 1500", "work"),
        &["rank 2 on n2: an MTU of 1500"],
    );
    assert_eq!(run(&mut cluster.job(ALL, "--mtu 1400", "work")).lines(), places(&ONE_EACH));
}

fn the_path_has_a_lower_mtu(cluster: &mut Cluster) {
    cluster.turn_off_offloads();
    cluster.on_switch("ip link set p1 mtu 1000");
    let mut command = cluster.job(ALL, "--node-timeout 4", "work");
    assert_refused(cluster, &mut command, &["only small packets pass", "on n1"]);
}

fn versions_differ(cluster: &mut Cluster) {
    let shell = cluster.path("shell");
    let text = format!(
        "#!/bin/sh\n{{ dd bs=1 count=1 status=none >/dev/null; printf c; cat; }} | '{shell}' \"$@\"\n"
    );
    cluster.write_program("other", &text);
    let mut command = cluster.job("n0 n1", "", "work");
    command.env("HYDRANT_REMOTE_SHELL", "./other");
    assert_refused(cluster, &mut command, &["bootstrap version 99, and n1 has"]);
    let text = format!(
        "#!/bin/sh\nLC_ALL=C sed 's/frames of version ./frames of version X/' | '{shell}' \"$@\"\n"
    );
    cluster.write_program("other", &text);
    assert_refused(cluster, &mut command, &["frames of version X", "and n1 has"]);
}

fn limits_differ(cluster: &mut Cluster) {
    let mut command = Launcher::Mpich.command(cluster, &[1, 1], &[]);
    let wrapper = r#"[ "$PMI_RANK" = 0 ] || export HYDRANT_MAX_MEDIUM=16K; exec "$0" rank work"#;
    command.args(["sh", "-c", wrapper]).arg(this_program());
    let text = "rank 1 on n1: HYDRANT_MAX_MEDIUM is `16384` here, and unset for rank 0 on n0";
    assert_refused(cluster, &mut command, &[text]);
}

fn something_is_missing(cluster: &mut Cluster) {
    let huge = "--link dpdk --dpdk-port af_packet:eth0 --dpdk-pages huge --dpdk-args=--huge-dir=/nonexistent";
    for (options, texts) in [
        ("--interface ib0", ["on n1", "matches `ib0`"]),
        ("--link ofi --ofi-provider nonesuch", ["on n1", "nonesuch"]),
        ("--link dpdk --dpdk-port af_packet:ib0", ["on n1", "ib0"]),
        (huge, ["on n1", "huge"]),
        ("--link dpdk", ["other hosts", "--dpdk-port"]),
    ] {
        assert_refused(cluster, &mut cluster.job("n1 n2", options, "work"), &texts);
    }
    let outcome = run(cluster.launcher("n1", "").arg("./nonesuch"));
    outcome.assert_failed(127, "cannot run `./nonesuch` on n1");
    let mut command =
        Launcher::Mpich.job(cluster, &[1, 1], &[("HYDRANT_PROGRESS", "thread,engine")], "work");
    command.env("HYDRANT_ENGINE", "/nonesuch");
    assert_refused(cluster, &mut command, &["rank 1 on n1: cannot run `/nonesuch` as the engine"]);
}

/// Calls the job's own bootstrap with no key, and sees that it is told nothing.
pub fn intrude(address: &str) {
    let call = || {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(LIMIT)).unwrap();
        stream.read_exact(&mut [0; 16]).unwrap();
        stream
    };
    let mut silent = Vec::from_iter((0..100).map(|_| call()));
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0, "the earliest caller is still waiting");
    for kind in 0..4u128 {
        let mut stream = call();
        stream.write_all(&(kind << 96 | 1 << 64 | 12345).to_le_bytes()).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

fn a_stranger_is_turned_away(cluster: &mut Cluster) {
    let mut job = Job::start(&mut cluster.job(ALL, "", "work_until_told"));
    job.read_until("ready\n");
    let listening = cluster.on(0, "ss -Hltn");
    let address = listening.split_whitespace().nth(3).unwrap();
    run(cluster.command(1, this_program()).args(["stranger", address])).lines();
    job.type_in("enough\n");
    assert_eq!(job.finish_within(LIMIT).lines(), places(&ONE_EACH));
}

pub fn trials() -> Vec<Trial> {
    crate::named![
        a_host_is_unknown_or_unreachable,
        the_launcher_cannot_be_reached,
        a_port_passes_no_data,
        mtus_differ,
        the_path_has_a_lower_mtu,
        versions_differ,
        limits_differ,
        something_is_missing,
        a_stranger_is_turned_away,
    ]
}
