//! Recordings in a CSV or TSV list.

use std::path::Path;

use foldhash::HashMap;
use ivlab_diagnostic::quote;

use super::vectors::VectorColumns;
use super::{Recording, Split, Survey, gender_code, identifier, is_numpy_name};
use crate::lists::{Blocks, decimal, find_column, is_audio_name, unquoted};
use crate::{Error, Result};

/// The header is looked for among this many rows.
const TITLE_ROWS: usize = 30;
const PATH: &[&str] = &["path", "filepath", "audiofilepath", "wav", "audio", "file", "recording"];
const NUMPY_PATH: &[&str] = &["npy", "embedding"];
const SPEAKER: &[&str] = &["speaker", "spk", "spkr", "client", "subject", "talker", "person", "label"];
const ID: &[&str] = &["id", "utterance", "utt", "segment", "recording", "key"];
const SESSION: &[&str] = &["session", "video", "chapter", "call", "conversation"];

struct Row {
    line: usize,
    cells: Vec<String>,
    /// In a table of vectors, such a row may yet be the header, or have a name that starts with `#`.
    is_comment: bool,
}

#[derive(Default)]
struct Columns {
    /// Only a list that holds its vectors may lack it.
    path: Option<usize>,
    vector: Option<VectorColumns>,
    /// Whether it has vectors too, though it is taken for a list of files.
    has_unused_vectors: bool,
    duration: Option<usize>,
    speaker: usize,
    id: Option<usize>,
    session: Option<usize>,
    gender: Option<usize>,
    split: Option<usize>,
    has_times: bool,
    width: usize,
    /// Rows up to this line are titles or the header.
    header_line: usize,
}

impl Columns {
    /// `first` is the row after the header. If that names a file which exists, the list is one of files.
    fn from_header(row: &Row, first: Option<&Row>, folder: &Path) -> Option<Self> {
        let find = |names, taken: &[usize]| find_column(&row.cells, names, taken);
        let names_file =
            |column: usize| first.and_then(|row| row.cells.get(column)).is_some_and(|file| folder.join(file).is_file());
        let existing =
            [find(PATH, &[]), find(NUMPY_PATH, &[])].into_iter().flatten().find(|&column| names_file(column));
        let found = first.and_then(|first| VectorColumns::find(&row.cells, &first.cells));
        let has_unused_vectors = existing.is_some() && found.is_some();
        let vector = found.filter(|_| existing.is_none());
        let mut taken = vector.as_ref().map_or(Vec::new(), VectorColumns::columns);
        let path = existing.or(find(PATH, &taken));
        if vector.is_none() && (path.is_none() || row.is_comment) {
            return None;
        }
        taken.extend(path);
        let speaker = find(SPEAKER, &taken)?;
        taken.push(speaker);
        Some(Self {
            path,
            vector,
            has_unused_vectors,
            speaker,
            id: find(ID, &taken),
            session: find(SESSION, &taken),
            duration: find(&["duration", "seconds", "dur"], &taken),
            gender: find(&["gender", "sex"], &[]),
            split: find(&["split", "set", "subset", "partition", "part"], &[]),
            has_times: find(&["start", "starttime", "begin", "offset"], &[]).is_some(),
            width: row.cells.len(),
            header_line: row.line,
        })
    }

    /// Without a header, only a path and a speaker can be told apart.
    fn from_content(row: &Row) -> Option<Self> {
        let [first, second] = &row.cells[..] else { return None };
        match (is_file_name(first), is_file_name(second)) {
            (true, false) => Some(Self { path: Some(0), speaker: 1, width: 2, ..Self::default() }),
            (false, true) => Some(Self { path: Some(1), speaker: 0, width: 2, ..Self::default() }),
            _ => None,
        }
    }
}

fn is_file_name(name: &str) -> bool {
    is_audio_name(name) || is_numpy_name(name)
}

