//! Why a report cannot be written.

use std::path::PathBuf;

/// A failure to write the report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be written.
    #[error("cannot write {}: {reason}\n  help: check that the folder is writable and its disk has room, or choose another with `--out`", path.display())]
    Unwritable {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        reason: String,
    },
    /// The report would replace a file that must be kept.
    #[error("{0}")]
    Refused(String),
    /// A value of the recipe's `[report]` table is outside its range.
    #[error(transparent)]
    Setting(ivlab_eval::Error),
    /// The page or a plot could not be drawn.
    #[error("cannot draw the report: {0}\n  help: this is a fault in ivlab; please report it, with the recipe")]
    Drawing(String),
}

impl Error {
    pub(crate) fn drawing(cause: impl std::error::Error) -> Self {
        Self::Drawing(cause.to_string())
    }
}
