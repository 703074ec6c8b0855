//! Kaldi's files of options, such as `mfcc.conf`.

use std::path::Path;

use super::text::{Blocks, is_blank};
use crate::{Error, Result};

/// One `--name=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KaldiOption {
    /// In lower case and with hyphens, as Kaldi compares names.
    pub name: String,
    /// `true` for a name that stands alone.
    pub value: String,
    /// Its line in the file.
    pub line: usize,
}

/// Reads the options of a file, which may have several on a line, and comments after `#`.
pub fn read_kaldi_options(path: &Path) -> Result<Vec<KaldiOption>> {
    let mut options = Vec::new();
    for block in Blocks::open(path)? {
        for (line, text) in block?.lines() {
            let uncommented = text.split('#').next().unwrap_or_default();
            for word in uncommented.split(is_blank).filter(|word| !word.is_empty()) {
                let Some(option) = word.strip_prefix("--") else {
                    let error = Error::new("this is not one of Kaldi's options").at(path, line, text);
                    return Err(error.help("write each as `--name=value`, without blanks"));
                };
                let (name, value) = option.split_once('=').unwrap_or((option, "true"));
                options.push(KaldiOption {
                    name: name.to_lowercase().replace('_', "-"),
                    value: value.to_owned(),
                    line,
                });
            }
        }
    }
    Ok(options)
}
