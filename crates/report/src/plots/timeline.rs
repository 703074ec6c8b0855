//! A picture of who spoke when.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ivlab_diarization::{Turn, TurnsByRecording};

use super::axis::Axis;
use super::chart::{Chart, MAX_SERIES, Pen, Size};
use crate::Error;

const WIDTH: f64 = 900.0;
const ROW_HEIGHT: f64 = 24.0;

/// A file that shows turns, with a row for each speaker of each recording.
#[derive(Clone, Debug)]
pub struct Timeline {
    path: PathBuf,
    is_pdf: bool,
}

impl Timeline {
    /// Refuses a name that ends neither in `.svg` nor in `.pdf`.
    pub fn new(path: &Path) -> Result<Self, Error> {
        let has = |wanted: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
        if !has("svg") && !has("pdf") {
            return Err(Error::Refused(format!(
                "{} is no name for a timeline\n  help: end it in .svg or .pdf",
                path.display()
            )));
        }
        Ok(Self { path: path.to_owned(), is_pdf: has("pdf") })
    }

    /// Writes the file, or replaces it.
    pub fn write(&self, recordings: &TurnsByRecording) -> Result<(), Error> {
        let chart = chart(recordings);
        let bytes = if self.is_pdf { chart.to_pdf()?.bytes } else { chart.to_svg()?.into_bytes() };
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&self.path, bytes));
        written.map_err(|reason| Error::Unwritable { path: self.path.clone(), reason: reason.to_string() })
    }
}

fn chart(recordings: &TurnsByRecording) -> Chart {
    let mut rows: BTreeMap<(&String, &String), Vec<&Turn>> = BTreeMap::new();
    for (id, turns) in recordings {
        for turn in turns {
            rows.entry((id, &turn.speaker)).or_default().push(turn);
        }
    }
    let label = |&(id, speaker): &(&String, &String)| {
        if recordings.len() > 1 { format!("{id}: {speaker}") } else { speaker.clone() }
    };
    let end = recordings.values().flatten().map(|turn| turn.end).fold(1.0, f64::max);
    let title = match recordings.keys().next() {
        Some(id) if recordings.len() == 1 => format!("Who spoke when in {id}"),
        _ => "Who spoke when".to_owned(),
    };
    let size = Size { width: WIDTH, height: ROW_HEIGHT * (rows.len() as f64 + 0.2) };
    let mut chart = Chart::new(&title, Axis::between("Time (s)", 0.0, end), Axis::rows(rows.keys().map(label)), size);
    for (row, turns) in rows.values().enumerate() {
        let top = row as f64 - 0.3;
        let bottom = row as f64 + 0.3;
        for Turn { start, end, .. } in turns {
            let bar = [(*start, top), (*end, top), (*end, bottom), (*start, bottom), (*start, top)];
            chart.draw(Pen::Area(row % MAX_SERIES), bar);
            chart.draw(Pen::Rule(row % MAX_SERIES), bar);
        }
    }
    chart
}
