//! One look for every plot: lines, markers and areas between two axes, with a legend underneath.
//!
//! Series differ in dash pattern and marker as well as in colour, so they survive greyscale and colour blindness.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::Axis;
use super::geometry::{Point, clipped, marker_corners};
use super::pdf::{Canvas, PdfFile};
use super::style::{FONT_SCALE, LINE, PALETTE, THIN, ZOOM, color, units};
use crate::Error;
use crate::text::shortened;

/// The most series that one plot can tell apart.
pub(crate) const MAX_SERIES: usize = PALETTE.len();
/// The style of reference lines and of what is not a series.
pub(crate) const NEUTRAL: usize = usize::MAX;

const FONT_FAMILY: &str = "Helvetica, Arial, sans-serif";
/// This and the sizes below are in pixels.
const FONT: f64 = 13.0;
const LEGEND_ROW: f64 = 18.0;
/// The room for the sample of a line or marker, before its label in the legend.
const SAMPLE: f64 = 32.0;
const TOP_MARGIN: f64 = 28.0;
/// The room for the labels and the title of the x axis.
const BOTTOM_MARGIN: f64 = 42.0;
/// Bold text is at most this much wider than plain text.
const BOLD_WIDENING: f64 = 1.25;
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);

type Area<Backend> = DrawingArea<Backend, Shift>;
type Drawn<Backend> = Result<(), DrawingAreaErrorKind<<Backend as DrawingBackend>::ErrorType>>;

/// How something is drawn. A `usize` is a series' place in the palette, or [`NEUTRAL`].
#[derive(Clone, Copy)]
pub(crate) enum Pen {
    Line(usize),
    /// Thin and solid: a whisker or a reference.
    Rule(usize),
    /// A pale fill.
    Area(usize),
    Marker {
        color: usize,
        shape: usize,
        filled: bool,
    },
}

pub(crate) struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    /// The area between the axes.
    size: Size,
    marks: Vec<Mark>,
    legend: Vec<LegendEntry>,
}

/// In pixels.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) width: f64,
    pub(crate) height: f64,
}

impl Size {
    fn in_units(self) -> (u32, u32) {
        (units(self.width) as u32, units(self.height) as u32)
    }
}

struct Mark {
    pen: Pen,
    /// From 0 to 1 on each axis.
    positions: Vec<Point>,
}

struct LegendEntry {
    label: String,
    pens: Vec<Pen>,
}

impl LegendEntry {
    fn width(&self) -> f64 {
        SAMPLE + text_width(&self.label) + 16.0
    }
}

/// Where the parts of a chart go, in pixels from its top left corner.
struct Layout {
    /// The whole picture.
    size: Size,
    /// The room for the labels and the title of the y axis.
    left_margin: f64,
    title_indent: f64,
    /// The start of each entry of the legend.
    legend: Vec<Point>,
}

/// An estimate, since each browser chooses its own font. It is more often too wide than too narrow.
fn text_width(text: &str) -> f64 {
    let ems = |letter: char| match letter {
        'i' | 'l' | 'j' | 't' | 'f' | 'r' | '.' | ',' | ' ' | '(' | ')' | '[' | ']' | '-' => 0.38,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 0.95,
        'A'..='Z' | '=' | '<' | '>' | '−' => 0.75,
        _ if letter.is_ascii() => 0.6,
        _ => 1.0,
    };
    FONT * text.chars().map(ems).sum::<f64>()
}

fn font(style: FontStyle) -> TextStyle<'static> {
    (FONT_FAMILY, FONT * ZOOM * FONT_SCALE, style).into_font().color(&INK)
}

impl Chart {
    pub(crate) fn new(title: &str, x: Axis, y: Axis, size: Size) -> Self {
        let x = x.without_crowding(|label| (text_width(label) + 2.0) / size.width);
        let y = y.without_crowding(|_| FONT / size.height);
        Self { title: shortened(title, 70), x, y, size, marks: Vec::new(), legend: Vec::new() }
    }

    /// Draws values of the two axes.
    pub(crate) fn draw(&mut self, pen: Pen, points: impl IntoIterator<Item = Point>) {
        self.draw_nudged(pen, points, (0.0, 0.0));
    }

