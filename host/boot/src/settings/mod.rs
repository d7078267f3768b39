//! What the user asked for, through options of `hydrant run` and `HYDRANT_*` variables.

mod choice;
mod fault;
mod network;
#[cfg(test)]
mod tests;
mod words;

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use choice::{
    LinkKind, OnFailure, Pages, PinMode, PinStrategy, Placement, Registration, WaitMode,
};
pub use fault::FaultRates;
pub use network::{DpdkSettings, Interface, OfiSettings, Subnet};
pub use words::split as split_words;

use crate::door::{FD_VARIABLE, ID_VARIABLE};
use crate::ticket::TICKET_VARIABLE;
use crate::{ENGINE_VARIABLE, Tuning};

/// Tells a script its rank.
pub const RANK_VARIABLE: &str = "HYDRANT_RANK";
/// Tells a script how many lower ranks are on its host.
pub const LOCAL_RANK_VARIABLE: &str = "HYDRANT_LOCAL_RANK";
/// Stands in for `--remote-shell`.
pub const REMOTE_SHELL_VARIABLE: &str = "HYDRANT_REMOTE_SHELL";
/// Tells a script the number of ranks.
pub const RANKS_VARIABLE: &str = "HYDRANT_RANKS";

const DEFAULT_MAX_MEDIUM: usize = 8192;
const DEFAULT_NODE_TIMEOUT: Duration = Duration::from_secs(30);

const NOT_SETTINGS: [&str; 8] = [
    REMOTE_SHELL_VARIABLE,
    RANK_VARIABLE,
    RANKS_VARIABLE,
    LOCAL_RANK_VARIABLE,
    FD_VARIABLE,
    ID_VARIABLE,
    TICKET_VARIABLE,
    ENGINE_VARIABLE,
];

/// Each option, and the variable that stands in for it.
const NAMES: [(&str, &str); 25] = [
    ("--link", "HYDRANT_LINK"),
    ("--progress", "HYDRANT_PROGRESS"),
    ("--engine-cores", "HYDRANT_ENGINE_CORES"),
    ("--nodes", "HYDRANT_NODES"),
    ("--fault", "HYDRANT_FAULT"),
    ("--mtu", "HYDRANT_MTU"),
    ("--max-medium", "HYDRANT_MAX_MEDIUM"),
    ("--wait", "HYDRANT_WAIT"),
    ("--tuning", "HYDRANT_TUNING"),
    ("--pinning", "HYDRANT_PINNING"),
    ("--pin-budget", "HYDRANT_PIN_BUDGET"),
    ("--on-failure", "HYDRANT_ON_FAILURE"),
    ("--node-timeout", "HYDRANT_NODE_TIMEOUT"),
    ("--network", "HYDRANT_NETWORK"),
    ("--interface", "HYDRANT_INTERFACE"),
    ("--ofi-provider", "HYDRANT_OFI_PROVIDER"),
    ("--ofi-registration", "HYDRANT_OFI_REGISTRATION"),
    ("--dpdk-port", "HYDRANT_DPDK_PORT"),
    ("--dpdk-address", "HYDRANT_DPDK_ADDRESS"),
    ("--dpdk-gateway", "HYDRANT_DPDK_GATEWAY"),
    ("--dpdk-pages", "HYDRANT_DPDK_PAGES"),
    ("--dpdk-args", "HYDRANT_DPDK_ARGS"),
    ("--firmware", "HYDRANT_FIRMWARE"),
    ("--qemu", "HYDRANT_QEMU"),
    ("--trace", "HYDRANT_TRACE"),
];

/// Why a piece of text is not a value of its setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(String);

/// A bad option or variable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    /// There is no such option or variable.
    #[error("{0}")]
    Name(ValueError),
    /// Its value is wrong.
    #[error("{name}: {problem}")]
    Value {
        /// The option or variable.
        name: String,
        /// What is wrong with the value.
        problem: ValueError,
    },
}

