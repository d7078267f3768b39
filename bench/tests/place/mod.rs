//! A folder from which the benchmark is run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

const BENCH: &str = env!("CARGO_BIN_EXE_hydrant-bench");
/// Seconds for one run.
const LIMIT: &str = "600";
const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Has both programs in `bin`, so that no installation beside the originals is found.
pub struct Place(pub PathBuf);

impl Place {
    pub fn new(name: &str) -> Self {
        let name = format!("hydrant-bench-test-{name}-{}", std::process::id());
        let place = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        let bin = place.0.join("bin");
        fs::create_dir_all(&bin).unwrap();
        fs::hard_link(BENCH, bin.join("hydrant-bench")).unwrap();
        fs::hard_link(Path::new(BENCH).with_file_name("hydrant"), bin.join("hydrant")).unwrap();
        // UCX is slow to try out, and is not what is tested.
        symlink("/bin/false", bin.join("ucx_perftest")).unwrap();
        place
    }

    /// `name` is `gasnet` or `gaspi`.
    pub fn install_library(&self, name: &str, prefix: &str) {
        let library = Path::new(BENCH).with_file_name(format!("libhydrant_{name}.a"));
        // `cargo test` does not put a static library in place.
        assert!(library.is_file(), "use `make test`, or `cargo build -p hydrant-{name}` first");
        let mut install = Command::new(Path::new(CRATE).join(format!("../host/{name}/install")));
        install.env_remove("DESTDIR").env_remove("SEGMENT");
        let ran = install.arg(library.parent().unwrap()).arg(self.0.join(prefix)).output().unwrap();
        assert!(ran.status.success(), "{}", said(&ran));
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.0.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn bench(&self, arguments: &str) -> Output {
        let path = format!("{}/bin:{}", self.0.display(), std::env::var("PATH").unwrap());
        let mut bench = Command::new("timeout");
        bench.args(["--kill-after=5", LIMIT]).arg(self.0.join("bin/hydrant-bench"));
        bench.current_dir(&self.0).env("PATH", path).args(["--rounds", "1"]);
        bench.args(arguments.split(' ')).output().unwrap()
    }

    /// It must be so before any row has run.
    pub fn assert_refused(&self, arguments: &str, why: &str) {
        let refused = self.bench(arguments);
        let said = said(&refused);
        assert!(!refused.status.success() && said.contains(why), "{arguments}: {said}");
        assert!(!said.contains("[1/"), "{arguments} was refused late: {said}");
    }

    pub fn rows(&self, arguments: &str) -> Vec<Value> {
        let ran = self.bench(&format!("--json {arguments}"));
        assert!(ran.status.success(), "{}", said(&ran));
        let mut results: Value = serde_json::from_slice(&ran.stdout).unwrap();
        serde_json::from_value(results["rows"].take()).unwrap()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

pub fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}
