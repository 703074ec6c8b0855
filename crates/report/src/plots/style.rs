//! The colours, dash patterns and line widths that every format shares.

use plotters::style::RGBColor;

/// Okabe and Ito's colours, without the yellow that vanishes on paper, and a dash pattern for each, in units.
pub(super) const PALETTE: [(RGBColor, &[u16]); 6] = [
    (RGBColor(0x00, 0x72, 0xB2), &[]),
    (RGBColor(0xD5, 0x5E, 0x00), &[56, 24]),
    (RGBColor(0x00, 0x9E, 0x73), &[14, 18]),
    (RGBColor(0x00, 0x00, 0x00), &[72, 20, 14, 20]),
    (RGBColor(0xCC, 0x79, 0xA7), &[110, 24]),
    (RGBColor(0xE6, 0x9F, 0x00), &[48, 16, 12, 16, 12, 16]),
];

/// plotters rounds to whole units, so it draws this many units to a pixel.
pub(super) const ZOOM: f64 = 8.0;
/// plotters' back ends divide a font's size by this.
pub(super) const FONT_SCALE: f64 = 1.24;
/// The width of a series' line, in pixels. plotters has no dashes, so each format dashes the lines of this width.
pub(super) const LINE: f64 = 1.75;
/// The width of whiskers and axes, in pixels.
pub(super) const THIN: f64 = 1.0;

pub(super) fn units(pixels: f64) -> i32 {
    (pixels * ZOOM).round() as i32
}

pub(super) fn color(series: usize) -> RGBColor {
    PALETTE.get(series).map_or(RGBColor(0x70, 0x70, 0x70), |&(color, _)| color)
}

/// The dash pattern of a line whose width is in units. It is empty for a solid line.
pub(super) fn dashes(color: RGBColor, width: u32) -> &'static [u16] {
    match PALETTE.iter().find(|(known, _)| *known == color) {
        Some((_, dashes)) if width == units(LINE) as u32 => dashes,
        _ => &[],
    }
}