pub(super) fn survey(path: &Path) -> Result<Survey> {
    let text = Blocks::open(path)?.map(|block| Ok(block?.text)).collect::<Result<String>>()?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let Some((separator, columns)) = infer_layout(&text, folder) else {
        return Err(Error::new("cannot tell which columns of a list hold the paths and the speakers")
            .at(path, 1, text.lines().next().unwrap_or_default())
            .help("start it with a header such as `path,speaker`, or `speaker,e0,e1,…` for vectors; id, session, gender and split are optional"));
    };
    let list = List { path, folder, text: &text, columns };
    if list.columns.has_times && list.columns.vector.is_none() {
        let error = Error::new("a list has start times, and only whole files can be imported");
        let remedy = "remove that column to use whole files, or write a Kaldi data folder with a `segments` file";
        return Err(list.point_at(error, list.columns.header_line).help(remedy));
    }
    if let Some(number) = list.columns.vector.as_ref().and_then(VectorColumns::gap) {
        let error = Error::new(format!("the columns of a vector are not numbered in a row after {number}"));
        return Err(list
            .point_at(error, list.columns.header_line)
            .help("give each value one column, and mend the headings"));
    }
    let is_entry =
        |row: &Row| !row.is_comment || (list.columns.vector.is_some() && row.cells.len() == list.columns.width);
    let mut lines = Vec::new();
    let mut recordings = Vec::new();
    for row in rows(&text, separator).filter(|row| row.line > list.columns.header_line && is_entry(row)) {
        recordings.push(list.recording(&row, recordings.len() + 1)?);
        lines.push(row.line);
    }
    if recordings.is_empty() {
        return Err(Error::new("a list has no entries").in_file(path).help("check that it was written in full"));
    }
    list.check(&lines, &recordings)?;
    let mut warnings = Vec::new();
    if list.columns.has_unused_vectors {
        let warning = Error::new("a list names files, so the numbers in its rows are not taken for embeddings");
        warnings.push(warning.in_file(path).help("to import them, call the column of paths `id`").to_string());
    }
    Ok(Survey { recordings, warnings })
}

/// The separator and the columns. A header with any separator is trusted more than the content.
fn infer_layout(text: &str, folder: &Path) -> Option<(u8, Columns)> {
    const SEPARATORS: [u8; 4] = *b"\t;, ";
    for separator in SEPARATORS {
        // Comments do not count as rows of a title.
        let mut titles = 0;
        let is_near_top = |row: &Row| {
            titles += usize::from(!row.is_comment);
            titles <= TITLE_ROWS + 1
        };
        let top: Vec<Row> = rows(text, separator).take_while(is_near_top).collect();
        let first_after = |row: usize| top[row + 1..].iter().find(|row| !row.is_comment);
        if let Some(columns) = (0..top.len()).find_map(|row| Columns::from_header(&top[row], first_after(row), folder))
        {
            return Some((separator, columns));
        }
    }
    for separator in SEPARATORS {
        if let Some(columns) =
            rows(text, separator).find(|row| !row.is_comment).and_then(|row| Columns::from_content(&row))
        {
            return Some((separator, columns));
        }
    }
    None
}

/// The rows that are not empty, without empty cells at their end.
///
/// A cell here may run over several lines, as a spreadsheet's notes do, so this needs a whole CSV parser.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    // Tab-separated files hold transcripts with unpaired quotes, which would swallow the rows after them.
    builder.delimiter(separator).has_headers(false).flexible(true).quoting(separator != b'\t');
    // Flexible rows of valid text in memory cannot fail to be read.
    builder.from_reader(text.as_bytes()).into_records().flatten().filter_map(move |record| {
        let mut cells: Vec<String> = record.iter().map(|cell| unquoted(cell).to_owned()).collect();
        cells.retain(|cell| separator != b' ' || !cell.is_empty());
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // A record's position is before any empty lines above it.
        let position = record.position()?;
        let empty_lines = text.as_bytes()[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        let first = cells.first()?;
        let is_comment = first.starts_with('#') && !cells.iter().any(|cell| is_file_name(cell));
        (!first.starts_with("sep=")).then(|| Row { line: position.line() as usize + empty_lines, cells, is_comment })
    })
}

