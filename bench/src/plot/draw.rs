//! A plot as SVG: medians as points or bars, with the quartiles as whiskers.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::ruler::Ruler;
use super::{Plot, Scale, Series};
use crate::Result;

/// Okabe and Ito's, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(213, 94, 0), RGBColor(0, 114, 178), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];
const GREY: RGBColor = RGBColor(90, 90, 90);
const FONT: &str = "sans-serif";
const SIZE: (u32, u32) = (1100, 580);
/// The titles are above the chart and the legend is beside it, so that they cover nothing.
const TITLES: u32 = 64;
const LEGEND: u32 = 230;
/// Of the distance between groups, the share that bars fill.
const GROUP: f64 = 0.75;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Ruler, Ruler>>;

pub fn svg(plot: &Plot, machine: &str) -> Result<String> {
    let mut svg = String::new();
    draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area(), plot, machine)?;
    Ok(svg)
}

fn draw(area: &Area, plot: &Plot, machine: &str) -> Result<()> {
    let points = || plot.series.iter().flat_map(|series| &series.points);
    let across = Ruler::fit(&plot.x, points().map(|it| it.x))?;
    let up = Ruler::fit(&plot.y, points().flat_map(|it| it.y.quartiles))?;
    area.fill(&WHITE)?;
    area.draw(&Text::new(&*plot.title, (20, 14), (FONT, 26)))?;
    if let Some(rounds @ 2..) = points().map(|it| it.y.rounds.len()).max() {
        let method = format!("Medians and quartiles of {rounds} rounds, on {machine}");
        area.draw(&Text::new(method, (20, 44), (FONT, 17).into_font().color(&GREY)))?;
    }
    let (canvas, legend) = area.margin(TITLES, 0, 0, 0).split_horizontally(SIZE.0 - LEGEND);
    let mut chart = ChartBuilder::on(&canvas)
        .margin(14)
        .x_label_area_size(54)
        .y_label_area_size(84)
        .build_cartesian_2d(across, up)?;
    let has_bars = matches!(plot.x.scale, Scale::Groups(_));
    let mut mesh = chart.configure_mesh();
    if has_bars {
        mesh.disable_x_mesh();
    }
    mesh.light_line_style(TRANSPARENT)
        .bold_line_style(RGBColor(228, 228, 228))
        .label_style((FONT, 17))
        .axis_desc_style((FONT, 19))
        .x_label_formatter(&|&tick| plot.x.label(tick))
        .y_label_formatter(&|&tick| plot.y.label(tick))
        .x_desc(plot.x.caption())
        .y_desc(plot.y.caption())
        .draw()?;
    marks(&mut chart, plot, has_bars)?;

    let mut number = 0;
    for (line, series) in (0..).zip(&plot.series) {
        let pen = Pen { number: (!series.is_reference).then_some(number) };
        number += usize::from(!series.is_reference);
        let (left, y) = (4, 26 + 28 * line);
        if has_bars {
            bars(&mut chart, series, pen.colour(), line, plot.series.len())?;
            legend.draw(&Rectangle::new(
                [(left, y - 7), (left + 30, y + 7)],
                pen.colour().filled(),
            ))?;
        } else {
            curve(&chart, area, series, pen)?;
            pen.line(&legend, vec![(left, y), (left + 30, y)])?;
            pen.marker(&legend, (left + 15, y))?;
        }
        let absent = if series.points.is_empty() { " (not run)" } else { "" };
        let font = TextStyle::from((FONT, 18)).pos(Pos::new(HPos::Left, VPos::Center));
        legend.draw(&Text::new(format!("{}{absent}", series.label), (left + 38, y), font))?;
    }
    Ok(area.present()?)
}

