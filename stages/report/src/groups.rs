//! A campaign's groups: the figure for a paper, and its page.

use maud::html;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_core::NANOS_PER_MILLI;
use smart_diagnose::{Group, Grouping, Standing, Words};

use crate::Picture;
use crate::colours::workload_colour;
use crate::diagnosis::table;
use crate::page::page;
use crate::picture::{Area, Drawn, GREY, INK, WIDTH, font, label, tick};

const KEY: &str = "● best, or level with it   ○ other groups   ― 90 % interval   · single runs";
const ROW: u32 = 22;
const TITLE: u32 = 28;
const AXIS: u32 = 44;
/// The figure has so many groups and workloads at most, and so many panels side by side.
const MAX_ROWS: usize = 60;
const MAX_PANELS: usize = 9;
const COLUMNS: usize = 3;

/// A panel for each workload, and in each a row for each group, in the first workload's order.
pub fn groups_figure(grouping: &Grouping) -> Picture {
    let panels =
        Vec::from_iter(grouping.groups.chunk_by(|a, b| a.workload == b.workload).take(MAX_PANELS));
    let mut rows = Vec::<&Group>::new();
    for group in &grouping.groups {
        if rows.len() < MAX_ROWS && rows.iter().all(|row| row.labels != group.labels) {
            rows.push(group);
        }
    }
    let names = Vec::from_iter(rows.iter().map(|row| label(&row.name(&grouping.by), 40)));
    let left =
        20 + 7 * names.iter().map(|name| name.chars().count()).max().unwrap_or(0).max(12) as u32;
    let height = TITLE + ROW * rows.len() as u32 + AXIS;
    let bands = panels.len().div_ceil(COLUMNS).max(1);
    Picture::draw((WIDTH, height * bands as u32 + ROW), |area| {
        let (area, key) = area.split_vertically(height * bands as u32);
        key.draw_text(
            KEY,
            &font(14, HPos::Center).color(&GREY),
            (WIDTH as i32 / 2, ROW as i32 / 2),
        )?;
        for (band, panels) in area.split_evenly((bands, 1)).iter().zip(panels.chunks(COLUMNS)) {
            let title = label(&grouping.by.join(", "), left as usize / 7 - 2);
            band.draw_text(&title, &font(15, HPos::Right).color(&GREY), (left as i32 - 8, 14))?;
            for (at, name) in (0..).zip(&names) {
                let y = (TITLE + ROW * at + ROW / 2) as i32;
                band.draw_text(name, &font(15, HPos::Right), (left as i32 - 8, y))?;
            }
            let plots = band.margin(0, 0, left, 0).split_evenly((1, panels.len()));
            plots.iter().zip(panels).try_for_each(|(plot, groups)| panel(plot, groups, &rows))?;
        }
        Ok(())
    })
}

fn panel(area: &Area<'_>, groups: &[Group], rows: &[&Group]) -> Drawn {
    let ms = |ns: f64| ns / NANOS_PER_MILLI;
    let all = groups.iter().flat_map(|it| it.paces_ns.iter().chain(&it.low_ns).chain(&it.high_ns));
    let (least, most) = all.fold((f64::MAX, 0.0f64), |(a, b), &ns| (a.min(ms(ns)), b.max(ms(ns))));
    let room = (0.04 * (most - least)).max(0.002 * most).max(1e-12);
    let middle = area.dim_in_pixel().0 as i32 / 2;
    area.draw_text(&label(&groups[0].workload, 30), &font(17, HPos::Center), (middle, 14))?;
    let mut chart = ChartBuilder::on(area)
        .margin_top(TITLE)
        .margin_right(20)
        .x_label_area_size(AXIS)
        .build_cartesian_2d(least - room..most + room, 0.0..rows.len() as f64)?;
    (chart.configure_mesh().disable_y_mesh().x_desc("iteration time (ms)"))
        .label_style(("sans-serif", 15))
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.07))
        .x_labels(6)
        .x_label_formatter(&tick)
        .draw()?;
    let (plot, colour) = (chart.plotting_area(), workload_colour(&groups[0].workload));
    for group in groups {
        let Some(at) = rows.iter().position(|row| row.labels == group.labels) else { continue };
        let y = (rows.len() - at) as f64 - 0.5;
        for &ns in group.paces_ns.iter().step_by(group.runs.div_ceil(100)) {
            plot.draw(&Circle::new((ms(ns), y), 2, INK.mix(0.3).filled()))?;
        }
        if let Some((low_ns, high_ns)) = group.low_ns.zip(group.high_ns) {
            plot.draw(&PathElement::new(
                [(ms(low_ns), y), (ms(high_ns), y)],
                colour.stroke_width(2),
            ))?;
        }
        let inside =
            if matches!(group.standing, Standing::Best | Standing::Tied) { colour } else { WHITE };
        plot.draw(&Circle::new((ms(group.pace_ns), y), 5, inside.filled()))?;
        plot.draw(&Circle::new((ms(group.pace_ns), y), 5, colour.stroke_width(2)))?;
    }
    Ok(())
}

/// The answer, the figure and the table.
pub fn groups_page(grouping: &Grouping) -> String {
    let Words { sentences, tables } = grouping.words();
    let title = format!("Iteration times by {}", grouping.by.join(" and "));
    let caption = "A circle is a group's mean, with its 90 % interval across the runs, which are the small \
                   dots. Filled circles are the best group and those that cannot be told from it.";
    let body = html! {
        @for sentence in sentences { p.finding { (sentence) } }
        (groups_figure(grouping).figure(&title, caption))
        @for of in &tables { (table(of)) }
    };
    page(&title, &body)
}
