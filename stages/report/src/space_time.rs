//! The space/time view of a partition: resources down, time across.

use std::collections::BTreeSet;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_aggregate::{Aggregation, Micro, Partition, Scale, Tile, Tree, tiles};

use crate::colours::{BAR, colour_bar, paled, state_colour};
use crate::picture::{
    Area, Drawn, GREY, INK, LEFT, Legend, Picture, RIGHT, WIDTH, font, label, tick,
};

const ROW: usize = 18;
const MAX_HEIGHT: usize = 560;
const MAX_LEGEND: usize = 24;
/// In pixels, the least height of a tile and of a label, and that of the time axis.
pub(crate) const THINNEST: usize = 3;
pub(crate) const LABEL: usize = 13;
pub(crate) const AXIS: u32 = 44;

/// Colour is the dominant state, and paleness is idleness. Each phase has its own panel.
/// `scale` is the unit of the colour bar.
pub fn space_time(aggregation: &Aggregation, partition: &Partition, scale: &Scale) -> Picture {
    shaded(aggregation, partition, scale, None)
}

/// Draws a partition. The darkest shade may be given as a cell's load.
pub(crate) fn shaded(
    aggregation: &Aggregation,
    partition: &Partition,
    scale: &Scale,
    darkest: Option<f64>,
) -> Picture {
    let micro = &aggregation.micro;
    let rows = micro.resources.len();
    let height = (rows * ROW).clamp(120, MAX_HEIGHT);
    let tiles = tiles(aggregation, partition, (THINNEST * rows).div_ceil(height));
    let colours = Vec::from_iter(micro.states.iter().map(|state| state_colour(state)));

    let totals = micro.totals();
    let mut shown = Vec::from_iter(BTreeSet::from_iter(tiles.iter().flat_map(Tile::states)));
    shown.sort_by(|&a, &b| (totals[b] as f32).total_cmp(&(totals[a] as f32)));
    let entry = |&state: &usize| (micro.states[state].clone(), colours[state].filled());
    let entries = shown.iter().take(MAX_LEGEND).map(entry);
    let width = WIDTH + (aggregation.phases.len() as u32 - 1) * (LEFT + RIGHT);
    let legend =
        Legend::new(entries.chain([("hides variation".to_owned(), INK.into())]), LEFT, width);

    let darkest = darkest.unwrap_or_else(|| high_load(micro));
    let fill = |tile: &Tile| paled(colours[tile.state], tile.load / darkest);
    let stripe = |tile: &Tile| {
        tile.second.map(|(state, share)| (paled(colours[state], tile.load / darkest), share))
    };
    Picture::draw((width, legend.height + BAR + height as u32 + AXIS), |area| {
        legend.draw(area)?;
        let corner = (LEFT as i32, legend.height as i32 - 4);
        colour_bar(
            area,
            corner,
            |share| paled(INK, share),
            darkest * scale.per_value,
            &scale.unit,
        )?;
        let mut rest = area.margin(legend.height + BAR, 0, 0, 0);
        for (number, phase) in aggregation.phases.iter().enumerate() {
            let plot = (WIDTH - LEFT - RIGHT) as usize * phase.slices.len() / micro.axis.slices;
            let phase_area;
            (phase_area, rest) = rest.split_horizontally(LEFT + plot.max(2) as u32 + RIGHT);
            let of_phase = tiles.iter().filter(|tile| tile.phase == number);
            let tops = panel(
                &phase_area,
                aggregation,
                number,
                of_phase.map(|tile| (tile, fill(tile), stripe(tile))),
            )?;
            label_rows(&phase_area, &phase.tree, &tops, height)?;
        }
        Ok(())
    })
}

/// The load that a tenth of the cells that have any exceed.
fn high_load(micro: &Micro) -> f64 {
    let cells = micro.values.chunks(micro.states.len());
    let mut loads = Vec::from_iter(cells.map(|cell| cell.iter().sum::<f64>()));
    loads.retain(|&load| load > 0.0);
    loads.sort_unstable_by(f64::total_cmp);
    loads.get(loads.len() * 9 / 10).copied().unwrap_or(1.0)
}

/// Draws a phase's time axis and tiles, each with its colour and perhaps a stripe's colour and share.
/// Returns the pixel at which each row starts, and that of the
/// last one's end.
pub(crate) fn panel<'a>(
    area: &Area<'_>,
    aggregation: &Aggregation,
    number: usize,
    tiles: impl Iterator<Item = (&'a Tile, RGBColor, Option<(RGBColor, f64)>)>,
) -> Result<Vec<i32>, DrawingAreaErrorKind<std::io::Error>> {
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
    for (tile, colour, stripe) in tiles {
        let ((x0, y0), (x1, y1)) =
            (at(tile.slices.start, tile.rows.start), at(tile.slices.end, tile.rows.end));
        // A gap shows where one block ends, if there is room for it.
        let (x1, y1) = ((x1 - i32::from(x1 - x0 > 5)).max(x0 + 1), y1 - i32::from(y1 - y0 > 5));
        area.draw(&Rectangle::new([(x0, y0), (x1, y1)], colour.filled()))?;
        if let Some((second, share)) = stripe {
            let top = y1 - ((f64::from(y1 - y0) * share) as i32).max(1);
            area.draw(&Rectangle::new([(x0, top), (x1, y1)], second.filled()))?;
        }
        if tile.hides_variation {
            let is_dark = u32::from(colour.0) + 2 * u32::from(colour.1) < 200;
            area.draw(&PathElement::new(
                [(x0, y1), (x1, y0)],
                if is_dark { WHITE } else { INK }.mix(0.7),
            ))?;
        }
    }
    Ok((0..=rows).map(|row| at(phase.slices.start, row).1).collect())
}

fn label_rows(area: &Area<'_>, tree: &Tree, tops: &[i32], height: usize) -> Drawn {
    let (rows, x) = (tops.len() - 1, LEFT as i32);
    let nodes = tree.labelled((LABEL * rows).div_ceil(height));
    // As many names from the end of each path as it takes to tell the nodes apart.
    let tail = |node: usize, names: usize| {
        let path = tree.path(node);
        path.rmatch_indices('/').nth(names).map_or(path, |(slash, _)| &path[slash + 1..])
    };
    let is_enough = |&names: &usize| {
        BTreeSet::from_iter(nodes.iter().map(|&node| tail(node, names))).len() == nodes.len()
    };
    let names = (0..3).find(is_enough).unwrap_or(0);
    nodes.iter().try_for_each(|&node| {
        let node_rows = tree.rows(node);
        let (y0, y1) = (tops[node_rows.start], tops[node_rows.end]);
        area.draw(&PathElement::new([(x - 3, y0 + 1), (x - 3, (y1 - 1).max(y0 + 2))], GREY))?;
        area.draw_text(
            &label(tail(node, names), 18),
            &font(14, HPos::Right),
            (x - 7, (y0 + y1) / 2),
        )
    })
}