fn marks(chart: &mut Chart, plot: &Plot, has_bars: bool) -> Result<()> {
    let ends = chart.y_range();
    let (side, shift) = if has_bars { (HPos::Center, 0) } else { (HPos::Left, 6) };
    for mark in &plot.marks {
        if !has_bars {
            let upright = [(mark.x, ends.start), (mark.x, ends.end)];
            chart.draw_series(DashedLineSeries::new(upright, 3, 4, GREY.into()))?;
        }
        let font = TextStyle::from((FONT, 17)).pos(Pos::new(side, VPos::Top));
        let text = Text::new(mark.text.clone(), (shift, 4), font);
        chart.draw_series([EmptyElement::at((mark.x, ends.end)) + text])?;
    }
    Ok(())
}

/// The series is number `place` of so many in each group.
fn bars(chart: &mut Chart, series: &Series, colour: RGBColor, place: i32, of: usize) -> Result<()> {
    let width = GROUP / of as f64;
    for point in &series.points {
        let left = point.x - GROUP / 2.0 + f64::from(place) * width;
        let corners = [(left, 0.0), (left + 0.92 * width, point.y.median)];
        chart.draw_series([Rectangle::new(corners, colour.filled())])?;
        let whisker = point.y.quartiles.map(|y| (left + 0.46 * width, y));
        chart.draw_series([PathElement::new(whisker, BLACK.stroke_width(2))])?;
    }
    Ok(())
}

fn curve(chart: &Chart, whole: &Area, series: &Series, pen: Pen) -> Result<()> {
    let pixel = |x, y| chart.backend_coord(&(x, y));
    pen.line(whole, series.points.iter().map(|it| pixel(it.x, it.y.median)).collect())?;
    for point in &series.points {
        let whisker = point.y.quartiles.map(|y| pixel(point.x, y));
        whole.draw(&PathElement::new(whisker, pen.colour()))?;
        pen.marker(whole, pixel(point.x, point.y.median))?;
    }
    Ok(())
}

/// How a series is drawn. A reference has no number.
#[derive(Clone, Copy)]
struct Pen {
    number: Option<usize>,
}

impl Pen {
    fn colour(self) -> RGBColor {
        self.number.map_or(GREY, |number| COLOURS[number % COLOURS.len()])
    }

    fn line(self, area: &Area, pixels: Vec<(i32, i32)>) -> Result<()> {
        let style = self.colour().stroke_width(2);
        match self.number {
            Some(_) => area.draw(&PathElement::new(pixels, style))?,
            None => area.draw(&DashedPathElement::new(pixels, 7, 5, style))?,
        }
        Ok(())
    }

    /// Their shapes differ, so that series which coincide can both be seen.
    fn marker(self, area: &Area, (x, y): (i32, i32)) -> Result<()> {
        let (solid, hollow) = (self.colour().filled(), self.colour().stroke_width(2));
        match self.number.map(|number| number % COLOURS.len()) {
            None => {}
            Some(0) => area.draw(&Circle::new((x, y), 4, solid))?,
            Some(1) => area.draw(&Rectangle::new([(x - 6, y - 6), (x + 6, y + 6)], hollow))?,
            Some(2) => area.draw(&TriangleMarker::new((x, y), 6, solid))?,
            Some(_) => area.draw(&Cross::new((x, y), 4, hollow))?,
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::Axis;
    use super::*;

    fn plot(figures: &[f64]) -> Plot {
        let points = (3..).zip(figures).map(|(power, &it)| (2f64.powi(4 * power), [it, it]));
        let y = Axis::new("Time", "µs", Scale::Decades);
        Plot::new("Title", Axis::of_bytes("Size"), y, vec![Series::new("a & b", points)])
    }

    #[test]
    fn axes_have_units_and_names_stay_text() {
        let svg = svg(&plot(&[0.3, 7.0]), "<script>").unwrap();
        for text in ["Time (µs, logarithmic)", "64 KiB", "\n0.5\n", "a &amp; b", "&lt;script&gt;"]
        {
            assert!(svg.contains(text), "{text} is not in {svg}");
        }
    }

    #[test]
    fn what_cannot_be_drawn_is_an_error() {
        for figures in [&[][..], &[1.0, 0.0], &[f64::NAN], &[f64::INFINITY]] {
            assert!(svg(&plot(figures), "").is_err(), "{figures:?}");
        }
    }
}
