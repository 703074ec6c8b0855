//! What can be wrong with a user's files.

use std::fmt;
use std::path::Path;

/// The result of reading or writing a user's file.
pub type Result<T> = std::result::Result<T, Error>;

/// A message quotes at most this many characters of a line.
const LONGEST_QUOTE: usize = 200;
/// A message that counts faults shows this many.
const EXAMPLES: usize = 3;

/// Says what is wrong, where, and how to go on:
///
/// ```text
/// a trial has 4 fields, and the others have 3
///   test/trials:812  a b c target
///   help: give every line the same columns
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    what: String,
    places: Vec<String>,
    remedy: Option<String>,
}

impl Error {
    pub(crate) fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), places: Vec::new(), remedy: None }
    }

    /// "3 of 1,000 `what`", with the first few of `faults` added by `show`. `None` if there are none.
    pub(crate) fn counting<T>(
        faults: impl IntoIterator<Item = T>,
        total: usize,
        what: &str,
        show: impl FnMut(Self, T) -> Self,
    ) -> Option<Self> {
        let mut faults = faults.into_iter().fuse();
        let examples: Vec<T> = faults.by_ref().take(EXAMPLES).collect();
        let count = examples.len() + faults.count();
        let error = (count > 0).then(|| Self::new(format!("{} of {} {what}", grouped(count), grouped(total))))?;
        Some(examples.into_iter().fold(error, show))
    }

    /// The system refused to read `path`.
    pub(crate) fn unreadable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot read a file: {cause}")).in_file(path).help("check the path and its permissions")
    }

    /// The system refused to write `path`.
    pub(crate) fn unwritable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot write a file: {cause}"))
            .in_file(path)
            .help("check that the folder is writable and its disk has room")
    }

    /// Adds a line of a file, counted from 1. Each call adds one more example.
    pub(crate) fn at(self, path: impl AsRef<Path>, line: usize, text: impl fmt::Display) -> Self {
        self.example(format_args!("{}:{line}  {}", path.as_ref().display(), quote(&text.to_string())))
    }

    /// Adds a file as a whole.
    pub(crate) fn in_file(self, path: impl AsRef<Path>) -> Self {
        self.example(path.as_ref().display())
    }

    /// Adds an example that has no line of its own.
    pub(crate) fn example(mut self, text: impl fmt::Display) -> Self {
        self.places.push(text.to_string());
        self
    }

    /// Sets the remedy.
    pub(crate) fn help(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Ids and lines come from the user's files, and must not be able to drive the terminal.
        let printable = |text: &str| text.replace(|c: char| c.is_control() && c != '\t' && c != '\n', "\u{fffd}");
        formatter.write_str(&printable(&self.what))?;
        for place in &self.places {
            write!(formatter, "\n  {}", printable(place))?;
        }
        match &self.remedy {
            Some(remedy) => write!(formatter, "\n  help: {}", printable(remedy)),
            None => Ok(()),
        }
    }
}

/// `text`, cut short if it would flood a message.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A count with commas between the thousands.
pub(crate) fn grouped(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
