//! A drawing back end for plotters that gives a one-page vector PDF. The file holds no date, so equal plots have
//! equal bytes.

mod font;

use std::collections::BTreeSet;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::types::LineJoinStyle;
use pdf_writer::{Content, Filter, Finish, Name, Pdf, Rect, Ref, Str};
use plotters::style::RGBColor;
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontStyle,
};

use self::font::Font;
use super::style::{FONT_SCALE, ZOOM, dashes};

/// A pixel is 1/96 of an inch, and a point is 1/72.
const POINTS_PER_UNIT: f32 = 0.75 / ZOOM as f32;
/// The height of a capital letter, and half that of an `x`, as fractions of the font's size.
const CAPITAL_HEIGHT: f32 = 0.76;
const HALF_X_HEIGHT: f32 = 0.27;

type Drawn = Result<(), DrawingErrorKind<io::Error>>;

/// A page on which plotters draws. Its `y` points down.
pub(super) struct Canvas {
    /// In units.
    size: (u32, u32),
    content: Content,
    regular: Font,
    bold: Font,
    /// The opacities that were used, in per cent.
    opacities: BTreeSet<u8>,
}

pub(crate) struct PdfFile {
    pub(crate) bytes: Vec<u8>,
    /// The letters that are drawn as boxes.
    pub(crate) missing_letters: BTreeSet<char>,
}

impl Canvas {
    pub(super) fn new(size: (u32, u32)) -> io::Result<Self> {
        let mut content = Content::new();
        content.transform([POINTS_PER_UNIT, 0.0, 0.0, -POINTS_PER_UNIT, 0.0, points(size.1)]);
        content.set_line_join(LineJoinStyle::RoundJoin);
        Ok(Self { size, content, regular: Font::regular()?, bold: Font::bold()?, opacities: BTreeSet::new() })
    }

    pub(super) fn finish(self) -> io::Result<PdfFile> {
        let mut pdf = Pdf::new();
        // A later version would draw a warning from pdflatex.
        pdf.set_version(1, 4);
        let mut next_id = Ref::new(1);
        let [catalog_id, pages_id, page_id, content_id] = [(); 4].map(|()| next_id.bump());
        pdf.catalog(catalog_id).pages(pages_id);
        pdf.pages(pages_id).kids([page_id]).count(1);
        pdf.stream(content_id, &compressed(&self.content.finish())?).filter(Filter::FlateDecode);

        let mut fonts = Vec::new();
        let mut missing_letters = BTreeSet::new();
        for font in [&self.regular, &self.bold] {
            fonts.push((font.name(), font.embed(&mut pdf, &mut next_id)?));
            missing_letters.extend(font.missing_letters());
        }

        let (width, height) = self.size;
        let mut page = pdf.page(page_id);
        page.parent(pages_id).contents(content_id).media_box(Rect::new(0.0, 0.0, points(width), points(height)));
        let mut resources = page.resources();
        resources.fonts().pairs(fonts);
        let mut states = resources.ext_g_states();
        for &percent in &self.opacities {
            let opacity = f32::from(percent) / 100.0;
            let state = states.insert(Name(opacity_name(percent).as_bytes()));
            state.start::<pdf_writer::writers::ExtGraphicsState>().stroking_alpha(opacity).non_stroking_alpha(opacity);
        }
        states.finish();
        resources.finish();
        page.finish();
        Ok(PdfFile { bytes: pdf.finish(), missing_letters })
    }

    /// Runs `paint` with the colour set for both lines and fills.
    fn with_color(&mut self, color: BackendColor, paint: impl FnOnce(&mut Content)) -> Drawn {
        let (red, green, blue) = color.rgb;
        let [red, green, blue] = [red, green, blue].map(|level| f32::from(level) / 255.0);
        self.content.save_state().set_stroke_rgb(red, green, blue).set_fill_rgb(red, green, blue);
        if color.alpha < 1.0 {
            let percent = (100.0 * color.alpha).round() as u8;
            self.opacities.insert(percent);
            self.content.set_parameters(Name(opacity_name(percent).as_bytes()));
        }
        paint(&mut self.content);
        self.content.restore_state();
        Ok(())
    }
}

fn points(units: u32) -> f32 {
    units as f32 * POINTS_PER_UNIT
}

fn opacity_name(percent: u8) -> String {
    format!("Opacity{percent}")
}

fn compressed(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// Makes a path through `corners`. With none there is no path, and nothing may be painted.
fn trace(content: &mut Content, corners: impl IntoIterator<Item = BackendCoord>) -> bool {
    let mut corners = corners.into_iter();
    let Some((x, y)) = corners.next() else { return false };
    content.move_to(x as f32, y as f32);
    for (x, y) in corners {
        content.line_to(x as f32, y as f32);
    }
    true
}

impl DrawingBackend for &mut Canvas {
    type ErrorType = io::Error;

    fn get_size(&self) -> (u32, u32) {
        self.size
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, color: BackendColor) -> Drawn {
        self.draw_rect((x, y), (x + 1, y + 1), &color, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: BackendCoord, to: BackendCoord, style: &S) -> Drawn {
        self.draw_path([from, to], style)
    }

    fn draw_rect<S: BackendStyle>(&mut self, start: BackendCoord, end: BackendCoord, style: &S, fill: bool) -> Drawn {
        let outline = [start, (end.0, start.1), end, (start.0, end.1), start];
        if fill { self.fill_polygon(outline, style) } else { self.draw_path(outline, style) }
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, path: I, style: &S) -> Drawn {
        let (red, green, blue) = style.color().rgb;
        let pattern = dashes(RGBColor(red, green, blue), style.stroke_width());
        self.with_color(style.color(), |content| {
            content.set_line_width(style.stroke_width() as f32);
            content.set_dash_pattern(pattern.iter().copied().map(f32::from), 0.0);
            if trace(content, path) {
                content.stroke();
            }
        })
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(&mut self, corners: I, style: &S) -> Drawn {
        self.with_color(style.color(), |content| {
            if trace(content, corners) {
                content.fill_nonzero();
            }
        })
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, anchor: BackendCoord) -> Drawn {
        let font = if matches!(style.style(), FontStyle::Bold) { &mut self.bold } else { &mut self.regular };
        let font_name = font.name();
        let line = font.set(text);
        let size = (style.size() / FONT_SCALE) as f32;

        // From the anchor to the start of the baseline.
        let back = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => size * line.width / 2.0,
            HPos::Right => size * line.width,
        };
        let down = match style.anchor().v_pos {
            VPos::Top => size * CAPITAL_HEIGHT,
            VPos::Center => size * HALF_X_HEIGHT,
            VPos::Bottom => -size * HALF_X_HEIGHT,
        };
        // The text may be turned, so these are its own directions on the page.
        let [forward, up] = [(1, 0), (0, -1)].map(|(x, y)| style.transform().transform(x, y));
        let [forward, up] = [forward, up].map(|(x, y)| (x as f32, y as f32));
        let x = anchor.0 as f32 - back * forward.0 - down * up.0;
        let y = anchor.1 as f32 - back * forward.1 - down * up.1;

        self.with_color(style.color(), |content| {
            content.begin_text().set_font(font_name, size);
            content.set_text_matrix([forward.0, forward.1, up.0, up.1, x, y]);
            content.show(Str(&line.codes)).end_text();
        })
    }
}
