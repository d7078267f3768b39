//! The installer and `gasnetrun`.

use std::fs;

use libtest_mimic::{Failed, Trial};

use crate::prefix::{built, directory, installer, make_install, prefix};
use crate::run::{command, output, run};

fn installer_refuses() -> Result<(), Failed> {
    let root = directory("refused")?;
    run(installer().arg(built()))?.failed(&["usage"])?;
    run(installer().arg(built()).arg(root.join("a b")))?.failed(&["a prefix can have only"])?;
    run(installer().arg(built()).arg(&root).env("SEGMENT", "large"))?.failed(&["SEGMENT is"])?;
    assert_eq!(fs::read_dir(&root)?.count(), 0, "a refusal has left files behind");
    run(installer().arg(root.join("unbuilt")).arg(&root))?.failed(&["libhydrant_gasnet.a"])
}

fn destdir_is_not_recorded() -> Result<(), Failed> {
    let (stage, target) = (directory("stage")?, directory("unused")?);
    // The second time is over the first.
    for _ in 0..2 {
        output(make_install(&target).arg(format!("DESTDIR={}", stage.display())))?;
    }
    assert_eq!(fs::read_dir(&target)?.count(), 0, "it has written outside DESTDIR");
    let root = stage.join(target.strip_prefix("/")?);
    assert!(root.join("bin/hydrant").exists() && root.join("include/hydrant_handler.h").exists());
    for conduit in ["smp", "udp", "ofi"] {
        assert!(root.join(format!("bin/gasnetrun_{conduit}")).exists());
        for name in ["seq", "parsync", "par"].map(|mode| format!("{conduit}-{mode}")) {
            assert!(root.join(format!("lib/libgasnet-{name}.a")).exists());
            let pc = format!("lib/pkgconfig/gasnet-{name}.pc");
            for file in [pc, format!("include/{conduit}-conduit/{name}.mak")] {
                let text = fs::read_to_string(root.join(&file))?;
                assert!(text.contains(&format!("-I{}/include", target.display())), "{file}");
                assert!(!text.contains(stage.to_str().unwrap()), "{file}");
            }
        }
    }
    Ok(fs::remove_dir_all(stage)?)
}

/// What UPC++ does with `--with-gasnet`, on a copy, as a user who cannot write to the prefix has to.
fn the_build_tree_serves_a_client() -> Result<(), Failed> {
    let (root, original) = (directory("tree")?, prefix(false)?.join("share/hydrant/gasnet-tree"));
    let (tree, installed) = (root.join("copy"), root.join("installed"));
    output(command("cp").arg("-r").args([&original, &tree]))?;
    fs::write(root.join("in"), "a = @CONDUITS@ @EXESUFFIX@&\nb = @GASNET_THREAD_LIBS@ @OTHER@\n")?;
    let mut fill = command(tree.join("config.status"));
    output(fill.current_dir(&root).env("CONFIG_FILES", "out:in"))?;
    assert_eq!(fs::read_to_string(root.join("out"))?, "a = smp udp &\nb = -lpthread @OTHER@\n");
    assert!(fs::read_to_string(tree.join("gasnet_config.h"))?.contains("EX_SPEC_VERSION_MINOR 19"));
    let target = format!("prefix={}", installed.display());
    output(command("make").current_dir(&tree).args(["all", "install", &target]))?;
    for folder in [tree, installed.join("include")] {
        assert!(folder.join("udp-conduit/udp-par.mak").exists(), "{folder:?}");
    }
    assert!(installed.join("bin/amudprun").exists());
    Ok(())
}

fn gasnetrun_refuses() -> Result<(), Failed> {
    let refusals: [(&[&str], &str); 5] = [
        (&[], "usage"),
        (&["true"], "usage"),
        (&["-n", "2"], "usage"),
        (&["-n"], "-n needs a value"),
        (&["-n", "2", "-bogus", "true"], "there is no option -bogus"),
    ];
    for (arguments, cause) in refusals {
        let outcome = run(command(prefix(false)?.join("bin/gasnetrun_udp")).args(arguments))?;
        outcome.failed(&["gasnetrun_udp: ", cause])?;
    }
    Ok(())
}

fn gasnetrun_keeps_arguments() -> Result<(), Failed> {
    let launcher = prefix(false)?.join("bin/amudprun");
    let job = ["-n2", "printf", "[%s][%s][%s]\\n", "a b", "", "-n"];
    assert_eq!(output(command(&launcher).args(job))?, "[a b][][-n]\n".repeat(2));
    let dry = run(command(&launcher).arg("-t").args(job))?;
    let only_shows = dry.status == Some(0) && dry.stdout.is_empty() && dry.stderr.contains("'a b'");
    dry.require(only_shows, "show its command and stop")
}

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("installer::refuses", installer_refuses),
        Trial::test("installer::destdir_is_not_recorded", destdir_is_not_recorded),
        Trial::test("installer::build_tree", the_build_tree_serves_a_client),
        Trial::test("gasnetrun::refuses", gasnetrun_refuses),
        Trial::test("gasnetrun::keeps_arguments", gasnetrun_keeps_arguments),
    ]
}
