//! The colours of states, and the bar that says what a shade means.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::picture::{Area, COLOURS, Drawn, GREY, font, label};

/// The height that a colour bar takes.
pub(crate) const BAR: u32 = 28;
const BAR_WIDTH: i32 = 180;
const BAR_STEPS: i32 = 36;
/// The kernels of dense linear algebra, which most StarPU traces consist of, by their colours.
const KERNELS: [&[&str]; 9] = [
    &["gemm", "tpmqrt", "tsmqr", "chol_model_22"],
    &["syrk", "herk"],
    &["trsm", "chol_model_21"],
    &["gemqrt", "ormqr", "unmqr"],
    &["potrf", "chol_model_11"],
    &["tpqrt", "tsqrt"],
    &["plrnt", "plgsy"],
    &["getrf", "getrf_nopiv"],
    &["geqrt"],
];
/// The runtime's commonest states are dull, so that work stands out.
const RUNTIME: [(&str, RGBColor); 5] = [
    ("idle", GREY),
    ("sleeping", RGBColor(90, 90, 90)),
    ("overhead", RGBColor(120, 90, 60)),
    ("scheduling", RGBColor(170, 150, 110)),
    ("fetchinginput", RGBColor(110, 130, 100)),
];

/// It follows from the name alone, so a state has one colour in every trace.
pub(crate) fn state_colour(state: &str) -> RGBColor {
    let lower = state.to_lowercase();
    if let Some(&(_, colour)) = RUNTIME.iter().find(|(name, _)| *name == lower) {
        return colour;
    }
    let name = lower.strip_prefix("lapack_").unwrap_or(&lower);
    let without_precision = name.strip_prefix(['s', 'd', 'c', 'z']).unwrap_or(name);
    let is_its =
        |kernels: &&[&str]| kernels.contains(&name) || kernels.contains(&without_precision);
    if let Some(at) = KERNELS.iter().position(is_its) {
        return COLOURS[at];
    }
    let [hue, saturation, lightness, ..] = xxhash_rust::xxh3::xxh3_64(state.as_bytes())
        .to_le_bytes()
        .map(|byte| f64::from(byte) / 256.0);
    let (red, green, blue) = HSLColor(hue, 0.5 + 0.4 * saturation, 0.28 + 0.24 * lightness).rgb();
    RGBColor(red, green, blue)
}

/// It follows from the name alone, so a workload has one colour in every picture.
pub(crate) fn workload_colour(workload: &str) -> RGBColor {
    const COMMON: [&str; 5] = ["milc", "lammps", "nekbone", "allreduce", "periodic_aggressor"];
    let lower = workload.to_lowercase();
    let number = lower.strip_prefix("job ").and_then(|number| number.parse::<usize>().ok());
    match COMMON.iter().position(|name| *name == lower).or(number) {
        Some(at) => COLOURS[at % COLOURS.len()],
        None if lower.starts_with("synthetic") => GREY,
        None => state_colour(&lower),
    }
}

/// The colours of one run's jobs. Further jobs of one workload get paler shades of its colour.
pub(crate) fn job_colours<'a>(workloads: impl Iterator<Item = &'a str>) -> Vec<RGBColor> {
    let mut firsts = Vec::new();
    let mut colours = Vec::new();
    for colour in workloads.map(workload_colour) {
        let earlier = firsts.iter().filter(|&&other| other == colour).count();
        colours.push(if earlier == 0 {
            colour
        } else {
            paled(colour, 0.55f64.powi(earlier as i32))
        });
        firsts.push(colour);
    }
    colours
}

/// The colour of the run at some position among those that are compared. The first are none that the
/// common workloads have.
pub(crate) fn run_colour(position: usize) -> RGBColor {
    COLOURS[[7, 4, 5, 8, 9, 2, 3, 10][position % 8]]
}

/// From nearly white at 0 to the colour itself at 1.
pub(crate) fn paled(RGBColor(red, green, blue): RGBColor, share: f64) -> RGBColor {
    let opacity = 0.12 + 0.88 * share.min(1.0);
    let [red, green, blue] =
        [red, green, blue].map(|channel| (255.0 - opacity * f64::from(255 - channel)) as u8);
    RGBColor(red, green, blue)
}

/// From white at 0 through orange to dark red at 1.
pub(crate) fn heat(share: f64) -> RGBColor {
    let (red, green, blue) = colorous::ORANGE_RED.eval_continuous(share.clamp(0.0, 1.0)).as_tuple();
    RGBColor(red, green, blue)
}

/// The shades from 0 to `most`, with their unit. `left` and `top` are those of the bar's row.
pub(crate) fn colour_bar(
    area: &Area<'_>,
    (left, top): (i32, i32),
    shade: impl Fn(f64) -> RGBColor,
    most: f64,
    unit: &str,
) -> Drawn {
    let (start, middle) = (left + 14, top + BAR as i32 / 2);
    let corners = |from: i32, to: i32| [(start + from, middle - 6), (start + to, middle + 6)];
    let step = BAR_WIDTH / BAR_STEPS;
    for at in 0..BAR_STEPS {
        let colour = shade(f64::from(at) / f64::from(BAR_STEPS - 1));
        area.draw(&Rectangle::new(corners(at * step, (at + 1) * step), colour.filled()))?;
    }
    area.draw(&Rectangle::new(corners(0, BAR_WIDTH), GREY))?;

    let most: f64 = format!("{most:.2e}").parse().unwrap_or(most);
    let end = format!("{} {}", crate::picture::tick(&most), label(unit, 40));
    area.draw_text("0", &font(15, HPos::Left), (left, middle))?;
    area.draw_text(&end, &font(15, HPos::Left), (start + BAR_WIDTH + 6, middle))
}