/// A job's settings. [`Plan::new`](crate::Plan::new) checks that they fit together.
///
/// As text they are options of `hydrant run`, separated by spaces. A backslash keeps the next
/// character in its word, and parsing `--tuning` reads the file.
///
/// ```
/// use hydrant_boot::{LinkKind, Settings};
///
/// let settings: Settings = "--link udp --progress inline,engine".parse()?;
/// assert_eq!(settings.link, [LinkKind::Udp]);
/// # Ok::<(), hydrant_boot::SettingsError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// What carries traffic between ranks: one link for all, or `udp` or `dpdk` for each.
    pub link: Vec<LinkKind>,
    /// What joins nodes under [`LinkKind::Auto`]. The default is `udp`.
    pub network: Option<LinkKind>,
    /// The default is the first that all hosts share.
    pub interface: Option<Interface>,
    /// For the `ofi` link.
    pub ofi: OfiSettings,
    /// For the `dpdk` link.
    pub dpdk: DpdkSettings,
    /// One placement for all ranks, or one for each.
    pub progress: Vec<Placement>,
    /// The most poll-mode threads in each engine. The default is one.
    pub engine_cores: Option<u32>,
    /// The image that cards run, if not the stock one.
    pub firmware: Option<String>,
    /// The words of the command that plays a card, or none for the default.
    pub qemu: Vec<String>,
    /// How many nodes to pretend there are.
    pub nodes: Option<u32>,
    /// Faults to inject into the network link.
    pub fault: Option<FaultRates>,
    /// The network link's IP MTU, in bytes.
    pub mtu: Option<usize>,
    /// The longest payload of a Medium message, in bytes.
    pub max_medium: usize,
    /// What a process does while it has no work.
    pub wait: WaitMode,
    /// Which algorithms collectives use. The rules travel with the settings, so no rank of a
    /// launched job reads the file.
    pub tuning: Tuning,
    /// The file that `tuning` came from, which is all that the settings' text says of it.
    pub tuning_file: Option<String>,
    /// How paged memory is reached.
    pub pinning: PinMode,
    /// The most bytes that a rank pins on demand.
    pub pin_budget: Option<usize>,
    /// What a death does to the job.
    pub on_failure: OnFailure,
    /// How long a node may be silent before it counts as dead.
    pub node_timeout: Duration,
    /// The file for the job's timeline, on the hub's host.
    pub trace: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            link: vec![LinkKind::default()],
            network: None,
            interface: None,
            ofi: OfiSettings::default(),
            dpdk: DpdkSettings::default(),
            progress: vec![Placement::default()],
            engine_cores: None,
            firmware: None,
            qemu: Vec::new(),
            nodes: None,
            fault: None,
            mtu: None,
            max_medium: DEFAULT_MAX_MEDIUM,
            wait: WaitMode::default(),
            tuning: Tuning::default(),
            tuning_file: None,
            pinning: PinMode::default(),
            pin_budget: None,
            on_failure: OnFailure::default(),
            node_timeout: DEFAULT_NODE_TIMEOUT,
            trace: None,
        }
    }
}

impl Settings {
    /// Reads the `HYDRANT_*` variables. An empty one counts as unset.
    pub fn from_env() -> Result<Self, SettingsError> {
        Self::from_options_and_env(&[])
    }

    /// Takes options such as `("--link", "udp")`, and the variables of those that are absent.
    pub fn from_options_and_env(options: &[(&str, &str)]) -> Result<Self, SettingsError> {
        Self::resolve(options, std::env::vars_os())
    }

    fn resolve(
        options: &[(&str, &str)],
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        for (name, value) in variables {
            let name = name.to_string_lossy();
            if !name.starts_with("HYDRANT_") || NOT_SETTINGS.contains(&&*name) {
                continue;
            }
            let Some((option, _)) = NAMES.iter().find(|(_, variable)| *variable == name) else {
                let known = NAMES.map(|(_, variable)| variable);
                let problem = choice::unknown("variable", &name, &known);
                return Err(SettingsError::Name(problem));
            };
            if !value.is_empty() && options.iter().all(|(given, _)| given != option) {
                settings.set(option, &name, &value.to_string_lossy())?;
            }
        }
        for (option, value) in options {
            settings.set(option, option, value)?;
        }
        Ok(settings)
    }

