//! Jobs that `hydrant run` spreads over the hosts.

use std::fs;

use libtest_mimic::Trial;
use rustix::process::Signal;

use crate::hosts::{Cluster, LIMIT, address, places, run, this_program};
use crate::support::{Job, until};
use crate::trial;

pub const ALL: &str = "n0 n1 n2 n3";
pub const ONE_EACH: [(usize, u32); 4] = [(0, 1), (1, 1), (2, 1), (3, 1)];

const LINKS: [&str; 7] = [
    "--link udp --progress thread",
    "--link udp --progress engine",
    "--link dpdk --dpdk-port af_packet:eth0 --progress thread",
    "--link dpdk --dpdk-port af_packet:eth0 --progress engine",
    "--link dpdk,udp,udp,dpdk --dpdk-port af_packet:eth0 --progress engine,engine,inline,inline",
    "--link ofi --ofi-provider tcp;ofi_rxm --progress thread",
    "--link ofi --ofi-provider udp;ofi_rxd --progress engine",
];

fn prepare(cluster: &Cluster, options: &str) {
    if options.contains("dpdk") {
        cluster.turn_off_offloads();
    }
}

fn every_kind_of_work(cluster: &Cluster, options: &str, loss: u32) {
    prepare(cluster, options);
    if loss > 0 {
        cluster.turn_off_offloads();
        cluster.drop_frames(&format!("ip protocol udp numgen random mod 100 < {loss}"));
    }
    assert_eq!(run(&mut cluster.job(ALL, options, "work")).lines(), places(&ONE_EACH));
    assert!(loss == 0 || cluster.dropped() > 50);
    cluster.assert_all_ends();
}

fn incast(cluster: &Cluster, options: &str) {
    prepare(cluster, options);
    let outcome = run(&mut cluster.job("n0 n1:11 n2:10 n3:10", options, "incast"));
    assert_eq!(outcome.lines().len(), 32);
}

fn a_partition_heals(cluster: &Cluster, options: &str) {
    prepare(cluster, options);
    let mut job = Job::start(&mut cluster.job("n1 n0 n2 n3", options, "work_until_told"));
    job.read_until("ready\n");
    cluster.cut_off(2);
    // Each is repeated later than the last, so this takes some rounds of backing off.
    until(|| cluster.dropped() >= 25);
    cluster.on_switch("nft flush ruleset");
    job.type_in("enough\n");
    assert_eq!(job.finish_within(LIMIT).lines(), places(&[(1, 1), (0, 1), (2, 1), (3, 1)]));
}

/// Through ssh, so that nothing but the network joins the two sides.
fn a_partition_lasts(cluster: &mut Cluster, options: &str) {
    prepare(cluster, options);
    let (path, hosts) = (cluster.start_sshd(), [0, 1, 2, 3].map(address).join(" "));
    let mut command =
        cluster.job(&hosts, &format!("--node-timeout 4 {options}"), "survive large 1");
    let mut job = Job::start(command.env_remove("HYDRANT_REMOTE_SHELL").env("PATH", path));
    (0..4).for_each(|_| _ = job.read_until("\n"));
    cluster.cut_off(2);
    let (outcome, cause) = (job.finish_within(LIMIT), "192.0.2.12 was silent for 4s");
    if options.contains("continue") {
        let mut said = Vec::from_iter(str::from_utf8(&outcome.stdout).unwrap().lines());
        said.sort_unstable();
        assert_eq!(said, ["0 mourns [2]", "1 mourns [2]", "3 mourns [2]"], "{}", outcome.stderr);
        assert_eq!(outcome.status, Some(0));
    } else {
        outcome.assert_failed(1, cause);
    }
    cluster.assert_all_ends();
}

fn auto_shares_memory_within_a_host(cluster: &mut Cluster) {
    let expected = places(&[(1, 2), (1, 2), (0, 1), (2, 2), (2, 2), (1, 1)]);
    for options in ["--progress thread", "--progress engine"] {
        assert_eq!(run(&mut cluster.job("n1:2 n0 n2 n2 n1", options, "work")).lines(), expected);
    }
}

fn the_launcher_may_have_no_rank(cluster: &mut Cluster) {
    assert_eq!(run(&mut cluster.job("n3:2", "", "work")).lines(), places(&[(3, 2); 2]));
    assert_eq!(run(&mut cluster.job("n3 n1", "", "work")).lines(), places(&[(3, 1), (1, 1)]));
}

fn arguments_variables_and_folder_travel(cluster: &mut Cluster) {
    let awkward = "a 'b' \"$(false)\" `c`; * \\";
    let mut command = cluster.launcher("n1 n2:2", "");
    command.args([
        "sh",
        "-c",
        r#"echo "$HYDRANT_LOCAL_RANK $(hostname) $PWD $WORD" | tr -d '\n'; printf ' %s\n' "$1""#,
    ]);
    let outcome = run(command.args(["sh", awkward]).env("WORD", "x'y"));
    let line = |start| format!("{start} {} x'y {awkward}", cluster.folder.display());
    assert_eq!(outcome.lines(), ["0 n1", "0 n2", "1 n2"].map(line));
    // So neither they nor the key were on a command line.
    let log = fs::read_to_string(cluster.path("log")).unwrap();
    assert!(log.lines().count() == 2 && log.lines().all(|it| it.ends_with("/hydrant' keeper")));
}