    /// Draws `nudge` pixels to the right and up, so that series do not hide each other.
    pub(crate) fn draw_nudged(&mut self, pen: Pen, points: impl IntoIterator<Item = Point>, nudge: Point) {
        let (right, up) = nudge;
        let mut positions = Vec::new();
        for (x, y) in points {
            let x = self.x.position(x) + right / self.size.width;
            let y = self.y.position(y) + up / self.size.height;
            if x.is_finite() && y.is_finite() {
                positions.push((x, y));
            }
        }
        self.marks.push(Mark { pen, positions });
    }

    pub(crate) fn add_to_legend(&mut self, label: &str, pens: &[Pen]) {
        self.legend.push(LegendEntry { label: shortened(label, 64), pens: pens.to_vec() });
    }

    pub(crate) fn to_svg(&self) -> Result<String, Error> {
        let layout = self.layout();
        let mut svg = String::new();
        self.render(&layout, SVGBackend::with_string(&mut svg, layout.size.in_units())).map_err(Error::drawing)?;
        Ok(with_size_and_dashes(&svg, layout.size))
    }

    pub(crate) fn to_pdf(&self) -> Result<PdfFile, Error> {
        let layout = self.layout();
        let mut canvas = Canvas::new(layout.size.in_units()).map_err(Error::drawing)?;
        self.render(&layout, &mut canvas).map_err(Error::drawing)?;
        canvas.finish().map_err(Error::drawing)
    }

    fn layout(&self) -> Layout {
        let widest_y_label = self.y.ticks.iter().map(|tick| text_width(&tick.label)).fold(0.0, f64::max);
        let left_margin = if self.y.title.is_empty() { widest_y_label + 14.0 } else { widest_y_label.max(28.0) + 34.0 };
        // Half of the last label on the x axis lies beyond its tick.
        let overhang = self.x.ticks.last().map_or(0.0, |tick| text_width(&tick.label) / 2.0);
        let right_margin = overhang.max(16.0) + 4.0;
        let title_width = BOLD_WIDENING * text_width(&self.title);
        let widest_text = self.legend.iter().map(LegendEntry::width).fold(title_width, f64::max);
        let width = (left_margin + self.size.width + right_margin).max(widest_text + 12.0).ceil();

        // The title and the legend start at the y axis, or further left if that makes them fit.
        let title_indent = left_margin.min(width - widest_text - 4.0);
        let one_row: f64 = self.legend.iter().map(LegendEntry::width).sum();
        let indent = if one_row + 4.0 <= width { title_indent.min(width - one_row - 1.0) } else { title_indent };

        // The entries of the legend fill one row after another, as words do.
        let plot_bottom = TOP_MARGIN + self.size.height + BOTTOM_MARGIN;
        let mut legend = Vec::new();
        let mut x = indent;
        let mut y = plot_bottom + 14.0;
        for entry in &self.legend {
            if x > indent && x + entry.width() > width {
                x = indent;
                y += LEGEND_ROW;
            }
            legend.push((x, y));
            x += entry.width();
        }
        let height = if legend.is_empty() { plot_bottom + 4.0 } else { y + 12.0 };
        Layout { size: Size { width, height: height.ceil() }, left_margin, title_indent, legend }
    }

    fn render<B: DrawingBackend>(&self, layout: &Layout, backend: B) -> Drawn<B> {
        let Size { width, height } = layout.size;
        let root = backend.into_drawing_area();
        root.fill(&WHITE)?;
        root.draw_text(&self.title, &font(FontStyle::Bold), (units(layout.title_indent), units(6.0)))?;

        // The frame holds the axes and their labels.
        let below_frame = height - TOP_MARGIN - self.size.height - BOTTOM_MARGIN;
        let left_of_frame = 2.0;
        let right_of_frame = width - layout.left_margin - self.size.width;
        let frame = root.margin(units(TOP_MARGIN), units(below_frame), units(left_of_frame), units(right_of_frame));
        self.draw_marks(&root, &frame, layout.left_margin - left_of_frame)?;
        self.draw_legend(&root, &layout.legend)?;
        root.present()
    }