    /// Sets `option`, and blames a bad value on `name`.
    fn set(&mut self, option: &str, name: &str, text: &str) -> Result<(), SettingsError> {
        let outcome = match option {
            "--link" => list(text).map(|list| self.link = list),
            "--network" => network(text).map(|link| self.network = Some(link)),
            "--interface" => text.parse().map(|choice| self.interface = Some(choice)),
            "--ofi-provider" => some_words(text).map(|_| self.ofi.provider = Some(text.to_owned())),
            "--ofi-registration" => text.parse().map(|mode| self.ofi.registration = mode),
            "--dpdk-port" => some_words(text).map(|ports| self.dpdk.ports = ports),
            "--dpdk-address" => text.parse().map(|first| self.dpdk.address = Some(first)),
            "--dpdk-gateway" => network::address(text).map(|it| self.dpdk.gateway = Some(it)),
            "--dpdk-pages" => text.parse().map(|pages| self.dpdk.pages = pages),
            "--dpdk-args" => some_words(text).map(|words| self.dpdk.arguments = words),
            "--progress" => list(text).map(|list| self.progress = list),
            "--engine-cores" => number(text).map(|cores| self.engine_cores = Some(cores)),
            "--firmware" => some_words(text).map(|_| self.firmware = Some(text.to_owned())),
            "--qemu" => some_words(text).map(|words| self.qemu = words),
            "--nodes" => number(text).map(|nodes| self.nodes = Some(nodes)),
            "--fault" => text.parse().map(|rates| self.fault = Some(rates)),
            "--mtu" => number(text).map(|mtu| self.mtu = Some(mtu)),
            "--max-medium" => size(text).map(|bytes| self.max_medium = bytes),
            "--wait" => text.parse().map(|wait| self.wait = wait),
            "--pinning" => text.parse().map(|mode| self.pinning = mode),
            "--pin-budget" => pin_budget(text).map(|bytes| self.pin_budget = Some(bytes)),
            "--on-failure" => text.parse().map(|policy| self.on_failure = policy),
            "--node-timeout" => seconds(text).map(|time| self.node_timeout = time),
            "--trace" => some_words(text).map(|_| self.trace = Some(text.to_owned())),
            "--tuning" => self.load_tuning(text),
            _ => {
                let problem = choice::unknown("option", option, &NAMES.map(|(known, _)| known));
                return Err(SettingsError::Name(problem));
            }
        };
        outcome.map_err(|problem| SettingsError::Value { name: name.to_owned(), problem })
    }

    fn load_tuning(&mut self, path: &str) -> Result<(), ValueError> {
        if path.is_empty() {
            return Err(ValueError("expected the name of a file".to_owned()));
        }
        self.tuning = Tuning::load(path).map_err(|error| ValueError(error.to_string()))?;
        self.tuning_file = Some(path.to_owned());
        Ok(())
    }
}

fn network(text: &str) -> Result<LinkKind, ValueError> {
    let link = text.parse().ok().filter(|link| !matches!(link, LinkKind::Auto | LinkKind::Shm));
    link.ok_or_else(|| choice::unknown("network", text, &["udp", "dpdk", "ofi"]))
}

fn some_words(text: &str) -> Result<Vec<String>, ValueError> {
    let words = Some(words::split(text)).filter(|words| !words.is_empty());
    words.ok_or_else(|| ValueError("expected a value".to_owned()))
}

fn list<T: FromStr<Err = ValueError>>(text: &str) -> Result<Vec<T>, ValueError> {
    text.split(',').map(|word| word.trim().parse()).collect()
}

fn number<T: FromStr>(text: &str) -> Result<T, ValueError> {
    text.parse().map_err(|_| ValueError(format!("`{text}` is not a whole number in range")))
}

