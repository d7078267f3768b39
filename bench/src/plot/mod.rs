//! A plot as data, which goes into the JSON. `draw` makes SVG of it, on the axes of `ruler`.

mod draw;
mod ruler;

use serde::Serialize;

pub use draw::svg;

use crate::stats::Summary;

#[derive(Serialize)]
pub struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Each keeps its place when it has no points, and so its colour from plot to plot.
    pub series: Vec<Series>,
    pub marks: Vec<Mark>,
    /// Why series are missing.
    pub gaps: Vec<String>,
    /// What was measured along with it, as text.
    pub tables: String,
    /// What went wrong in that. The plot is still drawn, but the run fails.
    #[serde(skip)]
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub struct Axis {
    pub quantity: &'static str,
    /// That of the points. It is empty for a count.
    pub unit: &'static str,
    pub scale: Scale,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Linear,
    Decades,
    Doublings,
    /// A group of bars for each, at 0, 1 and so on.
    Groups(Vec<String>),
}

#[derive(Serialize)]
pub struct Series {
    pub label: String,
    /// A floor or a formula, which is drawn dashed.
    pub is_reference: bool,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
    pub x: f64,
    pub y: Summary,
}

/// Words at the top of the plot: over a group of bars, or else beside an upright line.
#[derive(Serialize)]
pub struct Mark {
    pub x: f64,
    pub text: String,
}

impl Plot {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, series: Vec<Series>) -> Self {
        let (marks, gaps, tables) = Default::default();
        Self { title: title.into(), x, y, series, marks, gaps, tables, failure: None }
    }
}

impl Axis {
    const BYTES: &str = "bytes";

    pub fn new(quantity: &'static str, unit: &'static str, scale: Scale) -> Self {
        Self { quantity, unit, scale }
    }

    pub fn of_bytes(quantity: &'static str) -> Self {
        Self::new(quantity, Self::BYTES, Scale::Doublings)
    }
}

impl Series {
    /// Each point comes with its rounds, and one that has none is left out.
    pub fn new<R: IntoIterator<Item = f64>>(
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, R)>,
    ) -> Self {
        let point = |(x, rounds)| Some(Point { x, y: Summary::of(rounds)? });
        let points = points.into_iter().filter_map(point).collect();
        Self { label: label.into(), is_reference: false, points }
    }

    pub fn reference(self) -> Self {
        Self { is_reference: true, ..self }
    }
}
