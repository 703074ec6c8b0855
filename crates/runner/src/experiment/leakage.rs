//! Audio that is on both sides of a comparison, and so makes a system look better than it is.
//!
//! Two recordings share audio if they overlap in time in files with the same content, or if their features are
//! identical. Ids and file names do not matter.

use std::collections::HashMap;

use ivlab_corpus::Severity;
use ivlab_system::Trial;

use super::findings::{Audited, Findings};
use crate::graph::{Origin, Role};
use crate::stages::Item;

/// Whether audio of `earlier` must not be in `later` again.
fn must_differ(earlier: Role, later: Role) -> bool {
    match earlier {
        Role::Train => matches!(later, Role::Dev | Role::Enroll | Role::Test),
        Role::Dev | Role::Adaptation | Role::Cohort => matches!(later, Role::Enroll | Role::Test),
        Role::Enroll => later == Role::Test,
        Role::Test => false,
    }
}

/// What tells one recording's sound from another's.
#[derive(Clone, Copy)]
struct Sound<'a> {
    item: &'a Item,
    origin: &'a Origin,
    fingerprint: u64,
}

impl<'a> Sound<'a> {
    /// `None` for a perturbed copy, and for a recording that is not used.
    fn of(dataset: Audited<'a>, row: usize) -> Option<Self> {
        let item = &dataset.reading.dataset.listing.items[row];
        let audit = &dataset.audits[row];
        let origin = &dataset.reading.dataset.origins[item.utterance as usize];
        (item.perturbation.is_original() && audit.fault.is_none()).then_some(Self {
            item,
            origin,
            fingerprint: audit.fingerprint,
        })
    }

    fn all_of(dataset: Audited<'a>) -> impl Iterator<Item = Self> {
        (0..dataset.audits.len()).filter_map(move |row| Self::of(dataset, row))
    }

    fn is_shared_with(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint || self.origin.overlaps(other.origin)
    }

    fn describe_sharing(&self, other: &Self) -> String {
        let verb = if self.fingerprint == other.fingerprint { "is identical to" } else { "overlaps" };
        format!("{} {verb} {}", self.item.id, other.item.id)
    }
}

/// One dataset's sounds, arranged so that a shared one is found quickly.
struct SoundIndex<'a> {
    by_fingerprint: HashMap<u64, Sound<'a>>,
    /// Each recording's segments by their start. One that lies inside another is left out, so their ends ascend too.
    by_recording: HashMap<blake3::Hash, Vec<Sound<'a>>>,
}

impl<'a> SoundIndex<'a> {
    fn new(dataset: Audited<'a>) -> Self {
        let mut sounds: Vec<Sound<'a>> = Sound::all_of(dataset).collect();
        sounds.sort_by(|a, b| a.origin.start.total_cmp(&b.origin.start));
        let mut index = Self { by_fingerprint: HashMap::new(), by_recording: HashMap::new() };
        for sound in sounds {
            index.by_fingerprint.insert(sound.fingerprint, sound);
            let segments = index.by_recording.entry(sound.origin.recording).or_default();
            if segments.last().is_none_or(|last| last.origin.end < sound.origin.end) {
                segments.push(sound);
            }
        }
        index
    }

    fn find_shared(&self, sound: &Sound<'_>) -> Option<&Sound<'a>> {
        if let Some(identical) = self.by_fingerprint.get(&sound.fingerprint) {
            return Some(identical);
        }
        let segments = self.by_recording.get(&sound.origin.recording)?;
        let first_ending_later = segments.partition_point(|segment| segment.origin.end <= sound.origin.start);
        segments.get(first_ending_later).filter(|segment| segment.origin.overlaps(sound.origin))
    }
}

impl Findings {
    /// Compares every two folders that must differ.
    pub(super) fn check_folders_differ(&mut self, datasets: &[Audited<'_>]) {
        for &earlier in datasets {
            let is_comparable = |later: &&Audited<'_>| {
                must_differ(earlier.role(), later.role())
                    && earlier.reading.input == later.reading.input
                    && earlier.reading.features.static_part() == later.reading.features.static_part()
            };
            let mut index = None;
            for &later in datasets.iter().filter(is_comparable) {
                self.check_folder(later, index.get_or_insert_with(|| SoundIndex::new(earlier)), earlier.role());
            }
        }
    }

    fn check_folder(&mut self, dataset: Audited<'_>, earlier: &SoundIndex<'_>, earlier_role: Role) {
        let mut shared = Vec::new();
        for sound in Sound::all_of(dataset) {
            let Some(other) = earlier.find_shared(&sound) else { continue };
            // Some corpora list the same utterances for enrolment and test, and keep them apart in the trials.
            if earlier_role != Role::Enroll || other.item.id != sound.item.id {
                shared.push(format!("{} of {earlier_role}", sound.describe_sharing(other)));
            }
        }
        if !shared.is_empty() {
            let what = format!("{} share audio with {earlier_role}", dataset.some(shared.len()));
            let help = "error rates will be too low for new speech; keep each recording in one folder";
            self.report(Severity::Warning, &what, shared, help);
        }
    }

    /// Compares the two sides of each target trial of the list `name`. `speakers` has each speaker's enrolment rows.
    pub(super) fn check_sides_differ(
        &mut self,
        name: &str,
        targets: impl Iterator<Item = Trial>,
        speakers: &[Vec<u32>],
        enroll: Audited<'_>,
        test: Audited<'_>,
    ) {
        let mut total = 0;
        let mut shared = Vec::new();
        for trial in targets {
            total += 1;
            let Some(tested) = Sound::of(test, trial.test as usize) else { continue };
            let rows = &speakers[trial.speaker as usize];
            let mut enrolled = rows.iter().filter_map(|&row| Sound::of(enroll, row as usize));
            // The checks of the list have already named the trials of an utterance against itself.
            let is_itself = |enrolled: &Sound<'_>| rows.len() == 1 && std::ptr::eq(enrolled.item, tested.item);
            if let Some(enrolled) = enrolled.find(|enrolled| enrolled.is_shared_with(&tested) && !is_itself(enrolled)) {
                shared.push(enrolled.describe_sharing(&tested));
            }
        }
        if !shared.is_empty() {
            let what = format!("{} of {total} target trials of {name} have the same audio on both sides", shared.len());
            let help = "such trials are too easy, so error rates will be too low; remove them, or the copies";
            self.report(Severity::Warning, &what, shared, help);
        }
    }
}
