//! What is diarized: the recordings of a folder that has an `rttm`, or conversations joined from its speakers.

use anyhow::Result;
use indexmap::IndexMap;
use ivlab_corpus::lists::rttm;
use ivlab_diarization::TurnsByRecording;
use ivlab_diarization::metrics::{Rules, compare_all};
use ivlab_math::random;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::dataset::Dataset;
use crate::recipe::{Conversations, Recipe};
use crate::stages::{Conversation, Makeup, Piece, Reference};

/// How many turns a speaker has in a joined conversation, if they have so many utterances.
const TURNS: std::ops::RangeInclusive<u32> = 2..=8;
/// The seconds after which a turn is cut.
const TURN_SECONDS: std::ops::Range<f64> = 2.0..12.0;

/// The recordings of a folder with their references, if it has an `rttm`. Those that only one side has add to `warnings`.
pub(super) fn recorded(dataset: &Dataset, warnings: &mut Vec<String>) -> Result<Option<Vec<Conversation>>> {
    let path = dataset.folder.path.join("rttm");
    if !path.exists() {
        return Ok(None);
    }
    let mut references = rttm::read(&path)?;
    let uem = dataset.folder.path.join("uem");
    let scored = uem.exists().then(|| rttm::read_uem(&uem)).transpose()?;
    let mut recordings: IndexMap<String, _> = dataset
        .folder
        .whole_recordings()?
        .into_iter()
        .map(|recording| (rttm::as_cell(&recording.id), recording))
        .collect();

    let nothing_found: TurnsByRecording = recordings.keys().map(|id| (id.clone(), Vec::new())).collect();
    let comparison = compare_all(&references, &nothing_found, scored.as_ref(), &Rules::default())?;
    anyhow::ensure!(
        comparison.total().is_ok() && recordings.keys().any(|id| references.contains_key(id)),
        "{} has no scored turns of the folder's recordings\n  help: name each in its second column as wav.scp or segments does",
        path.display()
    );
    warnings.extend(comparison.warnings.iter().map(|warning| format!("{}: {warning}", path.display())));

    let mut conversations = Vec::new();
    for id in comparison.recordings.into_keys() {
        let makeup = match recordings.swap_remove(&id) {
            Some(recording) => Makeup::Recorded {
                rows: recording.places.iter().map(|&place| place as u32).collect(),
                spans: recording.spans,
            },
            None => Makeup::Recorded { rows: Vec::new(), spans: None },
        };
        let turns = references.remove(&id).unwrap_or_default();
        let scored = scored.as_ref().map(|scored| scored[&id].clone());
        conversations.push(Conversation { reference: Reference { id, turns, scored }, makeup });
    }
    Ok(Some(conversations))
}

/// Conversations to tune on. In half of them a speaker's turns come from any session, because a voice varies more in a
/// real conversation than in one session of reading. They have up to twice the speakers of the test's, because
/// settings that suit only a few speakers find too few in a meeting.
pub(super) fn joined_for_tuning(dataset: &Dataset, places: &[u32], count: usize, recipe: &Recipe) -> Vec<Conversation> {
    let most_speakers = 2 * recipe.conversations.most_speakers;
    let mut conversations = Vec::new();
    for (same_session, seed) in [(true, recipe.seed), (false, !recipe.seed)] {
        let half =
            Conversations { count: count.div_ceil(2), same_session, most_speakers, ..recipe.conversations.clone() };
        conversations.extend(joined(dataset, places, &half, seed));
    }
    conversations
}

/// Conversations among the speakers of the utterances at `places`. No utterance is used twice in one.
pub(super) fn joined(dataset: &Dataset, places: &[u32], settings: &Conversations, seed: u64) -> Vec<Conversation> {
    let rows = dataset.rows_under(None);
    let mut sessions: IndexMap<&String, IndexMap<Option<&String>, Vec<u32>>> = IndexMap::new();
    for &place in places {
        let utterance = &dataset.folder.utterances[place as usize];
        let session = utterance.session.as_ref().filter(|_| settings.same_session);
        sessions.entry(&utterance.speaker).or_default().entry(session).or_default().push(rows[place as usize]);
    }
    let speakers: Vec<(&String, Vec<Vec<u32>>)> =
        sessions.into_iter().map(|(speaker, sessions)| (speaker, sessions.into_values().collect())).collect();

    let mut conversations = Vec::new();
    for number in 0..settings.count {
        let id = format!("conversation{:04}", number + 1);
        let mut stream = random::stream(seed, &id);
        let mut pieces = Vec::new();
        for (speaker, sessions) in speakers.sample(&mut stream, 1 + number % settings.most_speakers) {
            let session = &sessions[stream.random_range(0..sessions.len() as u32) as usize];
            let turns = stream.random_range(TURNS) as usize;
            for &row in session.sample(&mut stream, turns) {
                pieces.push(Piece {
                    row,
                    speaker: (*speaker).clone(),
                    most_seconds: stream.random_range(TURN_SECONDS),
                });
            }
        }
        pieces.shuffle(&mut stream);
        let reference = Reference { id, turns: Vec::new(), scored: None };
        conversations.push(Conversation { reference, makeup: Makeup::Joined(pieces) });
    }
    conversations
}
