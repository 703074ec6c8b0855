//! Reads a report's files back.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use ivlab_eval::results::Results;

/// Every file under `folder`, by its relative path. The bytes of a PDF are given as numbers.
pub(crate) fn read_all(folder: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(read_all(&entry.path()).into_iter().map(|(inner, text)| (format!("{name}/{inner}"), text)));
        } else if name.ends_with(".pdf") {
            files.insert(name, format!("{:?}", fs::read(entry.path()).unwrap()));
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

pub(crate) fn written(results: &Results) -> BTreeMap<String, String> {
    let out = tempfile::tempdir().unwrap();
    ivlab_report::write(results, out.path()).unwrap();
    read_all(out.path())
}

pub(crate) fn records(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub(crate) fn number(record: &HashMap<String, String>, key: &str) -> f64 {
    record[key].parse().expect(key)
}

pub(crate) fn svg_texts(svg: &str) -> Vec<String> {
    let content = |element: &str| element.split(['>', '<']).nth(1).unwrap().trim().replace("&amp;", "&");
    svg.split("<text ").skip(1).map(content).collect()
}

/// The corners of each line of one colour, in the units of the `viewBox`.
pub(crate) fn polylines(svg: &str, color: &str) -> Vec<Vec<(f64, f64)>> {
    let corner = |pair: &str| {
        let (x, y) = pair.split_once(',').unwrap();
        (x.parse().unwrap(), y.parse().unwrap())
    };
    let mut lines = Vec::new();
    for element in svg.lines().filter(|line| line.starts_with("<polyline") && line.contains(color)) {
        let corners = element.split("points=\"").nth(1).unwrap().split('"').next().unwrap();
        lines.push(corners.split_whitespace().map(corner).collect());
    }
    lines
}