fn size(text: &str) -> Result<usize, ValueError> {
    let units = [("KiB", 10), ("K", 10), ("k", 10), ("MiB", 20), ("M", 20), ("GiB", 30), ("G", 30)];
    let scaled =
        units.iter().find_map(|(suffix, bits)| Some((text.strip_suffix(suffix)?, 1 << bits)));
    let (digits, unit) = scaled.unwrap_or((text, 1));
    let bytes = digits.parse().ok().and_then(|count: usize| count.checked_mul(unit));
    bytes.ok_or_else(|| ValueError(format!("`{text}` is not a size, such as 16384, 16K or 16KiB")))
}

fn pin_budget(text: &str) -> Result<usize, ValueError> {
    let fitting = Some(size(text)?).filter(|bytes| (32 << 10..=1 << 40).contains(bytes));
    fitting.ok_or_else(|| ValueError(format!("`{text}` is not from 32K to 1024G")))
}

fn seconds(text: &str) -> Result<Duration, ValueError> {
    let fitting = text.parse().ok().filter(|seconds| (0.1..=86_400.0).contains(seconds));
    let problem = || ValueError(format!("`{text}` is not a number of seconds from 0.1 to 86400"));
    fitting.map(Duration::from_secs_f64).ok_or_else(problem)
}

impl FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        let mut words = words::split(text).into_iter();
        while let Some(option) = words.next() {
            settings.set(&option, &option, &words.next().unwrap_or_default())?;
        }
        Ok(settings)
    }
}

impl Settings {
    /// The text of each option's value, in the order of [`NAMES`]. It is `None` for a default.
    fn values(&self) -> [Option<String>; NAMES.len()] {
        fn shown(value: Option<impl ToString>) -> Option<String> {
            value.map(|it| it.to_string())
        }
        fn unless<T: PartialEq + ToString>(default: T, value: T) -> Option<String> {
            shown(Some(value).filter(|value| *value != default))
        }
        fn joined<T>(items: &[T], show: impl Fn(&T) -> String, between: &str) -> Option<String> {
            (!items.is_empty()).then(|| Vec::from_iter(items.iter().map(show)).join(between))
        }
        [
            joined(&self.link, LinkKind::to_string, ","),
            joined(&self.progress, Placement::to_string, ","),
            shown(self.engine_cores),
            shown(self.nodes),
            shown(self.fault),
            shown(self.mtu),
            unless(DEFAULT_MAX_MEDIUM, self.max_medium),
            shown(Some(self.wait)),
            self.tuning_file.clone(),
            unless(PinMode::default(), self.pinning),
            shown(self.pin_budget),
            unless(OnFailure::default(), self.on_failure),
            unless(DEFAULT_NODE_TIMEOUT.as_secs_f64(), self.node_timeout.as_secs_f64()),
            shown(self.network),
            shown(self.interface.as_ref()),
            self.ofi.provider.clone(),
            unless(Registration::default(), self.ofi.registration),
            joined(&self.dpdk.ports, |it| words::escape(it), " "),
            shown(self.dpdk.address),
            shown(self.dpdk.gateway),
            unless(Pages::default(), self.dpdk.pages),
            joined(&self.dpdk.arguments, |it| words::escape(it), " "),
            self.firmware.clone(),
            joined(&self.qemu, |it| words::escape(it), " "),
            self.trace.clone(),
        ]
    }

    /// The first variable that would have to differ to give `other`, with the two values.
    pub(crate) fn difference(&self, other: &Self) -> Option<(&'static str, [String; 2])> {
        let pairs = NAMES.iter().zip(self.values().into_iter().zip(other.values()));
        let mut differing = pairs.filter(|(_, (one, other))| one != other);
        let show = |value: Option<String>| value.map_or("unset".to_owned(), |it| format!("`{it}`"));
        differing.next().map(|(name, (one, other))| (name.1, [one, other].map(show)))
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = NAMES.iter().zip(self.values());
        let options = given.filter_map(|(name, it)| Some([name.0, &words::escape(&it?)].join(" ")));
        f.write_str(&Vec::from_iter(options).join(" "))
    }
}