fn all_output_of_another_host_arrives(cluster: &mut Cluster) {
    let outcome = run(cluster.launcher("n1 n2", "").args(["seq", "100000"]));
    assert_eq!(outcome.lines().len(), 200_000);
}

fn a_shell_that_fails_or_lingers_is_noticed(cluster: &mut Cluster) {
    cluster.write_program("fails", "#!/bin/sh\n./shell \"$@\"; exit 255\n");
    let outcome = run(cluster.launcher("n1", "--remote-shell ./fails").arg("true"));
    outcome.assert_failed(1, "output from n1 may be lost");
    cluster.write_program("lingers", "#!/bin/sh\n./shell \"$@\"; exec sleep 1000\n");
    let mut command = cluster.launcher("n1", "--remote-shell ./lingers --node-timeout 3");
    assert_eq!(run(command.arg("hostname")).lines(), ["n1"]);
    cluster.assert_all_ends();
}

fn a_subnet_or_an_interface_can_be_chosen(cluster: &mut Cluster) {
    cluster.on_each("ip address add 203.0.113.1/24 dev lo; ip link add second link eth0 up type macvlan; ip address add 198.51.100.1HOST/24 dev second");
    cluster.drop_frames("ip protocol udp ip daddr 198.51.100.0/24");
    assert_eq!(run(&mut cluster.job(ALL, "", "work")).lines(), places(&ONE_EACH));
    assert_eq!(cluster.dropped(), 0);
    cluster.on_switch("nft flush ruleset");
    cluster.drop_frames("ip protocol udp ip daddr 192.0.2.0/24");
    for options in ["--interface 198.51.100.0/24", "--interface second"] {
        assert_eq!(run(&mut cluster.job(ALL, options, "work")).lines(), places(&ONE_EACH));
    }
    assert_eq!(cluster.dropped(), 0);
}

fn two_jobs_share_the_hosts(cluster: &mut Cluster) {
    let mut first = Job::start(&mut cluster.job(ALL, "", "work_until_told"));
    first.read_until("ready\n");
    let lines = Vec::from_iter((1..4).flat_map(|host| cluster.processes_on(host)));
    // A command line has no room for the key if it is all known words.
    let endings = ["\0keeper\0", "' keeper\0", "\0rank\0work_until_told\0"];
    assert!(
        lines.len() >= 6 && lines.iter().all(|line| endings.iter().any(|it| line.ends_with(it))),
        "{lines:?}"
    );
    assert_eq!(run(&mut cluster.job(ALL, "", "work")).lines(), places(&ONE_EACH));
    first.type_in("enough\n");
    assert_eq!(first.finish_within(LIMIT).lines(), places(&ONE_EACH));
}

fn a_failure_names_its_host(cluster: &mut Cluster) {
    run(&mut cluster.job(ALL, "", "one_exits")).assert_failed(1, "rank 2 on n2 exited without");
    assert_eq!(run(&mut cluster.job(ALL, "", "one_quits")).lines(), [""; 0]);
    cluster.assert_all_ends();
}

fn a_stopped_rank_on_another_host_can_be_killed(cluster: &mut Cluster) {
    let mut command = cluster.launcher(ALL, "--on-failure continue");
    command.args(["sh", "-c", r#""$0" rank kill_the_stopped; exit"#]).arg(this_program());
    let outcome = run(&mut command);
    assert_eq!(
        (outcome.status, &*outcome.stderr),
        (Some(0), "hydrant: rank 3 on n3 was killed by SIGKILL\n")
    );
}

fn nothing_outlives_the_launcher(cluster: &mut Cluster) {
    let (path, hosts) = (cluster.start_sshd(), [1, 2, 3].map(address).join(" "));
    for signal in [Signal::TERM, Signal::KILL] {
        let mut command = cluster.job(&hosts, "--progress engine", "work_until_told");
        let mut job = Job::start(command.env_remove("HYDRANT_REMOTE_SHELL").env("PATH", &path));
        job.read_until("ready\n");
        assert_eq!(cluster.processes_on(2).iter().filter(|it| it.contains("/cluster-")).count(), 2);
        job.launcher.signal(signal);
        assert!(job.launcher.ends_within(LIMIT));
        cluster.assert_all_ends();
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::named![
        auto_shares_memory_within_a_host,
        the_launcher_may_have_no_rank,
        arguments_variables_and_folder_travel,
        all_output_of_another_host_arrives,
        a_subnet_or_an_interface_can_be_chosen,
        a_shell_that_fails_or_lingers_is_noticed,
        two_jobs_share_the_hosts,
        a_failure_names_its_host,
        a_stopped_rank_on_another_host_can_be_killed,
        nothing_outlives_the_launcher,
    ];
    for options in LINKS {
        trials.push(trial(&format!("work::{options}"), |it| every_kind_of_work(it, options, 0)));
    }
    for options in [LINKS[0], LINKS[3], LINKS[4]] {
        trials.push(trial(&format!("loss::{options}"), |it| every_kind_of_work(it, options, 5)));
        trials.push(trial(&format!("heals::{options}"), |it| a_partition_heals(it, options)));
        let options = format!("{options} --on-failure continue");
        trials.push(trial(&format!("lasts::{options}"), move |it| a_partition_lasts(it, &options)));
    }
    trials.push(trial("lasts::abort", |it| a_partition_lasts(it, "")));
    for options in ["--link udp", "--network dpdk --dpdk-port af_packet:eth0 --progress engine"] {
        trials.push(trial(&format!("incast::{options}"), |it| incast(it, options)));
    }
    trials
}
