//! One look for every plot: lines, markers and areas between two axes, with a legend underneath.
//!
//! Series differ in dash pattern and marker as well as in colour, so they survive greyscale and colour blindness.

use std::f64::consts::TAU;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::Axis;
use crate::Error;
use crate::text::shortened;

/// Okabe and Ito's colours, without the yellow that vanishes on paper, and a dash pattern for each.
const PALETTE: [(RGBColor, &str); 6] = [
    (RGBColor(0x00, 0x72, 0xB2), "none"),
    (RGBColor(0xD5, 0x5E, 0x00), "56 24"),
    (RGBColor(0x00, 0x9E, 0x73), "14 18"),
    (RGBColor(0x00, 0x00, 0x00), "72 20 14 20"),
    (RGBColor(0xCC, 0x79, 0xA7), "110 24"),
    (RGBColor(0xE6, 0x9F, 0x00), "48 16 12 16 12 16"),
];
/// The most series that one plot can tell apart.
pub(crate) const MAX_SERIES: usize = PALETTE.len();
/// The style of reference lines and of what is not a series.
pub(crate) const NEUTRAL: usize = usize::MAX;

/// plotters rounds to whole units, so it draws this much larger than the picture is shown.
const ZOOM: f64 = 8.0;
const FONT: f64 = 13.0;
const BOLD_WIDENING: f64 = 1.25;
const LINE: f64 = 1.75;
const THIN: f64 = 1.0;
const LEGEND_ROW: f64 = 18.0;
const SAMPLE: f64 = 32.0;
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);

pub(crate) type Point = (f64, f64);
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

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
    /// Width and height between the axes, in pixels.
    size: Point,
    /// Positions from 0 to 1.
    marks: Vec<(Pen, Vec<Point>)>,
    legend: Vec<(String, Vec<Pen>)>,
}

fn units(pixels: f64) -> i32 {
    (pixels * ZOOM).round() as i32
}

/// No font is at hand to measure, so this errs on the wide side.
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

fn color(series: usize) -> RGBColor {
    PALETTE.get(series).map_or(RGBColor(0x70, 0x70, 0x70), |entry| entry.0)
}

fn font() -> TextStyle<'static> {
    // plotters divides a font's size by 1.24.
    ("Helvetica, Arial, sans-serif", FONT * ZOOM * 1.24).into_font().color(&INK)
}

impl Chart {
    pub(crate) fn new(title: &str, x: Axis, y: Axis, size: Point) -> Self {
        let x = x.without_crowding(|label| (text_width(label) + 2.0) / size.0);
        let y = y.without_crowding(|_| FONT / size.1);
        Self { title: shortened(title, 70), x, y, size, marks: Vec::new(), legend: Vec::new() }
    }

    /// Draws values of the two axes.
    pub(crate) fn draw(&mut self, pen: Pen, points: impl IntoIterator<Item = Point>) {
        self.draw_nudged(pen, points, (0.0, 0.0));
    }

    /// Draws `nudge` pixels to the right and up, so that series do not hide each other.
    pub(crate) fn draw_nudged(&mut self, pen: Pen, points: impl IntoIterator<Item = Point>, nudge: Point) {
        let place = |(x, y)| (self.x.position(x) + nudge.0 / self.size.0, self.y.position(y) + nudge.1 / self.size.1);
        let positions = points.into_iter().map(place).filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        self.marks.push((pen, positions));
    }

    pub(crate) fn explain(&mut self, label: &str, pens: &[Pen]) {
        self.legend.push((shortened(label, 64), pens.to_vec()));
    }

