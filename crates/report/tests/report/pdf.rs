//! The PDF plots, as Poppler reads them.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::reading::{polylines, svg_texts, written};
use crate::{skip, studies};

/// The SVG file has eight units to a pixel, at 96 pixels to the inch. The rendering has twice as many pixels.
const UNITS_PER_DOT: f64 = 4.0;

/// What a program of Poppler's prints. It must find no fault in the file.
fn poppler(program: &str, options: &[&str], pdf: &Path, after: &[&str]) -> Vec<u8> {
    let output = Command::new(program).args(options).arg(pdf).args(after).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn text_of(pdf: &Path) -> String {
    let text = String::from_utf8(poppler("pdftotext", &["-raw", "-enc", "UTF-8"], pdf, &["-"])).unwrap();
    // Each word of a turned text comes on a line of its own.
    text.replace('\n', " ")
}

struct Picture {
    width: usize,
    /// Three bytes for each dot.
    levels: Vec<u8>,
}

impl Picture {
    fn of(pdf: &Path) -> Self {
        let file = poppler("pdftoppm", &["-r", "192"], pdf, &[]);
        let [_, size, _, levels] = file.splitn(4, |&byte| byte == b'\n').collect::<Vec<_>>()[..] else { panic!() };
        let (width, _) = str::from_utf8(size).unwrap().split_once(' ').unwrap();
        Self { width: width.parse().unwrap(), levels: levels.to_vec() }
    }

    /// The fraction of `places` that have this colour.
    fn share_of(&self, color: [u8; 3], places: &[(f64, f64)]) -> f64 {
        let has_color = |&&(x, y): &&(f64, f64)| {
            let dot = (y / UNITS_PER_DOT) as usize * self.width + (x / UNITS_PER_DOT) as usize;
            self.levels[3 * dot..].iter().zip(color).all(|(found, wanted)| found.abs_diff(wanted) < 40)
        };
        places.iter().filter(has_color).count() as f64 / places.len() as f64
    }
}

#[test]
fn a_pdf_has_the_curves_and_the_words_of_its_svg_and_its_own_fonts() {
    if !skip::is_installed("pdftoppm") {
        return;
    }
    let mut results = studies::several_lists();
    results.report.names.insert("easy".into(), "Телефон, ελληνικά (é)".into());
    let out = tempfile::tempdir().unwrap();
    ivlab_report::write(&results, out.path()).unwrap();
    assert!(!fs::read_to_string(out.path().join("report.html")).unwrap().contains("show a box"));

    for plot in ["conditions-det-plda", "tippett-plda-easy", "scores-cosine-hard", "stage-times"] {
        let pdf = out.path().join(format!("plots/{plot}.pdf"));
        let text = text_of(&pdf);
        for words in svg_texts(&fs::read_to_string(pdf.with_extension("svg")).unwrap()) {
            assert!(text.contains(&words), "{plot} lacks {words}: {text}");
        }
    }

    let pdf = out.path().join("plots/conditions-det-plda.pdf");
    let svg = fs::read_to_string(pdf.with_extension("svg")).unwrap();
    let picture = Picture::of(&pdf);
    let solid = picture.share_of([0x00, 0x72, 0xB2], &polylines(&svg, "#0072B2").concat());
    let dashed = picture.share_of([0xD5, 0x5E, 0x00], &polylines(&svg, "#D55E00").concat());
    // Markers and the other curve hide a part of each line. The dashes cover 70% of their line.
    assert!(solid > 0.8, "{solid}");
    assert!((0.5..0.8).contains(&dashed), "{dashed}");

    let fonts = String::from_utf8(poppler("pdffonts", &[], &pdf, &[])).unwrap();
    assert_eq!(fonts.lines().skip(2).map(|font| font.contains("yes yes yes")).collect::<Vec<_>>(), [true, true]);
    let images = String::from_utf8(poppler("pdfimages", &["-list"], &pdf, &[])).unwrap();
    assert_eq!(images.lines().skip(2).count(), 0);
}

#[test]
fn letters_that_the_font_lacks_are_named_and_break_nothing() {
    let mut results = studies::one_system();
    results.report.names.insert("plda".into(), "电话 \\) and more".into());
    let out = tempfile::tempdir().unwrap();
    ivlab_report::write(&results, out.path()).unwrap();
    let page = fs::read_to_string(out.path().join("report.html")).unwrap();
    assert!(page.contains("a box for each of these letters: 电 话."));
    if skip::is_installed("pdftotext") {
        assert!(text_of(&out.path().join("plots/det.pdf")).contains("\\) and more"));
    }
}

#[test]
fn equal_results_give_equal_bytes() {
    let files = written(&studies::one_system());
    assert!(files.contains_key("plots/det.pdf"));
    assert!(files == written(&studies::one_system()));
}
