//! A drawing as SVG, as PNG and within a page, and what all drawings share.

use base64::Engine;
use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use resvg::usvg::{self, FontData, FontKey, FontResolver};

pub(crate) const WIDTH: u32 = 960;
/// Where the plot starts in every full-width picture, so that their time axes line up.
pub(crate) const LEFT: u32 = 130;
pub(crate) const RIGHT: u32 = 24;
pub(crate) const INK: RGBColor = RGBColor(40, 40, 40);
pub(crate) const GREY: RGBColor = RGBColor(150, 150, 150);
/// Okabe and Ito's colours, then some of Paul Tol's. Colour-blind readers can tell them apart.
pub(crate) const COLOURS: [RGBColor; 11] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(240, 228, 66),
    RGBColor(51, 34, 136),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
    RGBColor(0, 0, 0),
];
/// A page takes a larger SVG as PNG.
const INLINE_BYTES: usize = 120 << 10;
const LEGEND_ROW: i32 = 20;
const CAPTION_ROW: usize = 16;

pub(crate) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(crate) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A finished drawing.
pub struct Picture {
    /// It as an SVG file.
    pub svg: String,
    size: (u32, u32),
}

impl Picture {
    pub(crate) fn draw(size: (u32, u32), paint: impl FnOnce(&Area<'_>) -> Drawn) -> Self {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let drawn = area.fill(&WHITE).and_then(|()| paint(&area)).and_then(|()| area.present());
        drawn.expect("drawing into a string cannot fail");
        drop(area);
        Self { svg, size }
    }

    /// It as a PNG file. The font is built in, since compute nodes have none.
    pub fn png(&self) -> Vec<u8> {
        const SCALE: f32 = 1.5;
        let resolvers = usvg::Resolvers { font: &BuiltIn, ..usvg::Resolvers::default() };
        let tree = usvg::Tree::from_str(&self.svg, &usvg::Options::default(), &resolvers);
        let [width, height] = [self.size.0, self.size.1].map(|side| (side as f32 * SCALE) as u32);
        let mut pixels = resvg::tiny_skia::Pixmap::new(width, height).expect("it has a size");
        let scale = usvg::Transform::from_scale(SCALE, SCALE);
        resvg::render(&tree.expect("our own SVG is valid"), scale, &mut pixels.as_mut());
        pixels.encode_png().expect("encoding into memory cannot fail")
    }

    /// As a figure with a title and a caption, and a link that saves it with them under the title's name.
    pub(crate) fn figure(&self, title: &str, caption: &str) -> Markup {
        let png = (self.svg.len() > INLINE_BYTES).then(|| self.png());
        let png = png.filter(|png| png.len() * 4 / 3 < self.svg.len());
        let base64 = base64::engine::general_purpose::STANDARD;
        let saved = base64.encode(self.captioned(&format!("{title}. {caption}")));
        let lower = label(title, 80).to_lowercase();
        let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        html! {
            figure {
                @if let Some(png) = png {
                    @let data = base64.encode(png);
                    img src={ "data:image/png;base64," (data) } width=(self.size.0) alt=(title);
                } @else {
                    (PreEscaped(&self.svg))
                }
                figcaption {
                    strong { (title) "." } " " (caption) " "
                    a download={ (Vec::from_iter(words).join("-")) ".svg" } href={ "data:image/svg+xml;base64," (saved) } { "Save as SVG" }
                }
            }
        }
    }

    /// It as an SVG file with a text below it.
    fn captioned(&self, text: &str) -> String {
        let text = label(text, 2000);
        let lines = textwrap::wrap(&text, (self.size.0 as usize - 20) / 7);
        let (width, top) = (self.size.0, self.size.1 as usize + 16);
        let height = top + CAPTION_ROW * lines.len();
        let file = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                title { (text) }
                rect width="100%" height="100%" fill="white" {}
                (PreEscaped(&self.svg))
                @for (at, line) in lines.iter().enumerate() {
                    text x="10" y=(top + CAPTION_ROW * at) font-family="sans-serif" font-size="12" { (line) }
                }
            }
        };
        file.into_string()
    }
}

struct BuiltIn;

impl FontResolver for BuiltIn {
    fn select_font(&self, _: &usvg::Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans::regular(), 0))
    }
}

/// A user's text, short enough to draw, and without the characters that XML forbids.
pub(crate) fn label(text: &str, most: usize) -> String {
    let allowed = |c: char| {
        if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { '\u{fffd}' } else { c }
    };
    let cut = text.chars().nth(most).map(|_| '…');
    text.chars().take(most - usize::from(cut.is_some())).map(allowed).chain(cut).collect()
}

/// Text that is centred on its height.
pub(crate) fn font(size: u32, anchor: HPos) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK).pos(Pos::new(anchor, VPos::Center))
}

/// A number on an axis, without the noise of rounding.
pub(crate) fn tick(value: &f64) -> String {
    match format!("{value:.9e}").parse().unwrap_or(*value) {
        value if value.abs() < 1e-12 => "0".to_owned(),
        value if (1e-4..1e7).contains(&value.abs()) => value.to_string(),
        value => format!("{value:e}"),
    }
}

/// Names beside their colours, in rows.
pub(crate) struct Legend {
    entries: Vec<(String, ShapeStyle, (i32, i32))>,
    pub(crate) height: u32,
}

impl Legend {
    /// An entry that is not filled is drawn as a diagonal.
    pub(crate) fn new(
        entries: impl Iterator<Item = (String, ShapeStyle)>,
        left: u32,
        width: u32,
    ) -> Self {
        let (mut x, mut y) = (left as i32, LEGEND_ROW / 2 + 2);
        let place = |(name, style): (String, ShapeStyle)| {
            let name = label(&name, 32);
            let length = 30 + 8 * name.chars().count() as i32;
            if x + length > width as i32 && x > left as i32 {
                (x, y) = (left as i32, y + LEGEND_ROW);
            }
            x += length;
            (name, style, (x - length, y))
        };
        let entries = entries.map(place).collect();
        Self { entries, height: (y + LEGEND_ROW / 2 + 4) as u32 }
    }

    pub(crate) fn draw(&self, area: &Area<'_>) -> Drawn {
        self.entries.iter().try_for_each(|&(ref name, style, (x, y))| {
            let corners = [(x, y + 6), (x + 12, y - 6)];
            area.draw(&Rectangle::new(corners, style))?;
            if !style.filled {
                area.draw(&PathElement::new(corners, style))?;
            }
            area.draw_text(name, &font(15, HPos::Left), (x + 17, y))
        })
    }
}
