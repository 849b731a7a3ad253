//! Heat maps: communication matrices, and a sweep's errors.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_patterns::{Description, Heat};

use crate::Picture;
use crate::picture::{Area, Drawn, GREY, WIDTH, font, label};

const COLUMNS: usize = 3;
const PANEL: u32 = WIDTH / COLUMNS as u32;
/// The patterns that get a panel.
const MAX_PATTERNS: usize = 10;
/// The decades of bytes that colours span.
const DECADES: f64 = 4.0;

/// From yellow at 0 to dark blue at 1. Viridis keeps its order for colour-blind readers.
fn shade(share: f64) -> RGBColor {
    let colour = colorous::VIRIDIS.eval_continuous(1.0 - share.clamp(0.0, 1.0));
    RGBColor(colour.r, colour.g, colour.b)
}

/// The whole matrix, each pattern, and the residual, on one logarithmic scale.
pub fn matrices(description: &Description) -> Picture {
    let mut whole = description.residual.clone();
    for pattern in &description.patterns {
        let cells = whole.cells.iter_mut().flatten().zip(pattern.heat.cells.iter().flatten());
        cells.for_each(|(sum, bytes)| *sum += bytes);
    }
    let most = whole.cells.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut panels = vec![("all traffic", 1.0, &whole)];
    let patterns = description.patterns.iter().take(MAX_PATTERNS);
    panels.extend(
        patterns.map(|found| (found.text.as_str(), found.bytes / description.bytes, &found.heat)),
    );
    panels.push(("unexplained", 1.0 - description.explained, &description.residual));
    let rows = panels.len().div_ceil(COLUMNS);
    Picture::draw((WIDTH, rows as u32 * (PANEL + 30) + 50), |area| {
        let (grid, key) = area.split_vertically(rows as u32 * (PANEL + 30));
        for (area, (name, share, heat)) in grid.split_evenly((rows, COLUMNS)).iter().zip(panels) {
            let (first, second) = name
                .split_once(" in ")
                .map_or((name, String::new()), |(a, b)| (a, format!("in {b}")));
            let lines = [
                label(first, 44),
                label(&second, 44),
                format!("{:.2} % of the bytes", 100.0 * share),
            ];
            for (y, line) in (20..).step_by(15).zip(lines.iter().filter(|line| !line.is_empty())) {
                area.draw_text(line, &font(15, HPos::Center), (PANEL as i32 / 2 + 18, y))?;
            }
            matrix(area, heat, most)?;
        }
        for step in 0..100 {
            let x = 400 + 4 * step;
            key.draw(&Rectangle::new(
                [(x, 8), (x + 4, 22)],
                shade(f64::from(step) / 99.0).filled(),
            ))?;
        }
        let per = if whole.pooled() == 1 {
            "pair".to_owned()
        } else {
            format!("{0}×{0} ranks", whole.pooled())
        };
        key.draw_text(&format!("bytes per {per}"), &font(15, HPos::Right), (390, 15))?;
        (0..=DECADES as i32).try_for_each(|decade| {
            let text = format!("{:.1e}", most / 10f64.powi(decade));
            key.draw_text(&text, &font(14, HPos::Center), (800 - 400 * decade / DECADES as i32, 34))
        })
    })
}

fn matrix(area: &Area<'_>, heat: &Heat, most: f64) -> Drawn {
    let (ranks, pooled) = (heat.ranks as i32, heat.pooled() as i32);
    let mut chart = ChartBuilder::on(area)
        .margin_top(60)
        .margin_left(8)
        .margin_right(10)
        .x_label_area_size(42)
        .y_label_area_size(54)
        .build_cartesian_2d(0..ranks, ranks..0)?;
    (chart.configure_mesh().disable_mesh().x_desc("receiver (rank)").y_desc("sender (rank)"))
        .label_style(("sans-serif", 14))
        .x_labels(6)
        .y_labels(6)
        .draw()?;
    let corner = |to: i32, from: i32| ((to * pooled).min(ranks), (from * pooled).min(ranks));
    for (from, row) in (0..).zip(&heat.cells) {
        let cells = (0..).zip(row).filter(|(_, bytes)| **bytes > 0.0).map(|(to, bytes)| {
            let colour = shade(1.0 + (bytes / most).log10() / DECADES);
            Rectangle::new([corner(to, from), corner(to + 1, from + 1)], colour.filled())
        });
        chart.draw_series(cells)?;
    }
    chart.plotting_area().draw(&Rectangle::new([(0, 0), (ranks, ranks)], GREY))
}

/// A table of errors in colour. Dark is good, and a cell without a value is empty.
pub(crate) fn error_map(
    [(x_name, xs), (y_name, ys)]: [(&str, &[&str]); 2],
    value: impl Fn(usize, usize) -> Option<f64>,
    [least, most]: [f64; 2],
) -> Picture {
    const CELL: (i32, i32) = (60, 32);
    let (left, bottom) = (100, 26 + CELL.1 * ys.len() as i32);
    let width = (left + CELL.0 * xs.len() as i32 + 10).max(260);
    Picture::draw((width as u32, bottom as u32 + 70), |area| {
        for step in 0..30 {
            let corners = [(70 + 4 * step, bottom + 48), (74 + 4 * step, bottom + 60)];
            area.draw(&Rectangle::new(corners, shade(1.0 - f64::from(step) / 29.0).filled()))?;
        }
        area.draw_text(&format!("{least:.2} %"), &font(14, HPos::Right), (64, bottom + 54))?;
        area.draw_text(&format!("{most:.2} %"), &font(14, HPos::Left), (196, bottom + 54))?;
        let middle = |x: usize, y: usize| {
            (left + CELL.0 * x as i32 + CELL.0 / 2, 26 + CELL.1 * y as i32 + CELL.1 / 2)
        };
        area.draw_text(&label(y_name, 30), &font(15, HPos::Left), (4, 12))?;
        area.draw_text(
            &label(x_name, 30),
            &font(15, HPos::Center),
            (left + CELL.0 * xs.len() as i32 / 2, bottom + 32),
        )?;
        for (at, name) in xs.iter().enumerate() {
            area.draw_text(
                &label(name, 8),
                &font(15, HPos::Center),
                (middle(at, 0).0, bottom + 12),
            )?;
        }
        for (row, name) in ys.iter().enumerate() {
            area.draw_text(&label(name, 12), &font(15, HPos::Right), (left - 8, middle(0, row).1))?;
            for (column, error) in (0..xs.len()).filter_map(|at| Some((at, value(at, row)?))) {
                let ((x, y), share) =
                    (middle(column, row), (most - error) / (most - least).max(1e-9));
                let corners =
                    [(x - CELL.0 / 2, y - CELL.1 / 2), (x + CELL.0 / 2 - 2, y + CELL.1 / 2 - 2)];
                area.draw(&Rectangle::new(corners, shade(share).filled()))?;
                let ink = font(15, HPos::Center).color(if share > 0.45 { &WHITE } else { &BLACK });
                area.draw_text(&format!("{error:.3}"), &ink, (x, y))?;
            }
        }
        Ok(())
    })
}
