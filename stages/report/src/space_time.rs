//! The space/time view of a partition: resources down, time across.

use std::collections::BTreeSet;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_aggregate::{Aggregation, Partition, Tile, tiles};

use crate::Picture;
use crate::picture::{
    Area, COLOURS, Drawn, GREY, INK, LEFT, Legend, RIGHT, WIDTH, font, label, tick,
};

const ROW: usize = 18;
const MAX_HEIGHT: usize = 560;
/// In pixels, the least height of a tile and of a label.
const THINNEST: usize = 3;
const LABEL: usize = 13;
const AXIS: u32 = 44;

/// Colour is the dominant state, and paleness is idleness. Each phase has its own panel.
pub fn space_time(aggregation: &Aggregation, partition: &Partition) -> Picture {
    let micro = &aggregation.micro;
    let phases = aggregation.phases.len() as u32;
    let rows = micro.resources.len();
    let height = (rows * ROW).clamp(120, MAX_HEIGHT);
    let tiles = tiles(aggregation, partition, (THINNEST * rows).div_ceil(height));
    // States keep their colours from one trade-off to the next.
    let totals = micro.totals();
    let mut order = Vec::from_iter(0..micro.states.len());
    order.sort_by(|&a, &b| (totals[b] as f32).total_cmp(&(totals[a] as f32)));
    let mut colours = vec![GREY; order.len()];
    order.iter().zip(COLOURS).for_each(|(&state, colour)| colours[state] = colour);

    let shown = order.iter().filter(|&&state| tiles.iter().any(|tile| tile.state == state));
    let name = |state: usize| if colours[state] == GREY { "others" } else { &micro.states[state] };
    let mut entries =
        Vec::from_iter(shown.map(|&state| (name(state).to_owned(), colours[state].filled())));
    entries.dedup_by(|a, b| a.0 == b.0);
    entries.push(("hides variation".to_owned(), INK.into()));
    let width = WIDTH + (phases - 1) * (LEFT + RIGHT);
    let legend = Legend::new(entries.into_iter(), LEFT, width);

    let mut loads =
        Vec::from_iter(micro.values.chunks(order.len()).map(|cell| cell.iter().sum::<f64>()));
    loads.retain(|&load| load > 0.0);
    loads.sort_unstable_by(f64::total_cmp);
    let full = loads.get(loads.len() * 9 / 10).copied().unwrap_or(1.0);
    let fill = |tile: &Tile| {
        let opacity = 0.12 + 0.88 * (tile.load / full).min(1.0);
        let RGBColor(red, green, blue) = colours[tile.state];
        let [red, green, blue] =
            [red, green, blue].map(|channel| (255.0 - opacity * f64::from(255 - channel)) as u8);
        RGBColor(red, green, blue)
    };
    Picture::draw((width, legend.height + height as u32 + AXIS), |area| {
        legend.draw(area)?;
        let mut rest = area.margin(legend.height, 0, 0, 0);
        for (number, phase) in aggregation.phases.iter().enumerate() {
            let plot = (WIDTH - LEFT - RIGHT) as usize * phase.slices.len() / micro.axis.slices;
            let phase_area;
            (phase_area, rest) = rest.split_horizontally(LEFT + plot.max(2) as u32 + RIGHT);
            let phase_tiles = tiles.iter().filter(|tile| tile.phase == number);
            panel(
                &phase_area,
                aggregation,
                number,
                phase_tiles.map(|tile| (tile, fill(tile))),
                height,
            )?;
        }
        Ok(())
    })
}

fn panel<'a>(
    area: &Area<'_>,
    aggregation: &Aggregation,
    number: usize,
    tiles: impl Iterator<Item = (&'a Tile, RGBColor)>,
    height: usize,
) -> Drawn {
    let (axis, phase) = (&aggregation.micro.axis, &aggregation.phases[number]);
    let rows = aggregation.micro.resources.len();
    let mut chart = ChartBuilder::on(area)
        .margin_left(LEFT)
        .margin_right(RIGHT)
        .x_label_area_size(AXIS)
        .build_cartesian_2d(
            axis.time(phase.slices.start)..axis.time(phase.slices.end),
            0.0..rows as f64,
        )?;
    (chart.configure_mesh().disable_mesh().x_desc(format!("time ({})", axis.unit)))
        .label_style(("sans-serif", 15))
        .x_labels(1 + 10 * phase.slices.len() / axis.slices)
        .x_label_formatter(&tick)
        .draw()?;
    let (left, top) = area.get_base_pixel();
    let at = |slice: usize, row: usize| {
        let (x, y) = chart.backend_coord(&(axis.time(slice), (rows - row) as f64));
        (x - left, y - top)
    };
    for (tile, colour) in tiles {
        let ((x0, y0), (x1, y1)) =
            (at(tile.slices.start, tile.rows.start), at(tile.slices.end, tile.rows.end));
        // A gap shows where one block ends, if there is room for it.
        let (x1, y1) = ((x1 - i32::from(x1 - x0 > 5)).max(x0 + 1), y1 - i32::from(y1 - y0 > 5));
        area.draw(&Rectangle::new([(x0, y0), (x1, y1)], colour.filled()))?;
        if tile.hides_variation && (x1 - x0).min(y1 - y0) > 4 {
            let is_dark = u32::from(colour.0) + 2 * u32::from(colour.1) < 200;
            area.draw(&PathElement::new(
                [(x0, y1), (x1, y0)],
                if is_dark { WHITE } else { INK }.mix(0.7),
            ))?;
        }
    }
    let nodes = phase.tree.labelled((LABEL * rows).div_ceil(height));
    // As many names from the end of each path as it takes to tell the nodes apart.
    let tail = |node: usize, names: usize| {
        let path = phase.tree.path(node);
        path.rmatch_indices('/').nth(names).map_or(path, |(slash, _)| &path[slash + 1..])
    };
    let is_enough = |&names: &usize| {
        BTreeSet::from_iter(nodes.iter().map(|&node| tail(node, names))).len() == nodes.len()
    };
    let names = (0..3).find(is_enough).unwrap_or(0);
    nodes.iter().try_for_each(|&node| {
        let node_rows = phase.tree.rows(node);
        let ((x, y0), (_, y1)) =
            (at(phase.slices.start, node_rows.start), at(phase.slices.start, node_rows.end));
        area.draw(&PathElement::new([(x - 3, y0 + 1), (x - 3, (y1 - 1).max(y0 + 2))], GREY))?;
        area.draw_text(
            &label(tail(node, names), 18),
            &font(14, HPos::Right),
            (x - 7, (y0 + y1) / 2),
        )
    })
}
