//! The font of a PDF plot. Publishers require it to be in the file, so the glyphs that the plot uses are embedded.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::RangeInclusive;

use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Filter, Finish, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;
use ttf_parser::{Face, GlyphId};

use super::compressed;

/// Says that a code in the text is simply the number of a glyph.
const IDENTITY: SystemInfo = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
/// Hebrew, Arabic and their neighbours. Letter by letter from the left, they would read backwards.
const RIGHT_TO_LEFT: RangeInclusive<char> = '\u{590}'..='\u{8ff}';
/// Every font's first glyph is the box that stands for a missing letter.
const BOX: GlyphId = GlyphId(0);
/// PDF requires the thickness of a font's stems, and only a viewer that lacks the font would use it.
const STEM_THICKNESS: f32 = 80.0;

pub(super) struct Font {
    name: &'static str,
    file: &'static [u8],
    face: Face<'static>,
    /// Gives each glyph a code when it is first used.
    codes: GlyphRemapper,
    /// The letter of each code, so that the text can be searched and copied.
    letters: BTreeMap<u16, char>,
    missing_letters: BTreeSet<char>,
}

/// A text, set in a font.
pub(super) struct Line {
    /// Two bytes for each letter.
    pub(super) codes: Vec<u8>,
    /// As a multiple of the font's size.
    pub(super) width: f32,
}

impl Font {
    /// This face is about as wide as the Helvetica of the SVG plots, so the same layout suits both.
    pub(super) fn regular() -> io::Result<Self> {
        Self::new("DejaVuSansCondensed", dejavu::sans_condensed::regular())
    }

    pub(super) fn bold() -> io::Result<Self> {
        Self::new("DejaVuSansCondensed-Bold", dejavu::sans_condensed::bold())
    }

    fn new(name: &'static str, file: &'static [u8]) -> io::Result<Self> {
        let face = Face::parse(file, 0).map_err(io::Error::other)?;
        let codes = GlyphRemapper::new();
        Ok(Self { name, file, face, codes, letters: BTreeMap::new(), missing_letters: BTreeSet::new() })
    }

    pub(super) fn name(&self) -> Name<'static> {
        Name(self.name.as_bytes())
    }

    pub(super) fn missing_letters(&self) -> impl Iterator<Item = char> {
        self.missing_letters.iter().copied()
    }

    pub(super) fn set(&mut self, text: &str) -> Line {
        let mut line = Line { codes: Vec::new(), width: 0.0 };
        for letter in text.chars() {
            let glyph = self.face.glyph_index(letter).filter(|_| !RIGHT_TO_LEFT.contains(&letter)).unwrap_or(BOX);
            let code = self.codes.remap(glyph.0);
            if glyph == BOX {
                self.missing_letters.insert(letter);
            } else {
                self.letters.insert(code, letter);
            }
            line.codes.extend(code.to_be_bytes());
            line.width += self.width(glyph) / 1000.0;
        }
        line
    }

    /// Writes the glyphs that were used, and returns the font's object.
    pub(super) fn embed(&self, pdf: &mut Pdf, next_id: &mut Ref) -> io::Result<Ref> {
        let [font_id, glyphs_id, descriptor_id, file_id, letters_id] = [(); 5].map(|()| next_id.bump());
        let subset = subsetter::subset(self.file, 0, &self.codes).map_err(io::Error::other)?;
        let subset_name = format!("{}+{}", subset_tag(&subset), self.name);
        let subset_name = Name(subset_name.as_bytes());

        let mut font = pdf.type0_font(font_id);
        font.base_font(subset_name).encoding_predefined(Name(b"Identity-H"));
        font.descendant_font(glyphs_id).to_unicode(letters_id);
        font.finish();

        let mut glyphs = pdf.cid_font(glyphs_id);
        glyphs.subtype(CidFontType::Type2).base_font(subset_name).system_info(IDENTITY);
        glyphs.font_descriptor(descriptor_id).cid_to_gid_map_predefined(Name(b"Identity"));
        glyphs.widths().consecutive(0, self.codes.remapped_gids().map(|glyph| self.width(GlyphId(glyph))));
        glyphs.finish();

        let bounds = self.face.global_bounding_box();
        let [left, bottom, right, top] =
            [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(|length| self.thousandths(length));
        let ascent = self.thousandths(self.face.ascender());
        let descent = self.thousandths(self.face.descender());
        let mut descriptor = pdf.font_descriptor(descriptor_id);
        descriptor.name(subset_name).flags(FontFlags::SYMBOLIC).font_file2(file_id);
        descriptor.bbox(Rect::new(left, bottom, right, top)).ascent(ascent).descent(descent).cap_height(ascent);
        descriptor.italic_angle(0.0).stem_v(STEM_THICKNESS);
        descriptor.finish();

        let file = compressed(&subset)?;
        pdf.stream(file_id, &file).filter(Filter::FlateDecode).pair(Name(b"Length1"), subset.len() as i32);

        let mut letters = UnicodeCmap::new(Name(b"Letters"), IDENTITY);
        for (&code, &letter) in &self.letters {
            letters.pair(code, letter);
        }
        pdf.cmap(letters_id, &compressed(&letters.finish())?).filter(Filter::FlateDecode);
        Ok(font_id)
    }

    /// In thousandths of the font's size.
    fn width(&self, glyph: GlyphId) -> f32 {
        self.thousandths(self.face.glyph_hor_advance(glyph).unwrap_or(0))
    }

    /// PDF measures a font in thousandths of its size.
    fn thousandths(&self, length: impl Into<f32>) -> f32 {
        1000.0 * length.into() / f32::from(self.face.units_per_em())
    }
}

/// Six capitals that tell this subset from those of the other plots in a paper.
fn subset_tag(subset: &[u8]) -> String {
    let checksum = crc32fast::hash(subset);
    (0..6).map(|place| char::from(b'A' + (checksum / 26u32.pow(place) % 26) as u8)).collect()
}
