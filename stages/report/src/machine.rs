//! The machine, groups by groups, with the placement and the hot links.

use maud::Markup;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use smart_diagnose::{HotLink, MachineMap};

use crate::colours::{BAR, colour_bar, heat};
use crate::picture::{Area, COLOURS, Drawn, GREY, INK, Legend, Picture, WIDTH, font, label};

/// In pixels: the matrix's left edge and its largest side, and the bars of the placement.
const LEFT: i32 = 70;
const SIDE: i32 = 500;
const PLACEMENT: i32 = 90;
const UNWIRED: RGBColor = RGBColor(232, 232, 232);

/// The highest value that its picture shows.
pub(crate) fn highest(map: &MachineMap) -> f64 {
    map.hot.first().map_or(0.0, |link| link.value)
}

/// `most` is the value at the end of the colour bar.
pub(crate) fn figure(map: &MachineMap, most: f64) -> Markup {
    machine(map, most).figure(&format!(
        "The machine while {} ran. A cell has the mean of the hottest link from one group to \
         another; on the diagonal, of the hottest local or terminal link. Grey cells have no link. \
         The bars show which jobs have a group's terminals.",
        map.job
    ))
}

fn machine(map: &MachineMap, most: f64) -> Picture {
    let colour = |tenant: usize| COLOURS.get(tenant).copied().unwrap_or(GREY);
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
        hot_links(area, &map.hot, &grid, start + PLACEMENT + 16)
    })
}

/// Numbers the hottest links in their cells, and lists them from `left` on.
fn hot_links(area: &Area<'_>, hot: &[HotLink], grid: &Grid, left: i32) -> Drawn {
    let title = if hot.is_empty() { "No link is hot." } else { "Hottest links" };
    area.draw_text(title, &font(15, HPos::Left), (left, grid.top + 8))?;
    for (at, link) in hot.iter().enumerate() {
        let text = format!("{}. {}: {:.1}", at + 1, label(&link.name, 34), link.value);
        area.draw_text(&text, &font(14, HPos::Left), (left, grid.top + 32 + 24 * at as i32))?;
        if hot[..at].iter().all(|earlier| earlier.groups != link.groups) {
            let corners @ [(x0, y0), (x1, y1)] = grid.corners(link.groups);
            area.draw(&Rectangle::new(corners, INK.stroke_width(2)))?;
            let number = font(14, HPos::Center).color(&WHITE);
            area.draw_text(&(at + 1).to_string(), &number, (x0.midpoint(x1), y0.midpoint(y1)))?;
        }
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