    pub(crate) fn to_svg(&self) -> Result<String, Error> {
        let labels = self.y.ticks.iter().map(|tick| text_width(&tick.1)).fold(0.0, f64::max);
        let left = if self.y.title.is_empty() { labels + 14.0 } else { labels.max(28.0) + 34.0 };
        let overhang = self.x.ticks.last().map_or(0.0, |tick| text_width(&tick.1) / 2.0);
        let (top, bottom, right) = (28.0, 42.0, overhang.max(16.0) + 4.0);
        let entry_widths = self.legend.iter().map(|entry| SAMPLE + text_width(&entry.0) + 16.0);
        let widest_text = entry_widths.clone().fold(BOLD_WIDENING * text_width(&self.title), f64::max);
        let width = (left + self.size.0 + right).max(widest_text + 12.0).ceil();

        // Entries flow like words. They start at the axis, or further left if that makes them fit.
        let one_row = entry_widths.clone().sum::<f64>();
        let title_indent = left.min(width - widest_text - 4.0);
        let indent = if one_row + 4.0 <= width { title_indent.min(width - one_row - 1.0) } else { title_indent };
        let mut cursor = (indent, top + self.size.1 + bottom + 14.0);
        let mut place = |entry_width: f64| {
            if cursor.0 > indent && cursor.0 + entry_width > width {
                cursor = (indent, cursor.1 + LEGEND_ROW);
            }
            cursor.0 += entry_width;
            (cursor.0 - entry_width, cursor.1)
        };
        let places: Vec<Point> = entry_widths.map(&mut place).collect();
        let height = places.last().map_or(top + self.size.1 + bottom + 4.0, |last| last.1 + 12.0).ceil();

        let mut svg = String::new();
        let drawn = (|| {
            let root =
                SVGBackend::with_string(&mut svg, (units(width) as u32, units(height) as u32)).into_drawing_area();
            root.fill(&WHITE)?;
            let title_style =
                ("Helvetica, Arial, sans-serif", FONT * ZOOM * 1.24, FontStyle::Bold).into_font().color(&INK);
            root.draw_text(&self.title, &title_style, (units(title_indent), units(6.0)))?;
            let frame = root.margin(
                units(top),
                units(height - top - self.size.1 - bottom),
                units(2.0),
                units(width - left - self.size.0),
            );
            self.draw_marks(&root, &frame, left - 2.0, bottom)?;
            self.draw_legend(&root, &places)?;
            root.present()
        })();
        drawn.map_err(|error| Error::Drawing(error.to_string()))?;
        Ok(finish(&svg, width, height))
    }

    fn draw_marks(&self, root: &Area, frame: &Area, left: f64, bottom: f64) -> Drawn {
        let mut builder = ChartBuilder::on(frame);
        builder.y_label_area_size(units(left)).x_label_area_size(units(bottom));
        let mut chart = builder.build_cartesian_2d(self.x.clone(), self.y.clone())?;
        let mut mesh = chart.configure_mesh();
        if !self.y.title.is_empty() {
            mesh.y_desc(&self.y.title);
        }
        mesh.bold_line_style(RGBColor(0xE4, 0xE4, 0xE4).stroke_width(units(0.75) as u32))
            .axis_style(INK.stroke_width(units(THIN) as u32))
            .set_all_tick_mark_size(units(3.5))
            .label_style(font())
            .x_desc(&self.x.title)
            .draw()?;
        let on_page = |points: &[Point]| {
            let mut placed: Vec<_> =
                points.iter().map(|&(x, y)| chart.backend_coord(&(x.clamp(0.0, 1.0), y.clamp(0.0, 1.0)))).collect();
            placed.dedup();
            placed
        };
        for (pen, points) in &self.marks {
            match pen {
                Pen::Line(_) | Pen::Rule(_) => {
                    clipped(points).iter().try_for_each(|piece| pen.draw(root, on_page(piece)))?
                }
                Pen::Area(_) | Pen::Marker { .. } => pen.draw(root, on_page(points))?,
            }
        }
        Ok(())
    }

    fn draw_legend(&self, root: &Area, places: &[Point]) -> Drawn {
        for ((label, pens), &(x, y)) in self.legend.iter().zip(places) {
            for pen in pens {
                let sample: &[Point] = match pen {
                    Pen::Line(_) | Pen::Rule(_) => &[(0.0, 0.0), (SAMPLE - 5.0, 0.0)],
                    Pen::Area(_) => &[(0.0, 0.0), (SAMPLE - 5.0, 0.0), (SAMPLE - 5.0, 6.0), (0.0, 6.0)],
                    Pen::Marker { .. } => &[((SAMPLE - 5.0) / 2.0, 0.0)],
                };
                pen.draw(root, sample.iter().map(|offset| (units(x + offset.0), units(y + offset.1))).collect())?;
            }
            root.draw_text(label, &font(), (units(x + SAMPLE), units(y - 0.45 * FONT)))?;
        }
        Ok(())
    }
}

