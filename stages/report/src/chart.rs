//! Lines, dots and bands on two axes, and bars.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::Picture;
use crate::picture::{COLOURS, GREY, INK, LEFT, Legend, RIGHT, WIDTH, font, label, tick};

/// A longer line is thinned.
pub(crate) const MAX_POINTS: usize = 1500;
const HEIGHT: u32 = 300;
/// With more points than this, a line gets no dots.
const DOTTED: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Line,
    Dots,
    /// The points go round an area.
    Band,
}

pub(crate) struct Series {
    pub(crate) name: String,
    pub(crate) colour: RGBColor,
    pub(crate) mark: Mark,
    pub(crate) points: Vec<(f64, f64)>,
}

impl Series {
    pub(crate) fn new(
        name: &str,
        colour: RGBColor,
        mark: Mark,
        points: impl Iterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points.filter(|point| (point.0 + point.1).is_finite()).collect();
        Self { name: name.to_owned(), colour, mark, points }
    }
}

#[derive(Default)]
pub(crate) struct Chart<'a> {
    /// The names of the axes, with their units.
    pub(crate) axes: [&'a str; 2],
    pub(crate) series: Vec<Series>,
    /// In place of the range of the points.
    pub(crate) x: Option<Range<f64>>,
    pub(crate) y: Option<Range<f64>>,
    /// Named places on the x axis.
    pub(crate) rules: Vec<(&'a str, f64)>,
    /// Whether it takes half a page's width. Its x values are then whole numbers.
    pub(crate) is_half: bool,
}

/// At most about [`MAX_POINTS`] of a line's points: the lowest and the highest of each span, so
/// that no spike is lost.
pub(crate) fn envelope(points: &[(f64, f64)]) -> impl Iterator<Item = (f64, f64)> {
    points.chunks((2 * points.len() / MAX_POINTS).max(1)).flat_map(|span| {
        let by_height = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
        let extremes = [span.iter().min_by(by_height), span.iter().max_by(by_height)];
        let mut kept = Vec::from_iter(extremes.into_iter().flatten().copied());
        kept.sort_by(|a, b| a.0.total_cmp(&b.0));
        kept.dedup();
        kept
    })
}

/// A range around the values that is never empty.
fn around(values: impl Iterator<Item = f64>) -> Range<f64> {
    let ends = values.fold(None, |ends, value| {
        Some(ends.map_or((value, value), |(a, b)| (value.min(a), value.max(b))))
    });
    let (low, high) = ends.unwrap_or((0.0, 1.0));
    let margin = (0.04 * (high - low)).max(0.002 * high.abs()).max(1e-9);
    low - margin..high + margin
}

impl Chart<'_> {
    pub(crate) fn draw(&self) -> Picture {
        let (width, left) = if self.is_half { (WIDTH / 2 - 10, 70) } else { (WIDTH, LEFT) };
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x = self.x.clone().unwrap_or_else(|| around(points().map(|point| point.0)));
        let y = self.y.clone().unwrap_or_else(|| around(points().map(|point| point.1)));
        let fill = |series: &Series| {
            series.colour.mix(if series.mark == Mark::Band { 0.25 } else { 1.0 }).filled()
        };
        let legend = Legend::new(
            self.series.iter().map(|series| (series.name.clone(), fill(series))),
            left,
            width,
        );
        let x_tick = |x: &f64| {
            if self.is_half && (x - x.round()).abs() > 1e-6 { String::new() } else { tick(x) }
        };
        Picture::draw((width, HEIGHT), |area| {
            legend.draw(area)?;
            let mut chart = ChartBuilder::on(area)
                .margin_top(legend.height)
                .margin_right(RIGHT)
                .margin_left(left - 70)
                .y_label_area_size(70)
                .x_label_area_size(44)
                .build_cartesian_2d(x, y.clone())?;
            (chart.configure_mesh().x_desc(self.axes[0]).y_desc(self.axes[1]))
                .label_style(("sans-serif", 15))
                .max_light_lines(0)
                .bold_line_style(BLACK.mix(0.07))
                .y_labels(7)
                .x_label_formatter(&x_tick)
                .y_label_formatter(&tick)
                .draw()?;
            for series in &self.series {
                let Series { colour, mark, points, .. } = series;
                match mark {
                    Mark::Band => {
                        chart.plotting_area().draw(&Polygon::new(points.clone(), fill(series)))?
                    }
                    Mark::Line => {
                        chart.plotting_area().draw(&PathElement::new(points.clone(), colour))?
                    }
                    Mark::Dots => {}
                }
                if *mark == Mark::Dots || (*mark == Mark::Line && points.len() <= DOTTED) {
                    chart.draw_series(
                        points.iter().map(|&at| Circle::new(at, 3, colour.filled())),
                    )?;
                }
            }
            self.rules.iter().try_for_each(|&(name, x)| {
                chart
                    .plotting_area()
                    .draw(&PathElement::new([(x, y.start), (x, y.end)], INK.mix(0.6)))?;
                let (x, y) = chart.backend_coord(&(x, y.end));
                area.draw_text(name, &font(14, HPos::Left), (x + 4, y + 8))
            })
        })
    }
}

/// A bar for each name, the first in colour.
pub(crate) fn bars(values: &[(String, f64)], axis: &str) -> Picture {
    coloured_bars(values, axis, |at| if at == 0 { COLOURS[0] } else { GREY })
}

/// A bar for each name, in the colour of its position. A value that is no number leaves a gap.
pub(crate) fn coloured_bars(
    values: &[(String, f64)],
    axis: &str,
    colour: impl Fn(usize) -> RGBColor,
) -> Picture {
    const ROW: u32 = 26;
    let rows = values.len() as f64;
    let end = 1.1 * values.iter().map(|(_, value)| *value).fold(1e-9, f64::max);
    let left = (20
        + 7 * values.iter().map(|(name, _)| name.chars().count().min(64)).max().unwrap_or(0)
            as u32)
        .max(LEFT);
    Picture::draw((WIDTH, ROW * values.len() as u32 + 50), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_top(6)
            .margin_right(RIGHT)
            .margin_left(left)
            .x_label_area_size(44)
            .build_cartesian_2d(0.0..end, 0.0..rows.max(1.0))?;
        (chart.configure_mesh().disable_mesh().x_desc(axis))
            .label_style(("sans-serif", 15))
            .x_label_formatter(&tick)
            .draw()?;
        values.iter().enumerate().filter(|(_, (_, value))| value.is_finite()).try_for_each(
            |(at, (name, value))| {
                let middle = rows - at as f64 - 0.5;
                let bar = Rectangle::new(
                    [(0.0, middle - 0.35), (*value, middle + 0.35)],
                    colour(at).filled(),
                );
                chart.plotting_area().draw(&bar)?;
                let (x, y) = chart.backend_coord(&(*value, middle));
                area.draw_text(&label(name, 64), &font(15, HPos::Right), (left as i32 - 8, y))?;
                area.draw_text(&format!("{value:.2}"), &font(15, HPos::Left), (x + 6, y))
            },
        )
    })
}
