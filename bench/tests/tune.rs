//! `hydrant-bench tune`, as a user runs it. It needs `hydrant`, which `hydrant-cli` builds beside it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hydrant_boot::Tuning;
use hydrant_core::collective::Kind;

const BENCH: &str = env!("CARGO_BIN_EXE_hydrant-bench");

fn folder(name: &str) -> PathBuf {
    let name = format!("tune-{name}-{}", std::process::id());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn tune(folder: &Path, arguments: &str) -> Output {
    Command::new(BENCH).current_dir(folder).arg("tune").args(arguments.split(' ')).output().unwrap()
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[test]
fn a_quick_run_writes_a_table_that_a_job_runs_with() {
    let folder = folder("quick");
    let (table, questions) = (folder.join("table"), folder.join("questions"));
    fs::write(&table, "an older table").unwrap();
    let tuned = tune(&folder, "-n 3 --link shm --max-bytes 16 --output table");
    assert!(tuned.status.success(), "{}", said(&tuned));
    assert!(said(&tuned).contains("[11/11] exclusive-scan on 3 ranks"), "{}", said(&tuned));
    assert!(Tuning::load(&table).unwrap().rules().iter().all(|rule| rule.ranks == (3..=3)));

    // These name no algorithm, so the table picks it. The ranks check what they get.
    let lines = Kind::TUNABLE.map(|kind| format!("{0} 8 4\n{0} 16 4\n", kind.name()));
    fs::write(&questions, lines.concat()).unwrap();
    let mut job = Command::new("timeout");
    job.args(["--kill-after=5", "120"]).arg(Path::new(BENCH).with_file_name("hydrant"));
    job.args(["run", "-n", "3", "--tuning"]).arg(&table).args([BENCH, "--role", "tuning-rank"]);
    let ran = job.stdin(File::open(questions).unwrap()).output().unwrap();
    assert!(ran.status.success(), "{}", said(&ran));
    assert_eq!(String::from_utf8_lossy(&ran.stdout).lines().count(), 2 * lines.len());
    fs::remove_dir_all(folder).unwrap();
}

#[test]
fn bad_arguments_are_explained_and_leave_the_file_alone() {
    let folder = folder("bad");
    fs::write(folder.join("table"), "an older table").unwrap();
    for (arguments, why) in [
        ("-o table", "--ranks"),
        ("-o table -n 2,1", "1 is not in 2.."),
        ("-o table -n 2 --max-bytes 1.5M", "such as 4096"),
        ("-o table -n 4096", "lower --max-bytes"),
        ("-o table -n 2 --link pigeon", "pigeon"),
        ("-o table -n 2,3 --progress inline,thread", "progress"),
        ("-o absent/table -n 2", "cannot write absent/table"),
        ("-o . -n 2", "not a regular file"),
    ] {
        let refused = tune(&folder, arguments);
        let said = said(&refused);
        assert!(!refused.status.success() && said.contains(why), "{arguments}: {said}");
        assert!(!said.contains("[1/"), "{arguments} was refused late: {said}");
    }
    assert_eq!(fs::read_to_string(folder.join("table")).unwrap(), "an older table");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    fs::remove_dir_all(folder).unwrap();
}
