//! The installed prefix and the programs, each made once by the first test that needs it.

use std::path::PathBuf;
use std::sync::OnceLock;

use libtest_mimic::Failed;

use crate::prefix::{CRATE, client_flags, directory, make_install};
use crate::run::{command, output};

const CLIENT: &str = "c/main.c c/job.c c/refusals.c c/segments.c c/transfers.c c/messages.c \
    c/collectives.c c/timeouts.c c/threads.c c/statistics.c c/endings.c";

type Once = OnceLock<Result<PathBuf, Failed>>;

pub fn prefix() -> Result<PathBuf, Failed> {
    static PREFIX: Once = Once::new();
    let install = || {
        let prefix = directory("gaspi")?;
        output(make_install(&prefix).env_remove("FC"))?;
        Ok(prefix)
    };
    PREFIX.get_or_init(install).clone()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Client,
    LayoutC,
    LayoutCxx,
    /// With the tracer, and the static `libGPI2-dbg`.
    TracedStatic,
    /// With the tracer, and the shared `libGPI2-dbg`.
    TracedShared,
    Untraced,
    /// The tracer alone, to be preloaded.
    Tracer,
    Fortran,
}

impl Program {
    pub fn path(self) -> Result<PathBuf, Failed> {
        static PATHS: [Once; Program::Fortran as usize + 1] = [const { Once::new() }; _];
        PATHS[self as usize].get_or_init(|| self.build()).clone()
    }

    fn build(self) -> Result<PathBuf, Failed> {
        let (line, sources, library) = match self {
            Self::Client => ("cc -O1", CLIENT, "-lGPI2"),
            Self::LayoutC => ("cc -std=c11 -pedantic", "c/layout.c", "-lGPI2"),
            Self::LayoutCxx => ("c++ -std=c++11 -pedantic -x c++", "c/layout.c", "-lGPI2"),
            Self::TracedStatic => ("cc -s", "c/traced.c c/tracer.c", "-l:libGPI2-dbg.a"),
            Self::TracedShared => ("cc", "c/traced.c c/tracer.c", "-lGPI2-dbg"),
            Self::Untraced => ("cc -std=c99", "c/traced.c", "-lGPI2-stats"),
            Self::Tracer => ("cc -shared -fPIC", "c/tracer.c", "-lGPI2"),
            Self::Fortran => ("gfortran -std=f2008", "fortran/ring.f90", "-lGPI2"),
        };
        let mut query = command("pkg-config");
        query.env("PKG_CONFIG_PATH", prefix()?.join("lib/pkgconfig"));
        query.args(["--cflags", "--libs", "GPI2"]);
        let flags = output(query.args((self == Self::TracedStatic).then_some("--static")))?;

        let (directory, mut words) = (directory(&format!("gaspi-{self:?}"))?, line.split(' '));
        let mut compiler = command(words.next().unwrap());
        compiler.args(words).args(["-Wall", "-Wextra", "-Werror", "-o", "program"]);
        // A sanitizer has to be loaded before anything that is preloaded.
        if !matches!(self, Self::Tracer | Self::Untraced) {
            compiler.args(client_flags().split_whitespace());
        }
        compiler.args(sources.split_whitespace().map(|name| format!("{CRATE}/tests/{name}")));
        compiler.args(flags.split_whitespace().map(|it| if it == "-lGPI2" { library } else { it }));
        output(compiler.current_dir(&directory))?;
        Ok(directory.join("program"))
    }
}