    fn draw_marks<B: DrawingBackend>(&self, root: &Area<B>, frame: &Area<B>, y_label_width: f64) -> Drawn<B> {
        let mut builder = ChartBuilder::on(frame);
        builder.y_label_area_size(units(y_label_width)).x_label_area_size(units(BOTTOM_MARGIN));
        let mut chart = builder.build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = chart.configure_mesh();
        if !self.y.title.is_empty() {
            mesh.y_desc(&self.y.title);
        }
        mesh.bold_line_style(RGBColor(0xE4, 0xE4, 0xE4).stroke_width(units(0.75) as u32))
            .axis_style(INK.stroke_width(units(THIN) as u32))
            .set_all_tick_mark_size(units(3.5))
            .label_style(font(FontStyle::Normal))
            .x_desc(&self.x.title)
            .draw()?;
        let on_page = |points: &[Point]| {
            let mut placed: Vec<_> =
                points.iter().map(|&(x, y)| chart.backend_coord(&(x.clamp(0.0, 1.0), y.clamp(0.0, 1.0)))).collect();
            placed.dedup();
            placed
        };
        for Mark { pen, positions } in &self.marks {
            match pen {
                Pen::Line(_) | Pen::Rule(_) => {
                    for piece in clipped(positions) {
                        pen.draw(root, on_page(&piece))?;
                    }
                }
                Pen::Area(_) | Pen::Marker { .. } => pen.draw(root, on_page(positions))?,
            }
        }
        Ok(())
    }

    fn draw_legend<B: DrawingBackend>(&self, root: &Area<B>, places: &[Point]) -> Drawn<B> {
        for (LegendEntry { label, pens }, &(x, y)) in self.legend.iter().zip(places) {
            for pen in pens {
                let sample: &[Point] = match pen {
                    Pen::Line(_) | Pen::Rule(_) => &[(0.0, 0.0), (SAMPLE - 5.0, 0.0)],
                    Pen::Area(_) => &[(0.0, 0.0), (SAMPLE - 5.0, 0.0), (SAMPLE - 5.0, 6.0), (0.0, 6.0)],
                    Pen::Marker { .. } => &[((SAMPLE - 5.0) / 2.0, 0.0)],
                };
                pen.draw(root, sample.iter().map(|(right, down)| (units(x + right), units(y + down))).collect())?;
            }
            root.draw_text(label, &font(FontStyle::Normal), (units(x + SAMPLE), units(y - 0.45 * FONT)))?;
        }
        Ok(())
    }
}

impl Pen {
    fn draw<B: DrawingBackend>(self, root: &Area<B>, points: Vec<(i32, i32)>) -> Drawn<B> {
        let stroke = |series, width| color(series).stroke_width(units(width) as u32);
        match self {
            Self::Line(series) => root.draw(&PathElement::new(points, stroke(series, LINE))),
            Self::Rule(series) => root.draw(&PathElement::new(points, stroke(series, THIN))),
            Self::Area(series) => root.draw(&Polygon::new(points, color(series).mix(0.25))),
            Self::Marker { color: series, shape, filled } => {
                for center in points {
                    root.draw(&Polygon::new(marker(shape, center, 4.4), color(series)))?;
                    if !filled {
                        root.draw(&Polygon::new(marker(shape, center, 2.9), WHITE))?;
                    }
                }
                Ok(())
            }
        }
    }
}

fn marker(shape: usize, (x, y): (i32, i32), radius: f64) -> Vec<(i32, i32)> {
    marker_corners(shape, radius).into_iter().map(|(right, up)| (x + units(right), y - units(up))).collect()
}

/// Sets what plotters cannot: the size at which the picture is shown, and the dash patterns.
///
/// plotters escapes the quotation marks in text, so no label can match what is replaced here.
fn with_size_and_dashes(svg: &str, Size { width, height }: Size) -> String {
    let drawn_size = format!(r#"<svg width="{}" height="{}""#, units(width), units(height));
    let mut svg =
        svg.replacen(&drawn_size, &format!(r#"<svg width="{width}" height="{height}" stroke-linejoin="round""#), 1);
    for (RGBColor(red, green, blue), dashes) in PALETTE {
        let lengths: Vec<String> = dashes.iter().map(u16::to_string).collect();
        let dashes = if lengths.is_empty() { "none".into() } else { lengths.join(" ") };
        let line = format!(r##"stroke="#{red:02X}{green:02X}{blue:02X}" stroke-width="{}""##, units(LINE));
        svg = svg.replace(&line, &format!(r#"{line} stroke-dasharray="{dashes}""#));
    }
    svg
}