struct List<'a> {
    path: &'a Path,
    /// Where relative paths start.
    folder: &'a Path,
    text: &'a str,
    columns: Columns,
}

impl List<'_> {
    fn point_at(&self, error: Error, line: usize) -> Error {
        error.at(self.path, line, self.text.lines().nth(line - 1).unwrap_or_default())
    }

    /// `number` counts the recordings from 1.
    fn recording(&self, row: &Row, number: usize) -> Result<Recording> {
        let columns = &self.columns;
        let refuse = |what: String, remedy: &str| self.point_at(Error::new(what), row.line).help(remedy);
        if row.cells.len() > columns.width {
            let what = format!("a row has {} cells, and the list has {} columns", row.cells.len(), columns.width);
            return Err(refuse(what, "name every column, and put quotes around a cell that holds the separator"));
        }
        // A note may run over several lines, but one that runs over recordings has lost its closing quote.
        let holds_rows =
            |cell: &String| cell.lines().skip(1).flat_map(|line| line.split([',', ';', ' '])).any(is_file_name);
        if row.cells.iter().any(holds_rows) {
            return Err(refuse("a quote is opened and not closed".into(), "close it, or remove it"));
        }
        let cell = |column: Option<usize>| row.cells.get(column?).map(String::as_str).filter(|cell| !cell.is_empty());
        let required = |column: usize, name: &str| {
            cell(Some(column)).ok_or_else(|| refuse(format!("a row has no {name}"), "fill it in, or remove the row"))
        };
        let file = columns.path.map(|column| required(column, "path")).transpose()?;
        let speaker = required(columns.speaker, "speaker")?;
        let split = cell(columns.split).map(|name| {
            let what = || format!("`{}` is not the name of a split", quote(name));
            Split::parse(name).ok_or_else(|| refuse(what(), "write train, dev or test"))
        });
        let vector = columns.vector.as_ref().map(|vector| vector.read(&row.cells));
        let vector =
            vector.transpose().map_err(|what| refuse(what, "give every row the same number of finite values"))?;
        let path = match file {
            Some(file) if vector.is_none() => self.folder.join(file),
            _ => self.path.to_owned(),
        };
        let id = cell(columns.id).or(file.map(|file| file.trim_start_matches(['.', '/'])));
        let mut recording = Recording {
            id: identifier(id.unwrap_or(&format!("{speaker}-{number}"))),
            speaker: identifier(speaker),
            session: cell(columns.session).map(identifier),
            gender: cell(columns.gender).map(|gender| identifier(&gender_code(gender))),
            path,
            split: split.transpose()?,
            vector,
            seconds: None,
        };
        if recording.is_embedding() && columns.duration.is_some() {
            let seconds = cell(columns.duration).and_then(decimal).filter(|&seconds| seconds > 0.0);
            let error = || refuse("a row has no duration".into(), "give it in seconds, or remove that column");
            recording.seconds = Some(seconds.ok_or_else(error)?);
        }
        Ok(recording)
    }

    fn check(&self, lines: &[usize], recordings: &[Recording]) -> Result<()> {
        let counting = |faulty: Vec<usize>, what: &str| {
            Error::counting(faulty, lines.len(), what, |error, line| self.point_at(error, line))
        };
        let mut without_file = Vec::new();
        let mut in_other_case = Vec::new();
        let mut spellings = HashMap::default();
        for (&line, recording) in lines.iter().zip(recordings) {
            if recording.vector.is_none() && !recording.path.is_file() {
                without_file.push(line);
            }
            let first_spelling = *spellings.entry(recording.speaker.to_lowercase()).or_insert(&recording.speaker);
            if *first_spelling != recording.speaker {
                in_other_case.push(line);
            }
        }
        if let Some(error) = counting(without_file, "rows name files that do not exist") {
            return Err(error.help("correct the paths; relative ones start from the list's own folder"));
        }
        let what = "rows have a speaker who differs from an earlier one only in letter case";
        if let Some(error) = counting(in_other_case, what) {
            return Err(error.help("spell them alike if they are one speaker, and otherwise rename one"));
        }
        Ok(())
    }
}
