//! Runs one of the manual's programs, such as `hydrant-manual tutorial_0`, or a page's excerpt.

mod excerpts;

type Main = fn() -> hydrant::Result<()>;

include!(concat!(env!("OUT_DIR"), "/programs.rs"));

fn main() -> hydrant::Result<()> {
    let (all, wanted) = (PROGRAMS.iter().chain(excerpts::ALL), std::env::args().nth(1));
    let Some((_, program)) = all.clone().find(|(name, _)| Some(*name) == wanted.as_deref()) else {
        eprintln!("usage: hydrant-manual {}", Vec::from_iter(all.map(|it| it.0)).join("|"));
        std::process::exit(2)
    };
    program()
}
