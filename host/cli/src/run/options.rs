//! The command line of `hydrant run`.

use std::ffi::OsString;
use std::path::PathBuf;

use hydrant_boot::{
    ENGINE_VARIABLE, Plan, Programs, REMOTE_SHELL_VARIABLE, Settings, SettingsError, split_words,
};

use super::failure::Failure;
use super::hostfile;

/// What to run, and how.
#[derive(clap::Args)]
pub struct Options {
    /// How many ranks to start (default with --hostfile: one for each slot)
    #[arg(short = 'n', long, value_name = "N", required_unless_present = "hostfile")]
    ranks: Option<u32>,

    /// A machine file, with a line for each host: HOST, HOST:SLOTS or HOST slots=SLOTS
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,

    /// What starts ranks on other hosts, given a host and a command line (default: ssh)
    /// [env: HYDRANT_REMOTE_SHELL]
    #[arg(long, value_name = "COMMAND", requires = "hostfile")]
    remote_shell: Option<String>,

    #[command(flatten)]
    texts: Box<SettingTexts>,

    /// The engine to start, which may have native handlers of your own (default: `hydrant engine`)
    /// [env: HYDRANT_ENGINE]
    #[arg(long, value_name = "PROGRAM")]
    engine: Option<OsString>,

    /// Do not pin ranks and engines to CPUs of their own
    #[arg(long)]
    no_pin: bool,

    /// The program that each rank runs, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// The settings stay text here, so that options and variables are checked by the same code.
#[derive(clap::Args)]
struct SettingTexts {
    /// What carries traffic: auto (default), shm, udp, dpdk or ofi; or udp or dpdk for each rank
    /// [env: HYDRANT_LINK]
    #[arg(long, value_name = "L[,L...]")]
    link: Option<String>,

    /// What joins nodes under --link auto: udp (default), dpdk or ofi [env: HYDRANT_NETWORK]
    #[arg(long, value_name = "LINK")]
    network: Option<String>,

    /// The interface, or the subnet as in 192.0.2.0/24, that carries traffic (default: the first
    /// that all hosts share) [env: HYDRANT_INTERFACE]
    #[arg(long, value_name = "NAME|SUBNET")]
    interface: Option<String>,

    /// Who runs the protocol: thread (default), inline, engine or firmware; one for all ranks, or
    /// one for each [env: HYDRANT_PROGRESS]
    #[arg(long, value_name = "P[,P...]")]
    progress: Option<String>,

    /// Poll-mode threads in each engine, which share out its ranks: 1 (default) to 64
    /// [env: HYDRANT_ENGINE_CORES]
    #[arg(long, value_name = "K")]
    engine_cores: Option<String>,

    /// The image that cards run, which may have native handlers of your own (default: the one
    /// installed with this command) [env: HYDRANT_FIRMWARE]
    #[arg(long, value_name = "IMAGE")]
    firmware: Option<String>,

    /// What plays a card, with any options of your own (default: qemu-system-riscv64)
    /// [env: HYDRANT_QEMU]
    #[arg(long, value_name = "COMMAND")]
    qemu: Option<String>,

    /// Spread the ranks over K pretend nodes (default: 1, or one per rank on udp and dpdk)
    /// [env: HYDRANT_NODES]
    #[arg(long, value_name = "K")]
    nodes: Option<String>,

    /// Mistreat network frames, as in loss=0.1,dup=0.05,reorder=0.1,corrupt=0.01,seed=1
    /// [env: HYDRANT_FAULT]
    #[arg(long, value_name = "RATES")]
    fault: Option<String>,

    /// The network link's IP MTU: 640 to 65535, or to 9000 on dpdk or with firmware
    /// [env: HYDRANT_MTU]
    #[arg(long, value_name = "BYTES")]
    mtu: Option<String>,

    /// The longest Medium payload: 8K (default) to 64K [env: HYDRANT_MAX_MEDIUM]
    #[arg(long, value_name = "BYTES")]
    max_medium: Option<String>,

    /// With no work to do: sleep (default; after a brief spin) or spin [env: HYDRANT_WAIT]
    #[arg(long, value_name = "MODE")]
    wait: Option<String>,

    /// A table that picks the algorithms of collectives [env: HYDRANT_TUNING]
    #[arg(long, value_name = "FILE")]
    tuning: Option<String>,

    /// How paged memory is reached: firehose (default), pin-everything, rendezvous or bounce; with
    /// `,strict`, memory that is not pinned refuses access as a NIC would [env: HYDRANT_PINNING]
    #[arg(long, value_name = "STRATEGY")]
    pinning: Option<String>,

    /// The most that a rank pins on demand (default: 8M, shared by the ranks of a node that has an
    /// engine) [env: HYDRANT_PIN_BUDGET]
    #[arg(long, value_name = "BYTES")]
    pin_budget: Option<String>,

