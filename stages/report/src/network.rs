//! A run's network over time, by kind of link and by group.

use maud::{Markup, html};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_aggregate::{Overview, Tile, Tree, tiles};
use smart_core::{Error, ErrorKind};

use crate::colours::{BAR, colour_bar, heat};
use crate::picture::{Area, Drawn, INK, LEFT, Picture, RIGHT, WIDTH, font};
use crate::space_time::{AXIS, LABEL, THINNEST, panel};

const HEIGHTS: [usize; 2] = [240, 520];
/// A block below this share of the scale stays blank, as an empty one does.
const FAINTEST: f64 = 0.01;

/// Time goes across. The rows are the groups, once for each kind of link.
pub fn network_view(overview: &Overview) -> Picture {
    view(overview, highest(overview))
}

/// The highest value that its picture shows, in the unit of its scale.
pub(crate) fn highest(overview: &Overview) -> f64 {
    let loads = drawn_tiles(overview).into_iter().map(|tile| tile.load);
    loads.fold(0.0, f64::max) * overview.scale.per_value
}

fn height(overview: &Overview) -> usize {
    (14 * overview.aggregation.micro.resources.len()).clamp(HEIGHTS[0], HEIGHTS[1])
}

fn drawn_tiles(overview @ Overview { aggregation, partition, .. }: &Overview) -> Vec<Tile> {
    let rows = aggregation.micro.resources.len();
    tiles(aggregation, partition, (THINNEST * rows).div_ceil(height(overview)))
}

/// `top` is the value at the end of the colour bar.
fn view(overview @ Overview { aggregation, scale, .. }: &Overview, top: f64) -> Picture {
    let (height, most) = (height(overview), top / scale.per_value);
    let mut tiles = drawn_tiles(overview);
    tiles.retain(|tile| tile.load >= FAINTEST * most);
    let filled = |tile: &Tile| heat(tile.load / most);

    Picture::draw((WIDTH, BAR + height as u32 + AXIS), |area| {
        colour_bar(area, (LEFT as i32, 0), heat, top, &scale.unit)?;
        let area = area.margin(BAR, 0, 0, 0);
        let tops =
            panel(&area, aggregation, 0, tiles.iter().map(|tile| (tile, filled(tile), None)))?;
        label_rows(&area, &aggregation.phases[0].tree, &tops)
    })
}

/// `tops` has the pixel at which each row starts, and that of the last one's end.
fn label_rows(area: &Area<'_>, tree: &Tree, tops: &[i32]) -> Drawn {
    let (left, right) = (LEFT as i32, (WIDTH - RIGHT) as i32);
    let name = |node: usize| tree.path(node).rsplit('/').next().unwrap_or_default();
    let span = |node: usize| (tops[tree.rows(node).start], tops[tree.rows(node).end]);
    for &kind in tree.children(0) {
        let (top, bottom) = span(kind);
        area.draw(&PathElement::new([(4, top), (right, top)], INK))?;
        area.draw_text(name(kind), &font(15, HPos::Left), (4, top.midpoint(bottom)))?;

        let mut free = top;
        for &group in tree.children(kind) {
            let (start, end) = span(group);
            area.draw(&PathElement::new([(left - 4, start), (left, start)], INK))?;
            let middle = start.midpoint(end);
            if middle - LABEL as i32 / 2 >= free && middle + LABEL as i32 / 2 <= bottom {
                let text = name(group).replace("group", "group ");
                area.draw_text(&text, &font(13, HPos::Right), (left - 7, middle))?;
                free = middle + LABEL as i32 / 2;
            }
        }
    }
    Ok(())
}

/// The picture with its caption, or why there is none. `remark` ends the caption. The colour bar
/// ends at `top`, or else at the picture's own highest value.
pub(crate) fn figure(
    overview: &Result<Overview, Error>,
    run: &str,
    remark: &str,
    top: Option<f64>,
) -> Markup {
    html! {
        @match overview {
            Ok(overview) => (view(overview, top.unwrap_or_else(|| highest(overview))).figure(&format!("The network of {run} over time"), &format!(
                "A row stands for a group's ports of one kind. Rows and times that are alike are merged \
                 into blocks, which have their mean, and a diagonal marks a block whose parts differ \
                 much. {remark}."
            ))),
            Err(error) if error.kind == ErrorKind::TooLarge => p {
                "The machine is too large to draw here; try `smart aggregate` with fewer slices."
            },
            Err(error) => p { "The network is not shown: " (error) },
        }
    }
}
