//! Jobs that ssh, Open MPI's `mpirun` and MPICH's `mpiexec` start.

use std::process::Command;

use libtest_mimic::Trial;

use crate::hosts::{self, Cluster, LIMIT, PATH, address, places, this_program};
use crate::jobs::ONE_EACH;
use crate::support::{self, Job, Outcome};
use crate::trial;

type Test = fn(&Cluster, Launcher);

#[derive(Clone, Copy, Debug)]
pub enum Launcher {
    OpenMpi,
    Mpich,
}

impl Launcher {
    /// Up to the program, with so many ranks on each host from `n0` on.
    pub fn command(self, cluster: &Cluster, slots: &[u32], settings: &[(&str, &str)]) -> Command {
        let hosts = slots.iter().enumerate().map(|(host, it)| format!("{}:{it}", address(host)));
        let (hosts, engine) = (Vec::from_iter(hosts).join(","), this_program());
        let settings = [settings, &[("HYDRANT_ENGINE", engine.to_str().unwrap())]].concat();
        let mut command = match self {
            Self::OpenMpi => {
                let mut command = cluster.command(0, "mpirun.openmpi");
                // It would split a path at its spaces.
                command.env("PATH", format!("{}:{PATH}", cluster.path("")));
                command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
                command.args([
                    "--mca",
                    "plm_rsh_agent",
                    "shell",
                    "--mca",
                    "plm_rsh_no_tree_spawn",
                    "1",
                ]);
                command.args([
                    "--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "rtc", "^hwloc",
                ]);
                command.args(["--mca", "orte_tmpdir_base", &cluster.path(""), "--host", &hosts]);
                command.args(settings.iter().flat_map(|it| ["-x", it.0]));
                command
            }
            Self::Mpich => {
                let mut command = cluster.command(0, "mpiexec.mpich");
                command.args(["-launcher", "rsh", "-launcher-exec", "./shell", "-iface", "eth0"]);
                // On UCX's TCP, MPICH 4.0 sometimes hangs in `MPI_Finalize`, without Hydrant too.
                command.args(["-genv", "UCX_TLS", "self,sysv", "-hosts", &hosts]);
                command
            }
        };
        command.envs(settings).args(["-n", &slots.iter().sum::<u32>().to_string()]);
        command
    }

    pub fn job(
        self,
        cluster: &Cluster,
        slots: &[u32],
        settings: &[(&str, &str)],
        program: &str,
    ) -> Command {
        let mut command = self.command(cluster, slots, settings);
        command.arg(this_program()).args(["rank", program]);
        command
    }
}

/// Open MPI and its child both set the child's process group, and it warns if the child was quicker.
fn run(command: &mut Command) -> Outcome {
    let mut outcome = hosts::run(command);
    let lines = outcome.stderr.split_inclusive('\n');
    outcome.stderr = lines.filter(|line| !line.contains("plm:rsh: Warning: setpgid(")).collect();
    outcome
}

fn ssh_starts_a_job(cluster: &mut Cluster) {
    let (path, hosts) = (cluster.start_sshd(), [3, 0, 1, 2].map(address).join(" "));
    let mut command =
        cluster.job(&hosts, "--progress engine,thread,inline,engine", "work_until_told");
    let mut job = Job::start(command.env_remove("HYDRANT_REMOTE_SHELL").env("PATH", path));
    job.read_until("ready\n");
    job.type_in("enough\n");
    assert_eq!(job.finish_within(LIMIT).lines(), places(&[(3, 1), (0, 1), (1, 1), (2, 1)]));
}

fn on_one_host(cluster: &Cluster, launcher: Launcher) {
    for progress in ["thread", "engine"] {
        let mut command = launcher.job(cluster, &[3], &[("HYDRANT_PROGRESS", progress)], "work");
        assert_eq!(run(&mut command).lines(), places(&[(0, 3); 3]));
    }
    cluster.assert_all_ends();
}

fn on_four_hosts(cluster: &Cluster, launcher: Launcher) {
    let mut command =
        launcher.job(cluster, &[2, 1, 2, 1], &[("HYDRANT_PROGRESS", "engine")], "work");
    assert_eq!(
        run(&mut command).lines(),
        places(&[(0, 2), (0, 2), (1, 1), (2, 2), (2, 2), (3, 1)])
    );
    cluster.assert_all_ends();
}

fn the_hub_outstays_rank_zero(cluster: &Cluster, launcher: Launcher) {
    let mut command = launcher.job(cluster, &[1; 4], &[], "first_leaves");
    assert_eq!(run(&mut command).lines(), places(&ONE_EACH));
}

/// Its status is zero, so the launcher itself would wait for the others for ever.
fn an_exit_ends_the_job(cluster: &Cluster, launcher: Launcher) {
    let outcome = run(&mut launcher.job(cluster, &[2, 2], &[], "one_exits"));
    assert!(
        outcome.status != Some(0) && outcome.stderr.contains("rank 2 on n1 has died"),
        "{}",
        outcome.stderr
    );
    assert_eq!(run(&mut launcher.job(cluster, &[2, 2], &[], "one_quits")).lines(), [""; 0]);
    cluster.assert_all_ends();
}

fn ranks_are_those_of_mpi(cluster: &Cluster, launcher: Launcher) {
    let compiler = format!("mpicc.{launcher:?}").to_lowercase();
    let (library, source) =
        (cluster.path("mpi.so"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/mpi.c"));
    let mut compile = support::command(compiler);
    run(compile.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-o", &library]))
        .lines();
    for order in ["mpi_first", "hydrant_first"] {
        let mut command = launcher.job(cluster, &[2, 1], &[], "mpi");
        assert_eq!(run(command.args([order, &library])).lines(), ["0", "1", "2"], "{order}");
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::named![ssh_starts_a_job];
    for launcher in [Launcher::OpenMpi, Launcher::Mpich] {
        let tests: [(&str, Test); _] = [
            ("on_one_host", on_one_host),
            ("on_four_hosts", on_four_hosts),
            ("the_hub_outstays_rank_zero", the_hub_outstays_rank_zero),
            ("an_exit_ends_the_job", an_exit_ends_the_job),
            ("ranks_are_those_of_mpi", ranks_are_those_of_mpi),
        ];
        trials.extend(tests.map(|(name, test)| {
            trial(&format!("{launcher:?}::{name}"), move |it| test(it, launcher))
        }));
    }
    trials
}
