//! A run: the rows that were asked for, then the plots, then the tables.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::value_parser;

use crate::child::Unavailable;
use crate::judge::{self, Outcome, Verdict};
use crate::machine::Machine;
use crate::programs::{Kit, Programs};
use crate::results::{Drawing, Results, Shelf};
use crate::rows::{self, Row};
use crate::study::Study;
use crate::{Result, cores, gasnet, gaspi, measure, plot, report, select};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Rows such as `udp.round-trip`, plots such as `plot.latency.shm`, or groups such as `udp`
    /// [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Keep results.json, results.txt and the plots there. Without it no plot is drawn
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print the JSON, which has every round's figures, in place of the tables
    #[arg(long)]
    json: bool,
    /// Fail a row or plot that lacks a peer, a library or a tool
    #[arg(long)]
    strict: bool,
    /// Rounds for each row and point [default: 15, 3 for the slow rows, 7 in plots]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// The most ranks in `plot.scaling`. 4096 take over 4 GiB of memory
    #[arg(long, value_name = "N", default_value_t = hydrant_sim::MAX_RANKS)]
    #[arg(value_parser = value_parser!(u32).range(4..=i64::from(hydrant_sim::MAX_RANKS)))]
    simulate: u32,
    #[command(flatten)]
    libraries: gasnet::Options,
    /// Measure the GPI-2 installed there (built for Ethernet), in place of its recorded figure
    #[arg(long, value_name = "PREFIX")]
    gpi2: Option<PathBuf>,
    /// List the rows, each with the command that runs it alone, and the plots
    #[arg(long, conflicts_with_all = ["output", "json", "rounds", "gasnet", "gpi2", "prefix"])]
    list: bool,
}

/// What a run is to measure.
pub struct Choice {
    rows: Vec<Row>,
    studies: Vec<Study>,
}

impl Options {
    pub fn choose(&self) -> Result<Choice, String> {
        let (mut rows, mut studies) = (rows::all(), Study::all());
        let known = rows.iter().map(|it| it.name.clone()).chain(studies.iter().map(Study::name));
        select::check(&Vec::from_iter(known), &self.names)?;
        studies.retain(|it| select::is_chosen(&it.name(), &self.names));
        if self.output.is_none() && !self.list {
            if let Some(study) = studies.first().filter(|_| !self.names.is_empty()) {
                return Err(format!("{} needs a folder: add --output DIR", study.name()));
            }
            studies.clear();
        }
        let is_drawn = |row: &Row| studies.iter().any(|study| study.draws(&row.name));
        rows.retain(|row| select::is_chosen(&row.name, &self.names) || is_drawn(row));
        if let Some(prefix) = &self.libraries.gasnet {
            rows.iter_mut().for_each(|row| row.measure_gasnet(prefix));
        }
        if self.gpi2.is_some() {
            rows.iter_mut().for_each(Row::measure_gpi2);
        }
        Ok(Choice { rows, studies })
    }

    /// Builds what `choice` needs of the libraries, so that a bad prefix is refused at once.
    fn kit(&self, Choice { rows, studies }: &Choice) -> Result<Kit> {
        let programs = Programs::find()?;
        let twins = Vec::from_iter(studies.iter().filter_map(Study::gasnet_twin));
        let gasnet = gasnet::Libraries::find(&self.libraries, &programs, rows, &twins)?;
        let (own, peer) = (self.libraries.prefix.as_deref(), self.gpi2.as_deref());
        let gaspi = gaspi::Libraries::find(own, peer, &programs, rows)?;
        Ok(Kit { programs, mpi: Default::default(), gasnet, gaspi })
    }
}

