//! What a run's figures depend on: the machine, and the versions of the peers.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde::Serialize;

use crate::child::{Child, LIMIT};
use crate::programs::Kit;

#[derive(Serialize)]
pub struct Machine {
    pub cpu: String,
    /// The two that everything ran on.
    pub cores: [usize; 2],
    pub kernel: String,
    pub debug_build: bool,
    /// Null for what is absent, or does not say.
    pub versions: BTreeMap<&'static str, Option<String>>,
}

impl Machine {
    pub fn survey(cores: [usize; 2], kit: &Kit) -> Self {
        let system = rustix::system::uname();
        let architecture = system.machine().to_string_lossy();
        let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let versions = [
            ("Hydrant", Some(env!("CARGO_PKG_VERSION").into())),
            ("UCX", version("ucx_info", &["-v"])),
            ("Open MPI", version("mpirun", &["--version"])),
            ("DPDK", version("pkg-config", &["--modversion", "libdpdk"])),
            ("libfabric", version("pkg-config", &["--modversion", "libfabric"])),
            ("GASNet", kit.gasnet.peer_version()),
            ("GPI-2", kit.gaspi.peer_version()),
        ];
        Self {
            // Arm's kernels name no model.
            cpu: model(&processors).unwrap_or(architecture.into()),
            cores,
            kernel: system.release().to_string_lossy().into(),
            debug_build: cfg!(debug_assertions),
            versions: versions.into(),
        }
    }
}

/// A virtual machine's name for it is often vague, so its numbers go with that.
fn model(processors: &str) -> Option<String> {
    let fields = processors.lines().filter_map(|line| line.split_once(':'));
    let field = |name| fields.clone().find(|it| it.0.trim() == name).map(|it| it.1.trim());
    let numbers = field("cpu family").zip(field("model"));
    let numbers = numbers.map(|(family, model)| format!(" (family {family}, model {model})"));
    Some(field("model name")?.to_owned() + &numbers.unwrap_or_default())
}

fn version(program: &str, arguments: &[&str]) -> Option<String> {
    let said = Child::start(Command::new(program).args(arguments)).ok()?.finish(LIMIT).ok()?;
    first_version(&said).map(String::from)
}

fn first_version(text: &str) -> Option<&str> {
    let mut words = text.split(|it: char| it.is_whitespace() || it == '=');
    words.find(|word| word.starts_with(|it: char| it.is_ascii_digit()) && word.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_and_models_are_found_among_other_words() {
        assert_eq!(first_version("# UCT version=1.12.1 revision 7"), Some("1.12.1"));
        assert_eq!(first_version("mpirun (Open MPI) 4.1.4\n\nReport bugs"), Some("4.1.4"));
        assert_eq!(first_version("libucs.so.0 has 3 errors"), None);
        let processors = "cpu family\t: 26\nmodel\t\t: 2\nmodel name\t: AMD EPYC\n";
        assert_eq!(model(processors).unwrap(), "AMD EPYC (family 26, model 2)");
    }
}
