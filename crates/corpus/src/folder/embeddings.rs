//! What is particular to folders of embeddings: their durations, and embeddings for the utterances of another folder.

use std::path::Path;

use super::{DataFolder, Input, Source, Utterance};
use crate::lists::{decimal, find_ids};
use crate::problem::Findings;
use crate::{Error, Result, archive};

impl DataFolder {
    /// Gives the utterances their durations, if `utt2dur` has a sound one for each.
    pub(super) fn read_durations(&mut self, findings: &mut Findings) {
        let remedy = "no duration is used; give each utterance a line `ID SECONDS`, or remove the table";
        let values = match self.attribute("utt2dur") {
            Ok(Some(values)) => values,
            Ok(None) => return,
            Err(error) => return findings.warn(error, remedy),
        };
        let parse = |value: &Option<String>| decimal(value.as_deref()?).filter(|&seconds| seconds > 0.0);
        let durations: Vec<Option<f64>> = values.iter().map(parse).collect();
        let lacking = self.utterances.iter().zip(&durations).filter(|(_, seconds)| seconds.is_none());
        let what = format!("utterances have no positive number in {}", self.path.join("utt2dur").display());
        if let Some(fault) = Error::counting(lacking.map(|(one, _)| &one.id), durations.len(), &what, Error::example) {
            return findings.warn(fault, remedy);
        }
        for (utterance, seconds) in self.utterances.iter_mut().zip(durations) {
            utterance.seconds = seconds;
        }
    }

    /// The same utterances in the same order, each as its embedding in `source`, and the warnings about that source.
    ///
    /// `source` is an archive, or a corpus with a data folder of this folder's name. It may have further ids.
    pub fn with_embeddings_from(&self, source: &Path) -> Result<(Self, Vec<String>)> {
        let (available, listing, warnings) = if source.is_dir() {
            let dir = source.join(self.path.file_name().unwrap_or_default());
            let (folder, warnings) = Self::read_with_warnings(&dir, source, Input::Embeddings)?;
            (folder.utterances, folder.listing, warnings)
        } else {
            let absolute = std::path::absolute(source).map_err(|error| Error::unreadable(source, error))?;
            let entries = archive::index(absolute)?.into_iter();
            let utterances = entries.map(|(id, location)| Utterance::new(id, Source::Matrix(location)));
            (utterances.collect(), source.to_owned(), Vec::new())
        };
        let ids = |utterances: &[Utterance]| -> Vec<String> { utterances.iter().map(|one| one.id.clone()).collect() };
        let places = find_ids(&ids(&self.utterances), &ids(&available));

        let missing = self.utterances.iter().zip(&places).filter(|(_, place)| place.is_none());
        let what = format!("utterances of {} have no embedding in {}", self.path.display(), listing.display());
        if let Some(error) = Error::counting(missing.map(|(one, _)| &one.id), places.len(), &what, Error::example) {
            return Err(error.help("give both the same ids; extract those that lack, or take them out of the folder"));
        }
        let mut folder = Self { listing, ..self.clone() };
        for (utterance, place) in folder.utterances.iter_mut().zip(places.into_iter().flatten()) {
            let found = &available[place as usize];
            utterance.source = found.source.clone();
            utterance.seconds = found.seconds;
            utterance.channel = None;
        }
        Ok((folder, warnings))
    }
}