impl Pen {
    fn draw(self, root: &Area, points: Vec<(i32, i32)>) -> Drawn {
        let stroke = |series, width| color(series).stroke_width(units(width) as u32);
        match self {
            Self::Line(series) => root.draw(&PathElement::new(points, stroke(series, LINE))),
            Self::Rule(series) => root.draw(&PathElement::new(points, stroke(series, THIN))),
            Self::Area(series) => root.draw(&Polygon::new(points, color(series).mix(0.25))),
            Self::Marker { color: series, shape, filled } => points.into_iter().try_for_each(|center| {
                root.draw(&Polygon::new(marker(shape, center, 4.4), color(series)))?;
                if filled { Ok(()) } else { root.draw(&Polygon::new(marker(shape, center, 2.9), WHITE)) }
            }),
        }
    }
}

/// A circle, triangle, square, diamond, inverted triangle or pentagon.
fn marker(shape: usize, center: (i32, i32), radius: f64) -> Vec<(i32, i32)> {
    let shapes = [(20, 0.0, 1.0), (3, 0.0, 1.35), (4, 0.125, 1.2), (4, 0.0, 1.25), (3, 0.5, 1.35), (5, 0.0, 1.1)];
    let (corners, turn, enlargement) = shapes[shape % shapes.len()];
    let corner = |index: i32| {
        let (sin, cos) = (TAU * (turn + f64::from(index) / f64::from(corners))).sin_cos();
        (center.0 + units(radius * enlargement * sin), center.1 - units(radius * enlargement * cos))
    };
    (0..corners).map(corner).collect()
}

/// The parts of a line inside the unit square. plotters would drag the rest along the border.
fn clipped(points: &[Point]) -> Vec<Vec<Point>> {
    let mut pieces: Vec<Vec<Point>> = Vec::new();
    let mut joined = false;
    for pair in points.windows(2) {
        let (from, to) = (pair[0], pair[1]);
        let (mut enter, mut leave) = (0.0f64, 1.0f64);
        for (start, change) in [(from.0, to.0 - from.0), (from.1, to.1 - from.1)] {
            if change != 0.0 {
                let (at_zero, at_one) = (-start / change, (1.0 - start) / change);
                (enter, leave) = (enter.max(at_zero.min(at_one)), leave.min(at_zero.max(at_one)));
            } else if !(0.0..=1.0).contains(&start) {
                leave = -1.0;
            }
        }
        let along = |share: f64| (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1));
        match pieces.last_mut() {
            _ if enter > leave => {}
            Some(piece) if joined => piece.push(along(leave)),
            _ => pieces.push(vec![along(enter), along(leave)]),
        }
        joined = enter <= leave && leave == 1.0;
    }
    pieces
}

/// Sets what plotters cannot: the size to show, and dash patterns. It escapes quotes in text, so none can match.
fn finish(svg: &str, width: f64, height: f64) -> String {
    let drawn_size = format!(r#"<svg width="{}" height="{}""#, units(width), units(height));
    let mut svg =
        svg.replacen(&drawn_size, &format!(r#"<svg width="{width}" height="{height}" stroke-linejoin="round""#), 1);
    for (RGBColor(red, green, blue), dashes) in PALETTE {
        let line = format!(r##"stroke="#{red:02X}{green:02X}{blue:02X}" stroke-width="{}""##, units(LINE));
        svg = svg.replace(&line, &format!(r#"{line} stroke-dasharray="{dashes}""#));
    }
    svg
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_leaves_the_plot_is_cut_where_it_crosses() {
        let line = [(-1.0, 0.5), (0.5, 0.5), (0.5, 1.5), (0.75, 1.5), (0.75, 0.5), (0.25, 0.25)];
        let inside = [vec![(0.0, 0.5), (0.5, 0.5), (0.5, 1.0)], vec![(0.75, 1.0), (0.75, 0.5), (0.25, 0.25)]];
        assert_eq!(clipped(&line), inside);
    }

    #[test]
    fn a_probit_axis_is_linear_in_normal_deviates() {
        let axis = Axis::probit("", 0.022_750_131_9, 0.841_344_746);
        assert!((axis.position(0.158_655_254) - 1.0 / 3.0).abs() < 1e-6);
        assert!((axis.position(0.5) - 2.0 / 3.0).abs() < 1e-6);
    }
}