    /// When a rank dies: abort (default) ends the job; with continue the others go on, and the
    /// status is rank 0's [env: HYDRANT_ON_FAILURE]
    #[arg(long, value_name = "POLICY")]
    on_failure: Option<String>,

    /// How long a node may be silent before it counts as dead (default: 30)
    /// [env: HYDRANT_NODE_TIMEOUT]
    #[arg(long, value_name = "SECONDS")]
    node_timeout: Option<String>,

    /// Write a timeline of the job, which Perfetto opens [env: HYDRANT_TRACE]
    #[arg(long, value_name = "FILE")]
    trace: Option<String>,

    /// libfabric's provider, as in `verbs;ofi_rxm` (default: the best) [env: HYDRANT_OFI_PROVIDER]
    #[arg(long, value_name = "NAME")]
    ofi_provider: Option<String>,

    /// Follow the provider's rules for registering memory (auto, the default), or every rule that
    /// there is (strict) [env: HYDRANT_OFI_REGISTRATION]
    #[arg(long, value_name = "MODE")]
    ofi_registration: Option<String>,

    /// A PCI address, af_packet:INTERFACE, af_xdp:INTERFACE or a virtual device; or one for each
    /// process of a host, separated by spaces (default: memif) [env: HYDRANT_DPDK_PORT]
    #[arg(long, value_name = "PORT")]
    dpdk_port: Option<String>,

    /// The address of the first process on a DPDK port, from which the others count on
    /// [env: HYDRANT_DPDK_ADDRESS]
    #[arg(long, value_name = "ADDRESS/PREFIX")]
    dpdk_address: Option<String>,

    /// The router to addresses outside that subnet [env: HYDRANT_DPDK_GATEWAY]
    #[arg(long, value_name = "ADDRESS")]
    dpdk_gateway: Option<String>,

    /// What DPDK keeps packets in: huge, small, or auto (default: huge for a PCI device)
    /// [env: HYDRANT_DPDK_PAGES]
    #[arg(long, value_name = "KIND")]
    dpdk_pages: Option<String>,

    /// More arguments for DPDK's EAL, separated by spaces [env: HYDRANT_DPDK_ARGS]
    #[arg(long, value_name = "ARGUMENTS", allow_hyphen_values = true)]
    dpdk_args: Option<String>,
}

impl Options {
    /// Also says which of the job's hosts this machine is, if any.
    pub(super) fn plan(&self) -> Result<(Plan, Option<u32>), Failure> {
        let Some(path) = &self.hostfile else {
            let ranks = self.ranks.expect("clap requires one of the two");
            return Ok((Plan::new(ranks, self.settings()?)?, Some(0)));
        };
        let (hosts, here) = hostfile::place_ranks(path, self.ranks)?;
        Ok((Plan::across(hosts, self.settings()?)?, here))
    }

    pub(super) fn programs(&self) -> Programs {
        let named = || std::env::var_os(ENGINE_VARIABLE).filter(|text| !text.is_empty());
        Programs {
            command: self.command.clone(),
            engine: self.engine.clone().or_else(named),
            pin: !self.no_pin,
        }
    }

    /// The words of the command, or none for the default.
    pub(super) fn remote_shell(&self) -> Vec<String> {
        let text = self.remote_shell.clone().or_else(|| std::env::var(REMOTE_SHELL_VARIABLE).ok());
        split_words(&text.unwrap_or_default())
    }

    fn settings(&self) -> Result<Settings, SettingsError> {
        let given: Vec<_> = [
            ("--link", &self.texts.link),
            ("--progress", &self.texts.progress),
            ("--engine-cores", &self.texts.engine_cores),
            ("--firmware", &self.texts.firmware),
            ("--qemu", &self.texts.qemu),
            ("--nodes", &self.texts.nodes),
            ("--fault", &self.texts.fault),
            ("--mtu", &self.texts.mtu),
            ("--max-medium", &self.texts.max_medium),
            ("--wait", &self.texts.wait),
            ("--tuning", &self.texts.tuning),
            ("--pinning", &self.texts.pinning),
            ("--pin-budget", &self.texts.pin_budget),
            ("--on-failure", &self.texts.on_failure),
            ("--node-timeout", &self.texts.node_timeout),
            ("--trace", &self.texts.trace),
            ("--network", &self.texts.network),
            ("--interface", &self.texts.interface),
            ("--ofi-provider", &self.texts.ofi_provider),
            ("--ofi-registration", &self.texts.ofi_registration),
            ("--dpdk-port", &self.texts.dpdk_port),
            ("--dpdk-address", &self.texts.dpdk_address),
            ("--dpdk-gateway", &self.texts.dpdk_gateway),
            ("--dpdk-pages", &self.texts.dpdk_pages),
            ("--dpdk-args", &self.texts.dpdk_args),
        ]
        .into_iter()
        .filter_map(|(option, value)| Some((option, value.as_deref()?)))
        .collect();
        Settings::from_options_and_env(&given)
    }
}