pub fn run(options: &Options, choice: &Choice) -> Result<()> {
    if options.list {
        return Ok(io::stdout().write_all(report::list(&choice.rows, &choice.studies).as_bytes())?);
    }
    let shelf = options.output.as_deref().map(Shelf::open).transpose()?;
    let kit = options.kit(choice)?;
    let cores = cores::keep_two()?;
    eprintln!("{} on cores {} and {}", kit.programs.launcher.display(), cores[0], cores[1]);
    kit.gasnet.announce();
    kit.gaspi.announce();
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build: use --release for figures that mean something.");
    }
    if let Some(shelf) = &shelf {
        let mut files = choice.studies.iter().map(Study::file).chain([Shelf::TEXT.into()]);
        files.try_for_each(|file| shelf.clear(&file))?;
    }
    let mut run = Run {
        options,
        results: Results::new(Machine::survey(cores, &kit)),
        kit,
        shelf: shelf.as_ref(),
        steps: choice.rows.len() + choice.studies.len(),
        began: Instant::now(),
    };
    choice.rows.iter().for_each(|row| run.row(row));
    if let Some(shelf) = &shelf {
        choice.studies.iter().for_each(|study| run.plot(study, shelf));
    }
    run.finish()
}

struct Run<'a> {
    options: &'a Options,
    kit: Kit,
    shelf: Option<&'a Shelf>,
    results: Results,
    steps: usize,
    began: Instant,
}

impl Run<'_> {
    fn save(&self) -> Result<()> {
        self.shelf.map_or(Ok(()), |shelf| shelf.write(Shelf::JSON, &self.results.json()?))
    }

    /// Starts a step's line, having saved all so far in case this step is the last.
    fn begin(&self, name: &str) -> Instant {
        // A full disk must not end the measurements. The last save reports it as a failure.
        if let Err(error) = self.save() {
            eprintln!("hydrant-bench: {error}");
        }
        let number = self.results.rows.len() + self.results.plots.len() + 1;
        let clock = report::clock(self.began.elapsed().as_secs_f64());
        eprint!("[{number}/{}] {clock} {name} ...", self.steps);
        Instant::now()
    }

    fn row(&mut self, row: &Row) {
        let began = self.begin(&row.name);
        let rounds = if row.is_exact { 1 } else { self.options.rounds.unwrap_or(row.rounds) };
        let mut outcome = match measure::row(row, &self.kit, rounds) {
            Ok(samples) => judge::judge(row, &samples, &self.results.rows),
            Err(error) if error.is::<Unavailable>() => Outcome::unavailable(row, error.to_string()),
            Err(error) => Outcome::failed(row, error.to_string()),
        };
        if self.options.strict && outcome.lacks_something() {
            outcome.verdict = Verdict::Failed;
        }
        outcome.seconds = began.elapsed().as_secs_f64();
        eprintln!(" {}", report::progress(&outcome));
        self.results.rows.push(outcome);
    }

    fn plot(&mut self, study: &Study, shelf: &Shelf) {
        let (name, options) = (study.name(), self.options);
        let began = self.begin(&name);
        let mut drawing = Drawing { name, file: None, error: None, seconds: 0.0, data: None };
        let mut draw = || -> Result<()> {
            let data =
                study.measure(&self.kit, options.rounds, options.simulate, &self.results.rows)?;
            let data = drawing.data.insert(data);
            shelf.write(&study.file(), &plot::svg(data, &self.results.machine.cpu)?)?;
            drawing.file = Some(study.file());
            match &data.failure {
                Some(why) => Err(why.as_str().into()),
                None if options.strict && !data.gaps.is_empty() => Err(data.gaps.join(" ").into()),
                None => Ok(()),
            }
        };
        drawing.error = draw().err().map(|error| error.to_string());
        drawing.seconds = began.elapsed().as_secs_f64();
        eprintln!(" {}", report::drawn(&drawing));
        self.results.plots.push(drawing);
    }

    fn finish(mut self) -> Result<()> {
        self.results.complete = true;
        let tables = report::whole(&self.results);
        let saved = self.save().and(self.shelf.map_or(Ok(()), |it| it.write(Shelf::TEXT, &tables)));
        let text = if self.options.json { self.results.json()? } else { tables };
        let printed = io::stdout().write_all(text.as_bytes());
        saved?;
        if let Some(folder) = &self.options.output {
            eprintln!("The results are in {}", folder.display());
        }
        match &self.results.failures()[..] {
            [] => Ok(printed?),
            failed => Err(format!("these failed to run: {}", failed.join(", ")).into()),
        }
    }
}
