//! Every reader of text. A form feed divides the input into a first file, a second, and the text of `--columns`.
#![no_main]

use std::path::Path;

use ivlab_corpus::lists::StatedColumns;
use ivlab_corpus::{DataFolder, Input, TrialList, import, lists};
use ivlab_fuzz::file;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(3, |&byte| byte == b'\x0c');
    let first_bytes = parts.next().unwrap_or_default();
    let second_bytes = parts.next().unwrap_or(first_bytes);
    let first = file("wav.scp", first_bytes);
    let second = file("segments", second_bytes);
    if let Ok(trials) = TrialList::read(&first) {
        assert!(trials.targets.as_ref().is_none_or(|targets| targets.len() == trials.pairs.len()));
        if let Ok(scores) = lists::read_scores(&second, &trials) {
            assert!(scores.values.len() == trials.pairs.len() && scores.values.iter().all(|score| score.is_finite()));
        }
        if let Ok(utt2spk) = lists::read_map(&second) {
            let _ = lists::speakers_of(&trials.test_ids, &utt2spk, &second);
        }
    }
    let statement = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let (columns, partition_by) = statement.split_once('|').unwrap_or((&statement, ""));
    let stated: StatedColumns = columns.parse().unwrap_or_default();
    let with_partitions = stated.clone().with_partitions(&partition_by.split_terminator(',').collect::<Vec<_>>());
    if let Ok(trials) = TrialList::read_with(&first, &with_partitions.unwrap_or_default()) {
        read_beside(&trials, &first, &stated);
        read_beside(&trials, &second, &stated);
    }
    let _ = lists::read_kaldi_options(&first);
    let _ = lists::rttm::read_speech(&first);
    let _ = lists::rttm::read_uem(&first);
    let _ = import::scan(&first);
    // Commands in wav.scp are only parsed here, never run.
    let folder = first.parent().expect("a file in a folder");
    let _ = DataFolder::read(folder, folder, Input::Audio);
});

/// Reads `path` as each kind of file that `ivlab metrics` matches to the trials.
fn read_beside(trials: &TrialList, path: &Path, stated: &StatedColumns) {
    let count = trials.pairs.len();
    if let Ok(scores) = lists::read_scores_with(path, trials, stated) {
        assert!(scores.values.len() == count && scores.values.iter().all(|score| score.is_finite()));
    }
    for partitions in trials.partitions.iter().chain(&lists::read_partitions(path, trials).ok()) {
        assert_eq!(partitions.of_trial.len(), count);
        assert!(partitions.of_trial.iter().all(|&label| (label as usize) < partitions.labels.len()));
    }
    if let Ok(speakers) = trials.speakers(path) {
        assert_eq!(speakers.len(), count);
    }
}
