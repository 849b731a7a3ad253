//! The machine, groups by groups, with the placement and the hot links.

use std::collections::BTreeMap;

use maud::Markup;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_diagnose::MachineMap;

use crate::colours::{BAR, colour_bar, heat, job_colours};
use crate::picture::{Area, COLOURS, Drawn, INK, Legend, Picture, WIDTH, font, label};

/// In pixels: the matrix's left edge and its largest side, and the bars of the placement.
const LEFT: i32 = 70;
const SIDE: i32 = 500;
const PLACEMENT: i32 = 90;
/// Half the height of a tag with a cell's numbers.
const TAG: i32 = 7;
const UNWIRED: RGBColor = RGBColor(232, 232, 232);

/// `most` is the value at the end of the colour bar.
pub(crate) fn figure(map: &MachineMap, run: &str, most: f64) -> Markup {
    let numbered = if map.are_suspects { "the suspect links" } else { "the hottest links" };
    let caption = format!(
        "A cell has the mean of the hottest link from one group to another; on the diagonal, of the \
         hottest local or terminal link. Grey cells have no link, and the numbers mark {numbered}. The \
         bars show which jobs have a group's terminals."
    );
    machine(map, most).figure(&format!("The machine of {run} while {} ran", map.job), &caption)
}

fn machine(map: &MachineMap, most: f64) -> Picture {
    let colours = job_colours(map.tenants.iter().map(|job| job.label.as_str()));
    let colour = |tenant: usize| colours[tenant];
    let named = map.tenants.iter().take(COLOURS.len()).enumerate();
    let legend = Legend::new(
        named.map(|(at, job)| (job.name.clone(), colour(at).filled())),
        LEFT as u32,
        WIDTH,
    );
    let groups = map.cells.len() as i32;
    let grid = Grid { top: (BAR + legend.height) as i32, cell: (SIDE / groups).min(40), groups };
    let height = grid.top + grid.side().max(24 * (map.hot.len() as i32 + 1)) + 46;

    Picture::draw((WIDTH, height as u32), |area| {
        colour_bar(area, (LEFT, 0), heat, most, &map.unit)?;
        legend.draw(&area.margin(BAR, 0, 0, 0))?;
        for (from, row) in map.cells.iter().enumerate() {
            for (to, value) in row.iter().enumerate() {
                let shade =
                    value.map_or(UNWIRED, |value| heat(value / most.max(f64::MIN_POSITIVE)));
                area.draw(&Rectangle::new(grid.corners([from, to]), shade.filled()))?;
            }
        }

        let start = LEFT + grid.side() + 12;
        for (group, &terminals) in map.terminals.iter().enumerate() {
            let [(_, top), (_, bottom)] = grid.corners([group, 0]);
            // Jobs can share terminals, so together they may have more than the group.
            let counts = Vec::from_iter(map.tenants.iter().map(|job| job.terminals[group]));
            let whole = terminals.max(counts.iter().sum()).max(1) as i32;
            let mut taken = 0;
            for (tenant, count) in counts.into_iter().enumerate().filter(|&(_, count)| count > 0) {
                let [from, to] =
                    [taken, taken + count as i32].map(|at| start + PLACEMENT * at / whole);
                area.draw(&Rectangle::new([(from, top), (to, bottom)], colour(tenant).filled()))?;
                taken += count as i32;
            }
        }
        grid.axes(area)?;
        area.draw_text(
            "placement",
            &font(15, HPos::Center),
            (start + PLACEMENT / 2, grid.top + grid.side() + 12),
        )?;
        hot_links(area, map, &grid, start + PLACEMENT + 16)
    })
}

/// Numbers some links at their cells, and lists them from `left` on.
fn hot_links(area: &Area<'_>, map: &MachineMap, grid: &Grid, left: i32) -> Drawn {
    let title = match map.are_suspects {
        true => "Suspect links",
        false if map.hot.is_empty() => "No link is hot.",
        false => "Hottest links",
    };
    area.draw_text(title, &font(15, HPos::Left), (left, grid.top + 8))?;
    let mut by_cell = BTreeMap::<[usize; 2], Vec<String>>::new();
    for (at, link) in (0..).zip(&map.hot) {
        let text = format!("{}. {}: {:.1}", link.number, label(&link.name, 34), link.value);
        area.draw_text(&text, &font(14, HPos::Left), (left, grid.top + 32 + 24 * at))?;
        by_cell.entry(link.groups).or_default().push(link.number.to_string());
    }
    for &cell in by_cell.keys() {
        area.draw(&Rectangle::new(grid.corners(cell), INK.stroke_width(2)))?;
    }

    // A cell may be too small for its numbers, so each gets a tag that keeps clear of the other tags.
    let mut tags = Vec::<[(i32, i32); 2]>::new();
    for (cell, numbers) in by_cell {
        let (text, [(x0, y0), (x1, y1)]) = (numbers.join(","), grid.corners(cell));
        let (middle, half) = ((x0.midpoint(x1), y0.midpoint(y1)), 3 + 7 * text.len() as i32 / 2);
        let mut x = if 2 * half < grid.cell { middle.0 } else { x1 + half + 3 };
        if x + half > LEFT + grid.side() {
            x = x0 - half - 3;
        }
        let mut y = middle.1;
        while tags
            .iter()
            .any(|[a, b]| a.0 <= x + half && x - half <= b.0 && a.1 <= y + TAG && y - TAG <= b.1)
        {
            y += 1;
        }
        tags.push([(x - half, y - TAG), (x + half, y + TAG)]);
        area.draw(&PathElement::new([middle, (x, y)], INK))?;
        area.draw(&Rectangle::new(tags[tags.len() - 1], INK.filled()))?;
        area.draw_text(&text, &font(14, HPos::Center).color(&WHITE), (x, y))?;
    }
    Ok(())
}

/// Where the matrix is.
struct Grid {
    top: i32,
    cell: i32,
    groups: i32,
}

impl Grid {
    fn side(&self) -> i32 {
        self.cell * self.groups
    }

    fn corners(&self, [from, to]: [usize; 2]) -> [(i32, i32); 2] {
        let (x, y) = (LEFT + self.cell * to as i32, self.top + self.cell * from as i32);
        [(x, y), (x + self.cell - 1, y + self.cell - 1)]
    }

    fn axes(&self, area: &Area<'_>) -> Drawn {
        let bottom = self.top + self.side();
        for group in (0..self.groups).step_by((24 / self.cell) as usize + 1) {
            let (middle, text) = (self.cell * group + self.cell / 2, group.to_string());
            area.draw_text(&text, &font(14, HPos::Right), (LEFT - 6, self.top + middle))?;
            area.draw_text(&text, &font(14, HPos::Center), (LEFT + middle, bottom + 12))?;
        }
        area.draw_text("to group", &font(15, HPos::Center), (LEFT + self.side() / 2, bottom + 32))?;
        let upright = font(15, HPos::Center).transform(FontTransform::Rotate270);
        area.draw_text("from group", &upright, (20, self.top + self.side() / 2))
    }
}
