//! The table `vad.scp`, in which Kaldi says where each utterance's voice activity decisions are.

use super::sources::check_files;
use super::{DataFolder, Source};
use crate::archive::Location;
use crate::lists::{Entry, Table, match_ids};
use crate::problem::Findings;
use crate::{Error, Result, Severity};

impl DataFolder {
    /// For each utterance, where its vector of voice activity decisions is. It is `None` if there is no `vad.scp`.
    pub fn vad_locations(&self) -> Result<Option<Vec<Location>>> {
        let path = self.path.join("vad.scp");
        if !path.exists() {
            return Ok(None);
        }
        let table = Table::of_text(&path)?;
        let ids: Vec<&String> = self.utterances.iter().map(|utterance| &utterance.id).collect();
        let keys: Vec<&String> = table.entries.iter().map(|entry| &entry.key).collect();
        let mut entries = Vec::new();
        let mut missing = Vec::new();
        for (id, found) in ids.iter().zip(match_ids(&ids, &keys)) {
            match found.index() {
                Some(row) => entries.push(&table.entries[row as usize]),
                None => missing.push(id),
            }
        }
        let location = |entry: &Entry| Location::parse(&entry.value, &self.root);

        let mut findings = Findings::default();
        findings.add(Severity::Error, table.duplicates());
        let what = format!("utterances of {} are not in {}", self.listing.display(), path.display());
        findings.error(
            Error::counting(missing, ids.len(), &what, Error::example),
            "compute their decisions with Kaldi's compute-vad, or remove those utterances",
        );
        let commands = entries.iter().copied().filter(|entry| entry.value.ends_with('|'));
        findings.error(
            table.counting(commands, "lines are shell commands"),
            "only wav.scp may hold commands; write an archive first, with Kaldi's copy-vector",
        );
        let sources: Vec<_> = entries.iter().map(|&entry| (entry, Source::Matrix(location(entry)))).collect();
        check_files(&table, &sources, &self.root, &mut findings);
        findings.into_warnings()?;
        Ok(Some(entries.into_iter().map(location).collect()))
    }
}
